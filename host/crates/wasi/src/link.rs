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

pub(crate) use import;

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
