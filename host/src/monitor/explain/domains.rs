//! Denials between domains: calls, children, mailboxes, and the embedding program.

use std::sync::Arc;

use super::labels::{above_ceiling, flow_down, in_the_way};
use super::remedies::{accepting_peer, acting_lower, naming_it};
use super::{denial, edit, instance_per_label, locate};
use crate::label::{Label, TagSet};
use crate::monitor::admission::Unfit;
use crate::monitor::audit::{Kind, Record};
use crate::monitor::calls::MAX_DEPTH;
use crate::monitor::grant::Grant;
use crate::monitor::object::Object;
use crate::monitor::subject::Subject;
use crate::policy::{Domain, Function, Mailbox, Neighbour, Policy, toml_list};

pub(in crate::monitor) fn no_neighbour(
    subject: &Subject,
    key: &str,
    granted: &[Neighbour],
    name: &str,
) -> Record {
    let (policy, granted) = (
        &subject.monitor.policy,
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
    let parent = locate(policy, &subject.domain.site);
    denial(subject, "may not start a domain")
        .because(2, "no grant names it")
        .fix(format!(
            "if its component exports `difc:host/region`, add it to `spawns` in {parent}"
        ))
        .with_text(name)
}

pub(in crate::monitor) fn no_mailbox(
    subject: &Subject,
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

pub(in crate::monitor) fn too_deep(subject: &Subject, attempt: &str) -> Record {
    denial(subject, format!("may not {attempt}")).because(
        15,
        format!("calls and children nest at most {MAX_DEPTH} deep"),
    )
}

pub(in crate::monitor) fn label_too_large(subject: &Subject, attempt: String) -> Record {
    let most = crate::monitor::subject::MAX_LABEL_BYTES >> 20;
    denial(subject, attempt).because(15, format!("a label's tags may take at most {most} MiB"))
}

pub(in crate::monitor) fn call_above_singleton(
    subject: &Subject,
    callee: &Domain,
    tags: TagSet,
) -> Record {
    denial(subject, format!("may not call {}", callee.site))
        .because(
            10,
            "a singleton's label is fixed, and the caller's differs by",
        )
        .fix(instance_per_label(&subject.monitor.policy, callee))
        .tags(tags)
}

/// The caller would have to rise to `label`.
pub(in crate::monitor) fn unanswerable_call(
    subject: &Subject,
    callee: &Domain,
    label: &Label,
) -> Record {
    let summary = format!("may not call {}", callee.site);
    if !subject.label.join(label).flows_to(&subject.ceiling) {
        return above_ceiling(subject, summary, label);
    }
    denial(subject, summary)
        .because(6, "a callee gets a tag that its caller may release only once the caller holds it, and it lacks")
        .fix("have the guest raise its label, or read such data, before the call".to_owned())
        .tags(label.secrecy().without(subject.label.secrecy()))
}

pub(in crate::monitor) fn cut_call(subject: &Subject) -> Record {
    denial(subject, "may not finish a request to another domain")
        .because(5, "its label rose above the callee's, to")
        .fix("have the guest finish the request's body before it reads".to_owned())
        .tags(subject.label.secrecy().clone())
}

pub(in crate::monitor) fn below_own_label(
    subject: &Subject,
    domain: &Domain,
    own: &Label,
    label: &Label,
) -> Record {
    denial(
        subject,
        format!("may not start {} with that label", domain.site),
    )
    .because(13, "the domain's own label differs from it by")
    .tags(in_the_way(own, label))
}

pub(in crate::monitor) fn function_refuses(
    subject: &Subject,
    function: &Function,
    tags: TagSet,
) -> Record {
    let set = |line: &str| edit(&subject.monitor.policy, &function.site, line);
    let accepting = accepting_peer(
        subject,
        [&function.accepts, &function.response_secrecy],
        &tags,
        set,
    );
    denial(subject, format!("may not call {}", function.site))
        .because(1, "the function does not accept")
        .fix(acting_lower(subject, &tags, "call it").or(accepting))
        .tags(tags)
}

pub(in crate::monitor) fn send_down(
    subject: &Subject,
    mailbox: &Object<impl Grant>,
    message: &Label,
) -> Record {
    let summary = format!("may not send to {}", mailbox.grant().site());
    flow_down(subject, summary, 4, mailbox, message, &mailbox.label())
}

pub(in crate::monitor) fn dropped(subject: &Subject, queue: &str) -> Record {
    denial(subject, format!("lost a message to {queue}"))
        .because(9, "it is full, and the sender may not be told")
}

pub(in crate::monitor) fn program_refused(
    policy: &Policy,
    domain: &Domain,
    unfit: Unfit,
    accepts: &TagSet,
) -> Record {
    let record = Record::new(
        Kind::Refusal,
        &domain.name,
        "turned away a call from the embedding program",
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
            .tags(tags),
        Unfit::Unanswerable(label) => {
            let tags = label.secrecy().without(accepts);
            let fix = format!(
                "add {tags} to the call's `accepts`, if whoever gets the result may see all of it"
            );
            record
                .because(6, "the call does not accept")
                .fix(fix)
                .tags(tags)
        }
    }
}

fn ungranted<'a>(
    subject: &Subject,
    summary: &str,
    key: &str,
    granted: impl Iterator<Item = &'a str>,
    name: &'a str,
) -> Record {
    let line = format!("{key} = {}", toml_list(granted.chain([name])));
    denial(subject, summary)
        .because(2, "no grant names it")
        .fix(naming_it(subject, key, &subject.domain.site))
        .with_text(name)
        .fix_from_text(edit(&subject.monitor.policy, &subject.domain.site, &line))
}
