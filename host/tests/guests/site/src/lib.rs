//! Answers with the file in `/pages` that the path's last segment names: a status, headers, an empty
//! line and a body. First it adds the request to `/open/seen`, if its label allows.
//!
//! The header `read` names a file to read for `{secret}`, and `read-late` one to add to the body after
//! the head has gone. `{request}` stands for the request.
#![cfg(target_arch = "wasm32")]

use std::fs::{self, File};
use std::io::Write;

use plumbing::{Result, Writer, describe, header, request_body};
use wasip2::http::types::{Fields, IncomingRequest, OutgoingResponse, ResponseOutparam};

struct Site;

wasip2::http::proxy::export!(Site);

impl wasip2::exports::http::incoming_handler::Guest for Site {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        answer(&request, out).unwrap();
    }
}

fn answer(request: &IncomingRequest, out: ResponseOutparam) -> Result<()> {
    let target = request.path_with_query().unwrap_or_default();
    let [cookie, referrer, tag] = ["cookie", "referer", "if-none-match"]
        .map(|name| header(request, name).unwrap_or_default());
    let sent = String::from_utf8_lossy(&request_body(request)?).into_owned();
    let seen = format!("{target} body[{sent}] cookie[{cookie}] referer[{referrer}] tag[{tag}]\n");
    let _ = File::options()
        .append(true)
        .create(true)
        .open("/open/seen")
        .and_then(|mut log| log.write_all(seen.as_bytes()));

    let name = target
        .split('?')
        .next()
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or_default();
    let page =
        fs::read_to_string(format!("/pages/{name}")).unwrap_or_else(|_| "404\n\n".to_owned());
    let read = |directive| {
        page.lines()
            .find_map(|line| line.strip_prefix(directive))
            .map(|path| fs::read_to_string(path).unwrap_or_else(|_| "refused".to_owned()))
    };
    let filled = page
        .replace("{secret}", &read("read: ").unwrap_or_default())
        .replace("{request}", seen.trim());
    let (head, body) = filled.split_once("\n\n").ok_or("no empty line")?;
    let fields: Vec<_> = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .filter(|(name, _)| !name.starts_with("read"))
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect();
    let response = OutgoingResponse::new(Fields::from_list(&fields).map_err(describe)?);
    response
        .set_status_code(head[..3].parse().map_err(describe)?)
        .map_err(describe)?;
    let mut writer = Writer::new(response.body().map_err(describe)?)?;
    ResponseOutparam::set(out, Ok(response));
    writer.write(body.as_bytes())?;
    if let Some(path) = page
        .lines()
        .find_map(|line| line.strip_prefix("read-late: "))
    {
        writer.write(&fs::read(path).unwrap_or_else(|_| b"refused".to_vec()))?;
    }
    writer.finish()
}
