//! The forms for logging in and out, and for signing up.

use super::*;

#[test]
fn each_mistake_says_what_to_do_and_keeps_the_name() {
    let server = accounts_site().serve();
    for (page, name, password, advice) in [
        (
            "login",
            "alice",
            "wrong",
            r#"Try again, or <a href="signup?next=%2Fa">sign up</a>"#,
        ),
        (
            "signup",
            "alice",
            "not-hers!",
            r#"<a href="/_difc/login?next=%2Fa&amp;name=alice">log in</a>"#,
        ),
        ("signup", "dora", "short", "Choose another"),
        ("signup", "do ra", PASSWORD, "Leave out spaces"),
    ] {
        let fields = format!("name={name}&password={password}&next=/a");
        let answer = Tab::new(&server).submit(page, &fields);
        assert_eq!(answer.status, 422);
        assert_has(&answer.body, advice);
        assert_has(&answer.body, &format!(r#"name="name" value="{name}""#));
        assert_lacks(&answer.body, &format!(r#""{password}""#));
    }
    let offered = |page| {
        Tab::new(&server)
            .get(&format!("/_difc/{page}?name=chosen"))
            .ok()
    };
    assert_has(&offered("login"), "chosen");
    assert_lacks(&offered("signup"), "chosen");
}

#[test]
fn a_new_login_ends_the_browsers_old_one_and_no_other() {
    let server = accounts_site().serve();
    let [mut tab, mut elsewhere] = [Tab::new(&server), Tab::new(&server)];
    location(&elsewhere.log_in("alice", PASSWORD));
    location(&tab.log_in("alice", PASSWORD));
    for (page, name) in [("login", "alice"), ("login", "bob"), ("signup", "dora")] {
        let mut copy = tab.clone();
        assert_eq!(
            tab.submit(page, &format!("name={name}&password=wrong"))
                .status,
            422
        );
        assert!(copy.user().is_some());
        location(&tab.submit(page, &format!("name={name}&password={PASSWORD}")));
        assert_eq!((copy.user(), tab.user()), (None, Some(name.to_owned())));
    }
    assert_eq!(elsewhere.user().as_deref(), Some("alice"));
}

#[test]
fn a_sign_up_that_is_sent_twice_makes_one_account_and_logs_in() {
    let server = accounts_site().serve();
    let mut tab = Tab::new(&server);
    tab.get("/_difc/signup").ok();
    std::thread::scope(|scope| {
        for mut tab in [tab.clone(), tab] {
            scope.spawn(move || {
                location(&tab.submit("signup", &format!("name=dora&password={PASSWORD}")));
                assert_eq!(tab.user().as_deref(), Some("dora"));
            });
        }
    });

    let browser = Browser::chromium();
    browser.visit(&format!(
        "http://{}/_difc/signup?next=/private/echo",
        server.address
    ));
    browser.fill("#name", "erin");
    browser.fill("#password", PASSWORD);
    double_click(&browser, "button");
    browser.shows("/private/echo body");
    assert_eq!(
        server.run("user list policy.toml").ok(),
        "alice\nbob\ndora\nerin\n"
    );
}

#[test]
fn logging_out_remembers_where_to_go_next() {
    let server = accounts_site().serve();
    let browser = server.browse_as("dora", &[], "/_difc/login?next=/private/echo");
    browser.shows("/private/echo body");
    browser.visit(&format!(
        "http://{}/_difc/logout?next=/private/echo%3Fpage%3D2",
        server.address
    ));
    browser.shows("logged in as dora");
    browser.click("button");
    browser.shows("Password");
    browser.submit_login("dora", "password");
    browser.shows("/private/echo?page=2 body");
}

#[test]
fn a_guests_logout_button_can_name_only_a_routes_own_path() {
    let server = accounts_site().serve();
    let mut tab = Tab::new(&server);
    for (next, kept) in [
        ("/open/", true),
        ("/open/secret", false),
        ("/open/%3Fsecret", false),
        ("//example.com", false),
    ] {
        for (query, body) in [
            ("", &*format!("next={next}")),
            (&*format!("?next={next}"), ""),
        ] {
            let answer = tab.ask("POST", &format!("/_difc/logout{query}"), "", body);
            assert_eq!(
                parameter(&location(&answer), "next").as_deref(),
                kept.then_some(next)
            );
        }
    }
}
