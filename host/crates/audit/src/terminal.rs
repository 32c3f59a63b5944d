//! The terminal, which is an exit. Writing to it never blocks a request.
//!
//! The host's own warnings and notices go to the `tracing` subscriber instead, if there is one.
//! Nothing else does, since a subscriber is not an exit that the policy names.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use difc_error::Error;
use difc_label::TagSet;
use difc_monitor::{Permit, Print};
use parking_lot::{Condvar, Mutex};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::advice::Adviser;
use crate::record::{Kind, Record};

/// What one domain, or the host, may have waiting for a slow terminal.
const MAX_WAITING_BYTES: usize = 1 << 20;
/// Lines for one kind of denial that differ only in text that a guest or a client chose.
const MAX_VARIATIONS: usize = 20;
/// A denial is explained once, but a failure that goes on is news again.
const FAILURE_REPEATS_AFTER: Duration = Duration::from_mins(1);
/// No domain has this name.
const HOST: &str = "";
const WARNING_PREFIX: &str = "warning: ";

#[derive(Clone)]
pub struct Terminal(Arc<Shared>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

struct Shared {
    stdout: Arc<Queue>,
    stderr: Arc<Queue>,
    announced: Mutex<HashMap<Record, Announced>>,
    has_access_log: AtomicBool,
}

struct Announced {
    since: Instant,
    variations: Vec<Option<u64>>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    lines: VecDeque<Queued>,
    backlogs: HashMap<String, Backlog>,
    closed: bool,
}

struct Queued {
    source: String,
    line: String,
    content: Content,
}

enum Content {
    /// A line that only the terminal may show, such as a guest's output.
    Text,
    /// The line explains this record, for a terminal that accepts these tags. The thread that writes
    /// the line tries the record's edit first, and words it again.
    Record(Box<(Record, TagSet)>),
    Notice,
    Warning,
}

#[derive(Default)]
struct Backlog {
    /// Includes the line that is being written.
    bytes: usize,
    overflowed: bool,
}

impl Terminal {
    /// The `tracing` subscriber is the one that the calling thread has now.
    pub fn start(
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            stdout: Queue::start(stdout)?,
            stderr: Queue::start(stderr)?,
            announced: Mutex::default(),
            has_access_log: false.into(),
        })))
    }

    /// A notice from the host. It must hold nothing that a guest chose.
    pub fn say(&self, line: &str) {
        (self.0.stderr).push(HOST, format!("{line}\n"), Content::Notice);
    }

    /// As `say`, for a warning.
    pub fn warn(&self, line: &str) {
        (self.0.stderr).push(HOST, format!("{WARNING_PREFIX}{line}\n"), Content::Warning);
    }

    /// While there is an access log, stdout has nothing else.
    pub fn set_has_access_log(&self, has_one: bool) {
        self.0.has_access_log.store(has_one, Relaxed);
    }

    /// Shows a line of the access log, on stdout.
    pub fn log_access(&self, line: &str) {
        self.0
            .stdout
            .push("the access log", format!("{line}\n"), Content::Text);
    }

    /// A new policy's denials are news again.
    pub fn forget_announced(&self) {
        self.0.announced.lock().clear();
    }

    /// Shows one line of a guest's output, marked so that it cannot pass for the host's.
    pub fn print(&self, _: &Permit<Print>, domain: &str, stream: Stream, line: &[u8]) {
        let line = String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line));
        let queue = match stream {
            Stream::Stdout if !self.0.has_access_log.load(Relaxed) => &self.0.stdout,
            _ => &self.0.stderr,
        };
        queue.push(
            domain,
            format!("[{domain}] {}\n", printable(&line)),
            Content::Text,
        );
    }

    /// Explains a record, unless one of its kind has been explained.
    pub(crate) fn announce(&self, record: &Record, accepts: &TagSet) {
        let fresh = || Announced {
            since: Instant::now(),
            variations: Vec::new(),
        };
        let mut announced = self.0.announced.lock();
        let earlier = announced.entry(record.outline()).or_insert_with(fresh);
        if record.kind == Kind::Failure && earlier.since.elapsed() > FAILURE_REPEATS_AFTER {
            *earlier = fresh();
        }
        let variation = record.variation(accepts);
        let is_new = !earlier.variations.contains(&variation);
        if is_new && earlier.variations.len() < MAX_VARIATIONS {
            earlier.variations.push(variation);
            let content = Content::Record(Box::new((record.clone(), accepts.clone())));
            self.0.stderr.push(HOST, record.explain(accepts), content);
        }
    }

    pub fn flush(&self) {
        let deadline = Instant::now() + Duration::from_secs(1);
        for queue in [&self.0.stderr, &self.0.stdout] {
            let is_busy = |waiting: &mut Waiting| !waiting.backlogs.is_empty();
            (queue.changed).wait_while_until(&mut queue.state.lock(), is_busy, deadline);
        }
    }
}

/// Prints for the `difc-host` command, which has no subscriber. Blocks, so no request may call it.
pub fn say_now(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes a guest's bytes as they are, for the one that the operator runs. Blocks.
pub fn pass_on(_: &Permit<Print>, stream: Stream, mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        let written = match stream {
            Stream::Stdout => rustix::io::write(std::io::stdout(), bytes),
            Stream::Stderr => rustix::io::write(std::io::stderr(), bytes),
        };
        match written.map_err(std::io::Error::from) {
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            Err(cause) if should_retry(&cause) => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// Another process may have left a standard stream non-blocking. This then waits a moment.
pub fn should_retry(cause: &std::io::Error) -> bool {
    let would_block = cause.kind() == std::io::ErrorKind::WouldBlock;
    if would_block {
        std::thread::sleep(Duration::from_millis(1));
    }
    would_block || cause.kind() == std::io::ErrorKind::Interrupted
}

/// Escapes what could move the cursor, start a line or reorder one.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unsafe(c) {
            true => escaped.extend(c.escape_default()),
            false => escaped.push(c),
        }
    }
    escaped.into()
}

impl Queue {
    fn start(mut sink: impl Write + Send + 'static) -> Result<Arc<Self>, Error> {
        let queue = Arc::new(Self::default());
        let (reader, subscriber) = (queue.clone(), dispatcher::get_default(Dispatch::clone));
        difc_system::threads::spawn("terminal", move || {
            let (mut adviser, is_traced) = (Adviser::default(), !subscriber.is::<NoSubscriber>());
            let _subscribed = is_traced.then(|| dispatcher::set_default(&subscriber));
            while let Some(Queued {
                source,
                line,
                content,
            }) = reader.next()
            {
                match content {
                    Content::Notice if is_traced => {
                        tracing::info!(target: "difc_host", "{}", line.trim_end());
                    }
                    Content::Warning if is_traced => {
                        let message = line.trim_start_matches(WARNING_PREFIX).trim_end();
                        tracing::warn!(target: "difc_host", "{message}");
                    }
                    Content::Record(boxed) => {
                        let (record, accepts) = *boxed;
                        let advised = record.settled(&mut adviser).explain(&accepts) + "\n";
                        let _ = sink.write_all(advised.as_bytes());
                    }
                    _ => drop(sink.write_all(line.as_bytes())),
                }
                reader.written(&source, line.len());
            }
        })?;
        Ok(queue)
    }

    fn push(&self, source: &str, mut line: String, mut content: Content) {
        let mut waiting = self.state.lock();
        let backlog = waiting.backlogs.entry(source.to_owned()).or_default();
        // Once a source overflows it stays silent until its backlog is gone, so one line says so.
        if backlog.overflowed {
            return;
        }
        if backlog.bytes > MAX_WAITING_BYTES {
            backlog.overflowed = true;
            content = Content::Text;
            line =
                format!("warning: the terminal is too slow, so lines of [{source}] are dropped\n");
        }
        backlog.bytes += line.len();
        let source = source.to_owned();
        waiting.lines.push_back(Queued {
            source,
            line,
            content,
        });
        self.changed.notify_all();
    }

    fn next(&self) -> Option<Queued> {
        let mut waiting = self.state.lock();
        (self.changed).wait_while(&mut waiting, |w| w.lines.is_empty() && !w.closed);
        waiting.lines.pop_front()
    }

    fn written(&self, source: &str, length: usize) {
        let mut waiting = self.state.lock();
        if let Some(backlog) = waiting.backlogs.get_mut(source) {
            backlog.bytes -= length;
            if backlog.bytes == 0 {
                waiting.backlogs.remove(source);
                self.changed.notify_all();
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        for queue in [&self.stdout, &self.stderr] {
            queue.state.lock().closed = true;
            queue.changed.notify_all();
        }
    }
}
