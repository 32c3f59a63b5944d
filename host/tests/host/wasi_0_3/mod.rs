//! WASI 0.3: the same rules, for a guest that has several tasks.

mod calls;
mod files;
mod http;
mod instances;
mod sockets;

use crate::support::*;

/// [`standard`], with a probe that uses WASI 0.3.
fn standard_3(extra: &[(&str, &str)]) -> (Server, Peer) {
    standard_of("tasks.wasm", extra)
}

#[test]
fn a_command_has_its_arguments_its_streams_and_its_clocks() {
    let site = Site::new("");
    let ran = site.feed("run tasks.wasm stdin", b"typed");
    assert_eq!(Finished::of(ran).ok(), "typed\n");
    let script = ["clock; sleep 20; clock; random; random".to_owned()];
    let printed = site.run_with("run tasks.wasm", &script).ok();
    let words = printed.trim().split('|').filter(|word| *word != "ok");
    let numbers: Vec<u64> = words.map(|word| word.parse().unwrap()).collect();
    assert!(numbers[1] - numbers[0] >= 20_000_000, "{printed}");
    assert_ne!(numbers[2], numbers[3]);
    assert!(site.run("run tasks.wasm").stdout.is_empty());
    assert_eq!(site.start("run tasks.wasm").wait().unwrap().code(), Some(1));
}

#[test]
fn output_is_shown_until_the_label_rises() {
    let (mut server, _) = standard_3(&[]);
    let script = format!("print early; {READ_SALARY}; print $");
    assert_eq!(
        server.script(HANNAH, "/public", &script),
        ["ok", SALARY, "ok"]
    );
    let terminal = server.stop();
    assert_has(&terminal, "early");
    assert_lacks(&terminal, SALARY);
}

#[test]
fn no_task_holds_the_host_past_its_time_limit() {
    let (server, _) = standard_3(&[("#app", "limits.timeout = '300ms'")]);
    for script in ["spin", "sleep 600000", "start [sleep 600000]; join"] {
        assert_eq!(server.try_script(BOB, "/public", script).status, 504);
    }
    assert_eq!(server.script(BOB, "/public", "sleep 1"), ["ok"]);
}

#[test]
fn the_arguments_of_waiting_calls_are_limited() {
    let (server, _) = standard_3(&[("#app", "limits.memory = '16MiB'")]);
    assert_eq!(server.script(BOB, "/public", "file hoard-calls 4"), ["ok"]);
    let hoarded = server.try_script(BOB, "/public", "file hoard-calls 40");
    assert_eq!(hoarded.status, 500);
    server.says("the arguments of its async calls take more than `limits.memory`");
}

#[test]
fn a_wait_for_a_time_that_has_passed_is_ready_at_once() {
    let (server, _) = standard_3(&[]);
    let script = format!("clock; is-past $; is-past {}", u64::MAX / 4);
    assert_eq!(
        server.script(BOB, "/public", &script)[1..],
        ["true", "false"]
    );
}

#[test]
fn each_instance_has_one_seed_of_its_own_and_keeps_it_when_parked() {
    let server = personal_site("tasks.wasm", &format!("reuse = 'label'\n{PARK_AT_ONCE}")).serve();
    let first = server.script(ALICE, "/", "seed");
    assert_eq!(server.script(ALICE, "/", "seed; seed"), [&*first[0]; 2]);
    assert_ne!(server.script(BOB, "/", "seed"), first);
}
