//! A fuzz target for checkpoints.
#![allow(
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "a fuzz target fails by panicking"
)]

use crate::delta::{Delta, Span};
use crate::image::{Image, PAGE_BYTES, WASM_PAGE_BYTES};
use crate::{Codec, Snapshot};

/// As a checkpoint, the input is refused, and would stay inside its memory even if it were not.
/// As a memory, it comes back whole.
pub fn checkpoints(input: &[u8]) -> bool {
    assert!(Codec::default().decode::<Snapshot>(b"", input).is_err());

    let (old, new) = input.split_at(input.len().min(PAGE_BYTES) / 2);
    let mut memory = vec![0; WASM_PAGE_BYTES];
    memory[PAGE_BYTES - old.len() / 2..][..old.len()].copy_from_slice(old);
    let (base, mut restored) = (Image::of(&memory), memory.clone());
    let new = &new[..new.len().min(2 * PAGE_BYTES)];
    memory[PAGE_BYTES - new.len() / 2..][..new.len()].copy_from_slice(new);
    for Span { at, bytes } in Delta::between(&base, &memory, 0..2)
        .spans(&base, 0)
        .unwrap()
    {
        restored[at..][..bytes.len()].copy_from_slice(&bytes);
    }
    assert!(restored == memory);

    let Ok(snapshot) = postcard::from_bytes::<Snapshot>(input) else {
        return false;
    };
    snapshot.memories.iter().any(|delta| {
        let spans = delta.spans(&base, 0).unwrap_or_default();
        let size = delta.wasm_pages as usize * WASM_PAGE_BYTES;
        assert!(spans.iter().all(|span| span.at + span.bytes.len() <= size));
        !spans.is_empty()
    })
}
