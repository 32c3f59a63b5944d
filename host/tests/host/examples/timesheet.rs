//! `policies/timesheet.toml`.

use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::{behind_proxy, example};
use crate::support::*;

const CAROL: Who<'_> = user("carol");
const MARIA: Who<'_> = Who {
    user: Some("maria"),
    groups: "managers",
};
const MIGRATIONS: &str = "examples/timesheet/migrations";
const MONDAY: &str = "/days/2026-03-02";
const WEBSITE: u32 = 1;
const BILLING: u32 = 2;

#[test]
fn users_log_the_same_day_apart_and_a_manager_sums_them() {
    let server = with_hours(&timesheet());
    assert_first_hours(&server);
    assert_eq!(
        get(&server, ALICE, "/totals"),
        json!([{ "project": "Website", "entries": 1, "hours": 4.5 }])
    );
    assert_has(&server.get(ANONYMOUS, "/projects").ok(), "Website");
    assert_eq!(server.get(BOB, "/manager/totals").status, 403);
    assert_eq!(server.post(BOB, "/manager/projects", "{}").status, 403);

    // A constraint fails after the transaction has replaced the note and deleted the entries.
    for (entries, status, why) in [
        (&[(9, 1.0)][..], 422, "FOREIGN KEY constraint failed"),
        (
            &[(WEBSITE, 1.0), (WEBSITE, 2.0)][..],
            422,
            "UNIQUE constraint failed",
        ),
        (&[][..], 400, "Send one or more entries"),
    ] {
        assert_refused(&log(&server, ALICE, MONDAY, "Lost", entries), status, why);
    }
    assert_first_hours(&server);

    log(&server, ALICE, MONDAY, "Moved", &[(BILLING, 3.0)]).ok();
    assert_eq!(get(&server, ALICE, "/days")[0]["note"], "Moved");
    assert_eq!(get(&server, BOB, "/days")[0]["note"], "Release");
    assert_has(&delete(&server, BOB, MONDAY).ok(), "Release");
    assert_eq!(delete(&server, BOB, MONDAY).status, 404);
    assert_eq!(
        get(&server, MARIA, "/manager/totals"),
        json!([{ "project": "Billing", "entries": 1, "hours": 3 }])
    );
    assert_lacks(&server.terminal(), "warning");
}

#[test]
fn a_generated_rebuild_keeps_each_users_rows() {
    let site = timesheet();
    let folder = repository().join(MIGRATIONS);
    site.edit("policy.toml", folder.to_str().unwrap(), "migrations");
    copy_migrations(&site, 1);
    let server = with_hours(&site);
    log(&server, CAROL, MONDAY, "", &[(BILLING, 25.0)]).ok();

    // Carol's hours break the new CHECK, so nobody's rows are migrated until she deletes them.
    copy_migrations(&site, 2);
    assert!(!server.reload());
    server.says("the cause is labelled");
    delete(&server, CAROL, MONDAY).ok();
    assert!(server.reload());
    assert_first_hours(&server);

    for (day, hours, check) in [
        (MONDAY, 25.0, "hours_fit_in_a_day"),
        ("/days/2026-02-30", 1.0, "date_exists"),
    ] {
        assert_refused(
            &log(&server, CAROL, day, "", &[(BILLING, hours)]),
            422,
            check,
        );
    }
    delete(&server, BOB, MONDAY).ok();
    assert_eq!(
        get(&server, MARIA, "/manager/totals"),
        json!([{ "project": "Website", "entries": 1, "hours": 4.5 }])
    );
}

/// The tests take turns here, so that only the first compiles the component.
fn timesheet() -> Site {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    example("timesheet", "", behind_proxy)
}

/// Serves two projects, on which Alice and Bob have logged the same day.
fn with_hours(site: &Site) -> Server {
    let server = site.serve();
    for (id, name) in [(WEBSITE, "Website"), (BILLING, "Billing")] {
        let added = server.post(
            MARIA,
            "/manager/projects",
            &json!({ "name": name }).to_string(),
        );
        assert_eq!(parse(added), json!({ "id": id, "name": name }));
    }
    log(&server, ALICE, MONDAY, "Dentist", &[(WEBSITE, 4.5)]).ok();
    log(
        &server,
        BOB,
        MONDAY,
        "Release",
        &[(WEBSITE, 6.0), (BILLING, 2.0)],
    )
    .ok();
    server
}

/// Each client sees its part of what [`with_hours`] logged, and nothing else.
#[track_caller]
fn assert_first_hours(server: &Server) {
    let website = json!({ "id": WEBSITE, "name": "Website" });
    let billing = json!({ "id": BILLING, "name": "Billing" });
    let alices = json!([{ "hours": 4.5, "project": website }]);
    let bobs = json!([{ "hours": 6, "project": website }, { "hours": 2, "project": billing }]);
    for (who, note, entries) in [(ALICE, "Dentist", alices), (BOB, "Release", bobs)] {
        assert_eq!(
            get(server, who, "/days"),
            json!([{ "date": "2026-03-02", "note": note, "entries": entries }])
        );
    }
    assert_eq!(get(server, CAROL, "/days"), json!([]));
    assert_eq!(
        get(server, MARIA, "/manager/totals"),
        json!([
            { "project": "Billing", "entries": 1, "hours": 2 },
            { "project": "Website", "entries": 2, "hours": 10.5 },
        ])
    );
}

#[track_caller]
fn assert_refused(response: &Response, status: u16, why: &str) {
    assert_eq!(response.status, status, "{response:?}");
    assert_has(&response.body, why);
}

/// Gives the site the example's first `count` migrations, and a journal of those.
fn copy_migrations(site: &Site, count: usize) {
    let folder = repository().join(MIGRATIONS);
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let mut journal: Value = serde_json::from_str(&read("meta/_journal.json")).unwrap();
    let entries = journal["entries"].as_array_mut().unwrap();
    entries.truncate(count);
    for entry in entries {
        let name = format!("{}.sql", entry["tag"].as_str().unwrap());
        site.write(&format!("migrations/{name}"), read(&name));
    }
    site.write("migrations/meta/_journal.json", journal.to_string());
}

fn log(server: &Server, who: Who<'_>, day: &str, note: &str, entries: &[(u32, f64)]) -> Response {
    let entries: Vec<_> = entries
        .iter()
        .map(|(project, hours)| json!({ "projectId": project, "hours": hours }))
        .collect();
    let body = json!({ "note": note, "entries": entries }).to_string();
    server.connect().ask(who, "PUT", day, "", &body)
}

fn delete(server: &Server, who: Who<'_>, day: &str) -> Response {
    server.connect().ask(who, "DELETE", day, "", "")
}

#[track_caller]
fn get(server: &Server, who: Who<'_>, path: &str) -> Value {
    parse(server.get(who, path))
}

#[track_caller]
fn parse(response: Response) -> Value {
    serde_json::from_str(&response.ok()).unwrap()
}
