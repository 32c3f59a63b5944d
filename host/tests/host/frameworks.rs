//! The Flask and Hono projects of `difc-host new`, and other WSGI applications.

use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::languages::workshop;
use crate::support::*;

const ACCOUNTS: &str = "kind = \"accounts\"";
const FORM: &str = "content-type: application/x-www-form-urlencoded\r\n";
const POLICY: &str = "app/policy.toml";

#[test]
fn a_new_flask_project_keeps_users_apart_and_takes_any_wsgi_application() {
    let site = project("python");
    two_people_keep_notes(&site);
    refuses_bad_notes(&behind_proxy(&site).serve_with(POLICY));
    let whole = std::fs::read(site.path("app/app.wasm")).unwrap();
    drafts_follow_each_save(&site);
    site.write("app/app.wasm", whole);

    // Flask reads this variable as the app is imported, which the build did without it. With it, Flask
    // leaves an error to the server, which has no page for it.
    site.edit(POLICY, "databases = [\"default\"]", "env.FLASK_DEBUG = '1'");
    let server = site.serve_with(POLICY);
    assert_eq!(server.get(ALICE, "/").body, "Internal Server Error\n");
    server.says("access to the database `default` is denied");
    drop(server);

    site.write("app/src/app.py", "import flask\n\nflask.Flask(missing)\n");
    let failed = site.run(&format!("serve {POLICY} --build"));
    assert_has(&failed.stderr, "File \"src/app.py\", line 3");
    assert_has(&failed.stderr, "NameError: name 'missing' is not defined");

    for file in files_in(&repository().join("host/tests/guests/wsgi")) {
        let source = repository().join("host/tests/guests/wsgi").join(&file);
        site.write(&format!("app/src/{file}"), std::fs::read(source).unwrap());
    }
    site.write("app/src/.env", "SECRET=1");
    site.edit(POLICY, "env.FLASK_DEBUG = '1'", "env.GREETING = 'hello'");
    let server = site.serve_with(&format!("{POLICY} --build"));
    server.says("importing the app reads the variable GREETING");
    passes_requests_as_pep_3333_says(&server);
    passes_replies_as_pep_3333_says(&server);
    let found: Value = server.get(ALICE, "/files").ok().parse().unwrap();
    let refusal = "the app's own files are read-only";
    assert_eq!(
        found,
        json!([
            "größer\n",
            9,
            ["data/text.txt"],
            false,
            refusal,
            "imported late",
            "1/2",
            "82",
            true
        ])
    );
}

#[test]
fn a_new_hono_project_keeps_users_apart() {
    let site = project("js");
    two_people_keep_notes(&site);
    refuses_bad_notes(&behind_proxy(&site).serve_with(POLICY));
}

#[test]
fn a_new_project_has_the_whole_sdk() {
    for language in ["python", "js"] {
        let sdk = repository().join("guest-sdk").join(language);
        assert_eq!(files_in(&project(language).path("app/sdk")), files_in(&sdk));
    }
}

/// What the project's README installs is linked from what `scripts/setup` did.
pub fn project(language: &str) -> Site {
    let site = workshop();
    let made = site.run(&format!("new app --lang {language}"));
    assert_eq!((made.status, &*made.stderr), (0, ""));
    if language == "python" {
        symlink(
            repository().join("target/tools/flask"),
            site.path("app/.venv"),
        )
        .unwrap();
    } else {
        let installed = repository().join("target/tools/node/node_modules/hono");
        std::fs::create_dir(site.path("app/node_modules")).unwrap();
        symlink(installed, site.path("app/node_modules/hono")).unwrap();
        symlink("../sdk", site.path("app/node_modules/difc-guest")).unwrap();
    }
    site
}

fn two_people_keep_notes(site: &Site) {
    let (server, browser) = (
        site.serve_with(&format!("{POLICY} --build")),
        Browser::chromium(),
    );
    let sign_up = |name| {
        browser.visit(&format!("http://{}/", server.address));
        browser.click("[href^=signup]");
        browser.shows("Have an account?");
        browser.submit_login(name, "a long password");
        browser.shows("No notes yet.");
    };
    let add = |note| {
        browser.fill("[name=text]", note);
        browser.click("[action='/notes'] button");
        browser.shows(note)
    };
    sign_up("alice");
    add("a mistake");
    add("buy a <b>größer</b> ring");
    browser.click("[action$=delete] button");
    eventually("the deletion", || {
        !browser.shows("ring").contains("a mistake")
    });
    let width = browser.evaluate("getComputedStyle(document.body).maxWidth");
    assert_eq!(width, "576px", "the style sheet applies");
    browser.click("[href$=logout]");
    browser.click("[action$=logout] button");
    browser.shows("Log in");
    sign_up("bob");
    assert_lacks(&add("learn the banjo"), "ring");
    assert_lacks(&server.terminal(), "warning");
    assert_lacks(&server.terminal(), "denied");
}

fn behind_proxy(site: &Site) -> &Site {
    site.edit(POLICY, "signup = true", "");
    site.edit(POLICY, ACCOUNTS, HEADER_LOGIN);
    site.edit(POLICY, "# [terminal]\n# accepts", "[terminal]\naccepts");
    site
}

fn drafts_follow_each_save(site: &Site) {
    site.write("app/src/gone/__init__.py", "");
    let server = site.serve_with(&format!("{POLICY} --build --watch"));
    let view = "
@app.get('/new')
def new():
    import os, added.words
    return f'{added.words.TEXT} {os.path.exists(\"gone\")}'
";
    site.write("app/src/added/words.py", "TEXT = 'added'");
    site.write("app/src/broken.py", "def (");
    std::fs::remove_dir_all(site.path("app/src/gone")).unwrap();
    site.edit("app/src/templates/index.html", "<h1>Notes", "<h1>Saved");
    site.write("app/src/app.py", site.read("app/src/app.py") + view);
    eventually("the saved view", || {
        server.terminal().contains("Reloaded") && server.get(ALICE, "/new").status != 404
    });
    assert_eq!(server.get(ALICE, "/new").ok(), "added False");
    assert_has(&server.get(ALICE, "/").ok(), "<h1>Saved");
    server.says("File \"src/broken.py\", line 1");
    let full_builds = server.terminal().matches("this is a draft").count();
    assert_eq!(full_builds, 1);
    drop(server);
    std::fs::remove_file(site.path("app/src/broken.py")).unwrap();
}

fn refuses_bad_notes(server: &Server) {
    let post =
        |who, path: &str, form: &str| server.connect().ask(who, "POST", path, FORM, form).status;
    let long = "x".repeat(400_000);
    assert_eq!(post(ALICE, "/notes", &format!("text={long}")), 303);
    let page = server.get(ALICE, "/").ok();
    assert_has(&page, &long);
    let delete = page
        .split('"')
        .find(|part| part.ends_with("/delete"))
        .unwrap();
    assert_eq!([post(BOB, delete, ""), post(ALICE, delete, "")], [404, 303]);
    assert_eq!(post(ALICE, "/notes", "text=+"), 400);
    assert_eq!(server.get(ALICE, "/absent").status, 404);
    assert_eq!(post(ALICE, "/notes/99999999999999999999/delete", ""), 404);
}

fn passes_requests_as_pep_3333_says(server: &Server) {
    let headers = "host: test:81\r\nx-a: 1\r\nx-a: 2\r\ndifc_user: bob\r\n";
    let reply = (server.connect()).ask(ALICE, "PURGE", "/a%20%C3%A9?b=%20", headers, "");
    let environ: Value = reply.ok().parse().unwrap();
    for (key, value) in [
        ("REQUEST_METHOD", "PURGE"),
        ("PATH_INFO", "/a \u{c3}\u{a9}"),
        ("QUERY_STRING", "b=%20"),
        ("SERVER_NAME", "test"),
        ("SERVER_PORT", "81"),
        ("HTTP_X_A", "1,2"),
        ("REMOTE_USER", "alice"),
        ("GREETING", "hello"),
    ] {
        assert_eq!(environ[key], value, "{key}");
    }
    let large = "é".repeat(1 << 20);
    assert!(server.post(ALICE, "/echo", &large).ok() == large);
    let mut chunked = server.connect();
    chunked.send(ALICE, "POST", "/echo", "transfer-encoding: chunked\r\n");
    chunked.send_raw("2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
    assert_eq!(chunked.response().ok(), "abc");
}

fn passes_replies_as_pep_3333_says(server: &Server) {
    let get = |path| {
        let reply = server.get(ALICE, path);
        (reply.status, reply.body, reply.is_complete)
    };
    assert_eq!(get("/write"), (201, "written, returned".into(), true));
    assert_eq!(
        server.get(ALICE, "/write").head.matches("x-twice").count(),
        2
    );
    assert_eq!(get("/replace"), (503, "replaced".into(), true));
    assert_eq!(get("/early"), (500, "Internal Server Error\n".into(), true));
    server.says("RuntimeError: on purpose");
    server.says("raise RuntimeError(");
    assert!(!get("/late").2);
    let mut connection = server.connect();
    for (method, path, status) in [("HEAD", "/length", " 200 "), ("GET", "/empty", " 204 ")] {
        connection.send(ALICE, method, path, "");
        assert_has(&connection.head(), status);
    }
    assert_eq!(connection.ask(ALICE, "GET", "/length", "", "").ok(), "ok");
}

/// Their paths within `folder`, in order.
fn files_in(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_file() {
            files.push(name);
        } else if name != "__pycache__" && !name.starts_with('.') {
            files.extend(
                files_in(&entry.path())
                    .iter()
                    .map(|file| format!("{name}/{file}")),
            );
        }
    }
    files.sort();
    files
}
