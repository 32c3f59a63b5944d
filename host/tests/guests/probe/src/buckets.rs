//! `kv ...` on the second draft of `wasi:keyvalue`, and `kv1 ...` on the first.

use plumbing::keyvalue::{atomics, batch, store};
use plumbing::{all_keys, describe};

use crate::bindings::wasi::keyvalue as first;
use crate::{Outcome, number, text, unknown};

pub fn run(words: &[&str]) -> Outcome {
    let [verb, bucket, arguments @ ..] = words else {
        unknown(words)
    };
    let bucket = store::open(bucket).map_err(describe)?;
    let done = |outcome: Result<(), store::Error>| outcome.map(|()| None).map_err(describe);
    match (*verb, arguments) {
        ("get", [key]) => Ok(shown(bucket.get(key).map_err(describe)?)),
        ("exists", [key]) => Ok(Some(bucket.exists(key).map_err(describe)?.to_string())),
        ("set", [key, value]) => done(bucket.set(key, value.as_bytes())),
        ("set-sized", [key, size]) => done(bucket.set(key, &vec![b'x'; number(size)])),
        ("delete", [key]) => done(bucket.delete(key)),
        ("keys", []) => Ok(Some(all_keys(&bucket)?.join(","))),
        ("add", [key, delta]) => Ok(Some(
            atomics::increment(&bucket, key, number(delta))
                .map_err(describe)?
                .to_string(),
        )),
        ("fill", [count]) => {
            let pairs: Vec<_> = (0..number(count))
                .map(|n: u32| (format!("k{n:05}"), vec![b'v']))
                .collect();
            done(batch::set_many(&bucket, &pairs))
        }
        ("get-many", keys) => {
            let found = batch::get_many(&bucket, &owned(keys)).map_err(describe)?;
            Ok(Some(
                found
                    .into_iter()
                    .filter_map(|(_, value)| shown(value))
                    .collect::<Vec<_>>()
                    .join(","),
            ))
        }
        ("delete-many", keys) => done(batch::delete_many(&bucket, &owned(keys))),
        ("swap", [key, value, meanwhile @ ..]) => {
            let cas = atomics::Cas::new(&bucket, key).map_err(describe)?;
            for step in meanwhile {
                match *step {
                    "delete" => bucket.delete(key),
                    "current" => cas.current().map(drop),
                    other => bucket.set(key, other.as_bytes()),
                }
                .map_err(describe)?;
            }
            match atomics::swap(cas, value.as_bytes()) {
                Ok(()) => Ok(None),
                Err(atomics::CasError::StoreError(error)) => Err(describe(error)),
                Err(atomics::CasError::CasFailed(again)) => Err(format!(
                    "now {}",
                    shown(again.current().map_err(describe)?).unwrap_or_default()
                )),
            }
        }
        _ => unknown(words),
    }
}

pub fn run_first_draft(words: &[&str]) -> Outcome {
    let [verb, bucket, arguments @ ..] = words else {
        unknown(words)
    };
    let bucket = first::store::open(bucket).map_err(describe)?;
    match (*verb, arguments) {
        ("get", [key]) => Ok(shown(bucket.get(key).map_err(describe)?)),
        ("set", [key, value]) => bucket
            .set(key, value.as_bytes())
            .map(|()| None)
            .map_err(describe),
        ("add", [key, delta]) => Ok(Some(
            first::atomics::increment(&bucket, key, number(delta))
                .map_err(describe)?
                .to_string(),
        )),
        ("get-many", keys) => {
            let found = first::batch::get_many(&bucket, &owned(keys)).map_err(describe)?;
            let values = found
                .into_iter()
                .filter_map(|pair| shown(pair.map(|(_, value)| value)));
            Ok(Some(values.collect::<Vec<_>>().join(",")))
        }
        ("keys", []) => {
            let (mut keys, mut cursor) = (Vec::new(), None);
            loop {
                let page = bucket.list_keys(cursor).map_err(describe)?;
                keys.extend(page.keys);
                cursor = page.cursor;
                if cursor.is_none() {
                    return Ok(Some(keys.join(",")));
                }
            }
        }
        _ => unknown(words),
    }
}

fn shown(value: Option<Vec<u8>>) -> Option<String> {
    text(value.unwrap_or_else(|| b"none".to_vec()))
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
