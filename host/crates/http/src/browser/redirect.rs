//! A redirect is a request that the guest makes through the browser.

use difc_policy::DestinationKind;
use encoding_rs::UTF_8;
use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::Confinement;
use super::address::Base;
use super::guest_page::GuestPage;
use crate::response;

impl Confinement<'_> {
    /// Replaces the guest's `Location` by the address that was checked.
    pub(super) fn check_redirect(
        &self,
        page: &GuestPage<'_>,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Result<(), StatusCode> {
        let Some(written) = headers.remove(LOCATION) else {
            return Ok(());
        };
        let written = String::from_utf8_lossy(written.as_bytes());
        let checked = self
            .resolve(page, status, &written)
            .and_then(|location| HeaderValue::try_from(location).ok());
        headers.insert(LOCATION, checked.ok_or(StatusCode::BAD_GATEWAY)?);
        // It was checked for this kind of request, and a cached one would serve any.
        response::keep_out_of_caches(headers);
        Ok(())
    }

    fn resolve(&self, page: &GuestPage<'_>, status: StatusCode, written: &str) -> Option<String> {
        let base = Base::of(self.client, &self.uri)?;
        let there = base.join(written, UTF_8)?;
        let to = base.locate(&self.deployment.policy, page.client(), &there);
        page.may_redirect_to(&to, status, written).then_some(())?;
        let allowed = match to.kind {
            DestinationKind::Route { .. } => self.login.marked(to.address),
            _ => to.address,
        };
        // The path alone would lead back to plain HTTP.
        let is_upgrade = (base.url().scheme(), there.scheme()) == ("http", "https");
        Some(
            match is_upgrade && allowed.starts_with('/') && page.may_lead_anywhere() {
                true => format!("https://{}{allowed}", self.client.authority),
                false => allowed,
            },
        )
    }
}
