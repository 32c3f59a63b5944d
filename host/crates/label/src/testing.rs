//! Generators, and the naive model that the fast sets are tested against.

#![allow(clippy::unwrap_used, reason = "only tests use it")]

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;

use crate::{Label, TagSet};

const NAMEABLE: [&str; 9] = [
    "pay", "user", "user:a", "user:b", "user:%2A", "user:*", "user2", "team:a", "team:*",
];
/// Members that only a wildcard reaches, so that no list of members equals its family.
const UNNAMED: [&str; 2] = ["user:zz", "team:zz"];

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn tag_set() -> impl Strategy<Value = TagSet> {
    subsequence(&NAMEABLE[..], 0..=5)
        .prop_shuffle()
        .prop_map(|tags| tags.join(",").parse().unwrap())
}

pub fn label() -> impl Strategy<Value = Label> {
    (tag_set(), tag_set()).prop_map(|(secrecy, integrity)| Label::new(secrecy, integrity))
}

/// Every plain tag that `set` stands for, worked out from its text alone.
pub fn expand(set: &TagSet) -> BTreeSet<&'static str> {
    let text = set.to_string();
    let named = |tag: &&str| {
        text.split(", ").any(|held| match held.strip_suffix('*') {
            Some(prefix) => tag.starts_with(prefix),
            None => held == *tag,
        })
    };
    let plain = NAMEABLE.into_iter().filter(|tag| !tag.ends_with('*'));
    plain.chain(UNNAMED).filter(named).collect()
}
