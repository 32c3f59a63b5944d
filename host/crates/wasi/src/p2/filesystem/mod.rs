//! `wasi:filesystem`. Every descriptor has its mount's label or its file's own, and every call is checked against it.

mod cached;
mod descriptor;
mod labelled;
mod listing;
pub mod marks;
mod metadata;
mod root;
mod stream;

use std::hash::RandomState;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use difc_monitor::{Denied, Effect, Endpoint, Object, Permit, Read, Write};
use difc_policy::{Mount, Policy};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::filesystem::{Descriptor, Dir, WasiFilesystemCtx, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};
use wasmtime_wasi::runtime::spawn_blocking;

use crate::Guest;
use crate::link::retyped;

/// How one host uses the file system.
pub(crate) struct Files {
    /// Under `run` there is no client to hold up, so a guest waits for the disk on its own thread.
    may_block: bool,
    /// Rule 14, unless there are no labels to keep apart.
    hides_traces: bool,
    identity_key: RandomState,
    context: WasiFilesystemCtx,
}

/// What a guest's `descriptor` stands for. The table never holds Wasmtime's own type, so its
/// implementation cannot be reached except through [`Checked`].
#[derive(Clone)]
struct Handle {
    mount: Object<Mount>,
    /// None for a mount that the guest has been handed but has not looked into.
    opened: Option<Descriptor>,
    is_root: bool,
}

/// Wasmtime's file system, holding only descriptors that the monitor has allowed for one call.
struct Checked {
    context: WasiFilesystemCtx,
    table: ResourceTable,
    may_block: bool,
}

/// The arguments of `open-at`.
#[derive(Clone)]
struct Opening {
    path_flags: PathFlags,
    path: String,
    how: OpenFlags,
    flags: DescriptorFlags,
}

type Fd = Resource<Descriptor>;

impl Handle {
    fn of(mount: Object<Mount>, opened: Descriptor) -> Self {
        Self {
            mount,
            opened: Some(opened),
            is_root: false,
        }
    }
}

impl Opening {
    fn writes(&self) -> bool {
        self.flags.contains(DescriptorFlags::WRITE)
            || self.how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
    }
}

impl Files {
    pub(crate) fn new(policy: &Policy) -> Self {
        let may_block = policy.runs.is_some();
        let mut wasi = WasiCtxBuilder::new()
            .allow_blocking_current_thread(may_block)
            .build();
        Self {
            may_block,
            hides_traces: !policy.is_bare_command(),
            identity_key: RandomState::new(),
            context: wasi.filesystem().clone(),
        }
    }

    async fn wait_for<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self.may_block {
            true => work(),
            false => spawn_blocking(work).await,
        }
    }

    fn checked(&self) -> Checked {
        Checked {
            context: self.context.clone(),
            table: ResourceTable::with_capacity(2),
            may_block: self.may_block,
        }
    }
}

impl Checked {
    fn admit<E: Effect>(&mut self, _: Permit<E>, descriptor: Descriptor) -> FsResult<Fd> {
        Ok(self.table.push(descriptor)?)
    }

    /// Blocks. Refuses a pipe or a device unopened: whoever is at its other end would feel that.
    fn open_plain(mut self, folder: &Fd, opening: Opening) -> FsResult<Descriptor> {
        let Opening {
            path_flags,
            path,
            how,
            flags,
        } = opening;
        let Descriptor::Dir(folder) = self.table.get(folder)? else {
            return Err(ErrorCode::NotDirectory.into());
        };
        let found = metadata::stat(&folder.dir, path_flags, &path);
        if found.is_ok_and(|found| !(found.is_file() || found.is_dir() || found.is_symlink())) {
            return Err(ErrorCode::Unsupported.into());
        }
        // This copy lets Wasmtime block the thread too, which saves a second hop to another.
        let blocking = match self.may_block {
            true => folder.clone(),
            false => Dir::new(
                folder.dir.try_clone()?,
                folder.perms,
                folder.open_mode,
                true,
            ),
        };
        let blocking = self.table.push(Descriptor::Dir(blocking))?;
        let opened = std::pin::pin!(self.wasi().open_at(blocking, path_flags, path, how, flags))
            .poll(&mut Context::from_waker(Waker::noop()));
        match opened {
            Poll::Ready(opened) => Ok(self.table.delete(opened?)?),
            Poll::Pending => Err(ErrorCode::Io.into()),
        }
    }

    fn wasi(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView {
            ctx: &mut self.context,
            table: &mut self.table,
        }
    }
}

impl Guest {
    /// Checks one use of `fd`, which may raise the guest.
    async fn check<E: Effect>(&mut self, fd: &Fd, path: &str) -> FsResult<(Checked, Fd)> {
        let (permit, descriptor) = self.look::<E>(fd, path).await?;
        let mut checked = self.host.files.checked();
        let fd = checked.admit(permit, descriptor)?;
        Ok((checked, fd))
    }

    /// Checks a read of `fd`, and tries `quickly` on it.
    fn if_cached<T>(
        &self,
        fd: &Fd,
        path: &str,
        quickly: impl FnOnce(&Permit<Read>, &Descriptor) -> Option<T>,
    ) -> FsResult<Option<T>> {
        let Handle { mount, opened, .. } = self.handle(fd)?;
        let permit = self.tracker.access(mount, path).map_err(denied)?;
        Ok(opened
            .as_ref()
            .filter(|_| !self.host.files.may_block)
            .and_then(|descriptor| quickly(&permit, descriptor)))
    }

    /// Checks a link or a rename.
    async fn check_move(&mut self, from: &Fd, to: &Fd, path: &str) -> FsResult<(Checked, Fd, Fd)> {
        let (source, target) = (&self.handle(from)?.mount, &self.handle(to)?.mount);
        self.subject()
            .move_between(source, target, path)
            .map_err(denied)?;
        let (mut checked, from) = self.check::<Write>(from, path).await?;
        let (permit, descriptor) = self.look::<Write>(to, path).await?;
        let to = checked.admit(permit, descriptor)?;
        Ok((checked, from, to))
    }

    /// Checks a use of an open file.
    fn check_file<E: Effect>(&mut self, fd: &Fd) -> FsResult<(Checked, Fd)> {
        let Handle { mount, opened, .. } = self.handle(fd)?.clone();
        let Some(file @ Descriptor::File(_)) = opened else {
            return Err(ErrorCode::IsDirectory.into());
        };
        let permit = self.tracker.access::<E>(&mount, "").map_err(denied)?;
        let mut checked = self.host.files.checked();
        let fd = checked.admit(permit, file)?;
        Ok((checked, fd))
    }

    async fn look<E: Effect>(&mut self, fd: &Fd, path: &str) -> FsResult<(Permit<E>, Descriptor)> {
        let Handle { mount, opened, .. } = self.handle(fd)?.clone();
        let permit = self.tracker.access::<E>(&mount, path).map_err(denied)?;
        if let Some(descriptor) = opened {
            return Ok((permit, descriptor));
        }
        let root = root::open(&permit, &mount, &self.subject(), &self.host.files).await?;
        self.table.get_mut(&retyped::<Handle>(fd))?.opened = Some(root.clone());
        Ok((permit, root))
    }

    fn handle(&self, fd: &Fd) -> FsResult<&Handle> {
        Ok(self.table.get(&retyped(fd))?)
    }

    fn hand_out(&mut self, handle: Handle) -> FsResult<Fd> {
        Ok(retyped(&self.table.push(handle)?))
    }
}

fn denied(_: Denied) -> FsError {
    ErrorCode::Access.into()
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mounts: Vec<_> = self.subject().mounts().collect();
        let hand_out = |mount: Object<Mount>| {
            let path = mount.grant().guest.clone();
            Ok((self.hand_out_root(mount)?, path))
        };
        mounts.into_iter().map(hand_out).collect()
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        let cause = self.table.get(&error)?.downcast_ref::<std::io::Error>();
        Ok(cause.map(ErrorCode::from))
    }
}

impl Guest {
    /// Which of the domain's mounts `index` is the root of, if it is one.
    pub(crate) fn root_at(&self, index: u32) -> Option<usize> {
        let handle = self
            .handle(&Resource::new_borrow(index))
            .ok()
            .filter(|handle| handle.is_root && !handle.mount.has_endpoint())?;
        (self.subject().domain().mounts)
            .iter()
            .position(|mount| Arc::ptr_eq(mount, handle.mount.grant()))
    }

    pub(crate) fn label_descriptor(&mut self, fd: &Fd, endpoint: Endpoint) -> wasmtime::Result<()> {
        self.table
            .get_mut(&retyped::<Handle>(fd))?
            .mount
            .set_endpoint(endpoint);
        Ok(())
    }

    pub(crate) fn hand_out_root(&mut self, mount: Object<Mount>) -> wasmtime::Result<Fd> {
        let root = Handle {
            mount,
            opened: None,
            is_root: true,
        };
        Ok(retyped(&self.table.push(root)?))
    }
}
