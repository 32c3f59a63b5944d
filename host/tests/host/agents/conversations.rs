//! An agent's label: how it rises, how long it lasts, and who resets it.

use super::*;

fn hook(site: &Site, event: Value) {
    let output = site.feed("agent hook policy.toml", event.to_string().as_bytes());
    assert_eq!(Finished::of(output).ok(), "");
}

fn starts(chat: &str, source: &str) -> Value {
    json!({ "hook_event_name": "SessionStart", "session_id": chat, "source": source })
}

#[test]
fn the_label_outlives_a_killed_process_and_is_each_agents_own() {
    let (site, peer) = probe(&[]);
    assert_eq!(label_of(&site, ""), clean());
    let mut killed = Agent::start(&site);
    killed.run(READ_MAIL).ok();
    drop(killed);
    assert_eq!(label_of(&site, ""), having_read_mail());
    let visit = |options: &str, path: &str| {
        Agent::with(&site, options, NEWEST, None).run(&format!("http GET {}/{path}", peer.url))
    };
    assert_has(&visit("", "same").text, "denied");
    visit("--agent other", "other").ok();
    site.run("agent reset policy.toml").ok();
    visit("", "afresh").ok();
    assert_eq!(peer.visits().len(), 2);
    assert_lacks(&peer.heard(), "/same");
    assert_has(
        &site.run("audit policy.toml").ok(),
        "its user reset \"default\", and waived mail, owner",
    );
}

#[test]
fn on_postgresql_too() {
    let postgres = Postgres::start();
    postgres.choose();
    the_label_outlives_a_killed_process_and_is_each_agents_own();
}

#[test]
fn a_trap_and_a_timeout_raise_the_agent_as_a_result_does() {
    for (ending, why) in [("panic $", "trapped"), ("spin", "time limit")] {
        let (site, _) = probe(&[("#probe", "limits.timeout = '2s'")]);
        Agent::start(&site)
            .run(&format!("{READ_MAIL}; {ending}"))
            .fails(why);
        assert_eq!(label_of(&site, ""), having_read_mail());
    }
}

#[test]
fn only_a_tool_that_the_policy_trusts_leaves_the_agent_its_integrity() {
    let (site, _) = probe(&[]);
    Agent::start(&site).run("say hello").ok();
    assert_eq!(label_of(&site, ""), json!({ "secrecy": [] }));

    let (site, peer) = probe(&[("#end", "[tool.probe.run]\nresponse_integrity = ['owner']")]);
    let mut agent = Agent::start(&site);
    agent.run("say hello").ok();
    assert_eq!(label_of(&site, ""), clean());
    assert_eq!(
        agent.run(&format!("http GET {}/", peer.url)).ok(),
        "from-peer"
    );
    assert_eq!(label_of(&site, ""), json!({ "secrecy": [] }));
}

#[test]
fn a_released_reply_leaves_the_agent_public_and_tells_of_no_denial() {
    let (site, peer) = probe(&[("#probe", "declassify_replies = ['mail']")]);
    let told = Agent::start(&site)
        .run(&format!("{READ_MAIL}; http GET {}/", peer.url))
        .ok();
    assert_has(&told, SECRET);
    assert_lacks(&told, "difc-host denied");
    assert_eq!(label_of(&site, ""), json!({ "secrecy": [] }));
}

#[test]
fn cancelling_a_call_shows_nowhere() {
    let (site, peer) = probe(&[]);
    let mut agent = Agent::start(&site);
    let script = format!("http GET {0}/gate/first; http GET {0}/second", peer.url);
    let id = agent.send(
        "tools/call",
        json!({ "name": "run", "arguments": { "script": script } }),
    );
    peer.visit("/gate/first", |_| true);
    agent.run(READ_MAIL).ok();
    agent.send_line(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }).to_string());
    agent.names();
    peer.open_gate();
    peer.visit("/second", |_| true);
}

#[test]
fn a_hook_resets_only_at_a_new_conversation_and_an_old_one_gets_its_label_back() {
    let (site, _) = probe(&[]);
    hook(&site, starts("first", "startup"));
    Agent::start(&site).run(READ_MAIL).ok();
    hook(&site, starts("first", "compact"));
    assert_eq!(label_of(&site, ""), having_read_mail());
    let returns = [
        starts("first", "resume"),
        json!({ "hook_event_name": "PreToolUse", "session_id": "first" }),
        starts("never-seen", "resume"),
    ];
    for (number, event) in returns.into_iter().enumerate() {
        let chat = format!("new-{number}");
        hook(&site, starts(&chat, "clear"));
        hook(
            &site,
            json!({ "hook_event_name": "UserPromptSubmit", "session_id": chat, "prompt": "Hello" }),
        );
        assert_eq!(label_of(&site, ""), clean());
        hook(&site, event);
        assert_eq!(label_of(&site, ""), having_read_mail());
    }
    site.run("agent reset policy.toml").ok();
    hook(&site, starts("never-seen", "resume"));
    assert_eq!(label_of(&site, ""), having_read_mail());
    let bad = Finished::of(site.feed("agent hook policy.toml", b"hello"));
    assert_has(&bad.stderr, "that is not a hook's event");
}

#[test]
fn erasing_a_tag_erases_the_users_words_and_lowers_no_label() {
    let (site, _) = probe(&[(
        "#end",
        "[tool.probe.run]\nrequires = ['owner']\nsteers.script = ['owner']",
    )]);
    let mut agent = Agent::start(&site);
    agent.words = Some("Please count".to_owned());
    agent.run(READ_MAIL).ok();
    agent.run("count").ok();
    agent.stop();
    let holds_words = || {
        site.count_in_store("count(*) FROM entries WHERE CAST(value AS TEXT) LIKE '%Please count%'")
    };
    assert_eq!(holds_words(), 1);
    site.run("data erase policy.toml --tag mail --yes").ok();
    assert_eq!(
        (holds_words(), label_of(&site, "")),
        (0, having_read_mail())
    );
    Agent::start(&site)
        .run("count")
        .fails("`script` comes neither from the user");
}

#[test]
fn a_command_names_what_it_lacks() {
    let (site, _) = probe(&[]);
    for (command, why) in [
        (
            "mcp policy.toml --user alice",
            "`--user` needs a policy with [auth]",
        ),
        (
            "mcp policy.toml --agent a/b",
            "an agent's name has up to 64",
        ),
        (
            "agent forget policy.toml absent",
            "has no [mcp.server.absent]",
        ),
    ] {
        assert_has(&site.run(command).stderr, why);
    }
    assert_has(
        &lone_site("probe.wasm", "").run("mcp policy.toml").stderr,
        "offers no tools; add [mcp]",
    );
}
