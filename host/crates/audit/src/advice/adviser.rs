//! Tries each edit before it is offered. That is slow, so the threads that write the terminal and the
//! audit log do it, and no request waits for it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::trial::Baseline;
use super::{Advice, Edit, PolicyChange};

/// One domain's denials get at most so many trials, and so much time, in each period.
const MAX_TRIALS: u32 = 64;
const MAX_TRIAL_TIME: Duration = Duration::from_secs(3);
const PERIOD: Duration = Duration::from_mins(1);
/// Forgetting an outcome only means that its edit is tried again.
const MAX_OUTCOMES: usize = 1024;

/// What else the edits change, or why they are not offered.
type Outcome = Result<Vec<String>, String>;

/// The terminal, the audit log and each listener have their own, so none waits for another.
#[derive(Default)]
pub struct Adviser {
    /// That of the last edit's policy.
    baseline: Option<Baseline>,
    outcomes: HashMap<Vec<Edit>, Outcome>,
    budgets: HashMap<Payer, TrialsUsed>,
}

/// A domain, and whether the edit quotes its guest. A guest can vary those at will, so they do not
/// take from the others.
type Payer = (String, bool);

struct TrialsUsed {
    since: Instant,
    trials: u32,
    time: Duration,
}

impl Adviser {
    /// Puts in words the first edit that passes its trial, or else why there is none. Blocks.
    pub(crate) fn settle(&mut self, mut advice: Advice, payer: &Payer) -> Advice {
        let Some(change) = advice.change.take() else {
            return advice;
        };
        let words = advice.text();
        match (self.first_to_pass(&change, payer), words.is_empty()) {
            (Ok(offer), true) => offer,
            (Ok(offer), false) => format!("{words}. Or {offer}"),
            (Err(why), true) => format!("no edit is offered, since {why}"),
            (Err(why), false) => format!("{words}. No edit is offered, since {why}"),
        }
        .into()
    }

    fn first_to_pass(&mut self, change: &PolicyChange, payer: &Payer) -> Result<String, String> {
        let mut last_refusal = String::new();
        for edits in &change.choices {
            match self.outcome(edits, payer) {
                Ok(consequences) => return Ok(change.offer(edits, &consequences)),
                Err(why) => last_refusal = why,
            }
        }
        Err(last_refusal)
    }

    fn outcome(&mut self, edits: &[Edit], payer: &Payer) -> Outcome {
        if let Some(known) = self.outcomes.get(edits) {
            return known.clone();
        }
        let spent = self
            .budgets
            .entry(payer.clone())
            .or_insert_with(TrialsUsed::nothing);
        if spent.since.elapsed() > PERIOD {
            *spent = TrialsUsed::nothing();
        }
        if spent.trials >= MAX_TRIALS || spent.time >= MAX_TRIAL_TIME {
            return Err("this domain has had too many different denials in a minute".to_owned());
        }
        let started = Instant::now();
        let outcome = try_against(&mut self.baseline, edits);
        spent.trials += 1;
        spent.time += started.elapsed();
        if self.outcomes.len() >= MAX_OUTCOMES {
            self.outcomes.clear();
        }
        self.outcomes.insert(edits.to_vec(), outcome.clone());
        outcome
    }
}

impl TrialsUsed {
    fn nothing() -> Self {
        Self {
            since: Instant::now(),
            trials: 0,
            time: Duration::ZERO,
        }
    }
}

fn try_against(kept: &mut Option<Baseline>, edits: &[Edit]) -> Outcome {
    let original = &edits.first().ok_or("there is none to make")?.original;
    let baseline = match kept.take().filter(|baseline| baseline.is_of(original)) {
        Some(baseline) => baseline,
        None => Baseline::of(original)?,
    };
    kept.insert(baseline).try_edits(edits)
}
