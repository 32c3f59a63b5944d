//! A call from the embedding program, or from an agent, into a domain.

use std::fmt;
use std::sync::Arc;

use difc_audit::Explain;
use difc_audit::terminal::printable;
use difc_error::{Error, ErrorKind};
use difc_label::{Label, TagSet};
use difc_monitor::{Link, Subject};
use difc_policy::{Bindings, Domain};
use difc_value::{RawValue, Value, deserialize, fit_arguments};
use difc_wasi::calls::{find_export, signature};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::component::ComponentExportIndex;

use crate::activation::{Detachable, Job, TypedCall};
use crate::deployment::Deployment;
use crate::instance::{Failure, ReadyDomain};
use crate::load::{Export, tools};

/// Made by [`Host::call`](super::Host::call), and run by [`typed`](Self::typed) or
/// [`dynamic`](Self::dynamic). Dropping the future of either stops the guest and frees its instance,
/// unless the guest has begun to change something. It then runs to its end or its time limit.
#[derive(Clone)]
#[must_use]
pub struct Call {
    deployment: Arc<Deployment>,
    domain: String,
    export: String,
    label: Label,
    accepts: TagSet,
    vars: Vec<(Arc<str>, Arc<str>)>,
}

impl Call {
    pub(crate) fn new(deployment: Arc<Deployment>, domain: &str, export: &str) -> Self {
        Self {
            deployment,
            domain: domain.to_owned(),
            export: export.to_owned(),
            label: Label::default(),
            accepts: TagSet::default(),
            vars: Vec::new(),
        }
    }

    /// The label of the arguments, at which the guest starts. The default is public.
    pub fn label(self, label: impl Into<Label>) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }

    /// Adds to the tags that the reply may hold. Those of the call's own label are always accepted.
    pub fn accepts(self, tags: impl Into<TagSet>) -> Self {
        Self {
            accepts: self.accepts.union(&tags.into()),
            ..self
        }
    }

    /// Gives `{var.NAME}` its value, for the domain and all that it calls. The value is data.
    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.vars.push((name.into(), value.into()));
        self
    }

    /// Runs the call. `arguments` is a tuple, with an item for each parameter.
    ///
    /// A struct fits a record, and an enum a variant, whatever the case of their names.
    ///
    /// # Errors
    /// [`ErrorKind`] tells an argument or a result that does not fit from a denial, a trap, a time
    /// limit and overload. The message holds nothing that the call does not accept.
    pub async fn typed<R: DeserializeOwned>(self, arguments: impl Serialize) -> Result<R, Error> {
        let title = self.title();
        let result = self.serialized(arguments).await?;
        deserialize(result).map_err(|cause| {
            Error::invalid(printable(&format!(
                "cannot read the result of {title}: {cause}"
            )))
        })
    }

    /// As [`typed`](Self::typed), for types that are known only at run time. A function with no
    /// result gives `None`.
    ///
    /// # Errors
    /// As [`typed`](Self::typed).
    pub async fn dynamic(self, arguments: Vec<Value>) -> Result<Option<Value>, Error> {
        self.serialized(arguments).await
    }

    #[doc(hidden)]
    pub async fn serialized(self, arguments: impl Serialize) -> Result<Option<Value>, Error> {
        let ready = &self.deployment.require(&self.domain)?.ready;
        let invalid =
            |fault: String| Error::invalid(format!("cannot call {}: {fault}", self.title()));
        let found = ready
            .compiled
            .linked
            .component()
            .and_then(|component| find_export(component, &self.export));
        let (function, export) =
            found.ok_or_else(|| invalid("the component has no such export".to_owned()))?;
        let signature = signature(&function).map_err(|fault| invalid(format!("it {fault}")))?;
        if signature.has_streams {
            return Err(invalid(
                "it passes a stream, which only another domain can".to_owned(),
            ));
        }
        let fitted = fit_arguments(&arguments, &signature)
            .map_err(|fault| invalid(format!("{fault}; it is {signature}")))?;
        drop(arguments);

        let accepts = self.accepts.union(self.label.secrecy());
        let bindings = self.check().map_err(invalid)?;
        let monitor = &self.deployment.monitor;
        let subject = monitor.activate_for_program(
            &ready.policy,
            self.label.clone(),
            accepts.clone(),
            bindings,
        );
        let subject = subject.map_err(|denied| error(denied.into(), &accepts))?;
        let result = (self.deployment.call(ready, subject, export, fitted)).await;
        let result = result.map_err(|failure| error(failure, &accepts))?;
        Ok(result
            .zip(signature.result)
            .and_then(|(raw, ty)| Value::of(raw, &ty)))
    }

    /// Checks the tags and variables against the policy, so that a typo cannot become a new secret.
    fn check(&self) -> Result<Bindings, String> {
        let policy = &self.deployment.policy;
        let (secrecy, integrity) = (self.label.secrecy(), self.label.integrity());
        if secrecy.is_everything() || integrity.is_everything() {
            return Err("a label cannot hold `*`".to_owned());
        }
        let mut tags = secrecy
            .iter()
            .chain(integrity.iter())
            .chain(self.accepts.iter());
        if let Some(tag) = tags.find(|tag| !policy.tags.allows(tag)) {
            return Err(format!("the tag `{tag}` is not declared in [tags]"));
        }
        policy.bind_vars(&self.vars)
    }

    fn title(&self) -> String {
        format!("`{}` of [domain.{}]", self.export, self.domain)
    }
}

impl Deployment {
    /// The functions of `domain` that a call can reach.
    pub fn exports_of(&self, domain: &Arc<Domain>) -> Result<Vec<Export>, Error> {
        let compiled = &self.require(&domain.name)?.ready.compiled;
        Ok(tools::exports(domain, compiled, &mut Vec::new()))
    }

    /// Runs one of `tools` for an agent. An error holds nothing above the label that `link` has shown.
    pub async fn call_tool(
        self: &Arc<Self>,
        export: &Export,
        (subject, link): (Arc<Subject>, &Link),
        arguments: impl Serialize,
    ) -> Result<Option<Value>, Error> {
        let ready = &self.require(&export.domain.name)?.ready;
        let fitted = fit_arguments(&arguments, &export.signature).map_err(Error::invalid)?;
        drop(arguments);
        let result = self.call(ready, subject, export.index, fitted).await;
        let result = result.map_err(|failure| error(failure, link.shown().secrecy()))?;
        Ok((result.zip(export.signature.result.as_ref())).and_then(|(raw, ty)| Value::of(raw, ty)))
    }

    async fn call(
        self: &Arc<Self>,
        domain: &Arc<ReadyDomain>,
        subject: Arc<Subject>,
        export: ComponentExportIndex,
        arguments: Vec<RawValue>,
    ) -> Result<Option<RawValue>, Failure> {
        let job = Job::new(self.clone(), domain.clone(), subject);
        let stop = job.early_stop();
        let call = Box::pin(job.run(TypedCall { export, arguments }));
        Detachable::new(call, stop, || false, &self.shared.services.tasks).await
    }
}

fn error(failure: Failure, accepts: &TagSet) -> Error {
    let outline = format!("the guest {}", failure.outline());
    let (kind, report) = match failure {
        Failure::Refused(_) => (ErrorKind::Denied, None),
        Failure::Withheld(report) => (ErrorKind::Denied, Some(report)),
        Failure::Overloaded(report) => (ErrorKind::Overloaded, Some(report)),
        Failure::TimedOut(report) => (ErrorKind::TimedOut, Some(report)),
        Failure::Broken(report) => (ErrorKind::Trapped, report),
    };
    Error::new(
        kind,
        report.map_or(outline, |report| report.explain(accepts)),
    )
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a call to {} at {}", self.title(), self.label)
    }
}
