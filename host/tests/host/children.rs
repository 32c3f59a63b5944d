//! Rule 13.

use crate::support::*;

fn server_with_children(lines: &str) -> Server {
    let parent = format!("{CLEARED}\nspawns = ['helper', 'secretive']\n{lines}");
    let helper = "mounts = ['open']\nenv.NAME = 'helper'\ndeclassify = ['payroll']";
    town(
        &[
            ("app", "aware", &parent),
            ("helper", "aware", helper),
            ("secretive", "aware", "secrecy = ['payroll']"),
            ("other", "aware", ""),
        ],
        "",
    )
    .serve()
}

#[test]
fn a_child_reads_a_secret_and_the_parent_rises_only_if_it_opens_the_result() {
    server_with_children("").steps(
        HANNAH,
        "/app",
        &[
            (
                &format!("difc spawn c payroll [{READ_SALARY}; file write /open/f $]"),
                "ok",
            ),
            ("difc label-of c", "{payroll}"),
            ("file write /open/f x", "ok"),
            ("difc open c", &format!("{SALARY}|!access")),
            ("file write /open/f x", "!access"),
        ],
    );
}

#[test]
fn a_childs_label_is_one_that_the_parent_could_take_and_is_its_ceiling() {
    let server = server_with_children("");
    assert_eq!(
        server.last(BOB, "/app", "difc spawn c payroll [say x]"),
        "!rule 6: payroll"
    );
    server.steps(
        ROOT,
        "/app",
        &[
            ("difc spawn c t [say x]", "!rule 3: t"),
            ("difc spawn c /checked [say x]", "!rule 7: checked"),
            (
                &format!("difc spawn c - [{READ_SALARY}] give:clearance=payroll"),
                "ok",
            ),
            ("difc open c", "!access"),
            (READ_SALARY, SALARY),
            ("difc spawn c - [say x]", "!rule 7: payroll"),
        ],
    );
}

#[test]
fn a_child_has_the_privileges_that_it_is_given_and_not_its_domains() {
    let declassify = "[difc declassify payroll; env NAME] domain:helper";
    server_with_children("").steps(
        HANNAH,
        "/app",
        &[
            (
                &format!("difc spawn c payroll {declassify} give:declassify=payroll"),
                "!rule 7: payroll",
            ),
            (&format!("difc spawn c payroll {declassify}"), "ok"),
            ("difc open c", "!rule 7: payroll|helper"),
        ],
    );
    server_with_children("declassify = ['payroll']").steps(
        HANNAH,
        "/app",
        &[
            (
                &format!("difc spawn c payroll {declassify} give:declassify=payroll"),
                "ok",
            ),
            ("difc open c", "ok|helper"),
        ],
    );
}

#[test]
fn only_a_granted_domain_starts_and_only_at_or_above_its_own_label() {
    server_with_children("").steps(
        HANNAH,
        "/app",
        &[
            ("difc spawn c - [say x] domain:other", "!rule 2: "),
            (
                "difc spawn c - [say x] domain:secretive",
                "!rule 13: payroll",
            ),
            ("difc spawn c payroll [say x] domain:secretive", "ok"),
        ],
    );
    let checked = town(
        &[("app", "aware", "spawns = ['b']"), ("b", "probe", "")],
        "",
    )
    .check();
    assert_has(&checked.stderr, "[domain.b] cannot be a child");
}

#[test]
fn a_copy_starts_from_the_checkpoint_without_its_privileges() {
    let server = server_with_children("");
    let copy = "difc spawn c payroll [recall; difc holds all=<tag>]; difc open c";
    assert_eq!(
        server.last(
            HANNAH,
            "/app",
            &format!("difc tag; set tag; remember early; {copy}")
        ),
        "|false"
    );
    server.script(
        HANNAH,
        "/app",
        "difc tag; set tag; remember early; difc checkpoint",
    );
    assert_eq!(
        server.script(
            HANNAH,
            "/app",
            &format!("difc holds all=<tag>; remember late; {copy}")
        )[..],
        ["true", "ok", "ok", "early|false"]
    );
}

#[test]
fn a_failure_is_sealed_too() {
    let server = server_with_children("");
    for (script, failure) in [
        ("trap", "!the child trapped, or gave no reply"),
        ("fail", "!it went wrong"),
        ("huge", "!a sealed value has at most 1048576 bytes"),
    ] {
        server.steps(
            HANNAH,
            "/app",
            &[
                (&format!("difc spawn c payroll [{script}]"), "ok"),
                ("difc open c", failure),
                ("difc label", "{payroll}"),
            ],
        );
    }
}

#[test]
fn a_share_of_the_quota_returns_when_the_result_is_opened() {
    let too_many = "!that takes 1 of `limits.children`, and 0 are left…";
    server_with_children("limits.children = 3").steps(ALICE, "/app", &[
        ("difc spawn a - [difc spawn x - [say x]; difc spawn y - [say y]; difc open x] children:1", "ok"),
        ("difc spawn b - [say b]", "ok"),
        ("difc spawn c - [say c]", too_many),
        ("difc open a", "ok|!that takes 1…"),
        ("difc spawn c - [difc spawn x - [sleep 9000]] children:1", "ok"),
        ("difc open c", "ok"),
        ("difc spawn d - [say d]", "ok"),
        ("difc spawn e - [say e]", too_many),
    ]);
}

#[test]
fn a_share_of_the_quota_returns_when_the_time_limit_passes() {
    let tables = "[domain.brief]\ncomponent = 'aware.wasm'\nlimits.timeout = '1s'";
    let server = town(
        &[("app", "aware", "spawns = ['brief']\nlimits.children = 1")],
        tables,
    )
    .serve();
    let spawn = "difc spawn c - [spin] domain:brief";
    server.steps(
        ALICE,
        "/app",
        &[
            (spawn, "ok"),
            (spawn, "!that takes 1…"),
            ("sleep 1100", "ok"),
            (spawn, "ok"),
            ("difc open c", "!the child ran past its time limit"),
        ],
    );
}

#[test]
fn a_hostile_child_shows_its_parent_nothing_by_ending_hanging_or_filling_things() {
    let server =
        server_with_children("limits.children = 6\nbuckets = ['default']\nlimits.storage = 4096");
    let ends = [
        "say done",
        "trap",
        "sleep 20000",
        "repeat 9 [difc spawn x payroll [sleep 20000]]",
        "repeat 9 [difc send up x]; repeat 9 [difc send down x]; difc receive down.in",
        "repeat 99 [random; kv set default $ xxxxxxxxxxxxxxxx]",
        "allocate 200",
    ];
    let seen = ends.map(|ending| {
        let script = format!(
            "difc mailbox up payroll 1; difc mailbox down - 1; difc send down first; \
             difc spawn c payroll [{ending}] children:3 with:up,down,down.in; sleep 150; \
             difc send up x; difc has-room up; difc receive down.in; difc receive down.in; kv set default k v; \
             difc spawn d - [say d] children:1; difc spawn e - [say e]; difc label"
        );
        server.script(HANNAH, "/app", &script)
    });
    assert_eq!(seen[0][5..11], ["ok", "true", "first", "none", "ok", "ok"]);
    assert!(seen.iter().all(|lines| *lines == seen[0]), "{seen:#?}");
}

#[test]
fn a_lower_child_runs_on_whatever_its_parent_does() {
    let server = server_with_children("");
    server.try_script(
        HANNAH,
        "/app",
        &format!(
            "difc spawn c - [sleep 200; file write /open/done 1]; {READ_SALARY}; difc drop c; trap"
        ),
    );
    server.await_file("open/done");
}

#[test]
fn secret_children_take_none_of_the_clients_share_at_another_label() {
    let tables = "[server]\nmax_per_client = 2\nqueue_timeout = '200ms'";
    let server = town(&[("app", "aware", CLEARED)], tables).serve();
    let after = |label: &str| {
        let sleeper = |name| format!("difc spawn {name} {label} [sleep 1500]");
        let script = format!(
            "{}; {}; sleep 100; difc spawn c - [say ran]; difc open c",
            sleeper("a"),
            sleeper("b")
        );
        server.last(HANNAH, "/app", &script)
    };
    assert_eq!(after("payroll"), "ran");
    assert_ne!(after("-"), "ran");
}
