//! What several crates need from the system: its size, room on the disk, fair pools, private files,
//! proxies, threads, TLS settings and Unicode.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

pub mod disk_room;
pub mod fair_pool;
pub mod machine;
pub mod private_file;
pub mod proxy;
pub mod threads;
pub mod tls;
pub mod unseen;
