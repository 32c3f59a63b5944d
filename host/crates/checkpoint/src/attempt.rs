//! A call's result that may fail to lift without failing the call.
//!
//! A store that runs tasks cannot be entered again after a failed call, and a capture learns a
//! handle's type only by trying.
#![allow(
    unsafe_code,
    reason = "Wasmtime's traits for typed calls are unsafe to implement"
)]

use wasmtime::Result;
use wasmtime::component::__internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext};
use wasmtime::component::{ComponentType, Lift};

pub(crate) struct Attempt<T>(pub(crate) Result<T>);

// SAFETY: the layout and the type check are those of `T`.
unsafe impl<T: ComponentType> ComponentType for Attempt<T> {
    type Lower = T::Lower;

    const ABI: CanonicalAbiInfo = T::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        T::typecheck(ty, types)
    }
}

// SAFETY: `T` does all the reading.
unsafe impl<T: Lift> Lift for Attempt<T> {
    fn linear_lift_from_flat(
        context: &mut LiftContext<'_>,
        ty: InterfaceType,
        flat: &T::Lower,
    ) -> Result<Self> {
        Ok(Self(T::linear_lift_from_flat(context, ty, flat)))
    }

    fn linear_lift_from_memory(
        context: &mut LiftContext<'_>,
        ty: InterfaceType,
        bytes: &[u8],
    ) -> Result<Self> {
        Ok(Self(T::linear_lift_from_memory(context, ty, bytes)))
    }
}
