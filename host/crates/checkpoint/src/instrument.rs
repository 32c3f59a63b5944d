//! Rewriting a component so that its state can be reached, and so that instantiating it runs no code.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ComponentSectionId, ExportKind, ExportSection, RawSection, SectionId};
use wasmparser::{
    CanonicalFunction, DataKind, Instance, Parser, Payload, TypeRef, ValType, ValidPayload,
    Validator, WasmFeatures,
};
use wasmtime::{Result, bail, ensure, format_err};
use wasmtime_wizer::Wizer;

use crate::accessor;

/// The state that an instrumented component has, in the order in which Wizer numbers it.
#[derive(Clone, Debug, Default)]
pub struct StateLayout {
    pub(crate) parts: Vec<StateItem>,
    /// The core instances that have a start function, in the order of their instantiation.
    pub(crate) starts: Vec<u32>,
    /// Each imported resource: the instance that exports it, and its name there.
    pub(crate) resources: Vec<(u32, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct StateItem {
    pub(crate) instance: u32,
    pub(crate) export: String,
    /// None for a memory.
    pub(crate) global: Option<ValType>,
}

/// One core module, being rewritten.
#[derive(Default)]
struct Module<'a> {
    sections: Vec<RawSection<'a>>,
    exports: ExportSection,
    state: Vec<(String, Option<ValType>)>,
    imported_memories: u32,
    imported_globals: u32,
    has_start: bool,
    has_active_data: bool,
    instance: Option<u32>,
}

pub(crate) const START_EXPORT: &str = "difc:start";

/// Fails, saying why, if the component can hold state that a snapshot would miss.
pub fn instrument(component: &[u8]) -> Result<(Vec<u8>, StateLayout)> {
    // Wizer knows which instructions and layouts hide state. Its reading of every function body
    // takes as long as all else here, so it runs beside it.
    std::thread::scope(|scope| {
        let vetting = scope.spawn(|| Wizer::new().instrument_component(component).map(drop));
        let rewritten = rewrite(component);
        vetting
            .join()
            .map_err(|_| format_err!("Wizer cannot read it"))??;
        rewritten
    })
}

fn rewrite(component: &[u8]) -> Result<(Vec<u8>, StateLayout)> {
    let mut output = wasm_encoder::Component::new();
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let (mut modules, mut open, mut depth) = (Vec::<Module<'_>>::new(), None::<Module<'_>>, 0);
    let mut instances = 0;
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload?;
        let validated = validator.payload(&payload)?;
        let section = payload.as_section().and_then(|(id, range)| {
            let data = component.get(range)?;
            Some(RawSection { id, data })
        });
        match (&payload, &mut open, depth) {
            (Payload::End(_), Some(module), _) => {
                let (id, data) = (ComponentSectionId::CoreModule.into(), &module.encode());
                output.section(&RawSection { id, data });
                modules.extend(open.take());
            }
            (_, Some(module), _) => module.read(&payload, section)?,
            (Payload::ModuleSection { .. }, None, 0) => open = Some(Module::default()),
            (Payload::End(_), None, 0) => {
                let ValidPayload::End(types) = validated else {
                    break;
                };
                let layout = layout(&modules, accessor::resources(types.as_ref()))?;
                accessor::append(&mut output, types.as_ref(), &layout)?;
                return Ok((output.finish(), layout));
            }
            (Payload::End(_), ..) => depth -= 1,
            _ => {
                refuse_hidden_state(&payload)?;
                if depth == 0 {
                    if let Some(section) = &section {
                        output.section(section);
                    }
                    note_instances(&payload, &mut modules, &mut instances)?;
                }
                if matches!(
                    payload,
                    Payload::ComponentSection { .. } | Payload::ModuleSection { .. }
                ) {
                    depth += 1;
                }
            }
        }
    }
    bail!("it ends early")
}

/// The host knows nothing of such state, so it could not put it back.
fn refuse_hidden_state(payload: &Payload<'_>) -> Result<()> {
    if let Payload::ComponentCanonicalSection(functions) = payload {
        for function in functions.clone() {
            match function? {
                CanonicalFunction::ResourceNew { .. } => bail!("it defines resources of its own"),
                CanonicalFunction::BackpressureInc => bail!("it can apply back-pressure"),
                _ => {}
            }
        }
    }
    Ok(())
}

fn note_instances(
    payload: &Payload<'_>,
    modules: &mut [Module<'_>],
    count: &mut u32,
) -> Result<()> {
    if let Payload::InstanceSection(instances) = payload {
        for instance in instances.clone() {
            if let Instance::Instantiate { module_index, .. } = instance?
                && let Some(module) = modules.get_mut(module_index as usize)
            {
                module.instance = Some(*count);
            }
            *count += 1;
        }
    }
    Ok(())
}

fn layout(modules: &[Module<'_>], resources: Vec<(u32, String)>) -> Result<StateLayout> {
    let running = || {
        modules
            .iter()
            .filter_map(|module| Some((module.instance?, module)))
    };
    let mut starts: Vec<_> = running()
        .filter(|(_, module)| module.has_start)
        .map(|(at, _)| at)
        .collect();
    starts.sort_unstable();
    // Start functions are put off until all is instantiated, which must not change what they see.
    let follows_a_start = |at| starts.first().is_some_and(|first| at > *first);
    ensure!(
        !running().any(|(at, module)| module.has_active_data && follows_a_start(at)),
        "it fills memory after a start function has run"
    );
    let parts = running().flat_map(|(instance, module)| {
        let part = move |(export, global)| StateItem {
            instance,
            export,
            global,
        };
        module.state.iter().cloned().map(part)
    });
    let mut parts: Vec<_> = parts.collect();
    // Within a module, Wizer numbers the globals first.
    for module in parts.chunk_by_mut(|a, b| a.instance == b.instance) {
        module.sort_by_key(|part| part.global.is_none());
    }
    let layout = StateLayout {
        parts,
        starts,
        resources,
    };
    ensure!(layout.memories().count() > 0, "it has no memory");
    Ok(layout)
}

impl StateLayout {
    pub(crate) fn memories(&self) -> impl Iterator<Item = &StateItem> {
        self.parts.iter().filter(|part| part.global.is_none())
    }

    pub(crate) fn globals(&self) -> impl Iterator<Item = (&StateItem, ValType)> {
        self.parts
            .iter()
            .filter_map(|part| Some((part, part.global?)))
    }
}

impl<'a> Module<'a> {
    fn read(&mut self, payload: &Payload<'a>, section: Option<RawSection<'a>>) -> Result<()> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    match import?.ty {
                        TypeRef::Memory(_) => self.imported_memories += 1,
                        TypeRef::Global(_) => self.imported_globals += 1,
                        _ => {}
                    }
                }
            }
            Payload::MemorySection(memories) => {
                for (index, memory) in (self.imported_memories..).zip(memories.clone()) {
                    let memory = memory?;
                    let is_plain =
                        !memory.memory64 && !memory.shared && memory.page_size_log2.is_none();
                    ensure!(
                        is_plain && memory.initial > 0,
                        "it has a 64-bit, shared or empty memory"
                    );
                    self.expose(ExportKind::Memory, index, None);
                }
            }
            Payload::GlobalSection(globals) => {
                for (index, global) in (self.imported_globals..).zip(globals.clone()) {
                    let global = global?.ty;
                    if global.mutable {
                        self.expose(ExportKind::Global, index, Some(global.content_type));
                    }
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments.clone() {
                    self.has_active_data |= matches!(segment?.kind, DataKind::Active { .. });
                }
            }
            Payload::ExportSection(exports) => {
                return Ok(
                    RoundtripReencoder.parse_export_section(&mut self.exports, exports.clone())?
                );
            }
            Payload::StartSection { func, .. } => {
                self.has_start = true;
                self.exports.export(START_EXPORT, ExportKind::Func, *func);
                return Ok(());
            }
            _ => {}
        }
        self.sections.extend(section);
        Ok(())
    }

    fn expose(&mut self, kind: ExportKind, index: u32, global: Option<ValType>) {
        let name = format!("difc:state-{}", self.state.len());
        self.exports.export(&name, kind, index);
        self.state.push((name, global));
    }

    fn encode(&self) -> Vec<u8> {
        let follows_exports = [
            SectionId::Element,
            SectionId::DataCount,
            SectionId::Code,
            SectionId::Data,
        ]
        .map(u8::from);
        let at = self
            .sections
            .iter()
            .position(|section| follows_exports.contains(&section.id));
        let (before, after) = self.sections.split_at(at.unwrap_or(self.sections.len()));
        let mut module = wasm_encoder::Module::new();
        before
            .iter()
            .fold(&mut module, |module, section| module.section(section));
        module.section(&self.exports);
        after
            .iter()
            .fold(&mut module, |module, section| module.section(section));
        module.finish()
    }
}
