//! `difc-host data`.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

crate::also_on_postgres!(
    list_shows_what_each_label_keeps,
    erase_asks_first_and_takes_only_what_is_under_the_tag,
    a_running_server_does_not_bring_erased_data_back,
    import_replaces_nothing_unless_it_is_told_to,
    erase_takes_a_users_messages_out_of_a_mailbox_for_everyone,
);

const SECRET: &str = "alices-own-7d41";
const TABLES: &str = "[database.default]\nmigrations = 'migrations'\nprivate_copies = ['notes', 'pairs']\n[mailbox.mine]\nsecrecy = ['user:{auth.user}']\n\
    [mount.home]\nhost = 'users/{auth.user}'\nguest = '/home'\nsecrecy = ['user:{auth.user}']\nwritable = true\n\
    [mount.drop]\nhost = 'drop'\nguest = '/drop'\nwritable = true\nfile_labels = true\n[server]\nwarm_instances = 1";

fn empty_site() -> Site {
    let probe = "buckets = ['default']\nmounts = ['home', 'drop', 'open']\nsends = ['mine']\nreceives = ['mine']\nreuse = 'label'\nclearance = ['user:*']";
    let site = town(
        &[
            ("app", "spin", "databases = ['default']"),
            ("probe", "aware", probe),
        ],
        TABLES,
    );
    site.write(
        "migrations/1.sql",
        format!("{NOTES} CREATE TABLE pairs (a, b, PRIMARY KEY (a, b)) WITHOUT ROWID"),
    );
    site
}

fn filled() -> Server {
    let server = empty_site().serve();
    server.sql(
        ANONYMOUS,
        "INSERT INTO notes VALUES (1, 'shared', 1e999)\nINSERT INTO pairs VALUES (1, 'x')",
    );
    server.script(
        BOB,
        "/probe",
        "kv set default shared 1; kv set default gone 1",
    );
    for (who, word) in [(ALICE, SECRET), (BOB, "his")] {
        let name = who.user.unwrap();
        server.sql(who, &format!("INSERT INTO notes (title, body) VALUES ('{word}', x'00ff')\nDELETE FROM pairs\nINSERT INTO pairs VALUES (0.1, '{word}')"));
        let made = server.script(
            who,
            "/probe",
            &format!("difc create /drop/{name} user:{name}; file write /drop/{name} {word}"),
        );
        let script = format!(
            "kv set default k {word}; kv delete default gone; file mkdir /home/a; file write /home/a/b {word}; remember {word}; \
             difc sender mine; difc send mine {word}; difc tag; difc pickle default key all=$"
        );
        let lines = [made, server.script(who, "/my/probe", &script)].concat();
        assert!(!lines.iter().any(|line| line.starts_with('!')), "{lines:?}");
    }
    server
}

/// All that a user can find of what was stored.
fn seen(server: &Server, who: Who<'_>) -> String {
    let script = format!(
        "kv keys default; kv get default k; file read /home/a/b; file read /drop/{}; difc unpickle default key",
        who.user.unwrap()
    );
    [
        server.sql(who, "SELECT * FROM notes\nSELECT * FROM pairs"),
        server.script(who, "/my/probe", &script),
    ]
    .concat()
    .join("\n")
}

fn holds_secret(path: &std::path::Path) -> bool {
    match path.read_dir() {
        _ if path.is_symlink() => false,
        Ok(mut entries) => entries.any(|entry| holds_secret(&entry.unwrap().path())),
        Err(_) => memchr::memmem::find(&std::fs::read(path).unwrap_or_default(), SECRET.as_bytes())
            .is_some(),
    }
}

#[test]
fn list_shows_what_each_label_keeps() {
    let server = filled();
    let listed = server.run("data list policy.toml --tag user:alice").ok();
    let lines: Vec<_> = listed
        .lines()
        .map(|line| {
            line.split_whitespace()
                .take(4)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    for place in [
        "bucket default 2",
        "database default 3",
        "mount drop 1",
        "mount home 2",
        "privileges default 1",
    ] {
        assert!(
            lines.contains(&format!("{{user:alice}} {place}")),
            "{listed}"
        );
    }
    assert_has(&listed, "Running hosts keep 1 live or parked instance(s)");
    assert_lacks(&listed, "bob");
    assert_has(
        &server.run("data list policy.toml --tag user:*").ok(),
        "{user:bob}",
    );
    assert_has(&server.run("data list policy.toml").ok(), "public");
    assert_has(
        &server.run("data list policy.toml --tag usr:alice").stderr,
        "[tags] does not declare `usr:alice`",
    );
}

#[test]
fn erase_asks_first_and_takes_only_what_is_under_the_tag() {
    let server = filled();
    let before = [ALICE, BOB].map(|who| seen(&server, who));
    assert_eq!(server.run("data erase policy.toml --yes").status, 2);
    let declined = Finished::of(server.feed("data erase policy.toml --tag user:alice", b"no\n"));
    assert_eq!(declined.status, 1);
    assert_has(&declined.stdout, "database default");
    assert_eq!(
        server.run("data erase policy.toml --tag user:alice").status,
        1
    );
    assert_eq!(seen(&server, ALICE), before[0]);
    assert!(holds_secret(&server.path("")));

    server.write("elsewhere/kept", "");
    symlink(server.path("elsewhere"), server.path("users/alice/link")).unwrap();
    Finished::of(server.feed("data erase policy.toml --tag user:alice", b"yes\r\n")).ok();
    assert!(!holds_secret(&server.path("")));
    assert_eq!(
        [
            server.list("users"),
            server.list("drop"),
            server.list("elsewhere")
        ]
        .concat(),
        ["bob", "bob", "kept"]
    );
    assert_eq!(
        server.run("data list policy.toml --tag user:alice").ok(),
        "Nothing is stored\n"
    );
    assert_lacks(&seen(&server, ALICE), SECRET);
    assert_eq!(seen(&server, BOB), before[1]);
}

#[test]
fn a_running_server_does_not_bring_erased_data_back() {
    let server = filled();
    let mut slow = server.connect();
    let script = "recall; set s; difc sender mine; file write /home/waiting 1; file await /open/go; kv set default k <s>; file write /home/again <s>; difc send mine <s>";
    slow.send_script(ALICE, "/my/probe", script);
    server.await_file("users/alice/waiting");
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    server.write("open/go", "");
    let lines = slow.response().lines();
    assert_eq!(lines[0], SECRET);
    assert!(
        lines[5..].iter().all(|line| line.starts_with('!')),
        "{lines:?}"
    );
    server.says("has been erased since it started");

    let script = "recall; difc receiver mine; difc receive mine.in; kv set default k new; kv get default k; file write /home/new 1";
    assert_eq!(
        server.script(ALICE, "/my/probe", script),
        ["", "ok", "none", "ok", "new", "ok"]
    );
    assert_eq!(
        server.script(BOB, "/my/probe", script)[..3],
        ["his", "ok", "his"]
    );
    server.run("data erase policy.toml --tag user:* --yes").ok();
    assert_eq!(server.last(BOB, "/my/probe", "say parked; recall"), "");
}

#[test]
fn erase_takes_a_users_text_out_of_the_audit_log_and_its_copies() {
    let mut server = filled();
    for (who, word) in [(ALICE, SECRET), (BOB, "his-own")] {
        server.try_script(
            who,
            "/my/probe",
            &format!("file write /open/{word} x; http GET http://{word}.test/; trap"),
        );
    }
    let audit = |server: &Server| server.run("audit policy.toml --show *").ok();
    eventually("the records are written", || {
        audit(&server).contains("his-own")
    });
    assert_has(&audit(&server), SECRET);
    let log = server.read(".difc/audit.jsonl");
    let hers = log.lines().find(|line| line.contains(SECRET)).unwrap();
    let cut_short = &hers[..hers.find(SECRET).unwrap() + SECRET.len()];
    server.write(".difc/audit.jsonl.1", format!("{log}{cut_short}"));
    server.write(".difc/.tmpAb12Cd", &log);
    let listed = server.run("data list policy.toml --tag user:alice").ok();
    assert_has(&listed, "The audit log holds guests' text in");

    let mut slow = server.connect();
    let script =
        format!("file write /home/waiting 1; file await /open/go; file write /open/{SECRET} x");
    slow.send_script(ALICE, "/my/probe", &script);
    server.await_file("users/alice/waiting");
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    server.write("open/go", "");
    assert_eq!(slow.response().lines()[2], "!access");
    server.stop();
    assert!(!holds_secret(&server.path("")));
    assert_has(&audit(&server), "his-own");
    assert_has(&audit(&server), "label {user:alice}");
    assert_has(&server.read(".difc/audit.jsonl.1"), "his-own");

    server.write(".difc/audit.jsonl.2.gz", "");
    let refused = server.run("data erase policy.toml --tag user:bob --yes");
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "audit.jsonl.2.gz is compressed");
}

#[test]
fn erase_reaches_an_audit_log_of_format_1() {
    let site = empty_site();
    site.write(".difc/audit.jsonl", include_str!("fixtures/audit-1.jsonl"));
    let audit = || site.run("audit policy.toml --show *").ok();
    let before = audit();
    site.run("data erase policy.toml --tag user:bob --yes").ok();
    assert_eq!(audit(), before);
    assert_has(&before, " (leak.txt)");
    site.run("data erase policy.toml --tag payroll --yes").ok();
    assert_eq!(audit(), before.replace(" (leak.txt)", ""));
}

#[test]
fn erase_takes_a_users_messages_out_of_a_mailbox_for_everyone() {
    let lines = "sends = ['jobs']\nreceives = ['jobs']\nclearance = ['user:*']";
    let server = town(
        &[("app", "aware", lines)],
        "[mailbox.jobs]\nsecrecy = ['user:*']",
    )
    .serve();
    for (who, word) in [(ALICE, SECRET), (BOB, "his")] {
        server.script(
            who,
            "/my/app",
            &format!("difc sender jobs; difc send jobs {word}"),
        );
    }
    let erased = server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_has(&erased, "{user:alice}  mailbox jobs");
    let take = "difc receiver jobs; difc receive jobs.in; difc receive jobs.in";
    assert_eq!(server.script(ROOT, "/app", take), ["ok", "his", "none"]);
}

#[test]
fn erase_does_not_succeed_for_a_slip_of_the_name_or_past_a_host_that_is_stuck() {
    let server = filled();
    for (tag, cause) in [
        ("user:Alice", "`user:alice` has some"),
        ("usr:alice", "does not declare it"),
    ] {
        for command in ["erase policy.toml --yes", "export policy.toml"] {
            let refused = server.run(&format!("data {command} --tag {tag}"));
            assert_eq!(refused.status, 2);
            assert_has(&refused.stderr, cause);
        }
    }
    server.script(user("Alice"), "/my/probe", "kv set default k another");
    let erased = server
        .run("data erase policy.toml --tag user:Alice --yes")
        .ok();
    assert_has(&erased, "Not included: `user:alice`");
    assert_has(&seen(&server, ALICE), SECRET);

    let mut erase = server.start("data erase policy.toml --tag user:alice");
    let mut asked = std::io::BufReader::new(erase.stderr.as_mut().unwrap());
    std::io::BufRead::read_line(&mut asked, &mut String::new()).unwrap();
    server.signal(rustix::process::Signal::STOP);
    std::io::Write::write_all(erase.stdin.as_mut().unwrap(), b"yes\n").unwrap();
    let refused = Finished::of(erase.wait_with_output().unwrap());
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "1 running host(s) did not answer");
}

#[test]
fn export_then_import_restores_everything_with_its_labels_on_either_store() {
    let server = filled();
    let large: Vec<u8> = (0..3_000_000_u32).map(|n| n as u8).collect();
    server.write("users/alice/large é", &large);
    std::fs::set_permissions(
        server.path("users/alice/large é"),
        PermissionsExt::from_mode(0o640),
    )
    .unwrap();
    symlink("a/b", server.path("users/alice/link")).unwrap();
    let before = [ALICE, BOB].map(|who| seen(&server, who));
    let archive = server.run("data export policy.toml").ok();

    let postgres = Postgres::start();
    for is_shared in [false, true] {
        if is_shared {
            postgres.choose();
        }
        let site = empty_site();
        Finished::of(site.feed("data import policy.toml", archive.as_bytes())).ok();
        assert_eq!(
            std::fs::read(site.path("users/alice/large é")).unwrap(),
            large
        );
        assert_eq!(
            site.path("users/alice/large é")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o640
        );
        assert_eq!(site.read("users/alice/link"), SECRET);
        assert_has(
            &Finished::of(site.feed("data import policy.toml", archive.as_bytes())).ok(),
            "Imported 0 item(s)",
        );
        let restored = site.serve();
        assert_eq!([ALICE, BOB].map(|who| seen(&restored, who)), before);
        assert!(
            restored
                .last(BOB, "/my/probe", "file read /drop/alice")
                .starts_with('!')
        );
        assert_eq!(
            restored.sql(
                ALICE,
                "INSERT INTO notes (title) VALUES ('new')\nSELECT count(*) FROM notes"
            ),
            ["ok", "3"]
        );
    }
    assert_ne!(postgres.query("SELECT count(*) FROM difc.entries"), "0");
}

#[test]
fn import_replaces_nothing_unless_it_is_told_to() {
    let server = filled();
    let before = seen(&server, ALICE);
    server
        .run("data export policy.toml --tag user:alice --output hers.jsonl")
        .ok();
    assert_lacks(&server.read("hers.jsonl"), "bob");
    assert_eq!(
        server
            .path("hers.jsonl")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
    assert_has(
        &server
            .run("data export policy.toml --output hers.jsonl")
            .stderr,
        "hers.jsonl exists",
    );

    server.script(
        ALICE,
        "/my/probe",
        "kv set default k changed; file write /home/a/b changed",
    );
    server.sql(ALICE, "UPDATE notes SET body = 2 WHERE id > 1");
    let (changed, refused) = (
        seen(&server, ALICE),
        server.run("data import policy.toml hers.jsonl"),
    );
    assert_has(&refused.stderr, "3 item(s) differ from what is stored");
    assert_eq!(seen(&server, ALICE), changed);
    server
        .run("data import policy.toml hers.jsonl --overwrite")
        .ok();
    assert_eq!(seen(&server, ALICE), before);
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    server.run("data import policy.toml hers.jsonl").ok();
    assert_eq!(seen(&server, ALICE), before);
}

#[test]
fn a_damaged_or_unfit_archive_changes_nothing() {
    let archive = filled().run("data export policy.toml").ok();
    let site = empty_site();
    let before = site.run("data list policy.toml").ok();
    let import = |text: &str| Finished::of(site.feed("data import policy.toml", text.as_bytes()));
    for (text, cause) in [
        (
            archive.replace("user:alice", "user:mallory"),
            "its checksum is wrong",
        ),
        (archive[..archive.len() / 2].to_owned(), "is not a record"),
        (
            archive[..archive.rfind("{\"end").unwrap()].to_owned(),
            "it has been cut short",
        ),
        (archive.repeat(2), "something follows its end"),
        (
            archive.replacen(":2}", ":3}", 1),
            "the archive has format 3",
        ),
        (String::new(), "not an archive"),
    ] {
        let refused = import(&text);
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, cause);
    }
    let (policy, schema) = (site.read("policy.toml"), site.read("migrations/1.sql"));
    site.write("policy.toml", policy.replace("file_labels = true", ""));
    assert_has(
        &import(&archive).stderr,
        "a file that was labelled {user:alice} would be public",
    );
    site.write("policy.toml", policy);
    site.write("migrations/1.sql", NOTES);
    assert_has(
        &import(&archive).stderr,
        "its rows were written after 1.sql",
    );
    assert_eq!(site.run("data list policy.toml").ok(), before);

    site.write("migrations/1.sql", schema);
    site.write("migrations/2.sql", "UPDATE notes SET title = upper(title)");
    import(&format!("\u{feff}{}", archive.replace('\n', "\r\n"))).ok();
    assert_eq!(
        site.serve().sql(BOB, "SELECT title FROM notes"),
        ["HIS;SHARED"]
    );
}

#[test]
fn an_archive_of_format_1_imports_whole() {
    let site = empty_site();
    Finished::of(site.feed(
        "data import policy.toml",
        include_bytes!("fixtures/archive-1.jsonl"),
    ))
    .ok();
    assert_eq!(seen(&site.serve(), ALICE).matches(SECRET).count(), 5);
}

#[test]
fn folders_nested_past_the_longest_path_are_exported_restored_and_erased() {
    let site = empty_site();
    // Each round puts the whole tree one level down, by short paths alone.
    let name = "n".repeat(200);
    let (top, spare) = (
        site.path("users/alice").join(&name),
        site.path("users/alice/spare"),
    );
    site.write(&format!("users/alice/{name}/f"), SECRET);
    for _ in 0..30 {
        std::fs::create_dir(&spare).unwrap();
        std::fs::rename(&top, spare.join(&name)).unwrap();
        std::fs::rename(&spare, &top).unwrap();
    }
    let listed = site.run("data list policy.toml").ok();
    site.run("data export policy.toml --output all").ok();
    site.run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert!(site.list("users").is_empty());
    site.run("data import policy.toml all").ok();
    assert_eq!(site.run("data list policy.toml").ok(), listed);
}
