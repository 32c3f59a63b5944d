//! Asks the monitor about each address in a labelled page.

use std::sync::Arc;

use difc_audit::Loss;
use difc_monitor::{Permit, Provenance, Reply};
use difc_policy::{Bindings, DestinationKind, is_followable};
use difc_runtime::Deployment;
use encoding_rs::Encoding;
use url::Url;

use super::rules::{AddressChecker, Use};
use crate::browser::Confinement;
use crate::browser::address::Base;
use crate::browser::guest_page::GuestPage;
use crate::own_pages::{self, MAX_ADDRESS_BYTES, REFUSED_FORM};

/// A `data:` link of one of these types holds no code and no further link.
const INERT_DATA: [&str; 6] = [
    "text/plain",
    "text/csv",
    "application/octet-stream",
    "image/png",
    "image/jpeg",
    "image/gif",
];
/// The most addresses in one `srcset`.
const MAX_CANDIDATES: usize = 32;
/// Loads nothing, and leads nowhere.
const NOTHING: &str = "data:,";

/// A [`Page`] that lasts as long as its body.
pub(super) struct Addresses {
    deployment: Arc<Deployment>,
    /// The route's index in the policy.
    route: usize,
    provenance: Provenance,
    client: Bindings,
    reply: Permit<Reply>,
    /// Where a form goes that needs its owner's agreement, before the form's own address.
    release: Option<String>,
    base: Base,
    encoding: &'static Encoding,
    /// A page gets one denial of each kind.
    reported: Vec<Loss>,
}

impl Addresses {
    pub(super) fn of(
        request: &Confinement<'_>,
        reply: Permit<Reply>,
        release: Option<String>,
        encoding: &'static Encoding,
    ) -> Option<Self> {
        let mut routes = request.deployment.policy.routes.iter();
        Some(Self {
            deployment: request.deployment.clone(),
            route: routes.position(|route| std::ptr::eq(route, request.route))?,
            provenance: request.client.provenance,
            client: request.request.bindings().clone(),
            base: Base::of(request.client, &request.uri)?,
            reported: Vec::new(),
            reply,
            release,
            encoding,
        })
    }

    fn page(&self) -> Option<GuestPage<'_>> {
        Some(GuestPage {
            deployment: &self.deployment,
            page: difc_monitor::Page {
                monitor: self.deployment.monitor(),
                route: self.deployment.policy.routes.get(self.route)?,
                mode: difc_policy::Browser::Strict,
                hostname: self.base.url().host_str()?,
                provenance: self.provenance,
                client: &self.client,
                reply: &self.reply,
            },
        })
    }

    /// The address that the page gets for `text`. None if it gets none.
    fn check(&self, usage: Use, text: &str) -> Option<String> {
        let (page, url) = (self.page()?, self.base.join(text, self.encoding)?);
        if url.scheme() == "data" {
            let is_allowed = usage == Use::Resource || (usage == Use::Link && is_inert(&url));
            let is_same = text.starts_with("data:") && text.is_ascii();
            return is_allowed.then(|| if is_same { text.to_owned() } else { url.into() });
        }
        let locate = if usage == Use::Link {
            Base::locate_link
        } else {
            Base::locate
        };
        let to = locate(&self.base, &self.deployment.policy, page.client(), &url);
        let is_allowed = match usage {
            Use::Link => page.may_link_to(&to),
            Use::Form => page.may_send_form_to(&to),
            Use::Resource | Use::Resources => page.may_load(&to),
        };
        if is_allowed {
            let is_same = !matches!(to.kind, DestinationKind::OtherSite)
                && is_plain_path(text)
                && !url.path().starts_with("//");
            return Some(if is_same { text.to_owned() } else { to.address });
        }
        if usage == Use::Form && page.may_ask_to_send_to(&to) {
            return Some(format!("{}{}", self.release.as_ref()?, to.address));
        }
        let may_ask =
            usage == Use::Link && is_followable(&url) && to.address.len() <= MAX_ADDRESS_BYTES;
        may_ask.then(|| own_pages::address_for_link(&to.address, &page.secrecy_to_show()))
    }

    /// Cuts a `srcset` as HTML does, and spells it anew.
    fn check_list(&self, mut rest: &str) -> Option<String> {
        let mut candidates = Vec::new();
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
            let (address, mut size) = (rest.split(|c: char| c.is_ascii_whitespace()).next()?, "");
            if address.is_empty() {
                return Some(candidates.join(", "));
            }
            rest = rest.get(address.len()..)?;
            if !address.ends_with(',') {
                (size, rest) = rest.split_once(',').unwrap_or((rest, ""));
            }
            let address = self.check(Use::Resource, address.trim_end_matches(','))?;
            if candidates.len() == MAX_CANDIDATES
                || size.contains('(')
                || address.contains(char::is_whitespace)
            {
                return None;
            }
            candidates.push(format!("{address}{}", size.trim_end()));
        }
    }
}

impl AddressChecker for Addresses {
    fn replace(&mut self, usage: Use, written: &[u8]) -> Option<String> {
        let text = self.encoding.decode_without_bom_handling(written).0;
        let text = htmlize::unescape_attribute(&*text);
        let checked = match usage {
            Use::Resources => self.check_list(&text),
            // It loads nothing, and a form with no action is its policy's to judge.
            Use::Resource | Use::Form if text.is_empty() => return None,
            _ => self.check(usage, &text),
        };
        let new = checked.unwrap_or_else(|| {
            let (loss, instead) = match usage {
                Use::Link => (Loss::DeadLink, NOTHING),
                Use::Form => (Loss::Form, REFUSED_FORM),
                Use::Resource | Use::Resources => (Loss::Resource, NOTHING),
            };
            self.report(loss, text.as_bytes());
            instead.to_owned()
        });
        // The browser must read exactly what was checked, so only `&amp;` stays a reference.
        let is_same = |spelling: &str| spelling.as_bytes() == written;
        (!is_same(&new.replace('&', "&amp;"))).then_some(new)
    }

    fn report(&mut self, loss: Loss, what: &[u8]) {
        if !self.reported.contains(&loss) {
            self.reported.push(loss);
            let what = String::from_utf8_lossy(what);
            self.page()
                .into_iter()
                .for_each(|page| page.report(loss, &what));
        }
    }
}

/// Whether it is a relative address that every browser resolves as the host did.
fn is_plain_path(text: &str) -> bool {
    let first = text.split(['/', '?', '#']).next().unwrap_or_default();
    text.bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\')
        && !text.starts_with("//")
        && !first.contains(':')
}

fn is_inert(data: &Url) -> bool {
    let (kind, _) = data.path().split_once(',').unwrap_or(("unknown", ""));
    let essence = kind.split(';').next().unwrap_or_default();
    essence.is_empty() || INERT_DATA.contains(&essence)
}
