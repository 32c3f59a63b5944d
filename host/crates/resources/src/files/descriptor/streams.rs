//! Streams of an open file, which are closed while the guest's label may not use them (rule 5).

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::{Effect, Guarded, LabelTracker, Object, Permit, Read};
use difc_monitor::{SafeOnRelabel, Unlock, Write};
use difc_policy::Mount;
use rustix::io::Errno;

use super::{Descriptor, contents, reported_if_full};
use crate::files::Disk;
use crate::files::disk::Job;
use crate::files::quota::{self, Quota};
use crate::streams::{Sink, Source, StreamError};

/// What it has read ahead is behind the label too.
pub struct FileReader {
    guarded: Guarded<Reading, Mount>,
    tracker: LabelTracker,
}

/// A write that it has accepted lands, or a trap after a rise could decide whether it does.
pub struct FileWriter {
    guarded: Guarded<Writing, Mount>,
    tracker: LabelTracker,
    last_write: Option<Job<()>>,
    has_failed: bool,
    has_reported_cut: bool,
}

struct Reading {
    file: Arc<File>,
    disk: Disk,
    /// None once the stream has ended.
    offset: Option<u64>,
    chunk: Bytes,
    next_chunk: Option<Job<Vec<u8>>>,
}

struct Writing {
    file: Arc<File>,
    disk: Disk,
    quota: Option<Quota>,
    /// None to append.
    offset: Option<u64>,
}

impl Descriptor {
    pub fn reader(&self, offset: u64) -> io::Result<FileReader> {
        let (file, disk, _) = self.unlock_for_stream::<Read>()?;
        let reading = Reading {
            file,
            disk,
            offset: Some(offset),
            chunk: Bytes::new(),
            next_chunk: None,
        };
        Ok(FileReader {
            guarded: self.object().clone().guard(reading),
            tracker: self.tracker.clone(),
        })
    }

    /// With no offset, it appends.
    pub fn writer(&self, offset: Option<u64>) -> io::Result<FileWriter> {
        let (file, disk, quota) = self.unlock_for_stream::<Write>()?;
        Ok(FileWriter {
            guarded: self.object().clone().guard(Writing {
                file,
                disk,
                quota,
                offset,
            }),
            tracker: self.tracker.clone(),
            last_write: None,
            has_failed: false,
            has_reported_cut: false,
        })
    }

    fn unlock_for_stream<E: Effect>(&self) -> io::Result<(Arc<File>, Disk, Option<Quota>)> {
        if self.is_folder() {
            return Err(Errno::ISDIR.into());
        }
        let unlocked = self.unlock::<E>()?;
        let quota = E::WRITES.then(|| unlocked.quota()).flatten();
        Ok((unlocked.file()?.clone(), unlocked.inner.disk.clone(), quota))
    }
}

impl Source for FileReader {
    fn poll_ready(&mut self, context: &mut Context<'_>, wanted: usize) -> Poll<()> {
        if let Some(reading) = self.guarded.unlock_as_is::<Read>(&self.tracker) {
            reading.fetch(wanted);
            return Job::poll_done(&mut reading.next_chunk, context);
        }
        Poll::Ready(())
    }

    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        let reading = self.guarded.unlock_as_is::<Read>(&self.tracker);
        reading.ok_or(Errno::ACCESS)?.read(size)
    }

    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.poll_ready(context, 0)
    }
}

impl Reading {
    fn read(&mut self, size: usize) -> Result<Bytes, StreamError> {
        let offset = self.offset.ok_or(StreamError::Closed)?;
        self.fetch(size);
        match self.next_chunk.take() {
            Some(Job::Done(Ok(bytes))) if !bytes.is_empty() => {
                self.offset = Some(offset + bytes.len() as u64);
                self.chunk = bytes.into();
            }
            Some(Job::Done(ending)) => {
                self.offset = None;
                return Err(ending.map_or_else(StreamError::Failed, |_| StreamError::Closed));
            }
            unfinished => self.next_chunk = unfinished,
        }
        Ok(self.chunk.split_to(size.min(self.chunk.len())))
    }

    fn fetch(&mut self, size: usize) {
        if let (Some(offset), None, 1..) = (self.offset, &self.next_chunk, size)
            && self.chunk.is_empty()
        {
            let file = self.file.clone();
            self.next_chunk = Some(self.disk.start(move || contents::read(&file, size, offset)));
        }
    }
}

impl Sink for FileWriter {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        Job::poll_done(&mut self.last_write, context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        self.if_idle(|_| None)
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        match self.if_idle(|writing| Some(writing.start(bytes)))? {
            true => Ok(()),
            false => Err(StreamError::NotReady),
        }
    }

    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.poll_ready(context)
    }
}

impl FileWriter {
    /// Lets `start` begin a write, and returns true, unless the last write is still going.
    fn if_idle(
        &mut self,
        start: impl FnOnce(&mut Writing) -> Option<Job<()>>,
    ) -> Result<bool, StreamError> {
        let Some(writing) = self.guarded.unlock_as_is::<Write>(&self.tracker) else {
            if !std::mem::replace(&mut self.has_reported_cut, true) {
                self.tracker.now().report_cut(self.guarded.object());
            }
            return Err(StreamError::Closed);
        };
        match self.last_write.take() {
            _ if self.has_failed => Err(StreamError::Closed),
            Some(Job::Done(Err(cause))) => {
                self.has_failed = true;
                let cause = reported_if_full(&self.tracker, self.guarded.object(), cause);
                Err(StreamError::Failed(cause))
            }
            running @ Some(Job::Running(_)) => {
                self.last_write = running;
                Ok(false)
            }
            Some(Job::Done(Ok(()))) | None => {
                self.last_write = start(writing);
                Ok(true)
            }
        }
    }
}

impl Writing {
    fn start(&mut self, bytes: Bytes) -> Job<()> {
        let (file, offset) = (self.file.clone(), self.offset);
        self.offset = offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        let quota = self.quota.clone();
        self.disk.start(move || {
            let end = |length| offset.unwrap_or(length).saturating_add(bytes.len() as u64);
            quota::grow(quota.as_ref(), &file, end, || match offset {
                Some(offset) => file.write_all_at(&bytes, offset),
                None => contents::append(&file, &bytes),
            })
        })
    }
}

/// It starts a read, and gives out bytes, only while it is unlocked.
impl SafeOnRelabel for Reading {}

/// It starts a write only while it is unlocked, and nothing that the guest does later changes that write.
impl SafeOnRelabel for Writing {}

impl<'a> Unlock<'a, Read, Mount> for &'a mut Reading {
    type Open = Self;

    fn unlock(self, _: &'a Object<Mount>, _: Permit<Read>) -> Self {
        self
    }
}

impl<'a> Unlock<'a, Write, Mount> for &'a mut Writing {
    type Open = Self;

    fn unlock(self, _: &'a Object<Mount>, _: Permit<Write>) -> Self {
        self
    }
}
