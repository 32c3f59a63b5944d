//! Decisions that a guest reaches only in a race, or past a size that no other test would wait for.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod agents;
mod confined;
mod integrity;
mod model;
mod records;

use std::io::sink;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use difc_audit::Audit;
use difc_audit::terminal::Terminal;
use difc_label::{Label, Privileges, Tag, TagSet};
use difc_monitor::*;
use difc_policy::{
    Bindings, Destination, DestinationKind, Domain, Grant, Placeholder, Policy, Transport,
};

const POLICY: &str = "version = 1
tags = { pay = '', checked = '', 'user:*' = '' }
vars.who = {}
server.accepts = ['pay', 'user:*']
route = [
  { path = '/a', domain = 'a' },
  { path = '/b', domain = 'b', browser = 'scripts' },
  { path = '/files/...', dir = 'files' },
  { path = '/later', domain = 'a', one_way = true },
  { path = '/mine/{user}', domain = 'a', secrecy = ['user:{path.user}'] },
]
bucket.vault.secrecy = ['pay']
bucket.own.secrecy = ['user:{var.who}']
bucket.open.secrecy = []
function.tell = {}
network.open.urls = ['tcp://name.example:80']
network.port.listen = ['udp://127.0.0.1:5353']
network.own = { urls = ['http://peer'], accepts = ['user:{var.who}'], response_secrecy = [] }
network.web.urls = ['http://web']
mount.own = { host = 'own/{var.who}', guest = '/own' }
[domain.a]
component = 'a.wasm'
clearance = ['pay', 'user:*']
buckets = ['vault']
calls = ['b']
functions = ['tell']
networks = ['open']
[domain.b]
component = 'b.wasm'
clearance = ['pay']
[domain.warm]
component = 'c.wasm'
init = 'setup'
buckets = ['own', 'open']
networks = ['own', 'web']
mounts = ['own']
[domain.listener]
component = 'd.wasm'
start = true
networks = ['port']
calls = ['listener']";

struct Fixture {
    policy: Arc<Policy>,
    audit: Arc<Audit>,
    monitor: Arc<Monitor>,
    _folder: tempfile::TempDir,
}

/// A resource with nothing inside.
struct Blank;

impl SafeOnRelabel for Blank {}

impl<'a, E, G> Unlock<'a, E, G> for &'a Blank {
    type Open = ();

    fn unlock(self, _: &'a Object<G>, _: Permit<E>) {}
}

fn may<E: Effect>(tracker: &LabelTracker, object: &Object<impl Grant>) -> bool {
    (object.clone().guard(Blank))
        .unlock::<E>(tracker, "")
        .is_ok()
}

/// Notes that it was told of a new label.
#[derive(Default)]
struct WasRelabelled(AtomicBool);

impl Fixture {
    fn new() -> Self {
        Self::of(POLICY)
    }

    fn of(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("policy.toml"), text).unwrap();
        let policy = Arc::new(Policy::load(folder.path().join("policy.toml")).unwrap());
        let terminal = Terminal::start(sink(), sink()).unwrap();
        let audit = Arc::new(Audit::start(policy.clone(), terminal).unwrap());
        Self {
            monitor: Arc::new(Monitor::new(policy.clone(), audit.clone(), Arc::default())),
            policy,
            audit,
            _folder: folder,
        }
    }

    fn domain(&self, name: &str) -> &Arc<Domain> {
        let mut domains = self.policy.domains.iter();
        domains.find(|domain| domain.name == name).unwrap()
    }

    fn route(&self, path: &str) -> &difc_policy::Route {
        let path = difc_policy::RequestPath::parse(path).unwrap();
        self.policy.route_for("", &path).unwrap()
    }

    /// An activation of `a` whose receiver accepts everything.
    fn start(&self, sent: Label) -> LabelTracker {
        self.start_in("a", sent)
    }

    fn start_in(&self, name: &str, sent: Label) -> LabelTracker {
        let (domain, accepts) = (self.domain(name), TagSet::everything());
        let mut bindings = Bindings::default();
        bindings.bind(Placeholder::Var("who".into()), "ann".into());
        let subject = (self.monitor).activate_for_program(domain, sent, accepts, bindings);
        LabelTracker::new(subject.ok().unwrap(), None)
    }
}

impl CutOnRelabel for WasRelabelled {
    fn on_relabel(&self, _: &Arc<Subject>) {
        self.0.store(true, SeqCst);
    }
}

fn secret(tag: &str) -> Label {
    Label::secret(tag.parse::<Tag>().unwrap().into())
}

fn vouched() -> Label {
    Label::new(TagSet::default(), "checked".parse::<Tag>().unwrap().into())
}

fn raise(tracker: &LabelTracker, label: &Label) {
    assert!(tracker.relabel(|own| own.join(label)).is_ok());
}

fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

#[test]
fn a_callee_or_a_function_runs_alone_once_its_caller_has_risen_above_it() {
    let fixture = Fixture::new();
    let (caller, function) = (
        fixture.start(Label::default()),
        &fixture.policy.functions[0],
    );
    let (_, link) = caller
        .call(fixture.domain("b"), Endpoint::default())
        .ok()
        .unwrap();
    assert!(!link.runs_alone() && caller.now().may_reach_function(function));
    raise(&caller, &secret("pay"));
    assert!(link.runs_alone() && !caller.now().may_reach_function(function));
}

#[test]
fn each_end_of_a_call_hears_the_other_only_while_it_is_as_high() {
    let fixture = Fixture::new();
    let caller = fixture.start(Label::default());
    let public = caller.now();
    let (first, link) = caller
        .call(fixture.domain("b"), Endpoint::default())
        .ok()
        .unwrap();
    assert!(first.may_hear_sender() && link.may_be_heard_by(&public));
    assert!(first.answers_a_caller() && !public.answers_a_caller());
    let callee = LabelTracker::new(first.clone(), None);
    raise(&callee, &secret("pay"));
    // The earlier subjects stand for ends that have gone down again.
    assert!(callee.now().may_hear_sender() && link.may_be_heard_by(&caller.now()));
    assert!(!first.may_hear_sender() && !link.may_be_heard_by(&public));
}

#[test]
fn a_callee_raises_no_later_activation_of_its_caller() {
    let fixture = Fixture::new();
    let caller = fixture.start(Label::default());
    let (callee, _link) = caller
        .call(fixture.domain("b"), Endpoint::default())
        .ok()
        .unwrap();
    caller.end();
    raise(&LabelTracker::new(callee, None), &secret("pay"));
    assert_eq!(*caller.now().label(), Label::default());
}

#[test]
fn every_live_handle_is_told_of_a_rise_even_one_that_came_before_it_was_registered() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    let (public, handles) = (
        tracker.now(),
        [(); 20].map(|()| Arc::<WasRelabelled>::default()),
    );
    handles
        .iter()
        .for_each(|handle| drop(tracker.register(handle.clone(), &public)));
    tracker.end();
    assert!(!handles.iter().any(|handle| handle.0.load(SeqCst)));
    raise(&tracker, &secret("pay"));
    let late = Arc::<WasRelabelled>::default();
    tracker.register(Arc::clone(&late), &public);
    assert!(
        handles
            .iter()
            .chain([&late])
            .all(|handle| handle.0.load(SeqCst))
    );
}

#[test]
fn what_is_higher_cannot_be_watched_without_a_rise() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    let vault = tracker.now().bucket("vault").ok().unwrap();
    assert!(!tracker.now().may_observe(&vault));
    raise(&tracker, &secret("pay"));
    assert!(tracker.now().may_observe(&vault));
}

#[test]
fn a_read_for_a_sealed_value_may_not_rise_past_that_values_label() {
    let fixture = Fixture::new();
    let subject = fixture.start(Label::default()).now();
    let vault = subject.bucket("vault").ok().unwrap().guard(Entries);
    let loads = |label| vault.unlock_at::<Read>(&subject, &label, "").is_ok();
    assert_eq!([Label::default(), secret("pay")].map(loads), [false, true]);

    struct Entries;
    impl SafeOnRelabel for Entries {}
    impl<'a, G> Unlock<'a, Read, G> for &'a Entries {
        type Open = ();
        fn unlock(self, _: &'a Object<G>, _: Permit<Read>) {}
    }
}

#[test]
fn a_child_starts_from_no_checkpoint_or_init_that_may_not_flow_to_it() {
    let fixture = Fixture::new();
    let child = |parent: &LabelTracker, name, label| {
        (parent.now()).child(fixture.domain(name), label, Privileges::default())
    };
    let parent = fixture.start(vouched());
    assert!(child(&parent, "b", vouched()).is_ok() && child(&parent, "warm", vouched()).is_err());

    let (public, high) = (
        fixture.start(Label::default()),
        fixture.start(secret("pay")),
    );
    let shares = |parent: &LabelTracker, name, label| {
        let child = child(&public, name, label).ok().unwrap();
        parent.now().may_share_checkpoint(&child)
    };
    assert!(shares(&high, "a", secret("pay")));
    assert!(!shares(&high, "a", Label::default()) && !shares(&high, "b", secret("pay")));
}

#[test]
fn init_is_given_only_what_has_no_placeholder() {
    let fixture = Fixture::new();
    let init = fixture.monitor.activate_for_init(fixture.domain("warm"));
    let tracker = LabelTracker::new(init.clone(), None);
    let is_given = |name| may::<Read>(&tracker, &init.bucket(name).ok().unwrap());
    assert_eq!(["own", "open"].map(is_given), [false, true]);
    assert!(init.mounts().all(|mount| !may::<Read>(&tracker, &mount)));
    let asks = |url: &str| {
        (init.request(
            &http::Method::GET,
            &url.parse().unwrap(),
            Endpoint::default(),
        ))
        .is_ok()
    };
    assert_eq!(["http://peer/", "http://web/"].map(asks), [false, true]);
}

#[test]
fn an_erasure_stops_what_began_before_it_and_while_it_lasts_what_began_after() {
    let (fixture, alice) = (Fixture::new(), secret("user:alice"));
    let (erasures, earlier) = (
        &fixture.monitor.erasures,
        fixture.start(alice.clone()).now(),
    );
    let is_woken = Subject::may_hold_erased;
    erasures.hear(1, "checked".parse::<TagSet>().as_ref().unwrap(), None);
    assert!(earlier.keep().is_some() && !is_woken(&earlier));
    erasures.hear(
        2,
        alice.secrecy(),
        Some(Instant::now() + Duration::from_hours(1)),
    );
    assert!(erasures.forbid(&alice, 2));
    erasures.hear(3, alice.secrecy(), Some(Instant::now()));

    let later = fixture.start(alice.clone()).now();
    assert!(earlier.keep().is_none() && is_woken(&earlier));
    assert!(later.keep().is_some() && !is_woken(&later));
    assert_eq!(later.reply().ok().unwrap().since(), 3);
    // It holds no such tag yet, and may come to.
    let public = fixture.start(Label::default()).now();
    erasures.hear(4, secret("pay").secrecy(), None);
    assert!(is_woken(&public));
}

#[test]
fn a_label_and_the_privileges_that_are_gained_have_a_limit() {
    let fixture = Fixture::new();
    let takes = |bytes| {
        let label = Label::secret(Tag::filled("user".into(), &"x".repeat(bytes)).into());
        fixture.start(Label::default()).relabel(|_| label).is_ok()
    };
    let most = MAX_LABEL_BYTES - "user".len();
    assert_eq!([most, most + 1, most + 2].map(takes), [true, false, false]);

    let (tracker, mut tags) = (fixture.start(Label::default()), TagSet::default());
    (1..MAX_GAINED_TAGS).for_each(|number| tags.insert(&Tag::made(number as u128)));
    assert!(tracker.gain(&Privileges::over(tags)).is_ok());
    assert_eq!([(); 2].map(|()| tracker.make_tag().is_ok()), [true, false]);
}

#[test]
fn what_is_not_forgotten_stays_for_the_next_activation() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    let [kept, forgotten] =
        [(); 2].map(|()| Privileges::over(tracker.make_tag().ok().unwrap().into()));
    tracker.forget(&forgotten);
    tracker.begin(fixture.start(Label::default()).now(), None);
    assert!(
        tracker
            .now()
            .exercise(&kept, Attempt::ProvePrivileges)
            .is_ok()
            && tracker
                .now()
                .exercise(&forgotten, Attempt::ProvePrivileges)
                .is_err()
    );
}

struct Answers;

impl AddressFacts for Answers {
    fn was_resolved(&self, name: &str, ip: std::net::IpAddr) -> bool {
        let answers = [
            "name.example 203.0.113.1",
            "name.example 203.0.113.2",
            "other.example 203.0.113.3",
        ];
        answers.contains(&format!("{name} {ip}").as_str())
    }

    fn is_own_listener(&self, _: SocketAddr) -> bool {
        false
    }
}

#[test]
fn a_socket_goes_only_to_an_address_that_its_own_name_gave_and_only_while_it_is_accepted() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    let reach = |last: u8| tracker.connect(address(&format!("203.0.113.{last}:80")), &Answers);
    assert_eq!(
        [1, 2, 3].map(|last| reach(last).is_ok()),
        [true, true, false]
    );
    let peer = reach(1).ok().unwrap().target().peer.clone();
    assert!(tracker.now().keep_sending(&peer).is_ok());
    raise(&tracker, &secret("pay"));
    assert!(tracker.now().keep_sending(&peer).is_err());
}

#[test]
fn a_command_listens_only_as_granted_and_its_callees_never() {
    let fixture = Fixture::new();
    let command =
        (fixture.monitor).activate_command(fixture.domain("listener"), Bindings::default(), None);
    let command = LabelTracker::new(command.ok().unwrap(), None);
    let listens = |subject: &Subject, transport, at| subject.listen(transport, address(at)).is_ok();
    assert!(listens(&command.now(), Transport::Udp, "127.0.0.1:5353"));
    assert!(!listens(&command.now(), Transport::Tcp, "127.0.0.1:5353"));
    assert!(!listens(&command.now(), Transport::Udp, "127.0.0.1:5354"));
    let (callee, _) = command
        .call(fixture.domain("listener"), Endpoint::default())
        .ok()
        .unwrap();
    assert!(!listens(&callee, Transport::Udp, "127.0.0.1:5353"));
}

#[test]
fn a_part_of_a_page_cannot_rise_and_no_guest_is_a_service_worker() {
    let (fixture, plain) = (Fixture::new(), Provenance::default());
    let admit = |path, from| {
        let (monitor, route) = (&fixture.monitor, fixture.route(path));
        monitor.admit(route, Bindings::default(), from)
    };
    let worker = Provenance {
        is_service_worker: true,
        ..plain
    };
    assert!(
        admit("/a", worker).is_err()
            && admit("/files/x", worker).is_err()
            && admit("/files/x", plain).is_ok()
    );

    let part = Provenance {
        is_embedded: true,
        ..plain
    };
    let may_rise = |name: &'static str, path, from| {
        let request = admit(path, from).unwrap();
        let subject =
            (fixture.monitor).activate(fixture.route(path), fixture.domain(name), &request);
        subject.unwrap().may_hold_secrets()
    };
    assert!(may_rise("a", "/a", plain) && !may_rise("a", "/a", part));
    assert!(may_rise("b", "/b", part));
}

#[test]
fn a_secret_page_that_may_post_to_every_route_may_still_post_to_no_other_site() {
    let text = "version = 1\ntags.pay = ''\nserver.accepts = ['pay']\n\
        route = [{ path = '/...', domain = 'a', secrecy = ['pay'] }]\ndomain.a.component = 'a.wasm'";
    let fixture = Fixture::of(text);
    let (monitor, route) = (&*fixture.monitor, fixture.route("/"));
    let request = monitor
        .admit(route, Bindings::default(), Provenance::default())
        .unwrap();
    assert_eq!(*request.label(), secret("pay"));
    let page = |reply| Page {
        monitor,
        route,
        mode: route.browser,
        hostname: "",
        provenance: Provenance {
            is_embedded: true,
            ..Provenance::default()
        },
        client: request.bindings(),
        reply,
    };
    let lower = fixture.start(Label::default()).now();
    let (high, public) = (request.reply(), lower.reply().ok().unwrap());
    let bindings = Bindings::default();
    assert!(page(&high).may_send_to(route, &bindings) && !page(&high).may_lead_anywhere());
    assert!(page(&public).may_send_to(route, &bindings) && page(&public).may_lead_anywhere());
    // A public page may post there, and may not take the answer in.
    let there = Destination {
        address: "/".into(),
        kind: DestinationKind::Route {
            route,
            bindings,
            is_exact: true,
            is_root: true,
        },
    };
    assert!(!page(&public).may_redirect_to(&there, http::StatusCode::FOUND, "/"));
}

#[test]
fn a_guest_that_has_gone_down_may_go_back_to_where_it_started_and_no_higher() {
    let fixture = Fixture::of(
        "version = 1\ntags = { pay = '', other = '' }\n\
        domain.a = { component = 'a.wasm', declassify = ['pay'] }",
    );
    let tracker = fixture.start(secret("pay"));
    assert!(tracker.relabel(|_| Label::default()).is_ok());
    tracker.forget(&Privileges::over(TagSet::everything()));
    let takes = |tag| tracker.relabel(|_| secret(tag)).is_ok();
    assert_eq!(["other", "pay"].map(takes), [false, true]);
}

#[test]
fn a_request_uses_its_clients_share_unless_it_is_one_way() {
    let fixture = Fixture::new();
    let client = |path| {
        let (monitor, route) = (&fixture.monitor, fixture.route(path));
        let mut request = monitor
            .admit(route, Bindings::default(), Provenance::default())
            .unwrap();
        request.client_id = Some(7);
        let subject = monitor.activate(route, fixture.domain("a"), &request);
        subject.unwrap().cause.client_id
    };
    assert_eq!(["/a", "/later"].map(client), [Some(7), None]);
}

#[test]
fn stdin_feels_a_guests_pace_only_until_it_rises() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    assert!(tracker.now().may_pace_stdin());
    raise(&tracker, &secret("pay"));
    assert!(!tracker.now().may_pace_stdin());
}

#[test]
fn a_handle_has_a_label_of_its_own_only_once_it_is_given_one() {
    let fixture = Fixture::new();
    let tracker = fixture.start(Label::default());
    let own = Label::secret(tracker.make_tag().ok().unwrap().into());
    let mut vault = tracker.now().bucket("vault").ok().unwrap();
    assert!(!vault.has_endpoint());
    vault.set_endpoint(tracker.now().endpoint(&own, "a bucket").ok().unwrap());
    assert!(vault.has_endpoint());
}
