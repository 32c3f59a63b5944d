//! The format that `difc-host data export` writes: JSON Lines, with a version first and a checksum last.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::sql::{Cell, History, StoredRow};
use crate::{StoredEntry, check_key};
use base64::prelude::{BASE64_STANDARD, Engine};
use difc_error::Error;
use difc_label::Label;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Format 1 lacked the rows that migrations insert.
const FORMAT: u32 = 2;
const MAX_LINE_BYTES: u64 = 128 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    DifcArchive {
        version: u32,
    },
    /// `order` is its place among the writes to its store or database.
    Entry {
        bucket: String,
        label: Label,
        key: Bytes,
        value: Option<Bytes>,
        order: i64,
    },
    /// The shares and rows that follow are this database's.
    Database {
        name: String,
        migrations: History,
        #[serde(default = "none_passed_over")]
        passed_over: Option<Vec<String>>,
    },
    Share {
        label: Label,
        slot: i64,
        last_ids: Vec<(String, i64)>,
    },
    Row {
        label: Label,
        table: String,
        rowid: Option<i64>,
        key: Vec<Value>,
        values: Option<Vec<Value>>,
        order: i64,
    },
    Item(ItemRecord),
    /// The next part of the file before it.
    Contents {
        bytes: Bytes,
        is_last: bool,
    },
    End {
        sha256: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct ItemRecord {
    pub mount: String,
    /// Relative to the fixed part of the mount's `host`.
    pub path: Bytes,
    pub label: Label,
    pub kind: ItemKind,
    pub mode: u32,
    pub modified: jiff::Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Folder,
    File { own_label: Option<Label> },
    Link { to: Bytes },
}

/// Bytes, written as a string if they are plain text, and otherwise as base64.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "EncodedBytes", try_from = "EncodedBytes")]
pub struct Bytes(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum EncodedBytes {
    Text(String),
    Binary { base64: String },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Integer(i64),
    Text(Bytes),
    /// Written as text, since JSON has no infinity.
    Real {
        real: String,
    },
    Blob {
        blob: Bytes,
    },
}

pub struct Writer<W: Write> {
    output: BufWriter<W>,
    digest: Sha256,
}

pub struct Reader {
    input: BufReader<std::fs::File>,
    /// Where the next record starts.
    pub offset: u64,
    line: Vec<u8>,
}

impl Record {
    pub fn from_entry(entry: StoredEntry, order: i64) -> Self {
        Self::Entry {
            bucket: entry.bucket,
            label: entry.label,
            key: Bytes(entry.key),
            value: entry.value.map(Bytes),
            order,
        }
    }

    pub fn from_row(row: StoredRow, order: i64) -> Self {
        let values = |cells: Vec<_>| cells.into_iter().map(Value::from).collect();
        Self::Row {
            label: row.label,
            table: row.table,
            rowid: row.rowid,
            key: values(row.primary),
            values: row.cells.map(values),
            order,
        }
    }

    pub fn into_entry(self) -> Result<StoredEntry, Error> {
        match self {
            Self::Entry {
                bucket,
                label,
                key,
                value,
                ..
            } if !bucket.contains('\0')
                && str::from_utf8(&key.0).is_ok_and(|key| check_key(key).is_ok()) =>
            {
                Ok(StoredEntry {
                    bucket,
                    label,
                    key: key.0,
                    value: value.map(|value| value.0),
                })
            }
            _ => Err(damaged("an entry is not one that a bucket can hold")),
        }
    }

    pub fn into_row(self) -> Result<StoredRow, Error> {
        let Self::Row {
            label,
            table,
            rowid,
            key,
            values,
            ..
        } = self
        else {
            return Err(damaged("it changed while it was read"));
        };
        let cells = |values: Vec<_>| -> Result<Vec<_>, _> {
            values.into_iter().map(Cell::try_from).collect()
        };
        Ok(StoredRow {
            label,
            table,
            rowid,
            primary: cells(key)?,
            cells: values.map(cells).transpose()?,
        })
    }
}

impl<W: Write> Writer<W> {
    pub fn begin(output: W) -> Result<Self, Error> {
        let mut writer = Self {
            output: BufWriter::new(output),
            digest: Sha256::new(),
        };
        writer
            .add(&Record::DifcArchive { version: FORMAT })
            .map(|()| writer)
    }

    pub fn add(&mut self, record: &Record) -> Result<(), Error> {
        let mut line = serde_json::to_vec(record).map_err(Error::failed)?;
        self.digest.update(&line);
        line.push(b'\n');
        self.output.write_all(&line).map_err(unwritable)
    }

    pub fn end(mut self) -> Result<(), Error> {
        self.add(&Record::End {
            sha256: hex::encode(self.digest.clone().finalize()),
        })?;
        self.output.flush().map_err(unwritable)
    }
}

impl Reader {
    /// Reads the whole archive once, and refuses it unless it is whole. `advance` is called for each record.
    pub fn verify(file: std::fs::File, mut advance: impl FnMut()) -> Result<Self, Error> {
        let mut reader = Self {
            input: BufReader::new(file),
            offset: 0,
            line: Vec::new(),
        };
        reader.input.rewind().map_err(unreadable)?;
        match reader.parse_next() {
            Ok(Record::DifcArchive {
                version: 1..=FORMAT,
            }) => {}
            Ok(Record::DifcArchive { version }) => {
                return Err(Error::invalid(format!(
                    "the archive has format {version}, and this difc-host reads up to {FORMAT}; use a newer difc-host"
                )));
            }
            _ => {
                return Err(Error::invalid(
                    "that is not an archive from `difc-host data export`",
                ));
            }
        }
        let mut digest = Sha256::new();
        for number in 2.. {
            digest.update(reader.text());
            match reader
                .parse_next()
                .map_err(|cause| damaged(&format!("line {number} {cause}")))?
            {
                Record::End { sha256 } if sha256 == hex::encode(digest.clone().finalize()) => break,
                Record::End { .. } => return Err(damaged("its checksum is wrong")),
                _ => advance(),
            }
        }
        let mut rest = Vec::new();
        reader
            .input
            .by_ref()
            .take(64)
            .read_to_end(&mut rest)
            .map_err(unreadable)?;
        match rest.trim_ascii().is_empty() {
            true => Ok(reader),
            false => Err(damaged("something follows its end")),
        }
    }

    pub fn go_to(&mut self, offset: u64) -> Result<(), Error> {
        let here = self.input.stream_position().map_err(unreadable)?;
        self.offset = offset;
        match i64::try_from(i128::from(offset) - i128::from(here)) {
            // This keeps the buffer.
            Ok(distance) => self.input.seek_relative(distance),
            Err(_) => self.input.seek(SeekFrom::Start(offset)).map(drop),
        }
        .map_err(unreadable)
    }

    pub fn next_record(&mut self) -> Result<Record, Error> {
        self.parse_next()
            .map_err(|cause| damaged(&format!("a line {cause}")))
    }

    /// Reads the contents of the file whose record came last.
    pub fn contents(
        &mut self,
        mut take: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        loop {
            let Record::Contents { bytes, is_last } = self.next_record()? else {
                return Err(damaged("a file lacks its contents"));
            };
            take(&bytes.0)?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn parse_next(&mut self) -> Result<Record, String> {
        self.line.clear();
        let length = self
            .input
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut self.line)
            .map_err(|cause| format!("cannot be read: {cause}"))?;
        self.offset += length as u64;
        serde_json::from_slice(self.text()).map_err(|_| match length as u64 {
            0 => "is missing, so it has been cut short".to_owned(),
            MAX_LINE_BYTES => "is longer than the limit of 128 MiB".to_owned(),
            _ => "is not a record".to_owned(),
        })
    }

    /// The last line, without the bytes that a copy through Windows may add.
    fn text(&self) -> &[u8] {
        self.line
            .strip_prefix(b"\xEF\xBB\xBF")
            .unwrap_or(&self.line)
            .trim_ascii_end()
    }
}

fn none_passed_over() -> Option<Vec<String>> {
    Some(Vec::new())
}

pub fn damaged(how: &str) -> Error {
    Error::invalid(format!("the archive is damaged: {how}"))
}

fn unreadable(cause: io::Error) -> Error {
    Error::failed(format!("cannot read the archive: {cause}"))
}

fn unwritable(cause: io::Error) -> Error {
    Error::failed(format!("cannot write the archive: {cause}"))
}

impl Bytes {
    pub fn path(&self) -> PathBuf {
        OsString::from_vec(self.0.clone()).into()
    }
}

impl From<PathBuf> for Bytes {
    fn from(path: PathBuf) -> Self {
        Self(path.into_os_string().into_vec())
    }
}

impl From<Bytes> for EncodedBytes {
    fn from(Bytes(bytes): Bytes) -> Self {
        let is_plain =
            |text: &&str| !text.contains(|c: char| c.is_control() && !"\t\r\n".contains(c));
        match str::from_utf8(&bytes).ok().filter(is_plain) {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Binary {
                base64: BASE64_STANDARD.encode(bytes),
            },
        }
    }
}

impl TryFrom<EncodedBytes> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(encoded: EncodedBytes) -> Result<Self, Self::Error> {
        match encoded {
            EncodedBytes::Text(text) => Ok(Self(text.into())),
            EncodedBytes::Binary { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Integer(integer) => Self::Integer(integer),
            Cell::Real(real) => Self::Real {
                real: format!("{real:?}"),
            },
            Cell::Text(bytes) => Self::Text(Bytes(bytes)),
            Cell::Blob(bytes) => Self::Blob { blob: Bytes(bytes) },
        }
    }
}

impl TryFrom<Value> for Cell {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        Ok(match value {
            Value::Null => Self::Null,
            Value::Integer(integer) => Self::Integer(integer),
            Value::Real { real } => Self::Real(
                real.parse()
                    .map_err(|_| damaged("a real number is not one"))?,
            ),
            Value::Text(bytes) => Self::Text(bytes.0),
            Value::Blob { blob } => Self::Blob(blob.0),
        })
    }
}
