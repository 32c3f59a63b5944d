//! Buckets against a naive model of rule 12: a list of entries, oldest first.

use difc_label::Label;
use difc_label::testing::{expand, label, seeded};
use difc_monitor::{
    Effect, LabelTracker, Monitor, Read, Recorder, Release, Report, TurnedAway, Write,
};
use difc_policy::{Bindings, Policy};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::*;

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

struct Fixture {
    folder: tempfile::TempDir,
    store: Arc<Store>,
    runtime: tokio::runtime::Runtime,
    buckets: std::cell::Cell<u32>,
}

/// A bucket with no label of its own.
struct TestBucket<'a> {
    fixture: &'a Fixture,
    name: String,
    policy: Arc<Policy>,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = tables::open_sqlite(&folder.path().join("store.db")).unwrap();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Self {
            folder,
            store: Store::on(Backend::Sqlite(file)),
            runtime: runtime.enable_time().build().unwrap(),
            buckets: 0.into(),
        }
    }

    fn new_bucket(&self) -> TestBucket<'_> {
        let name = format!("b{}", self.buckets.replace(self.buckets.get() + 1));
        let text =
            format!("version = 1\ndomain.d = {{ component = 'd.wasm', buckets = ['{name}'] }}");
        let path = self.folder.path().join("policy.toml");
        std::fs::write(&path, text).unwrap();
        TestBucket {
            fixture: self,
            name,
            policy: Arc::new(Policy::load(path).unwrap()),
        }
    }
}

impl TestBucket<'_> {
    /// What a guest that is called with `label` gets.
    fn unlock<E: Effect>(&self, label: &Label) -> UnlockedBucket<E> {
        let monitor = Monitor::new(self.policy.clone(), Arc::new(Unrecorded), Arc::default());
        let (domain, accepts) = (&self.policy.domains[0], label.secrecy().clone());
        let subject = Arc::new(monitor).activate_for_program(
            domain,
            label.clone(),
            accepts,
            Bindings::default(),
        );
        let tracker = LabelTracker::new(subject.ok().unwrap(), None);
        let bucket = self
            .fixture
            .store
            .bucket(tracker.now().buckets().next().unwrap());
        bucket.unlock::<E>(&tracker, "").ok().unwrap()
    }

    fn set(&self, label: &Label, key: &str, value: Option<Vec<u8>>, quota: u64) -> Result<()> {
        self.wait(
            self.unlock::<Write>(label)
                .set(vec![(key.to_owned(), value)], quota),
        )
    }

    fn get(&self, label: &Label, key: &str) -> (Option<Vec<u8>>, Version) {
        self.wait(self.unlock::<Read>(label).get_one(key.to_owned()))
            .unwrap()
    }

    fn swap(&self, label: &Label, key: &str, version: Version, quota: u64) -> Result<bool> {
        self.wait(
            self.unlock::<Write>(label)
                .swap(key.to_owned(), version, vec![1], quota),
        )
    }

    fn keys(&self, label: &Label) -> Vec<String> {
        self.wait(self.unlock::<Read>(label).list(None, 0))
            .unwrap()
            .keys
    }

    /// The entries that are stored, and the bytes that are charged, for all labels together.
    fn usage(&self) -> (usize, usize) {
        let all = self
            .fixture
            .store
            .read_now(|tx| Partition::in_bucket(tx, &self.name));
        all.unwrap().iter().fold((0, 0), |(entries, bytes), one| {
            (entries + one.entries as usize, bytes + one.bytes as usize)
        })
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.fixture.runtime.block_on(work)
    }
}

/// A few labels and some of their joins, so that entries meet.
fn labels() -> impl Strategy<Value = Vec<Label>> {
    vec(label(), 3).prop_map(|few| {
        let pair = few[0].join(&few[1]);
        [few.clone(), vec![pair.join(&few[2]), pair]].concat()
    })
}

/// With as few keys as `KEYS`, each deletion's sweep reaches all of its label's entries.
fn model_write(entries: &mut Vec<Written>, (writer, key, value): Written) {
    let is_deletion = value.is_none();
    entries.retain(|(label, own, _)| (label, *own) != (&writer, key));
    entries.push((writer.clone(), key, value));
    let values: Vec<_> = (entries.iter())
        .filter(|(label, _, value)| value.is_some() && label.flows_to(&writer))
        .map(|(_, key, _)| *key)
        .collect();
    if is_deletion {
        entries.retain(|(label, key, _)| *label != writer || values.contains(key));
    }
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
fn reads_listings_and_charges_match_the_naive_model() {
    let fixture = Fixture::new();
    let value = proptest::option::weighted(0.6, vec(any::<u8>(), 0..3));
    let writes = vec((0..5_usize, 0..KEYS.len(), value), 1..20);
    proptest!(ProptestConfig { cases: 100, ..seeded() }, |(labels in labels(), writes in writes)| {
        let (bucket, mut model) = (fixture.new_bucket(), Vec::new());
        for (who, key, value) in writes {
            bucket.set(&labels[who], KEYS[key], value.clone(), u64::MAX).unwrap();
            model_write(&mut model, (labels[who].clone(), KEYS[key], value));
        }
        let charges = model.iter().filter_map(|(_, key, value)| Some(64 + key.len() + value.as_ref()?.len()));
        prop_assert_eq!(bucket.usage(), (model.len(), charges.sum()));
        for reader in labels.iter().chain(&[labels[0].join(&labels[2]), labels[1].join(&labels[2])]) {
            let expected = KEYS.map(|key| model_read(&model, reader, key));
            prop_assert_eq!(&KEYS.map(|key| bucket.get(reader, key).0), &expected);
            let present = KEYS.into_iter().zip(&expected).filter(|(_, value)| value.is_some());
            prop_assert_eq!(bucket.keys(reader), present.map(|(key, _)| key).collect::<Vec<_>>());
        }
    });
}

#[test]
fn what_a_label_observes_is_the_same_without_the_writes_that_it_cannot_see() {
    const ROOM_FOR_SIX: u64 = 400;
    let fixture = Fixture::new();
    let steps = vec((0..5_usize, 0..8_u8, 0..5_u8), 40..80);
    proptest!(ProptestConfig { cases: 20, ..seeded() }, |(labels in labels(), steps in steps, observer in 0..4_usize)| {
        let observer = &labels[[0, 1, 4, 4][observer]];
        let observed = |has_hidden_writes: bool| {
            let (bucket, mut seen) = (fixture.new_bucket(), Vec::new());
            let mut begun = ("0".to_owned(), bucket.get(observer, "0").1);
            for (who, key, action) in &steps {
                let (label, key) = (&labels[*who], key.to_string());
                let is_visible = label.flows_to(observer);
                if is_visible || has_hidden_writes {
                    let outcome = bucket.set(label, &key, (*action < 3).then(|| vec![*who as u8]), ROOM_FOR_SIX);
                    seen.extend(is_visible.then(|| format!("{outcome:?}")));
                }
                let (value, version) = bucket.get(observer, &key);
                seen.push(format!("{value:?} {:?}", bucket.keys(observer)));
                if *action == 0 {
                    let (key, version) = std::mem::replace(&mut begun, (key, version));
                    seen.push(format!("{:?}", bucket.swap(observer, &key, version, ROOM_FOR_SIX)));
                }
            }
            seen
        };
        prop_assert_eq!(observed(true), observed(false));
    });
}

#[test]
fn deletions_that_no_longer_hide_anything_do_not_pile_up_behind_those_that_do() {
    let fixture = Fixture::new();
    let (bucket, public) = (fixture.new_bucket(), Label::default());
    let alice = Label::secret("user:alice".parse().unwrap());
    let set_and_hide = |key: &str| {
        bucket.set(&public, key, Some(vec![]), u64::MAX).unwrap();
        bucket.set(&alice, key, None, 0).unwrap();
    };
    (0..20).for_each(|number| set_and_hide(&format!("kept {number}")));
    for number in 0..300 {
        let key = format!("passing {number:03}");
        set_and_hide(&key);
        bucket.set(&public, &key, None, 0).unwrap();
        assert!(bucket.usage().0 <= 40 + 20);
    }
    assert_eq!(
        [&public, &alice].map(|label| bucket.keys(label).len()),
        [20, 0]
    );
}
