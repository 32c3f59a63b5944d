//! A session behind the monitor. This is the only way to open one, or to run a statement in it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use difc_monitor::{Denied, Guarded, LabelTracker, Object, Permit, Registered, Take, Unlock};
use difc_policy::Database as Granted;

use super::session::{SavedSession, Session};
use super::{Answer, Cell, Counts, Database, Limits, SqlError};

pub struct GuardedSession {
    guarded: Guarded<Registered<Session>, Granted>,
    /// For what the guest has already been told, which needs no check.
    session: Arc<Session>,
}

/// A session in which the monitor has allowed one statement.
pub struct UnlockedSession<'a>(&'a Session, &'a Arc<Granted>, Permit<Take>);

/// One instance's sessions.
#[derive(Default)]
pub struct OpenSessions(Vec<Weak<Session>>);

impl OpenSessions {
    /// `databases` has those that the host has opened, by name. None if `granted` is not among them.
    pub fn open(
        &mut self,
        databases: &HashMap<String, Arc<Database>>,
        granted: Object<Granted>,
        saved: SavedSession,
        tracker: &LabelTracker,
    ) -> Option<GuardedSession> {
        let database = databases.get(&granted.grant().name)?.clone();
        let session = Arc::new(Session::new(database, saved));
        self.0.retain(|session| session.strong_count() > 0);
        self.0.push(Arc::downgrade(&session));
        let guarded = granted.guard(tracker.register(session.clone(), &tracker.now()));
        Some(GuardedSession { guarded, session })
    }

    /// An idle instance must not keep its label's other requests waiting.
    pub fn roll_back(&self, tracker: &LabelTracker) {
        for session in self.0.iter().filter_map(Weak::upgrade) {
            if session.cut() {
                (tracker.now()).warn("left a transaction open, which was rolled back", "");
            }
        }
    }
}

impl GuardedSession {
    pub fn unlock(&self, tracker: &LabelTracker) -> Result<UnlockedSession<'_>, Denied> {
        self.guarded.unlock::<Take>(tracker, "")
    }

    pub fn grant(&self) -> &Arc<Granted> {
        self.guarded.object().grant()
    }

    pub fn counts(&self) -> Counts {
        self.session.counts()
    }

    pub fn save(&self) -> SavedSession {
        self.session.save()
    }
}

impl UnlockedSession<'_> {
    pub async fn execute(
        self,
        sql: String,
        parameters: Vec<Cell>,
        limits: Limits,
    ) -> Result<Answer, SqlError> {
        self.0
            .execute(self.2, self.1, sql, parameters, limits)
            .await
    }
}

impl<'a> Unlock<'a, Take, Granted> for &'a Session {
    type Open = UnlockedSession<'a>;

    fn unlock(self, object: &'a Object<Granted>, permit: Permit<Take>) -> Self::Open {
        UnlockedSession(self, object.grant(), permit)
    }
}
