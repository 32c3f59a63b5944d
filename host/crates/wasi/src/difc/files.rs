//! `difc:host/files`.

use difc_monitor::Object;
use difc_policy::{FileLabels, Mount};
use wasmtime::component::Linker;

use super::fallible;
use super::wire::{Fault, Outcome, WireLabel, at_most, failed, invalid};
use crate::Guest;

const MAX_PATH_BYTES: usize = 4096;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut files = linker.instance(name)?;
    fallible!(
        files,
        "create",
        async |guest, path: String, label: WireLabel| {
            let (label, (mount, inside)) = (label.parse(&guest.subject())?, guest.locate(&path)?);
            if mount.grant().files != FileLabels::Stored {
                return Err(invalid(format!(
                    "{} does not have `file_labels = true`",
                    mount.grant().site
                )));
            }
            let created = guest.create_labelled(mount, inside, label).await?;
            created.map_err(|cause| failed(format!("cannot make {path}: {cause}")))
        }
    )?;
    fallible!(files, "label-of", async |guest, path: String| {
        let (mount, inside) = guest.locate(&path)?;
        match guest.label_of(mount, &inside).await? {
            Ok(label) => Ok(WireLabel::from(&label)),
            Err(error) => Err(match error.downcast() {
                Ok(code) => failed(format!("cannot open {path}: {}", code.name())),
                Err(trap) => Fault::Trap(trap),
            }),
        }
    })
}

impl Guest {
    /// The mount whose `guest` is the longest start of `path`, and the rest.
    fn locate(&self, path: &str) -> Outcome<(Object<Mount>, String)> {
        at_most(path.len(), MAX_PATH_BYTES, "a path", "bytes")?;
        let inside = |mount: Object<Mount>| {
            let rest = match mount.grant().guest.trim_end_matches('/') {
                "." => Some(path).filter(|path| !path.starts_with('/')),
                start => path.strip_prefix(start)?.strip_prefix('/'),
            };
            Some((mount, format!("./{}", rest?)))
        };
        let found = self
            .subject()
            .mounts()
            .filter_map(inside)
            .min_by_key(|(_, rest)| rest.len());
        found.ok_or_else(|| invalid(format!("{path} is in none of the domain's mounts")))
    }
}
