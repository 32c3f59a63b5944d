//! What several crates need from the system: private files, proxies, threads, TLS settings and Unicode.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod private_file;
pub mod proxy;
pub mod threads;
pub mod tls;
pub mod unseen;
