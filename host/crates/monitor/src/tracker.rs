//! An instance's label as it changes, and the handles that a change cuts.
//!
//! A callee raises its caller from another task, so the label lives behind a lock. Locks are taken
//! from callee to caller, never the other way.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use difc_label::{Label, Privileges, Tag};
use difc_policy::Grant;
use parking_lot::Mutex;

use crate::event::Decision;
use crate::link::{Activity, Caller};
use crate::object::Object;
use crate::permit::{Effect, Permit};
use crate::subject::Subject;

/// Holds an instance's latest [`Subject`].
#[derive(Clone)]
pub struct LabelTracker(Arc<Mutex<Tracked>>);

/// An instance's place in the queue of its starting label. Dropping it gives the place up.
pub type Turn = Box<dyn Send + Sync>;

/// Something open whose other end could feel what the guest does after a change of label.
pub trait CutOnRelabel: Send + Sync + 'static {
    /// Runs before the guest has the new label. It must not ask the [`LabelTracker`] anything.
    fn on_relabel(&self, subject: &Arc<Subject>);
}

/// Like `Arc<R>`, except that each change of label is sure to reach `R`.
pub struct Registered<R>(Arc<R>);

pub trait ActivityObserver: Send + Sync {
    fn note(&self, activity: Activity);
}

struct Tracked {
    subject: Arc<Subject>,
    handles: Vec<Weak<dyn CutOnRelabel>>,
    turn: Option<Turn>,
    observer: Option<Arc<dyn ActivityObserver>>,
    activation: u64,
}

struct CallingActivation(Weak<Mutex<Tracked>>, u64);

impl LabelTracker {
    pub fn new(subject: Arc<Subject>, turn: Option<Turn>) -> Self {
        Self(Arc::new(Mutex::new(Tracked {
            subject,
            handles: Vec::new(),
            turn,
            observer: None,
            activation: 0,
        })))
    }

    pub fn now(&self) -> Arc<Subject> {
        self.0.lock().subject.clone()
    }

    /// Starts another activation of the same label, privileges and grants (rule 11). What is still
    /// open is cut if the consent for it has been withdrawn.
    pub fn begin(&self, subject: Arc<Subject>, turn: Option<Turn>) {
        let mut tracked = self.0.lock();
        let regained = (tracked.subject.gained.as_ref()).map(|gained| subject.gaining(gained));
        let has_lost_consent = subject.has_lost_consent_since(&tracked.subject);
        (tracked.subject, tracked.turn) = (regained.map_or(subject, Arc::new), turn);
        if has_lost_consent {
            tracked.cut();
        }
    }

    /// After this no callee can raise the instance. Returns its turn, if it still has it.
    pub fn end(&self) -> Option<Turn> {
        let mut tracked = self.0.lock();
        tracked.activation += 1;
        tracked.handles.retain(|handle| handle.strong_count() > 0);
        tracked.turn.take()
    }

    pub fn set_observer(&self, observer: Arc<dyn ActivityObserver>) {
        self.0.lock().observer = Some(observer);
    }

    pub fn note(&self, activity: Activity) {
        self.0.lock().note(activity);
    }

    /// Has `handle` told of each change. `seen` is the subject under which opening it was allowed:
    /// if a callee has raised the guest since, the handle is told at once.
    pub fn register<R: CutOnRelabel>(&self, handle: Arc<R>, seen: &Arc<Subject>) -> Registered<R> {
        let mut tracked = self.0.lock();
        if !Arc::ptr_eq(&tracked.subject, seen) {
            handle.on_relabel(&tracked.subject);
        }
        if tracked.handles.len() == tracked.handles.capacity() {
            tracked.handles.retain(|handle| handle.strong_count() > 0);
        }
        tracked.handles.push(Arc::<R>::downgrade(&handle));
        Registered(handle)
    }

    /// Changes the label to what `wanted` makes of it.
    pub fn relabel(&self, wanted: impl FnOnce(&Label) -> Label) -> Decision {
        self.change(|subject| subject.becoming(wanted(&subject.label)))
    }

    /// Rule 14. A new tag is random, so it tells nothing. The guest gains every privilege over it.
    pub fn make_tag(&self) -> Decision<Tag> {
        let tag = Tag::made(rand::random());
        self.gain(&Privileges::over(tag.clone().into()))
            .map(|()| tag)
    }

    /// `privileges` must have come from a guest that held them.
    pub fn gain(&self, privileges: &Privileges) -> Decision {
        self.change(|own| (own.require_room_for(privileges)).map(|()| own.gaining(privileges)))
    }

    /// Gives back what the instance had gained when it was captured.
    pub fn regain(&self, gained: &Privileges) {
        let _never_denied = self.change(|subject| Ok(subject.gaining(gained)));
    }

    /// The privileges that the policy gives come back with the next activation.
    pub fn forget(&self, privileges: &Privileges) {
        let _never_denied = self.change(|subject| Ok(subject.forgetting(privileges)));
    }

    /// The only way to a permit that may raise the guest, so no rise can skip the cut.
    pub(crate) fn access<E: Effect>(
        &self,
        object: &Object<impl Grant>,
        text: &str,
    ) -> Decision<Permit<E>> {
        let mut tracked = self.0.lock();
        let (permit, risen) = tracked.subject.access(object, text)?;
        if let Some(next) = risen.map(|label| tracked.subject.at(label)) {
            tracked.change(next)?;
        }
        // A take may change nothing, so its import says when it does.
        if E::WRITES && !E::READS {
            tracked.note(Activity::Write);
        }
        Ok(permit)
    }

    pub(crate) fn change(&self, decide: impl FnOnce(&Subject) -> Decision<Subject>) -> Decision {
        let mut tracked = self.0.lock();
        decide(&tracked.subject).and_then(|next| tracked.change(next))
    }

    pub(crate) fn as_caller(&self) -> (Arc<Subject>, Box<dyn Caller>) {
        let tracked = self.0.lock();
        let caller = CallingActivation(Arc::downgrade(&self.0), tracked.activation);
        (tracked.subject.clone(), Box::new(caller))
    }
}

impl Tracked {
    fn change(&mut self, next: Subject) -> Decision {
        if next.label == self.subject.label {
            self.subject = Arc::new(next);
            return Ok(());
        }
        next.announce().map(|()| self.relabel_and_cut(next))
    }

    /// Rule 5. Every open handle is told of a new label before the guest runs with it.
    fn relabel_and_cut(&mut self, next: Subject) {
        self.subject = Arc::new(next);
        self.cut();
        self.turn = None;
    }

    fn cut(&self) {
        for handle in self.handles.iter().filter_map(Weak::upgrade) {
            handle.on_relabel(&self.subject);
        }
    }

    fn note(&self, activity: Activity) {
        self.observer.iter().for_each(|own| own.note(activity));
        (self.subject.caller.iter()).for_each(|link| link.note(activity));
    }
}

impl CallingActivation {
    fn if_running(&self, act: impl FnOnce(&mut Tracked)) {
        if let Some(tracked) = self.0.upgrade()
            && let mut tracked = tracked.lock()
            && tracked.activation == self.1
        {
            act(&mut tracked);
        }
    }
}

impl Caller for CallingActivation {
    fn label(&self) -> Option<Label> {
        Some(self.0.upgrade()?.lock().subject.label.clone())
    }

    /// The callee's ceiling was cut from the caller's, so this needs no check. It cannot fail,
    /// which would tell a lower callee of its caller.
    fn rise_to(&self, label: &Label, is_open: &AtomicBool) {
        self.if_running(|tracked| {
            let (own, label) = (&tracked.subject, tracked.subject.as_input(label));
            if !label.flows_to(&own.label) && is_open.load(SeqCst) {
                let next = own.at(own.label.join(&label));
                next.announce().unwrap_or_else(|_| next.raise_caller());
                tracked.relabel_and_cut(next);
            }
        });
    }

    fn note(&self, activity: Activity) {
        self.if_running(|tracked| tracked.note(activity));
    }
}

impl<R> Clone for Registered<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R> Deref for Registered<R> {
    type Target = Arc<R>;

    fn deref(&self) -> &Arc<R> {
        &self.0
    }
}
