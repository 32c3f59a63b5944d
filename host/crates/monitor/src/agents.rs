//! An agent's calls: which tools it may call, with which arguments, and what its user may waive.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use difc_label::{Label, TagSet};
use difc_policy::{Bindings, Domain, Mcp, Tags, Tool, Vouched, links_in};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::{Conversation, MAX_LOOKED_UP, Memory};
use crate::event::{Event, Obstacle, Release, Report, TurnedAway, Unfit, Unvouched};
use crate::link::{Activity, Caller, Link};
use crate::object::Endpoint;
use crate::permit::{CallTool, Permit, Reply};
use crate::state::{Receiver, Who, is_reader_of};
use crate::subject::{Monitor, Subject};

/// What the policy gives one user's agent.
#[derive(Clone)]
pub struct Agent {
    monitor: Arc<Monitor>,
    user: Bindings,
    start: Label,
    accepts: TagSet,
    /// The secrecy that its user may release, and the integrity that its user may give.
    waivable: Label,
    since: i64,
}

/// The monitor refused, and has recorded why.
pub struct Stopped {
    pub obstacles: Vec<Obstacle>,
    /// What the user could agree to, so that the call would go on.
    pub waiver: Option<Waiver>,
}

/// What a user overlooks for one call.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    /// The call goes without this secrecy.
    pub dropped: TagSet,
    /// The tool accepts this secrecy, and may give it to recipients who are new to it.
    pub spread: TagSet,
    pub endorsed: TagSet,
}

/// Stands in for the agent as a guest's caller.
struct Listener<F>(Label, F);

impl Monitor {
    /// With a login, an agent has no more than its user. With none, its user is the operator. None if
    /// a conversation could not start.
    pub fn admit_agent(self: &Arc<Self>, mcp: &Mcp, user: Bindings) -> Option<Agent> {
        let (policy, all) = (&self.policy, TagSet::everything);
        let (accepted, owned, vouched) = match &policy.auth {
            None => (all(), all(), all()),
            Some(_) => (
                policy.login_of(&user).map(|_| policy.accepted_by(&user))?,
                (user.rights()).map_or_else(TagSet::default, |rights| rights.owned.clone()),
                policy.vouched_by(&user),
            ),
        };
        let accepts = mcp.accepts.as_allowance(&user).intersection(&accepted);
        let secrecy = mcp
            .secrecy
            .as_label(&user)
            .filter(|own| own.is_subset(&accepts))?;
        Some(Agent {
            start: Label::new(
                secrecy,
                mcp.integrity.as_allowance(&user).intersection(&vouched),
            ),
            waivable: Some(Label::new(owned, vouched))
                .filter(|_| mcp.asks)
                .unwrap_or_default(),
            since: self.erasures.heard(),
            monitor: self.clone(),
            accepts,
            user,
        })
    }
}

impl Agent {
    pub fn user(&self) -> &Bindings {
        &self.user
    }

    /// The label of a new conversation.
    pub fn start(&self) -> &Label {
        &self.start
    }

    /// Whether the agent, and so its user, may still see what has `label`.
    pub fn may_be_shown(&self, label: &Label) -> bool {
        label.secrecy().is_subset(&self.accepts)
    }

    /// Rule 19. A call has the label of all that the agent has been told. Its tool must accept that
    /// secrecy, for the call's recipients, and get the integrity that it requires, from the agent or
    /// from the arguments that steer it. `heard` is what the tool's server may repeat.
    pub fn call(
        &self,
        Conversation { label, memory }: &Conversation,
        (tool, arguments): (&Tool, &Value),
        heard: &TagSet,
        agreed: &Waiver,
    ) -> Result<Permit<CallTool>, Stopped> {
        let stop = |obstacles, waiver| self.stop((tool, arguments), label, obstacles, waiver);
        let required = self.answerable(tool, label, heard).and_then(|_| {
            let changes = tool.is_of_server && is_reader_of(&self.user, label);
            (!changes).then_some(()).ok_or(Obstacle::OnlyReads)?;
            tool.requires.as_label(&self.user).ok_or(Obstacle::NoValue)
        });
        let required = required.map_err(|obstacle| stop(vec![obstacle], None))?;
        let sent = label.waiving(&agreed.dropped, &agreed.endorsed);
        let (mut obstacles, mut needed) = (Vec::new(), agreed.clone());

        let accepts = tool
            .accepts
            .as_ref()
            .map(|own| own.as_allowance(&self.user));
        let unaccepted = sent
            .secrecy()
            .without(&accepts.unwrap_or_else(TagSet::everything));
        let held = sent.secrecy().without(&unaccepted).without(&agreed.spread);
        if !unaccepted.is_empty() {
            needed.dropped = needed.dropped.union(&unaccepted);
            obstacles.push(Obstacle::Unaccepted(unaccepted));
        }
        let is_new_to = |to: &&Vouched| {
            let is_let_in = |own: &str| memory.may_read(own) || self.vouches(memory, own, to);
            !all(to.field.given_in(arguments), is_let_in)
        };
        if let Some(to) = tool.to.iter().find(is_new_to).filter(|_| !held.is_empty()) {
            needed.spread = needed.spread.union(&held);
            obstacles.push(Obstacle::Recipient(to.field.written.clone(), held));
        }
        let lacking = required.without(sent.integrity());
        if !lacking.is_empty()
            && let Some(unvouched) = self.unvouched(memory, tool, arguments)
        {
            needed.endorsed = needed.endorsed.union(&lacking);
            obstacles.push(Obstacle::Untrusted(lacking.clone(), unvouched));
        }
        if !obstacles.is_empty() {
            return Err(stop(obstacles, Some(needed)));
        }
        if !lacking.is_empty() {
            let recorded =
                (self.monitor.recorder).commit(Release::Steered(tool, lacking.families()));
            recorded.map_err(|cause| stop(vec![Obstacle::Unrecorded(cause)], None))?;
        }
        Ok(Permit::new(&sent.waiving(&TagSet::default(), &lacking), ()))
    }

    /// The guest of a component's tool, and the link that follows its label. `on_denial` hears
    /// what the guest is refused.
    pub fn start_guest(
        &self,
        permit: &Permit<CallTool>,
        (tool, domain, usable): (&Tool, &Arc<Domain>, &Tags),
        client_id: Option<u64>,
        on_denial: impl Fn(&Report) + Send + Sync + 'static,
    ) -> Result<(Arc<Subject>, Arc<Link>), Stopped> {
        // Integrity hides a shared store's other entries, so the guest gets only what it has a use for.
        let kept = (permit.label().integrity()).intersection(&usable.as_allowance(&self.user));
        let sent = &Label::new(permit.label().secrecy().clone(), kept);
        let stop = |obstacle| self.stop((tool, &Value::Null), sent, vec![obstacle], None);
        let receiver = Receiver {
            who: Who::Agent,
            accepts: Label::secret(self.accepts.clone()),
            holds: sent.secrecy().clone(),
        };
        let mut cause = self.monitor.cause(self.user.clone());
        (cause.client_id, cause.shows_user) = (client_id, true);
        let guest = self.monitor.start(domain, sent.clone(), receiver, cause);
        let mut guest = guest.map_err(|unfit| match unfit {
            Unfit::NoValue(_) => stop(Obstacle::NoValue),
            Unfit::AboveSingleton(tags) => stop(Obstacle::AboveSingleton(tags)),
            Unfit::Unanswerable(own) => {
                stop(Obstacle::Unanswerable(own.secrecy().without(&self.accepts)))
            }
        })?;
        // The integrity is the agent's own, and the agent loses it with the guest.
        if domain.integrity.is_none() {
            guest = guest.changed(|own| {
                own.privileges.demote = own.privileges.demote.union(sent.integrity())
            });
        }
        let listener = Box::new(Listener(sent.clone(), on_denial));
        let link = Arc::new(Link::new(listener, Endpoint::default(), sent));
        guest.caller = Some(link.clone());
        let unrecorded = |_| stop(Obstacle::Unrecorded("its guest's privilege".to_owned()));
        Ok((guest.introduce().map_err(unrecorded)?, link))
    }

    /// The permit has the label of a result or an error. `made_at` is that of the guest that made it,
    /// or for a server, the agent's integrity.
    pub fn reply(
        &self,
        tool: &Tool,
        made_at: &Label,
        heard: &TagSet,
    ) -> Result<Permit<Reply>, Stopped> {
        let label = self.answerable(tool, made_at, heard);
        let label =
            label.map_err(|own| self.stop((tool, &Value::Null), &self.start, vec![own], None))?;
        Ok(Permit::new(&label, ()))
    }

    /// `agreed`, and whatever more the user must agree to if a guest is to do what `denial` refused it.
    /// None unless the label of the call was all that stood in the way.
    pub fn waiver_for(&self, denial: &Report, agreed: &Waiver) -> Option<Waiver> {
        let guest = &denial.state;
        let (dropped, endorsed) = match &*denial.event {
            Event::PeerRefuses(peer) => (guest.refused_by(peer), guest.lacking_for(peer)),
            Event::FunctionRefuses(function) => (
                (guest.label.secrecy()).without(&function.accepts.as_allowance(&self.user)),
                guest.lacking(&function.requires, &guest.label),
            ),
            Event::WriteDown(_, from, to) => (
                from.secrecy().without(to.secrecy()),
                to.integrity().without(from.integrity()),
            ),
            _ => return None,
        };
        let is_the_calls = dropped.is_subset(guest.sent.secrecy())
            && endorsed.intersection(guest.sent.integrity()).is_empty();
        let waiver = Waiver {
            dropped: agreed.dropped.union(&dropped),
            spread: agreed.spread.clone(),
            endorsed: agreed.endorsed.union(&endorsed),
        };
        Some(waiver).filter(|own| is_the_calls && own != agreed && self.may_waive(own))
    }

    /// The user has seen a call, and allows it. That is on disk if this succeeds.
    pub fn agree(&self, name: &str, tool: &Tool, waiver: &Waiver) -> Result<(), Obstacle> {
        let tags = waiver.dropped.union(&waiver.spread).union(&waiver.endorsed);
        (self.may_waive(waiver).then_some(())).ok_or_else(|| Obstacle::Unaccepted(tags.clone()))?;
        self.record(name, Some(tool), &tags)
    }

    /// The user says that the agent has forgotten a conversation that had `label`.
    pub fn reset(&self, name: &str, label: &Label) -> Result<(), Obstacle> {
        match label.tags_in_the_way(&self.start) {
            tags if tags.is_empty() => Ok(()),
            tags => self.record(name, None, &tags),
        }
    }

    fn record(&self, name: &str, tool: Option<&Tool>, tags: &TagSet) -> Result<(), Obstacle> {
        let release = Release::ByAgentsUser(&self.user, name, tool, tags.families());
        (self.monitor.recorder.commit(release)).map_err(Obstacle::Unrecorded)
    }

    fn answerable(&self, tool: &Tool, made_at: &Label, heard: &TagSet) -> Result<Label, Obstacle> {
        let own = tool
            .response_secrecy
            .as_label(&self.user)
            .ok_or(Obstacle::NoValue)?;
        let label = made_at.join(&Label::new(
            own,
            tool.response_integrity.as_allowance(&self.user),
        ));
        if !self.may_be_shown(&label) {
            return Err(Obstacle::Unanswerable(
                label.secrecy().without(&self.accepts),
            ));
        } else if !heard.is_subset(&self.accepts) {
            return Err(Obstacle::Repeated(heard.without(&self.accepts).families()));
        }
        let is_erased = self.monitor.erasures.forbid(&label, self.since);
        (!is_erased)
            .then(|| label.adding(heard))
            .ok_or(Obstacle::Erased)
    }

    /// None if the arguments make up for the agent's lack of integrity.
    fn unvouched(&self, memory: &Memory, tool: &Tool, arguments: &Value) -> Option<Unvouched> {
        let mut is_steered = false;
        for steers in &tool.steers {
            let values = steers.field.given_in(arguments);
            is_steered |= !values.is_empty();
            if !all(values, |own| self.vouches(memory, own, steers)) {
                return Some(Unvouched::Argument(steers.field.written.clone()));
            }
        }
        let is_vouched = |link: &str| {
            tool.steers
                .iter()
                .any(|own| self.vouches(memory, link, own))
        };
        match is_steered {
            true => (!all(links_in(arguments), is_vouched)).then_some(Unvouched::Link),
            false => Some(Unvouched::Call),
        }
    }

    fn vouches(&self, memory: &Memory, value: &str, by: &Vouched) -> bool {
        memory.vouches(
            value,
            &by.tags.as_allowance(&self.user),
            self.start.integrity(),
        )
    }

    fn may_waive(&self, waiver: &Waiver) -> bool {
        (waiver.dropped.union(&waiver.spread)).is_subset(self.waivable.secrecy())
            && waiver.endorsed.is_subset(self.waivable.integrity())
    }

    fn stop(
        &self,
        (tool, arguments): (&Tool, &Value),
        label: &Label,
        obstacles: Vec<Obstacle>,
        waiver: Option<Waiver>,
    ) -> Stopped {
        let text = Some(arguments)
            .filter(|own| !own.is_null())
            .map(Value::to_string);
        for obstacle in &obstacles {
            let text = text.as_deref().unwrap_or_default();
            (self.monitor.recorder)
                .turn_away(TurnedAway::Agent(tool, obstacle, label, &self.user, text));
        }
        let waiver = waiver.filter(|waiver| self.may_waive(waiver));
        Stopped { obstacles, waiver }
    }
}

impl<F: Fn(&Report) + Send + Sync> Caller for Listener<F> {
    fn label(&self) -> Option<Label> {
        Some(self.0.clone())
    }

    /// The agent is told nothing until the call has ended.
    fn rise_to(&self, _: &Label, _: &AtomicBool) {}

    fn note(&self, _: Activity) {}

    fn note_denial(&self, report: &Report) {
        self.1(report);
    }
}

/// False also if there are too many to look up.
fn all(values: Vec<String>, holds: impl Fn(&str) -> bool) -> bool {
    let values = BTreeSet::from_iter(values);
    values.len() <= MAX_LOOKED_UP && values.iter().all(|own| holds(own))
}
