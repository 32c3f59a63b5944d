//! The exports of the domains in `[mcp]`, each with its rules from the policy.

use std::sync::Arc;

use difc_audit::terminal::printable;
use difc_checkpoint::is_accessor;
use difc_error::Error;
use difc_policy::{Domain, Init, Mcp, Policy, Problem, Tags, Tool};
use difc_value::Signature;
use difc_wasi::calls::{find_export, signature};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex};

use crate::load::component::Compiled;
use crate::load::{component_problem, tool_docs};

/// The host calls these interfaces' functions itself.
const HOSTS_OWN: [&str; 4] = ["wasi:", "difc:", "fermyon:", "spin:"];
const MAX_TOOLS_PER_DOMAIN: usize = 1000;

/// An exported function that can be called from outside.
pub struct Export {
    pub domain: Arc<Domain>,
    /// With no package and no version.
    pub interface: Option<String>,
    pub tool: Arc<Tool>,
    /// The integrity that its guest has a use for.
    pub usable: Tags,
    pub signature: Signature,
    pub docs: Option<String>,
    /// `function`, or `interface#function`.
    pub path: String,
    pub(crate) index: ComponentExportIndex,
}

/// Also returns a warning for each function that cannot be a tool.
pub(crate) fn of<'a>(
    policy: &Policy,
    all: impl IntoIterator<Item = &'a Compiled>,
) -> Result<(Vec<Arc<Export>>, Vec<Problem>), Error> {
    let (mut tools, mut warnings) = (Vec::new(), Vec::new());
    let (all, Some(mcp)) = (Vec::from_iter(all), &policy.mcp) else {
        return Ok((tools, warnings));
    };
    for domain in &mcp.domains {
        let compiled = all.iter().find(|own| own.domain.name == domain.name);
        let exports = compiled.map(|own| of_domain(mcp, domain, own, &mut warnings));
        let exports = exports.transpose().map_err(|own| policy.refusal(&own))?;
        for mut export in exports.into_iter().flatten() {
            export.usable = policy.integrity_for(&export.tool, domain);
            tools.push(Arc::new(export));
        }
    }
    Ok((tools, warnings))
}

/// `warnings` gets the functions that no caller outside could call.
pub(crate) fn exports(
    domain: &Arc<Domain>,
    compiled: &Compiled,
    warnings: &mut Vec<Problem>,
) -> Vec<Export> {
    let Some(component) = compiled.linked.component() else {
        return Vec::new();
    };
    let init = match &domain.init {
        Some((Init::Export(name), _)) => find_export(component, name).map(|(_, index)| index),
        _ => None,
    };
    let export = |path: String| {
        let (function, index) =
            find_export(component, &path).filter(|(_, own)| Some(*own) != init)?;
        let signature = signature(&function).and_then(|own| match own.has_streams {
            true => Err("passes a stream"),
            false => Ok(own),
        });
        let unfit = |fault| {
            component_problem(
                domain,
                &format!("exports `{path}`, which is no tool: it {fault}"),
            )
        };
        let signature = signature
            .map_err(|fault| warnings.push(unfit(fault)))
            .ok()?;
        let (interface, name) = path
            .split_once('#')
            .map_or((None, &*path), |(own, name)| (Some(own), name));
        let bare = |full: &str| Some(full.split('@').next()?.rsplit('/').next()?.to_owned());
        Some(Export {
            domain: domain.clone(),
            interface: interface.and_then(bare),
            tool: Arc::new(Tool::unlisted(&domain.name, name)),
            usable: Tags::default(),
            docs: None,
            signature,
            index,
            path,
        })
    };
    paths(component).into_iter().filter_map(export).collect()
}

fn of_domain(
    mcp: &Mcp,
    domain: &Arc<Domain>,
    compiled: &Compiled,
    warnings: &mut Vec<Problem>,
) -> Result<Vec<Export>, Problem> {
    let mut exports = exports(domain, compiled, warnings);
    if !(1..=MAX_TOOLS_PER_DOMAIN).contains(&exports.len()) {
        let fault = format!("exports {} functions that can be tools", exports.len());
        return Err(component_problem(domain, &fault).help(
            "each domain in `tools` of [mcp] exports from 1 to 1,000 WIT functions of its own",
        ));
    }
    for tool in mcp.tools_of(&domain.name) {
        let mut named = exports
            .iter_mut()
            .filter(|own| own.tool.name == tool.name)
            .peekable();
        if named.peek().is_none() {
            let message = format!("{} exports no function `{}`", domain.location, tool.name);
            let names = exports.iter().map(|own| own.tool.name.as_str());
            return Err(tool
                .location
                .problem(printable(&message))
                .suggest(&tool.name, names));
        }
        for export in named {
            tool.check_arguments(&export.signature.schema_of_arguments())?;
            export.tool = tool.clone();
        }
    }
    let mut docs = tool_docs::of(domain)?;
    for export in &mut exports {
        export.docs = docs.remove(&(export.interface.clone(), export.tool.name.clone()));
    }
    Ok(exports)
}

fn paths(component: &Component) -> Vec<String> {
    let (engine, world, mut paths) = (component.engine(), component.component_type(), Vec::new());
    for (name, export) in world.exports(engine).filter(|(name, _)| !is_accessor(name)) {
        match export.ty {
            ComponentItem::ComponentFunc(_) => paths.push(name.to_owned()),
            // componentize-py leaves the interface `exports`, through which it set the interpreter up.
            _ if name == "exports" || HOSTS_OWN.iter().any(|own| name.starts_with(own)) => {}
            ComponentItem::ComponentInstance(interface) => {
                paths.extend(
                    interface
                        .exports(engine)
                        .map(|(function, _)| format!("{name}#{function}")),
                );
            }
            _ => {}
        }
    }
    paths
}
