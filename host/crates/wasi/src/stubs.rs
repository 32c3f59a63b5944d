//! Stand-ins for the interfaces of WASI and Spin that the host does not offer (rule 15).
//!
//! An SDK imports far more than an app calls, so such an import is refused when it is called.

use difc_audit::Explain;
use wasmtime::component::types::{ComponentFunc, ComponentItem, Type};
use wasmtime::component::{Component, Linker, LinkerInstance, ResourceType, Val};
use wasmtime::{Result, bail, ensure};

use crate::Guest;

const NAMESPACES: [&str; 3] = ["wasi:", "spin:", "fermyon:"];
/// Finding out whether a resource is new takes a search of those before it.
const MAX_RESOURCES: usize = 4096;
/// The cases of an error that can stand for a refusal. Those that can say why come first.
const FITTING_CASES: [&str; 12] = [
    "other",
    "other-error",
    "runtime-error",
    "access-denied",
    "not-permitted",
    "HTTP-request-denied",
    "destination-not-allowed",
    "not-supported",
    "unsupported",
    "internal-error",
    "io",
    "error",
];

/// No function returns one, so a guest never holds a stub's resource.
enum NoResource {}

/// Whether an interface of this name gets a stub if nothing provides it.
pub fn may_stub(name: &str) -> bool {
    NAMESPACES.iter().any(|own| name.starts_with(own))
}

/// Defines each of `component`'s imported interfaces that is in `names`.
pub fn link(linker: &mut Linker<Guest>, component: &Component, names: &[String]) -> Result<()> {
    let (engine, world) = (component.engine(), component.component_type());
    let mut resources = Vec::new();
    let mut is_new = |resource: ResourceType| {
        ensure!(
            resources.len() < MAX_RESOURCES,
            "it imports more than {MAX_RESOURCES} resources"
        );
        let is_new = !resources.contains(&resource);
        resources.extend(is_new.then_some(resource));
        Ok(is_new)
    };
    for (name, import) in world.imports(engine) {
        let interface = match import.ty {
            ComponentItem::ComponentInstance(interface) => interface,
            ComponentItem::Resource(resource) => {
                is_new(resource)?;
                continue;
            }
            _ => continue,
        };
        let is_stub = names.iter().any(|own| own == name);
        let mut stub = is_stub.then(|| linker.instance(name)).transpose()?;
        for (own, item) in interface.exports(engine) {
            match (item.ty, &mut stub) {
                // One that an earlier interface has named keeps that interface's definition.
                (ComponentItem::Resource(resource), stub) => {
                    if let (true, Some(stub)) = (is_new(resource)?, stub) {
                        stub.resource(own, ResourceType::host::<NoResource>(), |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(ty), Some(stub)) => define(stub, name, own, &ty)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn define(
    stub: &mut LinkerInstance<'_, Guest>,
    interface: &str,
    function: &str,
    ty: &ComponentFunc,
) -> Result<()> {
    let name = format!("{interface}#{function}");
    if !ty.async_() {
        return stub.func_new(function, move |store, ty, arguments, results| {
            refuse(store.data(), &name, &ty, arguments, results)
        });
    }
    stub.func_new_concurrent(function, move |accessor, ty, arguments, results| {
        let outcome = accessor.with(|mut own| refuse(own.get(), &name, &ty, arguments, results));
        Box::pin(std::future::ready(outcome))
    })
}

fn refuse(
    guest: &Guest,
    name: &str,
    ty: &ComponentFunc,
    arguments: &[Val],
    results: &mut [Val],
) -> Result<()> {
    let why = format!("{name}: {}", guest.subject().call_stub(name).message());
    let error = ty.results().next().and_then(|result| error(&result, &why));
    match (error, results) {
        // A handle would have to be closed as its own interface closes it, which a trap does.
        (Some(error), [result]) if !arguments.iter().any(holds_handle) => *result = error,
        _ => bail!("{why}"),
    }
    Ok(())
}

/// The value of the type `result` that says that the call was refused, if it has one.
fn error(result: &Type, why: &str) -> Option<Val> {
    let Type::Result(result) = result else {
        return None;
    };
    let error = match result.err() {
        Some(Type::Enum(cases)) => {
            let is_case = |name: &&str| cases.names().any(|own| own == *name);
            Some(Box::new(Val::Enum(
                FITTING_CASES.into_iter().find(is_case)?.into(),
            )))
        }
        Some(Type::Variant(cases)) => Some(Box::new(FITTING_CASES.iter().find_map(|name| {
            let case = cases.cases().find(|case| case.name == *name)?;
            Some(Val::Variant((*name).into(), payload(case.ty, why)?))
        })?)),
        other => payload(other, why)?,
    };
    Some(Val::Result(Err(error)))
}

/// None unless a case's payload is nothing, or text.
fn payload(ty: Option<Type>, why: &str) -> Option<Option<Box<Val>>> {
    let text = Some(Box::new(Val::String(why.to_owned())));
    match ty {
        None => Some(None),
        Some(Type::String) => Some(text),
        Some(Type::Option(option)) if option.ty() == Type::String => {
            Some(Some(Box::new(Val::Option(text))))
        }
        Some(_) => None,
    }
}

fn holds_handle(value: &Val) -> bool {
    match value {
        Val::Resource(_) | Val::Stream(_) | Val::Future(_) | Val::ErrorContext(_) => true,
        Val::List(items) | Val::Tuple(items) | Val::FixedLengthList(items) => {
            items.iter().any(holds_handle)
        }
        Val::Record(fields) => fields.iter().any(|(_, field)| holds_handle(field)),
        Val::Map(pairs) => pairs.iter().any(|(_, value)| holds_handle(value)),
        Val::Variant(_, inner) | Val::Option(inner) | Val::Result(Ok(inner) | Err(inner)) => {
            inner.as_deref().is_some_and(holds_handle)
        }
        _ => false,
    }
}
