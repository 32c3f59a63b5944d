//! Loading a core module, which is a WASI 0.1 command.

use std::sync::Arc;

use difc_policy::{Domain, Problem, Reuse};
use difc_wasi::imports::classify;
use difc_wasi::p1;
use wasmtime::{ExternType, Module};

use crate::load::component::{Capture, Compiled, EntryPoints, Linked, invalid, slots_needed};
use crate::load::component_problem;
use crate::load::engine::Engine;

pub(crate) const START: &str = "_start";

pub(crate) fn load(
    engine: &Engine,
    domain: &Arc<Domain>,
    bytes: &[u8],
) -> Result<Compiled, Problem> {
    let module = engine.compile::<Module>(domain, bytes);
    let module = module.map_err(|cause| invalid(domain, &cause))?;
    if let Some(import) = module
        .imports()
        .find(|import| ![p1::MODULE, p1::UNSTABLE_MODULE].contains(&import.module()))
    {
        let (from, name) = (import.module(), import.name());
        return Err(component_problem(
            domain,
            &format!(
                "is a core module that imports `{name}` from `{from}`, and a module gets only `{}`",
                p1::MODULE
            ),
        )
        .help(match from {
            _ if from.contains(':') => {
                "it was built against WIT; make it a component with `wasm-tools component new`"
            }
            "wasi" => "build it without threads",
            _ => "build it for WASI, such as the target `wasm32-wasip1` or `GOOS=wasip1`",
        }));
    }
    let is_start = |ty: ExternType| {
        ty.func()
            .is_some_and(|ty| ty.params().len() + ty.results().len() == 0)
    };
    if !module.get_export(START).is_some_and(is_start) {
        return Err(component_problem(
            domain,
            "is a core module with no `_start`, so it is no WASI 0.1 command",
        )
        .help("give it a `main`; or build a component, such as with Rust's `wasm32-wasip2`"));
    }
    if domain.init.is_some() || domain.reuse != Reuse::Request {
        return Err(runs_once(domain));
    }
    let linked = p1::linker(&engine.wasmtime).and_then(|linker| linker.instantiate_pre(&module));
    let linked = linked.map_err(|cause| {
        component_problem(
            domain,
            &format!("has an import that WASI 0.1 does not: {cause:#}"),
        )
    })?;
    let uses_files = module
        .imports()
        .any(|import| import.name().starts_with("path_"));
    Ok(Compiled {
        domain: domain.clone(),
        imports: classify("wasi:filesystem/preopens@0.2.0")
            .into_iter()
            .filter(|_| uses_files)
            .collect(),
        linked: Linked::Module(linked),
        foreign: Vec::new(),
        stubs: Default::default(),
        entries: EntryPoints::default(),
        slots: slots_needed(domain, &module.resources_required())?,
        capture: Capture::NotNeeded,
    })
}

pub(crate) fn runs_once(domain: &Domain) -> Problem {
    component_problem(
        domain,
        "is a command, which runs once from its start, so it has no `init` or `reuse`",
    )
    .help(format!("remove them from {}", domain.location))
}
