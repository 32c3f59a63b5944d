//! The WIT comments of a domain's exports. Most toolchains leave them out of a component, so the policy
//! may name the WIT itself.

use std::collections::HashMap;
use std::path::Path;

use difc_policy::{Domain, Problem, decode_text};
use serde_json::Value;
use wasmparser::{Parser, Payload};
use wit_parser::{SourceMap, WorldItem};

use crate::load::wasm_file;

const SECTION: &str = "package-docs";

/// By the bare name of a function's interface, if it has one, and its own name.
pub(super) type Docs = HashMap<(Option<String>, String), String>;

pub(super) fn of(domain: &Domain) -> Result<Docs, Problem> {
    match &domain.wit {
        Some((path, span)) => of_source(path).map_err(|cause| {
            Problem::new(
                span.clone(),
                format!("cannot read {} as WIT: {cause}", path.display()),
            )
        }),
        None => Ok(of_component(&wasm_file::read(domain)?).unwrap_or_default()),
    }
}

/// It resolves no other package, so the WIT needs no `deps`.
fn of_source(path: &Path) -> Result<Docs, Box<dyn std::error::Error>> {
    let (mut sources, mut docs) = (SourceMap::new(), Docs::new());
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files =
            (path.read_dir()?.map(|file| file.map(|own| own.path()))).collect::<Result<_, _>>()?;
        files.retain(|file| file.extension().is_some_and(|kind| kind == "wit"));
    }
    for file in files {
        sources.push(&file, decode_text(&std::fs::read(&file)?)?);
    }
    let package = sources
        .parse()
        .map_err(|(sources, cause)| cause.render(&sources))?
        .main;
    let mut add = |interface: Option<&String>, function: &wit_parser::Function| {
        let key = (interface.cloned(), function.name.clone());
        docs.extend(function.docs.contents.clone().map(|text| (key, text)));
    };
    for (_, interface) in package
        .interfaces
        .iter()
        .filter(|(_, own)| own.name.is_some())
    {
        (interface.functions.values()).for_each(|own| add(interface.name.as_ref(), own));
    }
    for (key, item) in package
        .worlds
        .iter()
        .flat_map(|(_, world)| world.exports.iter())
    {
        match item {
            WorldItem::Function(function) => add(None, function),
            WorldItem::Interface { id, .. } => {
                let (name, own) = (String::from(key.clone()), package.interfaces.get(*id));
                (own.iter().flat_map(|own| own.functions.values()))
                    .for_each(|own| add(Some(&name), own));
            }
            WorldItem::Type { .. } => {}
        }
    }
    Ok(docs)
}

/// The section is a version byte, and then JSON.
fn of_component(component: &[u8]) -> Option<Docs> {
    let mut payloads = Parser::new(0).parse_all(component).map_while(Result::ok);
    let section = payloads.find_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == SECTION => section.data().get(1..),
        _ => None,
    });
    let package: Value = serde_json::from_slice(section?).ok()?;
    let mut docs = Docs::new();
    let mut add = |interface: Option<&String>, (name, function): (&String, &Value)| {
        let text = function.get("docs").unwrap_or(function).as_str();
        docs.extend(text.map(|text| ((interface.cloned(), name.clone()), text.to_owned())));
    };
    let worlds = entries(&package, &["worlds"]).map(|(_, world)| world);
    for holder in worlds.chain([&package]) {
        entries(holder, &["funcs", "func_exports"]).for_each(|function| add(None, function));
        for (name, interface) in entries(holder, &["interfaces", "interface_exports"]) {
            entries(interface, &["funcs"]).for_each(|function| add(Some(name), function));
        }
    }
    Some(docs)
}

fn entries<'a>(of: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    keys.iter()
        .filter_map(|key| of.get(key)?.as_object())
        .flatten()
}
