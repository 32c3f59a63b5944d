//! Arguments, the environment, clocks and random bytes.

use rand::Rng;

use super::Syscall;
use super::abi::{INVAL, OVERFLOW, Outcome, narrow};
use crate::clocks::nanoseconds;

const REALTIME: u32 = 0;
const MONOTONIC: u32 = 1;
/// Other guests get their turn between two pieces.
const RANDOM_PIECE_BYTES: usize = 1 << 20;

impl Syscall<'_> {
    pub(super) async fn args_get(&mut self, pointers: u32, text: u32) -> Outcome {
        let arguments = self.guest.arguments();
        self.put_strings(&arguments, pointers, text)
    }

    pub(super) async fn args_sizes_get(&mut self, count: u32, bytes: u32) -> Outcome {
        let arguments = self.guest.arguments();
        self.put_sizes(&arguments, count, bytes)
    }

    pub(super) async fn environ_get(&mut self, pointers: u32, text: u32) -> Outcome {
        let variables = self.variables();
        self.put_strings(&variables, pointers, text)
    }

    pub(super) async fn environ_sizes_get(&mut self, count: u32, bytes: u32) -> Outcome {
        let variables = self.variables();
        self.put_sizes(&variables, count, bytes)
    }

    pub(super) async fn clock_res_get(&mut self, clock: u32, result: u32) -> Outcome {
        match clock {
            REALTIME | MONOTONIC => self
                .memory
                .put_words(result, [nanoseconds(self.guest.clocks.step)]),
            _ => Err(INVAL),
        }
    }

    pub(super) async fn clock_time_get(
        &mut self,
        clock: u32,
        _precision: u64,
        result: u32,
    ) -> Outcome {
        let now = self.now(clock)?;
        self.memory.put_words(result, [now])
    }

    pub(super) async fn random_get(&mut self, start: u32, length: u32) -> Outcome {
        for piece in self
            .memory
            .bytes_mut(start, length)?
            .chunks_mut(RANDOM_PIECE_BYTES)
        {
            self.guest.drew_entropy = true;
            rand::rng().fill_bytes(piece);
            if piece.len() == RANDOM_PIECE_BYTES {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// There are no clocks of processor time.
    pub(super) fn now(&self, clock: u32) -> Outcome<u64> {
        match clock {
            REALTIME => Ok(nanoseconds(self.guest.clocks.wall())),
            MONOTONIC => Ok(nanoseconds(self.guest.clocks.monotonic())),
            _ => Err(INVAL),
        }
    }

    fn variables(&self) -> Vec<String> {
        let variables = self.guest.variables().into_iter();
        (variables.map(|(name, value)| format!("{name}={value}"))).collect()
    }

    fn put_sizes(&mut self, strings: &[String], count: u32, bytes: u32) -> Outcome {
        self.memory.put_size(count, strings.len())?;
        self.memory
            .put_size(bytes, strings.iter().map(|string| string.len() + 1).sum())
    }

    fn put_strings(&mut self, strings: &[String], pointers: u32, text: u32) -> Outcome {
        let (mut starts, mut all) = (Vec::new(), Vec::new());
        for string in strings {
            starts.extend(
                text.checked_add(narrow(all.len())?)
                    .ok_or(OVERFLOW)?
                    .to_le_bytes(),
            );
            all.extend(string.bytes().chain([0]));
        }
        self.memory.put(pointers, &starts)?;
        self.memory.put(text, &all)
    }
}
