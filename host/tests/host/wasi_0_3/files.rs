use super::standard_3;
use crate::support::*;

#[test]
fn files_are_written_listed_and_moved_through_either_version() {
    let (server, _) = standard_3(&[]);
    let script = "file mkdir /open/d; file write /open/d/a one; file std-write /open/d/b two; \
        file rename /open/d/a /open/d/c; file list /open/d; file std-read /open/d/c; file read /open/d/b; \
        file stat /open/d/b; file remove /open/d/b; file read /open/d/b; file read /open/d; file read /open/../salaries/ceo";
    assert_eq!(
        server.script(BOB, "/public", script)[4..],
        [
            "b,c",
            "one",
            "two",
            "3 1 Some(0)",
            "ok",
            "!no-entry",
            "!is-directory",
            "!not-permitted"
        ]
    );
}

#[test]
fn a_read_raises_only_a_guest_whose_client_may_know() {
    let (server, _) = standard_3(&[]);
    let script = format!("{READ_SALARY}; file write /open/f $");
    assert_eq!(
        server.script(HANNAH, "/public", &script),
        [SALARY, "!access"]
    );
    assert!(server.list("open").is_empty());
    assert_eq!(server.script(BOB, "/public", &script), ["!access", "ok"]);
    let script = "file list /salaries; file mkdir /open/d";
    assert_eq!(server.script(HANNAH, "/public", script), ["ceo", "!access"]);
}

#[test]
fn a_rise_cuts_a_stream_and_what_it_had_accepted_lands() {
    let (server, _) = standard_3(&[]);
    for (look, last, written) in [
        ("say x", "ok", "earlylate"),
        (READ_SALARY, "!closed", "early"),
    ] {
        let script =
            format!("file hold /open/f; file held stream early; {look}; file held stream late");
        assert_eq!(server.script(HANNAH, "/public", &script)[3], last);
        assert_eq!(server.read("open/f"), written);
    }
    server.says("denied: app may not write to [mount.open]");
}

#[test]
fn a_rise_cuts_a_copy_that_the_host_is_making() {
    let (server, _) = standard_3(&[]);
    let long = "x".repeat(3 << 20);
    server.write("open/long", &long);
    for (look, ending, copied) in [("say x", "ok", &*long), (READ_SALARY, "!access", "")] {
        let script = format!("file pipe /open/long /open/copy; {look}; file piped");
        assert_eq!(server.script(HANNAH, "/public", &script)[2], ending);
        assert!(server.read("open/copy") == copied);
    }
}

#[test]
fn whether_a_risen_guest_cancels_a_call_shows_nowhere() {
    let (server, _) = standard_3(&[]);
    // The first look waits behind the call. The second is of WASI 0.2, and overtakes it.
    for (look, is_made) in [(READ_SALARY, true), ("file std-read /salaries/ceo", false)] {
        for choice in ["join", "cancel", "trap"] {
            let name = format!("{choice}-{is_made}");
            let script = format!("start [file mkdir /open/{name}]; {look}; {choice}");
            server.try_script(HANNAH, "/public", &script);
            assert_eq!(server.path("open").join(name).exists(), is_made, "{script}");
        }
    }
}
