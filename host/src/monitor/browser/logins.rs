//! A page holds the data of the user that it was served to, so its requests run as no other.

use super::{Destination, Place};
use crate::label::TagSet;
use crate::monitor::{Admitted, Monitor, Refusal, explain};
use crate::policy::Route;

impl Monitor {
    /// For a request whose page was served to another user, or may have been. `link` is its address,
    /// if the request is only a link that was followed.
    pub(crate) fn admit_from_other_login(
        &self,
        route: &Route,
        link: Option<&Destination<'_>>,
    ) -> Result<(), Refusal> {
        let is_exact = |link: &Destination<'_>| matches!(link.place, Place::Route { is_exact, .. } if is_exact);
        if !route.needs_login || link.is_some_and(is_exact) {
            return Ok(());
        }
        self.record(explain::other_login(route));
        Err(Refusal::Forbidden)
    }

    /// A page's script can send any token, and can leave the cookie out. So where a cookie logs
    /// browsers in, a browser's token counts only if it names the same user.
    pub(crate) fn admit_token_beside_cookie(
        &self,
        of_token: Option<&str>,
        of_cookie: Option<&str>,
        is_from_own_page: bool,
    ) -> Result<(), Refusal> {
        if of_token == of_cookie || (of_cookie.is_none() && !is_from_own_page) {
            return Ok(());
        }
        self.record(explain::token_from_page());
        Err(Refusal::Forbidden)
    }

    /// For a header that no known proxy sends, and so may be an app's own.
    pub(crate) fn report_hidden_header(&self, route: &Route, request: &Admitted, name: &str) {
        self.record(explain::hidden_header(route, request.label()).with_text(name));
    }

    /// For a reason that the host has worded.
    pub(crate) fn report_bad_login(&self, why: &str) {
        self.record(explain::bad_login(why));
    }

    /// Puts on disk that a user chose to follow a link out of a page that held `secrecy`.
    pub(crate) fn release_link(&self, secrecy: &TagSet) -> Result<(), Refusal> {
        let tags = secrecy.families();
        let known = tags.iter().filter(|tag| self.policy.glossary.allows(tag));
        (self.commit(explain::followed_link(known.cloned().collect())))
            .map_err(|_| Refusal::Forbidden)
    }
}
