//! The store against naive models.

mod buckets;
mod search;
