//! One connection, down which many users send requests, as through a proxy.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::Result;
use crate::connection::Connection;

const USERS: u32 = 2000;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Tally {
    answered: AtomicU64,
    failed: AtomicU64,
    left: AtomicU64,
}

pub async fn keep_asking(address: String, tally: Arc<Tally>, end: Instant) -> Result<()> {
    while Instant::now() < end {
        let mut connection = Connection::open(&address).await?;
        while Instant::now() < end {
            sleep(Duration::from_millis(rand::random_range(0..1000))).await;
            let (user, roll) = (rand::random_range(0..USERS), rand::random_range(0..1000));
            let secret = format!("secret-{user}-");
            let script = match roll {
                0 => "spin".to_owned(),
                1..20 => format!("remember {secret}; panic {secret}"),
                20..50 => "sleep 300".to_owned(),
                50..200 => format!(
                    "kv set default k {secret}; file write /home/f {secret}; file write /open/f {secret}; say {secret}"
                ),
                _ => format!(
                    "recall; kv get default k; file read /home/f; file read /open/f; remember {secret}; say {secret}"
                ),
            };
            let route = ["request", "connection", "label"][rand::random_range(0..3)];
            let headers = format!("x-forwarded-user: u{user}\r\nx-script: {script}\r\n");
            connection
                .send(&format!("GET /{route}"), &headers, "")
                .await?;
            if (20..50).contains(&roll) {
                tally.left.fetch_add(1, Relaxed);
                sleep(Duration::from_millis(roll)).await;
                break;
            }
            let (status, body) = timeout(PATIENCE, connection.response()).await??;
            if body.replace(&secret, "").contains("secret-") {
                return Err(format!("u{user} was sent {body:?}").into());
            }
            match (status, roll) {
                (200, 50..) if body.contains(&secret) => tally.answered.fetch_add(1, Relaxed),
                (504, 0) | (500, 1..20) => tally.failed.fetch_add(1, Relaxed),
                _ => return Err(format!("`{script}` on /{route} got {status}: {body}").into()),
            };
        }
    }
    Ok(())
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [answered, failed, left] =
            [&self.answered, &self.failed, &self.left].map(|count| count.load(Relaxed));
        write!(
            f,
            "{answered} answers, {failed} traps and time limits, {left} clients that left"
        )
    }
}
