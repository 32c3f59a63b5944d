//! `[origin.*]`: pages of other sites that call routes.

use crate::support::*;

const FRONT: &str = "https://front.example.com";

fn policy(front: &str, accepts: &str) -> String {
    format!(
        "{}[origin.front]\nurl = '{front}'\naccepts = {accepts}\n[origin.anyone]\nurl = '*'\n\
         [[route]]\npath = '/private/...'\ndomain = 'app'\nsecrecy = ['user:{{auth.user}}']\norigins = ['front']\n\
         [[route]]\npath = '/public/...'\ndomain = 'app'\norigins = ['anyone', 'front']\n\
         [[route]]\npath = '/members/...'\ndomain = 'app'\nsecrecy = []\nlogin = true\norigins = ['anyone']\n\
         [[route]]\npath = '/trusted/...'\ndomain = 'app'\nsecrecy = []\nintegrity = ['team:staff']\norigins = ['front']\n\
         [[route]]\npath = '/closed/...'\ndomain = 'app'\n\
         [domain.app]\ncomponent = 'probe.wasm'\nclearance = ['payroll']\nmounts = ['salaries']\n\
         [mount.salaries]\nhost = 'salaries'\nguest = '/salaries'\nsecrecy = ['payroll']\n",
        PREAMBLE.replace("[role.hr]", "[role.hr]\nvouches = ['team:staff']")
    )
}

fn serve(accepts: &str) -> Server {
    let site = Site::new(&policy(FRONT, accepts));
    site.write("salaries/ceo", SALARY);
    site.serve()
}

fn from(origin: &str) -> String {
    format!(
        "origin: {origin}\r\nsec-fetch-site: cross-site\r\nsec-fetch-mode: cors\r\nsec-fetch-dest: empty\r\n"
    )
}

fn post(server: &Server, origin: &str, path: &str, script: &str) -> Response {
    let headers = format!("{}x-script: {script}\r\n", from(origin));
    server.connect().ask(HANNAH, "POST", path, &headers, "")
}

#[test]
fn the_host_answers_preflights_for_listed_sites_only() {
    let server = serve("['user:{auth.user}']");
    let ask = |origin, path| {
        let asked = "access-control-request-method: PUT\r\naccess-control-request-headers: authorization\r\n";
        server
            .connect()
            .ask(ANONYMOUS, "OPTIONS", path, &(from(origin) + asked), "")
    };
    let allowed = ask(FRONT, "/private/x");
    assert_eq!(allowed.status, 204);
    let names = ["origin", "methods", "headers", "credentials"]
        .map(|name| format!("access-control-allow-{name}"));
    assert_eq!(
        names.each_ref().map(|name| allowed.header(name).unwrap()),
        [FRONT, "PUT", "authorization", "true"]
    );
    for (origin, path) in [
        ("https://front.example.com.evil.test", "/private/x"),
        ("null", "/private/x"),
        (FRONT, "/closed/x"),
    ] {
        let refused = ask(origin, path);
        assert_eq!((refused.status, refused.header(&names[0])), (403, None));
    }
    server.says("the route does not list that site");
    assert_eq!(
        post(&server, "https://other.example.com", "/private/x", "say no").status,
        403
    );
}

#[test]
fn a_site_gets_only_what_both_it_and_its_user_accept() {
    let server = serve("['user:{auth.user}']");
    let answer = post(
        &server,
        FRONT,
        "/private/x",
        &format!("reply header x-total 2; {READ_SALARY}"),
    );
    assert_eq!(answer.header("access-control-allow-origin"), Some(FRONT));
    assert_has(
        answer.header("access-control-expose-headers").unwrap(),
        "x-total",
    );
    assert_lacks(&answer.ok(), SALARY);
    server.says("the client or the other site that it must answer does not accept payroll");
    assert_eq!(server.script(HANNAH, "/private/x", READ_SALARY), [SALARY]);

    let server = serve("['user:{auth.user}', 'payroll']");
    assert_eq!(post(&server, FRONT, "/private/x", READ_SALARY).ok(), SALARY);
    let headers = format!("{}x-script: {READ_SALARY}\r\n", from(FRONT));
    assert_lacks(
        &server
            .connect()
            .ask(ALICE, "GET", "/private/x", &headers, "")
            .ok(),
        SALARY,
    );

    let server = serve("[]");
    let refused = post(&server, FRONT, "/private/x", "say no");
    assert_eq!(
        (
            refused.status,
            refused.header("access-control-allow-origin")
        ),
        (403, Some(FRONT))
    );
    server.says("accepts = [\"user:{auth.user}\"]");
}

#[test]
fn a_site_vouches_for_nothing_and_under_a_wildcard_has_no_login() {
    let server = serve("['payroll']");
    assert_eq!(post(&server, FRONT, "/trusted/x", "say no").status, 403);
    server.says("another site never vouches for team:*");
    assert_eq!(server.script(HANNAH, "/trusted/x", "say yes"), ["yes"]);

    let other = "https://other.example.com";
    assert_eq!(post(&server, other, "/members/x", "say no").status, 401);
    let public = post(&server, other, "/public/x", READ_SALARY);
    let allowed = ["origin", "credentials"]
        .map(|name| public.header(&format!("access-control-allow-{name}")));
    assert_eq!(
        (allowed, public.header("vary")),
        ([Some("*"), None], Some("origin"))
    );
    assert_lacks(&public.ok(), SALARY);
    assert_eq!(post(&server, FRONT, "/public/x", READ_SALARY).ok(), SALARY);
}

#[test]
fn a_site_is_an_exit_in_the_flow_report() {
    let check = |front: &str, accepts: &str| {
        let assertion = "[[assert]]\ntag = 'payroll'\nnever = ['origin.*']";
        Site::new(&(policy(front, accepts) + assertion)).run("check policy.toml --policy-only")
    };
    assert_has(&check(FRONT, "['user:{auth.user}']").ok(), "origin.front");
    assert_has(
        &check(FRONT, "['payroll']").stderr,
        "`payroll` can reach origin.front",
    );
    assert_has(&check("*", "['payroll']").stderr, "would go to every site");
    assert_has(
        &check("https://*.example.com", "[]").stderr,
        "is not an origin",
    );
    check("HTTPS://Front.example.com:443/", "[]").ok();
}

#[test]
fn a_real_front_end_on_another_origin_calls_the_api() {
    let (front, browser) = (Peer::start(), Browser::chromium());
    let site = Site::new(&policy(&front.url, "['user:{auth.user}']"));
    site.write("salaries/ceo", SALARY);
    let server = site.serve();
    let call = |page: &Peer| {
        browser.visit(&format!("{}/head", page.url));
        let headers = "{ 'x-script': 'header difc-user', 'x-forwarded-user': 'alice' }";
        browser.evaluate(&format!("fetch('http://{}/private/x', {{ method: 'PUT', headers: {headers} }}).then(answer => answer.text(), () => 'blocked').then(text => document.body.innerText = 'Got ' + text)", server.address));
        browser.shows("Got ")
    };
    assert_eq!(
        [call(&front), call(&Peer::start())],
        ["Got alice", "Got blocked"]
    );
}
