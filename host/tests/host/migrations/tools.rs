//! Folders as migration tools write them.

use super::{SERVE, add, refusal};
use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const LOG: &str = "CREATE TABLE IF NOT EXISTS log (step); INSERT INTO log VALUES";
const STEPS: &str = "SELECT group_concat(step, '') FROM log";

/// In a file's text, `<a>` stands for statements that log the step `a`, without the last semicolon.
fn write(site: &Site, folder: &str, files: Files<'_>) {
    for (name, text) in files {
        let mut text = (*text).to_owned();
        for step in ["a", "b", "c", "d", "X"] {
            text = text.replace(&format!("<{step}>"), &format!("{LOG} ('{step}')"));
        }
        site.write(&format!("{folder}/{name}"), text);
    }
}

fn site_of(files: Files<'_>) -> Site {
    let site = sql_site("", "");
    std::fs::remove_file(site.path("migrations/1_first.sql")).unwrap();
    write(&site, "migrations", files);
    site
}

/// Each folder must log `abc`, once. They are databases of one host, which starts twice.
#[track_caller]
fn assert_each_logs_abc(folders: &[Files<'_>]) {
    let names: Vec<_> = (0..folders.len()).map(|at| format!("d{at}")).collect();
    let table = |name| format!("[database.{name}]\nmigrations = '{name}'\n");
    let site = town(
        &[("app", "spin", &format!("databases = {names:?}"))],
        &names.iter().map(table).collect::<String>(),
    );
    for (name, files) in names.iter().zip(folders) {
        write(&site, name, files);
    }
    for _ in 0..2 {
        let server = site.serve();
        for (name, files) in names.iter().zip(folders) {
            let logged = server.sql(BOB, &format!(".open {name}\n{STEPS}"));
            assert_eq!(logged, ["ok", "abc"], "{files:#?}");
        }
    }
}

#[test]
fn only_a_files_forward_half_runs() {
    let texts = [
        "-- migrate:up\n<a>;<b>;<c>;\n\n-- migrate:down\n<X>;\n",
        "--migrate:up transaction:false\n<a>\n--migrate:down\nIt can't be.\n-- migrate:up\n<b>;<c>\n-- migrate:down transaction:false\n<X>",
        "\u{feff}-- +goose Up\r\n<a>;<b>;<c>;\r\n-- +goose Down\r\n<X>;\r\n",
        "-- +goose NO TRANSACTION\n-- +goose up\n-- +goose StatementBegin\n<a>\n-- +goose StatementEnd\n<b>;<c>; VACUUM;\n  --  +GOOSE  DOWN\n<X>;",
        "-- +goose Up\n<a>;\n-- +goose StatementBegin\nCREATE TRIGGER t AFTER INSERT ON log WHEN NEW.step = 'b' BEGIN\n SELECT CASE 1 WHEN 1 THEN 2 END;\n INSERT INTO log VALUES ('c');\nEND;\n-- +goose StatementEnd\n<b>;\n-- +goose Down\n<X>;",
        "-- +migrate Down\n<X>;\n-- +migrate Up notransaction\n<a>;<b>;<c>;",
        "-- Up Migration\n<a>;<b>;<c>;\n-- Down Migration (drops it)\n<X>;",
        "--------\n-- Up\n--------\n<a>;<b>;<c>;\n--------\n-- Down\n--------\n<X>;",
        "<a>;<b>;<c>;\n-- DOWN:\n<X>;",
        "-- Down Migration\n<X>;\n-- Up Migration\n<a>;<b>;<c>;",
        "-- // Make a log\n<a>;<b>;<c>;\n-- //@UNDO\n<X>;",
        "<a>;<b>;<c>;\n---- create above / drop below ----\n<X>;",
        "-- !Ups\n<a>;<b>;<c>;\n-- !Downs\n<X>;",
        "--liquibase formatted sql\n--changeset me:1\n<a>\n--rollback DROP TABLE log;\n--changeset me:2 dbms:sqlite\nDROP TABLE IF EXISTS old;<b>;<c>\n/* liquibase rollback\n<X>;\n*/",
        "<a>;--> statement-breakpoint\n<b>\n--> statement-breakpoint\n<c>",
        // These only look like marks.
        "<a>; SELECT '\n-- migrate:down\n-- Down\n'; <b>; SELECT 1 AS \"\n-- +goose Down\n\"; <c>",
        "<a>; CREATE TABLE votes (\n-- Up\nup,\n-- Down\ndown); <b>; -- down\n<c>",
        "-- Down migration: there is none.\n<a>;\n-- Down here are the rows.\n<b>;<c>;\n-- Rollback\n-- DROP TABLE log;",
    ];
    let folders = texts.map(|text| [("1_all.sql", text)]);
    assert_each_logs_abc(&folders.each_ref().map(|files| files.as_slice()));
}

#[test]
fn files_run_in_their_tools_order_and_none_goes_back() {
    assert_each_logs_abc(&[
        // golang-migrate and sqlx.
        &[
            ("1_a.up.sql", "<a>"),
            ("1_a.down.sql", "<X>"),
            ("2_b.UP.SQL", "<b>"),
            ("2_b.DOWN.SQL", "<X>"),
            ("10_c.sql", "<c>"),
            ("embed.go", ""),
        ],
        // Postgrator.
        &[
            ("1.do.sql", "<a>"),
            ("1.undo.sql", "<X>"),
            ("2.do.undo.sql", "<b>"),
            ("2.undo.x.sql", "<X>"),
            ("10.do.c.sql", "<c>"),
        ],
        // yoyo.
        &[
            ("1.a.sql", "<a>"),
            ("1.a.rollback.sql", "<X>"),
            ("2.b.sql", "-- depends: 1.a\n<b>;<c>"),
        ],
        // By hand.
        &[
            ("1_a_up.sql", "<a>"),
            ("1_a_down.sql", "<X>"),
            ("2-b.sql", "<b>"),
            ("2-b-rollback.sql", "<X>"),
            ("3_scale_down.sql", "<c>"),
        ],
        &[
            ("schema.sql", "<a>;<b>"),
            ("seed.sql", "<c>"),
            ("down.sql", "<X>"),
        ],
        // Prisma, and Drizzle's subfolders.
        &[
            ("0_init/migration.sql", "<a>"),
            ("20240102030405_b/migration.sql", "<b>"),
            ("20240102030405_b/down.sql", "<X>"),
            ("20240102030406_c/migration.sql", "<c>"),
            ("20240102030406_c/snapshot.json", "{}"),
            ("migration_lock.toml", "provider = \"sqlite\""),
        ],
        // Diesel.
        &[
            ("2024-01-02-030405-0000_a/up.sql", "<a>"),
            ("2024-01-02-030405-0000_a/down.sql", "<X>"),
            ("20240103000000_b/up.sql", "<b>"),
            ("2024-01-04_120000_c/up.sql", "<c>"),
            ("2024-01-04_120000_c/metadata.toml", ""),
            (".keep", ""),
        ],
        // Drizzle's journal.
        &[
            ("0001_z.sql", "<a>"),
            ("0001_a.sql", "<b>"),
            ("0000_c.sql", "<c>"),
            ("meta/0000_snapshot.json", "{}"),
            (
                "meta/_journal.json",
                r#"{"version":"7","entries":[{"idx":0,"tag":"0001_z"},{"idx":1,"tag":"0001_a"},{"idx":2,"tag":"0000_c"}]}"#,
            ),
        ],
        // Flyway.
        &[
            ("V1__a.sql", "<a>"),
            ("V2__b.sql", "<b>"),
            ("U2__b.sql", "<X>"),
            ("V10__c.sql", "<c>"),
        ],
        &[
            ("V1_1__a.sql", "<a>"),
            ("later/V1.2.sql", "<b>"),
            ("V1.10__c.sql", "<c>"),
        ],
        &[
            ("R__2.sql", "<c>"),
            ("R__1.sql", "<b>"),
            ("V1__a.sql", "<a>"),
        ],
        &[
            ("V1__a.sql", "<X>"),
            ("B1__a.sql", "<X>"),
            ("V2__b.sql", "<X>"),
            ("B2__all.sql", "<a>;<b>"),
            ("V3__c.sql", "<c>"),
        ],
        // refinery.
        &[
            ("U1__a.sql", "<a>"),
            ("U2__b.sql", "<b>"),
            ("U10__c.sql", "<c>"),
        ],
    ]);
}

#[test]
fn a_file_that_the_host_is_unsure_of_is_refused_by_name() {
    let journal = ("meta/_journal.json", r#"{"entries":[{"tag":"0_a"}]}"#);
    let cases: &[(Files<'_>, &str)] = &[
        (
            &[("V1__a.sql", ""), ("U2__b.sql", "")],
            "U2__b.sql goes back in Flyway and forward in refinery",
        ),
        (
            &[("V1__a.sql", ""), ("V1.0__b.sql", "")],
            "V1__a.sql may come before or after V1.0__b.sql",
        ),
        (
            &[("V1__a.sql", ""), ("afterMigrate.sql", "")],
            "afterMigrate.sql has no number",
        ),
        (
            &[("V1__a.sql", "\nSELECT '${name}'")],
            "V1__a.sql, line 2: the host does not fill in",
        ),
        (
            &[("step2.sql", ""), ("step10.sql", "")],
            "step2.sql may come before or after step10.sql",
        ),
        (
            &[("2_a/up.sql", ""), ("10_b/up.sql", "")],
            "10_b/up.sql may come before or after 2_a/up.sql",
        ),
        (
            &[("1_a.sql", ""), ("1_down_b.sql", "")],
            "1_down_b.sql may undo another file",
        ),
        (&[("1_a.sql", ""), ("2_b.go", "")], "2_b.go is a program"),
        (
            &[("db.changelog-master.xml", "")],
            "db.changelog-master.xml is a changelog",
        ),
        (
            &[("seeds/users.sql", "")],
            "seeds/users.sql is in a subfolder",
        ),
        (
            &[("init/migration.sql", "")],
            "init/migration.sql is in a subfolder whose name",
        ),
        (
            &[journal, ("0_a.sql", ""), ("1_b.sql", "")],
            "1_b.sql is not listed",
        ),
        (&[journal], "lists 0_a.sql twice, or it is gone"),
        (
            &[("1.sql", "-- depends: 2\n"), ("2.sql", "")],
            "1.sql depends on 2.sql",
        ),
        (
            &[("1.sql", "<a>;\n-- Rollback\n<X>")],
            "1.sql, line 2: what follows this comment may undo",
        ),
        (
            &[(
                "1.sql",
                "<a>;\n-- To be run by hand.\n-- Undo it with:\nDROP TABLE log",
            )],
            "1.sql, line 3: what follows",
        ),
        (
            &[("1.sql", "<a>;\n/* Down */\n<X>")],
            "1.sql, line 2: what follows",
        ),
        (
            &[("1.sql", "<a>;\n-- rambler down\nDROP TABLE log")],
            "1.sql, line 2: what follows",
        ),
        (&[("1.sql", "-- Down\n<X>")], "1.sql, line 1: what follows"),
        (
            &[("1.sql", "<a>;\n/*\n-- migrate:down\n*/ <X>")],
            "1.sql, line 2: it asks for a mark inside",
        ),
        (
            &[("1.sql", "<a>;\n-- +goose Up\n<b>")],
            "1.sql, line 2: statements come before",
        ),
        (
            &[("1.sql", "-- +goose Up\n-- +goose Dwon")],
            "1.sql, line 2: it asks for a mark that is not known",
        ),
        (
            &[("1.sql", "-- +goose ENVSUBST ON")],
            "it asks for environment variables",
        ),
        (
            &[(
                "1.sql",
                "--liquibase formatted sql\n--changeset me:1 context:test",
            )],
            "a changeset with conditions",
        ),
        (
            &[("1.sql", "-- +goose Up\r<a>;\r")],
            "a line ends in CR alone",
        ),
        (&[("1.sql", "<a>;\0<b>")], "1.sql, line 1: it has a NUL"),
    ];
    let site = site_of(&[]);
    for (files, cause) in cases {
        std::fs::remove_dir_all(site.path("migrations")).unwrap();
        write(&site, "migrations", files);
        assert_has(&refusal(&site, "check policy.toml"), cause);
    }
}

#[test]
fn flyways_later_files_reach_a_database_in_use() {
    let site = site_of(&[("V2__a.sql", "<a>"), ("R__view.sql", "<b>")]);
    site.serve().sql(ALICE, "INSERT INTO log VALUES ('!')");
    write(
        &site,
        "migrations",
        &[
            ("V10__c.sql", "<c>"),
            ("B10__all.sql", "<X>"),
            ("R__view.sql", "<d>"),
        ],
    );
    for _ in 0..2 {
        assert_eq!(site.serve().sql(BOB, STEPS), ["abcd"]);
    }
    site.run("data export policy.toml --output archive").ok();
    std::fs::remove_dir_all(site.path(".difc")).unwrap();
    site.run("data import policy.toml archive").ok();
    assert_eq!(
        site.serve()
            .sql(ALICE, "SELECT step FROM log WHERE step = '!'"),
        ["!"]
    );
    write(&site, "migrations", &[("V3__late.sql", "<X>")]);
    assert_has(
        &refusal(&site, SERVE),
        "V10__c.sql has been applied, and now comes after V3__late.sql",
    );
}

#[test]
fn a_merged_subfolder_is_applied_late_and_a_down_half_may_change() {
    let site = site_of(&[
        ("1_a/up.sql", "-- Up\n<a>;\n-- Down\n"),
        ("3_b/up.sql", "<b>"),
    ]);
    let server = site.serve_with("policy.toml --watch");
    assert!(server.reloads_after(|| write(&site, "migrations", &[("2_c/up.sql", "<c>")])));
    eventually("the late one", || server.sql(BOB, STEPS) == ["abc"]);
    drop(server);
    write(
        &site,
        "migrations",
        &[("1_a/up.sql", "-- Up\n<a>;\n-- Down\n<X>")],
    );
    assert_eq!(site.serve().sql(BOB, STEPS), ["abc"]);
}

#[test]
fn rebuilding_a_table_keeps_its_children_whatever_the_pragmas() {
    const CHILDREN: &str = "SELECT group_concat(id) FROM replies";
    let site = sql_site(
        "CREATE TABLE users (id INTEGER PRIMARY KEY);
         CREATE TABLE posts (id INTEGER PRIMARY KEY);
         CREATE TABLE replies (id INTEGER PRIMARY KEY, post REFERENCES posts ON DELETE CASCADE);",
        "",
    );
    site.serve().sql(
        ALICE,
        "INSERT INTO posts VALUES (1), (2)\nINSERT INTO replies VALUES (1, 1), (2, 2)",
    );
    let rebuild = |table: &str| {
        [
            "CREATE TABLE `__new_T` (`id` integer PRIMARY KEY NOT NULL);",
            "INSERT INTO `__new_T`(\"id\") SELECT \"id\" FROM `T`;",
            "DROP TABLE `T`;",
            "ALTER TABLE `__new_T` RENAME TO `T`;",
        ]
        .map(|sql| sql.replace("T`", &format!("{table}`")) + "--> statement-breakpoint\n")
        .concat()
    };
    let (users, posts) = (rebuild("users"), rebuild("posts"));
    for (name, sql) in [
        (
            "2_drizzle.sql",
            format!("PRAGMA foreign_keys=OFF;{users}PRAGMA foreign_keys=ON;{posts}"),
        ),
        (
            "3_prisma/migration.sql",
            format!(
                "PRAGMA defer_foreign_keys=ON;PRAGMA foreign_keys=OFF;{posts}PRAGMA foreign_keys=ON;PRAGMA defer_foreign_keys=OFF;"
            ),
        ),
        (
            "4_by_hand.sql",
            format!("PRAGMA main.\"foreign_keys\"(yes); BEGIN; {posts} COMMIT;"),
        ),
    ] {
        add(&site, &[(name, &sql)]);
        assert_eq!(site.serve().sql(ALICE, CHILDREN), ["1,2"], "{name}");
    }
    add(
        &site,
        &[(
            "5.sql",
            "PRAGMA foreign_keys = ON; DELETE FROM posts WHERE id = 1",
        )],
    );
    let server = site.serve();
    assert_eq!(server.sql(ALICE, CHILDREN), ["2"]);
    assert_eq!(
        server.sql(ALICE, &format!("DELETE FROM posts\n{CHILDREN}")),
        ["ok", "null"]
    );
}
