//! Tests of the real binary, with real components. One binary, since each would link Wasmtime.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unwrap_used,
    unreachable_pub,
    reason = "a test fails by panicking"
)]

mod accounts;
mod advice;
mod agents;
mod asbestos;
mod audit;
mod bad_input;
mod browser;
mod buckets;
mod calls;
mod cells;
mod cgi;
mod checkpoints;
mod children;
mod commands;
mod compile_cache;
mod confinement;
mod cors;
mod cuts;
mod data;
mod deletions;
mod demo;
mod departures;
mod diagnostics;
mod examples;
mod exits;
mod field_faults;
mod file_labels;
mod files;
mod flows;
mod frameworks;
mod fuzz_seeds;
mod identity;
mod init;
mod integrity;
mod internal;
mod interruptions;
mod jwt;
mod keep_alive;
mod labels;
mod laminar;
mod languages;
mod libraries;
mod library;
mod limits;
mod live;
mod logins;
mod logs;
mod mailboxes;
mod manual;
mod many_apps;
mod migrations;
mod one_way;
mod operations;
mod overload;
mod owners;
mod paired;
mod parking;
mod peers;
mod policies;
mod postgres;
mod privileges;
mod reload;
mod restarts;
mod reuse;
mod routes;
mod run;
mod schedules;
mod seals;
mod secrets;
mod service;
mod several_hosts;
mod sockets;
mod spin;
mod sql;
mod support;
mod tenants;
mod terminal;
mod tls;
mod values;
mod wasi_0_3;
