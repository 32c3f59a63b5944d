//! Spellings that look alike are one account.

use sha2::{Digest, Sha256};

use super::*;

crate::also_on_postgres!(accounts_that_an_earlier_release_kept_apart_each_keep_working);

fn logs_in_as(server: &Server, name: &str) -> Option<String> {
    let mut tab = Tab::new(server);
    tab.log_in(name, "correct+horse");
    tab.user()
}

fn is_taken(server: &Server, name: &str) -> bool {
    let answer = server.post(
        ANONYMOUS,
        "/_difc/signup",
        &format!("name={name}&password={PASSWORD}"),
    );
    assert!(
        answer.status == 303 || answer.body.contains("that name is taken"),
        "{answer:?}"
    );
    answer.status != 303
}

#[test]
fn a_name_is_the_same_in_every_form_and_with_anything_invisible() {
    let site = accounts_site();
    append(&site, "[role.boss]\nusers = ['carol']");
    Finished::of(site.feed("user add policy.toml Zo\u{200d}e\u{308}", b"correct horse")).ok();
    let server = site.serve();
    for spelling in [
        "zoë",
        "ＺＯË",
        "𝐙oë",
        "zoe\u{34f}\u{308}",
        "zoë\u{fe0f}",
        "\u{3164}zoë",
        "z\u{ad}o\u{202e}ë\u{e0041}",
        "zoë\u{2800}",
    ] {
        assert!(is_taken(&server, spelling), "{spelling:?}");
        assert_eq!(
            logs_in_as(&server, spelling).as_deref(),
            Some("Zoë"),
            "{spelling:?}"
        );
    }
    assert!(is_taken(&server, "ｃarol\u{fe0f}") && is_taken(&server, "ａlice"));
    assert!(!is_taken(&server, "zoe") && !is_taken(&server, "ｄora"));
    assert!(is_taken(&server, "dora"));
}

#[test]
fn accounts_that_an_earlier_release_kept_apart_each_keep_working() {
    let names = [
        "Zoë",
        "Zoe\u{308}",
        "zoë\u{fe0f}",
        "ａnn",
        "ann",
        "e\u{34f}ve",
    ];
    let released: Vec<_> = include_str!("../fixtures/accounts-1.jsonl")
        .lines()
        .collect();
    let entry = |name: &str| {
        let key = format!(r#""key":"{}""#, name.to_lowercase());
        released[1]
            .replace("Zoë", name)
            .replace(r#""key":"zoë""#, &key)
            + "\n"
    };
    let archive = format!("{}\n{}", released[0], names.map(entry).concat());
    let end = serde_json::json!({ "end": { "sha256": hex::encode(Sha256::digest(archive.replace('\n', ""))) } });
    let site = accounts_site();
    append(
        &site,
        "[role.boss]\nusers = ['ａnn']\n[[route]]\npath = '/boss/...'\ndomain = 'site'\nroles = ['boss']\nsecrecy = []",
    );
    Finished::of(site.feed(
        "data import policy.toml",
        format!("{archive}{end}\n").as_bytes(),
    ))
    .ok();
    let server = site.serve();
    for name in names {
        assert_eq!(logs_in_as(&server, name).as_deref(), Some(name));
    }
    assert!(is_taken(&server, "eve"));
    assert_eq!(logs_in_as(&server, "eve").as_deref(), Some(names[5]));
    for (name, status) in [("ａnn", 200), ("ann", 403)] {
        let mut tab = Tab::new(&server);
        tab.log_in(name, "correct+horse");
        assert_eq!(tab.get("/boss/echo").status, status);
    }
}
