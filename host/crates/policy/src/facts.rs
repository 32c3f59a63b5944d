//! What the policy says of one client, request or address. The monitor decides from these answers.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use difc_label::{Label, TagSet, names};
use http::Method;

use crate::{
    Allowed, Auth, AuthKind, Bindings, Domain, Network, Placeholder, Policy, Role, Route, Tags,
    Transport,
};

#[doc(hidden)]
impl Policy {
    pub fn terminal_accepts(&self) -> TagSet {
        (self.settings.terminal_accepts).as_allowance(&Bindings::default())
    }

    /// The secrecy tags that a client accepts.
    pub fn accepted_by(&self, client: &Bindings) -> TagSet {
        let of_anyone = self.settings.anonymous_accepts.as_allowance(client);
        (self.lists_of(client)).fold(of_anyone, |all, (own, _)| {
            all.union(&own.as_allowance(client))
        })
    }

    /// The integrity tags that a client vouches for.
    pub fn vouched_by(&self, client: &Bindings) -> TagSet {
        let add = |all: TagSet, (_, own): (_, &Tags)| all.union(&own.as_allowance(client));
        self.lists_of(client).fold(TagSet::default(), add)
    }

    /// None unless the client has logged in.
    pub fn login_of(&self, client: &Bindings) -> Option<&Auth> {
        client.get(&Placeholder::User).and(self.auth.as_ref())
    }

    /// The `accepts` and `vouches` of the client's login and of each of its roles.
    fn lists_of(&self, client: &Bindings) -> impl Iterator<Item = (&Tags, &Tags)> {
        self.login_of(client).into_iter().flat_map(move |auth| {
            let roles = self
                .roles
                .iter()
                .filter(move |role| self.is_in(role, client));
            (roles.map(|role| (&role.accepts, &role.vouches)))
                .chain([(&auth.accepts, &auth.vouches)])
        })
    }

    /// Whether `role` lists the client, or one of its groups.
    pub fn is_in(&self, role: &Role, client: &Bindings) -> bool {
        let listed = |names: &[String], placeholder| {
            (client.all(placeholder)).any(|held| names.iter().any(|name| **name == **held))
        };
        let kind = self.auth.as_ref().map(|auth| &auth.kind);
        let has_accounts = matches!(kind, Some(AuthKind::Accounts { .. }));
        // No two accounts have one key, so a name in any case can only mean this one.
        let lists_account = |user: &Arc<str>| {
            let key = user.to_lowercase();
            role.users.iter().any(|name| names::fold(name) == key)
        };
        listed(&role.users, &Placeholder::User)
            || listed(&role.groups, &Placeholder::Groups)
            || (has_accounts && client.get(&Placeholder::User).is_some_and(lists_account))
    }
}

impl Bindings {
    /// The user's name, and no other value.
    pub fn only_user(&self) -> Self {
        let mut user = Self::default();
        if let Some(name) = self.get(&Placeholder::User) {
            user.bind(Placeholder::User, name.clone());
        }
        user
    }
}

impl Route {
    /// None if a placeholder has no value.
    pub fn label(&self, values: &Bindings) -> Option<Label> {
        Some(Label::new(
            self.secrecy.as_label(values)?,
            self.integrity.as_label(values)?,
        ))
    }
}

impl Domain {
    /// Leaves out each tag whose placeholder has no value.
    pub fn own_label(&self, values: &Bindings) -> Label {
        let integrity = self
            .integrity
            .as_ref()
            .map(|tags| tags.as_allowance(values));
        Label::new(
            self.secrecy.as_allowance(values),
            integrity.unwrap_or_default(),
        )
    }

    /// A placeholder of its label or its grants that has no value. A client may be in no group.
    pub fn unfilled(&self, values: &Bindings) -> Option<&Placeholder> {
        (self.placeholders.iter())
            .find(|name| **name != Placeholder::Groups && values.get(name).is_none())
    }
}

impl Network {
    /// Whether `allow` lists the request.
    pub fn allows(&self, method: &Method, path: &str) -> bool {
        let listed = |allow: &[Allowed]| allow.iter().any(|rule| rule.matches(method, path));
        !self.never_allows(method) && self.allow.as_deref().is_none_or(listed)
    }

    /// A tunnel would escape every other check, and an echo would show the guest its credentials.
    pub fn never_allows(&self, method: &Method) -> bool {
        let is = |name: &str| method.as_str().eq_ignore_ascii_case(name);
        is("CONNECT") || (!self.credentials.is_empty() && (is("TRACE") || is("TRACK")))
    }

    /// The address in `listen` that `wanted` stands for.
    pub fn listener_for(&self, transport: Transport, wanted: SocketAddr) -> Option<SocketAddr> {
        let on_port = (self.listen.iter())
            .filter(|(own, at)| *own == transport && at.port() == wanted.port());
        on_port.map(|(_, address)| *address).find(|at| {
            at.ip() == wanted.ip() || wanted.ip().is_unspecified() || at.ip().is_unspecified()
        })
    }
}

/// Whether a name that resolves to `ip` needs `private = true`.
pub fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            // This network, carrier-grade NAT, protocol assignments, benchmarking, and multicast on.
            let is_reserved = matches!(
                ip.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            is_reserved || ip.is_private() || ip.is_loopback() || ip.is_link_local()
        }
        IpAddr::V6(ip) => match ip.octets() {
            // NAT64 and 6to4 addresses carry an IPv4 one.
            [0, 0x64, 0xff, 0x9b, 0, 0, .., a, b, c, d] | [0x20, 0x02, a, b, c, d, ..] => {
                is_private(Ipv4Addr::new(a, b, c, d).into())
            }
            [first, ..] => first & 0xe0 != 0x20,
        },
    }
}
