//! Runs each line of the body, and answers with one line for each. An error is written `!why`.
//! Versions 6 and 7 of the SDK take the same source.
//!
//! The commands of `A & B` run at once, and `cancel A` gives `A` up as soon as it waits.
#![cfg(target_arch = "wasm32")]

use std::error::Error;

use futures::FutureExt;
use futures::future::join_all;
use spin_sdk::experimental::wasi::config;
use spin_sdk::http::body::IncomingBodyExt;
use spin_sdk::http::{EmptyBody, HeaderMap, IntoResponse, Request, send};
use spin_sdk::key_value::Store;
use spin_sdk::sqlite::{Connection, RowResult};

type Outcome = Result<String, Box<dyn Error>>;

struct App {
    headers: HeaderMap,
    store: Result<Store, String>,
    database: Result<Connection, String>,
}

#[spin_sdk::http_service]
async fn handle(request: Request) -> impl IntoResponse {
    let (head, body) = request.into_parts();
    let script = body.bytes().await.unwrap_or_default();
    let app = App {
        headers: head.headers,
        store: Store::open_default().await.map_err(|why| why.to_string()),
        database: (Connection::open_default().await).map_err(|why| why.to_string()),
    };
    let mut answers = Vec::new();
    for line in String::from_utf8_lossy(&script).lines() {
        let together = join_all(line.split(" & ").map(|command| app.answer(command)));
        answers.push(together.await.join(" & "));
    }
    answers.join("\n")
}

impl App {
    async fn answer(&self, command: &str) -> String {
        let outcome = match command.strip_prefix("cancel ") {
            Some(command) => {
                let _ = self.run(command).now_or_never();
                Ok("ok".to_owned())
            }
            None => self.run(command).await,
        };
        outcome.unwrap_or_else(|error| format!("!{error:?}"))
    }

    async fn run(&self, line: &str) -> Outcome {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
        let store = || self.store.as_ref().map_err(String::clone);
        let database = || self.database.as_ref().map_err(String::clone);
        let first_text = |row: &RowResult| row.get::<&str>(0).unwrap_or_default().to_owned();
        Ok(match command {
            "set" => store()?.set(first, second).await.map(|()| "ok".into())?,
            "get" => String::from_utf8(store()?.get(rest).await?.unwrap_or("none".into()))?,
            "delete" => store()?.delete(rest).await.map(|()| "ok".into())?,
            "exists" => store()?.exists(rest).await?.to_string(),
            "keys" => store()?.get_keys().await.collect().await?.join("|"),
            "variable" => spin_sdk::variables::get(rest).await?,
            "config" => config::store::get(rest)?.unwrap_or("none".into()),
            "sql" => {
                let rows = database()?.execute(rest, []).await?.collect().await?;
                format!(
                    "[{}]",
                    Vec::from_iter(rows.iter().map(first_text)).join("|")
                )
            }
            "counts" => {
                let id = database()?.last_insert_rowid().await;
                format!("{id}|{}", database()?.changes().await)
            }
            "hoard" => {
                let mut unread = Vec::new();
                for _ in 0..first.parse()? {
                    unread.push(database()?.execute(second, []).await?);
                }
                unread.len().to_string()
            }
            "fetch" => {
                let response = send(Request::get(rest).body(EmptyBody::new())?).await?;
                String::from_utf8(response.into_body().bytes().await?.into())?
            }
            "redis" => (spin_sdk::redis::Connection::open(rest).await).map(|_| "ok".into())?,
            "read" => std::fs::read_to_string(rest)?,
            "header" => (self.headers.get(rest))
                .map_or(Ok("none"), |value| value.to_str())?
                .to_owned(),
            _ => return Err("no such command".into()),
        })
    }
}
