//! Captures an instance, to park it or because it asked for a checkpoint, and restores one.

use std::time::Instant;

use difc_checkpoint::CaptureError;
use difc_monitor::{Event, Subject};
use difc_store::StoreError;
use difc_wasi::OpenHandles;
use wasmtime::Result;
use wasmtime::error::Context;

use crate::instance::Instance;
use crate::instance::domain::{Checkpoints, SavedInstance};
use crate::instance::key::Key;
use crate::instance::parked::Parked;

pub(crate) struct Captured {
    pub(crate) saved: SavedInstance,
    /// If the instance holds a handle that cannot be made again: that handle's type, and all its handles.
    pub(crate) uncopyable: Option<(String, Box<OpenHandles>)>,
}

impl Instance {
    /// Spends the instance, unless the capture is declined.
    pub(crate) fn capture(&mut self) -> Result<Captured, CaptureError> {
        let inner = self.instantiate().map_err(CaptureError::Declined)?;
        let checkpoints = self
            .domain
            .checkpoints
            .as_ref()
            .context("it is not instrumented");
        let instrumented = &checkpoints.map_err(CaptureError::Declined)?.instrumented;
        let most_handles = self
            .store
            .data_mut()
            .most_handles()
            .max(self.restored_handles);
        let mut snapshot = instrumented.capture(&mut self.store, inner, most_handles)?;

        let guest = self.store.data_mut();
        let (drew_entropy, gained) = (guest.drew_entropy, guest.subject().gained.as_ref().cloned());
        let handles: Vec<_> = snapshot.handles_mut().map(|index| *index).collect();
        let (held, uncopyable) = match guest.describe(&handles) {
            Ok(held) => (Some(held), None),
            Err(position) => (
                None,
                Some((
                    instrumented.handle_type(&snapshot, position),
                    guest.take_open_handles(),
                )),
            ),
        };
        Ok(Captured {
            saved: SavedInstance {
                snapshot,
                held,
                drew_entropy,
                resolved: guest.resolved.clone(),
                gained,
            },
            uncopyable,
        })
    }

    /// Puts `saved` into this instance, which must be new.
    pub(crate) fn restore(
        &mut self,
        mut saved: SavedInstance,
        open_handles: Option<Box<OpenHandles>>,
    ) -> Result<()> {
        let inner = self.instantiate()?;
        let guest = self.store.data_mut();
        guest.drew_entropy = saved.drew_entropy;
        guest.resolved = saved.resolved;
        match &saved.held {
            None => guest.put_open_handles(*open_handles.context("its handles are gone")?),
            Some(held) => (saved.snapshot.handles_mut().zip(guest.remake(held)?))
                .for_each(|(index, made)| *index = made),
        }
        if let Some(gained) = &saved.gained {
            guest.tracker().regain(gained);
        }
        let checkpoints = self
            .domain
            .checkpoints
            .as_ref()
            .context("it is not instrumented")?;
        self.restored_handles =
            checkpoints
                .instrumented
                .restore(&mut self.store, inner, &saved.snapshot)?;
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
                let key = checkpoints
                    .guest_may_ask
                    .then(|| Key::of_checkpoint(number, subject))??;
                checkpoints.open(&key, checkpoints.parked.copy(&key, true), subject)
            })
        })
    }

    /// A child starts from the checkpoint of `original`, but with none of its privileges. The child may be
    /// above `original`, so its use must not make the checkpoint last longer.
    pub(crate) fn restore_as_child(&mut self, original: Option<&Subject>) -> Result<()> {
        self.restore_found(|checkpoints, number, subject| {
            let key = Key::of_checkpoint(number, original.filter(|_| checkpoints.guest_may_ask)?)?;
            let (saved, _) =
                checkpoints.open(&key, checkpoints.parked.copy(&key, false), subject)?;
            Some((
                SavedInstance {
                    gained: None,
                    ..saved
                },
                None,
            ))
        })
    }

    fn restore_found(
        &mut self,
        find: impl FnOnce(
            &Checkpoints,
            u64,
            &Subject,
        ) -> Option<(SavedInstance, Option<Box<OpenHandles>>)>,
    ) -> Result<()> {
        let domain = self.domain.clone();
        let Some(checkpoints) = &domain.checkpoints else {
            return Ok(());
        };
        // First, so that a full pool does not cost a parked instance its state.
        self.instantiate()?;
        let found = find(checkpoints, domain.number, &self.guest().subject());
        match found.or_else(|| Some((checkpoints.after_init.clone()?, None))) {
            Some((saved, open_handles)) => self.restore(saved, open_handles),
            None => Ok(()),
        }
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
                checkpoints.park(
                    &shared,
                    Captured {
                        saved: saved.clone(),
                        uncopyable: None,
                    },
                    Instant::now(),
                    subject,
                );
            }
            key.inspect(|key| checkpoints.park(key, captured, Instant::now(), subject));
        })
    }

    fn save(&mut self, store: impl FnOnce(&Checkpoints, Captured, &Subject)) -> bool {
        let subject = self.guest().subject();
        match (self.capture(), &self.domain.checkpoints) {
            (Ok(captured), Some(checkpoints)) => store(checkpoints, captured, &subject),
            (Ok(_), None) => {}
            (Err(CaptureError::Lost(cause)), _) => {
                subject.failed("lost its state in a capture", &cause.to_string());
            }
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
        if let Some((handle, _)) = &self.uncopyable {
            subject.warn(
                &format!(
                    "cannot share {what}, since it still holds a handle that cannot be copied"
                ),
                handle,
            );
            return None;
        }
        if self.saved.drew_entropy && !subject.domain().repeat_random {
            subject.deny(Event::RepeatedRandom(what.to_owned()));
            return None;
        }
        Some(&self.saved)
    }
}

impl Checkpoints {
    fn park(&self, key: &Key, captured: Captured, idle_since: Instant, subject: &Subject) {
        let open_handles = captured.uncopyable.map(|(_, open_handles)| open_handles);
        let outcome = match self.codec.encode(key.bytes(), &captured.saved) {
            Ok(encoded) => self.parked.put(
                key.clone(),
                Parked {
                    encoded,
                    open_handles,
                },
                idle_since,
            ),
            Err(cause) => {
                return drop(subject.failed("lost its state in a capture", &cause.to_string()));
            }
        };
        if let Err(cause) = outcome {
            subject.warn(
                &format!("keeps parked instances in memory past `parked_memory`: {cause}"),
                "",
            );
        }
    }

    /// A checkpoint that is not whole is refused, and the instance starts from an earlier state.
    fn open(
        &self,
        key: &Key,
        found: Result<Option<Parked>, StoreError>,
        subject: &Subject,
    ) -> Option<(SavedInstance, Option<Box<OpenHandles>>)> {
        let opened = found
            .transpose()?
            .map_err(|cause| cause.to_string())
            .and_then(|parked| {
                let saved = self.codec.decode(key.bytes(), &parked.encoded);
                Ok((
                    saved.map_err(|cause| cause.to_string())?,
                    parked.open_handles,
                ))
            });
        let refuse = |cause: &String| {
            subject.failed(&format!("had a checkpoint that was refused: {cause}"), "");
        };
        opened.inspect_err(refuse).ok()
    }
}
