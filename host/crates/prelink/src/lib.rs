//! Links a component's core modules into one, so that instantiating it does less. Knows nothing of labels.
//!
//! Wasmtime fills a table lazily only from the module that defines it. A dynamically linked
//! component, such as Python's, has libraries that put thousands of functions into one shared table,
//! and each instance would pay for all of them.
//!
//! Nothing rests on this but speed and the guest's own results. The modules of one component
//! already share all their state, and Wasmtime validates what comes out like any other component.
//!
//! | Module | Job |
//! |---|---|
//! | `module` | What one core module imports, defines and fills |
//! | `graph` | Which definition each import and alias of a component stands for |
//! | `component` | Chooses the groups of modules, and writes the component around them |
//! | `merge` | Writes one group as one module |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod component;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod graph;
mod merge;
mod module;

use wasm_encoder::reencode;
use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind,
    ComponentTypeRef, Parser, Payload, Validator, WasmFeatures,
};

/// The component is damaged, or does something that this crate does not follow.
#[derive(Debug)]
struct Declined;

type Result<T, E = reencode::Error<Declined>> = std::result::Result<T, E>;

const DECLINED: reencode::Error<Declined> = reencode::Error::UserError(Declined);

/// A component that behaves as `original` does. None if it would gain little, or cannot be linked.
pub fn prelink(original: &[u8]) -> Option<Vec<u8>> {
    let link = || {
        require(Parser::is_component(original) && has_library(original)?)?;
        check_structure(original)?;
        let linked = component::link(original, 0)?;
        // Together, the modules may pass a limit that each is within.
        check_structure(&linked).map(|()| linked)
    };
    link().ok()
}

/// A library learns only at instantiation where its functions go. Fails if core modules are passed
/// around, since they get new numbers.
fn has_library(component: &[u8]) -> Result<bool> {
    let mut found = false;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::ElementSection(segments) => {
                for segment in segments {
                    found |= module::has_movable_place(&segment?);
                }
            }
            other => require(!passes_module(other)?)?,
        }
    }
    Ok(found)
}

fn passes_module(payload: Payload<'_>) -> Result<bool> {
    const MODULE: ComponentExternalKind = ComponentExternalKind::Module;
    let mut found = false;
    match payload {
        Payload::ComponentImportSection(imports) => {
            for import in imports {
                found |= matches!(import?.ty, ComponentTypeRef::Module(_));
            }
        }
        Payload::ComponentExportSection(exports) => {
            for export in exports {
                found |= export?.kind == MODULE;
            }
        }
        Payload::ComponentAliasSection(aliases) => {
            for alias in aliases {
                found |= match alias? {
                    ComponentAlias::InstanceExport { kind, .. } => kind == MODULE,
                    ComponentAlias::Outer { kind, .. } => {
                        kind == ComponentOuterAliasKind::CoreModule
                    }
                    ComponentAlias::CoreInstanceExport { .. } => false,
                };
            }
        }
        Payload::ComponentInstanceSection(instances) => {
            for instance in instances {
                found |= match instance? {
                    ComponentInstance::Instantiate { args, .. } => {
                        args.iter().any(|argument| argument.kind == MODULE)
                    }
                    ComponentInstance::FromExports(exports) => {
                        exports.iter().any(|export| export.kind == MODULE)
                    }
                };
            }
        }
        _ => {}
    }
    Ok(found)
}

/// Validates all but the functions' bodies, which the compiler does.
fn check_structure(component: &[u8]) -> Result<()> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    for payload in Parser::new(0).parse_all(component) {
        validator.payload(&payload?)?;
    }
    Ok(())
}

fn require(condition: bool) -> Result<()> {
    condition.then_some(()).ok_or(DECLINED)
}

fn nth<T>(items: &[T], index: u32) -> Result<&T> {
    items.get(index as usize).ok_or(DECLINED)
}
