//! The routes as a `tower` service, for a program that has a server of its own.

use std::convert::Infallible;
use std::fmt;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_runtime::Host;
use http::{Request, Response};

use crate::handler::Handler;
use crate::response::{Body, BoxError};

/// Answers requests from a host's routes, as [`Server`](super::Server) does.
///
/// Tell the host where the program listens, with [`Host::listens_on`].
#[derive(Clone)]
pub struct Service {
    host: Host,
    handler: Option<Arc<Handler>>,
}

impl Service {
    /// Each request counts as a connection of its own, and no identity header is believed.
    pub fn new(host: Host) -> Self {
        Self {
            host,
            handler: None,
        }
    }

    /// A service for the requests of one connection from `peer`. They share `{connection}` and the
    /// instances of `reuse = "connection"`, which end when its last clone is dropped.
    #[must_use]
    pub fn for_connection(&self, peer: IpAddr) -> Self {
        Self {
            host: self.host.clone(),
            handler: Some(Arc::new(Handler::new(self.host.clone(), Some(peer)))),
        }
    }
}

impl<B> tower_service::Service<Request<B>> for Service
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let handler = self.handler.clone();
        let handler = handler.unwrap_or_else(|| Arc::new(Handler::new(self.host.clone(), None)));
        Box::pin(async move { Ok(handler.answer(request).await) })
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}
