//! Reading a value out of a guest, by the canonical ABI.

use std::ops::Index;
use std::sync::Arc;

use difc_value::{MAX_MESSAGE_BYTES, RawValue};
use wasmtime::component::__internal::wasmtime_environ::component::VariantInfo;
use wasmtime::component::__internal::{ComponentTypes, InterfaceType, LiftContext};
use wasmtime::component::{Lift, StreamReader};
use wasmtime::error::Context;
use wasmtime::{Result, ValRaw, bail, ensure};

use super::abi::Values;

/// Each takes a window of the host's memory.
const MAX_STREAMS: usize = 16;
const OUT_OF_BOUNDS: &str = "a value lies outside the guest's memory";

pub(super) struct Lifter<'a, 'b> {
    cx: &'a mut LiftContext<'b>,
    types: &'b Arc<ComponentTypes>,
    /// Lists may overlap in the guest, so their size there is no bound on their size here.
    bytes_left: usize,
    streams: Vec<StreamReader<u8>>,
}

/// Where the next value is: among the core values if there are any, or else in memory.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub(super) is_flat: bool,
    pub(super) at: usize,
}

impl Cursor {
    /// Steps over one value, and returns a cursor at its start.
    pub(super) fn step(&mut self, types: &ComponentTypes, ty: InterfaceType) -> Self {
        let abi = types.canonical_abi(&ty);
        let (start, size) = match self.is_flat {
            true => (self.at, usize::from(abi.flat_count.unwrap_or(u8::MAX))),
            false => (
                self.at.next_multiple_of(abi.align32 as usize),
                abi.size32 as usize,
            ),
        };
        self.at = start + size;
        Self { at: start, ..*self }
    }

    /// A later part of the value at this cursor: `values` core values on, or `bytes` on.
    pub(super) fn after(self, values: usize, bytes: u32) -> Self {
        Self {
            at: self.at + if self.is_flat { values } else { bytes as usize },
            ..self
        }
    }
}

/// The index comes from Wasmtime's own tables.
#[allow(
    clippy::indexing_slicing,
    reason = "there is no other way to look up a type"
)]
pub(super) fn described<I>(
    types: &ComponentTypes,
    index: I,
) -> &<ComponentTypes as Index<I>>::Output
where
    ComponentTypes: Index<I>,
{
    &types[index]
}

/// The layout of a type that has cases.
pub(super) fn variant_info(types: &ComponentTypes, ty: InterfaceType) -> Result<&VariantInfo> {
    Ok(match ty {
        InterfaceType::Variant(index) => &described(types, index).info,
        InterfaceType::Enum(index) => &described(types, index).info,
        InterfaceType::Option(index) => &described(types, index).info,
        InterfaceType::Result(index) => &described(types, index).info,
        _ => bail!("a value of this type cannot be passed"),
    })
}

/// The type of one case's payload.
pub(super) fn payload(
    types: &ComponentTypes,
    ty: InterfaceType,
    case: u32,
) -> Result<Option<InterfaceType>> {
    let found = match (ty, case as usize) {
        (InterfaceType::Variant(index), case) => described(types, index)
            .cases
            .get_index(case)
            .map(|(_, ty)| *ty),
        (InterfaceType::Enum(index), case) => {
            (case < described(types, index).names.len()).then_some(None)
        }
        (InterfaceType::Option(_), 0) => Some(None),
        (InterfaceType::Option(index), 1) => Some(Some(described(types, index).ty)),
        (InterfaceType::Result(index), 0) => Some(described(types, index).ok),
        (InterfaceType::Result(index), 1) => Some(described(types, index).err),
        _ => None,
    };
    found.context("a value has a case that its type lacks")
}

impl<'a, 'b> Lifter<'a, 'b> {
    /// `tuple` is a function's parameters or results.
    pub(super) fn from_flat(
        cx: &'a mut LiftContext<'b>,
        tuple: InterfaceType,
        flat: &[ValRaw],
    ) -> Result<Values> {
        Self::all(
            cx,
            tuple,
            flat,
            Cursor {
                is_flat: true,
                at: 0,
            },
        )
    }

    pub(super) fn from_memory(
        cx: &'a mut LiftContext<'b>,
        tuple: InterfaceType,
        at: usize,
    ) -> Result<Values> {
        ensure!(at <= cx.memory().len(), OUT_OF_BOUNDS);
        ensure!(
            at.is_multiple_of(cx.types.canonical_abi(&tuple).align32 as usize),
            "a pointer is not aligned"
        );
        Self::all(cx, tuple, &[], Cursor { is_flat: false, at })
    }

    fn all(
        cx: &'a mut LiftContext<'b>,
        tuple: InterfaceType,
        flat: &[ValRaw],
        mut cursor: Cursor,
    ) -> Result<Values> {
        let mut lifter = Self {
            types: cx.types,
            cx,
            bytes_left: MAX_MESSAGE_BYTES,
            streams: Vec::new(),
        };
        match lifter.lift(tuple, flat, &mut cursor)? {
            RawValue::Items(raw) => Ok(Values {
                raw,
                streams: lifter.streams,
                bytes: MAX_MESSAGE_BYTES - lifter.bytes_left,
            }),
            _ => bail!("parameters and results are tuples"),
        }
    }

    /// Types nest at most 100 deep, which validation has checked.
    fn lift(
        &mut self,
        ty: InterfaceType,
        flat: &[ValRaw],
        cursor: &mut Cursor,
    ) -> Result<RawValue> {
        self.spend(size_of::<RawValue>())?;
        let types = self.types;
        let mut start = cursor.step(types, ty);
        let size = types.canonical_abi(&ty).size32;
        Ok(match ty {
            InterfaceType::Bool => RawValue::Bits(
                (self.bits(flat, start, if start.is_flat { 4 } else { 1 })? != 0).into(),
            ),
            InterfaceType::S8
            | InterfaceType::U8
            | InterfaceType::S16
            | InterfaceType::U16
            | InterfaceType::S32
            | InterfaceType::U32
            | InterfaceType::S64
            | InterfaceType::U64
            | InterfaceType::Float32
            | InterfaceType::Float64 => RawValue::Bits(self.bits(flat, start, size)?),
            InterfaceType::Char => {
                let letter = char::from_u32(self.bits(flat, start, size)? as u32);
                RawValue::Bits(
                    letter
                        .context("a `char` is not a Unicode scalar value")?
                        .into(),
                )
            }
            InterfaceType::Flags(index) => {
                let count = described(types, index).names.len().min(32);
                RawValue::Bits(self.bits(flat, start, size)? & ((1 << count) - 1))
            }
            InterfaceType::String => {
                let place = self.place(flat, start)?;
                // The top bit may say that the text is UTF-16.
                self.spend(place[1] as usize & 0x7fff_ffff)?;
                RawValue::Text(String::linear_lift_from_flat(
                    self.cx,
                    ty,
                    &place.map(ValRaw::u32),
                )?)
            }
            InterfaceType::List(index) => {
                let place = self.place(flat, start)?;
                self.list(
                    described(types, index).element,
                    place.map(|word| word as usize),
                )?
            }
            InterfaceType::Stream(_) => {
                let place = self.streams.len();
                ensure!(
                    place < MAX_STREAMS,
                    "a call passes more than {MAX_STREAMS} streams one way"
                );
                let handle = ValRaw::u32(self.bits(flat, start, size)? as u32);
                self.streams
                    .push(StreamReader::linear_lift_from_flat(self.cx, ty, &handle)?);
                RawValue::Bits(place as u64)
            }
            InterfaceType::Record(index) => {
                let fields = described(types, index).fields.iter();
                RawValue::Items(
                    fields
                        .map(|field| self.lift(field.ty, flat, &mut start))
                        .collect::<Result<_>>()?,
                )
            }
            InterfaceType::Tuple(index) => {
                let items = described(types, index).types.iter();
                RawValue::Items(
                    items
                        .map(|ty| self.lift(*ty, flat, &mut start))
                        .collect::<Result<_>>()?,
                )
            }
            _ => {
                let info = variant_info(types, ty)?;
                let case = self.bits(
                    flat,
                    start,
                    if start.is_flat { 4 } else { info.size.into() },
                )? as u32;
                let mut rest = start.after(1, info.payload_offset32);
                let raw = payload(types, ty, case)?.map(|ty| self.lift(ty, flat, &mut rest));
                RawValue::Case(case, raw.transpose()?.map(Box::new))
            }
        })
    }

    fn list(&mut self, item: InterfaceType, [at, length]: [usize; 2]) -> Result<RawValue> {
        let abi = self.types.canonical_abi(&item);
        ensure!(
            at.is_multiple_of(abi.align32 as usize),
            "a pointer is not aligned"
        );
        let bytes = self
            .cx
            .memory()
            .get(at..)
            .and_then(|rest| rest.get(..length.checked_mul(abi.size32 as usize)?));
        let bytes = bytes.context(OUT_OF_BOUNDS)?;
        if item == InterfaceType::U8 {
            self.spend(length)?;
            return Ok(RawValue::Bytes(bytes.to_vec()));
        }
        let mut cursor = Cursor { is_flat: false, at };
        let mut items = Vec::with_capacity(length.min(self.bytes_left / size_of::<RawValue>()));
        for _ in 0..length {
            items.push(self.lift(item, &[], &mut cursor)?);
        }
        Ok(RawValue::Items(items))
    }

    /// The address and length of a string or a list.
    fn place(&self, flat: &[ValRaw], start: Cursor) -> Result<[u32; 2]> {
        Ok([
            self.bits(flat, start, 4)? as u32,
            self.bits(flat, start.after(1, 4), 4)? as u32,
        ])
    }

    fn bits(&self, flat: &[ValRaw], cursor: Cursor, size: u32) -> Result<u64> {
        if cursor.is_flat {
            let value = flat.get(cursor.at).context("a core value is missing")?;
            return Ok(match size {
                8 => value.get_u64(),
                _ => u64::from(value.get_u32()) & ((1 << (8 * size.min(4))) - 1),
            });
        }
        let bytes = self
            .cx
            .memory()
            .get(cursor.at..cursor.at + size as usize)
            .context(OUT_OF_BOUNDS)?;
        Ok(bytes
            .iter()
            .rfold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let too_large = || {
            format!("a call's arguments or result are over the limit of {MAX_MESSAGE_BYTES} bytes")
        };
        self.bytes_left = self.bytes_left.checked_sub(bytes).with_context(too_large)?;
        Ok(())
    }
}
