//! Server-sent events: a guest's own, and `/_difc/changes`.

use crate::support::*;

crate::also_on_postgres!(a_commit_is_announced_and_a_rollback_is_not);

const OPEN: &str = "reply header content-type text/event-stream; reply head";

fn listen(server: &Server, who: Who<'_>, path: &str, headers: &str) -> Connection {
    let mut connection = server.connect();
    connection.send(who, "GET", path, headers);
    let head = connection.head();
    assert!(
        head.starts_with("HTTP/1.1 200") && head.contains("x-accel-buffering: no"),
        "{head}"
    );
    connection
}

fn follow(server: &Server, who: Who<'_>, page: &str) -> Connection {
    let mut connection = listen(server, who, &format!("/_difc/changes?page={page}"), "");
    assert_eq!(connection.chunk().unwrap(), "retry: 1000\n\n");
    connection
}

fn script(text: &str) -> String {
    format!("x-script: {OPEN}; {text}\r\n")
}

fn ticks(count: usize) -> String {
    ["sleep 50; reply write a"].repeat(count).join("; ")
}

#[test]
fn a_stream_may_wait_for_longer_than_the_time_limit() {
    let server = lone("limits.timeout = '1s'\nbuckets = ['default']");
    let slow = "reply write a; sleep 2500; kv set default k b; kv get default k; reply write $";
    let mut stream = listen(&server, ANONYMOUS, "/", &script(slow));
    assert_eq!([(); 3].map(|()| stream.chunk().unwrap()), ["a", "b", ""]);
    assert!(
        !server
            .try_script(ANONYMOUS, "/", &format!("reply head; {slow}"))
            .is_complete
    );
}

#[test]
fn each_request_that_a_stream_makes_gets_the_time_limit_anew() {
    let (server, peer) = standard(&[("#app", "limits.timeout = '1s'")]);
    let late = format!("sleep 1500; http GET {}/size/3; reply write $", peer.url);
    let mut stream = listen(&server, ANONYMOUS, "/public/", &script(&late));
    assert_has(&stream.chunk().unwrap(), "xxx");
}

#[test]
fn a_stream_may_not_compute_for_longer_or_outlast_its_own_limit() {
    let server = lone("limits = { timeout = '300ms', stream = '2s' }");
    assert_eq!(
        listen(&server, ANONYMOUS, "/", &script("spin")).chunk(),
        None
    );
    server.says("ran past its time limit");
    assert_eq!(
        listen(&server, ANONYMOUS, "/", &script("sleep 600000"))
            .chunk()
            .unwrap(),
        ""
    );
}

#[test]
fn a_stream_whose_client_has_left_gives_up_its_instance() {
    let server =
        lone("limits.timeout = '300ms'\nbuckets = ['default']\n[server]\nmax_per_client = 1");
    drop(listen(
        &server,
        ANONYMOUS,
        "/",
        &script(&format!("kv set default k v; {}; sleep 600000", ticks(20))),
    ));
    eventually("a free slot", || {
        server.try_script(ANONYMOUS, "/", "say free").body == "free"
    });
}

#[test]
fn a_stream_ends_with_its_login_and_with_the_server() {
    let site = personal_site(
        "probe.wasm",
        "buckets = ['default']\nlimits.timeout = '500ms'",
    );
    site.edit("policy.toml", HEADER_LOGIN, "kind = 'accounts'");
    Finished::of(site.feed("user add policy.toml alice", b"her password")).ok();
    let token = |name| {
        format!(
            "authorization: Bearer {}\r\n",
            site.run(&format!("user token policy.toml alice {name}"))
                .ok()
                .trim()
        )
    };
    let (revoked, kept, mut server) = (token("revoked"), token("kept"), site.serve());
    let ticks = script(&ticks(1200));
    let [mut ending, mut lasting] =
        [&revoked, &kept].map(|login| listen(&server, ANONYMOUS, "/", &format!("{login}{ticks}")));
    site.run("user revoke policy.toml alice revoked").ok();
    while !ending.chunk().unwrap().is_empty() {}
    (0..20).for_each(|_| assert_ne!(lasting.chunk().unwrap(), ""));
    let mut changes = listen(&server, ANONYMOUS, "/_difc/changes", &kept);
    server.stop();
    while !changes.chunk().unwrap().is_empty() {}
}

fn two_buckets() -> Site {
    let lines = format!("buckets = ['default', 'last']\n{CLEARED}");
    town(&[("app", "aware", &lines)], "")
}

/// Each table that `stream` has been told of, up to a write to `last`.
fn heard(stream: &mut Connection) -> String {
    let mut events = String::new();
    while !events.contains("bucket.last") {
        events += &stream.chunk().unwrap();
    }
    events.replace("data: ", "").replace("\n\n", " ")
}

#[test]
fn a_page_hears_of_the_writes_that_it_may_see_and_of_no_other() {
    let server = two_buckets().serve();
    let pages = [(ALICE, "/my/app"), (BOB, "/my/app"), (ALICE, "/app")];
    let mut streams = pages.map(|(who, page)| follow(&server, who, page));
    let mut after = |who, path, write: &str| {
        server.script(who, path, write);
        server.script(ANONYMOUS, "/app", "kv set last k v");
        streams
            .each_mut()
            .map(|stream| heard(stream).contains("bucket.default"))
    };
    assert_eq!(
        after(ALICE, "/my/app", "kv set default k hers"),
        [true, false, false]
    );
    assert_eq!(after(ALICE, "/my/app", "kv get default k"), [false; 3]);
    assert_eq!(
        after(
            HANNAH,
            "/app",
            "difc raise payroll; repeat 300 [kv set default k v]"
        ),
        [false; 3]
    );
    assert_eq!(after(BOB, "/app", "kv set default k anyones"), [true; 3]);
    assert_eq!(
        server.get(ANONYMOUS, "/_difc/changes?page=/my/app").status,
        401
    );
}

#[test]
fn a_commit_is_announced_and_a_rollback_is_not() {
    let server = sql_site(NOTES, "buckets = ['last']");
    server.write(
        "policy.toml",
        server.read("policy.toml") + "\n[bucket.last]\nname = 'default'",
    );
    let server = server.serve();
    let mut streams = [ALICE, BOB].map(|who| follow(&server, who, "/my/app"));
    let mut after = |lines: &str| {
        server.sql(ALICE, lines);
        server.sql(ANONYMOUS, ".set last v");
        streams
            .each_mut()
            .map(|stream| heard(stream).contains("database.default"))
    };
    // A host that has just begun to listen to others says that anything may have changed.
    after("SELECT 1");
    assert_eq!(
        after("BEGIN\nINSERT INTO notes (title) VALUES ('a')\nROLLBACK"),
        [false; 2]
    );
    assert_eq!(
        after("INSERT INTO notes (title) VALUES ('a')"),
        [true, false]
    );
}

#[test]
fn a_write_on_one_host_is_heard_on_another() {
    let postgres = Postgres::start();
    postgres.choose();
    let [one, other] = [(); 2].map(|()| two_buckets().serve());
    let listening =
        "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'";
    eventually("both listen", || postgres.query(listening).trim() == "2");
    let mut streams = [ALICE, BOB].map(|who| follow(&other, who, "/my/app"));
    one.script(ALICE, "/my/app", "kv set default k hers");
    assert_eq!(streams[0].chunk().unwrap(), "data: bucket.default\n\n");
    one.script(ANONYMOUS, "/app", "kv set last k v");
    assert_eq!(heard(&mut streams[1]), "bucket.last ");
}
