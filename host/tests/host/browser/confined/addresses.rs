//! The tab's address, and the ways from one page to another.

use super::{Tab, site};
use crate::support::*;

const LINKS: &str = "<title>Home</title><a id=same href=echo?next>Next</a> <a id=lower href=/open/echo?secret>Lower</a> \
    <a id=team href=/teams/red/echo>Team</a> <a id=higher href=/private/echo>Higher</a> <a id=out href=/_difc/logout>Log out</a> \
    <a id=tab href=echo?tab target=_blank>Tab</a> <a id=listed href=/open/terms>Terms</a> <a id=away href='@/page?secret'>Away</a> Home";

fn with_links(site: &Site) -> (Tab, Peer) {
    let (tab, elsewhere) = (Tab::on(site), Peer::start());
    tab.server
        .page("home", "", &LINKS.replace('@', &elsewhere.url));
    (tab, elsewhere)
}

#[test]
fn deep_links_reload_and_back_work() {
    let (tab, _) = with_links(&site());
    tab.open("/private/home#top", "Home");
    assert_eq!(tab.run("location.hash"), "#top");
    tab.click("#same");
    tab.shows("/private/echo?next");
    tab.comes_to("/private/echo?next");
    tab.press_own("back");
    tab.frame_shows("Home");
    tab.comes_to("/private/home#top");
    tab.leave_frame();
    assert_eq!(tab.evaluate("document.title"), "Home");
    tab.press_own("forward");
    tab.frame_shows("/private/echo?next");
    tab.comes_to("/private/echo?next");
    tab.press_own("refresh");
    tab.frame_shows("/private/echo?next");
    tab.press_own("back");
    tab.frame_shows("Home");
    tab.comes_to("/private/home#top");
}

#[test]
fn the_tab_takes_no_address_with_another_label() {
    let (tab, _) = with_links(&site());
    tab.open("/private/home", "Home");
    tab.run("history.pushState(0, '', '/private/echo?kept')");
    tab.comes_to("/private/echo?kept");
    for address in [
        "/open/echo?secret",
        "/teams/red/echo?secret",
        "/static/style.css?secret",
        "/_difc/login?next=/open/echo?secret",
        "/private/../open/echo?secret",
    ] {
        tab.run(&format!("history.pushState(0, '', '{address}'), parent.postMessage({{ difc: 'at', address: '{address}' }}, '*'), new Promise(done => setTimeout(done, 200))"));
        assert_eq!(tab.browser.url(), tab.url("/private/echo?kept"));
    }
    tab.press_own("refresh");
    tab.frame_shows("/private/echo?kept");
    assert_lacks(&tab.server.read("open/seen"), "secret");
}

#[test]
fn a_link_to_a_lower_label_or_another_site_asks_first() {
    let (tab, elsewhere) = with_links(&site());
    tab.server.write(
        "pages/moved",
        format!("302\nlocation: {}/moved?secret\n\n", elsewhere.url),
    );
    for (act, address) in [
        ("lower.click()", "/open/echo?secret"),
        ("team.click()", "/teams/red/echo"),
        ("away.click()", "/page?secret"),
        ("location = away.href", "/page?secret"),
        ("location = 'moved'", "/moved?secret"),
        // With no click, even the host's own pages could tell the next page how long the history is.
        ("out.click()", "/_difc/logout"),
    ] {
        tab.open("/private/home", "Home");
        tab.run(&format!("setTimeout(() => {act})"));
        tab.is_asked_about(address);
    }
    tab.press_own("back");
    tab.frame_shows("Home");
    assert_has(&tab.fetch("'moved'"), "502");
    assert_eq!(
        (
            elsewhere.connections(),
            tab.server.read("open/seen").contains("secret")
        ),
        (0, false)
    );

    tab.click("#lower");
    tab.is_asked_about("/open/echo?secret");
    tab.agree();
    tab.frame_shows("/open/echo?secret");
    assert_has(&tab.server.read("open/seen"), "secret");
    tab.open("/private/home", "Home");
    tab.click("#away");
    tab.is_asked_about("user:hannah");
    tab.agree();
    eventually("the visit", || elsewhere.heard().contains("/page?secret"));
}

#[test]
fn a_link_that_tells_nothing_needs_no_question() {
    let site = site();
    site.edit(
        "policy.toml",
        "path = '/private/...'",
        "path = '/private/...'\nlinks = ['/open/terms']",
    );
    let (tab, elsewhere) = with_links(&site);
    site.page("terms", "", "The terms");
    tab.open("/open/home", "Home");
    tab.click("#higher");
    tab.comes_to("/private/echo");
    tab.frame_shows("/private/echo");
    tab.press_own("back");
    tab.frame_shows("Home");
    tab.click("#away");
    eventually("the visit", || elsewhere.heard().contains("/page"));

    tab.open("/private/home", "Home");
    tab.click("#listed");
    tab.comes_to("/open/terms");
    tab.open("/private/home", "Home");
    tab.click("#tab");
    eventually("a second tab", || tab.tabs().len() == 2);
    tab.click("#out");
    tab.comes_to("/_difc/logout");
    tab.show_tab(&tab.tabs()[1]);
    tab.frame_shows("/private/echo?tab");
}
