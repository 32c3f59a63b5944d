//! Driving a guest for a client: in the connection's own task while it never waits, and on a
//! task of its own from then on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::{Admitted, Permit};
use difc_policy::{Domain, Reuse, Route};
use difc_resources::Streaming;
use difc_resources::http::is_event_stream;
use difc_resources::streams::PipeReader;
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::activation::invocation::HttpRequest;
use crate::activation::{Job, Role};
use crate::deployment::{Connection, Deployment};
use crate::instance::Failure;

pub struct Reply {
    pub permit: Permit<difc_monitor::Reply>,
    pub response: Response<ReplyBody>,
    /// Whether it holds labelled data, or may come to.
    pub is_private: bool,
}

pub struct ReplyBody {
    body: PipeReader,
    /// Dropping it unsent tells a guest that is still running that its client has left.
    done: Option<oneshot::Sender<()>>,
    streaming: Option<Streaming>,
}

impl Deployment {
    pub async fn reply(
        self: &Arc<Self>,
        route: &Route,
        domain: &Arc<Domain>,
        admitted: &Admitted,
        request: Box<Request<Option<WasiBody>>>,
        connection: Arc<Connection>,
    ) -> Result<Reply, Failure> {
        let ready = self.wait_for(domain).await?;
        let subject = self
            .monitor
            .activate(route, &ready.policy, admitted)
            .map_err(Failure::Refused)?;
        let is_private = subject.may_hold_secrets();
        let mut job = Job::new(self.clone(), ready, subject);
        job.role = Role::Request(connection);
        // A kept instance's other requests would have to wait for the stream.
        let streaming = (domain.reuse == Reuse::Request).then(Streaming::default);
        job.streaming = streaming.clone();
        yield_to_other_connections().await;
        let (permit, mut response) = self.respond(job, request).await?;
        if let Some(streaming) = streaming.filter(|_| is_event_stream(response.headers())) {
            streaming.begin();
            response.body_mut().streaming = Some(streaming);
        }
        yield_to_other_connections().await;
        Ok(Reply {
            permit,
            response,
            is_private,
        })
    }

    pub(crate) async fn respond(
        &self,
        job: Job,
        request: Box<Request<Option<WasiBody>>>,
    ) -> Result<(Permit<difc_monitor::Reply>, Response<ReplyBody>), Failure> {
        if !request.method().is_safe() {
            job.changes.note_write();
        }
        let (stop, (reply_to, head)) = (job.early_stop(), oneshot::channel());
        let mut job = Box::pin(job.answer(HttpRequest { request, reply_to }));
        let first_try =
            std::future::poll_fn(|context| Poll::Ready(job.as_mut().poll(context))).await;
        let (outcome, task, done) = match first_try {
            Poll::Ready(outcome) => (Some(outcome), None, None),
            Poll::Pending => {
                let (done, client) = oneshot::channel();
                let task = self
                    .shared
                    .services
                    .tasks
                    .spawn(stop.run(job, client_left(client)));
                (None, Some(task), Some(done))
            }
        };

        let Ok(head) = head.await else {
            let outcome = match task {
                Some(task) => task.await.ok().flatten(),
                None => outcome,
            };
            return Err(outcome
                .and_then(Result::err)
                .unwrap_or(Failure::Broken(None)));
        };
        match head.filter(|(_, response)| !response.body().was_abandoned()) {
            Some((permit, response)) => Ok((
                permit,
                response.map(|body| ReplyBody {
                    body,
                    done,
                    streaming: None,
                }),
            )),
            None => {
                // The guest runs on, so that how it ends is still reported.
                let _ = done.map(|done| done.send(()));
                Err(Failure::Broken(None))
            }
        }
    }
}

/// Lets the other connections that are ready reach the same step first. Their guests then run one
/// after another, instead of each between two system calls that empty the processor's caches.
async fn yield_to_other_connections() {
    let mut has_waited = false;
    // Tokio's own yield would also poll for I/O, which is a system call.
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Completes if the client leaves before its reply is whole.
async fn client_left(done: oneshot::Receiver<()>) {
    if done.await.is_ok() {
        std::future::pending().await
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ReplyBody {
    fn drop(&mut self) {
        self.streaming.iter().for_each(Streaming::end);
        if let Some(done) = self.done.take().filter(|_| self.body.is_written()) {
            let _ = done.send(());
        }
    }
}
