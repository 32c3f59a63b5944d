//! A WebAssembly component host that enforces decentralized information flow control.
//!
//! The promise: code that has seen labelled data cannot pass it to anyone the policy does not
//! name, even if it is hostile and has never heard of labels.
//!
//! - Every instance, file, bucket entry and request has a [`Label`]: a set of [`Tag`]s.
//! - Data flows only to a label with at least the same tags, and leaves the host only through an
//!   exit (a client, a peer, the terminal) that accepts them all.
//! - Reading raises the reader, up to a ceiling that is fixed before it runs. A rise cuts every
//!   handle that leads down.
//! - A callee runs in an instance for its caller's label, and the caller rises with it.
//! - An instance is reused only at the label that it started with and never left.
//! - One monitor makes every decision, and each refusal names the line that would allow it.
//!
//! ```no_run
//! use difc_host::{Host, Policy, Server, Tag};
//!
//! # async fn embed() -> Result<(), Box<dyn std::error::Error>> {
//! let host = Host::start(Policy::load("policy.toml")?).await?;
//!
//! let call = host.call("plugin", "greet").label(Tag::member("tenant", "acme")?);
//! let greeting: String = call.typed(("world",)).await?;
//!
//! Server::bind(host, None).await?.run(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(all(feature = "cli", feature = "internals"))]
#[doc(hidden)]
pub mod fuzzing;

pub use difc_error::{Error, ErrorKind};
pub use difc_http::{Body, Login, Server, Service};
pub use difc_label::{InvalidTag, Label, Tag, TagSet};
pub use difc_policy::{Policy, PolicyBuilder, Table};
#[cfg(feature = "internals")]
#[doc(hidden)]
pub use difc_runtime::TestInstance;
pub use difc_runtime::{AuditEvent, AuditEvents, AuditKind, Call, Caller, Host, HostBuilder};
pub use difc_value::Value;

#[cfg(doctest)]
#[doc = include_str!("../../docs/how-to/embedding.md")]
struct EmbeddingPage;
