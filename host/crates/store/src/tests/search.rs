//! The search for visible labels against trying each one, and how much of the index it reads.

use std::collections::BTreeSet;
use std::convert::Infallible;

use difc_label::TagSet;
use difc_label::testing::{seeded, tag_set};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::visibility::{Found, Probe, search, search_keys};

const USERS: usize = 5000;

struct Index {
    labels: Vec<TagSet>,
    keys: BTreeSet<(Vec<u8>, i64)>,
}

impl Index {
    fn of(labels: impl IntoIterator<Item = TagSet>) -> Self {
        let (labels, mut keys) = (Vec::from_iter(labels), BTreeSet::new());
        for (label, id) in labels.iter().zip(0..) {
            keys.extend(search_keys("scope", label).into_iter().map(|key| (key, id)));
        }
        keys.extend(
            search_keys("other", &TagSet::default())
                .into_iter()
                .map(|key| (key, -1)),
        );
        Self { labels, keys }
    }

    fn of_users(label: impl Fn(usize) -> String) -> Self {
        let others = ["", "org:x", "team:7"].map(tags);
        Self::of((0..USERS).map(|user| tags(&label(user))).chain(others))
    }

    fn within(&self, held: &TagSet) -> Vec<i64> {
        let all = self.labels.iter().zip(0..);
        all.filter_map(|(label, id)| label.is_subset(held).then_some(id))
            .collect()
    }

    /// The ids, and the number of probes and keys that it took to find them.
    fn search(&self, held: &TagSet) -> (Vec<i64>, usize) {
        let mut cost = 0;
        let mut answer = |probe: &Probe| {
            let range = self
                .keys
                .range((probe.prefix.clone(), i64::MIN)..(probe.end(), i64::MIN));
            let found: Found = range.take(probe.limit as usize).cloned().collect();
            cost += 1 + found.len();
            found
        };
        let Ok(ids) = search("scope", held, |probes| {
            Ok::<_, Infallible>(probes.iter().map(&mut answer).collect())
        });
        (ids, cost)
    }

    #[track_caller]
    fn assert_cheap(&self, held: &str) {
        let held = tags(held);
        let (ids, cost) = self.search(&held);
        assert_eq!(ids, self.within(&held));
        assert!(cost <= 150 + 4 * (held.len() + ids.len()), "it cost {cost}");
    }
}

fn tags(text: &str) -> TagSet {
    text.parse().unwrap()
}

fn many(prefix: &str, count: usize) -> String {
    (0..count)
        .map(|number| format!("{prefix}{number},"))
        .collect()
}

#[test]
fn a_search_finds_exactly_the_labels_within_the_readers() {
    proptest!(ProptestConfig { cases: 100, ..seeded() }, |(labels in vec(tag_set(), 0..200), held in vec(tag_set(), 4))| {
        let index = Index::of(labels);
        for held in held.iter().flat_map(|one| held.iter().map(|other| one.union(other))) {
            prop_assert_eq!(index.search(&held).0, index.within(&held));
        }
        prop_assert_eq!(index.search(&TagSet::everything()).0.len(), index.labels.len());
    });
}

#[test]
fn other_users_labels_cost_nothing_whatever_they_share() {
    for shared in ["", "org:x", "zone:x, payroll", "user:admin"] {
        let index = Index::of_users(|user| format!("{shared}, user:{user}"));
        for own in [
            many("topic:", 5),
            many("topic:", 1000),
            many("plain", 1000),
            many("user:", 1000),
        ] {
            index.assert_cheap(&format!("{shared}, user:7, {own}"));
        }
        index.assert_cheap(&format!("{shared}, team:*"));
        index.assert_cheap(&format!("{shared}, user:*"));
    }
}

#[test]
fn a_family_costs_nothing_for_its_members_labels_that_stay_hidden() {
    let index = Index::of_users(|user| format!("org:x, team:{user}, user:{user}"));
    for held in [
        "team:*",
        "org:x, team:*",
        "org:x, user:*",
        "org:x, team:*, user:7",
        "org:x, team:7, user:*",
        "org:*, team:*, user:7",
        "org:*, team:7, user:*",
        "org:y, team:*, user:*",
    ] {
        index.assert_cheap(held);
    }
}

#[test]
fn labels_too_large_for_a_key_are_found() {
    let families: String = (0..20).map(|number| format!("family{number}:a,")).collect();
    for large in [many("user:", 1000), many("plain", 1000), families] {
        let labels: Vec<_> = (0..20)
            .map(|own| tags(&format!("{large} team:{own}")))
            .collect();
        let index = Index::of(labels.clone());
        assert!(index.keys.iter().all(|(key, _)| key.len() <= 2048));
        assert!(index.search(&labels[7]).0.contains(&7));
        assert!(index.search(&tags("user:1, team:7, plain1")).0.is_empty());
    }
}

#[test]
fn keys_are_as_format_2_stored_them() {
    let keys = search_keys("default", &tags("payroll, team:red, user:Zo%C3%AB"));
    assert_eq!(
        keys.iter().map(hex::encode).collect::<Vec<_>>(),
        [
            "0437a8eec1ce19680160f91a742458ae0204f8996da763b702ca8b22d0db83a2000000000000000003b1126e966fca3e000000000000000003f47d4965ef61520000000000000000",
            "0437a8eec1ce19680160f91a742458ae0204f8996da763b702ca8b22d0db83a2000000000000000103f47d4965ef6152000000000000000003b1126e966fca3e0000000000000000"
        ]
    );
}

impl crate::visibility::Ranked for (TagSet, i64) {
    fn secrecy(&self) -> &TagSet {
        &self.0
    }

    fn sequence(&self) -> i64 {
        self.1
    }
}

#[test]
fn a_read_finds_the_latest_entry_that_no_other_hides() {
    let all = [
        "",
        "*",
        "a",
        "user:x",
        "user:y",
        "user:*",
        "a, user:x",
        "a, user:*",
        "user:x, user:y",
    ];
    for chosen in 0..1_usize << all.len() {
        for turn in 0..all.len() {
            let own = all
                .iter()
                .enumerate()
                .filter(|(at, _)| chosen >> at & 1 == 1);
            let entries = Vec::from_iter(
                own.map(|(at, text)| (tags(text), ((at + turn) % all.len()) as i64)),
            );
            let is_hidden = |own: &TagSet| {
                entries
                    .iter()
                    .any(|(other, _)| own != other && own.is_subset(other))
            };
            let wanted = entries
                .iter()
                .filter(|(own, _)| !is_hidden(own))
                .max_by_key(|(_, sequence)| *sequence);
            assert_eq!(
                crate::visibility::latest_unshadowed(entries.clone()).as_ref(),
                wanted
            );
        }
    }
}
