//! The one error of the library and the command.

use std::fmt;

/// Why the host could not start or go on, or why a call gave no result. Its text is a whole
/// message for the operator.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What kind of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The policy, a component that it names, or an argument is wrong.
    Invalid,
    /// The machine refused: a port is taken, the store is locked, the disk is full.
    Failed,
    /// The policy allows a flow that one of its own `[[assert]]` tables forbids.
    Assertion,
    /// A flow rule refused the call, or its reply.
    Denied,
    /// The guest trapped, or met a limit other than that of time.
    Trapped,
    /// The guest ran past `limits.timeout`.
    TimedOut,
    /// No instance came free in time.
    Overloaded,
}

impl Error {
    /// What kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    #[doc(hidden)]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::rendered(format!("error: {message}"))
    }

    /// An invalid input whose message already has its `error:` lines.
    #[doc(hidden)]
    pub fn rendered(message: String) -> Self {
        Self {
            kind: ErrorKind::Invalid,
            message,
        }
    }

    #[doc(hidden)]
    pub fn failed(message: impl fmt::Display) -> Self {
        Self {
            kind: ErrorKind::Failed,
            message: format!("error: {message}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
