//! `[auth] kind = "accounts"`, and `difc-host user`.

use crate::support::*;

crate::also_on_postgres!(
    a_new_password_or_a_removal_ends_logins_on_every_host,
    a_token_logs_a_script_in_until_it_is_revoked
);

const RIGHT: &str = "correct+horse";

fn site(lines: &str) -> Site {
    let policy = PREAMBLE.replace(HEADER_LOGIN, &format!("kind = 'accounts'\n{lines}"));
    let site = Site::new(&format!(
        "{policy}[role.boss]\nusers = ['Carol']\n[[route]]\npath = '/...'\ndomain = 'app'\nsecrecy = ['user:{{auth.user}}']\n\
         [[route]]\npath = '/hr'\ndomain = 'app'\nroles = ['hr']\nsecrecy = ['payroll']\n[domain.app]\ncomponent = 'probe.wasm'"
    ));
    manage(&site, "add policy.toml alice", "correct horse\r\n").ok();
    site
}

fn manage(site: &Site, arguments: &str, input: &str) -> Finished {
    Finished::of(site.feed(&format!("user {arguments}"), input.as_bytes()))
}

fn submit(server: &Server, page: &str, name: &str, password: &str) -> Response {
    server.post(
        ANONYMOUS,
        &format!("/_difc/{page}"),
        &format!("name={name}&password={password}"),
    )
}

#[track_caller]
fn cookie(response: &Response) -> String {
    assert_eq!(response.status, 303, "{response:?}");
    format!(
        "cookie: {}\r\n",
        response
            .header("set-cookie")
            .unwrap()
            .split(';')
            .next()
            .unwrap()
    )
}

/// The user whom the guest is told of, or else the status.
fn known_as(server: &Server, path: &str, credentials: &str) -> String {
    let response = server.connect().ask(
        ANONYMOUS,
        "GET",
        path,
        &format!("{credentials}x-script: header difc-user\r\n"),
        "",
    );
    if response.status == 200 {
        response.body
    } else {
        response.status.to_string()
    }
}

#[test]
fn a_login_lasts_until_its_logout_and_no_guest_sees_it() {
    let server = site("").serve();
    let response = submit(&server, "login", "ALICE", RIGHT);
    assert_has(
        response.header("set-cookie").unwrap(),
        "; HttpOnly; SameSite=Lax",
    );
    let login = cookie(&response);
    assert_eq!(
        [
            known_as(&server, "/", &login),
            known_as(&server, "/", ""),
            known_as(&server, "/hr", &login)
        ],
        ["alice", "401", "403"]
    );
    assert_eq!(server.get(ALICE, "/").status, 401);
    assert_lacks(
        &server
            .connect()
            .ask(
                ANONYMOUS,
                "GET",
                "/",
                &format!("{login}x-script: headers\r\n"),
                "",
            )
            .ok(),
        "cookie",
    );
    let secret = login.trim().rsplit('=').next().unwrap();
    let stored = server.run("data export policy.toml").ok();
    assert_has(&stored, "$argon2id$");
    assert_lacks(&stored, "\\tlogins");
    assert!(!stored.contains(secret) && !stored.contains("horse"));

    let log_out = |origin| {
        server
            .connect()
            .ask(
                ANONYMOUS,
                "POST",
                "/_difc/logout",
                &format!("{login}origin: {origin}\r\n"),
                "",
            )
            .status
    };
    assert_eq!(
        (log_out("http://other"), known_as(&server, "/", &login)),
        (403, "alice".into())
    );
    assert_eq!(
        (log_out("http://test"), known_as(&server, "/", &login)),
        (303, "401".into())
    );
}

#[test]
fn a_login_expires() {
    let server = site("expiry = '3s'").serve();
    let login = cookie(&submit(&server, "login", "alice", RIGHT));
    assert_eq!(known_as(&server, "/", &login), "alice");
    eventually("it expires", || known_as(&server, "/", &login) == "401");
}

#[test]
fn an_unknown_user_gets_the_answer_of_a_wrong_password_and_guessing_is_throttled() {
    let server = site("").serve();
    let guess = |name: &str, password: &str| {
        let response = server.connect().ask(
            ANONYMOUS,
            "POST",
            "/_difc/login",
            "cookie: difc-form=1\r\n",
            &format!("name={name}&password={password}"),
        );
        (response.status, response.body.replace(name, "NAME"))
    };
    for attempt in 0..11 {
        let known = guess("alice", "wrong");
        assert_eq!(known, guess("nobody", "wrong"));
        assert_eq!(known.0, if attempt < 10 { 422 } else { 429 });
    }
    assert_eq!(guess("alice", RIGHT).0, 429);
    manage(&server, "add policy.toml bob", "correct horse").ok();
    assert_eq!(guess("bob", RIGHT).0, 303);
    assert!((0..200).any(|n| guess(&format!("user{n}"), "wrong").0 == 429));
}

#[test]
fn a_login_leads_back_to_a_page_of_this_site_only() {
    let server = site("").serve();
    let asked = server
        .connect()
        .ask(ANONYMOUS, "GET", "/a?b=c", "accept: text/html\r\n", "");
    assert_eq!(
        asked.header("location"),
        Some("/_difc/login?next=%2Fa%3Fb%3Dc")
    );
    for (next, sent) in [
        ("%2Fa%3Fb%3Dc", "/a?b=c"),
        ("//example.com", "/"),
        ("/%5Cexample.com", "/"),
        ("/%09/example.com", "/"),
        ("https://example.com", "/"),
    ] {
        assert_eq!(
            submit(&server, "login", "alice", &format!("{RIGHT}&next={next}")).header("location"),
            Some(sent)
        );
    }
    assert_lacks(
        &server
            .get(ANONYMOUS, "/_difc/login?next=/%22%3E%3Cb%3E")
            .ok(),
        "<b>",
    );
    assert_lacks(
        &submit(&server, "login", "%22%3E%3Cb%3E", "wrong").body,
        "<b>",
    );
}

#[test]
fn sign_up_refuses_a_name_that_ever_existed_or_that_the_policy_lists() {
    assert_eq!(
        submit(&site("").serve(), "signup", "bob", RIGHT).status,
        404
    );
    let server = site("signup = true").serve();
    manage(&server, "remove policy.toml alice", "").ok();
    for (name, password, why) in [
        ("alice", RIGHT, "that name is taken"),
        ("Alice", RIGHT, "that name is taken"),
        ("carol", RIGHT, "that name is taken"),
        ("*", RIGHT, "a name has up to 64"),
        ("", RIGHT, "a name has up to 64"),
        ("%E2%80%8B", RIGHT, "a name has up to 64"),
        ("bob", "short", "at least 8 characters"),
    ] {
        assert_has(&submit(&server, "signup", name, password).body, why);
    }
    for name in ["bob", "Zoë", "अनुज"] {
        assert_eq!(
            known_as(
                &server,
                "/",
                &cookie(&submit(&server, "signup", name, RIGHT))
            ),
            name
        );
    }
    assert_has(
        &server.run("user list policy.toml").ok(),
        "alice\tremoved\nbob\n",
    );
}

#[test]
fn a_new_password_or_a_removal_ends_logins_on_every_host() {
    let site = site("");
    let hosts = [site.serve(), site.serve()];
    let everywhere = |path, login: &str| hosts.each_ref().map(|host| known_as(host, path, login));
    let login = cookie(&submit(&hosts[0], "login", "alice", RIGHT));
    manage(&site, "groups policy.toml alice hr", "").ok();
    assert_eq!(everywhere("/hr", &login), ["alice"; 2]);
    manage(&site, "passwd policy.toml alice", "another one").ok();
    assert_eq!(everywhere("/", &login), ["401"; 2]);
    assert_eq!(submit(&hosts[1], "login", "alice", RIGHT).status, 422);
    let login = cookie(&submit(&hosts[1], "login", "alice", "another+one"));
    assert_eq!(everywhere("/", &login), ["alice"; 2]);
    manage(&site, "remove policy.toml alice", "").ok();
    assert_eq!(everywhere("/", &login), ["401"; 2]);
    assert_has(
        &manage(&site, "add policy.toml alice", "correct horse").stderr,
        "that name is taken",
    );
}

#[test]
fn a_token_logs_a_script_in_until_it_is_revoked() {
    let server = site("").serve();
    let bearer = format!(
        "authorization: Bearer {}\r\n",
        manage(&server, "token policy.toml alice backup", "")
            .ok()
            .trim()
    );
    assert_eq!(
        [
            known_as(&server, "/", &bearer),
            known_as(&server, "/", "authorization: Bearer difc_0\r\n")
        ],
        ["alice", "401"]
    );
    assert_eq!(
        server.run("user list policy.toml").ok(),
        "alice\ttokens: backup\n"
    );
    manage(&server, "revoke policy.toml alice backup", "").ok();
    assert_eq!(known_as(&server, "/", &bearer), "401");
    for (arguments, why) in [
        ("revoke policy.toml alice backup", "no token of that name"),
        ("token policy.toml bob x", "no such user"),
    ] {
        let refused = manage(&server, arguments, "");
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, why);
    }
}

#[test]
fn no_guest_is_routed_under_the_hosts_own_path() {
    let server = site("").serve();
    let login = cookie(&submit(&server, "login", "alice", RIGHT));
    assert_eq!(
        ["/_difc/x", "//_difc/x", "/%5Fdifc/x", "/_difcx"]
            .map(|path| known_as(&server, path, &login)),
        ["404", "404", "404", "alice"]
    );
    server.edit("policy.toml", "path = '/hr'", "path = '/_difc/hr'");
    assert_has(
        &server.check().stderr,
        "the paths under /_difc/ are the host's own",
    );
}

#[test]
fn accounts_of_format_1_still_log_in() {
    let site = site("");
    Finished::of(site.feed(
        "data import policy.toml",
        include_bytes!("fixtures/accounts-1.jsonl"),
    ))
    .ok();
    let server = site.serve();
    assert_eq!(
        known_as(
            &server,
            "/hr",
            &cookie(&submit(&server, "login", "zoë", RIGHT))
        ),
        "Zoë"
    );
    assert_eq!(
        known_as(
            &server,
            "/",
            "authorization: Bearer difc_468b0a0b579622a66cb41ff192395aa26f7fe3d995fa7e42449f4ac2acc66754\r\n"
        ),
        "Zoë"
    );
}

#[test]
fn a_name_means_the_same_in_every_command() {
    for (account, typed) in [
        ("Dora", "dORA"),
        ("Émile", "e\u{301}MILE"),
        ("Zoe\u{308}", "ZOË"),
    ] {
        let site = site("");
        let more = format!(
            "buckets = ['default']\n[role.chief]\nusers = ['{typed}']\n\
             [[route]]\npath = '/chief'\ndomain = 'app'\nroles = ['chief']\nsecrecy = []\n"
        );
        site.write(
            "policy.toml",
            format!("{}\n{more}", site.read("policy.toml")),
        );
        manage(
            &site,
            &format!("add policy.toml {account}"),
            "correct horse",
        )
        .ok();
        let again = manage(&site, &format!("add policy.toml {typed}"), "correct horse");
        assert_has(&again.stderr, "that name is taken");
        let mut server = site.serve();
        let login = cookie(&submit(&server, "login", typed, RIGHT));
        assert_ne!(known_as(&server, "/chief", &login), "403");
        let alice = cookie(&submit(&server, "login", "alice", RIGHT));
        assert_eq!(known_as(&server, "/chief", &alice), "403");
        let script = format!("{login}x-script: kv set default k her-value; kv get her-text k\r\n");
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/", &script, "")
            .ok();
        server.stop();

        let run = |command: &str| site.run(&format!("{command} --tag user:{typed}")).ok();
        assert_has(&run("data list policy.toml"), "bucket default");
        assert_has(&run("data export policy.toml"), "her-value");
        assert_has(
            &run(&format!("audit policy.toml --show user:{typed}")),
            "her-text",
        );
        manage(&site, &format!("remove policy.toml {typed}"), "").ok();
        assert_has(&run("data erase policy.toml --yes"), "Erased 1 item(s)");
        assert_lacks(&site.run("data export policy.toml").ok(), "her-value");
        assert_lacks(&site.read(".difc/audit.jsonl"), "her-text");
        run("data erase policy.toml --yes");
        let slip = site.run("data erase policy.toml --tag user:nobody --yes");
        assert_eq!(slip.status, 2);
        assert_has(&slip.stderr, "there is no such user");
    }
}
