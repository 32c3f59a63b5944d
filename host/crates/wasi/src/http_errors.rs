//! Each error that the host makes, as `error-code` of either version of `wasi:http`. Wasmtime keeps its own
//! conversion private.

macro_rules! for_version {
    ($version:ident) => {
        pub(crate) mod $version {
            use wasmtime_wasi_http::Error as HttpError;
            use wasmtime_wasi_http::$version::bindings::http::types::{DnsErrorPayload, ErrorCode};

            pub(crate) fn code(error: &HttpError) -> ErrorCode {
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
        }
    };
}

for_version!(p2);
for_version!(p3);
