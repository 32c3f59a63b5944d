//! A component's `files`, as read-only mounts.
//!
//! A mount shows a whole folder. If a component is to see less, then its files are copied into a new
//! folder, as Spin copies them. Either way it sees nothing from outside the app's folder.

use std::collections::BTreeMap;
use std::path::{Component as Part, Path, PathBuf};

use glob::Pattern;

use super::manifest::{Component, Files};
use crate::cli::init::plan::{Mount, Plan, unused};

const COPIES: &str = "spin-files";
/// These hold users' data, or the policy's variables.
const NEVER_SHOWN: [&str; 3] = [".difc", ".spin", crate::cli::init::POLICY];
const MAX_ENTRIES: usize = 100_000;

/// One item of `files`: those below `source` that match `only`, which the guest sees below `guest`.
struct Entry {
    source: PathBuf,
    only: Option<Pattern>,
    guest: PathBuf,
}

/// `root` is the app's folder, with no links in its path.
pub(super) fn of(name: &str, component: &Component, root: &Path, plan: &mut Plan) -> Vec<Mount> {
    let mut lose = |what: &str, why: &str| {
        (plan.losses).push(format!("`{name}`: the files `{what}`: {why}"));
    };
    let excluded =
        (component.exclude_files.iter()).map(|own| Pattern::new(own.trim_start_matches("./")));
    let Ok(excluded) = excluded.collect::<Result<Vec<_>, _>>() else {
        lose("*", "a pattern in `exclude_files` is not valid");
        return Vec::new();
    };
    let mut entries = Vec::new();
    for files in &component.files {
        let (Files::Pattern(written)
        | Files::Placement {
            source: written, ..
        }) = files;
        match Entry::new(files, root) {
            Ok(entry) => entries.push((written, entry)),
            Err(why) => lose(written, &why),
        }
    }
    let whole: Option<Vec<_>> = entries.iter().map(|(_, own)| own.as_mount(root)).collect();
    let overlaps = |(at, (_, entry)): (usize, &(_, Entry))| {
        let mut later = entries.iter().skip(at + 1).map(|(_, own)| &own.guest);
        later.any(|own| own.starts_with(&entry.guest) || entry.guest.starts_with(own))
    };
    if let Some(mounts) = whole
        && (mounts.is_empty() || excluded.is_empty())
        && !entries.iter().enumerate().any(overlaps)
    {
        return mounts;
    }
    let mut copies = BTreeMap::new();
    for (written, entry) in &entries {
        match entry.files(root, &excluded) {
            Ok(files) => copies.extend(files),
            Err(why) => lose(written, &why),
        }
    }
    let is_taken = |own: &str| root.join(own).symlink_metadata().is_ok();
    let host = format!("{}/{name}", unused(COPIES, is_taken));
    plan.notes.push(format!(
        "`{name}` sees copies of its files, in {host}. Copy them again when they change"
    ));
    plan.folders.push(host.clone().into());
    let placed = |(guest, source)| (source, Path::new(&host).join(guest));
    plan.copies.extend(copies.into_iter().map(placed));
    vec![Mount {
        host,
        guest: "/".to_owned(),
        is_per_user: false,
    }]
}

impl Entry {
    fn new(files: &Files, root: &Path) -> Result<Self, String> {
        let outside = "they are outside the app's folder";
        let entry = match files {
            Files::Placement {
                source,
                destination,
            } => Self {
                source: inside(source).ok_or(outside)?,
                only: None,
                guest: inside(destination.trim_start_matches('/'))
                    .ok_or("`destination` has `..`")?,
            },
            Files::Pattern(written) => {
                let path = inside(written).ok_or(outside)?;
                let is_plain = |part: &&std::ffi::OsStr| {
                    root.join(&path).exists() || !part.to_string_lossy().contains(['*', '?', '['])
                };
                let source: PathBuf = path.iter().take_while(is_plain).collect();
                let rest = path
                    .strip_prefix(&source)
                    .unwrap_or(&path)
                    .to_string_lossy();
                let only = (!["", "**/*"].contains(&&*rest)).then(|| Pattern::new(&rest));
                Self {
                    only: only.transpose().map_err(|cause| cause.to_string())?,
                    guest: source.clone(),
                    source,
                }
            }
        };
        let real = root.join(&entry.source).canonicalize();
        let real =
            real.map_err(|cause| format!("{cause}; if the build makes them, run it first"))?;
        may_show(&real, root).then_some(entry).ok_or_else(|| {
            "they are outside the app's folder, or hold the host's own data".to_owned()
        })
    }

    /// None unless it is all of a folder that a policy can name.
    fn as_mount(&self, root: &Path) -> Option<Mount> {
        let real = root.join(&self.source).canonicalize().ok()?;
        let (host, guest) = (self.source.to_str()?, format!("/{}", self.guest.to_str()?));
        let has_braces = host.contains(['{', '}']) || guest.contains(['{', '}']);
        (self.only.is_none() && real.is_dir() && real != root && !has_braces).then(|| Mount {
            host: host.to_owned(),
            guest,
            is_per_user: false,
        })
    }

    /// Each file's place for the guest, and its place in the app's folder.
    fn files(&self, root: &Path, excluded: &[Pattern]) -> Result<Vec<(PathBuf, PathBuf)>, String> {
        let by_segment = glob::MatchOptions {
            require_literal_separator: true,
            ..glob::MatchOptions::new()
        };
        let (mut found, mut waiting, mut seen) = (Vec::new(), vec![self.source.clone()], 0);
        while let Some(path) = waiting.pop() {
            let full = root.join(&path);
            if !full.canonicalize().is_ok_and(|real| may_show(&real, root)) {
                continue;
            }
            let below = path.strip_prefix(&self.source).unwrap_or(&path);
            if full.is_dir() && (path == self.source || !full.is_symlink()) && self.may_enter(below)
            {
                let unreadable = |cause| format!("{}: {cause}", path.display());
                for entry in full.read_dir().map_err(unreadable)? {
                    waiting.push(path.join(entry.map_err(unreadable)?.file_name()));
                    seen += 1;
                }
            } else if full.is_file()
                && self
                    .only
                    .iter()
                    .all(|only| only.matches_path_with(below, by_segment))
                && !excluded.iter().any(|pattern| pattern.matches_path(&path))
            {
                found.push((self.guest.iter().chain(below).collect(), path));
            }
            if seen > MAX_ENTRIES {
                return Err(format!("their folder has more than {MAX_ENTRIES} entries"));
            }
        }
        Ok(found)
    }

    /// `*.txt` need not look into `target` or `node_modules`.
    fn may_enter(&self, below: &Path) -> bool {
        let only = self.only.as_ref().map_or("**", Pattern::as_str);
        only.contains("**") || below.iter().count() <= only.matches('/').count()
    }
}

/// None if the path is absolute, or has `..`.
fn inside(path: &str) -> Option<PathBuf> {
    let parts = Path::new(path).components();
    (parts.filter(|part| *part != Part::CurDir))
        .map(|part| matches!(part, Part::Normal(_)).then_some(part))
        .collect()
}

fn may_show(real: &Path, root: &Path) -> bool {
    let is_hidden = |own: &Path| NEVER_SHOWN.iter().any(|name| own.starts_with(name));
    real.strip_prefix(root).is_ok_and(|own| !is_hidden(own))
}
