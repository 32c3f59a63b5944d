//! The pollables of streams. All of one stream's pollables share one place in the host's table.
//!
//! JavaScript's runtime asks for a new one before each read of a body, and drops none. If each
//! counted against `limits.handles`, the size of a body and of its packets would decide whether it
//! can be read.

use wasmtime::component::{HasSelf, Linker, LinkerInstance, Resource, ResourceTable, ResourceType};
use wasmtime::{Result, StoreContextMut, ensure};
use wasmtime_wasi::p2::bindings::io::poll::{self, HostPollable};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::Guest;

/// A repeat still takes a place in Wasmtime's table of the guest's handles. An instance may hold one
/// for each this many bytes of `limits.memory`.
const BYTES_PER_REPEAT: usize = 32;

#[derive(Default)]
pub(crate) struct StreamPollables {
    shared: Vec<Shared>,
    /// The handles that the guest holds beyond each stream's first.
    repeats: usize,
    most_repeats: usize,
}

struct Shared {
    stream: u32,
    pollable: u32,
    repeats: usize,
}

pub(crate) fn link_poll(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    poll::add_to_linker::<_, HasSelf<ResourceTable>>(linker, super::io::table)?;
    let pollable = ResourceType::host::<DynPollable>();
    (linker.instance(name)?).resource("pollable", pollable, |mut store, index| {
        counting_repeats(&mut store, |guest| guest.release_pollable(index))
    })
}

/// Defines `subscribe` on the stream type `name`.
pub(super) fn link_subscribe<S: Pollable>(
    streams: &mut LinkerInstance<'_, Guest>,
    name: &str,
) -> Result<()> {
    let subscribe = |mut store: StoreContextMut<'_, Guest>, (stream,): (Resource<S>,)| {
        let pollable = counting_repeats(&mut store, |guest| guest.pollable_of::<S>(stream.rep()));
        Ok((pollable?,))
    };
    streams.func_wrap(&format!("[method]{name}.subscribe"), subscribe)
}

impl Guest {
    /// Wasmtime's limit on a store's handles is higher by this many.
    pub fn repeated_pollables(&self) -> usize {
        self.pollables.repeats
    }

    pub(crate) fn pollable_of<S: Pollable>(
        &mut self,
        stream: u32,
    ) -> Result<Resource<DynPollable>> {
        let all = &mut self.pollables;
        let Some(shared) = all.shared.iter_mut().rfind(|own| own.stream == stream) else {
            let pollable = subscribe(&mut self.table, Resource::<S>::new_borrow(stream))?;
            all.shared.push(Shared {
                stream,
                pollable: pollable.rep(),
                repeats: 0,
            });
            return Ok(pollable);
        };
        let limit = self.tracker.now().domain().limits.memory / BYTES_PER_REPEAT;
        ensure!(
            all.repeats < limit,
            "it held more than {limit} pollables of its streams, \
             one for each {BYTES_PER_REPEAT} bytes of `limits.memory`"
        );
        shared.repeats += 1;
        all.repeats += 1;
        all.most_repeats = all.most_repeats.max(all.repeats);
        Ok(Resource::new_own(shared.pollable))
    }

    fn release_pollable(&mut self, pollable: u32) -> Result<()> {
        let all = &mut self.pollables;
        if let Some(at) = all.shared.iter().rposition(|own| own.pollable == pollable) {
            if let Some(shared) = all.shared.get_mut(at).filter(|own| own.repeats > 0) {
                shared.repeats -= 1;
                all.repeats -= 1;
                return Ok(());
            }
            all.shared.swap_remove(at);
        }
        HostPollable::drop(&mut self.table, Resource::new_own(pollable))
    }
}

impl StreamPollables {
    pub(crate) fn most_repeats(&self) -> usize {
        self.most_repeats
    }
}

/// Moves Wasmtime's limit by as many repeats as `change` adds or drops, so that it leaves the same
/// room for all other handles.
fn counting_repeats<T>(
    store: &mut StoreContextMut<'_, Guest>,
    change: impl FnOnce(&mut Guest) -> T,
) -> T {
    let room = (store.max_component_handles()).saturating_sub(store.data().pollables.repeats);
    let outcome = change(store.data_mut());
    store.set_max_component_handles(room.saturating_add(store.data().pollables.repeats));
    outcome
}
