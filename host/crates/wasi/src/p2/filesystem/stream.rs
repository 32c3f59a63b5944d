//! Streams of an open file, which are closed while the guest's label may not use them (rule 5).

use bytes::Bytes;
use difc_monitor::{Activity, LabelTracker, Object};
use difc_policy::Mount;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use crate::p2::io::failure;
use crate::p2::io::within_permit;

/// A write waits in the host's memory until it lands.
const MAX_WRITE_BYTES: usize = 64 << 10;

pub(super) struct Reader {
    inner: DynInputStream,
    tracker: LabelTracker,
    mount: Object<Mount>,
}

pub(super) struct Writer {
    /// None only while it is dropped.
    inner: Option<DynOutputStream>,
    tracker: LabelTracker,
    mount: Object<Mount>,
    may_block: bool,
    is_explained: bool,
}

impl Reader {
    pub(super) fn boxed(
        inner: DynInputStream,
        tracker: LabelTracker,
        mount: Object<Mount>,
    ) -> DynInputStream {
        Box::new(Self {
            inner,
            tracker,
            mount,
        })
    }

    fn open(&mut self) -> StreamResult<&mut DynInputStream> {
        match self.tracker.now().may_observe(&self.mount) {
            true => Ok(&mut self.inner),
            false => Err(failure(rustix::io::Errno::ACCESS)),
        }
    }
}

impl Writer {
    pub(super) fn boxed(
        inner: DynOutputStream,
        tracker: LabelTracker,
        mount: Object<Mount>,
        may_block: bool,
    ) -> DynOutputStream {
        Box::new(Self {
            inner: Some(inner),
            tracker,
            mount,
            may_block,
            is_explained: false,
        })
    }

    fn open(&mut self) -> StreamResult<&mut DynOutputStream> {
        let subject = self.tracker.now();
        if subject.may_influence(&self.mount) {
            self.tracker.note(Activity::Write);
            return self.inner.as_mut().ok_or(StreamError::Closed);
        }
        if !std::mem::replace(&mut self.is_explained, true) {
            subject.report_cut(&self.mount);
        }
        Err(StreamError::Closed)
    }
}

#[async_trait::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        if let Ok(inner) = self.open() {
            inner.ready().await;
        }
    }
}

#[async_trait::async_trait]
impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.open()?.read(size)
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.open()?.blocking_read(size).await
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {
        if let Some(inner) = &mut self.inner {
            inner.ready().await;
        }
    }
}

#[async_trait::async_trait]
impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        within_permit(&bytes, MAX_WRITE_BYTES)?;
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.open()?.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(self.open()?.check_write()?.min(MAX_WRITE_BYTES))
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        if self.may_block {
            return self.open()?.blocking_write_and_flush(bytes).await;
        }
        // In two steps, so that the write goes on if this future is dropped.
        self.open()?;
        if let Some(inner) = &mut self.inner {
            inner.write_ready().await?;
            inner.write(bytes)?;
            inner.write_ready().await?;
        }
        Ok(())
    }

    async fn cancel(&mut self) {
        self.ready().await;
        self.inner = None;
    }
}

/// A write that was accepted lands, or a trap after a rise could decide whether it does.
impl Drop for Writer {
    fn drop(&mut self) {
        if let (Some(mut inner), Ok(runtime)) =
            (self.inner.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { inner.ready().await });
        }
    }
}
