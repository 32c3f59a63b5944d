//! Rule 11: overlap, reuse and parking.

use super::standard_3;
use crate::support::*;

const KEPT: (&str, &str) = ("#app", "reuse = 'label'");

/// Sends a request whose guest waits for a body of two bytes, and then runs `rest`.
fn waiting(server: &Server, who: Who<'_>, path: &str, mark: &str, rest: &str) -> Connection {
    let mut client = server.connect();
    let script = format!("count; kv set default {mark} x; print {mark}; body; {rest}");
    client.send(
        who,
        "POST",
        path,
        &format!("x-script: {script}\r\ncontent-length: 2\r\n"),
    );
    client
}

fn finish(mut client: Connection) -> Response {
    client.send_raw("go");
    client.response()
}

#[test]
fn requests_that_cannot_change_the_label_overlap_in_one_instance() {
    let (server, _) = standard_3(&[KEPT]);
    let first = waiting(&server, BOB, "/public", "first", "count");
    server.says("] first");
    let second = waiting(&server, ALICE, "/public", "second", "count");
    server.says("] second");
    // The one that came first may end first, and others still join.
    assert_eq!(finish(first).lines()[4], "3");
    assert_eq!(server.script(BOB, "/public", "count"), ["4"]);
    assert_eq!(server.script(BOB, "/private", "count"), ["1"]);
    assert_eq!(finish(second).lines()[4], "5");
}

#[test]
fn a_request_that_could_rise_runs_alone() {
    let (server, _) = standard_3(&[KEPT]);
    for (mark, first, second) in [("high", HANNAH, BOB), ("low", BOB, HANNAH)] {
        let running = waiting(&server, first, "/public", mark, "remember ended");
        server.says(&format!("] {mark}"));
        let mut next = server.connect();
        next.send_script(second, "/public", "recall; remember x");
        // Its own instance shows that the host has had time to take the other request.
        server.script(ALICE, "/private", "sleep 50");
        finish(running).ok();
        assert_eq!(next.response().lines(), ["ended", "ok"]);
    }
}

#[test]
fn a_guest_that_could_make_a_tag_runs_alone() {
    let (server, _) = standard_of("tasks_callee.wasm", &[KEPT]);
    let running = waiting(&server, BOB, "/public", "first", "remember ended");
    server.says("] first");
    let mut next = server.connect();
    next.send_script(BOB, "/public", "recall");
    server.script(ALICE, "/private", "sleep 50");
    finish(running).ok();
    assert_eq!(next.response().lines(), ["ended"]);
}

#[test]
fn a_trap_fails_each_request_in_the_instance_and_no_later_one() {
    let (server, _) = standard_3(&[KEPT]);
    let mut first = waiting(&server, BOB, "/public", "first", "count");
    server.says("] first");
    assert_eq!(server.try_script(BOB, "/public", "trap").status, 500);
    assert_eq!(first.response().status, 500);
    assert_eq!(server.script(BOB, "/public", "count"), ["1"]);
}

#[test]
fn many_requests_at_once_are_each_answered_once() {
    let (server, _) = standard_3(&[KEPT]);
    let counts = |_| {
        (0..25)
            .map(|_| {
                server.script(BOB, "/public", "sleep 1; count")[1]
                    .parse()
                    .unwrap()
            })
            .collect::<Vec<u32>>()
    };
    let mut all: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..24).map(|n| scope.spawn(move || counts(n))).collect();
        clients
            .into_iter()
            .flat_map(|own| own.join().unwrap())
            .collect()
    });
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(1..=600));
}

#[test]
fn a_task_that_outlives_its_reply_ends_before_the_next_request_begins() {
    let (server, _) = standard_3(&[KEPT]);
    assert_eq!(
        server.script(HANNAH, "/public", "after [sleep 50; remember late]"),
        ["ok"]
    );
    assert_eq!(server.script(BOB, "/public", "recall"), ["late"]);
    let rising = format!("after [sleep 50; {READ_SALARY}; remember $]");
    assert_eq!(server.script(HANNAH, "/public", &rising), ["ok"]);
    assert_eq!(server.script(BOB, "/public", "recall; count"), ["", "1"]);
}

#[test]
fn an_instance_is_parked_unless_it_holds_a_stream() {
    let parking = format!("reuse = 'label'\n{PARK_AT_ONCE}\nmax_instances = 1");
    let mut server = personal_site("tasks.wasm", &parking).serve();
    for round in ["1", "2", "3"] {
        for who in [ALICE, BOB] {
            let lines = server.script(
                who,
                "/",
                "count; file write /home/f $; sleep 1; file read /home/f",
            );
            assert_eq!(lines, [round, "ok", "ok", round]);
        }
    }
    assert_lacks(&server.stop(), "captured");

    let server = personal_site("tasks.wasm", &format!("reuse = 'label'\n{PARK_AT_ONCE}")).serve();
    server.script(ALICE, "/", "file hold /home/f; file held stream one");
    server.says("cannot be captured, so it stays live");
    assert_eq!(server.script(ALICE, "/", "file held stream two"), ["ok"]);
    assert_eq!(server.read("users/alice/f"), "onetwo");
}

#[test]
fn each_instance_starts_from_what_init_left() {
    let mut server = lone_site("tasks.wasm", "init = '/warm'").serve();
    assert_eq!(server.script(ANONYMOUS, "/", "count; sleep 1"), ["1", "ok"]);
    assert_eq!(server.script(ANONYMOUS, "/", "count"), ["1"]);
    assert_lacks(&server.stop(), "runs `init` in every new instance");
}
