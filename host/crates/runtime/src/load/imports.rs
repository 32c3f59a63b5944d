//! Sorting a component's imports into those that the host offers and those that it must wire.

use difc_policy::{Domain, Problem};
use difc_wasi::calls::{Foreign, signature};
use difc_wasi::imports::{Interface, classify};
use wasmtime::component::Component;
use wasmtime::component::types::{ComponentFunc, ComponentItem};

use crate::load::component_problem;

/// The names of a component's imports, read without compiling it.
pub(crate) fn names(component: &[u8]) -> Vec<&str> {
    let payloads = wasmparser::Parser::new(0)
        .parse_all(component)
        .map_while(Result::ok);
    let sections = payloads.filter_map(|payload| match payload {
        wasmparser::Payload::ComponentImportSection(imports) => Some(imports),
        _ => None,
    });
    let imports = sections.flat_map(|imports| imports.into_iter().map_while(Result::ok));
    imports.map(|import| import.name.name).collect()
}

/// The interfaces that the host offers, and the functions that something other than a stub must.
pub(crate) fn sort(
    component: &Component,
    domain: &Domain,
    stubs: &[String],
) -> Result<(Vec<&'static Interface>, Vec<Foreign>), Problem> {
    let engine = component.engine();
    let world = component.component_type();
    let (mut offered, mut foreign) = (Vec::new(), Vec::new());
    for (name, import) in world.imports(engine) {
        let functions = functions(name, &import.ty, engine);
        let unknown = format!("imports `{name}`, which this host does not offer");
        match classify(name) {
            Ok(interface) => offered.push(interface),
            Err(_) if stubs.iter().any(|stub| stub == name) => {}
            Err(_) => {
                for (interface, function, ty) in
                    functions.ok_or_else(|| component_problem(domain, &unknown))?
                {
                    let signature = signature(&ty).map_err(|fault| {
                        component_problem(domain, &unknown).help(format!(
                            "no other domain can either, since `{function}` {fault}"
                        ))
                    })?;
                    foreign.push(Foreign {
                        interface,
                        function,
                        signature,
                    });
                }
            }
        }
    }
    Ok((offered, foreign))
}

/// Each function of an import, with its interface. None if it has more than functions and types.
fn functions(
    name: &str,
    import: &ComponentItem,
    engine: &wasmtime::Engine,
) -> Option<Vec<(Option<String>, String, ComponentFunc)>> {
    let of_item = |interface: Option<&str>, name: &str, item: &ComponentItem| match item {
        ComponentItem::ComponentFunc(ty) => Some(Some((
            interface.map(str::to_owned),
            name.to_owned(),
            ty.clone(),
        ))),
        ComponentItem::Type(_) | ComponentItem::Resource(_) => Some(None),
        _ => None,
    };
    let items: Option<Vec<_>> = match import {
        ComponentItem::ComponentInstance(instance) => instance
            .exports(engine)
            .map(|(own, item)| of_item(Some(name), own, &item.ty))
            .collect(),
        item => of_item(None, name, item).map(|function| vec![function]),
    };
    Some(items?.into_iter().flatten().collect())
}
