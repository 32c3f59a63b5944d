//! Writing a value into a guest, by the canonical ABI.

use difc_value::RawValue;
use wasmtime::component::__internal::{InterfaceType, LowerContext};
use wasmtime::component::StreamReader;
use wasmtime::error::Context;
use wasmtime::{Result, ValRaw, bail, ensure};

use super::abi::{lower_stream, lower_text};
use super::lift::{Cursor, described, payload, variant_info};

const MISFIT: &str = "a value is not of its type";

pub(super) struct Lowerer<'a, 'b, T: 'static> {
    cx: &'a mut LowerContext<'b, T>,
    flat: &'a mut [ValRaw],
    streams: &'a [StreamReader<u8>],
}

impl<'a, 'b, T> Lowerer<'a, 'b, T> {
    /// `flat` is all zeros. A value that is too wide for it is passed as a pointer.
    pub(super) fn to_flat(
        cx: &'a mut LowerContext<'b, T>,
        ty: InterfaceType,
        (raw, streams): (&RawValue, &'a [StreamReader<u8>]),
        flat: &'a mut [ValRaw],
    ) -> Result<()> {
        let abi = cx.types.canonical_abi(&ty);
        let mut start = Cursor {
            is_flat: true,
            at: 0,
        };
        let mut lowerer = Self { cx, flat, streams };
        if abi.flat_count(lowerer.flat.len()).is_some() {
            return lowerer.lower(ty, raw, &mut start);
        }
        let at = lowerer.cx.realloc(0, 0, abi.align32, abi.size32 as usize)?;
        lowerer.put(start, 4, at as u64)?;
        lowerer.lower(ty, raw, &mut Cursor { is_flat: false, at })
    }

    pub(super) fn to_memory(
        cx: &'a mut LowerContext<'b, T>,
        ty: InterfaceType,
        (raw, streams): (&RawValue, &'a [StreamReader<u8>]),
        at: usize,
    ) -> Result<()> {
        Self {
            cx,
            flat: &mut [],
            streams,
        }
        .lower(ty, raw, &mut Cursor { is_flat: false, at })
    }

    fn lower(&mut self, ty: InterfaceType, raw: &RawValue, cursor: &mut Cursor) -> Result<()> {
        let types = self.cx.types;
        let mut start = cursor.step(types, ty);
        let size = types.canonical_abi(&ty).size32;
        match (ty, raw) {
            // As a core value, a narrow signed number is extended to 32 bits.
            (InterfaceType::S8, RawValue::Bits(bits)) => {
                self.put(start, size, (*bits as i8 as u32).into())
            }
            (InterfaceType::S16, RawValue::Bits(bits)) => {
                self.put(start, size, (*bits as i16 as u32).into())
            }
            (InterfaceType::Stream(_), RawValue::Bits(place)) => {
                let stream = self.streams.get(*place as usize).context(MISFIT)?;
                let handle = lower_stream(self.cx, ty, stream)?;
                self.put(start, size, handle.into())
            }
            (_, RawValue::Bits(bits)) => self.put(start, size, *bits),
            (InterfaceType::String, RawValue::Text(text)) => {
                let [at, length] = lower_text(self.cx, text)?;
                self.put_place(start, at as usize, length as usize)
            }
            (InterfaceType::List(index), RawValue::Bytes(bytes))
                if described(types, index).element == InterfaceType::U8 =>
            {
                let at = self.cx.realloc(0, 0, 1, bytes.len())?;
                self.memory(at, bytes.len())?.copy_from_slice(bytes);
                self.put_place(start, at, bytes.len())
            }
            (InterfaceType::List(index), RawValue::Items(items)) => {
                let item = described(types, index).element;
                let abi = types.canonical_abi(&item);
                let at = self.cx.realloc(
                    0,
                    0,
                    abi.align32,
                    items.len().saturating_mul(abi.size32 as usize),
                )?;
                let mut next = Cursor { is_flat: false, at };
                items
                    .iter()
                    .try_for_each(|raw| self.lower(item, raw, &mut next))?;
                self.put_place(start, at, items.len())
            }
            (InterfaceType::Record(index), RawValue::Items(items)) => self.each(
                described(types, index).fields.iter().map(|field| field.ty),
                items,
                &mut start,
            ),
            (InterfaceType::Tuple(index), RawValue::Items(items)) => self.each(
                described(types, index).types.iter().copied(),
                items,
                &mut start,
            ),
            (_, RawValue::Case(case, raw)) => {
                let info = variant_info(types, ty)?;
                self.put(start, info.size.into(), (*case).into())?;
                match (payload(types, ty, *case)?, raw) {
                    (Some(ty), Some(raw)) => {
                        self.lower(ty, raw, &mut start.after(1, info.payload_offset32))
                    }
                    (None, None) => Ok(()),
                    _ => bail!(MISFIT),
                }
            }
            _ => bail!(MISFIT),
        }
    }

    fn each(
        &mut self,
        types: impl ExactSizeIterator<Item = InterfaceType>,
        items: &[RawValue],
        cursor: &mut Cursor,
    ) -> Result<()> {
        ensure!(types.len() == items.len(), MISFIT);
        types
            .zip(items)
            .try_for_each(|(ty, raw)| self.lower(ty, raw, cursor))
    }

    fn put_place(&mut self, start: Cursor, at: usize, length: usize) -> Result<()> {
        self.put(start, 4, at as u64)?;
        self.put(start.after(1, 4), 4, length as u64)
    }

    fn put(&mut self, cursor: Cursor, size: u32, bits: u64) -> Result<()> {
        match cursor.is_flat {
            true => *self.flat.get_mut(cursor.at).context(MISFIT)? = ValRaw::u64(bits),
            false => {
                let bytes = bits.to_le_bytes();
                let bytes = bytes.get(..size as usize).context(MISFIT)?;
                self.memory(cursor.at, bytes.len())?.copy_from_slice(bytes);
            }
        }
        Ok(())
    }

    fn memory(&mut self, at: usize, length: usize) -> Result<&mut [u8]> {
        let bytes = self.cx.as_slice_mut().get_mut(at..at + length);
        bytes.context("a value lies outside the guest's memory")
    }
}
