//! Requests that owe no reply. The client is told nothing of what becomes of them (rule 9).

mod format;
pub(crate) mod recovery;

use std::sync::Arc;

use bytes::Bytes;
use difc_monitor::{Admitted, Event};
use difc_policy::{Domain, Route};
use difc_resources::http::ReplyHead;
use http::Request;
use http_body_util::{BodyExt, Full};
use tokio::sync::oneshot;

use crate::activation::{HttpRequest, Job, Role, StoredRequest, stop_unless};
use crate::deployment::{BacklogEntry, Deployment};
use crate::instance::{Failure, Key, failure};

impl Deployment {
    /// Returns once the request is in the store.
    pub async fn accept(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        admitted: &Admitted,
        request: Request<Bytes>,
    ) -> Result<(), Failure> {
        let ready = self.wait_for(domain).await?;
        let store = self.store().ok_or(Failure::Broken(None))?.clone();
        let subject = self
            .monitor
            .activate(route, &ready.policy, admitted)
            .map_err(Failure::Refused)?;
        if subject.is_erased() {
            return Err(failure::being_erased(&subject));
        }
        if self.shared.stop.is_cancelled() {
            return Err(failure::overloaded(&subject, "the host has stopped"));
        }
        let encoded =
            format::encode(route, admitted, &request).map_err(|_| Failure::Broken(None))?;
        let index = self
            .policy
            .routes
            .iter()
            .position(|own| std::ptr::eq(own, route));
        let index = index.ok_or(Failure::Broken(None))?;
        let key = Key::of_checkpoint(ready.number, &subject);
        let backlog_entry = key.and_then(|key| self.shared.backlog.join(key, encoded.len()));

        let (deployment, (acknowledge, acknowledged)) = (self.clone(), oneshot::channel());
        // On a task of its own, so that a request that is stored is run even if its client leaves.
        self.shared.services.tasks.spawn(async move {
            // A request that does not fit is stored too, or a failing store would show which ones fit.
            let added = store.add_request(subject.store_request(), &ready.policy.name, encoded);
            let entry = match added.await {
                Ok(entry) => entry,
                Err(error) => {
                    let why = format!("it could not be stored: {error}");
                    return drop(acknowledge.send(Err(failure::overloaded(&subject, &why))));
                }
            };
            let _ = acknowledge.send(Ok(()));
            let stored = StoredRequest::new(store, entry, &subject, &deployment.shared.closing);
            if backlog_entry.is_none() {
                subject.deny(Event::Dropped(None));
                return stored.remove().await;
            }
            let job = Job::new(deployment, ready, subject);
            run(job, index, request, Arc::new(stored), backlog_entry).await;
        });
        acknowledged.await.unwrap_or(Err(Failure::Broken(None)))
    }
}

/// Runs a stored request and removes it. If the host stops before it begins, it stays in the store.
async fn run(
    mut job: Job,
    route: usize,
    request: Request<Bytes>,
    stored: Arc<StoredRequest>,
    backlog_entry: Option<BacklogEntry>,
) {
    job.role = Role::OneWay {
        route,
        stored: stored.clone(),
        _backlog_entry: backlog_entry,
    };
    let request = request.map(|body| Some(Full::new(body).map_err(Into::into).boxed_unsync()));
    let (reply_to, head) = oneshot::channel::<ReplyHead>();
    let discard_reply = async {
        if let Ok(Some((_, mut response))) = head.await {
            while let Some(Ok(_)) = response.body_mut().frame().await {}
        }
    };
    let answer = job.answer(HttpRequest {
        request: Box::new(request),
        reply_to,
    });
    let both = async { tokio::join!(answer, discard_reply) };
    stop_unless(both, stored.closing.cancelled(), || stored.has_begun()).await;
    if stored.has_begun() {
        stored.remove().await;
    }
}
