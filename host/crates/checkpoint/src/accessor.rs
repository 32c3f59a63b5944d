//! The module that is appended to a component to reach its state, and the exports that lift it.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentSectionId, ComponentTypeSection,
    ComponentValType, ExportKind, InstanceSection, ModuleArg, PrimitiveValType, RawSection,
};
use wasmparser::ValType;
use wasmparser::component_types::{ComponentAnyTypeId, ComponentEntityType};
use wasmparser::types::TypesRef;
use wasmtime::{Result, bail};

use crate::instrument::{START_EXPORT, StateLayout};

const EXPORT_PREFIX: &str = "difc-accessor-";
const U32: ComponentValType = ComponentValType::Primitive(PrimitiveValType::U32);

/// Appends sections to a component, and counts each index space on from where it stood.
struct Appender<'a> {
    component: &'a mut Component,
    types: u32,
    functions: u32,
    core_functions: u32,
    core_memories: u32,
    core_instances: u32,
    /// The core instance whose functions are lifted.
    accessor: u32,
    exports: ComponentExportSection,
}

/// The component's export for one of the accessor's functions.
pub(crate) fn export_name(function: &str) -> String {
    format!("{EXPORT_PREFIX}{function}")
}

/// Whether an export is one of those, which only the host may call.
pub fn is_accessor(export: &str) -> bool {
    export.starts_with(EXPORT_PREFIX)
}

/// Each resource that the component imports, once, however many interfaces use it.
pub(crate) fn resources(types: TypesRef<'_>) -> Vec<(u32, String)> {
    let mut seen = HashSet::new();
    let mut resources = Vec::new();
    for instance in 0..types.component_instance_count() {
        let exports = types
            .get(types.component_instance_at(instance))
            .map(|ty| &ty.exports);
        for (name, item) in exports.into_iter().flatten() {
            if let ComponentEntityType::Type {
                created: ComponentAnyTypeId::Resource(id),
                ..
            } = item.ty
                && seen.insert(id.resource())
            {
                resources.push((instance, name.clone()));
            }
        }
    }
    resources
}

pub(crate) fn append(
    component: &mut Component,
    types: TypesRef<'_>,
    layout: &StateLayout,
) -> Result<()> {
    let (id, data) = (
        ComponentSectionId::CoreModule.into(),
        &wat::parse_str(module_text(layout)?)?,
    );
    component.section(&RawSection { id, data });
    let mut appender = Appender {
        component,
        types: types.component_type_count(),
        functions: types.component_function_count(),
        core_functions: types.function_count(),
        core_memories: types.memory_count(),
        core_instances: types.core_instance_count(),
        accessor: 0,
        exports: ComponentExportSection::new(),
    };
    appender.instantiate(types.module_count(), layout);
    appender.lift_all(layout);
    appender.component.section(&appender.exports);
    Ok(())
}

fn module_text(layout: &StateLayout) -> Result<String> {
    let mut imports = String::from(
        r#"(import "fillers" "new" (func $new_filler (param i32) (result i32)))
           (import "fillers" "drop" (func $drop_filler (param i32)))"#,
    );
    let (mut functions, mut starts, mut stores, mut loads) =
        <(String, String, String, String)>::default();
    for instance in &layout.starts {
        write!(
            imports,
            r#"(import "{instance}" "{START_EXPORT}" (func $start{instance}))"#
        )?;
        write!(starts, "(call $start{instance})")?;
    }
    for (n, memory) in layout.memories().enumerate() {
        write!(
            imports,
            r#"(import "{}" "{}" (memory 0))"#,
            memory.instance, memory.export
        )?;
        write!(
            functions,
            r#"(func (export "grow-m{n}") (param i32) (result i32) (memory.grow {n} (local.get 0)))
               (func (export "view-m{n}") (result i32)
                 (global.set $borrowed (i64.load {n} (i32.const 0)))
                 (i64.store {n} (i32.const 0) (i64.shl (i64.extend_i32_u (memory.size {n})) (i64.const 48)))
                 (i32.const 0))
               (func (export "unview-m{n}") (param i32) (i64.store {n} (i32.const 0) (global.get $borrowed)))"#
        )?;
    }
    for (n, (global, ty)) in layout.globals().enumerate() {
        if matches!(ty, ValType::V128 | ValType::Ref(_)) {
            bail!("it has a mutable global of type {ty}");
        }
        let (load_at, store_at) = (8 * n, 8 * n + 8);
        write!(
            imports,
            r#"(import "{}" "{}" (global $g{n} (mut {ty})))"#,
            global.instance, global.export
        )?;
        write!(stores, "(i64.store (i32.const {store_at}) (i64.const 0))")?;
        write!(
            stores,
            "({ty}.store (i32.const {store_at}) (global.get $g{n}))"
        )?;
        write!(
            loads,
            "(global.set $g{n} ({ty}.load (i32.const {load_at})))"
        )?;
    }
    let (fixed, global_bytes) = (include_str!("accessor.wat"), 8 * layout.globals().count());
    Ok(format!(
        r#"(module {imports} {fixed} {functions}
             (global $global_bytes i32 (i32.const {global_bytes}))
             (func (export "start") {starts})
             (func $store_globals {stores})
             (func $load_globals {loads}))"#
    ))
}

impl Appender<'_> {
    /// Fillers are handles to a resource of the accessor's own. They share the guest's table, so
    /// they can find its free places and hold them.
    fn instantiate(&mut self, module: u32, layout: &StateLayout) {
        let filler = self.define_type(|types| {
            types.resource(wasm_encoder::ValType::I32, None);
        });
        self.component.section(
            CanonicalFunctionSection::new()
                .resource_new(filler)
                .resource_drop(filler),
        );
        let builtins =
            ["new", "drop"].map(|name| (name, ExportKind::Func, next(&mut self.core_functions)));
        let fillers = next(&mut self.core_instances);

        let holders = layout
            .parts
            .iter()
            .map(|part| part.instance)
            .chain(layout.starts.iter().copied());
        let holders = holders
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|instance| (instance.to_string(), instance));
        let arguments = holders.chain([("fillers".to_owned(), fillers)]);
        let arguments: Vec<_> = arguments
            .map(|(name, instance)| (name, ModuleArg::Instance(instance)))
            .collect();
        self.component.section(
            InstanceSection::new()
                .export_items(builtins)
                .instantiate(module, arguments),
        );
        self.accessor = next(&mut self.core_instances);
    }

    fn lift_all(&mut self, layout: &StateLayout) {
        let [bytes, words] = [PrimitiveValType::U8, PrimitiveValType::U32].map(|item| {
            ComponentValType::Type(self.define_type(|types| types.defined_type().list(item)))
        });
        let realloc = CanonicalOption::Realloc(self.core_function("realloc"));
        self.lift("start", "start", &[], None, &[]);
        self.lift("fill", "fill", &[("count", U32)], None, &[]);
        for (n, part) in layout.memories().enumerate() {
            self.alias(Alias::CoreInstanceExport {
                instance: part.instance,
                kind: ExportKind::Memory,
                name: &part.export,
            });
            let memory = CanonicalOption::Memory(next(&mut self.core_memories));
            let unview = CanonicalOption::PostReturn(self.core_function(&format!("unview-m{n}")));
            let [view, grow, write] = ["view", "grow", "write"].map(|verb| format!("{verb}-m{n}"));
            self.lift(&view, &view, &[], Some(bytes), &[memory, unview]);
            self.lift(&grow, &grow, &[("pages", U32)], Some(U32), &[]);
            self.lift(
                &write,
                "write",
                &[("bytes", bytes), ("next", U32)],
                None,
                &[memory, realloc],
            );
            if n == 0 {
                self.lift("dump", "dump", &[("highest", U32)], Some(words), &[memory]);
                self.lift(
                    "load",
                    "load",
                    &[("words", words), ("next", U32)],
                    None,
                    &[memory, realloc],
                );
            }
        }
        for (n, (instance, name)) in layout.resources.iter().enumerate() {
            self.alias(Alias::InstanceExport {
                instance: *instance,
                kind: ComponentExportKind::Type,
                name,
            });
            let resource = next(&mut self.types);
            let owned = ComponentValType::Type(
                self.define_type(|types| types.defined_type().own(resource)),
            );
            self.lift(
                &format!("take-r{n}"),
                "take",
                &[("index", U32)],
                Some(owned),
                &[],
            );
            self.lift(
                &format!("put-r{n}"),
                "put",
                &[("handle", owned), ("fillers", U32)],
                Some(U32),
                &[],
            );
        }
    }

    fn lift(
        &mut self,
        name: &str,
        core_name: &str,
        parameters: &[(&str, ComponentValType)],
        result: Option<ComponentValType>,
        options: &[CanonicalOption],
    ) {
        let ty = self.define_type(|types| {
            let parameters = parameters.iter().copied();
            types.function().params(parameters).result(result);
        });
        let core = self.core_function(core_name);
        self.component.section(CanonicalFunctionSection::new().lift(
            core,
            ty,
            options.iter().copied(),
        ));
        let function = next(&mut self.functions);
        self.exports
            .export(export_name(name), ComponentExportKind::Func, function, None);
    }

    fn core_function(&mut self, name: &str) -> u32 {
        self.alias(Alias::CoreInstanceExport {
            instance: self.accessor,
            kind: ExportKind::Func,
            name,
        });
        next(&mut self.core_functions)
    }

    fn alias(&mut self, alias: Alias<'_>) {
        self.component
            .section(ComponentAliasSection::new().alias(alias));
    }

    fn define_type(&mut self, define: impl FnOnce(&mut ComponentTypeSection)) -> u32 {
        let mut section = ComponentTypeSection::new();
        define(&mut section);
        self.component.section(&section);
        next(&mut self.types)
    }
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}
