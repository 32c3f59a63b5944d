//! SIGHUP and `--watch`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

fn kept() -> Server {
    let lines = format!("reuse = 'label'\n{CLEARED}");
    town(
        &[
            ("one", "probe", &format!("{lines}\nenv.V = 'old'")),
            ("two", "probe", &lines),
        ],
        "",
    )
    .serve()
}

#[test]
fn a_changed_domain_starts_anew_and_an_unchanged_one_keeps_its_instances() {
    let server = kept();
    let counts = || ["/one", "/two"].map(|path| server.last(ALICE, path, "count"));
    assert_eq!(counts(), ["1", "1"]);
    server.edit(
        "policy.toml",
        "version = 1",
        "version = 1\n\n# Each line moves.",
    );
    assert!(server.reload());
    assert_eq!(counts(), ["2", "2"]);
    server.edit("policy.toml", "'old'", "'new'");
    assert!(server.reload());
    assert_eq!(
        (counts(), server.last(ALICE, "/one", "env V")),
        (["1", "3"].map(String::from), "new".to_owned())
    );
    server.write(
        "probe.wasm",
        std::fs::read(guests().join("aware.wasm")).unwrap(),
    );
    assert!(server.reload());
    assert_eq!(server.last(ALICE, "/two", "count; difc label"), "public");
}

#[test]
fn no_instance_keeps_a_grant_that_was_taken_away() {
    let server = kept();
    let script = "file held write more; file write /open/new x";
    assert_eq!(
        server.script(ALICE, "/two", &format!("file hold /open/f; {script}")),
        ["ok"; 3]
    );
    server.edit(
        "policy.toml",
        "guest = \"/open\"\nwritable = true",
        "guest = \"/open\"",
    );
    server.edit("policy.toml", "groups = [\"hr\"]", "groups = [\"nobody\"]");
    assert_eq!(server.last(HANNAH, "/one", READ_SALARY), SALARY);
    assert!(server.reload());
    assert!(
        server
            .script(ALICE, "/two", script)
            .iter()
            .all(|line| line.starts_with('!'))
    );
    assert_eq!(server.last(HANNAH, "/one", READ_SALARY), "!access");
}

#[test]
fn a_bad_policy_leaves_the_old_one_running_and_says_why() {
    let server = kept();
    let good = server.read("policy.toml");
    for (count, (old, new, why)) in (1..).zip([
        ("env.V", "enw.V", "unknown key `enw`"),
        ("probe.wasm", "absent.wasm", "absent.wasm cannot be read"),
        (
            "env.V",
            "init = 'absent'\nenv.V",
            "exports no function `absent`",
        ),
        (
            "[role.root]",
            "[server]\nmax_instances = 5\n[role.root]",
            "`max_instances` in [server] has changed, which takes a restart",
        ),
    ]) {
        server.write("policy.toml", good.replace(old, new));
        assert!(!server.reload());
        server.says(why);
        assert_eq!(server.last(ALICE, "/one", "count"), count.to_string());
    }
}

#[test]
fn no_request_is_dropped_and_one_in_flight_ends_under_its_own_policy() {
    let (server, is_done) = (kept(), AtomicBool::new(false));
    let mut slow = server.connect();
    slow.send_script(
        BOB,
        "/one",
        "file write /open/waiting 1; file await /open/go; env V",
    );
    server.await_file("open/waiting");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mut connection = server.connect();
                while !is_done.load(SeqCst) {
                    assert_eq!(connection.script(ALICE, "/my/one", "say hi"), ["hi"]);
                }
            });
        }
        let taken = (0..6).all(|round| {
            server.edit("policy.toml", "env.V = '", &format!("env.V = '{round}"));
            server.reload()
        });
        is_done.store(true, SeqCst);
        assert!(taken);
    });
    server.write("open/go", "");
    assert_eq!(slow.response().lines()[2], "old");
    assert_eq!(server.last(BOB, "/one", "env V"), "543210old");
}

#[test]
fn a_reload_applies_new_migrations_and_meets_new_peers() {
    let (server, peer) = (sql_site(NOTES, "").serve(), Peer::start());
    server.sql(ALICE, "INSERT INTO notes (title) VALUES ('a')");
    server.write("migrations/2.sql", "ALTER TABLE notes ADD stars DEFAULT 5");
    let more = format!(
        "[[route]]\npath = '/new'\ndomain = 'new'\n[domain.new]\ncomponent = 'probe.wasm'\nnetworks = ['n']\n[network.n]\nurls = ['{}']",
        peer.url
    );
    server.write("policy.toml", server.read("policy.toml") + &more);
    assert!(server.reload());
    eventually("the new column", || {
        server.sql(ALICE, "SELECT title, stars FROM notes") == ["a|5"]
    });
    assert_eq!(
        server.last(ANONYMOUS, "/new", &format!("http GET {}/", peer.url)),
        "from-peer"
    );
}

#[test]
fn watch_reloads_when_the_policy_changes_and_rebuilds_when_a_source_does() {
    let site = lone_site(
        "built.wasm",
        "build = 'cp $(cat src/which) built.wasm && echo >> .builds'\nenv.V = 'old'",
    );
    site.write("src/which", "probe.wasm");
    let server = site.serve_with("policy.toml --watch --build");
    assert!(server.reloads_after(|| server.edit("policy.toml", "'old'", "'new'")));
    assert_eq!(server.last(ANONYMOUS, "/", "env V"), "new");
    assert!(!server.reloads_after(|| server.write("src/which", "absent.wasm")));
    assert!(server.reloads_after(|| server.write("src/which", "aware.wasm")));
    assert_eq!(server.last(ANONYMOUS, "/", "difc label"), "public");
    assert_eq!(server.read(".builds").len(), 3);
}

#[test]
fn a_source_saved_during_a_build_is_built_and_a_builds_own_output_does_not_loop() {
    // The first build plays the editor, after it has read the source. Every build writes `made`.
    let build = "cp $(cat which) built.wasm || exit; sleep 0.1; date > made; [ -e .builds ] || echo aware.wasm > which; echo >> .builds";
    let site = lone_site("built.wasm", &format!("build = '{build}'"));
    site.write("which", "probe.wasm");
    let server = site.serve_with("policy.toml --watch --build");
    let reloads = || server.terminal().matches("Reloaded").count();
    eventually("`made` shows itself to be an output", || reloads() == 2);
    assert_eq!(server.last(ANONYMOUS, "/", "difc label"), "public");
    assert!(!server.reloads_after(|| server.write("which", "absent.wasm")));
    assert_eq!((reloads(), server.read(".builds").len()), (2, 3));
}

#[test]
fn a_reload_that_fails_in_an_init_migrates_nothing() {
    let server = sql_site(NOTES, "").serve();
    server.write(
        "counter.wasm",
        std::fs::read(guests().join("counter.wasm")).unwrap(),
    );
    server.write("migrations/2.sql", "ALTER TABLE notes ADD stars");
    let good = server.read("policy.toml");
    server.write(
        "policy.toml",
        format!("{good}\n[domain.new]\ncomponent = 'counter.wasm'\ninit = '/trap'"),
    );
    assert!(!server.reload());
    server.says("init");
    // One that had been applied could not be changed.
    server.write("migrations/2.sql", "ALTER TABLE notes ADD moons");
    server.write("policy.toml", good);
    assert!(server.reload());
}

#[test]
fn a_command_starts_anew_when_a_domain_that_it_calls_changes() {
    let worker = format!(
        "[domain.worker]\ncomponent = 'aware.wasm'\nstart = true\ncalls = ['one']\nenv.SCRIPT = 'file write /open/started 1; sleep 600000'\n{CLEARED}"
    );
    let server = town(
        &[
            ("one", "probe", "env.V = 'old'"),
            ("two", "probe", "env.W = 'odd'"),
        ],
        &worker,
    )
    .serve();
    server.await_file("open/started");
    std::fs::remove_file(server.path("open/started")).unwrap();
    server.edit("policy.toml", "'odd'", "'even'");
    assert!(server.reload());
    assert_eq!(server.last(BOB, "/two", "sleep 200; env W"), "even");
    assert!(!server.path("open/started").exists());
    server.edit("policy.toml", "'old'", "'new'");
    assert!(server.reload());
    server.await_file("open/started");
}
