//! Messages and one-way requests, across a stop or a crash of their host.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

crate::also_on_postgres!(
    messages_survive_a_stop_and_a_crash_in_order_and_under_their_label,
    a_crash_reruns_what_was_running_or_waiting_and_nothing_that_had_ended,
    a_request_runs_again_at_the_label_that_it_had_reached,
    no_other_host_runs_a_request_until_its_own_has_died,
    a_clean_stop_leaves_the_backlog_for_the_next_start,
    stored_requests_and_messages_are_data_of_their_label,
);

const ROUTES: &str = "[[route]]\npath = '/drop'\ndomain = 'app'\none_way = true\nsecrecy = []\n\
    [[route]]\npath = '/my/drop'\ndomain = 'app'\none_way = true\nsecrecy = ['user:{auth.user}']\n\
    [mailbox.jobs]\n[mailbox.mine]\nsecrecy = ['user:{auth.user}']";
/// Counts its runs, and then waits for the test.
const BLOCKS: &str = "kv add default began 1; file await /open/go; kv add default ended 1";

fn site(lines: &str) -> Site {
    site_with("['jobs']", lines)
}

/// Its mailbox is a user's own, so each of its requests needs a login.
fn personal(lines: &str) -> Site {
    site_with("['mine']", lines)
}

fn site_with(ends: &str, lines: &str) -> Site {
    let app =
        format!("{CLEARED}\nbuckets = ['default']\nsends = {ends}\nreceives = {ends}\n{lines}");
    let reader = format!("{CLEARED}\nbuckets = ['default']");
    town(
        &[("app", "aware", &app), ("reader", "probe", &reader)],
        ROUTES,
    )
}

fn crash(mut server: Server) -> Site {
    server.signal(Signal::KILL);
    server.wait();
    Site::clone(&server)
}

#[track_caller]
fn send(server: &Server, script: &str) {
    assert_eq!(server.try_script(ANONYMOUS, "/drop", script).status, 202);
}

fn count(server: &Server, key: &str) -> String {
    server.last(ANONYMOUS, "/reader", &format!("kv add default {key} 0"))
}

#[track_caller]
fn await_count(server: &Server, key: &str, wanted: u32) {
    eventually(key, || count(server, key) == wanted.to_string());
}

fn holds_requests(site: &Site) -> bool {
    site.run("data export policy.toml")
        .ok()
        .contains(r"app\trequests")
}

#[test]
fn messages_survive_a_stop_and_a_crash_in_order_and_under_their_label() {
    let mut server = personal("").serve();
    let script = "difc sender mine; difc send mine one; difc send mine two";
    server.script(ALICE, "/my/app", script);
    server.stop();
    let server = server.serve();
    let take = "difc receiver mine; difc receive mine.in";
    assert_eq!(server.last(ALICE, "/my/app", take), "one");
    server.script(ALICE, "/my/app", "difc sender mine; difc send mine three");
    let server = crash(server).serve();
    assert_eq!(
        [BOB, ALICE, ALICE, ALICE].map(|who| server.last(who, "/my/app", take)),
        ["none", "two", "three", "none"]
    );
}

#[test]
fn a_message_with_attachments_keeps_its_place_and_its_loss_is_audited() {
    let send = "difc cell c - 1; difc sender jobs; difc send jobs one; difc send jobs attached with:c; difc send jobs two";
    let take = |server: &Server| {
        let script = format!("difc receiver jobs{}", "; difc receive jobs.in".repeat(3));
        server.script(ANONYMOUS, "/app", &script).split_off(1)
    };
    let lost = "app lost a message to [mailbox.jobs]: it had attachments";
    let mut server = site("").serve();
    server.script(ANONYMOUS, "/app", send);
    assert_eq!(take(&server), ["one", "attached", "two"]);
    assert_lacks(&server.audit(), "lost a message");

    let mut server = server.serve();
    server.script(ANONYMOUS, "/app", send);
    assert_has(&server.audit(), lost);
    let server = server.serve();
    assert_eq!(take(&server), ["one", "two", "none"]);

    server.script(ANONYMOUS, "/app", send);
    let mut server = crash(server).serve();
    assert_eq!(take(&server), ["one", "two", "none"]);
    assert_has(&server.audit(), "2 times");
}

#[test]
fn a_named_mailbox_gives_back_pressure() {
    let lines = "sends = ['one']\nreceives = ['one']";
    let server = town(&[("app", "aware", lines)], "[mailbox.one]\ncapacity = 1").serve();
    server.steps(
        ANONYMOUS,
        "/app",
        &[
            ("difc sender one", "ok"),
            ("difc receiver one", "ok"),
            ("difc has-room one", "true"),
            ("difc send one a", "ok"),
            ("difc send one b", "!the mailbox is full"),
            ("difc has-room one", "false"),
            ("difc receive one.in", "a"),
            ("difc has-room one", "true"),
        ],
    );
}

#[test]
fn a_clean_stop_lets_a_command_finish_the_message_that_it_has_taken_and_no_more() {
    let script = "difc receiver jobs; repeat 9 [difc wait jobs.in; file write /open/took-$ 1; file await /open/go; file write /open/did-$ 1]";
    let mut server = site(&format!(
        "[domain.worker]\ncomponent = 'aware.wasm'\nstart = true\nenv.SCRIPT = '{script}'\nreceives = ['jobs']\nmounts = ['open']"
    ))
    .serve();
    server.script(
        ANONYMOUS,
        "/app",
        "difc sender jobs; difc send jobs a; difc send jobs b",
    );
    server.await_file("open/took-a");
    server.signal(Signal::TERM);
    std::thread::sleep(Duration::from_millis(500));
    server.write("open/go", "");
    assert!(server.wait().success());
    assert!(server.path("open/did-a").exists());
    server.serve().await_file("open/did-b");
}

#[test]
fn a_crash_reruns_what_was_running_or_waiting_and_nothing_that_had_ended() {
    let server = site("reuse = 'label'").serve();
    for ending in ["say done", "trap"] {
        send(&server, &format!("kv add default early 1; {ending}"));
    }
    // A request has ended once the store knows so, and the next may start a moment sooner.
    eventually("both have ended", || !holds_requests(&server));
    send(&server, BLOCKS);
    for name in ["a", "b", "c"] {
        let script = format!(
            "x-script: kv add default turn 1; set turn; body; set body; path; set path; header x-odd; \
             file write /open/{name} <turn>,<body>,<path>,$\r\nx-odd: 100%é\r\n"
        );
        let mut client = server.connect();
        assert_eq!(
            client
                .ask(ANONYMOUS, "PUT", "/drop?q=%20", &script, "x\ny")
                .status,
            202
        );
    }
    await_count(&server, "began", 1);
    let site = crash(server);
    site.write("open/go", "");
    let server = site.serve();
    server.await_file("open/c");
    assert_eq!(
        ["open/a", "open/b", "open/c"].map(|name| server.read(name)),
        [1, 2, 3].map(|turn| format!("{turn},x\ny,/drop?q=%20,100%é"))
    );
    assert_eq!(
        ["early", "began", "ended"].map(|key| count(&server, key)),
        ["2", "2", "1"]
    );
    eventually("the store is empty", || !holds_requests(&server));
}

#[test]
fn a_request_that_timed_out_never_runs_again() {
    let server = site("limits.timeout = '500ms'").serve();
    send(&server, "kv add default began 1; spin");
    server.says("ran past its time limit");
    eventually("the store is empty", || !holds_requests(&server));
    let mut server = crash(server).serve();
    assert_eq!(count(&server, "began"), "1");
    assert_lacks(&server.stop(), "time limit");
}

#[test]
fn a_request_runs_again_at_the_label_that_it_had_reached() {
    let server = site("calls = ['reader']").serve();
    for (name, rise) in [
        ("own", READ_SALARY.to_owned()),
        ("callee", format!("visit reader [{READ_SALARY}]")),
    ] {
        let script = format!(
            "difc label; set start; kv add default low 1; {rise}; file write /salaries/rose-{name} 1; \
             file await /open/go; file write /salaries/{name} <start>"
        );
        send(&server, &script);
        server.await_file(&format!("salaries/rose-{name}"));
    }
    let site = crash(server);
    site.write("open/go", "");
    let server = site.serve();
    for name in ["salaries/own", "salaries/callee"] {
        server.await_file(name);
        assert_eq!(server.read(name), "{payroll}");
    }
    assert_eq!(count(&server, "low"), "2");
}

#[test]
fn no_other_host_runs_a_request_until_its_own_has_died() {
    let site = site("");
    let (one, other) = (site.serve(), site.serve());
    send(&one, BLOCKS);
    await_count(&other, "began", 1);
    one.signal(Signal::STOP);
    let third = site.serve();
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(count(&other, "began"), "1");
    crash(one).write("open/go", "");
    await_count(&other, "ended", 1);
    eventually("the store is empty", || !holds_requests(&site));
    assert_eq!(["began", "ended"].map(|key| count(&third, key)), ["2", "1"]);
}

#[test]
fn a_restart_of_postgresql_reruns_nothing_and_refuses_what_it_cannot_store() {
    let mut postgres = Postgres::start();
    postgres.choose();
    let site = site("");
    let (one, other) = (site.serve(), site.serve());
    send(&one, BLOCKS);
    await_count(&other, "began", 1);
    postgres.crash();
    assert_eq!(one.try_script(ANONYMOUS, "/drop", BLOCKS).status, 503);
    postgres.resume();
    std::thread::sleep(Duration::from_secs(4));
    site.write("open/go", "");
    eventually("the store is empty", || !holds_requests(&site));
    assert_eq!(["began", "ended"].map(|key| count(&other, key)), ["1", "1"]);
}

#[test]
fn a_clean_stop_leaves_the_backlog_for_the_next_start() {
    let mut server = site("reuse = 'label'").serve();
    (0..3).for_each(|_| send(&server, BLOCKS));
    await_count(&server, "began", 1);
    server.signal(Signal::TERM);
    eventually("it stops listening", || {
        std::net::TcpStream::connect(&server.address).is_err()
    });
    server.write("open/go", "");
    assert!(server.wait().success());
    assert!(holds_requests(&server));
    let server = server.serve();
    eventually("the store is empty", || !holds_requests(&server));
    assert_eq!(
        ["began", "ended"].map(|key| count(&server, key)),
        ["3", "3"]
    );
}

#[test]
fn a_request_waits_for_an_instance_however_long_that_takes() {
    let server = site("[server]\nmax_instances = 1\nqueue_timeout = '20ms'").serve();
    send(&server, "file write /open/first 1; sleep 300");
    send(&server, "file write /open/second 1");
    server.await_file("open/first");
    server.await_file("open/second");
}

#[test]
fn a_request_that_the_new_policy_does_not_allow_stays_until_one_does() {
    let server = site("").serve();
    let script = format!(
        "{READ_SALARY}; file write /salaries/rose 1; file await /open/go; file write /salaries/done 1"
    );
    send(&server, &script);
    server.await_file("salaries/rose");
    let site = crash(server);
    site.write("open/go", "");
    let policy = site.read("policy.toml");
    site.edit("policy.toml", "path = '/drop'", "path = '/moved'");
    let server = site.serve();
    server.says("stays in the store, since its route is gone");
    site.write(
        "policy.toml",
        policy.replace("clearance = [\"payroll\"]", ""),
    );
    assert!(server.reload());
    server.says("the label that it had reached");
    assert!(!site.path("salaries/done").exists());
    site.write("policy.toml", policy);
    assert!(server.reload());
    server.await_file("salaries/done");
}

#[test]
fn a_request_in_whose_every_run_the_host_crashes_is_given_up() {
    let mut server = site("").serve();
    send(&server, BLOCKS);
    for runs in 1..=6 {
        await_count(&server, "began", runs);
        server = crash(server).serve();
    }
    server.says("lost a one-way request: the host crashed in each of its 5 reruns");
    assert_eq!(count(&server, "began"), "6");
    assert!(!holds_requests(&server));
}

#[test]
fn stored_requests_and_messages_are_data_of_their_label() {
    let server = personal("reuse = 'label'").serve();
    for who in [ALICE, BOB] {
        let word = format!("word-of-{}", who.user.unwrap());
        server.script(
            who,
            "/my/app",
            &format!("difc sender mine; difc send mine {word}"),
        );
        for script in [
            "file await /open/go".to_owned(),
            format!("kv set default k {word}"),
        ] {
            assert_eq!(server.try_script(who, "/my/drop", &script).status, 202);
        }
    }
    let listed = server.run("data list policy.toml --tag user:alice").ok();
    assert_has(&listed, "requests app");
    assert_has(&listed, "mailbox mine");
    let hers = server.run("data export policy.toml --tag user:alice").ok();
    assert_eq!(hers.matches("word-of-alice").count(), 2);
    assert_lacks(&hers, "bob");

    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_lacks(&server.run("data export policy.toml").ok(), "word-of-alice");
    server.write("open/go", "");
    eventually("the store is empty", || !holds_requests(&server));
    let stored = |server: &Server, who| server.last(who, "/my/reader", "kv get default k");
    assert_eq!(
        [ALICE, BOB].map(|who| stored(&server, who)),
        ["none", "word-of-bob"]
    );

    let site = crash(server);
    Finished::of(site.feed("data import policy.toml", hers.as_bytes())).ok();
    let server = site.serve();
    eventually("the restored request runs", || {
        stored(&server, ALICE) == "word-of-alice"
    });
    let take = "difc receiver mine; difc receive mine.in";
    assert_eq!(server.last(ALICE, "/my/app", take), "word-of-alice");
}

#[test]
fn a_host_that_cannot_listen_leaves_stored_requests_alone() {
    let server = site("").serve();
    send(&server, BLOCKS);
    await_count(&server, "began", 1);
    let site = crash(server);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for _ in 0..7 {
        let refused = site.run(&format!(
            "serve policy.toml --addr {}",
            taken.local_addr().unwrap()
        ));
        assert_has(&refused.stderr, "the port is in use");
    }
    site.write("open/go", "1");
    let server = site.serve();
    await_count(&server, "ended", 1);
    assert_eq!(count(&server, "began"), "2");
}
