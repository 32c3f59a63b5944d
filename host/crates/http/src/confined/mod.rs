//! Pages whose scripts run, and still cannot leak. The route's own address serves a shell of the
//! host's. The app runs inside it, in a `credentialless` frame on a second origin, where it can reach
//! only the host and has only one cookie: a sealed [`Pass`] that names its user and its label.

pub(crate) mod frame;
mod frame_storage;
mod pass;
pub(crate) mod shell;

use difc_monitor::ConfinedPage;
use difc_policy::{Policy, RequestPath, Route};

use crate::request::routing;
pub(crate) use pass::Pass;

/// The route of the address that `page` says that it has. None unless it could have that address.
fn route_of<'a>(
    policy: &'a Policy,
    page: &ConfinedPage<'_>,
    hostname: &str,
    path: &str,
) -> Option<&'a Route> {
    let mut bindings = page.client().clone();
    let route = routing::find(policy, hostname, &RequestPath::parse(path)?, &mut bindings).ok()?;
    page.stays_at(route, &bindings).then_some(route)
}
