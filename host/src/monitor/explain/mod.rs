//! The words of each denial: what was refused, which rule, and the line that would allow it.
//! Nothing here decides anything.

mod browser;
mod domains;
mod files;
mod labels;
mod peers;
mod stores;

use std::net::IpAddr;

pub(super) use browser::*;
pub(super) use domains::*;
pub(super) use files::*;
pub(super) use labels::*;
pub(super) use peers::*;
pub(super) use stores::*;

use super::audit::{Kind, Record};
use super::grant::Grant;
use super::object::Object;
use super::subject::{Audience, Subject};
use crate::label::{Label, Tag, TagSet};
use crate::policy::{
    Auth, AuthKind, Bindings, Domain, Placeholder, Policy, ProxyLogin, Route, Site, toml_list,
};

/// Stands in for a domain where a client is refused before any is chosen.
const SERVER: &str = "(server)";

pub(super) fn stranger(policy: &Policy, auth: &Auth, login: &ProxyLogin, peer: IpAddr) -> Record {
    let proxies = login.proxies.iter().map(ToString::to_string);
    let line = format!("proxies = {}", toml_list(proxies.chain([peer.to_string()])));
    Record::new(Kind::Refusal, SERVER, "ignored an identity header")
        .because(2, "it did not come from one of the `proxies`")
        .with_text(&format!("from {peer}"))
        .fix_from_text(edit(policy, &auth.site, &line))
}

pub(super) fn no_login(policy: &Policy, route: &Route) -> Record {
    let lack = match policy.auth.as_ref().map(|auth| &auth.kind) {
        Some(AuthKind::Embedded) => "the request has no `Login`".to_owned(),
        Some(AuthKind::Header(login)) => format!("no proxy named one user in `{}`", login.user),
        Some(_) => "the client has none".to_owned(),
        None => "the policy has no [auth]".to_owned(),
    };
    let reason = format!("it needs a login, and {lack}");
    turned_away(route).because(1, reason)
}

pub(super) fn not_in_role(policy: &Policy, route: &Route, client: &Bindings) -> Record {
    let names = toml_list(route.roles.iter().map(|role| &role.name));
    let record = turned_away(route).because(2, format!("the client is in none of {names}"));
    let Some((role, user)) = route.roles.first().zip(client.get(&Placeholder::User)) else {
        return record;
    };
    let users = role.users.iter().map(String::as_str).chain([&**user]);
    let line = format!("users = {}", toml_list(users));
    (record.with_text(user)).fix_from_text(edit(policy, &role.site, &line))
}

pub(super) fn missing_claim(route: &Route) -> Record {
    turned_away(route).because(
        15,
        "the login lacks a claim that the label or a grant needs",
    )
}

pub(super) fn not_accepted(
    policy: &Policy,
    route: &Route,
    tags: TagSet,
    client: &Bindings,
) -> Record {
    turned_away(route)
        .because(1, "the client does not accept")
        .fix(accepting(policy, &tags, client))
        .tags(tags)
}

pub(super) fn not_vouched(route: &Route, tags: TagSet, client: &Bindings) -> Record {
    let users = toml_list(client.get(&Placeholder::User));
    turned_away(route)
        .because(1, "the client does not vouch for")
        .fix(format!(
            "add [role.NAME] with users = {users} and vouches = {}",
            toml_list(tags.iter())
        ))
        .tags(tags)
}

pub(super) fn above_singleton(
    policy: &Policy,
    route: &Route,
    domain: &Domain,
    tags: TagSet,
) -> Record {
    turned_away(route)
        .because(10, "a singleton's label is fixed, and the request carries")
        .fix(edit(policy, &domain.site, "reuse = \"label\""))
        .tags(tags)
}

pub(super) fn withheld(subject: &Subject, object: &Site) -> Record {
    denial(subject, format!("may not use {object}")).because(
        11,
        "`init` runs once for everyone, and this grant has a placeholder",
    )
}

pub(super) fn late_checkpoint(subject: &Subject) -> Record {
    denial(subject, "may not take a checkpoint")
        .because(11, "it has left its starting label, and now holds")
        .fix(
            "ask for the checkpoint before reading, or start the domain with that `secrecy`"
                .to_owned(),
        )
        .tags(subject.label.secrecy().clone())
}

pub(super) fn repeated_random(subject: &Subject, state: &str) -> Record {
    let (policy, site) = (&subject.monitor.policy, &subject.domain.site);
    denial(subject, format!("may not share {state}"))
        .because(
            11,
            "it drew random numbers, which every instance would repeat",
        )
        .fix(format!(
            "have the guest draw them afterwards, or if they need not differ, {}",
            edit(policy, site, "repeat_random = true")
        ))
}

pub(super) fn read_only(subject: &Subject, object: &Site) -> Record {
    denial(subject, format!("may not write to {object}"))
        .because(2, "it is read-only")
        .fix(edit(&subject.monitor.policy, object, "writable = true"))
}

pub(super) fn write_down(subject: &Subject, object: &Object<impl Grant>, label: &Label) -> Record {
    let summary = format!("may not write to {}", object.grant().site());
    flow_down(
        subject,
        summary,
        8,
        object,
        &object.endpoint.apply(&subject.label),
        label,
    )
}

pub(super) fn hidden_output(guest: &Subject) -> Record {
    let monitor = &*guest.monitor;
    let settings = &monitor.policy.settings;
    let tags = guest.label.secrecy().without(&monitor.terminal_accepts);
    let line =
        (settings.terminal_accepts).line_with("accepts", &tags.families(), &Bindings::default());
    Record::new(Kind::Denial, &guest.domain.name, "has its output hidden")
        .labelled(&guest.label)
        .because(5, "the terminal does not accept")
        .fix(edit(&monitor.policy, &settings.terminal, &line))
        .tags(tags)
}

pub(super) fn unrecorded_release(subject: &Subject, cause: &std::io::Error) -> Record {
    denial(subject, "may not use its privilege")
        .because(15, format!("the audit log cannot record that: {cause}"))
}

fn denial(subject: &Subject, summary: impl Into<String>) -> Record {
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

/// The edit that lets this client be sent `tags`, and as few others as can be.
fn accepting(policy: &Policy, tags: &TagSet, client: &Bindings) -> String {
    let Some(user) = client.get(&Placeholder::User) else {
        let settings = &policy.settings;
        let line = (settings.anonymous_accepts).line_with("accepts", tags, &Bindings::default());
        return format!("log in, or {}", edit(policy, &settings.server, &line));
    };
    let own = client.only(&[Placeholder::User]);
    let is_own = |tag: &Tag| *tag == Tag::filled(tag.name().clone(), user);
    match &policy.auth {
        Some(auth) if tags.iter().all(is_own) => edit(
            policy,
            &auth.site,
            &auth.accepts.line_with("accepts", tags, &own),
        ),
        _ => format!(
            "add [role.NAME] with users = {} and accepts = {}",
            toml_list([user]),
            toml_list(tags.iter())
        ),
    }
}

fn edit(policy: &Policy, table: &Site, line: &str) -> String {
    match policy.line_of(table) {
        Some(number) => format!("in {table} ({}:{number}) set {line}", policy.name()),
        None => format!("in {table} set {line}"),
    }
}
