//! Paths in the host's file system, resolved so that two names for one folder compare equal.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use super::template::Placeholder;
use crate::problem::Span;

/// File systems allow 255 bytes.
const MAX_DIRECTORY_NAME: usize = 200;
/// Linux follows no more symbolic links than this in one path.
const MAX_LINKS: usize = 40;

/// A file or folder, or with placeholders, a folder for each of their values.
#[derive(Clone, Debug)]
pub struct HostPath {
    /// The part before the first placeholder: absolute, and through no link.
    pub root: PathBuf,
    pub below: Vec<Segment>,
    /// Every name looked up on the way to `root`. Whoever can replace one can redirect the path.
    visited: Vec<PathBuf>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Name(OsString),
    Filled(Placeholder),
}

/// The folder for a placeholder's value. No two values share one, even where case is ignored.
pub fn directory_name(value: &str) -> String {
    let mut name = String::new();
    for (at, byte) in value.bytes().enumerate() {
        let plain = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'@');
        if plain || (byte == b'.' && at > 0) {
            name.push(byte.into());
        } else {
            let _ = write!(name, "%{byte:02x}");
        }
    }
    match name.len() {
        1..=MAX_DIRECTORY_NAME => name,
        _ => format!("%%{}", hex::encode(Sha256::digest(value))),
    }
}

/// The value whose folder this is, unless it is too long to be spelt in the name.
pub fn directory_value(name: &str) -> Option<String> {
    let value = percent_encoding::percent_decode_str(name)
        .decode_utf8()
        .ok()?;
    (directory_name(&value) == name).then(|| value.into_owned())
}

impl HostPath {
    /// `path` is absolute, and need not exist.
    pub(crate) fn new(path: &Path, span: Span) -> Self {
        let mut resolved = Self {
            root: PathBuf::new(),
            below: Vec::new(),
            visited: Vec::new(),
            span,
        };
        let mut links_left = MAX_LINKS;
        resolved.walk(path, &mut links_left);
        resolved
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        names(&self.root).chain(self.below.clone()).collect()
    }

    /// Whether `other` can be this path or lie inside it.
    pub(crate) fn may_hold(&self, other: &Self) -> bool {
        // Every two mounts are compared, and most part ways within their roots.
        let [ours, theirs] = [self, other].map(|path| path.root.as_os_str().as_encoded_bytes());
        (ours.iter().zip(theirs)).all(|(a, b)| a.eq_ignore_ascii_case(b))
            && may_start_with(&other.segments(), &self.segments())
    }

    /// Whether the way to `other` passes through a name inside this path.
    pub(crate) fn may_redirect(&self, other: &Self) -> bool {
        let own = self.segments();
        let visited = other.visited.iter().map(|path| names(path).collect());
        let mut ways = visited.chain([other.segments()]);
        ways.any(|way: Vec<_>| way.len() > own.len() && may_start_with(&way, &own))
    }

    fn walk(&mut self, path: &Path, links_left: &mut usize) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.root.pop()),
                Component::RootDir | Component::Prefix(_) => self.root.push(component),
                Component::Normal(name) => {
                    self.root.push(name);
                    self.visited.push(self.root.clone());
                    if *links_left > 0
                        && let Ok(target) = self.root.read_link()
                    {
                        *links_left -= 1;
                        self.root.pop();
                        self.walk(&target, links_left);
                    }
                }
            }
        }
    }
}

fn names(path: &Path) -> impl Iterator<Item = Segment> {
    path.iter().map(|name| Segment::Name(name.to_owned()))
}

fn may_start_with(path: &[Segment], prefix: &[Segment]) -> bool {
    path.len() >= prefix.len()
        && path.iter().zip(prefix).all(|pair| match pair {
            // Some file systems ignore case.
            (Segment::Name(a), Segment::Name(b)) => a.eq_ignore_ascii_case(b),
            // No value's folder starts with a dot.
            (Segment::Name(name), _) | (_, Segment::Name(name)) => {
                !name.as_encoded_bytes().starts_with(b".")
            }
            _ => true,
        })
}
