//! Defining an interface's functions by hand, over the operations of `difc_resources::objects`.

use difc_monitor::Denied;
use difc_resources::objects::Error;
use wasmtime::component::ResourceTableError;

/// Defines a list of functions, each as `name => closure`. The closure's first parameter is the
/// [`Guest`](crate::Guest), and the rest are the function's.
///
/// A function returns `result<_, $error>`, and its body gives an [`Outcome`]. One that is marked
/// `infallible` returns its body's value. In either, `?` on a handle's error traps.
macro_rules! functions {
    ($interface:ident, $error:ty;) => {};
    ($interface:ident, $error:ty;
        $name:expr => |$guest:ident $(, $arg:ident: $type:ty)*| $body:block $($rest:tt)*
    ) => {
        $interface.func_wrap($name, |mut store, ($($arg,)*): ($($type,)*)| {
            let $guest: &mut $crate::Guest = store.data_mut();
            #[allow(clippy::redundant_closure_call, reason = "it gives `?` somewhere to stop")]
            $crate::functions::returned::<_, $error>((|| $body)())
        })?;
        functions!($interface, $error; $($rest)*);
    };
    ($interface:ident, $error:ty;
        $name:expr => async |$guest:ident $(, $arg:ident: $type:ty)*| $body:block $($rest:tt)*
    ) => {
        $interface.func_wrap_async($name, |mut store, ($($arg,)*): ($($type,)*)| {
            Box::new(async move {
                let $guest: &mut $crate::Guest = store.data_mut();
                $crate::functions::returned::<_, $error>(async move { $body }.await)
            })
        })?;
        functions!($interface, $error; $($rest)*);
    };
    ($interface:ident, $error:ty;
        $name:expr => infallible |$guest:ident $(, $arg:ident: $type:ty)*| $body:block $($rest:tt)*
    ) => {
        $interface.func_wrap($name, |mut store, ($($arg,)*): ($($type,)*)| {
            let $guest: &mut $crate::Guest = store.data_mut();
            Ok(($body,))
        })?;
        functions!($interface, $error; $($rest)*);
    };
}

pub(crate) use functions;

pub(crate) type Outcome<T> = Result<T, Fault>;

/// Why a function did not succeed: an error for the guest, or a trap.
pub(crate) enum Fault {
    Told(Error),
    Trap(wasmtime::Error),
}

pub(crate) fn returned<T, E: From<Error>>(
    outcome: Outcome<T>,
) -> wasmtime::Result<(Result<T, E>,)> {
    match outcome {
        Ok(value) => Ok((Ok(value),)),
        Err(Fault::Told(error)) => Ok((Err(error.into()),)),
        Err(Fault::Trap(trap)) => Err(trap),
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Told(error)
    }
}

impl From<Denied> for Fault {
    fn from(denied: Denied) -> Self {
        Self::Told(denied.into())
    }
}

impl From<ResourceTableError> for Fault {
    fn from(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

impl From<wasmtime::Error> for Fault {
    fn from(trap: wasmtime::Error) -> Self {
        Self::Trap(trap)
    }
}
