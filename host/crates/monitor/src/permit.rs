//! Proof that a check ran, for one effect on one thing. Only the monitor can make a permit.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;
use std::sync::Arc;

use difc_label::Label;
use difc_policy::Database;

/// `T` is what the permit is for, such as an address. A guarded resource needs none, since the
/// monitor hands its permit to nothing but that resource.
#[must_use]
pub struct Permit<E, T = ()> {
    label: Label,
    /// Set if the permit reaches all entries that flow to some label, not just those at `label`.
    pub(crate) view: Option<Label>,
    pub(crate) since: i64,
    pub(crate) client_id: Option<u64>,
    pub(crate) onlooker: Option<Arc<str>>,
    target: T,
    effect: PhantomData<fn() -> E>,
}

/// A way to use an object.
pub trait Effect {
    const READS: bool;
    const WRITES: bool;
}

/// Look at an object.
pub type Read = Access<true, false>;
/// Change an object, and learn how that went.
pub type Write = Access<false, true>;
/// Learn no more of an object than how a write to it would go.
pub type Status = Access<false, false>;
/// Read and write at once: take a message out of a mailbox, or run a statement.
pub type Take = Access<true, true>;
pub enum Access<const READS: bool, const WRITES: bool> {}
/// Put a message into a mailbox.
pub enum Post {}
/// Call a function of the embedding program.
pub enum CallFunction {}
/// Call a tool for an agent.
pub enum CallTool {}
/// Send a request to a peer.
pub enum Request {}
/// Open a connection to one address.
pub enum Connect {}
/// Send to a peer that tells nothing of how that went.
pub enum Transmit {}
/// End one's own use of a connection.
pub enum Close {}
/// Ask for a name's addresses.
pub enum LookUp {}
/// Take connections or datagrams from one of the host's listeners.
pub enum Listen {}
/// Show a guest's text on the terminal.
pub enum Print {}
/// Store a guest's text under its label, for the operator.
pub enum KeepOutput {}
/// Keep an instance, or a checkpoint of it, for later activations.
pub enum Keep {}
/// Answer the client.
pub enum Reply {}

impl<const READS: bool, const WRITES: bool> Effect for Access<READS, WRITES> {
    const READS: bool = READS;
    const WRITES: bool = WRITES;
}

impl<E, T> Permit<E, T> {
    /// The label of the data that the effect moves.
    pub fn label(&self) -> &Label {
        &self.label
    }

    pub fn target(&self) -> &T {
        &self.target
    }

    /// The number of the last admin request that the host had seen when the holder began.
    pub fn since(&self) -> i64 {
        self.since
    }

    /// Whose part of the host's pools the effect uses.
    pub fn tenant(&self) -> u64 {
        tenant(self.client_id, &self.label)
    }

    /// The label that a shared store's entries must flow to, or that a reply's receiver gets.
    pub fn view(&self) -> &Label {
        self.view.as_ref().unwrap_or(&self.label)
    }

    /// Whether a stored entry with this label exists for the permit's holder.
    pub fn sees(&self, entry: &Label) -> bool {
        (self.view.as_ref()).map_or_else(|| *entry == self.label, |view| is_visible(entry, view))
    }

    pub(crate) fn new(label: &Label, target: T) -> Self {
        Self {
            label: label.clone(),
            view: None,
            since: 0,
            client_id: None,
            onlooker: None,
            target,
            effect: PhantomData,
        }
    }

    pub(crate) fn seeing(self, view: Label) -> Self {
        let view = Some(view);
        Self { view, ..self }
    }
}

/// Why a statement may not write a row.
#[derive(Clone, Copy, Debug)]
pub enum RowRefusal {
    Lower,
    ClosedToPublic,
    OnlyReads,
}

impl Permit<Take> {
    /// The user, if the holder only reads. It must then keep no other user waiting (rule 17).
    pub fn onlooker(&self) -> Option<&Arc<str>> {
        self.onlooker.as_ref()
    }

    /// `row` is the label of the row that it changes, if it does not add one. The change could not
    /// show at a lower label, so it is allowed only where the policy asks for a private copy.
    pub fn may_write_row(
        &self,
        database: &Database,
        table: &str,
        row: Option<&Label>,
    ) -> Result<(), RowRefusal> {
        let names = |list: &[String]| list.iter().any(|name| name.eq_ignore_ascii_case(table));
        if self.onlooker.is_some() {
            return Err(RowRefusal::OnlyReads);
        } else if names(&database.closed_to_public) && self.label == Label::default() {
            return Err(RowRefusal::ClosedToPublic);
        }
        let is_allowed =
            row.is_none_or(|row| self.label.flows_to(row)) || names(&database.private_copies);
        is_allowed.then_some(()).ok_or(RowRefusal::Lower)
    }
}

/// Rule 12. An entry of a shared store exists only for the labels that it may flow to.
pub fn is_visible(entry: &Label, reader: &Label) -> bool {
    entry.flows_to(reader)
}

/// The client, or where there is none, the label that the work is for.
pub(crate) fn tenant(client_id: Option<u64>, label: &Label) -> u64 {
    client_id
        .unwrap_or_else(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(label.secrecy()))
}
