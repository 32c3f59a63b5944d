//! `--build`.

use std::process::{Command, Stdio};

use difc_audit::terminal::say_now;

use crate::{Error, Policy};

pub(super) fn run(policy: &Policy) -> Result<(), Error> {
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
