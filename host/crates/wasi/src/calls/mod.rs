//! Imports that the host does not offer itself: typed calls to other domains, and functions of the
//! embedding program.

mod abi;
mod concurrent;
mod lift;
mod lower;
mod signature;

use std::sync::Arc;

use difc_audit::Explain;
use difc_monitor::{Attempt, Event};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, Linker, LinkerInstance};
use wasmtime::{Result, StoreContextMut, format_err};

pub use abi::Export;
pub use concurrent::{InTransit, answer};
pub use signature::signature;

use difc_checkpoint::is_accessor;
use difc_value::{Signature, WitType};

use super::{Dispatcher, Guest};
use abi::{Arguments, Outcome, Values, with_width};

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

/// Each calls [`Dispatcher::call`] with its place in `imports`.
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
    let (signature, name) = (&import.signature, &import.function);
    let width: usize = signature.parameter_types().map(WitType::width).sum();
    with_width!(width, WIDTH => match (signature.is_async, signature.result.is_some()) {
        (false, false) => define_as::<WIDTH, 0>(instance, name, number),
        (false, true) => define_as::<WIDTH, 1>(instance, name, number),
        (true, false) => define_async::<WIDTH, 0>(instance, name, number),
        (true, true) => define_async::<WIDTH, 1>(instance, name, number),
    })
}

fn define_as<const WIDTH: usize, const RESULTS: usize>(
    instance: &mut LinkerInstance<'_, Guest>,
    name: &str,
    number: usize,
) -> Result<()> {
    instance.func_wrap_async(
        name,
        move |store: StoreContextMut<'_, Guest>, arguments: Arguments<WIDTH>| {
            let guest = store.data();
            let call = dispatcher(guest).and_then(|own| {
                own.call(&guest.tracker, number, arguments.0.raw, guest.deadline())
            });
            Box::new(async move {
                let result = Vec::from_iter(call?.await?);
                Ok(Outcome::<RESULTS>(Values::new(result, Vec::new())))
            })
        },
    )
}

fn define_async<const WIDTH: usize, const RESULTS: usize>(
    instance: &mut LinkerInstance<'_, Guest>,
    name: &str,
    number: usize,
) -> Result<()> {
    instance.func_wrap_concurrent(name, move |accessor, arguments: Arguments<WIDTH>| {
        let call = concurrent::call(accessor, number, arguments.0);
        Box::pin(async move { call.await.map(Outcome::<RESULTS>) })
    })
}

fn dispatcher(guest: &Guest) -> Result<Arc<dyn Dispatcher>> {
    guest.dispatcher.clone().ok_or_else(|| {
        let denied = guest.subject().deny(Event::DuringInit(Attempt::Call));
        format_err!("{}", denied.message())
    })
}
