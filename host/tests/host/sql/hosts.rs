//! Guest databases in PostgreSQL, shared by two hosts.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use rustix::process::Signal;

use crate::support::*;

const COUNTER: &str = "CREATE TABLE counter (n); INSERT INTO counter VALUES (0);
    CREATE TABLE seeds (id PRIMARY KEY); INSERT INTO seeds VALUES (hex(randomblob(8)));
    CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT UNIQUE, body);";
const SERVE: &str = "serve policy.toml --addr 127.0.0.1:0";

fn site() -> Site {
    let tables = format!("[database.default]\nmigrations = 'migrations'\n{ALL_USERS}");
    let site = town(&[("app", "spin", "databases = ['default']")], &tables);
    site.write("migrations/1.sql", COUNTER);
    site
}

/// They start at the same time, so both find the migrations new.
fn two_hosts() -> (Postgres, [Server; 2]) {
    let postgres = Postgres::start();
    postgres.choose();
    let sites = [site(), site()];
    let hosts = std::thread::scope(|scope| {
        let started = sites.each_ref().map(|site| scope.spawn(|| site.serve()));
        started.map(|host| host.join().unwrap())
    });
    (postgres, hosts)
}

#[test]
fn a_commit_is_seen_by_the_next_statement_on_any_host() {
    let (_postgres, hosts) = two_hosts();
    let seeds = hosts
        .each_ref()
        .map(|host| host.sql(BOB, "SELECT * FROM seeds"));
    assert!(seeds[0] == seeds[1] && !seeds[0][0].contains(';'));
    for (count, host) in (1..=20).zip(hosts.iter().cycle()) {
        let seen = host.sql(
            ALICE,
            "INSERT INTO notes DEFAULT VALUES\nSELECT count(*), max(id) - min(id) + 1 FROM notes",
        );
        assert_eq!(seen[1], format!("{count}|{count}"));
    }
    assert_eq!(hosts[1].sql(BOB, "SELECT count(*) FROM notes"), ["0"]);
    assert!(!hosts[0].path(".difc/store.databases/default.db").exists());
    hosts[0]
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_eq!(hosts[1].sql(ROOT, "SELECT count(*) FROM notes"), ["0"]);
}

#[test]
fn one_labels_transactions_are_serializable_across_hosts() {
    let (_postgres, hosts) = two_hosts();
    let add = "BEGIN\nSELECT n FROM counter\nUPDATE counter SET n = n + 1\nCOMMIT\nUPDATE counter SET n = n + 1 RETURNING n - 1";
    let work = |host: &Server| {
        let rounds = (0..10).map(|_| host.sql(ANONYMOUS, add));
        let read = rounds.flat_map(|lines| {
            assert_eq!([&lines[0], &lines[2], &lines[3]], ["ok"; 3]);
            [&lines[1], &lines[4]].map(|number| number.parse::<u32>().unwrap())
        });
        read.collect::<Vec<_>>()
    };
    let mut read: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (hosts
            .iter()
            .chain(&hosts)
            .map(|host| scope.spawn(|| work(host))))
        .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });
    read.sort_unstable();
    assert_eq!(read, Vec::from_iter(0..80));
}

#[test]
fn nothing_acknowledged_is_lost_when_a_host_or_postgresql_dies() {
    let (mut postgres, hosts) = two_hosts();
    let (acknowledged, is_done) = ([0, 0].map(AtomicU32::new), AtomicBool::new(false));
    // A guest that went on after a failed `BEGIN` would commit each statement alone.
    let add =
        ".together BEGIN;UPDATE counter SET n = n + 1;INSERT INTO notes DEFAULT VALUES;COMMIT";
    let progress = |host: usize| {
        let before = acknowledged[host].load(SeqCst);
        eventually("more commits", || {
            acknowledged[host].load(SeqCst) > before + 10
        });
    };
    std::thread::scope(|scope| {
        for (host, count) in hosts.iter().zip(&acknowledged) {
            let (mut connection, is_done) = (host.connect(), &is_done);
            scope.spawn(move || {
                while !is_done.load(SeqCst) {
                    let answer = connection.ask(ANONYMOUS, "POST", "/app", "", add);
                    if !answer.is_complete {
                        break;
                    }
                    count.fetch_add((answer.body == "ok").into(), SeqCst);
                }
            });
        }
        (0..2).for_each(progress);
        postgres.crash();
        postgres.resume();
        (0..2).for_each(progress);
        hosts[0].signal(Signal::KILL);
        progress(1);
        is_done.store(true, SeqCst);
    });
    let least: u32 = acknowledged.map(AtomicU32::into_inner).iter().sum();
    let check = format!(
        "SELECT n - {least} BETWEEN 0 AND 3, n = (SELECT count(*) FROM notes) FROM counter"
    );
    assert_eq!(site().serve().sql(BOB, &check), ["1|1"]);
    assert_eq!(hosts[1].sql(BOB, &check), ["1|1"]);
}

#[test]
fn a_migration_is_applied_once_and_the_other_host_follows() {
    let (_postgres, hosts) = two_hosts();
    hosts[0].sql(ALICE, "INSERT INTO notes (body) VALUES (1)");
    assert_eq!(hosts[1].sql(ALICE, "SELECT body FROM notes"), ["1"]);
    for host in &hosts {
        host.write(
            "migrations/2.sql",
            "UPDATE notes SET body = body + 1; ALTER TABLE notes ADD stars DEFAULT 5",
        );
    }
    assert!(hosts[0].reload());
    assert_eq!(
        hosts[1].sql(ALICE, "SELECT body, stars FROM notes"),
        ["2|5"]
    );
    assert!(hosts[1].reload());
    assert_eq!(
        hosts[0].sql(ALICE, "SELECT body, stars FROM notes"),
        ["2|5"]
    );
}

#[test]
fn a_local_database_is_never_ignored_and_moves_by_a_command() {
    let (local, postgres) = (site(), Postgres::start());
    let mut server = local.serve();
    server.sql(ALICE, "INSERT INTO notes (title) SELECT id FROM seeds");
    server.sql(ANONYMOUS, "UPDATE counter SET n = 7");
    let look = "SELECT * FROM notes JOIN seeds ON title = seeds.id, counter";
    let before = server.sql(ALICE, look);
    assert_has(
        &local.run("data move policy.toml").stderr,
        "only to PostgreSQL",
    );
    local.write(
        "policy.toml",
        local.read("policy.toml")
            + &format!("[store]\nurl = '{}'\nper_host = ['*']", postgres.url()),
    );
    assert_has(
        &local.run("data move policy.toml").stderr,
        "a host still has it open",
    );
    server.stop();
    for command in [
        SERVE,
        "data list policy.toml",
        "data erase policy.toml --tag user:alice --yes",
    ] {
        assert_has(
            &local.run(command).stderr,
            "move it there with `difc-host data move POLICY`",
        );
    }
    assert_has(
        &local.run("data move policy.toml").ok(),
        "Moved the database `default`, with 2 new row(s)",
    );
    assert_has(
        &local.run("data move policy.toml").ok(),
        "no database to move",
    );
    postgres.choose();
    for host in [local.serve(), site().serve()] {
        assert_eq!(host.sql(ALICE, look), before);
    }
    assert!(before[0].ends_with("|7"));
}
