//! What gets on record, where no guest is told.

use super::*;
use difc_audit::Kind;

impl Fixture {
    /// The kind and the summary of each record that `act` leads to.
    fn records<T>(&self, act: impl FnOnce() -> T) -> Vec<(Kind, String)> {
        let mut listener = self.audit.listen();
        act();
        std::iter::from_fn(|| listener.try_recv().ok())
            .map(|record| (record.kind, record.summary.clone()))
            .collect()
    }
}

#[test]
fn endorsing_an_input_is_on_record_only_if_it_lacked_the_integrity() {
    let fixture = Fixture::of(integrity::POLICY);
    let starts = |label| fixture.records(|| fixture.start_in("trusting", label));
    let summary = "keeps its integrity on taking in what it is called with";
    assert_eq!(starts(Label::default()), [(Kind::Release, summary.into())]);
    assert_eq!(starts(vouched()), []);

    let tracker = fixture.start_in("trusting", vouched());
    let reads = |name| {
        let bucket = tracker.now().bucket(name).ok().unwrap();
        fixture.records(|| assert!(may::<Read>(&tracker, &bucket)))
    };
    assert_eq!(["inbox", "ledger"].map(|name| reads(name).len()), [1, 0]);
}

#[test]
fn a_callee_that_vouches_for_its_answer_is_on_record_before_it_starts() {
    let fixture = Fixture::of(integrity::POLICY);
    let calls = |label| {
        let (caller, notary) = (fixture.start(label), fixture.domain("notary"));
        fixture.records(|| caller.call(notary, Endpoint::default()).ok().unwrap())
    };
    let summary = "lets a caller see how a request ends";
    assert_eq!(calls(vouched()), [(Kind::Release, summary.into())]);
    assert_eq!(calls(Label::default()), []);
}

#[test]
fn each_thing_that_is_lost_without_an_error_is_on_record() {
    let fixture = Fixture::new();
    let subject = fixture.start_in("warm", secret("pay")).now();
    let mount = subject.mounts().next().unwrap();
    let lookup = fixture.start(Label::default()).look_up("name.example");
    let peer = lookup.ok().unwrap().target().peer.clone();
    let records = fixture.records(|| {
        subject.report_cut(&mount);
        subject.deny(Event::CutSocket(peer.clone()));
        fixture
            .audit
            .report_unkept_cookies(fixture.route("/a"), "it is full");
    });
    let kinds: Vec<_> = records.iter().map(|(kind, _)| *kind).collect();
    assert_eq!(kinds, [Kind::Denial, Kind::Denial, Kind::Refusal]);
    assert!(records[0].1.contains("[mount.own]") && records[1].1.contains("socket"));
}

#[test]
fn a_request_that_repeats_the_last_is_on_record_as_that_was() {
    let fixture = Fixture::of(
        "version = 1\ntags.pay = ''\n\
        route = [{ path = '/sum', domain = 'a' }, { path = '/pay', domain = 'a', secrecy = ['pay'] }]\n\
        domain.a = { component = 'a.wasm', secrecy = ['pay'], declassify_replies = ['pay'] }",
    );
    let monitor = &fixture.monitor;
    let asks = |path| {
        let route = fixture.route(path);
        let records = fixture.records(|| {
            let request = monitor.admit(route, Bindings::default(), Provenance::default())?;
            monitor.activate(route, fixture.domain("a"), &request)
        });
        Vec::from_iter(records.into_iter().map(|(kind, _)| kind))
    };
    assert_eq!(["/sum", "/sum"].map(asks), [[Kind::Release]; 2]);
    assert_eq!(["/pay", "/pay"].map(asks), [[Kind::Refusal]; 2]);
}
