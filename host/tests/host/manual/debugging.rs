//! Each message in `docs/how-to/debugging.md` is one that the server prints.

use super::markdown::Page;
use crate::support::*;

/// The page quotes its line numbers.
const POLICY: &str = r#"version = 1
tags = { "user:*" = "A user's", "team:*" = "A team's", payroll = "Salaries" }
role.hr = { groups = ["hr"], accepts = ["payroll"] }
route = [
  { path = "/notes", domain = "notes" },
  { path = "/me/...", domain = "notes", secrecy = ["user:{auth.user}"] },
  { path = "/teams/{team}/...", domain = "notes", secrecy = ["team:{path.team}"] },
  { path = "/reports", domain = "reports" },
]

[auth]
kind = "header"
groups = "x-forwarded-groups"
proxies = ["127.0.0.1"]
accepts = ["user:{auth.user}", "team:{auth.groups}"]

[domain.notes]
component = "probe.wasm"
buckets = ["default"]
mounts = ["salaries"]

[domain.reports]
component = "probe.wasm"
clearance = ["payroll"]
mounts = ["salaries", "scratch"]
networks = ["rates"]

[mount]
salaries = { host = "salaries", guest = "/salaries", secrecy = ["payroll"] }
scratch = { host = "scratch", guest = "/scratch", writable = true }

[network.rates]
urls = ["PEER"]
"#;

#[test]
fn each_message_that_the_page_shows_is_printed_word_for_word() {
    let peer = Peer::start();
    let site = Site::new(&POLICY.replace("PEER", &peer.url));
    site.write("salaries/ceo", SALARY);
    let mut server = site.serve();
    let creep = format!(
        "{READ_SALARY}; http GET {}/; file write /scratch/a b",
        peer.url
    );
    for (who, path, script) in [
        (HANNAH, "/notes", READ_SALARY),
        (ALICE, "/notes", "kv get cache a"),
        (ALICE, "/reports", READ_SALARY),
        (HANNAH, "/reports", &creep),
        (ANONYMOUS, "/me", "say hello"),
        (ALICE, "/teams/red", "say hello"),
        (ALICE, "/me", "panic oops"),
    ] {
        server.try_script(who, path, script);
    }
    let (terminal, page) = (server.stop(), Page::read("docs/how-to/debugging.md"));
    let messages = (page.blocks_in("text")).flat_map(|block| block.text.split("\n\n"));
    let messages: Vec<_> = messages
        .map(|text| text.trim().replace('\n', " "))
        .collect();
    for message in &messages {
        assert_has(&terminal, &format!("\n{message}\n"));
    }
    assert!(messages.len() >= 9);
}
