//! Reloading on SIGHUP, and with `--watch` when a file changes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use difc_audit::terminal::say_now;
use difc_policy::FileVersion;
use tokio::signal::unix::Signal;
use tokio::task::spawn_blocking;

use crate::{Error, Host, Policy};

const LOOK_EVERY: Duration = Duration::from_millis(300);
const MAX_SOURCES: usize = 20_000;
/// Folders that toolchains write.
const NOT_SOURCES: [&str; 4] = ["target", "build", "node_modules", "__pycache__"];

type FileVersions = Vec<(FileVersion, PathBuf)>;

pub(super) struct Reloader {
    host: Host,
    path: PathBuf,
    builds: bool,
    /// None without `--watch`.
    watched: Option<FileVersions>,
}

/// Loads a policy, and builds its components if `builds`. Blocks.
pub(super) fn prepare(path: &Path, builds: bool) -> Result<Policy, Error> {
    let mut policy = super::load(path)?;
    if builds {
        super::build::run(&policy)?;
        // The build may have made links and folders, which the policy's rules must see.
        policy = super::load(path)?;
    }
    super::warn(&policy.warnings());
    // For `run` or an embedding program, such a policy is fine.
    if policy.routes.is_empty() && policy.commands().next().is_none() {
        say_now(&format!(
            "warning: {} has no [[route]], so every request gets 404",
            policy.name()
        ));
    }
    Ok(policy)
}

impl Reloader {
    pub(super) fn new(host: Host, path: PathBuf, builds: bool, watches: bool) -> Self {
        let watched = watches.then(|| versions(&host.deployment().policy, builds));
        Self {
            host,
            path,
            builds,
            watched,
        }
    }

    pub(super) async fn run(mut self, mut hangups: Signal) {
        loop {
            tokio::select! {
                _ = hangups.recv() => {}
                () = self.wait_for_change() => {}
            }
            match self.reload().await {
                Ok(()) => say_now(&format!("Reloaded {}", self.path.display())),
                Err(error) => say_now(&format!(
                    "{error}\nNot reloaded: the old policy is still running"
                )),
            }
        }
    }

    async fn reload(&mut self) -> Result<(), Error> {
        let (path, builds) = (self.path.clone(), self.builds);
        let policy = difc_system::threads::load(move || prepare(&path, builds)).await?;
        // Note the files' versions after the build, whose output is no change, and before the host reads them.
        let running = self.host.deployment().policy.clone();
        self.watched = self
            .watched
            .take()
            .map(|_| versions(policy.as_ref().unwrap_or(&running), builds));
        self.host.reload(policy?).await
    }

    /// Waits until files have changed, and have then stayed the same for a moment.
    async fn wait_for_change(&self) {
        let Some(known) = &self.watched else {
            return std::future::pending().await;
        };
        let mut last = known.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let paths: Vec<_> = known.iter().map(|(_, path)| path.clone()).collect();
            let now = spawn_blocking(|| with_versions(paths))
                .await
                .unwrap_or_default();
            if now != *known && now == last {
                return;
            }
            last = now;
        }
    }
}

/// A new source file shows as a change to its folder.
fn versions(policy: &Policy, builds: bool) -> FileVersions {
    let settings = &policy.settings;
    let is_data = |path: &Path| {
        policy
            .mounts
            .iter()
            .any(|mount| mount.writable && path.starts_with(&mount.host.root))
            || path == settings.audit
            || path.with_extension("") == settings.store_file.with_extension("")
    };
    let (mut paths, mut folders) = (
        policy.files(),
        Vec::from_iter(builds.then(|| policy.folder().to_owned())),
    );
    while let Some(folder) = folders.pop().filter(|_| paths.len() < MAX_SOURCES) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !name.as_encoded_bytes().starts_with(b".")
                && !NOT_SOURCES.iter().any(|made| name == *made)
                && !is_data(&entry.path())
            {
                folders.extend(
                    entry
                        .file_type()
                        .is_ok_and(|kind| kind.is_dir())
                        .then(|| entry.path()),
                );
                paths.push(entry.path());
            }
        }
    }
    with_versions(paths)
}

fn with_versions(paths: Vec<PathBuf>) -> FileVersions {
    paths
        .into_iter()
        .map(|path| (FileVersion::of(&path), path))
        .collect()
}
