//! Requests that owe no reply. The client is told nothing of what becomes of them (rule 9).

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::activation::{Job, Role};
use super::key::Key;
use super::work::Http;
use super::{Failure, Generation};
use crate::guest::http::Head;
use crate::monitor::Admitted;
use crate::objects::Room;
use crate::policy::{Domain, Route};

/// What may wait to run, for one domain and starting label. One request always fits.
const MAX_WAITING: Room = Room {
    messages: 1024,
    bytes: 64 << 20,
};

#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<Mutex<HashMap<Key, Room>>>);

/// One request's place in the backlog.
pub(super) struct Ticket {
    backlog: Backlog,
    key: Key,
    bytes: usize,
}

impl Generation {
    pub(crate) async fn accept(
        self: &Arc<Self>,
        route: &Route,
        domain: &Domain,
        admitted: &Admitted,
        request: Request<Bytes>,
    ) -> Result<(), Failure> {
        let running = self
            .find(&domain.name)
            .ok_or(Failure::Broken(None))?
            .running
            .clone();
        let subject = self
            .monitor
            .activate(route, &running.policy, admitted)
            .map_err(Failure::Refused)?;
        let headers = request
            .headers()
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len());
        let bytes = request.body().len() + headers.sum::<usize>();
        let key = Key::of_checkpoint(running.number, &subject);
        let Some(_ticket) = key.and_then(|key| self.core.backlog.join(key, bytes)) else {
            subject.report_dropped_request();
            return Ok(());
        };
        let mut job = Job::new(self.clone(), running, subject);
        job.role = Role::OneWay { _ticket };
        let request = request.map(|body| Some(Full::new(body).map_err(Into::into).boxed_unsync()));
        let (reply_to, head) = oneshot::channel::<Head>();
        let discard_reply = async {
            if let Ok(Some((_, mut response))) = head.await {
                while let Some(Ok(_)) = response.body_mut().frame().await {}
            }
        };
        let run = job.answer(Http {
            request: Box::new(request),
            reply_to,
        });
        self.core
            .services
            .tasks
            .spawn(async { tokio::join!(run, discard_reply) });
        Ok(())
    }
}

impl Backlog {
    fn join(&self, key: Key, bytes: usize) -> Option<Ticket> {
        let mut all = self.0.lock();
        let used = all.entry(key.clone()).or_default();
        if used.messages > 0
            && (used.messages >= MAX_WAITING.messages || used.bytes + bytes > MAX_WAITING.bytes)
        {
            return None;
        }
        *used = Room {
            messages: used.messages + 1,
            bytes: used.bytes + bytes,
        };
        Some(Ticket {
            backlog: self.clone(),
            key,
            bytes,
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut all = self.backlog.0.lock();
        match all.get_mut(&self.key) {
            Some(used) if used.messages > 1 => {
                *used = Room {
                    messages: used.messages - 1,
                    bytes: used.bytes - self.bytes,
                }
            }
            _ => drop(all.remove(&self.key)),
        }
    }
}
