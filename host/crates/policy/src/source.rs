//! A policy's text, and where it came from.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use difc_error::Error;

const MAX_POLICY_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: Arc<str>,
    /// Absolute.
    pub(crate) folder: PathBuf,
    /// Absolute; none if the host wrote the text itself.
    pub(crate) file: Option<PathBuf>,
    /// Components that have no file, by their domain's name.
    pub(crate) components: HashMap<String, Embedded>,
    /// Whether it stands for the options of `run APP.wasm`. It then has no tag, and keeps nothing.
    pub(crate) is_bare_command: bool,
    line_starts: Arc<[usize]>,
}

/// The bytes of a component.
#[derive(Clone)]
pub struct Embedded(pub Arc<[u8]>);

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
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
        let text = decode(&bytes).map_err(|cause| unreadable(&cause))?;
        let file = std::path::absolute(path).map_err(|cause| unreadable(&cause))?;
        let folder = file.parent().unwrap_or(&file).to_owned();
        Ok(Self::new(name, &text, folder, Some(file)))
    }

    /// The line, counted from 1, that holds the byte at `offset`.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        1 + self.line_starts.partition_point(|start| *start <= offset)
    }

    pub(crate) fn new(name: String, text: &str, folder: PathBuf, file: Option<PathBuf>) -> Self {
        Self {
            name,
            line_starts: text.match_indices('\n').map(|(at, _)| at + 1).collect(),
            text: text.into(),
            components: HashMap::new(),
            is_bare_command: false,
            folder,
            file,
        }
    }
}

/// TOML is UTF-8, but Windows tools add a byte-order mark or save UTF-16.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let valid = rest.iter().take(error.valid_up_to());
                let line = 1 + valid.filter(|byte| **byte == b'\n').count();
                Err(format!("line {line} is not UTF-8; save the file as UTF-8"))
            }
        },
    }
}
