//! Before a guest runs: who the client is, the request's label, and the ceiling (rule 6).

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::permit::{Denied, Permit, Reply};
use super::report::Report;
use super::subject::{Audience, Cause, Receiver, Subject, Who};
use super::{Monitor, explain};
use crate::label::{Label, Privileges, TagSet, names};
use crate::policy::{
    Auth, AuthKind, Bindings, Domain, Placeholder, Policy, ProxyLogin, Reuse, Role, Route,
};

/// What is fixed for an activation before its domain is looked at.
pub(super) struct Terms {
    pub(super) sent: Label,
    pub(super) receiver: Receiver,
    pub(super) cause: Cause,
}

/// Why a domain cannot run on some terms.
pub(super) enum Unfit {
    NoValue(Placeholder),
    AboveSingleton(TagSet),
    /// The receiver would have to take this label from the start.
    Unanswerable(Label),
}

/// Why a client is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    NeedsLogin,
    Forbidden,
}

/// A request whose client may be sent all that is in its label.
pub(crate) struct Admitted {
    pub(super) label: Label,
    pub(super) accepts: TagSet,
    pub(super) bindings: Bindings,
    pub(super) audience: Audience,
    pub(super) party: Option<u64>,
    /// What it last started as. A subject never changes, so equal requests can share one.
    subject: Mutex<Option<Arc<Subject>>>,
}

impl Admitted {
    pub(crate) fn label(&self) -> &Label {
        &self.label
    }

    pub(crate) fn bindings(&self) -> &Bindings {
        &self.bindings
    }

    /// For an answer that holds no more than the request did, such as a static file.
    pub(crate) fn reply(&self) -> Permit<Reply> {
        Permit::at(&self.label)
    }

    pub(crate) fn user(&self) -> Option<&Arc<str>> {
        self.bindings.get(&Placeholder::User)
    }

    fn refusal(&self) -> Refusal {
        match self.user() {
            Some(_) => Refusal::Forbidden,
            None => Refusal::NeedsLogin,
        }
    }
}

impl Monitor {
    /// Whether an identity header that came from `peer` is true.
    pub(crate) fn believes(&self, auth: &Auth, login: &ProxyLogin, peer: IpAddr) -> bool {
        let peer = peer.to_canonical();
        let is_proxy = login.proxies.iter().any(|range| range.contains(&peer));
        if !is_proxy {
            self.record(explain::stranger(&self.policy, auth, login, peer));
        }
        is_proxy
    }

    /// `bindings` already has the defaults of the policy's variables.
    pub(super) fn admit(&self, route: &Route, bindings: Bindings) -> Result<Admitted, Refusal> {
        let policy = &*self.policy;
        let mut accepts = policy.settings.anonymous_accepts.as_allowance(&bindings);
        let mut vouches = TagSet::default();
        let is_member = |role: &&Arc<Role>| is_in(policy, role, &bindings);
        match (&policy.auth, bindings.get(&Placeholder::User)) {
            (Some(auth), Some(_)) => {
                let roles = policy.roles.iter().filter(is_member);
                let lists = roles.map(|role| (&role.accepts, &role.vouches));
                for (accepted, vouched) in lists.chain([(&auth.accepts, &auth.vouches)]) {
                    accepts = accepts.union(&accepted.as_allowance(&bindings));
                    if !route.integrity.is_empty() {
                        vouches = vouches.union(&vouched.as_allowance(&bindings));
                    }
                }
            }
            _ if route.needs_login => {
                self.record(explain::no_login(policy, route));
                return Err(Refusal::NeedsLogin);
            }
            _ => {}
        }
        if !route.roles.is_empty() && !route.roles.iter().any(|role| is_member(&role)) {
            self.record(explain::not_in_role(policy, route, &bindings));
            return Err(Refusal::Forbidden);
        }
        let Some((secrecy, integrity)) = route
            .secrecy
            .as_label(&bindings)
            .zip(route.integrity.as_label(&bindings))
        else {
            self.record(explain::missing_claim(route));
            return Err(Refusal::Forbidden);
        };
        if !integrity.is_subset(&vouches) {
            self.record(explain::not_vouched(
                route,
                integrity.without(&vouches),
                &bindings,
            ));
            return Err(Refusal::Forbidden);
        }
        let request = Admitted {
            label: Label::new(secrecy, integrity),
            accepts,
            bindings,
            audience: Audience::Any,
            party: None,
            subject: Mutex::default(),
        };
        self.require_accepted(route, &request, request.label.secrecy(), &request.accepts)?;
        Ok(request)
    }

    /// Starting is a rise too, so it is checked here, before the guest runs.
    pub(crate) fn activate(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        request: &Admitted,
    ) -> Result<Arc<Subject>, Refusal> {
        let is_current = |subject: &Arc<Subject>| {
            Arc::ptr_eq(&subject.domain, domain) && subject.cause.since == self.erasures.heard()
        };
        let known = request.subject.lock().clone().filter(is_current);
        let subject = match known {
            Some(subject) => subject,
            None => {
                let subject = Arc::new(self.subject_for(route, domain, request)?);
                request.subject.lock().insert(subject).clone()
            }
        };
        subject.introduce().map_err(|_| Refusal::Forbidden)?;
        Ok(subject)
    }

    fn subject_for(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        request: &Admitted,
    ) -> Result<Subject, Refusal> {
        let (policy, refusal) = (&*self.policy, request.refusal());
        let client = |accepts| Receiver::fixed(Who::Client(request.audience), accepts);
        let receiver = match request.audience {
            _ if route.one_way => Receiver::nobody(),
            Audience::PartOfPage => {
                let own = request
                    .label
                    .secrecy()
                    .union(&domain.secrecy.as_allowance(&request.bindings));
                client(Label::new(
                    own.intersection(&request.accepts),
                    request.label.integrity().clone(),
                ))
            }
            _ => client(Label::secret(request.accepts.clone())),
        };
        let accepts = receiver.holds.clone();
        let cause = Cause {
            bindings: request.bindings.clone(),
            shows_user: route.needs_login,
            // What becomes of a one-way request must not show in its client's other requests.
            party: request.party.filter(|_| !route.one_way),
            ..self.cause()
        };
        let (record, refusal) = match self.start_subject(
            domain,
            Terms {
                sent: request.label.clone(),
                receiver,
                cause,
            },
        ) {
            Ok(subject) => return Ok(subject),
            Err(Unfit::NoValue(_)) => (explain::missing_claim(route), refusal),
            Err(Unfit::AboveSingleton(tags)) => (
                explain::above_singleton(policy, route, domain, tags),
                Refusal::Forbidden,
            ),
            Err(Unfit::Unanswerable(label)) => {
                let mut client = Bindings::default();
                if let Some(user) = request.user() {
                    client.bind(Placeholder::User, user.clone());
                }
                (
                    explain::not_accepted(
                        policy,
                        route,
                        label.secrecy().without(&accepts),
                        &client,
                    ),
                    refusal,
                )
            }
        };
        self.record(record);
        Err(refusal)
    }

    /// For a call from the embedding program, which is trusted to give the label.
    pub(crate) fn activate_for_program(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        sent: Label,
        accepts: TagSet,
        bindings: Bindings,
    ) -> Result<Arc<Subject>, Report> {
        let cause = Cause {
            bindings,
            given: sent.secrecy().union(sent.integrity()).union(&accepts),
            ..self.cause()
        };
        let receiver = Receiver::fixed(Who::Program, Label::secret(accepts.clone()));
        let subject = self
            .start_subject(
                domain,
                Terms {
                    sent,
                    receiver,
                    cause,
                },
            )
            .map_err(|unfit| {
                let record = explain::program_refused(&self.policy, domain, unfit, &accepts);
                self.record(record.clone());
                Report(Box::new(record))
            })?;
        subject.introduce().map_err(Denied::into_report)?;
        Ok(Arc::new(subject))
    }

    /// For a command. It starts at the domain's own label, or where its last run ended, since
    /// that it ended at all may be a secret.
    pub(crate) fn activate_command(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        bindings: Bindings,
        last: Option<&Label>,
    ) -> Result<Arc<Subject>, Report> {
        let own = own_label(domain, &bindings);
        let terms = Terms {
            sent: last.map_or_else(|| own.clone(), |last| last.join(&own)),
            receiver: Receiver::nobody(),
            cause: Cause {
                bindings,
                is_command: true,
                ..self.cause()
            },
        };
        let subject = self.start_subject(domain, terms).map_err(|unfit| {
            Report(Box::new(explain::program_refused(
                &self.policy,
                domain,
                unfit,
                &TagSet::default(),
            )))
        })?;
        subject.introduce().map_err(Denied::into_report)?;
        Ok(Arc::new(subject))
    }

    /// For `init`: the part of the domain's label that every instance has, and no privilege.
    pub(crate) fn activate_for_init(self: &Arc<Self>, domain: &Arc<Domain>) -> Arc<Subject> {
        let label = own_label(domain, &Bindings::default());
        Arc::new(Subject {
            monitor: self.clone(),
            domain: domain.clone(),
            cause: self.cause(),
            receiver: Receiver::fixed(Who::Nobody, label.clone()),
            privileges: Privileges::default(),
            gained: None,
            declassify_replies: TagSet::default(),
            endorse_inputs: TagSet::default(),
            sent: label.clone(),
            start: label.clone(),
            ceiling: label.clone(),
            label,
            has_changed: false,
            is_init: true,
            is_supposed: false,
        })
    }

    /// Rules 6 and 10. The subject has yet to be announced.
    pub(super) fn start_subject(
        self: &Arc<Self>,
        domain: &Arc<Domain>,
        terms: Terms,
    ) -> Result<Subject, Unfit> {
        let Terms {
            sent,
            receiver,
            cause,
        } = terms;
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
            return Err(Unfit::AboveSingleton(explain::in_the_way(&input, &own)));
        }
        // `init` may have read anything, so a domain that has one must name what it keeps.
        let start = match domain.integrity.is_none() && domain.init.is_none() && !is_singleton {
            true => Label::new(
                input.secrecy().union(own.secrecy()),
                input.integrity().clone(),
            ),
            false => input.join(&own),
        };
        let subject = Subject {
            monitor: self.clone(),
            domain: domain.clone(),
            privileges: domain.privileges(bindings),
            gained: None,
            declassify_replies: domain.declassify_replies.as_allowance(bindings),
            endorse_inputs,
            label: start.clone(),
            ceiling: Label::default(),
            has_changed: false,
            is_init: false,
            is_supposed: false,
            cause,
            receiver,
            sent,
            start,
        };
        if !subject.start.flows_to(&subject.receiver.accepts) {
            let shown = subject
                .start
                .waiving(&subject.releasable(), &subject.privileges.endorse);
            if !shown.flows_to(&subject.receiver.accepts) {
                return Err(Unfit::Unanswerable(shown));
            }
        }
        Ok(subject.bounded())
    }

    fn cause(&self) -> Cause {
        Cause {
            since: self.erasures.heard(),
            ..Cause::default()
        }
    }

    fn require_accepted(
        &self,
        route: &Route,
        request: &Admitted,
        secrecy: &TagSet,
        accepted: &TagSet,
    ) -> Result<(), Refusal> {
        if secrecy.is_subset(accepted) {
            return Ok(());
        }
        let tags = secrecy.without(accepted);
        self.record(explain::not_accepted(
            &self.policy,
            route,
            tags,
            &request.bindings,
        ));
        Err(request.refusal())
    }
}

/// Leaves out each tag whose placeholder has no value.
fn own_label(domain: &Domain, bindings: &Bindings) -> Label {
    let integrity = domain
        .integrity
        .as_ref()
        .map(|tags| tags.as_allowance(bindings));
    Label::new(
        domain.secrecy.as_allowance(bindings),
        integrity.unwrap_or_default(),
    )
}

fn is_in(policy: &Policy, role: &Role, client: &Bindings) -> bool {
    let listed = |names: &[String], placeholder| {
        (client.all(placeholder)).any(|held| names.iter().any(|name| **name == **held))
    };
    let kind = policy.auth.as_ref().map(|auth| &auth.kind);
    let has_accounts = matches!(kind, Some(AuthKind::Accounts { .. }));
    // No two accounts have one key, so a name in any case can only mean this one.
    let lists_account = |user: &Arc<str>| {
        let key = user.to_lowercase();
        role.users.iter().any(|name| names::fold(name) == key)
    };
    listed(&role.users, &Placeholder::User)
        || listed(&role.groups, &Placeholder::Groups)
        || (has_accounts && client.get(&Placeholder::User).is_some_and(lists_account))
}
