//! Replies that are late, broken or streamed.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn a_handler_that_traps_or_gives_no_response_gets_500_and_a_line_with_the_cause() {
    let server = lone("");
    for (script, cause) in [
        ("reply never", "failed: app returned without a response"),
        (
            "trap",
            "failed: app trapped: wasm trap: wasm `unreachable` instruction executed",
        ),
        ("reply status 101", "failed: app answered with a 1xx status"),
    ] {
        assert_eq!(server.try_script(ANONYMOUS, "/", script).status, 500);
        server.says(cause);
    }
    assert_eq!(server.get(ANONYMOUS, "/still-up").ok(), "/still-up");
}

#[test]
fn a_body_written_before_the_response_is_handed_over_completes_or_times_out() {
    let server = lone("limits.timeout = \"2s\"");
    assert_eq!(
        server
            .try_script(ANONYMOUS, "/", "reply write-sized 1500000")
            .ok()
            .len(),
        1_500_000
    );
    assert_eq!(
        server
            .try_script(ANONYMOUS, "/", "reply write-sized 5000000")
            .status,
        504
    );
}

#[test]
fn a_flushed_chunk_reaches_the_client_while_the_guest_sleeps() {
    let server = lone("limits.timeout = \"1h\"");
    let mut client = server.connect();
    client.send_script(
        ANONYMOUS,
        "/",
        "reply head; reply write early; sleep 1000000",
    );
    client.head();
    assert_eq!(client.chunk().unwrap(), "early");
}

#[test]
fn a_body_that_is_not_of_its_declared_length_fails_the_connection() {
    let server = lone("");
    let declare = |writes| {
        server.try_script(
            ANONYMOUS,
            "/",
            &format!("reply header content-length 5; reply head; {writes}"),
        )
    };
    for writes in [
        "reply write 0123456789",
        "reply write 012; reply write 3456789",
        "reply write 012",
    ] {
        assert!(!declare(writes).is_complete, "{writes}");
    }
    server.says("wrote a body longer than its Content-Length");
    server.says("wrote a body shorter than its Content-Length");
    assert_eq!(declare("reply write 01234").ok(), "01234");
}

#[test]
fn small_streamed_responses_do_not_stall_on_a_kept_connection() {
    let server = lone("");
    let mut client = server.connect();
    let mut round_trip = |_| {
        let started = Instant::now();
        assert_eq!(
            client
                .try_script(
                    ANONYMOUS,
                    "/",
                    "reply head; reply write a; sleep 1; reply write b"
                )
                .ok(),
            "ab"
        );
        started.elapsed()
    };
    // Nagle's algorithm would put a floor of 40 ms under every one but the first few.
    let fastest = (0..120).map(&mut round_trip).skip(20).min().unwrap();
    assert!(fastest < Duration::from_millis(39), "{fastest:?}");
}

#[test]
fn a_body_that_is_dropped_unfinished_gets_a_line_with_the_cause() {
    const CAUSE: &str = "failed: app dropped its response's body without finishing it";
    for begin in ["reply head", "reply head; reply write some; sleep 1"] {
        let server = lone("");
        let broken = server.try_script(ANONYMOUS, "/", &format!("{begin}; reply unfinished"));
        assert!(broken.status == 500 || !broken.is_complete, "{broken:?}");
        server.says(CAUSE);
    }
    let mut server = lone("");
    let whole = "reply header content-length 4; reply head; reply write four; reply unfinished";
    assert_eq!(server.try_script(ANONYMOUS, "/", whole).ok(), "four");
    assert_lacks(&server.stop(), CAUSE);
}
