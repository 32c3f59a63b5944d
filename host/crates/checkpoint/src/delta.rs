//! The bytes in which one memory differs from an [`Image`].

use serde::{Deserialize, Serialize};

use crate::image::{Image, PAGE_BYTES, WASM_PAGE_BYTES};

/// Starting a run costs two bytes, so equal bytes that few are cheaper kept in the run.
const MAX_GAP_IN_RUN: usize = 2;
/// A write costs about as much as copying this many bytes, so nearer runs share one.
const MAX_GAP_IN_SPAN: usize = PAGE_BYTES;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub(crate) wasm_pages: u32,
    /// For each run: the distance from the last run and the length, in LEB128, then the bytes.
    #[serde(with = "serde_bytes")]
    runs: Vec<u8>,
}

/// Bytes to be written at one address.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) at: usize,
    pub(crate) bytes: Vec<u8>,
}

impl Delta {
    /// Compares only `pages`, which must ascend. The rest are taken to equal the base.
    pub(crate) fn between(base: &Image, memory: &[u8], pages: impl Iterator<Item = usize>) -> Self {
        let mut delta = Self {
            wasm_pages: (memory.len() / WASM_PAGE_BYTES) as u32,
            runs: Vec::with_capacity(1024),
        };
        let (mut last_end, mut run) = (0, 0..0);
        let mut close = |run: std::ops::Range<usize>| {
            if let Some(bytes @ [_, ..]) = memory.get(run.clone()) {
                delta.push(run.start - last_end, bytes);
                last_end = run.end;
            }
        };
        for index in pages {
            let Some(page) = memory.as_chunks().0.get(index) else {
                break;
            };
            for_each_difference(base.page(index), page, |offset| {
                let at = index * PAGE_BYTES + offset;
                if at > run.end + MAX_GAP_IN_RUN {
                    close(std::mem::replace(&mut run, at..at));
                }
                run.end = at + 1;
            });
        }
        close(run);
        delta
    }

    /// The delta that changes nothing but the size.
    pub(crate) fn none(wasm_pages: u32) -> Self {
        Self {
            wasm_pages,
            runs: Vec::new(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.runs.len()
    }

    /// What to write into a memory that equals `base`, except for its first `overwritten` bytes.
    /// None if the runs are damaged.
    pub(crate) fn spans(&self, base: &Image, overwritten: usize) -> Option<Vec<Span>> {
        let mut spans = Vec::new();
        let (mut rest, mut end) = (self.runs.as_slice(), 0_usize);
        if overwritten > 0 {
            spans.push(Span {
                at: 0,
                bytes: Vec::new(),
            });
        }
        while !rest.is_empty() {
            let (at, length) = (
                end.checked_add(read_number(&mut rest)?)?,
                read_number(&mut rest)?,
            );
            let bytes = rest.split_off(..length)?;
            if at.checked_add(length)? > self.wasm_pages as usize * WASM_PAGE_BYTES {
                return None;
            }
            if spans.is_empty() || at > end.max(overwritten) + MAX_GAP_IN_SPAN {
                spans.push(Span {
                    at,
                    bytes: Vec::new(),
                });
                end = at;
            }
            let span = spans.last_mut()?;
            base.copy_to(&mut span.bytes, end, at);
            span.bytes.extend_from_slice(bytes);
            end = at + length;
        }
        if let Some(first) = spans.first_mut().filter(|_| overwritten > 0) {
            let covered = first.bytes.len();
            base.copy_to(&mut first.bytes, covered, overwritten);
        }
        Some(spans)
    }

    fn push(&mut self, gap: usize, bytes: &[u8]) {
        for mut number in [gap, bytes.len()] {
            while number >= 0x80 {
                self.runs.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.runs.push(number as u8);
        }
        self.runs.extend_from_slice(bytes);
    }
}

fn for_each_difference(
    old: &[u8; PAGE_BYTES],
    new: &[u8; PAGE_BYTES],
    mut found: impl FnMut(usize),
) {
    if old == new {
        return;
    }
    let words = old.as_chunks().0.iter().zip(new.as_chunks().0);
    for (index, (old, new)) in words.enumerate() {
        let mut difference = u128::from_le_bytes(*old) ^ u128::from_le_bytes(*new);
        while difference != 0 {
            let byte = difference.trailing_zeros() / 8;
            found(index * 16 + byte as usize);
            difference &= !(0xff << (8 * byte));
        }
    }
}

fn read_number(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..35).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn memory(wasm_pages: usize, writes: &[(usize, Vec<u8>)]) -> Vec<u8> {
        let mut memory = vec![0; wasm_pages * WASM_PAGE_BYTES];
        for (at, bytes) in writes {
            memory
                .iter_mut()
                .skip(*at)
                .zip(bytes)
                .for_each(|(byte, new)| *byte = *new);
        }
        memory
    }

    fn writes() -> impl Strategy<Value = Vec<(usize, Vec<u8>)>> {
        let near_a_page_edge = (0..32_usize, 0..16_usize)
            .prop_map(|(page, back)| (page * PAGE_BYTES).saturating_sub(back));
        vec(
            (
                prop_oneof![near_a_page_edge, 0..2 * WASM_PAGE_BYTES],
                vec(0..3_u8, 0..40),
            ),
            0..12,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn applying_a_delta_gives_back_the_memory(old in writes(), new in writes(), overwritten in 0..9000_usize) {
            let (base, wanted) = (Image::of(&memory(1, &old)), memory(2, &[old.clone(), new].concat()));
            let spans = Delta::between(&base, &wanted, 0..32).spans(&base, overwritten).unwrap();
            let mut restored = memory(1, &old);
            restored.resize(wanted.len(), 0);
            restored[..overwritten].fill(0xee);
            let mut image = Image::of(&restored);
            for Span { at, bytes } in &spans {
                restored[*at..at + bytes.len()].copy_from_slice(bytes);
                image.write(*at, bytes);
            }
            prop_assert!(restored == wanted);
            prop_assert_eq!(Delta::between(&image, &wanted, 0..32).size(), 0);
        }

        #[test]
        fn damaged_runs_never_reach_past_the_memory(runs in vec(any::<u8>(), 0..40)) {
            let spans = Delta { wasm_pages: 1, runs }.spans(&Image::of(&[]), 0).unwrap_or_default();
            prop_assert!(spans.iter().all(|span| span.at + span.bytes.len() <= WASM_PAGE_BYTES));
        }
    }
}
