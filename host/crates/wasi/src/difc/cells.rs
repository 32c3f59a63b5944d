//! `difc:host/cells`.

use std::sync::Arc;

use difc_label::Label;
use difc_resources::{Attachment, Cell, MAX_BYTES};
use wasmtime::component::{Linker, Resource};

use super::parcel::{Handle, Shared, out_of_memory};
use super::wire::{Fault, WireLabel, at_most, invalid};
use super::{fallible, infallible};
use crate::Guest;
use crate::link::resource;

pub(crate) type CellHandle = Handle<Cell>;
type This = Resource<CellHandle>;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut cells = linker.instance(name)?;
    resource::<CellHandle>(&mut cells, "cell")?;
    fallible!(
        cells,
        "[static]cell.make",
        |guest, label: WireLabel, size: u32| {
            let (subject, size) = (guest.subject(), size as usize);
            let label = label.parse(&subject)?;
            at_most(size, MAX_BYTES, "a cell", "bytes")?;
            guest
                .memory
                .has_room_for(size)
                .then_some(())
                .ok_or_else(out_of_memory)?;
            subject.claim(&label, "a cell")?;
            guest.hold(Arc::new(Cell::new(label, size)))
        }
    )?;
    infallible!(cells, "[method]cell.label", |guest, cell: This| {
        WireLabel::from(guest.table.get(&cell)?.shared.label())
    })?;
    infallible!(cells, "[method]cell.size", |guest, cell: This| guest
        .table
        .get(&cell)?
        .shared
        .size()
        as u32)?;
    fallible!(
        cells,
        "[method]cell.read",
        |guest, cell: This, offset: u32, length: u32| {
            let Handle { shared, object, .. } = guest.table.get(&cell)?;
            let permit = guest.tracker.access(object, "")?;
            shared
                .read(permit, offset as usize, length as usize)
                .ok_or_else(|| past_the_end(shared))
        }
    )?;
    fallible!(
        cells,
        "[method]cell.write",
        |guest, cell: This, offset: u32, bytes: Vec<u8>| {
            let Handle { shared, object, .. } = guest.table.get(&cell)?;
            let permit = guest.tracker.access(object, "")?;
            shared
                .write(permit, offset as usize, &bytes)
                .ok_or_else(|| past_the_end(shared))
        }
    )?;
    fallible!(
        cells,
        "[method]cell.use-as",
        |guest, cell: This, label: WireLabel| guest.use_as(&cell, &label)
    )?;
    fallible!(cells, "[method]cell.share", |guest, cell: This| guest
        .share(&cell))
}

fn past_the_end(cell: &Cell) -> Fault {
    invalid(format!(
        "the range ends past the cell's {} bytes",
        cell.size()
    ))
}

impl Shared for Cell {
    fn label(&self) -> &Label {
        self.label()
    }

    fn title() -> &'static str {
        "a cell"
    }

    fn attachment(cell: Arc<Self>) -> Attachment {
        Attachment::Cell(cell)
    }
}
