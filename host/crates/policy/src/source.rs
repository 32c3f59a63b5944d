//! A policy's text, and where it came from.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use difc_error::Error;

const MAX_POLICY_BYTES: u64 = 4 << 20;

pub(crate) struct Source {
    pub(crate) name: String,
    /// Empty for a policy that has no file.
    pub(crate) text: String,
    /// Absolute.
    pub(crate) folder: PathBuf,
    /// Absolute. None for a policy that code has built or changed.
    pub(crate) file: Option<PathBuf>,
    /// Whether the policy stands for the options of `run APP.wasm`. It then has no tags.
    pub(crate) is_standalone: bool,
    line_starts: Vec<usize>,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read the policy {name}: {cause}"))
        };
        if path.is_dir() {
            let usual = path.join("policy.toml");
            return Err(unreadable(&format!(
                "it is a folder; name a file, such as {}",
                usual.display()
            )));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_POLICY_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(&cause))?;
        if bytes.len() as u64 > MAX_POLICY_BYTES {
            return Err(unreadable(&"it is larger than the limit of 4 MiB"));
        }
        let text = decode_text(&bytes).map_err(|cause| unreadable(&cause))?;
        let file = std::path::absolute(path).map_err(|cause| unreadable(&cause))?;
        let folder = file.parent().unwrap_or(&file).to_owned();
        Ok(Self::new(name, text, folder, Some(file)))
    }

    /// The line, counted from 1, that holds the byte at `offset`.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        1 + self.line_starts.partition_point(|start| *start <= offset)
    }

    pub(crate) fn new(name: String, text: String, folder: PathBuf, file: Option<PathBuf>) -> Self {
        Self {
            line_starts: text.match_indices('\n').map(|(at, _)| at + 1).collect(),
            is_standalone: false,
            name,
            text,
            folder,
            file,
        }
    }

    pub(crate) fn in_code(folder: PathBuf) -> Self {
        Self::new("the policy".to_owned(), String::new(), folder, None)
    }
}

/// Reads UTF-8, or the encoding that a byte order mark names, as Windows tools write them.
pub fn decode_text(bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            let is_whole = |line: &&str| !line.contains(char::REPLACEMENT_CHARACTER);
            let (line, name) = (
                1 + text.lines().take_while(is_whole).count(),
                encoding.name(),
            );
            Err(format!("line {line} is not {name}; save the file as UTF-8"))
        }
    }
}
