//! Denials that concern a network.

use std::net::IpAddr;

use difc_label::TagSet;
use difc_monitor::{Forbidden, LabelState, Object};
use difc_policy::{Network, Origin, RequestPath, SocketUrl, Tags, toml_list};
use http::{Method, Uri};
use percent_encoding::percent_decode_str;

use super::remedies::{
    accepting_peer, acting_lower, lacking_integrity, naming_it, where_it_is_named,
};
use super::{Advice, Edit, PolicyChange, denial, edit, locate};
use crate::record::Record;

const AS_A_COMMAND: &str =
    "leave that to a command, which is a domain with `start = true` whose component has a `main`";

pub(crate) fn no_network(subject: &LabelState, origin: Option<&Origin>) -> Record {
    let record = denial(subject, "may not send a request")
        .because(2, "no grant names the peer")
        .fix(unnamed_network(subject, "urls"));
    let Some(origin) = origin else {
        return record;
    };
    // Another domain's `allow` might not list this request, and its `headers` hold credentials.
    let has_it = |network: &Network| {
        network.origins == [origin.clone()]
            && network.allow.is_none()
            && network.credentials.is_empty()
    };
    record.fix_from_text(some_network(
        subject,
        has_it,
        "urls",
        &origin.to_string(),
        &origin.host,
    ))
}

/// `key` is the one that would grant `url`.
pub(crate) fn no_socket(subject: &LabelState, url: &SocketUrl, key: &str) -> Record {
    let listens = |(transport, address): &(_, _)| SocketUrl::of(*transport, *address) == *url;
    let has_it = |network: &Network| match key {
        "listen" => network.listen.iter().any(listens),
        _ => network.sockets == [url.clone()] && network.origins.is_empty(),
    };
    let summary = if key == "listen" {
        "may not listen"
    } else {
        "may not open a socket"
    };
    let record = denial(subject, summary).because(2, "no grant names the address");
    if key == "listen" && !subject.cause.is_command {
        return record.fix(AS_A_COMMAND);
    }
    record
        .fix(unnamed_network(subject, key))
        .fix_from_text(some_network(
            subject,
            has_it,
            key,
            &url.to_string(),
            &url.host,
        ))
}

/// A lookup does not say which port the guest will want, so there is no edit to offer.
pub(crate) fn no_name(subject: &LabelState, name: &str) -> Record {
    let domain = locate(&subject.policy, &subject.domain.location);
    denial(subject, "may not look up a name")
        .because(2, "no tcp:// or udp:// grant names it")
        .fix(unnamed_network(subject, "urls"))
        .fix_from_text(format!(
            "grant {domain} a network whose `urls` has \"tcp://{name}:PORT\""
        ))
}

pub(crate) fn not_a_command(subject: &LabelState, network: &Network) -> Record {
    denial(subject, format!("may not listen on {}", network.location))
        .because(
            8,
            "only a command may, since taking a connection hides it from other instances",
        )
        .fix(AS_A_COMMAND)
}

pub(crate) fn cut_socket(subject: &LabelState, peer: &Object<Network>) -> Record {
    let mut record = cut_upload(subject, peer);
    record.summary = format!("may not keep a socket to {}", peer.grant().location);
    record
}

pub(crate) fn not_allowed(
    subject: &LabelState,
    network: &Network,
    method: &Method,
    uri: &Uri,
) -> Record {
    let record = denial(
        subject,
        format!("may not send this request to {}", network.location),
    );
    if network.never_allows(method) {
        return record.because(
            2,
            "no policy allows CONNECT, or TRACE with the host's headers",
        );
    }
    let record = record
        .because(2, "`allow` does not list its method and path")
        .fix(naming_it(subject, "allow", &network.location));
    let Some(rule) = rule_for(method, uri.path()) else {
        return record
            .fix_from_text("have the guest use a method and a path that `allow` can spell");
    };
    let listed = network.allow.iter().flatten().map(|rule| &rule.written);
    let line = format!("allow = {}", toml_list(listed.chain([&rule])));
    let allowing = edit(&subject.policy, &network.location, &line)
        .noting("Each domain that is granted it can then send that request");
    let unaccepted = unaccepted(subject, &network.accepts);
    record.fix_from_text(
        sending_lower(subject, &unaccepted).or(allowing.and(accepting(
            subject,
            network,
            &unaccepted,
        ))),
    )
}

pub(crate) fn peer_refuses(subject: &LabelState, peer: &Object<Network>) -> Record {
    let (network, tags, lacking) = (
        peer.grant(),
        subject.refused_by(peer),
        subject.lacking_for(peer),
    );
    if tags.is_empty() && !lacking.is_empty() {
        let record = denial(subject, format!("may not send to {}", network.location));
        return lacking_integrity(
            subject,
            record.because(1, "the peer requires the integrity"),
            lacking,
        );
    }
    if network.consent.is_some()
        && tags.is_subset(&network.accepts.as_allowance(subject.bindings()))
    {
        return super::no_consent(subject, network, tags);
    }
    denial(subject, format!("may not send to {}", network.location))
        .because(1, "the peer does not accept")
        .fix(sending_lower(subject, &tags).or(accepting(subject, network, &tags)))
        .tags(tags)
}

pub(crate) fn cut_upload(subject: &LabelState, peer: &Object<Network>) -> Record {
    let mut record = peer_refuses(subject, peer);
    record.summary = format!("may not finish an upload to {}", peer.grant().location);
    match subject.refused_by(peer).is_empty() && !record.tags.is_empty() {
        true => record.because(5, "its label rose, and the peer requires the integrity"),
        false => record.because(5, "its label rose, and the peer does not accept"),
    }
}

pub(crate) fn forbidden_address(guest: &LabelState, network: &Network, why: Forbidden) -> Record {
    let record = denial(guest, format!("may not connect to {}", network.location));
    match why {
        Forbidden::OwnListener => record.because(2, "that is this host's own address"),
        Forbidden::UnresolvedOnOwnPort => record.because(
            15,
            "this host cannot resolve its name and listens on the same port, so the proxy might lead back here",
        ),
        Forbidden::Unresolved => record
            .because(15, "this host cannot resolve its name, so the proxy might lead to a private address")
            .fix(
                edit(&guest.policy, &network.location, "private = true")
                    .only_if("you trust the proxy to choose the address"),
            ),
        Forbidden::NotPublic => record
            .because(2, "`*` stands for public hosts, and this address is a private one")
            .fix("if you mean it to reach that one, grant it a network whose `urls` names it"),
        Forbidden::PrivateThroughName => record
            .because(2, "its name resolves to a private address")
            .fix(
                edit(&guest.policy, &network.location, "private = true")
                    .only_if("you mean that name to lead into your own network"),
            ),
    }
}

/// Grants a network that has `url`, or else adds one. `host` is that of `url`.
fn some_network(
    subject: &LabelState,
    has_it: impl Fn(&Network) -> bool,
    key: &str,
    url: &str,
    host: &str,
) -> Advice {
    let policy = &*subject.policy;
    let line = format!("{key} = {}", toml_list([url]));
    if is_link_local(host) {
        return "have the guest use another address, since a cloud machine keeps its credentials at such a one".into();
    }
    if policy.is_standalone() {
        return format!("run it under a policy that grants it a network with {line}").into();
    }
    let (name, network, unaccepted) = match policy.networks.iter().find(|network| has_it(network)) {
        Some(network) => {
            let unaccepted = unaccepted(subject, &network.accepts);
            (
                network.name.clone(),
                accepting(subject, network, &unaccepted),
                unaccepted,
            )
        }
        None => {
            let (name, none) = (unused_name(subject), Tags::default());
            let set = |line: &str| {
                PolicyChange::of(vec![Edit::of_new_table(
                    policy,
                    &format!("[network.{name}]"),
                    line,
                )])
            };
            let unaccepted = unaccepted(subject, &none);
            let network = set(&line).and(accepting_peer(subject, [&none, &none], &unaccepted, set));
            (name, network, unaccepted)
        }
    };
    let granted = subject.domain.networks.iter().map(|network| &network.name);
    let line = format!("networks = {}", toml_list(granted.chain([&name])));
    let granting = edit(policy, &subject.domain.location, &line);
    sending_lower(subject, &unaccepted).or(network.and(granting))
}

/// The item of `allow` that matches this request and no other, if there can be one.
fn rule_for(method: &Method, path: &str) -> Option<String> {
    let decoded = percent_decode_str(path).decode_utf8().ok()?;
    let is_literal = method != "*"
        && !method.as_str().contains(char::is_lowercase)
        && !decoded.contains('{')
        && !decoded.contains("...")
        && decoded.trim() == decoded
        && decoded.matches('/').count() == path.matches('/').count()
        && !RequestPath::parse(path)?.hides_dots();
    is_literal.then(|| format!("{method} {decoded}"))
}

/// For an address that the reader may not be shown.
fn unnamed_network(subject: &LabelState, key: &str) -> String {
    let domain = locate(&subject.policy, &subject.domain.location);
    format!(
        "grant {domain} a network that has it in `{key}`; {}",
        where_it_is_named(subject)
    )
}

fn sending_lower(subject: &LabelState, unaccepted: &TagSet) -> Advice {
    (!unaccepted.is_empty())
        .then(|| acting_lower(subject, unaccepted, "send it"))
        .into()
}

fn accepting(subject: &LabelState, network: &Network, tags: &TagSet) -> PolicyChange {
    let set = |line: &str| edit(&subject.policy, &network.location, line);
    accepting_peer(
        subject,
        [&network.accepts, &network.response_secrecy],
        tags,
        set,
    )
}

fn unaccepted(subject: &LabelState, accepts: &Tags) -> TagSet {
    (subject.label.secrecy()).without(&accepts.as_allowance(subject.bindings()))
}

fn unused_name(subject: &LabelState) -> String {
    let networks = &subject.policy.networks;
    let numbered = (2..).map(|number| format!("new-peer-{number}"));
    (["new-peer".to_owned()].into_iter().chain(numbered))
        .find(|name| networks.iter().all(|network| network.name != *name))
        .unwrap_or_default()
}

fn is_link_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    })
}
