//! `[auth] kind = "oidc"`, against a provider whose every answer the test chooses.

use serde_json::{Value, json};

use super::*;
use crate::jwt::{Signer, key_set};

crate::also_on_postgres!(a_login_holds_on_every_host_until_it_is_replaced_or_ended);

const DISCOVERY: &str = "/.well-known/openid-configuration";

struct Provider {
    pages: Canned,
    signer: Signer,
}

impl Provider {
    fn start() -> Self {
        let (pages, signer) = (Canned::start(), Signer::elliptic("1"));
        pages.json("/keys", &key_set(&[&signer]));
        let provider = Self { pages, signer };
        provider.describe(&json!({}));
        provider
    }

    fn describe(&self, changes: &Value) {
        let at = |path| format!("{}{path}", self.pages.url);
        let usual = json!({
            "issuer": at(""), "authorization_endpoint": at("/auth?realm=1"), "token_endpoint": at("/token"),
            "jwks_uri": at("/keys"), "userinfo_endpoint": at("/me"),
        });
        self.pages
            .json(DISCOVERY, &merged(usual, changes).to_string());
    }

    fn site(&self, lines: &str) -> Site {
        let issuer = &self.pages.url;
        pages_site(
            &format!("kind = 'oidc'\nissuer = '{issuer}'\nclient_id = 'site'\n{lines}"),
            "strict",
        )
    }

    fn token(&self, changes: &Value) -> String {
        self.signer.token(&merged(
            json!({ "iss": self.pages.url, "aud": "site" }),
            changes,
        ))
    }

    /// Begins a login, and returns the address at which it ends with `changes` to its ID token.
    fn answer(&self, tab: &mut Tab<'_>, changes: &Value) -> String {
        let there = location(&tab.submit("login", "next=/private/chosen"));
        assert_lacks(&there, "chosen");
        assert_eq!(parameter(&there, "realm").as_deref(), Some("1"));
        let id_token = self.token(&merged(
            json!({ "nonce": parameter(&there, "nonce") }),
            changes,
        ));
        let tokens =
            json!({ "id_token": id_token, "access_token": "access", "token_type": "Bearer" });
        self.pages.json("/token", &tokens.to_string());
        format!(
            "/_difc/callback?code=1&state={}",
            parameter(&there, "state").unwrap()
        )
    }

    fn log_in(&self, tab: &mut Tab<'_>, changes: &Value) -> Response {
        let back = self.answer(tab, changes);
        tab.get(&back)
    }
}

fn merged(mut usual: Value, changes: &Value) -> Value {
    usual
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    usual
}

#[test]
fn an_id_token_or_user_info_that_fails_any_check_is_no_login() {
    let provider = Provider::start();
    let server = provider.site("groups = 'groups'").serve();
    provider
        .pages
        .json("/me", r#"{ "sub": "alice", "groups": ["red"] }"#);
    for (changes, fault) in [
        (json!({}), None),
        (json!({ "aud": ["site", "api"], "azp": "site" }), None),
        (
            json!({ "aud": ["site", "api"] }),
            Some("for another client"),
        ),
        (json!({ "azp": "other" }), Some("for another client")),
        (
            json!({ "aud": "other", "azp": "site" }),
            Some("for another client"),
        ),
        (
            json!({ "aud": null, "client_id": "site" }),
            Some("for another client"),
        ),
        (json!({ "nonce": "old" }), Some("for another login")),
        (json!({ "nonce": null }), Some("for another login")),
        (
            json!({ "iss": "https://issuer.example" }),
            Some("`iss` is not `issuer`"),
        ),
        (json!({ "exp": 1000 }), Some("has expired")),
        (json!({ "sub": "bob" }), Some("UserInfo is of another user")),
    ] {
        let mut tab = Tab::new(&server);
        let page = provider.log_in(&mut tab, &changes);
        assert_has(&page.body, fault.unwrap_or(r#"href="/private/chosen""#));
        assert_eq!(
            tab.get("/teams/red/echo").status == 200,
            fault.is_none(),
            "{changes}"
        );
    }
    provider
        .pages
        .json("/keys", &key_set(&[&Signer::elliptic("1")]));
    let server = provider.site("").serve();
    assert_has(
        &provider.log_in(&mut Tab::new(&server), &json!({})).body,
        "has signed the token",
    );
}

#[test]
fn an_answer_counts_once_and_only_in_the_browser_that_asked() {
    let provider = Provider::start();
    let server = provider.site("").serve();
    let [mut asker, mut victim] = [Tab::new(&server), Tab::new(&server)];
    provider.answer(&mut victim, &json!({}));
    let back = provider.answer(&mut asker, &json!({}));
    assert_eq!((victim.get(&back).status, victim.user()), (400, None));
    assert_eq!(asker.clone().get(&format!("{back}0")).status, 400);
    let mixed_up = asker
        .clone()
        .get(&format!("{back}&iss=https://issuer.example"));
    assert_has(&mixed_up.body, "from another issuer");
    let odd_error = asker
        .clone()
        .get(&back.replace("code=1", "error=chosen-words"));
    assert_lacks(&(odd_error.body + &server.terminal()), "chosen-words");
    assert_lacks(&provider.pages.heard(), "/token");

    // Another tab's attempt does not spoil this one.
    location(&asker.submit("login", ""));
    assert_eq!(
        [asker.get(&back).status, asker.get(&back).status],
        [200, 400]
    );
    assert_eq!(asker.user().as_deref(), Some("alice"));
}

#[test]
fn a_provider_that_promises_to_name_itself_must() {
    let provider = Provider::start();
    provider.describe(&json!({ "authorization_response_iss_parameter_supported": true }));
    let server = provider.site("").serve();
    let mut tab = Tab::new(&server);
    let back = provider.answer(&mut tab, &json!({}));
    assert_has(&tab.clone().get(&back).body, "does not name its issuer");
    tab.get(&format!("{back}&iss={}", provider.pages.url)).ok();
}

#[test]
fn user_info_says_whether_an_address_is_verified_if_the_token_does_not() {
    let provider = Provider::start();
    let server = provider.site("user = 'email'").serve();
    for is_verified in [false, true] {
        let info =
            json!({ "sub": "alice", "email": "a@example.com", "email_verified": is_verified });
        provider.pages.json("/me", &info.to_string());
        let mut tab = Tab::new(&server);
        provider.log_in(&mut tab, &json!({ "email": "a@example.com" }));
        assert_eq!(tab.user().is_some(), is_verified);
    }
}

#[test]
fn only_the_hosts_own_button_leads_to_the_provider() {
    let provider = Provider::start();
    provider.describe(&json!({ "end_session_endpoint": format!("{}/bye", provider.pages.url) }));
    let server = provider.site("").serve();
    let mut tab = Tab::new(&server);
    assert_eq!(tab.get("/_difc/login").status, 200);
    assert_eq!(tab.ask("POST", "/_difc/login", "", "").status, 403);
    assert_eq!(provider.pages.heard(), "");
    provider.log_in(&mut tab, &json!({})).ok();
    assert_eq!(tab.ask("POST", "/_difc/logout", "", "").status, 200);
    let there = location(&tab.submit("logout", "next=/private/chosen"));
    assert!(
        parameter(&there, "id_token_hint").is_some() && !there.contains("chosen"),
        "{there}"
    );
    assert_has(&tab.get("/_difc/login").ok(), "/private/chosen");
}

#[test]
fn a_login_holds_on_every_host_until_it_is_replaced_or_ended() {
    let provider = Provider::start();
    let site = provider.site("");
    let (first, second) = (site.serve(), site.serve());
    let mut tab = Tab::new(&first);
    let back = provider.answer(&mut tab, &json!({}));
    tab.server = &second;
    tab.get(&back).ok();
    tab.server = &first;
    let mut old = tab.clone();
    assert_eq!(old.user().as_deref(), Some("alice"));
    provider.log_in(&mut tab, &json!({ "sub": 7 })).ok();
    assert_eq!((old.user(), tab.user()), (None, Some("7".into())));
    assert_lacks(&site.run("data export policy.toml").ok(), "oidc");

    let mut copy = tab.clone();
    assert_eq!(
        location(&tab.submit("logout", "next=/a")),
        "/_difc/login?next=%2Fa"
    );
    assert_eq!(copy.user(), None);
}

#[test]
fn a_login_ends_at_its_expiry_and_when_its_meaning_changes() {
    let provider = Provider::start();
    let server = provider.site("expiry = '1h'").serve();
    let mut tab = Tab::new(&server);
    provider.log_in(&mut tab, &json!({})).ok();
    server.edit("policy.toml", "'1h'", "'3s'");
    assert!(server.reload() && tab.user().is_some());
    server.edit("policy.toml", "'3s'", "'3s'\nuser = 'org'");
    assert!(server.reload() && tab.user().is_none());
    provider.log_in(&mut tab, &json!({})).ok();
    assert_eq!(tab.user().as_deref(), Some("acme"));
    eventually("it expires", || tab.user().is_none());
}

#[test]
fn a_program_logs_in_with_an_access_token_only_if_the_policy_names_its_audience() {
    let provider = Provider::start();
    for (lines, audience, status) in [
        ("audience = 'api'", "api", 200),
        ("audience = 'api'", "site", 401),
        ("", "site", 401),
    ] {
        let bearer = format!(
            "authorization: Bearer {}\r\n",
            provider.token(&json!({ "aud": audience }))
        );
        let server = provider.site(lines).serve();
        assert_eq!(
            server
                .connect()
                .ask(ANONYMOUS, "GET", "/private/echo", &bearer, "")
                .status,
            status
        );
    }
}

#[test]
fn the_secret_goes_in_the_form_only_if_the_provider_wants_it_there() {
    for (methods, sent, unsent) in [
        (
            json!(null),
            "authorization: Basic c2l0ZTpodXNo",
            "client_secret",
        ),
        (
            json!(["client_secret_post"]),
            "client_secret=hush",
            "authorization:",
        ),
    ] {
        let provider = Provider::start();
        provider.describe(&json!({ "token_endpoint_auth_methods_supported": methods }));
        let server = provider.site("client_secret = 'hush'").serve();
        provider.log_in(&mut Tab::new(&server), &json!({})).ok();
        assert_has(&provider.pages.heard(), sent);
        assert_lacks(&provider.pages.heard(), unsent);
    }
}

#[test]
fn a_provider_that_is_wrongly_described_is_named_until_it_is_mended() {
    for (changes, why) in [
        (
            json!({ "issuer": "https://issuer.example" }),
            "`issuer` must be exactly that",
        ),
        (
            json!({ "authorization_endpoint": "javascript:void" }),
            "is not an https:// URL",
        ),
        (
            json!({ "jwks_uri": null }),
            "does not describe an OpenID provider",
        ),
    ] {
        let provider = Provider::start();
        provider.describe(&changes);
        let server = provider.site("").serve();
        let mut tab = Tab::new(&server);
        assert_eq!(tab.submit("login", "").status, 503);
        server.says(why);
        provider.describe(&json!({}));
        eventually("it works", || tab.submit("login", "").status == 303);
    }
}

#[test]
fn check_names_each_slip_in_the_table() {
    let check = |lines: &str| pages_site(&format!("kind = 'oidc'\n{lines}"), "strict").check();
    let good = "issuer = 'https://issuer.example'\nclient_id = 'site'";
    check(good).ok();
    for (lines, why) in [
        (good.replace("https", "http"), "`issuer` is an https:// URL"),
        (good.replace("client_id", "user"), "client_id"),
        (
            format!("{good}\nscopes = ['a b']"),
            "is not the name of one scope",
        ),
        (
            format!("{good}\nclient_secret = {{ env = 'UNSET' }}"),
            "needs the environment variable UNSET",
        ),
        (format!("{good}\naudience = []"), "no audience to accept"),
        (format!("{good}\njwks = 'keys.json'"), "unknown key `jwks`"),
    ] {
        assert_has(&check(&lines).stderr, why);
    }
}
