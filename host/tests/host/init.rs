//! `init`: run once, before the checkpoint that every instance starts from.

use crate::support::*;

fn with_init(component: &str, init: &str) -> Site {
    lone_site(component, &format!("init = \"{init}\""))
}

#[test]
fn every_instance_starts_from_what_init_left_in_every_language() {
    for component in COUNTERS {
        // Python seeds its own generator as it starts.
        let server = lone_site(component, "init = '/push/first'\nrepeat_random = true").serve();
        for word in ["a", "b"] {
            let words = server.get(ANONYMOUS, &format!("/push/{word}")).ok();
            assert_eq!(words, format!("first,{word}"), "{component}");
        }
        assert_lacks(&server.terminal(), "in every new instance");
    }
}

#[test]
fn init_runs_once_and_what_it_printed_through_still_prints() {
    let mut server = with_init("counter.wasm", "/print/starting").serve();
    for _ in 0..3 {
        server.get(ANONYMOUS, "/print/serving").ok();
    }
    let terminal = server.stop();
    let times = |line| terminal.matches(line).count();
    assert_eq!([times("[app] starting"), times("[app] serving")], [1, 3]);
}

#[test]
fn init_may_name_an_export() {
    let server = with_init("counter.wasm", "setup").serve();
    assert_eq!(
        [1, 2].map(|_| server.get(ANONYMOUS, "/count").ok()),
        ["101", "101"]
    );
    let wrong = with_init("counter.wasm", "set-up").check();
    assert_eq!(wrong.status, 2);
    assert_has(&wrong.stderr, "exports no function `set-up`");
}

#[test]
fn a_small_or_a_large_state_is_shared_and_each_user_is_parked_on_top_of_it() {
    for kibibytes in [8_u64, 4000] {
        let init = format!("init = \"/fill/{kibibytes}+count+print/hello\"");
        let lines = format!("{init}\nreuse = \"label\"\n{PARK_AT_ONCE}");
        let server = personal_site("counter.wasm", &lines).serve();
        let sum: u64 = (0..kibibytes << 10).map(|at| at % 251).sum();
        assert_eq!(
            server.get(ALICE, "/sum+count+fill/0").ok(),
            format!("{sum} 2 ok")
        );
        assert_eq!(server.get(BOB, "/sum+count").ok(), format!("{sum} 2"));
        assert_eq!(server.get(ALICE, "/sum+count+print/x").ok(), "0 3 ok");
        assert_eq!(server.get(BOB, "/sum+count").ok(), format!("{sum} 3"));
    }
}

#[test]
fn init_has_no_privilege_and_no_grant_with_a_placeholder() {
    let server = personal_site("counter.wasm", "init = \"/peek\"").serve();
    server.says("may not read [mount.salaries]");
    assert_eq!(server.get(HANNAH, "/peek").ok(), "ok");

    let refused = personal_site("counter.wasm", "init = \"/hold\"").run("serve policy.toml");
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "may not use [mount.home]");
    assert_has(&refused.stderr, "`init` runs once for everyone");
}

#[test]
fn an_init_that_fails_stops_the_start() {
    let output = with_init("counter.wasm", "/trap").run("serve policy.toml");
    assert_eq!(output.status, 1);
    assert_has(&output.stderr, "failed: app trapped");
    assert_has(&output.stderr, "the `init` of [domain.app] failed");
}

#[test]
fn an_init_that_keeps_a_file_open_runs_in_each_instance() {
    let lines = "init = \"/hold+count\"\nmounts = [\"logs\"]\n\
                 [mount.logs]\nhost = \"logs\"\nguest = \"/logs\"\nwritable = true";
    let server = lone_site("counter.wasm", lines).serve();
    server.says("runs `init` in every new instance");
    for word in ["a", "b"] {
        let path = format!("/count+append/{word}");
        assert_eq!(server.get(ANONYMOUS, &path).ok(), "2 ok");
    }
    assert_eq!(server.read("logs/log"), "ab");
}

#[test]
fn an_init_that_draws_random_numbers_runs_in_each_instance_unless_the_policy_lets_them_repeat() {
    let drawn = |server: &Server| [1, 2].map(|_| server.get(ANONYMOUS, "/push/x").ok());
    let server = with_init("counter.wasm", "/draw").serve();
    let denial = server.says("may not share the state after `init`: it drew random numbers");
    assert_has(&denial, "repeat_random = true");
    let [first, second] = drawn(&server);
    assert_ne!(first, second);

    let server = lone_site("counter.wasm", "init = '/draw'\nrepeat_random = true").serve();
    let [first, second] = drawn(&server);
    assert_eq!(first, second);
}

#[test]
fn init_reaches_no_other_domain_and_a_request_does() {
    let site = town(
        &[
            (
                "app",
                "aware",
                "init = '/warm'\ncalls = ['other']\nenv.SCRIPT = 'visit other [say hi]; difc tag'",
            ),
            ("other", "probe", ""),
        ],
        "",
    );
    let server = site.serve();
    server.says("app may not make a call: `init` runs once for everyone");
    server.says("app may not gain privileges");
    server.steps(
        ANONYMOUS,
        "/app",
        &[("visit other [say hi]", "hi"), ("difc tag", "#:…")],
    );
}
