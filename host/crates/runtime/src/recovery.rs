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

use crate::activation::Job;
use crate::stored_request::StoredRequest;
use crate::{Generation, Shared, one_way, request_format};

const LOOK_EVERY: Duration = Duration::from_millis(500);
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
    /// As things stood at the last search of the store, which is repeated only when they change.
    searched: Option<(Hosts, Weak<Generation>, i64)>,
    alone: Arc<Semaphore>,
}

#[derive(PartialEq)]
struct Hosts {
    listed: HashSet<i64>,
    /// Those that live, or may.
    spared: HashSet<i64>,
}

impl Recovery {
    /// Returns after its first look, so that what was left comes before new requests.
    pub(crate) async fn start(store: Arc<Store>, host: &Arc<Shared>) {
        let mut recovery = Self {
            store,
            unlocked_since: HashMap::new(),
            searched: None,
            alone: Arc::new(Semaphore::new(1)),
        };
        let (closing, host) = (host.core.closing.clone(), Arc::downgrade(host));
        recovery.look(&host).await;
        tokio::spawn(async move {
            while tokio::time::timeout(LOOK_EVERY, closing.cancelled())
                .await
                .is_err()
            {
                recovery.look(&host).await;
            }
        });
    }

    async fn look(&mut self, host: &Weak<Shared>) {
        let Some(generation) = host.upgrade().map(|host| host.current.read().clone()) else {
            return;
        };
        let _delays_shutdown = generation.core.services.tasks.token();
        // While the store is down, no host can hold its lock.
        if self.search_if_changed(&generation).await.is_err() {
            self.unlocked_since.clear();
        }
    }

    async fn search_if_changed(&mut self, generation: &Arc<Generation>) -> Result<(), StoreError> {
        let (hosts, heard) = (self.hosts().await?, generation.monitor.erasures.heard());
        if let Some((known, policy, request)) = &self.searched
            && (known, policy.as_ptr(), *request) == (&hosts, Arc::as_ptr(generation), heard)
        {
            return Ok(());
        }
        let entries = self.store.claimed_entries().await?;
        // After the entries, or those of a host that has just started would look abandoned.
        let spared = self.hosts().await?.spared;
        for entry in entries {
            match entry.is_request() {
                _ if spared.contains(&entry.host) => {}
                // `difc-host run` has no routes.
                true if generation.policy.runs.is_some() => {}
                true => self.resume(generation, entry).await?,
                false => generation.give_up_message(&self.store, entry).await?,
            }
        }
        self.searched = Some((hosts, Arc::downgrade(generation), heard));
        Ok(())
    }

    async fn hosts(&mut self) -> Result<Hosts, StoreError> {
        let ask = |store: &Store| Ok((store.hosts()?, store.live_hosts()?));
        let (listed, mut spared) = self.store.on_worker(ask).await?;
        let listed: HashSet<_> = listed.into_iter().map(|(host, ..)| host).collect();
        spared.insert(self.store.host());
        if self.store.is_shared() {
            let since = |host: &i64| self.unlocked_since.get(host).copied();
            self.unlocked_since = (listed.difference(&spared))
                .map(|host| (*host, since(host).unwrap_or_else(Instant::now)))
                .collect();
            let recent = self.unlocked_since.iter();
            let recent = recent.filter(|(_, since)| since.elapsed() < RECONNECT_GRACE);
            spared.extend(recent.map(|(host, _)| host));
        }
        Ok(Hosts { listed, spared })
    }

    /// A request that cannot run under this policy stays, for a later one or for `data erase`.
    async fn resume(
        &self,
        generation: &Arc<Generation>,
        left: ClaimedEntry,
    ) -> Result<(), StoreError> {
        let (store, monitor) = (&self.store, &generation.monitor);
        let Some(stored) = store.claimed_value(left.clone()).await? else {
            return Ok(());
        };
        let report = |summary: &str, given: &Label| {
            generation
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
        let Some((head, request)) = request_format::decode(stored) else {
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
        let mut routes = generation.policy.routes.iter();
        let route = routes.find(|route| route.one_way && head.came_by(route));
        let member = route.and_then(|route| generation.find(&route.domain()?.name));
        let Some((route, running)) = route.zip(member.map(|member| member.running.clone())) else {
            return keep("its route is gone, or is no longer `one_way`", &head.label);
        };
        let Some(subject) = monitor.resume(route, &running.policy, head.bindings, &left.label)
        else {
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
        let stored = StoredRequest::new(store.clone(), own, &subject, &generation.core.closing);
        let job = Job::new(generation.clone(), running, subject);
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
                one_way::run(job, request, Arc::new(stored.taken_over()), None).await;
            }
        });
        // Its first step joins the queue for its instance, which keeps the requests in order.
        let first_step = poll_fn(|context| Poll::Ready(run.as_mut().poll(context)));
        if tokio::task::unconstrained(first_step).await.is_pending() {
            generation.core.services.tasks.spawn(run);
        }
        Ok(())
    }
}

impl Generation {
    /// Records the loss of each message that is in this host's memory, as the host ends.
    pub(crate) async fn give_up_own_messages(&self) -> Result<(), StoreError> {
        let services = &self.core.services;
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
