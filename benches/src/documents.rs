//! The notes app for a user who has few documents, and for one who has many.

use std::path::Path;

use crate::client::Client;
use crate::load::{Load, in_turn};
use crate::report::{Report, time};
use crate::servers::{Server, folder_on_disk};
use crate::{Result, guest};

pub fn measure(report: &mut Report) -> Result<()> {
    let folders = [folder_on_disk()?, folder_on_disk()?];
    let (few, one_of_few) = serve_documents(folders[0].path(), 10)?;
    let (many, one_of_many) = serve_documents(folders[1].path(), 1_000)?;
    let mut rows = Vec::new();
    for (work, paths) in [
        ("Reads a note of one document", [&*one_of_few, &one_of_many]),
        ("Reads a key that every document has", ["/all/1"; 2]),
    ] {
        Client::connect(&many)?.expect(paths[1], "note\n")?;
        let [few, many] = in_turn(5, [Load::get(&few, paths[0]), Load::get(&many, paths[1])])?;
        rows.push(vec![
            work.to_owned(),
            time(1.0 / few.rate()),
            time(1.0 / many.rate()),
            format!("{:.2}×", few.over(&many)),
        ]);
    }
    let heads = ["A request that", "With 10 documents", "With 1,000", "Ratio"];
    report.table("Documents", &heads, rows);
    Ok(())
}

/// User 1 owns them all, and each has one note. Returns the path of one such note too.
fn serve_documents(folder: &Path, documents: usize) -> Result<(Server, String)> {
    let url = format!("sqlite:{}", folder.join("store.db").display());
    let component = guest("notes");
    let server = Server::under(&format!(
        "version = 1
        tags = {{ 'doc:*' = '', 'user:*' = '' }}
        auth = {{ kind = 'header', proxies = ['127.0.0.1'], accepts = ['user:{{auth.user}}'] }}
        share.doc = {{}}
        route = [
            {{ path = '/docs/{{id}}/...', domain = 'app', strip_prefix = true, secrecy = ['doc:{{path.id}}'] }},
            {{ path = '/all/...', domain = 'app', strip_prefix = true, secrecy = ['user:{{auth.user}}', 'doc:{{auth.readable}}'] }},
        ]
        store.url = {url:?}
        domain.app = {{ component = {component:?}, buckets = ['default'] }}"
    ))?;
    let (mut client, mut root) = (Client::connect(&server)?, String::new());
    for _ in 0..documents {
        let made = client.post(1, "/_difc/me", "act=new&family=doc&name=Notes")?;
        let made: serde_json::Value = serde_json::from_str(&made)?;
        let tag = made["tag"].as_str().ok_or("no document was made")?;
        root = tag.replace("doc:", "/docs/");
        client.post(1, &format!("{root}/"), "note")?;
    }
    Ok((server, format!("{root}/1")))
}
