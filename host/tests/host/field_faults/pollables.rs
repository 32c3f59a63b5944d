//! Guests that ask a stream for a pollable before each read, and drop none.

use crate::support::*;

#[test]
fn a_body_is_read_whatever_the_number_of_reads() {
    let server = lone("");
    // The second takes more reads than Wasmtime allows handles by default.
    for (length, piece) in [(2_800_000, 1400), (110_000, 1)] {
        let script = format!("x-script: body-leaking {piece}\r\n");
        let answer = (server.connect()).ask(ANONYMOUS, "POST", "/", &script, &"x".repeat(length));
        assert_eq!(answer.ok(), length.to_string());
    }
}

#[test]
fn the_memory_limit_bounds_the_pollables_that_are_held_at_once() {
    let server = lone("limits = { memory = '2MiB', handles = 16 }");
    let twice = "hold-pollables 40000; hold-pollables 0; hold-pollables 40000; hoard 5";
    assert_eq!(
        server.script(ANONYMOUS, "/", twice),
        ["40000", "0", "40000", "ok"]
    );
    let too_many = server.try_script(ANONYMOUS, "/", "hold-pollables 65538");
    assert_eq!(too_many.status, 500);
    server
        .says("more than 65536 pollables of its streams, one for each 32 bytes of `limits.memory`");
    // They make no room for other handles.
    let others = server.try_script(
        ANONYMOUS,
        "/",
        "hold-pollables 100; hold-pollables 0; hoard 20",
    );
    assert_eq!(others.status, 500);
    server.says("(`limits.handles`)");
}

#[test]
fn an_instance_is_parked_with_its_pollables() {
    // A request's body is a handle that cannot be made again, so that is the other way of parking.
    for first in ["say ok", "stash-body"] {
        let mut server = lone(&format!("reuse = 'label'\n{PARK_AT_ONCE}"));
        assert_eq!(server.script(ANONYMOUS, "/", first), ["ok"]);
        for (turn, held) in (1..).zip([2000, 1500, 0, 2]) {
            let answer = server.script(ANONYMOUS, "/", &format!("count; hold-pollables {held}"));
            assert_eq!(answer, [turn.to_string(), held.to_string()]);
        }
        assert_lacks(&server.stop(), "capture");
    }
}
