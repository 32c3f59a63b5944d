//! Prometheus metrics. Every name in them comes from the policy or the host.

use std::sync::Arc;
use std::time::Duration;

use difc_runtime::{AuditEvent, Deployment};
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::access_log::RequestSummary;
use crate::server::room::Room;

type Names<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    requests: Family<Names<2>, Counter>,
    durations: Family<Names<1>, Histogram>,
    events: Family<Names<2>, Counter>,
    room: Arc<Room>,
}

impl Metrics {
    pub(crate) fn new(room: Arc<Room>) -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 4.0, 9))
            }),
            events: Family::default(),
            room,
        }
    }

    pub(crate) fn count(&self, summary: &RequestSummary<'_>, status: StatusCode, time: Duration) {
        let route = ("route", quoted(&summary.route()));
        self.requests
            .get_or_create(&[route.clone(), ("status", summary.status(status))])
            .inc();
        self.durations
            .get_or_create(&[route])
            .observe(time.as_secs_f64());
    }

    pub(crate) fn count_event(&self, event: &AuditEvent) {
        self.events
            .get_or_create(&[
                ("domain", quoted(event.domain())),
                ("kind", format!("{:?}", event.kind()).to_lowercase()),
            ])
            .inc();
    }

    pub(crate) fn text(&self, deployment: &Deployment) -> String {
        let mut registry = Registry::with_prefix("difc");
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register(
            "request_seconds",
            "Time until the response's head",
            self.durations.clone(),
        );
        registry.register(
            "audit_events",
            "Denials, refusals, releases, failures and warnings",
            self.events.clone(),
        );
        for (name, help, value) in [
            ("connections", "Open connections", self.room.connections()),
            ("instances", "Live instances", deployment.live_instances()),
            (
                "memory_bytes",
                "Memory that live instances take",
                deployment.memory_bytes(),
            ),
            (
                "parked_bytes",
                "Memory that parked instances take",
                deployment.parked_bytes(),
            ),
        ] {
            let gauge = Gauge::<i64>::default();
            gauge.set(value as i64);
            registry.register(name, help, gauge);
        }
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

/// The encoder writes a value as it is.
fn quoted(value: &str) -> String {
    value.replace(['\\', '"', '\n'], "_")
}
