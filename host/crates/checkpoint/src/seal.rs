//! Checkpoints as bytes, which open only if they are whole and are the ones asked for.

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

/// Has a key of its own, so what another component or another run sealed does not open.
#[derive(Default)]
pub struct Seal(RandomState);

impl Seal {
    /// `owner` says whom the checkpoint is for, and must be given again to open it.
    pub fn close(&self, owner: &[u8], contents: &impl Serialize) -> Result<Box<[u8]>> {
        let bytes = postcard::to_extend(contents, Vec::with_capacity(2048))?;
        let check = self.0.hash_one((owner, bytes.as_slice())).to_le_bytes();
        // A copy of the exact size, since a million of these may be kept.
        Ok([bytes.as_slice(), &check].concat().into())
    }

    pub fn open<C: DeserializeOwned>(&self, owner: &[u8], sealed: &[u8]) -> Result<C> {
        const REFUSAL: &str = "it is damaged, or is not this instance's";
        let (bytes, check) = sealed.split_last_chunk().context(REFUSAL)?;
        ensure!(
            self.0.hash_one((owner, bytes)).to_le_bytes() == *check,
            REFUSAL
        );
        Ok(postcard::from_bytes(bytes)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_checkpoint_opens_and_only_for_its_owner_and_component() {
        let seal = Seal::default();
        let sealed = seal.close(b"alice", &"state").unwrap();
        assert_eq!(seal.open::<String>(b"alice", &sealed).unwrap(), "state");
        assert!(seal.open::<String>(b"bob", &sealed).is_err());
        assert!(Seal::default().open::<String>(b"alice", &sealed).is_err());
        for at in 0..sealed.len() {
            let mut damaged = sealed.clone();
            damaged[at] ^= 1;
            assert!(seal.open::<String>(b"alice", &damaged).is_err());
            assert!(seal.open::<String>(b"alice", &sealed[..at]).is_err());
        }
    }
}
