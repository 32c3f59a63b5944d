//! Commands: the one that an operator runs, and those with `start = true`, which run again and again.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use difc_audit::Explain;
use difc_error::Error;
use difc_monitor::{Event, Subject};
use difc_policy::Placeholder;
use difc_resources::Changes;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::activation::{Job, Role};
use crate::domain::Running;
use crate::early_stop::stop_unless;
use crate::work::Command;
use crate::{Failure, Generation};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A run that lasts this long also resets the pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a command that is being stopped may go on with a message that it has taken.
const GRACE_FOR_MESSAGE: Duration = Duration::from_secs(10);

/// How a command ended, as far as the terminal may know.
pub enum Ending {
    Exited(i32),
    /// It trapped, or met a limit.
    Stopped,
    Hidden,
}

impl Generation {
    /// Runs the policy's one command on the host's own standard streams.
    pub async fn run(
        self: Arc<Self>,
        arguments: Vec<String>,
        vars: &[(Arc<str>, Arc<str>)],
    ) -> Result<Ending, Error> {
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
                command.site
            )));
        }
        let running = self.member(&command.name)?.running.clone();
        let subject = self
            .monitor
            .activate_command(&running.policy, bindings, None);
        let subject =
            subject.map_err(|report| Error::failed(report.explain(&Default::default())))?;
        let (outcome, ended) = self
            .run_command(running, subject, Some(arguments), Changes::default())
            .await;
        match outcome {
            _ if ended.print().is_none() => {
                ended.deny(Event::HiddenOutput);
                Ok(Ending::Hidden)
            }
            Ok(status) => Ok(Ending::Exited(status)),
            Err(Failure::Overloaded(_)) => Err(Error::failed("there was no room for the command")),
            Err(_) => Ok(Ending::Stopped),
        }
    }

    /// Also returns the subject that it ended with.
    async fn run_command(
        self: Arc<Self>,
        running: Arc<Running>,
        mut subject: Arc<Subject>,
        arguments: Option<Vec<String>>,
        changes: Changes,
    ) -> (Result<i32, Failure>, Arc<Subject>) {
        let mut job = Job::new(self, running, subject.clone());
        (job.role, job.changes) = (Role::Command, changes);
        let outcome = job
            .run_and_see(Command { arguments }, |ended| subject = ended)
            .await;
        (outcome, subject)
    }

    /// Starts those that `old` did not have.
    pub(crate) fn start_commands(&self, old: Option<&Self>) {
        let is_new = |running: &&Arc<Running>| !old.is_some_and(|old| old.has(running));
        for running in self
            .domains()
            .filter(|running| running.policy.start && self.policy.runs.is_none())
            .filter(is_new)
        {
            let stop = self.core.stop.clone();
            let runs = keep_running(self.newest.clone(), running.clone(), stop);
            self.core.commands.spawn(runs);
        }
    }
}

async fn keep_running(
    newest: Arc<Mutex<Weak<Generation>>>,
    running: Arc<Running>,
    stop: CancellationToken,
) -> Option<()> {
    let stopped = || stop.run_until_cancelled(running.retired.cancelled());
    let (mut last, mut pause) = (None, FIRST_PAUSE);
    loop {
        let generation = newest
            .lock()
            .upgrade()
            .filter(|newest| newest.has(&running) && !stop.is_cancelled())?;
        let core = generation.core.clone();
        let bindings = generation.policy.bind_vars(&[]).ok()?;
        let subject = generation
            .monitor
            .activate_command(&running.policy, bindings, last.as_ref())
            .ok()?;
        let (started, changes) = (Instant::now(), Changes::default());
        let run = generation.run_command(running.clone(), subject.clone(), None, changes.clone());
        let out_of_time = async {
            stopped().await;
            tokio::time::sleep(GRACE_FOR_MESSAGE).await;
        };
        let (outcome, ended) = tokio::select! {
            ran = stop_unless(run, stopped(), || changes.holds_message()) => ran?,
            () = out_of_time => return None,
            // It may remember what was erased. It is stopped whatever it has read, so this tells nothing.
            () = erasure(&core, &subject) => continue,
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
async fn erasure(core: &crate::generation::Core, subject: &Subject) {
    loop {
        let erased = core.erased.notified();
        if subject.may_hold_erased() {
            return;
        }
        erased.await;
    }
}
