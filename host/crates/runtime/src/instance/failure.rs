//! How an activation can end badly, and what the operator is told.

use difc_monitor::{Denied, Refusal, Report, Subject};
use difc_wasi::Guest;
use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

pub(crate) const NO_MEMORY: &str = "too much of `max_memory` in [server] is in use";
const FRAMES_SHOWN: usize = 12;

/// Why there is no reply from the guest.
pub enum Failure {
    Refused(Refusal),
    /// The reply's label may not flow to its receiver.
    Withheld(Report),
    Overloaded(Report),
    TimedOut(Report),
    /// The guest trapped, or gave no reply that could be sent.
    Broken(Option<Report>),
}

impl Failure {
    /// All that a calling domain is told of the failure.
    pub(crate) fn outline(&self) -> &'static str {
        match self {
            Self::Refused(_) | Self::Withheld(_) => "may not give its result to this receiver",
            Self::Overloaded(_) => "could not run, since the host is too busy",
            Self::TimedOut(_) => "ran past its time limit",
            Self::Broken(_) => "trapped, or gave no reply",
        }
    }
}

impl From<Denied> for Failure {
    fn from(denied: Denied) -> Self {
        Self::Withheld(denied.0)
    }
}

pub(crate) fn overloaded(subject: &Subject, why: &str) -> Failure {
    Failure::Overloaded(subject.failed(&format!("turned a request away: {why}"), ""))
}

pub(crate) fn being_erased(subject: &Subject) -> Failure {
    overloaded(subject, "its label's data is being erased")
}

pub(crate) fn timed_out(subject: &Subject) -> Failure {
    let timeout = subject.domain().limits.timeout;
    Failure::TimedOut(subject.failed(
        &format!("ran past its time limit of {timeout:?} (`limits.timeout`)"),
        "",
    ))
}

pub(crate) fn broken(subject: &Subject, summary: &str) -> Failure {
    Failure::Broken(Some(subject.failed(summary, "")))
}

pub(crate) fn is_clean_exit(error: &wasmtime::Error) -> bool {
    matches!(error.downcast_ref(), Some(I32Exit(0)))
}

pub(crate) fn trapped(guest: &Guest, error: &wasmtime::Error) -> Failure {
    let subject = guest.subject();
    let limits = &subject.domain().limits;
    if error.is::<PoolConcurrencyLimitError>() {
        return overloaded(&subject, "the pool of instances is full");
    } else if guest.memory.has_met_max_memory() {
        return overloaded(&subject, NO_MEMORY);
    }
    let summary = if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        format!(
            "held more than {} handles (`limits.handles`)",
            limits.handles
        )
    } else if matches!(error.downcast_ref(), Some(Trap::StackOverflow)) {
        "trapped, since its calls were nested too deeply (`limits.stack`)".to_owned()
    } else if guest.memory.was_exceeded() {
        format!(
            "trapped after asking for more than {} bytes (`limits.memory`)",
            limits.memory
        )
    } else {
        "trapped".to_owned()
    };
    Failure::Broken(Some(subject.failed(&summary, &cause(error))))
}

fn cause(error: &wasmtime::Error) -> String {
    let frames = error
        .downcast_ref()
        .map(WasmBacktrace::frames)
        .unwrap_or_default();
    let names = frames.iter().filter_map(|frame| frame.func_name());
    let mut cause = error.root_cause().to_string();
    for (depth, name) in names.take(FRAMES_SHOWN).enumerate() {
        cause.push_str(if depth == 0 { ", in " } else { " < " });
        cause.push_str(&format!("{:#}", rustc_demangle::demangle(name)));
    }
    cause
}
