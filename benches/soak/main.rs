//! Long runs against one server: `soak [SECONDS]`, `soak tenants [SECONDS]` and `soak kills [COUNT]`.

mod client;
mod connection;
mod kills;
mod mixed;
mod server;
mod tenants;

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    )?;
    let words: Vec<_> = std::env::args().skip(1).collect();
    let number = |at: usize, usual: u64| words.get(at).map_or(Ok(usual), |word| word.parse());
    match words.first().map(String::as_str) {
        Some("tenants") => tenants::run(Duration::from_secs(number(1, 10)?)).await,
        Some("kills") => kills::run(number(1, 1000)?).await,
        _ => mixed::run(Duration::from_secs(number(0, 600)?)).await,
    }
}

/// `part` is from 0 to 1.
fn quantile(values: &[f64], part: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    let at = (values.len() as f64 * part) as usize;
    values.get(at).copied().unwrap_or(f64::NAN)
}
