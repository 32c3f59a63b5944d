//! The only code that allows or denies. Labels and the policy's facts go in, and a decision comes out.
//!
//! It does no I/O and has no words: each refusal is a value, which a [`Recorder`] explains and keeps.
//! A request passes [`Monitor::admit`], which fixes its label, and [`Monitor::activate`], which fixes
//! its ceiling. From then on the guest is a [`Subject`], and a [`LabelTracker`] follows its label.
//! What the guest holds is [`Guarded`], and opens for one effect at a time.
//!
//! Each rule of the model is one function, whose comment starts with "Rule" and its number. Each
//! module below uses only those before it, so this is also the order to read them in.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

// The facts: rules 1, 6, 12 and 17.
mod state;

mod erasures;
mod object;
mod permit;

mod event;
mod link;

// One guest: rules 2, 3, 5, 7, 8, 14 and 15.
mod subject;

mod access;
mod privilege;
mod tracker;

mod guarded;

// Each way in and out: rules 4, 9, 10, 11, 13, 16 and 18.
mod start;

mod admission;
mod calls;
mod files;
mod messages;
mod page;
mod peers;
mod reuse;

mod owners;

mod browser;
mod confined;
mod suppose;

// An agent, which is a subject outside the host: rule 19.
mod conversation;

mod agents;

pub use admission::{Admitted, Refusal, Verdict};
pub use agents::{Agent, Stopped, Waiver};
pub use calls::MAX_DEPTH;
pub use confined::{ConfinedPage, Passage};
pub use conversation::{Conversation, Memory};
pub use erasures::Erasures;
pub use event::*;
pub use files::FileLabel;
pub use guarded::{Guarded, SafeOnRelabel, Unlock};
pub use link::{Activity, Link};
pub use messages::Immutable;
pub use object::{Endpoint, Made, Object};
pub use page::{Page, Provenance};
pub use peers::*;
pub use permit::*;
pub use privilege::MAX_GAINED_TAGS;
pub use reuse::Kept;
pub use state::{Audience, Cause, LabelState, Receiver, Who};
pub use subject::{MAX_LABEL_BYTES, Monitor, Subject};
pub use suppose::Action;
pub use tracker::{ActivityObserver, CutOnRelabel, LabelTracker, Registered, Turn};
