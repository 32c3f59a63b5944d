//! Requests to a WASI 0.3 handler, which may overlap in one kept instance (rule 11).
//!
//! Each waits for the instance as usual. One that may overlap also waits in the instance's [`Lobby`],
//! from which the request that has the instance takes it.

use std::collections::{BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::{Arc, Weak};
use std::time::Instant;

use difc_monitor::{LabelTracker, Subject};
use difc_resources::WorkBegun;
use difc_wasi::Guest;
use difc_wasi::p3::http::{Handler, answer};
use difc_wasi::tasks::{drive, with_guest};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use wasmtime::Result;
use wasmtime::component::Accessor;

use crate::activation::Job;
use crate::activation::invocation::{HttpRequest, Invocation};
use crate::deployment::SharedState;
use crate::instance::{Failure, Instance, Key, Reservation, failure};

/// They share the instance's limits.
const MAX_OVERLAPPING: usize = 16;

pub(crate) struct AsyncRequest {
    ticket: Arc<Ticket>,
    /// Gets word that another request's instance has taken this one, and with it word of its end.
    taken: oneshot::Receiver<oneshot::Receiver<()>>,
    /// None if it runs alone.
    member: Option<Member>,
}

/// The requests for one instance that may overlap. Each holds it until it ends.
#[derive(Default)]
pub(crate) struct Lobby {
    waiting: Mutex<VecDeque<Weak<Ticket>>>,
    arrived: Notify,
}

/// The time limits of the requests that an instance has taken.
#[derive(Default)]
pub(crate) struct Deadlines(Mutex<(Unfinished, Option<Instant>)>);

/// Each request's deadline, and its number.
type Unfinished = BTreeSet<(Instant, usize)>;

/// A request, until an instance takes it.
struct Ticket(Mutex<Option<Waiting>>);

struct Waiting {
    request: HttpRequest,
    subject: Arc<Subject>,
    taken: oneshot::Sender<oneshot::Receiver<()>>,
}

struct Member {
    lobby: Arc<Lobby>,
    shared: Arc<SharedState>,
    key: Key,
    changes: WorkBegun,
    deadlines: Arc<Deadlines>,
}

impl AsyncRequest {
    pub(crate) fn new(request: HttpRequest, subject: Arc<Subject>) -> Self {
        let (sender, taken) = oneshot::channel();
        let waiting = Waiting {
            request,
            subject,
            taken: sender,
        };
        Self {
            ticket: Arc::new(Ticket(Mutex::new(Some(waiting)))),
            taken,
            member: None,
        }
    }
}

impl Invocation for AsyncRequest {
    type Output = ();

    async fn wait<T>(
        &mut self,
        job: &Job,
        reservation: Option<&Reservation<'_>>,
        instance: impl Future<Output = T> + Send,
    ) -> ControlFlow<Result<(), Failure>, T> {
        let may_overlap = job
            .subject
            .may_overlap(job.domain.compiled.knows_of_labels());
        let Some(reservation) = reservation.filter(|_| may_overlap) else {
            return ControlFlow::Continue(instance.await);
        };
        let member = self.member.insert(Member {
            lobby: reservation.lobby(),
            shared: job.deployment.shared.clone(),
            key: reservation.key.clone(),
            changes: job.changes.clone(),
            deadlines: Arc::default(),
        });
        member.lobby.enter(&self.ticket);
        let ended = tokio::select! {
            biased;
            Ok(ended) = &mut self.taken => ended,
            instance = instance => return ControlFlow::Continue(instance),
        };
        // The request that has the instance reports a trap.
        ControlFlow::Break(ended.await.or(Err(Failure::Broken(None))))
    }

    fn deadlines(&self) -> Option<Arc<Deadlines>> {
        Some(self.member.as_ref()?.deadlines.clone())
    }

    async fn perform(self, instance: &mut Instance) -> Result<()> {
        // The last request that had the instance may have taken this one just before it ended.
        let Some(own) = self.ticket.0.lock().take() else {
            return Ok(());
        };
        let Some(member) = self.member else {
            return instance
                .handle(own.request.request, own.request.reply_to)
                .await;
        };
        let handler = instance.async_handler()?;
        drive(&mut instance.store, move |accessor| {
            Box::pin(member.answer_all(accessor, handler, own))
        })
        .await
    }

    fn finish(guest: &Guest, output: Option<()>) -> Result<(), Failure> {
        output.ok_or_else(|| failure::broken(&guest.subject(), "exited while it had a request"))
    }
}

impl Member {
    /// Answers `own`, and each request that comes before the last one has ended.
    async fn answer_all(
        self,
        accessor: &Accessor<Guest>,
        handler: Handler,
        own: Waiting,
    ) -> Result<()> {
        let first = own.subject.clone();
        let mut running = FuturesUnordered::new();
        running.push(self.answer(accessor, handler, own, 0));
        for number in 1.. {
            if running.len() < MAX_OVERLAPPING
                && let Some(next) = self.next(&first)
            {
                // The first client's leaving may no longer stop the instance.
                self.changes.note_write();
                running.push(self.answer(accessor, handler, next, number));
                continue;
            }
            tokio::select! {
                biased;
                ended = running.next() => match ended {
                    Some(ended) => ended?,
                    None => break,
                },
                () = self.lobby.arrived.notified() => {}
            }
        }
        Ok(())
    }

    fn answer<'a>(
        &'a self,
        accessor: &'a Accessor<Guest>,
        handler: Handler,
        waiting: Waiting,
        number: usize,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        let (end, ended) = oneshot::channel();
        let _ = waiting.taken.send(ended);
        let deadline = Instant::now() + waiting.subject.domain().limits.timeout;
        self.deadlines.add(deadline, number);
        with_guest(accessor, |guest| guest.extend_deadline(deadline));
        // The reply is checked against its own client. Its label is the instance's, and cannot change.
        let tracker = LabelTracker::new(waiting.subject, None);
        let HttpRequest { request, reply_to } = waiting.request;
        async move {
            answer(accessor, handler, tracker, request, reply_to).await?;
            self.deadlines.0.lock().0.remove(&(deadline, number));
            let _ = end.send(());
            Ok(())
        }
    }

    /// None while anything waits to have the instance alone, or that would wait for ever.
    fn next(&self, first: &Subject) -> Option<Waiting> {
        // The queue itself holds the lobby too.
        let members = Arc::strong_count(&self.lobby) - 1;
        if self.shared.pool.kept.reservations(&self.key) > members {
            return None;
        }
        let mut waiting = self.lobby.waiting.lock();
        loop {
            if let Some(ticket) = waiting.front()?.upgrade() {
                let mut ticket = ticket.0.lock();
                if ticket.is_some() {
                    return ticket.take_if(|next| first.may_answer_for(&next.subject));
                }
            }
            waiting.pop_front();
        }
    }
}

impl Lobby {
    fn enter(&self, ticket: &Arc<Ticket>) {
        let mut waiting = self.waiting.lock();
        while waiting
            .pop_front_if(|own| own.strong_count() == 0)
            .is_some()
        {}
        waiting.push_back(Arc::downgrade(ticket));
        self.arrived.notify_one();
    }
}

impl Deadlines {
    /// That of the oldest request that has not ended, or else that of the last.
    pub(crate) fn next(&self) -> Option<Instant> {
        let (unfinished, last) = &*self.0.lock();
        unfinished.first().map(|(deadline, _)| *deadline).or(*last)
    }

    fn add(&self, deadline: Instant, number: usize) {
        let (unfinished, last) = &mut *self.0.lock();
        unfinished.insert((deadline, number));
        *last = Some(deadline);
    }
}
