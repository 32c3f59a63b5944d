//! Work that has begun, or waits, when a right changes or a label rises.

use super::*;

/// The probe may open sockets to `peer`, and send it requests. Returns the peer's address too.
fn with_peer(peer: &Peer, lines: &str) -> (Server, String) {
    let (url, address) = (&peer.url, peer.url.replace("http://", ""));
    let site = site(&format!(
        "reuse = 'label'\nclearance = ['doc:*']\nnetworks = ['peer']\n[network.peer]\n\
         urls = ['{url}', 'tcp://{address}']\naccepts = ['doc:*', 'user:*']\nresponse_secrecy = []\n{lines}"
    ));
    (site.serve(), address)
}

#[test]
fn a_withdrawal_cuts_the_socket_that_an_instance_has_kept() {
    let peer = Peer::start();
    let (server, address) = with_peer(&peer, "consent = true\npurpose = 'To help'");
    let decide = |act| {
        server.act(
            ALICE,
            json!({ "act": act, "network": "peer", "tag": "user:alice" }),
        )
    };
    decide("consent");
    assert_eq!(
        server.last(ALICE, "/mine", &format!("tcp connect {address}")),
        "ok"
    );
    server.make(ALICE, "Another decision");
    assert_eq!(server.last(ALICE, "/mine", "tcp send early"), "ok");
    decide("withdraw");
    assert!(
        server
            .last(ALICE, "/mine", "tcp send late")
            .starts_with('!')
    );
}

#[test]
fn a_rise_to_a_document_cuts_a_readers_upload_and_socket_and_not_a_writers() {
    let peer = Peer::start();
    let (server, address) = with_peer(&peer, "");
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, BOB, "reader");
    for (open, send) in [
        (format!("tcp connect {address}"), "tcp send x"),
        (format!("http start POST {}/", peer.url), "http send x"),
    ] {
        let script = format!("{open}; difc raise {}; {send}", plans.tag);
        let is_refused = |who| server.last(who, "/", &script).starts_with('!');
        assert_eq!([BOB, ALICE].map(is_refused), [true, false], "{open}");
    }
}

#[test]
fn a_one_way_request_that_waits_runs_with_the_rights_of_its_start() {
    let server = site(
        "reuse = 'label'\nmounts = ['gate']\n[mount.gate]\nhost = 'gate'\nguest = '/gate'\n\
         [[route]]\npath = '/drop/{id}'\ndomain = 'app'\nsecrecy = ['doc:{path.id}']\none_way = true",
    );
    server.write("gate/shut", "");
    let server = server.serve();
    let [plans, other] = ["Plans", "Other"].map(|name| server.make(ALICE, name));
    server.share(ALICE, &plans, BOB, "writer");
    for document in [&plans, &other] {
        server.share(ALICE, document, MALLORY, "writer");
    }
    let drop = plans.path.replace("docs", "drop");
    for (who, script) in [
        (ALICE, "file await /gate/go"),
        (BOB, "kv set default bob x"),
        (MALLORY, "kv set default mallory x"),
    ] {
        assert_eq!(server.try_script(who, &drop, script).status, 202);
    }
    server.unshare(ALICE, &plans, BOB).ok();
    server.unshare(ALICE, &other, MALLORY).ok();
    server.write("gate/go", "");
    server.says("its user lost the right to send it while it waited");
    eventually("the other has run", || {
        server.last(ALICE, &plans.path, "kv keys default") == "mallory"
    });
}

#[test]
fn deleting_a_document_lets_a_command_finish_another_users_message() {
    let script = "difc receiver jobs; repeat 9 [difc wait jobs.in; file write /open/took-$ 1; file await /open/go; file write /open/did-$ 1]";
    let server = site(&format!(
        "sends = ['jobs']\n[mailbox.jobs]\n[mount.open]\nhost = 'open'\nguest = '/open'\nwritable = true\n\
         [domain.worker]\ncomponent = 'aware.wasm'\nstart = true\nenv.SCRIPT = '{script}'\nreceives = ['jobs']\n\
         mounts = ['open']\nclearance = ['doc:*']"
    ));
    server.write("open/made", "");
    let server = server.serve();
    server.script(ALICE, "/", "difc sender jobs; difc send jobs a");
    server.await_file("open/took-a");
    let empty = server.make(MALLORY, "Empty");
    server.act(MALLORY, json!({ "act": "delete", "tag": empty.tag }));
    server.write("open/go", "");
    server.await_file("open/did-a");
}
