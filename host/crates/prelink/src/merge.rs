//! Writes one group of members as one module.

use std::collections::{BTreeSet, HashMap};

use wasm_encoder::reencode::{Reencode, utils};
use wasm_encoder::{
    CodeSection, DataCountSection, DataSection, ElementSection, Elements, ExportSection,
    FunctionSection, GlobalSection, ImportSection, Instruction, MemorySection, NameMap,
    NameSection, StartSection, TableSection, TagSection, TypeSection,
};
use wasmparser::{KnownCustom, Name, Operator, Payload};

use crate::graph::{Graph, Item, Member};
use crate::module::{Kind, PerKind};
use crate::{DECLINED, Declined, Result, require};

/// What the host's pool allows one module.
const MAX_MEMORIES: u32 = 16;
const MAX_TABLES: u32 = 64;

/// Imports and exports are named by their places: "0", "1" and so on.
pub(crate) struct Group {
    pub(crate) members: Vec<u32>,
    pub(crate) exports: Vec<Item>,
}

/// Where a member's definitions start in the merged module.
#[derive(Clone, Default)]
struct Offsets {
    items: PerKind<u32>,
    types: u32,
    element_segments: u32,
    data_segments: u32,
}

/// The merged module's indices.
struct Numbering<'a> {
    graph: &'a Graph<'a>,
    imports: HashMap<Item, u32>,
    offsets: HashMap<u32, Offsets>,
}

/// Copies one member's parts, with new indices.
struct Copier<'a> {
    numbering: &'a Numbering<'a>,
    member: &'a Member<'a>,
    offsets: &'a Offsets,
    /// The functions of `ref.func`, which the module must declare now that few are exported.
    referenced: &'a mut BTreeSet<u32>,
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    start: Option<StartSection>,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
    function_names: NameMap,
}

pub(crate) fn merge(graph: &Graph<'_>, group: &Group) -> Result<Vec<u8>> {
    let needs = graph.needs(&group.members)?;
    let numbering = Numbering::new(graph, &group.members, needs.iter().map(|(item, ..)| *item))?;
    let (mut sections, mut referenced) = (Sections::default(), BTreeSet::new());
    for (name, (_, member, import)) in needs.iter().enumerate() {
        let ty = (numbering.copier(*member, &mut referenced)?).entity_type(import.ty)?;
        sections.imports.import("", &name.to_string(), ty);
    }
    for member in &group.members {
        (numbering.copier(*member, &mut referenced)?).copy_to(&mut sections)?;
    }
    for (name, item) in group.exports.iter().enumerate() {
        (sections.exports).export(
            &name.to_string(),
            item.kind().into(),
            numbering.index(*item)?,
        );
    }
    (sections.elements).declared(Elements::Functions(referenced.into_iter().collect()));
    require(sections.memories.len() <= MAX_MEMORIES && sections.tables.len() <= MAX_TABLES)?;
    Ok(sections.finish())
}

impl<'a> Numbering<'a> {
    fn new(
        graph: &'a Graph<'a>,
        members: &[u32],
        needs: impl Iterator<Item = Item>,
    ) -> Result<Self> {
        let (mut next, mut imports, mut offsets) =
            (Offsets::default(), HashMap::new(), HashMap::new());
        for item in needs {
            imports.insert(item, next.items[item.kind()]);
            next.items[item.kind()] += 1;
        }
        for number in members {
            offsets.insert(*number, next.clone());
            let module = &graph.member(*number)?.module;
            for kind in Kind::ALL {
                next.items[kind] += module.defined[kind];
            }
            next.types += module.types;
            next.element_segments += module.element_segments;
            next.data_segments += module.data_segments;
        }
        Ok(Self {
            graph,
            imports,
            offsets,
        })
    }

    fn copier<'b>(&'b self, member: u32, referenced: &'b mut BTreeSet<u32>) -> Result<Copier<'b>> {
        Ok(Copier {
            numbering: self,
            member: self.graph.member(member)?,
            offsets: self.offsets.get(&member).ok_or(DECLINED)?,
            referenced,
        })
    }

    fn index(&self, item: Item) -> Result<u32> {
        if let Item::Own {
            member,
            kind,
            place,
        } = item
            && let Some(offsets) = self.offsets.get(&member)
        {
            return Ok(offsets.items[kind] + place);
        }
        self.imports.get(&item).copied().ok_or(DECLINED)
    }

    fn constant(&self, global: Item) -> Option<i32> {
        let Item::Own { member, place, .. } = global else {
            return None;
        };
        (self.graph.member(member).ok()?.module.constants.get(&place)).copied()
    }
}

impl Copier<'_> {
    fn copy_to(&mut self, to: &mut Sections) -> Result<()> {
        for payload in &self.member.module.payloads {
            match payload {
                Payload::TypeSection(all) => self.parse_type_section(&mut to.types, all.clone())?,
                Payload::FunctionSection(all) => {
                    self.parse_function_section(&mut to.functions, all.clone())?
                }
                Payload::TableSection(all) => {
                    self.parse_table_section(&mut to.tables, all.clone())?
                }
                Payload::MemorySection(all) => {
                    self.parse_memory_section(&mut to.memories, all.clone())?
                }
                Payload::TagSection(all) => self.parse_tag_section(&mut to.tags, all.clone())?,
                Payload::GlobalSection(all) => {
                    self.parse_global_section(&mut to.globals, all.clone())?
                }
                Payload::ElementSection(all) => {
                    self.parse_element_section(&mut to.elements, all.clone())?
                }
                Payload::DataSection(all) => self.parse_data_section(&mut to.data, all.clone())?,
                Payload::CodeSectionEntry(body) => {
                    self.parse_function_body(&mut to.code, body.clone())?
                }
                Payload::StartSection { func, .. } => {
                    let function_index = self.function_index(*func)?;
                    to.start = Some(StartSection { function_index });
                }
                Payload::CustomSection(custom) => {
                    self.copy_names(custom.as_known(), &mut to.function_names)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A trap's report shows them. As in Wasmtime, a damaged name does no harm.
    fn copy_names(&self, section: KnownCustom<'_>, to: &mut NameMap) {
        let KnownCustom::Name(subsections) = section else {
            return;
        };
        for subsection in subsections.map_while(Result::ok) {
            let Name::Function(names) = subsection else {
                continue;
            };
            let imported = self.member.module.imports[Kind::Function].len();
            for naming in names.into_iter().map_while(Result::ok) {
                if naming.index as usize >= imported
                    && let Ok(index) = self.index(Kind::Function, naming.index)
                {
                    to.append(index, naming.name);
                }
            }
        }
    }

    fn index(&self, kind: Kind, index: u32) -> Result<u32> {
        self.numbering.index(self.member.item(kind, index)?)
    }
}

impl Reencode for Copier<'_> {
    type Error = Declined;

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>> {
        match operator {
            // Wasmtime prepares a segment ahead of time only if its place is a literal.
            Operator::GlobalGet { global_index } => {
                let global = self.member.item(Kind::Global, global_index)?;
                if let Some(value) = self.numbering.constant(global) {
                    return Ok(Instruction::I32Const(value));
                }
            }
            Operator::RefFunc { function_index } => {
                self.referenced
                    .insert(self.index(Kind::Function, function_index)?);
            }
            _ => {}
        }
        utils::instruction(self, operator)
    }

    fn function_index(&mut self, index: u32) -> Result<u32> {
        self.index(Kind::Function, index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32> {
        self.index(Kind::Table, index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32> {
        self.index(Kind::Memory, index)
    }

    fn global_index(&mut self, index: u32) -> Result<u32> {
        self.index(Kind::Global, index)
    }

    fn tag_index(&mut self, index: u32) -> Result<u32> {
        self.index(Kind::Tag, index)
    }

    fn type_index(&mut self, index: u32) -> Result<u32> {
        shifted(index, self.member.module.types, self.offsets.types)
    }

    fn element_index(&mut self, index: u32) -> Result<u32> {
        shifted(
            index,
            self.member.module.element_segments,
            self.offsets.element_segments,
        )
    }

    fn data_index(&mut self, index: u32) -> Result<u32> {
        shifted(
            index,
            self.member.module.data_segments,
            self.offsets.data_segments,
        )
    }
}

impl Sections {
    fn finish(self) -> Vec<u8> {
        let mut module = wasm_encoder::Module::new();
        module.section(&self.types).section(&self.imports);
        module.section(&self.functions).section(&self.tables);
        module.section(&self.memories).section(&self.tags);
        module.section(&self.globals).section(&self.exports);
        if let Some(start) = &self.start {
            module.section(start);
        }
        module.section(&self.elements);
        module.section(&DataCountSection {
            count: self.data.len(),
        });
        module.section(&self.code).section(&self.data);
        let mut names = NameSection::new();
        names.functions(&self.function_names);
        module.section(&names);
        module.finish()
    }
}

/// An index past `count` would otherwise reach the next member's.
fn shifted(index: u32, count: u32, offset: u32) -> Result<u32> {
    require(index < count).map(|()| offset + index)
}
