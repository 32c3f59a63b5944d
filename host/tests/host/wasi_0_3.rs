//! A WASI 0.3 stream over the same files as 0.2's. The host's engine does not offer 0.3, so these
//! tests have an engine of their own.

use std::sync::{Arc, Mutex};

use difc_label::Label;
use difc_monitor::{Event, LabelTracker, Monitor, Recorder, Release, Report, TurnedAway};
use difc_policy::{Bindings, Policy};
use difc_resources::files::{Descriptor, Disk, OpenOptions};
use wasmtime::component::{Component, Linker, Resource, ResourceTable};
use wasmtime::{Config, Engine, Store};

use crate::support::*;

const MOUNTS: &str = r#"
clearance = ["payroll"]
declassify = ["payroll"]
mounts = ["open", "notes", "salaries"]

[tags]
payroll = "Salaries"

[mount.open]
host = "open"
guest = "/open"
writable = true

[mount.notes]
host = "notes"
guest = "/notes"
writable = true

[mount.salaries]
host = "salaries"
guest = "/salaries"
secrecy = ["payroll"]
writable = true
"#;

/// What `stream.write` returns: a count in the high bits, and 1 if the other end has closed.
const SIX_BYTES_WRITTEN: u32 = 6 << 4;
const CLOSED: u32 = 1;
const ACCESS: u8 = 0;

type Outcome = (u32, u32, Option<u8>);

#[test]
fn bytes_flow_through_a_stream_while_the_label_stays() {
    let (site, outcome, writes_down) = stream_into_open_and("notes");
    assert_eq!(outcome, (SIX_BYTES_WRITTEN, SIX_BYTES_WRITTEN, None));
    assert_eq!(site.read("open/file"), "before after");
    assert_eq!(site.read("notes/file"), "old after");
    assert_eq!(writes_down, 0);
}

#[test]
fn a_rise_cuts_a_stream_and_what_it_had_accepted_lands() {
    let (site, outcome, writes_down) = stream_into_open_and("salaries");
    assert_eq!(outcome, (SIX_BYTES_WRITTEN, CLOSED, Some(ACCESS)));
    assert_eq!(site.read("open/file"), "before");
    assert_eq!(site.read("salaries/file"), "old after");
    assert_eq!(writes_down, 1);
}

/// Runs `write_via_stream.wat` on a file in `open` and one in `second`.
fn stream_into_open_and(second: &str) -> (Site, Outcome, usize) {
    let site = lone_site("probe.wasm", MOUNTS);
    for mount in ["open", "notes", "salaries"] {
        site.write(&format!("{mount}/file"), "old");
    }
    let policy = Arc::new(Policy::load(site.path("policy.toml")).unwrap());
    let recorder = Arc::new(WritesDown::default());
    let monitor = Monitor::new(policy.clone(), recorder.clone(), Arc::default());
    let started = Arc::new(monitor).activate_command(&policy.domains[0], Bindings::default(), None);
    let (subject, disk) = (started.ok().unwrap(), Disk::new(&policy));
    let tracker = LabelTracker::new(subject.clone(), None);

    let mut config = Config::new();
    config
        .wasm_component_model_async(true)
        .wasm_component_model_more_async_builtins(true);
    let engine = Engine::new(&config).unwrap();
    let text = repository().join("host/tests/host/fixtures/write_via_stream.wat");
    let component = Component::new(&engine, wat::parse_file(text).unwrap()).unwrap();
    let mut linker = Linker::<ResourceTable>::new(&engine);
    difc_wasi::p3::filesystem::link(&mut linker, |table| table).unwrap();
    let mut store = Store::new(&engine, ResourceTable::new());

    let run = async {
        let mut open = async |name: &str| {
            let mut mounts = subject.mounts();
            let mount = mounts.find(|mount| mount.grant().guest.ends_with(name));
            let options = OpenOptions {
                write: true,
                ..OpenOptions::default()
            };
            let root = Descriptor::root(mount.unwrap(), &tracker, &disk);
            let file = root.open("file".into(), options).await.unwrap();
            store.data_mut().push(file).unwrap()
        };
        let files = (open("open").await, open(second).await);
        // Opening a secret file raises the guest, which then goes back down and keeps the file.
        assert!(tracker.relabel(|_| Label::default()).is_ok());
        let instance = linker.instantiate_async(&mut store, &component).await?;
        let run = instance
            .get_typed_func::<(Resource<Descriptor>, Resource<Descriptor>), (Outcome,)>(
                &mut store, "run",
            )?;
        run.call_async(&mut store, files).await
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (outcome,) = runtime.block_on(run).unwrap();
    let writes_down = *recorder.0.lock().unwrap();
    (site, outcome, writes_down)
}

/// Counts the writes that the monitor refuses.
#[derive(Default)]
struct WritesDown(Mutex<usize>);

impl Recorder for WritesDown {
    fn record(&self, report: &Report, _: bool) {
        *self.0.lock().unwrap() += usize::from(matches!(*report.event, Event::WriteDown(..)));
    }

    fn turn_away(&self, _: TurnedAway<'_>) {}

    fn commit(&self, _: Release<'_>) -> Result<(), String> {
        Ok(())
    }
}
