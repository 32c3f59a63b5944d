//! What one core module imports, defines and fills.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use wasm_encoder::ExportKind;
use wasmparser::{
    CompositeInnerType, ConstExpr, DataKind, Element, ElementKind, ExternalKind, Import, Operator,
    Parser, Payload, TypeRef,
};

use crate::{Result, require};

/// An index space that imports and exports reach.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Function,
    Table,
    Memory,
    Global,
    Tag,
}

#[derive(Clone, Default)]
pub(crate) struct PerKind<T> {
    functions: T,
    tables: T,
    memories: T,
    globals: T,
    tags: T,
}

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub(crate) payloads: Vec<Payload<'a>>,
    pub(crate) imports: PerKind<Vec<Import<'a>>>,
    pub(crate) exports: HashMap<&'a str, (Kind, u32)>,
    pub(crate) defined: PerKind<u32>,
    pub(crate) types: u32,
    pub(crate) element_segments: u32,
    pub(crate) data_segments: u32,
    pub(crate) has_start: bool,
    /// The tables and memories that instantiating it writes to.
    pub(crate) fills: Vec<(Kind, u32)>,
    /// The globals that are always one `i32`, by their place among those that it defines.
    pub(crate) constants: HashMap<u32, i32>,
}

impl<'a> Module<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            module.note(&payload)?;
            module.payloads.push(payload);
        }
        Ok(module)
    }

    fn note(&mut self, payload: &Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for ty in groups.clone() {
                    for ty in ty?.types() {
                        // With subtypes, two imports of one function could differ in type.
                        require(ty.is_final && ty.supertype_idx.is_none())?;
                        require(matches!(
                            ty.composite_type.inner,
                            CompositeInnerType::Func(_)
                        ))?;
                        self.types += 1;
                    }
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    let import = import?;
                    self.imports[import.ty.into()].push(import);
                }
            }
            Payload::FunctionSection(all) => self.defined.functions = all.count(),
            Payload::TableSection(all) => self.defined.tables = all.count(),
            Payload::MemorySection(all) => self.defined.memories = all.count(),
            Payload::TagSection(all) => self.defined.tags = all.count(),
            Payload::GlobalSection(globals) => {
                self.defined.globals = globals.count();
                for (place, global) in (0..).zip(globals.clone()) {
                    let global = global?;
                    if let Some(value) = constant(&global.init_expr).filter(|_| !global.ty.mutable)
                    {
                        self.constants.insert(place, value);
                    }
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    (self.exports).insert(export.name, (export.kind.into(), export.index));
                }
            }
            Payload::StartSection { .. } => self.has_start = true,
            Payload::ElementSection(segments) => {
                self.element_segments = segments.count();
                for segment in segments.clone() {
                    if let ElementKind::Active { table_index, .. } = segment?.kind {
                        self.fills.push((Kind::Table, table_index.unwrap_or(0)));
                    }
                }
            }
            Payload::DataSection(segments) => {
                self.data_segments = segments.count();
                for segment in segments.clone() {
                    if let DataKind::Active { memory_index, .. } = segment?.kind {
                        self.fills.push((Kind::Memory, memory_index));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

pub(crate) fn has_movable_place(segment: &Element<'_>) -> bool {
    matches!(&segment.kind, ElementKind::Active { offset_expr, .. } if constant(offset_expr).is_none())
}

fn constant(expression: &ConstExpr<'_>) -> Option<i32> {
    let mut operators = expression.get_operators_reader();
    match (operators.read().ok()?, operators.read().ok()?) {
        (Operator::I32Const { value }, Operator::End) => Some(value),
        _ => None,
    }
}

impl Kind {
    pub(crate) const ALL: [Self; 5] = [
        Self::Function,
        Self::Table,
        Self::Memory,
        Self::Global,
        Self::Tag,
    ];
}

impl From<ExternalKind> for Kind {
    fn from(kind: ExternalKind) -> Self {
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => Self::Function,
            ExternalKind::Table => Self::Table,
            ExternalKind::Memory => Self::Memory,
            ExternalKind::Global => Self::Global,
            ExternalKind::Tag => Self::Tag,
        }
    }
}

impl From<TypeRef> for Kind {
    fn from(ty: TypeRef) -> Self {
        match ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => Self::Function,
            TypeRef::Table(_) => Self::Table,
            TypeRef::Memory(_) => Self::Memory,
            TypeRef::Global(_) => Self::Global,
            TypeRef::Tag(_) => Self::Tag,
        }
    }
}

impl From<Kind> for ExportKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Function => Self::Func,
            Kind::Table => Self::Table,
            Kind::Memory => Self::Memory,
            Kind::Global => Self::Global,
            Kind::Tag => Self::Tag,
        }
    }
}

impl<T> Index<Kind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Function => &self.functions,
            Kind::Table => &self.tables,
            Kind::Memory => &self.memories,
            Kind::Global => &self.globals,
            Kind::Tag => &self.tags,
        }
    }
}

impl<T> IndexMut<Kind> for PerKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Function => &mut self.functions,
            Kind::Table => &mut self.tables,
            Kind::Memory => &mut self.memories,
            Kind::Global => &mut self.globals,
            Kind::Tag => &mut self.tags,
        }
    }
}
