//! The stored records. A tag is kept as its text.

use std::fmt;

use difc_label::Tag;
use difc_policy::{Bindings, Network, Placeholder, Right};
use difc_store::{OwnerRecords, StoreError};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) type Stored<T = ()> = Result<T, StoreError>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Receiver {
    User(String),
    Group(String),
}

/// A share of a document. It counts for each user who has accepted it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) tag: String,
    pub(crate) to: Receiver,
    pub(crate) right: Right,
    pub(crate) by: String,
    /// An offer that is taken back and made again has a new one, so it needs a new answer.
    pub(crate) id: u32,
}

/// What one user has said to the offers of one document, by their ids.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) tag: String,
    pub(crate) user: String,
    pub(crate) accepted: Vec<u32>,
    pub(crate) declined: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Invitation {
    pub(crate) tag: String,
    /// Of the link's secret, which is not stored.
    pub(crate) digest: String,
    pub(crate) right: Right,
    pub(crate) by: String,
    /// In seconds since 1970.
    pub(crate) until: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Consent {
    pub(crate) tag: String,
    pub(crate) network: String,
    /// A digest of what the owner was shown. With other peers or another purpose, it no longer counts.
    pub(crate) terms: String,
    pub(crate) by: String,
}

/// Something that was released or shared.
#[derive(Serialize, Deserialize)]
pub struct Event {
    /// In seconds since 1970.
    pub at: i64,
    pub by: String,
    pub what: String,
    pub tags: String,
}

impl Receiver {
    fn key(&self) -> String {
        match self {
            Self::User(name) => format!("user {name}"),
            Self::Group(name) => format!("group {name}"),
        }
    }

    /// The client's user, and each of its groups.
    pub(crate) fn all_of(client: &Bindings) -> Vec<Self> {
        let users = client
            .all(&Placeholder::User)
            .map(|name| Self::User(name.to_string()));
        let groups = client
            .all(&Placeholder::Groups)
            .map(|name| Self::Group(name.to_string()));
        users.chain(groups).collect()
    }
}

impl Offer {
    pub(crate) fn all_to(records: &OwnerRecords<'_>, to: &Receiver) -> Stored<Vec<Self>> {
        records.under(&["offer", &to.key()])
    }

    pub(crate) fn all_of(records: &OwnerRecords<'_>, tag: &str) -> Stored<Vec<Self>> {
        records.under(&["access", tag])
    }

    pub(crate) fn save(&self, records: &OwnerRecords<'_>) -> Stored {
        let to = self.to.key();
        records.put(&["offer", &to, &self.tag], self)?;
        records.put(&["access", &self.tag, &to], self)
    }

    pub(crate) fn remove(&self, records: &OwnerRecords<'_>) -> Stored {
        let to = self.to.key();
        records.remove(&["offer", &to, &self.tag])?;
        records.remove(&["access", &self.tag, &to])
    }

    /// Whether it is to one user, who has accepted it.
    pub(crate) fn is_accepted(&self, records: &OwnerRecords<'_>) -> Stored<bool> {
        match &self.to {
            Receiver::User(user) => Ok(Answer::of(records, user, &self.tag)?
                .accepted
                .contains(&self.id)),
            Receiver::Group(_) => Ok(false),
        }
    }
}

impl Answer {
    pub(crate) fn of(records: &OwnerRecords<'_>, user: &str, tag: &str) -> Stored<Self> {
        let none = || Self {
            tag: tag.to_owned(),
            user: user.to_owned(),
            ..Self::default()
        };
        Ok(records.get(&["answer", user, tag])?.unwrap_or_else(none))
    }

    pub(crate) fn save(&self, records: &OwnerRecords<'_>) -> Stored {
        records.put(&["answer", &self.user, &self.tag], self)
    }

    pub(crate) fn remove(&self, records: &OwnerRecords<'_>) -> Stored {
        records.remove(&["answer", &self.user, &self.tag])
    }
}

impl Invitation {
    pub(crate) fn all_of(records: &OwnerRecords<'_>, tag: &str) -> Stored<Vec<Self>> {
        records.under(&["invitation", tag])
    }

    /// None if it has ended.
    pub(crate) fn find(
        records: &OwnerRecords<'_>,
        tag: &str,
        secret: &str,
    ) -> Stored<Option<Self>> {
        let found: Option<Self> = records.get(&["invitation", tag, &digest(secret)])?;
        Ok(found.filter(Self::is_open))
    }

    pub(crate) fn is_open(&self) -> bool {
        difc_store::now() < self.until
    }

    pub(crate) fn save(&self, records: &OwnerRecords<'_>) -> Stored {
        records.put(&["invitation", &self.tag, &self.digest], self)
    }

    pub(crate) fn remove(&self, records: &OwnerRecords<'_>) -> Stored {
        records.remove(&["invitation", &self.tag, &self.digest])
    }
}

impl Consent {
    /// Those that count for `network` as the policy has it now.
    pub(crate) fn among(
        records: &OwnerRecords<'_>,
        network: &Network,
        tags: &[String],
    ) -> Stored<Vec<Self>> {
        let keys: Vec<_> = tags
            .iter()
            .map(|tag| ["consent", tag, &network.name])
            .collect();
        let (mut found, terms) = (records.among::<Self>(&keys)?, terms_of(network));
        found.retain(|consent| consent.terms == terms);
        Ok(found)
    }

    pub(crate) fn save(&self, records: &OwnerRecords<'_>) -> Stored {
        records.put(&["consent", &self.tag, &self.network], self)
    }

    pub(crate) fn remove(&self, records: &OwnerRecords<'_>) -> Stored {
        records.remove(&["consent", &self.tag, &self.network])
    }
}

pub(crate) fn terms_of(network: &Network) -> String {
    let purpose = network.consent.as_deref().unwrap_or_default();
    digest(&format!("{}\n{purpose}", network.peers().join(" ")))
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub(crate) fn parse(tag: &str) -> Stored<Tag> {
    let damaged = |_| StoreError::Unavailable("an owner's record is damaged".to_owned());
    tag.parse().map_err(damaged)
}

impl fmt::Display for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "the user {name}"),
            Self::Group(name) => write!(f, "the group {name}"),
        }
    }
}
