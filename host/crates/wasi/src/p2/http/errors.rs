//! `error-code`. Wasmtime keeps its own conversion private.

use std::io;

use wasmtime::component::{LinkerInstance, Resource};
use wasmtime::{Error, Result};
use wasmtime_wasi_http::Error as HttpError;
use wasmtime_wasi_http::p2::bindings::http::types::{DnsErrorPayload, ErrorCode};

use crate::Guest;

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    types.func_wrap("http-error-code", |store, (error,): (Resource<Error>,)| {
        Ok((code_in(store.data().table.get(&error)?),))
    })
}

/// Covers each error that the host makes.
pub(super) fn code(error: &HttpError) -> ErrorCode {
    match error {
        HttpError::ConfigurationError => ErrorCode::ConfigurationError,
        HttpError::ConnectionLimitReached => ErrorCode::ConnectionLimitReached,
        HttpError::ConnectionReadTimeout => ErrorCode::ConnectionReadTimeout,
        HttpError::ConnectionRefused => ErrorCode::ConnectionRefused,
        HttpError::ConnectionTerminated => ErrorCode::ConnectionTerminated,
        HttpError::ConnectionTimeout => ErrorCode::ConnectionTimeout,
        HttpError::DestinationNotFound => ErrorCode::DestinationNotFound,
        HttpError::DestinationUnavailable => ErrorCode::DestinationUnavailable,
        HttpError::DnsError { .. } => ErrorCode::DnsError(DnsErrorPayload {
            rcode: None,
            info_code: None,
        }),
        HttpError::HttpRequestBodySize(size) => ErrorCode::HttpRequestBodySize(*size),
        HttpError::HttpRequestDenied => ErrorCode::HttpRequestDenied,
        HttpError::HttpRequestMethodInvalid => ErrorCode::HttpRequestMethodInvalid,
        HttpError::HttpRequestUriInvalid => ErrorCode::HttpRequestUriInvalid,
        HttpError::HttpResponseBodySize(size) => ErrorCode::HttpResponseBodySize(*size),
        HttpError::HttpResponseTimeout => ErrorCode::HttpResponseTimeout,
        HttpError::InternalError(message) => ErrorCode::InternalError(message.clone()),
        HttpError::TlsCertificateError => ErrorCode::TlsCertificateError,
        HttpError::TlsProtocolError => ErrorCode::TlsProtocolError,
        _ => ErrorCode::HttpProtocolError,
    }
}

/// Wasmtime's streams fail with a code, and the host's with an `io::Error` that wraps the cause.
fn code_in(error: &Error) -> Option<ErrorCode> {
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    let own = wrapped.and_then(|cause| cause.downcast_ref()).map(code);
    own.or_else(|| error.downcast_ref().cloned())
}

#[cfg(test)]
mod tests {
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
