//! `difc-host logs`, and what the host keeps of guests' output.

use std::sync::Arc;

use crate::support::*;

fn site(tables: &str) -> Site {
    town(&[("app", "probe", CLEARED), ("other", "probe", "")], tables)
}

/// Each line, without its time.
fn logs(site: &Site, options: &str) -> Vec<String> {
    let text = site
        .run(format!("logs policy.toml {options}").trim_end())
        .ok();
    text.lines()
        .map(|line| line.split_once(' ').unwrap().1.to_owned())
        .collect()
}

#[test]
fn a_line_is_shown_only_with_every_tag_that_its_guest_held() {
    let site = site("");
    let mut server = site.serve();
    server.script(
        HANNAH,
        "/app",
        &format!("print-partial before; {READ_SALARY}; print $"),
    );
    server.script(ALICE, "/my/app", "eprint \\ehers");
    server.script(BOB, "/my/other", "print \\ehis");
    assert_lacks(&server.stop(), SALARY);
    assert_eq!(logs(&site, ""), ["[app] before"]);
    assert_eq!(logs(&site, "--show payroll").len(), 2);
    assert_eq!(
        logs(&site, "--show user:bob --domain other"),
        ["[other user:bob] \\u{1b}his"]
    );
    assert_eq!(logs(&site, "--show user:alice --domain other"), [""; 0]);
    assert_eq!(logs(&site, "--show *").len(), 4);
    assert_eq!(site.run("logs policy.toml --domain absent").status, 2);
}

#[test]
fn it_follows_a_running_server() {
    let site = site("");
    let server = site.serve();
    let (mut follower, seen) = (
        site.start("logs policy.toml --follow --show user:alice"),
        Arc::default(),
    );
    collect(follower.stdout.take().unwrap(), Arc::clone(&seen));
    for word in ["first", "second"] {
        server.script(BOB, "/my/app", "print his");
        server.script(ALICE, "/my/app", &format!("print {word}"));
        eventually(word, || seen.lock().unwrap().contains(word));
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!(seen.lock().unwrap().lines().count(), 2);
}

#[test]
fn each_label_keeps_its_last_lines_and_an_erasure_removes_them() {
    let site = site("");
    let mut server = site.serve();
    server.script(BOB, "/my/app", "print stays");
    server.script(
        ALICE,
        "/my/app",
        "print oldest; repeat 1500 [print private-words]",
    );
    eventually("they were kept", || {
        let hers = logs(&site, "--show user:alice");
        hers.len() == 1000 && hers[0].ends_with("private-words")
    });
    server.script(ALICE, "/my/app", "print private-words");
    site.run("data erase policy.toml --tag user:alice --yes")
        .ok();
    server.stop();
    assert_eq!(logs(&site, "--show *"), ["[app user:bob] stays"]);
    for name in site
        .list(".difc")
        .iter()
        .filter(|name| name.contains("output"))
    {
        let bytes = std::fs::read(site.path(&format!(".difc/{name}"))).unwrap();
        assert_lacks(&String::from_utf8_lossy(&bytes), "private-words");
    }
}

#[test]
fn with_an_access_log_stdout_has_nothing_else() {
    for (table, is_mixed) in [("[server]\naccess_log = 'json'", false), ("", true)] {
        let site = site(table).under("exec >stdout");
        let mut server = site.serve();
        server.script(BOB, "/app", "print hello");
        assert_eq!(server.stop().contains("[app] hello"), !is_mixed);
        assert_eq!(site.read("stdout").contains("hello"), is_mixed);
    }
}
