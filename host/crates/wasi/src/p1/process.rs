//! Arguments, the environment, clocks and random bytes.

use wasmtime_wasi::p2::bindings::cli::environment::Host as _;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::random::Host as _;

use super::Call;
use super::abi::{INVAL, OVERFLOW, Outcome, nanoseconds, narrow};

const REALTIME: u32 = 0;
const MONOTONIC: u32 = 1;
/// Other guests get their turn between two pieces.
const RANDOM_PIECE_BYTES: usize = 1 << 20;

impl Call<'_> {
    pub(super) async fn args_get(&mut self, pointers: u32, text: u32) -> Outcome {
        let arguments = self.guest.get_arguments()?;
        self.put_strings(&arguments, pointers, text)
    }

    pub(super) async fn args_sizes_get(&mut self, count: u32, bytes: u32) -> Outcome {
        let arguments = self.guest.get_arguments()?;
        self.put_sizes(&arguments, count, bytes)
    }

    pub(super) async fn environ_get(&mut self, pointers: u32, text: u32) -> Outcome {
        let variables = self.variables()?;
        self.put_strings(&variables, pointers, text)
    }

    pub(super) async fn environ_sizes_get(&mut self, count: u32, bytes: u32) -> Outcome {
        let variables = self.variables()?;
        self.put_sizes(&variables, count, bytes)
    }

    pub(super) async fn clock_res_get(&mut self, clock: u32, result: u32) -> Outcome {
        let resolution = match clock {
            REALTIME => nanoseconds(wall_clock::Host::resolution(self.guest)?),
            MONOTONIC => monotonic_clock::Host::resolution(self.guest)?,
            _ => return Err(INVAL),
        };
        self.memory.put_words(result, [resolution])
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
            .bytes(start, length)?
            .chunks_mut(RANDOM_PIECE_BYTES)
        {
            piece.copy_from_slice(&self.guest.get_random_bytes(piece.len() as u64)?);
            if piece.len() == RANDOM_PIECE_BYTES {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// There are no clocks of processor time.
    pub(super) fn now(&mut self, clock: u32) -> Outcome<u64> {
        match clock {
            REALTIME => Ok(nanoseconds(wall_clock::Host::now(self.guest)?)),
            MONOTONIC => Ok(monotonic_clock::Host::now(self.guest)?),
            _ => Err(INVAL),
        }
    }

    fn variables(&mut self) -> Outcome<Vec<String>> {
        let variables = self.guest.get_environment()?.into_iter();
        Ok(variables
            .map(|(name, value)| format!("{name}={value}"))
            .collect())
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
