//! Calls and children: the label that each starts with, and the caller that rises in step
//! (rules 6, 10 and 13).

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

use super::admission::{Terms, Unfit};
use super::changes::Activity;
use super::explain;
use super::object::{Endpoint, Object};
use super::permit::{Call, Denied, Permit, Read};
use super::standing::{Follower, Standing};
use super::subject::{Cause, Receiver, Subject, Who};
use crate::label::{Label, Privileges, TagSet};
use crate::policy::{Domain, Function};

/// Calls and children, each within the last. Each holds an instance while it waits.
pub(super) const MAX_DEPTH: u8 = 16;

/// What ties a caller to its callee until the reply ends.
pub(crate) struct Link {
    caller: Follower,
    endpoint: Endpoint,
    is_open: AtomicBool,
    /// The join of every label that the callee had until its reply ended.
    highest: Mutex<Label>,
    /// The join of every label that the caller has been shown.
    shown: Mutex<Label>,
}

impl Standing {
    /// The callee's subject. The caller has risen to its starting label, less `D`.
    pub(crate) fn call(
        &self,
        callee: &Arc<Domain>,
        endpoint: Endpoint,
    ) -> Result<(Arc<Subject>, Arc<Link>), Denied> {
        let (caller, follower) = self.follower();
        let sent = endpoint.apply(&caller.label);
        let accepts = caller.accepts_from_callee(&endpoint);
        let link = Arc::new(Link {
            caller: follower,
            is_open: AtomicBool::new(true),
            highest: Mutex::new(sent.clone()),
            shown: Mutex::new(sent.clone()),
            endpoint,
        });
        let receiver = Receiver {
            who: Who::Caller(link.clone()),
            accepts,
            holds: caller.label.secrecy().clone(),
        };
        let callee = caller.start_callee(callee, sent, receiver)?;
        // Now, since rising with the callee cannot fail.
        caller.record_endorsement(&callee.ceiling, &callee.domain.site.table)?;
        callee.introduce()?;
        Ok((Arc::new(callee), link))
    }

    /// A function is an exit, and to call it is to look at its result.
    pub(crate) fn call_function(&self, function: &Arc<Function>) -> Result<Permit<Call>, Denied> {
        let caller = self.now();
        let result: Object<Function> = caller.object(function);
        caller.require_bound(&result)?;
        let refused = caller.refused_by_function(function);
        if !refused.is_empty() {
            return Err(caller.deny(explain::function_refuses(&caller, function, refused)));
        }
        let _looked = self.access::<Read>(&result, "")?;
        self.note(Activity::Write);
        Ok(Permit::at(&caller.label))
    }
}

impl Subject {
    /// The domain that `calls` names, as a URL spells it.
    pub(crate) fn callee_named(&self, name: &str) -> Result<&str, Denied> {
        let granted = self
            .domain
            .calls
            .iter()
            .find(|call| call.name.eq_ignore_ascii_case(name));
        let name_it = || {
            self.deny(explain::no_neighbour(
                self,
                "calls",
                &self.domain.calls,
                name,
            ))
        };
        granted.map(|call| call.name.as_str()).ok_or_else(name_it)
    }

    pub(crate) fn require_spawnable(&self, name: &str) -> Result<(), Denied> {
        match self.domain.spawns.iter().any(|spawn| spawn.name == name) {
            true => Ok(()),
            false => Err(self.deny(explain::no_neighbour(
                self,
                "spawns",
                &self.domain.spawns,
                name,
            ))),
        }
    }

    /// Whether the function may learn that the guest has lost interest in it.
    pub(crate) fn may_reach_function(&self, function: &Function) -> bool {
        self.refused_by_function(function).is_empty()
    }

    /// Rule 13. The child has `label` for its ceiling, and no privileges but these.
    pub(crate) fn child(
        &self,
        domain: &Arc<Domain>,
        label: Label,
        privileges: Privileges,
    ) -> Result<Arc<Subject>, Denied> {
        let cause = self.deeper("start a child")?;
        let attempt = || "may not start a child with that label".to_owned();
        self.require_within_ceiling(&self.label.join(&label), attempt, "")?;
        // What `init` left is in every instance.
        let own = domain.secrecy.as_label(&cause.bindings);
        let own = own.ok_or_else(|| self.deny(explain::withheld(self, &domain.site)))?;
        let vouched = match &domain.integrity {
            Some(tags) => tags.as_allowance(&cause.bindings),
            None if domain.init.is_some() => TagSet::default(),
            None => label.integrity().clone(),
        };
        let own = Label::new(own, vouched);
        if !own.flows_to(&label) {
            return Err(self.deny(explain::below_own_label(self, domain, &own, &label)));
        }
        self.pass_on(&privileges, "to a child")?;
        self.claim(&label, "a child")?;
        let child = Self {
            monitor: self.monitor.clone(),
            domain: domain.clone(),
            cause,
            receiver: Receiver::fixed(Who::Parent, label.clone()),
            privileges,
            gained: None,
            declassify_replies: TagSet::default(),
            endorse_inputs: TagSet::default(),
            sent: label.clone(),
            start: label.clone(),
            ceiling: label.clone(),
            label,
            has_changed: false,
            is_init: false,
            is_supposed: false,
        };
        Ok(Arc::new(child.bounded()))
    }

    /// Whether a child may start from the checkpoint that was taken at this one's starting label.
    pub(crate) fn may_share_checkpoint(&self, child: &Self) -> bool {
        Arc::ptr_eq(&self.domain, &child.domain) && self.start.flows_to(&child.label)
    }

    pub(super) fn start_callee(
        &self,
        callee: &Arc<Domain>,
        sent: Label,
        receiver: Receiver,
    ) -> Result<Self, Denied> {
        self.callee_named(&callee.name)?;
        let cause = self.deeper("make a call")?;
        let started = self.monitor.start_subject(
            callee,
            Terms {
                sent,
                receiver,
                cause,
            },
        );
        started.map_err(|unfit| {
            self.deny(match unfit {
                Unfit::NoValue(_) => explain::withheld(self, &callee.site),
                Unfit::AboveSingleton(tags) => explain::call_above_singleton(self, callee, tags),
                Unfit::Unanswerable(label) => explain::unanswerable_call(self, callee, &label),
            })
        })
    }

    /// A tag that is in the ceiling only through `D` passes on only once the caller holds it.
    pub(super) fn accepts_from_callee(&self, endpoint: &Endpoint) -> Label {
        let answerable = self
            .ceiling
            .secrecy()
            .intersection(self.receiver.accepts.secrecy());
        let (secrecy, floor) = (
            answerable.union(self.label.secrecy()),
            self.ceiling.integrity().without(&self.endorse_inputs),
        );
        match &endpoint.0 {
            Some(waived) => Label::new(
                secrecy.union(waived.secrecy()),
                floor.without(waived.integrity()),
            ),
            None => Label::new(secrecy, floor),
        }
    }

    fn deeper(&self, attempt: &str) -> Result<Cause, Denied> {
        self.require_not_init(attempt)?;
        if self.cause.depth >= MAX_DEPTH {
            return Err(self.deny(explain::too_deep(self, attempt)));
        }
        Ok(Cause {
            depth: self.cause.depth + 1,
            is_command: false,
            ..self.cause.clone()
        })
    }

    fn refused_by_function(&self, function: &Function) -> TagSet {
        self.label
            .secrecy()
            .without(&function.accepts.as_allowance(self.bindings()))
    }
}

impl Link {
    /// Whether the callee may feel what a caller with this subject does, letting go included.
    pub(crate) fn is_attached(&self, caller: &Subject) -> bool {
        self.endpoint.flows(&caller.label, &self.highest.lock())
    }

    /// As `is_attached`, for the caller as it now stands.
    pub(crate) fn runs_alone(&self) -> bool {
        let is_attached = |label| self.endpoint.flows(&label, &self.highest.lock());
        !self.caller.label().is_some_and(is_attached)
    }

    /// Whether a caller with this subject may go on reading the reply.
    pub(crate) fn may_be_heard_by(&self, caller: &Subject) -> bool {
        self.endpoint
            .flows(&caller.as_input(&self.shown.lock()), &caller.label)
    }

    /// Call it only once the caller can see nothing more of the callee.
    pub(crate) fn close(&self) {
        self.is_open.store(false, SeqCst);
    }

    pub(super) fn highest(&self) -> Label {
        self.highest.lock().clone()
    }

    /// The caller can tell whether it is attached, so the mark stops when it stops following.
    pub(super) fn reach(&self, label: &Label) {
        if self.is_open.load(SeqCst) {
            raise(&self.highest, label);
        }
    }

    /// A callee's change is part of its caller's work. Once it rises alone, it may not say so.
    pub(super) fn note(&self, activity: Activity) {
        if self.is_open.load(SeqCst) {
            self.caller.note(activity);
        }
    }

    pub(super) fn show(&self, label: &Label) {
        if self.is_open.load(SeqCst) {
            raise(&self.shown, label);
            self.caller
                .rise_to(&self.endpoint.apply(label), || self.is_open.load(SeqCst));
        }
    }
}

fn raise(mark: &Mutex<Label>, label: &Label) {
    let mut mark = mark.lock();
    if !label.flows_to(&mark) {
        *mark = mark.join(label);
    }
}
