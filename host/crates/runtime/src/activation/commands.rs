//! Commands: the one that an operator runs, and those with `start = true`, which run again and again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::Explain;
use difc_error::Error;
use difc_monitor::{Event, Subject};
use difc_policy::Placeholder;
use difc_resources::WorkBegun;

use crate::activation::early_stop::stop_unless;
use crate::activation::invocation::CommandRun;
use crate::activation::{Job, Role};
use crate::deployment::{Deployment, SharedState};
use crate::instance::{Failure, ReadyDomain};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A run that lasts this long also resets the pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a command that is being stopped may go on with a message that it has taken.
const GRACE_FOR_MESSAGE: Duration = Duration::from_secs(10);

/// How a command ended, as far as the terminal may know.
pub enum CommandExit {
    Exited(i32),
    /// It trapped, or met a limit.
    Stopped,
    Hidden,
}

impl Deployment {
    /// Runs the policy's one command on the host's own standard streams.
    pub async fn run(
        self: Arc<Self>,
        arguments: Vec<String>,
        vars: &[(Arc<str>, Arc<str>)],
    ) -> Result<CommandExit, Error> {
        let command = self
            .policy
            .runs
            .as_ref()
            .ok_or_else(|| Error::failed("there is no command"))?;
        let bindings = self.policy.bind_vars(vars).map_err(Error::invalid)?;
        if let Some(placeholder) = command
            .placeholders
            .iter()
            .find(|name| bindings.get(name).is_none())
        {
            let way = match placeholder {
                Placeholder::Var(name) => format!("give it with `--var {name}=VALUE`"),
                _ => "only a request gives that; use a `{var.NAME}`".to_owned(),
            };
            return Err(Error::invalid(format!(
                "{} needs a value for `{placeholder}`; {way}",
                command.location
            )));
        }
        let ready = self.require(&command.name)?.ready.clone();
        let subject = self.monitor.activate_command(&ready.policy, bindings, None);
        let subject =
            subject.map_err(|report| Error::failed(report.explain(&Default::default())))?;
        let (outcome, ended) = self
            .run_command(ready, subject, Some(arguments), WorkBegun::default())
            .await;
        match outcome {
            _ if ended.print().is_none() => {
                ended.deny(Event::HiddenOutput);
                Ok(CommandExit::Hidden)
            }
            Ok(status) => Ok(CommandExit::Exited(status)),
            Err(Failure::Overloaded(_)) => Err(Error::failed("there was no room for the command")),
            Err(_) => Ok(CommandExit::Stopped),
        }
    }

    /// Returns the command's exit status, and the subject that it ended with.
    async fn run_command(
        self: Arc<Self>,
        ready: Arc<ReadyDomain>,
        mut subject: Arc<Subject>,
        arguments: Option<Vec<String>>,
        changes: WorkBegun,
    ) -> (Result<i32, Failure>, Arc<Subject>) {
        let mut job = Job::new(self, ready, subject.clone());
        (job.role, job.changes) = (Role::Command, changes);
        let outcome = job
            .run_then(CommandRun { arguments }, |ended| subject = ended)
            .await;
        (outcome, subject)
    }

    /// Starts the domains with `start = true` that `old` did not have.
    pub(crate) fn start_commands(&self, old: Option<&Self>) {
        let is_new = |ready: &&Arc<ReadyDomain>| !old.is_some_and(|old| old.has(ready));
        for ready in self
            .domains()
            .filter(|ready| ready.policy.start && !self.policy.is_narrowed)
            .filter(is_new)
        {
            let runs = keep_running(self.shared.clone(), ready.clone());
            self.shared.commands.spawn(runs);
        }
    }
}

/// Starts the command again each time that it ends, until the host stops or the domain is replaced.
async fn keep_running(shared: Arc<SharedState>, ready: Arc<ReadyDomain>) -> Option<()> {
    let stop = &shared.stop;
    let stopped = || stop.run_until_cancelled(ready.retired.cancelled());
    let (mut last, mut pause) = (None, FIRST_PAUSE);
    loop {
        let deployment = shared
            .newest()
            .filter(|newest| newest.has(&ready) && !stop.is_cancelled())?;

        let bindings = deployment.policy.bind_vars(&[]).ok()?;
        let subject = deployment
            .monitor
            .activate_command(&ready.policy, bindings, last.as_ref())
            .ok()?;
        let (started, changes) = (Instant::now(), WorkBegun::default());
        let run = deployment.run_command(ready.clone(), subject.clone(), None, changes.clone());
        // The command may remember what was erased. It is stopped whatever it has read, so this tells nothing.
        let stopped_or_erased = || async {
            tokio::select! {
                _ = stopped() => {}
                () = erasure(&shared, &subject) => {}
            }
        };
        let out_of_time = async {
            stopped_or_erased().await;
            tokio::time::sleep(GRACE_FOR_MESSAGE).await;
        };
        let ran = tokio::select! {
            ran = stop_unless(run, stopped_or_erased(), || changes.holds_message()) => ran,
            () = out_of_time => None,
        };
        let (outcome, ended) = match ran {
            Some(ran) => ran,
            None if ready.retired.is_cancelled() => return None,
            None => continue,
        };
        match outcome {
            Ok(0) => ended.warn(
                "ended, and is started again, since it has `start = true`",
                "",
            ),
            Ok(status) => drop(ended.failed("ended with an error", &format!("status {status}"))),
            Err(_) => {}
        }
        last = Some(ended.label().clone());
        if started.elapsed() >= LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        tokio::time::timeout(pause, stopped()).await.err()?;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Waits until a tag that `subject` may come to hold has been erased.
async fn erasure(shared: &SharedState, subject: &Subject) {
    loop {
        let erased = shared.erased.notified();
        if subject.may_hold_erased() {
            return;
        }
        erased.await;
    }
}
