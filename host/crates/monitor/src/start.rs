//! The label that an activation starts with, for a call, a command, `init` or the embedding program.

use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Domain, Reuse};

use crate::event::{Decision, Event, Unfit};
use crate::state::{Cause, LabelState, Receiver, Who};
use crate::subject::{Monitor, Subject};

impl Monitor {
    /// For a call from the embedding program, which is trusted to give the label.
    pub fn activate_for_program(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        sent: Label,
        accepts: TagSet,
        bindings: Bindings,
    ) -> Decision<Arc<Subject>> {
        let mut cause = self.cause(bindings);
        cause.given = sent.secrecy().union(sent.integrity()).union(&accepts);
        let receiver = Receiver::fixed(Who::Program, Label::secret(accepts.clone()));
        let refuse =
            |unfit| (self.activate_for_init(domain)).deny(Event::UnfitForProgram(unfit, accepts));
        let subject = self.start(domain, sent, receiver, cause).map_err(refuse)?;
        subject.introduce()
    }

    /// A command starts at the domain's own label, or where its last run ended, since that it ended
    /// at all may be a secret.
    pub fn activate_command(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        bindings: Bindings,
        last: Option<&Label>,
    ) -> Decision<Arc<Subject>> {
        let own = domain.own_label(&bindings);
        let sent = last.map_or_else(|| own.clone(), |last| last.join(&own));
        let mut cause = self.cause(bindings);
        cause.is_command = true;
        self.start_for_nobody(domain, sent, cause)
    }

    /// A scheduled run starts at the label of its member, and answers nobody.
    pub fn activate_scheduled(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        bindings: Bindings,
        member: Option<difc_label::Tag>,
    ) -> Decision<Arc<Subject>> {
        let member = member.map(TagSet::from).unwrap_or_default();
        let sent = domain.own_label(&bindings).adding(&member);
        self.start_for_nobody(domain, sent, self.cause(bindings))
    }

    fn start_for_nobody(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        sent: Label,
        cause: Cause,
    ) -> Decision<Arc<Subject>> {
        let unrecorded = || self.activate_for_init(domain).supposing();
        let refuse = |unfit| unrecorded().deny(Event::UnfitForProgram(unfit, TagSet::default()));
        let started = self.start(domain, sent, Receiver::nobody(), cause);
        started.map_err(refuse)?.introduce()
    }

    /// `init` has the part of the domain's label that every instance has, and no privilege.
    pub fn activate_for_init(self: &Arc<Self>, domain: &Arc<Domain>) -> Arc<Subject> {
        let label = domain.own_label(&Bindings::default());
        let mut state = LabelState::fixed(&self.policy, domain, label);
        (state.cause, state.is_init) = (self.cause(Bindings::default()), true);
        Arc::new(self.subject(state))
    }

    /// Rule 10. An activation starts at its sender's label joined with its domain's, and only if its
    /// receiver could take a reply from there. The subject has yet to be introduced.
    pub(crate) fn start(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        sent: Label,
        receiver: Receiver,
        cause: Cause,
    ) -> Result<Subject, Unfit> {
        let bindings = &cause.bindings;
        if let Some(placeholder) = domain.unfilled(bindings) {
            return Err(Unfit::NoValue(placeholder.clone()));
        }
        let start = starting_label(domain, &sent, bindings);
        if domain.reuse == Reuse::Singleton {
            let excess = start.tags_in_the_way(&domain.own_label(bindings));
            if !excess.is_empty() {
                return Err(Unfit::AboveSingleton(excess));
            }
        }
        let state = LabelState {
            privileges: domain.privileges(bindings),
            declassify_replies: domain.declassify_replies.as_allowance(bindings),
            endorse_inputs: domain.endorse_inputs.as_allowance(bindings),
            cause,
            receiver,
            sent,
            ..LabelState::fixed(&self.policy, domain, start)
        };
        if !state.start.flows_to(&state.receiver.accepts) {
            let shown = (state.start).waiving(&state.releasable(), &state.privileges.endorse);
            if !shown.flows_to(&state.receiver.accepts) {
                return Err(Unfit::Unanswerable(shown));
            }
        }
        Ok(self.subject(state))
    }

    pub(crate) fn cause(&self, bindings: Bindings) -> Cause {
        Cause {
            bindings,
            since: self.erasures.heard(),
            ..Cause::default()
        }
    }
}

impl Subject {
    /// A copy whose decisions change nothing, and are not recorded.
    pub fn supposing(&self) -> Self {
        let mut copy = self.clone();
        copy.is_supposed = true;
        copy
    }

    /// Starting is a rise too, so it is announced before the guest runs.
    pub(crate) fn introduce(self) -> Decision<Arc<Self>> {
        self.record_endorsement(&self.sent, None)?;
        self.announce().map(|()| Arc::new(self))
    }
}

pub(crate) fn starting_label(domain: &Domain, sent: &Label, bindings: &Bindings) -> Label {
    let own = domain.own_label(bindings);
    let endorse_inputs = domain.endorse_inputs.as_allowance(bindings);
    // `*` is no integrity that a label could have.
    let endorsed = match endorse_inputs.is_everything() {
        true => own.integrity(),
        false => &endorse_inputs,
    };
    let input = sent.waiving(&TagSet::default(), endorsed);
    // `init` may have read anything, so a domain that has one must name what it keeps.
    match domain.integrity.is_none() && domain.init.is_none() && domain.reuse != Reuse::Singleton {
        true => input.adding(own.secrecy()),
        false => input.join(&own),
    }
}
