//! What one request on a connection was allowed says nothing of the next.

use crate::support::*;

const MODES: [&str; 3] = ["request", "connection", "label"];

#[test]
fn a_user_who_leaves_a_group_loses_what_it_accepts_at_once() {
    let outside = Who {
        groups: "",
        ..HANNAH
    };
    for mode in MODES {
        let (server, _) = reusing(mode);
        let mut client = server.connect();
        let read = [HANNAH, HANNAH, outside, outside, HANNAH]
            .map(|who| client.script(who, "/public", READ_SALARY).remove(0));
        assert_eq!(
            read,
            [SALARY, SALARY, "!access", "!access", SALARY],
            "{mode}"
        );
    }
}

#[test]
fn each_request_has_its_own_routes_label() {
    for mode in MODES {
        let (server, _) = reusing(mode);
        let mut client = server.connect();
        let written = ["/public", "/private", "/private", "/public"]
            .map(|path| client.script(ALICE, path, "file write /open/f x")[0] == "ok");
        assert_eq!(written, [true, false, false, true], "{mode}");
    }
}

#[test]
fn another_site_cannot_post_after_this_one_has() {
    let (server, _) = reusing("connection");
    let mut client = server.connect();
    let statuses = ["same-origin", "cross-site", "cross-site", "same-origin"].map(|site| {
        let headers = format!("sec-fetch-site: {site}\r\nx-script: count\r\n");
        client.ask(ALICE, "POST", "/private", &headers, "").status
    });
    assert_eq!(statuses, [200, 403, 403, 200]);
}

#[test]
fn a_reload_reaches_an_open_connection() {
    for mode in MODES {
        let (server, _) = reusing(mode);
        let mut client = server.connect();
        assert_eq!(client.script(HANNAH, "/public", READ_SALARY), [SALARY]);
        server.edit("policy.toml", "groups = [\"hr\"]", "groups = [\"nobody\"]");
        assert!(server.reload());
        assert_eq!(client.script(HANNAH, "/public", READ_SALARY), ["!access"]);
    }
}

#[test]
fn after_an_erasure_an_open_connection_starts_afresh() {
    for mode in MODES {
        let (server, _) = reusing(mode);
        let mut client = server.connect();
        client.script(ALICE, "/private", "remember old; kv set default k old");
        server
            .run("data erase policy.toml --tag user:alice --yes")
            .ok();
        let script = "recall; kv set default k new; kv get default k";
        assert_eq!(
            client.script(ALICE, "/private", script),
            ["", "ok", "new"],
            "{mode}"
        );
    }
}
