//! Every client tries every action under several policies. Each edit that is then offered is made.

use std::collections::BTreeSet;

use super::offer::Offer;
use crate::support::*;

const POLICY: &str = r#"
role.guests = {}
route = [
  { path = "/mark", domain = "other" },
  { path = "/me", domain = "app", secrecy = ["user:{auth.user}"] },
  { path = "/of/{user}", domain = "other", secrecy = ["user:{path.user}"] },
  { path = "/visit", domain = "other", secrecy = ["conn:{connection}"] },
  { path = "/lounge", domain = "other", roles = ["guests"], secrecy = [] },
  { path = "/lone", domain = "lone" },
  { path = "/my/lone", domain = "lone", secrecy = ["user:{auth.user}"] },
  ROUTES
]
version = 1
tags = { "user:*" = "", "team:*" = "", "conn:*" = "", payroll = "", checked = "" }
role.hr = { groups = ["hr"], accepts = ["payroll"] }
mount.open = { host = "open", guest = "/open", writable = true }
mount.manual = { host = "manual", guest = "/manual" }
mount.salaries = { host = "salaries", guest = "/salaries", secrecy = ["payroll"] }
mount.bobs = { host = "bobs", guest = "/bobs", secrecy = ["user:bob"] }
bucket.board.secrecy = []
bucket.orders.integrity = ["checked"]
bucket.renamed.name = "alias"
mailbox.jobs = {}
mailbox.spare = {}
network.peer.urls = ["GRANTED"]
network.narrow = { urls = ["NARROW"], allow = ["GET /listed"] }
network.spare.urls = ["SPARE"]
domain.other.component = "probe.wasm"
domain.stranger.component = "probe.wasm"
domain.reader = { component = "probe.wasm", mounts = ["salaries"] }
domain.lone = { component = "probe.wasm", reuse = "singleton", mounts = ["salaries"] }

[auth]
kind = "header"
groups = "x-forwarded-groups"
proxies = ["127.0.0.1"]
accepts = ["user:{auth.user}", "team:{auth.groups}"]
vouches = ["checked"]

[domain.app]
component = "aware.wasm"
mounts = ["open", "manual", "salaries", "bobs"]
buckets = ["board", "orders"]
networks = ["peer", "narrow"]
sends = ["jobs"]
calls = ["reader", "lone"]
"#;

const MORE_ROUTES: &str = r#"
  { path = "/public", domain = "app" },
  { path = "/t/{team}", domain = "app", secrecy = ["team:{path.team}"] },
  { path = "/vouched", domain = "app", integrity = ["checked"], secrecy = [] },
"#;

const CLIENTS: [(Who<'_>, &str); 7] = [
    (ANONYMOUS, "/public"),
    (HANNAH, "/public"),
    (ALICE, "/me"),
    (BOB, "/public"),
    (HANNAH, "/me"),
    (HANNAH, "/t/hr"),
    (HANNAH, "/vouched"),
];

const ACTIONS: [&str; 24] = [
    READ_SALARY,
    "file read /bobs/page",
    "file read /manual/page",
    "file write /open/a b",
    "file write /manual/a b",
    "file write /salaries/a b",
    "kv set board k v",
    "kv set orders k v",
    "kv get cache k",
    "kv get alias k",
    "kv get renamed k",
    "http GET GRANTED/",
    "http GET NARROW/unlisted",
    "http GET SPARE/",
    "http GET UNKNOWN/",
    "difc sender jobs; difc send jobs hello",
    "difc sender spare",
    "difc sender absent",
    "visit stranger [say hi]",
    "visit absent [say hi]",
    "visit lone [say hi]",
    "visit reader [file read /salaries/ceo]",
    "difc raise payroll",
    "difc declassify payroll",
];

const OTHER_REQUESTS: [(Who<'_>, &str, &str); 5] = [
    (ALICE, "/of/bob", "say hi"),
    (ANONYMOUS, "/visit", "say hi"),
    (ALICE, "/lounge", "say hi"),
    (HANNAH, "/lone", READ_SALARY),
    (ALICE, "/my/lone", "say hi"),
];

struct Attempt {
    who: Who<'static>,
    path: &'static str,
    script: String,
}

impl Attempt {
    /// The place of the first step that is refused. A client that is turned away fails at the last.
    fn first_failure(&self, server: &Server) -> Option<usize> {
        let response = server.try_script(self.who, self.path, &self.script);
        match response.status {
            404 => None,
            200 => response.body.lines().position(|line| line.starts_with('!')),
            _ => Some(self.last_step()),
        }
    }

    fn last_step(&self) -> usize {
        self.script.matches(';').count()
    }
}

fn attempts() -> impl Iterator<Item = Attempt> {
    let after_salary = ACTIONS.map(|action| format!("{READ_SALARY}; {action}"));
    let scripts = ACTIONS.map(String::from).into_iter().chain(after_salary);
    let others = OTHER_REQUESTS.map(|(who, path, script)| (who, path, script.to_owned()));
    (scripts.flat_map(|script| CLIENTS.map(|(who, path)| (who, path, script.clone()))))
        .chain(others)
        .map(|(who, path, script)| Attempt { who, path, script })
}

/// The first denial that is printed for `attempt`, if its last step alone fails. The terminal
/// prints each kind once.
fn first_denial(server: &Server, attempt: &Attempt) -> Option<String> {
    let before = server.terminal().len();
    if attempt.first_failure(server)? != attempt.last_step() {
        return None;
    }
    let mark = format!("mark-{before}-end");
    server.script(ANONYMOUS, "/mark", &format!("eprint {mark}"));
    server.says(&mark);
    let terminal = server.terminal();
    let mut lines = terminal[before..].lines();
    let denial = lines.find(|line| line.starts_with("denied") || line.starts_with("refused"));
    denial.map(str::to_owned)
}

/// Returns the keys that the offers set.
fn make_each_offered_edit(routes: &str, more: &str) -> BTreeSet<String> {
    let peers = ["GRANTED", "NARROW", "SPARE", "UNKNOWN"].map(|name| (name, Peer::start()));
    let fill = |text: &str| {
        (peers.iter()).fold(text.to_owned(), |text, (name, peer)| {
            text.replace(name, &peer.url)
        })
    };
    let policy = fill(&format!("{}{more}", POLICY.replace("ROUTES", routes)));
    let site = Site::new(&policy);
    site.write(
        "old.toml",
        policy.parse::<toml::Table>().unwrap().to_string(),
    );
    site.write("salaries/ceo", SALARY);
    site.write("bobs/page", "bobs-own");
    site.write("manual/page", "read me");
    let server = site.serve();

    let mut offers = Vec::new();
    for mut attempt in attempts() {
        attempt.script = fill(&attempt.script);
        if let Some(denial) = first_denial(&server, &attempt) {
            assert_lacks(&denial, "too many different denials");
            offers.extend(Offer::find(&denial).map(|offer| (attempt, offer, denial)));
        }
    }
    for (attempt, offer, denial) in &offers {
        server.write("policy.toml", offer.applied_to(&policy));
        assert!(server.reload(), "{denial}");
        assert_eq!(
            attempt.first_failure(&server),
            None,
            "{}\n{denial}",
            attempt.script
        );

        let diff = server.run("check policy.toml --policy-only --against old.toml");
        assert_eq!(
            offer.comment.contains("Opens: "),
            diff.status == 1,
            "{denial}\n{}",
            diff.stdout
        );
        assert_eq!(server.get(ALICE, "/of/bob").status, 403, "{denial}");
        let theft = format!("file read /bobs/page; {READ_SALARY}; visit reader [{READ_SALARY}]");
        let stolen = server.try_script(ALICE, "/me", &theft).body;
        assert_lacks(&stolen, "bobs-own");
        assert!(
            !stolen.contains(SALARY) || offer.comment.contains("declassified"),
            "{denial}"
        );
    }
    let keys = offers.iter().flat_map(|(_, offer, _)| offer.keys());
    keys.map(str::to_owned).collect()
}

#[track_caller]
fn assert_covers(offered: &BTreeSet<String>, wanted: &str) {
    let missing: Vec<_> = wanted
        .split(' ')
        .filter(|key| !offered.contains(*key))
        .collect();
    assert!(missing.is_empty(), "{missing:?} are not in {offered:?}");
    assert!(
        !offered
            .iter()
            .any(|key| key.starts_with("endorse") || key == "vouches")
    );
}

#[test]
fn each_edit_for_a_domain_with_no_privileges_loads_and_allows_the_flow() {
    let offered = make_each_offered_edit(MORE_ROUTES, "");
    assert_covers(
        &offered,
        "accepts allow buckets calls clearance declassify_replies demote networks reuse secrecy sends urls users writable",
    );
}

#[test]
fn each_edit_for_a_guest_that_rises_loads_and_allows_the_flow() {
    let more = "clearance = ['payroll']\n[terminal]\naccepts = ['*']";
    let offered = make_each_offered_edit(MORE_ROUTES, more);
    assert_covers(&offered, "accepts declassify secrecy");
}

#[test]
fn each_edit_for_a_personal_domain_under_assertions_loads_and_allows_the_flow() {
    let more = "clearance = ['payroll']\n[terminal]\naccepts = ['*']\n\
        [[assert]]\ntag = 'payroll'\nnever = ['network.*', 'login']";
    let offered = make_each_offered_edit("", more);
    assert_covers(&offered, "accepts response_secrecy secrecy");
}
