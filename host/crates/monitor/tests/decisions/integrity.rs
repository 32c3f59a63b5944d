//! What keeps a guest's integrity, and what takes it.

use super::*;

pub(super) const POLICY: &str = "version = 1
tags = { pay = '', checked = '' }
function.sure.response_integrity = ['checked']
function.unsure = {}
mount.etc = { host = 'etc', guest = '/etc', secrecy = ['pay'], integrity = ['checked'] }
bucket.inbox.secrecy = []
bucket.ledger = { secrecy = [], integrity = ['checked'] }
[domain.a]
component = 'a.wasm'
functions = ['sure', 'unsure']
mounts = ['etc']
buckets = ['inbox']
calls = ['notary']
[domain.trusting]
component = 'b.wasm'
endorse_inputs = ['checked']
integrity = ['checked']
buckets = ['inbox', 'ledger']
[domain.notary]
component = 'c.wasm'
integrity = []
endorse = ['checked']";

#[test]
fn a_guest_that_must_keep_its_integrity_calls_only_a_function_whose_results_have_it() {
    let fixture = Fixture::of(POLICY);
    let tracker = fixture.start(vouched());
    let calls = |name| {
        let mut functions = fixture.policy.functions.iter();
        let function = functions.find(|function| function.location.table == name);
        tracker.call_function(function.unwrap()).is_ok()
    };
    assert_eq!(
        ["[function.sure]", "[function.unsure]"].map(calls),
        [true, false]
    );
}

#[test]
fn what_is_untrusted_can_be_watched_only_by_a_guest_that_endorses_its_inputs() {
    let fixture = Fixture::of(POLICY);
    let watches = |name| {
        let subject = fixture.start_in(name, vouched()).now();
        subject.may_observe(&subject.bucket("inbox").ok().unwrap())
    };
    assert_eq!(["a", "trusting"].map(watches), [false, true]);
}

#[test]
fn a_file_that_anyone_may_write_loses_its_mounts_integrity_and_keeps_its_secrecy() {
    let fixture = Fixture::of(POLICY);
    let subject = fixture.start(Label::default()).now();
    let mount = subject.mounts().next().unwrap();
    let label = |others| {
        let marks = FileLabel::Mode {
            others_read: others,
            others_write: others,
        };
        subject.file(&mount, marks, "").ok().unwrap().label()
    };
    assert_eq!([false, true].map(label), [mount.label(), secret("pay")]);
}
