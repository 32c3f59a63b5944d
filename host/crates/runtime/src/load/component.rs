//! Compiles a domain's component, and links it ahead of time.

use std::sync::Arc;

use difc_audit::terminal::{Terminal, printable};
use difc_checkpoint::{StateLayout, instrument};
use difc_error::Error;
use difc_policy::{Domain, Init, Policy, Problem, Reuse};
use difc_prelink::prelink;
use difc_wasi::Guest;
use difc_wasi::calls::{Foreign, find_export, link_foreign};
use difc_wasi::imports::{Interface, WASI_3_CANDIDATE};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};

use crate::load::component_problem;
use crate::load::concurrency;
use crate::load::engine::{Engine, TABLES_PER_SLOT};
use crate::load::imports;
use crate::load::module;
use crate::load::unoffered::Stubs;
use crate::load::wasm_file;

const HANDLER: &str = "wasi:http/incoming-handler@0.2.0#handle";
const COMMAND: &str = "wasi:cli/run@0.2.0#run";
const REGION: &str = "difc:host/region@0.1.0#run";
const CHECKPOINT_INTERFACE: &str = "difc:host/checkpoint";
const PAGE_BYTES: u64 = 1 << 16;

/// A domain's component or core module, ready to be instantiated.
pub(crate) struct Compiled {
    pub(crate) domain: Arc<Domain>,
    pub(crate) imports: Vec<&'static Interface>,
    pub(crate) linked: Linked,
    /// The imported functions that another domain or the embedding program must offer.
    pub(crate) foreign: Vec<Foreign>,
    pub(crate) stubs: Stubs,
    pub(crate) entries: EntryPoints,
    /// How many of the pool's slots each instance takes.
    pub(crate) slots: u32,
    pub(crate) capture: Capture,
}

pub(crate) enum Linked {
    Component(InstancePre<Guest>),
    /// A WASI 0.1 command.
    Module(wasmtime::InstancePre<Guest>),
}

/// The exports through which the host itself enters a component.
#[derive(Default)]
pub(crate) struct EntryPoints {
    pub(crate) handler: Option<ComponentExportIndex>,
    /// Whether `handler` is that of WASI 0.3.
    pub(crate) has_async_handler: bool,
    pub(crate) command: Option<ComponentExportIndex>,
    pub(crate) region: Option<ComponentExportIndex>,
}

/// Whether what was compiled is the component itself, or one instrumented for checkpoints.
pub(crate) enum Capture {
    NotNeeded,
    /// `original` is the component before it was instrumented, until `init` has run.
    Possible {
        layout: StateLayout,
        original: Vec<u8>,
    },
    Impossible(String),
}

impl Linked {
    pub(crate) fn component(&self) -> Option<&Component> {
        match self {
            Self::Component(linked) => Some(linked.component()),
            Self::Module(_) => None,
        }
    }

    pub(crate) fn engine(&self) -> &wasmtime::Engine {
        match self {
            Self::Component(linked) => linked.engine(),
            Self::Module(linked) => linked.module().engine(),
        }
    }
}

impl Compiled {
    pub(crate) fn all(
        policy: &Policy,
        engine: &Engine,
        linker: &Linker<Guest>,
        terminal: &Terminal,
        is_wanted: impl Fn(&Domain) -> bool,
    ) -> Result<Vec<Self>, Error> {
        let wanted = || policy.domains.iter().filter(|domain| is_wanted(domain));
        // Compiling takes long, so what any component lacks is said first.
        let stubs = wanted().map(|domain| {
            Stubs::of(policy, domain).inspect(|stubs| stubs.announce(domain, terminal))
        });
        let stubs: Result<Vec<_>, _> = stubs.collect();
        let slots = policy.settings.max_instances;
        let load = |(domain, stubs)| Self::new(engine, linker, domain, stubs, slots);
        (stubs.and_then(|stubs| wanted().zip(stubs).map(load).collect()))
            .map_err(|problem| policy.refusal(&problem))
    }

    fn new(
        engine: &Engine,
        linker: &Linker<Guest>,
        domain: &Arc<Domain>,
        stubs: Stubs,
        max_slots: u32,
    ) -> Result<Self, Problem> {
        engine.check_stack(domain)?;
        let original = wasm_file::read(domain)?;
        let compiled = match wasmparser::Parser::is_core_wasm(&original) {
            true => module::load(engine, domain, &original)?,
            false if concurrency::is_needed_by(&original) => {
                let own = engine
                    .concurrent()
                    .map_err(|cause| invalid(domain, &cause))?;
                Self::of_component(&own.engine, &own.linker, domain, stubs, original)?
            }
            false => Self::of_component(engine, linker, domain, stubs, original)?,
        };
        if compiled.slots > max_slots {
            return Err(component_problem(
                domain,
                &format!("needs the room of {} instances", compiled.slots),
            )
            .help("raise `max_instances` in [server]"));
        }
        Ok(compiled)
    }

    fn of_component(
        engine: &Engine,
        linker: &Linker<Guest>,
        domain: &Arc<Domain>,
        stubs: Stubs,
        original: Vec<u8>,
    ) -> Result<Self, Problem> {
        let original = prelink(&original).unwrap_or(original);
        let names = imports::names(&original);
        let is_needed = domain.reuse != Reuse::Request
            || domain.init.is_some()
            || names
                .iter()
                .any(|name| name.starts_with(CHECKPOINT_INTERFACE));
        let (component, capture) = match is_needed.then(|| instrumented(engine, domain, &original))
        {
            Some(Ok((component, layout))) => (component, Capture::Possible { layout, original }),
            failed => {
                let why = failed
                    .and_then(Result::err)
                    .map(|cause| printable(&format!("{cause:#}")).into());
                let component = engine
                    .compile(domain, &original)
                    .map_err(|cause| invalid(domain, &cause))?;
                (
                    component,
                    why.map_or(Capture::NotNeeded, Capture::Impossible),
                )
            }
        };
        Self::link(linker, domain, &component, stubs, capture)
    }

    pub(crate) fn link(
        linker: &Linker<Guest>,
        domain: &Arc<Domain>,
        component: &Component,
        stubs: Stubs,
        capture: Capture,
    ) -> Result<Self, Problem> {
        let (imports, foreign) = imports::sort(component, domain, &stubs.all)?;
        let mut linker = std::borrow::Cow::Borrowed(linker);
        let linked = match foreign.is_empty() {
            true => Ok(()),
            false => link_foreign(linker.to_mut(), &foreign),
        };
        let linked = linked.and_then(|()| match stubs.all.is_empty() {
            true => Ok(()),
            false => difc_wasi::stubs::link(linker.to_mut(), component, &stubs.all),
        });
        let linked =
            (linked.and_then(|()| linker.instantiate_pre(component))).map_err(|cause| {
                component_problem(
                    domain,
                    &format!("has an import that does not fit: {cause:#}"),
                )
            })?;
        let handler_3 = find_3(component, "wasi:http/handler", "handle", 1);
        let entries = EntryPoints {
            handler: handler_3.or_else(|| find_function(component, HANDLER, 2)),
            has_async_handler: handler_3.is_some(),
            command: find_3(component, "wasi:cli/run", "run", 0)
                .or_else(|| find_function(component, COMMAND, 0)),
            region: find_function(component, REGION, 2),
        };
        if let Some((Init::Export(name), span)) = &domain.init
            && find_function(component, name, 0).is_none()
        {
            let message = format!("the component exports no function `{name}` without parameters");
            return Err(Problem::new(span.clone(), message)
                .help("`init` is a path such as \"/warm\", or an export such as \"setup\" or \"my:app/life#setup\""));
        }

        let needs = component.resources_required();
        let needs =
            needs.ok_or_else(|| component_problem(domain, "imports a module or a component"))?;
        Ok(Self {
            domain: domain.clone(),
            imports,
            linked: Linked::Component(linked),
            foreign,
            stubs,
            entries,
            slots: slots_needed(domain, &needs)?,
            capture,
        })
    }

    /// Whether it runs on the engine that has tasks.
    pub(crate) fn is_concurrent(&self) -> bool {
        self.linked.engine().get_concurrency_support()
    }

    pub(crate) fn is_command(&self) -> bool {
        self.linked.component().is_none() || self.entries.command.is_some()
    }

    /// A command answers them through CGI.
    pub(crate) fn answers_requests(&self) -> bool {
        let runs_once = self.domain.init.is_none() && self.domain.reuse == Reuse::Request;
        self.entries.handler.is_some() || (self.is_command() && runs_once)
    }

    pub(crate) fn imports(&self, interface: &str) -> bool {
        self.imports.iter().any(|import| import.name == interface)
    }

    pub(crate) fn knows_of_labels(&self) -> bool {
        (self.imports.iter()).any(|import| import.name.starts_with("difc:host/"))
    }

    pub(crate) fn asks_for_checkpoints(&self) -> bool {
        self.imports(CHECKPOINT_INTERFACE)
    }

    /// Says why the component cannot be captured, if it should have been.
    pub(crate) fn capture_warning(&self) -> Option<Problem> {
        let Capture::Impossible(why) = &self.capture else {
            return None;
        };
        Some(component_problem(&self.domain, &format!("cannot be captured: {why}")).help(
            "it runs all the same, but is never parked, gets no checkpoint, and runs any `init` in every instance",
        ))
    }
}

/// The slots that each instance takes. Fails if the domain's memory limit is too low for it to start.
pub(crate) fn slots_needed(
    domain: &Domain,
    needs: &wasmtime::ResourcesRequired,
) -> Result<u32, Problem> {
    let initial = needs
        .max_initial_memory_size
        .unwrap_or_default()
        .saturating_mul(PAGE_BYTES);
    if initial > domain.limits.memory as u64 {
        let limit = domain.limits.memory;
        return Err(component_problem(
            domain,
            &format!("starts with {initial} bytes of memory, and its limit is {limit}"),
        )
        .help(format!("raise `limits.memory` in {}", domain.location)));
    }
    let for_tables = needs.num_tables.div_ceil(TABLES_PER_SLOT);
    Ok(needs.num_memories.max(for_tables).max(1))
}

/// `name` is `function`, or `interface#function`.
pub(crate) fn find_function(
    component: &Component,
    name: &str,
    parameters: usize,
) -> Option<ComponentExportIndex> {
    let (function, index) = find_export(component, name)?;
    (function.params().len() == parameters).then_some(index)
}

/// An export of WASI 0.3.
fn find_3(
    component: &Component,
    interface: &str,
    function: &str,
    parameters: usize,
) -> Option<ComponentExportIndex> {
    let name = |version| format!("{interface}@{version}#{function}");
    (["0.3.0", WASI_3_CANDIDATE].into_iter())
        .find_map(|version| find_function(component, &name(version), parameters))
}

pub(crate) fn instrumented(
    engine: &Engine,
    domain: &Domain,
    original: &[u8],
) -> wasmtime::Result<(Component, StateLayout)> {
    let (bytes, layout) = instrument(original)?;
    Ok((engine.compile(domain, &bytes)?, layout))
}

pub(crate) fn invalid(domain: &Domain, cause: &wasmtime::Error) -> Problem {
    let cause = format!("{cause:#}");
    let fault = match cause.contains("unexpected end") || cause.contains("out of bounds") {
        true => format!("is truncated or damaged: {cause}"),
        false => format!("is not a component that this host can run: {cause}"),
    };
    component_problem(domain, &fault)
}
