//! What a confined page may do, with no browser.

use super::*;

const POLICY: &str = "version = 1
tags = { 'user:*' = '', pay = '' }
auth = { kind = 'header', proxies = ['127.0.0.1'], accepts = ['user:{auth.user}', 'pay'], owns = ['user:{auth.user}'] }
role.staff.users = ['bob']
route = [
  { path = '/own', domain = 'a', browser = 'confined', secrecy = ['user:{auth.user}'], links = ['/listed'] },
  { path = '/plain', domain = 'a', secrecy = ['user:{auth.user}'] },
  { path = '/higher', domain = 'a', browser = 'confined', secrecy = ['user:{auth.user}', 'pay'] },
  { path = '/staff', domain = 'a', secrecy = [], roles = ['staff'] },
  { path = '/later', domain = 'a', secrecy = [], one_way = true },
  { path = '/publish', domain = 'a', secrecy = [], releases = true },
  { path = '/...', domain = 'a', secrecy = [] },
]
domain.a.component = 'a.wasm'";

fn login(name: &str) -> Bindings {
    let mut client = Bindings::default();
    client.bind(Placeholder::User, name.into());
    client
}

fn in_frame() -> Provenance {
    Provenance {
        is_told: true,
        ..Provenance::default()
    }
}

impl Fixture {
    fn frame(&self, label: Label, client: Bindings) -> ConfinedPage<'_> {
        self.monitor.admit_frame(label, client, in_frame()).unwrap()
    }

    fn destination(&self, path: &str) -> Destination<'_> {
        let kind = match path.starts_with("/_difc/") {
            true => DestinationKind::Host,
            false => DestinationKind::Route {
                route: self.route(path),
                bindings: login("ann"),
                is_exact: false,
                is_root: false,
            },
        };
        Destination {
            address: path.into(),
            kind,
        }
    }
}

#[test]
fn a_frames_request_says_what_it_is_for_and_is_for_no_service_worker() {
    let fixture = Fixture::of(POLICY);
    let worker = Provenance {
        is_service_worker: true,
        ..in_frame()
    };
    let admits = |from| {
        (fixture
            .monitor
            .admit_frame(Label::default(), login("ann"), from))
        .is_ok()
    };
    assert_eq!(
        [in_frame(), worker, Provenance::default()].map(admits),
        [true, false, false]
    );
}

#[test]
fn a_page_goes_lower_unasked_only_by_a_click_on_a_listed_address() {
    let fixture = Fixture::of(POLICY);
    let page = fixture.frame(secret("user:ann"), login("ann"));
    for (path, by_script, by_click) in [
        ("/own", Passage::Stays, Passage::Stays),
        ("/plain", Passage::Opens, Passage::Opens),
        ("/higher", Passage::Opens, Passage::Opens),
        ("/listed", Passage::Asks, Passage::Opens),
        ("/_difc/logout", Passage::Asks, Passage::Opens),
        ("/_difc/me", Passage::Asks, Passage::Opens),
        ("/other", Passage::Asks, Passage::Asks),
    ] {
        let passage = |is_clicked| {
            page.passage(
                Some(fixture.route("/own")),
                &fixture.destination(path),
                is_clicked,
            )
        };
        assert_eq!([false, true].map(passage), [by_script, by_click], "{path}");
    }
}

#[test]
fn a_request_waits_for_the_user_only_if_its_route_releases_a_tag_of_the_pages() {
    let fixture = Fixture::of(POLICY);
    let asks = |label, path| {
        (fixture.frame(label, login("ann"))).asks_before(fixture.route(path), &login("ann"))
    };
    assert!(asks(secret("user:ann"), "/publish"));
    assert!(!asks(secret("user:ann"), "/other") && !asks(Label::default(), "/publish"));
}

#[test]
fn a_page_could_ask_only_a_route_that_would_answer_it() {
    let fixture = Fixture::of(POLICY);
    let paths = ["/other", "/own", "/staff", "/higher", "/later"];
    for (label, client, wanted) in [
        (
            Label::default(),
            Bindings::default(),
            [true, false, false, false, false],
        ),
        (
            secret("user:ann"),
            login("ann"),
            [true, true, false, false, false],
        ),
        (
            secret("user:bob"),
            login("bob"),
            [true, true, true, false, false],
        ),
    ] {
        let page = fixture.frame(label, client);
        assert_eq!(
            paths.map(|path| page.could_ask(fixture.route(path))),
            wanted
        );
    }
}
