//! Private notes, shared notebooks and a public board. It knows nothing of labels, users or shares.
#![cfg(target_arch = "wasm32")]

mod app;

use plumbing::{Reply, Result};
use wasip2::http::types::IncomingRequest;

plumbing::handler!(answer);

fn answer(request: &IncomingRequest) -> Result<Reply> {
    app::answer(request, "", |_| String::new())
}
