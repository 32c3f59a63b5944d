//! Values of types that are known only at run time, in Wasmtime's typed calls.
//!
//! Wasmtime's own dynamic calls make a `Val` of each byte of a `list<u8>`. Its typed ones hand the
//! run-time type to the traits below, which are hidden from its docs but fixed within a major
//! version. This is the crate's only unsafe code.
//!
//! Every access to a guest's memory is bounds-checked in `lift` and `lower`. What the traits must
//! promise is that `Lower` is as many core values as Wasmtime reads or writes through it.
#![allow(
    unsafe_code,
    reason = "Wasmtime's traits for typed calls are unsafe to implement"
)]

use std::mem::MaybeUninit;

use difc_value::RawValue;
use wasmtime::component::__internal::{
    CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext, LowerContext,
};
use wasmtime::component::{
    Accessor, ComponentNamedList, ComponentType, Func, Lift, Lower, StreamReader, TypedFunc,
};
use wasmtime::{Result, Store, ValRaw, bail, ensure};

use super::lift::Lifter;
use super::lower::Lowerer;
use crate::Guest;
use crate::tasks::{Work, call, drive};

/// A function with more takes a pointer to them.
const MAX_FLAT_PARAMETERS: usize = 16;
pub(super) const TOO_WIDE: usize = MAX_FLAT_PARAMETERS + 1;

/// Wasmtime then checks no bounds for us, and hands over an empty slice at the right address.
const UNSIZED: CanonicalAbiInfo = CanonicalAbiInfo {
    size32: 0,
    align32: 1,
    size64: 0,
    align64: 1,
    flat_count: None,
};

/// A guest's export, of any signature that [`signature`](super::signature) accepts, and has no streams.
#[derive(Clone, Copy)]
pub enum Export {
    Procedure(ExportOf<0>),
    Function(ExportOf<1>),
    Async(Func),
}

type ExportOf<const RESULTS: usize> = TypedFunc<Parameters, Outcome<RESULTS>>;

/// A call's arguments or its result, inside one store. Each stream is its index in `streams`.
pub(super) struct Values {
    pub(super) raw: Vec<RawValue>,
    pub(super) streams: Vec<StreamReader<u8>>,
    /// How much of the host's memory they took when they were read out of a guest.
    pub(super) bytes: usize,
}

/// What a guest passed to an import, or returned from an async export. That is `WIDTH` core values,
/// or any more than 16 if `WIDTH` is [`TOO_WIDE`].
pub(super) struct Arguments<const WIDTH: usize>(pub(super) Values);

/// What an export is given.
pub struct Parameters(RawValue, Vec<StreamReader<u8>>);

/// The result of a function that has `RESULTS` of them, in either direction.
pub struct Outcome<const RESULTS: usize>(pub(super) Values);

/// Evaluates `$body` with the constant `$name` set to `$width`, or to [`TOO_WIDE`] if that is less.
macro_rules! with_width {
    ($width:expr, $name:ident => $body:expr) => {
        with_width!($width, $name, $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
    };
    ($width:expr, $name:ident, $body:expr; $($each:literal)*) => {
        match $width {
            $($each => {
                const $name: usize = $each;
                $body
            })*
            _ => {
                const $name: usize = $crate::calls::abi::TOO_WIDE;
                $body
            }
        }
    };
}

pub(super) use with_width;

impl Values {
    pub(super) fn new(raw: Vec<RawValue>, streams: Vec<StreamReader<u8>>) -> Self {
        Self {
            raw,
            streams,
            bytes: 0,
        }
    }
}

impl Export {
    pub fn new(store: &Store<Guest>, function: Func) -> Result<Self> {
        if store.engine().get_concurrency_support() && function.ty(store).async_() {
            return Ok(Self::Async(function));
        }
        (function.typed(store).map(Self::Function))
            .or_else(|_| function.typed(store).map(Self::Procedure))
    }

    /// An argument of the wrong form is an error.
    pub async fn call(
        self,
        store: &mut Store<Guest>,
        arguments: Vec<RawValue>,
    ) -> Result<Option<RawValue>> {
        let parameters = |arguments| Parameters(RawValue::Items(arguments), Vec::new());
        let mut result = match self {
            Self::Procedure(function) => call(store, function, parameters(arguments)).await?.0,
            Self::Function(function) => call(store, function, parameters(arguments)).await?.0,
            Self::Async(function) => {
                let arguments = Values::new(arguments, Vec::new());
                // Boxed, or every call's future would carry room for it.
                Box::pin(drive(store, move |own| {
                    call_async_export(own, function, arguments)
                }))
                .await?
            }
        };
        Ok(result.raw.pop())
    }
}

/// An async function returns as many core values as an import takes.
pub(super) fn call_async_export(
    accessor: &Accessor<Guest>,
    function: Func,
    arguments: Values,
) -> Work<'_, Values> {
    Box::pin(async move {
        let signature = super::signature(&accessor.with(|store| function.ty(store)));
        let result = signature.map_err(wasmtime::Error::msg)?.result;
        let parameters = Parameters(RawValue::Items(arguments.raw), arguments.streams);
        let call: Work<'_, Values> = with_width!(result.map_or(0, |ty| ty.width()), WIDTH => {
            let typed = accessor.with(|store| function.typed::<_, Arguments<WIDTH>>(store))?;
            Box::pin(async move { Ok(typed.call_concurrent(accessor, parameters).await?.0) })
        });
        call.await
    })
}

// SAFETY: `typecheck` holds `WIDTH` to the number of core values. With more than the call's ABI
// allows, which is at most 16, Wasmtime passes memory and does not use `Lower`.
unsafe impl<const WIDTH: usize> ComponentType for Arguments<WIDTH> {
    type Lower = [ValRaw; WIDTH];
    const ABI: CanonicalAbiInfo = UNSIZED;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        let width = types
            .types
            .canonical_abi(ty)
            .flat_count(MAX_FLAT_PARAMETERS);
        ensure!(
            width.unwrap_or(TOO_WIDE) == WIDTH,
            "it has another number of parameters"
        );
        Ok(())
    }
}

// SAFETY: it stands for a function's whole list of parameters, or of results.
unsafe impl<const WIDTH: usize> ComponentNamedList for Arguments<WIDTH> {}

// SAFETY: it reads each core value only as wide as its type.
unsafe impl<const WIDTH: usize> Lift for Arguments<WIDTH> {
    fn linear_lift_from_flat(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        src: &Self::Lower,
    ) -> Result<Self> {
        Lifter::from_flat(cx, ty, src).map(Self)
    }

    fn linear_lift_from_memory(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        bytes: &[u8],
    ) -> Result<Self> {
        let address = bytes
            .as_ptr()
            .addr()
            .wrapping_sub(cx.memory().as_ptr().addr());
        Lifter::from_memory(cx, ty, address).map(Self)
    }
}

// SAFETY: no core function has more than 16 parameters, and Wasmtime allows spare room.
unsafe impl ComponentType for Parameters {
    type Lower = [ValRaw; MAX_FLAT_PARAMETERS];
    const ABI: CanonicalAbiInfo = UNSIZED;

    fn typecheck(_: &InterfaceType, _: &InstanceType<'_>) -> Result<()> {
        Ok(())
    }
}

// SAFETY: it stands for a function's whole list of parameters.
unsafe impl ComponentNamedList for Parameters {}

// SAFETY: it writes all of `dst`.
unsafe impl Lower for Parameters {
    fn linear_lower_to_flat<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        dst: &mut MaybeUninit<Self::Lower>,
    ) -> Result<()> {
        Lowerer::to_flat(
            cx,
            ty,
            (&self.0, &self.1),
            dst.write([ValRaw::u64(0); MAX_FLAT_PARAMETERS]),
        )
    }

    fn linear_lower_to_memory<T>(
        &self,
        _: &mut LowerContext<'_, T>,
        _: InterfaceType,
        _: usize,
    ) -> Result<()> {
        bail!("parameters are only ever flat")
    }
}

// SAFETY: `typecheck` holds `RESULTS` to the number of results. One result is one core value: itself,
// or a pointer to it. An import's is written to memory instead if it is wider, without `Lower`.
unsafe impl<const RESULTS: usize> ComponentType for Outcome<RESULTS> {
    type Lower = [ValRaw; RESULTS];
    const ABI: CanonicalAbiInfo = UNSIZED;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        let width = types.types.canonical_abi(ty).flat_count(1);
        ensure!(
            width.unwrap_or(1) == RESULTS,
            "it has another number of results"
        );
        Ok(())
    }
}

// SAFETY: it stands for a function's whole list of results.
unsafe impl<const RESULTS: usize> ComponentNamedList for Outcome<RESULTS> {}

// SAFETY: it reads each core value only as wide as its type.
unsafe impl<const RESULTS: usize> Lift for Outcome<RESULTS> {
    fn linear_lift_from_flat(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        src: &Self::Lower,
    ) -> Result<Self> {
        let results = match (cx.types.canonical_abi(&ty).flat_count(1), src.first()) {
            (None, Some(pointer)) => Lifter::from_memory(cx, ty, pointer.get_u32() as usize)?,
            _ => Lifter::from_flat(cx, ty, src)?,
        };
        Ok(Self(results))
    }

    fn linear_lift_from_memory(
        _: &mut LiftContext<'_>,
        _: InterfaceType,
        _: &[u8],
    ) -> Result<Self> {
        bail!("an export's result is only ever flat")
    }
}

// SAFETY: it writes all of `dst`.
unsafe impl<const RESULTS: usize> Lower for Outcome<RESULTS> {
    fn linear_lower_to_flat<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        dst: &mut MaybeUninit<Self::Lower>,
    ) -> Result<()> {
        let dst = dst.write([ValRaw::u64(0); RESULTS]);
        self.only(cx, ty)?.map_or(Ok(()), |(ty, raw)| {
            Lowerer::to_flat(cx, ty, (raw, &self.0.streams), dst)
        })
    }

    fn linear_lower_to_memory<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        offset: usize,
    ) -> Result<()> {
        self.only(cx, ty)?.map_or(Ok(()), |(ty, raw)| {
            Lowerer::to_memory(cx, ty, (raw, &self.0.streams), offset)
        })
    }
}

impl<const RESULTS: usize> Outcome<RESULTS> {
    fn only<T>(
        &self,
        cx: &LowerContext<'_, T>,
        results: InterfaceType,
    ) -> Result<Option<(InterfaceType, &RawValue)>> {
        let InterfaceType::Tuple(results) = results else {
            bail!("results are a tuple")
        };
        let ty = super::lift::described(cx.types, results).types.first();
        let raw = self.0.raw.first();
        ensure!(ty.is_some() == raw.is_some(), "a result is missing");
        Ok(ty.copied().zip(raw))
    }
}

/// The address and length of `text` in the guest, in whichever encoding that uses.
pub(super) fn lower_text<T>(cx: &mut LowerContext<'_, T>, text: &str) -> Result<[u32; 2]> {
    let mut place = MaybeUninit::new([ValRaw::u64(0); 2]);
    text.linear_lower_to_flat(cx, InterfaceType::String, &mut place)?;
    // SAFETY: it was initialised when it was made.
    Ok(unsafe { place.assume_init() }.map(|word| word.get_u32()))
}

/// Gives `stream` to the guest, and returns its handle there.
pub(super) fn lower_stream<T>(
    cx: &mut LowerContext<'_, T>,
    ty: InterfaceType,
    stream: &StreamReader<u8>,
) -> Result<u32> {
    let mut handle = MaybeUninit::new(ValRaw::u64(0));
    stream.linear_lower_to_flat(cx, ty, &mut handle)?;
    // SAFETY: it was initialised when it was made.
    Ok(unsafe { handle.assume_init() }.get_u32())
}
