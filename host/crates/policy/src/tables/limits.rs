//! A domain's `limits`.

use std::time::Duration;

use crate::description;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory: usize,
    pub stack: usize,
    pub timeout: Duration,
    /// A command has no time limit unless the policy writes one.
    pub is_timeout_written: bool,
    /// How long a reply of server-sent events may stay open.
    pub stream: Duration,
    /// Bytes that the host buffers for one exchange when the guest may not set its pace.
    pub drain: usize,
    pub handles: usize,
    /// Bytes that one label may keep in one bucket.
    pub storage: u64,
    /// Children that one activation may have at a time, counting their children.
    pub children: u32,
    /// The step in which the guest's clocks move.
    pub clock: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        description::Limits::default().into()
    }
}

impl From<description::Limits> for Limits {
    fn from(table: description::Limits) -> Self {
        Self {
            memory: table.memory.map_or(128 << 20, |size| size.0) as usize,
            stack: table.stack.map_or(512 << 10, |size| size.0) as usize,
            timeout: table.timeout.map_or(Duration::from_secs(30), |time| time.0),
            is_timeout_written: table.timeout.is_some(),
            stream: table.stream.map_or(Duration::from_hours(1), |time| time.0),
            drain: table.drain.map_or(16 << 20, |size| size.0) as usize,
            handles: table.handles.map_or(1024, |count| count.0) as usize,
            storage: table.storage.map_or(1 << 30, |size| size.0),
            children: table.children.map_or(16, |count| count.0) as u32,
            clock: table.clock.map(|time| time.0),
        }
    }
}
