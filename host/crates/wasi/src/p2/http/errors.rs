//! `http-error-code`, which finds the `error-code` in a stream's failure.

use std::io;

use wasmtime::component::{LinkerInstance, Resource};
use wasmtime::{Error, Result};
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;

use crate::Guest;
pub(super) use crate::http_errors::p2::code;

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    types.func_wrap("http-error-code", |store, (error,): (Resource<Error>,)| {
        Ok((code_in(store.data().table.get(&error)?),))
    })
}

/// Wasmtime's streams fail with a code, and the host's with an `io::Error` that wraps the cause.
fn code_in(error: &Error) -> Option<ErrorCode> {
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    let own = wrapped.and_then(|cause| cause.downcast_ref()).map(code);
    own.or_else(|| error.downcast_ref().cloned())
}

#[cfg(test)]
mod tests {
    use wasmtime_wasi_http::Error as HttpError;

    use super::*;

    #[test]
    fn only_a_failure_of_an_http_stream_has_a_code() {
        let too_long = io::Error::other(HttpError::HttpResponseBodySize(Some(7)));
        assert!(matches!(
            code_in(&too_long.into()),
            Some(ErrorCode::HttpResponseBodySize(Some(7)))
        ));
        assert!(matches!(
            code_in(&ErrorCode::HttpRequestDenied.into()),
            Some(ErrorCode::HttpRequestDenied)
        ));
        assert!(code_in(&io::Error::other("a file's failure").into()).is_none());
    }
}
