//! A deleted cookie costs neither storage nor a place in the request.

use super::get;
use crate::support::*;

crate::also_on_postgres!(
    a_label_may_set_and_delete_cookies_for_ever,
    a_deletion_hides_a_lower_cookie_until_that_is_set_again,
);

/// Alice's browser, which has the public cookie `theme`.
struct Jar {
    server: Server,
    header: String,
}

impl Jar {
    fn new() -> Self {
        let site = pages_site(HEADER_LOGIN, "strict");
        site.edit(
            "policy.toml",
            "[domain.site]",
            "[domain.site]\nlimits.storage = '1KB'",
        );
        let mut jar = Self {
            server: site.serve(),
            header: String::new(),
        };
        let first = jar.try_set("", &["theme=light"]);
        let id = first
            .header("set-cookie")
            .unwrap()
            .split(';')
            .next()
            .unwrap();
        jar.header = format!("cookie: {id}\r\n");
        jar
    }

    fn try_set(&self, path: &str, cookies: &[&str]) -> Response {
        let lines = cookies
            .iter()
            .map(|cookie| format!("set-cookie: {cookie}; Path=/\n"));
        self.server.page("set", &lines.collect::<String>(), "");
        get(&self.server, ALICE, &format!("{path}/set"), &self.header)
    }

    fn set(&self, path: &str, cookies: &[&str]) {
        self.try_set(path, cookies).ok();
    }

    fn sent(&self, path: &str) -> String {
        let page = get(&self.server, ALICE, &format!("{path}/echo"), &self.header).ok();
        page.split(['[', ']']).nth(3).unwrap().to_owned()
    }
}

#[test]
fn a_label_may_set_and_delete_cookies_for_ever() {
    let jar = Jar::new();
    for number in 0..70 {
        jar.set(
            "/private",
            &[
                &format!("a{number}=; Max-Age=0"),
                &format!("a{}=v", number + 1),
            ],
        );
    }
    assert_eq!(jar.sent("/private"), "a70=v; theme=light");
    assert_eq!(jar.server.count_in_store("count(*) FROM entries"), 2);
    let large = format!("large={}", "x".repeat(1000));
    assert_eq!(jar.try_set("/private", &[&large]).status, 503);
}

#[test]
fn a_deletion_hides_a_lower_cookie_until_that_is_set_again() {
    let jar = Jar::new();
    jar.set("/private", &["theme=; Max-Age=0"]);
    jar.set("/private", &["other=; Max-Age=0"]);
    assert_eq!([jar.sent("/private"), jar.sent("")], ["", "theme=light"]);
    jar.set("", &["theme=dark"]);
    assert_eq!(jar.sent("/private"), "theme=dark");
}
