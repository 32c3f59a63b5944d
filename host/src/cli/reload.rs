//! Reloading on SIGHUP, and with `--watch` when a file changes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use difc_audit::terminal::say_now;
use difc_policy::FileVersion;
use tokio::signal::unix::Signal;
use tokio::task::spawn_blocking;

use super::build::Build;
use crate::{Error, Host, Policy};

const LOOK_EVERY: Duration = Duration::from_millis(300);
const MAX_SOURCES: usize = 20_000;
/// Folders that toolchains write.
const NOT_SOURCES: [&str; 4] = ["target", "build", "node_modules", "__pycache__"];
/// A file that changes during this many builds in a row is the build's output, and not an edit.
const BUILDS_THAT_SHOW_AN_OUTPUT: u32 = 3;

type FileVersions = Vec<(FileVersion, PathBuf)>;

pub(super) struct Reloader {
    host: Host,
    path: PathBuf,
    builds: bool,
    /// None without `--watch`.
    watched: Option<FileVersions>,
    /// The files that changed during the last build, and in how many builds in a row they have.
    changed_in_builds: HashMap<PathBuf, u32>,
}

/// Loads a policy, and first builds its components if asked to. Blocks.
pub(super) fn prepare(path: &Path, build: Build) -> Result<Policy, Error> {
    let mut policy = build.load(|| super::load(path))?;
    // The cache of functions that `--build` uses is in this process.
    policy.settings.compiles_apart = !policy.settings.expects_rebuilds;
    super::warn(&policy.warnings());
    // For `run` or an embedding program, such a policy is fine.
    if policy.routes.is_empty() && policy.commands().next().is_none() && policy.schedules.is_empty()
    {
        say_now(&format!(
            "warning: {} has no [[route]], so every request gets 404",
            policy.name()
        ));
    }
    Ok(policy)
}

impl Reloader {
    /// `build_start` is when the first build began, and None without `--build`.
    pub(super) fn new(
        host: Host,
        path: PathBuf,
        build_start: Option<SystemTime>,
        watches: bool,
    ) -> Self {
        let policy = host.deployment().policy.clone();
        let mut reloader = Self {
            host,
            path,
            builds: build_start.is_some(),
            watched: watches.then(Vec::new),
            changed_in_builds: HashMap::new(),
        };
        reloader.note_versions(&policy, build_start);
        reloader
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
        let build_start = builds.then(SystemTime::now);
        let build = Build::new(builds, self.watched.is_some());
        let policy = difc_system::threads::load(move || prepare(&path, build)).await?;
        // Note the files' versions after the build, whose output is no change, and before the host reads them.
        let running = self.host.deployment().policy.clone();
        self.note_versions(policy.as_ref().unwrap_or(&running), build_start);
        self.host.reload(policy?).await
    }

    /// The build may have missed a source that was saved while it ran, so that counts as changed.
    fn note_versions(&mut self, policy: &Policy, build_start: Option<SystemTime>) {
        let Some(watched) = &mut self.watched else {
            return;
        };
        *watched = versions(policy, self.builds);
        let Some(build_start) = build_start else {
            return;
        };
        let (build, read_by_host) = (build_start..=SystemTime::now(), policy.files());
        let earlier = std::mem::take(&mut self.changed_in_builds);
        for (version, path) in watched {
            let file = path.metadata().ok().filter(|file| file.is_file());
            let modified = file.and_then(|file| file.modified().ok());
            if modified.is_some_and(|at| build.contains(&at)) && !read_by_host.contains(path) {
                let builds = earlier.get(path).map_or(1, |n| n.saturating_add(1));
                self.changed_in_builds.insert(path.clone(), builds);
                if builds < BUILDS_THAT_SHOW_AN_OUTPUT {
                    *version = FileVersion::MISSING;
                }
            }
        }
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
