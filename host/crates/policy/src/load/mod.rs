//! Every way to make or change a policy. Each makes a description, and `check` does the rest.

mod builder;
mod check;
mod edit;
mod lone_component;
mod reload;
mod run;

pub use builder::{PolicyBuilder, Table};
