//! Denials between domains: calls, children, mailboxes, and the embedding program.

use std::sync::Arc;

use difc_label::{Label, TagSet};
use difc_monitor::{LabelState, MAX_DEPTH, Object, Unfit};
use difc_policy::{Domain, DomainRef, Function, Grant, Mailbox, Policy, toml_list};

use super::labels::{above_ceiling, flow_down};
use super::remedies::{accepting_peer, acting_lower, naming_it};
use super::{denial, edit, instance_per_label, locate};
use crate::record::{Kind, Record};

pub(crate) fn no_domain(
    subject: &LabelState,
    key: &str,
    granted: &[DomainRef],
    name: &str,
) -> Record {
    let (policy, granted) = (
        &subject.policy,
        granted.iter().map(|other| other.name.as_str()),
    );
    if key == "calls" {
        // A URL spells it in lower case.
        let callee = policy
            .domains
            .iter()
            .find(|own| own.name.eq_ignore_ascii_case(name));
        let name = callee.map_or(name, |callee| &callee.name);
        return ungranted(subject, "may not call a domain", key, granted, name);
    }
    // Whether `check` takes the edit depends on the child's component, which a trial does not load.
    let parent = locate(policy, &subject.domain.location);
    denial(subject, "may not start a domain")
        .because(2, "no grant names it")
        .fix(format!(
            "if its component exports `difc:host/region`, add it to `spawns` in {parent}"
        ))
        .with_text(name)
}

pub(crate) fn no_mailbox(
    subject: &LabelState,
    key: &str,
    granted: &[Arc<Mailbox>],
    name: &str,
) -> Record {
    let summary = if key == "sends" {
        "may not send to a mailbox"
    } else {
        "may not receive from a mailbox"
    };
    ungranted(
        subject,
        summary,
        key,
        granted.iter().map(|mailbox| mailbox.name.as_str()),
        name,
    )
}

pub(crate) fn not_offered(subject: &LabelState) -> Record {
    denial(subject, "may not call an import")
        .because(15, "this host does not offer its interface")
        .fix("have the guest use an interface that the host offers".to_owned())
}

pub(crate) fn too_deep(subject: &LabelState, attempt: &str) -> Record {
    denial(subject, format!("may not {attempt}")).because(
        15,
        format!("calls and children nest at most {MAX_DEPTH} deep"),
    )
}

pub(crate) fn label_too_large(subject: &LabelState, attempt: String) -> Record {
    let most = difc_monitor::MAX_LABEL_BYTES >> 20;
    denial(subject, attempt).because(15, format!("a label's tags may take at most {most} MiB"))
}

pub(crate) fn call_above_singleton(subject: &LabelState, callee: &Domain, tags: TagSet) -> Record {
    denial(subject, format!("may not call {}", callee.location))
        .because(
            10,
            "a singleton's label is fixed, and the caller's differs by",
        )
        .fix(instance_per_label(&subject.policy, callee))
        .tags(tags)
}

/// The caller would have to rise to `label`.
pub(crate) fn unanswerable_call(subject: &LabelState, callee: &Domain, label: &Label) -> Record {
    let summary = format!("may not call {}", callee.location);
    if !subject.label.join(label).flows_to(&subject.ceiling) {
        return above_ceiling(subject, summary, label);
    }
    denial(subject, summary)
        .because(6, "a callee gets a tag that its caller may release only once the caller holds it, and it lacks")
        .fix("have the guest raise its label, or read such data, before the call".to_owned())
        .tags(label.secrecy().without(subject.label.secrecy()))
}

pub(crate) fn cut_call(subject: &LabelState) -> Record {
    denial(subject, "may not finish a request to another domain")
        .because(5, "its label rose above the callee's, to")
        .fix("have the guest finish the request's body before it reads".to_owned())
        .tags(subject.label.secrecy().clone())
}

pub(crate) fn below_own_label(
    subject: &LabelState,
    domain: &Domain,
    own: &Label,
    label: &Label,
) -> Record {
    denial(
        subject,
        format!("may not start {} with that label", domain.location),
    )
    .because(13, "the domain's own label differs from it by")
    .tags(own.tags_in_the_way(label))
}

pub(crate) fn function_refuses(subject: &LabelState, function: &Function) -> Record {
    let accepts = function.accepts.as_allowance(subject.bindings());
    let tags = subject.label.secrecy().without(&accepts);
    if tags.is_empty() {
        let record = denial(subject, format!("may not call {}", function.location));
        let record = record.because(1, "the function requires the integrity");
        let lacking = subject.lacking(&function.requires, &subject.label);
        return super::remedies::lacking_integrity(subject, record, lacking);
    }
    let set = |line: &str| edit(&subject.policy, &function.location, line);
    let accepting = accepting_peer(
        subject,
        [&function.accepts, &function.response_secrecy],
        &tags,
        set,
    );
    denial(subject, format!("may not call {}", function.location))
        .because(1, "the function does not accept")
        .fix(acting_lower(subject, &tags, "call it").or(accepting))
        .tags(tags)
}

pub(crate) fn send_down(
    subject: &LabelState,
    mailbox: &Object<dyn Grant>,
    message: &Label,
) -> Record {
    let summary = format!("may not send to {}", mailbox.grant().location());
    flow_down(subject, summary, 4, mailbox, message, &mailbox.label())
}

pub(crate) fn dropped(subject: &LabelState, queue: &str) -> Record {
    denial(subject, format!("lost a message to {queue}"))
        .because(9, "it is full, and the sender may not be told")
}

pub(crate) fn program_refused(
    policy: &Policy,
    domain: &Domain,
    unfit: &Unfit,
    accepts: &TagSet,
) -> Record {
    let record = Record::new(
        Kind::Refusal,
        &domain.name,
        match policy.is_narrowed {
            true => "turned the call away",
            false => "turned away a call from the embedding program",
        },
    );
    match unfit {
        Unfit::NoValue(placeholder) => {
            record.because(15, format!("the call gives no value for `{placeholder}`"))
        }
        Unfit::AboveSingleton(tags) => record
            .because(
                10,
                "a singleton's label is fixed, and the call's differs by",
            )
            .fix(instance_per_label(policy, domain))
            .tags(tags.clone()),
        Unfit::Unanswerable(label) => {
            let tags = label.secrecy().without(accepts);
            let fix = match policy.is_narrowed {
                true => format!("run it with{}", super::remedies::showing(&tags)),
                false => format!(
                    "add {tags} to the call's `accepts`, if whoever gets the result may see all of it"
                ),
            };
            record
                .because(6, "the call does not accept")
                .fix(fix)
                .tags(tags)
        }
    }
}

fn ungranted<'a>(
    subject: &LabelState,
    summary: &str,
    key: &str,
    granted: impl Iterator<Item = &'a str>,
    name: &'a str,
) -> Record {
    let line = format!("{key} = {}", toml_list(granted.chain([name])));
    denial(subject, summary)
        .because(2, "no grant names it")
        .fix(naming_it(subject, key, &subject.domain.location))
        .with_text(name)
        .fix_from_text(edit(&subject.policy, &subject.domain.location, &line))
}
