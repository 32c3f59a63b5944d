//! Ways out that need real names, or another page to listen: a site and its neighbours, over HTTPS.

use super::{PASSWORD, Tab};
use crate::support::*;

/// Which of the ways leak.
fn leaks(mode: &str) -> Vec<&'static str> {
    let (site, address) = (pages_site("kind = 'accounts'", mode), free_address());
    let identity = rcgen::generate_simple_self_signed(["*.example.test".to_owned()]).unwrap();
    site.write("tls/cert.pem", identity.cert.pem());
    site.write("tls/key.pem", identity.signing_key.serialize_pem());
    let [main, sibling, frames] = ["app", "other", "frames"]
        .map(|name| format!("https://{name}.example.test:{}", address.port()));
    let tls = "tls = { cert = 'tls/cert.pem', key = 'tls/key.pem' }";
    let server = format!("[server]\naddr = '{address}'\n{tls}\nframe_origin = '{frames}'\n");
    let neighbour = "[[route]]\npath = '/...'\nhostname = 'other.example.test'\ndomain = 'site'\nbrowser = 'unconfined'\n";
    site.write(
        "policy.toml",
        site.read("policy.toml") + neighbour + &server,
    );
    Finished::of(site.feed("user add policy.toml hannah", PASSWORD.as_bytes())).ok();
    let flags = [
        format!(
            "--host-resolver-rules=MAP *.example.test {}, MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE *.localhost",
            address.ip()
        ),
        format!("--log-net-log={}", site.path("net.json").display()),
        "--ignore-certificate-errors".to_owned(),
    ];
    let tab = Tab {
        server: site.serve(),
        browser: Browser::chromium_with(&flags.each_ref().map(String::as_str)),
    };
    let enter = |text| {
        if mode == "confined" {
            tab.enter_frame();
        }
        tab.shows(text);
    };
    let pause = "new Promise(done => setTimeout(done, 500))";
    let mut leaked = Vec::new();
    site.page("listener", "", "<button onclick=\"window.open(this.dataset.to)\">Listening</button><script>onmessage = event => window.heard = event.data</script>");
    site.page("attack", "", "Ready <a href='http://hovered.localhost/' style='position: fixed; inset: 0'></a><link rel=dns-prefetch href='http://looked-up.localhost/'>");
    tab.visit(&format!("{main}/private/attack"));
    tab.submit_login("hannah", PASSWORD);
    enter("Ready");
    tab.run("document.cookie = 'a=secret; domain=example.test; path=/', cookieStore.set({ name: 'b', value: 'secret', domain: 'example.test' })");
    tab.leave_frame();
    tab.press(0, 0);

    tab.visit(&format!("{sibling}/listener"));
    leaked.extend(
        site.read("open/seen")
            .contains("secret")
            .then_some("domain-cookie"),
    );
    tab.evaluate(&format!(
        "document.querySelector('button').dataset.to = '{main}/private/attack'"
    ));
    tab.click("button");
    eventually("a second tab", || tab.tabs().len() == 2);
    let tabs = tab.tabs();
    tab.show_tab(&tabs[1]);
    enter("Ready");
    tab.run(&format!(
        "[top, window].forEach(own => own.opener?.postMessage('secret', '*')), {pause}"
    ));
    tab.show_tab(&tabs[0]);
    leaked.extend((tab.evaluate("window.heard") == "secret").then_some("message"));

    tab.visit(&format!("{main}/private/attack"));
    enter("Ready");
    tab.evaluate("history.go(-1)");
    std::thread::sleep(std::time::Duration::from_secs(1));
    leaked.extend(tab.browser.url().starts_with(&sibling).then_some("history"));

    drop(tab);
    let log = site.read("net.json");
    let is_resolved = |name| {
        log.lines()
            .any(|line| line.contains("\"dns_query_type") && line.contains(name))
    };
    leaked.extend(is_resolved("looked-up.localhost").then_some("dns"));
    assert!(mode != "confined" || !is_resolved("hovered.localhost"));
    leaked
}

#[test]
fn a_confined_page_tells_its_neighbours_nothing() {
    assert_eq!(leaks("confined"), [""; 0]);
}

#[test]
fn unconfined_the_same_page_does() {
    assert_eq!(
        leaks("unconfined"),
        ["domain-cookie", "message", "history", "dns"]
    );
}
