//! Handles to shared objects, and parcels that carry them from one instance to another.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Made, Object};
use difc_resources::{Attachment, MAX_ATTACHMENTS, MAX_BYTES, Parcel};
use wasmtime::component::{ComponentType, Lift, Lower, Resource};

use super::wire::{Fault, Outcome, WireLabel, at_most, limit};
use super::{CellHandle, ReceiverHandle, SealedHandle, SenderHandle};
use crate::Guest;
use difc_resources::memory::Charge;

/// One instance's hold on a shared object.
pub struct Handle<T> {
    pub(super) shared: Arc<T>,
    pub(super) object: Object<Made>,
    _charge: Charge,
}

/// An object that a guest can hold and pass on.
pub(super) trait Shared: Send + Sync + Sized + 'static {
    fn label(&self) -> &Label;
    /// How denials name it.
    fn title() -> &'static str;
    fn attachment(shared: Arc<Self>) -> Attachment;
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct WireParcel {
    bytes: Vec<u8>,
    attachments: Vec<WireAttachment>,
}

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum WireAttachment {
    #[component(name = "sender")]
    Sender(Resource<SenderHandle>),
    #[component(name = "receiver")]
    Receiver(Resource<ReceiverHandle>),
    #[component(name = "cell")]
    Cell(Resource<CellHandle>),
    #[component(name = "sealed")]
    Sealed(Resource<SealedHandle>),
}

pub(super) fn out_of_memory() -> Fault {
    limit("it would take the instance past `limits.memory`")
}

impl Guest {
    /// Makes the argument of `region.run`.
    pub fn unpack_argument(&mut self, parcel: Parcel) -> wasmtime::Result<WireParcel> {
        self.unpack(parcel).map_err(|fault| match fault {
            Fault::Trap(trap) => trap,
            Fault::Told(_) => {
                wasmtime::format_err!("its argument is larger than its `limits.memory`")
            }
        })
    }

    pub(super) fn hold<T: Shared>(&mut self, shared: Arc<T>) -> Outcome<Resource<Handle<T>>> {
        let object = Object::made(T::title(), shared.label());
        self.hold_as(shared, object)
    }

    /// Each holder is charged, since any of them may be the one that keeps it alive.
    pub(super) fn hold_as<T: Shared>(
        &mut self,
        shared: Arc<T>,
        object: Object<Made>,
    ) -> Outcome<Resource<Handle<T>>> {
        let weight = T::attachment(shared.clone()).weight();
        let _charge = self.memory.charge(weight).ok_or_else(out_of_memory)?;
        Ok(self.table.push(Handle {
            shared,
            object,
            _charge,
        })?)
    }

    pub(super) fn share<T: Shared>(
        &mut self,
        handle: &Resource<Handle<T>>,
    ) -> Outcome<Resource<Handle<T>>> {
        let Handle { shared, object, .. } = self.table.get(handle)?;
        let (shared, mut object) = (shared.clone(), object.clone());
        object.set_endpoint(Default::default());
        self.hold_as(shared, object)
    }

    pub(super) fn use_as<T: Shared>(
        &mut self,
        handle: &Resource<Handle<T>>,
        label: &WireLabel,
    ) -> Outcome<()> {
        let endpoint = self.endpoint(label, T::title())?;
        self.table.get_mut(handle)?.object.set_endpoint(endpoint);
        Ok(())
    }

    /// The guest has given up the handles, so they leave its table whatever else goes wrong.
    pub(super) fn pack(&mut self, wire: WireParcel) -> Outcome<Parcel> {
        let take = |attachment| match attachment {
            WireAttachment::Sender(handle) => self.give_up(handle),
            WireAttachment::Receiver(handle) => self.give_up(handle),
            WireAttachment::Cell(handle) => self.give_up(handle),
            WireAttachment::Sealed(handle) => self.give_up(handle),
        };
        let attachments = wire
            .attachments
            .into_iter()
            .map(take)
            .collect::<Outcome<Vec<_>>>()?;
        at_most(
            attachments.len(),
            MAX_ATTACHMENTS,
            "a parcel",
            "attachments",
        )?;
        at_most(wire.bytes.len(), MAX_BYTES, "a parcel", "bytes")?;
        Ok(Parcel {
            bytes: wire.bytes,
            attachments,
        })
    }

    pub(super) fn unpack(&mut self, parcel: Parcel) -> Outcome<WireParcel> {
        let hold = |attachment| match attachment {
            Attachment::Sender(queue) => self.hold(queue).map(WireAttachment::Sender),
            Attachment::Receiver(inbox) => self.hold(inbox).map(WireAttachment::Receiver),
            Attachment::Cell(cell) => self.hold(cell).map(WireAttachment::Cell),
            Attachment::Sealed(sealed) => self.hold(sealed).map(WireAttachment::Sealed),
        };
        let attachments = parcel
            .attachments
            .into_iter()
            .map(hold)
            .collect::<Outcome<_>>()?;
        Ok(WireParcel {
            bytes: parcel.bytes,
            attachments,
        })
    }

    fn give_up<T: Shared>(&mut self, handle: Resource<Handle<T>>) -> Outcome<Attachment> {
        Ok(T::attachment(self.table.delete(handle)?.shared))
    }
}
