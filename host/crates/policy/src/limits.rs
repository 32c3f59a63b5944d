//! A domain's `limits`.

use std::time::Duration;

use crate::document::{Table, Value};
use crate::problem::Problem;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory: usize,
    pub timeout: Duration,
    /// A command has no time limit unless the policy writes one.
    pub is_timeout_written: bool,
    /// Bytes that the host buffers for one exchange when the guest may not set its pace.
    pub drain: usize,
    pub handles: usize,
    /// Bytes that one label may keep in one bucket.
    pub storage: u64,
    /// Children that one activation may have at a time, and theirs.
    pub children: u32,
    /// The step in which its clocks move.
    pub clock: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 128 << 20,
            timeout: Duration::from_secs(30),
            is_timeout_written: false,
            drain: 16 << 20,
            handles: 1024,
            storage: 1 << 30,
            children: 16,
            clock: None,
        }
    }
}

impl Limits {
    pub(crate) fn parse(table: &Table<'_>) -> Result<Self, Problem> {
        table.only(&[
            "memory", "timeout", "drain", "handles", "storage", "children", "clock",
        ])?;
        let size = |key, range, default| {
            let size = table.optional(key, |size| size.size(range));
            size.map(|size| size.unwrap_or(default))
        };
        let count = |key, range, default| {
            let count = table.optional(key, |count| count.number(range));
            count.map(|count| count.unwrap_or(default))
        };
        let timeout = table.optional("timeout", Value::duration)?;
        let usual = Self::default();
        Ok(Self {
            memory: size("memory", 1 << 16..=1 << 32, usual.memory as u64)? as usize,
            timeout: timeout.unwrap_or(usual.timeout),
            is_timeout_written: timeout.is_some(),
            drain: size("drain", 0..=1 << 32, usual.drain as u64)? as usize,
            handles: count("handles", 16..=1_000_000, usual.handles as u64)? as usize,
            storage: size("storage", 0..=1 << 50, usual.storage)?,
            children: count("children", 0..=10_000, usual.children.into())? as u32,
            clock: table.optional("clock", Value::duration)?,
        })
    }
}
