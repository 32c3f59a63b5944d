//! What a program adds to a policy before it starts a host.

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::Arc;

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::Policy;
use difc_value::{Value, deserialize};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::deployment::{Caller, Deployment, Functions, Loading};
use crate::host::Host;

/// Made by [`Host::builder`].
#[must_use]
pub struct HostBuilder {
    policy: Policy,
    functions: Functions,
    stdout: Box<dyn Write + Send>,
    stderr: Box<dyn Write + Send>,
}

impl HostBuilder {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            policy,
            functions: Functions::default(),
            stdout: Box::new(std::io::stdout()),
            stderr: Box::new(std::io::stderr()),
        }
    }

    /// Offers `[function.NAME]` to the domains that are granted it.
    ///
    /// The guest's arguments are read into the tuple `A`, and `R` is fitted to the result that the
    /// guest imports. An error, or a value that does not fit, traps the guest.
    pub fn function<A, R, E, F>(
        mut self,
        name: &str,
        function: impl Fn(Caller, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + 'static,
        R: Serialize,
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let read = |arguments| {
            deserialize(Some(Value::Tuple(arguments))).map_err(|cause| cause.to_string())
        };
        self.functions.offer(name, read, function);
        self
    }

    /// As [`function`](Self::function), for arguments of any type. `R` may be a [`Value`].
    pub fn dynamic_function<R, E, F>(
        mut self,
        name: &str,
        function: impl Fn(Caller, Vec<Value>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        R: Serialize,
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        self.functions.offer(name, Ok, function);
        self
    }

    /// Sends the terminal's lines here instead of to the process's own streams. They are still an
    /// exit that accepts what `[terminal]` says.
    pub fn terminal(
        self,
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Self {
        Self {
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            ..self
        }
    }

    /// Compiles each component, opens the store and the audit log, runs each `init`, and starts each
    /// domain that has `start = true`. Call it inside a Tokio runtime.
    ///
    /// If a `tracing` subscriber is set by then, it gets the host's own warnings and notices, with the
    /// target `difc_host`. Otherwise they go to the terminal. Guests' output and denials always do.
    ///
    /// # Errors
    /// If a component, a folder, a function or a credential is missing or wrong, or a file cannot
    /// be opened.
    pub async fn start(self) -> Result<Host, Error> {
        self.start_by(Loading::AllOrNone).await
    }

    /// As `start`, but a domain that does not load fails alone, and many load while the host serves.
    #[doc(hidden)]
    pub async fn start_each_domain_alone(self) -> Result<Host, Error> {
        let host = self.start_by(Loading::EachAlone).await?;
        host.load_rest()?;
        Ok(host)
    }

    async fn start_by(self, loading: Loading) -> Result<Host, Error> {
        let terminal = Terminal::start(self.stdout, self.stderr)?;
        let start = move || {
            let first = Deployment::first(
                Arc::new(self.policy),
                self.functions,
                terminal.clone(),
                loading,
            );
            terminal.flush();
            first
        };
        Host::new(difc_system::threads::load(start).await??).await
    }
}

impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder").finish_non_exhaustive()
    }
}
