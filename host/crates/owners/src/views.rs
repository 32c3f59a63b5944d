//! What a user is shown. Its fields are also the keys of the JSON answers.

use std::cmp::Reverse;
use std::collections::HashMap;

use difc_label::{Label, Tag};
use difc_policy::{Network, Right};
use difc_store::OwnerRecords;
use serde::Serialize;

use crate::owner::{Owner, OwnerError};
use crate::records::{Event, Invitation, Offer, Receiver, Stored, parse, terms_of};
use crate::rights::Shares;
use crate::sharing::owners_of;

/// Anyone can make offers, so a flood of them must not fill the page.
const MAX_OFFERS_SHOWN: usize = 50;
const MAX_EVENTS_SHOWN: usize = 500;

#[derive(Serialize)]
pub struct Overview {
    pub user: String,
    /// The families that the user may make a member of.
    pub may_make: Vec<String>,
    pub documents: Vec<Document>,
    pub offers: Vec<Offered>,
    pub consents: Vec<ConsentView>,
}

#[derive(Serialize)]
pub struct Document {
    pub tag: String,
    pub name: String,
    pub right: Right,
    /// Where it opens.
    pub path: Option<String>,
}

/// It has no name, since that has the tag, which the user does not accept yet.
#[derive(Serialize)]
pub struct Offered {
    pub tag: String,
    pub by: String,
    pub right: Right,
}

#[derive(Serialize)]
pub struct Access {
    #[serde(flatten)]
    pub document: Document,
    pub members: Vec<Member>,
    /// How many are open. Only an owner is told.
    pub invitations: usize,
}

#[derive(Serialize)]
pub struct Member {
    #[serde(flatten)]
    pub receiver: Receiver,
    pub right: Right,
    /// Whether it is a user who has yet to accept.
    pub is_waiting: bool,
}

#[derive(Serialize)]
pub struct ConsentView {
    pub network: String,
    pub peers: Vec<String>,
    pub purpose: String,
    pub terms: String,
    /// The user's own tags that the network could be sent, by whether an owner has agreed.
    pub agreed: Vec<String>,
    pub not_agreed: Vec<String>,
}

impl Owner {
    pub fn overview(&self) -> Result<Overview, OwnerError> {
        let (mut documents, offers) = self.store.read_owners(|records| {
            let Shares {
                accepted,
                mut waiting,
            } = Shares::of(records, &self.client)?;
            let is_shared =
                |tag: &str| parse(tag).is_ok_and(|tag| self.policy.share_of(&tag).is_some());
            let accepted = accepted.into_iter().filter(|(tag, _)| is_shared(tag));
            let documents =
                accepted.map(|(tag, right)| self.describe(records, &parse(&tag)?, right));
            take_turns(&mut waiting);
            let waiting = waiting.into_iter().filter(|offer| is_shared(&offer.tag));
            let offers = waiting.map(|Offer { tag, by, right, .. }| Offered { tag, by, right });
            Ok((
                documents.collect::<Stored<Vec<_>>>()?,
                offers.take(MAX_OFFERS_SHOWN).collect(),
            ))
        })?;
        documents.sort_by_cached_key(|document| document.name.to_lowercase());
        let may_make =
            (self.policy.shares.iter()).filter(|share| self.monitor.may_make(share, &self.client));
        Ok(Overview {
            user: self.user.clone(),
            may_make: may_make.map(|share| share.name.clone()).collect(),
            consents: self
                .policy
                .consent_networks()
                .map(|network| self.consent_view(network))
                .collect(),
            documents,
            offers,
        })
    }

    /// Who has a document that this user has.
    pub fn access(&self, tag: &Tag) -> Result<Access, OwnerError> {
        let text = tag.to_string();
        let access = self.store.read_owners(|records| {
            let Some(&right) = Shares::of(records, &self.client)?.accepted.get(&text) else {
                return Ok(None);
            };
            let member = |offer: Offer| {
                let is_waiting =
                    matches!(offer.to, Receiver::User(_)) && !offer.is_accepted(records)?;
                Ok(Member {
                    receiver: offer.to,
                    right: offer.right,
                    is_waiting,
                })
            };
            let invitations = Invitation::all_of(records, &text)?.into_iter();
            Ok(Some(Access {
                document: self.describe(records, tag, right)?,
                members: Offer::all_of(records, &text)?
                    .into_iter()
                    .map(member)
                    .collect::<Stored<_>>()?,
                invitations: invitations
                    .filter(|own| own.is_open() && right == Right::Owner)
                    .count(),
            }))
        });
        access?.ok_or(OwnerError::NotYours)
    }

    pub fn invitation(&self, tag: &Tag, secret: &str) -> Result<Offered, OwnerError> {
        let found = self
            .store
            .read_owners(|records| Invitation::find(records, &tag.to_string(), secret))?;
        let Invitation { tag, by, right, .. } = found.ok_or(OwnerError::NotYours)?;
        Ok(Offered { tag, by, right })
    }

    /// Who may read what has `tag`, in words.
    pub fn readers_of(&self, tag: &Tag) -> Vec<String> {
        let members = self
            .policy
            .share_of(tag)
            .and_then(|_| self.access(tag).ok());
        let members = members.into_iter().flat_map(|access| access.members);
        let members = members.map(|member| member.receiver.to_string());
        members.chain(self.policy.readers_of(tag)).collect()
    }

    /// What has been released or shared of the user's own tags, the latest first.
    pub fn history(&self) -> Result<Vec<Event>, OwnerError> {
        let (sight, owned) = (self.sight(), self.owned());
        let mut events: Vec<Event> = self
            .store
            .read_owners(|records| records.events(&sight, |label| label.is_under(&owned)))?;
        events.reverse();
        events.sort_by_key(|event| Reverse(event.at));
        events.truncate(MAX_EVENTS_SHOWN);
        Ok(events)
    }

    /// The documents that only this user owns, each with whether anyone else has it.
    pub fn owned_alone(&self) -> Result<Vec<(Document, bool)>, OwnerError> {
        let me = Receiver::User(self.user.clone());
        let mut owned = self.overview()?.documents;
        owned.retain(|document| document.right == Right::Owner);
        Ok(self.store.read_owners(|records| {
            let mut alone = Vec::new();
            for document in owned {
                if owners_of(records, &document.tag)? == [me.clone()] {
                    let is_shared = Offer::all_of(records, &document.tag)?.len() > 1;
                    alone.push((document, is_shared));
                }
            }
            Ok(alone)
        })?)
    }

    fn describe(&self, records: &OwnerRecords<'_>, tag: &Tag, right: Right) -> Stored<Document> {
        let (sight, label) = (self.sight(), Label::secret(tag.clone().into()));
        Ok(Document {
            name: records
                .name(&sight, &label)?
                .unwrap_or_else(|| tag.to_string()),
            tag: tag.to_string(),
            path: self.policy.root_of(tag),
            right,
        })
    }

    fn consent_view(&self, network: &Network) -> ConsentView {
        let consents = self
            .client
            .rights()
            .and_then(|rights| rights.consents.get(&network.name));
        let owned = self.owned();
        let tags = owned
            .iter()
            .filter(|tag| !tag.is_family() && network.accepts.may_hold(tag));
        let (agreed, not_agreed): (Vec<_>, Vec<_>) =
            tags.partition(|tag| consents.is_some_and(|all| all.covers(tag)));
        let [agreed, not_agreed] =
            [agreed, not_agreed].map(|tags| tags.iter().map(ToString::to_string).collect());
        ConsentView {
            network: network.name.clone(),
            peers: network.peers(),
            purpose: network.consent.clone().unwrap_or_default(),
            terms: terms_of(network),
            agreed,
            not_agreed,
        }
    }
}

/// Puts each sender's first offer before anyone's second, so that one sender cannot hide the others.
fn take_turns(offers: &mut [Offer]) {
    let mut counts = HashMap::<String, usize>::new();
    offers.sort_by_cached_key(|offer| {
        let count = counts.entry(offer.by.clone()).or_default();
        *count += 1;
        *count
    });
}
