//! One activation's way through a guest: get an instance, run it under its limits, keep it or not.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_monitor::{Subject, Turn};
use difc_resources::Changes;
use difc_wasi::{Activation, CheckpointRequest, Guest};
use tokio::sync::OwnedSemaphorePermit;

use crate::Connection;
use crate::backlog::Ticket;
use crate::domain::Running;
use crate::early_stop::EarlyStop;
use crate::failure::{self, Failure};
use crate::generation::{Core, Generation};
use crate::instance::Instance;
use crate::key::Key;
use crate::parties::Place;
use crate::seats::{Claim, Kept};
use crate::slots::{self, Room};
use crate::stored_request::StoredRequest;
use crate::work::{Cgi, Http, Work};

/// In place of no time limit.
const FOR_EVER: Duration = Duration::from_hours(100 * 365 * 24);
/// For a one-way request that found no room.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(100);

pub(crate) struct Job {
    generation: Arc<Generation>,
    domain: Arc<Running>,
    subject: Arc<Subject>,
    pub(crate) role: Role,
    /// It ends by then, whatever its own time limit is.
    pub(crate) deadline: Option<Instant>,
    pub(crate) changes: Changes,
}

/// What sets an activation apart from a plain call.
pub(crate) enum Role {
    Call,
    Request(Arc<Connection>),
    OneWay {
        stored: Arc<StoredRequest>,
        /// Its place in the backlog, until it runs. One that another host left has none.
        _ticket: Option<Ticket>,
    },
    Child {
        children: u32,
        /// The parent, if it starts from that one's checkpoint.
        original: Option<Arc<Subject>>,
    },
    Command,
}

impl Job {
    pub(crate) fn new(
        generation: Arc<Generation>,
        domain: Arc<Running>,
        subject: Arc<Subject>,
    ) -> Self {
        Self {
            generation,
            domain,
            subject,
            role: Role::Call,
            deadline: None,
            changes: Changes::default(),
        }
    }

    pub(crate) fn early_stop(&self) -> EarlyStop {
        EarlyStop {
            changes: self.changes.clone(),
            reuse: self.domain.policy.reuse,
        }
    }

    pub(crate) async fn run<W: Work>(self, work: W) -> Result<W::Output, Failure> {
        self.run_and_see(work, drop).await
    }

    /// Through the domain's handler, or else as a command.
    pub(crate) async fn answer(self, request: Http) -> Result<(), Failure> {
        match self.domain.entries.handler {
            Some(_) => self.run(request).await,
            // Boxed, or every request's future would carry room for it.
            None => Box::pin(self.run(Cgi(Some(request)))).await,
        }
    }

    /// `see` is shown the subject that the activation ended with, if it ran.
    pub(crate) async fn run_and_see<W: Work>(
        self,
        mut work: W,
        see: impl FnOnce(Arc<Subject>),
    ) -> Result<W::Output, Failure> {
        let core = self.generation.core.clone();
        let (place, _in_domain) = self.take_shares(&core).await?;
        let claim = self.key().map(|key| core.slots.seats.claim(key));
        let (mut instance, deadline) = self.prepare(claim.as_ref()).await?;
        instance.guest().pace = place.as_ref().map(|place| place.pace.clone());
        if let Some(place) = &place {
            place.follow(instance.guest().tracker(), &self.subject);
        }
        self.changes.follow(instance.guest().tracker());
        if let Role::OneWay { stored, .. } = &self.role {
            stored.follow(instance.guest().tracker(), deadline);
        }
        drop(self);

        let ending = {
            // Pinned here, or the timer would copy it.
            let running = pin!(async {
                work.prepare(instance.guest()).await?;
                instance.start_once().await?;
                work.perform(&mut instance).await
            });
            tokio::time::timeout_at(deadline.into(), running).await
        };
        let has_returned = matches!(ending, Ok(Ok(_)));
        let guest = instance.guest();
        let outcome = match ending {
            Ok(Ok(output)) => W::finish(guest, Some(output)),
            Ok(Err(error)) if failure::is_clean_exit(&error) => W::finish(guest, None),
            Ok(Err(error)) => Err(failure::trapped(guest, &error)),
            Err(_) => Err(failure::timed_out(&guest.subject())),
        };
        let seat = guest.end().zip(claim);
        see(guest.subject());
        if has_returned && !W::SPENDS_INSTANCE && put_away(instance, seat) {
            core.slots.park_surplus();
        }
        outcome
    }

    /// Its client's share of the host, and for a request its domain's.
    async fn take_shares<'a>(
        &self,
        core: &'a Core,
    ) -> Result<(Option<Place<'a>>, Option<OwnedSemaphorePermit>), Failure> {
        let (settings, is_request) = (
            &self.generation.policy.settings,
            matches!(self.role, Role::Request(_)),
        );
        let Some(party) = self.subject.cause.client_id else {
            return Ok((None, None));
        };
        let place = core
            .parties
            .place(
                party,
                (!is_request).then(|| self.subject.label()),
                settings.max_per_client,
                settings.queue_timeout,
            )
            .await;
        let place = place.ok_or_else(|| {
            failure::overloaded(
                &self.subject,
                "its client is using all of `max_per_client` in [server]",
            )
        })?;
        let Some(share) = self
            .generation
            .find(&self.domain.policy.name)
            .and_then(|member| member.share.as_ref())
            .filter(|_| is_request)
        else {
            return Ok((Some(place), None));
        };
        let in_domain = slots::acquire(share, 1, settings.queue_timeout).await;
        let in_domain = in_domain.ok_or_else(|| {
            failure::overloaded(
                &self.subject,
                "it is using three quarters of `max_instances` in [server]",
            )
        })?;
        Ok((Some(place), Some(in_domain)))
    }

    fn key(&self) -> Option<Key> {
        match &self.role {
            Role::Call | Role::OneWay { .. } => {
                Key::of_instance(self.domain.number, &self.subject, None)
            }
            Role::Request(connection) => connection.begin(&self.domain, &self.subject),
            Role::Child { .. } | Role::Command => None,
        }
    }

    /// The time limit starts once the waiting is over.
    async fn prepare(
        &self,
        claim: Option<&Claim<'_>>,
    ) -> Result<(Box<Instance>, Instant), Failure> {
        let (core, subject) = (&self.generation.core, &self.subject);
        if subject.is_erased() {
            return Err(failure::being_erased(subject));
        }
        let mut turn = None;
        if let Some(claim) = claim {
            let patience = match self.role {
                // Nobody waits for it, and the backlog is bounded.
                Role::OneWay { .. } => FOR_EVER,
                _ => self
                    .generation
                    .policy
                    .settings
                    .queue_timeout
                    .max(self.domain.policy.limits.timeout),
            };
            let waited = claim.turn(patience).await;
            let waited = waited.ok_or_else(|| {
                failure::overloaded(subject, "its one instance for this label stayed busy")
            })?;
            self.begin_one_way().await?;
            let kept = claim.take(&waited);
            turn = Some(Box::new(waited) as Turn);
            if let Some(mut instance) = kept {
                let activation = self.activation(turn);
                let deadline = activation.deadline;
                instance.guest().begin(activation);
                return Ok((instance, deadline));
            }
        }
        let room = self.room(claim.is_some()).await?;
        if claim.is_none() {
            self.begin_one_way().await?;
        }
        let activation = self.activation(turn);
        let deadline = activation.deadline;
        let mut instance = Instance::new(
            self.domain.clone(),
            Guest::new(core.services.clone(), activation),
            Some(room),
        );
        let woken = match &self.role {
            Role::Child { original, .. } => instance.wake_as_child(original.as_deref()),
            _ => instance.wake(claim.map(|claim| &claim.key)),
        };
        woken.map_err(|error| failure::trapped(instance.guest(), &error))?;
        Ok((instance, deadline))
    }

    async fn room(&self, is_kept: bool) -> Result<Room, Failure> {
        let slots = &self.generation.core.slots;
        loop {
            match (slots.room_for(&self.domain, is_kept).await, &self.role) {
                (Some(room), _) => return Ok(room),
                // It has been acknowledged, so it cannot be turned away.
                (None, Role::OneWay { .. }) => Box::pin(tokio::time::sleep(ASK_AGAIN_AFTER)).await,
                (None, _) => {
                    let why = "all of `max_instances` in [server] stayed busy";
                    return Err(failure::overloaded(&self.subject, why));
                }
            }
        }
    }

    async fn begin_one_way(&self) -> Result<(), Failure> {
        match &self.role {
            // Boxed, or every request's future would carry room for it.
            Role::OneWay { stored, .. } if !Box::pin(stored.begin()).await => {
                Err(Failure::Broken(None))
            }
            _ => Ok(()),
        }
    }

    fn activation(&self, turn: Option<Turn>) -> Activation {
        let limits = &self.domain.policy.limits;
        let timeout = match self.role {
            Role::Command if !limits.is_timeout_written => FOR_EVER,
            _ => limits.timeout,
        };
        let own = Instant::now() + timeout;
        Activation {
            subject: self.subject.clone(),
            deadline: self.deadline.map_or(own, |deadline| deadline.min(own)),
            turn,
            dispatcher: Some(self.generation.clone()),
            children: match self.role {
                Role::Child { children, .. } => children.min(limits.children),
                _ => limits.children,
            },
        }
    }
}

/// Rule 11. Returns whether the instance is kept live.
fn put_away(mut instance: Box<Instance>, seat: Option<(Turn, Claim<'_>)>) -> bool {
    let Some(permit) = instance.guest().subject().keep() else {
        return false;
    };
    if instance.guest().checkpoint == CheckpointRequest::Made {
        instance.guest().checkpoint = CheckpointRequest::NotMade;
        if instance.take_checkpoint(&permit, seat.as_ref().map(|(_, claim)| &claim.key)) {
            return false;
        }
    }
    let Some((turn, claim)) = seat else {
        return false;
    };
    let may_park = instance.domain().checkpoints.is_some();
    claim.keep(
        turn,
        Kept {
            instance,
            since: Instant::now(),
        },
        may_park,
    );
    true
}
