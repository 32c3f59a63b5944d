//! Generating programs, and making one smaller.
//!
//! Nothing low is left to race with anything else, so a difference between two runs is a leak.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::steps::*;

/// It also says whether the guests use WASI 0.3, and so can do several things at once.
pub struct Dice(StdRng, pub bool);

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub kind: Kind,
    pub steps: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Owners,
    Others,
    /// It goes to only one of the two hosts.
    HighSql,
    LowSql,
}

impl Dice {
    pub fn new(seed: u64, has_tasks: bool) -> Self {
        Self(StdRng::seed_from_u64(seed), has_tasks)
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    fn several(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> Vec<String> {
        (0..self.0.random_range(1..=most))
            .map(|_| make(self))
            .collect()
    }

    fn script(&mut self, depth: u32, has_handles: bool) -> String {
        self.several(3, |dice| dice.step(depth, has_handles))
            .join("; ")
    }

    /// It branches on whatever it has read.
    fn branch(&mut self, looks: &[&str], depth: u32, has_handles: bool) -> String {
        let (look, bit) = (self.pick(looks), self.pick(&["input-zero", "input-one"]));
        let ending = self.pick(&[ENDINGS, &["count"; 9]].concat());
        let (leak, then) = (self.pick(PLAIN), self.script(depth, has_handles));
        format!("{look}; keep $; {leak}; kept; if {bit} do [{then}; {ending}]; kept")
    }

    fn step(&mut self, depth: u32, has_handles: bool) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            let choices = if has_handles && self.0.random_ratio(1, 3) {
                HELD
            } else {
                PLAIN
            };
            return self.pick(choices).to_owned();
        };
        if self.1 && depth == 2 && self.0.random_ratio(1, 3) {
            let around = self.pick(&[AT_ONCE, STORES_AT_ONCE].concat());
            let choice = self.pick(&["cancel", "trap", "count"]);
            let (look, bit) = (self.pick(LOOKS), self.pick(&["input-zero", "input-one"]));
            return around.replace(
                "BRANCH",
                &format!("{look}; keep $; if {bit} {choice}; kept"),
            );
        }
        match self.0.random_range(0..if has_handles { 23 } else { 14 }) {
            0..2 => self.branch(LOOKS, inner, has_handles),
            2 => format!("visit b [{}]", self.script(inner, false)),
            3 => format!(
                "file hold /low/@/held; {}; file held stream $",
                self.branch(LOOKS, inner, has_handles)
            ),
            4 if depth == 2 => format!(
                "http start POST PEER/@; http send first; {}; http send $; http finish; http await",
                self.branch(LOOKS, 0, has_handles)
            ),
            14..17 => format!(
                "difc spawn child HIGH [{}] {HANDLES}",
                self.branch(LOOKS, 0, true)
            ),
            17 => self.branch(HELD_LOOKS, inner, true),
            18 if depth == 2 => format!("{READ_INPUT}; udp send UDP $"),
            19 if depth == 2 => "udp send UDP $".to_owned(),
            20 | 21 => format!("call [{}]", self.script(inner, false)),
            // A low callee must finish, however its caller ends.
            22 if depth == 2 => format!(
                "visit-later b [sleep 2; file write /low/late/@ x]; http finish; {}; http await",
                self.branch(LOOKS, 0, true)
            ),
            _ => self.step(0, has_handles),
        }
    }
}

impl Case {
    pub fn new(seed: u64, has_tasks: bool) -> Self {
        let dice = &mut Dice::new(seed, has_tasks);
        let kinds = [
            Kind::Others,
            Kind::Owners,
            Kind::HighSql,
            Kind::Owners,
            Kind::Others,
            Kind::LowSql,
        ];
        let request = |kind| {
            let steps = match kind {
                Kind::Owners | Kind::Others => dice.several(6, |dice| dice.step(2, true)),
                Kind::HighSql | Kind::LowSql => dice.several(3, |dice| dice.pick(SQL).to_owned()),
            };
            Request { kind, steps }
        };
        Self {
            name: format!("case{seed}"),
            requests: kinds.map(request).into(),
        }
    }

    pub fn steps(&self) -> usize {
        self.requests
            .iter()
            .map(|request| request.steps.len())
            .sum()
    }

    /// Itself less one request, and then less one step.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + use<> {
        let less = |change: &dyn Fn(&mut Vec<Request>)| {
            let mut smaller = self.clone();
            change(&mut smaller.requests);
            smaller
        };
        let places = self.requests.iter().enumerate();
        let mut all: Vec<_> = places
            .clone()
            .map(|(at, _)| less(&|requests| drop(requests.remove(at))))
            .collect();
        for (at, request) in places.filter(|(_, request)| request.steps.len() > 1) {
            all.extend(
                (0..request.steps.len())
                    .map(|step| less(&|requests| drop(requests[at].steps.remove(step)))),
            );
        }
        all.into_iter()
    }
}
