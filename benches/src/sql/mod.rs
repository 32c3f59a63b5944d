//! Labelled SQL through Spin's SDK, beside plain `rusqlite`.

mod database;
pub mod size;

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use rusqlite::Connection;
use rusqlite::types::Value;

use crate::report::{Report, Target, time};
use crate::servers::{Server, folder_on_disk, held_to_first_core};
use crate::{Result, median, median_ratio};
use database::{Database, INSERT, SCHEMA, repeat};

const FILL: &str = "INSERT INTO notes VALUES (?, hex(randomblob(50)))";
const LOOKUP: &str = "SELECT body FROM notes WHERE id = ? - ?1 / 1000 * 1000";
const SCAN: &str = "SELECT count(*), max(body) FROM notes WHERE id != ?";
const ROUNDS: usize = 15;

pub fn measure(report: &mut Report) -> Result<()> {
    let (databases, folder) = ([Database::new()?, Database::new()?], folder_on_disk()?);
    let [few, many] = &databases;
    let (few, many, plain) = (
        serve(few, 100)?,
        serve(many, 100_000)?,
        open(folder.path())?,
    );
    let (mut rows, mut slowest) = (Vec::new(), 0.0_f64);
    for (work, sql, times, found) in [
        ("Lookup by key", LOOKUP, 50_000, 1),
        ("Scan of 1,000 rows", SCAN, 500, 1),
        ("Durable insert", INSERT, 200, 0),
    ] {
        let mut seconds = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            let sides: [&dyn Fn() -> Result<()>; 3] = [
                &|| repeat(&few, sql, times, found),
                &|| repeat(&many, sql, times, found),
                // A sync is quicker on the core that takes the disk's interrupts.
                &|| held_to_first_core(|| repeat_plainly(&plain, sql, times)),
            ];
            for (side, seconds) in sides.iter().zip(&mut seconds) {
                let started = Instant::now();
                side()?;
                seconds.push(started.elapsed().as_secs_f64() / f64::from(times));
            }
        }
        let [few, many, plain] = &seconds;
        if sql != SCAN {
            report.targets.push(Target::within(
                &format!("{work} in SQL ÷ plain `rusqlite`"),
                median_ratio(few, plain),
                1.5,
            ));
        }
        slowest = slowest.max(median_ratio(many, few));
        rows.push(
            [work.to_owned()]
                .into_iter()
                .chain(seconds.map(median).map(time))
                .collect(),
        );
    }
    report.targets.push(Target::within(
        "One user's SQL among 100,000 others ÷ among 100, at worst",
        slowest,
        1.5,
    ));
    report.table(
        "SQL",
        &["Work", "Among 100 users", "Among 100,000", "`rusqlite`"],
        rows,
    );
    Ok(())
}

/// User 1 has 1,000 rows, and each of the others has one.
fn serve(database: &Database, others: usize) -> Result<Server> {
    let server = database.serve()?;
    database::each_user(&server, 2..others + 2, &database::path("/", INSERT, 1), "0")?;
    repeat(&server, FILL, 1000, 0).map(|()| server)
}

fn open(folder: &Path) -> Result<Connection> {
    let plain = Connection::open(folder.join("plain.db"))?;
    plain.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {SCHEMA}"
    ))?;
    repeat_plainly(&plain, FILL, 1000).map(|()| plain)
}

fn repeat_plainly(database: &Connection, sql: &str, times: u32) -> Result<()> {
    for n in 0..times {
        let mut statement = database.prepare_cached(sql)?;
        let rows = statement.query_map([n], |row| row.get::<_, Value>(0))?;
        black_box(rows.collect::<rusqlite::Result<Vec<_>>>()?);
    }
    Ok(())
}
