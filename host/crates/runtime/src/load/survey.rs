//! What a component imports and exports, read without compiling it.

use difc_error::Error;
use difc_policy::{Domain, Policy, Problem};
use difc_wasi::imports::classify;
use difc_wasi::stubs::may_stub;
use wasmparser::component_types::ComponentEntityType;
use wasmparser::types::{Types, TypesRef};
use wasmparser::{Parser, Payload, ValidPayload, Validator, WasmFeatures};

use crate::load::wasm_file;

#[derive(Default)]
pub struct Survey {
    /// Why the file is not valid. The rest is then empty.
    pub invalid: Option<String>,
    pub is_core_module: bool,
    /// Empty for a core module.
    pub imports: Vec<Import>,
    pub exports: Vec<String>,
}

pub struct Import {
    pub name: String,
    /// False for a function, a type or a module that the world imports directly.
    pub is_interface: bool,
    pub functions: Vec<String>,
}

/// For `difc-host init`: the component of `domain`, which is one of `policy`'s.
pub fn survey(policy: &Policy, domain: &Domain) -> Result<Survey, Error> {
    Survey::of(domain).map_err(|problem| policy.refusal(&problem))
}

impl Survey {
    pub(crate) fn of(domain: &Domain) -> Result<Self, Problem> {
        let bytes = wasm_file::read(domain)?;
        Ok(Self::read(&bytes).unwrap_or_else(|cause| Self {
            invalid: Some(cause.to_string()),
            ..Self::default()
        }))
    }

    /// The imports that the host does not offer.
    pub fn unoffered(&self) -> impl Iterator<Item = &Import> {
        (self.imports.iter()).filter(|import| classify(&import.name).is_err())
    }

    fn read(bytes: &[u8]) -> wasmparser::Result<Self> {
        let (mut imports, mut exports) = (Vec::new(), Vec::new());
        for payload in outermost(bytes) {
            match payload {
                Payload::ComponentImportSection(section) => {
                    imports.extend(section.into_iter().flatten().map(|own| own.name.name));
                }
                Payload::ComponentExportSection(section) => {
                    exports.extend(section.into_iter().flatten().map(|own| own.name.name));
                }
                Payload::ExportSection(section) => {
                    exports.extend(section.into_iter().flatten().map(|own| own.name));
                }
                _ => {}
            }
        }
        let types = types(bytes)?;
        let import = |name| Import::new(name, types.as_ref()?.as_ref());
        Ok(Self {
            invalid: None,
            is_core_module: Parser::is_core_wasm(bytes),
            imports: imports.into_iter().filter_map(import).collect(),
            exports: exports.into_iter().map(str::to_owned).collect(),
        })
    }
}

impl Import {
    /// Whether it gets a stub if neither the host nor the policy provides it.
    pub fn may_be_stub(&self) -> bool {
        self.is_interface && may_stub(&self.name)
    }

    fn new(name: &str, types: TypesRef<'_>) -> Option<Self> {
        let is_function = |ty: &ComponentEntityType| matches!(ty, ComponentEntityType::Func(_));
        let ty = &types.component_item_for_import(name)?.ty;
        let functions = match ty {
            ComponentEntityType::Instance(id) => (types.get(*id)?.exports.iter())
                .filter(|(_, item)| is_function(&item.ty))
                .map(|(name, _)| name.clone())
                .collect(),
            ty => Vec::from_iter(is_function(ty).then(|| name.to_owned())),
        };
        Some(Self {
            name: name.to_owned(),
            is_interface: matches!(ty, ComponentEntityType::Instance(_)),
            functions,
        })
    }
}

/// The sections of a component, without those of the modules and components inside it.
pub(crate) fn outermost(component: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    let (mut parser, mut rest) = (Parser::new(0), component);
    std::iter::from_fn(move || {
        let wasmparser::Chunk::Parsed { consumed, payload } = parser.parse(rest, true).ok()? else {
            return None;
        };
        let inner = match &payload {
            Payload::ModuleSection {
                unchecked_range, ..
            }
            | Payload::ComponentSection {
                unchecked_range, ..
            } => unchecked_range.len(),
            Payload::End(_) => return None,
            _ => 0,
        };
        rest = rest.get(consumed..)?.get(inner..)?;
        Some(payload)
    })
}

/// Validates all but the functions' bodies, which are most of the work.
fn types(component: &[u8]) -> wasmparser::Result<Option<Types>> {
    let (mut validator, mut last) = (Validator::new_with_features(WasmFeatures::all()), None);
    for payload in Parser::new(0).parse_all(component) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            last = Some(types);
        }
    }
    Ok(last)
}
