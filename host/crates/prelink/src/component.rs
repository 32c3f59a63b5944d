//! Chooses the groups of modules, and writes the component around them.
//!
//! Each instantiation is put off until the component needs something that it defines. All that are
//! waiting then become one module.

use std::collections::{HashMap, HashSet};

use wasm_encoder::reencode::{Reencode, ReencodeComponent};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, Component, ComponentAliasSection, ComponentSection,
    ComponentSectionId, ComponentTypeSection, InstanceSection, ModuleArg, RawSection,
};
use wasmparser::{Chunk, ComponentAlias, ComponentInstance, Instance, Parser, Payload};

use crate::graph::{Graph, Item, is_builtin};
use crate::merge::{Group, merge};
use crate::module::{Kind, PerKind};
use crate::{DECLINED, Declined, Result, has_library, nth, require};

const MAX_DEPTH: usize = 8;
/// Choosing each group takes a pass over all imports.
const MAX_GROUPS: usize = 16;

/// One section of a component.
pub(crate) struct Section<'a> {
    pub(crate) payload: Payload<'a>,
    id: u8,
    pub(crate) bytes: &'a [u8],
}

struct Writer<'a> {
    graph: &'a Graph<'a>,
    /// All sections but the modules.
    output: Vec<u8>,
    /// How many members the original would have instantiated by now.
    reached: u32,
    groups: Vec<Group>,
    group_of: HashMap<u32, u32>,
    /// The new index of each item that has one yet.
    indices: HashMap<Item, u32>,
    counts: PerKind<u32>,
    builtins: u32,
}

/// Links `component`, and the components within it.
pub(crate) fn link(component: &[u8], depth: usize) -> Result<Vec<u8>> {
    require(depth < MAX_DEPTH)?;
    let sections = sections(component)?;
    let graph = Graph::of(&sections)?;
    let mut writer = Writer {
        graph: &graph,
        output: Vec::new(),
        reached: 0,
        groups: Vec::new(),
        group_of: HashMap::new(),
        indices: HashMap::new(),
        counts: PerKind::default(),
        builtins: 0,
    };
    for section in &sections {
        writer.write(section, depth)?;
    }
    writer.instantiate_waiting()?;

    let mut linked = Component::HEADER.to_vec();
    for group in &writer.groups {
        let (id, data) = (
            ComponentSectionId::CoreModule.into(),
            &merge(&graph, group)?,
        );
        RawSection { id, data }.append_to_component(&mut linked);
    }
    linked.append(&mut writer.output);
    Ok(linked)
}

fn sections(component: &[u8]) -> Result<Vec<Section<'_>>> {
    let (mut parser, mut at, mut sections) = (Parser::new(0), 0, Vec::new());
    loop {
        let rest = component.get(at..).ok_or(DECLINED)?;
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            return Err(DECLINED);
        };
        match (payload.as_section(), &payload) {
            (Some((id, range)), _) => {
                at = range.end;
                let bytes = component.get(range).ok_or(DECLINED)?;
                sections.push(Section { payload, id, bytes });
            }
            (None, Payload::End(_)) => return Ok(sections),
            (None, _) => at += consumed,
        }
    }
}

impl Writer<'_> {
    fn write(&mut self, section: &Section<'_>, depth: usize) -> Result<()> {
        let id = section.id;
        match &section.payload {
            Payload::ModuleSection { .. } => {}
            // It names core items by their old indices.
            Payload::CustomSection(custom) if custom.name() == "component-name" => {}
            Payload::ComponentSection { .. } if has_library(section.bytes)? => {
                let data = &link(section.bytes, depth + 1)?;
                self.append(&RawSection { id, data });
            }
            Payload::InstanceSection(instances) => {
                for instance in instances.clone() {
                    self.reached += u32::from(matches!(instance?, Instance::Instantiate { .. }));
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases.clone() {
                    let alias = alias?;
                    if !matches!(alias, ComponentAlias::CoreInstanceExport { .. }) {
                        let alias = self.component_alias(alias)?;
                        self.append(ComponentAliasSection::new().alias(alias));
                    }
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in functions.clone() {
                    let (function, mut alone) = (function?, CanonicalFunctionSection::new());
                    let is_builtin = is_builtin(&function);
                    self.parse_component_canonical(&mut alone, function)?;
                    self.append(&alone);
                    if is_builtin {
                        self.number(Item::Builtin(self.builtins));
                        self.builtins += 1;
                    }
                }
            }
            // A resource's destructor is a core function.
            Payload::ComponentTypeSection(types) => {
                let mut renumbered = ComponentTypeSection::new();
                self.parse_component_type_section(&mut renumbered, types.clone())?;
                self.append(&renumbered);
            }
            other => {
                if may_run_code(other) {
                    self.instantiate_waiting()?;
                }
                self.append(&RawSection {
                    id,
                    data: section.bytes,
                });
            }
        }
        Ok(())
    }

    fn append(&mut self, section: &impl ComponentSection) {
        section.append_to_component(&mut self.output);
    }

    fn number(&mut self, item: Item) -> u32 {
        let index = self.counts[item.kind()];
        self.counts[item.kind()] += 1;
        self.indices.insert(item, index);
        index
    }

    /// On first use, has the item's group export it.
    fn index_of(&mut self, item: Item) -> Result<u32> {
        let owner = item.owner();
        if owner.is_some_and(|owner| !self.group_of.contains_key(&owner)) {
            self.instantiate_waiting()?;
        }
        if let Some(index) = self.indices.get(&item) {
            return Ok(*index);
        }
        let group = *(owner.and_then(|owner| self.group_of.get(&owner))).ok_or(DECLINED)?;
        let exports = &mut self.groups.get_mut(group as usize).ok_or(DECLINED)?.exports;
        let name = &exports.len().to_string();
        exports.push(item);
        let (instance, kind) = (imports_instance(group) + 1, item.kind().into());
        self.append(
            ComponentAliasSection::new().alias(Alias::CoreInstanceExport {
                instance,
                kind,
                name,
            }),
        );
        Ok(self.number(item))
    }

    fn instantiate_waiting(&mut self) -> Result<()> {
        loop {
            let members = self.next_group()?;
            if members.is_empty() {
                return Ok(());
            }
            require(self.groups.len() < MAX_GROUPS)?;
            let mut imports = Vec::new();
            for (number, (item, ..)) in self.graph.needs(&members)?.into_iter().enumerate() {
                imports.push((number.to_string(), item.kind().into(), self.index_of(item)?));
            }
            let group = self.groups.len() as u32;
            let arguments = [("", ModuleArg::Instance(imports_instance(group)))];
            self.append(
                InstanceSection::new()
                    .export_items(imports)
                    .instantiate(group, arguments),
            );
            (self.group_of).extend(members.iter().map(|member| (*member, group)));
            self.groups.push(Group {
                members,
                exports: Vec::new(),
            });
        }
    }

    /// A start function ends a group, since it must not see what later members fill in.
    ///
    /// A later member joins early if it fills a table or a memory of the group's, unless it lacks an
    /// import yet, or would pass a member that fills the same.
    fn next_group(&self) -> Result<Vec<u32>> {
        let (mut group, mut filled_by_passed) = (Vec::new(), HashSet::new());
        let waiting = (0..).zip(&self.graph.members);
        for (number, member) in waiting.filter(|(number, _)| !self.group_of.contains_key(number)) {
            let is_inside = |item: &Item| {
                item.owner()
                    .is_some_and(|owner| group.binary_search(&owner).is_ok())
            };
            let exists = |item: Item| match item.owner() {
                Some(owner) => is_inside(&item) || self.group_of.contains_key(&owner),
                None => self.indices.contains_key(&item),
            };
            let (fills, has_start) = (member.fills()?, member.module.has_start);
            let joins_early = || {
                !has_start
                    && fills.iter().any(is_inside)
                    && fills.is_disjoint(&filled_by_passed)
                    && member.imports().all(|(item, _)| exists(item))
            };
            match number < self.reached || joins_early() {
                true => group.push(number),
                false => filled_by_passed.extend(fills),
            }
            if has_start {
                break;
            }
        }
        Ok(group)
    }

    fn renumbered(&mut self, kind: Kind, index: u32) -> Result<u32> {
        self.index_of(*nth(&self.graph.items[kind], index)?)
    }
}

impl Reencode for Writer<'_> {
    type Error = Declined;

    fn function_index(&mut self, index: u32) -> Result<u32> {
        self.renumbered(Kind::Function, index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32> {
        self.renumbered(Kind::Memory, index)
    }

    fn table_index(&mut self, index: u32) -> Result<u32> {
        self.renumbered(Kind::Table, index)
    }
}

impl ReencodeComponent for Writer<'_> {}

/// Each group has two core instances: its imports, and then itself.
fn imports_instance(group: u32) -> u32 {
    2 * group
}

/// Start functions must keep their order.
fn may_run_code(payload: &Payload<'_>) -> bool {
    match payload {
        Payload::ComponentInstanceSection(instances) => (instances.clone().into_iter())
            .any(|instance| matches!(instance, Ok(ComponentInstance::Instantiate { .. }))),
        other => matches!(other, Payload::ComponentStartSection { .. }),
    }
}
