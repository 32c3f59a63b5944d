//! Defining one imported function by hand.

/// Defines `$name` as an async function of the [`Guest`](super::Guest), whose body gives its
/// one result, or a trap.
macro_rules! import {
    ($interface:expr, $name:expr, async |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap_async($name, |mut store, ($($arg,)*): ($($type,)*)| {
            Box::new(async move {
                let $guest: &mut $crate::Guest = store.data_mut();
                Ok(($body,))
            })
        })
    };
}

/// As [`import!`], for a function that never waits.
macro_rules! function {
    ($interface:expr, $name:expr, |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap($name, move |mut store, ($($arg,)*): ($($type,)*)| {
            let $guest: &mut $crate::Guest = store.data_mut();
            Ok(($body,))
        })
    };
}

/// As [`import!`], for an `async func` of WIT. No code of the guest runs while its body does.
///
/// What follows `then` makes the result from the body's value. It can make streams, and must not wait.
macro_rules! held {
    ($interface:expr, $name:expr, async |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $crate::link::held!($interface, $name, async |$guest $(, $arg: $type)*| $body, then |_accessor, value| value)
    };
    ($interface:expr, $name:expr, async |$guest:ident $(, $arg:ident: $type:ty)*| $body:expr,
        then |$accessor:ident, $value:pat_param| $result:expr
    ) => {
        $crate::link::waiting!($interface, $name, async |$accessor $(, $arg: $type)*| {
            let held = $crate::tasks::hold($accessor, move |$guest| Box::pin(async move { Ok($body) }));
            let $value = held.await?;
            ($result,)
        })
    };
}

/// Defines an `async func` of WIT, whose body gives the tuple of its results. The guest's other tasks
/// run, and may change its label, at each `await`.
macro_rules! waiting {
    ($interface:expr, $name:expr, async |$accessor:ident $(, $arg:ident: $type:ty)*| $body:expr) => {
        $interface.func_wrap_concurrent($name, |$accessor, ($($arg,)*): ($($type,)*)| {
            Box::pin(async move {
                let sizes = [0 $(, $crate::tasks::HeapSize::heap_bytes(&$arg))*];
                let begin = |guest: &mut $crate::Guest| guest.calls.begin(sizes.into_iter().sum::<usize>());
                let _call = $crate::tasks::with_guest($accessor, begin)?;
                Ok($body)
            })
        })
    };
}

pub(crate) use {function, held, import, waiting};

use wasmtime::component::{LinkerInstance, Resource, ResourceType};

/// Defines a resource that needs nothing but dropping.
pub(crate) fn resource<T: 'static>(
    interface: &mut LinkerInstance<'_, super::Guest>,
    name: &str,
) -> wasmtime::Result<()> {
    interface.resource(name, ResourceType::host::<T>(), |mut store, index| {
        store
            .data_mut()
            .table
            .delete(Resource::<T>::new_own(index))?;
        Ok(())
    })
}

/// The same place in the table, where the host keeps its own type behind Wasmtime's.
pub(crate) fn retyped<T: 'static>(resource: &Resource<impl Sized + 'static>) -> Resource<T> {
    match resource.owned() {
        true => Resource::new_own(resource.rep()),
        false => Resource::new_borrow(resource.rep()),
    }
}
