//! Requests that owe no reply. The client is told nothing of what becomes of them (rule 9).

use std::sync::Arc;

use bytes::Bytes;
use difc_monitor::{Admitted, Event};
use difc_policy::{Domain, Route};
use difc_resources::http::ReplyHead;
use http::Request;
use http_body_util::{BodyExt, Full};
use tokio::sync::oneshot;

use crate::activation::{Job, Role};
use crate::backlog::Ticket;
use crate::early_stop::stop_unless;
use crate::key::Key;
use crate::stored_request::StoredRequest;
use crate::work::Http;
use crate::{Failure, Generation, failure, request_format};

impl Generation {
    /// Returns once the request is in the store.
    pub async fn accept(
        self: &Arc<Self>,
        route: &Route,
        domain: &Domain,
        admitted: &Admitted,
        request: Request<Bytes>,
    ) -> Result<(), Failure> {
        let found = self.find(&domain.name).zip(self.core.services.store.get());
        let (member, store) = found.ok_or(Failure::Broken(None))?;
        let (running, store) = (member.running.clone(), store.clone());
        let subject = self
            .monitor
            .activate(route, &running.policy, admitted)
            .map_err(Failure::Refused)?;
        if subject.is_erased() {
            return Err(failure::being_erased(&subject));
        }
        if self.core.stop.is_cancelled() {
            return Err(failure::overloaded(&subject, "the host has stopped"));
        }
        let encoded =
            request_format::encode(route, admitted, &request).map_err(|_| Failure::Broken(None))?;
        let key = Key::of_checkpoint(running.number, &subject);
        let ticket = key.and_then(|key| self.core.backlog.join(key, encoded.len()));

        let (generation, (acknowledge, acknowledged)) = (self.clone(), oneshot::channel());
        // On a task of its own, so that a client that leaves cannot part storing from running.
        self.core.services.tasks.spawn(async move {
            // One that does not fit is stored too, or a failing store would show which ones fit.
            let added = store.add_request(subject.store_request(), &running.policy.name, encoded);
            let entry = match added.await {
                Ok(entry) => entry,
                Err(error) => {
                    let why = format!("it could not be stored: {error}");
                    return drop(acknowledge.send(Err(failure::overloaded(&subject, &why))));
                }
            };
            let _ = acknowledge.send(Ok(()));
            let stored = StoredRequest::new(store, entry, &subject, &generation.core.closing);
            if ticket.is_none() {
                subject.deny(Event::Dropped(None));
                return stored.remove().await;
            }
            let job = Job::new(generation, running, subject);
            run(job, request, Arc::new(stored), ticket).await;
        });
        acknowledged.await.unwrap_or(Err(Failure::Broken(None)))
    }
}

/// Runs a stored request and removes it. If the host stops before it begins, it stays in the store.
pub(crate) async fn run(
    mut job: Job,
    request: Request<Bytes>,
    stored: Arc<StoredRequest>,
    ticket: Option<Ticket>,
) {
    job.role = Role::OneWay {
        stored: stored.clone(),
        _ticket: ticket,
    };
    let request = request.map(|body| Some(Full::new(body).map_err(Into::into).boxed_unsync()));
    let (reply_to, head) = oneshot::channel::<ReplyHead>();
    let discard_reply = async {
        if let Ok(Some((_, mut response))) = head.await {
            while let Some(Ok(_)) = response.body_mut().frame().await {}
        }
    };
    let answer = job.answer(Http {
        request: Box::new(request),
        reply_to,
    });
    let both = async { tokio::join!(answer, discard_reply) };
    stop_unless(both, stored.closing.cancelled(), || stored.has_begun()).await;
    if stored.has_begun() {
        stored.remove().await;
    }
}
