//! Spin's async interfaces to buckets, databases and variables.

use crate::support::*;

const INSERT: &str = "store sql [INSERT INTO notes (body) VALUES (?)]";
const SELECT: &str = "[SELECT body FROM notes ORDER BY body]";
const GRANTS: &str = "databases = ['default']\n[database.default]\nmigrations = 'migrations'";

/// `lines` go into the table of the domain, which may read the salaries.
fn serve(component: &str, lines: &str) -> Server {
    let lines = format!(
        "buckets = ['default', 'board', 'vault']\n{lines}\n{GRANTS}\n\
         [bucket.board]\nsecrecy = []\n[bucket.vault]\nsecrecy = ['payroll']\n\
         [[route]]\npath = '/public'\ndomain = 'app'\nsecrecy = []"
    );
    let site = personal_site(component, &lines);
    site.write("migrations/1.sql", NOTES);
    site.serve()
}

#[test]
fn calls_that_are_made_together_run_in_order() {
    let server = serve("spin_rust_7.wasm", "");
    let script = "set a 1 & get a & exists a & delete a & exists a & keys\n\
        sql INSERT INTO notes (id) VALUES (7), (9) & counts & sql SELECT 'x' FROM notes";
    assert_eq!(
        server.post(ALICE, "/", script).lines(),
        ["ok & 1 & true & ok & false & ", "[] & 9|2 & [x|x]"]
    );
}

#[test]
fn variables_and_spins_draft_of_config_read_the_same_table() {
    let server = serve("spin_rust_7.wasm", "config.word = 'hello'");
    let script = "variable word\nconfig word\nconfig other";
    assert_eq!(
        server.post(ALICE, "/", script).lines(),
        ["hello", "hello", "none"]
    );
}

#[test]
fn a_long_answer_arrives_whole_and_its_outcome_needs_no_reading() {
    let server = serve("tasks.wasm", "");
    let numbers = "[WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT '' || i FROM n]";
    let script = format!("store sql {numbers}; store outcome {numbers}");
    let all = Vec::from_iter((1..=5000).map(|number| number.to_string())).join(",");
    assert_eq!(server.script(BOB, "/public", &script), [&*all, "ok"]);
}

#[test]
fn a_bucket_needs_its_grant_and_listing_it_is_a_read() {
    let server = serve("tasks.wasm", "");
    let script = "store keys other; store keys vault; store set board k v";
    let denied = "!access-denied";
    assert_eq!(
        server.script(BOB, "/public", script),
        [denied, denied, "ok"]
    );
    assert_eq!(
        server.script(HANNAH, "/public", script),
        [denied, "", denied]
    );
}

#[test]
fn whether_a_risen_guest_cancels_a_write_shows_nowhere() {
    let server = serve("tasks.wasm", "");
    let mut made = Vec::new();
    // The first look waits behind the writes. The second is of WASI 0.2, and overtakes them.
    for (look, is_made) in [(READ_SALARY, true), ("file std-read /salaries/ceo", false)] {
        for choice in ["cancel", "join", "trap"] {
            let name = format!("{choice}-{is_made}");
            let script = format!(
                "store keys default; store sql {SELECT}; start [store set default {name} x]; \
                 start [{INSERT} {name}]; {look}; {choice}; {choice}"
            );
            server.try_script(HANNAH, "/public", &script);
            made.extend(is_made.then_some(name));
            let seen = format!("store keys default; store sql {SELECT}");
            assert_eq!(server.script(BOB, "/public", &seen), [&*made.join(","); 2]);
        }
    }
}

#[test]
fn rows_can_be_read_after_a_rise_and_not_after_a_fall() {
    let server = serve("tasks_callee.wasm", "declassify = ['payroll']");
    let script = format!("{INSERT} open; store hold {SELECT}; {READ_SALARY}; store rows");
    assert_eq!(server.script(HANNAH, "/public", &script)[3], "open");
    let held = format!("{READ_SALARY}; {INSERT} $; store hold {SELECT}");
    let script = format!("{held}; store rows");
    assert_has(&server.script(HANNAH, "/public", &script)[3], SALARY);
    let script = format!("{held}; difc declassify payroll; store rows");
    assert_eq!(server.try_script(HANNAH, "/public", &script).status, 500);
    server.says("was cut when it lowered its label");
}

#[test]
fn answers_that_wait_to_be_read_are_limited() {
    let server = serve("spin_rust_7.wasm", "limits.memory = '16MiB'");
    let hoard = |count| format!("hoard {count} SELECT zeroblob(900000)\n");
    let ask = |script: &str| server.post(BOB, "/public", script);
    // Dropping an answer gives its room back.
    assert_eq!(ask(&hoard(10).repeat(3)).lines(), ["10"; 3]);
    assert_eq!(ask(&hoard(20)).status, 500);
    server.says("the unread results of its async calls take more than `limits.memory`");
}

#[test]
fn an_instance_is_parked_with_its_stores_open() {
    let site = personal_site(
        "tasks.wasm",
        &format!("reuse = 'label'\nbuckets = ['default']\n{GRANTS}\n{PARK_AT_ONCE}"),
    );
    site.write("migrations/1.sql", NOTES);
    let mut server = site.serve();
    for (turn, all) in [("1", "1"), ("2", "1,2")] {
        let script = format!(
            "count; store set default $ x; {INSERT} $; store keys default; store sql {SELECT}"
        );
        assert_eq!(
            server.script(ALICE, "/", &script),
            [turn, "ok", "", all, all]
        );
    }
    assert_lacks(&server.stop(), "capture");
}
