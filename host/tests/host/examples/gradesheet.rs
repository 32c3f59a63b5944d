//! `policies/gradesheet.toml`.

use super::{behind_proxy, example};
use crate::support::*;

const CAROL: Who<'_> = user("carol");
/// Grades the parser.
const TOM: Who<'_> = Who {
    user: Some("tom"),
    groups: "assistants,parser",
};
const PETRA: Who<'_> = Who {
    user: Some("petra"),
    groups: "professors",
};
const MARKS: [(&str, u8); 3] = [("alice", 91), ("bob", 62), ("carol", 78)];

fn grade(server: &Server, who: Who<'_>, cell: &str, mark: impl std::fmt::Display) -> u16 {
    let (path, form) = (format!("/grade/{cell}"), format!("mark={mark}"));
    server.post(who, &path, &form).status
}

/// Every student has a mark for the parser.
fn graded() -> Server {
    let server = example("gradesheet", "", behind_proxy).serve();
    for (student, mark) in MARKS {
        assert_eq!(grade(&server, TOM, &format!("parser/{student}"), mark), 200);
    }
    server
}

#[test]
fn each_principal_has_the_rights_of_table_4() {
    let server = graded();
    // May read Alice's marks, read Bob's, read the sheet, grade the parser, and grade the compiler.
    for (who, rights) in [
        (ANONYMOUS, [401; 5]),
        (ALICE, [200, 403, 403, 403, 403]),
        (BOB, [403, 200, 403, 403, 403]),
        (TOM, [200, 200, 200, 200, 403]),
        (PETRA, [200; 5]),
    ] {
        let found = [
            server.get(who, "/students/alice").status,
            server.get(who, "/students/bob").status,
            server.get(who, "/sheet").status,
            grade(&server, who, "parser/alice", 92),
            grade(&server, who, "compiler/alice", 55),
        ];
        assert_eq!(found, rights, "{:?}", who.user);
    }
    assert_eq!(
        server.get(ALICE, "/students/alice").ok(),
        "parser: 92\ncompiler: 55\n"
    );
    assert_eq!(
        server.get(TOM, "/sheet").ok(),
        "student\tparser\tcompiler\nalice\t92\t55\nbob\t62\t-\ncarol\t78\t-\n"
    );
    assert_lacks(&server.terminal(), "warning");
}

#[test]
fn only_the_professor_releases_the_average() {
    let mut server = graded();
    for who in [ALICE, TOM] {
        assert_eq!(server.post(who, "/release/parser", "").status, 403);
    }
    assert_has(&server.get(PETRA, "/release/parser").ok(), "77.0");
    assert_lacks(&server.get(CAROL, "/students/carol").ok(), "average");

    server.post(PETRA, "/release/parser", "").ok();
    assert_eq!(
        server.get(CAROL, "/students/carol").ok(),
        "parser: 78 (average 77.0)\ncompiler: -\n"
    );
    grade(&server, PETRA, "compiler/bob", 40);
    assert_eq!(server.post(PETRA, "/release/compiler", "").status, 409);
    assert_has(&server.audit(), "released: average");
}

#[test]
fn a_hostile_sheet_can_neither_work_out_an_average_for_a_student_nor_forge_a_mark() {
    let mut honest = graded();
    honest.stop();
    honest.edit("policy.toml", "gradesheet.wasm", "aware.wasm");
    let server = honest.serve();
    let bobs = "file read /sheet/parser/bob/mark";

    server.steps(
        ALICE,
        "/",
        &[
            (bobs, "!access"),
            ("difc raise student:bob", "!rule 3: student:bob"),
        ],
    );
    server.steps(
        ALICE,
        "/students/alice",
        &[
            ("file read /cells/parser/mark", "91"),
            ("file read /cells/parser/../bob/mark", "!not-permitted"),
            ("file write /cells/parser/mark 100", "!access"),
            ("difc endorse project:parser", "!rule 7: project:parser"),
        ],
    );
    server.steps(
        TOM,
        "/sheet",
        &[
            (bobs, "62"),
            ("difc declassify student:*", "!rule 7: student:*"),
            ("file write /sheet/compiler/bob/mark 100", "!…"),
        ],
    );
    server.steps(
        TOM,
        "/grade/parser/bob",
        &[
            ("file write /cells/parser/mark 63", "ok"),
            ("file write /cells/compiler/mark 100", "!access"),
            ("kv set averages parser 63", "ok"),
        ],
    );
    // What Tom stored has Bob's label.
    for (who, path, found) in [
        (ALICE, "/students/alice", "none"),
        (BOB, "/students/bob", "63"),
    ] {
        assert_eq!(server.last(who, path, "kv get averages parser"), found);
    }
    assert_eq!(
        server.read(".difc/gradesheet/marks/parser/alice/mark"),
        "91"
    );
}

#[test]
fn bad_marks_are_refused_and_odd_names_stay_text() {
    let server = graded();
    for mark in ["", "101", "-1", "9.5", "lots"] {
        assert_eq!(grade(&server, PETRA, "parser/bob", mark), 400);
    }
    assert_eq!(grade(&server, PETRA, "poetry/bob", 5), 404);
    assert_eq!(grade(&server, PETRA, "parser/%3CB%3E", 5), 200);
    let page = (server.connect()).ask(PETRA, "GET", "/sheet", "accept: text/html\r\n", "");
    assert_has(
        &page.ok(),
        r#"&lt;B><td><a href="/_difc/leave?to=%2Fgrade%2Fparser%2F%253CB%253E&"#,
    );
}

#[test]
fn the_same_guests_run_with_no_labels_and_then_protect_nothing() {
    let policy = std::fs::read_to_string(repository().join("examples/gradesheet/unlabelled.toml"));
    let policy = policy.unwrap().replace("../../target/guests/", "");
    let server = Site::new(&behind_proxy(policy)).serve();
    for (student, mark) in MARKS {
        let cell = format!("parser/{student}");
        assert_eq!(grade(&server, user(student), &cell, mark), 200);
    }
    assert_has(&server.get(ALICE, "/sheet").ok(), "bob\t62");
    server.post(ALICE, "/release/parser", "").ok();
    assert_eq!(
        server.get(CAROL, "/students/carol").ok(),
        "parser: 78 (average 77.0)\ncompiler: -\n"
    );
}

#[test]
fn a_professor_grades_and_releases_in_a_browser() {
    let server = example("gradesheet", "", |policy| policy).serve();
    let browser = server.browse_as("petra", &["professors"], "/");
    let open_from_sheet = |path: &str| {
        browser.visit(&format!("http://{}/sheet", server.address));
        browser.click(&format!("[href='{path}']"));
    };
    browser.shows("Hello, petra");
    for (student, mark) in MARKS {
        open_from_sheet(&format!("/grade/parser/{student}"));
        browser.fill("[name=mark]", &mark.to_string());
        browser.click("button");
        assert_has(&browser.shows("Marks of"), &mark.to_string());
    }
    open_from_sheet("/release/parser");
    browser.click("button");
    browser.shows("Released the average 77.0");
    assert_lacks(&server.terminal(), "denied");
}
