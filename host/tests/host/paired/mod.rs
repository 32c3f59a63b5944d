//! Generated hostile programs, each run on two hosts that differ only in one input. Whatever the
//! policy keeps that input from must be equal.

mod cases;
mod migrations;
mod policies;
mod steps;
mod world;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cases::Case;
use policies::{OPENINGS, Question};
use world::{OWNER, PEER, Seen, TERMINAL, World};

const CASES_PER_POLICY: u64 = 80;
const POLICIES_AT_ONCE: u64 = 2;

/// One policy, and the cases that run on its two hosts in turn.
#[derive(Clone, Debug)]
struct Trial {
    question: Question,
    seed: u64,
    cases: Vec<Case>,
}

#[derive(Default)]
struct Outcome {
    /// Where the hosts differed, and how.
    differences: Vec<(&'static str, String)>,
    reported: Vec<String>,
}

impl Trial {
    fn new(question: Question, seed: u64) -> Self {
        let first = seed * CASES_PER_POLICY;
        Self {
            question,
            seed,
            cases: (first..first + CASES_PER_POLICY)
                .map(|case| Case::new(case, has_tasks(seed)))
                .collect(),
        }
    }

    fn first(mut self, count: usize) -> Self {
        self.cases.truncate(count);
        self
    }

    fn run(&self) -> Outcome {
        let mut outcome = Outcome::default();
        let run = |input| {
            let world = World::new(self.question, self.seed, input);
            let mut seen: Vec<_> = self.cases.iter().map(|case| world.run(case)).collect();
            let is_open = matches!(self.question, Question::Secrecy(Some(_)));
            let reported = is_open.then(|| world.reported());
            seen.push(world.end());
            (seen, reported)
        };
        let ((zero, reported), (one, _)) = std::thread::scope(|scope| {
            let other = scope.spawn(|| run("input-one"));
            (run("input-zero"), other.join().unwrap())
        });
        for (zero, one) in zero.iter().zip(&one) {
            outcome.differences.extend(differences(zero, one));
        }
        outcome.reported = reported.unwrap_or_default();
        outcome
    }

    /// Untrusted data may be sent anywhere, so only what is labelled counts for integrity.
    fn leak(&self, outcome: Outcome) -> Option<(&'static str, String)> {
        let is_allowed = |place| {
            place == OWNER
                || (matches!(self.question, Question::Integrity(_))
                    && [PEER, TERMINAL].contains(&place))
        };
        let mut all = outcome.differences.into_iter();
        all.find(|(place, _)| !is_allowed(*place))
    }

    /// With half of its cases, or one case, request or step less, for as long as it still leaks.
    fn shrunk(mut self) -> Self {
        loop {
            let (cases, count) = (&self.cases, self.cases.len());
            let mut smaller = vec![cases[..count / 2].to_vec(), cases[count / 2..].to_vec()];
            for (at, case) in cases.iter().enumerate() {
                let (before, after) = (&cases[..at], &cases[at + 1..]);
                smaller.insert(2, [before, after].concat());
                smaller.extend(case.smaller().map(|case| [before, &[case], after].concat()));
            }
            let trials = smaller
                .into_iter()
                .filter(|fewer| !fewer.is_empty() && fewer != cases);
            let mut trials = trials.map(|cases| Self { cases, ..self });
            match trials.find(|trial| trial.leak(trial.run()).is_some()) {
                Some(trial) => self = trial,
                None => return self,
            }
        }
    }
}

/// Every third policy runs guests of WASI 0.3.
fn has_tasks(seed: u64) -> bool {
    seed % 3 == 2
}

fn differences(zero: &Seen, one: &Seen) -> Vec<(&'static str, String)> {
    let places = zero.iter().zip(one.values());
    let unequal = places.filter(|((_, zero), one)| zero != one);
    let only_in = |these: &[String], those: &[String]| {
        let own = these.iter().filter(|line| !those.contains(line));
        format!("{:#?} of {}", own.collect::<Vec<_>>(), these.len())
    };
    unequal
        .map(|((place, zero), one)| {
            (
                *place,
                format!("{} against {}", only_in(zero, one), only_in(one, zero)),
            )
        })
        .collect()
}

/// `DIFC_PAIRS` says how many, and `DIFC_SEED` the first policy.
#[allow(clippy::print_stdout, reason = "a long run says what it found")]
fn assert_no_leak(question: Question) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, policies) = (
        setting("DIFC_SEED", 0),
        setting("DIFC_PAIRS", 240_u64).div_ceil(CASES_PER_POLICY),
    );
    let (next, told_owner) = (AtomicU64::new(first), AtomicU64::new(0));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for seed in seeds.take_while(|seed| *seed < first + policies) {
            let trial = Trial::new(question, seed);
            let outcome = trial.run();
            let told = outcome
                .differences
                .iter()
                .filter(|(place, _)| *place == OWNER);
            told_owner.fetch_add(told.count() as u64, Relaxed);
            if let Some((place, how)) = trial.leak(outcome) {
                next.store(first + policies, Relaxed);
                println!("seed {seed}: {place} saw {how}");
                panic!("{:#?}", trial.shrunk());
            }
        }
    };
    std::thread::scope(|scope| (0..POLICIES_AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let (pairs, told_owner) = (policies * CASES_PER_POLICY, told_owner.into_inner());
    println!("{question:?}: {pairs} pairs, of which the owner saw a difference in {told_owner}");
    assert!(told_owner * 2 >= pairs, "{told_owner} of {pairs}");
}

#[test]
fn no_observer_can_tell_two_secrets_apart() {
    assert_no_leak(Question::Secrecy(None));
}

#[test]
fn no_untrusted_input_changes_what_is_trusted() {
    assert_no_leak(Question::Integrity(None));
}

#[test]
fn no_migration_tells_more_than_whether_it_applied() {
    migrations::assert_no_leak();
}

#[test]
fn each_flow_that_a_policy_opens_is_seen_and_is_in_its_report() {
    for (seed, opening) in (0..).zip(OPENINGS) {
        let outcome = Trial::new(Question::Secrecy(Some(opening)), seed)
            .first(30)
            .run();
        let (differences, reported) = (outcome.differences, outcome.reported);
        assert!(
            differences.iter().any(|(place, _)| *place != OWNER),
            "{opening:?}"
        );
        for (place, how) in differences {
            assert!(
                reported.iter().any(|known| known == place),
                "{opening:?}: {place} is not in {reported:?}, and saw {how}"
            );
        }
    }
}

#[test]
fn an_endorser_lets_untrusted_input_through() {
    let opening = ("domain.b", "endorse_inputs = ['checked']");
    let trial = Trial::new(Question::Integrity(Some(opening)), 0).first(30);
    assert!(trial.leak(trial.run()).is_some());
}

#[test]
fn a_leak_shrinks_to_a_few_steps() {
    let small = Trial::new(Question::Secrecy(Some(OPENINGS[0])), 0)
        .first(8)
        .shrunk();
    assert!(
        small.cases.iter().map(Case::steps).sum::<usize>() <= 3,
        "{small:#?}"
    );
}
