//! Databases and archives that were written when the host ran every `.sql` file at the top whole.

use super::{SERVE, add, refusal};
use crate::support::*;

const TITLES: &str = "SELECT group_concat(title) FROM (SELECT title FROM notes ORDER BY title)";
const TABLES: &str = "SELECT group_concat(name) FROM (SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name)";

/// Only because the down half and the undo file ran could the fourth file make their tables again.
const HALVES: [(&str, &str); 5] = [
    ("1_first.sql", NOTES),
    (
        "2_tags.sql",
        "-- +goose Up\nCREATE TABLE tags (a);\n-- +goose Down\nDROP TABLE tags;\n",
    ),
    ("3.do.stars.sql", "CREATE TABLE stars (a);"),
    ("3.undo.stars.sql", "DROP TABLE stars;"),
    (
        "4_again.sql",
        "CREATE TABLE tags (b); CREATE TABLE stars (b);",
    ),
];
const ORDER: [(&str, &str); 5] = [
    ("V1__first.sql", NOTES),
    ("U1__first.sql", "DROP TABLE IF EXISTS notes;"),
    ("V2__second.sql", "CREATE TABLE second (a);"),
    ("V10__tenth.sql", "CREATE TABLE tenth (a);"),
    ("afterMigrate.sql", "CREATE TABLE callback (a);"),
];
const FLAT: [(&str, &str); 2] = [
    ("1_first.sql", NOTES),
    ("3_third.sql", "CREATE TABLE third (a);"),
];

fn site_of(files: &[(&str, &str)], dump: &str) -> Site {
    let site = sql_site("", "");
    std::fs::remove_file(site.path("migrations/1_first.sql")).unwrap();
    add(&site, files);
    site.write(".difc/store.databases/default.db", "");
    let file = rusqlite::Connection::open(site.path(".difc/store.databases/default.db")).unwrap();
    file.execute_batch(dump).unwrap();
    site
}

/// Gives the terminal.
#[track_caller]
fn assert_whole(site: &Site, tables: &str) -> String {
    site.check().ok();
    let mut server = site.serve();
    assert_eq!(
        server.sql(ALICE, &format!("{TITLES}\n{TABLES}")),
        ["hers,public", tables]
    );
    assert_eq!(server.sql(BOB, TITLES), ["public"]);
    server.stop()
}

#[test]
fn a_database_that_ran_down_halves_opens_as_it_is_and_goes_on() {
    let site = site_of(&HALVES, include_str!("../fixtures/database-1-halves.sql"));
    assert_whole(&site, "notes,stars,tags");
    add(
        &site,
        &[(
            "5.sql",
            "-- +goose Up\nDROP TABLE stars;\n-- +goose Down\nDROP TABLE notes;",
        )],
    );
    assert_whole(&site, "notes,tags");
}

#[test]
fn its_archive_brings_back_the_same_tables() {
    let site = site_of(&HALVES, "");
    site.write(
        "archive",
        include_str!("../fixtures/archive-1-halves.jsonl"),
    );
    site.run("data import policy.toml archive").ok();
    assert_whole(&site, "notes,stars,tags");
}

#[test]
fn a_database_keeps_the_order_that_it_recorded() {
    let site = site_of(&ORDER, include_str!("../fixtures/database-1-order.sql"));
    assert_whole(&site, "callback,notes,second,tenth");
    add(
        &site,
        &[
            ("V11__next.sql", "DROP TABLE second"),
            ("U11__next.sql", "DROP TABLE notes"),
        ],
    );
    assert_whole(&site, "callback,notes,tenth");
    site.run("data export policy.toml --output archive").ok();
    std::fs::remove_dir_all(site.path(".difc")).unwrap();
    site.run("data import policy.toml archive").ok();
    assert_whole(&site, "callback,notes,tenth");
}

#[test]
fn subfolders_that_were_not_read_are_applied_unless_they_are_copies_or_unsure() {
    let site = site_of(&FLAT, include_str!("../fixtures/database-1-subfolders.sql"));
    add(
        &site,
        &[
            ("1_first/migration.sql", NOTES),
            ("2_second/migration.sql", "CREATE TABLE second (a);"),
            ("old/reset.sql", "DROP TABLE notes;"),
        ],
    );
    for _ in 0..2 {
        let terminal = assert_whole(&site, "notes,second,third");
        assert_has(&terminal, "was made without 1_first/migration.sql");
        assert_has(&terminal, "was made without old/reset.sql");
    }
    add(&site, &[("old/new.sql", "")]);
    assert_has(&refusal(&site, SERVE), "old/new.sql is in a subfolder");
}

#[test]
fn subfolders_whose_tables_were_made_by_hand_stay_unread() {
    let site = site_of(&FLAT, include_str!("../fixtures/database-1-subfolders.sql"));
    add(
        &site,
        &[(
            "1_first/migration.sql",
            "CREATE TABLE \"notes\" (\"id\" INTEGER);",
        )],
    );
    assert_has(
        &assert_whole(&site, "notes,third"),
        "was made without 1_first/migration.sql",
    );
    add(
        &site,
        &[("4_fourth/migration.sql", "CREATE TABLE fourth (a);")],
    );
    assert_whole(&site, "fourth,notes,third");
}

#[test]
fn a_database_of_format_2_opens_whole() {
    let site = site_of(&FLAT, include_str!("../fixtures/database-2.sql"));
    add(&site, &[("old/reset.sql", "DROP TABLE notes;")]);
    assert_has(
        &assert_whole(&site, "notes,third"),
        "was made without old/reset.sql",
    );
}

#[test]
fn a_repeatable_file_that_ran_whole_runs_again_only_once_it_changes() {
    let notes = format!("DROP TABLE IF EXISTS notes; {NOTES}\n-- Down\nSELECT 1;");
    let words = "CREATE TABLE IF NOT EXISTS greeting (a DEFAULT 'Hello ${name}');";
    let files = [("R__notes.sql", &*notes), ("R__words.sql", words)];
    let site = site_of(
        &files,
        include_str!("../fixtures/database-1-repeatable.sql"),
    );
    assert_whole(&site, "greeting,notes");
    add(&site, &[("R__words.sql", "CREATE TABLE later (a);")]);
    assert_whole(&site, "greeting,later,notes");
}
