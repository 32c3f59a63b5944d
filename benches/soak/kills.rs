//! `kill -9` under load, again and again. Nothing that was acknowledged may be lost.

use std::time::Duration;

use tokio::time::sleep;

use crate::Result;
use crate::connection::Connection;
use crate::server::Site;

const POLICY: &str = r#"version = 1
tags = { "user:*" = "" }
auth = { kind = "header", proxies = ["127.0.0.1"], accepts = ["user:{auth.user}"] }
route = [
  { path = "/bucket", domain = "bucket", secrecy = ["user:{auth.user}"] },
  { path = "/sql", domain = "sql", secrecy = ["user:{auth.user}"] },
]
domain.bucket = { component = "probe.wasm", buckets = ["default"] }
domain.sql = { component = "spin.wasm", databases = ["default"] }
database.default.migrations = "migrations"
"#;
const WRITERS: usize = 8;

pub async fn run(kills: u64) -> Result<()> {
    let (site, mut acknowledged) = (Site::new(POLICY)?, [0; WRITERS]);
    for kill in 0..=kills {
        let server = site.serve().await?;
        let mut writers = Vec::new();
        for (writer, acknowledged) in acknowledged.into_iter().enumerate() {
            let mut connection = Connection::open(&server.address).await?;
            let stored = count(&mut connection, writer, 0).await?;
            // The write that the kill met may have landed.
            if !(acknowledged..=acknowledged + 1).contains(&stored) {
                return Err(format!(
                    "after {kill} kills, {stored} of {acknowledged} writes are there"
                )
                .into());
            }
            writers.push(tokio::spawn(async move {
                let mut acknowledged = stored;
                while let Ok(now) = count(&mut connection, writer, 1).await {
                    acknowledged = now;
                }
                acknowledged
            }));
        }
        sleep(Duration::from_millis(rand::random_range(5..60))).await;
        drop(server);
        for (writer, acknowledged) in writers.into_iter().zip(&mut acknowledged) {
            *acknowledged = writer.await?;
        }
    }
    println!(
        "{kills} kills, and none of {} acknowledged writes lost",
        acknowledged.iter().sum::<u64>()
    );
    Ok(())
}

/// Makes `more` writes, 0 or 1, and returns how many there have been. Half of the writers use SQL.
async fn count(connection: &mut Connection, writer: usize, more: u8) -> Result<u64> {
    let user = format!("x-forwarded-user: u{writer}\r\n");
    let (_, body) = match writer % 2 {
        0 => {
            (connection.ask(
                "POST /bucket",
                &format!("{user}x-script: kv add default n {more}\r\n"),
                "",
            ))
            .await?
        }
        _ => {
            let sql =
                format!("INSERT INTO notes SELECT 1 WHERE {more}\nSELECT count(*) FROM notes");
            connection.ask("POST /sql", &user, &sql).await?
        }
    };
    let last = body.lines().last().unwrap_or_default();
    last.parse()
        .map_err(|_| format!("a writer was told {body:?}").into())
}
