//! `wasi:clocks`.

use std::time::Duration;

use tokio::time::Instant;
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::Guest;
use crate::clocks::nanoseconds;

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> Result<u64> {
        Ok(nanoseconds(self.clocks.monotonic()))
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(nanoseconds(self.clocks.step))
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let delay = self.clocks.delay_until(Duration::from_nanos(when));
        timer(&mut self.table, delay)
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let delay = self.clocks.delay(Duration::from_nanos(nanoseconds));
        timer(&mut self.table, delay)
    }
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.clocks.wall()))
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.clocks.step))
    }
}

pub(super) fn datetime(time: Duration) -> wall_clock::Datetime {
    wall_clock::Datetime {
        seconds: time.as_secs(),
        nanoseconds: time.subsec_nanos(),
    }
}

enum Timer {
    /// It yields once, so that a guest that polls in a loop lets the host's other work run.
    Due { has_yielded: bool },
    /// None is too far off to represent.
    At(Option<Instant>),
}

fn timer(table: &mut ResourceTable, delay: Duration) -> Result<Resource<DynPollable>> {
    let timer = table.push(match delay.is_zero() {
        true => Timer::Due { has_yielded: false },
        false => Timer::At(Instant::now().checked_add(delay)),
    })?;
    subscribe(table, timer)
}

#[async_trait::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        match self {
            Self::Due { has_yielded } => {
                if !std::mem::replace(has_yielded, true) {
                    tokio::task::yield_now().await;
                }
            }
            Self::At(Some(time)) => tokio::time::sleep_until(*time).await,
            Self::At(None) => std::future::pending().await,
        }
    }
}
