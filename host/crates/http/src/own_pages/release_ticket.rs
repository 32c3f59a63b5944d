//! Which user's page a form comes from, and what that page held. A page's content policy lets its
//! forms use its own ticket alone, so the page cannot claim to hold less.

use std::sync::Arc;

use difc_label::TagSet;
use difc_monitor::Admitted;
use difc_runtime::Deployment;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::sealer;

pub(crate) const RELEASE_PAGE: &str = "/_difc/release/";
const PURPOSE: &str = "release 1";
/// A ticket is in a header twice.
const MAX_LABEL_BYTES: usize = 512;

#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) held: TagSet,
    pub(crate) user: Arc<str>,
    /// The request's key in the store, once it waits there.
    pub(crate) key: Option<String>,
    /// The integrity of the confined page that waits for the answer, if one does.
    pub(crate) frame: Option<TagSet>,
}

/// What a form's own address is put after. None if the page holds too many tags to ask about.
pub(crate) async fn release_address(
    deployment: &Deployment,
    held: &TagSet,
    request: &Admitted,
) -> Result<Option<String>, StatusCode> {
    let bytes: usize = held.iter().map(|tag| tag.bytes()).sum();
    let Some(user) = request.user().filter(|_| bytes <= MAX_LABEL_BYTES) else {
        return Ok(None);
    };
    let ticket = Ticket {
        held: held.clone(),
        user: user.clone(),
        key: None,
        frame: None,
    };
    Ok(Some(format!(
        "{RELEASE_PAGE}{}",
        ticket.seal(deployment).await?
    )))
}

impl Ticket {
    pub(crate) async fn seal(&self, deployment: &Deployment) -> Result<String, StatusCode> {
        (sealer(deployment).await?.seal(PURPOSE, self)).ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub(crate) async fn open(deployment: &Deployment, sealed: &str) -> Result<Self, StatusCode> {
        (sealer(deployment).await?.open(PURPOSE, sealed)).ok_or(StatusCode::FORBIDDEN)
    }
}
