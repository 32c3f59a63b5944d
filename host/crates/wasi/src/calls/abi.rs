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
use wasmtime::component::{ComponentNamedList, ComponentType, Func, Lift, Lower, TypedFunc};
use wasmtime::{Result, Store, ValRaw, bail, ensure};

use super::lift::Lifter;
use super::lower::Lowerer;

/// A function with more takes a pointer to them.
pub(super) const MAX_FLAT_PARAMETERS: usize = 16;

/// Wasmtime then checks no bounds for us, and hands over an empty slice at the right address.
const UNSIZED: CanonicalAbiInfo = CanonicalAbiInfo {
    size32: 0,
    align32: 1,
    size64: 0,
    align64: 1,
    flat_count: None,
};

/// A guest's export, of any signature that [`signature`](super::signature) accepts.
#[derive(Clone, Copy)]
pub enum Export {
    Procedure(ExportOf<0>),
    Function(ExportOf<1>),
}

type ExportOf<const RESULTS: usize> = TypedFunc<Parameters, Outcome<RESULTS>>;

/// What a guest passed to an import that has `WIDTH` core parameters, or more if that is 16.
pub(super) struct Arguments<const WIDTH: usize>(pub(super) Vec<RawValue>);

/// What an export is given.
pub struct Parameters(RawValue);

/// The result of a function that has `RESULTS` of them, in either direction.
pub struct Outcome<const RESULTS: usize>(pub(super) Option<RawValue>);

impl Export {
    pub fn new<T>(store: &Store<T>, function: Func) -> Result<Self> {
        (function.typed(store).map(Self::Function))
            .or_else(|_| function.typed(store).map(Self::Procedure))
    }

    /// An argument of the wrong form is an error.
    pub async fn call<T: Send>(
        self,
        store: &mut Store<T>,
        arguments: Vec<RawValue>,
    ) -> Result<Option<RawValue>> {
        let parameters = Parameters(RawValue::Items(arguments));
        Ok(match self {
            Self::Procedure(function) => function.call_async(store, parameters).await?.0,
            Self::Function(function) => function.call_async(store, parameters).await?.0,
        })
    }
}

// SAFETY: `typecheck` holds `WIDTH` to the number of core parameters. With more than 16, Wasmtime
// passes memory and does not use `Lower`.
unsafe impl<const WIDTH: usize> ComponentType for Arguments<WIDTH> {
    type Lower = [ValRaw; WIDTH];
    const ABI: CanonicalAbiInfo = UNSIZED;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        let width = types
            .types
            .canonical_abi(ty)
            .flat_count(MAX_FLAT_PARAMETERS);
        ensure!(
            width.unwrap_or(MAX_FLAT_PARAMETERS) == WIDTH,
            "it has another number of parameters"
        );
        Ok(())
    }
}

// SAFETY: it stands for a function's whole list of parameters.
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
            &self.0,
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
        let mut results = match (cx.types.canonical_abi(&ty).flat_count(1), src.first()) {
            (None, Some(pointer)) => Lifter::from_memory(cx, ty, pointer.get_u32() as usize)?,
            _ => Lifter::from_flat(cx, ty, src)?,
        };
        Ok(Self(results.pop()))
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
        self.only(cx, ty)?
            .map_or(Ok(()), |(ty, raw)| Lowerer::to_flat(cx, ty, raw, dst))
    }

    fn linear_lower_to_memory<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        offset: usize,
    ) -> Result<()> {
        self.only(cx, ty)?
            .map_or(Ok(()), |(ty, raw)| Lowerer::to_memory(cx, ty, raw, offset))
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
        ensure!(ty.is_some() == self.0.is_some(), "a result is missing");
        Ok(ty.copied().zip(self.0.as_ref()))
    }
}

/// The address and length of `text` in the guest, in whichever encoding that uses.
pub(super) fn lower_text<T>(cx: &mut LowerContext<'_, T>, text: &str) -> Result<[u32; 2]> {
    let mut place = MaybeUninit::new([ValRaw::u64(0); 2]);
    text.linear_lower_to_flat(cx, InterfaceType::String, &mut place)?;
    // SAFETY: it was initialised when it was made.
    Ok(unsafe { place.assume_init() }.map(|word| word.get_u32()))
}
