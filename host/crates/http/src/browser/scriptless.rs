//! Why a confined route's page is served as a strict one, and the notice that says so.

use difc_policy::Policy;
use http::HeaderMap;

use crate::identity::cookies::HostCookie;
use crate::request::Client;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scriptless {
    /// The shell has tried the browser, and it lacks what confines a page.
    Browser,
    /// The shell could not enter the frame origin.
    Unreachable,
    TurnedOff,
    Insecure,
    NoFrameOrigin,
}

impl Scriptless {
    /// None if the shell should try this browser.
    pub(crate) fn of(policy: &Policy, client: &Client, headers: &HeaderMap) -> Option<Self> {
        match client.frame_origin(policy) {
            _ if !client.provenance.is_told => Some(Self::Insecure),
            Some(frames) if Some(&frames) != client.origin().as_ref() => HostCookie::Scriptless
                .read(client, headers)
                .and_then(Self::named),
            _ => Some(Self::NoFrameOrigin),
        }
    }

    /// One of the reasons that the shell can give.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [Self::Browser, Self::Unreachable, Self::TurnedOff];
        all.into_iter().find(|own| own.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Browser => "browser",
            Self::Unreachable => "unreachable",
            Self::TurnedOff => "off",
            Self::Insecure => "insecure",
            Self::NoFrameOrigin => "unset",
        }
    }

    /// None for a reader who has turned scripts off, and needs no word of it.
    pub(super) fn reason(self) -> Option<&'static str> {
        Some(match self {
            Self::Browser => {
                "this browser cannot keep them from sending your data elsewhere. A recent Chrome, Edge or Chromium can"
            }
            Self::Unreachable => {
                "this browser could not reach the address that they run at, or refused its cookie"
            }
            Self::Insecure => {
                "a browser can keep them from sending your data elsewhere only over HTTPS"
            }
            Self::NoFrameOrigin => {
                "this site has no second address to run them at. Its operator can set one with frame_origin"
            }
            Self::TurnedOff => return None,
        })
    }
}

pub(super) fn notice(reason: &str) -> String {
    format!(
        "<p role=\"status\" style=\"position: sticky; bottom: 0; margin: 1rem 0 0; padding: .6rem 1rem; background: #fff3cd; \
         color: #3d2f00; font: .9rem/1.4 system-ui, sans-serif\">This page is shown without its scripts, since {reason}.</p>\n"
    )
}
