//! Taking over what a host that has ended left in the store.

use std::collections::{HashMap, HashSet};
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

use difc_label::Label;
use difc_resources::objects::MessagePlaceholder;
use difc_store::{ClaimedEntry, Store, StoreError};
use tokio::sync::Semaphore;

use crate::activation::{Job, StoredRequest};
use crate::deployment::{Deployment, SharedState};
use crate::one_way::{self, format};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// A host that has only lost its connection to PostgreSQL has this long to take its lock again.
const RECONNECT_GRACE: Duration = Duration::from_secs(3);
/// From this many reruns on, requests run one at a time, so that one which ends the host takes no
/// other's reruns with it.
const RERUNS_BEFORE_ALONE: u32 = 3;
const MAX_RERUNS: u32 = 5;

pub(crate) struct Recovery {
    store: Arc<Store>,
    /// The hosts that are listed as running and hold no lock.
    unlocked_since: HashMap<i64, Instant>,
    /// The hosts, the deployment and the last admin request when the store was last searched. It is
    /// searched again only when one of them changes.
    searched: Option<(Hosts, Weak<Deployment>, i64)>,
    alone: Arc<Semaphore>,
}

#[derive(PartialEq)]
struct Hosts {
    listed: HashSet<i64>,
    /// The hosts that are running, or may be.
    alive: HashSet<i64>,
}

impl Recovery {
    /// Returns after its first search, so that what was left comes before new requests.
    pub(crate) async fn start(store: Arc<Store>, shared: Arc<SharedState>) {
        let mut recovery = Self {
            store,
            unlocked_since: HashMap::new(),
            searched: None,
            alone: Arc::new(Semaphore::new(1)),
        };
        recovery.poll(&shared).await;
        tokio::spawn(async move {
            while tokio::time::timeout(POLL_EVERY, shared.closing.cancelled())
                .await
                .is_err()
            {
                recovery.poll(&shared).await;
            }
        });
    }

    async fn poll(&mut self, shared: &SharedState) {
        let Some(deployment) = shared.newest() else {
            return;
        };
        let _delays_shutdown = deployment.shared.services.tasks.token();
        // While the store is down, no host can hold its lock.
        if self.search_if_changed(&deployment).await.is_err() {
            self.unlocked_since.clear();
        }
    }

    async fn search_if_changed(&mut self, deployment: &Arc<Deployment>) -> Result<(), StoreError> {
        let (hosts, heard) = (self.hosts().await?, deployment.monitor.erasures.heard());
        if let Some((known, policy, request)) = &self.searched
            && (known, policy.as_ptr(), *request) == (&hosts, Arc::as_ptr(deployment), heard)
        {
            return Ok(());
        }
        let entries = self.store.claimed_entries().await?;
        // After the entries, or those of a host that has just started would look abandoned.
        let alive = self.hosts().await?.alive;
        for entry in entries {
            match entry.is_request() {
                _ if alive.contains(&entry.host) => {}
                // `difc-host run` has no routes.
                true if deployment.policy.is_narrowed => {}
                true => self.resume(deployment, entry).await?,
                false => deployment.give_up_message(&self.store, entry).await?,
            }
        }
        self.searched = Some((hosts, Arc::downgrade(deployment), heard));
        Ok(())
    }

    async fn hosts(&mut self) -> Result<Hosts, StoreError> {
        let ask = |store: &Store| Ok((store.hosts()?, store.live_hosts()?));
        let (listed, mut alive) = self.store.on_worker(ask).await?;
        let listed: HashSet<_> = listed.into_iter().map(|(host, ..)| host).collect();
        alive.insert(self.store.host());
        if self.store.is_shared() {
            let since = |host: &i64| self.unlocked_since.get(host).copied();
            self.unlocked_since = (listed.difference(&alive))
                .map(|host| (*host, since(host).unwrap_or_else(Instant::now)))
                .collect();
            let recent = self.unlocked_since.iter();
            let recent = recent.filter(|(_, since)| since.elapsed() < RECONNECT_GRACE);
            alive.extend(recent.map(|(host, _)| host));
        }
        Ok(Hosts { listed, alive })
    }

    /// A request that cannot run under this policy stays, for a later one or for `data erase`.
    async fn resume(
        &self,
        deployment: &Arc<Deployment>,
        left: ClaimedEntry,
    ) -> Result<(), StoreError> {
        let (store, monitor) = (&self.store, &deployment.monitor);
        let Some(stored) = store.claimed_value(left.clone()).await? else {
            return Ok(());
        };
        let report = |summary: &str, given: &Label| {
            deployment
                .audit
                .report_unfinished(left.name(), summary, &left.label, given);
            Ok(())
        };
        let keep = |why: &str, given: &Label| {
            report(
                &format!("has a one-way request that stays in the store, since {why}"),
                given,
            )
        };
        let Some((head, request)) = format::decode(stored) else {
            return keep(
                "it is damaged, or from a newer difc-host",
                &Label::default(),
            );
        };
        if left.reruns >= MAX_RERUNS {
            let summary = format!(
                "lost a one-way request: the host crashed in each of its {MAX_RERUNS} reruns"
            );
            return match store.remove_claimed(left.clone()).await? {
                true => report(&summary, &head.label),
                false => Ok(()),
            };
        }
        let mut routes = deployment.policy.routes.iter().enumerate();
        let route = routes.find(|(_, route)| route.one_way && head.came_by(route));
        let deployed = route.and_then(|(_, route)| deployment.find(&route.domain()?.name));
        let Some(((index, route), ready)) =
            route.zip(deployed.map(|deployed| deployed.ready.clone()))
        else {
            let why = match route {
                Some(_) => "its domain did not load",
                None => "its route is gone, or is no longer `one_way`",
            };
            return keep(why, &head.label);
        };
        let mut client = head.bindings;
        deployment.attach_rights(&mut client).await?;
        let Some(subject) = monitor.resume(route, &ready.policy, client, &left.label) else {
            let why = "the policy no longer allows its client, or the label that it had reached";
            return keep(why, &head.label);
        };

        let mut own = left.clone();
        (own.host, own.label) = (store.host(), left.label.join(subject.label()));
        let (from, to, since) = (left.clone(), own.clone(), subject.store_request().since());
        if !store
            .on_worker(move |store| store.move_claimed(from, to, since))
            .await?
        {
            return Ok(());
        }
        let alone = (own.reruns >= RERUNS_BEFORE_ALONE).then(|| self.alone.clone());
        let stored = StoredRequest::new(store.clone(), own, &subject, &deployment.shared.closing);
        let job = Job::new(deployment.clone(), ready, subject);
        let mut run = Box::pin(async move {
            let _alone = match alone {
                Some(alone) => {
                    stored
                        .closing
                        .run_until_cancelled(alone.acquire_owned())
                        .await
                }
                None => None,
            };
            if !stored.closing.is_cancelled() {
                one_way::run(job, index, request, Arc::new(stored.taken_over()), None).await;
            }
        });
        // Its first step joins the queue for its instance, which keeps the requests in order.
        let first_step = poll_fn(|context| Poll::Ready(run.as_mut().poll(context)));
        if tokio::task::unconstrained(first_step).await.is_pending() {
            deployment.shared.services.tasks.spawn(run);
        }
        Ok(())
    }
}

impl Deployment {
    /// Records the loss of each message that is in this host's memory, as the host ends.
    pub(crate) async fn give_up_own_messages(&self) -> Result<(), StoreError> {
        let services = &self.shared.services;
        let store = services.store.get();
        let Some(store) = store.filter(|_| services.mailboxes.has_any_in_memory()) else {
            return Ok(());
        };
        for entry in store.claimed_entries().await? {
            if entry.host == store.host() && !entry.is_request() {
                self.give_up_message(store, entry).await?;
            }
        }
        Ok(())
    }

    async fn give_up_message(
        &self,
        store: &Arc<Store>,
        entry: ClaimedEntry,
    ) -> Result<(), StoreError> {
        let stored = store.claimed_value(entry.clone()).await?;
        if let Some(placeholder) = stored.as_deref().and_then(MessagePlaceholder::parse)
            && store.remove_claimed(entry.clone()).await?
        {
            let summary = format!(
                "lost a message to [mailbox.{}]: it had attachments, which end with their host",
                entry.name()
            );
            let label = &entry.label;
            (self.audit).report_unfinished(&placeholder.sender, &summary, label, label);
        }
        Ok(())
    }
}
