//! A buffer of a fixed size and label, which several instances may hold.

use std::marker::PhantomData;
use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Effect, LabelTracker, Made, Object, Permit, Read};
use difc_monitor::{SafeOnRelabel, Subject, Unlock, Write};
use parking_lot::RwLock;

use super::error::{Error, Result, at_most};
use super::shared::{MAX_BYTES, ObjectRef};

const TITLE: &str = "a cell";

pub type Cell = ObjectRef<Buffer>;

#[derive(Clone)]
pub struct Buffer(Arc<RwLock<Box<[u8]>>>);

/// A cell on which the monitor has allowed one effect.
pub struct UnlockedCell<'a, E> {
    buffer: &'a Buffer,
    effect: PhantomData<E>,
}

impl Cell {
    pub fn make(subject: &Subject, label: &Label, size: usize, free_memory: usize) -> Result<Self> {
        at_most(size, MAX_BYTES, TITLE, "bytes")?;
        if size > free_memory {
            return Err(Error::out_of_memory());
        }
        subject.claim(label, TITLE)?;
        let buffer = Buffer(Arc::new(RwLock::new(vec![0; size].into())));
        Ok(Self::new(TITLE, label, buffer, size))
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn unlock<E: Effect>(&self, tracker: &LabelTracker) -> Result<UnlockedCell<'_, E>> {
        Ok(self.contents.unlock::<E>(tracker, "")?)
    }
}

impl UnlockedCell<'_, Read> {
    pub fn read(self, offset: usize, length: usize) -> Result<Vec<u8>> {
        let buffer = self.buffer.0.read();
        let range = buffer.get(offset..).and_then(|rest| rest.get(..length));
        Ok(range.ok_or_else(|| past_the_end(buffer.len()))?.to_vec())
    }
}

impl UnlockedCell<'_, Write> {
    /// Writes nothing if the range ends past the cell.
    pub fn write(self, offset: usize, bytes: &[u8]) -> Result<()> {
        let mut buffer = self.buffer.0.write();
        let size = buffer.len();
        let range = (buffer.get_mut(offset..)).and_then(|rest| rest.get_mut(..bytes.len()));
        (range.ok_or_else(|| past_the_end(size))?).copy_from_slice(bytes);
        Ok(())
    }
}

impl SafeOnRelabel for Buffer {}

impl<'a, E> Unlock<'a, E> for &'a Buffer {
    type Open = UnlockedCell<'a, E>;

    fn unlock(self, _: &'a Object<Made>, _: Permit<E>) -> Self::Open {
        UnlockedCell {
            buffer: self,
            effect: PhantomData,
        }
    }
}

fn past_the_end(size: usize) -> Error {
    Error::Invalid(format!("the range ends past the cell's {size} bytes"))
}
