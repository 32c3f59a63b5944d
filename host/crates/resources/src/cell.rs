//! A buffer of a fixed size and label, which several instances may hold.

use difc_label::Label;
use difc_monitor::{Permit, Read, Write};
use parking_lot::RwLock;

pub struct Cell {
    label: Label,
    size: usize,
    bytes: RwLock<Box<[u8]>>,
}

impl Cell {
    pub fn new(label: Label, size: usize) -> Self {
        Self {
            label,
            size,
            bytes: RwLock::new(vec![0; size].into()),
        }
    }

    pub fn label(&self) -> &Label {
        &self.label
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// None if the range ends past the cell.
    pub fn read(&self, _: Permit<Read>, offset: usize, length: usize) -> Option<Vec<u8>> {
        Some(self.bytes.read().get(offset..)?.get(..length)?.to_vec())
    }

    /// None, with nothing written, if the range ends past the cell.
    pub fn write(&self, _: Permit<Write>, offset: usize, bytes: &[u8]) -> Option<()> {
        self.bytes
            .write()
            .get_mut(offset..)?
            .get_mut(..bytes.len())?
            .copy_from_slice(bytes);
        Some(())
    }
}
