//! What one guest asks of another: typed calls, internal requests and children.

use std::sync::Arc;
use std::time::Instant;

use difc_audit::Explain;
use difc_monitor::{Denied, Endpoint, LabelTracker, Link, Subject};
use difc_policy::{Domain, Reuse};
use difc_resources::WorkBegun;
use difc_resources::http::{Callees, PendingReply};
use difc_resources::objects::Child;
use difc_resources::streams::CallerStreams;
use difc_value::RawValue;
use difc_wasi::calls::{Foreign, InTransit};
use difc_wasi::{Dispatcher, Pending, StartedCall};
use http::Request;
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::error::Context as _;
use wasmtime::{Result, format_err};
use wasmtime_wasi_http::{Error as HttpError, WasiBody};

use crate::activation::early_stop::{Detachable, EarlyStop};
use crate::activation::invocation::{AsyncCall, ChildRun, Invocation, TypedCall};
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
        match self.target(caller, import)? {
            (ImportTarget::Domain(name, export), _) => {
                let (job, link) = self.callee(caller, name, deadline)?;
                let invocation = TypedCall {
                    export: *export,
                    arguments,
                };
                Ok(Box::pin(self.run_callee(job, link, invocation)))
            }
            (ImportTarget::Function(function), foreign) => {
                let subject = caller.now();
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
                let tasks = &self.shared.services.tasks;
                Ok(Box::pin(Detachable::new(call, stop, runs_alone, tasks)))
            }
        }
    }

    fn start_call(
        self: Arc<Self>,
        caller: &LabelTracker,
        import: usize,
        values: Vec<RawValue>,
        streams: usize,
        deadline: Instant,
    ) -> Result<StartedCall> {
        let tasks = &self.shared.services.tasks;
        let (ImportTarget::Domain(name, export), _) = self.target(caller, import)? else {
            let call = self.clone().call(caller, import, values, deadline)?;
            let task = AbortOnDropHandle::new(tasks.spawn(call));
            return Ok(StartedCall {
                streams: None,
                writers: Vec::new(),
                result: Box::pin(async {
                    let (values, streams) = (Vec::from_iter(task.await??), Vec::new());
                    Ok(InTransit { values, streams })
                }),
            });
        };
        let (job, link) = self.callee(caller, name, deadline)?;
        let (own, writers, streams) = CallerStreams::new(caller, link.clone(), streams);
        let (reply_to, reply) = oneshot::channel();
        let invocation = AsyncCall {
            export: *export,
            arguments: InTransit { values, streams },
            reply_to,
        };
        let task = AbortOnDropHandle::new(tasks.spawn(self.run_callee(job, link, invocation)));
        let result = Box::pin(async {
            let Ok(result) = reply.await else {
                return Err((task.await?.err()).unwrap_or(format_err!("its callee gave no result")));
            };
            task.detach();
            Ok(result)
        });
        Ok(StartedCall {
            streams: Some(own),
            writers,
            result,
        })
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

impl Deployment {
    fn target(&self, caller: &LabelTracker, import: usize) -> Result<(&ImportTarget, &Foreign)> {
        let deployed = (self.find(&caller.now().domain().name)).context("the domain is gone")?;
        (deployed.import_targets.get(import))
            .zip(deployed.ready.compiled.foreign.get(import))
            .context("an import has no target")
    }

    fn callee(
        self: &Arc<Self>,
        caller: &LabelTracker,
        name: &str,
        deadline: Instant,
    ) -> Result<(Job, Arc<Link>)> {
        let ready = self.find(name).context("the callee is gone")?.ready.clone();
        let (callee, link) = (caller.call(&ready.policy, Endpoint::default())).map_err(refused)?;
        Ok((Job::new(self.clone(), ready, callee).until(deadline), link))
    }

    fn run_callee<I: Invocation<Output: 'static> + 'static>(
        &self,
        job: Job,
        link: Arc<Link>,
        invocation: I,
    ) -> impl Future<Output = Result<I::Output>> + use<I> {
        let (stop, domain) = (job.early_stop(), job.domain.policy.clone());
        let call = Box::pin(async move {
            let outcome = job.run(invocation).await;
            outcome.map_err(|failure| {
                format_err!("its callee {} {}", domain.location, failure.outline())
            })
        });
        let runs_alone = move || link.runs_alone();
        Detachable::new(call, stop, runs_alone, &self.shared.services.tasks)
    }
}

fn refused(denied: Denied) -> wasmtime::Error {
    format_err!("{}", denied.message())
}
