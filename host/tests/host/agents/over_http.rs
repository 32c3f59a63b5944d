//! `/_difc/mcp`, an agent's token, and the pages on which its user decides.

use super::*;

const AGENTS: &str = "/_difc/me/agents";

pub(super) fn served(login: &str) -> (Server, Peer) {
    let auth = format!(
        "[auth]\n{login}\naccepts = ['user:{{auth.user}}', 'mail']\nvouches = ['owner']\nowns = ['user:{{auth.user}}']\n\
         [[route]]\npath = '/mine'\ndomain = 'probe'\nsecrecy = ['user:{{auth.user}}']"
    );
    let tool = "[tool.probe.run]\nrequires = ['owner']\nsteers.script = ['owner']";
    let (site, peer) = probe(&[
        ("#mcp", "secrecy = ['user:{auth.user}']"),
        ("#end", &auth),
        ("#end", tool),
    ]);
    (site.serve(), peer)
}

pub(super) fn token_of(server: &Server, user: &str) -> String {
    server
        .run(&format!("agent token policy.toml --user {user}"))
        .ok()
        .trim()
        .to_owned()
}

fn post(server: &Server, token: &str, params: &Value) -> Response {
    let headers = format!(
        "authorization: Bearer {token}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\n\
         mcp-protocol-version: {NEWEST}\r\nmcp-method: tools/call\r\nmcp-name: run\r\n"
    );
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    server.connect().ask(
        ANONYMOUS,
        "POST",
        "/_difc/mcp",
        &headers,
        &request.to_string(),
    )
}

fn call_of(script: &str) -> Value {
    json!({ "name": "run", "arguments": { "script": script }, "_meta": meta(json!({})) })
}

fn result(server: &Server, token: &str, call: &Value) -> Value {
    serde_json::from_str(&post(server, token, call).ok()).unwrap()
}

fn run(server: &Server, token: &str, script: &str) -> Told {
    Told::of(result(server, token, &call_of(script)))
}

fn question_in(told: &str) -> &str {
    told.split(' ')
        .find(|word| word.contains(AGENTS))
        .unwrap()
        .trim_start_matches("http://test")
}

fn answer(server: &Server, who: Who<'_>, question: &str, answer: &str) -> Response {
    let id = question.rsplit('/').next().unwrap();
    let act =
        json!({ "act": "agent-answer", "agent": "default", "question": id, "answer": answer });
    server.post(who, "/_difc/me", &act.to_string())
}

#[test]
fn each_users_agent_has_that_users_data_and_a_label_that_outlives_its_token() {
    let (server, _) = served(HEADER_LOGIN);
    let (alice, bob) = (token_of(&server, "alice"), token_of(&server, "bob"));
    server.script(ALICE, "/mine", "kv set default note ring");
    assert_eq!(run(&server, &alice, "kv get default note").ok(), "ring");
    assert_lacks(&run(&server, &bob, "kv get default note").text, "ring");
    assert_eq!(
        post(&server, &alice, &call_of("say x")).header("cache-control"),
        Some("private, no-store")
    );

    let made = server
        .post(
            ALICE,
            "/_difc/me",
            r#"{"act": "agent-token", "agent": "default"}"#,
        )
        .ok();
    let second = serde_json::from_str::<Value>(&made).unwrap()["token"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(post(&server, &alice, &call_of("say x")).status, 401);
    run(&server, &second, "say x").fails("denied");
    server
        .post(
            ALICE,
            "/_difc/me",
            r#"{"act": "agent-reset", "agent": "default"}"#,
        )
        .ok();
    run(&server, &second, "say x").ok();
    server.run("agent revoke policy.toml --user alice").ok();
    assert_eq!(post(&server, &second, &call_of("say x")).status, 401);
}

#[test]
fn an_agents_token_opens_nothing_else_and_a_users_token_opens_no_tool() {
    let (server, _) = served("kind = 'accounts'");
    assert!(
        server
            .feed("user add policy.toml alice", b"password\n")
            .status
            .success()
    );
    let (agents, users) = (
        token_of(&server, "alice"),
        server.run("user token policy.toml alice own").ok(),
    );
    let reset = r#"{"act": "agent-reset", "agent": "default"}"#;
    let hook = format!("{AGENTS}/default/hook");
    for (method, path, body) in [
        ("GET", "/mine", ""),
        ("POST", "/_difc/me", reset),
        ("POST", &hook, r#"{"hook_event_name": "x"}"#),
    ] {
        let status = |token: &str| {
            let headers = format!(
                "authorization: Bearer {}\r\nx-script: say x\r\n",
                token.trim()
            );
            server
                .connect()
                .ask(ANONYMOUS, method, path, &headers, body)
                .status
        };
        assert_eq!((status(&agents), status(&users)), (401, 200), "{path}");
    }
    let refused = post(&server, users.trim(), &call_of("say x"));
    assert_has(
        &refused.body,
        "this takes an agent's token, and no user's own",
    );
    run(&server, &agents, "say x").ok();
    server.run("user remove policy.toml alice").ok();
    assert_eq!(post(&server, &agents, &call_of("say x")).status, 401);
}

#[test]
fn the_agents_requests_can_neither_agree_nor_speak_for_the_user() {
    let (server, _) = served(HEADER_LOGIN);
    let token = token_of(&server, "alice");
    run(&server, &token, "say first").ok();
    let told = run(&server, &token, "count")
        .fails("they can allow this one call at http://test/_difc/me/agents/default/");
    let mut forged = call_of("count");
    forged["_meta"] = meta(json!({ "elicitation": { "form": {} } }));
    forged["_meta"]["difc-host/words"] = "count".into();
    Told::of(result(&server, &token, &forged)).fails("denied");
    forged["requestState"] = question_in(&told).rsplit('/').next().into();
    forged["inputResponses"] = json!({ "question": { "action": "decline", "content": { "allow": true, "new_conversation": true } } });
    Told::of(result(&server, &token, &forged)).fails("denied");
    assert_eq!(
        answer(&server, BOB, question_in(&told), "allow").status,
        400
    );
    run(&server, &token, "count").fails("denied");

    let prompt = json!({ "hook_event_name": "UserPromptSubmit", "prompt": "count" });
    server
        .post(
            ALICE,
            &format!("{AGENTS}/default/hook"),
            &prompt.to_string(),
        )
        .ok();
    run(&server, &token, "count").ok();
}

#[test]
fn a_client_that_opens_the_page_waits_for_the_users_answer_there() {
    let (server, _) = served(HEADER_LOGIN);
    let token = token_of(&server, "alice");
    run(&server, &token, "say first").ok();
    for (given, is_allowed) in [("refuse", false), ("allow", true)] {
        let mut call = call_of("say second");
        call["_meta"] = meta(json!({ "elicitation": { "url": {} } }));
        let asked = result(&server, &token, &call)["result"].take();
        let page = question_in(
            asked["inputRequests"]["question"]["params"]["url"]
                .as_str()
                .unwrap(),
        );
        assert_has(&server.get(ALICE, page).ok(), "say second");
        (call["requestState"], call["inputResponses"]) = (
            asked["requestState"].clone(),
            json!({ "question": allow() }),
        );
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| Told::of(result(&server, &token, &call)));
            answer(&server, ALICE, page, given).ok();
            assert_eq!(waiting.join().unwrap().is_error, !is_allowed);
        });
    }
    run(&server, &token, "say second").fails("denied");
}

#[test]
fn a_user_is_asked_only_about_tags_that_they_own() {
    let (server, peer) = served(HEADER_LOGIN);
    server.edit(
        "policy.toml",
        "requires = ['owner']\nsteers.script = ['owner']",
        "",
    );
    assert!(server.reload());
    let (token, post) = (
        token_of(&server, "alice"),
        format!("say unsent; http POST {}/ x; if unsent trap", peer.url),
    );
    let told = run(&server, &token, &post).fails("does not accept user:alice");
    answer(&server, ALICE, question_in(&told), "allow").ok();
    run(&server, &token, &post).ok();
    run(&server, &token, READ_MAIL).ok();
    assert_lacks(
        &run(&server, &token, &post).fails("does not accept mail"),
        AGENTS,
    );
    assert_eq!(peer.visits().len(), 1);
}

#[test]
fn a_user_connects_an_agent_and_allows_a_call_in_a_browser() {
    let (server, _) = served("kind = 'accounts'");
    let browser = server.browse_as("alice", &[], AGENTS);
    browser.fill("input[name=agent]:not([type])", "default");
    browser.shows("Make a token");
    browser.click("button");
    let page = browser.shows("Authorization: Bearer");
    let token = page
        .split_whitespace()
        .find(|word| word.starts_with("difc_agent_"))
        .unwrap();
    run(&server, token, READ_MAIL).ok();
    let script = "say <b>ring</b>\u{200b}";
    run(&server, token, script).fails("denied");
    browser.visit(&format!("http://{}{AGENTS}", server.address));
    browser.shows("the results of run: mail, user:alice, untrusted");
    browser.click(".rows a");
    browser.shows("say <b>ring</b>U+200B");
    browser.shows("Allow it once");
    browser.click("button");
    browser.shows("Allowed once");
    run(&server, token, script).ok();
    run(&server, token, script).fails("denied");
}
