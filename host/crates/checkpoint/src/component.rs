//! An instrumented component, with the base that its snapshots are differences from.

use std::sync::atomic::AtomicUsize;

use wasmtime::component::{
    ComponentExportIndex, ComponentNamedList, Func, Instance, InstancePre, Lift, Lower, WasmList,
};
use wasmtime::error::Context;
use wasmtime::{Result, Store, ensure};

use crate::accessor::export_name;
use crate::delta::{Delta, Span};
use crate::dirty::PageMap;
use crate::handles::HandleType;
use crate::image::Image;
use crate::{Snapshot, StateLayout, without_waiting};

/// Handles with a higher index get no hint of their type.
const HINTED_HANDLES: usize = 64;
/// In epochs. The accessor's loops are bounded, and must not yield.
const NO_DEADLINE: u64 = u64::MAX / 2;

pub struct InstrumentedComponent<T: 'static> {
    pub(crate) linked: InstancePre<T>,
    pub(crate) layout: StateLayout,
    pub(crate) memories: Vec<Memory>,
    pub(crate) globals: Vec<u64>,
    pub(crate) resources: Vec<ImportedResource<T>>,
    start: ComponentExportIndex,
    pub(crate) fill: ComponentExportIndex,
    pub(crate) dump: ComponentExportIndex,
    pub(crate) load: ComponentExportIndex,
    pub(crate) page_map: PageMap,
    /// The resource last found at each index, which is tried first the next time.
    pub(crate) hints: [AtomicUsize; HINTED_HANDLES],
}

pub(crate) struct Memory {
    pub(crate) base: Image,
    /// The size at instantiation.
    pub(crate) initial_pages: u32,
    /// What turns a memory just instantiated into the base.
    pub(crate) preset: Vec<Span>,
    view: ComponentExportIndex,
    pub(crate) grow: ComponentExportIndex,
    pub(crate) write: ComponentExportIndex,
}

pub(crate) struct ImportedResource<T: 'static> {
    name: String,
    pub(crate) handle_type: &'static HandleType<T>,
    pub(crate) take: ComponentExportIndex,
    pub(crate) put: ComponentExportIndex,
}

/// An instance, for calls to its accessor.
pub(crate) struct Accessor<'a, T: 'static> {
    pub(crate) store: &'a mut Store<T>,
    pub(crate) instance: Instance,
}

impl<T: Send> InstrumentedComponent<T> {
    /// Instantiates `linked` once in `store`, which is then spent. `handle_types` must cover every type
    /// of handle that a guest can get.
    pub fn new(
        linked: InstancePre<T>,
        layout: StateLayout,
        handle_types: &'static [HandleType<T>],
        mut store: Store<T>,
    ) -> Result<Self> {
        let export = |name: &str| {
            let index = linked.component().get_export_index(None, export_name(name));
            index.context("an accessor is missing")
        };
        let mut accessor = Accessor::instantiate(&linked, &mut store)?;
        let mut memories = Vec::new();
        for n in 0..layout.memories().count() {
            let view = export(&format!("view-m{n}"))?;
            let base = Image::of(accessor.view(view)?);
            memories.push(Memory {
                initial_pages: base.wasm_pages(),
                base,
                preset: Vec::new(),
                view,
                grow: export(&format!("grow-m{n}"))?,
                write: export(&format!("write-m{n}"))?,
            });
        }
        let mut resources = Vec::new();
        for (n, (_, name)) in layout.resources.iter().enumerate() {
            let (take, put) = (
                export(&format!("take-r{n}"))?,
                export(&format!("put-r{n}"))?,
            );
            let function = accessor.function(take)?;
            let handle_type = handle_types
                .iter()
                .find(|handle_type| (handle_type.fits)(accessor.store, function));
            resources.extend(handle_type.map(|handle_type| ImportedResource {
                name: name.clone(),
                handle_type,
                take,
                put,
            }));
        }
        let dump = export("dump")?;
        Ok(Self {
            globals: accessor.dump(dump, layout.globals().count(), 0)?.0,
            start: export("start")?,
            fill: export("fill")?,
            load: export("load")?,
            page_map: PageMap::open(),
            hints: [const { AtomicUsize::new(0) }; HINTED_HANDLES],
            linked,
            layout,
            memories,
            resources,
            dump,
        })
    }

    /// Instantiates the component, running none of its code. Then either start or restore it.
    pub fn instantiate(&self, store: &mut Store<T>) -> Result<Instance> {
        Accessor::instantiate(&self.linked, store).map(|accessor| accessor.instance)
    }

    /// Runs the start functions, as instantiating the original component would have.
    pub async fn start(&self, store: &mut Store<T>, instance: Instance) -> Result<()> {
        if !self.layout.starts.is_empty() {
            let start = instance.get_typed_func::<(), ()>(&mut *store, self.start)?;
            start.call_async(store, ()).await?;
        }
        Ok(())
    }

    /// Makes `snapshot` the base, so that later ones do not each repeat it. It becomes the
    /// snapshot of that base. Every restore then copies it in, so it should be small.
    pub fn rebase(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        for (memory, delta) in self.memories.iter_mut().zip(&mut snapshot.memories) {
            let spans = delta
                .spans(&memory.base, 0)
                .context("a snapshot is damaged")?;
            spans
                .iter()
                .for_each(|span| memory.base.write(span.at, &span.bytes));
            memory.preset.extend(spans);
            *delta = Delta::none(delta.wasm_pages);
        }
        for (base, change) in self.globals.iter_mut().zip(&mut snapshot.globals) {
            *base ^= std::mem::take(change);
        }
        Ok(())
    }

    /// The WIT name of the type of a snapshot's handle, by its place among them.
    pub fn handle_type(&self, snapshot: &Snapshot, place: usize) -> String {
        let resource = snapshot
            .handles
            .live
            .get(place)
            .and_then(|live| self.resources.get(live.resource));
        resource
            .map(|resource| resource.name.clone())
            .unwrap_or_default()
    }

    /// The whole of each memory, for a caller that looks inside an instance.
    #[cfg(feature = "internals")]
    pub fn inspect(
        &self,
        store: &mut Store<T>,
        instance: Instance,
        mut look: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut accessor = Accessor::new(store, instance);
        self.memories
            .iter()
            .try_for_each(|memory| accessor.view(memory.view).map(&mut look))
    }
}

impl Memory {
    pub(crate) fn view<'a, T: Send>(&self, accessor: &'a mut Accessor<'_, T>) -> Result<&'a [u8]> {
        accessor.view(self.view)
    }
}

impl<'a, T: Send> Accessor<'a, T> {
    pub(crate) fn new(store: &'a mut Store<T>, instance: Instance) -> Self {
        store.set_epoch_deadline(NO_DEADLINE);
        Self { store, instance }
    }

    pub(crate) fn function(&mut self, index: ComponentExportIndex) -> Result<Func> {
        self.instance
            .get_func(&mut *self.store, index)
            .context("an accessor is missing")
    }

    pub(crate) fn call<P, R>(&mut self, index: ComponentExportIndex, parameters: P) -> Result<R>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift + 'static,
    {
        let function = self
            .instance
            .get_typed_func::<P, R>(&mut *self.store, index)?;
        without_waiting(function.call_async(&mut *self.store, parameters))
    }

    /// The globals, and the free handles up to `highest`. Spoils memory 0 and the handle table.
    pub(crate) fn dump(
        &mut self,
        dump: ComponentExportIndex,
        globals: usize,
        highest: u32,
    ) -> Result<(Vec<u64>, Vec<u32>)> {
        let (words,): (Vec<u32>,) = self.call(dump, (highest,))?;
        let (halves, free) = words
            .split_at_checked(2 * globals)
            .context("a dump is too short")?;
        let join = |[low, high]: &[u32; 2]| u64::from(*high) << 32 | u64::from(*low);
        Ok((
            halves.as_chunks().0.iter().map(join).collect(),
            free.to_vec(),
        ))
    }

    fn instantiate(linked: &InstancePre<T>, store: &'a mut Store<T>) -> Result<Self> {
        store.set_epoch_deadline(NO_DEADLINE);
        let instance = without_waiting(linked.instantiate_async(&mut *store))?;
        Ok(Self { store, instance })
    }

    fn view(&mut self, view: ComponentExportIndex) -> Result<&[u8]> {
        // The limit guards against copies that a guest asks for, and this is no copy.
        let fuel = self.store.hostcall_fuel();
        self.store.set_hostcall_fuel(usize::MAX);
        let list = self.call::<(), (WasmList<u8>,)>(view, ());
        self.store.set_hostcall_fuel(fuel);
        let memory = list?.0.as_le_slice(&*self.store);
        ensure!(!memory.is_empty(), "its memory is the full 4 GiB");
        Ok(memory)
    }
}
