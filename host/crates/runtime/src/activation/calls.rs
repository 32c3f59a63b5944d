//! What one guest asks of another: typed calls, internal requests and children.

use std::sync::Arc;
use std::time::Instant;

use difc_audit::Explain;
use difc_monitor::{Denied, Endpoint, LabelTracker, Subject};
use difc_policy::{Domain, Reuse};
use difc_resources::WorkBegun;
use difc_resources::http::{Callees, PendingReply};
use difc_resources::objects::Child;
use difc_value::RawValue;
use difc_wasi::{Dispatcher, Pending};
use http::Request;
use http_body_util::BodyExt;
use wasmtime::error::Context as _;
use wasmtime::{Result, format_err};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::activation::early_stop::{Detachable, EarlyStop};
use crate::activation::invocation::{ChildRun, TypedCall};
use crate::activation::{Job, Role};
use crate::deployment::Deployment;
use crate::instance::{Failure, failure};
use crate::load::ImportTarget;

impl Callees for Deployment {
    fn domain(&self, name: &str) -> Option<&Arc<Domain>> {
        Some(&self.find(name)?.ready.policy)
    }

    fn request(
        self: Arc<Self>,
        callee: Arc<Subject>,
        request: Request<Option<WasiBody>>,
        deadline: Instant,
    ) -> PendingReply {
        Box::pin(async move {
            let domain = callee.domain().clone();
            let ready = self.find(&domain.name).map(|found| found.ready.clone());
            let Some(ready) = ready.filter(|ready| ready.compiled.answers_requests()) else {
                let why =
                    "neither exports `wasi:http/incoming-handler` nor runs as a plain command";
                failure::broken(&callee, &format!("was sent a request, but {why}"));
                return Err(HttpError::DestinationNotFound);
            };
            let job = Job::new(self.clone(), ready, callee).until(deadline);
            match self.respond(job, Box::new(request)).await {
                Ok((_, response)) => Ok(response.map(BodyExt::boxed_unsync)),
                Err(Failure::TimedOut(_)) => Err(HttpError::HttpResponseTimeout),
                Err(Failure::Overloaded(_)) => Err(HttpError::DestinationUnavailable),
                Err(failure) => Err(HttpError::InternalError(Some(format!(
                    "{} {}",
                    domain.location,
                    failure.outline()
                )))),
            }
        })
    }
}

impl Dispatcher for Deployment {
    fn can_be_child(&self, name: &str) -> bool {
        self.find(name)
            .is_some_and(|deployed| deployed.ready.compiled.entries.region.is_some())
    }

    fn call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        arguments: Vec<RawValue>,
        deadline: Instant,
    ) -> Result<Pending<Result<Option<RawValue>>>> {
        let subject = caller.now();
        let deployed = self
            .find(&subject.domain().name)
            .context("the domain is gone")?;
        let target = deployed
            .import_targets
            .get(import)
            .zip(deployed.ready.compiled.foreign.get(import));
        let refused = |denied: Denied| format_err!("{}", denied.message());
        let tasks = &self.shared.services.tasks;
        match target.context("an import has no target")? {
            (ImportTarget::Domain(name, export), _) => {
                let ready = self.find(name).context("the callee is gone")?.ready.clone();
                let domain = ready.policy.clone();
                let (callee, link) = caller.call(&domain, Endpoint::default()).map_err(refused)?;
                let job = Job::new(self.clone(), ready, callee).until(deadline);
                let invocation = TypedCall {
                    export: *export,
                    arguments,
                };
                let stop = job.early_stop();
                let call = Box::pin(async move {
                    let outcome = job.run(invocation).await;
                    outcome.map_err(|failure| {
                        format_err!("its callee {} {}", domain.location, failure.outline())
                    })
                });
                let runs_alone = move || link.runs_alone();
                Ok(Box::pin(Detachable::new(call, stop, runs_alone, tasks)))
            }
            (ImportTarget::Function(function), foreign) => {
                let permit = caller.call_function(function).map_err(refused)?;
                let function = permit.target().clone();
                let (functions, signature) = (&self.shared.functions, &foreign.signature);
                let call = functions.call(permit, &subject, signature, arguments, deadline)?;
                let caller = caller.clone();
                let runs_alone = move || !caller.now().may_reach_function(&function);
                // The guest now runs to its end, so only the time limit drops the call.
                let stop = EarlyStop {
                    changes: WorkBegun::default(),
                    reuse: Reuse::Request,
                };
                Ok(Box::pin(Detachable::new(call, stop, runs_alone, tasks)))
            }
        }
    }

    fn spawn(self: Arc<Self>, child: Child) {
        let Child {
            subject,
            original,
            name,
            argument,
            deadline,
            descendants,
            result,
        } = child;
        let Some(deployed) = self.find(&subject.domain().name) else {
            return;
        };
        let mut job = Job::new(self.clone(), deployed.ready.clone(), subject).until(deadline);
        job.role = Role::Child {
            children: descendants.get(),
            original,
        };
        self.shared.services.tasks.spawn(async move {
            let invocation = ChildRun {
                name,
                argument,
                descendants: &descendants,
            };
            result.send(match job.run(invocation).await {
                Ok(returned) => returned.map(Into::into),
                Err(failure) => Err(format!("the child {}", failure.outline())),
            });
        });
    }
}
