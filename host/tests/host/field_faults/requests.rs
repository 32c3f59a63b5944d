//! Requests as real clients and proxies send them.

use crate::support::*;

#[test]
fn a_folders_redirect_keeps_the_query() {
    for login in ["version = 1\n", PREAMBLE] {
        let site = Site::new(&format!(
            "{login}[[route]]\npath = '/static/...'\ndir = 'static'\n[domain.app]\ncomponent = 'probe.wasm'"
        ));
        site.write("static/guide/index.html", "the guide");
        let server = site.serve();
        for query in ["", "?page=2&next=%2Fa/b"] {
            let moved = server.get(ANONYMOUS, &format!("/static/guide{query}"));
            let location = moved.header("location").unwrap();
            assert!(location.ends_with(&format!("/guide/{query}")), "{location}");
            assert_has(
                &server
                    .get(ANONYMOUS, &format!("/static/guide/{query}"))
                    .ok(),
                "the guide",
            );
        }
    }
}

#[test]
fn only_http_1_0_may_leave_out_its_host() {
    let server = lone("");
    let ask = |version| {
        let mut client = server.connect();
        client.send_raw(format!(
            "GET / HTTP/{version}\r\nconnection: close\r\nx-script: say served\r\n\r\n"
        ));
        std::io::read_to_string(client.0).unwrap()
    };
    let old = ask("1.0");
    assert!(
        old.starts_with("HTTP/1.0 200") && old.ends_with("served"),
        "{old}"
    );
    assert_has(&ask("1.1"), " 400 ");
}

#[test]
fn a_forwarded_address_may_have_a_port_or_brackets() {
    for (hops, client) in [
        ("203.0.113.7:51234", "203.0.113.7"),
        ("203.0.113.8, 127.0.0.1:80", "203.0.113.8"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("[2001:db8::2]", "2001:db8::2"),
        ("203.0.113.9, unknown", "127.0.0.1"),
    ] {
        let server = lone("[server]\naccess_log = 'json'\nproxies = ['127.0.0.1']");
        let header = format!("x-forwarded-for: {hops}\r\n");
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/", &header, "")
            .ok();
        assert_has(
            &server.says("\"route\""),
            &format!("\"client\":\"{client}\""),
        );
    }
}
