//! Pages in real browsers.

mod confined;
mod links;
mod logins;
mod paired;
mod ways_out;

use crate::support::*;

const PASSWORD: &str = "long enough";

pub fn logged_in(site: &Site, engine: Engine) -> (Server, Browser) {
    Finished::of(site.feed(
        "user add policy.toml hannah --group hr --group red",
        PASSWORD.as_bytes(),
    ))
    .ok();
    let (server, browser) = (site.serve(), Browser::start(engine));
    browser.visit(&format!("http://{}/private/echo", server.address));
    browser.submit_login("hannah", PASSWORD);
    if site.read("policy.toml").contains("'confined'") && engine == Engine::Chromium {
        browser.enter_frame();
    }
    browser.shows("/private/echo");
    (server, browser)
}

#[test]
fn an_ordinary_app_works_under_strict() {
    let site = pages_site("kind = 'accounts'", "strict");
    site.write(
        "pages/own.css",
        "200\ncontent-type: text/css\n\np { color: rgb(4, 5, 6) }",
    );
    site.write("pages/logo", "200\ncontent-type: image/svg+xml\n\n<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>");
    site.write(
        "pages/save",
        "303\nlocation: echo\nset-cookie: theme=dark; HttpOnly\n\n",
    );
    site.page(
        "home",
        "",
        "<meta charset=utf-8><link rel=stylesheet href=/static/style.css><link href=own.css rel=stylesheet><h1>Größe</h1><p style='width: 9px'>text</p>\
         <img src=logo><form method=post action=echo><input name=note><button id=send>Send</button><button id=save formaction=save>Save</button></form>",
    );
    let (server, browser) = logged_in(&site, Engine::Chromium);
    for folder in ["/private", "/teams/red"] {
        let home = format!("http://{}{folder}/home", server.address);
        browser.visit(&home);
        browser.shows("Größe");
        let looks = "[...['h1', 'p'].map(tag => getComputedStyle(document.querySelector(tag)).color), document.querySelector('p').offsetWidth, document.images[0].naturalWidth].join()";
        assert_eq!(browser.evaluate(looks), "rgb(1, 2, 3),rgb(4, 5, 6),9,7");
        browser.fill("input", "hello");
        browser.click("#send");
        browser.shows("body[note=hello] cookie[]");
        browser.visit(&home);
        browser.click("#save");
        browser.shows("cookie[theme=dark]");
    }
    assert_lacks(&server.terminal(), "rule 16");
}

#[test]
fn a_guests_page_cannot_use_the_hosts_forms() {
    let site = pages_site("kind = 'accounts'\nsignup = true", "strict");
    site.edit(
        "policy.toml",
        "secrecy = []",
        "secrecy = ['user:{auth.user}']",
    );
    site.edit(
        "policy.toml",
        "['team:{path.team}']",
        "['user:{auth.user}']",
    );
    site.edit(
        "policy.toml",
        "dir = 'static'",
        "dir = 'static'\nsecrecy = ['user:{auth.user}']",
    );
    site.page("attack", "", "<form method=post action=/_difc/signup><input name=name value=the-secret><input name=password value=known-to-all><button>Save</button></form>");
    let (server, browser) = logged_in(&site, Engine::Chromium);
    browser.visit(&format!("http://{}/attack", server.address));
    browser.click("button");
    browser.shows("form has expired");
    assert_lacks(&server.run("user list policy.toml").ok(), "the-secret");
}

#[test]
fn the_second_visit_to_a_page_is_like_the_first() {
    let site = pages_site("kind = 'accounts'", "strict");
    let page = "<link rel=stylesheet href=/static/style.css><h1>Shop</h1><form method=post action=/open/echo><button name=buy>Buy</button></form>";
    site.write("static/shop.html", page);
    for engine in [Engine::Chromium, Engine::Firefox] {
        site.page("shop", "etag: \"1\"\ncache-control: no-cache\n", page);
        let (server, browser) = (site.serve(), Browser::start(engine));
        for path in ["/open/shop", "/static/shop.html"].repeat(2) {
            browser.visit(&format!("http://{}{path}", server.address));
            let colour = browser.evaluate("getComputedStyle(document.querySelector('h1')).color");
            assert_eq!(colour, "rgb(1, 2, 3)", "{engine:?} {path}");
            browser.click("button");
            browser.shows("body[buy=]");
            site.write("pages/shop", "304\netag: \"1\"\n\n");
        }
        assert_has(&server.read("open/seen"), "tag[\"1\"]");
    }
}

#[test]
fn a_folders_script_runs_only_where_the_policy_trusts_it() {
    let runs = |mode: &str| {
        let site = pages_site("kind = 'accounts'", "strict");
        site.edit(
            "policy.toml",
            "dir = 'static'",
            &format!("dir = 'static'\n{mode}"),
        );
        site.write(
            "static/app.html",
            "<p>off</p><script>document.body.innerText = 'on'</script>",
        );
        let (server, browser) = (site.serve(), Browser::chromium());
        browser.visit(&format!("http://{}/static/app.html", server.address));
        browser.shows("o") == "on"
    };
    assert_eq!(["", "browser = 'scripts'"].map(runs), [false, true]);
}

#[test]
fn a_page_is_read_in_the_encoding_that_it_declares() {
    let site = pages_site("kind = 'accounts'", "strict");
    let (server, browser) = logged_in(&site, Engine::Chromium);
    let utf16: Vec<u8> = "\u{feff}<p>αβ"
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    for (kind, bytes, text) in [
        ("text/html; charset=ISO-8859-7", &b"<p>\xe1\xe2"[..], "αβ"),
        ("text/html", b"<meta charset='iso-8859-7'><p>\xe1\xe2", "αβ"),
        ("text/html", "<p>αβ".as_bytes(), "αβ"),
        ("text/html; charset=utf-8", &utf16, "αβ"),
        (
            "text/html; charset=iso-2022-jp",
            b"<p>\x1b$B$\"\x1b(B",
            "あ",
        ),
        ("text/plain; charset=iso-8859-7", b"\xe1\xe2", "αβ"),
    ] {
        server.write("pages/bytes", bytes);
        server.write(
            "pages/text",
            format!("200\ncontent-type: {kind}\nread-late: /pages/bytes\n\n"),
        );
        for path in ["/private/text", "/open/text"] {
            browser.visit(&format!("http://{}{path}", server.address));
            assert_eq!(
                browser.evaluate("document.body.innerText"),
                text,
                "{kind} {path}"
            );
        }
    }
}
