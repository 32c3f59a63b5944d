//! State that a second host would split.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::support::*;

const SERVE: &str = "serve policy.toml --addr 127.0.0.1:0";
const REFUSAL: &str = "another host is running on this store";
const SINGLETON: &str = "reuse = 'singleton'";
const MOUNT: &str = "mounts = ['files']\n[mount.files]\nhost = '.files'\nguest = '/files'";
const SERVING: &str = "SELECT count(*) FROM pg_locks WHERE classid = x'484f5354'::int";

fn site(postgres: &Postgres, lines: &str, per_host: &str) -> Site {
    let store = format!(
        "[store]\nurl = '{}'\nper_host = [{per_host}]",
        postgres.url()
    );
    let site = lone_site("probe.wasm", &format!("{lines}\n{store}"));
    site.write(".files/a", "");
    site
}

#[test]
fn a_second_host_refuses_state_that_would_split_unless_the_policy_lists_it() {
    let postgres = Postgres::start();
    let writable = format!("{MOUNT}\nwritable = true");
    for (lines, state, table) in [
        (SINGLETON, "the instances of [domain.app]", "domain.app"),
        (
            "reuse = 'label'",
            "the instances of [domain.app]",
            "domain.app",
        ),
        (&writable, "the files of [mount.files]", "mount.files"),
    ] {
        let _first = site(&postgres, lines, "").serve();
        let refused = site(&postgres, lines, "").run(SERVE);
        assert_eq!(refused.status, 2);
        assert_has(
            &refused.stderr,
            &format!("{REFUSAL}: each host has its own copy of {state}"),
        );
        assert_has(
            &refused.stderr,
            &format!("set `per_host = [\"{table}\"]` in [store]"),
        );
        site(&postgres, lines, &format!("'{table}'")).serve();
        site(&postgres, lines, "'*'").serve();
    }
    let _shared = [(); 2].map(|()| site(&postgres, MOUNT, "").serve());
}

#[test]
fn listing_one_table_does_not_cover_another() {
    let postgres = Postgres::start();
    let both = format!("{SINGLETON}\n{MOUNT}\nwritable = true");
    let listed = site(&postgres, &both, "'mount.files', 'domain.app'");
    let _hosts = [listed.serve(), listed.serve()];
    assert_lacks(&listed.check().stderr, "its own copy");

    let partly = site(&postgres, &both, "'mount.files'");
    for (said, lead) in [
        (partly.run(SERVE), REFUSAL),
        (partly.check(), "only one host can serve"),
    ] {
        assert_has(&said.stderr, lead);
        assert_has(&said.stderr, "copy of the instances of [domain.app]\n");
        assert_has(
            &said.stderr,
            r#"`per_host = ["mount.files", "domain.app"]`"#,
        );
    }
    let misspelt = site(&postgres, &both, "'mount.file'").check();
    assert_ne!(misspelt.status, 0);
    assert_has(&misspelt.stderr, "did you mean `mount.files`?");
}

#[test]
fn a_reload_may_not_bring_such_state_to_several_hosts() {
    let postgres = Postgres::start();
    let [one, mut other] = [(); 2].map(|()| site(&postgres, "#reuse", "").serve());
    one.edit("policy.toml", "#reuse", SINGLETON);
    assert!(!one.reload());
    one.says(REFUSAL);
    assert_eq!(one.last(ANONYMOUS, "/", "say old"), "old");
    one.edit("policy.toml", "per_host = []", "per_host = ['domain.app']");
    assert!(one.reload());
    one.edit("policy.toml", "per_host = ['domain.app']", "per_host = []");
    assert!(!one.reload());
    other.stop();
    assert!(one.reload());
    assert_has(&one.run(SERVE).stderr, REFUSAL);
}

#[test]
fn a_killed_host_does_not_keep_its_successor_out() {
    let postgres = Postgres::start();
    let site = site(&postgres, SINGLETON, "");
    for _ in 0..3 {
        site.serve().signal(Signal::KILL);
    }

    // To PostgreSQL, a stopped process looks like one whose machine has vanished.
    let silent = site.serve();
    silent.signal(Signal::STOP);
    let mut next = site.start(SERVE);
    let mut lines = BufReader::new(next.stderr.take().unwrap()).lines();
    let mut says = |text: &str| lines.any(|line| line.unwrap().contains(text));
    let has_waited = says("Waiting to learn whether a silent host");
    drop(silent);
    let has_started = says("Serving HTTP on");
    next.kill().unwrap();
    next.wait().unwrap();
    assert!(has_waited && has_started);
}

#[test]
fn of_hosts_that_start_together_exactly_one_serves() {
    let postgres = Postgres::start();
    let site = site(&postgres, SINGLETON, "");
    let mut hosts = [(); 3].map(|()| site.start(SERVE));
    let mut terminals = (hosts.each_mut()).map(|host| BufReader::new(host.stderr.take().unwrap()));
    let mut verdicts = terminals.each_mut().map(|terminal| {
        let is_verdict = |line: &String| line.contains(REFUSAL) || line.contains("Serving HTTP");
        let verdict = terminal.lines().map(Result::unwrap).find(is_verdict);
        verdict.map(|line| line.contains(REFUSAL))
    });
    for host in &mut hosts {
        let _ = host.kill();
        host.wait().unwrap();
    }
    verdicts.sort();
    assert_eq!(verdicts, [Some(false), Some(true), Some(true)]);
}

#[test]
fn a_host_still_counts_after_postgresql_restarts() {
    let mut postgres = Postgres::start();
    let site = site(&postgres, SINGLETON, "");
    let mut first = site.serve();
    postgres.crash();
    postgres.resume();
    eventually("its lock", || postgres.query(SERVING) == "1");
    assert_has(&site.run(SERVE).stderr, REFUSAL);
    assert!(first.reload());
    assert_lacks(&first.stop(), "its own copy");
}

#[test]
fn a_host_that_was_cut_off_says_that_another_has_started() {
    let mut postgres = Postgres::start();
    let site = site(&postgres, SINGLETON, "");
    let first = site.serve();
    first.signal(Signal::STOP);
    postgres.crash();
    postgres.resume();
    let _second = site.serve();
    first.signal(Signal::CONT);
    first.says("another host is now running on this store too");
}

#[test]
fn a_command_may_run_beside_the_one_host() {
    let postgres = Postgres::start();
    let job = format!("[domain.job]\ncomponent = 'aware.wasm'\n{MOUNT}\nwritable = true");
    let site = site(&postgres, &job, "");
    let command = site.clone();
    let waits = std::thread::spawn(move || {
        command.run_script("job", "file write /files/began 1; file await /files/go")
    });
    eventually("the command", || site.path(".files/began").exists());
    let _host = site.serve();
    site.run_script("job", "file write /files/go 1").ok();
    waits.join().unwrap().ok();
}
