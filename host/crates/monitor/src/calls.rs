//! Calls, replies and children: the label that each starts with, and what comes back.

use std::sync::Arc;

use difc_label::{Label, Privileges, TagSet};
use difc_policy::{Domain, Function, Reuse};

use crate::event::{Attempt, Decision, Denied, Event, Unfit};
use crate::link::{Activity, Link};
use crate::object::Endpoint;
use crate::permit::{CallFunction, Permit, Read, Reply};
use crate::state::{Cause, LabelState, Receiver, Who};
use crate::subject::Subject;
use crate::tracker::LabelTracker;

/// How deep calls and children may nest. Each holds an instance while it waits.
pub const MAX_DEPTH: u8 = 16;

impl LabelTracker {
    /// The callee's subject. The caller has risen to its starting label, less what it may release.
    pub fn call(
        &self,
        callee: &Arc<Domain>,
        endpoint: Endpoint,
    ) -> Decision<(Arc<Subject>, Arc<Link>)> {
        let (caller, follower) = self.as_caller();
        let sent = endpoint.apply(&caller.label);
        let receiver = Receiver {
            who: Who::Caller,
            accepts: caller.accepts_from_callee(&endpoint),
            holds: caller.label.secrecy().clone(),
        };
        let link = Arc::new(Link::new(follower, endpoint, &sent));
        let mut callee = caller.start_callee(callee, sent, receiver)?;
        callee.caller = Some(link.clone());
        // The endorsement is recorded now, since rising with the callee cannot fail.
        caller.record_endorsement(&callee.ceiling, Some(&callee.domain.location))?;
        Ok((callee.introduce()?, link))
    }

    /// A function is an exit, and to call it is to look at its result.
    pub fn call_function(
        &self,
        function: &Arc<Function>,
    ) -> Decision<Permit<CallFunction, Arc<Function>>> {
        let caller = self.now();
        let result = caller.object(function);
        caller.require_bound(&result)?;
        let event = || Event::FunctionRefuses(function.clone());
        caller.require(caller.may_reach_function(function), event)?;
        caller.require_not_only_reading(&caller.label, &function.location)?;
        let _looked = self.access::<Read>(&result, "")?;
        self.note(Activity::Write);
        Ok(caller.permit(&caller.label, function.clone()))
    }
}

impl Subject {
    /// A caller has risen to the reply's label by the time that this returns.
    pub fn reply(&self) -> Decision<Permit<Reply>> {
        let shown = self.reply_label();
        let is_accepted = shown.flows_to(&self.receiver.accepts);
        self.require(is_accepted, || Event::ReplyKept(shown.clone()))?;
        if let (Some(link), false) = (&self.caller, self.is_supposed) {
            link.show(&shown);
        }
        Ok(self.permit(&self.label, ()).seeing(shown))
    }

    /// The reply is whole, so a caller rises no further with this callee.
    pub fn end_reply(&self) {
        self.caller.iter().for_each(|link| link.close());
    }

    pub fn answers_a_caller(&self) -> bool {
        self.caller.is_some()
    }

    /// Whether the guest may go on reading the request that started it.
    pub fn may_hear_sender(&self) -> bool {
        let sent = (self.caller.as_ref()).map(|link| link.highest.lock().clone());
        (self.as_input(sent.as_ref().unwrap_or(&self.sent))).flows_to(&self.label)
    }

    /// The domain that `calls` names, as a URL spells it.
    pub fn callee_named(&self, name: &str) -> Decision<&str> {
        let mut granted = self.domain.calls.iter().map(|call| call.name.as_str());
        (granted.find(|own| own.eq_ignore_ascii_case(name)))
            .ok_or_else(|| self.deny_about(Event::NoCallee, name))
    }

    /// Rule 15. The host has no rule for an import that it does not offer, so it refuses every call.
    pub fn call_stub(&self, function: &str) -> Denied {
        self.deny_about(Event::NotOffered, function)
    }

    pub fn require_spawnable(&self, name: &str) -> Decision {
        let granted = self.domain.spawns.iter().find(|spawn| spawn.name == name);
        (granted.map(drop)).ok_or_else(|| self.deny_about(Event::NoChildDomain, name))
    }

    /// Whether the function may learn that the guest has lost interest in it.
    pub fn may_reach_function(&self, function: &Function) -> bool {
        (self.label.secrecy()).is_subset(&function.accepts.as_allowance(self.bindings()))
            && self.lacking(&function.requires, &self.label).is_empty()
    }

    /// Rule 13. A child has a label that its parent could take, and only privileges that it gives.
    pub fn child(
        &self,
        domain: &Arc<Domain>,
        label: Label,
        privileges: Privileges,
    ) -> Decision<Arc<Subject>> {
        let cause = self.deeper(Attempt::StartChild)?;
        self.require_within_ceiling(&self.label.join(&label), || Attempt::LabelChild, "")?;
        // What `init` left is in every instance.
        let own = domain.secrecy.as_label(&cause.bindings);
        let own = own.ok_or_else(|| self.deny(Event::Withheld(domain.location.clone())))?;
        let vouched = match &domain.integrity {
            Some(tags) => tags.as_allowance(&cause.bindings),
            None if domain.init.is_some() => TagSet::default(),
            None => label.integrity().clone(),
        };
        let own = Label::new(own, vouched);
        self.require(own.flows_to(&label), || {
            Event::BelowOwnLabel(domain.clone(), own, label.clone())
        })?;
        self.exercise(&privileges, Attempt::PassToChild)?;
        self.relabel_data(&self.label, &label, Attempt::LowerChild)?;
        Ok(Arc::new(self.monitor.subject(LabelState {
            cause,
            receiver: Receiver::fixed(Who::Parent, label.clone()),
            privileges,
            ..LabelState::fixed(&self.policy, domain, label)
        })))
    }

    pub(crate) fn start_callee(
        &self,
        callee: &Arc<Domain>,
        sent: Label,
        receiver: Receiver,
    ) -> Decision<Self> {
        self.callee_named(&callee.name)?;
        if callee.reuse == Reuse::Singleton {
            self.require_not_only_reading(&self.label, &callee.location)?;
        }
        let cause = self.deeper(Attempt::Call)?;
        let refuse = |unfit: Unfit| self.deny(Event::UnfitCallee(callee.clone(), unfit));
        (self.monitor.start(callee, sent, receiver, cause)).map_err(refuse)
    }

    /// A tag that is in the ceiling only because the caller may release it passes on only once the
    /// caller holds it.
    pub(crate) fn accepts_from_callee(&self, endpoint: &Endpoint) -> Label {
        let answerable = (self.ceiling.secrecy()).intersection(self.receiver.accepts.secrecy());
        let secrecy = answerable.union(self.label.secrecy());
        let floor = self.ceiling.integrity().without(&self.endorse_inputs);
        match &endpoint.0 {
            Some(own) => Label::new(secrecy.union(own.secrecy()), floor.without(own.integrity())),
            None => Label::new(secrecy, floor),
        }
    }

    fn deeper(&self, attempt: Attempt) -> Decision<Cause> {
        self.require_not_init(attempt.clone())?;
        self.require(self.cause.depth < MAX_DEPTH, || Event::TooDeep(attempt))?;
        Ok(Cause {
            depth: self.cause.depth + 1,
            is_command: false,
            ..self.cause.clone()
        })
    }
}
