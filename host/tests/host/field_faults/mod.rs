//! Faults that users have reported against other hosts, and that their programs have found in this
//! one. Each test shows an order of events, and any time limit in one is far from the figure that it
//! separates.

mod crowds;
mod heaps;
mod loading;
mod modules;
mod outgoing;
mod pollables;
mod proxies;
mod replies;
mod requests;
mod stacks;
