//! Mistakes that the compiler refuses.

mod files;
mod network;
mod objects;
