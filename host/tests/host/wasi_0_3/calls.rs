//! Async typed calls, and their streams.

use crate::support::*;

const CALLEE: &str = "[domain.callee]\ncomponent = 'tasks_callee.wasm'\nclearance = ['payroll']\nmounts = ['open', 'salaries']";

fn calling(callee_lines: &str, caller_lines: &str) -> Server {
    let extra = [
        ("#app", &*format!("calls = ['callee']\n{caller_lines}")),
        ("#end", &*format!("{CALLEE}\n{callee_lines}")),
    ];
    standard_of("tasks_caller.wasm", &extra).0
}

#[test]
fn async_sync_and_internal_calls_pass_their_values() {
    let server = calling("", "");
    let script = "relay echo; relay run [sleep 1; say a]; call [say b]; visit callee [body] c";
    let echoed = r#"(18446744073709551615, "é", [1, 2], Some(0.5))"#;
    assert_eq!(
        server.script(BOB, "/public", script),
        [echoed, "ok|a", "b", "c"]
    );
}

#[test]
fn two_calls_run_at_once() {
    let server = calling("", "");
    let script =
        "start [relay run [await /open/go; say done]]; relay run [file mkdir /open/go]; join";
    assert_eq!(
        server.script(BOB, "/public", script),
        ["ok", "ok", "ok|done"]
    );
}

#[test]
fn a_caller_rises_with_its_callee_unless_the_callee_may_release_what_it_read() {
    let script = format!("relay run [{READ_SALARY}]; file write /open/f x");
    let server = calling("", "");
    assert_eq!(
        server.script(HANNAH, "/public", &script),
        [SALARY, "!access"]
    );
    assert_eq!(server.script(BOB, "/public", &script), ["!access", "ok"]);
    let server = calling("declassify_replies = ['payroll']", "");
    assert_eq!(server.script(BOB, "/public", &script), [SALARY, "ok"]);
}

#[test]
fn a_result_or_a_stream_that_the_caller_may_not_have_traps_it() {
    let server = calling("declassify = ['payroll']", "");
    for script in [
        format!("relay run [{READ_SALARY}]"),
        format!("relay open [{READ_SALARY}]; relay send a; relay read"),
    ] {
        let refused = server.try_script(BOB, "/public", &script);
        assert_eq!(refused.status, 500);
        assert_has(&server.try_script(HANNAH, "/public", &script).ok(), SALARY);
    }
}

#[test]
fn streams_flow_both_ways_after_the_result_and_the_caller_follows_until_they_end() {
    let server = calling("", "");
    let script = "relay open [count]; relay send a; relay read; relay send b; relay read; relay finish; relay read";
    assert_eq!(
        server.script(BOB, "/public", script),
        ["ok", "ok", "A 1", "ok", "B 2", "ok", "!ended"]
    );
    let script = format!(
        "relay open [{READ_SALARY}]; file mkdir /open/a; relay send a; relay read; file mkdir /open/b; relay finish"
    );
    assert_eq!(
        server.script(HANNAH, "/public", &script)[1..5],
        ["ok", "ok", &format!("A {SALARY}"), "!access"]
    );
}

#[test]
fn a_rise_cuts_a_stream_to_a_lower_callee_which_cannot_take_it_for_whole() {
    let server = calling("", "");
    let script = format!(
        "relay open [count; file write /open/f $]; relay send a; relay read; {READ_SALARY}; relay send $"
    );
    assert_eq!(server.script(HANNAH, "/public", &script)[4], "!closed");
    server.says("read a stream that was cut");
    assert_eq!(server.read("open/f"), "1");
}

#[test]
fn a_lower_callee_runs_on_whatever_its_risen_caller_does() {
    let server = calling("", "");
    for choice in ["cancel", "trap"] {
        let callee = format!("await /open/go-{choice}; file mkdir /open/{choice}");
        server.try_script(
            HANNAH,
            "/public",
            &format!("start [relay run [{callee}]]; {READ_SALARY}; {choice}"),
        );
        server.write(&format!("open/go-{choice}"), "");
        eventually("the callee ends", || {
            server.path("open").join(choice).exists()
        });
    }
}

#[test]
fn an_instance_that_still_holds_a_callees_stream_is_not_kept() {
    let server = calling("", "reuse = 'label'");
    let whole = "relay open [count]; relay finish; relay read; count";
    assert_eq!(server.script(BOB, "/public", whole)[3], "1");
    assert_eq!(
        server.script(BOB, "/public", "count; relay open [count]"),
        ["2", "ok"]
    );
    assert_eq!(server.script(BOB, "/public", "count"), ["1"]);
}
