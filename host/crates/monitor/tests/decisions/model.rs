//! The monitor against a naive model of rules 1, 3, 6 and 8, over generated policies.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use difc_label::testing::{expand, seeded, tag_set};
use difc_policy::toml_list;

type Tags = BTreeSet<&'static str>;

#[derive(Debug)]
struct World {
    request: TagSet,
    own: TagSet,
    clearance: TagSet,
    released: TagSet,
    client: TagSet,
    peer: TagSet,
    terminal: TagSet,
    buckets: Vec<TagSet>,
}

fn sparse() -> impl Strategy<Value = TagSet> {
    (tag_set(), tag_set()).prop_map(|(a, b)| a.intersection(&b))
}

fn ample() -> impl Strategy<Value = TagSet> {
    (tag_set(), tag_set()).prop_map(|(a, b)| a.union(&b))
}

prop_compose! {
    fn world()(
        request in sparse(), own in sparse(), clearance in ample(), released in sparse(),
        client in ample(), peer in ample(), terminal in ample(), buckets in vec(sparse(), 4),
    ) -> World {
        World { request, own, clearance, released, client, peer, terminal, buckets }
    }
}

impl World {
    fn activate(&self) -> Option<LabelTracker> {
        let list = |tags: &TagSet| toml_list(tags.iter());
        let mut text = format!(
            r#"version = 1
            tags = {{ pay = "", user = "", user2 = "", "user:*" = "", "team:*" = "" }}
            server.accepts = {}
            terminal.accepts = {}
            route = [{{ path = "/", domain = "d", secrecy = {} }}]
            network.n = {{ urls = ["http://peer"], accepts = {}, response_secrecy = [] }}
            [domain.d]
            component = "d.wasm"
            networks = ["n"]
            buckets = ["0", "1", "2", "3"]
            secrecy = {}
            clearance = {}
            declassify_replies = {}
            "#,
            list(&self.client),
            list(&self.terminal),
            list(&self.request),
            list(&self.peer),
            list(&self.own),
            list(&self.clearance),
            list(&self.released),
        );
        for (index, secrecy) in self.buckets.iter().enumerate() {
            text += &format!("[bucket.{index}]\nsecrecy = {}\n", list(secrecy));
        }
        let Fixture {
            monitor, policy, ..
        } = Fixture::of(&text);
        let admitted = monitor
            .admit(
                &policy.routes[0],
                Bindings::default(),
                Provenance::default(),
            )
            .ok()?;
        monitor
            .activate(&policy.routes[0], &policy.domains[0], &admitted)
            .ok()
            .map(|subject| LabelTracker::new(subject, None))
    }

    /// The starting label and the ceiling, if the request may run at all.
    fn model(&self) -> Option<(Tags, Tags)> {
        let start = &expand(&self.request) | &expand(&self.own);
        let ceiling = &(&start | &expand(&self.clearance))
            & &(&expand(&self.client) | &expand(&self.released));
        let may_run =
            expand(&self.request).is_subset(&expand(&self.client)) && start.is_subset(&ceiling);
        may_run.then_some((start, ceiling))
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, ..seeded() })]

    #[test]
    fn every_decision_matches_the_naive_model(world in world(), steps in vec((0..4_usize, any::<bool>()), 8)) {
        let subject = world.activate();
        prop_assert_eq!(subject.is_some(), world.model().is_some());
        let Some((tracker, (start, ceiling))) = subject.zip(world.model()) else { return Ok(()) };
        let mut label = start.clone();
        for (index, writes) in steps {
            let (bucket, secrecy) = (tracker.now().bucket(&index.to_string()).ok().unwrap(), expand(&world.buckets[index]));
            let is_allowed = secrecy.is_subset(&ceiling) && (!writes || label.is_subset(&secrecy));
            let actual = match writes {
                true => may::<Write>(&tracker, &bucket),
                false => may::<Read>(&tracker, &bucket),
            };
            prop_assert_eq!(actual, is_allowed);
            if is_allowed {
                label.extend(secrecy);
            }

            let subject = tracker.now();
            prop_assert_eq!(&expand(subject.label().secrecy()), &label);
            prop_assert_eq!(subject.keep().is_some(), label == start);
            prop_assert_eq!(subject.print().is_some(), label.is_subset(&expand(&world.terminal)));
            let sent = subject.request(&http::Method::GET, &"http://peer/".parse().unwrap(), Endpoint::default());
            prop_assert_eq!(sent.is_ok(), label.is_subset(&expand(&world.peer)));
        }
    }
}

#[test]
fn private_addresses_are_told_from_public_ones() {
    let is_private = |ip: &str| difc_policy::is_private(ip.parse().unwrap());
    for ip in [
        "10.1.2.3",
        "127.0.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1",
        "fd00::1",
        "::ffff:192.168.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ] {
        assert!(is_private(ip), "{ip}");
    }
    for ip in [
        "203.0.113.7",
        "100.128.0.1",
        "2001:db8::1",
        "::ffff:203.0.113.7",
        "64:ff9b::cb00:7107",
    ] {
        assert!(!is_private(ip), "{ip}");
    }
}
