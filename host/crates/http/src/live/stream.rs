//! Keeps a stream of server-sent events alive while it is idle, and ends it when it must.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use difc_policy::Bindings;
use difc_runtime::{Deployment, Host};
use futures_util::stream;
use http::HeaderValue;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderName};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::LoginProof;
use crate::response::{Body, BoxError, Response};

/// Proxies close a connection that is silent for a minute, and only a write shows that a client has gone.
const COMMENT_EVERY: Duration = Duration::from_secs(15);
/// An event is sent only if the login was seen to hold this recently.
const LOGIN_HOLDS_FOR: Duration = Duration::from_millis(250);
/// How often an idle stream asks whether an owner has taken something back.
const RIGHTS_HOLD_FOR: Duration = Duration::from_secs(1);
const BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

/// What a stream must not outlive.
pub(crate) struct Lifetime {
    pub(crate) host: Host,
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) login: LoginProof,
    /// The client's values and rights, if the policy has a use for rights.
    pub(crate) client: Option<Bindings>,
    pub(crate) stopping: CancellationToken,
}

struct Events {
    body: Body,
    lifetime: Lifetime,
    ends: Instant,
    /// Until then it is as any other request, which a reload or a stop lets finish.
    is_spared_until: Instant,
    checked: Instant,
    may_add_comments: bool,
    is_at_line_start: bool,
}

impl Lifetime {
    pub(crate) fn bound(
        self,
        mut response: Response,
        spared_for: Duration,
        most: Duration,
    ) -> Response {
        let (headers, now) = (response.headers_mut(), Instant::now());
        headers.insert(BUFFERING, HeaderValue::from_static("no"));
        let may_add_comments =
            !headers.contains_key(CONTENT_ENCODING) && !headers.contains_key(CONTENT_LENGTH);
        response.map(|body| {
            let events = Events {
                body,
                lifetime: self,
                ends: now + most,
                is_spared_until: now + spared_for,
                checked: now,
                may_add_comments,
                is_at_line_start: true,
            };
            let step = async |mut events: Events| Some((events.next().await?, events));
            Body::new(StreamBody::new(stream::unfold(events, step)))
        })
    }

    async fn has_rights(&self) -> bool {
        let Some(before) = &self.client else {
            return true;
        };
        let mut now = before.clone();
        self.deployment.attach_rights(&mut now).await.is_ok()
            && self.deployment.monitor().still_holds(before, &now)
    }

    async fn loss_of_rights(&self) {
        while self.client.is_some() {
            tokio::time::sleep(RIGHTS_HOLD_FOR).await;
            if !self.has_rights().await {
                return;
            }
        }
        std::future::pending().await
    }
}

impl Events {
    async fn next(&mut self) -> Option<Result<Frame<Bytes>, BoxError>> {
        let stopped = async {
            self.lifetime.stopping.cancelled().await;
            sleep_until(self.is_spared_until).await;
        };
        let frame = tokio::select! {
            biased;
            () = sleep_until(self.ends) => return None,
            () = stopped => return None,
            frame = self.body.frame() => frame?,
            () = self.lifetime.loss_of_rights() => return None,
            () = tokio::time::sleep(COMMENT_EVERY) => {
                let has_room = self.may_add_comments && self.is_at_line_start;
                Ok(Frame::data(Bytes::from_static(if has_room { b":\n" } else { b"" })))
            }
        };
        if let Some(last) = frame
            .as_ref()
            .ok()
            .and_then(|frame| frame.data_ref()?.last())
        {
            self.is_at_line_start = *last == b'\n';
        }
        let Lifetime {
            host,
            deployment,
            login,
            ..
        } = &self.lifetime;
        if Instant::now() > self.is_spared_until && !Arc::ptr_eq(deployment, &host.deployment()) {
            return None;
        }
        if self.checked.elapsed() > LOGIN_HOLDS_FOR {
            login.holds(deployment).await.then_some(())?;
            self.checked = Instant::now();
        }
        self.lifetime.has_rights().await.then_some(frame)
    }
}
