//! `poll_oneoff`. Only clocks and stdin are ever waited for.

use std::future::poll_fn;
use std::time::{Duration, Instant};

use difc_resources::stdio::Stdin;
use difc_resources::streams::Source;

use super::abi::{BADF, Fault, INVAL, Outcome};
use super::descriptors::Kind;
use super::{Snapshot, Syscall};

const MAX_SUBSCRIPTIONS: u32 = 4096;
const WORDS_PER_SUBSCRIPTION: usize = 6;
const CLOCK: u64 = 0;
const READ: u64 = 1;
const WRITE: u64 = 2;

enum Awaited {
    /// Counted from the start of the call.
    Delay(Duration),
    Stdin(Stdin),
}

impl Syscall<'_> {
    pub(super) async fn poll_oneoff(
        &mut self,
        subscriptions: u32,
        events: u32,
        count: u32,
        result: u32,
    ) -> Outcome {
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(INVAL);
        }
        let subscriptions = self.subscriptions(subscriptions, count)?;
        let all: Vec<_> = subscriptions
            .iter()
            .map(|words| self.awaited(*words))
            .collect();
        let started = Instant::now();

        let (mut soonest, mut stdin) = (Duration::MAX, None);
        for awaited in &all {
            match awaited {
                Ok(Awaited::Delay(delay)) => soonest = soonest.min(*delay),
                Ok(Awaited::Stdin(own)) => stdin = Some(own.clone()),
                Err(_) => soonest = Duration::ZERO,
            }
        }
        let has_input = wait(soonest, stdin).await;

        let (mut records, waited) = (
            Vec::new(),
            started
                .elapsed()
                .max(if has_input { Duration::ZERO } else { soonest }),
        );
        for (awaited, [userdata, kind, ..]) in all.into_iter().zip(subscriptions) {
            let errno = match awaited {
                Ok(Awaited::Delay(delay)) if delay > waited => continue,
                Ok(Awaited::Stdin(_)) if !has_input => continue,
                Ok(_) => 0,
                Err(Fault::Errno(errno)) => u64::from(errno),
                Err(trap) => return Err(trap),
            };
            let kind = kind & 0xff;
            records.push(
                [userdata, errno | kind << 16, u64::from(kind != CLOCK), 0].map(u64::to_le_bytes),
            );
        }
        self.memory
            .put(events, records.as_flattened().as_flattened())?;
        self.memory.put_size(result, records.len())
    }

    /// Each is in WASI 0.1's layout.
    fn subscriptions(&self, start: u32, count: u32) -> Outcome<Vec<[u64; WORDS_PER_SUBSCRIPTION]>> {
        let size = WORDS_PER_SUBSCRIPTION as u32;
        if self.snapshot == Snapshot::Preview1 {
            return Ok(self
                .memory
                .words(start, count * size)?
                .as_chunks()
                .0
                .to_vec());
        }
        // A clock's has one more word, an identifier that nothing uses.
        let shorten = |&[userdata, kind, first, clock, time, precision, flags]: &[u64; 7]| {
            let source = if kind & 0xff == CLOCK { clock } else { first };
            [userdata, kind, source, time, precision, flags]
        };
        let words = self.memory.words(start, count * (size + 1))?;
        Ok(words.as_chunks().0.iter().map(shorten).collect())
    }

    fn awaited(
        &self,
        [_, kind, source, time, _, flags]: [u64; WORDS_PER_SUBSCRIPTION],
    ) -> Outcome<Awaited> {
        if kind & 0xff == CLOCK {
            let (now, is_absolute) = (self.now(source as u32)?, flags & 1 != 0);
            let wanted = time.saturating_sub(if is_absolute { now } else { 0 });
            return Ok(Awaited::Delay(
                self.guest.clocks.delay(Duration::from_nanos(wanted)),
            ));
        }
        match (kind & 0xff, &self.entry(source as u32)?.kind) {
            (READ, Kind::Stdin(stdin)) => Ok(Awaited::Stdin(stdin.clone())),
            (READ | WRITE, Kind::File { .. }) | (WRITE, Kind::Output(..)) => {
                Ok(Awaited::Delay(Duration::ZERO))
            }
            (READ | WRITE, _) => Err(BADF),
            _ => Err(INVAL),
        }
    }
}

/// Returns whether stdin is ready.
async fn wait(delay: Duration, stdin: Option<Stdin>) -> bool {
    let timer = async {
        // Even a sleep of no time would wait for the timer's next millisecond.
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    };
    let Some(mut stdin) = stdin else {
        timer.await;
        return false;
    };
    tokio::select! {
        biased;
        () = poll_fn(|context| stdin.poll_ready(context, 1)) => true,
        () = timer => false,
    }
}
