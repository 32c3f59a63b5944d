use super::*;

crate::also_on_postgres!(a_peer_gets_a_tag_only_while_an_owner_agrees);

fn with_peer() -> (Server, Peer) {
    let peer = Peer::start();
    let network = format!(
        "reuse = 'label'\nnetworks = ['helper']\n[network.helper]\nurls = ['{}']\naccepts = ['*']\n\
         response_secrecy = []\nconsent = true\npurpose = 'To help'",
        peer.url
    );
    (site(&network).serve(), peer)
}

impl Server {
    fn reaches(&self, peer: &Peer, who: Who<'_>, path: &str) -> bool {
        self.last(who, path, &format!("http POST {}/ x", peer.url)) == "from-peer"
    }

    fn decide(&self, who: Who<'_>, act: &str, tag: &str) -> u16 {
        self.try_act(who, json!({ "act": act, "network": "helper", "tag": tag }))
            .status
    }
}

#[test]
fn a_peer_gets_a_tag_only_while_an_owner_agrees() {
    let (server, peer) = with_peer();
    assert!(server.reaches(&peer, ALICE, "/") && !server.reaches(&peer, ALICE, "/mine"));
    server.says("no owner has agreed for user:alice (rule 18)");
    assert_eq!(
        [BOB, ALICE].map(|who| server.decide(who, "consent", "user:alice")),
        [404, 200]
    );
    assert_eq!(
        [ALICE, BOB].map(|who| server.reaches(&peer, who, "/mine")),
        [true, false]
    );
    let view = server.view(ALICE, "/consent/helper");
    assert_eq!(
        [&view["purpose"], &view["agreed"]],
        [&json!("To help"), &json!(["user:alice"])]
    );
    assert_eq!(server.decide(ALICE, "withdraw", "user:alice"), 200);
    assert!(!server.reaches(&peer, ALICE, "/mine"));
}

#[test]
fn each_tag_needs_its_own_owner() {
    let (server, peer) = with_peer();
    let (plans, in_red) = (
        server.make(ALICE, "Plans"),
        Who {
            groups: "red",
            ..BOB
        },
    );
    server.share(ALICE, &plans, BOB, "writer");
    let both = plans.path.replace("docs", "both");
    assert_eq!(
        [&plans.tag, "team:red", "user:bob"].map(|tag| server.decide(in_red, "consent", tag)),
        [404, 404, 200]
    );
    assert!(!server.reaches(&peer, BOB, &both) && !server.reaches(&peer, in_red, "/teams/red"));
    server.decide(ALICE, "consent", &plans.tag);
    assert_eq!(
        [BOB, ALICE].map(|who| server.reaches(&peer, who, &both)),
        [true, false]
    );

    server.share(ALICE, &plans, BOB, "owner");
    server.unshare(BOB, &plans, ALICE).ok();
    assert!(!server.reaches(&peer, BOB, &both));
}

#[test]
fn the_consent_of_an_owner_through_a_group_lasts_as_long_as_that_share() {
    let (server, peer) = with_peer();
    let (plans, in_red) = (
        server.make(ALICE, "Plans"),
        Who {
            groups: "red",
            ..BOB
        },
    );
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "group": "red", "right": "owner" }),
    );
    server.act(in_red, json!({ "act": "accept", "tag": plans.tag }));
    assert_eq!(server.decide(in_red, "consent", &plans.tag), 200);
    server.share(ALICE, &plans, MALLORY, "reader");
    server.unshare(ALICE, &plans, MALLORY).ok();
    assert!(server.reaches(&peer, ALICE, &plans.path));
    server.act(
        ALICE,
        json!({ "act": "unshare", "tag": plans.tag, "group": "red" }),
    );
    assert!(!server.reaches(&peer, ALICE, &plans.path));
}

#[test]
fn consent_lapses_when_the_peer_or_the_purpose_changes() {
    let (server, peer) = with_peer();
    let shown = server.view(ALICE, "/consent/helper")["terms"].clone();
    let agree = || {
        server.try_act(
            ALICE,
            json!({ "act": "consent", "network": "helper", "tag": "user:alice", "terms": shown }),
        )
    };
    agree().ok();
    assert!(server.reload() && server.reaches(&peer, ALICE, "/mine"));
    server.edit("policy.toml", "To help", "To sell");
    assert!(server.reload() && !server.reaches(&peer, ALICE, "/mine"));
    assert_has(&agree().body, "has just changed");
}
