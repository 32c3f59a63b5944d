//! `wasi:random`. The generator is the host's, so no instance holds its state.

use rand::Rng;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};

use crate::Guest;

/// A host call cannot be interrupted, so it must be short.
pub(crate) const MAX_RANDOM_BYTES: u64 = 16 << 20;

impl random::Host for Guest {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_RANDOM_BYTES,
            "asked for {length} random bytes at once, and the limit is {MAX_RANDOM_BYTES}"
        );
        self.drew_entropy = true;
        let mut bytes = vec![0; length as usize];
        rand::rng().fill_bytes(&mut bytes);
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        self.drew_entropy = true;
        Ok(rand::random())
    }
}

impl insecure::Host for Guest {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Guest {
    /// This only keys hash tables, and WASI lets it be a constant. So a checkpoint may hold it.
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok(*self.hash_seed.get_or_insert_with(rand::random))
    }
}
