//! Wasmtime's engine: the pooling allocator, the compile cache, and the clock that interrupts guests.

use std::io::IsTerminal;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use difc_audit::terminal::Terminal;
use difc_error::Error;
use difc_policy::{Domain, Limits, Policy, Problem, Settings};
use difc_system::private_file;
use difc_wasi::Guest;
use parking_lot::Mutex;
use wasmtime::component::Linker;
use wasmtime::{
    Cache, CacheConfig, Config, Enabled, InstanceAllocationStrategy, PoolingAllocationConfig,
};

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
const KEEP_RESIDENT_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) wasmtime: wasmtime::Engine,
    /// None under `run`, where stderr is the guest's.
    terminal: Option<Terminal>,
    /// None unless a person is watching stderr.
    watched: Option<Terminal>,
    is_timed: bool,
    /// Wasmtime has one size for all guests.
    stack: usize,
    cache: Option<Cache>,
    functions: Option<Arc<FunctionCache>>,
    /// The settings of `wasmtime`, and the size of its pool if it has one.
    settings: Arc<(Config, Option<u32>)>,
    /// Made when the first component needs it.
    concurrent: Arc<Mutex<Option<Arc<Concurrent>>>>,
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
        // With no policy there is no time limit, and nobody to share the thread with.
        let is_alone = policy.is_standalone();
        let stacks = policy.domains.iter().map(|domain| domain.limits.stack);
        let stack = stacks.max().unwrap_or(Limits::default().stack);
        let mut config = Config::new();
        config
            .max_wasm_stack(stack)
            .async_stack_size(stack + HOST_STACK_BYTES)
            .epoch_interruption(!is_alone)
            .concurrency_support(false)
            .cache(cache.clone());
        // Cranelift calls its cache of functions experimental, so a deployment does without it.
        let functions = (cache.as_ref().filter(|_| settings.expects_rebuilds))
            .map(|cache| Arc::new(FunctionCache::new(cache.directory())));
        if let Some(functions) = &functions {
            (config.enable_incremental_compilation(functions.clone())).map_err(Error::failed)?;
        }
        let slots = policy.runs.is_none().then_some(settings.max_instances);
        let wasmtime = start(config.clone(), slots.map(pool), Some(&terminal))
            .map_err(|cause| Error::failed(format!("cannot start Wasmtime: {cause:#}")))?;
        Ok(Self {
            wasmtime,
            watched: std::io::stderr().is_terminal().then(|| terminal.clone()),
            terminal: policy.runs.is_none().then_some(terminal),
            is_timed: !is_alone,
            stack,
            cache,
            functions,
            settings: Arc::new((config, slots)),
            concurrent: Arc::default(),
        })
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
        let (mut config, slots) = (self.settings.0.clone(), self.settings.1);
        config.concurrency_support(true);
        let pool = slots.map(|slots| pool(slots).total_stacks(slots * STACKS_PER_SLOT).clone());
        let engine = Self {
            wasmtime: start(config, pool, self.terminal.as_ref())?,
            concurrent: Arc::default(),
            ..self.clone()
        };
        engine.start_clock()?;
        let linker = difc_wasi::imports::linker(&engine.wasmtime)?;
        Ok(made.insert(Arc::new(Concurrent { engine, linker })).clone())
    }

    /// Starts the thread that ends guests' time slices. It runs until the engine is dropped.
    pub(crate) fn start_clock(&self) -> Result<(), Error> {
        if !self.is_timed {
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

    /// Runs `compile`, and says how long it took unless the cache had the result.
    pub(crate) fn compile<T>(
        &self,
        domain: &Domain,
        wasm: &[u8],
        compile: impl FnOnce(&wasmtime::Engine) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let compile = |engine: &wasmtime::Engine| match &self.functions {
            Some(functions) => functions.serving(engine, wasm, || compile(engine)),
            None => compile(engine),
        };
        let cache_hits = || self.cache.as_ref().map_or(0, Cache::cache_hits);
        let (started, hits) = (Instant::now(), cache_hits());
        let (compiled, was_announced) = match &self.watched {
            Some(terminal) => progress::showing(terminal, &domain.name, || compile(&self.wasmtime)),
            None => (compile(&self.wasmtime), false),
        };
        let compiled = compiled?;
        let terminal = match was_announced {
            true => self.watched.as_ref(),
            false => self.terminal.as_ref().filter(|_| cache_hits() == hits),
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
}

fn start(
    mut config: Config,
    pool: Option<PoolingAllocationConfig>,
    terminal: Option<&Terminal>,
) -> wasmtime::Result<wasmtime::Engine> {
    if let Some(pool) = pool {
        config.allocation_strategy(pool);
    }
    wasmtime::Engine::new(&config).or_else(|cause| {
        terminal.inspect(|terminal| {
            terminal.warn(&format!(
                "not using the pooling allocator, so instances start more slowly: {}",
                cause.root_cause()
            ));
        });
        // With little address space, a memory cannot reserve the 4 GiB that saves bounds checks.
        config
            .allocation_strategy(InstanceAllocationStrategy::OnDemand)
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10);
        wasmtime::Engine::new(&config)
    })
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
        let mut config = CacheConfig::new();
        // Recompressing at the highest level would take a core from requests for minutes.
        config
            .with_directory(folder)
            .with_optimized_compression_usage_counter_threshold(u64::MAX);
        Cache::new(config)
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
