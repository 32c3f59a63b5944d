//! What it takes to tell later whether a request's login still holds.

use difc_policy::{AuthKind, Bindings, Placeholder};
use difc_runtime::Deployment;
use difc_store::now;
use http::{HeaderMap, Request, StatusCode};

use crate::identity;
use crate::request::Client;

pub(crate) enum LoginProof {
    /// There is no login, or the host cannot tell when it ends.
    None,
    /// In seconds since 1970.
    Until(i64),
    /// The request's headers, and what they said of the user.
    Headers(Box<(Client, HeaderMap, Bindings)>),
}

impl LoginProof {
    /// `bindings` have what `headers` said of the user.
    pub(crate) fn of(
        deployment: &Deployment,
        client: &Client,
        headers: &HeaderMap,
        bindings: &Bindings,
    ) -> Self {
        let kind = deployment.policy.auth.as_ref().map(|auth| &auth.kind);
        match kind.zip(bindings.get(&Placeholder::User)) {
            None | Some((AuthKind::Header(_) | AuthKind::Embedded, _)) => Self::None,
            Some(_) => Self::Headers(Box::new((
                client.clone(),
                headers.clone(),
                bindings.lasting(),
            ))),
        }
    }

    /// Reads the login in `headers`, which no proxy has vouched for.
    pub(crate) async fn read(
        deployment: &Deployment,
        client: &Client,
        headers: HeaderMap,
    ) -> Result<(Bindings, Self), StatusCode> {
        let ((mut head, ()), mut bindings) = (Request::new(()).into_parts(), Bindings::default());
        head.headers = headers;
        identity::read(deployment, None, client, &head, &mut bindings).await?;
        let facts = (client.clone(), head.headers, bindings.clone());
        Ok((bindings, Self::Headers(Box::new(facts))))
    }

    /// A login whose groups or claims have changed no longer holds.
    pub(super) async fn holds(&self, deployment: &Deployment) -> bool {
        match self {
            Self::None => true,
            Self::Until(end) => now() < *end,
            Self::Headers(facts) => {
                let (client, headers, known) = &**facts;
                let read = Self::read(deployment, client, headers.clone()).await;
                read.is_ok_and(|(bindings, _)| bindings == *known)
            }
        }
    }
}
