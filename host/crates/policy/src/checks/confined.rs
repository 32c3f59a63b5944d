//! What a route with `browser = "confined"` needs.

use crate::description::Browser;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::syntax::template::Placeholder;
use crate::tables::Route;

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let mut confined = (policy.routes.iter()).filter(|route| route.browser == Browser::Confined);
    confined.try_for_each(has_pages_of_one_label)?;
    let Some(frames) = &policy.settings.frame_origin else {
        return Ok(());
    };
    let is_frames = |url: &str| url == frames.origin().ascii_serialization();
    let mut origins = policy.origins.iter();
    if let Some(origin) = origins.find(|own| own.url.as_deref().is_some_and(is_frames)) {
        let message = format!("{} is the `frame_origin`", origin.location);
        let help = "a confined page reaches its routes with no [origin]; remove the table";
        return Err(origin.location.problem(message).help(help));
    }
    let is_hidden = |route: &&Route| route.hostname.as_deref() == frames.host_str();
    match policy.routes.iter().find(is_hidden) {
        Some(route) if frames.port().is_none() => {
            let message = format!("{} has the name of the `frame_origin`", route.title());
            let help = "give `frame_origin` a name or a port that nothing else uses";
            Err(route.location.problem(message).help(help))
        }
        _ => Ok(()),
    }
}

fn has_pages_of_one_label(route: &Route) -> Result<(), Problem> {
    if route.one_way {
        let message = "a `one_way` route has no pages to confine";
        let help = "remove `browser`; a confined page can call the route as it is";
        return Err(route.location.problem(message).help(help));
    }
    let own = route.domain().map(|domain| &domain.secrecy);
    let mut used = ([&route.secrecy].into_iter().chain(own)).flat_map(|tags| tags.placeholders());
    match used.find(|(placeholder, _)| **placeholder == Placeholder::Connection) {
        Some((_, span)) => {
            let message = format!(
                "{} is confined, so its label cannot have `{{connection}}`",
                route.title()
            );
            Err(Problem::new(span.clone(), message).help("a page uses several connections"))
        }
        None => Ok(()),
    }
}

impl Policy {
    #[doc(hidden)]
    pub fn is_for_this_machine(&self) -> bool {
        self.settings.addr.ip().is_loopback() && self.settings.proxies.is_empty()
    }

    /// A confined route that has no second origin away from this machine, and what `check` says of it.
    #[doc(hidden)]
    pub fn lacks_frame_origin(&self) -> Option<(&Route, String)> {
        let mut routes = self.routes.iter();
        let route = routes.find(|route| route.browser == Browser::Confined)?;
        let message = format!(
            "{} runs its scripts only on localhost, until [server] names a second origin, \
             such as `frame_origin = \"https://frames.example.com\"`",
            route.title()
        );
        (self.settings.frame_origin.is_none()).then_some((route, message))
    }
}
