//! The store against a naive model of rule 12: a list of every write ever made.

use difc_label::Label;
use difc_label::testing::{expand, label, seeded};
use difc_monitor::{
    Effect, LabelTracker, Monitor, Read, Recorder, Release, Report, TurnedAway, Write,
};
use difc_policy::{Bindings, Policy};
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const KEYS: [&str; 3] = ["", "a", "é"];

type Written = (Label, &'static str, Option<Vec<u8>>);

struct Unrecorded;

impl Recorder for Unrecorded {
    fn record(&self, _: &Report, _: bool) {}
    fn turn_away(&self, _: TurnedAway<'_>) {}
    fn commit(&self, _: Release<'_>) -> Result<(), String> {
        Ok(())
    }
}

/// What a guest that is called with `label` gets for a bucket with no label of its own.
fn unlock<E: Effect>(policy: &Arc<Policy>, store: &Arc<Store>, label: &Label) -> UnlockedBucket<E> {
    let monitor = Arc::new(Monitor::new(
        policy.clone(),
        Arc::new(Unrecorded),
        Arc::default(),
    ));
    let (domain, accepts) = (&policy.domains[0], label.secrecy().clone());
    let subject = monitor.activate_for_program(domain, label.clone(), accepts, Bindings::default());
    let tracker = LabelTracker::new(subject.ok().unwrap(), None);
    let bucket = store.bucket(tracker.now().buckets().next().unwrap());
    bucket.unlock::<E>(&tracker, "").ok().unwrap()
}

fn model_read(history: &[Written], reader: &Label, key: &str) -> Option<Vec<u8>> {
    let visible: Vec<_> = history
        .iter()
        .filter(|(label, own, _)| *own == key && label.flows_to(reader))
        .collect();
    let is_shadowed = |label: &Label| {
        let own = expand(label.secrecy());
        visible
            .iter()
            .map(|(other, ..)| expand(other.secrecy()))
            .any(|other| other != own && other.is_superset(&own))
    };
    visible
        .iter()
        .rfind(|(label, ..)| !is_shadowed(label))?
        .2
        .clone()
}

#[test]
fn reads_and_listings_match_the_naive_model() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::on(Backend::Sqlite(
        tables::open_sqlite(&folder.path().join("store.db")).unwrap(),
    ));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let cases = std::cell::Cell::new(0);
    // Writers draw on a few labels, and readers on their joins, so that entries meet.
    let writes = vec(
        (
            0..4_usize,
            0..KEYS.len(),
            proptest::option::weighted(0.7, vec(any::<u8>(), 0..3)),
        ),
        1..10,
    );
    proptest!(ProptestConfig { cases: 150, ..seeded() }, |(labels in vec(label(), 4), writes in writes)| {
        let bucket = cases.replace(cases.get() + 1);
        let text = format!("version = 1\ndomain.d = {{ component = 'd.wasm', buckets = ['b{bucket}'] }}");
        std::fs::write(folder.path().join("policy.toml"), text).unwrap();
        let policy = Arc::new(Policy::load(folder.path().join("policy.toml")).unwrap());
        let history: Vec<Written> = writes.into_iter().map(|(who, key, value)| (labels[who].clone(), KEYS[key], value)).collect();
        for (label, key, value) in &history {
            let changes = vec![((*key).to_owned(), value.clone())];
            runtime.block_on(unlock::<Write>(&policy, &store, label).set(changes, u64::MAX)).unwrap();
        }
        let pairs = labels.iter().flat_map(|a| labels.iter().map(|b| a.join(b)));
        for reader in pairs.chain(labels.iter().cloned().reduce(|a, b| a.join(&b))) {
            let expected = KEYS.map(|key| model_read(&history, &reader, key));
            let read = runtime.block_on(unlock::<Read>(&policy, &store, &reader).get(KEYS.map(String::from).into())).unwrap();
            prop_assert_eq!(read.into_iter().map(|(_, value)| value).collect::<Vec<_>>(), &expected);
            let listed = runtime.block_on(unlock::<Read>(&policy, &store, &reader).list(None, 0)).unwrap().keys;
            let present = KEYS.into_iter().zip(&expected).filter(|(_, value)| value.is_some());
            prop_assert_eq!(listed, present.map(|(key, _)| key).collect::<Vec<_>>());
        }
    });
}
