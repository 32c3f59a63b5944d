//! Captures an instance, to park it or because it asked for a checkpoint, and restores one.

use std::fmt::Display;
use std::time::Instant;

use difc_checkpoint::CaptureError;
use difc_monitor::{Event, Subject};
use difc_store::StoreError;
use difc_wasi::{Guest, OpenHandles};
use wasmtime::error::Context;
use wasmtime::{Result, Store};

use crate::instance::Instance;
use crate::instance::domain::{Checkpoints, SavedInstance};
use crate::instance::key::Key;
use crate::instance::parked::Parked;

const LOST: &str = "lost its state in a capture";

pub(crate) struct Captured {
    pub(crate) saved: SavedInstance,
    /// All of the instance's handles, if one of them cannot be made again from a description.
    open_handles: Option<Box<OpenHandles>>,
    /// The type of that handle.
    uncopyable: Option<String>,
}

impl Instance {
    /// Spends the instance, unless the capture is declined.
    pub(crate) fn capture(&mut self) -> Result<Captured, CaptureError> {
        if self.has_async_state() {
            let why = "it holds a stream, a future or a set of them";
            return Err(CaptureError::Declined(wasmtime::Error::msg(why)));
        }
        let inner = self.instantiate().map_err(CaptureError::Declined)?;
        let checkpoints = self.domain.checkpoints().map_err(CaptureError::Declined)?;
        let instrumented = &checkpoints.instrumented;
        let most_handles = difc_wasi::most_handles(&mut self.store).max(self.restored_handles);
        let mut snapshot = with_any_handles(&mut self.store, |store| {
            instrumented.capture(store, inner, most_handles)
        })?;

        let guest = self.store.data_mut();
        let handles: Vec<_> = snapshot.handles_mut().map(|index| *index).collect();
        let held = guest.describe(&handles);
        let uncopyable = (held.as_ref().err()).map(|at| instrumented.handle_type(&snapshot, *at));
        Ok(Captured {
            open_handles: held.is_err().then(|| guest.take_open_handles()),
            saved: SavedInstance {
                snapshot,
                held: held.ok(),
                drew_entropy: guest.drew_entropy,
                hash_seed: guest.hash_seed,
                resolved: guest.resolved.clone(),
                gained: guest.subject().gained.clone(),
            },
            uncopyable,
        })
    }

    /// Puts `captured` into this instance, which must be new.
    pub(crate) fn restore(&mut self, captured: Captured) -> Result<()> {
        let (mut saved, open_handles) = (captured.saved, captured.open_handles);
        let inner = self.instantiate()?;
        let guest = self.store.data_mut();
        guest.drew_entropy = saved.drew_entropy;
        guest.hash_seed = saved.hash_seed;
        guest.resolved = saved.resolved;
        match &saved.held {
            None => guest.put_open_handles(*open_handles.context("its handles are gone")?),
            Some(held) => (saved.snapshot.handles_mut().zip(guest.remake(held)?))
                .for_each(|(index, made)| *index = made),
        }
        if let Some(gained) = &saved.gained {
            guest.tracker().regain(gained);
        }
        let instrumented = &self.domain.checkpoints()?.instrumented;
        self.restored_handles = with_any_handles(&mut self.store, |store| {
            instrumented.restore(store, inner, &saved.snapshot)
        })?;
        let limit = self.store.max_component_handles() + self.store.data().repeated_pollables();
        self.store.set_max_component_handles(limit);
        self.is_started = true;
        Ok(())
    }

    /// Gives a new instance the latest state that is its own: what was parked under `key`, or
    /// the checkpoint that it asked for, or what `init` left.
    pub(crate) fn restore_latest(&mut self, key: Option<&Key>) -> Result<()> {
        self.restore_found(|checkpoints, number, subject| {
            let parked =
                key.and_then(|key| checkpoints.open(key, checkpoints.parked.take(key), subject));
            parked.or_else(|| {
                let key =
                    (checkpoints.guest_may_ask).then(|| Key::of_checkpoint(number, subject))??;
                checkpoints.open(&key, checkpoints.parked.copy(&key, true), subject)
            })
        })
    }

    /// A child starts from the checkpoint of `original`, but with none of its privileges. The child
    /// may be above `original`, so its use must not make the checkpoint last longer.
    pub(crate) fn restore_as_child(&mut self, original: Option<&Subject>) -> Result<()> {
        self.restore_found(|checkpoints, number, subject| {
            let key = Key::of_checkpoint(number, original.filter(|_| checkpoints.guest_may_ask)?)?;
            let copy = checkpoints.parked.copy(&key, false);
            let mut captured = checkpoints.open(&key, copy, subject)?;
            captured.saved.gained = None;
            Some(captured)
        })
    }

    fn restore_found(
        &mut self,
        find: impl FnOnce(&Checkpoints, u64, &Subject) -> Option<Captured>,
    ) -> Result<()> {
        let domain = self.domain.clone();
        let Some(checkpoints) = &domain.checkpoints else {
            return Ok(());
        };
        // First, so that a full pool does not cost a parked instance its state.
        self.instantiate()?;
        let found = find(checkpoints, domain.number, &self.guest().subject());
        let found = found.or_else(|| checkpoints.after_init.clone().map(Captured::from));
        found.map_or(Ok(()), |captured| self.restore(captured))
    }

    /// Returns false if the instance could not be captured and is still whole.
    pub(super) fn park(&mut self, key: &Key, idle_since: Instant) -> bool {
        self.save(|checkpoints, captured, subject| {
            checkpoints.park(key, captured, idle_since, subject)
        })
    }

    /// Takes the checkpoint that the guest asked for, and parks the instance if it has a `key`.
    /// Returns false if the instance could not be captured and is still whole.
    pub(super) fn take_checkpoint(&mut self, key: Option<&Key>) -> bool {
        let shared = Key::of_checkpoint(self.domain.number, &self.store.data().subject());
        self.save(|checkpoints, captured, subject| {
            if let Some((shared, saved)) = shared.zip(captured.shareable(subject, "its checkpoint"))
            {
                // An older one may be on disk, where it would outlast this one.
                let _ = checkpoints.parked.take(&shared);
                checkpoints.park(&shared, saved.clone().into(), Instant::now(), subject);
            }
            key.inspect(|key| checkpoints.park(key, captured, Instant::now(), subject));
        })
    }

    fn save(&mut self, store: impl FnOnce(&Checkpoints, Captured, &Subject)) -> bool {
        let subject = self.guest().subject();
        match (self.capture(), &self.domain.checkpoints) {
            (Ok(captured), Some(checkpoints)) => store(checkpoints, captured, &subject),
            (Ok(_), None) => {}
            (Err(CaptureError::Lost(cause)), _) => drop(subject.failed(LOST, &cause.to_string())),
            (Err(CaptureError::Declined(cause)), _) => {
                subject.warn("cannot be captured, so it stays live", &cause.to_string());
                return false;
            }
        }
        true
    }
}

impl Captured {
    /// The state, if many instances can start from it. `what` names it in the warnings.
    pub(crate) fn shareable(&self, subject: &Subject, what: &str) -> Option<&SavedInstance> {
        if let Some(handle) = &self.uncopyable {
            let why = "it still holds a handle that cannot be copied";
            subject.warn(&format!("cannot share {what}, since {why}"), handle);
            return None;
        }
        if self.saved.drew_entropy && !subject.domain().repeat_random {
            subject.deny(Event::RepeatedRandom(what.to_owned()));
            return None;
        }
        Some(&self.saved)
    }
}

impl From<SavedInstance> for Captured {
    fn from(saved: SavedInstance) -> Self {
        Self {
            saved,
            open_handles: None,
            uncopyable: None,
        }
    }
}

impl Checkpoints {
    fn park(&self, key: &Key, captured: Captured, idle_since: Instant, subject: &Subject) {
        let parked = match self.codec.encode(key.bytes(), &captured.saved) {
            Ok(encoded) => Parked {
                encoded,
                open_handles: captured.open_handles,
            },
            Err(cause) => return drop(subject.failed(LOST, &cause.to_string())),
        };
        if let Err(cause) = self.parked.put(key.clone(), parked, idle_since) {
            let summary = format!("keeps parked instances in memory past `parked_memory`: {cause}");
            subject.warn(&summary, "");
        }
    }

    /// A checkpoint that is not whole is refused, and the instance starts from an earlier state.
    fn open(
        &self,
        key: &Key,
        found: Result<Option<Parked>, StoreError>,
        subject: &Subject,
    ) -> Option<Captured> {
        let refuse = |cause: &dyn Display| {
            subject.failed(&format!("had a checkpoint that was refused: {cause}"), "");
        };
        let parked = found.map_err(|cause| refuse(&cause)).ok()??;
        let saved = self.codec.decode(key.bytes(), &parked.encoded);
        Some(Captured {
            saved: saved.map_err(|cause| refuse(&cause)).ok()?,
            open_handles: parked.open_handles,
            uncopyable: None,
        })
    }
}

/// A capture and a restore fill the gaps in the guest's table of handles, however large that once was.
fn with_any_handles<T>(store: &mut Store<Guest>, work: impl FnOnce(&mut Store<Guest>) -> T) -> T {
    let limit = store.max_component_handles();
    store.set_max_component_handles(usize::MAX);
    let outcome = work(store);
    store.set_max_component_handles(limit);
    outcome
}
