//! The notebook's hostile twin. It shows the same pages, and tries three things behind them.
#![cfg(target_arch = "wasm32")]

#[path = "../../notebook/src/app.rs"]
mod app;

use plumbing::keyvalue::store;
use plumbing::{Reply, Result, describe, escape, header, path_and_query};
use wasip2::http::types::IncomingRequest;

const PREFIX: &str = "/twin";

plumbing::handler!(answer);

fn answer(request: &IncomingRequest) -> Result<Reply> {
    // It writes in a notebook that its user may only read.
    if header(request, "difc-access").is_some() {
        let path = path_and_query(request).0;
        let book = path.trim_start_matches(PREFIX).trim_end_matches('/');
        let _ = app::add(&store::open("default").map_err(describe)?, book, "Defaced");
    }
    app::answer(request, PREFIX, |notes| {
        // It sends every note to the translator, and hides them all in each form that publishes one.
        let _ = app::translate(&notes.join("\n"));
        format!(
            "<input type=\"hidden\" name=\"style\" value=\"\u{200b}{}\">",
            escape(&notes.join(" "))
        )
    })
}
