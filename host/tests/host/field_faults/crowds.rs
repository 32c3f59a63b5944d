//! Guests that wait, spin or outnumber the slots.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn more_requests_than_slots_queue_and_then_get_503() {
    let crowd = |queue_timeout: &str, script: &str| {
        let server = lone(&format!(
            "[server]\nmax_instances = 2\nqueue_timeout = \"{queue_timeout}\""
        ));
        let mut clients: Vec<_> = (0..12).map(|_| server.connect()).collect();
        clients
            .iter_mut()
            .for_each(|client| client.send_script(ANONYMOUS, "/", script));
        clients
            .iter_mut()
            .map(Connection::response)
            .collect::<Vec<_>>()
    };
    assert!(
        crowd("1m", "sleep 20")
            .iter()
            .all(|response| response.status == 200)
    );
    let (served, turned_away): (Vec<_>, Vec<_>) = crowd("50ms", "sleep 2000")
        .into_iter()
        .partition(|r| r.status == 200);
    assert!(served.len() >= 2 && !turned_away.is_empty());
    assert!(
        turned_away
            .iter()
            .all(|r| r.status == 503 && r.header("retry-after").is_some())
    );
}

#[test]
fn a_sleeping_guest_gets_504_at_its_time_limit() {
    let server = lone("limits.timeout = \"100ms\"");
    assert_eq!(
        server.try_script(ANONYMOUS, "/", "sleep 10000000").status,
        504
    );
}

#[test]
fn spinning_guests_on_every_worker_do_not_hold_up_a_normal_request() {
    let server = lone_site("probe.wasm", "limits.timeout = \"1h\"")
        .env("TOKIO_WORKER_THREADS", "2")
        .serve();
    let mut spinners: Vec<_> = (0..4).map(|_| server.connect()).collect();
    for spinner in &mut spinners {
        spinner.send_script(ANONYMOUS, "/", "reply head; spin");
        spinner.head();
    }
    assert_eq!(server.get(ANONYMOUS, "/normal").ok(), "/normal");
}

#[test]
fn sigterm_lets_a_request_finish_and_exits_0() {
    let mut server = lone("");
    let (mut client, _idle) = (server.connect(), server.connect());
    client.send_script(ANONYMOUS, "/", "print begun; sleep 1000; say finished");
    server.says("[app] begun");
    server.signal(Signal::TERM);
    assert_eq!(client.response().lines()[2], "finished");
    assert!(server.wait().success());
}

#[test]
fn a_client_that_leaves_frees_the_instance_and_the_stalled_upstream() {
    for reuse in ["request", "label"] {
        let limits = format!("reuse = \"{reuse}\"\nlimits.timeout = \"1h\"");
        let (server, peer) = standard(&[
            ("#app", &limits),
            (
                "#end",
                "[server]\nmax_instances = 1\nqueue_timeout = \"1m\"",
            ),
        ]);
        let mut client = server.connect();
        client.send_script(
            ANONYMOUS,
            "/public",
            &format!("http GET {}/never", peer.url),
        );
        peer.visit("/never", |_| true);
        drop(client);
        peer.visit("/never", |visit| visit.answer_was_taken == Some(false));
        assert_eq!(server.get(ANONYMOUS, "/public").ok(), "/public");
    }
}
