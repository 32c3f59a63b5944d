//! `difc:host/labels`, `endpoints` and `pickles`.

use crate::support::*;

crate::also_on_postgres!(
    a_guest_with_integrity_sees_and_writes_only_entries_that_have_it,
    stored_privileges_outlast_a_restart_for_those_who_could_read_them,
);

fn aware(lines: &str) -> Server {
    town(&[("app", "aware", lines)], "").serve()
}

const OWNER: &str =
    "clearance = ['payroll']\ndeclassify = ['payroll']\nmounts = ['open', 'salaries']";

#[test]
fn a_guest_reads_its_label_ceiling_and_privileges() {
    let server = aware(CLEARED);
    server.steps(
        HANNAH,
        "/my/app",
        &[
            ("difc label", "{user:hannah}"),
            ("difc ceiling", "{payroll, user:hannah}"),
            ("difc holds clearance=payroll", "true"),
            ("difc holds declassify=payroll", "false"),
        ],
    );
    assert_eq!(server.last(BOB, "/app", "difc ceiling"), "public");
}

#[test]
fn asking_changes_nothing_and_is_not_audited() {
    let mut server = aware(CLEARED);
    server.steps(
        HANNAH,
        "/app",
        &[
            ("difc can read payroll", "ok"),
            ("difc can read t", "!rule 3: t"),
            ("difc can write payroll", "ok"),
            ("difc can become payroll", "ok"),
            ("difc can call app", "!rule 2: "),
            ("difc can request http://example.test/", "!rule 2: "),
            ("difc can print", "ok"),
            ("difc label", "public"),
            ("difc raise payroll", "ok"),
            ("difc can print", "!rule 5: payroll"),
            ("difc can write -", "!rule 8: payroll"),
            ("difc can send -", "!rule 4: payroll"),
            ("difc can send payroll,t", "ok"),
            ("difc can become -", "!rule 7: payroll"),
            ("difc can reply", "ok"),
        ],
    );
    assert_lacks(&server.audit(), "denied");
}

#[test]
fn each_change_of_label_takes_its_privilege() {
    let script =
        "difc raise t; difc declassify t; difc endorse checked; difc demote checked; difc label";
    let lines = |privileges: &str| aware(privileges).script(ROOT, "/app", script);
    assert_eq!(
        lines(""),
        ["!rule 3: t", "ok", "!rule 7: checked", "ok", "public"]
    );
    assert_eq!(
        lines("clearance = ['t']\nendorse = ['checked']"),
        [
            "ok",
            "!rule 7: t",
            "ok",
            "!rule 3: checked",
            "{t; integrity checked}"
        ]
    );
    let all = "clearance = ['t']\ndeclassify = ['t']\nendorse = ['checked']\ndemote = ['checked']";
    assert_eq!(lines(all), ["ok", "ok", "ok", "ok", "public"]);
}

#[test]
fn privilege_acts_only_when_asked_and_each_use_is_audited() {
    let mut server = aware(OWNER);
    server.steps(
        BOB,
        "/app",
        &[
            (READ_SALARY, SALARY),
            ("file write /open/f $", "!access"),
            ("difc declassify payroll", "ok"),
            ("file write /open/f $", "ok"),
        ],
    );
    assert_eq!(server.try_script(BOB, "/app", READ_SALARY).status, 500);
    assert_has(
        &server.audit(),
        "used its privilege to lower the label of its instance (user bob): it holds `declassify` for payroll",
    );
}

#[test]
fn going_down_cuts_what_was_open_for_reading() {
    let server = aware("declassify = ['user:*']");
    let post = |script: &str| {
        server
            .connect()
            .ask(
                ALICE,
                "POST",
                "/my/app",
                &format!("x-script: {script}\r\n"),
                "hers",
            )
            .lines()
    };
    assert_eq!(post("body; difc declassify user:alice"), ["hers", "ok"]);
    assert!(post("difc declassify user:alice; body")[1].starts_with('!'));
}

#[test]
fn an_instance_that_has_changed_its_label_is_not_reused_even_if_it_changes_back() {
    let server = aware(&format!("{OWNER}\nreuse = 'label'"));
    let count = |script: &str| server.last(BOB, "/app", &format!("{script}; count"));
    let scripts = [
        "say x",
        "difc raise payroll; difc declassify payroll",
        "say x",
    ];
    assert_eq!(scripts.map(count), ["1", "2", "1"]);
}

#[test]
fn integrity_is_kept_by_refusing_to_read_or_lost_by_demote() {
    let read = |lines: &str| {
        let server = aware(&format!(
            "endorse = ['checked']\nmounts = ['open']\n{lines}"
        ));
        server.write("open/f", "unchecked");
        server
            .script(
                ANONYMOUS,
                "/app",
                "difc endorse checked; file write /open/g x; file read /open/f; difc label",
            )
            .split_off(1)
    };
    assert_eq!(read(""), ["ok", "!access", "{; integrity checked}"]);
    assert_eq!(read("demote = ['checked']"), ["ok", "unchecked", "public"]);
}

#[test]
fn a_guest_with_integrity_sees_and_writes_only_entries_that_have_it() {
    let tables = "[bucket.trusted]\nintegrity = ['checked']";
    let server = town(
        &[(
            "app",
            "aware",
            "endorse = ['checked']\nbuckets = ['default', 'trusted']",
        )],
        tables,
    )
    .serve();
    server.steps(
        ANONYMOUS,
        "/app",
        &[
            ("kv set default k low", "ok"),
            ("kv set trusted k low", "!…"),
            ("difc endorse checked", "ok"),
            ("kv get default k", "none"),
            ("kv set trusted k high", "ok"),
        ],
    );
    assert_eq!(server.last(ANONYMOUS, "/app", "kv get trusted k"), "high");
}

#[test]
fn a_made_tag_is_its_makers_alone_and_stays_with_a_parked_instance() {
    let server = town(&[("app", "aware", "reuse = 'label'")], PARK_AT_ONCE).serve();
    let tag = server.last(ALICE, "/my/app", "difc tag");
    assert_ne!(server.last(ALICE, "/my/app", "difc tag"), tag);
    let holds = format!("difc holds all={tag}");
    assert_eq!(
        [ALICE, BOB].map(|who| server.last(who, "/my/app", &holds)),
        ["true", "false"]
    );
    assert_eq!(
        server.last(BOB, "/my/app", &format!("difc raise {tag}")),
        format!("!rule 3: {tag}")
    );
    server.steps(
        ALICE,
        "/my/app",
        &[(&format!("difc forget all={tag}"), "ok"), (&holds, "false")],
    );
    assert_eq!(server.last(ALICE, "/my/app", &holds), "false");
}

#[test]
fn a_tag_that_is_undeclared_or_malformed_gets_an_error_that_says_so() {
    aware("clearance = ['*']").steps(ROOT, "/app", &[
        ("difc raise payrol", "!the tag `payrol` is not declared in [tags]"),
        ("difc raise *", "!a label cannot hold `*`"),
        ("difc raise user:", "!`user:` is not a tag"),
        ("difc why declassify user:alice", "ok"),
        ("difc raise payroll", "ok"),
        ("difc why declassify payroll", "!app may not lower the label of its instance: it has no `declassify` for payroll (rule 7)"),
    ]);
}

#[test]
fn a_secret_spelt_as_a_tag_reaches_neither_the_terminal_nor_the_explained_log() {
    let mut server = aware("clearance = ['payroll', 'team:*']\nmounts = ['open', 'salaries']");
    let script = format!(
        "{READ_SALARY}; difc raise user:$; difc raise team:$; file write /open/f x; print x; trap"
    );
    assert_eq!(server.try_script(ROOT, "/app", &script).status, 500);
    let audit = server.audit();
    assert_has(
        &server.terminal(),
        "it has no clearance for user:* (rule 3)",
    );
    assert_lacks(&format!("{audit}{}", server.terminal()), SALARY);
}

#[test]
fn a_singleton_keeps_its_label_and_uses_privilege_through_a_handle() {
    aware(&format!("{OWNER}\nreuse = 'singleton'")).steps(
        BOB,
        "/app",
        &[
            ("difc raise payroll", "!rule 10: payroll"),
            (READ_SALARY, "!access"),
            ("difc file-as payroll /salaries ceo", SALARY),
            ("difc label", "public"),
        ],
    );
}

#[test]
fn a_labelled_descriptor_lets_data_through_and_no_other_handle_does() {
    let steps = |outcome| {
        [
            (READ_SALARY, SALARY),
            ("difc file-as - /open report $", outcome),
            ("file write /open/f $", "!access"),
        ]
    };
    let server = aware(CLEARED);
    server.steps(HANNAH, "/app", &steps("!rule 7: payroll"));
    let server = aware(OWNER);
    server.steps(HANNAH, "/app", &steps("ok"));
    assert_eq!(server.read("open/report"), SALARY);
}

#[test]
fn a_labelled_request_reaches_a_peer_or_a_callee_below_its_sender() {
    let peer = Peer::start();
    let tables = format!("[network.peer]\nurls = ['{}']", peer.url);
    let lines = format!("{OWNER}\nnetworks = ['peer']\ncalls = ['callee']");
    let server = town(
        &[("app", "aware", &lines), ("callee", "aware", "")],
        &tables,
    )
    .serve();
    server.steps(
        HANNAH,
        "/app",
        &[
            (READ_SALARY, SALARY),
            (
                &format!("http GET {}/plain", peer.url),
                "!ErrorCode::HttpRequestDenied",
            ),
            (&format!("difc get-as - {}/labelled", peer.url), "…"),
            (
                "difc get-as - http://callee.difc.internal/ [difc label]",
                "public",
            ),
            ("visit callee [difc label]", "{payroll}"),
        ],
    );
    assert_has(&peer.heard(), "/labelled");
    assert_lacks(&peer.heard(), "/plain");
}

#[test]
fn stored_privileges_outlast_a_restart_for_those_who_could_read_them() {
    let site = town(
        &[("app", "aware", "buckets = ['default']\nclearance = ['t']")],
        "",
    );
    let mut server = site.serve();
    let tag = server
        .script(ALICE, "/my/app", "difc tag; difc pickle default key all=$")
        .remove(0);
    server.steps(
        ALICE,
        "/my/app",
        &[
            (
                "difc pickle default other clearance=t",
                "!only privileges over tags from `make-tag` can be stored",
            ),
            (
                &format!("difc pickle default other all={tag}"),
                &format!("!rule 7: {tag}"),
            ),
            ("kv get default key", "none"),
        ],
    );
    server.stop();

    let server = site.serve();
    let holds = format!("difc holds all={tag}");
    server.steps(
        BOB,
        "/my/app",
        &[("difc unpickle default key", "none"), (&holds, "false")],
    );
    server.steps(
        ALICE,
        "/my/app",
        &[
            (&holds, "false"),
            ("difc unpickle default key", &tag),
            (&holds, "true"),
            ("difc pickle default key -", "ok"),
            ("difc unpickle default key", "none"),
        ],
    );
}

#[test]
fn privileges_stored_in_format_1_still_load() {
    let site = town(&[("app", "aware", "buckets = ['default']")], "");
    site.serve().stop();
    let store = rusqlite::Connection::open(site.path(".difc/store.db")).unwrap();
    store
        .execute_batch(
            "INSERT INTO shares (id, bucket, secrecy, integrity, entries, bytes) VALUES (1, 'default' || char(9) || 'privileges', '', '', 2, 400)",
        )
        .unwrap();
    let insert = "INSERT INTO entries (share, key, sequence, value) VALUES (1, CAST(? AS BLOB), 1, CAST(? AS BLOB))";
    let stored = r##"{"version":1,"clearance":["#:0123"],"declassify":["#:0123"],"endorse":[],"demote":[]}"##;
    store.execute(insert, ["old", stored]).unwrap();
    store
        .execute(insert, ["new", &stored.replace(":1,", ":2,")])
        .unwrap();
    site.serve().steps(
        ANONYMOUS,
        "/app",
        &[
            (
                "difc unpickle default new",
                "!the stored privileges are damaged, or from a newer difc-host",
            ),
            ("difc unpickle default old", "#:0123"),
            ("difc holds clearance=#:0123+declassify=#:0123", "true"),
            ("difc holds endorse=#:0123", "false"),
        ],
    );
}
