//! State that hosts on one PostgreSQL do not share. Unless the policy lists it in `per_host`, only
//! one host may serve that policy.

use std::time::{Duration, Instant};

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Location, Policy, Problem, Reuse, StoreUrl};
use difc_store::Store;
use difc_wasi::HostResources;

use crate::load::Compiled;

const ASK_EVERY: Duration = Duration::from_millis(100);
const SAY_AFTER: Duration = Duration::from_secs(2);
/// PostgreSQL has ended a vanished machine's sessions by then.
const LONGEST_SILENCE: Duration = Duration::from_secs(75);

/// What each host would have a copy of, and the policy does not list.
pub(crate) struct LocalState<'a> {
    policy: &'a Policy,
    /// Each part's table, and what to call it.
    parts: Vec<(&'a Location, String)>,
}

impl<'a> LocalState<'a> {
    pub(crate) fn of(policy: &'a Policy, all: impl IntoIterator<Item = &'a Compiled>) -> Self {
        let mut parts = Vec::new();
        for one in all {
            let (domain, location) = (&one.domain, &one.domain.location);
            if matches!(domain.reuse, Reuse::Label | Reuse::Singleton) || domain.start {
                parts.push((location, format!("the instances of {location}")));
            } else if one.imports("difc:host/cells") {
                parts.push((location, format!("the cells of {location}")));
            }
        }
        for mount in policy.mounts.iter().filter(|mount| mount.writable) {
            parts.push((&mount.location, format!("the files of {}", mount.location)));
        }
        parts.retain(|(table, _)| may_have_peers(policy) && !policy.settings.is_per_host(table));
        Self { policy, parts }
    }

    /// For `difc-host check`.
    pub(crate) fn warning(&self) -> Option<Problem> {
        self.problem("only one host can serve this policy")
    }

    /// Counts this host among those that serve, or refuses if that would split the state. Blocks.
    pub(crate) fn claim(&self, services: &HostResources, terminal: &Terminal) -> Result<(), Error> {
        if !may_have_peers(self.policy) {
            return Ok(());
        }
        let store = match services.store.get() {
            Some(store) => store,
            None => {
                let opened = Store::open(self.policy)?;
                services.store.get_or_init(|| opened)
            }
        };
        let refusal = self.problem("another host is running on this store");
        let (Some(first), Some(refusal)) = (store.begin_serving(refusal.is_some())?, refusal)
        else {
            return Ok(());
        };
        // The lock may be a dead host's, so only a new heartbeat shows that the other host lives.
        let (began, mut has_said) = (Instant::now(), false);
        loop {
            std::thread::sleep(ASK_EVERY);
            let Some(others) = store.begin_serving(true)? else {
                return Ok(());
            };
            if others.have_run_since(first) || began.elapsed() > LONGEST_SILENCE {
                return Err(self.policy.refusal(&refusal));
            }
            if began.elapsed() > SAY_AFTER && !std::mem::replace(&mut has_said, true) {
                terminal.say("Waiting to learn whether a silent host on this store has died");
            }
        }
    }

    /// After this host has been cut off from the store, when it could not keep another out. Blocks.
    pub(crate) fn warn_if_split(&self, store: &Store, terminal: &Terminal) {
        if let Some(problem) = self.problem("another host is now running on this store too")
            && store.other_hosts().is_ok_and(|others| others.is_some())
        {
            let warning = self.policy.warning(&problem);
            terminal.warn(warning.trim_start_matches("warning: "));
        }
    }

    /// None if there is no such state.
    fn problem(&self, lead: &str) -> Option<Problem> {
        let settings = &self.policy.settings;
        let names: Vec<_> = self.parts.iter().map(|(_, name)| name.as_str()).collect();
        let listed = settings.per_host.iter().map(String::as_str);
        let tables = listed.chain(self.parts.iter().map(|(table, _)| table.path()));
        let (names, tables) = (names.join(", "), Vec::from_iter(tables));
        let message = format!("{lead}: each host has its own copy of {names}");
        let help = format!("if that is meant, set `per_host = {tables:?}` in [store]");
        (!self.parts.is_empty()).then(|| settings.store_location.problem(message).help(help))
    }
}

/// `difc-host run` serves nothing, and may run beside any host.
fn may_have_peers(policy: &Policy) -> bool {
    matches!(policy.settings.store, StoreUrl::Postgres(_)) && !policy.is_narrowed
}
