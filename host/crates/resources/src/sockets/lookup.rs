//! Name lookups. A name is data, so the host looks up only one that a grant spells.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::vec;

use difc_monitor::{Guarded, LabelTracker, LookUp, Object, PeerPermit, Permit, Read};
use difc_monitor::{SafeOnRelabel, Status, Unlock};
use difc_policy::{Network, SocketUrl};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::{SocketContext, SocketError};

const MAX_NAME_BYTES: usize = 1024;
/// What a lookup is charged until it ends, so that lookups cannot pile up.
const LOOKUP_BYTES: usize = 64 << 10;
const MAX_RESOLVED: usize = 256;

pub struct Lookup(Kind);

/// The answers to one instance's lookups, oldest first. Through them it reaches a granted name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resolved(VecDeque<(String, IpAddr)>);

enum Kind {
    /// The guest spelt an address out. None once it has been given that back.
    Literal(Option<IpAddr>),
    Name(String, LabelTracker, Guarded<Answer, Network>),
}

struct Answer(Mutex<Progress>);

enum Progress {
    Waiting(JoinHandle<Vec<IpAddr>>),
    Found(vec::IntoIter<IpAddr>),
    Unknown,
}

/// Tells when the answer has come.
struct Arrival<'a>(&'a Answer);
struct Addresses<'a>(&'a Answer);

impl Lookup {
    pub fn new(context: &mut SocketContext<'_>, name: &str) -> Result<Self, SocketError> {
        if let Ok(ip) = name.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(Self(Kind::Literal(Some(ip.to_canonical()))));
        }
        let name = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES);
        let name = (name.and_then(SocketUrl::spell)).ok_or(SocketError::InvalidArgument)?;
        Self::start(context, context.tracker.look_up(&name)?)
    }

    /// Pending while the answer has not come, and None after the last address.
    pub fn next(&mut self, resolved: &mut Resolved) -> Poll<Result<Option<IpAddr>, SocketError>> {
        Poll::Ready(Ok(match &mut self.0 {
            Kind::Literal(ip) => ip.take(),
            Kind::Name(name, tracker, answer) => {
                let answer = answer.unlock::<Read>(tracker, name);
                let ip = ready!(answer.map_err(SocketError::from)?.next())?;
                ip.inspect(|ip| resolved.add(name, *ip))
            }
        }))
    }

    pub async fn ready(&self) {
        if let Kind::Name(name, tracker, answer) = &self.0
            && let Some(Arrival(answer)) = answer.unlock::<Status>(tracker, name).ok()
        {
            poll_fn(|context| answer.0.lock().poll(context)).await;
        }
    }

    fn start(
        context: &mut SocketContext<'_>,
        permit: PeerPermit<LookUp, String>,
    ) -> Result<Self, SocketError> {
        let charge = (context.memory.charge(LOOKUP_BYTES)).ok_or(SocketError::OutOfMemory)?;
        let (resolver, deadline) = (context.networks.resolver.clone(), context.deadline);
        let (name, target) = (permit.target().at.clone(), permit.target());
        let client = permit.tenant();
        let task = tokio::spawn(async move {
            let _held = charge;
            let found = resolver
                .look_up(Some(client), name, 0, Some(deadline))
                .await;
            found.iter().map(|at| at.ip().to_canonical()).collect()
        });
        let answer = (target.peer.clone()).guard(Answer(Mutex::new(Progress::Waiting(task))));
        let tracker = context.tracker.clone();
        Ok(Self(Kind::Name(target.at.clone(), tracker, answer)))
    }
}

impl Resolved {
    pub(super) fn contains(&self, name: &str, ip: IpAddr) -> bool {
        (self.0.iter()).any(|known| known.0 == name && known.1 == ip)
    }

    fn add(&mut self, name: &str, ip: IpAddr) {
        let answer = (name.to_owned(), ip);
        self.0.retain(|known| *known != answer);
        if self.0.len() == MAX_RESOLVED {
            self.0.pop_front();
        }
        self.0.push_back(answer);
    }
}

/// A lookup runs to its end whatever the guest does next, so there is nothing to cut.
impl SafeOnRelabel for Answer {}

impl<'a> Unlock<'a, Status, Network> for &'a Answer {
    type Open = Arrival<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Status>) -> Arrival<'a> {
        Arrival(self)
    }
}

impl<'a> Unlock<'a, Read, Network> for &'a Answer {
    type Open = Addresses<'a>;

    fn unlock(self, _: &Object<Network>, _: Permit<Read>) -> Addresses<'a> {
        Addresses(self)
    }
}

impl Addresses<'_> {
    fn next(self) -> Poll<Result<Option<IpAddr>, SocketError>> {
        let mut progress = self.0.0.lock();
        ready!(progress.poll(&mut Context::from_waker(Waker::noop())));
        Poll::Ready(match &mut *progress {
            Progress::Found(addresses) => Ok(addresses.next()),
            _ => Err(SocketError::UnknownName),
        })
    }
}

impl Progress {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Self::Waiting(task) = self {
            *self = match ready!(Pin::new(task).poll(context)) {
                Ok(found) if !found.is_empty() => Self::Found(found.into_iter()),
                _ => Self::Unknown,
            };
        }
        Poll::Ready(())
    }
}
