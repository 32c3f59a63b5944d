//! The range from which a label generates row ids. A shared counter would show how many rows other
//! labels have added (rule 14).

use std::ops::RangeInclusive;

use difc_label::{Label, TagSet};
use sha2::{Digest, Sha256};

use super::SqlError;
use super::catalog::Catalog;

/// An id is a slot, and then this many bits. It stays below 2^53, so JavaScript's numbers hold it.
const ID_BITS: u32 = 26;
/// The public label has all of these, so its ids run from 1 to 2^32.
const PUBLIC_SLOTS: i64 = 1 << 6;
const SLOTS: i64 = 1 << 27;
/// Small ids use only the first 32 slots, of which the public label has these.
const SMALL_PUBLIC_SLOTS: i64 = 4;

pub(super) type Ids = RangeInclusive<i64>;

/// The slot that a new label would get. It is keyed, so it tells nothing of other labels.
pub(super) fn free_slot(
    catalog: &Catalog<'_>,
    salt: &[u8],
    label: &Label,
) -> Result<i64, SqlError> {
    if *label == Label::default() {
        return Ok(0);
    }
    let mut digest = keyed(salt, label);
    loop {
        let slot = PUBLIC_SLOTS + number(&digest) % (SLOTS - PUBLIC_SLOTS);
        if catalog.share_in_slot(slot)?.is_none() {
            return Ok(slot);
        }
        digest = Sha256::digest(digest).into();
    }
}

/// Small ids are not reserved. Labels with as many tags share a slot, so that a label never gets
/// the id of a row below it. Each starts at a keyed place, so that few get the same ids.
pub(super) fn range(salt: &[u8], label: &Label, slot: i64, is_small: bool) -> Ids {
    let size = |tags: &TagSet, most: i64| match tags.is_everything() {
        false if !tags.iter().any(|tag| tag.is_family()) => (tags.len() as i64).min(most - 1),
        _ => most,
    };
    let (start, end) = match (slot < PUBLIC_SLOTS, is_small) {
        (true, false) => (0, PUBLIC_SLOTS << ID_BITS),
        (true, true) => (0, SMALL_PUBLIC_SLOTS << ID_BITS),
        (false, false) => (slot << ID_BITS, (slot + 1) << ID_BITS),
        (false, true) => {
            let slot =
                SMALL_PUBLIC_SLOTS + 4 * size(label.secrecy(), 6) + size(label.integrity(), 3);
            let offset = number(&keyed(salt, label)) % (1 << (ID_BITS - 1));
            ((slot << ID_BITS) + offset, (slot + 1) << ID_BITS)
        }
    };
    start + 1..=end - 1
}

fn keyed(salt: &[u8], label: &Label) -> [u8; 32] {
    Sha256::digest([salt, label.to_string().as_bytes()].concat()).into()
}

/// The first 56 bits.
pub(super) fn number(digest: &[u8]) -> i64 {
    (digest.iter().take(7)).fold(0, |number, byte| number << 8 | i64::from(*byte))
}
