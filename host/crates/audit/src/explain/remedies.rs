//! The remedies that several denials share. An edit here allows the flow, and gives nobody a tag
//! that is not theirs. Where no edit can do both, there are only words.

use difc_label::{Member, Tag, TagSet};
use difc_monitor::{LabelState, Who};
use difc_policy::{Bindings, Location, Placeholder, Policy, Tags};

use super::{Advice, PolicyChange, Record, edit, locate};

/// For a guest that holds `tags`, and may not `act` with them.
pub(super) fn acting_lower(subject: &LabelState, tags: &TagSet, act: &str) -> Advice {
    match tags.intersection(subject.start.secrecy()) {
        given if given.is_empty() => format!("have the guest {act} before it reads {tags}"),
        given => format!(
            "have the guest {act} in a request that does not start with {}",
            given.families()
        ),
    }
    .into()
}

/// Completes the `record` of a guest that needs the integrity `lacking`.
pub(super) fn lacking_integrity(subject: &LabelState, record: Record, lacking: TagSet) -> Record {
    let first = match lacking.is_subset(subject.start.integrity()) {
        true => format!("have the guest do that before it reads what lacks {lacking}"),
        false => {
            format!("start the guest from a route or a caller that has the integrity {lacking}")
        }
    };
    let endorsing = "have a domain that is small enough to read check the data, and endorse it";
    record.fix(Advice::from(first).or(endorsing)).tags(lacking)
}

/// For a client that may not be sent `tags`. Any client can bring this denial about, so the only edit
/// is one that gives each client what is its own.
pub(super) fn for_client(policy: &Policy, tags: &TagSet, client: &Bindings) -> Advice {
    let accepting_roles: Vec<_> = (policy.roles.iter())
        .filter(|role| tags.is_subset(&role.accepts.as_allowance(client)))
        .map(|role| role.location.to_string())
        .collect();
    let as_member = (!accepting_roles.is_empty())
        .then(|| format!("ask as a member of {}", accepting_roles.join(" or ")));
    let other_way: Advice = if let Some(change) = accepting_own(policy, tags, client) {
        change.into()
    } else if let Some(group) = tags.iter().find_map(|tag| group_for(policy, tag)) {
        format!("if the user is meant to see all of {tags}, put them in the group `{group}`").into()
    } else if !is_plain(tags) {
        "have the owner share just that part, under a tag of its own such as a team's".into()
    } else if as_member.is_none() {
        format!("if some people are meant to see all of {tags}, give them a role that accepts it")
            .into()
    } else {
        Advice::default()
    };
    let is_anonymous = client.get(&Placeholder::User).is_none();
    Advice::from((is_anonymous && as_member.is_none()).then_some("log in"))
        .or(as_member)
        .or(other_way)
}

/// The edit with which the client accepts `tags`, if all of them are named after it.
pub(super) fn accepting_own(
    policy: &Policy,
    tags: &TagSet,
    client: &Bindings,
) -> Option<PolicyChange> {
    let are_all = |names: &Bindings| tags.iter().all(|tag| is_named(tag, names));
    let of_connection = naming_by(policy, tags, client, |name| {
        *name == Placeholder::Connection
    });
    let of_login = naming_by(policy, tags, client, |name| {
        matches!(name, Placeholder::User | Placeholder::Claim(_))
    });
    let (location, line) = match &policy.auth {
        _ if are_all(&of_connection) => {
            let accepts = &policy.settings.anonymous_accepts;
            (
                &policy.settings.server,
                accepts.line_with("accepts", tags, &of_connection),
            )
        }
        Some(auth) if are_all(&of_login) => (
            &auth.location,
            auth.accepts.line_with("accepts", tags, &of_login),
        ),
        _ => return None,
    };
    Some(
        edit(policy, location, &line)
            .only_if("each client may see all that is labelled as its own"),
    )
}

/// The edit with which a network or a function takes `tags`.
pub(super) fn accepting_peer(
    subject: &LabelState,
    [accepts, response_secrecy]: [&Tags; 2],
    tags: &TagSet,
    set: impl Fn(&str) -> PolicyChange,
) -> PolicyChange {
    if tags.is_empty() {
        return PolicyChange::none();
    }
    let names = naming(&subject.policy, tags, subject.bindings());
    let change = general_or_spelt(&names, |names| {
        let accepting = set(&accepts.line_with("accepts", tags, names));
        // It could repeat to one user what another sent. The guest has these, so it will not rise.
        let of_many: TagSet = (tags
            .iter()
            .filter(|tag| tag.is_family() || is_named(tag, names)))
        .cloned()
        .collect();
        match of_many.without(&response_secrecy.as_allowance(subject.bindings())) {
            lacking if lacking.is_empty() => accepting,
            lacking => accepting.and(set(&response_secrecy.line_with(
                "response_secrecy",
                &lacking,
                names,
            ))),
        }
    });
    change.only_if(format!(
        "you trust the peer with all of {}",
        tags.families()
    ))
}

/// The edit that gives the subject's domain the privilege `key` over `tags`, if that is safe to offer.
/// Nobody is offered `endorse`, since a guest that needs it has input that nobody vouches for, nor
/// leave to release what belongs to users.
pub(super) fn granting(subject: &LabelState, key: &str, tags: &TagSet) -> Option<PolicyChange> {
    let (policy, domain) = (&*subject.policy, &*subject.domain);
    let (written, needs_trust) = match key {
        _ if tags.is_empty() => return Some(PolicyChange::none()),
        _ if tags.is_everything() => return None,
        // These have none of their domain's privileges.
        _ if subject.is_init || matches!(subject.receiver.who, Who::Parent) => return None,
        "clearance" => (&domain.clearance, false),
        "demote" => (&domain.demote, false),
        "declassify" if is_plain(tags) => (&domain.declassify, true),
        "declassify_replies" if is_plain(tags) => (&domain.declassify_replies, true),
        _ => return None,
    };
    // The guest has given it up.
    if tags.is_subset(&written.as_allowance(subject.bindings())) {
        return None;
    }
    let change = general_or_spelt(&naming(policy, tags, subject.bindings()), |names| {
        edit(
            policy,
            &domain.location,
            &written.line_with(key, tags, names),
        )
    });
    Some(match needs_trust {
        true => change.only_if(format!("you trust this component with all of {tags}")),
        false => change,
    })
}

/// What to do where `granting` has no edit, or before making it.
pub(super) fn instead_of_granting(subject: &LabelState, key: &str) -> Advice {
    match key {
        _ if subject.is_init => {
            "have the guest do that after `init`, which has no privileges".into()
        }
        _ if matches!(subject.receiver.who, Who::Parent) => {
            format!("have its parent pass it `{key}`").into()
        }
        "clearance" | "demote" => Advice::default(),
        _ => format!(
            "leave that to a domain that is small enough to read, and give `{key}` to it alone"
        )
        .into(),
    }
}

/// For a name that the guest chose, and that the reader may not be shown.
pub(super) fn naming_it(subject: &LabelState, key: &str, table: &Location) -> Advice {
    let table = locate(&subject.policy, table);
    format!(
        "add it to `{key}` in {table}; {}",
        where_it_is_named(subject)
    )
    .into()
}

pub(super) fn where_it_is_named(subject: &LabelState) -> String {
    let flags = showing(&subject.label.secrecy().families());
    format!("`difc-host audit POLICY{flags}` names it")
}

/// The options that show `tags`, each after a space.
pub(super) fn showing(tags: &TagSet) -> String {
    tags.texts().map(|tag| format!(" --show '{tag}'")).collect()
}

/// The values through which the policy names `tags`, so that an edit can say `user:{auth.user}` for
/// `user:alice`. One that merely equals a member, as when the user `red` asks for `team:red`, is left out.
pub(super) fn naming(policy: &Policy, tags: &TagSet, client: &Bindings) -> Bindings {
    naming_by(policy, tags, client, |name| *name != Placeholder::Groups)
}

fn naming_by(
    policy: &Policy,
    tags: &TagSet,
    client: &Bindings,
    is_wanted: fn(&Placeholder) -> bool,
) -> Bindings {
    let mut names = Bindings::default();
    let families = tags.families();
    for family in families.iter().filter(|tag| tag.is_family()) {
        for placeholder in policy.placeholders_of(family.name()) {
            let Some(value) = client.get(placeholder).filter(|_| is_wanted(placeholder)) else {
                continue;
            };
            let has_it = |family: &Tag| tags.names(&Tag::filled(family.name().clone(), value));
            if has_it(family) && families.iter().filter(|own| has_it(own)).count() == 1 {
                names.bind(placeholder.clone(), value.clone());
            }
        }
    }
    names
}

/// Whether none of `tags` belongs to a family, and so to some user, team or tenant.
pub(super) fn is_plain(tags: &TagSet) -> bool {
    !tags.is_everything() && tags.iter().all(|tag| *tag.which_member() == Member::None)
}

/// The edit with placeholders, or for a policy that refuses those, with the members themselves. A
/// connection's would never come again.
fn general_or_spelt(names: &Bindings, change: impl Fn(&Bindings) -> PolicyChange) -> PolicyChange {
    match names.get(&Placeholder::Connection) {
        Some(_) => change(names),
        None => change(names).or_else(change(&Bindings::default())),
    }
}

fn is_named(tag: &Tag, names: &Bindings) -> bool {
    matches!(tag.which_member(), Member::One(member) if names.holds(member))
}

/// The group whose members accept `tag`.
fn group_for<'a>(policy: &Policy, tag: &'a Tag) -> Option<&'a str> {
    let mut families = policy
        .auth
        .as_ref()?
        .accepts
        .families_of(&Placeholder::Groups);
    match tag.which_member() {
        Member::One(group) if families.any(|family| family == tag.name()) => Some(group),
        _ => None,
    }
}
