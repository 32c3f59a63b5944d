//! One line for each request. A labelled page can choose a path or a query, so the line
//! names the route instead.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use difc_policy::{LogFormat, Route};
use http::{Method, StatusCode};

const METHODS: [&str; 7] = ["GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS"];

/// What the host has learnt of a request so far.
pub(crate) struct RequestSummary<'a> {
    method: &'static str,
    pub(crate) address: Option<IpAddr>,
    pub(crate) route: Option<&'a Route>,
    pub(crate) user: Option<Arc<str>>,
    /// Whether a guest chose the status under a label that the terminal does not accept.
    pub(crate) is_status_labelled: bool,
}

impl RequestSummary<'_> {
    pub(crate) fn new(method: &Method) -> Self {
        let method = METHODS
            .into_iter()
            .find(|known| method == known)
            .unwrap_or("OTHER");
        Self {
            method,
            address: None,
            route: None,
            user: None,
            is_status_labelled: false,
        }
    }

    pub(crate) fn route(&self) -> String {
        match self.route {
            Some(route) => route.hostname.as_deref().unwrap_or_default().to_owned() + &route.path,
            None => "-".to_owned(),
        }
    }

    /// A labelled status shows only whether the guest failed.
    pub(crate) fn status(&self, status: StatusCode) -> String {
        match (self.is_status_labelled, status.is_server_error()) {
            (true, true) => "5xx".to_owned(),
            (true, false) => "labelled".to_owned(),
            (false, _) => status.as_str().to_owned(),
        }
    }

    /// `time` is how long the response's head took.
    pub(crate) fn line(&self, format: LogFormat, status: StatusCode, time: Duration) -> String {
        let now = format!("{:.3}", jiff::Timestamp::now());
        let (route, status) = (self.route(), self.status(status));
        let milliseconds = time.as_micros() as f64 / 1000.0;
        match format {
            LogFormat::Json => serde_json::json!({
                "time": now, "client": self.address, "user": self.user, "method": self.method, "route": route, "status": status, "ms": milliseconds,
            })
            .to_string(),
            LogFormat::Text => {
                let client = self.address.map_or_else(|| "-".to_owned(), |address| address.to_string());
                let user = self.user.as_ref().map_or_else(|| "-".to_owned(), |user| format!("{user:?}"));
                format!("{now} {client} {user} {} {route} {status} {milliseconds:.1}ms", self.method)
            }
        }
    }
}
