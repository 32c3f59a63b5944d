//! Denials and records that turn on a ceiling, a flow between labels, or a privilege.

use difc_label::{Label, Privileges, TagSet};
use difc_monitor::{LabelState, MAX_GAINED_TAGS, Object, Who};
use difc_policy::{Bindings, Grant, Placeholder, Tags};

use super::remedies::{
    self, acting_lower, granting, instead_of_granting, is_plain, lacking_integrity, naming,
};
use super::{Advice, Audience, PolicyChange, denial, edit, locate};
use crate::record::{Kind, Record};

pub(crate) fn above_ceiling(subject: &LabelState, summary: String, label: &Label) -> Record {
    let record = denial(subject, summary);
    let tags = label.secrecy().without(subject.ceiling.secrecy());
    let lost = subject.ceiling.integrity().without(label.integrity());
    if let Who::Client(audience @ (Audience::PartOfPage | Audience::SentPage)) =
        subject.receiver.who
        && tags.is_subset(&subject.privileges.clearance)
    {
        return super::settled(record, audience).tags(tags.union(&lost));
    }
    if tags.is_empty() {
        return below_floor(subject, record, lost);
    }
    let uncleared = tags.without(&subject.privileges.clearance);
    let unaccepted =
        (tags.without(subject.receiver.accepts.secrecy())).without(&subject.releasable());
    let record = if subject.has_fixed_label() {
        let fits = is_plain(&tags) && unaccepted.is_empty() && lost.is_empty() && !subject.is_init;
        let raising = fits.then(|| raising_singleton(subject, &tags));
        (record.because(10, "a singleton's label is fixed, and lacks"))
            .fix(Advice::from("leave that to a domain that is not a singleton").or(raising))
    } else if matches!(subject.receiver.who, Who::Parent) {
        (record.because(
            13,
            "a child's ceiling is the label that it started with, which lacks",
        ))
        .fix(format!("start the child with {tags} in its label"))
    } else if uncleared.is_empty() && unaccepted.is_empty() {
        record.because(12, "the value's label lacks")
    } else {
        let fix = raising_ceiling(subject, &uncleared, &unaccepted, &lost);
        match uncleared.is_empty() {
            true => record.because(
                6,
                format!("{} that it must answer does not accept", receiver(subject)),
            ),
            false => record.because(3, "it has no clearance for"),
        }
        .fix(fix)
    };
    record.tags(tags)
}

/// `from` does not flow to `to`, which is the label of `object`.
pub(super) fn flow_down(
    subject: &LabelState,
    summary: String,
    rule: u8,
    object: &Object<dyn Grant>,
    from: &Label,
    to: &Label,
) -> Record {
    let (policy, grant) = (&*subject.policy, object.grant());
    let record = denial(subject, summary);
    let tags = from.secrecy().without(to.secrecy());
    let lacking = to.integrity().without(from.integrity());
    if tags.is_empty() {
        let record = record.because(rule, "it takes only data with the integrity");
        return lacking_integrity(subject, record, lacking);
    }
    let is_its_label =
        |written: &&Tags| written.as_label(subject.bindings()).as_ref() == Some(to.secrecy());
    // A writer rises to the label, and a sender does not.
    let fits =
        lacking.is_empty() && (rule != 8 || to.secrecy().is_subset(subject.ceiling.secrecy()));
    let relabelling = grant
        .secrecy()
        .filter(is_its_label)
        .filter(|_| fits)
        .map(|written| {
            let line =
                written.line_with("secrecy", &tags, &naming(policy, &tags, subject.bindings()));
            edit(policy, grant.location(), &line)
                .only_if("nothing with a lower label needs to read it")
        });
    let fix = match tags.intersection(subject.start.secrecy()).is_empty() {
        true => acting_lower(subject, &tags, "do that"),
        false => {
            "have the guest use a place with its own label, such as a bucket with no `secrecy`"
                .into()
        }
    };
    (record.because(rule, "that label lacks"))
        .fix(fix.or(relabelling))
        .tags(tags)
}

pub(crate) fn reply_kept(subject: &LabelState, shown: &Label) -> Record {
    let (record, accepts) = (denial(subject, "may not reply"), &subject.receiver.accepts);
    let tags = shown.secrecy().without(accepts.secrecy());
    if tags.is_empty() {
        return record
            .because(6, format!("{} must keep the integrity", receiver(subject)))
            .fix("have the guest endorse before it replies")
            .tags(shown.tags_in_the_way(accepts));
    }
    let fix = match subject.receiver.who {
        Who::Parent => "have the child declassify before it returns".into(),
        _ => Advice::from("have the guest declassify before it replies").or(granting(
            subject,
            "declassify_replies",
            &tags,
        )),
    };
    record
        .because(6, format!("{} does not accept", receiver(subject)))
        .fix(fix)
        .tags(tags)
}

pub(crate) fn release(subject: &LabelState, tags: TagSet) -> Record {
    let whom = match subject.receiver.who {
        Who::Client(_) => "a client",
        Who::Caller => "a caller",
        _ => receiver(subject),
    };
    let (summary, reason) = match tags.is_subset(&subject.declassify_replies) {
        true => (
            format!("answers {whom} with labelled data"),
            "`declassify_replies` releases",
        ),
        false if tags.is_subset(&subject.releasable()) => (
            format!("lets {whom} see how a request ends"),
            "`declassify` releases",
        ),
        false => (
            format!("lets {whom} see how a request ends"),
            "`endorse` vouches for",
        ),
    };
    used(subject, summary).because(7, reason).tags(tags)
}

pub(crate) fn exercised(subject: &LabelState, attempt: &str, used_ones: &Privileges) -> Record {
    let keys = used_ones
        .sets()
        .into_iter()
        .filter(|(_, tags)| !tags.is_empty());
    let keys: Vec<_> = keys.map(|(key, _)| format!("`{key}`")).collect();
    used(subject, format!("used its privilege to {attempt}"))
        .because(7, format!("it holds {} for", keys.join(" and ")))
        .tags(used_ones.tags())
}

pub(crate) fn endorsed_input(subject: &LabelState, source: &str, tags: TagSet) -> Record {
    used(
        subject,
        format!("keeps its integrity on taking in {source}"),
    )
    .because(7, "`endorse_inputs` vouches for")
    .tags(tags)
}

pub(crate) fn unprivileged(subject: &LabelState, attempt: &str, lacking: &Privileges) -> Record {
    let sets = lacking.sets().into_iter();
    let lacking: Vec<_> = sets.filter(|(_, tags)| !tags.is_empty()).collect();
    let (key, first_tags) =
        (lacking.first()).map_or_else(Default::default, |(key, tags)| (*key, (*tags).clone()));
    // A guest can spell a secret in a member's name, and the record looks for that only in the first
    // privilege's tags.
    let is_fit_to_show = |own: &str, tags| own == key || is_plain(tags);
    let all = (lacking.iter()).try_fold(PolicyChange::none(), |all, (own, tags)| {
        let more = granting(subject, own, tags).filter(|_| is_fit_to_show(own, tags));
        Some(all.and(more?))
    });
    let mut keys = lacking.iter().map(|(key, _)| *key);
    let most_trusted = keys.find(|key| ["declassify", "endorse"].contains(key));
    denial(subject, format!("may not {attempt}"))
        .because(7, format!("it has no `{key}` for"))
        .fix(instead_of_granting(subject, most_trusted.unwrap_or(key)).or(all))
        .tags(first_tags)
}

pub(crate) fn fixed_label(subject: &LabelState, wanted: &Label) -> Record {
    let tags = wanted
        .tags_in_the_way(&subject.label)
        .union(&subject.label.tags_in_the_way(wanted));
    denial(subject, "may not change its label")
        .because(10, "a singleton's label is fixed, and that one differs by")
        .fix("have the guest label one handle or message instead".to_owned())
        .tags(tags)
}

pub(crate) fn too_many_privileges(subject: &LabelState) -> Record {
    denial(subject, "may not gain more privileges")
        .because(
            15,
            format!("an instance may gain them over at most {MAX_GAINED_TAGS} tags"),
        )
        .fix("have the guest `forget` those that it no longer needs".to_owned())
}

pub(crate) fn during_init(subject: &LabelState, attempt: &str) -> Record {
    denial(subject, format!("may not {attempt}"))
        .because(11, "`init` runs once for everyone, on its own")
}

fn below_floor(subject: &LabelState, record: Record, tags: TagSet) -> Record {
    let undemoted = tags.without(&subject.privileges.demote);
    let record = match undemoted.is_empty() {
        _ if subject.has_fixed_label() => {
            record.because(10, "a singleton's label is fixed, and has the integrity")
        }
        true => record.because(
            6,
            format!(
                "{} that it must answer must keep the integrity",
                receiver(subject)
            ),
        ),
        false => record
            .because(3, "it has no `demote` for")
            .fix(instead_of_granting(subject, "demote").or(demoting(subject, &tags))),
    };
    record.tags(tags)
}

fn used(subject: &LabelState, summary: String) -> Record {
    let mut record = Record::new(Kind::Release, &subject.domain.name, summary);
    record.receiver = (subject.bindings().get(&Placeholder::User)).map(|user| user.to_string());
    record.labelled(&subject.label)
}

fn receiver(subject: &LabelState) -> &'static str {
    match subject.receiver.who {
        Who::Client(Audience::OtherSite) => "the client or the other site",
        Who::Client(_) => "the client",
        Who::Program if subject.policy.is_narrowed => "the terminal",
        Who::Program => "the embedding program",
        Who::Agent => "the agent",
        Who::Caller => "the caller",
        Who::Parent => "the parent",
        Who::Nobody => "the host",
    }
}

/// The guest has no clearance for `uncleared`, its receiver does not take `unaccepted`, and it would
/// lose the integrity `lost`.
fn raising_ceiling(
    subject: &LabelState,
    uncleared: &TagSet,
    unaccepted: &TagSet,
    lost: &TagSet,
) -> Advice {
    let (policy, client) = (&*subject.policy, subject.bindings());
    let (words, accepting): (Advice, _) = match subject.receiver.who {
        _ if subject.is_init => return instead_of_granting(subject, "clearance"),
        _ if unaccepted.is_empty() => (Advice::default(), Some(PolicyChange::none())),
        Who::Client(Audience::PartOfPage | Audience::SentPage) => {
            return format!("give the page's route {unaccepted} in its `secrecy`").into();
        }
        Who::Client(Audience::OtherSite) => {
            let words = format!(
                "if you trust the site with {unaccepted}, add that to `accepts` in its [origin] table, and ask as a client that accepts it"
            );
            (words.into(), None)
        }
        Who::Client(_) => match remedies::accepting_own(policy, unaccepted, client) {
            Some(change) => (Advice::default(), Some(change)),
            None => {
                let releasing = "have the guest call a small domain that reads it and releases only the answer, with `declassify_replies`";
                let mut words = Advice::from(releasing);
                // A client that accepts the tags would be refused next, for the clearance.
                if uncleared.is_empty() {
                    words = words.or(remedies::for_client(policy, unaccepted, client));
                } else {
                    let domain = locate(policy, &subject.domain.location);
                    words = words.or(format!(
                        "add it to `clearance` in {domain}, and ask as a client that accepts it"
                    ));
                }
                (words, None)
            }
        },
        Who::Agent => {
            let clearance = if uncleared.is_empty() {
                ""
            } else {
                " and to the domain's `clearance`"
            };
            let words = format!(
                "add {unaccepted} to `accepts` in [mcp]{clearance}, if the agent's user and its model's provider may see all of it"
            );
            (words.into(), None)
        }
        Who::Program if policy.is_narrowed && uncleared.is_empty() => (
            format!("run it with{}", remedies::showing(unaccepted)).into(),
            None,
        ),
        Who::Program => {
            let clearance = if uncleared.is_empty() {
                ""
            } else {
                " and to the domain's `clearance`"
            };
            let words = format!(
                "add {unaccepted} to the call's `accepts`{clearance}, if whoever gets the result may see all of it"
            );
            (words.into(), None)
        }
        Who::Caller | Who::Parent | Who::Nobody => (
            format!("call it from a domain that may rise to {unaccepted}").into(),
            granting(subject, "declassify_replies", unaccepted),
        ),
    };
    let changes = [
        granting(subject, "clearance", uncleared),
        demoting(subject, lost),
        accepting,
    ];
    words.or(changes
        .into_iter()
        .try_fold(PolicyChange::none(), |all, more| Some(all.and(more?))))
}

/// None if the receiver needs some of `lost`, which no `demote` changes.
fn demoting(subject: &LabelState, lost: &TagSet) -> Option<PolicyChange> {
    let owed = subject
        .receiver
        .accepts
        .integrity()
        .without(&subject.privileges.endorse);
    granting(subject, "demote", &lost.without(&subject.privileges.demote))
        .filter(|_| lost.intersection(&owed).is_empty())
}

fn raising_singleton(subject: &LabelState, tags: &TagSet) -> PolicyChange {
    let domain = &subject.domain;
    let line = domain
        .secrecy
        .line_with("secrecy", tags, &Bindings::default());
    edit(&subject.policy, &domain.location, &line).only_if(format!(
        "all of its clients accept {tags}, and all that it writes may have it"
    ))
}
