//! `difc:host/files`.

use difc_monitor::{Object, Subject};
use difc_policy::{FileLabels, Mount};
use difc_resources::files::Descriptor;
use difc_resources::objects::{Error, at_most};
use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::wire::{WireError, WireLabel};
use crate::Guest;
use crate::functions::functions;

const MAX_PATH_BYTES: usize = 4096;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut files = linker.instance(name)?;
    functions! { files, WireError;
        "create" => async |guest, path: String, label: WireLabel| {
            let label = label.parse(&guest.subject())?;
            let (mount, inside) = locate(&guest.subject(), &path)?;
            if mount.grant().files != FileLabels::Stored {
                let why = format!("{} does not have `file_labels = true`", mount.grant().location);
                return Err(Error::Invalid(why).into());
            }
            let root = Descriptor::root(mount, &guest.tracker, &guest.host.disk);
            let created = root.create_labelled(inside, label).await?;
            Ok(created.map_err(|cause| Error::Failed(format!("cannot make {path}: {cause}")))?)
        }
        "label-of" => async |guest, path: String| {
            let (mount, inside) = locate(&guest.subject(), &path)?;
            let root = Descriptor::root(mount, &guest.tracker, &guest.host.disk);
            let label = root.label_of(inside).await?.map_err(ErrorCode::from);
            let failed = |code: ErrorCode| Error::Failed(format!("cannot open {path}: {}", code.name()));
            Ok(WireLabel::from(&label.map_err(failed)?))
        }
    }
    Ok(())
}

/// The mount whose `guest` is the longest start of `path`, and the rest.
fn locate(subject: &Subject, path: &str) -> Result<(Object<Mount>, String), Error> {
    at_most(path.len(), MAX_PATH_BYTES, "a path", "bytes")?;
    let inside = |mount: Object<Mount>| {
        let rest = match mount.grant().guest.trim_end_matches('/') {
            "." => Some(path).filter(|path| !path.starts_with('/')),
            start => path.strip_prefix(start)?.strip_prefix('/'),
        };
        Some((mount, format!("./{}", rest?)))
    };
    let found = (subject.mounts().filter_map(inside)).min_by_key(|(_, rest)| rest.len());
    found.ok_or_else(|| Error::Invalid(format!("{path} is in none of the domain's mounts")))
}
