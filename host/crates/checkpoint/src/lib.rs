//! Capturing and restoring the state of a component instance. Knows nothing of labels.
//!
//! Wasmtime has no snapshot API, so [`instrument`] gives a component exports that reach its
//! memories, globals and handle table. A restore is always into a new store: what is not copied
//! does not exist.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod accessor;
mod attempt;
mod capture;
mod codec;
mod component;
mod delta;
mod dirty;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod handles;
mod image;
mod instrument;
mod preinitialize;
mod restore;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};

pub use accessor::is_accessor;
pub use capture::CaptureError;
pub use codec::Codec;
pub use component::InstrumentedComponent;
pub use handles::HandleType;
pub use instrument::{StateLayout, instrument};
pub use preinitialize::preinitialize;

use delta::Delta;
use handles::Handles;

/// An instance between two activations, as its difference from its [`InstrumentedComponent`]'s base.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    memories: Vec<Delta>,
    /// Each is XORed with its base value, so an unchanged one takes a byte.
    globals: Vec<u64>,
    handles: Handles,
}

impl Snapshot {
    /// The host's number for each live handle. The host may renumber them before a restore.
    pub fn handles_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.handles
            .live
            .iter_mut()
            .map(|handle| &mut handle.host_index)
    }

    /// About how many bytes of memory differ from the base.
    pub fn changed_bytes(&self) -> usize {
        self.memories.iter().map(Delta::size).sum()
    }
}

/// Runs a call that touches no import and so never waits. Nothing can then cancel a capture or
/// a restore half way, which would lose a state that the guest must never miss.
fn without_waiting<T>(call: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => wasmtime::bail!("a call into the accessor had to wait"),
    }
}
