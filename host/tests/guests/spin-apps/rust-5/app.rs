//! Runs each line of the body, and answers with one line for each. An error is written `!why`.
#![cfg(target_arch = "wasm32")]

use std::error::Error;

use spin_sdk::http::{Params, Request, Response, Router, send};
use spin_sdk::key_value::Store;
use spin_sdk::sqlite3::{Connection, RowResult};

#[spin_sdk::http_component]
async fn handle(request: Request) -> Response {
    // This router matches only what `spin-path-info` says.
    let mut router = Router::suffix();
    router.post_async("/run", run_all);
    router.handle_async(request).await
}

async fn run_all(request: Request, _: Params) -> Response {
    let mut answers = Vec::new();
    for line in String::from_utf8_lossy(request.body()).lines() {
        let answer = run(&request, line).await;
        answers.push(answer.unwrap_or_else(|error| format!("!{error:?}")));
    }
    Response::new(200, answers.join("\n"))
}

async fn run(request: &Request, line: &str) -> Result<String, Box<dyn Error>> {
    let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
    let first_text = |row: &RowResult| row.get::<&str>(0).unwrap_or_default().to_owned();
    Ok(match command {
        "set" => (Store::open_default()?.set(first, second.as_bytes())).map(|()| "ok".into())?,
        "get" => String::from_utf8(Store::open_default()?.get(rest)?.unwrap_or("none".into()))?,
        "keys" => Store::open_default()?.get_keys()?.join("|"),
        "variable" => spin_sdk::variables::get(rest)?,
        "sql" => {
            let rows = Connection::open_default()?.execute(rest, &[])?.rows;
            format!(
                "[{}]",
                Vec::from_iter(rows.iter().map(first_text)).join("|")
            )
        }
        "fetch" => {
            let response: Response = send(Request::get(rest)).await?;
            String::from_utf8(response.into_body())?
        }
        "ask" => {
            let mut inner = Request::post(first, second.to_owned());
            inner.header("spin-path-match-forged", "yes");
            let response: Response = send(inner).await?;
            String::from_utf8(response.into_body())?
        }
        "redis" => spin_sdk::redis::Connection::open(rest).map(|_| "ok".into())?,
        "read" => std::fs::read_to_string(rest)?,
        "env" => std::env::var(rest)?,
        "header" => {
            let value = request.header(rest).and_then(|value| value.as_str());
            value.unwrap_or("none").to_owned()
        }
        _ => return Err("no such command".into()),
    })
}
