//! `difc:host/checkpoint`.

use difc_monitor::Event;
use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::{Result, StoreContextMut};

use crate::Guest;

/// Whether the runtime is to take a checkpoint when this activation ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckpointRequest {
    /// The component's state cannot be captured.
    Unsupported,
    NotMade,
    Made,
}

#[derive(ComponentType, Lower, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
enum CheckpointError {
    #[component(name = "label-changed")]
    LabelChanged,
    #[component(name = "unsupported")]
    Unsupported,
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let request = |mut store: StoreContextMut<'_, Guest>, (): ()| Ok((request(store.data_mut()),));
    linker.instance(name)?.func_wrap("request", request)
}

fn request(guest: &mut Guest) -> Result<(), CheckpointError> {
    if guest.checkpoint == CheckpointRequest::Unsupported {
        return Err(CheckpointError::Unsupported);
    }
    // The runtime asks again when the activation ends, since the label may yet change.
    let _for_now = guest
        .subject()
        .checkpoint()
        .map_err(|_| CheckpointError::LabelChanged)?;
    if guest.drew_entropy && !guest.subject().domain().repeat_random {
        guest
            .subject()
            .deny(Event::RepeatedRandom("its checkpoint".to_owned()));
        return Err(CheckpointError::Unsupported);
    }
    guest.checkpoint = CheckpointRequest::Made;
    Ok(())
}
