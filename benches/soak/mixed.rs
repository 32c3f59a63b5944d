//! A mixed load: traps, spinning guests, clients that leave, and a reload every three seconds. It fails
//! if memory or descriptors grow, or if a response holds another user's data.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::time::sleep;

use crate::client::{self, Tally};
use crate::server::{Server, Site};
use crate::{Result, quantile};

const POLICY: &str = include_str!("policy.toml");
const CONNECTIONS: usize = 1000;
const RELOAD_EVERY: Duration = Duration::from_secs(3);
const MOST_GROWTH: f64 = 1.1;
/// A run that is still growing goes on for up to this many times its length.
const LONGEST: u32 = 4;
/// The store's pool of readers stays open.
const MOST_KEPT_DESCRIPTORS: usize = 40;

pub async fn run(length: Duration) -> Result<()> {
    let site = Site::new(POLICY)?;
    let server = site.serve().await?;
    let (idle_descriptors, tally) = (server.descriptors()?, Arc::<Tally>::default());
    let (mut memory, mut floors) = (Vec::new(), [f64::NAN; 2]);
    // Pools and allocators take minutes to reach their sizes, and then stop. A leak does not.
    for round in 0..LONGEST {
        let end = Instant::now() + length;
        let ask = |_| {
            tokio::spawn(client::keep_asking(
                server.address.clone(),
                tally.clone(),
                end,
            ))
        };
        let (clients, first) = (Vec::from_iter((0..CONNECTIONS).map(ask)), memory.len());
        while Instant::now() < end {
            sleep(RELOAD_EVERY).await;
            memory.push(server.resident_megabytes()?);
            site.write_policy(
                &POLICY.replace("ROUND = \"\"", &format!("ROUND = \"{}\"", memory.len())),
            )?;
            kill_process(Pid::from_child(&server.process), Signal::HUP)?;
            if memory.len() % 10 == 0 {
                eprintln!(
                    "soak: {:.0} MB, {} descriptors, {tally}",
                    server.resident_megabytes()?,
                    server.descriptors()?
                );
            }
        }
        for client in clients {
            client.await??;
        }
        // Peaks come and go with the load, but a leak raises the floor.
        let own = &memory[first..];
        floors = [1, 3].map(|quarter| {
            quantile(
                &own[quarter * own.len() / 4..(quarter + 1) * own.len() / 4],
                0.25,
            )
        });
        // A steady leak is a smaller part of the whole in each round, so the allowance shrinks too.
        if floors[1] <= floors[0] * (1.0 + (MOST_GROWTH - 1.0) / f64::from(round + 1)) {
            return judge(&site, &server, idle_descriptors, &tally, floors).await;
        }
        eprintln!(
            "soak: memory rose from {:.0} MB to {:.0} MB, so the run goes on",
            floors[0], floors[1]
        );
    }
    Err(format!("memory kept growing, to {:.0} MB", floors[1]).into())
}

async fn judge(
    site: &Site,
    server: &Server,
    idle_descriptors: usize,
    tally: &Tally,
    [second, last]: [f64; 2],
) -> Result<()> {
    sleep(Duration::from_secs(8)).await;
    let (descriptors, log) = (server.descriptors()?, site.log()?);
    println!("{tally}, and {} reloads", log.matches("\nReloaded").count());
    println!("Resident memory: {second:.0} MB in the second quarter, and {last:.0} MB in the last");
    println!("Descriptors: {idle_descriptors} before, and {descriptors} after");
    if descriptors > idle_descriptors + MOST_KEPT_DESCRIPTORS {
        return Err("descriptors leaked".into());
    }
    match log.contains("Not reloaded") || log.contains("panicked at host") {
        true => Err(format!("the server said:\n{log}").into()),
        false => Ok(()),
    }
}
