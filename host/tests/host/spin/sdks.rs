//! One app on each version of Spin's SDKs, served under the policy that `init` writes for it.

use super::*;

fn runs_isolated_for_each_user(guest: &str) {
    let (trusted, untrusted) = (Peer::start(), Peer::start());
    let site = app(&manifest(
        guest,
        &format!(
            "key_value_stores = ['default']\nsqlite_databases = ['default']\n\
             allowed_outbound_hosts = ['{}', '{}', 'redis://cache.invalid']\n\
             variables.greeting = '{{{{ word }}}}, world'\n[variables]\nword.required = true",
            trusted.url, untrusted.url
        ),
    ));
    site.write("migrations/1_tables.sql", "CREATE TABLE notes (body TEXT);");
    let arguments = format!("--variable word=hello --trust-host {}", trusted.url);
    site.run(&format!("init spin.toml {arguments}")).ok();
    let [alice, bob] = ["alice", "bob"].map(|name| Account::add(&site, name));
    let server = site.serve();

    let read = "get plan\nkeys\nsql SELECT body FROM notes";
    let written = alice.run(
        &server,
        "set plan ring\nsql INSERT INTO notes VALUES ('hers')",
    );
    assert_eq!(written, ["ok", "[]"]);
    assert_eq!(bob.run(&server, read), ["none", "", "[]"]);
    bob.run(
        &server,
        "set plan boat\nset own 1\nsql INSERT INTO notes VALUES ('his')",
    );
    assert_eq!(alice.run(&server, read), ["ring", "plan", "[hers]"]);
    assert_eq!(bob.run(&server, read), ["boat", "own|plan", "[his]"]);
    assert_eq!(server.post(ANONYMOUS, "/app/run", read).status, 401);

    let asked = "variable greeting\nheader spin-component-route\nvariable word\nsql SELECT absent";
    let answers = alice.run(&server, asked);
    assert_eq!(answers[..2], ["hello, world", "/app"]);
    assert_has(&answers[2], "Undefined");
    assert_has(&answers[3], "no such column");

    let fetch = |peer: &Peer| {
        alice
            .run(&server, &format!("fetch {}/", peer.url))
            .remove(0)
    };
    assert_eq!(fetch(&trusted), "from-peer");
    assert_has(&fetch(&untrusted), "HttpRequestDenied");
    assert_eq!(untrusted.connections(), 0);

    let refusal = alice.run(&server, "redis redis://cache.invalid").remove(0);
    assert_has(&refusal, "this host does not offer its interface");
    server.says("denied: app may not call an import");
}

#[test]
fn rust_5_2() {
    runs_isolated_for_each_user("spin_rust_5");
}

#[test]
fn rust_6() {
    runs_isolated_for_each_user("spin_rust_6");
}

#[test]
fn rust_7() {
    runs_isolated_for_each_user("spin_rust_7");
}

#[test]
fn python_3_4() {
    runs_isolated_for_each_user("spin_python_3");
}

#[test]
fn python_4() {
    runs_isolated_for_each_user("spin_python_4");
}

#[test]
fn python_5() {
    runs_isolated_for_each_user("spin_python_5");
}
