//! "Your data": listings, exports, passwords and erasure.

use super::*;

crate::also_on_postgres!(
    an_owner_sees_only_what_they_accept_in_whole,
    a_backup_holds_every_decision,
);

#[test]
fn an_owner_sees_only_what_they_accept_in_whole() {
    let server = site("").serve();
    let bait = server.make(MALLORY, "Bait");
    server.share(MALLORY, &bait, ALICE, "writer");
    let write = |path: &str, word: &str| {
        server.script(
            ALICE,
            path,
            &format!("reply header set-cookie c=jar-{word}; kv set default {word} x"),
        );
        server
            .post(
                ALICE,
                &format!("{path}/sql"),
                &format!("INSERT INTO notes (title) VALUES ('row-{word}')"),
            )
            .ok();
    };
    let seen_by = |who| {
        (
            server.view(who, "/data"),
            server.try_act(who, json!({ "act": "export" })).ok(),
        )
    };
    write(&bait.path, "open");
    let before = seen_by(MALLORY);
    write(&bait.path.replace("docs", "both"), "secret");
    assert_eq!(seen_by(MALLORY), before);

    let (listed, exported) = before;
    assert_has(&listed["stored"].to_string(), r#""kind":"database""#);
    assert_has(
        &listed["history"].to_string(),
        "shared it with the user alice, as writer",
    );
    assert_has(&exported, "row-open");
    assert_lacks(&exported, "jar-open");
    assert!(
        exported
            .split(r#""order":"#)
            .skip(1)
            .all(|rest| rest.starts_with("0}")),
        "{exported}"
    );
    let (listed, exported) = seen_by(ALICE);
    assert_eq!(
        listed["readers"],
        json!({ "user:alice": ["the user alice"] })
    );
    assert_has(&exported, "row-secret");
    assert_lacks(&exported, "row-open");
}

#[test]
fn an_owner_is_not_given_a_file_whose_label_is_lost() {
    let server = site(
        "[[route]]\npath = '/files'\ndomain = 'files'\nsecrecy = ['user:{auth.user}']\n\
         [domain.files]\ncomponent = 'aware.wasm'\nmounts = ['home']\nclearance = ['payroll']\n\
         [mount.home]\nhost = 'home/{auth.user}'\nguest = '/home'\nsecrecy = ['user:{auth.user}']\n\
         file_labels = true\nwritable = true",
    );
    server.write("home/alice/plain", "her-own");
    let server = server.serve();
    server.steps(
        ALICE,
        "/files",
        &[("difc create /home/pay payroll,user:alice", "ok")],
    );
    std::fs::copy(
        server.path("home/alice/pay"),
        server.path("home/alice/copied"),
    )
    .unwrap();
    let exported = server.try_act(ALICE, json!({ "act": "export" })).ok();
    assert_has(&exported, "her-own");
    assert_lacks(&exported, "copied");
}

#[test]
fn a_backup_holds_every_decision() {
    let mut server = site("").serve();
    let plans = server.make(ALICE, "Plans");
    server.share(ALICE, &plans, BOB, "reader");
    server.script(ALICE, &plans.path, "kv set default k ring");
    server.stop();
    let (backup, restored) = (
        server.run("data export policy.toml").ok(),
        on_sqlite(|| site("")),
    );
    restored.write("backup", backup);
    restored.run("data import policy.toml backup").ok();
    let restored = restored.serve();
    restored.steps(
        BOB,
        &plans.path,
        &[("kv get default k", "ring"), ("kv delete default k", "!…")],
    );
    assert_eq!(restored.view(BOB, "")["documents"][0]["name"], "Plans");
    assert_eq!(restored.status(MALLORY, &plans), 403);
}

#[test]
fn an_account_changes_its_password_and_erases_itself() {
    let site = site("");
    site.edit("policy.toml", HEADER_LOGIN, "kind = 'accounts'");
    let server = site.serve();
    let [alice, bob] = ["alice", "bob"].map(|name| {
        Finished::of(site.feed(&format!("user add policy.toml {name}"), b"old password")).ok();
        let token = site
            .run(&format!("user token policy.toml {name} test"))
            .ok();
        format!("authorization: Bearer {}\r\n", token.trim())
    });
    let act = |login: &str, act: Value| {
        server
            .connect()
            .ask(ANONYMOUS, "POST", "/_difc/me", login, &act.to_string())
    };
    let write = |login: &str, path: &str, word: &str| {
        let headers = format!("{login}x-script: kv set default {word} x\r\n");
        server
            .connect()
            .ask(ANONYMOUS, "GET", path, &headers, "")
            .status
    };
    let [hers, his] = [&alice, &bob].map(|login| {
        let made: Value = act(login, json!({ "act": "new", "family": "doc", "name": "n" }))
            .ok()
            .parse()
            .unwrap();
        Document::with_tag(made["tag"].as_str().unwrap())
    });
    let share = |name| {
        act(
            &bob,
            json!({ "act": "share", "tag": his.tag, "user": name, "right": "writer" }),
        )
    };
    assert_has(&share("alcie").body, "there is no user");
    share("ALICE").ok();
    act(&alice, json!({ "act": "accept", "tag": his.tag })).ok();
    for (path, word) in [
        ("/mine", "her-own"),
        (&hers.path, "her-document"),
        (&his.path, "her-gift"),
    ] {
        assert_eq!(write(&alice, path, word), 200);
    }

    let change = |old| {
        act(
            &alice,
            json!({ "act": "password", "password": old, "new": "new password" }),
        )
        .status
    };
    assert_eq!(["a guess", "old password"].map(change), [400, 200]);
    let erase = |name, password| {
        act(
            &alice,
            json!({ "act": "erase", "name": name, "password": password }),
        )
        .status
    };
    assert_eq!(
        [erase("bob", "new password"), erase("alice", "old password")],
        [400; 2]
    );
    assert_eq!(erase("alice", "new password"), 200);
    assert_eq!(
        [&alice, &bob].map(|login| write(login, "/mine", "later")),
        [401, 200]
    );
    let left = server.run("data export policy.toml").ok();
    assert_has(&left, "her-gift");
    for gone in [
        "her-own",
        "her-document",
        &hers.tag,
        r#"offer\"\"user alice"#,
    ] {
        assert_lacks(&left, gone);
    }
}
