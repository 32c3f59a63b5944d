//! Everything that a user can do but erase. The same fields come from a form, from JSON and from
//! the command line.

use difc_label::Tag;
use difc_policy::Right;
use serde::{Deserialize, Serialize};

use crate::owner::{Owner, OwnerError};
use crate::records::Receiver;

#[derive(Deserialize)]
#[serde(tag = "act", rename_all = "kebab-case")]
pub enum Act {
    New {
        family: String,
        name: String,
    },
    Rename {
        tag: String,
        name: String,
    },
    /// With a user or with a group. It also changes the right of one who has a share.
    Share {
        tag: String,
        user: Option<String>,
        group: Option<String>,
        right: Right,
    },
    Unshare {
        tag: String,
        user: Option<String>,
        group: Option<String>,
    },
    Invite {
        tag: String,
        right: Right,
        days: String,
    },
    CancelInvitations {
        tag: String,
    },
    Join {
        tag: String,
        secret: String,
    },
    Accept {
        tag: String,
    },
    /// Refuses what is offered, and keeps any share that was accepted before.
    Decline {
        tag: String,
    },
    /// Gives up every share of a document, and refuses what is offered.
    Leave {
        tag: String,
    },
    /// `terms` stands for the peers and the purpose that the user was shown.
    Consent {
        network: String,
        tag: String,
        terms: Option<String>,
    },
    Withdraw {
        network: String,
        tag: String,
    },
}

#[derive(Default, Serialize)]
pub struct Done {
    /// The new document's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// The new invitation's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl Owner {
    pub fn act(&self, act: Act) -> Result<Done, OwnerError> {
        let mut done = Done::default();
        match act {
            Act::New { family, name } => done.tag = Some(self.make(&family, &name)?.to_string()),
            Act::Rename { tag, name } => self.rename(&self.document(&tag)?, &name)?,
            Act::Share {
                tag,
                user,
                group,
                right,
            } => self.share(&self.document(&tag)?, receiver(user, group)?, right)?,
            Act::Unshare { tag, user, group } => {
                self.unshare(&self.document(&tag)?, receiver(user, group)?)?
            }
            Act::Invite { tag, right, days } => {
                done.link = Some(self.invite(&self.document(&tag)?, right, &days)?)
            }
            Act::CancelInvitations { tag } => self.cancel_invitations(&self.document(&tag)?)?,
            Act::Join { tag, secret } => self.join(&self.document(&tag)?, secret)?,
            Act::Accept { tag } => self.accept(&self.document(&tag)?)?,
            Act::Decline { tag } => self.decline(&self.document(&tag)?)?,
            Act::Leave { tag } => self.leave(&self.document(&tag)?)?,
            Act::Consent {
                network,
                tag,
                terms,
            } => self.consent(&network, &parse(&tag)?, terms.as_deref())?,
            Act::Withdraw { network, tag } => self.withdraw(&network, &parse(&tag)?)?,
        }
        Ok(done)
    }

    /// `text` as a member of a shared family. There need not be such a document.
    pub fn document(&self, text: &str) -> Result<Tag, OwnerError> {
        let tag = parse(text)?;
        match self.policy.share_of(&tag) {
            Some(_) => Ok(tag),
            None => Err(OwnerError::Mistake(format!(
                "`{tag}` is not of a family that users share"
            ))),
        }
    }
}

fn parse(text: &str) -> Result<Tag, OwnerError> {
    (text.trim().parse()).map_err(|cause| OwnerError::Mistake(format!("{text:?} is {cause}")))
}

fn receiver(user: Option<String>, group: Option<String>) -> Result<Receiver, OwnerError> {
    let named = |name: Option<String>| {
        name.map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty())
    };
    match (named(user), named(group)) {
        (Some(user), None) => Ok(Receiver::User(user)),
        (None, Some(group)) => Ok(Receiver::Group(group)),
        _ => Err(OwnerError::Mistake(
            "name either a user or a group".to_owned(),
        )),
    }
}
