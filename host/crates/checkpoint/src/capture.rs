//! Taking a snapshot of an instance that is between activations.

use std::sync::atomic::Ordering::Relaxed;

use wasmtime::component::Instance;
use wasmtime::{Result, Store, bail, ensure};

use crate::component::Accessor;
use crate::delta::Delta;
use crate::handles::{Handles, LiveHandle};
use crate::image::WASM_PAGE_BYTES;
use crate::{InstrumentedComponent, Snapshot};

pub enum CaptureError {
    /// The instance is as it was, and can run on.
    Declined(wasmtime::Error),
    /// The instance is spoilt, and there is no snapshot.
    Lost(wasmtime::Error),
}

impl<T: Send> InstrumentedComponent<T> {
    /// Spends the instance: its handles move into the snapshot. `most_handles` is at least the
    /// most that it has ever held at once.
    pub fn capture(
        &self,
        store: &mut Store<T>,
        instance: Instance,
        most_handles: u32,
    ) -> Result<Snapshot, CaptureError> {
        let mut accessor = Accessor::new(store, instance);
        let memories = self
            .read_memories(&mut accessor, most_handles)
            .map_err(CaptureError::Declined)?;
        let (globals, handles) = self
            .take_rest(&mut accessor, most_handles)
            .map_err(CaptureError::Lost)?;
        Ok(Snapshot {
            memories,
            globals,
            handles,
        })
    }

    fn read_memories(
        &self,
        accessor: &mut Accessor<'_, T>,
        most_handles: u32,
    ) -> Result<Vec<Delta>> {
        let mut deltas = Vec::with_capacity(self.memories.len());
        for memory in &self.memories {
            let bytes = memory.view(accessor)?;
            let maybe_written = self.page_map.maybe_written(bytes);
            deltas.push(Delta::between(
                &memory.base,
                bytes,
                maybe_written.into_iter(),
            ));
        }
        let scratch = deltas
            .first()
            .map_or(0, |delta| delta.wasm_pages as usize * WASM_PAGE_BYTES);
        let needed = 8 + 8 * self.globals.len() + 4 * most_handles as usize;
        ensure!(
            needed <= scratch,
            "it has too many handles or globals for the size of its memory"
        );
        Ok(deltas)
    }

    fn take_rest(
        &self,
        accessor: &mut Accessor<'_, T>,
        most_handles: u32,
    ) -> Result<(Vec<u64>, Handles)> {
        let (mut globals, free) = accessor.dump(self.dump, self.globals.len(), most_handles)?;
        globals
            .iter_mut()
            .zip(&self.globals)
            .for_each(|(value, base)| *value ^= base);
        let mut sorted = free.clone();
        sorted.sort_unstable();
        let held = (1..=most_handles).filter(|index| sorted.binary_search(index).is_err());
        let live = held
            .map(|index| self.take(accessor, index))
            .collect::<Result<_>>()?;
        let mut handles = Handles { live, free };
        handles.trim();
        Ok((globals, handles))
    }

    /// Nothing tells a handle's type, so each is tried.
    fn take(&self, accessor: &mut Accessor<'_, T>, index: u32) -> Result<LiveHandle> {
        let hint = self.hints.get(index as usize);
        let hinted = hint.map(|hint| hint.load(Relaxed));
        for resource in hinted.into_iter().chain(0..self.resources.len()) {
            let Some(imported) = self.resources.get(resource) else {
                break;
            };
            let take = accessor.function(imported.take)?;
            if let Ok(host_index) = (imported.handle_type.take)(accessor.store, take, index) {
                hint.inspect(|hint| hint.store(resource, Relaxed));
                return Ok(LiveHandle {
                    index,
                    resource,
                    host_index,
                });
            }
        }
        bail!("it holds a handle of an unknown type")
    }
}
