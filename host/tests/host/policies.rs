//! `difc-host check`: the policies that are refused, warned of, and accepted.

use crate::support::*;

const APP: &str = "[[route]]\npath = \"/{team}/...\"\ndomain = \"app\"\n#route\n[domain.app]\ncomponent = \"probe.wasm\"\n";

/// `lines` go into `[domain.app]` and after it.
fn site(lines: &str) -> Site {
    let site = Site::new(&format!("{PREAMBLE}{APP}{lines}\n"));
    site.write("data/a/keep", "");
    site.write("public/index.html", "");
    site
}

fn with_route(route: &str, lines: &str) -> Site {
    let site = site(lines);
    site.write(
        "policy.toml",
        site.read("policy.toml").replace("#route", route),
    );
    site
}

fn mount(name: &str, host: &str, rest: &str) -> String {
    format!("[mount.{name}]\nhost = \"{host}\"\nguest = \"/{name}\"\n{rest}\n")
}

#[track_caller]
fn assert_refused(site: &Site, message: &str) {
    let output = site.check();
    assert_has(&output.stderr, message);
    assert_has(&output.stderr, "--> policy.toml:");
    assert_eq!(output.status, 2);
}

#[track_caller]
fn assert_accepted(site: &Site) -> String {
    let output = site.check();
    assert_eq!(output.status, 0, "{}", output.stderr);
    output.stderr
}

const WRITABLE: &str = "writable = true";
const PAYROLL: &str = "secrecy = [\"payroll\"]";
const OWN: &str = "secrecy = [\"user:{auth.user}\"]";

#[test]
fn a_misspelt_key_is_underlined_with_a_suggestion() {
    let expected = "\
error: unknown key `clearence` in [domain.app]
  --> policy.toml:21:1
   |
21 | clearence = []
   | ^^^^^^^^^
   |
   = help: did you mean `clearance`?
";
    assert_eq!(site("clearence = []").check().stderr, expected);
}

#[test]
fn a_misspelt_tag_is_underlined_with_a_suggestion() {
    let expected = "\
error: the tag `payrol` is not declared in [tags]
  --> policy.toml:21:24
   |
21 | clearance = [\"user:*\", \"payrol\"]
   |                        ^^^^^^^^
   |
   = help: did you mean `payroll`?
";
    assert_eq!(
        site("clearance = [\"user:*\", \"payrol\"]").check().stderr,
        expected
    );
}

#[test]
fn each_wrong_value_is_named() {
    for (lines, message) in [
        ("reuse = \"lable\"", "did you mean `label`?"),
        ("clearance = \"payroll\"", "`clearance` must be a list"),
        (
            "clearance = [\"usr:{auth.user}\"]",
            "did you mean `user:*`?",
        ),
        (
            "clearance = [\"novel\"]",
            "add `\"novel\" = \"what it protects\"` to [tags]",
        ),
        (
            "clearance = [\"user:{auth.usr}\"]",
            "did you mean `{auth.user}`?",
        ),
        (
            "clearance = [\"user:x-{auth.user}\"]",
            "must be all that follows the colon",
        ),
        (
            "clearance = [\"user:{claim.org}\"]",
            "`claims` in [auth] has no `org`",
        ),
        ("secrecy = [\"*\"]", "a label cannot hold `*`"),
        ("secrecy = [\"team:{path.tema}\"]", "did you mean `team`?"),
        ("mounts = [\"absent\"]", "there is no [mount.absent]"),
        (
            "buckets = [\"a\", \"b\"]\n[bucket.b]\nname = \"a\"",
            "two buckets of [domain.app] are both `a`",
        ),
        ("limits.memory = \"lots\"", "`memory` is not a size"),
        (
            "limits.memory = \"5GiB\"",
            "must be from 65536 to 4294967296 bytes",
        ),
        ("limits.timeout = 30", "write a number and a unit"),
        ("limits.handles = -1", "`handles` must be from 16"),
        ("env.PORT = 80", "`PORT` must be a string"),
        ("sha256 = \"abc\"", "64 hexadecimal digits"),
        ("component = \"twice\"", "not valid TOML: duplicate key"),
        (
            "[mount.m]\nguest = \"/m\"",
            "[mount.m] needs the key `host`",
        ),
        (
            "[mount.m]\nhost = \"absent\"\nguest = \"/m\"",
            "[mount.m] needs the folder",
        ),
        (
            "[mount.m]\nhost = \"data\"\nguest = \"m\"",
            "`guest` is an absolute path",
        ),
        ("[mounts.m]", "did you mean `mount`?"),
        ("[network.n]\nurls = [\"example.com\"]", "is not a URL"),
        (
            "[network.n]\nurls = [\"https://example.com/v1\"]",
            "limit paths with `allow",
        ),
        (
            "[network.n]\nurls = [\"https://*.example.com\"]",
            "no user, wildcard or placeholder",
        ),
        (
            "[network.n]\nurls = []\nallow = [\"/v1\"]",
            "write a method or `*`, then a path",
        ),
        (
            "[network.n]\nurls = []\nheaders.host = \"x\"",
            "not a header that a policy can set",
        ),
        (
            "[server]\naddr = \"8080\"",
            "is not an IP address and a port",
        ),
        (
            "[server]\naccepts = [\"user:{auth.user}\"]",
            "for clients with no login",
        ),
        (
            "[terminal]\naccepts = [\"conn:{connection}\"]",
            "the same for every request",
        ),
        ("[store]\nurl = \"store.db\"", "must start with `sqlite:`"),
        (
            "[[route]]\npath = \"/{x}/...\"\ndomain = \"app\"",
            "two routes match the same requests",
        ),
        (
            "[[route]]\npath = \"/a/*\"\ndomain = \"app\"",
            "end the path with `/...`",
        ),
        (
            "[[route]]\npath = \"/a\"\ndomain = \"ap\"",
            "did you mean `app`?",
        ),
        (
            "[[route]]\npath = \"/a\"",
            "needs either a `domain` or a `dir`",
        ),
        (
            "[[route]]\npath = \"/a\"\ndir = \"public\"",
            "write `path = \"/a/...\"`",
        ),
        (
            "[[route]]\npath = \"/a\"\ndomain = \"app\"\nroles = [\"rh\"]",
            "there is no [role.rh]",
        ),
        (
            "[[route]]\npath = \"/a\"\ndomain = \"app\"\nhostname = \"a:80\"",
            "is not a host name",
        ),
    ] {
        assert_refused(&site(lines), message);
    }
}

#[test]
fn what_a_whole_file_lacks_is_named() {
    let domain = "[domain.a]\ncomponent = \"probe.wasm\"\n";
    for (policy, message) in [
        (String::new(), "the policy has no `version`"),
        ("version = 2".to_owned(), "policies of version 1, not 2"),
        ("version = 1".to_owned(), "the policy has no domain"),
        (
            "version = 1\n[domain]\ncomponent = \"a\"".to_owned(),
            "give the table a name: `[domain.NAME]`",
        ),
        (
            format!("version = 1\n{domain}[route]\npath = \"/\""),
            "write the header as `[[route]]`",
        ),
        (
            format!("version = 1\n{domain}[role.hr]"),
            "the policy has no [auth]",
        ),
        (
            format!("version = 1\n{domain}[auth]\nkind = \"header\""),
            "[auth] needs the key `proxies`",
        ),
        (
            format!("version = 1\ntags.\"user:*\" = \"\"\n{domain}{OWN}"),
            "the policy has no [auth]",
        ),
        (
            format!("version = 1\na = {}", "[".repeat(100_000)),
            "not valid TOML",
        ),
    ] {
        assert_refused(&Site::new(&policy), message);
    }
    assert_has(
        &Site::new(&"#".repeat(5 << 20)).check().stderr,
        "larger than the limit of 4 MiB",
    );
    assert_accepted(&Site::new(&format!("version = 1\n{domain}")));
}

#[test]
fn a_file_as_windows_saves_it_just_works() {
    let site = site("env.GREETING = \"こんにちは\"");
    let text = format!("\u{feff}{}", site.read("policy.toml").replace('\n', "\r\n"));
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        site.write("policy.toml", bytes);
        assert_eq!(
            site.serve().script(ANONYMOUS, "/a", "env GREETING"),
            ["こんにちは"]
        );
    }
    site.write("policy.toml", b"version = 1\n# caf\xe9");
    assert_has(&site.check().stderr, "line 2 is not UTF-8");
}

#[test]
fn mounts_that_reach_one_file_under_two_labels_are_refused() {
    let two_labels = "[mount.a] and [mount.b] can reach one file under different labels";
    for (a, b, message) in [
        (("data", ""), ("data", PAYROLL), two_labels),
        (("data", ""), ("./data/../data/a", PAYROLL), two_labels),
        (("data", ""), ("link/a", PAYROLL), two_labels),
        (("data", PAYROLL), ("data/{auth.user}", OWN), two_labels),
        (("data/a", ""), ("data/{auth.user}", OWN), two_labels),
        (
            ("data/{auth.user}", OWN),
            ("data/{connection}", "secrecy = [\"conn:{connection}\"]"),
            two_labels,
        ),
        (
            ("data/{auth.user}/{connection}", OWN),
            ("data/{connection}/{auth.user}", OWN),
            two_labels,
        ),
        (
            ("data", "secrecy = [\"user:*\"]\nwritable = true"),
            ("data/{auth.user}", OWN),
            "[mount.a] is writable and holds [mount.b]",
        ),
        (("data", WRITABLE), ("data/a", ""), "swap it for a link"),
        (
            ("data", WRITABLE),
            ("data/way-out", ""),
            "swap it for a link",
        ),
    ] {
        let site = site(&(mount("a", a.0, a.1) + &mount("b", b.0, b.1)));
        std::os::unix::fs::symlink("data", site.path("link")).unwrap();
        std::os::unix::fs::symlink("../public", site.path("data/way-out")).unwrap();
        assert_refused(&site, message);
    }
    assert_refused(
        &site(&mount("a", "data", OWN)),
        "make `{auth.user}` a whole segment of `host`",
    );
    assert_refused(
        &site(&mount("a", "data/u-{auth.user}", OWN)),
        "must be one placeholder and nothing else",
    );
}

#[test]
fn mounts_that_agree_on_every_shared_file_are_accepted() {
    for (a, b) in [
        (
            ("data", PAYROLL),
            ("data", "secrecy = [\"payroll\"]\nwritable = true"),
        ),
        (
            ("data", "secrecy = [\"user:*\"]"),
            (
                "data/{auth.user}",
                "secrecy = [\"user:{auth.user}\"]\nwritable = true",
            ),
        ),
        (
            ("data/a", "secrecy = [\"user:a\"]"),
            ("data/{auth.user}", OWN),
        ),
        (
            ("data/{auth.user}/mail", OWN),
            ("data/{auth.user}/public", ""),
        ),
        (("data", PAYROLL), ("data/a", WRITABLE)),
    ] {
        assert_accepted(&site(&(mount("a", a.0, a.1) + &mount("b", b.0, b.1))));
    }
}

#[test]
fn no_mount_or_static_folder_holds_what_the_host_depends_on() {
    let elsewhere = "[store]\nurl = \"sqlite:../store.db\"\n[audit]\npath = \"../audit.jsonl\"\n";
    let folder = |dir: &str| format!("[[route]]\npath = \"/s/...\"\ndir = \"{dir}\"\n");
    let other = "[domain.other]\ncomponent = \"data/app.wasm\"\n";
    for (lines, message) in [
        (mount("a", ".", ""), "[mount.a] holds the store"),
        (folder("."), "[[route]] /s/... holds the store"),
        (
            mount("a", "data", "") + "[audit]\npath = \"data/a/log\"",
            "[mount.a] holds the audit log",
        ),
        (
            mount("a", "data/{auth.user}", "") + "[store]\nurl = \"sqlite:data/db/s\"",
            "[mount.a] holds the store",
        ),
        (
            mount("a", ".", WRITABLE) + elsewhere,
            "[mount.a] holds the policy",
        ),
        (
            mount("a", "data", WRITABLE) + other,
            "[mount.a] holds the component of [domain.other]",
        ),
        (
            mount("a", "data", WRITABLE) + &folder("data/a"),
            "holds the folder of [[route]] /s/...",
        ),
        (
            mount("a", "data/a", WRITABLE) + &folder("data"),
            "a guest could plant a link",
        ),
        (
            folder("data") + "[[route]]\npath = \"/hr/...\"\ndir = \"data/a\"\nroles = [\"hr\"]",
            "to clients outside its `roles`",
        ),
        (
            mount("a", "data/a", PAYROLL) + &folder("data"),
            "can reach one file under different labels",
        ),
    ] {
        assert_refused(&site(&lines), message);
    }
    assert_refused(
        &site(&mount("a", "data", "")).env("DIFC_HOST_CACHE", "data/cache"),
        "holds the compile cache",
    );
    assert_accepted(&site(
        &(mount("a", ".", "") + elsewhere + &folder("public")),
    ));
}

#[test]
fn a_path_grants_nothing_unless_the_route_checks_that_very_tag() {
    let team = "[\"team:{path.team}\"]";
    for lines in [
        format!("clearance = {team}"),
        format!("declassify_replies = {team}"),
        format!(
            "networks = [\"n\"]\n[network.n]\nurls = []\naccepts = {team}\nresponse_secrecy = []"
        ),
        format!(
            "mounts = [\"m\"]\n{}",
            mount("m", "data/{path.team}", &format!("secrecy = {team}"))
        ),
    ] {
        assert_refused(&site(&lines), "does not check that the client may have it");
        assert_refused(
            &with_route("secrecy = [\"user:{path.team}\"]", &lines),
            "add \"team:{path.team}\" to the route's `secrecy`",
        );
        assert_accepted(&with_route(&format!("secrecy = {team}"), &lines));
    }
    let unlabelled = format!("mounts = [\"m\"]\n{}", mount("m", "data/{path.team}", ""));
    assert_refused(
        &with_route(&format!("secrecy = {team}"), &unlabelled),
        "choose its folder",
    );
    assert_refused(
        &site(&format!("[role.any]\naccepts = {team}")),
        "a client chooses its path",
    );
}

#[test]
fn groups_may_be_in_a_privilege_but_not_in_a_label() {
    assert_refused(
        &with_route("secrecy = [\"team:{auth.groups}\"]", ""),
        "`{auth.groups}` cannot be used in `secrecy` of [[route]]",
    );
    assert_refused(
        &site(&mount("m", "data/{auth.groups}", "")),
        "cannot be used in `host` of [mount.m]",
    );
    assert_accepted(&with_route(OWN, "clearance = [\"team:{auth.groups}\"]"));
}

#[test]
fn a_singleton_depends_on_no_placeholder() {
    assert_refused(
        &site(&format!("reuse = \"singleton\"\n{OWN}")),
        "is a singleton, so it cannot depend on `{auth.user}`",
    );
    assert_accepted(&site(&format!("reuse = \"label\"\n{OWN}")));
}

#[test]
fn a_route_that_needs_a_login_says_what_label_its_requests_have() {
    let home = format!("mounts = ['m']\n{}", mount("m", "data/{auth.user}", OWN));
    let callee = format!("calls = ['b']\n[domain.b]\ncomponent = 'probe.wasm'\n{OWN}");
    for (route, lines) in [
        ("login = true", ""),
        ("roles = ['hr']", ""),
        ("integrity = ['payroll']", ""),
        ("login = true\none_way = true", ""),
        ("", &*home),
        ("", &*callee),
    ] {
        assert_refused(
            &with_route(route, lines),
            "[[route]] /{team}/... needs a login but has no `secrecy`",
        );
        for label in [OWN, "secrecy = []"] {
            assert_accepted(&with_route(&format!("{route}\n{label}"), lines));
        }
    }
    assert_accepted(&with_route("login = true", OWN));
    assert_accepted(&site(
        "[[route]]\npath = '/s/...'\ndir = 'public'\nlogin = true",
    ));
}

#[test]
fn a_peer_that_accepts_a_family_says_what_label_its_answers_have() {
    let check = |peer: &str, lines: &str| {
        let site = site(&format!("{peer}\n{lines}"));
        site.run("check policy.toml --policy-only")
    };
    for peer in [
        "[network.n]\nurls = ['https://example.com']",
        "[network.n]\nurls = ['tcp://example.com:5432']",
        "[network.n]\nlisten = ['udp://127.0.0.1:5353']",
        "[function.n]",
    ] {
        for tags in [
            "'user:*'",
            "'*'",
            "'user:{auth.user}'",
            "'user:a', 'user:b'",
        ] {
            let accepts = format!("accepts = ['payroll', {tags}]");
            let refused = check(peer, &accepts);
            assert_has(&refused.stderr, "but has no `response_secrecy`");
            assert_eq!(refused.status, 2);
            check(peer, &format!("{accepts}\nresponse_secrecy = []")).ok();
        }
        check(peer, "accepts = ['payroll', 'user:a', 'team:b']").ok();
    }
}

#[test]
fn a_policy_in_code_must_label_requests_and_answers_too() {
    use difc_host::{Policy, Table};
    let build = |route: Table, function: Table| {
        let policy = Policy::builder()
            .tag("user:*", "")
            .table("auth", Table::new().set("kind", "embedded"))
            .route(route.set("path", "/").set("domain", "a").set("login", true))
            .named("function", "f", function.set("accepts", ["user:*"]))
            .named("domain", "a", Table::new().set("component", "a.wasm"));
        policy.build().map(drop).map_err(|error| error.to_string())
    };
    let public = |key| Table::new().set(key, [""; 0]);
    let refusal = |route, function| build(route, function).unwrap_err();
    assert_has(
        &refusal(Table::new(), public("response_secrecy")),
        "has no `secrecy`",
    );
    assert_has(
        &refusal(public("secrecy"), Table::new()),
        "has no `response_secrecy`",
    );
    build(public("secrecy"), public("response_secrecy")).unwrap();
}

#[test]
fn a_policy_in_code_has_no_lines_so_its_errors_name_the_table_and_the_key() {
    use difc_host::{Policy, Table};
    let build = |domain: Table| {
        let policy = Policy::builder().tag("payroll", "");
        let policy = policy.named("domain", "a", domain.set("component", "a.wasm"));
        policy.build().map(drop).map_err(|error| error.to_string())
    };
    let memory = |size| Table::new().table("limits", Table::new().set("memory", size));
    let secrecy = |tag| Table::new().set("secrecy", [tag]);
    for (wrong, words) in [
        (
            memory("lots"),
            ["`memory` is not a size", "in [domain.a.limits]"],
        ),
        (
            secrecy("payrol"),
            ["did you mean `payroll`?", "in `secrecy` of [domain.a]"],
        ),
        (
            Table::new().set("strat", true),
            ["did you mean `start`?", "`strat` in [domain.a]"],
        ),
    ] {
        let message = build(wrong).unwrap_err();
        words.iter().for_each(|words| assert_has(&message, words));
    }
    build(memory("1MiB")).unwrap();
    build(secrecy("payroll")).unwrap();
}

#[test]
fn a_policy_in_code_may_not_serve_one_folder_under_two_users_labels() {
    use difc_host::{Policy, Table};
    let build = |second_folder| {
        let route = |path, folder| {
            let route = Table::new().set("path", path).set("dir", folder);
            route.set("secrecy", ["user:{auth.user}"])
        };
        let policy = Policy::builder()
            .tag("user:*", "")
            .table("auth", Table::new().set("kind", "embedded"))
            .route(route("/a/...", "one"))
            .route(route("/b/...", second_folder));
        policy.build().map(drop).map_err(|error| error.to_string())
    };
    assert_has(&build("one").unwrap_err(), "under different labels");
    build("two").unwrap();
}

#[test]
fn what_is_probably_not_meant_gets_a_warning_and_its_mended_twin_gets_none() {
    let salaries = format!("mounts = [\"m\"]\n{}", mount("m", "data", PAYROLL));
    let peer = |rest: &str| {
        format!("networks = [\"n\"]\n[network.n]\nurls = [\"http://example.com\"]\n{rest}")
    };
    let public = format!("mounts = [\"m\"]\n{}", mount("m", "data", WRITABLE));
    for (wrong, mended, message) in [
        (
            site(&salaries),
            site(&format!("clearance = [\"payroll\"]\n{salaries}")),
            "[domain.app] can never read [mount.m]",
        ),
        (
            with_route(OWN, &public),
            site(&public),
            "can never write to [mount.m]",
        ),
        (
            with_route(OWN, &peer("")),
            site(&peer("")),
            "can never send to [network.n]",
        ),
        (
            site("[bucket.b]"),
            site("buckets = [\"b\"]\n[bucket.b]"),
            "no domain is granted [bucket.b]",
        ),
        (
            with_route("secrecy = [\"conn:{connection}\"]", ""),
            with_route(PAYROLL, ""),
            "refuses everyone",
        ),
        (
            site("env.U = \"{auth.user}\""),
            site("env.U = \"{}\""),
            "is passed as it is written",
        ),
        (
            site("[domain.idle]\ncomponent = \"probe.wasm\""),
            site(""),
            "no route leads to [domain.idle]",
        ),
    ] {
        assert_has(&assert_accepted(&wrong), message);
        assert_lacks(&assert_accepted(&mended), "warning");
    }
}

#[test]
fn check_sets_imports_beside_grants_and_changes_nothing() {
    let site = site(&format!(
        "buckets = [\"b\"]\nmounts = [\"m\"]\n{}",
        mount("m", "new", WRITABLE)
    ));
    let report = site.check().stdout;
    assert_has(
        &report,
        "  wasi:http/outgoing-handler: the domain has no `networks`\n",
    );
    assert_has(
        &report,
        "  wasi:sockets: none of the domain's `networks` has a tcp:// or udp:// address\n",
    );
    assert_lacks(&report, "keyvalue");
    assert!(!site.path(".difc").exists() && !site.path("new").exists());
    let unused = lone_site("notes.wasm", "config.k = \"v\"").check().stderr;
    assert_has(&unused, "`config` in [domain.app] can never be used");
}

#[test]
fn grants_of_neighbours_mailboxes_and_vars_are_checked() {
    let other = "[domain.other]\ncomponent = 'probe.wasm'";
    for (refused, message, accepted) in [
        (
            "calls = ['othr']",
            "did you mean `other`?",
            "calls = ['other']",
        ),
        (
            "calls = ['other', 'other']",
            "names `other` twice",
            "calls = ['other', 'app']",
        ),
        (
            "spawns = ['other']",
            "[domain.other] cannot be a child",
            "spawns = []",
        ),
        (
            "sends = ['jobs']",
            "there is no [mailbox.jobs]",
            "sends = ['jobs']\n[mailbox.jobs]",
        ),
        (
            "functions = ['f']",
            "there is no [function.f]",
            "functions = ['f']\n[function.f]",
        ),
        (
            "[mailbox.m]\ncapacity = 0",
            "from 1 to 65536",
            "[mailbox.m]\ncapacity = 65536",
        ),
        (
            "limits.children = 10001",
            "from 0 to 10000",
            "limits.children = 0",
        ),
        (
            "integrity = ['typo']",
            "`typo` is not declared",
            "integrity = ['payroll']",
        ),
        (
            "endorse = ['team:{path.team}']",
            "which any client of",
            "endorse = ['user:{auth.user}']",
        ),
        (
            "clearance = ['user:{var.x}']\n[vars]\ny = 'a'",
            "`x`",
            "clearance = ['user:{var.y}']\n[vars]\ny = 'a'",
        ),
        (
            "clearance = ['user:{var.x}']\n[vars]\nx = {}",
            "give it a default in [vars]",
            "[vars]\nx = {}",
        ),
        (
            "[vars]\nx = ''",
            "a default cannot be empty",
            "[vars]\nx = { default = 'a' }",
        ),
    ] {
        assert_refused(&site(&format!("{refused}\n{other}")), message);
        assert_accepted(&with_route("secrecy = []", &format!("{accepted}\n{other}")));
    }
}

#[test]
fn what_runs_for_everyone_may_not_call_what_needs_a_login() {
    let with = |line: &str| {
        with_route(
            "secrecy = []",
            &format!("{line}\ncalls = ['other']\n[domain.other]\ncomponent = 'probe.wasm'\n{OWN}"),
        )
    };
    assert_refused(
        &with("reuse = 'singleton'"),
        "is a singleton, so it cannot depend on `{auth.user}`",
    );
    assert_refused(&with("start = true"), "nothing gives `{auth.user}` a value");
    assert_accepted(&with("reuse = 'label'"));
}

#[test]
fn sockets_integrity_and_file_labels_are_checked() {
    let network = |lines: &str| format!("[network.n]\n{lines}");
    let (mode, labelled) = (
        "integrity = ['payroll']\nintegrity_from = 'mode'",
        "file_labels = true",
    );
    let twice = |outer: &str, inner: &str| mount("a", "data", outer) + &mount("b", "data/a", inner);
    for (refused, message, accepted) in [
        (
            network("urls = ['tcp://db']"),
            "has a host and a port",
            network("urls = ['tcp://db:1', 'udp://[::1]:53', 'https://a']"),
        ),
        (
            network("listen = ['tcp://localhost:1']"),
            "an IP address and a port",
            network("listen = ['tcp://127.0.0.1:1']"),
        ),
        (
            network("urls = ['tcp://db:1']\nallow = []"),
            "applies to HTTP alone",
            network("urls = ['http://db:1']\nallow = []"),
        ),
        (
            format!(
                "networks = ['n']\n[domain.b]\ncomponent = 'probe.wasm'\nnetworks = ['n']\n{}",
                network("listen = ['udp://127.0.0.1:1']")
            ),
            "are both granted udp://127.0.0.1:1",
            format!(
                "networks = ['n']\n{}",
                network("listen = ['udp://127.0.0.1:1']")
            ),
        ),
        (
            mount("a", "data", "integrity_from = 'mode'"),
            "has no `integrity`",
            mount("a", "data", mode),
        ),
        (
            mount("a", "data", &format!("{mode}\n{labelled}")),
            "not both",
            mount("a", "data", labelled),
        ),
        (
            mount("a", "data", "integrity = ['user:{auth.user}']"),
            "one folder a label for each",
            mount("a", "data/{auth.user}", "integrity = ['user:{auth.user}']"),
        ),
        (
            twice("", labelled),
            "only one of them reads the file's own label",
            twice(labelled, labelled),
        ),
        (
            twice("integrity = ['payroll']", mode),
            "only one of them reads",
            twice("", mode),
        ),
        (
            twice("integrity = ['payroll']", WRITABLE),
            "under different labels",
            twice("", &format!("{WRITABLE}\nintegrity = ['payroll']")),
        ),
    ] {
        assert_refused(&site(&refused), message);
        assert_accepted(&site(&accepted));
    }
    let endorsing = "endorse_inputs = ['team:{path.team}']";
    assert_refused(&site(endorsing), "which any client of");
    let warnings = assert_accepted(&with_route(
        "integrity = ['team:{path.team}']\nsecrecy = []",
        endorsing,
    ));
    assert_has(&warnings, "no client vouches for");
}
