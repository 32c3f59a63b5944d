//! `error-code`. Wasmtime keeps its own conversion private.

use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi_http::Error as HttpError;
use wasmtime_wasi_http::p2::bindings::http::types::{DnsErrorPayload, ErrorCode};

use crate::Guest;

pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    types.func_wrap(
        "http-error-code",
        |store, (error,): (Resource<wasmtime::Error>,)| {
            let error = store.data().table.get(&error)?;
            // Wasmtime's streams fail with a code, and the host's with an `io::Error`.
            let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref);
            let own = wrapped.and_then(|cause| cause.downcast_ref()).map(code);
            Ok((own.or_else(|| error.downcast_ref().cloned()),))
        },
    )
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
