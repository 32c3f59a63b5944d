//! Hosts that share one PostgreSQL.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rustix::process::Signal;

use crate::support::*;

fn site(lines: &str) -> Site {
    let lines =
        format!("buckets = ['default']\nsends = ['jobs']\nreceives = ['jobs']\n{CLEARED}\n{lines}");
    town(
        &[("app", "aware", &lines)],
        "[mailbox.jobs]\ncapacity = 200",
    )
}

fn two_hosts() -> (Postgres, [Server; 2]) {
    let postgres = Postgres::start();
    postgres.choose();
    (postgres, [(); 2].map(|()| site("").serve()))
}

#[test]
fn two_hosts_see_each_others_writes_under_the_same_rules() {
    let (_postgres, [one, other]) = two_hosts();
    one.script(ANONYMOUS, "/app", "kv set default k public");
    one.script(ALICE, "/my/app", "kv set default k hers");
    assert_eq!(
        [ALICE, BOB].map(|who| other.last(who, "/my/app", "kv get default k")),
        ["hers", "public"]
    );
    let tag = one
        .script(ALICE, "/my/app", "difc tag; difc pickle default key all=$")
        .remove(0);
    let script = format!("difc unpickle default key; difc raise {tag}; difc declassify {tag}");
    assert_eq!(other.script(ALICE, "/my/app", &script), [&tag, "ok", "ok"]);
    assert_eq!(other.script(BOB, "/my/app", &script)[0], "none");
}

#[test]
fn counters_stay_atomic_and_each_message_is_taken_once() {
    let (_postgres, hosts) = two_hosts();
    let work = |server: &Server| {
        let sent = "kv add default n 1; difc send jobs $; ".repeat(25);
        let taken = "difc wait jobs.in; ".repeat(25);
        server.script(
            ANONYMOUS,
            "/app",
            &format!("difc sender jobs; difc receiver jobs; {sent}{taken}say done"),
        )[52..77]
            .to_vec()
    };
    let taken = std::thread::scope(|scope| {
        let workers: Vec<_> = hosts
            .iter()
            .cycle()
            .take(6)
            .map(|server| scope.spawn(|| work(server)))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect::<Vec<_>>()
    });
    let mut taken: Vec<u32> = taken.iter().map(|number| number.parse().unwrap()).collect();
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter(1..=150));
}

#[test]
fn a_receiver_on_one_host_wakes_for_a_message_from_another() {
    let (_postgres, [one, other]) = two_hosts();
    let mut waiting = one.connect();
    waiting.send_script(
        ANONYMOUS,
        "/app",
        "difc receiver jobs; file write /open/waiting 1; difc wait jobs.in",
    );
    one.await_file("open/waiting");
    other.steps(
        ANONYMOUS,
        "/app",
        &[
            ("difc sender jobs", "ok"),
            ("difc mailbox reply - 1", "ok"),
            (
                "difc send jobs first with:reply",
                "!this mailbox is shared between hosts…",
            ),
            ("difc send jobs second", "ok"),
        ],
    );
    assert_eq!(waiting.response().lines()[2], "second");
}

#[test]
fn killing_a_host_loses_nothing_that_it_acknowledged() {
    let (_postgres, [one, other]) = two_hosts();
    let acknowledged = AtomicU32::new(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut connection = one.connect();
            while connection
                .try_script(ALICE, "/my/app", "kv add default n 1")
                .is_complete
            {
                acknowledged.fetch_add(1, SeqCst);
            }
        });
        eventually("load", || acknowledged.load(SeqCst) > 50);
        one.signal(Signal::KILL);
    });
    let count: u32 = other
        .last(ALICE, "/my/app", "kv add default n 0")
        .parse()
        .unwrap();
    assert!(count - acknowledged.into_inner() <= 1);
}

#[test]
fn with_postgresql_down_guests_get_errors_and_then_recover() {
    let (mut postgres, [one, _]) = two_hosts();
    let script = "difc sender jobs; kv add default n 1; difc send jobs x";
    assert_eq!(one.script(ANONYMOUS, "/app", script), ["ok", "1", "ok"]);
    postgres.crash();
    for line in &one.script(ANONYMOUS, "/app", script)[1..] {
        assert_has(line, "the store is unavailable");
    }
    one.says("could not use the store");
    let refused = site("").run("serve policy.toml --addr 127.0.0.1:0");
    assert_eq!(refused.status, 1);
    assert_has(
        &refused.stderr,
        &format!(
            "cannot open the store postgres://{}/postgres",
            postgres.address
        ),
    );
    assert_lacks(&(refused.stderr + &one.terminal()), PASSWORD);
    postgres.resume();
    assert_eq!(one.script(ANONYMOUS, "/app", script), ["ok", "2", "ok"]);
}

#[test]
fn a_write_that_gives_up_on_a_lock_leaves_no_waiter_at_the_server() {
    let (postgres, [host, _]) = two_hosts();
    let hold = "SELECT pg_advisory_lock(1145652803, 0), pg_sleep(100)";
    let mut holder = Postgres::psql(&postgres.url(), hold)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let sleeping = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("the lock", || {
        postgres.query(&format!("SELECT count(*) {sleeping}")) == "1"
    });
    assert_has(
        &host.last(ANONYMOUS, "/app", "kv add default n 1"),
        "the store is unavailable",
    );
    let waiting_long = "SELECT count(*) FROM pg_locks WHERE waitstart < now() - interval '14.5s'";
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(postgres.query(waiting_long), "0");
    postgres.query(&format!("SELECT pg_terminate_backend(pid) {sleeping}"));
    holder.wait().unwrap();
    assert_eq!(host.last(ANONYMOUS, "/app", "kv add default n 1"), "1");
}

#[test]
fn connections_are_reused_and_those_that_the_server_ends_are_replaced_unseen() {
    let postgres = Postgres::start();
    postgres.choose();
    let host = site("").serve();
    let add = || host.last(ANONYMOUS, "/app", "kv add default n 1");
    let of_host = |value: &str| {
        let sql = format!("SELECT count({value}) FROM pg_stat_activity");
        postgres.query(&format!("{sql} WHERE application_name = 'difc-host'"))
    };
    let sessions =
        || postgres.query("SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'");
    (1..=40).for_each(|count| assert_eq!(add(), count.to_string()));
    assert!(sessions().parse::<u32>().unwrap() < 20);

    assert_ne!(of_host("pg_terminate_backend(pid, 5000)"), "0");
    assert_eq!(add(), "41");
    let locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'";
    eventually("the host's locks", || postgres.query(locks) == "2");
}

#[test]
fn tls_checks_the_servers_certificate() {
    let mut postgres = Postgres::start();
    let [own, other] = [(); 2]
        .map(|()| rcgen::generate_simple_self_signed([postgres.address.ip().to_string()]).unwrap());
    postgres.write("data/server.crt", &own.cert.pem());
    postgres.write("data/server.key", &own.signing_key.serialize_pem());
    postgres.restart_with("ssl = on", "hostssl all all 127.0.0.0/8 scram-sha-256");
    let with = |options: &str| {
        let site = site(&format!("[store]\nurl = '{}?{options}'", postgres.url()));
        site.write("own.pem", own.cert.pem());
        site.write("other.pem", other.cert.pem());
        site
    };
    assert_eq!(
        with("sslmode=verify-full&sslrootcert=own.pem")
            .serve()
            .last(ALICE, "/my/app", "kv add default n 1"),
        "1"
    );
    for (options, cause) in [
        ("sslrootcert=other.pem", "certificate"),
        ("sslmode=require", "name that in `sslrootcert`"),
        ("sslmode=disable", "no encryption"),
    ] {
        assert_has(
            &with(options)
                .run("serve policy.toml --addr 127.0.0.1:0")
                .stderr,
            cause,
        );
    }
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let (postgres, _hosts) = two_hosts();
    postgres.query("UPDATE difc.format SET version = 99");
    assert_has(
        &site("").run("serve policy.toml --addr 127.0.0.1:0").stderr,
        "it has format 99",
    );
}

#[test]
fn check_warns_of_what_each_host_keeps_for_itself() {
    let store = "[store]\nurl = { env = 'DIFC_TEST_UNSET' }";
    let warned = sql_site(NOTES, &format!("reuse = 'label'\n{store}"))
        .check()
        .stderr;
    assert_has(
        &warned,
        "each host has its own copy of the instances of [domain.app], the files of [mount.open], the files of [mount.salaries]\n",
    );
    assert_has(
        &warned,
        "the store needs the environment variable DIFC_TEST_UNSET",
    );
    assert_lacks(
        &lone_site("probe.wasm", &format!("buckets = ['default']\n{store}"))
            .check()
            .stderr,
        "its own copy",
    );
}
