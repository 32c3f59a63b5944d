//! The notes app under load, beside what the disk can sync, and at large labels among many users.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::load::{Load, in_turn};
use crate::report::{Report, Target, count, time};
use crate::servers::{LABELLED, Server, folder_on_disk};
use crate::{Result, guest};

const USERS: usize = 1_000;
/// A new note raises a counter, and then sets a key.
const WRITES_PER_NOTE: f64 = 2.0;
/// Every user's label has this organisation, and a team of its own.
const OWN: &str = "'org:x', 'team:{auth.user}', 'user:{auth.user}'";

pub fn measure(report: &mut Report) -> Result<()> {
    under_load(report)?;
    among_many_labels(report)
}

fn under_load(report: &mut Report) -> Result<()> {
    let folder = folder_on_disk()?;
    let url = format!("sqlite:{}", folder.path().join("store.db").display());
    let domain = format!("buckets = [\"default\"]\n[store]\nurl = {url:?}");
    let server = Server::difc_host("notes", LABELLED, &domain)?;
    let note = "n".repeat(100);
    let read = Load {
        users: USERS,
        ..Load::get(&server, "/1")
    };
    let write = Load {
        path: "/",
        body: Some(&note),
        ..read
    };
    let no_bucket = Server::difc_host("page", LABELLED, "")?;
    let page = Load {
        users: USERS,
        ..Load::get(&no_bucket, "/page")
    };
    let [writes, reads, pages] = in_turn(5, [write, read, page])?;
    Client::connect(&server)?.expect("/1", &format!("{note}\n"))?;

    let work = "A request that reads a bucket ÷ one that does not";
    (report.targets).push(Target::at_least(work, reads.over(&pages), 0.7, 0.9));
    let syncs = syncs_per_second(folder.path())?;
    let per_sync = writes.rate() * WRITES_PER_NOTE / syncs;
    let beside = [
        format!(
            "{:.2}× the rate of the page, which has no bucket",
            reads.over(&pages)
        ),
        format!(
            "{per_sync:.1}× the writes of one sync each, at this disk's {} a second",
            count(syncs)
        ),
    ];
    let rows = [
        reads.row("Read a note"),
        writes.row("Add a note: two durable writes"),
    ];
    let rows = rows
        .into_iter()
        .zip(beside)
        .map(|(row, beside)| [row, vec![beside]].concat());
    report.table(
        "Buckets",
        &["Work, by 1,000 users", "Requests/s", "p50", "p99", "Ratio"],
        rows.collect(),
    );
    Ok(())
}

/// Each reader sees user 1's notes and no others.
fn among_many_labels(report: &mut Report) -> Result<()> {
    let with_topics = |tags: usize| {
        let topics = (3..tags).map(|topic| format!(", 'topic:{topic}'"));
        OWN.to_owned() + &topics.collect::<String>()
    };
    let readers = [
        ("Five tags", with_topics(5)),
        ("Six tags", with_topics(6)),
        ("1,000 tags", with_topics(1000)),
        (
            "`org:x`, `team:*` and one user",
            OWN.replace("team:{auth.user}", "team:*"),
        ),
    ];
    // The notes app takes the path as the number of a note, so each reader has a note of its own.
    let routes = (readers.iter().zip(1..)).map(|((_, tags), note)| {
        format!("{{ path = '/{note}', domain = 'app', secrecy = [{tags}] }}, ")
    });
    let routes: String = routes.collect();
    let folders = [folder_on_disk()?, folder_on_disk()?];
    let few = serve_notes(folders[0].path(), &routes, 100)?;
    let many = serve_notes(folders[1].path(), &routes, 50_000)?;
    let (mut rows, mut slowest) = (Vec::new(), 0.0_f64);
    for ((reader, _), note) in readers.iter().zip(1..) {
        let path = format!("/{note}");
        Client::connect(&many)?.expect(&path, "note\n")?;
        let [few, many] = in_turn(5, [&few, &many].map(|server| Load::get(server, &path)))?;
        slowest = slowest.max(few.over(&many));
        rows.push(vec![
            (*reader).to_owned(),
            time(1.0 / few.rate()),
            time(1.0 / many.rate()),
            format!("{:.2}×", few.over(&many)),
        ]);
    }
    let work = "A bucket's `get` among 50,000 users ÷ among 100, at worst";
    report.targets.push(Target::within(work, slowest, 1.5));
    let heads = [
        "A request that reads a note, at",
        "Among 100 users",
        "Among 50,000",
        "Ratio",
    ];
    report.table("Buckets and large labels", &heads, rows);
    Ok(())
}

/// User 1 has many notes, and each of the others has at least one.
fn serve_notes(folder: &Path, routes: &str, users: usize) -> Result<Server> {
    let (url, component) = (
        format!("sqlite:{}", folder.join("store.db").display()),
        guest("notes"),
    );
    let server = Server::under(&format!(
        "version = 1
        tags = {{ 'org:*' = '', 'team:*' = '', 'topic:*' = '', 'user:*' = '' }}
        auth = {{ kind = 'header', proxies = ['127.0.0.1'], accepts = ['org:x', 'team:*', 'topic:*', 'user:{{auth.user}}'] }}
        route = [{routes} {{ path = '/', domain = 'app', secrecy = [{OWN}] }}]
        store.url = {url:?}
        domain.app = {{ component = {component:?}, buckets = ['default'] }}"
    ))?;
    for users in [1, users] {
        let write = Load {
            users,
            body: Some("note"),
            ..Load::get(&server, "/")
        };
        write.reach_everyone()?;
    }
    Ok(server)
}

fn syncs_per_second(folder: &Path) -> Result<f64> {
    let mut file = File::create(folder.join("synced"))?;
    let (started, mut syncs) = (Instant::now(), 0.0);
    while started.elapsed() < Duration::from_secs(2) {
        file.write_all(&[1; 4096])?;
        file.sync_data()?;
        syncs += 1.0;
    }
    Ok(syncs / started.elapsed().as_secs_f64())
}
