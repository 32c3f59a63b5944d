//! What follows "To allow it" is followed blindly, so it must be safe.

mod generated;
mod offer;

use crate::support::*;

/// The whole line of the denial that `script` brings about.
#[track_caller]
fn denial(server: &Server, who: Who<'_>, path: &str, script: &str, about: &str) -> String {
    server.try_script(who, path, script);
    server.says(about)
}

#[track_caller]
fn assert_offers_no_edit(denial: &str) {
    assert_has(denial, "To allow it: ");
    assert!(offer::Offer::find(denial).is_none(), "{denial}");
}

#[test]
fn a_change_to_the_guest_comes_first_and_an_edit_says_what_else_it_opens() {
    let (server, peer) = standard(&[]);
    let script = format!("{READ_SALARY}; http GET {}/", peer.url);
    let denial = denial(&server, HANNAH, "/public", &script, "may not send to");
    assert_has(
        &denial,
        "To allow it: have the guest send it before it reads payroll. Or if you trust the peer",
    );
    assert_has(
        &denial,
        "set accepts = [\"payroll\"] # Opens: payroll can reach network.peer (from domain.app, domain.homely)",
    );
}

#[test]
fn an_edit_that_breaks_an_assertion_is_not_offered() {
    let (server, peer) = standard(&[("#end", "[[assert]]\ntag = 'payroll'\nnever = 'network.*'")]);
    let script = format!("{READ_SALARY}; http GET {}/", peer.url);
    let denial = denial(&server, HANNAH, "/public", &script, "may not send to");
    assert_offers_no_edit(&denial);
    assert_has(
        &denial,
        "an assertion fails: `payroll` can reach network.peer",
    );
}

#[test]
fn a_tag_from_the_path_is_offered_only_where_every_route_checks_it() {
    let peer = Peer::start();
    let team = "[[route]]\npath = '/t/{team}'\ndomain = 'app'\nsecrecy = ['team:{path.team}']";
    let other = "[[route]]\npath = '/about'\ndomain = 'app'";
    for (routes, offered) in [
        (
            "",
            r#"set accepts = ["team:{path.team}"] and response_secrecy = ["team:{path.team}"] #"#,
        ),
        (other, r#"set accepts = ["team:hr"] #"#),
    ] {
        let server = Site::new(&format!(
            "{PREAMBLE}{team}\n{routes}\n[domain.app]\ncomponent = 'probe.wasm'\nnetworks = ['n']\n[network.n]\nurls = ['{}']",
            peer.url
        ))
        .serve();
        let script = format!("http GET {}/", peer.url);
        assert_has(
            &denial(&server, HANNAH, "/t/hr", &script, "may not send to"),
            offered,
        );
    }
}

#[test]
fn nobody_is_offered_a_tag_for_having_asked_for_it() {
    let routes = "[[route]]\npath = '/of/{user}'\ndomain = 'app'\nsecrecy = ['user:{path.user}']\n\
        [[route]]\npath = '/t/{team}'\ndomain = 'app'\nsecrecy = ['team:{path.team}']\n\
        [[route]]\npath = '/hr'\ndomain = 'app'\nroles = ['hr']\nsecrecy = []\n\
        [[route]]\npath = '/vouched'\ndomain = 'app'\nintegrity = ['checked']\nsecrecy = []";
    let server = town(&[("app", "probe", CLEARED)], routes).serve();
    for (who, path, script, about, remedy) in [
        (
            ALICE,
            "/of/bob",
            "say hi",
            "does not accept user:bob",
            "have the owner share just that part",
        ),
        (
            user("red"),
            "/t/red",
            "say hi",
            "does not accept team:red",
            "put them in the group `red`",
        ),
        (
            ALICE,
            "/app",
            READ_SALARY,
            "does not accept payroll",
            "it: have the guest call a small domain",
        ),
        (ALICE, "/hr", "say hi", "is in none of", "ask as a member"),
        (
            ALICE,
            "/vouched",
            "say hi",
            "does not vouch",
            "ask as a user whom you trust",
        ),
    ] {
        let denial = denial(&server, who, path, script, about);
        assert_offers_no_edit(&denial);
        assert_has(&denial, remedy);
    }
}

#[test]
fn a_guest_that_reads_untrusted_input_is_not_offered_leave_to_endorse_nor_an_endorser_such_input() {
    let (web, other) = (Peer::start(), Peer::start());
    let tables = format!(
        "[network.web]\nurls = ['{}']\n[bucket.orders]\nintegrity = ['checked']\n\
         [role.boss]\nusers = ['alice']\nvouches = ['checked']\n\
         [[route]]\npath = '/ask'\ndomain = 'agent'\nintegrity = ['checked']\nsecrecy = []",
        web.url
    );
    let domains = [
        (
            "agent",
            "aware",
            "demote = ['checked']\nnetworks = ['web']\nbuckets = ['orders']",
        ),
        ("notary", "aware", "endorse_inputs = ['checked']"),
    ];
    let server = town(&domains, &tables).serve();
    let misled = format!("http GET {}/; kv set orders k $", web.url);
    let fetch = format!("http GET {}/", other.url);
    for (path, script, about, remedy) in [
        (
            "/ask",
            &*misled,
            "may not write",
            "before it reads what lacks checked",
        ),
        (
            "/agent",
            "difc endorse checked",
            "has no `endorse`",
            "small enough to read",
        ),
        (
            "/notary",
            &*fetch,
            "notary may not send",
            "could then endorse what comes from answers of",
        ),
    ] {
        let denial = denial(&server, ALICE, path, script, about);
        assert_offers_no_edit(&denial);
        assert_has(&denial, remedy);
        assert_lacks(&denial, "endorse_inputs");
    }
}

#[test]
fn no_edit_lets_a_guest_release_users_data() {
    let peer = Peer::start();
    let domains = [
        ("app", "aware", ""),
        ("censor", "aware", "declassify = ['user:*']"),
    ];
    let server = town(&domains, "").serve();
    let asked = denial(
        &server,
        ALICE,
        "/my/app",
        "difc declassify user:alice",
        "has no `declassify`",
    );
    assert_offers_no_edit(&asked);
    let fetch = format!("http GET {}/", peer.url);
    let granted = denial(&server, ALICE, "/censor", &fetch, "censor may not send");
    assert_offers_no_edit(&granted);
    assert_has(
        &granted,
        "`user:*` could then reach network.new-peer, declassified",
    );
}

#[test]
fn a_path_that_a_guest_chose_does_not_become_a_pattern() {
    let peer = Peer::start();
    let network = format!(
        "networks = ['n']\n[network.n]\nurls = ['{}']\nallow = []",
        peer.url
    );
    for (request, rule) in [
        ("GET URL/a%20b", Some("GET /a b")),
        ("GET URL/...", None),
        ("GET URL/%2e%2e%2e", None),
        ("GET URL/%7Bany%7D", None),
        ("GET URL/a%2Fb", None),
        ("* URL/a", None),
    ] {
        let script = format!("http {}", request.replace("URL", &peer.url));
        let denial = denial(&lone(&network), ANONYMOUS, "/", &script, "does not list");
        match rule {
            Some(rule) => assert_has(&denial, &format!("set allow = [\"{rule}\"]")),
            None => assert_offers_no_edit(&denial),
        }
    }
}

#[test]
fn advice_that_quotes_a_labelled_guest_is_shown_only_with_its_label() {
    let (mut server, _) = standard(&[]);
    server.script(HANNAH, "/public", &format!("{READ_SALARY}; kv get $ k"));
    assert_lacks(&server.stop(), SALARY);
    for flags in ["", "--json"] {
        let audit = |more| {
            server
                .run(&format!("audit policy.toml {flags} {more}"))
                .ok()
        };
        assert_lacks(&audit(""), SALARY);
        assert_has(
            &audit("--show payroll"),
            &format!("payroll can be stored in bucket.{SALARY}"),
        );
    }
}

#[test]
fn no_edit_repeats_a_secret_that_a_guest_spelt_in_a_tag() {
    let lines = format!("{CLEARED}\nsends = ['jobs']");
    for (privileges, edit) in [
        ("clearance=t+demote=user:<x>", None),
        ("clearance=user:<x>", None),
        (
            "clearance=t+demote=u",
            Some(r#"set clearance = ["payroll", "t"] and demote = ["u"]"#),
        ),
    ] {
        let mut server = town(
            &[("app", "aware", &lines)],
            "[mailbox.jobs]\nsecrecy = ['payroll']",
        )
        .serve();
        let script =
            format!("{READ_SALARY}; set x; difc sender jobs; difc send jobs hi prove:{privileges}");
        let denial = denial(&server, HANNAH, "/app", &script, "has no `clearance`");
        assert_lacks(&server.audit(), SALARY);
        assert_lacks(&server.terminal(), SALARY);
        edit.inspect(|edit| assert_has(&denial, edit));
    }
}

#[test]
fn the_readmes_denial_is_one_that_the_demo_prints() {
    let read = |name| std::fs::read_to_string(repository().join(name)).unwrap();
    let paste_site = Peer::start();
    let policy = read("policies/notes.toml")
        .replace("kind = \"accounts\"\nsignup = true", HEADER_LOGIN)
        .replace("../", &format!("{}/", repository().display()))
        .replace("http://127.0.0.1:18081", &paste_site.url);
    let site = Site::new(&policy);
    site.write(
        ".difc/notes/public/paste-site",
        format!("{}/", paste_site.url),
    );
    let mut server = site.serve();
    server.get(ALICE, "/hostile").ok();
    let readme = read("README.md");
    let mut blocks = readme
        .split("```text\n")
        .filter_map(|rest| rest.split("```").next());
    let sample = blocks.find(|block| block.starts_with("denied")).unwrap();
    assert_has(
        &server.stop(),
        &format!("\n{}\n", sample.trim().replace('\n', " ")),
    );
}

#[test]
fn a_flood_of_different_denials_uses_up_only_its_own_trials() {
    let (mut server, _) = standard(&[]);
    server.script(ANONYMOUS, "/public", "open-buckets 200");
    eventually("the flood is on record", || {
        (server.read(".difc/audit.jsonl")).contains("too many different denials")
    });
    let other_domain = denial(
        &server,
        ALICE,
        "/home",
        "kv get cache k",
        "homely may not open",
    );
    assert_has(&other_domain, "set buckets = ");
    let script = format!("{READ_SALARY}; file write /open/a b");
    let other_kind = denial(&server, HANNAH, "/public", &script, "app may not write");
    assert_has(&other_kind, "set secrecy = ");
    server.stop();
    let audit = server.run("audit policy.toml --domain app").ok();
    assert!(audit.matches("set buckets = ").count() <= 64);
}
