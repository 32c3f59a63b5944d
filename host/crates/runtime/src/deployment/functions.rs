//! Functions that the embedding program offers to guests.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use difc_error::Error;
use difc_label::Label;
use difc_monitor::{CallFunction, Permit, Subject};
use difc_policy::{Bindings, Function, Placeholder, Policy};
use difc_value::{RawValue, Signature, Value, fit};
use difc_wasi::Pending;
use serde::Serialize;
use serde_value::Value as Loose;
use wasmtime::error::Context;
use wasmtime::{Result, format_err};

/// The guest that is calling a function of the embedding program.
#[derive(Clone, Debug)]
pub struct Caller {
    domain: String,
    label: Label,
    bindings: Bindings,
}

/// The functions that the program offers, by name.
#[derive(Default)]
pub(crate) struct Functions(HashMap<String, Body>);

/// An error traps the guest.
type Body =
    Box<dyn Fn(Caller, Vec<Value>) -> Result<Pending<Result<Loose, String>>, String> + Send + Sync>;

impl Caller {
    /// The name of its domain.
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// Its label when it made the call, and so the label of the arguments.
    pub fn label(&self) -> &Label {
        &self.label
    }

    /// The value of `{var.NAME}`, which the guest cannot change.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.bindings
            .get(&Placeholder::Var(name.into()))
            .map(|value| &**value)
    }

    /// The value of `{auth.user}`, which the guest cannot change.
    pub fn user(&self) -> Option<&str> {
        self.bindings.get(&Placeholder::User).map(|value| &**value)
    }
}

impl Functions {
    /// `read` turns the guest's arguments into the function's.
    pub(crate) fn offer<A, R: Serialize, E: Display, F>(
        &mut self,
        name: &str,
        read: fn(Vec<Value>) -> Result<A, String>,
        function: impl Fn(Caller, A) -> F + Send + Sync + 'static,
    ) where
        A: 'static,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let body = move |caller, arguments| {
            let call = function(caller, read(arguments)?);
            Ok(Box::pin(async move {
                let result = call.await.map_err(|error| error.to_string())?;
                serde_value::to_value(result).map_err(|cause| cause.to_string())
            }) as Pending<_>)
        };
        self.0.insert(name.to_owned(), Box::new(body));
    }

    /// Checks that the program offers each granted function, and none that the policy lacks.
    pub(crate) fn check(&self, policy: &Policy) -> Result<(), Error> {
        let mut granted = policy.domains.iter().flat_map(|domain| &domain.functions);
        if let Some(function) = granted.find(|function| !self.0.contains_key(&function.name)) {
            let problem = function
                .location
                .problem(format!("nothing offers {}", function.location));
            return Err(policy
                .refusal(&problem.help(
                    "a program that embeds the host offers it with `HostBuilder::function`",
                )));
        }
        match self.0.keys().find(|name| {
            !policy
                .functions
                .iter()
                .any(|function| function.name == **name)
        }) {
            Some(name) => Err(Error::invalid(format!(
                "the program offers `{name}`, but the policy has no [function.{name}]"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn call(
        &self,
        permit: Permit<CallFunction, Arc<Function>>,
        subject: &Subject,
        signature: &Signature,
        arguments: Vec<RawValue>,
        deadline: Instant,
    ) -> Result<Pending<Result<Option<RawValue>>>> {
        let function = permit.target();
        let body = self
            .0
            .get(&function.name)
            .context("nothing offers the function")?;
        let caller = Caller {
            domain: subject.domain().name.clone(),
            label: permit.label().clone(),
            bindings: subject.bindings().clone(),
        };
        let arguments = Value::of_each(arguments, signature.parameter_types())
            .context("an argument is not of its type")?;
        let (location, ty) = (function.location.clone(), signature.result.clone());
        let call = body(caller, arguments).map_err(|why| {
            format_err!("{location} cannot take the arguments of {signature}: {why}")
        })?;
        Ok(Box::pin(async move {
            let result = tokio::time::timeout_at(deadline.into(), call).await;
            let result =
                result.map_err(|_| format_err!("{location} ran past the guest's time limit"))?;
            let result = result.map_err(|why| format_err!("{location} failed: {why}"))?;
            fit(result, ty.as_ref())
                .map_err(|why| format_err!("the result of {location} does not fit: {why}"))
        }))
    }
}
