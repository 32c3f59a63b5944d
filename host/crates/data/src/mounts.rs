//! The files in a policy's mounts, each with its label. A guest may be changing them meanwhile, so
//! nothing here follows a link out of a mount's folder.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_primitives::fs::{self as beneath, FollowSymlinks, Metadata, OpenOptions, OpenOptionsExt};
use difc_error::Error;
use difc_label::{Label, Member, Tag, TagSet};
use difc_monitor::FileLabel;
use difc_policy::{Bindings, FileLabels, Mount, Policy, Segment, directory_name, directory_value};
use difc_resources::files::label_attribute;
use rustix::fs::OFlags;

use crate::{long_paths, path_error};

/// A mount's folder for one value of each placeholder.
pub(crate) struct Folder<'a> {
    pub(crate) mount: &'a Mount,
    /// Relative to the fixed part of the mount's `host`.
    pub(crate) below: PathBuf,
    pub(crate) label: Label,
}

/// A file, a link or a folder within a [`Folder`].
pub(crate) struct Item<'a> {
    pub(crate) folder: &'a Folder<'a>,
    pub(crate) root: &'a File,
    pub(crate) path: PathBuf,
    pub(crate) metadata: Metadata,
    pub(crate) label: Label,
    /// The label that is stored with the file.
    pub(crate) own: Option<Label>,
    /// Whether it had a label of its own, which can no longer be read.
    pub(crate) is_label_lost: bool,
    /// The open file, if it was opened to read its label.
    pub(crate) file: Option<File>,
}

/// Lists each mount folder that exists, once. `hints` may name members whose folders have only a
/// digest for a name.
pub(crate) fn folders<'a>(policy: &'a Policy, hints: &TagSet) -> Result<Vec<Folder<'a>>, Error> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    // Where two mounts meet, the one with placeholders has the narrower label.
    let mut mounts: Vec<_> = policy.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.host.below.is_empty());
    for mount in mounts {
        let mut paths = vec![PathBuf::new()];
        for segment in &mount.host.below {
            let mut longer = Vec::new();
            for path in paths {
                match segment {
                    Segment::Name(name) => longer.push(path.join(name)),
                    Segment::Filled(_) => longer.extend(
                        names_in(&mount.host.root.join(&path))?
                            .iter()
                            .map(|name| path.join(name)),
                    ),
                }
            }
            longer.retain(|path| is_folder(&mount.host.root.join(path)));
            paths = longer;
        }
        let found = paths
            .iter()
            .filter_map(|path| Folder::containing(mount, path, hints))
            .map(|(folder, _)| folder);
        all.extend(found.filter(|folder| is_folder(&folder.path()) && seen.insert(folder.path())));
    }
    Ok(all)
}

/// Visits what is under `tags`, each folder before what it holds. A file belongs to the innermost
/// mount that reaches it.
pub(crate) fn walk(
    folders: &[Folder<'_>],
    tags: &TagSet,
    mut visit: impl FnMut(Item<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let roots: HashSet<_> = folders.iter().map(Folder::path).collect();
    for folder in folders
        .iter()
        .filter(|folder| folder.label.is_under(tags) || folder.mount.files == FileLabels::Stored)
    {
        let failed = |path: &Path, cause| path_error(&folder.path().join(path), &cause);
        let root = File::open(folder.path()).map_err(|cause| failed(Path::new(""), cause))?;
        let mut pending = vec![PathBuf::new()];
        while let Some(parent) = pending.pop() {
            let entries =
                long_paths::shorten(&root, &Path::new(".").join(&parent), beneath::read_dir)
                    .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
            let mut names: Vec<_> = none_if_missing(entries)
                .map_err(|cause| failed(&parent, cause))?
                .unwrap_or_default();
            names.sort();
            for path in names
                .iter()
                .map(|name| parent.join(name))
                .filter(|path| !roots.contains(&folder.path().join(path)))
            {
                let Some(item) = none_if_missing(Item::at(folder, &root, path.clone()))
                    .map_err(|cause| failed(&path, cause))?
                else {
                    continue;
                };
                pending.extend(item.metadata.is_dir().then_some(path));
                if item.label.is_under(tags) {
                    visit(item)?;
                }
            }
        }
    }
    Ok(())
}

impl<'a> Folder<'a> {
    /// The folder that `path` leads through, and the rest of `path`.
    pub(crate) fn containing(
        mount: &'a Mount,
        path: &Path,
        hints: &TagSet,
    ) -> Option<(Self, PathBuf)> {
        path.components()
            .all(|part| matches!(part, Component::Normal(_)))
            .then_some(())?;
        let (mut names, mut below, mut bindings) =
            (path.iter(), PathBuf::new(), Bindings::default());
        for segment in &mount.host.below {
            let name = names.next()?;
            match segment {
                Segment::Name(own) => (own == name).then_some(())?,
                Segment::Filled(placeholder) => {
                    bindings.bind(placeholder.clone(), value_of(name.to_str()?, hints)?.into())
                }
            }
            below.push(name);
        }
        let label = Label::new(
            mount.secrecy.as_label(&bindings)?,
            mount.integrity.as_label(&bindings)?,
        );
        Some((
            Self {
                mount,
                below,
                label,
            },
            names.collect(),
        ))
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.mount.host.root.iter().chain(&self.below).collect()
    }
}

impl<'a> Item<'a> {
    pub(crate) fn at(folder: &'a Folder<'a>, root: &'a File, path: PathBuf) -> io::Result<Self> {
        let metadata = long_paths::shorten(root, &path, |folder, path| {
            beneath::stat(folder, path, FollowSymlinks::No)
        })?;
        let mut item = Self {
            folder,
            root,
            path,
            metadata,
            label: folder.label.clone(),
            own: None,
            is_label_lost: false,
            file: None,
        };
        if item.metadata.is_file() && folder.mount.files == FileLabels::Stored {
            let file = item.open()?;
            match label_attribute::read(&file, FileLabels::Stored)? {
                FileLabel::Stored(own) => {
                    (item.label, item.own) = (item.label.join(&own), Some(own))
                }
                other => item.is_label_lost = matches!(other, FileLabel::Lost),
            }
            item.file = Some(file);
        }
        Ok(item)
    }

    pub(crate) fn open(&mut self) -> io::Result<File> {
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(flags);
        let open = |folder: &File, path: &Path| beneath::open(folder, path, &options);
        match self.file.take() {
            Some(file) => Ok(file),
            None => long_paths::shorten(self.root, &self.path, open),
        }
    }

    pub(crate) fn link_target(&self) -> io::Result<PathBuf> {
        long_paths::shorten(self.root, &self.path, beneath::read_link_contents)
    }

    pub(crate) fn full_path(&self) -> PathBuf {
        self.folder.path().join(&self.path)
    }
}

pub(crate) fn none_if_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn value_of(name: &str, hints: &TagSet) -> Option<String> {
    let hinted = |tag: &Tag| match tag.which_member() {
        Member::One(value) if directory_name(value) == name => Some(value.to_string()),
        _ => None,
    };
    match name.starts_with("%%") {
        true => hints
            .iter()
            .find_map(hinted)
            .or_else(|| Some(name.to_owned())),
        false => directory_value(name),
    }
}

fn names_in(folder: &Path) -> Result<Vec<std::ffi::OsString>, Error> {
    let names = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = none_if_missing(names)
        .map_err(|cause| path_error(folder, &cause))?
        .unwrap_or_default();
    names.sort();
    Ok(names)
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}
