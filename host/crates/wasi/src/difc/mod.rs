//! The `difc:host` package: one file for each interface.

pub(crate) mod cells;
pub(crate) mod checkpoint;
pub(crate) mod children;
pub(crate) mod endpoints;
pub(crate) mod files;
pub(crate) mod labels;
pub(crate) mod mailboxes;
mod parcel;
pub(crate) mod pickles;
pub(crate) mod seals;
mod wire;

pub(crate) use cells::CellHandle;
pub use checkpoint::CheckpointWish;
pub(crate) use children::Family;
pub use children::Offspring;
pub(crate) use mailboxes::{ReceiverHandle, SenderHandle};
pub use parcel::WireParcel;
pub(crate) use seals::SealedHandle;

/// Defines a function that returns `result<_, error>`. In its body, `?` on a handle's error traps.
macro_rules! fallible {
    ($interface:expr, $name:expr, |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap($name, |mut store, ($($arg,)*): ($($type,)*)| {
            let $guest: &mut $crate::Guest = store.data_mut();
            #[allow(clippy::redundant_closure_call, reason = "it gives `?` somewhere to stop")]
            $crate::difc::wire::returned((|| $body)())
        })
    };
    ($interface:expr, $name:expr, async |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap_async($name, |mut store, ($($arg,)*): ($($type,)*)| {
            Box::new(async move {
                let $guest: &mut $crate::Guest = store.data_mut();
                $crate::difc::wire::returned(async move { $body }.await)
            })
        })
    };
}

/// Defines a function that cannot be refused.
macro_rules! infallible {
    ($interface:expr, $name:expr, |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap($name, |mut store, ($($arg,)*): ($($type,)*)| {
            let $guest: &mut $crate::Guest = store.data_mut();
            Ok(($body,))
        })
    };
}

use {fallible, infallible};
