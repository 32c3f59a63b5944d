//! Tools that get and post pages. They know nothing of labels, or of MCP.
#![cfg(target_arch = "wasm32")]

use wasip2::http::types::Fields;

wit_bindgen::generate!({ world: "web" });

struct Web;

export!(Web);

impl Guest for Web {
    fn fetch(url: String) -> Result<String, String> {
        request("GET", &url, "")
    }

    fn post(url: String, text: String) -> Result<String, String> {
        request("POST", &url, &text)
    }
}

fn request(method: &str, url: &str, text: &str) -> Result<String, String> {
    let (status, page) = plumbing::fetch(method, url, Fields::new(), text.as_bytes())
        .map_err(|why| format!("cannot reach {url}: {why}"))?;
    match status {
        200..300 => Ok(String::from_utf8_lossy(&page).into_owned()),
        _ => Err(format!("{url} answered with status {status}")),
    }
}
