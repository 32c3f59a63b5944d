//! Behind a login proxy, a guest sees none of its cookies and tokens, and none of its other visitors.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const MODES: [&str; 3] = ["strict", "scripts", "unconfined"];
const TOKEN_HEADERS: [&str; 24] = [
    "Authorization",
    "Cf-Access-Jwt-Assertion",
    "Cf-Access-Client-Secret",
    "OIDC_access_token",
    "Proxy-Authorization",
    "Remote-Email",
    "Teleport-Jwt-Assertion",
    "X-Access-Token",
    "X-Amzn-Oidc-Data",
    "X-Auth-Request-Access-Token",
    "X-Auth-Token",
    "X-Forwarded-Access-Token",
    "X-Forwarded-Email",
    "X-Forwarded-Id-Token",
    "X-Goog-IAP-JWT-Assertion",
    "X-ID-Token",
    "X-MS-CLIENT-PRINCIPAL",
    "X-MS-TOKEN-AAD-REFRESH-TOKEN",
    "X-Original-Cookie",
    "X-Pomerium-Jwt-Assertion",
    "X-Session",
    "X-Userinfo",
    "X-Vouch-IdP-AccessToken",
    "X-authentik-jwt",
];
const SESSION_COOKIES: [&str; 5] = [
    "_oauth2_proxy",
    "CF_Authorization",
    "AWSELBAuthSessionCookie-0",
    "__Host-session",
    "id",
];

fn behind_proxy(mode: &str, auth: &str) -> Server {
    let preamble = PREAMBLE.replace("[auth]", &format!("[auth]\n{auth}"));
    Site::new(&format!("{preamble}[[route]]\npath = '/...'\ndomain = 'app'\nbrowser = '{mode}'\n[domain.app]\ncomponent = 'probe.wasm'")).serve()
}

/// Each header that the guest is sent, with its value.
fn seen(server: &Server, headers: &str) -> Vec<String> {
    let ask = |script: &str| {
        (server.connect())
            .ask(
                ALICE,
                "GET",
                "/",
                &format!("{headers}x-script: {script}\r\n"),
                "",
            )
            .ok()
    };
    let names = ask("headers");
    let names = names.split(',').filter(|name| {
        !["x-script", "content-length"].contains(name) && !name.starts_with("spin-")
    });
    names
        .map(|name| format!("{name}: {}", ask(&format!("header {name}"))))
        .collect()
}

/// Generated requests of a proxy that differ only in its secrets.
#[test]
fn no_guest_can_tell_two_logins_apart() {
    for (seed, mode) in (0..).zip(MODES) {
        let (server, mut random) = (behind_proxy(mode, ""), StdRng::seed_from_u64(seed));
        for known in TOKEN_HEADERS {
            let known = if random.random_ratio(1, 4) {
                known.replace('-', "_")
            } else {
                known.to_owned()
            };
            let unheard_of = format!("x-n{}", random.random::<u16>());
            let token = [
                "eyJhbGciOiJub25lIn0.§.c2ln",
                "Bearer §",
                "id=eyJhIjoxfQ.§.x",
            ]
            .choose(&mut random)
            .unwrap();
            let cookie = SESSION_COOKIES.choose(&mut random).unwrap();
            let headers = format!(
                "{known}: §\r\n{unheard_of}: {token}\r\ncookie: {cookie}=§\r\nx-csrf-token: own\r\nx-forwarded-for: 192.0.2.1\r\n"
            );
            for secret in ["zero", "one"] {
                assert_eq!(
                    seen(&server, &headers.replace('§', secret)),
                    ["x-csrf-token: own", "x-forwarded-for: 192.0.2.1"],
                    "{headers}"
                );
            }
        }
        server.says("was not sent a request's header");
    }
}

#[test]
fn the_policy_can_name_a_header_or_a_cookie() {
    let server = behind_proxy(
        "strict",
        "pass_headers = ['X-Forwarded-Email']\npass_cookies = ['ui-*']\nstrip_cookies = ['ui-login']",
    );
    let headers = "x-forwarded-email: a@example.com\r\nx-forwarded-access-token: t\r\ncookie: ui-theme=dark; ui-login=s; id=s\r\n";
    assert_eq!(
        seen(&server, headers),
        ["cookie: ui-theme=dark", "x-forwarded-email: a@example.com"]
    );
}

#[test]
fn a_guest_gets_back_the_cookies_that_it_set_and_not_the_proxys_of_that_name() {
    for mode in MODES {
        let server = behind_proxy(mode, "");
        let set = server.try_script(
            ALICE,
            "/",
            "reply header set-cookie cart=7; reply header set-cookie session=guess",
        );
        let pairs = set
            .head
            .lines()
            .filter_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
        let jar = pairs
            .collect::<Vec<_>>()
            .join("; ")
            .replace("session=guess", "");
        let sent = seen(&server, &format!("cookie: {jar}; session=real\r\n")).concat();
        assert_has(&sent, "cart=7");
        assert_lacks(&sent, "real");
        assert_lacks(&sent, "difc-");
    }
}

#[test]
fn each_of_a_proxys_visitors_has_a_connection_of_their_own() {
    let policy = |login: &str| {
        format!(
            "{login}[server]\naccepts = ['conn:{{connection}}']\n\
             [[route]]\npath = '/label'\ndomain = 'label'\nsecrecy = ['conn:{{connection}}']\n\
             [[route]]\npath = '/instance'\ndomain = 'instance'\n\
             [domain.label]\ncomponent = 'probe.wasm'\nbuckets = ['default']\n\
             [domain.instance]\ncomponent = 'probe.wasm'\nreuse = 'connection'"
        )
    };
    let counts = |server: &Server, visitors: [(Who<'_>, &str); 5]| {
        [("/label", "kv add default n 1"), ("/instance", "count")].map(|(path, script)| {
            let mut connection = server.connect();
            let ask = |(who, more): (Who<'_>, &str)| {
                connection
                    .ask(
                        who,
                        "GET",
                        path,
                        &format!("{more}x-script: {script}\r\n"),
                        "",
                    )
                    .ok()
            };
            visitors.map(ask).concat()
        })
    };
    let visitors = [ALICE, BOB, ANONYMOUS, ALICE, ANONYMOUS].map(|who| (who, ""));
    assert_eq!(
        counts(&Site::new(&policy(PREAMBLE)).serve(), visitors),
        ["11121"; 2]
    );

    let forwarded = "x-forwarded-for: 192.0.2.1\r\n";
    let visitors = ["", forwarded, "", forwarded, ""].map(|more| (ANONYMOUS, more));
    let without_login = Site::new(&policy("version = 1\ntags.'conn:*' = ''\n")).serve();
    assert_eq!(counts(&without_login, visitors), ["11213"; 2]);
}
