//! What the operator sees of requests. None of it is text that a labelled guest or page chose.

mod access_log;
mod metrics;

pub(crate) use access_log::RequestSummary;
pub(crate) use metrics::Metrics;
