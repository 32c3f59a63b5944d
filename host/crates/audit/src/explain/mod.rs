//! The words of each denial: what was refused, which rule, and what would allow it.
//! Nothing here decides anything.

mod agents;
mod browser;
mod confined;
mod dispatch;
mod domains;
mod files;
mod labels;
mod owners;
mod peers;
mod remedies;
mod stores;

use std::net::IpAddr;

pub use agents::explain_obstacle;
use agents::{by_agents_user, steered, stopped_agent};
pub(crate) use browser::*;
pub(crate) use confined::*;
pub(crate) use dispatch::*;
pub(crate) use domains::*;
pub(crate) use files::*;
pub(crate) use labels::*;
pub(crate) use owners::*;
pub(crate) use peers::*;
pub(crate) use stores::*;

use difc_label::{Label, TagSet};
use difc_monitor::{Audience, LabelState, Object};
use difc_policy::{
    Auth, AuthKind, Bindings, Domain, Grant, Location, Placeholder, Policy, ProxyLogin, Route,
    toml_list,
};

use crate::advice::{Advice, Edit, PolicyChange, locate};
use crate::record::{Kind, Record};

/// Stands in for a domain where a client is refused before any is chosen.
const SERVER: &str = "(server)";

pub(crate) fn stranger(policy: &Policy, auth: &Auth, login: &ProxyLogin, peer: IpAddr) -> Record {
    // Anybody can send the header, and whoever is in `proxies` can log in as anyone.
    let fix: Advice = if peer.is_loopback() {
        let proxies = login.proxies.iter().map(ToString::to_string);
        let line = format!("proxies = {}", toml_list(proxies.chain([peer.to_string()])));
        (edit(policy, &auth.location, &line).only_if("your login proxy runs on this machine"))
            .noting("Any program here can then log in as anyone")
            .into()
    } else {
        let auth = locate(policy, &auth.location);
        format!("send the request through your login proxy. Only that proxy's address belongs in `proxies` in {auth}").into()
    };
    Record::new(Kind::Refusal, SERVER, "ignored an identity header")
        .because(2, "it did not come from one of the `proxies`")
        .with_text(&format!("from {peer}"))
        .fix_from_text(fix)
}

pub(crate) fn no_login(policy: &Policy, route: &Route) -> Record {
    let lack = match policy.auth.as_ref().map(|auth| &auth.kind) {
        Some(AuthKind::Embedded) => "the request has no `Login`".to_owned(),
        Some(AuthKind::Header(login)) => format!("no proxy named one user in `{}`", login.user),
        Some(_) => "the client has none".to_owned(),
        None => "the policy has no [auth]".to_owned(),
    };
    let reason = format!("it needs a login, and {lack}");
    turned_away(route).because(1, reason)
}

pub(crate) fn not_in_role(policy: &Policy, route: &Route, client: &Bindings) -> Record {
    let names = toml_list(route.roles.iter().map(|role| &role.name));
    let record = turned_away(route).because(2, format!("the client is in none of {names}"));
    let Some(user) = client.get(&Placeholder::User) else {
        return record;
    };
    // Anybody can ask, so nobody is offered the tags that a role accepts or vouches for.
    let mut roles = route.roles.iter();
    let joining = roles
        .find(|role| role.accepts.is_empty() && role.vouches.is_empty())
        .map(|role| {
            let users = role.users.iter().map(String::as_str).chain([&**user]);
            edit(
                policy,
                &role.location,
                &format!("users = {}", toml_list(users)),
            )
            .only_if("this user belongs there")
            .noting("The user can then use every route that names the role")
        });
    record
        .with_text(user)
        .fix_from_text(Advice::from("ask as a member of one of them").or(joining))
}

pub(crate) fn missing_claim(route: &Route) -> Record {
    turned_away(route).because(
        15,
        "the login lacks a claim that the label or a grant needs",
    )
}

pub(crate) fn not_accepted(
    policy: &Policy,
    route: &Route,
    tags: TagSet,
    client: &Bindings,
) -> Record {
    turned_away(route)
        .because(1, "the client does not accept")
        .fix(remedies::for_client(policy, &tags, client))
        .tags(tags)
}

pub(crate) fn not_vouched(route: &Route, tags: TagSet, client: &Bindings) -> Record {
    let user = client.get(&Placeholder::User).map_or("", |user| user);
    turned_away(route)
        .because(1, "the client does not vouch for")
        .fix(format!(
            "ask as a user whom you trust to vouch for {tags}, and whose role has it in `vouches`"
        ))
        .with_text(user)
        .tags(tags)
}

pub(crate) fn above_singleton(
    policy: &Policy,
    route: &Route,
    domain: &Domain,
    tags: TagSet,
) -> Record {
    turned_away(route)
        .because(10, "a singleton's label is fixed, and the request carries")
        .fix(instance_per_label(policy, domain))
        .tags(tags)
}

pub(crate) fn withheld(subject: &LabelState, object: &Location) -> Record {
    denial(subject, format!("may not use {object}")).because(
        11,
        "`init` runs once for everyone, and this grant has a placeholder",
    )
}

pub(crate) fn late_checkpoint(subject: &LabelState) -> Record {
    denial(subject, "may not take a checkpoint")
        .because(11, "it has left its starting label, and now holds")
        .fix(
            "ask for the checkpoint before reading, or start the domain with that `secrecy`"
                .to_owned(),
        )
        .tags(subject.label.secrecy().clone())
}

pub(crate) fn repeated_random(subject: &LabelState, state: &str) -> Record {
    let (policy, location) = (&subject.policy, &subject.domain.location);
    denial(subject, format!("may not share {state}"))
        .because(
            11,
            "it drew random numbers, which every instance would repeat",
        )
        .fix(
            Advice::from("have the guest draw them afterwards").or(edit(
                policy,
                location,
                "repeat_random = true",
            )
            .only_if("nothing needs them to differ or to be secret")),
        )
}

pub(crate) fn read_only(subject: &LabelState, object: &Object<dyn Grant>) -> Record {
    let location = object.grant().location();
    let fits = subject.may_influence(object)
        && object
            .label()
            .secrecy()
            .is_subset(subject.ceiling.secrecy());
    let fix: Advice = match fits {
        true => edit(&subject.policy, location, "writable = true")
            .noting("Each domain that is granted it can then change it")
            .into(),
        false => "have the guest write elsewhere, since that label would refuse it too".into(),
    };
    denial(subject, format!("may not write to {location}"))
        .because(2, "it is read-only")
        .fix(fix)
}

pub(crate) fn write_down(
    subject: &LabelState,
    object: &Object<dyn Grant>,
    from: &Label,
    to: &Label,
) -> Record {
    let summary = format!("may not write to {}", object.grant().location());
    flow_down(subject, summary, 8, object, from, to)
}

pub(crate) fn hidden_output(guest: &LabelState) -> Record {
    let settings = &guest.policy.settings;
    let tags = guest
        .label
        .secrecy()
        .without(&guest.policy.terminal_accepts());
    let fix: Advice = if guest.policy.is_narrowed {
        format!("run it with{}", remedies::showing(&tags)).into()
    } else {
        let line =
            settings
                .terminal_accepts
                .line_with("accepts", &tags.families(), &Bindings::default());
        (edit(&guest.policy, &settings.terminal, &line))
            .noting("Do that only where nobody else reads the terminal or its log. Or read it with `difc-host logs --show TAG`")
            .into()
    };
    Record::new(Kind::Denial, &guest.domain.name, "has its output hidden")
        .labelled(&guest.label)
        .because(5, "the terminal does not accept")
        .fix(fix)
        .tags(tags)
}

pub(crate) fn unrecorded_release(subject: &LabelState, cause: &str) -> Record {
    denial(subject, "may not use its privilege")
        .because(15, format!("the audit log cannot record that: {cause}"))
}

fn denial(subject: &LabelState, summary: impl Into<String>) -> Record {
    Record::new(Kind::Denial, &subject.domain.name, summary).labelled(&subject.label)
}

fn turned_away(route: &Route) -> Record {
    let domain = route.domain().map_or(SERVER, |domain| &domain.name);
    Record::new(
        Kind::Refusal,
        domain,
        format!("turned a client away from {}", route.title()),
    )
}

fn instance_per_label(policy: &Policy, singleton: &Domain) -> PolicyChange {
    edit(policy, &singleton.location, "reuse = \"label\"")
        .noting("Each label then has an instance of its own, and they share no memory")
}

/// `line` is `key = value`.
fn edit(policy: &Policy, table: &Location, line: &str) -> PolicyChange {
    PolicyChange::of(vec![Edit::of_table(policy, table, line)])
}
