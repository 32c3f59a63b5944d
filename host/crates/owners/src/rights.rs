//! One client's rights, from the records.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_policy::{Bindings, Placeholder, Policy, Right, Rights};
use difc_store::{OwnerRecords, Store, StoreError};
use hashlink::LruCache;
use parking_lot::Mutex;

use crate::records::{Answer, Consent, Offer, Receiver, Stored, parse};

const MAX_CLIENTS: usize = 512;
/// An import adds records and leaves the stamp as it was.
const MAX_AGE: Duration = Duration::from_secs(5);

/// Saves reading a user's 1,000 shares for each request. It is for one policy.
pub struct RightsCache(Mutex<LruCache<Bindings, Cached>>);

#[derive(Clone)]
struct Cached {
    stamp: Vec<u8>,
    read: Instant,
    rights: Arc<Rights>,
}

/// The offers that a client has not declined.
#[derive(Default)]
pub(crate) struct Shares {
    pub(crate) accepted: BTreeMap<String, Right>,
    pub(crate) waiting: Vec<Offer>,
}

impl RightsCache {
    /// Gives a logged-in `client` its rights. It asks the store each time whether anything has
    /// changed, so a decision holds from the next request on every host.
    pub async fn attach(
        self: &Arc<Self>,
        policy: &Arc<Policy>,
        store: &Arc<Store>,
        client: &mut Bindings,
    ) -> Result<(), StoreError> {
        let mut login = client.lasting();
        policy.bind_defaults(&mut login);
        if policy.shares.is_empty() && policy.consent_networks().next().is_none() {
            client.set_rights(Arc::new(policy.rights_of(&login, &[])));
            return Ok(());
        }
        let (cache, policy) = (self.clone(), policy.clone());
        let read =
            move |store: &Store| store.read_owners(|records| cache.find(records, &policy, login));
        client.set_rights(store.on_worker(read).await?);
        Ok(())
    }

    fn find(
        &self,
        records: &OwnerRecords<'_>,
        policy: &Policy,
        login: Bindings,
    ) -> Stored<Arc<Rights>> {
        let (stamp, cached) = (records.stamp()?, self.0.lock().get(&login).cloned());
        if let Some(cached) =
            cached.filter(|old| old.stamp == stamp && old.read.elapsed() < MAX_AGE)
        {
            return Ok(cached.rights);
        }
        let rights = read(records, policy, &login)?;
        let cached = Cached {
            stamp,
            read: Instant::now(),
            rights: rights.clone(),
        };
        self.0.lock().insert(login, cached);
        Ok(rights)
    }
}

impl Default for RightsCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CLIENTS)))
    }
}

impl Shares {
    pub(crate) fn of(records: &OwnerRecords<'_>, client: &Bindings) -> Stored<Self> {
        let user = client.get(&Placeholder::User).map_or("", |user| user);
        let answers: Vec<Answer> = records.under(&["answer", user])?;
        let answers: HashMap<_, _> = answers.iter().map(|answer| (&answer.tag, answer)).collect();
        let mut shares = Self::default();
        for receiver in Receiver::all_of(client) {
            for offer in Offer::all_to(records, &receiver)? {
                match answers.get(&offer.tag) {
                    Some(answer) if answer.accepted.contains(&offer.id) => {
                        let right = shares.accepted.entry(offer.tag).or_insert(offer.right);
                        *right = offer.right.max(*right);
                    }
                    Some(answer) if answer.declined.contains(&offer.id) => {}
                    _ => shares.waiting.push(offer),
                }
            }
        }
        Ok(shares)
    }
}

pub(crate) fn read(
    records: &OwnerRecords<'_>,
    policy: &Policy,
    client: &Bindings,
) -> Stored<Arc<Rights>> {
    let accepted = Shares::of(records, client)?.accepted.into_iter();
    let shared = accepted.map(|(tag, right)| Ok((parse(&tag)?, right)));
    let mut rights = policy.rights_of(client, &shared.collect::<Stored<Vec<_>>>()?);
    for network in policy.consent_networks() {
        let accepts = policy.listed_for(client).union(&rights.documents);
        let agreed = Consent::among(records, network, &Vec::from_iter(accepts.texts()))?;
        let agreed = agreed.iter().map(|consent| parse(&consent.tag));
        (rights.consents).insert(network.name.clone(), agreed.collect::<Stored<_>>()?);
    }
    Ok(Arc::new(rights))
}
