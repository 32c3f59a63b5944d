//! Clients whose pages cannot be confined.

use super::{logged_in, site};
use crate::support::*;

const PAGE: &str = "<p id=state>Scripts are off</p><script>state.innerText = 'Scripts are on'</script>\
    <form method=post action=echo><button name=go>Send</button></form>";
const BROWSER: &str =
    "sec-fetch-dest: document\r\nsec-fetch-mode: navigate\r\nsec-fetch-site: none\r\n";

#[test]
fn firefox_gets_the_page_without_its_scripts_and_is_told_why() {
    let site = site();
    site.page("home", "", PAGE);
    let (server, browser) = logged_in(&site, Engine::Firefox);
    browser.visit(&format!("http://{}/private/home", server.address));
    assert_has(
        &browser.shows("Scripts are off"),
        "this browser cannot keep them from sending your data elsewhere",
    );
    browser.click("button");
    browser.shows("body[go=]");
    server.says("had its scripts left out");
}

#[test]
fn it_is_what_a_browser_does_that_counts() {
    let site = site();
    site.page("home", "", PAGE);
    let server = site.serve();
    let shows = |browser: Browser, text| {
        browser.visit(&format!("http://{}/open/home", server.address));
        if text == "Scripts are on" {
            browser.enter_frame();
        }
        browser.shows(text)
    };
    let lacking = Browser::chromium_with(&["--disable-features=ConnectionAllowlists"]);
    assert_has(&shows(lacking, "Scripts are off"), "this browser cannot");
    shows(
        Browser::chromium_with(&["--user-agent=Mozilla/5.0 Gecko Firefox/157.0"]),
        "Scripts are on",
    );
    let without_scripts = Browser::chromium();
    without_scripts.command(
        "Emulation.setScriptExecutionDisabled",
        serde_json::json!({ "value": true }),
    );
    assert_lacks(
        &shows(without_scripts, "Scripts are off"),
        "without its scripts",
    );

    site.write(
        "policy.toml",
        format!(
            "{}[server]\nframe_origin = 'http://{}'",
            site.read("policy.toml"),
            free_address()
        ),
    );
    assert!(server.reload());
    assert_has(
        &shows(Browser::chromium(), "Scripts are off"),
        "could not reach the address that they run at",
    );
}

#[test]
fn away_from_localhost_it_takes_a_frame_origin_and_check_says_so() {
    let site = site();
    site.page("home", "", PAGE);
    assert_has(&site.check().ok(), "runs its scripts only on localhost");
    let server = site.serve();
    let get = |host: &str, headers: &str| {
        server.connect().ask(
            ANONYMOUS,
            "GET",
            "/open/home",
            &format!("host: {host}\r\n{headers}"),
            "",
        )
    };
    assert_has(&get("example.com", BROWSER).ok(), "no second address");
    assert_has(
        &get(
            "example.com",
            "user-agent: Mozilla/5.0\r\naccept: text/html\r\n",
        )
        .ok(),
        "only over HTTPS",
    );
    assert_eq!(
        get("example.com", "").ok(),
        format!("<!doctype html>{PAGE}")
    );

    site.write(
        "policy.toml",
        site.read("policy.toml") + "[server]\nframe_origin = 'https://frames.example.com'",
    );
    assert!(server.reload());
    assert_lacks(&site.check().ok(), "localhost");
    let shell = get("example.com", BROWSER);
    assert_has(
        shell.header("content-security-policy").unwrap(),
        "frame-src https://frames.example.com;",
    );
    assert_lacks(&shell.ok(), "Scripts are off");
    assert_eq!(
        [BROWSER, ""].map(|headers| get("frames.example.com", headers).status),
        [403, 401]
    );
    assert_eq!(server.read("open/seen").lines().count(), 3);

    site.edit(
        "policy.toml",
        "https://frames.example.com",
        "https://other.example.com",
    );
    assert!(!server.reload());
    for (origin, cause) in [
        ("http://frames.example.com", "only over HTTPS"),
        ("https://example.com/frames", "is not an origin"),
        ("frames.example.com", "is not an origin"),
    ] {
        let site = super::site();
        site.write(
            "policy.toml",
            format!(
                "{}[server]\nframe_origin = '{origin}'",
                site.read("policy.toml")
            ),
        );
        assert_has(&site.check().stderr, cause);
    }
}

#[test]
fn the_flow_report_follows_a_confined_page_and_does_not_count_it_as_an_exit() {
    let policy = |mode: &str| {
        format!(
            "{PREAMBLE}[[route]]\npath = '/...'\ndir = 'static'\nsecrecy = ['user:{{auth.user}}']\nbrowser = '{mode}'\n\
             [[route]]\npath = '/api/...'\ndomain = 'api'\n[domain.api]\ncomponent = 'probe.wasm'\nnetworks = ['mail']\n\
             [network.mail]\nurls = ['https://mail.example.com']\naccepts = ['user:*']\nresponse_secrecy = []\n"
        )
    };
    let holds = |mode: &str, exit: &str| {
        let site = Site::new(&format!(
            "{}[[assert]]\ntag = 'user:*'\nnever = '{exit}'",
            policy(mode)
        ));
        site.write("static/index.html", "");
        site.run("check policy.toml --policy-only").status == 0
    };
    assert_eq!(
        ["strict", "confined", "scripts"].map(|mode| holds(mode, "browser")),
        [true, true, false]
    );
    assert_eq!(
        ["strict", "confined"].map(|mode| holds(mode, "network.mail")),
        [true, false]
    );
}
