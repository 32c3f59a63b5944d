//! `fields`, which are the same handle as in 0.2.

use http::HeaderValue;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi_http::p3::bindings::http::types::HeaderError;
use wasmtime_wasi_http::{FieldMap, FieldMapError};

use crate::Guest;
use crate::link::{function, resource};

/// The same as Wasmtime's limit for 0.2.
const MAX_FIELDS_BYTES: usize = 128 << 10;

type This = Resource<FieldMap>;

#[rustfmt::skip]
pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<FieldMap>(types, "fields")?;
    let name = |method| format!("[method]fields.{method}");
    function!(types, "[constructor]fields", |guest| {
        guest.table.push(FieldMap::new_mutable(MAX_FIELDS_BYTES))?
    })?;
    function!(types, "[static]fields.from-list", |guest, entries: Vec<(String, Vec<u8>)>| {
        let (mut fields, hooks) = (FieldMap::new_mutable(MAX_FIELDS_BYTES), &mut guest.http.hooks);
        match entries.into_iter().try_for_each(|(name, value)| fields.append(hooks, name, value).map(drop)) {
            Ok(()) => Ok(guest.table.push(fields)?),
            Err(error) => Err(code(error)),
        }
    })?;
    function!(types, &name("get"), |guest, this: This, name: String| {
        bytes(guest.table.get(&this)?.get_all(name))
    })?;
    function!(types, &name("has"), |guest, this: This, name: String| {
        guest.table.get(&this)?.contains_key(name)
    })?;
    function!(types, &name("set"), |guest, this: This, name: String, values: Vec<Vec<u8>>| {
        guest.table.get_mut(&this)?.set(&mut guest.http.hooks, name, values).map_err(code)
    })?;
    function!(types, &name("append"), |guest, this: This, name: String, value: Vec<u8>| {
        guest.table.get_mut(&this)?.append(&mut guest.http.hooks, name, value).map(drop).map_err(code)
    })?;
    function!(types, &name("delete"), |guest, this: This, name: String| {
        guest.table.get_mut(&this)?.remove_all(&mut guest.http.hooks, name).map(drop).map_err(code)
    })?;
    function!(types, &name("get-and-delete"), |guest, this: This, name: String| {
        let removed = guest.table.get_mut(&this)?.remove_all(&mut guest.http.hooks, name);
        removed.map(|values| bytes(&values)).map_err(code)
    })?;
    function!(types, &name("copy-all"), |guest, this: This| {
        let all = guest.table.get(&this)?.iter();
        all.map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect::<Vec<_>>()
    })?;
    function!(types, &name("clone"), |guest, this: This| {
        let mut copy = guest.table.get(&this)?.clone();
        copy.set_mutable(MAX_FIELDS_BYTES);
        guest.table.push(copy)?
    })
}

fn bytes<'a>(values: impl IntoIterator<Item = &'a HeaderValue>) -> Vec<Vec<u8>> {
    let values = values.into_iter();
    values.map(|value| value.as_bytes().to_vec()).collect()
}

fn code(error: FieldMapError) -> HeaderError {
    match error {
        FieldMapError::Forbidden => HeaderError::Forbidden,
        FieldMapError::Immutable => HeaderError::Immutable,
        FieldMapError::TooManyFields | FieldMapError::TotalSizeTooBig => HeaderError::SizeExceeded,
        _ => HeaderError::InvalidSyntax,
    }
}
