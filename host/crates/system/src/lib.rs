//! What several crates need from the operating system: private files, proxies, threads and TLS settings.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod private_file;
pub mod proxy;
pub mod threads;
pub mod tls;
