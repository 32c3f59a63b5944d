//! The words of each denial: what was refused, which rule, and what would allow it.
//! Nothing here decides anything.

pub(super) mod advice;
mod browser;
mod domains;
mod files;
mod labels;
mod peers;
mod remedies;
mod stores;

use std::net::IpAddr;

pub(super) use browser::*;
pub(super) use domains::*;
pub(super) use files::*;
pub(super) use labels::*;
pub(super) use peers::*;
pub(super) use stores::*;

use self::advice::{Advice, Change, Edit, locate};
use super::audit::{Kind, Record};
use super::grant::Grant;
use super::object::Object;
use super::subject::{Audience, Subject};
use crate::label::{Label, TagSet};
use crate::policy::{
    Auth, AuthKind, Bindings, Domain, Placeholder, Policy, ProxyLogin, Route, Site, toml_list,
};

/// Stands in for a domain where a client is refused before any is chosen.
const SERVER: &str = "(server)";

pub(super) fn stranger(policy: &Policy, auth: &Auth, login: &ProxyLogin, peer: IpAddr) -> Record {
    // Anybody can send the header, and whoever is in `proxies` can log in as anyone.
    let fix: Advice = if peer.is_loopback() {
        let proxies = login.proxies.iter().map(ToString::to_string);
        let line = format!("proxies = {}", toml_list(proxies.chain([peer.to_string()])));
        (edit(policy, &auth.site, &line).only_if("your login proxy runs on this machine"))
            .noting("Any program here can then log in as anyone")
            .into()
    } else {
        let auth = locate(policy, &auth.site);
        format!("send the request through your login proxy. Only that proxy's address belongs in `proxies` in {auth}").into()
    };
    Record::new(Kind::Refusal, SERVER, "ignored an identity header")
        .because(2, "it did not come from one of the `proxies`")
        .with_text(&format!("from {peer}"))
        .fix_from_text(fix)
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
    let Some(user) = client.get(&Placeholder::User) else {
        return record;
    };
    // Anybody can ask, so nobody is offered the tags that a role accepts or vouches for.
    let mut roles = route.roles.iter();
    let joining = roles
        .find(|role| role.accepts.is_empty() && role.vouches.is_empty())
        .map(|role| {
            let users = role.users.iter().map(String::as_str).chain([&**user]);
            edit(policy, &role.site, &format!("users = {}", toml_list(users)))
                .only_if("this user belongs there")
                .noting("The user can then use every route that names the role")
        });
    record
        .with_text(user)
        .fix_from_text(Advice::from("ask as a member of one of them").or(joining))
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
        .fix(remedies::for_client(policy, &tags, client))
        .tags(tags)
}

pub(super) fn not_vouched(route: &Route, tags: TagSet, client: &Bindings) -> Record {
    let user = client.get(&Placeholder::User).map_or("", |user| user);
    turned_away(route)
        .because(1, "the client does not vouch for")
        .fix(format!(
            "ask as a user whom you trust to vouch for {tags}, and whose role has it in `vouches`"
        ))
        .with_text(user)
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
        .fix(instance_per_label(policy, domain))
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
        .fix(
            Advice::from("have the guest draw them afterwards").or(edit(
                policy,
                site,
                "repeat_random = true",
            )
            .only_if("nothing needs them to differ or to be secret")),
        )
}

pub(super) fn read_only(subject: &Subject, object: &Object<impl Grant>) -> Record {
    let site = object.grant().site();
    let fits =
        subject.may_influence(object) && object.secrecy().is_subset(subject.ceiling.secrecy());
    let fix: Advice = match fits {
        true => edit(&subject.monitor.policy, site, "writable = true")
            .noting("Each domain that is granted it can then change it")
            .into(),
        false => "have the guest write elsewhere, since that label would refuse it too".into(),
    };
    denial(subject, format!("may not write to {site}"))
        .because(2, "it is read-only")
        .fix(fix)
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
    let fix: Advice = if monitor.policy.runs.is_some() {
        format!("run it with{}", remedies::showing(&tags)).into()
    } else {
        let line =
            settings
                .terminal_accepts
                .line_with("accepts", &tags.families(), &Bindings::default());
        (edit(&monitor.policy, &settings.terminal, &line))
            .noting("Do that only where nobody else reads the terminal or its log")
            .into()
    };
    Record::new(Kind::Denial, &guest.domain.name, "has its output hidden")
        .labelled(&guest.label)
        .because(5, "the terminal does not accept")
        .fix(fix)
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

fn instance_per_label(policy: &Policy, singleton: &Domain) -> Change {
    edit(policy, &singleton.site, "reuse = \"label\"")
        .noting("Each label then has an instance of its own, and they share no memory")
}

/// `line` is `key = value`.
fn edit(policy: &Policy, table: &Site, line: &str) -> Change {
    Change::of(vec![Edit::of_table(policy, table, line)])
}
