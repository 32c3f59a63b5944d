//! Records of what owners decide, and denials that only an owner can lift.

use difc_label::Tag;
use difc_policy::{Network, OWNERS_PAGE};

use super::{Kind, LabelState, Location, Record, Route, SERVER, TagSet, denial, turned_away};

const READERS_RULE: u8 = 17;
const OWNERS_RULE: u8 = 18;

pub(crate) fn only_reads(guest: &LabelState, place: &Location) -> Record {
    let record = denial(guest, format!("may not change {place}"));
    match guest.cause.is_overview {
        true => record
            .because(READERS_RULE, "its route has `{auth.readable}`, a label that changes as its user joins and leaves")
            .fix("write from the route of one user, team or document"),
        false => as_reader(record),
    }
}

pub(crate) fn reader_turned_away(route: &Route) -> Record {
    as_reader(turned_away(route))
}

pub(crate) fn not_shared(route: &Route, share: &Location) -> Record {
    turned_away(route)
        .because(
            1,
            format!("the client has no share of that member of {share}, if there is one"),
        )
        .fix(format!(
            "have an owner share it, and the client accept that, at {OWNERS_PAGE}"
        ))
}

pub(crate) fn not_owned(tags: TagSet) -> Record {
    Record::new(Kind::Refusal, SERVER, "refused what only an owner may do")
        .because(OWNERS_RULE, "the client does not own")
        .fix("have an owner do it. A tag's owners are those whose `owns` has it, or who own the document")
        .tags(tags)
}

pub(crate) fn may_not_make(share: &Location) -> Record {
    Record::new(
        Kind::Refusal,
        SERVER,
        format!("refused to make a member of {share}"),
    )
    .because(2, "the client is in none of its `roles`")
}

pub(crate) fn no_consent(guest: &LabelState, network: &Network, tags: TagSet) -> Record {
    let name = &network.name;
    denial(guest, format!("may not send to {}", network.location))
        .because(
            OWNERS_RULE,
            "the peer needs consent, and no owner has agreed for",
        )
        .fix(format!(
            "have an owner agree, at {OWNERS_PAGE}/consent/{name}"
        ))
        .tags(tags)
}

pub(crate) fn released_form(route: &Route, user: &str, tags: TagSet) -> Record {
    Record::new(
        Kind::Release,
        SERVER,
        format!("let a form go to {}", route.title()),
    )
    .because(
        OWNERS_RULE,
        format!("{user:?} saw it and agreed, as the owner of"),
    )
    .tags(tags)
}

pub(crate) fn by_owner(user: &str, tag: &Tag, act: &str) -> Record {
    Record::new(Kind::Release, SERVER, "carried out a user's decision")
        .because(OWNERS_RULE, format!("{user:?} {act}, for"))
        .tags(tag.clone().into())
}

fn as_reader(record: Record) -> Record {
    record
        .because(
            READERS_RULE,
            "its user may only read a document in its label",
        )
        .fix(format!(
            "have an owner make the user a writer, at {OWNERS_PAGE}"
        ))
}
