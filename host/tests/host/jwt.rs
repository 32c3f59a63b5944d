//! `[auth] kind = "jwt"`, against an issuer that the test starts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{
    self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents,
};
use serde_json::{Value, json};

use crate::support::*;

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

pub struct Signer {
    algorithm: &'static str,
    public: Value,
    sign: Sign,
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Signer {
    pub fn elliptic(id: &str) -> Self {
        let (scheme, random) = (
            &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
            SystemRandom::new(),
        );
        let pair = EcdsaKeyPair::from_pkcs8(
            scheme,
            EcdsaKeyPair::generate_pkcs8(scheme, &random)
                .unwrap()
                .as_ref(),
            &random,
        )
        .unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let public =
            json!({ "kid": id, "kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y) });
        Self {
            algorithm: "ES256",
            public,
            sign: Box::new(move |text| pair.sign(&random, text).unwrap().as_ref().to_vec()),
        }
    }

    fn edwards() -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>()).unwrap();
        let public =
            json!({ "kid": "ed", "kty": "OKP", "crv": "Ed25519", "x": encode(pair.public_key()) });
        Self {
            algorithm: "EdDSA",
            public,
            sign: Box::new(move |text| pair.sign(text).as_ref().to_vec()),
        }
    }

    fn rsa() -> Self {
        let made = Command::new("sh")
            .args([
                "-c",
                "openssl genrsa 2048 | openssl pkcs8 -topk8 -nocrypt -outform DER",
            ])
            .stderr(Stdio::null())
            .output()
            .unwrap();
        let pair = RsaKeyPair::from_pkcs8(&made.stdout)
            .expect("openssl is missing; run `scripts/setup test`");
        let parts: RsaPublicKeyComponents<Vec<u8>> = pair.public().into();
        let sign = move |text: &[u8]| {
            let mut signed = vec![0; 256];
            pair.sign(
                &signature::RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                text,
                &mut signed,
            )
            .map(|()| signed)
            .unwrap()
        };
        Self {
            algorithm: "RS256",
            public: json!({ "kid": "rsa", "kty": "RSA", "use": "sig", "n": encode(parts.n), "e": encode(parts.e) }),
            sign: Box::new(sign),
        }
    }

    /// A good token for Alice, but for `changes` to its claims.
    pub fn token(&self, changes: &Value) -> String {
        let header = json!({ "alg": self.algorithm, "kid": self.public["kid"] });
        self.token_under(&header, changes)
    }

    fn token_under(&self, header: &Value, changes: &Value) -> String {
        let mut claims = json!({ "iss": "https://issuer.example", "aud": ["other", "app"], "sub": "alice", "exp": now() + 600, "realm": { "roles": ["hr"] }, "org": "acme" });
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().cloned().unwrap_or_default());
        self.signed(header, &claims)
    }

    fn signed(&self, header: &Value, claims: &Value) -> String {
        let text = format!(
            "{}.{}",
            encode(header.to_string()),
            encode(claims.to_string())
        );
        format!("{text}.{}", encode((self.sign)(text.as_bytes())))
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn key_set(signers: &[&Signer]) -> String {
    json!({ "keys": signers.iter().map(|signer| &signer.public).collect::<Vec<_>>() }).to_string()
}

/// Serves what it is given, and fails while that is empty.
fn issuer() -> (String, Arc<Mutex<String>>) {
    let (listener, keys) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<Mutex<String>>::default(),
    );
    let (url, served) = (
        format!("http://{}/jwks", listener.local_addr().unwrap()),
        keys.clone(),
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().is_ok_and(String::is_empty));
            let keys = served.lock().unwrap().clone();
            let _ = write!(
                stream,
                "HTTP/1.1 {} X\r\ncontent-length: {}\r\n\r\n{keys}",
                if keys.is_empty() { 500 } else { 200 },
                keys.len()
            );
        }
    });
    (url, keys)
}

fn site(lines: &str) -> Site {
    let auth = format!(
        "kind = 'jwt'\nissuer = 'https://issuer.example'\naudience = 'app'\ngroups = 'realm.roles'\nclaims.org = 'org'\n{lines}"
    );
    let policy = PREAMBLE
        .replace(HEADER_LOGIN, &auth)
        .replace("team:{auth.groups}", "team:{claim.org}");
    Site::new(&format!(
        "{policy}[[route]]\npath = '/...'\ndomain = 'app'\nroles = ['hr']\nsecrecy = ['user:{{auth.user}}', 'team:{{claim.org}}']\n[domain.app]\ncomponent = 'aware.wasm'"
    ))
}

fn ask(server: &Server, token: &str) -> Response {
    server.connect().ask(
        ANONYMOUS,
        "GET",
        "/",
        &format!("authorization: Bearer {token}\r\nx-script: difc label; headers\r\n"),
        "",
    )
}

#[test]
fn a_token_gives_the_user_its_groups_and_its_claims_and_no_guest_sees_it() {
    let signers = [Signer::elliptic("1"), Signer::edwards(), Signer::rsa()];
    let site = site("jwks = 'keys.json'\ncookie = 'session'\npass_cookies = ['*']");
    site.write(
        "keys.json",
        format!("\u{feff}{}", key_set(&signers.each_ref())),
    );
    let server = site.serve();
    for signer in &signers {
        let lines = ask(&server, &signer.token(&Value::Null)).lines();
        assert_eq!(lines[0], "{team:acme, user:alice}");
        assert_lacks(&lines[1], "authorization");
    }
    let cookies = format!(
        "cookie: a=1; session={}\r\nx-script: header cookie\r\n",
        signers[0].token(&Value::Null)
    );
    assert_eq!(
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/", &cookies, "")
            .ok(),
        "a=1"
    );
    assert_eq!(
        ask(&server, &signers[0].token(&json!({ "realm": {} }))).status,
        403
    );
}

#[test]
fn a_token_that_fails_any_check_is_no_login() {
    let (signer, unlisted) = (Signer::elliptic("1"), Signer::edwards());
    let site = site("jwks = 'keys.json'\nalgorithms = ['ES256']");
    site.write("keys.json", key_set(&[&signer, &unlisted]));
    let (server, good) = (site.serve(), signer.token(&Value::Null));
    let unsigned = |algorithm| {
        Signer {
            algorithm,
            public: signer.public.clone(),
            sign: Box::new(|_| Vec::new()),
        }
        .token(&Value::Null)
    };
    let forged = format!(
        "{}.{}",
        signer
            .token(&json!({ "sub": "bob" }))
            .rsplit_once('.')
            .unwrap()
            .0,
        good.rsplit_once('.').unwrap().1
    );
    for (token, why) in [
        (
            signer.token(&json!({ "iss": "https://other.example" })),
            "`iss` is not `issuer`",
        ),
        (
            signer.token(&json!({ "aud": "other" })),
            "`aud` lacks `audience`",
        ),
        (signer.token(&json!({ "exp": now() - 60 })), "has expired"),
        (signer.token(&json!({ "exp": null })), "has no `exp`"),
        (
            signer.token(&json!({ "nbf": now() + 600 })),
            "not valid yet",
        ),
        (
            signer.token(&json!({ "sub": 7.5 })),
            "lacks the claim that `user` names",
        ),
        (unlisted.token(&Value::Null), "not among `algorithms`"),
        (unsigned("none"), "not among `algorithms`"),
        (unsigned("HS256"), "not among `algorithms`"),
        (
            Signer::elliptic("1").token(&Value::Null),
            "no key in `jwks`",
        ),
        (forged, "no key in `jwks`"),
        ("a.b".to_owned(), "not a signed JWT"),
    ] {
        let refused = ask(&server, &token);
        assert_eq!(
            (refused.status, refused.header("www-authenticate")),
            (401, Some("Bearer")),
            "{why}"
        );
        server.says(why);
    }
    assert_eq!(ask(&server, &good).status, 200);
}

#[test]
fn odd_headers_and_claims_are_refused_and_their_plain_twins_are_not() {
    let signer = Signer::elliptic("1");
    let site = site("jwks = 'keys.json'");
    site.write("keys.json", key_set(&[&Signer::elliptic("0"), &signer]));
    let server = site.serve();
    let claims = |changes| signer.token(&changes);
    let header = |header| signer.token_under(&header, &Value::Null);
    for (allowed, refused) in [
        (
            header(json!({ "alg": "ES256", "b64": true })),
            header(json!({ "alg": "ES256", "b64": true, "crit": ["b64"] })),
        ),
        (
            header(json!({ "alg": "ES256" })),
            header(json!({ "alg": "ES256", "kid": "0" })),
        ),
        (
            claims(json!({ "iss": "https://issuer.example" })),
            claims(json!({ "iss": ["https://issuer.example"] })),
        ),
        (
            claims(json!({ "aud": "app" })),
            claims(json!({ "aud": null })),
        ),
        (
            claims(json!({ "exp": now() - 5 })),
            claims(json!({ "exp": (now() + 600).to_string() })),
        ),
        (
            claims(json!({ "nbf": now() + 5 })),
            claims(json!({ "nbf": "soon" })),
        ),
        (
            claims(json!({ "pad": "x".repeat(11_000) })),
            claims(json!({ "pad": "x".repeat(13_000) })),
        ),
    ] {
        assert_eq!(ask(&server, &allowed).status, 200, "{allowed}");
        assert_eq!(ask(&server, &refused).status, 401, "{refused}");
    }
}

#[test]
fn a_key_verifies_only_what_it_is_for_and_other_kinds_of_key_are_passed_over() {
    let cases = [
        ("alg", "ES256", 200),
        ("alg", "ES384", 401),
        ("use", "sig", 200),
        ("use", "enc", 401),
    ];
    let mut signers = Vec::new();
    for (field, value, status) in cases {
        let mut signer = Signer::elliptic(value);
        signer.public[field] = value.into();
        signers.push((signer, status));
    }
    // As some issuers write a key: with a sign byte, and padded.
    let mut rsa = Signer::rsa();
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(rsa.public["n"].as_str().unwrap());
    rsa.public["n"] = (encode([vec![0], modulus.unwrap()].concat()) + "=").into();
    signers.push((rsa, 200));

    let mut keys = vec![
        json!({ "kty": "oct", "k": "AQAB" }),
        json!({ "kty": "new" }),
        json!({ "kty": "EC", "crv": "secp256k1", "x": "AQAB", "y": "AQAB" }),
        json!({ "kty": "OKP", "crv": "X25519", "x": "AQAB", "alg": "ECDH-ES" }),
        json!({ "kty": "RSA", "kid": 5, "x5c": "AQAB" }),
        json!("not a key"),
    ];
    keys.extend(signers.iter().map(|(signer, _)| signer.public.clone()));
    let site = site("jwks = 'keys.json'");
    site.write("keys.json", json!({ "keys": keys }).to_string());
    let server = site.serve();
    for (signer, status) in signers {
        let answer = ask(&server, &signer.token(&Value::Null));
        assert_eq!(answer.status, status, "{}", signer.public);
    }
}

#[test]
fn keys_are_fetched_through_a_proxy() {
    let ((url, keys), signer) = (issuer(), Signer::elliptic("one"));
    *keys.lock().unwrap() = key_set(&[&signer]);
    let proxy = Proxy::start(url.trim_end_matches("/jwks"), None);
    let site = site(&format!("jwks = '{url}'")).env("HTTP_PROXY", &proxy.address);
    assert_eq!(ask(&site.serve(), &signer.token(&Value::Null)).status, 200);
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
fn keys_rotate_and_outlast_the_issuer() {
    let ((url, keys), old, new) = (issuer(), Signer::elliptic("old"), Signer::elliptic("new"));
    let server = site(&format!("jwks = '{url}'")).serve();
    let status = |signer: &Signer| ask(&server, &signer.token(&Value::Null)).status;
    assert_eq!(status(&old), 503);
    server.says("it answered 500");
    *keys.lock().unwrap() = key_set(&[&old]);
    eventually("the first key", || status(&old) == 200);
    assert_eq!(status(&new), 401);
    *keys.lock().unwrap() = key_set(&[&new]);
    eventually("the next key", || status(&new) == 200);
    assert_eq!(status(&old), 401);
    keys.lock().unwrap().clear();
    assert!(server.reload());
    assert_eq!(status(&new), 200);
}

#[test]
fn a_client_that_leaves_does_not_stop_the_keys_from_loading() {
    let (issuer, signer) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Signer::elliptic("1"),
    );
    let server = site(&format!(
        "jwks = 'http://{}/'",
        issuer.local_addr().unwrap()
    ))
    .serve();
    let (token, mut impatient) = (signer.token(&Value::Null), server.connect());
    impatient.send(
        ANONYMOUS,
        "GET",
        "/",
        &format!("authorization: Bearer {token}\r\n"),
    );
    let mut asked = issuer.accept().unwrap().0;
    BufReader::new(&asked)
        .lines()
        .find(|line| line.as_ref().is_ok_and(String::is_empty));
    // With the listener gone, this load is the only one that can succeed.
    drop((impatient, issuer));
    std::thread::sleep(std::time::Duration::from_millis(300));
    let keys = key_set(&[&signer]);
    write!(
        asked,
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{keys}",
        keys.len()
    )
    .unwrap();
    assert_eq!(ask(&server, &token).status, 200);
}

#[test]
fn keys_that_cannot_be_trusted_or_read_are_refused_at_the_start() {
    for (lines, why) in [
        (
            "jwks = 'http://issuer.example/keys'",
            "a file or an https:// URL",
        ),
        ("jwks = 'absent.json'", "cannot read the keys in"),
        ("jwks = 'policy.toml'", "it is not a JWKS"),
        (
            "jwks = 'k'\nalgorithms = ['HS256']",
            "`algorithms` cannot be `HS256`",
        ),
    ] {
        assert_has(&site(lines).check().stderr, why);
    }
}

#[test]
fn an_address_that_the_issuer_has_not_verified_is_no_login() {
    let signer = Signer::elliptic("1");
    let mail = "Ann@example.com";
    let all = json!({
        "email": mail, "preferred_username": "ann@example.com", "phone_number": "+15550100",
        "https://app.example/email": "a@example.com", "profile": { "email": "b@example.com" },
    });
    for (line, flag) in [
        ("user = 'email'", "email_verified"),
        ("user = 'email'", "xms_edov"),
        ("user = 'preferred_username'", "email_verified"),
        ("user = 'phone_number'", "phone_number_verified"),
        ("claims.mail = 'email'", "email_verified"),
        ("user = 'profile.email'", "profile.email_verified"),
        (
            "user = 'https://app.example/email'",
            "https://app.example/email_verified",
        ),
    ] {
        let site = site(&format!("jwks = 'keys.json'\n{line}"));
        site.write("keys.json", key_set(&[&signer]));
        let server = site.serve();
        let status = |value: Option<Value>| {
            let mut claims = all.as_object().unwrap().clone();
            claims.extend(value.map(|value| (flag.to_owned(), value)));
            ask(&server, &signer.token(&claims.into())).status
        };
        for value in [json!(false), json!("false"), json!(null), json!(0)] {
            assert_eq!(status(Some(value.clone())), 401, "{line} with {value}");
        }
        server.says("the issuer has not verified");
        for value in [Some(json!(true)), Some(json!("true")), None] {
            assert_eq!(status(value.clone()), 200, "{line} with {value:?}");
        }
    }
}

#[test]
fn an_unverified_address_counts_only_if_the_policy_uses_it() {
    let signer = Signer::elliptic("1");
    let site = site("jwks = 'keys.json'");
    site.write("keys.json", key_set(&[&signer]));
    let server = site.serve();
    let token = signer
        .token(&json!({ "email": "hr", "email_verified": false, "realm": { "roles": ["staff"] } }));
    server.edit(
        "policy.toml",
        "groups = [\"hr\"]",
        "groups = ['hr', 'staff']",
    );
    assert!(server.reload());
    assert_eq!(ask(&server, &token).status, 200);
    server.edit("policy.toml", "realm.roles", "email");
    assert!(server.reload());
    assert_eq!(ask(&server, &token).status, 401);
}

#[test]
fn a_token_is_for_any_listed_audience_and_client_id_stands_in_for_a_missing_one() {
    let signer = Signer::elliptic("1");
    let site = site("jwks = 'keys.json'");
    site.edit(
        "policy.toml",
        "audience = 'app'",
        "audience = ['web', 'phone']",
    );
    site.write("keys.json", key_set(&[&signer]));
    let server = site.serve();
    for (named, status) in [
        (json!({ "aud": "web" }), 200),
        (json!({ "aud": ["other", "phone"] }), 200),
        (json!({ "aud": ["other"] }), 401),
        (json!({ "client_id": "phone", "token_use": "access" }), 200),
        (json!({ "client_id": "other" }), 401),
        (json!({ "aud": "other", "client_id": "phone" }), 401),
        (json!({}), 401),
    ] {
        let mut claims = json!({ "iss": "https://issuer.example", "sub": "alice", "exp": now() + 600, "realm": { "roles": "hr" }, "org": "acme" });
        claims
            .as_object_mut()
            .unwrap()
            .extend(named.as_object().unwrap().clone());
        let token = signer.signed(&json!({ "alg": "ES256" }), &claims);
        assert_eq!(ask(&server, &token).status, status, "{named}");
    }
}

#[test]
fn whole_numbers_name_users_groups_and_claims() {
    let signer = Signer::elliptic("1");
    let site = site("jwks = 'keys.json'");
    site.edit("policy.toml", "groups = [\"hr\"]", "groups = ['42']");
    site.write("keys.json", key_set(&[&signer]));
    let server = site.serve();
    let token = |user: Value, group| {
        signer.token(&json!({ "sub": user, "org": 0, "realm": { "roles": [group] } }))
    };
    let label = &ask(&server, &token(u64::MAX.into(), 42)).lines()[0];
    assert_eq!(label, "{team:0, user:18446744073709551615}");
    assert_eq!(ask(&server, &token(1.into(), 43)).status, 403);
    assert_eq!(ask(&server, &token(1e20.into(), 42)).status, 401);
}

#[test]
fn a_token_may_come_in_a_named_header_which_no_guest_sees() {
    let signer = Signer::elliptic("1");
    let site = site("jwks = 'keys.json'\nheader = 'X-Badge'");
    site.write("keys.json", key_set(&[&signer]));
    let (server, token) = (site.serve(), signer.token(&Value::Null));
    let send = |lines: String| {
        let headers = format!("{lines}\r\nx_badge: forged\r\nx-script: headers\r\n");
        server.connect().ask(ANONYMOUS, "GET", "/", &headers, "")
    };
    for scheme in ["", "Bearer "] {
        assert_lacks(&send(format!("x-badge: {scheme}{token}")).ok(), "badge");
    }
    assert_eq!(
        send(format!("x-badge: {token}\r\nx-badge: {token}")).status,
        401
    );
    assert_eq!(ask(&server, &token).status, 401);
}

#[test]
fn keys_are_fetched_with_a_user_agent_and_through_redirects_that_stay_protected() {
    let (pages, signer) = (Canned::start(), Signer::elliptic("1"));
    pages.json("/v2/keys", &key_set(&[&signer]));
    pages.redirect("/moved", &format!("{}/v2/old", pages.url));
    pages.redirect("/v2/old", "keys");
    pages.redirect("/loop", "/loop");
    pages.redirect("/unprotected", &pages.url.replace("http", "ftp"));
    for (path, fault) in [
        ("/moved", None),
        ("/loop", Some("it redirects more than 5 times")),
        ("/unprotected", Some("what is not an https:// URL")),
    ] {
        let server = site(&format!("jwks = '{}{path}'", pages.url)).serve();
        let status = ask(&server, &signer.token(&Value::Null)).status;
        assert_eq!(status, fault.map_or(200, |_| 503));
        fault.map(|why| server.says(why));
    }
    assert_has(&pages.heard(), "user-agent: difc-host/");
}
