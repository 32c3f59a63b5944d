//! Runs each line of the body, or else the query, and answers with one line for each.
//!
//! A line is SQL, or a command that starts with a dot. Rows are written `a|b;c|d`, and errors `!why`.
#![cfg(target_arch = "wasm32")]

use std::cell::RefCell;
use std::error::Error;
use std::time::Duration;

use spin_sdk::http::{IntoResponse, Request, Response};
use spin_sdk::key_value::Store;
use spin_sdk::sqlite3::{Connection, QueryResult, Value};

type Outcome = Result<String, Box<dyn Error>>;

thread_local! {
    /// The last is the one in use.
    static CONNECTIONS: RefCell<Vec<Connection>> = const { RefCell::new(Vec::new()) };
}

#[spin_sdk::http_component]
fn handle(request: Request) -> impl IntoResponse {
    let script = match request.body() {
        [] => request.query().replace('+', " "),
        body => String::from_utf8_lossy(body).into_owned(),
    };
    let lines: Vec<_> = script
        .lines()
        .map(|line| run(line.trim()).unwrap_or_else(|error| format!("!{error}")))
        .collect();
    let body = lines.join("\n");
    Response::builder()
        .status(200)
        .header("content-length", body.len().to_string())
        .body(body)
        .build()
}

fn run(line: &str) -> Outcome {
    let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
    match command {
        ".open" => {
            let opened = Connection::open(rest)?;
            CONNECTIONS.with_borrow_mut(|all| all.push(opened));
        }
        ".swap" => CONNECTIONS.with_borrow_mut(|all| all.reverse()),
        ".counts" => {
            return with_connection(|sql| {
                Ok(format!("{}|{}", sql.last_insert_rowid(), sql.changes()))
            });
        }
        ".columns" => return with_connection(|sql| Ok(sql.execute(rest, &[])?.columns.join("|"))),
        ".bind" => return with_connection(|sql| Ok(show(&sql.execute(rest, &one_of_each())?))),
        ".repeat" => return with_connection(|sql| repeat(sql, first.parse()?, second)),
        ".v2" => {
            return Ok(format!(
                "{:?}",
                spin_sdk::sqlite::Connection::open_default()?
                    .execute(rest, &[])?
                    .rows
            ));
        }
        ".read" => return Ok(std::fs::read_to_string(rest)?),
        ".write" => std::fs::write(first, second)?,
        ".await" => {
            while std::fs::metadata(rest).is_err() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        ".together" => rest.split(';').try_for_each(|line| run(line).map(drop))?,
        ".trap" => std::arch::wasm32::unreachable(),
        ".variable" => return Ok(spin_sdk::variables::get(rest)?),
        ".set" => Store::open_default()?.set(first, second.as_bytes())?,
        ".delete" => Store::open_default()?.delete(rest)?,
        ".get" => {
            return Ok(String::from_utf8(
                Store::open(first)?.get(second)?.unwrap_or("none".into()),
            )?);
        }
        ".exists" => return Ok(Store::open_default()?.exists(rest)?.to_string()),
        ".keys" => return Ok(Store::open_default()?.get_keys()?.join("|")),
        _ => return with_connection(|sql| Ok(show(&sql.execute(line, &[])?))),
    }
    Ok("ok".to_owned())
}

fn with_connection(work: impl FnOnce(&Connection) -> Outcome) -> Outcome {
    CONNECTIONS.with_borrow_mut(|all| {
        if all.is_empty() {
            all.push(Connection::open_default()?);
        }
        let outcome = work(all.last().ok_or("no connection")?);
        outcome.map_err(|error| match error.downcast_ref() {
            Some(spin_sdk::sqlite3::Error::Io(why)) => why.clone().into(),
            _ => error,
        })
    })
}

/// Binds 0, 1, 2 and so on, and counts the rows.
fn repeat(connection: &Connection, times: i64, sql: &str) -> Outcome {
    let rows = (0..times).map(|n| Ok(connection.execute(sql, &[Value::Integer(n)])?.rows.len()));
    rows.sum::<Result<usize, _>>().map(|rows| rows.to_string())
}

fn one_of_each() -> [Value; 5] {
    [
        Value::Integer(i64::MIN),
        Value::Real(0.1),
        Value::Text("'é\0".into()),
        Value::Blob(vec![0, 255]),
        Value::Null,
    ]
}

fn show(result: &QueryResult) -> String {
    let cell = |value: &Value| match value {
        Value::Integer(integer) => integer.to_string(),
        Value::Real(real) => format!("{real:?}"),
        Value::Text(text) => text.replace(['\0', '\n'], "~"),
        Value::Blob(bytes) => format!("{bytes:?}"),
        Value::Null => "null".to_owned(),
    };
    let rows: Vec<_> = result
        .rows
        .iter()
        .map(|row| row.values.iter().map(cell).collect::<Vec<_>>().join("|"))
        .collect();
    if rows.is_empty() {
        "ok".to_owned()
    } else {
        rows.join(";")
    }
}
