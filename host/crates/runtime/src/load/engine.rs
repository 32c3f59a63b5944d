//! Wasmtime's engine: the pooling allocator, the compile cache, and the clock that interrupts guests.

use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Domain, Limits, Policy, Problem, Settings};
use difc_system::private_file;
use difc_wasi::Guest;
use parking_lot::Mutex;
use wasmtime::component::Linker;
use wasmtime::{Cache, CacheConfig, Config, Enabled, PoolingAllocationConfig};

use super::compiler::{Code, Order};
use super::function_cache::FunctionCache;
use super::progress;

/// How long a guest runs before it lets others have its thread.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// A slot is room for one memory, one GC heap and this many tables. Larger components take several.
pub(crate) const TABLES_PER_SLOT: u32 = 4;
/// A task holds a stack while it is blocked in a call.
const STACKS_PER_SLOT: u32 = 4;
/// What the host's own code may need of a guest's stack.
const HOST_STACK_BYTES: usize = 1536 << 10;
const MAX_TABLE_ENTRIES: usize = 1 << 17;
/// Dirty pages up to this size are wiped in place, which is cheaper than faulting them in again.
/// One request of a Flask app dirties over 5 MiB.
const KEEP_RESIDENT_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) wasmtime: wasmtime::Engine,
    /// None under `run`, where stderr is the guest's.
    terminal: Option<Terminal>,
    /// None unless a person is watching stderr.
    watched: Option<Terminal>,
    options: CodeOptions,
    /// The memory and the time that a compiler gets. None to compile in this process.
    apart: Option<(u64, Duration)>,
    /// Wasmtime has one size for all guests.
    stack: usize,
    cache: Option<Cache>,
    functions: Option<Arc<FunctionCache>>,
    /// The size of its pool, if it has one.
    slots: Option<u32>,
    /// Made when the first component needs it.
    concurrent: Arc<Mutex<Option<Arc<Concurrent>>>>,
}

/// All that the machine code depends on.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct CodeOptions {
    is_timed: bool,
    has_tasks: bool,
    /// With little address space, a memory cannot reserve the 4 GiB that saves bounds checks.
    is_cramped: bool,
}

/// The engine for components that have tasks, with all that they may import.
pub(crate) struct Concurrent {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
}

impl Engine {
    pub(crate) fn new(policy: &Policy, terminal: Terminal) -> Result<Self, Error> {
        let settings = &policy.settings;
        let cache = open_cache(settings, &terminal);
        let stacks = policy.domains.iter().map(|domain| domain.limits.stack);
        // Cranelift calls its cache of functions experimental, so a deployment does without it.
        let functions = (cache.as_ref().filter(|_| settings.expects_rebuilds))
            .map(|cache| Arc::new(FunctionCache::new(cache.directory())));
        let mut engine = Self {
            wasmtime: wasmtime::Engine::default(),
            // With no policy there is no time limit, and nobody to share the thread with.
            options: CodeOptions {
                is_timed: !policy.is_standalone(),
                has_tasks: false,
                is_cramped: false,
            },
            apart: (settings.compiles_apart)
                .then_some((settings.compile_memory, settings.compile_timeout)),
            watched: std::io::stderr().is_terminal().then(|| terminal.clone()),
            terminal: policy.runs.is_none().then_some(terminal),
            stack: stacks.max().unwrap_or(Limits::default().stack),
            slots: policy.runs.is_none().then_some(settings.max_instances),
            concurrent: Arc::default(),
            cache,
            functions,
        };
        (engine.start(engine.slots.map(pool)))
            .map_err(|cause| Error::failed(format!("cannot start Wasmtime: {cause:#}")))?;
        Ok(engine)
    }

    fn start(&mut self, pool: Option<PoolingAllocationConfig>) -> wasmtime::Result<()> {
        let mut config = self.options.config();
        config
            .max_wasm_stack(self.stack)
            .async_stack_size(self.stack + HOST_STACK_BYTES)
            .cache(self.cache.clone());
        if let Some(functions) = &self.functions {
            config.enable_incremental_compilation(functions.clone())?;
        }
        if let Some(pool) = pool {
            config.allocation_strategy(pool);
        }
        match wasmtime::Engine::new(&config) {
            Err(cause) if !self.options.is_cramped => {
                self.terminal.iter().for_each(|terminal| {
                    terminal.warn(&format!(
                        "not using the pooling allocator, so instances start more slowly: {}",
                        cause.root_cause()
                    ));
                });
                self.options.is_cramped = true;
                self.start(None)
            }
            started => started.map(|started| self.wasmtime = started),
        }
    }

    /// For a domain that comes after the host has started.
    pub(crate) fn check_stack(&self, domain: &Domain) -> Result<(), Problem> {
        if domain.limits.stack <= self.stack {
            return Ok(());
        }
        let message = format!(
            "`limits.stack` in {} is above the {} bytes that the host started with",
            domain.location, self.stack
        );
        Err(domain
            .location
            .problem(message)
            .help("raising it takes a restart"))
    }

    pub(crate) fn concurrent(&self) -> wasmtime::Result<Arc<Concurrent>> {
        let mut made = self.concurrent.lock();
        if let Some(made) = &*made {
            return Ok(made.clone());
        }
        let mut engine = Self {
            concurrent: Arc::default(),
            ..self.clone()
        };
        (engine.options.has_tasks, engine.options.is_cramped) = (true, false);
        engine.start(
            (self.slots).map(|slots| pool(slots).total_stacks(slots * STACKS_PER_SLOT).clone()),
        )?;
        engine.start_clock()?;
        let linker = difc_wasi::imports::linker(&engine.wasmtime)?;
        Ok(made.insert(Arc::new(Concurrent { engine, linker })).clone())
    }

    /// Starts the thread that ends guests' time slices. It runs until the engine is dropped.
    pub(crate) fn start_clock(&self) -> Result<(), Error> {
        if !self.options.is_timed {
            return Ok(());
        }
        let engine = self.wasmtime.weak();
        difc_system::threads::spawn("epoch", move || {
            while engine
                .upgrade()
                .map(|engine| engine.increment_epoch())
                .is_some()
            {
                std::thread::sleep(TIME_SLICE);
            }
        })
    }

    /// Says how long it took, unless the cache had the result.
    pub(crate) fn compile<T: Code>(&self, domain: &Domain, wasm: &[u8]) -> wasmtime::Result<T> {
        let (started, compile) = (Instant::now(), || self.compile_or_find(wasm));
        let (compiled, was_announced) = match &self.watched {
            Some(terminal) => progress::showing(terminal, &domain.name, compile),
            None => (compile(), false),
        };
        let (compiled, was_cached) = compiled?;
        let terminal = match was_announced {
            true => self.watched.as_ref(),
            false => self.terminal.as_ref().filter(|_| !was_cached),
        };
        if let Some(terminal) = terminal {
            terminal.say(&format!(
                "Compiled {} in {:.1?}",
                domain.name,
                started.elapsed()
            ));
            // Under `run`, the guest writes next, and not through this queue.
            if was_announced {
                terminal.flush();
            }
        }
        Ok(compiled)
    }

    /// Also returns whether the cache had the result.
    fn compile_or_find<T: Code>(&self, wasm: &[u8]) -> wasmtime::Result<(T, bool)> {
        let engine = &self.wasmtime;
        if let Some((max_bytes, timeout)) = self.apart {
            let cache = (self.cache.as_ref())
                .map(|cache| cache.directory().as_os_str().as_bytes().to_vec());
            return Order {
                options: self.options,
                cache,
                max_bytes,
                timeout,
            }
            .run(engine, wasm);
        }
        let cache_hits = || self.cache.as_ref().map_or(0, Cache::cache_hits);
        let hits = cache_hits();
        let compiled = match &self.functions {
            Some(functions) => functions.serving(engine, wasm, || T::compile(engine, wasm)),
            None => T::compile(engine, wasm),
        };
        Ok((compiled?, cache_hits() != hits))
    }
}

impl CodeOptions {
    pub(super) fn config(self) -> Config {
        let mut config = Config::new();
        config
            .epoch_interruption(self.is_timed)
            .concurrency_support(self.has_tasks);
        if self.is_cramped {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(16 << 20)
                .memory_guard_size(64 << 10);
        }
        config
    }
}

fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // Wasmtime takes each heap of GC objects and exceptions from the memories.
    pool.total_memories(slots * 2)
        .total_tables(slots * TABLES_PER_SLOT)
        .total_stacks(slots)
        .total_gc_heaps(slots)
        .table_elements(MAX_TABLE_ENTRIES)
        .max_memory_size(1 << 32)
        // These reserve nothing, so they are only as tight as sanity asks.
        .total_component_instances(slots)
        .total_core_instances(u32::MAX)
        .max_core_instances_per_component(1000)
        .max_memories_per_module(16)
        .max_tables_per_module(64)
        .max_component_instance_size(16 << 20)
        .max_core_instance_size(16 << 20)
        .linear_memory_keep_resident(KEEP_RESIDENT_BYTES)
        .table_keep_resident(KEEP_RESIDENT_BYTES)
        .pagemap_scan(Enabled::Auto);
    pool
}

fn open_cache(settings: &Settings, terminal: &Terminal) -> Option<Cache> {
    let folder = settings.compile_cache.as_ref()?;
    let open = || {
        private_file::create_folder(folder)?;
        // The host runs what it finds there as native code.
        let (metadata, user) = (folder.metadata()?, rustix::process::geteuid().as_raw());
        wasmtime::ensure!(
            metadata.mode() & 0o022 == 0 && [user, 0].contains(&metadata.uid()),
            "other users can write to it"
        );
        cache_in(folder)
    };
    let warn = |cause: &wasmtime::Error| {
        terminal.warn(&format!(
            "not using the compile cache {}: {}; DIFC_HOST_CACHE names another folder",
            folder.display(),
            cause.root_cause()
        ));
    };
    open().inspect_err(warn).ok()
}

pub(super) fn cache_in(folder: &Path) -> wasmtime::Result<Cache> {
    let mut config = CacheConfig::new();
    // Recompressing at the highest level would take a core from requests for minutes.
    config
        .with_directory(folder)
        .with_optimized_compression_usage_counter_threshold(u64::MAX);
    Cache::new(config)
}
