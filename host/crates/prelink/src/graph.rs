//! Which definition each import and alias of a component stands for.

use std::collections::{HashMap, HashSet};

use wasmparser::{CanonicalFunction, ComponentAlias, Import, Instance, Payload};

use crate::component::Section;
use crate::module::{Kind, Module, PerKind};
use crate::{DECLINED, Result, nth};

/// A definition, however many imports and exports lead to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    /// One of the core functions that the component itself makes, such as a lowered import.
    Builtin(u32),
    /// `place` counts what that member defines of that kind.
    Own { member: u32, kind: Kind, place: u32 },
}

/// A core module, with what its one instantiation gives it.
pub(crate) struct Member<'a> {
    pub(crate) module: Module<'a>,
    number: u32,
    imported: PerKind<Vec<Item>>,
}

#[derive(Default)]
pub(crate) struct Graph<'a> {
    /// In the order of their instantiation.
    pub(crate) members: Vec<Member<'a>>,
    /// The component's own core index spaces.
    pub(crate) items: PerKind<Vec<Item>>,
    /// None once it is a member.
    modules: Vec<Option<Module<'a>>>,
    instances: Vec<CoreInstance<'a>>,
    builtins: u32,
}

enum CoreInstance<'a> {
    Member(u32),
    Bundle(HashMap<&'a str, Item>),
}

impl<'a> Graph<'a> {
    pub(crate) fn of(sections: &[Section<'a>]) -> Result<Self> {
        let mut graph = Self::default();
        sections
            .iter()
            .try_for_each(|section| graph.read(section))?;
        Ok(graph)
    }

    pub(crate) fn member(&self, number: u32) -> Result<&Member<'a>> {
        nth(&self.members, number)
    }

    /// What a group of members imports from outside it, each once, with the first import of it.
    pub(crate) fn needs(&self, group: &[u32]) -> Result<Vec<(Item, u32, Import<'a>)>> {
        let (inside, mut seen): (HashSet<_>, _) = (group.iter().collect(), HashSet::new());
        let mut needs = Vec::new();
        for number in group {
            for (item, import) in self.member(*number)?.imports() {
                let is_inside = item.owner().is_some_and(|owner| inside.contains(&owner));
                if !is_inside && seen.insert(item) {
                    needs.push((item, *number, import));
                }
            }
        }
        Ok(needs)
    }

    fn read(&mut self, section: &Section<'a>) -> Result<()> {
        match &section.payload {
            Payload::ModuleSection { .. } => self.modules.push(Some(Module::read(section.bytes)?)),
            Payload::InstanceSection(instances) => {
                for instance in instances.clone() {
                    let instance = self.instantiate(instance?)?;
                    self.instances.push(instance);
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases.clone() {
                    if let ComponentAlias::CoreInstanceExport {
                        instance_index,
                        name,
                        ..
                    } = alias?
                    {
                        let item = self.export(instance_index, name)?;
                        self.items[item.kind()].push(item);
                    }
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in functions.clone() {
                    if is_builtin(&function?) {
                        self.items[Kind::Function].push(Item::Builtin(self.builtins));
                        self.builtins += 1;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn instantiate(&mut self, instance: Instance<'a>) -> Result<CoreInstance<'a>> {
        let (module, arguments) = match instance {
            Instance::Instantiate { module_index, args } => (module_index, args),
            Instance::FromExports(exports) => {
                let items = exports.iter().map(|export| {
                    Ok((
                        export.name,
                        *nth(&self.items[export.kind.into()], export.index)?,
                    ))
                });
                return items.collect::<Result<_>>().map(CoreInstance::Bundle);
            }
        };
        // A module that is instantiated twice would need its code twice.
        let module = self.modules.get_mut(module as usize).and_then(Option::take);
        let module = module.ok_or(DECLINED)?;
        let arguments: HashMap<_, _> = (arguments.iter())
            .map(|argument| (argument.name, argument.index))
            .collect();
        let mut imported = PerKind::<Vec<Item>>::default();
        for kind in Kind::ALL {
            for import in &module.imports[kind] {
                let instance = arguments.get(import.module).ok_or(DECLINED)?;
                imported[kind].push(self.export(*instance, import.name)?);
            }
        }
        let number = self.members.len() as u32;
        self.members.push(Member {
            module,
            number,
            imported,
        });
        Ok(CoreInstance::Member(number))
    }

    fn export(&self, instance: u32, name: &str) -> Result<Item> {
        match nth(&self.instances, instance)? {
            CoreInstance::Bundle(items) => items.get(name).copied().ok_or(DECLINED),
            CoreInstance::Member(number) => {
                let member = self.member(*number)?;
                let (kind, index) = member.module.exports.get(name).ok_or(DECLINED)?;
                member.item(*kind, *index)
            }
        }
    }
}

impl<'a> Member<'a> {
    /// What an index in its own code stands for.
    pub(crate) fn item(&self, kind: Kind, index: u32) -> Result<Item> {
        let imported = &self.imported[kind];
        match index.checked_sub(imported.len() as u32) {
            None => nth(imported, index).copied(),
            Some(place) if place < self.module.defined[kind] => Ok(Item::Own {
                member: self.number,
                kind,
                place,
            }),
            Some(_) => Err(DECLINED),
        }
    }

    pub(crate) fn imports(&self) -> impl Iterator<Item = (Item, Import<'a>)> {
        let of = |kind| {
            (self.imported[kind].iter().copied()).zip(self.module.imports[kind].iter().copied())
        };
        Kind::ALL.into_iter().flat_map(of)
    }

    pub(crate) fn fills(&self) -> Result<HashSet<Item>> {
        (self.module.fills.iter())
            .map(|(kind, index)| self.item(*kind, *index))
            .collect()
    }
}

impl Item {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Builtin(_) => Kind::Function,
            Self::Own { kind, .. } => kind,
        }
    }

    pub(crate) fn owner(self) -> Option<u32> {
        match self {
            Self::Builtin(_) => None,
            Self::Own { member, .. } => Some(member),
        }
    }
}

/// Whether it makes a core function.
pub(crate) fn is_builtin(function: &CanonicalFunction) -> bool {
    !matches!(function, CanonicalFunction::Lift { .. })
}
