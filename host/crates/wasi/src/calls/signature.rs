//! Wasmtime's types as our own, refusing those that cannot pass between stores.

use difc_value::{Signature, WitType};
use wasmtime::component::Type;
use wasmtime::component::types::ComponentFunc;

/// A small binary can describe a vast type, by using one part many times.
const MAX_PARTS: usize = 10_000;

struct Walk {
    /// How many more a signature may have.
    parts: usize,
    has_streams: bool,
}

/// The error ends a sentence about the function.
pub fn signature(function: &ComponentFunc) -> Result<Signature, &'static str> {
    let walk = &mut Walk {
        parts: MAX_PARTS,
        has_streams: false,
    };
    let parameters = function
        .params()
        .map(|(name, ty)| Ok((name.to_owned(), wit_type(&ty, walk)?)));
    let parameters = parameters.collect::<Result<_, &str>>()?;
    let result = optional(function.results().next(), walk)?;
    if walk.has_streams && !function.async_() {
        return Err("passes a stream, and is not async");
    }
    Ok(Signature {
        parameters,
        result,
        is_async: function.async_(),
        has_streams: walk.has_streams,
    })
}

fn optional(ty: Option<Type>, walk: &mut Walk) -> Result<Option<WitType>, &'static str> {
    ty.map(|ty| wit_type(&ty, walk)).transpose()
}

fn wit_type(ty: &Type, walk: &mut Walk) -> Result<WitType, &'static str> {
    let parts = match ty {
        Type::Enum(cases) => cases.names().len(),
        Type::Variant(cases) => cases.cases().len(),
        _ => 1,
    };
    walk.parts = walk
        .parts
        .checked_sub(parts)
        .ok_or("has types of more than 10,000 parts")?;
    Ok(match ty {
        Type::Bool => WitType::Bool,
        Type::S8 => WitType::S8,
        Type::U8 => WitType::U8,
        Type::S16 => WitType::S16,
        Type::U16 => WitType::U16,
        Type::S32 => WitType::S32,
        Type::U32 => WitType::U32,
        Type::S64 => WitType::S64,
        Type::U64 => WitType::U64,
        Type::Float32 => WitType::F32,
        Type::Float64 => WitType::F64,
        Type::Char => WitType::Char,
        Type::String => WitType::String,
        Type::List(list) => WitType::List(wit_type(&list.ty(), walk)?.into()),
        Type::Record(record) => {
            let fields = record
                .fields()
                .map(|field| Ok((field.name.to_owned(), wit_type(&field.ty, walk)?)));
            WitType::Record(fields.collect::<Result<_, &str>>()?)
        }
        Type::Tuple(tuple) => WitType::Tuple(
            tuple
                .types()
                .map(|ty| wit_type(&ty, walk))
                .collect::<Result<_, &str>>()?,
        ),
        Type::Variant(variant) => {
            let cases = variant
                .cases()
                .map(|case| Ok((case.name.to_owned(), optional(case.ty, walk)?)));
            WitType::Variant(cases.collect::<Result<_, &str>>()?)
        }
        Type::Enum(cases) => WitType::Enum(cases.names().map(str::to_owned).collect()),
        Type::Flags(flags) => WitType::Flags(flags.names().map(str::to_owned).collect()),
        Type::Option(option) => WitType::Option(wit_type(&option.ty(), walk)?.into()),
        Type::Result(result) => WitType::Result(
            optional(result.ok(), walk)?.map(Box::new),
            optional(result.err(), walk)?.map(Box::new),
        ),
        Type::Stream(stream) if stream.ty() == Some(Type::U8) => {
            walk.has_streams = true;
            WitType::Stream
        }
        Type::Own(_) | Type::Borrow(_) => {
            return Err("passes a resource, which cannot leave its instance");
        }
        _ => {
            return Err(
                "passes a future, a stream of more than bytes, or another type that cannot leave its instance",
            );
        }
    })
}
