//! Applying a guest's changes to its own partition, so that what it deletes costs nothing.
//!
//! A deletion is stored only if its writer sees another label's value for the key, and it is never
//! charged. If that value goes later, a sweep drops the deletion. Only the label's own deletions
//! drive the sweep, and it looks only at what the writer sees, so it tells of nothing hidden.

use crate::entries::View;
use crate::transaction::Transaction;
use crate::{Partition, Result, visibility};

/// The sweep outruns the deletions that drive it, so needless ones cannot pile up.
const SWEPT_PER_DELETION: usize = 4;
/// A sweep that finds only needless deletions goes on, in steps that double up to this size.
const LONGEST_EXTRA_STEP: usize = 256;

/// A change with no value is a deletion. `view` is the writer's. Call `save` afterwards.
pub(crate) fn apply<'a>(
    tx: &dyn Transaction,
    own: &mut Partition,
    changes: &[(String, Option<Vec<u8>>)],
    view: impl FnOnce() -> Result<View<'a>>,
) -> Result<()> {
    let deletions = changes.iter().filter(|(_, value)| value.is_none()).count();
    let others = (deletions > 0).then(view).transpose()?;
    let others = others.map(|view| view.without(own));
    if let Some(others) = &others {
        let mut step = deletions * SWEPT_PER_DELETION;
        while sweep(tx, own, others, step)? == step && step * 2 <= LONGEST_EXTRA_STEP {
            step *= 2;
        }
    }
    for (key, value) in changes {
        let key = key.as_bytes();
        match (value, &others) {
            (Some(value), _) => own.put(tx, key, value)?,
            (None, Some(others)) if others.has_value(key)? => {
                own.put_deletion(tx, key, &others.integrity)?;
            }
            (None, _) => drop(own.discard(tx, key)?),
        }
    }
    Ok(())
}

/// Looks at the next `most` entries, and drops the deletions that hide nothing. Returns how many.
fn sweep(
    tx: &dyn Transaction,
    own: &mut Partition,
    others: &View<'_>,
    most: usize,
) -> Result<usize> {
    let page: Vec<(Vec<u8>, Option<String>)> = tx.all(
        "SELECT key, CASE WHEN value IS NULL THEN seen END FROM entries
         WHERE share = ?1 AND key >= (SELECT sweep_from FROM shares WHERE id = ?1) ORDER BY key LIMIT ?2",
        &[&own.id, &(most as i64)],
    )?;
    let last = page.last().filter(|_| page.len() == most);
    let next = last.map_or_else(Vec::new, |(key, _)| [key.as_slice(), &[0]].concat());
    let update = "UPDATE shares SET sweep_from = ?2 WHERE id = ?1 AND sweep_from != ?2";
    tx.run(update, &[&own.id, &next])?;
    let mut dropped = 0;
    for (key, seen) in page {
        let Some(seen) = seen else { continue };
        // With `endorse_inputs`, the deletion's writer may have seen a value that this one cannot.
        let sees_as_much = others.integrity.is_subset(&visibility::parse_tags(&seen)?);
        if sees_as_much && !others.has_value(&key)? {
            dropped += usize::from(own.discard(tx, &key)?);
        }
    }
    Ok(dropped)
}
