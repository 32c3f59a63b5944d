//! What the monitor last allowed on a connection, whose next request is usually the same client's
//! to the same route. A refusal is never remembered, so each one is recorded.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Monitor;
use super::admission::{Admitted, Refusal};
use super::browser::Provenance;
use crate::policy::{Bindings, Route};

#[derive(Default)]
pub(crate) struct Precedent(Mutex<Option<Case>>);

/// All that admission depends on, besides the policy and the route.
pub(crate) struct Applicant {
    pub(crate) bindings: Bindings,
    pub(crate) provenance: Provenance,
    /// Stands for the client, so that each gets a fair share of the host.
    pub(crate) party: Option<u64>,
}

struct Case {
    /// It keeps its policy in memory, so no other route can come to have the address.
    monitor: Arc<Monitor>,
    route_address: usize,
    provenance: Provenance,
    request: Arc<Admitted>,
}

impl Monitor {
    /// [`Monitor::admit`] and then [`Monitor::confine`].
    pub(crate) fn admit_on(
        self: &Arc<Self>,
        precedent: &Precedent,
        route: &Route,
        applicant: Applicant,
    ) -> Result<Arc<Admitted>, Refusal> {
        let Applicant {
            mut bindings,
            provenance,
            party,
        } = applicant;
        self.policy.bind_defaults(&mut bindings);
        let route_address = std::ptr::from_ref(route).addr();
        if let Some(last) = &*precedent.0.lock()
            && Arc::ptr_eq(&last.monitor, self)
            && (last.route_address, last.provenance) == (route_address, provenance)
            && (last.request.party, &last.request.bindings) == (party, &bindings)
        {
            return Ok(last.request.clone());
        }
        let mut request = self.admit(route, bindings)?;
        self.confine(route, &mut request, provenance)?;
        request.party = party;
        let request = Arc::new(request);
        *precedent.0.lock() = Some(Case {
            monitor: self.clone(),
            route_address,
            provenance,
            request: request.clone(),
        });
        Ok(request)
    }
}
