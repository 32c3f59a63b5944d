//! What guests print, kept by label in a file of this machine's, for `difc-host logs`.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use difc_label::TagSet;
use difc_monitor::{Erasures, KeepOutput, Permit};
use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, params};

use crate::schema::{self, Format};
use crate::visibility::parse_tags;
use crate::{Result, StoreError};

const LINES_PER_LABEL: usize = 1000;
/// Public lines have this many again, so that no secret guest can push them out.
const LINES_PER_DOMAIN: usize = 10_000;
const MAX_LINE_BYTES: usize = 2 << 10;
const MAX_TAGS: usize = 32;
const WRITE_AFTER: Duration = Duration::from_millis(200);

const FORMAT: Format = Format {
    what: "file of output",
    application: 0x6469_666f,
    page_bytes: 4096,
    steps: &["
        CREATE TABLE lines (
            id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, domain TEXT NOT NULL,
            is_public INTEGER NOT NULL, secrecy TEXT NOT NULL, text BLOB NOT NULL
        );
        CREATE INDEX of_label ON lines (secrecy, domain);
        CREATE INDEX of_domain ON lines (domain, is_public);
    "],
};

pub struct OutputLog {
    path: PathBuf,
    erasures: Arc<Erasures>,
    /// By domain, and by whether the lines are public. While it has any, a thread is about to write them.
    waiting: Mutex<HashMap<(String, bool), Waiting>>,
    /// Opened for the first line.
    file: Mutex<Option<Connection>>,
}

#[derive(Default)]
struct Waiting {
    count: usize,
    by_label: HashMap<TagSet, VecDeque<Unwritten>>,
}

struct Unwritten {
    at: Timestamp,
    permit: Arc<Permit<KeepOutput>>,
    text: Vec<u8>,
}

pub struct OutputLine {
    /// A later line has a larger one.
    pub id: i64,
    pub at: Timestamp,
    pub domain: String,
    pub secrecy: TagSet,
    pub text: String,
}

impl OutputLog {
    pub fn new(path: PathBuf, erasures: Arc<Erasures>) -> Arc<Self> {
        Arc::new(Self {
            path,
            erasures,
            waiting: Mutex::default(),
            file: Mutex::default(),
        })
    }

    /// Never waits for the disk.
    pub fn keep(self: &Arc<Self>, permit: &Arc<Permit<KeepOutput>>, domain: &str, line: &[u8]) {
        let secrecy = permit.label().secrecy();
        if secrecy.len() > MAX_TAGS {
            return;
        }
        let mut all = self.waiting.lock();
        if all.is_empty() {
            let log = self.clone();
            let _ = difc_system::threads::spawn("output", move || {
                std::thread::sleep(WRITE_AFTER);
                log.flush();
            });
        }
        let own = all
            .entry((domain.to_owned(), secrecy.is_empty()))
            .or_default();
        if own.count >= LINES_PER_DOMAIN {
            return;
        }
        let lines = own.by_label.entry(secrecy.clone()).or_default();
        let text = line.get(..MAX_LINE_BYTES).unwrap_or(line).to_vec();
        lines.push_back(Unwritten {
            at: Timestamp::now(),
            permit: permit.clone(),
            text,
        });
        match lines.len() > LINES_PER_LABEL {
            true => drop(lines.pop_front()),
            false => own.count += 1,
        }
    }

    /// Blocks. Lines that cannot be written are lost, since no guest may wait for them.
    pub fn flush(&self) {
        let mut file = self.file.lock();
        let waiting = std::mem::take(&mut *self.waiting.lock());
        if waiting.is_empty() || !difc_system::disk_room::has_room_beside(&self.path) {
            return;
        }
        if file.is_none() {
            *file = schema::open_for_writing(&self.path, &FORMAT).ok();
        }
        let _ = file.as_mut().map(|file| self.write(file, &waiting));
    }

    /// Blocks. Call it once the host has heard of the erasure, so that no such line is written later.
    pub fn erase(&self, tags: &TagSet) -> Result<()> {
        let _no_write_under_way = self.file.lock();
        Self::erase_in(&self.path, tags)
    }

    /// Blocks. A line at `user:*` may quote any member's data, so it goes too.
    pub fn erase_in(path: &Path, tags: &TagSet) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let mut file = schema::open_for_writing(path, &FORMAT)?;
        let mut select = file.prepare("SELECT DISTINCT secrecy FROM lines")?;
        let labels: Vec<String> = select
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        drop(select);
        let transaction = file.transaction()?;
        for label in labels {
            if tags.is_everything() || !parse_tags(&label)?.intersection(tags).is_empty() {
                transaction.execute("DELETE FROM lines WHERE secrecy = ?1", [label])?;
            }
        }
        transaction.commit()?;
        schema::empty_log(path)
    }

    /// Blocks. The lines of every label that follow the one with the id `after`, oldest first.
    pub fn read(path: &Path, domain: Option<&str>, after: i64) -> Result<Vec<OutputLine>> {
        if !path.exists() {
            return Ok(Vec::new());
        }
        let file = schema::open_for_writing(path, &FORMAT)?;
        let mut select = file.prepare(
            "SELECT id, at, domain, secrecy, text FROM lines WHERE id > ?1 AND domain = coalesce(?2, domain) ORDER BY id",
        )?;
        let line = |row: &rusqlite::Row<'_>| {
            Ok(OutputLine {
                id: row.get(0)?,
                at: Timestamp::from_microsecond(row.get(1)?).map_err(StoreError::unavailable)?,
                domain: row.get(2)?,
                secrecy: parse_tags(&row.get::<_, String>(3)?)?,
                text: String::from_utf8_lossy(&row.get::<_, Vec<u8>>(4)?).into_owned(),
            })
        };
        select
            .query_and_then(params![after, domain], line)?
            .collect()
    }

    fn write(
        &self,
        file: &mut Connection,
        waiting: &HashMap<(String, bool), Waiting>,
    ) -> Result<()> {
        let transaction =
            file.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        for ((domain, is_public), own) in waiting {
            let labels = own
                .by_label
                .iter()
                .map(|(secrecy, lines)| (secrecy.to_string(), lines));
            let labels: Vec<_> = labels
                .filter(|(secrecy, _)| secrecy.len() <= MAX_LINE_BYTES)
                .collect();
            let mut lines: Vec<_> = (labels.iter())
                .flat_map(|(secrecy, lines)| lines.iter().map(move |line| (secrecy, line)))
                .filter(|(_, line)| {
                    !self
                        .erasures
                        .forbid(line.permit.label(), line.permit.since())
                })
                .collect();
            lines.sort_by_key(|(_, line)| line.at);
            let mut insert = transaction
                .prepare_cached("INSERT INTO lines VALUES (NULL, ?1, ?2, ?3, ?4, ?5)")?;
            for (secrecy, line) in lines {
                insert.execute(params![
                    line.at.as_microsecond(),
                    domain,
                    is_public,
                    secrecy,
                    line.text
                ])?;
            }
            let keep_last = |column: &str, value: &dyn rusqlite::ToSql, count: usize| {
                let rows = format!("lines WHERE domain = ?1 AND {column} = ?2");
                let sql = format!(
                    "DELETE FROM {rows} AND id <= (SELECT id FROM {rows} ORDER BY id DESC LIMIT 1 OFFSET {count})"
                );
                transaction
                    .prepare_cached(&sql)?
                    .execute(params![domain, value])
            };
            for (secrecy, _) in &labels {
                keep_last("secrecy", secrecy, LINES_PER_LABEL)?;
            }
            keep_last("is_public", is_public, LINES_PER_DOMAIN)?;
        }
        Ok(transaction.commit()?)
    }
}
