//! `difc:host/cells`.

use difc_monitor::{Read, Write};
use difc_resources::objects::Cell;
use wasmtime::component::Linker;

use super::handles::{Handle, hold, link_resource, link_use_as};
use super::wire::{WireError, WireLabel};
use crate::Guest;
use crate::functions::functions;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut cells = linker.instance(name)?;
    link_resource::<Cell>(&mut cells, "cell")?;
    link_use_as::<Cell>(&mut cells, "cell")?;
    functions! { cells, WireError;
        "[static]cell.make" => |guest, label: WireLabel, size: u32| {
            let (subject, free) = (guest.subject(), guest.memory.free());
            hold(guest, Cell::make(&subject, &label.parse(&subject)?, size as usize, free)?)
        }
        "[method]cell.size" => infallible |guest, this: Handle<Cell>| {
            guest.table.get(&this)?.object.size() as u32
        }
        "[method]cell.read" => |guest, this: Handle<Cell>, offset: u32, length: u32| {
            let cell = guest.table.get(&this)?.object.unlock::<Read>(&guest.tracker)?;
            Ok(cell.read(offset as usize, length as usize)?)
        }
        "[method]cell.write" => |guest, this: Handle<Cell>, offset: u32, bytes: Vec<u8>| {
            let cell = guest.table.get(&this)?.object.unlock::<Write>(&guest.tracker)?;
            Ok(cell.write(offset as usize, &bytes)?)
        }
    }
    Ok(())
}
