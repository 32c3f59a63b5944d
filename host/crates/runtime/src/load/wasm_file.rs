//! Reads a domain's WebAssembly file, and checks its `sha256`.

use difc_policy::{Domain, Problem};
use sha2::{Digest, Sha256};
use wasmparser::{Parser, Payload, TypeRef};

use crate::load::component_problem;

const MAX_COMPONENT_BYTES: u64 = 1 << 30;
/// The server parses text itself, in about twenty times its size.
const MAX_TEXT_BYTES: usize = 32 << 20;

/// A component or a core module, in binary.
pub(crate) fn read(domain: &Domain) -> Result<Vec<u8>, Problem> {
    let binary = read_binary(domain)?;
    match has_shared_memory(&binary) {
        true => Err(component_problem(domain, "has a shared memory, and this host runs no threads")
            .help("build it without threads: for `wasm32-wasip1` and not `wasm32-wasip1-threads`, and without `-pthread` or `--shared-memory`")),
        false => Ok(binary),
    }
}

/// Wasmtime refuses one too, but only when an instance starts.
fn has_shared_memory(binary: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(binary).map_while(Result::ok);
    payloads.any(|payload| match payload {
        Payload::MemorySection(memories) => {
            (memories.into_iter().map_while(Result::ok)).any(|memory| memory.shared)
        }
        Payload::ImportSection(imports) => (imports.into_imports().map_while(Result::ok))
            .any(|import| matches!(import.ty, TypeRef::Memory(memory) if memory.shared)),
        _ => false,
    })
}

fn read_binary(domain: &Domain) -> Result<Vec<u8>, Problem> {
    let bytes = match &domain.embedded {
        Some(bytes) => bytes.0.to_vec(),
        None => read_file(domain)?,
    };
    if let Some((pinned, span)) = &domain.sha256 {
        let actual = Sha256::digest(&bytes);
        if *actual != *pinned {
            let message = format!("{} does not match its `sha256`", domain.component.display());
            let help = format!("the file's is \"{}\"", hex::encode(actual));
            return Err(Problem::new(span.clone(), message).help(help));
        }
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    match (bytes.as_slice(), text.trim_ascii_start()) {
        ([], _) => Err(component_problem(domain, "is empty")),
        ([0, b'a', b's', b'm', ..], _) => Ok(bytes),
        (_, [b'(' | b';', ..]) if text.len() > MAX_TEXT_BYTES => Err(component_problem(
            domain,
            "is more than 32 MiB of WebAssembly text",
        )
        .help("convert it with `wasm-tools parse`")),
        (_, [b'(' | b';', ..]) => match wat::parse_bytes(text) {
            Ok(binary) => Ok(binary.into_owned()),
            Err(cause) => {
                let cause = cause.to_string();
                let mut lines = cause.lines();
                let what = lines.next().unwrap_or_default();
                let place = lines.next().and_then(|line| line.split_once("<anon>:"));
                let place = place
                    .map(|(_, place)| format!(" at {place}"))
                    .unwrap_or_default();
                Err(component_problem(
                    domain,
                    &format!("is WebAssembly text with an error{place}: {what}"),
                ))
            }
        },
        _ => Err(component_problem(
            domain,
            "is not a WebAssembly component or module",
        )),
    }
}

fn read_file(domain: &Domain) -> Result<Vec<u8>, Problem> {
    let unreadable = |cause: std::io::Error| {
        let problem = component_problem(domain, &format!("cannot be read: {cause}"));
        match &domain.build {
            Some(_) => problem.help("`--build` runs the domain's `build` command"),
            None => problem,
        }
    };
    let metadata = std::fs::metadata(&domain.component).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_COMPONENT_BYTES {
        return Err(component_problem(domain, "is not a file of at most 1 GiB"));
    }
    std::fs::read(&domain.component).map_err(unreadable)
}
