//! Behind PgBouncer.

use super::Client;
use crate::support::*;

const REFUSAL: &str = "set `pool_mode = session`";
const ADD: &str = "kv add default n 1";
/// What one client of a session can leave for the next.
const LEFT_BEHIND: &str = "SELECT pg_backend_pid(), current_setting('search_path'),
    (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'),
    (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_listening_channels()),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')";

fn query(pooler: &PgBouncer, sql: &str) -> String {
    Finished::of(Postgres::psql(&pooler.url(), sql).output().unwrap()).ok()
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_and_left_as_it_was() {
    let (postgres, client) = (Postgres::start(), Client::new());
    for mode in ["transaction", "statement"] {
        let settings = format!("pool_mode = {mode}\ndefault_pool_size = 1");
        let pooler = PgBouncer::start(&postgres, &settings);
        let before = query(&pooler, LEFT_BEHIND);
        let refused = (client.site(&pooler.url())).run("serve policy.toml --addr 127.0.0.1:0");
        assert_eq!(refused.status, 1);
        assert_has(&refused.stderr, REFUSAL);
        client.only_psql_connects(&pooler.url(), REFUSAL);
        assert_eq!(query(&pooler, LEFT_BEHIND), before);
    }
    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'difc'";
    assert_eq!(postgres.query(schemas), "0");
}

#[test]
fn it_is_refused_however_it_hands_out_its_sessions() {
    let (postgres, client) = (Postgres::start(), Client::new());
    for (in_turn, size) in [(0, 3), (1, 2), (1, 3)] {
        let settings = format!(
            "pool_mode = transaction\nserver_round_robin = {in_turn}\nmin_pool_size = {size}"
        );
        let pooler = PgBouncer::start(&postgres, &settings);
        let since = postgres.query("SELECT now()");
        let opened = format!(
            "SELECT count(*) >= {size} FROM pg_stat_activity
             WHERE backend_type = 'client backend' AND backend_start > '{since}'"
        );
        // It opens the rest of its sessions only while it has a client.
        let waits = format!(
            "DO $$ BEGIN WHILE NOT ({opened}) LOOP PERFORM pg_stat_clear_snapshot(), pg_sleep(0.05); END LOOP; END $$"
        );
        query(
            &pooler,
            &format!("SET LOCAL statement_timeout = '2min'; {waits}"),
        );
        client.host_refuses(&pooler.url(), REFUSAL);
    }
}

#[test]
fn hosts_work_together_through_a_pooler_of_sessions() {
    let postgres = Postgres::start();
    let pooler = PgBouncer::start(&postgres, "pool_mode = session\ndefault_pool_size = 50");
    let lines = "sends = ['jobs']\nreceives = ['jobs']\nbuckets = ['default']\nmounts = ['open']";
    let store = format!("[mailbox.jobs]\n[store]\nurl = '{}'", pooler.url());
    let site = |more| town(&[("app", "aware", lines)], &format!("{store}\n{more}"));
    let (one, other) = (site("").serve(), site("per_host = ['*']").serve());
    assert_eq!(
        [&one, &other].map(|host| host.last(ANONYMOUS, "/app", ADD)),
        ["1", "2"]
    );
    let mut waiting = one.connect();
    let script = "difc receiver jobs; file write /open/waiting 1; difc wait jobs.in";
    waiting.send_script(ANONYMOUS, "/app", script);
    one.await_file("open/waiting");
    other.script(ANONYMOUS, "/app", "difc sender jobs; difc send jobs hello");
    assert_eq!(waiting.response().lines()[2], "hello");

    let third = site("");
    let refused = third.run("serve policy.toml --addr 127.0.0.1:0");
    assert_has(&refused.stderr, "another host is running");
    drop((one, other));
    assert_eq!(third.serve().last(ANONYMOUS, "/app", ADD), "3");
}

#[test]
fn a_running_host_notices_a_pooler_that_comes_back_sharing_sessions() {
    let postgres = Postgres::start();
    let pooler = PgBouncer::start(&postgres, "pool_mode = session");
    let host = Client::new().site(&pooler.url()).serve();
    assert_eq!(host.last(ANONYMOUS, "/", ADD), "1");

    let pooler = pooler.restart(&postgres, "pool_mode = transaction\ndefault_pool_size = 1");
    assert_has(&host.last(ANONYMOUS, "/", ADD), "the store is unavailable");
    host.says(REFUSAL);
    assert_has(&query(&pooler, LEFT_BEHIND), "|\"$user\", public|0|0|0|0");

    let _pooler = pooler.restart(&postgres, "pool_mode = session");
    assert_eq!(host.last(ANONYMOUS, "/", ADD), "2");
}
