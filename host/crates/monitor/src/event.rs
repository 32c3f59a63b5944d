//! What the monitor decided, as values. A [`Recorder`] puts them in words and keeps them.

use std::net::IpAddr;
use std::sync::Arc;

use difc_label::{Label, Privileges, Tag, TagSet};
use difc_policy::{
    Auth, Bindings, Database, Domain, Function, Grant, Location, Mount, Network, Origin,
    Placeholder, ProxyLogin, Route, SocketUrl, Tool, WebOrigin,
};
use http::{Method, Uri};

use crate::object::Object;
use crate::permit::RowRefusal;
use crate::state::LabelState;

/// The monitor's only way out. No answer of a recorder can allow what the rules refuse.
pub trait Recorder: Send + Sync {
    /// `is_erased` says that the guest may remember erased data, which must not come back.
    fn record(&self, report: &Report, is_erased: bool);
    fn turn_away(&self, why: TurnedAway<'_>);
    /// Returns once the release is on disk, or else why it cannot be.
    fn commit(&self, release: Release<'_>) -> Result<(), String>;
}

pub type Decision<T = ()> = Result<T, Denied>;

/// The monitor refused, and has recorded why.
pub struct Denied(pub Report);

/// What happened to a guest, and the guest's state at that moment.
pub struct Report {
    pub state: Box<LabelState>,
    pub event: Box<Event>,
    /// A path, a name or a message that the guest chose. It decides nothing.
    pub text: String,
}

pub enum Event {
    NoBucket,
    NoDatabase,
    NoMailbox(MailboxEnd),
    NoCallee,
    NoChildDomain,
    NoNetwork(Option<Origin>),
    NoSocket(SocketUrl),
    NoListener(SocketUrl),
    NoName,
    /// The report's text is the function.
    NotOffered,
    /// A placeholder of this grant has no value.
    Withheld(Location),
    ReadOnly(Object<dyn Grant>),
    /// The request's client, or its route, may not change what it reads.
    OnlyReads(Location),
    /// The first label does not flow to the second, which is the object's.
    WriteDown(Object<dyn Grant>, Label, Label),
    SendDown(Object<dyn Grant>, Label),
    AboveCeiling(Attempt, Label),
    LabelTooLarge(Attempt),
    ReplyKept(Label),
    FixedLabel(Label),
    Unprivileged(Attempt, Privileges),
    TooManyPrivileges,
    TooDeep(Attempt),
    DuringInit(Attempt),
    UnfitCallee(Arc<Domain>, Unfit),
    /// The tags are those that the embedding program accepts.
    UnfitForProgram(Unfit, TagSet),
    /// The first label is the domain's own, and the second the one asked for.
    BelowOwnLabel(Arc<Domain>, Label, Label),
    FunctionRefuses(Arc<Function>),
    PeerRefuses(Object<Network>),
    RequestNotListed(Arc<Network>, Method, Uri),
    ForbiddenAddress(Arc<Network>, Forbidden),
    NotACommand(Arc<Network>),
    AcrossLabels(Object<Mount>, Object<Mount>),
    LostLabel(Object<Mount>),
    BelowMount(Object<Mount>, Label),
    /// The report's text is the table.
    RowRefused(Arc<Database>, RowRefusal),
    CutUpload(Object<Network>),
    CutSocket(Object<Network>),
    CutCall,
    CutTransaction,
    HiddenOutput,
    /// A full mailbox, or with no table the queue of one-way requests, lost a message.
    Dropped(Option<Location>),
    LateCheckpoint,
    RepeatedRandom(String),
    Erased,
    Unrecorded(String),
    Failed(String),
    Warned(String),
}

/// What a guest was trying to do. Each string is the caller's name for a handle or a place.
#[derive(Clone)]
pub enum Attempt {
    Read(Location),
    ChangeLabel,
    Call,
    StartChild,
    LabelChild,
    ReachStore,
    OpenMailbox,
    GainPrivileges,
    ProvePrivileges,
    PassPrivileges(&'static str),
    PassToChild,
    LabelHandle(&'static str),
    Lower(&'static str),
    LowerInstance,
    LowerChild,
    LowerMessage,
}

/// Why a domain cannot run for some sender and receiver.
pub enum Unfit {
    NoValue(Placeholder),
    AboveSingleton(TagSet),
    /// The receiver would have to take this label from the start.
    Unanswerable(Label),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forbidden {
    OwnListener,
    PrivateThroughName,
    /// The network is open to any public host, and this one is not public.
    NotPublic,
    /// Only the proxy can resolve the name, so the address may be a private one.
    Unresolved,
    /// Only the proxy can resolve the name, so the address may be the host's own.
    UnresolvedOnOwnPort,
}

#[derive(Clone, Copy)]
pub enum MailboxEnd {
    Sending,
    Receiving,
}

/// What keeps an agent from calling a tool, or from being given its result. Each string is an argument.
pub enum Obstacle {
    /// The agent holds these tags, and the tool does not accept them.
    Unaccepted(TagSet),
    /// The argument names someone who could not read all that the agent has read under these tags.
    Recipient(String, TagSet),
    /// The agent lacks this integrity, and nothing makes up for that.
    Untrusted(TagSet, Unvouched),
    /// The agent does not accept these tags, which the result has or would have.
    Unanswerable(TagSet),
    /// As `Unanswerable`, for tags that the tool's server has been sent.
    Repeated(TagSet),
    AboveSingleton(TagSet),
    OnlyReads,
    NoValue,
    Erased,
    Unrecorded(String),
}

pub enum Unvouched {
    /// The tool has no steering arguments, or the call gives none.
    Call,
    Argument(String),
    Link,
}

/// A use of privilege, which must be on disk before it takes effect (rule 7).
pub enum Release<'a> {
    /// The guest holds these tags, and its receiver does not.
    ToReceiver(&'a LabelState, TagSet),
    Asked(&'a LabelState, &'a Attempt, &'a Privileges),
    /// The input comes from a grant, or with none from the guest's sender.
    EndorsedInput(&'a LabelState, Option<&'a Location>, TagSet),
    /// A user agreed to follow a link out of a page that held these tags.
    Link(TagSet),
    /// The user who owns these tags agreed to send a form without them.
    Form(&'a Route, &'a str, TagSet),
    /// A user has done this with a tag that they own, or were offered. The words are the host's.
    ByOwner(&'a str, &'a Tag, &'a str),
    /// A call's steering arguments gave it this integrity.
    Steered(&'a Tool, TagSet),
    /// The user of the named agent has allowed a call in spite of these tags, or with no tool, has
    /// reset a label that had them.
    ByAgentsUser(&'a Bindings, &'a str, Option<&'a Tool>, TagSet),
}

/// Why a client's request, or a page's redirect, was refused.
pub enum TurnedAway<'a> {
    NotAProxy(&'a Auth, &'a ProxyLogin, IpAddr),
    NoLogin(&'a Route),
    NotInRole(&'a Route, &'a Bindings),
    MissingClaim(&'a Route),
    NotVouched(&'a Route, TagSet, &'a Bindings),
    NotAccepted(&'a Route, TagSet, &'a Bindings),
    /// No owner has let the client into one of the documents of this table.
    NotShared(&'a Route, &'a Location),
    /// The route's guest would keep the request, whose client may only read.
    OnlyReads(&'a Route),
    /// The client does not own these tags.
    NotOwned(TagSet),
    MayNotMake(&'a Location),
    AboveSingleton(&'a Route, &'a Domain, TagSet),
    CrossSitePost(&'a Route),
    CrossSiteEmbed(&'a Route),
    ServiceWorker(&'a Route),
    OtherLogin(&'a Route),
    TokenFromPage,
    OutsideFrame,
    /// A confined page holds these tags, which its user no longer accepts.
    StalePage(TagSet),
    /// These tags set the route apart from the confined page that asked.
    AbovePage(&'a Route, TagSet),
    UnlistedOrigin(&'a Route),
    OriginRefuses(&'a Route, &'a WebOrigin, TagSet, &'a Bindings),
    OriginVouches(&'a Route, &'a WebOrigin, TagSet),
    /// The agent has this label, and the text is its arguments.
    Agent(&'a Tool, &'a Obstacle, &'a Label, &'a Bindings, &'a str),
    /// The page's route and label, the route that it leads to if any, and the address as written.
    Redirect(&'a Route, &'a Label, Option<&'a Route>, &'a str),
}
