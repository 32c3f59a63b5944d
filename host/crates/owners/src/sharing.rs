//! Making a document, and changing who has it.

use difc_label::{Label, Tag};
use difc_login::Account;
use difc_policy::{AuthKind, OWNERS_PAGE, Right};
use difc_store::{OwnerRecords, now};

use crate::owner::{Owner, OwnerError, mistake};
use crate::records::{Answer, Consent, Invitation, Offer, Receiver, Stored, digest};
use crate::rights::Shares;

pub const MAX_NAME_CHARS: usize = 200;
pub const MAX_INVITATION_DAYS: u32 = 30;
const MAX_DOCUMENTS: usize = 5000;
const MAX_RECEIVERS: usize = 1000;
const MAX_INVITATIONS: usize = 20;
/// As much as a login's name or group may have.
const MAX_RECEIVER_BYTES: usize = 1024;

impl Owner {
    pub(crate) fn make(&self, family: &str, name: &str) -> Result<Tag, OwnerError> {
        let share = self.policy.shares.iter().find(|share| share.name == family);
        let none = || {
            OwnerError::Mistake(format!(
                "the policy has no [share.{}]",
                family.escape_debug()
            ))
        };
        self.monitor
            .admit_maker(share.ok_or_else(none)?, &self.client)?;
        let (name, id) = (checked_name(name)?, hex::encode(rand::random::<[u8; 16]>()));
        let tag = Tag::filled(family.into(), &id);
        self.record(&tag, "made a document")?;
        let (own, made) = (self.clone(), tag.clone());
        self.store.write_owners(move |records| {
            records.set_name(&Label::secret(made.clone().into()), &name)?;
            own.enter(records, &made.to_string(), Right::Owner, &own.user)
        })?;
        Ok(tag)
    }

    pub(crate) fn rename(&self, tag: &Tag, name: &str) -> Result<(), OwnerError> {
        let (name, label) = (checked_name(name)?, Label::secret(tag.clone().into()));
        let words = ("renamed a document", "renamed it".to_owned());
        self.change(tag, words, move |_, records| {
            records.set_name(&label, &name)
        })
    }

    pub(crate) fn share(&self, tag: &Tag, to: Receiver, right: Right) -> Result<(), OwnerError> {
        self.monitor.admit_owner(tag, &self.client)?;
        let (to, text) = (self.as_logins_spell(to)?, tag.to_string());
        let act = format!("shared with {:?} as {}", to.to_string(), right.name());
        let what = format!("shared it with {to}, as {}", right.name());
        self.change(tag, (&act, what), move |own, records| {
            let offers = Offer::all_of(records, &text)?;
            let old = offers.iter().find(|offer| offer.to == to);
            if old.is_none() && offers.len() >= MAX_RECEIVERS {
                return mistake(format!(
                    "a document is shared with at most {MAX_RECEIVERS} users and groups"
                ));
            }
            let (id, by) = (
                old.map_or_else(rand::random, |old| old.id),
                own.user.clone(),
            );
            Offer {
                tag: text.clone(),
                to,
                right,
                by,
                id,
            }
            .save(records)?;
            match old.is_some_and(|old| old.right > right) {
                true => after_loss(records, &text),
                false => Ok(()),
            }
        })
    }

    pub(crate) fn unshare(&self, tag: &Tag, to: Receiver) -> Result<(), OwnerError> {
        self.monitor.admit_owner(tag, &self.client)?;
        // A removed account may still be on the list.
        let (to, text) = (
            self.as_logins_spell(to.clone()).unwrap_or(to),
            tag.to_string(),
        );
        let words = (
            &*format!("removed {:?}", to.to_string()),
            format!("removed {to}"),
        );
        self.change(tag, words, move |_, records| {
            match Offer::all_of(records, &text)?
                .iter()
                .find(|offer| offer.to == to)
            {
                Some(offer) => offer
                    .remove(records)
                    .and_then(|()| after_loss(records, &text)),
                None => mistake(format!("it is not shared with {to}")),
            }
        })
    }

    /// Returns the link's path.
    pub(crate) fn invite(&self, tag: &Tag, right: Right, days: &str) -> Result<String, OwnerError> {
        let days = (days.trim().parse::<f64>().ok())
            .filter(|days| *days > 0.0 && *days <= MAX_INVITATION_DAYS.into());
        let why = || {
            OwnerError::Mistake(format!(
                "an invitation lasts for up to {MAX_INVITATION_DAYS} days"
            ))
        };
        let (days, secret) = (
            days.ok_or_else(why)?,
            hex::encode(rand::random::<[u8; 16]>()),
        );
        let invitation = Invitation {
            tag: tag.to_string(),
            digest: digest(&secret),
            right,
            by: self.user.clone(),
            until: now() + (days * 86_400.0).ceil() as i64,
        };
        let what = format!("made an invitation to join as {}", right.name());
        self.change(tag, (&what.clone(), what), move |_, records| {
            let (open, ended): (Vec<_>, Vec<_>) = (Invitation::all_of(records, &invitation.tag)?
                .into_iter())
            .partition(Invitation::is_open);
            ended.iter().try_for_each(|ended| ended.remove(records))?;
            match open.len() < MAX_INVITATIONS {
                true => invitation.save(records),
                false => mistake(format!(
                    "a document has at most {MAX_INVITATIONS} open invitations"
                )),
            }
        })?;
        Ok(format!("{OWNERS_PAGE}/join/{tag}/{secret}"))
    }

    pub(crate) fn cancel_invitations(&self, tag: &Tag) -> Result<(), OwnerError> {
        let (text, what) = (tag.to_string(), "cancelled the invitations");
        self.change(tag, (what, what.to_owned()), move |_, records| {
            end_invitations(records, &text)
        })
    }

    pub(crate) fn join(&self, tag: &Tag, secret: String) -> Result<(), OwnerError> {
        self.invitation(tag, &secret)?;
        self.record(tag, "followed an invitation")?;
        let (own, tag) = (self.clone(), tag.clone());
        let has_joined = self.store.write_owners(move |records| {
            let text = tag.to_string();
            let Some(Invitation { right, by, .. }) = Invitation::find(records, &text, &secret)?
            else {
                return Ok(false);
            };
            if Offer::all_of(records, &text)?.len() >= MAX_RECEIVERS {
                return mistake("the document is shared with as many as it can be");
            }
            own.enter(records, &text, right, &by)?;
            own.note(
                records,
                tag.into(),
                format!("joined as {}, by an invitation", right.name()),
            )?;
            Ok(true)
        })?;
        has_joined.then_some(()).ok_or(OwnerError::NotYours)
    }

    pub(crate) fn accept(&self, tag: &Tag) -> Result<(), OwnerError> {
        self.answer(
            tag,
            "accepted a share",
            |own, records, offers, mut answer| {
                own.require_room(records)?;
                (answer.accepted, answer.declined) =
                    (offers.iter().map(|offer| offer.id).collect(), Vec::new());
                answer.save(records)
            },
        )
    }

    pub(crate) fn decline(&self, tag: &Tag) -> Result<(), OwnerError> {
        self.answer(
            tag,
            "declined a share",
            |_, records, mut offers, mut answer| {
                offers.retain(|offer| !answer.accepted.contains(&offer.id));
                answer.declined = offers.iter().map(|offer| offer.id).collect();
                answer.save(records)?;
                withdraw_direct(records, &offers)
            },
        )
    }

    pub(crate) fn leave(&self, tag: &Tag) -> Result<(), OwnerError> {
        self.answer(
            tag,
            "declined or gave up a share",
            |_, records, offers, mut answer| {
                let is_owners = |offer: &Offer| {
                    offer.right == Right::Owner && answer.accepted.contains(&offer.id)
                };
                let was_owner = offers.iter().any(is_owners);
                (answer.accepted, answer.declined) =
                    (Vec::new(), offers.iter().map(|offer| offer.id).collect());
                answer.save(records)?;
                withdraw_direct(records, &offers)?;
                match was_owner {
                    true => after_loss(records, &answer.tag),
                    false => Ok(()),
                }
            },
        )
    }

    /// The first step of deleting a document. The rest is to erase its tag, which ends the share of
    /// this last owner.
    pub(crate) fn close(&self, tag: &Tag) -> Result<(), OwnerError> {
        let text = tag.to_string();
        self.change(
            tag,
            ("deleted a document", "began to delete it".to_owned()),
            move |own, records| {
                (Offer::all_of(records, &text)?.iter())
                    .try_for_each(|offer| offer.remove(records))?;
                end_invitations(records, &text)?;
                own.grant(records, &text, Right::Owner, &own.user)
            },
        )
    }

    /// `give` has the offers of `tag` to this user, of which there is at least one.
    fn answer(
        &self,
        tag: &Tag,
        act: &str,
        give: impl FnOnce(&Self, &OwnerRecords<'_>, Vec<Offer>, Answer) -> Stored + Send + 'static,
    ) -> Result<(), OwnerError> {
        let (own, text) = (self.clone(), tag.to_string());
        if self
            .store
            .read_owners(|records| own.offers_of(records, &text))?
            .is_empty()
        {
            return Err(OwnerError::NotYours);
        }
        self.record(tag, act)?;
        Ok(self.store.write_owners(move |records| {
            let (offers, answer) = (
                own.offers_of(records, &text)?,
                Answer::of(records, &own.user, &text)?,
            );
            match offers.is_empty() {
                true => mistake("the share has just been taken back"),
                false => give(&own, records, offers, answer),
            }
        })?)
    }

    fn offers_of(&self, records: &OwnerRecords<'_>, tag: &str) -> Stored<Vec<Offer>> {
        let (mut offers, receivers) =
            (Offer::all_of(records, tag)?, Receiver::all_of(&self.client));
        offers.retain(|offer| receivers.contains(&offer.to));
        Ok(offers)
    }

    fn enter(&self, records: &OwnerRecords<'_>, tag: &str, right: Right, by: &str) -> Stored {
        self.require_room(records)
            .and_then(|()| self.grant(records, tag, right, by))
    }

    /// Gives this user an accepted share, of `right` or of a higher one that they had.
    fn grant(&self, records: &OwnerRecords<'_>, tag: &str, right: Right, by: &str) -> Stored {
        let (to, mut answer) = (
            Receiver::User(self.user.clone()),
            Answer::of(records, &self.user, tag)?,
        );
        let held = self.offers_of(records, tag)?.into_iter();
        let mut held = held.filter(|old| old.to == to && answer.accepted.contains(&old.id));
        if held.any(|old| old.right >= right) {
            return Ok(());
        }
        let offer = Offer {
            tag: tag.to_owned(),
            to,
            right,
            by: by.to_owned(),
            id: rand::random(),
        };
        answer.accepted.push(offer.id);
        offer.save(records).and_then(|()| answer.save(records))
    }

    fn require_room(&self, records: &OwnerRecords<'_>) -> Stored {
        match Shares::of(records, &self.client)?.accepted.len() < MAX_DOCUMENTS {
            true => Ok(()),
            false => mistake(format!(
                "a user has at most {MAX_DOCUMENTS} documents; delete or leave one"
            )),
        }
    }

    /// Whoever later signed up under a mistyped name would get the share.
    fn as_logins_spell(&self, to: Receiver) -> Result<Receiver, OwnerError> {
        let (Receiver::User(name) | Receiver::Group(name)) = &to;
        if name.len() > MAX_RECEIVER_BYTES {
            return Err(OwnerError::Mistake(format!(
                "a name has at most {MAX_RECEIVER_BYTES} bytes"
            )));
        }
        match (&to, self.policy.auth.as_ref().map(|auth| &auth.kind)) {
            (Receiver::User(name), Some(AuthKind::Accounts { .. })) => {
                let account =
                    Account::named(&self.store, name)?.filter(|account| !account.is_removed());
                let none = || OwnerError::Mistake(format!("there is no user {name:?}"));
                Ok(Receiver::User(account.ok_or_else(none)?.name))
            }
            _ => Ok(to),
        }
    }
}

/// The users who own `tag` in their own name. A group may be empty, so it does not count.
pub(crate) fn owners_of(records: &OwnerRecords<'_>, tag: &str) -> Stored<Vec<Receiver>> {
    let mut owners = Vec::new();
    for offer in Offer::all_of(records, tag)? {
        if offer.right == Right::Owner && offer.is_accepted(records)? {
            owners.push(offer.to);
        }
    }
    Ok(owners)
}

/// Somebody has lost a right. They must not get it back by a link, nor leave their consent behind.
pub(crate) fn after_loss(records: &OwnerRecords<'_>, tag: &str) -> Stored {
    if owners_of(records, tag)?.is_empty() {
        return mistake(
            "the document would have no owner; have another user accept it as an owner first, or delete it",
        );
    }
    let mut owning = Offer::all_of(records, tag)?;
    owning.retain(|offer| offer.right == Right::Owner);
    for consent in records.under::<Consent>(&["consent", tag])? {
        let accepted = Answer::of(records, &consent.by, tag)?.accepted;
        if !owning.iter().any(|offer| accepted.contains(&offer.id)) {
            consent.remove(records)?;
        }
    }
    end_invitations(records, tag)
}

fn end_invitations(records: &OwnerRecords<'_>, tag: &str) -> Stored {
    (Invitation::all_of(records, tag)?.iter()).try_for_each(|invitation| invitation.remove(records))
}

fn checked_name(name: &str) -> Result<String, OwnerError> {
    let name = name.trim();
    match (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control) {
        true => Ok(name.to_owned()),
        false => Err(OwnerError::Mistake(format!(
            "a name is one line of 1 to {MAX_NAME_CHARS} characters"
        ))),
    }
}

/// An offer to a group stays, for its other members.
fn withdraw_direct(records: &OwnerRecords<'_>, offers: &[Offer]) -> Stored {
    let mut direct = offers
        .iter()
        .filter(|offer| matches!(offer.to, Receiver::User(_)));
    direct.try_for_each(|offer| offer.remove(records))
}
