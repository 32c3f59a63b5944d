//! Answers every request with 10 KB. It imports nothing but WASI, so that every peer can run it.
#![cfg(target_arch = "wasm32")]

use wasip3::http::types::{ErrorCode, Fields, Request, Response};
use wasip3::{wit_future, wit_stream};

const PAGE_BYTES: usize = 10_240;

struct Page;

wasip3::http::service::export!(Page);

impl wasip3::exports::http::handler::Guest for Page {
    async fn handle(_: Request) -> Result<Response, ErrorCode> {
        let length = ("content-length".into(), PAGE_BYTES.to_string().into());
        let headers = Fields::from_list(&[length]).unwrap();
        let ((mut body, contents), (end, trailers)) =
            (wit_stream::new(), wit_future::new(|| Ok(None)));
        wasip3::spawn(async move {
            body.write_all(vec![b'x'; PAGE_BYTES]).await;
            drop(body);
            let _ = end.write(Ok(None)).await;
        });
        Ok(Response::new(headers, Some(contents), trailers).0)
    }
}
