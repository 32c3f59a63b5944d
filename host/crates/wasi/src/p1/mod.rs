//! WASI 0.1, for core modules. It decides nothing: each call becomes one of the operations in
//! `difc-resources`, which later versions share.
//!
//! The usual adapter would do that inside the guest's memory, where Go's heap overwrites it. It also
//! traps on calls that it lacks, and knows no exit status but 0 and 1.

mod abi;
mod descriptors;
mod folders;
mod paths;
mod poll;
mod process;
mod streams;

use wasmtime::error::Context;
use wasmtime::{Caller, Engine, Extern, Linker, Result};
use wasmtime_wasi::I32Exit;

pub(crate) use descriptors::Descriptors;
pub use descriptors::open_descriptors;

use super::Guest;
use abi::{Fault, Memory, Outcome};

pub const MODULE: &str = "wasi_snapshot_preview1";
/// The name under which older toolchains import the snapshot before 0.1.
pub const UNSTABLE_MODULE: &str = "wasi_unstable";

/// The older snapshot lays two records out differently, and numbers the origins of a seek differently.
#[derive(Clone, Copy, PartialEq)]
enum Snapshot {
    Unstable,
    Preview1,
}

/// One call from the guest.
struct Syscall<'a> {
    guest: &'a mut Guest,
    memory: Memory<'a>,
    snapshot: Snapshot,
}

macro_rules! calls {
    ($linker:ident, $module:ident, $snapshot:ident: $($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        $linker.func_wrap_async($module, stringify!($name), move |mut caller, ($($argument,)*): ($($type,)*)| {
            Box::new(async move { errno(Syscall::of(&mut caller, $snapshot)?.$name($($argument),*).await) })
        })?;
    )*};
}

/// WASI has these, and the host does not. Each takes a descriptor first.
macro_rules! lacking {
    ($linker:ident, $module:ident, $snapshot:ident: $($name:ident($($type:ty),*) -> $errno:expr;)*) => {$(
        $linker.func_wrap($module, stringify!($name), move |mut caller: Caller<'_, Guest>, fd: u32 $(, _: $type)*| {
            errno(Syscall::of(&mut caller, $snapshot)?.entry(fd).and(Err($errno)))
        })?;
    )*};
}

pub fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    link(&mut linker, MODULE, Snapshot::Preview1)?;
    link(&mut linker, UNSTABLE_MODULE, Snapshot::Unstable)?;
    Ok(linker)
}

fn link(linker: &mut Linker<Guest>, module: &str, snapshot: Snapshot) -> Result<()> {
    calls! { linker, module, snapshot:
        args_get(pointers: u32, text: u32);
        args_sizes_get(count: u32, bytes: u32);
        environ_get(pointers: u32, text: u32);
        environ_sizes_get(count: u32, bytes: u32);
        clock_res_get(clock: u32, result: u32);
        clock_time_get(clock: u32, precision: u64, result: u32);
        random_get(start: u32, length: u32);
        poll_oneoff(subscriptions: u32, events: u32, count: u32, result: u32);
        fd_close(fd: u32);
        fd_renumber(from: u32, to: u32);
        fd_fdstat_get(fd: u32, result: u32);
        fd_fdstat_set_flags(fd: u32, flags: u32);
        fd_prestat_get(fd: u32, result: u32);
        fd_prestat_dir_name(fd: u32, start: u32, length: u32);
        fd_read(fd: u32, buffers: u32, count: u32, result: u32);
        fd_pread(fd: u32, buffers: u32, count: u32, offset: u64, result: u32);
        fd_write(fd: u32, buffers: u32, count: u32, result: u32);
        fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64, result: u32);
        fd_seek(fd: u32, offset: i64, whence: u32, result: u32);
        fd_tell(fd: u32, result: u32);
        fd_advise(fd: u32, offset: u64, length: u64, advice: u32);
        fd_allocate(fd: u32, offset: u64, length: u64);
        fd_sync(fd: u32);
        fd_datasync(fd: u32);
        fd_filestat_get(fd: u32, result: u32);
        fd_filestat_set_size(fd: u32, size: u64);
        fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, which: u32);
        fd_readdir(fd: u32, start: u32, length: u32, cookie: u64, result: u32);
        path_open(fd: u32, lookup: u32, path: u32, length: u32, how: u32, rights: u64, inherited: u64, flags: u32, result: u32);
        path_create_directory(fd: u32, path: u32, length: u32);
        path_remove_directory(fd: u32, path: u32, length: u32);
        path_unlink_file(fd: u32, path: u32, length: u32);
        path_filestat_get(fd: u32, lookup: u32, path: u32, length: u32, result: u32);
        path_filestat_set_times(fd: u32, lookup: u32, path: u32, length: u32, accessed: u64, modified: u64, which: u32);
        path_link(from: u32, lookup: u32, old: u32, old_length: u32, to: u32, new: u32, new_length: u32);
        path_rename(from: u32, old: u32, old_length: u32, to: u32, new: u32, new_length: u32);
        path_symlink(target: u32, target_length: u32, fd: u32, path: u32, length: u32);
        path_readlink(fd: u32, path: u32, length: u32, start: u32, room: u32, result: u32);
    }
    lacking! { linker, module, snapshot:
        fd_fdstat_set_rights(u64, u64) -> abi::NOTSUP;
        sock_accept(u32, u32) -> abi::NOTSOCK;
        sock_recv(u32, u32, u32, u32, u32) -> abi::NOTSOCK;
        sock_send(u32, u32, u32, u32) -> abi::NOTSOCK;
        sock_shutdown(u32) -> abi::NOTSOCK;
    }
    linker.func_wrap(module, "proc_raise", |_signal: u32| errno(Err(abi::NOTSUP)))?;
    linker.func_wrap(module, "sched_yield", || errno(Ok(())))?;
    linker.func_wrap(module, "proc_exit", |status: i32| -> Result<()> {
        Err(I32Exit(status).into())
    })?;
    Ok(())
}

impl<'a> Syscall<'a> {
    fn of(caller: &'a mut Caller<'_, Guest>, snapshot: Snapshot) -> Result<Self> {
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        let (bytes, guest) = memory
            .context("the module exports no `memory`")?
            .data_and_store_mut(caller);
        Ok(Self {
            guest,
            memory: Memory(bytes),
            snapshot,
        })
    }
}

fn errno(outcome: Outcome) -> Result<u32> {
    match outcome {
        Ok(()) => Ok(0),
        Err(Fault::Errno(errno)) => Ok(errno.into()),
        Err(Fault::Trap(trap)) => Err(trap),
    }
}
