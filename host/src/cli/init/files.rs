//! Puts a plan on disk, whole or not at all. It replaces no file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::plan::Plan;
use super::policy_text;
use crate::{Error, Policy};

/// The files and folders made so far, oldest first.
#[derive(Default)]
struct Made(Vec<PathBuf>);

pub(super) fn write(plan: &Plan, folder: &Path, policy: &Path) -> Result<(), Error> {
    let mut made = Made::default();
    let outcome = made.write(plan, folder, policy);
    if outcome.is_err() {
        for path in made.0.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
    outcome
}

impl Made {
    fn write(&mut self, plan: &Plan, folder: &Path, policy: &Path) -> Result<(), Error> {
        for path in plan.folders.iter().map(|own| folder.join(own)) {
            self.folder(&path).map_err(failed(&path))?;
        }
        for (from, to) in &plan.copies {
            let to = folder.join(to);
            self.copy(&folder.join(from), &to).map_err(failed(&to))?;
        }
        // Variables are often passwords.
        let has_variables = plan.domains.iter().any(|own| !own.config.is_empty());
        (self.file(policy, if has_variables { 0o600 } else { 0o666 }))
            .and_then(|mut file| file.write_all(policy_text::of(plan).as_bytes()))
            .map_err(failed(policy))?;
        Policy::load(policy).map(drop).map_err(|cause| {
            Error::invalid(format!(
                "{cause}\nThat is the policy that the app would need, so nothing was written."
            ))
        })
    }

    fn copy(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        to.parent().map_or(Ok(()), |parent| self.folder(parent))?;
        io::copy(&mut File::open(from)?, &mut self.file(to, 0o600)?).map(drop)
    }

    fn file(&mut self, path: &Path, mode: u32) -> io::Result<File> {
        let file = (OpenOptions::new().write(true).create_new(true).mode(mode)).open(path)?;
        self.0.push(path.to_owned());
        Ok(file)
    }

    fn folder(&mut self, path: &Path) -> io::Result<()> {
        let is_missing = |own: &&Path| !own.as_os_str().is_empty() && !own.is_dir();
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.0.push(folder.to_owned());
        }
        Ok(())
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failed(format!("cannot write {}: {cause}", path.display()))
}
