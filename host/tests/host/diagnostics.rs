//! The host's own warnings and notices reach an embedding program's `tracing` subscriber.

use std::fmt::{Debug, Write as _};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use difc_host::{Host, Table};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::embedded::*;
use crate::support::*;

#[test]
fn a_subscriber_gets_the_hosts_warnings_and_nothing_that_a_guest_chose() {
    let events = Events::default();
    let terminal = tracing::subscriber::with_default(events.clone(), || run(|| {}));
    let events = events.0.lock().unwrap();
    assert_has(&events, "INFO difc_host: Compiled uncapturable in");
    assert_has(&events, "WARN difc_host: the component of");
    assert_has(&events, "cannot be captured");
    for from_guest in ["guests-output", "guests-bucket"] {
        assert_has(&terminal, from_guest);
        assert_lacks(&events, from_guest);
    }
    assert_lacks(&terminal, "cannot be captured");
}

#[test]
fn with_no_subscriber_the_terminal_gets_the_warnings() {
    let terminal = run(|| {});
    assert_has(&terminal, "Compiled uncapturable in");
    assert_has(&terminal, "\nwarning: the component of");
    assert_has(&terminal, "cannot be captured");
}

#[test]
fn a_subscriber_that_is_stuck_holds_up_no_call() {
    let events = Events::default();
    let stuck = events.0.lock().unwrap();
    tracing::subscriber::with_default(events.clone(), || run(|| drop(stuck)));
    assert_has(&events.0.lock().unwrap(), "cannot be captured");
}

/// Starts a host that warns, calls a guest that prints and is denied, and returns the terminal.
fn run(after_call: impl FnOnce()) -> String {
    // No compile cache has this component, so the host says that it compiled it.
    let unique = UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    let fields = format!("(memory 1) (table 1 funcref) (global i64 (i64.const {unique}))");
    let change_table = "(table.set (i32.const 0) (ref.null func))";
    let component = silent_component("", &fields, change_table, "0.2.0");
    let uncapturable = Table::new().component_bytes(component);
    let (policy, folder) = policy();
    let policy = policy
        .named("domain", "uncapturable", uncapturable.set("reuse", "label"))
        .named("domain", "app", domain("probe"));
    let path = folder.path().join("terminal");
    let terminal = std::fs::File::create(&path).unwrap();
    let host = Host::builder(policy.build().unwrap());
    let host = host.terminal(terminal.try_clone().unwrap(), terminal);
    block_on(async {
        let host = host.start().await.unwrap();
        let call = host.call("app", "test:script/script#run");
        let script = "eprint guests-output; kv get guests-bucket key";
        call.typed::<String>((script,)).await.unwrap();
        after_call();
        host.shut_down().await;
    });
    std::fs::read_to_string(path).unwrap()
}

/// A line for each event.
#[derive(Clone, Default)]
struct Events(Arc<Mutex<String>>);

impl Subscriber for Events {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("difc")
    }

    fn event(&self, event: &Event<'_>) {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        event.record(&mut |_: &Field, value: &dyn Debug| {
            writeln!(self.0.lock().unwrap(), "{level} {target}: {value:?}").unwrap();
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
