//! Compiling in a process of its own, which a hostile component can exhaust without harm to the server.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasmtime::component::Component;
use wasmtime::error::Context;
use wasmtime::{Engine, Module, Result, bail};

use super::engine::{CodeOptions, cache_in};

/// The hidden command that calls [`serve_as_compiler`].
pub const COMPILER_COMMAND: &str = "compile-for-host";
const CHECK_EVERY: Duration = Duration::from_millis(10);
/// Wasmtime trims its cache on a thread that it does not wait for.
const TIME_TO_TRIM_CACHE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) options: CodeOptions,
    /// The folder's path.
    pub(super) cache: Option<Vec<u8>>,
    pub(super) max_bytes: u64,
    pub(super) timeout: Duration,
}

/// The first byte of an answer. Its length and its content follow.
const COMPILED: u8 = 0;
const CACHED: u8 = 1;
const FAILED: u8 = 2;

/// A component or a core module.
pub(crate) trait Code: Sized {
    fn compile(engine: &Engine, wasm: &[u8]) -> Result<Self>;
    /// `code` must come from [`Order::run`].
    fn of_compiler(engine: &Engine, code: CompilersCode<'_>) -> Result<Self>;
}

/// What this program's own compiler has made, so it is safe to run. Only this module can make one.
pub(crate) struct CompilersCode<'a> {
    bytes: &'a [u8],
    /// A file with the same bytes, which has no other name.
    file: Option<&'a Path>,
}

macro_rules! impl_code {
    ($type:ty) => {
        #[allow(unsafe_code, reason = "Wasmtime cannot check machine code")]
        impl Code for $type {
            fn compile(engine: &Engine, wasm: &[u8]) -> Result<Self> {
                Self::from_binary(engine, wasm)
            }

            fn of_compiler(engine: &Engine, code: CompilersCode<'_>) -> Result<Self> {
                // SAFETY: the same executable serialized it, and nothing else can open the file.
                let mapped = code
                    .file
                    .map(|file| unsafe { Self::deserialize_file(engine, file) });
                // SAFETY: as above. A file system may forbid running its files.
                mapped
                    .and_then(Result::ok)
                    .map_or_else(|| unsafe { Self::deserialize(engine, code.bytes) }, Ok)
            }
        }
    };
}

impl_code!(Component);
impl_code!(Module);

impl Order {
    /// Also returns whether the cache had the result.
    pub(super) fn run<T: Code>(&self, engine: &Engine, wasm: &[u8]) -> Result<(T, bool)> {
        let mut child = (Command::new("/proc/self/exe").arg(COMPILER_COMMAND))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start the compiler")?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let _ = difc_system::threads::spawn("compiler", move || drop(child.wait()));
        let (mut to, mut from) = pipes.context("the compiler has no pipes")?;
        // If it stops reading, its answer says why.
        let _ = write_frame(&mut to, 0, &postcard::to_stdvec(self)?)
            .and_then(|()| write_frame(&mut to, 0, wasm));
        let (kind, bytes) = read_frame(&mut from)
            .ok()
            .context("its compiler was killed, or crashed")?;
        if kind == FAILED {
            bail!("{}", String::from_utf8_lossy(&bytes));
        }
        // Code that is mapped from a file takes no memory while its domain is idle.
        let file = self
            .cache()
            .and_then(|folder| tempfile::tempfile_in(folder).ok());
        let file = file.filter(|mut file| file.write_all(&bytes).is_ok());
        let path = file
            .as_ref()
            .map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
        let code = CompilersCode {
            bytes: &bytes,
            file: path.as_ref().map(Path::new),
        };
        Ok((T::of_compiler(engine, code)?, kind == CACHED))
    }

    fn cache(&self) -> Option<&Path> {
        self.cache
            .as_deref()
            .map(|path| Path::new(OsStr::from_bytes(path)))
    }

    fn carry_out(&self, wasm: &[u8]) -> Result<(u8, Vec<u8>)> {
        let cache = self.cache().and_then(|folder| cache_in(folder).ok());
        let engine = Engine::new(self.options.config().cache(cache.clone()))?;
        let code = match wasmparser::Parser::is_core_wasm(wasm) {
            true => Module::compile(&engine, wasm)?.serialize()?,
            false => Component::compile(&engine, wasm)?.serialize()?,
        };
        let was_cached = cache.is_some_and(|cache| cache.cache_hits() > 0);
        Ok((if was_cached { CACHED } else { COMPILED }, code))
    }

    /// None while it is within its limits.
    fn excess(&self, began: Instant) -> Option<String> {
        if began.elapsed() > self.timeout {
            return Some(format!(
                "compiling it takes longer than {:?} (`compile_timeout` in [server])",
                self.timeout
            ));
        }
        (difc_system::machine::resident_bytes() > self.max_bytes).then(|| {
            format!(
                "compiling it takes more than {} bytes (`compile_memory` in [server])",
                self.max_bytes
            )
        })
    }
}

/// Takes one order from stdin, and answers on stdout. The process should end when this returns.
pub fn serve_as_compiler() -> io::Result<()> {
    // If the machine runs short of memory or of cores, this process gives way to the server.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = rustix::process::nice(5);
    let (mut stdin, parent) = (io::stdin(), rustix::process::getppid());
    let order: Order =
        postcard::from_bytes(&read_frame(&mut stdin)?.1).map_err(io::Error::other)?;
    let (wasm, order, began) = (
        read_frame(&mut stdin)?.1,
        std::sync::Arc::new(order),
        Instant::now(),
    );
    let (own, (done, outcome)) = (order.clone(), std::sync::mpsc::channel());
    std::thread::Builder::new().spawn(move || done.send(own.carry_out(&wasm)).is_ok())?;
    let (kind, answer) = loop {
        match (outcome.recv_timeout(CHECK_EVERY), order.excess(began)) {
            (Ok(Ok(answer)), _) => break answer,
            (Ok(Err(cause)), _) => break (FAILED, format!("{cause:#}").into_bytes()),
            (_, Some(excess)) => break (FAILED, excess.into_bytes()),
            (Err(std::sync::mpsc::RecvTimeoutError::Timeout), _)
                if rustix::process::getppid() == parent => {}
            _ => return Ok(()),
        }
    };
    write_frame(&mut io::stdout(), kind, &answer)?;
    if kind == COMPILED {
        std::thread::sleep(TIME_TO_TRIM_CACHE);
    }
    Ok(())
}

fn write_frame(to: &mut impl Write, kind: u8, content: &[u8]) -> io::Result<()> {
    to.write_all(&[kind])?;
    to.write_all(&(content.len() as u64).to_le_bytes())?;
    to.write_all(content)?;
    to.flush()
}

fn read_frame(from: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; 9];
    from.read_exact(&mut head)?;
    let [kind, length @ ..] = head;
    let mut content = vec![0; u64::from_le_bytes(length) as usize];
    from.read_exact(&mut content)?;
    Ok((kind, content))
}
