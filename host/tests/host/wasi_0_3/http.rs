use super::standard_3;
use crate::support::*;

#[test]
fn a_handler_gets_its_request_and_streams_its_reply() {
    let (server, _) = standard_3(&[]);
    assert_eq!(server.get(BOB, "/public/a?b=c").ok(), "/public/a?b=c");
    assert_eq!(
        server.script(ALICE, "/private", "header difc-user"),
        ["alice"]
    );
    assert_eq!(
        server.try_script(BOB, "/public", "reply status 418").status,
        418
    );
    let body = "0123456789".repeat(100_000);
    for script in ["body", "reply echo"] {
        let mut client = server.connect();
        let headers = format!("x-script: {script}\r\ncontent-length: {}\r\n", body.len());
        client.send(BOB, "POST", "/public", &headers);
        let mut upload = client.0.get_ref().try_clone().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::Write::write_all(&mut upload, body.as_bytes()));
            assert!(client.response().ok() == body, "{script}");
        });
    }
}

#[test]
fn a_reply_that_fails_is_never_taken_for_a_whole_one_and_is_explained() {
    let (server, _) = standard_3(&[]);
    for (script, why) in [
        ("reply error sorry", "answered with an error"),
        (
            "reply unfinished",
            "ended its response's body with an error",
        ),
        ("trap", "trapped"),
        ("exit", "exited while it had a request"),
    ] {
        let response = server.try_script(BOB, "/public", script);
        assert!(response.status == 500 || !response.is_complete, "{script}");
        server.says(why);
    }
}

#[test]
fn a_request_reaches_a_peer_only_while_the_peer_accepts_the_label() {
    let (server, peer) = standard_3(&[]);
    let script = format!(
        "http GET {0}/a; http POST {0}/b hello; {READ_SALARY}; http POST {0}/c $",
        peer.url
    );
    assert_eq!(
        server.script(HANNAH, "/public", &script),
        ["from-peer", "from-peer", SALARY, "!http-request-denied"]
    );
    assert_eq!(
        peer.visit("/b", |visit| visit.upload_ended_well == Some(true))
            .body,
        "hello"
    );
    assert_lacks(&peer.heard(), SALARY);
    server.says("[network.peer]");
}

#[test]
fn a_rise_cuts_an_upload_whether_the_guest_or_the_host_writes_it() {
    for (look, mark, ends_well) in [
        ("say x", "/open/go", true),
        (READ_SALARY, "/salaries/go", false),
    ] {
        let (server, peer) = standard_3(&[]);
        let own = format!(
            "http start POST {}/own; http send early; body; {look}; http send late; http finish; http await",
            peer.url
        );
        let piped = format!(
            "reply forward {}/piped; await /open/seen; {look}; file write {mark} x; http await",
            peer.url
        );
        for (path, script, first) in [("/own", own, ""), ("/piped", piped, "early")] {
            let mut client = server.connect();
            let headers = format!(
                "x-script: {script}\r\ncontent-length: {}\r\n",
                first.len() + 4
            );
            client.send(HANNAH, "POST", "/public", &headers);
            client.send_raw(first);
            peer.visit(path, |visit| visit.body == "early");
            if path == "/piped" {
                server.write("open/seen", "");
                eventually("the guest has looked", || server.path(&mark[1..]).exists());
            }
            client.send_raw("late");
            client.response();
            let visit = peer.visit(path, |visit| visit.upload_ended_well.is_some());
            assert_eq!(visit.upload_ended_well, Some(ends_well), "{script}");
            assert_eq!(visit.body, if ends_well { "earlylate" } else { "early" });
        }
    }
}

#[test]
fn a_labelled_answer_raises_the_guest_once_its_upload_has_ended_and_before_it_comes() {
    let (server, peer) = standard_3(&[("#peer", "response_secrecy = ['payroll']")]);
    let script = format!(
        "http start POST {}/gate/x; http send whole; file mkdir /open/a; http finish; sleep 1; file mkdir /open/b",
        peer.url
    );
    assert_eq!(
        server.script(HANNAH, "/public", &script)[2..],
        ["ok", "ok", "ok", "!access"]
    );
    assert_eq!(
        peer.visit("/gate/x", |visit| visit.upload_ended_well == Some(true))
            .body,
        "whole"
    );
    peer.open_gate();
    let script = format!("http POST {}/y question", peer.url);
    assert_eq!(server.script(HANNAH, "/public", &script), ["from-peer"]);
    assert_eq!(
        server.script(BOB, "/public", &script),
        ["!http-request-denied"]
    );
}

#[test]
fn a_peer_whose_answer_is_labelled_cannot_signal_by_hanging_up() {
    for (secrecy, is_noticed) in [("response_secrecy = ['payroll']", false), ("", true)] {
        let (server, peer) = standard_3(&[("#peer", secrecy)]);
        let script = format!(
            "http start POST {}/deaf; http send-sized 15000000",
            peer.url
        );
        assert_eq!(
            server.script(BOB, "/public", &script)[1] == "!closed",
            is_noticed
        );
    }
}

#[test]
fn a_peers_answer_can_be_the_reply() {
    let (server, peer) = standard_3(&[]);
    let script = format!(
        "http start GET {}/size/3000000; http finish; reply answer",
        peer.url
    );
    assert_eq!(
        server.try_script(BOB, "/public", &script).ok().len(),
        3_000_000
    );
}

#[test]
fn a_path_is_kept_as_it_was_set_if_it_is_valid() {
    let (server, _) = standard_3(&[]);
    let script = "http path /a?b; http path a/b; http path ?b; http path []; http path [/a b]";
    assert_eq!(
        server.script(BOB, "/public", script),
        ["/a?b", "a/b", "?b", "/", "!invalid"]
    );
}
