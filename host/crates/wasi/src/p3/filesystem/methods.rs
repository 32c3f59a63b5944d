//! The async methods of `descriptor`.

use std::io;

use difc_monitor::{Read, Status, Write};
use wasmtime::Result;
use wasmtime::component::LinkerInstance;
use wasmtime_wasi::p3::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorType, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
};

use super::convert::{self, follows, new_time};
use super::{Fd, get};
use crate::Guest;
use crate::link::{held, retyped};

/// Defines methods whose bodies have their descriptor as `$this`, and may fail with an `io::Error`.
macro_rules! methods {
    ($types:expr, $this:ident; $($name:literal($($arg:ident: $type:ty),*) => $body:expr;)*) => {$(
        held!($types, concat!("[method]descriptor.", $name), async |guest, fd: Fd $(, $arg: $type)*| {
            let $this = get(&guest.table, &fd)?;
            let done: io::Result<_> = async { Ok($body) }.await;
            done.map_err(ErrorCode::from)
        })?;
    )*};
}

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    methods! { types, this;
        "get-type"() => match this.is_folder() {
            true => DescriptorType::Directory,
            false => DescriptorType::RegularFile,
        };
        "get-flags"() => convert::flags(this.access_mode()?, this.is_folder());
        "advise"(offset: u64, length: u64, advice: Advice) =>
            this.unlock::<Status>()?.advise(offset, length, convert::advice(advice)).await?;
        "sync"() => this.unlock::<Status>()?.sync().await?;
        "sync-data"() => this.unlock::<Status>()?.sync_data().await?;
        "set-size"(size: u64) => this.unlock::<Write>()?.set_size(size).await?;
        "set-times"(accessed: NewTimestamp, modified: NewTimestamp) =>
            this.unlock::<Write>()?.set_times(new_time(accessed)?, new_time(modified)?).await?;
        "set-times-at"(flags: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp) =>
            this.set_times_at(path, follows(flags), new_time(accessed)?, new_time(modified)?).await?;
        "stat"() => convert::stat(this.unlock::<Read>()?.stat().await?);
        "stat-at"(flags: PathFlags, path: String) =>
            convert::stat(this.stat_at(path, follows(flags)).await?);
        "metadata-hash"() => convert::hash(this.unlock::<Read>()?.stat().await?.identity);
        "metadata-hash-at"(flags: PathFlags, path: String) =>
            convert::hash(this.unlock_path::<Read>(path)?.identity(follows(flags)).await?);
        "readlink-at"(path: String) => this.unlock_path::<Read>(path)?.read_link().await?;
        "create-directory-at"(path: String) => this.unlock_path::<Write>(path)?.create_folder().await?;
        "remove-directory-at"(path: String) => this.unlock_path::<Write>(path)?.remove_folder().await?;
        "unlink-file-at"(path: String) => this.unlock_path::<Write>(path)?.remove_file().await?;
        "symlink-at"(target: String, path: String) =>
            this.unlock_path::<Write>(path)?.create_symlink(target).await?;
    }
    link_those_with_two_descriptors(types)
}

#[rustfmt::skip]
fn link_those_with_two_descriptors(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    let name = |method| format!("[method]descriptor.{method}");
    held!(types, &name("open-at"), async |guest, fd: Fd, at: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags| {
        let opened = get(&guest.table, &fd)?.open(path, convert::open_options(at, how, flags));
        match opened.await {
            Ok(opened) => Ok::<Fd, _>(retyped(&guest.table.push(opened)?)),
            Err(cause) => Err(ErrorCode::from(cause)),
        }
    })?;
    held!(types, &name("link-at"), async |guest, from: Fd, flags: PathFlags, old: String, to: Fd, new: String| {
        let (from, to) = (get(&guest.table, &from)?, get(&guest.table, &to)?);
        from.link(old, follows(flags), to, new).await.map_err(ErrorCode::from)
    })?;
    held!(types, &name("rename-at"), async |guest, from: Fd, old: String, to: Fd, new: String| {
        let (from, to) = (get(&guest.table, &from)?, get(&guest.table, &to)?);
        from.rename(old, to, new).await.map_err(ErrorCode::from)
    })?;
    held!(types, &name("is-same-object"), async |guest, a: Fd, b: Fd| {
        wasmtime_wasi::p2::bindings::filesystem::types::HostDescriptor::is_same_object(guest, a, b).await?
    })
}
