//! `difc:host/children`, and the quota that rule 13 carves out for each child.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use difc_monitor::{Attempt, Event, Permit, Read};
use difc_resources::Sealed;
use wasmtime::component::{ComponentType, Lift, Linker, Resource};

use super::parcel::WireParcel;
use super::wire::{Outcome, WireLabel, WirePrivileges, at_most, invalid, limit};
use super::{SealedHandle, fallible};
use crate::{Child, Guest};

const MAX_NAME_BYTES: usize = 1024;

/// One activation's children.
pub(crate) struct Family {
    quota: u32,
    shares: Vec<Share>,
    pub(super) promised_stores: usize,
}

/// What a child may have running, and after it has ended, what it left running.
pub struct Offspring(AtomicU32);

struct Share {
    size: u32,
    expires: Instant,
    /// None once it has been opened.
    result: Option<Arc<Sealed>>,
    offspring: Arc<Offspring>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct WireChild {
    domain: Option<String>,
    label: WireLabel,
    privileges: WirePrivileges,
    children: u32,
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    fallible!(
        linker.instance(name)?,
        "spawn",
        |guest, child: WireChild, name: String, argument: WireParcel| guest
            .spawn(&child, name, argument)
    )
}

impl Guest {
    /// For a child that is about to end.
    pub fn leave_offspring(&mut self, offspring: &Offspring) {
        offspring.0.store(self.family.used(), SeqCst);
    }

    fn spawn(
        &mut self,
        wire: &WireChild,
        name: String,
        argument: WireParcel,
    ) -> Outcome<Resource<SealedHandle>> {
        let (argument, parent) = (self.pack(argument)?, self.subject());
        let (label, privileges) = (wire.label.parse(&parent)?, wire.privileges.parse(&parent)?);
        at_most(name.len(), MAX_NAME_BYTES, "a region's name", "bytes")?;
        let dispatcher = self
            .dispatcher
            .clone()
            .ok_or_else(|| parent.deny(Event::DuringInit(Attempt::StartChild)))?;
        let domain = match &wire.domain {
            Some(name) => parent
                .require_spawnable(name)
                .map(|()| dispatcher.domain(name))?,
            None => Some(parent.domain()),
        };
        let domain = domain.filter(|domain| dispatcher.can_be_child(&domain.name));
        let domain =
            domain.ok_or_else(|| invalid("the component does not export `difc:host/region`"))?;
        let (size, left) = (
            wire.children.saturating_add(1),
            self.family.quota.saturating_sub(self.family.used()),
        );
        if size > left {
            parent.failed("had too many children (`limits.children`)", "");
            return Err(limit(format!(
                "that takes {size} of `limits.children`, and {left} are left; opening a result frees its child's"
            )));
        }

        let subject = parent.child(domain, label.clone(), privileges)?;
        let deadline = self.deadline.min(Instant::now() + domain.limits.timeout);
        let (sealed, result) = Sealed::promised(label);
        let (sealed, offspring) = (Arc::new(sealed), Arc::new(Offspring(wire.children.into())));
        let handle = self.hold(sealed.clone())?;
        self.family.shares.push(Share {
            size,
            expires: deadline,
            result: Some(sealed),
            offspring: offspring.clone(),
        });
        let original = parent
            .may_share_checkpoint(&subject)
            .then(|| parent.clone());
        dispatcher.spawn(Child {
            subject,
            original,
            name,
            argument,
            deadline,
            offspring,
            result,
        });
        Ok(handle)
    }
}

impl Offspring {
    pub fn count(&self) -> u32 {
        self.0.load(SeqCst)
    }
}

impl Family {
    pub(crate) fn new(quota: u32) -> Self {
        Self {
            quota,
            shares: Vec::new(),
            promised_stores: 0,
        }
    }

    /// The guest has seen a child's result, so it may know how much of the share is free.
    pub(super) fn reap(&mut self, _: &Permit<Read>, opened: &Sealed) {
        for share in &mut self.shares {
            if share
                .result
                .take_if(|result| result.has_contents_of(opened))
                .is_some()
            {
                share.size = share.offspring.count();
            }
        }
    }

    fn used(&mut self) -> u32 {
        let now = Instant::now();
        self.shares
            .retain(|share| share.size > 0 && share.expires > now);
        self.shares.iter().map(|share| share.size).sum()
    }
}
