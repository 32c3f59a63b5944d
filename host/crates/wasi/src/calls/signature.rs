//! Wasmtime's types as our own, refusing those that cannot pass between stores.

use difc_value::{Form, Signature};
use wasmtime::component::Type;
use wasmtime::component::types::ComponentFunc;

/// A small binary can describe a vast type, by using one part many times.
const MAX_PARTS: usize = 10_000;

/// The error ends a sentence about the function.
pub fn signature(function: &ComponentFunc) -> Result<Signature, &'static str> {
    if function.async_() {
        return Err("is async");
    }
    let left = &mut { MAX_PARTS };
    let parameters = function
        .params()
        .map(|(name, ty)| Ok((name.to_owned(), form(&ty, left)?)));
    Ok(Signature {
        parameters: parameters.collect::<Result<_, &str>>()?,
        result: optional(function.results().next(), left)?,
    })
}

fn optional(ty: Option<Type>, left: &mut usize) -> Result<Option<Form>, &'static str> {
    ty.map(|ty| form(&ty, left)).transpose()
}

fn form(ty: &Type, left: &mut usize) -> Result<Form, &'static str> {
    let parts = match ty {
        Type::Enum(cases) => cases.names().len(),
        Type::Variant(cases) => cases.cases().len(),
        _ => 1,
    };
    *left = left
        .checked_sub(parts)
        .ok_or("has types of more than 10,000 parts")?;
    Ok(match ty {
        Type::Bool => Form::Bool,
        Type::S8 => Form::S8,
        Type::U8 => Form::U8,
        Type::S16 => Form::S16,
        Type::U16 => Form::U16,
        Type::S32 => Form::S32,
        Type::U32 => Form::U32,
        Type::S64 => Form::S64,
        Type::U64 => Form::U64,
        Type::Float32 => Form::F32,
        Type::Float64 => Form::F64,
        Type::Char => Form::Char,
        Type::String => Form::String,
        Type::List(list) => Form::List(form(&list.ty(), left)?.into()),
        Type::Record(record) => {
            let fields = record
                .fields()
                .map(|field| Ok((field.name.to_owned(), form(&field.ty, left)?)));
            Form::Record(fields.collect::<Result<_, &str>>()?)
        }
        Type::Tuple(tuple) => Form::Tuple(
            tuple
                .types()
                .map(|ty| form(&ty, left))
                .collect::<Result<_, &str>>()?,
        ),
        Type::Variant(variant) => {
            let cases = variant
                .cases()
                .map(|case| Ok((case.name.to_owned(), optional(case.ty, left)?)));
            Form::Variant(cases.collect::<Result<_, &str>>()?)
        }
        Type::Enum(cases) => Form::Enum(cases.names().map(str::to_owned).collect()),
        Type::Flags(flags) => Form::Flags(flags.names().map(str::to_owned).collect()),
        Type::Option(option) => Form::Option(form(&option.ty(), left)?.into()),
        Type::Result(result) => Form::Result(
            optional(result.ok(), left)?.map(Box::new),
            optional(result.err(), left)?.map(Box::new),
        ),
        Type::Own(_) | Type::Borrow(_) => {
            return Err("passes a resource, which cannot leave its instance");
        }
        _ => {
            return Err("passes a future, a stream or another type that cannot leave its instance");
        }
    })
}
