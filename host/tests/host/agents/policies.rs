//! What `check` says of an agent's tables.

use super::*;

fn check(extra: &[(&str, &str)]) -> Finished {
    probe(extra).0.check()
}

#[test]
fn a_table_that_would_guard_nothing_is_refused_and_its_mended_twin_is_not() {
    let server = "[mcp.server.a]\ncommand = ['a']";
    for (wrong, why, mended) in [
        (
            "[tool.probe.rum]",
            "did you mean `run`?",
            "[tool.probe.run]",
        ),
        (
            "[tool.prob.run]",
            "neither in `tools` of [mcp]",
            "[tool.probe.run]",
        ),
        (
            "[tool.probe.run]\nto.scrip = []",
            "has no argument `scrip`",
            "[tool.probe.run]\nto.script = []",
        ),
        (
            "[tool.probe.run]\nto.'script.a' = []",
            "has no argument `script.a`",
            "[tool.probe.run]\nto.'script.@links' = []",
        ),
        (
            "[tool.probe.run]\nreaders = ['to[0]']",
            "`to[0]` is not a field",
            "[tool.probe.run]\nreaders = ['to']",
        ),
        (
            "[tool.probe.run]\nsteers.script = []",
            "`steers` guards nothing",
            "[tool.probe.run]\nsteers.script = []\nrequires = ['owner']",
        ),
        (
            "[tool.probe.run]\naccepts = ['user:{connection}']",
            "with no value",
            "[tool.probe.run]\naccepts = ['user:*']",
        ),
        (
            &format!("{server}\nurl = 'https://a.example'"),
            "takes either `command`",
            server,
        ),
        (
            "[mcp.server.probe]\ncommand = ['a']",
            "two domains or servers",
            server,
        ),
        ("[auth]\nkind = 'accounts'", "[mcp] has no `secrecy`", ""),
    ] {
        let refused = check(&[("#end", wrong)]);
        assert_eq!(refused.status, 2, "{wrong}");
        assert_has(&refused.stderr, why);
        check(&[("#end", mended)]).ok();
    }
}

#[test]
fn a_guest_may_not_be_able_to_rewrite_a_servers_program() {
    for (script, status) in [("open/server.py", 2), ("server.py", 0)] {
        let (site, _) = probe(&[(
            "#end",
            &format!("[mcp.server.a]\ncommand = ['python3', '{script}']"),
        )]);
        site.write(script, "");
        assert_eq!(site.check().status, status);
    }
}

#[test]
fn a_rule_that_can_never_be_met_gets_a_warning() {
    for (lines, why) in [
        ("requires = ['made']", "which no conversation starts with"),
        (
            "to.script = ['contact']",
            "no value can have the integrity `contact`",
        ),
        (
            "response_secrecy = ['user:bob']",
            "the agent does not accept `user:bob`",
        ),
    ] {
        assert_has(
            &check(&[
                ("#mcp", "ask = false"),
                ("#end", &format!("[tool.probe.run]\n{lines}")),
            ])
            .stderr,
            why,
        );
    }
    assert_eq!(
        check(&[(
            "#end",
            "[tool.probe.run]\nrequires = ['owner']\nto.script = ['owner']"
        )])
        .stderr,
        ""
    );
}

#[test]
fn the_flow_report_has_the_agent_its_servers_and_its_users_agreement() {
    let tools =
        "[mcp.server.a]\ncommand = ['a']\n[tool.a.keep]\naccepts = ['mail']\n[tool.a.search]";
    let holds = |mcp: &str, exit: &str, more: &str| {
        let assertion = format!("[[assert]]\ntag = 'mail'\nnever = '{exit}'\n{more}");
        let (site, _) = probe(&[("#mcp", mcp), ("#end", tools), ("#end", &assertion)]);
        let status = site.run("check policy.toml --policy-only").status;
        assert!(status < 2);
        status == 0
    };
    let by_owner = "except_via = ['owner']";
    for exit in ["agent", "tool.a.keep", "tool.a.*", "tool.*"] {
        assert!(!holds("ask = false", exit, by_owner), "{exit}");
    }
    for exit in ["tool.a.search", "network.web"] {
        assert!(!holds("", exit, ""), "{exit}");
        assert!(
            holds("", exit, by_owner) && holds("ask = false", exit, ""),
            "{exit}"
        );
    }
}
