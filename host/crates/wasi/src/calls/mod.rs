//! Imports that the host does not offer itself: typed calls to other domains, and functions of the
//! embedding program.

mod abi;
mod lift;
mod lower;
mod signature;

use difc_audit::Explain;
use difc_monitor::{Attempt, Event};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, Linker, LinkerInstance};
use wasmtime::{Result, StoreContextMut, bail};

pub use abi::Export;
pub use signature::signature;

use difc_checkpoint::is_accessor;
use difc_value::{RawValue, Signature};

use super::{Guest, Pending};
use abi::{Arguments, MAX_FLAT_PARAMETERS, Outcome};

/// One function that a component imports, and something else must supply.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// None for a function that the world imports directly.
    pub interface: Option<String>,
    pub function: String,
    pub signature: Signature,
}

impl Foreign {
    /// `function`, or `interface#function`.
    pub fn name(&self) -> String {
        match &self.interface {
            Some(interface) => format!("{interface}#{}", self.function),
            None => self.function.clone(),
        }
    }
}

/// `name` is `function`, or `interface#function`. The version of an interface may be left out.
pub fn find_export(
    component: &Component,
    name: &str,
) -> Option<(
    wasmtime::component::types::ComponentFunc,
    ComponentExportIndex,
)> {
    let (interface, function) = match name.split_once('#') {
        Some((interface, function)) => (Some(find_interface(component, interface)?), function),
        None if is_accessor(name) => return None,
        None => (None, name),
    };
    match component.get_export(interface.as_ref(), function)? {
        (ComponentItem::ComponentFunc(function), index) => Some((function, index)),
        _ => None,
    }
}

fn find_interface(component: &Component, name: &str) -> Option<ComponentExportIndex> {
    component.get_export_index(None, name).or_else(|| {
        let exports = component.component_type();
        let mut names = exports.exports(component.engine()).map(|(full, _)| full);
        let full = names.find(|full| full.split_once('@').is_some_and(|(bare, _)| bare == name))?;
        component.get_export_index(None, full)
    })
}

/// Each calls [`Dispatcher::call`](super::Dispatcher::call) with its place in `imports`.
pub fn link_foreign(linker: &mut Linker<Guest>, imports: &[Foreign]) -> Result<()> {
    let numbered: Vec<_> = imports.iter().enumerate().collect();
    for interface in numbered.chunk_by(|(_, a), (_, b)| a.interface == b.interface) {
        let mut instance = match interface
            .first()
            .and_then(|(_, first)| first.interface.as_ref())
        {
            Some(name) => linker.instance(name)?,
            None => linker.root(),
        };
        for (number, import) in interface {
            define(&mut instance, import, *number)?;
        }
    }
    Ok(())
}

/// Wasmtime wants to know how many core values a function has when its closure is compiled.
fn define(instance: &mut LinkerInstance<'_, Guest>, import: &Foreign, number: usize) -> Result<()> {
    let Signature { result, .. } = &import.signature;
    let width: usize = import
        .signature
        .parameter_types()
        .map(|ty| ty.width())
        .sum();
    macro_rules! by_width {
        ($($width:literal)*) => {
            match (width.min(MAX_FLAT_PARAMETERS), result.is_some()) {
                $(
                    ($width, false) => define_as::<$width, 0>(instance, &import.function, number),
                    ($width, true) => define_as::<$width, 1>(instance, &import.function, number),
                )*
                _ => bail!("it has too many parameters"),
            }
        };
    }
    by_width!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
}

fn define_as<const WIDTH: usize, const RESULTS: usize>(
    instance: &mut LinkerInstance<'_, Guest>,
    name: &str,
    number: usize,
) -> Result<()> {
    instance.func_wrap_async(
        name,
        move |store: StoreContextMut<'_, Guest>, arguments: Arguments<WIDTH>| {
            let call = call_foreign(store.data(), number, arguments.0);
            Box::new(async move { Ok(Outcome::<RESULTS>(call?.await?)) })
        },
    )
}

fn call_foreign(
    guest: &Guest,
    number: usize,
    arguments: Vec<RawValue>,
) -> Result<Pending<Result<Option<RawValue>>>> {
    let Some(dispatcher) = guest.dispatcher.clone() else {
        let denied = guest.subject().deny(Event::DuringInit(Attempt::Call));
        bail!("{}", denied.message());
    };
    dispatcher.call(&guest.tracker, number, arguments, guest.deadline)
}
