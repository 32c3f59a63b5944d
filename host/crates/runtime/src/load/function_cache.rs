//! Compiled functions on disk, for components that differ only in their data.
//!
//! A Python or JavaScript component is an interpreter, with the app in its memory image. Each build
//! has the same code and other data, so Wasmtime's cache of whole components never has it.
//!
//! Cranelift names a function by a hash of all that it compiles. Even so, only components whose
//! code is the same share a file here, so no guest's code is ever offered for another's.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use difc_system::private_file;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmparser::{Parser, Payload};

type Functions = HashMap<Bytes, Bytes>;

/// A few functions depend on the data. They are not worth writing the rest again.
const MAX_MISSED_PERCENT: usize = 5;

#[derive(Debug)]
pub(crate) struct FunctionCache {
    folder: PathBuf,
    /// Wasmtime does not say which component a function is of, so components take turns.
    turn: Mutex<()>,
    current: Mutex<Option<Compilation>>,
}

#[derive(Debug)]
struct Compilation {
    file: PathBuf,
    /// Read on first use, which never comes if Wasmtime has the whole component.
    stored: Option<Functions>,
    used: Functions,
    missed_bytes: usize,
}

impl FunctionCache {
    /// `cache` is Wasmtime's folder, which must be closed to other users.
    pub(crate) fn new(cache: &Path) -> Self {
        Self {
            folder: cache.join("functions"),
            turn: Mutex::default(),
            current: Mutex::default(),
        }
    }

    /// Runs `compile`, with the functions of the last component that had this one's code.
    pub(crate) fn serving<T>(
        &self,
        engine: &wasmtime::Engine,
        wasm: &[u8],
        compile: impl FnOnce() -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let _turn = self.turn.lock();
        *self.current.lock() = self.file_for(engine, wasm).map(|file| Compilation {
            file,
            stored: None,
            used: Functions::new(),
            missed_bytes: 0,
        });
        let compiled = compile();
        let finished = self.current.lock().take();
        if let Some(finished) = finished.filter(|_| compiled.is_ok()) {
            // Without the file, the next compilation is only slower.
            drop(finished.save());
        }
        compiled
    }

    /// Wasmtime's cleaner takes a file at this depth, with no extension, for one of its own. So it
    /// counts against the cache's size, and the oldest goes first.
    fn file_for(&self, engine: &wasmtime::Engine, wasm: &[u8]) -> Option<PathBuf> {
        // A module's code is its program, which changes with every build.
        if !Parser::is_component(wasm) {
            return None;
        }
        let (mut settings, mut code) = (DefaultHasher::new(), Sha256::new());
        engine.precompile_compatibility_hash().hash(&mut settings);
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CodeSectionStart { range, .. } = payload.ok()? {
                code.update(range.len().to_le_bytes());
                code.update(wasm.get(range)?);
            }
        }
        let folder = self.folder.join(format!("{:016x}", settings.finish()));
        Some(folder.join(hex::encode(code.finalize())))
    }
}

impl wasmtime::CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let mut current = self.current.lock();
        let Compilation {
            file, stored, used, ..
        } = current.as_mut()?;
        let stored = stored.get_or_insert_with(|| read(file).unwrap_or_default());
        let (key, function) = stored.get_key_value(key)?;
        used.insert(key.clone(), function.clone());
        Some(function.to_vec().into())
    }

    fn insert(&self, key: &[u8], function: Vec<u8>) -> bool {
        let mut current = self.current.lock();
        let Some(current) = current.as_mut() else {
            return false;
        };
        current.missed_bytes += function.len();
        (current.used).insert(Bytes::copy_from_slice(key), function.into());
        true
    }
}

impl Compilation {
    fn save(self) -> io::Result<()> {
        let used_bytes: usize = self.used.values().map(Bytes::len).sum();
        match self.missed_bytes * 100 > used_bytes * MAX_MISSED_PERCENT {
            true => write(&self.file, &self.used),
            false => File::open(&self.file)?.set_modified(SystemTime::now()),
        }
    }
}

/// The file is a SHA-256 of the rest, and then each key and function after its length.
fn write(file: &Path, functions: &Functions) -> io::Result<()> {
    let mut contents = Vec::new();
    for part in functions.iter().flat_map(|(key, function)| [key, function]) {
        contents.extend(part.len().to_le_bytes());
        contents.extend_from_slice(part);
    }
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    private_file::create_folder(folder)?;
    // The cleaner leaves a recent file alone if its extension starts so.
    let mut draft = (tempfile::Builder::new().prefix("draft.wip-")).tempfile_in(folder)?;
    draft.write_all(&Sha256::digest(&contents))?;
    draft.write_all(&contents)?;
    draft.persist(file)?;
    Ok(())
}

/// None if the file is missing or damaged.
fn read(file: &Path) -> Option<Functions> {
    let whole = Bytes::from(std::fs::read(file).ok()?);
    let (digest, mut rest) = whole.split_at_checked(Sha256::output_size())?;
    if *Sha256::digest(rest) != *digest {
        return None;
    }
    let mut next = || {
        let (length, after) = rest.split_first_chunk()?;
        let (part, after) = after.split_at_checked(usize::from_le_bytes(*length))?;
        rest = after;
        Some(whole.slice_ref(part))
    };
    Some(std::iter::from_fn(|| Some((next()?, next()?))).collect())
}
