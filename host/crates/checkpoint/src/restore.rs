//! Putting a snapshot into an instance that has just been made.

use wasmtime::component::Instance;
use wasmtime::error::Context;
use wasmtime::{Result, Store, ensure};

use crate::component::Accessor;
use crate::delta::Span;
use crate::handles::Handles;
use crate::{InstrumentedComponent, Snapshot};

const MISMATCH: &str = "the checkpoint is not of this component";

impl<T: Send> InstrumentedComponent<T> {
    /// `instance` comes straight from [`InstrumentedComponent::instantiate`], and is unusable if this fails.
    /// Returns the size of its handle table.
    pub fn restore(
        &self,
        store: &mut Store<T>,
        instance: Instance,
        snapshot: &Snapshot,
    ) -> Result<u32> {
        let Snapshot {
            memories,
            globals,
            handles,
        } = snapshot;
        ensure!(
            memories.len() == self.memories.len() && globals.len() == self.globals.len(),
            MISMATCH
        );
        let mut accessor = Accessor::new(store, instance);

        let globals = globals
            .iter()
            .zip(&self.globals)
            .map(|(change, base)| change ^ base);
        let halves = globals.flat_map(|value| [value as u32, (value >> 32) as u32]);
        let words: Vec<_> = halves.chain(handles.free.iter().copied()).collect();
        let mut overwritten = size_of_val(words.as_slice());
        let mut changes = Vec::with_capacity(memories.len());
        for (memory, delta) in self.memories.iter().zip(memories) {
            let growth = delta
                .wasm_pages
                .checked_sub(memory.initial_pages)
                .context(MISMATCH)?;
            if growth > 0 {
                let (before,): (u32,) = accessor.call(memory.grow, (growth,))?;
                ensure!(before != u32::MAX, "there is no memory for the checkpoint");
            }
            changes.push(
                delta
                    .spans(&memory.base, std::mem::take(&mut overwritten))
                    .context(MISMATCH)?,
            );
        }
        self.put_handles(&mut accessor, handles)?;

        // Each call says where the next one's bytes are to land.
        let mut writes = (self.memories.iter().zip(&changes))
            .flat_map(|(memory, spans)| {
                memory
                    .preset
                    .iter()
                    .chain(spans)
                    .map(|span| (memory.write, span))
            })
            .peekable();
        let address_of = |next: Option<&(_, &Span)>| next.map_or(0, |(_, span)| span.at as u32);
        accessor.call::<_, ()>(self.load, (words.as_slice(), address_of(writes.peek())))?;
        while let Some((write, span)) = writes.next() {
            accessor.call::<_, ()>(write, (span.bytes.as_slice(), address_of(writes.peek())))?;
        }
        Ok(handles.size())
    }

    /// An empty table hands out indices in order, so fillers hold the free ones until `load`.
    fn put_handles(&self, accessor: &mut Accessor<'_, T>, handles: &Handles) -> Result<()> {
        let mut later = handles.live.iter().map(|live| live.index);
        let mut fillers_after = |index: u32| {
            let next = later.next().unwrap_or(handles.size() + 1);
            next.checked_sub(index + 1).context(MISMATCH)
        };
        match fillers_after(0)? {
            0 => {}
            count => accessor.call(self.fill, (count,))?,
        }
        for live in &handles.live {
            let imported = self.resources.get(live.resource).context(MISMATCH)?;
            let put = accessor.function(imported.put)?;
            let index = (imported.handle_type.put)(
                accessor.store,
                put,
                live.host_index,
                fillers_after(live.index)?,
            )?;
            ensure!(index == live.index, "a handle did not get its index back");
        }
        Ok(())
    }
}
