//! `difc:host/files`.

use difc_monitor::Object;
use difc_policy::{FileLabels, Mount};
use difc_resources::files::Descriptor;
use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::fallible;
use super::wire::{Outcome, WireLabel, at_most, failed, invalid};
use crate::Guest;

const MAX_PATH_BYTES: usize = 4096;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut files = linker.instance(name)?;
    fallible!(
        files,
        "create",
        async |guest, path: String, label: WireLabel| {
            let (label, (mount, inside)) = (label.parse(&guest.subject())?, locate(guest, &path)?);
            if mount.grant().files != FileLabels::Stored {
                return Err(invalid(format!(
                    "{} does not have `file_labels = true`",
                    mount.grant().site
                )));
            }
            let root = Descriptor::root(mount, &guest.tracker, &guest.host.disk);
            let created = root.create_labelled(inside, label).await?;
            created.map_err(|cause| failed(format!("cannot make {path}: {cause}")))
        }
    )?;
    fallible!(files, "label-of", async |guest, path: String| {
        let (mount, inside) = locate(guest, &path)?;
        let root = Descriptor::root(mount, &guest.tracker, &guest.host.disk);
        let label = root.label_of(inside).await?.map_err(ErrorCode::from);
        let label = label.map_err(|code| failed(format!("cannot open {path}: {}", code.name())))?;
        Ok(WireLabel::from(&label))
    })
}

/// The mount whose `guest` is the longest start of `path`, and the rest.
fn locate(guest: &Guest, path: &str) -> Outcome<(Object<Mount>, String)> {
    at_most(path.len(), MAX_PATH_BYTES, "a path", "bytes")?;
    let inside = |mount: Object<Mount>| {
        let rest = match mount.grant().guest.trim_end_matches('/') {
            "." => Some(path).filter(|path| !path.starts_with('/')),
            start => path.strip_prefix(start)?.strip_prefix('/'),
        };
        Some((mount, format!("./{}", rest?)))
    };
    let found = guest
        .subject()
        .mounts()
        .filter_map(inside)
        .min_by_key(|(_, rest)| rest.len());
    found.ok_or_else(|| invalid(format!("{path} is in none of the domain's mounts")))
}
