//! The label that an activation starts with, for a call, a command, `init` or the embedding program.

use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Domain, Placeholder, Reuse};

use crate::event::{Denied, Event, Unfit};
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
    ) -> Result<Arc<Subject>, Denied> {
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
    ) -> Result<Arc<Subject>, Denied> {
        let own = own_label(domain, &bindings);
        let sent = last.map_or_else(|| own.clone(), |last| last.join(&own));
        let mut cause = self.cause(bindings);
        cause.is_command = true;
        let event = |unfit| Event::UnfitForProgram(unfit, TagSet::default());
        let started = self.start(domain, sent, Receiver::nobody(), cause);
        let subject = started.map_err(|unfit| {
            self.activate_for_init(domain)
                .supposing()
                .deny(event(unfit))
        })?;
        subject.introduce()
    }

    /// `init` has the part of the domain's label that every instance has, and no privilege.
    pub fn activate_for_init(self: &Arc<Self>, domain: &Arc<Domain>) -> Arc<Subject> {
        let label = own_label(domain, &Bindings::default());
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
        let lacks_value =
            |name: &&Placeholder| **name != Placeholder::Groups && bindings.get(name).is_none();
        if let Some(placeholder) = domain.placeholders.iter().find(lacks_value) {
            return Err(Unfit::NoValue(placeholder.clone()));
        }
        let own = own_label(domain, bindings);
        let is_singleton = domain.reuse == Reuse::Singleton;
        let endorse_inputs = domain.endorse_inputs.as_allowance(bindings);
        // `*` is no integrity that a label could have.
        let endorsed = match endorse_inputs.is_everything() {
            true => own.integrity(),
            false => &endorse_inputs,
        };
        let input = sent.waiving(&TagSet::default(), endorsed);
        if is_singleton && !input.flows_to(&own) {
            return Err(Unfit::AboveSingleton(input.tags_in_the_way(&own)));
        }
        // `init` may have read anything, so a domain that has one must name what it keeps.
        let start = match domain.integrity.is_none() && domain.init.is_none() && !is_singleton {
            true => Label::new(
                input.secrecy().union(own.secrecy()),
                input.integrity().clone(),
            ),
            false => input.join(&own),
        };
        let state = LabelState {
            privileges: domain.privileges(bindings),
            declassify_replies: domain.declassify_replies.as_allowance(bindings),
            endorse_inputs,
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
    pub(crate) fn introduce(self) -> Result<Arc<Self>, Denied> {
        self.record_endorsement(&self.sent, None)?;
        self.announce().map(|()| Arc::new(self))
    }
}

/// Leaves out each tag whose placeholder has no value.
fn own_label(domain: &Domain, bindings: &Bindings) -> Label {
    let integrity = (domain.integrity.as_ref()).map(|tags| tags.as_allowance(bindings));
    let secrecy = domain.secrecy.as_allowance(bindings);
    Label::new(secrecy, integrity.unwrap_or_default())
}
