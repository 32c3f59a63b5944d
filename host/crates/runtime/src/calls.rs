//! What one guest asks of another: typed calls, internal requests and children.

use std::sync::Arc;
use std::time::Instant;

use difc_audit::Explain;
use difc_monitor::{Denied, Endpoint, LabelTracker, Subject};
use difc_policy::{Domain, Reuse};
use difc_resources::Changes;
use difc_resources::http::{Callees, PendingReply};
use difc_resources::objects::Child;
use difc_value::Datum;
use difc_wasi::{Dispatcher, Pending};
use http::Request;
use http_body_util::BodyExt;
use wasmtime::error::Context as _;
use wasmtime::{Result, format_err};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::activation::{Job, Role};
use crate::early_stop::{Detachable, EarlyStop};
use crate::wiring::Wire;
use crate::work::{Region, Typed};
use crate::{Failure, Generation, failure};

impl Callees for Generation {
    fn domain(&self, name: &str) -> Option<&Arc<Domain>> {
        Some(&self.find(name)?.running.policy)
    }

    fn request(
        self: Arc<Self>,
        callee: Arc<Subject>,
        request: Request<Option<WasiBody>>,
        deadline: Instant,
    ) -> PendingReply {
        Box::pin(async move {
            let domain = callee.domain().clone();
            let running = self.find(&domain.name).map(|member| member.running.clone());
            let Some(running) = running.filter(|running| running.parts().answers_requests(&domain))
            else {
                failure::broken(
                    &callee,
                    "was sent a request, but neither exports `wasi:http/incoming-handler` nor runs as a plain command",
                );
                return Err(HttpError::DestinationNotFound);
            };
            let mut job = Job::new(self.clone(), running, callee);
            job.deadline = Some(deadline);
            match self.respond(job, Box::new(request)).await {
                Ok((_, response)) => Ok(response.map(BodyExt::boxed_unsync)),
                Err(Failure::TimedOut(_)) => Err(HttpError::HttpResponseTimeout),
                Err(Failure::Overloaded(_)) => Err(HttpError::DestinationUnavailable),
                Err(failure) => Err(HttpError::InternalError(Some(format!(
                    "{} {}",
                    domain.site,
                    failure.outline()
                )))),
            }
        })
    }
}

impl Dispatcher for Generation {
    fn can_be_child(&self, name: &str) -> bool {
        self.find(name)
            .is_some_and(|member| member.running.entries.region.is_some())
    }

    fn call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        arguments: Vec<Datum>,
        deadline: Instant,
    ) -> Result<Pending<Result<Option<Datum>>>> {
        let subject = caller.now();
        let member = self
            .find(&subject.domain().name)
            .context("the domain is gone")?;
        let wired = member
            .wires
            .get(import)
            .zip(member.running.foreign.get(import));
        let refused = |denied: Denied| format_err!("{}", denied.message());
        let tasks = &self.core.services.tasks;
        match wired.context("an import is not wired")? {
            (Wire::Domain(name, export), _) => {
                let running = self
                    .find(name)
                    .context("the callee is gone")?
                    .running
                    .clone();
                let domain = running.policy.clone();
                let (callee, link) = caller.call(&domain, Endpoint::default()).map_err(refused)?;
                let mut job = Job::new(self.clone(), running, callee);
                job.deadline = Some(deadline);
                let work = Typed {
                    export: *export,
                    arguments,
                };
                let stop = job.early_stop();
                let call = async move {
                    let outcome = job.run(work).await;
                    outcome.map_err(|failure| {
                        format_err!("its callee {} {}", domain.site, failure.outline())
                    })
                };
                let runs_alone = move || link.runs_alone();
                Ok(Box::pin(Detachable::new(
                    Box::pin(call),
                    stop,
                    runs_alone,
                    tasks,
                )))
            }
            (Wire::Function(function), foreign) => {
                let permit = caller.call_function(function).map_err(refused)?;
                let call = self.core.functions.call(
                    permit,
                    function,
                    &subject,
                    &foreign.signature,
                    arguments,
                    deadline,
                )?;
                let (caller, function) = (caller.clone(), function.clone());
                let runs_alone = move || !caller.now().may_reach_function(&function);
                // Its caller now runs to its end, so only the time limit drops it.
                let stop = EarlyStop {
                    changes: Changes::default(),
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
        let Some(member) = self.find(&subject.domain().name) else {
            return;
        };
        let mut job = Job::new(self.clone(), member.running.clone(), subject);
        job.role = Role::Child {
            children: descendants.get(),
            original,
        };
        job.deadline = Some(deadline);
        self.core.services.tasks.spawn(async move {
            result.send(
                match job
                    .run(Region {
                        name,
                        argument,
                        descendants: &descendants,
                    })
                    .await
                {
                    Ok(returned) => returned.map(Into::into),
                    Err(failure) => Err(format!("the child {}", failure.outline())),
                },
            );
        });
    }
}
