//! Checkpoints that a guest asks for, and what a restored instance holds (rule 11).

use difc_host::{Host, Policy, TestInstance};

use crate::support::*;

fn holds(instance: &mut TestInstance, text: &str) -> bool {
    let mut found = false;
    let look = |memory: &[u8]| found |= memchr::memmem::find(memory, text.as_bytes()).is_some();
    instance.inspect(look).unwrap();
    found
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_written_after_the_checkpoint_is_nowhere_in_the_next_instances_memory() {
    const EARLY: &str = "written-before-1f3a";
    const SECRET: &str = "written-after-9c7e";
    for component in COUNTERS {
        // So small a pool that the next instance is given the same memory.
        let site = lone_site(component, "[server]\nmax_instances = 2");
        let policy = Policy::load(site.path("policy.toml")).unwrap();
        let host = Host::start(policy).await.unwrap();
        let mut first = TestInstance::new(&host, None).await.unwrap();
        first.get(&format!("/push/{EARLY}")).await.unwrap();
        let checkpoint = first.capture().unwrap();
        drop(first);

        for _ in 0..3 {
            let mut next = TestInstance::new(&host, Some(&checkpoint)).await.unwrap();
            assert!(
                holds(&mut next, EARLY) && !holds(&mut next, SECRET),
                "{component}"
            );
            let words = next.get(&format!("/push/{SECRET}")).await.unwrap();
            assert_eq!(words, format!("{EARLY},{SECRET}"));
            assert!(holds(&mut next, SECRET), "{component}");
        }
        let mut fresh = TestInstance::new(&host, None).await.unwrap();
        assert!(!holds(&mut fresh, EARLY) && !holds(&mut fresh, SECRET));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_checkpoint_or_another_components_is_refused() {
    let start = async |component| {
        let site = lone_site(component, "");
        let policy = Policy::load(site.path("policy.toml")).unwrap();
        Host::start(policy).await.unwrap()
    };
    let (own, other) = (start("counter.wasm").await, start("counter-c.wasm").await);
    let mut instance = TestInstance::new(&own, None).await.unwrap();
    instance.get("/count").await.unwrap();
    let mut checkpoint = instance.capture().unwrap();

    let mut restored = TestInstance::new(&own, Some(&checkpoint)).await.unwrap();
    assert_eq!(restored.get("/count").await.unwrap(), "2");
    assert!(TestInstance::new(&other, Some(&checkpoint)).await.is_err());
    checkpoint[20] ^= 1;
    assert!(TestInstance::new(&own, Some(&checkpoint)).await.is_err());
}

#[test]
fn every_later_instance_starts_from_the_checkpoint_in_every_language() {
    for component in COUNTERS {
        let server = lone_site(component, "reuse = 'connection'\nrepeat_random = true").serve();
        let mut first = server.connect();
        let mut ask = |path| first.ask(ANONYMOUS, "GET", path, "", "").ok();
        assert_eq!([ask("/count"), ask("/print/before")], ["1", "ok"]);
        assert_eq!(server.get(ANONYMOUS, "/count").ok(), "1");
        assert_eq!(
            [ask("/checkpoint"), ask("/count"), ask("/count")],
            ["ok", "2", "3"]
        );
        for _ in 0..3 {
            assert_eq!(server.get(ANONYMOUS, "/count").ok(), "2", "{component}");
        }
        server.get(ANONYMOUS, "/print/after").ok();
        server.says("[app] before");
        server.says("[app] after");
    }
}

#[test]
fn a_checkpoint_is_taken_when_the_activation_ends_and_replaces_the_last() {
    let server = lone_site("counter.wasm", "").serve();
    let ask = |path| server.get(ANONYMOUS, path).ok();
    assert_eq!(ask("/checkpoint+count"), "ok 1");
    assert_eq!([ask("/count"), ask("/count")], ["2", "2"]);
    assert_eq!(ask("/count+checkpoint"), "2 ok");
    assert_eq!(ask("/count"), "3");
}

#[test]
fn a_checkpoint_serves_only_its_own_label() {
    let server = personal_site("counter.wasm", "").serve();
    server.get(ALICE, "/push/secret+checkpoint").ok();
    assert_eq!(server.get(BOB, "/push/x").ok(), "x");
    assert_eq!(server.get(ALICE, "/push/x").ok(), "secret,x");
}

#[test]
fn a_rise_or_a_trap_leaves_no_checkpoint() {
    let server = personal_site("counter.wasm", "").serve();
    let ask = |path| server.get(HANNAH, path).ok();
    assert_eq!(ask("/count+peek+checkpoint"), "1 ok refused");
    server.says("may not take a checkpoint: it has left its starting label");
    assert_eq!(ask("/count+checkpoint+peek"), "1 ok ok");
    assert_eq!(server.get(HANNAH, "/count+checkpoint+trap").status, 500);
    assert_eq!(ask("/count+checkpoint"), "1 ok");
    // It is taken when the guest ends, which can be after its reply.
    eventually("the checkpoint", || ask("/count") == "2");
}

#[test]
fn a_checkpoint_that_holds_an_open_file_is_not_shared() {
    let server = personal_site("counter.wasm", "").serve();
    server.get(ALICE, "/count+hold+checkpoint").ok();
    server.says("cannot share its checkpoint, since it still holds a handle that cannot be copied");
    assert_eq!(server.get(ALICE, "/count").ok(), "1");
}

#[test]
fn an_instance_that_drew_random_numbers_leaves_no_checkpoint_unless_the_policy_asks() {
    for (steps, lines, is_shared) in [
        ("/count+random+checkpoint", "", false),
        ("/count+checkpoint+random", "", false),
        ("/count+insecure+checkpoint", "", false),
        ("/count+seed+checkpoint", "", true),
        ("/count+checkpoint", "", true),
        ("/count+random+checkpoint", "repeat_random = true", true),
    ] {
        let mut server = lone_site("counter.wasm", lines).serve();
        let answer = server.get(ANONYMOUS, steps).ok();
        let is_told = steps.ends_with("checkpoint") && !is_shared;
        assert_eq!(answer.ends_with("refused"), is_told, "{steps}");
        let count = if is_shared { "2" } else { "1" };
        eventually(steps, || server.get(ANONYMOUS, "/count").ok() == count);
        let why = "may not share its checkpoint: it drew random numbers";
        assert_eq!(server.stop().contains(why), !is_shared, "{steps}");
    }
}

#[test]
fn random_numbers_from_before_parking_still_count() {
    let lines = format!("reuse = 'label'\n{PARK_AT_ONCE}");
    let server = personal_site("counter.wasm", &lines).serve();
    server.get(ALICE, "/random").ok();
    assert_eq!(server.get(ALICE, "/checkpoint").ok(), "refused");
    assert_eq!(server.get(BOB, "/checkpoint").ok(), "ok");
}
