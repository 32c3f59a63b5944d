//! `wasi:clocks`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi::p3::bindings::clocks::system_clock::Instant;

use crate::Guest;
use crate::clocks::nanoseconds;
use crate::link::{function, waiting};
use crate::tasks::with_guest;

pub(crate) fn link_monotonic(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    function!(own, "now", |guest| nanoseconds(guest.clocks.monotonic()))?;
    function!(own, "get-resolution", |guest| nanoseconds(
        guest.clocks.step
    ))?;
    waiting!(own, "wait-until", async |accessor, when: u64| {
        let when = Duration::from_nanos(when);
        let delay = with_guest(accessor, |guest| guest.clocks.delay_until(when));
        // A time that has passed is ready at the first look.
        if !delay.is_zero() {
            wait(delay).await;
        }
    })?;
    waiting!(own, "wait-for", async |accessor, how_long: u64| {
        let wanted = Duration::from_nanos(how_long);
        wait(with_guest(accessor, |guest| guest.clocks.delay(wanted))).await
    })
}

pub(crate) fn link_system(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    function!(own, "now", |guest| instant(guest.clocks.wall()))?;
    function!(own, "get-resolution", |guest| nanoseconds(
        guest.clocks.step
    ))
}

pub(super) fn instant(since_1970: Duration) -> Instant {
    Instant {
        seconds: since_1970.as_secs().try_into().unwrap_or(i64::MAX),
        nanoseconds: since_1970.subsec_nanos(),
    }
}

/// A wait of no time yields once, so that a guest that waits in a loop lets its streams move.
async fn wait(delay: Duration) {
    match delay.is_zero() {
        true => tokio::task::yield_now().await,
        false => tokio::time::sleep(delay).await,
    }
}
