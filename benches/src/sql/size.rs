//! Labelled SQL with many rows and many users, each beside the same work at a small size.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::database::{Database, INSERT, TAG_COUNTS, each_user, path};
use crate::client::{Client, Expected};
use crate::report::{Report, Target, count, time};
use crate::servers::Server;
use crate::{Result, median};

const LOOKUP: &str = "SELECT body FROM notes WHERE id BETWEEN ? AND 1e18 LIMIT 1";
/// The budget that the manual states.
const CACHE_BYTES: f64 = (128 << 20) as f64;

type Rows = Vec<Vec<String>>;

pub fn measure(report: &mut Report) -> Result<()> {
    let mut rows = Rows::new();
    for part in [first_lookup, taking_turns, memory, large_commit, many_users] {
        rows.append(&mut part(&mut report.targets)?);
    }
    report.table("SQL at size", &["Work", "Small", "Large"], rows);
    Ok(())
}

fn first_lookup(targets: &mut Vec<Target>) -> Result<Rows> {
    let measure = |rows: u32| {
        let database = Database::new()?;
        fill(&database.serve()?, "/public", rows)?;
        let (mut starts, mut lookups) = (Vec::new(), Vec::new());
        for _ in 0..9 {
            let started = Instant::now();
            let server = database.serve()?;
            starts.push(started.elapsed().as_secs_f64());
            let mut client = Client::connect(&server)?;
            client.expect(&path("/", LOOKUP, 0), "0")?;
            lookups.push(timed(|| client.expect(&path("/", LOOKUP, 1), "1"))?);
        }
        Result::Ok((median(lookups), starts.into_iter().fold(0.0, f64::max)))
    };
    let (small, large) = (measure(1000)?, measure(1_000_000)?);
    targets.push(Target::within(
        "First lookup after a start, among 1,000,000 rows ÷ among 1,000",
        large.0 / small.0,
        3.0,
    ));
    Ok(vec![
        row(
            "First lookup after a start, among 1,000 and 1,000,000 rows",
            [small.0, large.0].map(time),
        ),
        row("The slowest of those starts", [small.1, large.1].map(time)),
    ])
}

fn taking_turns(targets: &mut Vec<Target>) -> Result<Rows> {
    let database = Database::new()?;
    let server = database.serve()?;
    each_user(&server, 0..10_000, &path("/", &insert_many(1000), 1), "0")?;
    let rate = |users: usize| {
        let lookup = |turn: usize| Expected {
            user: turn % users,
            path: path("/", LOOKUP, 1),
            body: "1".to_owned(),
        };
        timed(|| Client::connect(&server)?.expect_all((0..20_000).map(lookup)))
            .map(|seconds| 20_000.0 / seconds)
    };
    let rounds: Vec<_> = (0..5)
        .map(|_| Ok((rate(100)?, rate(10_000)?)))
        .collect::<Result<_>>()?;
    let ratio = median(rounds.iter().map(|(few, many)| many / few));
    targets.push(Target {
        goal: None,
        ..Target::at_least(
            "Lookups as 10,000 users with 1,000 rows take turns ÷ as 100 do",
            ratio,
            0.5,
            0.5,
        )
    });
    let (few, many): (Vec<_>, Vec<_>) = rounds.into_iter().unzip();
    Ok(vec![row(
        "Lookups a second, as 100 and 10,000 users take turns",
        [few, many].map(median).map(count),
    )])
}

fn memory(targets: &mut Vec<Target>) -> Result<Rows> {
    let database = Database::new()?;
    let server = database.serve()?;
    fill(&server, "/public", 100_000)?;
    let (read, mut client) = (
        || each_user(&server, 0..50, &path("/", LOOKUP, 1), "1"),
        Client::connect(&server)?,
    );
    read()?;
    let before = server.resident_bytes()?;
    for change in 0..3000 {
        let update = format!("UPDATE notes SET body = ? WHERE id = {}", change * 33 + 1);
        client.expect(&path("/public", &update, 1), "0")?;
        if change % 100 == 99 {
            read()?;
        }
    }
    let changed = server.resident_bytes()?;
    let large = insert_many(5000)
        .replace("randomblob(50)", "randomblob(5000)")
        .replace('?', "0");
    for user in 0..16 {
        let answer = client.post(user, "/", &format!("BEGIN\n{large}\nROLLBACK"))?;
        (answer == "ok\nok\nok").then_some(()).ok_or(answer)?;
    }
    let rolled_back = server.resident_bytes()?;
    targets.push(Target::within(
        "Memory that those changes and rollbacks add ÷ SQL's budget",
        (changed.max(rolled_back) - before) / CACHE_BYTES,
        1.0,
    ));
    let megabytes = |bytes: f64| format!("{:.0} MB", bytes / 1e6);
    Ok(vec![
        row(
            "Memory with 50 readers, before and after 3,000 changes to a public table",
            [before, changed].map(megabytes),
        ),
        row(
            "Memory before and after 16 users each roll back 50 MB",
            [changed, rolled_back].map(megabytes),
        ),
    ])
}

fn large_commit(targets: &mut Vec<Target>) -> Result<Rows> {
    let database = Database::new()?;
    let server = database.serve()?;
    let (commit, wait) = beside_a_writer(&server, || {
        Client::connect(&server)?.expect(&path("/", &insert_many(200_000), 1), "0")
    })?;
    targets.push(Target::within(
        "Another user's slowest insert ÷ a commit of 200,000 rows",
        wait / commit,
        0.1,
    ));
    Ok(vec![row(
        "Another user's slowest insert, and the commit of 200,000 rows beside it",
        [wait, commit].map(time),
    )])
}

fn many_users(targets: &mut Vec<Target>) -> Result<Rows> {
    let measure = |users: usize| {
        let database = Database::new()?;
        let server = database.serve()?;
        fill(&server, "/public", 20_000)?;
        each_user(&server, 2..users + 2, &path("/", INSERT, 1), "0")?;
        let [six, thousand] =
            TAG_COUNTS.map(|tags| lookup_after_a_write(&server, &format!("/tags/{tags}")));
        database.add_migration(
            2,
            "ALTER TABLE notes ADD uuid; UPDATE notes SET uuid = hex(randomblob(4))",
        )?;
        let (migration, during_migration) = beside_a_writer(&server, || server.reload())?;
        let (_, during_erasure) = beside_a_writer(&server, || {
            server.run("data erase policy.toml --tag user:user7 --yes")
        })?;
        Result::Ok([six?, thousand?, migration, during_migration, during_erasure])
    };
    let (few, many) = (measure(10_000)?, measure(100_000)?);
    let ([six, thousand, migration, ..], [many_six, many_thousand, many_migration, ..]) =
        (few, many);
    targets.extend([
        Target::within(
            "SQL at a label of 6 or 1,000 tags, among 100,000 users ÷ among 10,000",
            (many_six / six).max(many_thousand / thousand),
            1.5,
        ),
        Target::within(
            "A migration's time for each row, with 100,000 users ÷ with 10,000",
            (many_migration / 100_000.0) / (migration / 10_000.0),
            1.5,
        ),
    ]);
    let works = [
        "A lookup at 6 tags after a write, among 10,000 and 100,000 users",
        "The same at 1,000 tags",
        "A data migration over those users and 20,000 public rows",
        "Another user's slowest insert during that",
        "The same during an erasure",
    ];
    let figures = few
        .into_iter()
        .zip(many)
        .map(|(few, many)| [few, many].map(time));
    Ok(works
        .into_iter()
        .zip(figures)
        .map(|(work, figures)| row(work, figures))
        .collect())
}

/// Any write makes a view ask again which labels it sees.
fn lookup_after_a_write(server: &Server, route: &str) -> Result<f64> {
    let mut client = Client::connect(server)?;
    let lookup = |_| {
        client.get(0, &path("/", INSERT, 1))?;
        timed(|| client.expect(&path(route, LOOKUP, 1), "1"))
    };
    (0..101).map(lookup).collect::<Result<Vec<_>>>().map(median)
}

/// How long `work` took, and the slowest of another user's inserts meanwhile. None of them may fail.
fn beside_a_writer(server: &Server, work: impl FnOnce() -> Result<()>) -> Result<(f64, f64)> {
    let is_done = AtomicBool::new(false);
    let write = || {
        let (mut client, mut slowest) = (Client::connect(server)?, 0.0_f64);
        while !is_done.load(SeqCst) {
            let insert = Expected {
                user: 0,
                path: path("/", INSERT, 1),
                body: "0".to_owned(),
            };
            slowest = slowest.max(timed(|| client.expect_all([insert].into_iter()))?);
            std::thread::sleep(Duration::from_millis(10));
        }
        Result::Ok(slowest)
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| write().map_err(|error| error.to_string()));
        let took = timed(work);
        is_done.store(true, SeqCst);
        Ok((took?, writer.join().map_err(|_| "a client panicked")??))
    })
}

fn fill(server: &Server, route: &str, rows: u32) -> Result<()> {
    let each = rows.min(20_000);
    Client::connect(server)?.expect(&path(route, &insert_many(each), rows / each), "0")
}

fn insert_many(rows: u32) -> String {
    format!(
        "WITH RECURSIVE n (i) AS (SELECT ? UNION ALL SELECT i FROM n LIMIT {rows}) INSERT INTO notes (body) SELECT hex(randomblob(50)) FROM n"
    )
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

fn row(work: &str, [small, large]: [String; 2]) -> Vec<String> {
    vec![work.to_owned(), small, large]
}
