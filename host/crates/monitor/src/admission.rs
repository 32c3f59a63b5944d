//! Before a guest runs for a client: who the client is, and the request's label.

use std::net::IpAddr;
use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_policy::{Auth, Bindings, Domain, Placeholder, ProxyLogin, Reuse, Route};

use crate::event::{TurnedAway, Unfit};
use crate::permit::{Permit, Read, Reply};
use crate::state::{Audience, Receiver, Who, is_reader_of};
use crate::subject::{Monitor, Subject};

pub type Verdict<T = ()> = Result<T, Refusal>;

/// What a client that is turned away is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NeedsLogin,
    Forbidden,
}

/// A request whose client may be sent all that is in its label.
pub struct Admitted {
    pub(crate) label: Label,
    pub(crate) accepts: TagSet,
    bindings: Bindings,
    pub(crate) audience: Audience,
    /// The label of the confined page that made the request.
    pub(crate) page: Option<Label>,
    /// Stands for the client, so that each gets a fair share of the host.
    pub client_id: Option<u64>,
}

impl Admitted {
    pub fn label(&self) -> &Label {
        &self.label
    }

    pub fn bindings(&self) -> &Bindings {
        &self.bindings
    }

    pub fn user(&self) -> Option<&Arc<str>> {
        self.bindings.get(&Placeholder::User)
    }

    /// Whether its guest starts with a label at which it may change nothing.
    pub fn only_reads(&self, route: &Route) -> bool {
        route.is_overview || is_reader_of(&self.bindings, &self.label)
    }

    /// For an answer that holds no more than the request did, such as a static file.
    pub fn reply(&self) -> Permit<Reply> {
        Permit::new(&self.label, ())
    }

    /// The guest starts with this secrecy, so it may know the cookies that flow to it (rule 12).
    pub fn cookies_for(&self, domain: &Domain) -> Permit<Read> {
        let label = self.in_domain(domain);
        Permit::new(&label, ()).seeing(label)
    }

    pub(crate) fn in_domain(&self, domain: &Domain) -> Label {
        (self.label).adding(&domain.secrecy.as_allowance(&self.bindings))
    }
}

impl Monitor {
    /// Whether an identity header that came from `peer` is true.
    pub fn believes(&self, auth: &Auth, login: &ProxyLogin, peer: IpAddr) -> bool {
        let peer = peer.to_canonical();
        let is_proxy = login.proxies.iter().any(|range| range.contains(&peer));
        self.require(is_proxy, TurnedAway::NotAProxy(auth, login, peer))
            .is_ok()
    }

    /// Fixes the ceiling of an admitted request, or turns it away.
    pub fn activate(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        request: &Admitted,
    ) -> Verdict<Arc<Subject>> {
        let client = |accepts| Receiver::fixed(Who::Client(request.audience), accepts);
        let receiver = match request.audience {
            _ if route.one_way => Receiver::nobody(),
            Audience::PartOfPage => client(match &request.page {
                Some(page) => page.clone(),
                None => request.in_domain(domain).within(&request.accepts),
            }),
            _ => client(Label::secret(request.accepts.clone())),
        };
        let (accepts, mut cause) = (receiver.holds.clone(), self.cause(request.bindings.clone()));
        (cause.shows_user, cause.is_overview) = (route.needs_login, route.is_overview);
        if route.one_way || domain.reuse == Reuse::Singleton {
            self.require(!request.only_reads(route), TurnedAway::OnlyReads(route))?;
        }
        // What becomes of a one-way request must not show in its client's other requests.
        cause.client_id = request.client_id.filter(|_| !route.one_way);
        let refusal = refusal_of(&request.bindings);
        match self.start(domain, request.label.clone(), receiver, cause) {
            Ok(subject) => subject.introduce().map_err(|_| Refusal::Forbidden),
            Err(Unfit::NoValue(_)) => self.refuse(TurnedAway::MissingClaim(route), refusal),
            Err(Unfit::AboveSingleton(tags)) => {
                let why = TurnedAway::AboveSingleton(route, domain, tags);
                self.refuse(why, Refusal::Forbidden)
            }
            Err(Unfit::Unanswerable(label)) if let Some(page) = &request.page => {
                let why = TurnedAway::AbovePage(route, label.tags_in_the_way(page).families());
                self.refuse(why, Refusal::Forbidden)
            }
            Err(Unfit::Unanswerable(label)) => {
                let user = request.bindings.only_user();
                let why = TurnedAway::NotAccepted(route, label.secrecy().without(&accepts), &user);
                self.refuse(why, refusal)
            }
        }
    }

    /// Admits a stored one-way request as it would a new one, and starts it at the label that it had
    /// `reached`, since that it did not finish may be a secret. None if this policy would not let it
    /// get there.
    pub fn resume(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        bindings: Bindings,
        reached: &Label,
    ) -> Option<Arc<Subject>> {
        let mut request = self.label_request(route, bindings).ok()?;
        let as_new = self.activate(route, domain, &request).ok()?;
        if reached.flows_to(&as_new.label) {
            return Some(as_new);
        }
        // No policy names a tag that was made at run time.
        let made = reached.tags().filter(|tag| tag.is_made());
        let named = reached.waiving(&made.cloned().collect(), &TagSet::default());
        named.flows_to(&as_new.ceiling).then_some(())?;
        request.label = request.label.join(reached);
        self.activate(route, domain, &request).ok()
    }

    /// A request has its route's label. Its client must accept that secrecy, and vouch for that integrity.
    pub(crate) fn label_request(&self, route: &Route, mut bindings: Bindings) -> Verdict<Admitted> {
        let policy = &*self.policy;
        policy.bind_defaults(&mut bindings);
        if route.needs_login && policy.login_of(&bindings).is_none() {
            return self.refuse(TurnedAway::NoLogin(route), Refusal::NeedsLogin);
        }
        let has_role =
            route.roles.is_empty() || route.roles.iter().any(|role| policy.is_in(role, &bindings));
        self.require(has_role, TurnedAway::NotInRole(route, &bindings))?;
        let Some(label) = route.label(&bindings) else {
            return self.refuse(TurnedAway::MissingClaim(route), Refusal::Forbidden);
        };
        if !label.integrity().is_empty() {
            let tags = label.integrity().without(&policy.vouched_by(&bindings));
            self.require(
                tags.is_empty(),
                TurnedAway::NotVouched(route, tags, &bindings),
            )?;
        }
        let accepts = policy.accepted_by(&bindings);
        if !label.secrecy().is_subset(&accepts) {
            let tags = label.secrecy().without(&accepts);
            let why = match tags.iter().find_map(|tag| policy.share_of(tag)) {
                Some(share) => TurnedAway::NotShared(route, &share.location),
                None => TurnedAway::NotAccepted(route, tags.clone(), &bindings),
            };
            return self.refuse(why, refusal_of(&bindings));
        }
        Ok(Admitted {
            label,
            accepts,
            bindings,
            audience: Audience::Any,
            page: None,
            client_id: None,
        })
    }

    pub(crate) fn require(&self, holds: bool, why: TurnedAway<'_>) -> Verdict {
        match holds {
            true => Ok(()),
            false => self.refuse(why, Refusal::Forbidden),
        }
    }

    fn refuse<T>(&self, why: TurnedAway<'_>, refusal: Refusal) -> Verdict<T> {
        self.recorder.turn_away(why);
        Err(refusal)
    }
}

fn refusal_of(client: &Bindings) -> Refusal {
    (client.get(&Placeholder::User)).map_or(Refusal::NeedsLogin, |_| Refusal::Forbidden)
}
