use super::*;

crate::also_on_postgres!(
    a_share_counts_from_its_acceptance_until_its_removal,
    a_reader_changes_nothing_and_a_writer_does,
    an_invitation_admits_until_it_ends,
    deleting_a_document_erases_its_data_and_no_other,
);

const CAROL: Who<'_> = Who {
    user: Some("carol"),
    groups: "red",
};

#[test]
fn a_share_counts_from_its_acceptance_until_its_removal() {
    let site = site("");
    let (server, other_host) = (site.serve(), site.serve());
    let plans = server.make(ALICE, "Plans");
    server.steps(
        ALICE,
        &plans.path,
        &[("kv keys default", ""), ("kv set default k ring", "ok")],
    );
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "user": "bob", "right": "writer" }),
    );
    assert_eq!(other_host.status(BOB, &plans), 403);
    assert_eq!(
        server.view(BOB, "")["offers"],
        json!([{ "tag": plans.tag, "by": "alice", "right": "writer" }])
    );

    server.act(BOB, json!({ "act": "accept", "tag": plans.tag }));
    other_host.steps(
        BOB,
        &plans.path,
        &[
            ("kv get default k", "ring"),
            ("kv set default k cake", "ok"),
        ],
    );
    assert_eq!(server.last(ALICE, &plans.path, "kv get default k"), "cake");
    let listed =
        json!([{ "tag": plans.tag, "name": "Plans", "right": "writer", "path": plans.path }]);
    assert_eq!(server.view(BOB, "")["documents"], listed);

    server.unshare(ALICE, &plans, BOB).ok();
    assert_eq!(other_host.status(BOB, &plans), 403);
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "user": "bob", "right": "reader" }),
    );
    assert_eq!(
        [ALICE, BOB].map(|who| other_host.status(who, &plans)),
        [200, 403]
    );
}

#[test]
fn each_member_of_a_group_accepts_for_themselves() {
    let server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "group": "red", "right": "reader" }),
    );
    let (dave, left_group) = (
        Who {
            user: Some("dave"),
            ..CAROL
        },
        user("carol"),
    );
    server.act(CAROL, json!({ "act": "accept", "tag": plans.tag }));
    assert_eq!(
        server
            .try_act(BOB, json!({ "act": "accept", "tag": plans.tag }))
            .status,
        404
    );
    assert_eq!(
        [CAROL, dave, left_group].map(|who| server.status(who, &plans)),
        [200, 403, 403]
    );
    server.act(CAROL, json!({ "act": "leave", "tag": plans.tag }));
    assert_eq!(server.status(CAROL, &plans), 403);
    assert_eq!(
        [CAROL, dave].map(|who| server.view(who, "")["offers"].as_array().unwrap().len()),
        [0, 1]
    );
}

#[test]
fn declining_a_second_offer_keeps_the_share_that_was_accepted() {
    let server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, CAROL, "reader");
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "group": "red", "right": "writer" }),
    );
    let offers = || server.view(CAROL, "")["offers"].as_array().unwrap().len();
    assert_eq!(offers(), 1);
    for (act, status) in [("decline", 200), ("leave", 403)] {
        server.act(CAROL, json!({ "act": act, "tag": plans.tag }));
        assert_eq!((offers(), server.status(CAROL, &plans)), (0, status));
    }
}

#[test]
fn a_reader_changes_nothing_and_a_writer_does() {
    let peer = Peer::start();
    let server = site(&format!(
        "reuse = 'label'\nclearance = ['doc:*']\nnetworks = ['peer']\n\
         [network.peer]\nurls = ['{}']\naccepts = ['doc:*']\nresponse_secrecy = []",
        peer.url
    ))
    .serve();
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, BOB, "reader");
    server.share(ALICE, &plans, CAROL, "writer");
    server.script(ALICE, &plans.path, "kv set default k ring; remember hers");
    let (get, post) = (
        format!("http GET {}/", peer.url),
        format!("http POST {}/ x", peer.url),
    );
    let steps = |written, sent, recalled, access| {
        [
            ("kv get default k", "ring"),
            ("kv set default other x", written),
            (
                "kv add default count 0",
                if written == "ok" { "0" } else { written },
            ),
            (get.as_str(), "from-peer"),
            (post.as_str(), sent),
            ("recall", recalled),
            ("header difc-access", access),
        ]
    };
    server.steps(BOB, &plans.path, &steps("!…", "!…", "", "read"));
    server.says(
        "may not change [bucket.default]: its user may only read a document in its label (rule 17)",
    );
    server.script(BOB, &plans.path, "remember his");
    server.steps(
        CAROL,
        &plans.path,
        &steps("ok", "from-peer", "hers", "none"),
    );

    let after_rising = format!("difc raise {}; kv set default risen x", plans.tag);
    let [by_reader, by_writer] = [BOB, CAROL].map(|who| server.script(who, "/", &after_rising));
    assert!(
        by_reader[0] == "ok" && by_reader[1].starts_with('!'),
        "{by_reader:?}"
    );
    assert_eq!(by_writer, ["ok", "ok"]);

    let sql = "INSERT INTO notes (title) VALUES ('a')\nSELECT count(*) FROM notes";
    assert_eq!(server.post(CAROL, &plans.sql(), sql).lines(), ["ok", "1"]);
    assert_eq!(
        server
            .post(BOB, &plans.sql(), &sql.replace("'a'", "'b'"))
            .lines(),
        [DENIED, "1"]
    );
}

#[test]
fn only_an_owner_changes_who_has_a_document_and_a_stranger_cannot_tell_that_it_exists() {
    let server = site("").serve();
    let (plans, none) = (
        server.make(ALICE, "Plans"),
        Document::with_tag(&format!("doc:{:032}", 7)),
    );
    server.share(ALICE, &plans, BOB, "writer");
    let answers = |who, Document { tag, path }: &Document| {
        let acts = ["rename", "share", "unshare", "invite", "cancel-invitations", "delete"].map(|act| {
            server.try_act(who, json!({ "act": act, "tag": tag, "name": "x", "user": "mallory", "right": "owner", "days": 1 }))
        });
        let looks = [
            path.clone(),
            format!("/_difc/me/documents/{tag}"),
            format!("/_difc/me/join/{tag}/guess"),
        ];
        let all = acts
            .into_iter()
            .chain(looks.map(|path| server.get(who, &path)));
        Vec::from_iter(all.map(|answer| (answer.status, answer.body)))
    };
    assert_eq!(answers(MALLORY, &plans), answers(MALLORY, &none));
    assert!(
        answers(BOB, &plans)[..6]
            .iter()
            .all(|(status, _)| *status == 404)
    );
    server.says("refused what only an owner may do");
    assert!(
        answers(ALICE, &plans)[..6]
            .iter()
            .all(|(status, _)| *status == 200)
    );
}

#[test]
fn a_document_keeps_its_last_owner() {
    let server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "user": "bob", "right": "owner" }),
    );
    server.act(
        ALICE,
        json!({ "act": "share", "tag": plans.tag, "group": "red", "right": "owner" }),
    );
    for act in ["leave", "unshare", "share"] {
        let refused = server.try_act(
            ALICE,
            json!({ "act": act, "tag": plans.tag, "user": "alice", "right": "writer" }),
        );
        assert_has(&refused.body, "would have no owner");
    }
    assert_has(
        &server
            .try_act(ALICE, json!({ "act": "erase", "name": "alice" }))
            .body,
        "hand it over or delete it",
    );
    server.act(BOB, json!({ "act": "accept", "tag": plans.tag }));
    server.act(ALICE, json!({ "act": "leave", "tag": plans.tag }));
    assert_eq!(
        [ALICE, BOB].map(|who| server.status(who, &plans)),
        [403, 200]
    );
}

#[test]
fn an_invitation_admits_until_it_ends() {
    let server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    let invite = |days: f64| {
        let made = server.act(
            ALICE,
            json!({ "act": "invite", "tag": plans.tag, "right": "reader", "days": days }),
        );
        made["link"].as_str().unwrap().to_owned()
    };
    let join = |who, link: &str| {
        let secret = link.rsplit('/').next();
        server
            .try_act(
                who,
                json!({ "act": "join", "tag": plans.tag, "secret": secret }),
            )
            .status
    };
    let (link, brief) = (invite(7.0), invite(0.00001));
    assert_has(&server.get(BOB, &link).ok(), r#""by":"alice""#);
    assert_eq!(server.status(BOB, &plans), 403);
    assert_eq!(
        [
            join(BOB, &link),
            join(ALICE, &link),
            server.status(BOB, &plans)
        ],
        [200; 3]
    );
    assert_eq!(server.view(ALICE, "")["documents"][0]["right"], "owner");
    eventually("its end", || server.get(CAROL, &brief).status == 404);
    assert_eq!(join(CAROL, &brief), 404);

    server.unshare(ALICE, &plans, BOB).ok();
    assert_eq!([join(BOB, &link), server.status(BOB, &plans)], [404, 403]);
    let too_long = json!({ "act": "invite", "tag": plans.tag, "right": "reader", "days": 31 });
    assert_has(&server.try_act(ALICE, too_long).body, "up to 30 days");

    let referred = format!("referer: http://test{link}\r\nx-script: header referer\r\n");
    assert_eq!(
        server.connect().ask(ALICE, "GET", "/", &referred, "").ok(),
        "none"
    );
}

#[test]
fn a_removal_ends_that_users_streams_and_no_others() {
    let server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, BOB, "reader");
    let [mut hers, mut his] = [ALICE, BOB].map(|who| {
        let mut stream = server.connect();
        stream.send(
            who,
            "GET",
            &format!("/_difc/changes?page={}", plans.path),
            "",
        );
        assert_has(&stream.head(), "200 OK");
        stream.chunk().unwrap();
        stream
    });
    server.make(BOB, "Unrelated");
    server.script(ALICE, &plans.path, "kv set default k v");
    for stream in [&mut hers, &mut his] {
        assert_has(&stream.chunk().unwrap(), "bucket.default");
    }
    server.unshare(ALICE, &plans, BOB).ok();
    assert_eq!(his.chunk().unwrap(), "");
    server.script(ALICE, &plans.path, "kv set default k w");
    assert_has(&hers.chunk().unwrap(), "bucket.default");
}

#[test]
fn deleting_a_document_erases_its_data_and_no_other() {
    let server = site("").serve();
    let [plans, other] = ["Plans", "Other"].map(|name| server.make(ALICE, name));
    for (document, word) in [(&plans, "doomed"), (&other, "lasting")] {
        server.share(ALICE, document, BOB, "writer");
        server.script(BOB, &document.path, &format!("kv set default k {word}"));
        server
            .post(
                BOB,
                &document.sql(),
                &format!("INSERT INTO notes (title) VALUES ('{word}')"),
            )
            .ok();
    }
    server.write(".difc/audit.jsonl.2.gz", "");
    server.act(ALICE, json!({ "act": "delete", "tag": plans.tag }));
    server.says("audit.jsonl.2.gz is compressed");
    assert_eq!([ALICE, BOB].map(|who| server.status(who, &plans)), [403; 2]);
    let left = server.run("data export policy.toml").ok();
    for gone in ["doomed", "Plans", &plans.tag] {
        assert_lacks(&left, gone);
    }
    assert_eq!(
        server
            .post(BOB, &other.sql(), "SELECT title FROM notes")
            .ok(),
        "lasting"
    );
}

#[test]
fn only_the_roles_of_a_family_make_its_documents_and_a_bad_act_names_its_fault() {
    let site = site("");
    site.edit("policy.toml", "[share.doc]", "[share.doc]\nroles = ['hr']");
    let server = site.serve();
    let tag = server.make(HANNAH, "Plans").tag;
    assert_eq!(
        server
            .try_act(BOB, json!({ "act": "new", "family": "doc", "name": "x" }))
            .status,
        404
    );
    for (act, fault) in [
        (
            json!({ "act": "new", "family": "doc", "name": " " }),
            "one line of 1 to 200",
        ),
        (
            json!({ "act": "new", "family": "user", "name": "x" }),
            "no [share.user]",
        ),
        (
            json!({ "act": "share", "tag": "user:hannah", "user": "bob", "right": "reader" }),
            "not of a family",
        ),
        (
            json!({ "act": "share", "tag": tag, "right": "reader" }),
            "either a user or a group",
        ),
        (
            json!({ "act": "share", "tag": tag, "user": "bob", "right": "boss" }),
            "unknown variant `boss`",
        ),
        (
            json!({ "act": "rename", "tag": tag }),
            "missing field `name`",
        ),
    ] {
        let refused = server.try_act(HANNAH, act);
        assert_eq!(refused.status, 400);
        assert_has(&refused.body, fault);
    }
}

#[test]
fn a_browsers_post_needs_the_hosts_own_form() {
    let server = site("").serve();
    let post = |body: &str| {
        let headers = "sec-fetch-site: same-origin\r\ncookie: difc-form=t\r\n";
        let body = format!("act=new&family=doc&name=x&{body}");
        server
            .connect()
            .ask(ALICE, "POST", "/_difc/me", headers, &body)
            .status
    };
    assert_eq!(
        [
            "as=alice",
            "as=alice&token=u",
            "as=bob&token=t",
            "as=alice&token=t"
        ]
        .map(post),
        [400, 400, 403, 303]
    );
    assert_eq!(
        server.view(ALICE, "")["documents"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_pages_script_cannot_read_the_hosts_pages() {
    let server = site("").serve();
    let ask = |purpose| {
        let headers = format!("sec-fetch-site: same-origin\r\nsec-fetch-dest: {purpose}\r\n");
        server
            .connect()
            .ask(ALICE, "GET", "/_difc/me", &headers, "")
            .status
    };
    assert_eq!(["empty", "document"].map(ask), [403, 200]);
}

#[test]
fn one_senders_offers_hide_no_others() {
    let server = site("").serve();
    for who in [MALLORY; 51].into_iter().chain([ALICE]) {
        let (tag, to) = (
            server.make(who, "Plans").tag,
            if who.user == ALICE.user {
                ("group", "red")
            } else {
                ("user", "carol")
            },
        );
        server.act(
            who,
            json!({ "act": "share", "tag": tag, to.0: to.1, "right": "reader" }),
        );
    }
    assert_eq!(server.view(CAROL, "")["offers"][1]["by"], "alice");
}

#[test]
fn a_reader_leaves_half_of_the_cookie_quota_to_writers() {
    let server = site("limits.storage = '4KiB'").serve();
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, BOB, "reader");
    let set = |who, bytes| {
        let headers = format!(
            "sec-fetch-dest: document\r\nx-script: reply header set-cookie c={}\r\n",
            "x".repeat(bytes)
        );
        server
            .connect()
            .ask(who, "GET", &plans.path, &headers, "")
            .status
    };
    assert_eq!(
        [set(BOB, 100), set(BOB, 2500), set(ALICE, 2500)],
        [200, 503, 200]
    );
}

#[test]
fn the_command_does_what_the_pages_do() {
    let mut server = site("").serve();
    let owner = |arguments: &str| server.run(&format!("owner policy.toml {arguments}"));
    let plans = Document::with_tag(owner("alice new doc Plans").ok().trim());
    let tag = &plans.tag;
    owner(&format!("alice share {tag} writer --group red")).ok();
    assert_eq!(owner(&format!("carol accept {tag}")).status, 2);
    owner(&format!("carol --member-of red accept {tag}")).ok();
    let link = owner(&format!("alice invite {tag} reader")).ok();
    owner(&format!("bob join https://example.com{link}")).ok();
    assert_eq!([BOB, CAROL].map(|who| server.status(who, &plans)), [200; 2]);
    assert_has(&owner(&format!("bob show {tag}")).ok(), r#""group": "red""#);
    owner(&format!("alice unshare {tag} --user bob")).ok();
    assert_eq!(server.status(BOB, &plans), 403);
    assert_has(&owner("alice history").ok(), "removed the user bob");
    owner(&format!("alice delete {tag} --yes")).ok();
    assert_eq!(server.status(CAROL, &plans), 403);
    assert_has(
        &server.audit(),
        r#""alice" shared with "the group red" as writer"#,
    );
}

#[test]
fn a_program_that_embeds_the_host_offers_the_same_under_its_own_login() {
    use difc_host::{Host, Login, Policy, Service};
    use http_body_util::BodyExt;
    use tower_service::Service as _;
    let site = site("");
    site.edit("policy.toml", HEADER_LOGIN, "kind = 'embedded'");
    embedded::block_on(async {
        let host = Host::builder(Policy::load(site.path("policy.toml")).unwrap());
        let mut service = Service::new(
            host.terminal(std::io::sink(), std::io::sink())
                .start()
                .await
                .unwrap(),
        );
        let mut post = async |user, path: &str, body: String| {
            let request = http::Request::post(path)
                .header("host", "test")
                .header("x-script", "say hello");
            let body = http_body_util::Full::new(bytes::Bytes::from(body));
            let response = service
                .call(request.extension(Login::new(user)).body(body).unwrap())
                .await
                .unwrap();
            (
                response.status(),
                response.into_body().collect().await.unwrap().to_bytes(),
            )
        };
        let (_, made) = post("alice", "/_difc/me", "act=new&family=doc&name=Plans".into()).await;
        let made: Value = serde_json::from_slice(&made).unwrap();
        let Document { tag, path } = Document::with_tag(made["tag"].as_str().unwrap());
        assert_eq!(post("bob", &path, String::new()).await.0, 403);
        post(
            "alice",
            "/_difc/me",
            format!("act=share&tag={tag}&user=bob&right=reader"),
        )
        .await;
        post("bob", "/_difc/me", format!("act=accept&tag={tag}")).await;
        assert_eq!(post("bob", &path, String::new()).await.0, 200);
    });
}
