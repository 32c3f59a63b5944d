//! `admin_addr`: health, readiness and metrics.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use difc_runtime::Host;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::listener::Listener;
use crate::response::{self, Response};
use crate::telemetry::Metrics;

pub(crate) const MAX_CONNECTIONS: usize = 64;
const CONNECTION_LIFE: Duration = Duration::from_secs(30);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Admin {
    host: Host,
    metrics: Arc<Metrics>,
    stopping: CancellationToken,
}

/// The admin listener answers until the handle is dropped.
pub(crate) fn start(
    listener: Listener,
    host: Host,
    metrics: Arc<Metrics>,
    stopping: CancellationToken,
) -> AbortOnDropHandle<()> {
    let (mut events, admin) = (
        host.audit_events(),
        Arc::new(Admin {
            host,
            metrics,
            stopping,
        }),
    );
    AbortOnDropHandle::new(tokio::spawn(async move {
        let count = async {
            while let Some(event) = events.next().await {
                admin.metrics.count_event(&event);
            }
        };
        let accept = async {
            loop {
                let ((stream, _, place), admin) =
                    (listener.accept(&admin.host).await, admin.clone());
                tokio::spawn(async move {
                    let place = place.await;
                    let service =
                        service_fn(|request| admin.answer(request.uri().path().to_owned()));
                    let connection = http1::Builder::new()
                        .keep_alive(false)
                        .serve_connection(TokioIo::new(stream), service);
                    tokio::select! {
                        _ = tokio::time::timeout(CONNECTION_LIFE, connection) => {}
                        () = place.progress.displaced.notified() => {}
                    }
                });
            }
        };
        tokio::join!(count, accept);
    }))
}

impl Admin {
    async fn answer(&self, path: String) -> Result<Response, Infallible> {
        let deployment = self.host.deployment();
        let say = |status, text| response::typed(status, PLAIN_TEXT, text);
        Ok(match path.as_str() {
            "/healthz" => say(StatusCode::OK, "ok\n"),
            "/readyz" if self.stopping.is_cancelled() => {
                say(StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
            }
            "/readyz"
                if let Some(store) = deployment.store()
                    && !store.is_reachable().await =>
            {
                say(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the store is unavailable\n",
                )
            }
            "/readyz" => {
                let (failed, left) = deployment.unready_domains();
                let mut text = "ready\n".to_owned();
                text.extend(
                    failed
                        .iter()
                        .map(|name| format!("[domain.{name}] did not load\n")),
                );
                text.extend((left > 0).then(|| format!("{left} domains are loading\n")));
                response::typed(StatusCode::OK, PLAIN_TEXT, text)
            }
            "/metrics" => {
                response::typed(StatusCode::OK, OPEN_METRICS, self.metrics.text(&deployment))
            }
            _ => say(
                StatusCode::NOT_FOUND,
                "There are /healthz, /readyz and /metrics.\n",
            ),
        })
    }
}
