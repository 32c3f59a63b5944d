//! Encodes checkpoints as bytes, which decode only if they are whole and belong to their owner.

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

/// Each codec has a random key for its checksum, so it refuses what any other has encoded.
#[derive(Default)]
pub struct Codec(RandomState);

impl Codec {
    /// `owner` says whom the checkpoint is for, and must be given again to decode it.
    pub fn encode(&self, owner: &[u8], contents: &impl Serialize) -> Result<Box<[u8]>> {
        let bytes = postcard::to_extend(contents, Vec::with_capacity(2048))?;
        let check = self.0.hash_one((owner, bytes.as_slice())).to_le_bytes();
        // A copy of the exact size, since a million of these may be kept.
        Ok([bytes.as_slice(), &check].concat().into())
    }

    pub fn decode<C: DeserializeOwned>(&self, owner: &[u8], encoded: &[u8]) -> Result<C> {
        const REFUSAL: &str = "it is damaged, or is not this instance's";
        let (bytes, check) = encoded.split_last_chunk().context(REFUSAL)?;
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
    fn only_the_whole_checkpoint_decodes_and_only_for_its_owner_and_component() {
        let codec = Codec::default();
        let encoded = codec.encode(b"alice", &"state").unwrap();
        assert_eq!(codec.decode::<String>(b"alice", &encoded).unwrap(), "state");
        assert!(codec.decode::<String>(b"bob", &encoded).is_err());
        assert!(
            Codec::default()
                .decode::<String>(b"alice", &encoded)
                .is_err()
        );
        for at in 0..encoded.len() {
            let mut damaged = encoded.clone();
            damaged[at] ^= 1;
            assert!(codec.decode::<String>(b"alice", &damaged).is_err());
            assert!(codec.decode::<String>(b"alice", &encoded[..at]).is_err());
        }
    }
}
