//! `wasi:clocks`. Under `limits.clock` they move in steps, and a timer fires on a step.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::clocks::WasiClocksCtxView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};

use crate::Guest;

impl Guest {
    /// How long a wait of `wanted` really takes.
    pub(crate) fn delay(&self, wanted: Duration) -> Duration {
        match wanted.is_zero() {
            true => wanted,
            false => self.delay_until(self.host.started.elapsed().saturating_add(wanted)),
        }
    }

    /// How long it is until the monotonic clock shows `time`.
    fn delay_until(&self, time: Duration) -> Duration {
        let last_moment = self.clock_step - Duration::from_nanos(1);
        self.shown(time.saturating_add(last_moment))
            .saturating_sub(self.host.started.elapsed())
    }

    fn shown(&self, time: Duration) -> Duration {
        time - Duration::from_nanos((time.as_nanos() % self.clock_step.as_nanos()) as u64)
    }

    fn timer(&mut self, delay: Duration) -> Result<Resource<DynPollable>> {
        let (inert, table) = self.inert();
        let mut clocks = WasiClocksCtxView {
            ctx: &mut inert.clocks,
            table,
        };
        monotonic_clock::Host::subscribe_duration(
            &mut clocks,
            delay.as_nanos().try_into().unwrap_or(u64::MAX),
        )
    }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> Result<u64> {
        let time = self.shown(self.host.started.elapsed());
        Ok(time.as_nanos().try_into()?)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(self.clock_step.as_nanos().try_into()?)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.timer(self.delay_until(Duration::from_nanos(when)))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        self.timer(self.delay(Duration::from_nanos(nanoseconds)))
    }
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH);
        Ok(datetime(self.shown(time.unwrap_or_default())))
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.clock_step))
    }
}

fn datetime(time: Duration) -> wall_clock::Datetime {
    wall_clock::Datetime {
        seconds: time.as_secs(),
        nanoseconds: time.subsec_nanos(),
    }
}
