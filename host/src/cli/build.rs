//! `--build`.

use std::process::{Command, Stdio};

use difc_audit::terminal::say_now;

use crate::{Error, Policy};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Build {
    Never,
    Once,
    /// The command is told, so that it can prefer a quick build to a quick component.
    OnEachSave,
}

impl Build {
    pub(super) fn new(builds: bool, watches: bool) -> Self {
        match (builds, watches) {
            (false, _) => Self::Never,
            (true, false) => Self::Once,
            (true, true) => Self::OnEachSave,
        }
    }

    /// Builds a policy's components, and loads it. Blocks.
    pub(super) fn load(self, load: impl Fn() -> Result<Policy, Error>) -> Result<Policy, Error> {
        if self != Self::Never {
            run(&load()?, self)?;
        }
        // The build may have made links and folders, which the policy's rules must see.
        let mut policy = load()?;
        policy.settings.expects_rebuilds = self != Self::Never;
        Ok(policy)
    }
}

fn run(policy: &Policy, build: Build) -> Result<(), Error> {
    let mut done = Vec::new();
    for domain in &policy.domains {
        let Some(command) = domain
            .build
            .as_ref()
            .filter(|command| !done.contains(command))
        else {
            continue;
        };
        say_now(&format!("Building {}: {command}", domain.name));
        let failed = |why: &dyn std::fmt::Display| {
            Error::failed(format!("the `build` of {} failed: {why}", domain.location))
        };
        let status = Command::new("sh")
            .args(["-c", command])
            .envs((build == Build::OnEachSave).then_some(("DIFC_HOST_WATCH", "1")))
            .current_dir(policy.folder())
            .stdin(Stdio::null())
            // Under `run`, stdout is the guest's.
            .stdout(std::io::stderr())
            .status()
            .map_err(|cause| failed(&cause))?;
        if !status.success() {
            return Err(failed(&status));
        }
        done.push(command);
    }
    Ok(())
}
