//! What a confined page can do, and the label of its requests.

use super::{Tab, site};
use crate::support::*;

#[test]
fn each_request_has_the_pages_label_and_no_answer_has_more() {
    let tab = Tab::new();
    tab.server
        .write("pages/pay", "200\nread: /salaries/ceo\n\n{secret}");
    tab.open("/private/echo", "/private/echo");
    assert_has(
        &tab.fetch("'/open/echo?hers'"),
        "200 <!doctype html>/open/echo?hers",
    );
    assert_has(&tab.fetch("'/static/style.css'"), "200 h1");
    assert_eq!(tab.fetch("'/open/pay'"), "200 refused");
    assert_has(&tab.fetch("'/teams/red/echo'"), "403");
    assert_lacks(&tab.server.read("open/seen"), "hers");
    tab.server.says(
        "the request is from a confined page, whose label differs from the route's by team:*",
    );
    tab.server.says("it is serving part of a page");

    tab.open("/teams/red/echo", "/teams/red/echo");
    assert_has(&tab.fetch("'/teams/red/echo'"), "200");
    tab.open("/open/echo", "/open/echo");
    assert_has(&tab.fetch("'/open/echo?anyones'"), "200");
    assert_has(&tab.fetch("'/private/echo'"), "403");
    assert_has(&tab.server.read("open/seen"), "anyones");
    // A client that is no confined page may still have its guest rise.
    tab.server
        .edit("policy.toml", "browser = 'confined'", "browser = 'strict' ");
    assert!(tab.server.reload());
    tab.visit(&tab.url("/open/pay"));
    tab.shows(SALARY);
}

#[test]
fn forms_uploads_redirects_downloads_and_workers_work() {
    let tab = Tab::new();
    tab.server
        .write("pages/moved", "303\nlocation: /private/echo?moved\n\n");
    tab.server.write("pages/worker", "200\ncontent-type: text/javascript\n\nfetch('/private/echo?worker').then(answer => answer.text()).then(postMessage)");
    tab.server.write(
        "pages/report",
        "200\ncontent-type: text/csv\ncontent-disposition: attachment; filename=report.csv\n\na,b",
    );
    tab.server.write("upload.txt", "the file's text");
    let page = "<!-- first --><title>Home</title><link rel=stylesheet href=/static/style.css><h1>Größe</h1><meta charset=utf-8>\
        <form method=post action=/private/echo enctype=multipart/form-data><input type=file name=file><button id=send>Send</button>\
        <button id=move formaction=moved>Move</button></form><a id=report href=report>Report</a> <a id=saved href=echo download=echo.txt>Echo</a>";
    tab.server.page("home", "", page);
    tab.open("/private/home", "Größe");
    let looks = "[document.compatMode, document.scripts.length, getComputedStyle(document.querySelector('h1')).color]";
    assert_eq!(tab.run(looks), "CSS1Compat,0,rgb(1, 2, 3)");
    assert_has(&tab.fetch("'moved'"), "/private/echo?moved");
    assert_has(
        &tab.run("new Promise(got => new Worker('worker').onmessage = event => got(event.data))"),
        "/private/echo?worker",
    );
    tab.click("#report");
    assert_eq!(tab.saved("report.csv"), "a,b");
    tab.click("#saved");
    assert_has(&tab.saved("echo.txt"), "/private/echo");
    tab.run("saved.href = URL.createObjectURL(new Blob(['made'])), saved.download = 'made.txt'");
    tab.click("#saved");
    assert_eq!(tab.saved("made.txt"), "made");
    tab.fill("input", tab.server.path("upload.txt").to_str().unwrap());
    tab.click("#send");
    tab.shows("the file's text");
    tab.open("/private/home", "Größe");
    tab.click("#move");
    tab.shows("/private/echo?moved");
    tab.comes_to("/private/echo?moved");
    assert_lacks(&tab.server.terminal(), "rule 16");
}

#[test]
fn cookies_outlive_a_reload_and_stay_at_their_label() {
    let tab = Tab::new();
    tab.server.write(
        "pages/set",
        "200\nset-cookie: token=1; Path=/\nset-cookie: session=2; Path=/; HttpOnly\n\n",
    );
    tab.open("/private/echo", "cookie[]");
    assert_eq!(tab.run("document.cookie"), "");
    tab.fetch("'set'");
    assert_eq!(tab.run("document.cookie"), "token=1");
    assert_has(
        &tab.fetch("(document.cookie = 'theme=dark; path=/', 'echo')"),
        "cookie[session=2; theme=dark; token=1]",
    );
    tab.press_own("refresh");
    tab.frame_shows("cookie[session=2; theme=dark; token=1]");
    assert_eq!(
        tab.run("document.cookie = 'token=; path=/; max-age=0', document.cookie"),
        "theme=dark"
    );
    for path in ["/open/echo", "/teams/red/echo"] {
        tab.open(path, "cookie[]");
        assert_eq!(tab.run("document.cookie"), "");
    }
}

#[test]
fn local_storage_is_kept_for_one_label_user_and_browser() {
    let site = site();
    let mut tab = Tab::on(&site);
    let all = "JSON.stringify(Object.entries(localStorage).sort())";
    let is_saved = |count| {
        eventually("the items", || {
            site.count_in_store(
                "count(*) FROM entries, shares WHERE share = id AND bucket LIKE '%page storage'",
            ) == count
        })
    };
    tab.run("localStorage.setItem('a', 'ü\\ud800'), localStorage.b = 2, localStorage.setItem('gone', 3)");
    is_saved(3);
    tab.run("localStorage.removeItem('gone')");
    is_saved(2);
    // The port is part of the origin, so the new server takes the old one's.
    let address = tab.server.address.clone();
    tab.server.stop();
    tab.server = site.serve_with(&format!("policy.toml --addr {address}"));
    tab.press_own("refresh");
    tab.frame_shows("/private/echo");
    assert_eq!(tab.run(all), r#"[["a","ü\ud800"],["b","2"]]"#);
    for path in ["/open/echo", "/teams/red/echo"] {
        tab.open(path, path);
        assert_eq!(tab.run(all), "[]");
    }
    let other = Browser::chromium();
    other.visit(&tab.url("/private/echo"));
    other.submit_login("hannah", super::PASSWORD);
    other.enter_frame();
    other.shows("/private/echo");
    assert_eq!(other.evaluate("localStorage.length"), 0);

    tab.open("/private/echo", "/private/echo");
    let too_many = "'/_difc/frame/storage', { method: 'POST', body: JSON.stringify(Array.from({ length: 10001 }, (_, at) => [`${at}`, '1'])) }";
    assert_has(&tab.fetch(too_many), "413");
    tab.server.says("had a change to its storage blocked");
    site.run("data erase policy.toml --tag user:hannah --yes")
        .ok();
    is_saved(0);
}

#[test]
fn a_script_from_another_site_is_an_explained_denial() {
    let (tab, elsewhere) = (Tab::new(), Peer::start());
    tab.server.page(
        "home",
        "",
        &format!(
            "<script src='{}/library.js?secret'></script>Home",
            elsewhere.url
        ),
    );
    tab.open("/private/home", "Home");
    tab.server
        .says("had a request or a frame blocked in a page of [[route]] /private/...");
    tab.server.says("serve a copy");
    // The page may not say that its report is a public one.
    let report = "JSON.stringify({ 'csp-report': { 'blocked-uri': 'secret' } })";
    tab.fetch(&format!("'/_difc/report?route=[[route]] /open/...&secrecy=', {{ method: 'POST', headers: {{ 'content-type': 'application/csp-report' }}, body: {report} }}"));
    tab.open("/open/home", "Home");
    tab.server.says("library.js?secret");
    assert_eq!(tab.server.terminal().matches("secret").count(), 1);
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn the_frame_origin_may_be_another_port() {
    let (site, frames) = (site(), free_address());
    let server = format!("[server]\nframe_origin = 'http://{frames}'\nframe_addr = '{frames}'\n");
    site.write("policy.toml", site.read("policy.toml") + &server);
    let tab = Tab::on(&site);
    assert_eq!(tab.run("origin"), format!("http://{frames}"));
    assert_has(&tab.fetch("'/open/echo?hers'"), "200");
    assert_lacks(&site.read("open/seen"), "hers");
}
