//! `request-options`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p3::bindings::http::types::RequestOptionsError;

use crate::Guest;
use crate::clocks::nanoseconds;
use crate::link::{function, resource};

#[derive(Default)]
pub(crate) struct Options {
    pub(super) timeouts: RequestOptions,
    /// Set in the copy that a request gives out.
    pub(super) is_immutable: bool,
}

type This = Resource<Options>;
type Timeout = fn(&mut RequestOptions) -> &mut Option<Duration>;

const TIMEOUTS: [(&str, Timeout); 3] = [
    ("connect", |own| &mut own.connect_timeout),
    ("first-byte", |own| &mut own.first_byte_timeout),
    ("between-bytes", |own| &mut own.between_bytes_timeout),
];

#[rustfmt::skip]
pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<Options>(types, "request-options")?;
    function!(types, "[constructor]request-options", |guest| guest.table.push(Options::default())?)?;
    function!(types, "[method]request-options.clone", |guest, this: This| {
        let timeouts = guest.table.get(&this)?.timeouts;
        guest.table.push(Options { timeouts, is_immutable: false })?
    })?;
    for (kind, timeout) in TIMEOUTS {
        let name = |verb| format!("[method]request-options.{verb}-{kind}-timeout");
        function!(types, &name("get"), |guest, this: This| {
            timeout(&mut guest.table.get_mut(&this)?.timeouts).map(nanoseconds)
        })?;
        function!(types, &name("set"), |guest, this: This, value: Option<u64>| {
            let own = guest.table.get_mut(&this)?;
            let set = || *timeout(&mut own.timeouts) = value.map(Duration::from_nanos);
            (!own.is_immutable).then(set).ok_or(RequestOptionsError::Immutable)
        })?;
    }
    Ok(())
}
