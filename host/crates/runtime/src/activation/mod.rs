//! Runs one activation: waits for its limits, gets an instance, runs it, and keeps it or not.

mod calls;
mod commands;
mod early_stop;
mod invocation;
mod overlap;
mod reply;
mod stored_request;
mod time_limit;

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_monitor::{Subject, Turn};
use difc_resources::host_memory::MemoryShare;
use difc_resources::{Streaming, WorkBegun};
use difc_wasi::{Activation, Guest};
use tokio::sync::OwnedSemaphorePermit;

use crate::deployment::{BacklogEntry, ClientSlot, Connection, Deployment, SharedState};
use crate::instance::{
    Failure, Instance, KeptInstance, Key, PoolSlots, ReadyDomain, Reservation, failure, pool,
};

pub use commands::CommandExit;
use early_stop::EarlyStop;
pub(crate) use early_stop::{Detachable, stop_unless};
use invocation::{CgiRequest, Invocation};
pub(crate) use invocation::{CommandRun, HttpRequest, TypedCall};
use overlap::AsyncRequest;
pub(crate) use overlap::Lobby;
pub(crate) use stored_request::StoredRequest;
use time_limit::TimeLimit;

/// In place of no time limit.
const FOR_EVER: Duration = Duration::from_hours(100 * 365 * 24);
/// How long a one-way request that found no free slot waits before it tries again.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// An activation that has not begun.
pub(crate) struct Job {
    deployment: Arc<Deployment>,
    domain: Arc<ReadyDomain>,
    subject: Arc<Subject>,
    pub(crate) role: Role,
    /// The caller's or parent's deadline, which holds whatever the domain's own time limit is.
    deadline: Option<Instant>,
    pub(crate) changes: WorkBegun,
    /// None unless a client may be sent a stream of events.
    streaming: Option<Streaming>,
}

/// What started an activation.
pub(crate) enum Role {
    /// A typed call, or a request from another domain.
    Plain,
    Request(Arc<Connection>),
    OneWay {
        /// Its index among the policy's routes.
        route: usize,
        stored: Arc<StoredRequest>,
        /// Held until the request runs. A request that another host left has none.
        _backlog_entry: Option<BacklogEntry>,
    },
    Child {
        children: u32,
        /// The parent, if the child starts from its checkpoint.
        original: Option<Arc<Subject>>,
    },
    Command,
}

impl Job {
    pub(crate) fn new(
        deployment: Arc<Deployment>,
        domain: Arc<ReadyDomain>,
        subject: Arc<Subject>,
    ) -> Self {
        Self {
            deployment,
            domain,
            subject,
            role: Role::Plain,
            deadline: None,
            changes: WorkBegun::default(),
            streaming: None,
        }
    }

    pub(crate) fn until(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    pub(crate) fn early_stop(&self) -> EarlyStop {
        EarlyStop {
            changes: self.changes.clone(),
            reuse: self.domain.policy.reuse,
        }
    }

    pub(crate) async fn run<I: Invocation>(self, invocation: I) -> Result<I::Output, Failure> {
        self.run_then(invocation, drop).await
    }

    /// Answers through the domain's HTTP handler, or else runs it as a CGI command.
    pub(crate) async fn answer(self, request: HttpRequest) -> Result<(), Failure> {
        match self.domain.compiled.entries.handler {
            // Boxed, or every request's future would carry room for these.
            Some(_) if self.domain.compiled.entries.has_async_handler => {
                let request = AsyncRequest::new(request, self.subject.clone());
                Box::pin(self.run(request)).await
            }
            Some(_) => self.run(request).await,
            None => Box::pin(self.run(CgiRequest(Some(request)))).await,
        }
    }

    /// `on_end` gets the subject that the activation ended with, if it ran.
    pub(crate) async fn run_then<I: Invocation>(
        self,
        mut invocation: I,
        on_end: impl FnOnce(Arc<Subject>),
    ) -> Result<I::Output, Failure> {
        let shared = self.deployment.shared.clone();
        let (client_slot, _domain_slot) = self.acquire_limits(&shared).await?;
        let reservation = self.key().map(|key| shared.pool.kept.reserve(key));
        let (mut instance, deadline) = {
            let instance = self.instance(reservation.as_ref());
            match invocation.wait(&self, reservation.as_ref(), instance).await {
                ControlFlow::Continue(instance) => instance?,
                ControlFlow::Break(outcome) => return outcome,
            }
        };
        instance.guest().pace = client_slot.as_ref().map(|slot| slot.cores.clone());
        if let Some(client_slot) = &client_slot {
            client_slot.release_on_relabel(instance.guest().tracker(), &self.subject);
        }
        self.changes.follow(instance.guest().tracker());
        if let Role::OneWay { stored, .. } = &self.role {
            stored.follow(instance.guest().tracker(), deadline);
        }
        instance.guest().streaming = self.streaming.clone();
        let limit = TimeLimit {
            deadline,
            overlapping: invocation.deadlines(),
            streaming: self.streaming.clone(),
            timeout: self.domain.policy.limits.timeout,
        };
        drop(self);

        let ending = {
            // Pinned here, or the timer would copy it.
            let running = pin!(async {
                invocation.prepare(instance.guest()).await?;
                instance.start_once().await?;
                let output = invocation.perform(&mut instance).await?;
                if !I::SPENDS_INSTANCE {
                    instance.finish_tasks().await?;
                }
                Ok(output)
            });
            limit.run(running).await
        };
        let has_returned = matches!(ending, Some(Ok(_)));
        let guest = instance.guest();
        let outcome = match ending {
            Some(Ok(output)) => I::finish(guest, Some(output)),
            Some(Err(error)) if failure::is_clean_exit(&error) => I::finish(guest, None),
            Some(Err(error)) => Err(failure::trapped(guest, &error)),
            None => Err(failure::timed_out(&guest.subject())),
        };
        let reserved = guest.end().zip(reservation);
        on_end(guest.subject());
        if has_returned && !I::SPENDS_INSTANCE && keep(instance, reserved) {
            shared.pool.park_surplus();
        }
        outcome
    }

    /// Waits for `max_per_client`, and for a request also for its domain's limit.
    async fn acquire_limits<'a>(
        &self,
        shared: &'a SharedState,
    ) -> Result<(Option<ClientSlot<'a>>, Option<OwnedSemaphorePermit>), Failure> {
        let Some(client) = self.subject.cause.client_id else {
            return Ok((None, None));
        };
        let settings = &self.deployment.policy.settings;
        let (limit, timeout) = (settings.max_per_client, settings.queue_timeout);
        let is_request = matches!(self.role, Role::Request(_));
        let label = (!is_request).then(|| self.subject.label());
        let client_slot = shared.client_limits.acquire(client, label, limit, timeout);
        let why = "its client is using all of `max_per_client` in [server]";
        let client_slot = client_slot.await.ok_or_else(|| self.overloaded(why))?;

        let deployed = self.deployment.find(&self.domain.policy.name);
        let limit = deployed.and_then(|deployed| deployed.request_limit.as_ref());
        let Some(limit) = limit.filter(|_| is_request) else {
            return Ok((Some(client_slot), None));
        };
        let why = "it is using three quarters of `max_instances` in [server]";
        let domain_slot = pool::acquire(limit, 1, timeout).await;
        let domain_slot = domain_slot.ok_or_else(|| self.overloaded(why))?;
        Ok((Some(client_slot), Some(domain_slot)))
    }

    fn overloaded(&self, why: &str) -> Failure {
        failure::overloaded(&self.subject, why)
    }

    fn key(&self) -> Option<Key> {
        match &self.role {
            Role::Plain | Role::OneWay { .. } => {
                Key::of_instance(self.domain.number, &self.subject, None)
            }
            Role::Request(connection) => connection.begin(&self.domain, &self.subject),
            Role::Child { .. } | Role::Command => None,
        }
    }

    /// Takes the kept instance or makes a new one. The deadline counts from the end of the wait.
    async fn instance(
        &self,
        reservation: Option<&Reservation<'_>>,
    ) -> Result<(Box<Instance>, Instant), Failure> {
        let (shared, subject) = (&self.deployment.shared, &self.subject);
        if subject.is_erased() {
            return Err(failure::being_erased(subject));
        }
        let (mut turn, mut readmitted) = (None, None);
        if let Some(reservation) = reservation {
            let queue_timeout = self.deployment.policy.settings.queue_timeout;
            let timeout = match self.role {
                // Nobody waits for a one-way request, and the backlog is bounded.
                Role::OneWay { .. } => FOR_EVER,
                _ => queue_timeout.max(self.domain.policy.limits.timeout),
            };
            let why = "its one instance for this label stayed busy";
            let waited = (reservation.turn(timeout).await).ok_or_else(|| self.overloaded(why))?;
            readmitted = self.begin_one_way().await?;
            let kept = reservation.take(&waited);
            turn = Some(Box::new(waited) as Turn);
            if let Some(mut instance) = kept {
                let activation = self.activation(readmitted, turn);
                let deadline = activation.deadline;
                instance.guest().begin(activation);
                return Ok((instance, deadline));
            }
        }
        let (slots, memory) = self.room(reservation.is_some()).await?;
        if reservation.is_none() {
            readmitted = self.begin_one_way().await?;
        }
        let activation = self.activation(readmitted, turn);
        let deadline = activation.deadline;
        let mut guest = Guest::new(shared.services.clone(), activation);
        guest.memory.share = Some(memory);
        let mut instance = Instance::new(self.domain.clone(), guest, Some(slots));
        let restored = match &self.role {
            Role::Child { original, .. } => instance.restore_as_child(original.as_deref()),
            _ => instance.restore_latest(reservation.map(|reservation| &reservation.key)),
        };
        restored.map_err(|error| failure::trapped(instance.guest(), &error))?;
        Ok((instance, deadline))
    }

    async fn room(&self, is_kept: bool) -> Result<(PoolSlots, MemoryShare), Failure> {
        let pool = &self.deployment.shared.pool;
        loop {
            // Memory comes first, or one client's waiting requests would hold the slots.
            let why = match pool.memory_for(&self.subject).await {
                Some(memory) => match pool.slots_for(&self.domain, is_kept).await {
                    Some(slots) => return Ok((slots, memory)),
                    None => "all of `max_instances` in [server] stayed busy",
                },
                None => failure::NO_MEMORY,
            };
            match self.role {
                // The request has been acknowledged, so it cannot be turned away.
                Role::OneWay { .. } => Box::pin(tokio::time::sleep(RETRY_AFTER)).await,
                _ => return Err(self.overloaded(why)),
            }
        }
    }

    async fn begin_one_way(&self) -> Result<Option<Arc<Subject>>, Failure> {
        let Role::OneWay { route, stored, .. } = &self.role else {
            return Ok(None);
        };
        // Boxed, or every request's future would carry room for it.
        let subject = Box::pin(stored.begin(&self.deployment, *route, &self.domain.policy)).await;
        subject.map(Some).ok_or(Failure::Broken(None))
    }

    fn activation(&self, readmitted: Option<Arc<Subject>>, turn: Option<Turn>) -> Activation {
        let limits = &self.domain.policy.limits;
        let timeout = match self.role {
            Role::Command if !limits.is_timeout_written => FOR_EVER,
            _ => limits.timeout,
        };
        let own = Instant::now() + timeout;
        Activation {
            subject: readmitted.unwrap_or_else(|| self.subject.clone()),
            deadline: self.deadline.map_or(own, |deadline| deadline.min(own)),
            turn,
            dispatcher: Some(self.deployment.clone()),
            children: match self.role {
                Role::Child { children, .. } => children.min(limits.children),
                _ => limits.children,
            },
        }
    }
}

/// Returns whether the instance is kept live.
fn keep(instance: Box<Instance>, reserved: Option<(Turn, Reservation<'_>)>) -> bool {
    let Some(mut kept) = KeptInstance::if_allowed(instance) else {
        return false;
    };
    let key = reserved.as_ref().map(|(_, reservation)| &reservation.key);
    if kept.take_checkpoint_if_asked(key) {
        return false;
    }
    let Some((turn, reservation)) = reserved else {
        return false;
    };
    if kept.park_if_it_has_a_heap(&reservation.key) {
        return false;
    }
    let may_park = kept.can_be_parked();
    reservation.keep(turn, kept, may_park);
    true
}
