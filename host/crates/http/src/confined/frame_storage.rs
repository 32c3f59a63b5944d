//! A frame forgets its cookies and `localStorage` when its tab reloads, so the host keeps them.

use difc_audit::Loss;
use difc_policy::Limits;
use difc_store::{MAX_PAGE_STORAGE_BYTES, Store, StoreError};
use http::header::SET_COOKIE;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use serde_json::json;
use std::sync::Arc;

use super::frame::Frame;
use crate::browser::{self, FRAME_COOKIE_ATTRIBUTES, MAX_COOKIE_BYTES};
use crate::identity::cookies;
use crate::own_pages::query_field;
use crate::request::body::{self, Incoming};
use crate::response::{self, Response};

const SCRIPT: &str = include_str!("js/page.js");
/// The frame has its items, so its later pages need not be sent them.
const RESTORED: &str = "difc-restored";
/// The script sets it while the host may lack a change.
const UNSAVED: &str = "difc-unsaved";

impl Frame<'_> {
    /// The script that the host puts first in each of the frame's pages.
    pub(super) async fn script(&self, head: &Parts) -> Result<Response, StatusCode> {
        let has = |name| cookies::value(&head.headers, name).is_some();
        let mut items = None;
        if !has(RESTORED) || has(UNSAVED) {
            let kept = self
                .store()?
                .page_items(self.page.sight(), self.owner())
                .await;
            items = Some(kept.map_err(|error| self.failed(&error))?);
        }
        let kept = json!({ "shell": self.pass.main, "items": items, "isRestored": has(RESTORED) });
        let script = format!("'use strict';\n{{\n{SCRIPT}\nstart({kept});\n}}\n");
        let mut response =
            response::typed(StatusCode::OK, "text/javascript; charset=utf-8", script);
        let line =
            HeaderValue::try_from(format!("{RESTORED}=1; HttpOnly; {FRAME_COOKIE_ATTRIBUTES}"));
        response
            .headers_mut()
            .extend(line.map(|line| (SET_COOKIE, line)));
        Ok(response)
    }

    pub(super) async fn save_items(&self, body: impl Incoming) -> Result<Response, StatusCode> {
        let body = body::read_own(&self.deployment.policy, body, MAX_PAGE_STORAGE_BYTES).await;
        let body = body.inspect_err(|status| self.report(Loss::Storage, status.as_str()))?;
        let items = serde_json::from_slice(&body).or(Err(StatusCode::BAD_REQUEST))?;
        let saved =
            (self.store()?).set_page_items(self.page.output(), self.owner(), items, self.quota());
        saved.await.map_err(|error| self.failed(&error))?;
        Ok(response::typed(StatusCode::NO_CONTENT, "text/plain", ""))
    }

    /// Sets the cookie that is posted, if one is, and answers with what `document.cookie` now reads.
    pub(super) async fn exchange_cookies(
        &self,
        head: &Parts,
        body: impl Incoming,
    ) -> Result<Response, StatusCode> {
        let (store, jar) = (self.store()?, browser::stored_jar(&self.pass.jar));
        let path = query_field(&head.uri, "path").ok_or(StatusCode::BAD_REQUEST)?;
        if head.method == Method::POST {
            let line = body::read_own(&self.deployment.policy, body, MAX_COOKIE_BYTES as u64).await;
            match (line.ok()).and_then(|line| browser::parse_cookie(&line, &path)) {
                Some(cookie) if cookie.is_for_scripts => {
                    let output = self.page.output();
                    let set = store.set_cookies(&output, jar.clone(), vec![cookie], self.quota());
                    set.await.map_err(|error| self.failed(&error))?;
                }
                _ => self.report(Loss::Cookie, ""),
            }
        }
        let kept = store.cookies(self.page.sight(), jar).await;
        let mut kept = kept.map_err(|error| self.failed(&error))?;
        kept.retain(|cookie| cookie.is_for_scripts);
        let text = browser::cookie_pairs(kept, &path).join("; ");
        Ok(response::typed(
            StatusCode::OK,
            "text/plain; charset=utf-8",
            text,
        ))
    }

    fn store(&self) -> Result<&Arc<Store>, StatusCode> {
        self.deployment
            .store()
            .ok_or(StatusCode::SERVICE_UNAVAILABLE)
    }

    fn owner(&self) -> String {
        json!([self.pass.main, self.pass.user, self.pass.storage]).to_string()
    }

    fn quota(&self) -> u64 {
        let domain = self.route().and_then(|route| route.domain());
        let limits = domain.map_or_else(Limits::default, |domain| domain.limits);
        self.deployment
            .monitor()
            .quota_for(self.page.client(), self.page.label(), limits.storage)
    }

    fn failed(&self, error: &StoreError) -> StatusCode {
        self.report(Loss::Storage, &error.to_string());
        match error {
            StoreError::Refused(_) => StatusCode::PAYLOAD_TOO_LARGE,
            StoreError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}
