//! The host's records of owners and agents. A key is a list of words, and a value is JSON.

use difc_label::Label;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::transaction::Transaction;
use crate::{Partition, Result, StoreError};

/// Starts each value.
const FORMAT: &[u8] = b"1";

/// The public records of `bucket` whose keys begin with `start`, in order.
pub(crate) fn under<T: DeserializeOwned>(
    tx: &dyn Transaction,
    bucket: &str,
    start: &[&str],
) -> Result<Vec<T>> {
    let Some(partition) = Partition::find(tx, bucket, &Label::default())? else {
        return Ok(Vec::new());
    };
    let first = spell(start);
    let end = [first.as_slice(), &[0xff]].concat();
    let select =
        "SELECT value FROM entries WHERE share = ?1 AND key >= ?2 AND key < ?3 ORDER BY key";
    let rows: Vec<(Vec<u8>,)> = tx.all(select, &[&partition.id, &first, &end])?;
    rows.iter().map(|(value,)| decode(value)).collect()
}

/// No word in quotes is the start of another.
pub(crate) fn spell(key: &[&str]) -> Vec<u8> {
    let quoted = key
        .iter()
        .map(|word| serde_json::Value::from(*word).to_string());
    quoted.collect::<String>().into_bytes()
}

pub(crate) fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T> {
    let record = stored
        .strip_prefix(FORMAT)
        .and_then(|json| serde_json::from_slice(json).ok());
    let why = "an owner's or an agent's record is damaged, or from a newer difc-host";
    record.ok_or_else(|| StoreError::unavailable(why))
}

pub(crate) fn encode(record: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(record).map_err(StoreError::unavailable)?;
    Ok([FORMAT, &json].concat())
}
