//! Writing a snapshot into a new component, whose instances then share it copy-on-write.

use std::future::ready;

use wasmtime::Result;
use wasmtime::error::Context;
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use crate::delta::Delta;
use crate::image::WASM_PAGE_BYTES;
use crate::instrument::StateItem;
use crate::{InstrumentedComponent, Snapshot, without_waiting};

/// Each part of a snapshot, by the number that ends the name under which Wizer asks for it.
struct WizerValues(Vec<Value>);

enum Value {
    Global(u64),
    Memory(Vec<u8>),
}

/// `original` is the component from which `instrumented` was instrumented. Returns the new one, and
/// leaves in `snapshot` what a restore of that still has to do: the handles.
pub fn preinitialize<T>(
    original: &[u8],
    instrumented: &InstrumentedComponent<T>,
    snapshot: &mut Snapshot,
) -> Result<Vec<u8>> {
    let mut globals = snapshot.globals.iter_mut().zip(&instrumented.globals);
    let mut memories = snapshot.memories.iter_mut().zip(&instrumented.memories);
    let value = |part: &StateItem| {
        if part.global.is_some() {
            let (change, base) = globals.next()?;
            return Some(Value::Global(std::mem::take(change) ^ base));
        }
        let (delta, memory) = memories.next()?;
        let mut bytes = Vec::new();
        memory
            .base
            .copy_to(&mut bytes, 0, delta.wasm_pages as usize * WASM_PAGE_BYTES);
        for span in delta.spans(&memory.base, 0)? {
            bytes
                .get_mut(span.at..span.at + span.bytes.len())?
                .copy_from_slice(&span.bytes);
        }
        *delta = Delta::none(delta.wasm_pages);
        Some(Value::Memory(bytes))
    };
    let parts = instrumented
        .layout
        .parts
        .iter()
        .map(value)
        .collect::<Option<_>>();
    let mut parts = WizerValues(parts.context("a snapshot is damaged")?);
    let mut wizer = Wizer::new();
    // It would otherwise remove a core export of its default name, which something may alias.
    wizer.keep_init_func(true);
    let (context, _) = wizer.instrument_component(original)?;
    without_waiting(wizer.snapshot_component(&context, &mut parts))
}

impl WizerValues {
    fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(
            name.trim_start_matches(char::is_alphabetic)
                .parse::<usize>()
                .ok()?,
        )
    }

    fn global(&self, name: &str) -> u64 {
        match self.get(name) {
            Some(Value::Global(bits)) => *bits,
            _ => 0,
        }
    }
}

impl ComponentInstanceState for WizerValues {
    async fn call_func_ret_list_u8(
        &mut self,
        _: &str,
        name: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        match self.get(name) {
            Some(Value::Memory(bytes)) => contents(bytes),
            _ => contents(&[]),
        }
    }

    fn call_func_ret_s32(&mut self, _: &str, name: &str) -> impl Future<Output = i32> + Send {
        ready(self.global(name) as i32)
    }

    fn call_func_ret_s64(&mut self, _: &str, name: &str) -> impl Future<Output = i64> + Send {
        ready(self.global(name) as i64)
    }

    fn call_func_ret_f32(&mut self, _: &str, name: &str) -> impl Future<Output = u32> + Send {
        ready(self.global(name) as u32)
    }

    fn call_func_ret_f64(&mut self, _: &str, name: &str) -> impl Future<Output = u64> + Send {
        ready(self.global(name))
    }
}
