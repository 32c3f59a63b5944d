//! Spin's async interfaces. A store or the database stays open after its first use, so from then on a
//! command's first call is the one that does its work.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use plumbing::Result;
use spin_sdk_7::key_value::Store;
use spin_sdk_7::sqlite::{Connection, QueryResult, Value};

use super::name;
use crate::{Outcome, text, unknown};

thread_local! {
    static STORES: RefCell<BTreeMap<String, Rc<Store>>> = const { RefCell::new(BTreeMap::new()) };
    static DATABASE: RefCell<Option<Rc<Connection>>> = const { RefCell::new(None) };
    static UNREAD: RefCell<Vec<QueryResult>> = const { RefCell::new(Vec::new()) };
}

pub async fn run(words: &[&str]) -> Outcome {
    match *words {
        ["get", bucket, key] => {
            let value = store(bucket).await?.get(key).await.map_err(name)?;
            Ok(text(value.unwrap_or("none".into())))
        }
        ["set", bucket, key, value] => {
            let done = store(bucket).await?.set(key, value).await;
            done.map(|()| None).map_err(name)
        }
        ["delete", bucket, key] => {
            let done = store(bucket).await?.delete(key).await;
            done.map(|()| None).map_err(name)
        }
        ["keys", bucket] => {
            let keys = store(bucket).await?.get_keys().await.collect().await;
            Ok(Some(keys.map_err(name)?.join(",")))
        }
        ["sql", sql, ref values @ ..] => rows(execute(sql, values).await?).await,
        ["hold", sql] => {
            let unread = execute(sql, &[]).await?;
            UNREAD.with_borrow_mut(|all| all.push(unread));
            Ok(None)
        }
        ["rows"] => rows(UNREAD.with_borrow_mut(Vec::pop).ok_or("nothing is held")?).await,
        ["outcome", sql] => {
            let outcome = execute(sql, &[]).await?.result().await;
            outcome.map(|()| None).map_err(name)
        }
        _ => unknown(words),
    }
}

async fn store(bucket: &str) -> Result<Rc<Store>> {
    if let Some(open) = STORES.with_borrow(|all| all.get(bucket).cloned()) {
        return Ok(open);
    }
    let open = Rc::new(Store::open(bucket).await.map_err(name)?);
    STORES.with_borrow_mut(|all| all.insert(bucket.to_owned(), open.clone()));
    Ok(open)
}

async fn execute(sql: &str, values: &[&str]) -> Result<QueryResult> {
    let database = match DATABASE.with_borrow(Clone::clone) {
        Some(open) => open,
        None => Rc::new(Connection::open_default().await.map_err(name)?),
    };
    DATABASE.set(Some(database.clone()));
    let values = values.iter().map(|value| Value::Text((*value).to_owned()));
    database.execute(sql, values).await.map_err(name)
}

/// The text in each row's first column.
async fn rows(answer: QueryResult) -> Outcome {
    let rows = answer.collect().await.map_err(name)?;
    let texts = Vec::from_iter(rows.iter().map(|row| row.get(0).unwrap_or("-")));
    Ok(Some(texts.join(",")))
}
