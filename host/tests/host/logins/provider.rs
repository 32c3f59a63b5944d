//! `[auth] kind = "oidc"`, against npm's `oidc-provider`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::*;

const CLIENT: &str = "client_id = 'site'\nclient_secret = { env = 'CLIENT_SECRET' }";

struct Provider(Child);

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn start(lines: &str) -> (Server, Provider) {
    let mut command = Command::new("node");
    command
        .args(["host/tests/provider/provider.mjs"])
        .arg(repository().join("target/tools/openid"));
    command
        .current_dir(repository())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut provider = Provider(command.spawn().unwrap());
    let mut said = BufReader::new(provider.0.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let issuer = said
        .next()
        .expect("oidc-provider is missing; run `scripts/setup test`");
    let site = pages_site(
        &format!("kind = 'oidc'\nissuer = '{issuer}'\n{lines}"),
        "strict",
    );
    site.edit(
        "policy.toml",
        "\"team:{auth.groups}\"",
        "'team:{auth.groups}' #claim\n",
    );
    site.page("form", "", "<form method=post action=echo><input name=text><button>Save</button></form><a href='echo?her-text'>More</a>");
    if lines.contains("claims.org") {
        site.edit("policy.toml", "#claim", ", 'team:{claim.org}'");
    }
    let server = site.env("CLIENT_SECRET", "s3cret: +/%").serve();
    writeln!(
        provider.0.stdin.as_ref().unwrap(),
        "http://{}",
        server.address
    )
    .unwrap();
    assert!(said.any(|line| line == "ready"));
    std::thread::spawn(|| said.count());
    (server, provider)
}

/// From the host's login page.
fn log_in(browser: &Browser, name: &str) {
    browser.shows("You log in to this site at 127.0.0.2");
    browser.click("button");
    browser.shows("The provider asks");
    browser.submit_login(name, "any");
}

fn a_user_logs_in_with_groups_and_claims_and_logs_out(engine: Engine) {
    let lines = "scopes = ['profile', 'email', 'groups']\nuser = 'email'\ngroups = 'groups'\nclaims.org = 'org'";
    let (server, _provider) = start(&format!("{CLIENT}\n{lines}"));
    let browser = Browser::start(engine);
    let visit = |path: &str| browser.visit(&format!("http://{}{path}", server.address));
    visit("/private/echo?a=b;c");
    log_in(&browser, "hannah");
    browser.shows("/private/echo?a=b;c body[] cookie[]");
    for team in ["red", "acme"] {
        visit(&format!("/teams/{team}/echo"));
        browser.shows("/echo body");
    }
    visit("/teams/blue/echo");
    browser.shows("You are logged in as hannah@example.com");

    visit("/_difc/logout?next=/teams/red/echo");
    browser.click("button");
    browser.shows("Leave the provider?");
    browser.click("button");
    // The provider has forgotten her too, so it asks again.
    log_in(&browser, "hannah");
    browser.shows("/teams/red/echo body");

    visit("/_difc/login");
    log_in(&browser, "mallory");
    browser.shows("the issuer has not verified the email address");
}

#[test]
fn in_chromium_a_user_logs_in_with_groups_and_claims_and_logs_out() {
    a_user_logs_in_with_groups_and_claims_and_logs_out(Engine::Chromium);
}

#[test]
fn in_firefox_a_user_logs_in_with_groups_and_claims_and_logs_out() {
    a_user_logs_in_with_groups_and_claims_and_logs_out(Engine::Firefox);
}

#[test]
fn a_public_client_keeps_a_form_across_a_login_and_keeps_a_link_from_the_next_user() {
    let (server, _provider) = start("client_id = 'public'");
    let browser = Browser::chromium();
    let form = format!("http://{}/private/form", server.address);
    browser.visit(&form);
    browser.click("button");
    browser.click("#cancel");
    browser.shows("the provider answered access_denied");
    log_in(&browser, "alice");
    browser.shows("More");

    browser.fill("input", "her-note");
    browser.forget_cookie("difc-login");
    browser.click("button");
    browser.shows("what you wrote is kept");
    // The provider still knows her.
    browser.click("button");
    browser.shows("Send it now");
    browser.click("button");
    browser.shows("body[text=her-note]");

    browser.visit(&form);
    let hers = browser.new_tab();
    browser.visit(&format!("http://{}/_difc/logout", server.address));
    browser.click("button");
    browser.shows("Leave the provider?");
    browser.click("button");
    browser.shows("You log in to this site");
    browser.show_tab(&hers);
    browser.click("a");
    log_in(&browser, "bob");
    browser.shows("The login has changed");
}

#[test]
fn a_wrong_client_secret_is_named_on_the_terminal() {
    let (server, _provider) = start("client_id = 'site'\nclient_secret = 'not-it'");
    let browser = Browser::chromium();
    browser.visit(&format!("http://{}/private/echo", server.address));
    log_in(&browser, "alice");
    browser.shows("Logging in does not work at the moment");
    server.says("does not accept `client_id` and `client_secret`");
    assert_lacks(&server.terminal(), "not-it");
}
