//! Mistakes that the compiler refuses.

mod network;
