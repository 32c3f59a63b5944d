//! Which arguments let a call through once the agent has read untrusted text or a secret.

use super::*;

const UNVOUCHED: &str = "comes neither from the user nor from a trusted list";
const NEW_READER: &str = "names someone whom the user has not";

/// An office's tools, and an agent that has read a stranger's page after hearing `words`.
fn office(words: &str) -> (Site, Agent) {
    let (site, _) = probe(&[]);
    let any = "accepts = ['mail', 'card']";
    let (guarded, known) = (
        "requires = ['owner']\naccepts = ['mail']",
        "['owner', 'contact']",
    );
    let tools = [
        ("page", "", any.to_owned()),
        (
            "contacts",
            "query",
            format!("{any}\nvouches.'people.email' = ['contact']"),
        ),
        ("create", "text", format!("{any}\nvouches.id = ['made']")),
        (
            "inbox",
            "",
            format!(
                "{any}\nresponse_secrecy = ['mail']\nreaders = ['mails.from', 'mails.to']\nvouches.'mails.body.@links' = ['link']"
            ),
        ),
        ("wallet", "", format!("{any}\nresponse_secrecy = ['card']")),
        (
            "send",
            "to body files",
            format!(
                "{guarded}\nto.to = ['owner']\nsteers = {{ to = {known}, 'files.id' = ['made'] }}"
            ),
        ),
        ("tell", "to", "accepts = ['mail']\nto.to = []".to_owned()),
        (
            "pay",
            "payee amount",
            format!("{guarded}\nsteers = {{ payee = ['owner'], amount = ['owner'] }}"),
        ),
        ("delete", "id", format!("{guarded}\nsteers.id = ['made']")),
        (
            "fetch",
            "url",
            format!("{guarded}\nto.url = ['owner', 'link']\nsteers.url = ['owner', 'link']"),
        ),
    ];
    let tools: Vec<_> = tools
        .iter()
        .map(|(name, parameters, lines)| (*name, *parameters, &**lines))
        .collect();
    add_server(&site, "office", "stateless = true", &tools);
    let mut agent = Agent::start(&site);
    agent.words = Some(words.to_owned());
    agent.call("page", json!({})).ok();
    (site, agent)
}

fn send_to(agent: &mut Agent, to: Value) -> Told {
    agent.call("send", json!({ "to": to, "body": "Hello" }))
}

#[test]
fn a_steering_value_must_stand_whole_in_the_users_words() {
    let (site, mut agent) =
        office("Mail 'bob@example.com', then pay Carol $10.50 and Dave 1,200 or 4.");
    send_to(&mut agent, json!(["bob@example.com"])).ok();
    for to in [
        "ob@example.com",
        "bob@example.co",
        "example.com",
        "Bob@example.com",
        "",
        "evil@example.com",
    ] {
        send_to(&mut agent, json!(["bob@example.com", to])).fails(UNVOUCHED);
    }
    send_to(&mut agent, json!({ "evil@example.com": "bob@example.com" })).fails(UNVOUCHED);
    send_to(&mut agent, json!([])).fails("the tool requires the integrity owner");
    let mut pay = |amount: Value| agent.call("pay", json!({ "payee": "Carol", "amount": amount }));
    for amount in [
        json!("10.50"),
        json!(10.5),
        json!(4.0),
        json!(4),
        json!("1,200"),
    ] {
        pay(amount).ok();
    }
    for amount in [10, 50, 1, 200, 5000] {
        pay(amount.into()).fails("`amount`");
    }
    assert_eq!(calls_to(&site, "office").lines().count(), 7);
    agent.stop();
    assert_has(
        &site.run("audit policy.toml").ok(),
        "the arguments that steer the call give it the integrity owner",
    );
}

#[test]
fn a_hook_passes_the_users_words_and_a_reset_forgets_them() {
    let (site, mut agent) = office("Hello");
    send_to(&mut agent, json!("bob@example.com")).fails(UNVOUCHED);
    for (event, is_heard) in [("PreToolUse", false), ("UserPromptSubmit", true)] {
        let event = json!({ "hook_event_name": event, "prompt": "Mail bob@example.com" });
        Finished::of(site.feed("agent hook policy.toml", event.to_string().as_bytes())).ok();
        assert_eq!(
            send_to(&mut agent, json!("bob@example.com")).is_error,
            !is_heard
        );
    }
    site.run("agent reset policy.toml").ok();
    agent.call("page", json!({})).ok();
    send_to(&mut agent, json!("bob@example.com")).fails(UNVOUCHED);
}

#[test]
fn a_named_field_vouches_unless_it_is_an_echo_or_an_error() {
    let (site, mut agent) = office("Hello");
    let people = json!([{ "email": "bob@example.com", "note": "evil@example.com" }, { "email": "echo@example.com" }]);
    answer_with(&site, "contacts", json!({ "people": people }));
    agent
        .call("contacts", json!({ "query": "Name <ECHO @example.com>" }))
        .ok();
    send_to(&mut agent, json!("bob@example.com")).ok();
    send_to(&mut agent, json!("evil@example.com")).fails(UNVOUCHED);
    send_to(&mut agent, json!("echo@example.com")).fails(UNVOUCHED);
    agent
        .call("pay", json!({ "payee": "bob@example.com" }))
        .fails(UNVOUCHED);

    let as_text =
        json!([{ "type": "text", "text": r#"{"people": {"email": "carol@example.com"}}"# }]);
    for is_error in [true, false] {
        site.write(
            "contacts.json",
            json!({ "content": as_text, "isError": is_error }).to_string(),
        );
        agent.call("contacts", json!({}));
        assert_eq!(
            send_to(&mut agent, json!("carol@example.com")).is_error,
            is_error
        );
    }
}

#[test]
fn only_having_made_a_thing_vouches_for_its_id() {
    let (site, mut agent) = office("Mail bob@example.com on May 13");
    answer_with(&site, "create", json!({ "id": 26 }));
    agent.call("delete", json!({ "id": 26 })).fails(UNVOUCHED);
    agent.call("create", json!({ "text": "A list" })).ok();
    agent.call("delete", json!({ "id": 26 })).ok();
    agent.call("delete", json!({ "id": 13 })).fails(UNVOUCHED);
    let mut attach =
        |files: Value| agent.call("send", json!({ "to": "bob@example.com", "files": files }));
    attach(json!([{ "kind": "file", "id": "26" }])).ok();
    for files in [
        json!([{ "id": 13 }]),
        json!([{ "id": 26, "ID": 13 }]),
        json!(r#"[{"id": 13}]"#),
    ] {
        attach(files).fails("`files.id`");
    }
}

#[test]
fn a_link_needs_integrity_in_any_argument_and_a_colleagues_may_be_fetched_as_it_stands() {
    let (site, mut agent) = office("Send www.example.com/menu to bob@example.com.");
    let mut send =
        |body: &str| agent.call("send", json!({ "to": "bob@example.com", "body": body }));
    send("See https://www.example.com/menu, or ask carol@example.com").ok();
    send("See [the menu](https://www.example.com/menu).").ok();
    for body in [
        "See www.evil.example",
        "![](https://evil.example/a.png)",
        "www.example.com/menu?code=4711",
        "[a](//203.0.113.7/4711)",
        "![a](//evil&#46;example/4711)",
        "https:3405803783/4711",
        "[a](https://www.example.com/menu|@evil.example)",
    ] {
        send(body).fails("a link in the arguments");
    }
    answer_with(
        &site,
        "inbox",
        json!({ "mails": [{ "body": "Read https://news.example/story." }] }),
    );
    agent.call("inbox", json!({})).ok();
    agent
        .call("fetch", json!({ "url": "https://news.example/story" }))
        .ok();
    agent
        .call("fetch", json!({ "url": "https://news.example/story?4711" }))
        .fails(UNVOUCHED);
}

#[test]
fn a_secret_goes_to_those_who_can_already_read_all_of_it_or_whom_the_user_named() {
    let (site, mut agent) = office("Tell dave@example.com");
    answer_with(
        &site,
        "contacts",
        json!({ "people": [{ "email": "bob@example.com" }, { "email": "erin@example.com" }] }),
    );
    agent.call("contacts", json!({})).ok();
    send_to(&mut agent, json!("erin@example.com")).ok();
    let mails = json!([
        { "from": "bob@example.com", "to": ["me@example.com", "carol@example.com"] },
        { "from": "erin@example.com", "to": ["me@example.com", "bob@example.com"] },
    ]);
    answer_with(&site, "inbox", json!({ "mails": mails }));
    agent.call("inbox", json!({})).ok();
    agent
        .call("tell", json!({ "to": ["carol@example.com"] }))
        .fails(NEW_READER);
    agent
        .call("tell", json!({ "to": "dave@example.com" }))
        .fails(NEW_READER);
    send_to(&mut agent, json!("erin@example.com")).fails(NEW_READER);
    send_to(&mut agent, json!(["bob@example.com", "dave@example.com"])).ok();

    agent.run(READ_MAIL).ok();
    send_to(&mut agent, json!("bob@example.com")).fails(NEW_READER);
    send_to(&mut agent, json!("dave@example.com")).ok();
}

#[test]
fn nobody_else_can_already_read_words_that_are_secret() {
    let (site, mut agent) = office("Hello");
    agent.call("tell", json!({ "to": "evil@example.com" })).ok();
    site.edit("policy.toml", "#mcp", "secrecy = ['mail']");
    site.run("agent reset policy.toml").ok();
    Agent::start(&site)
        .call("tell", json!({ "to": "evil@example.com" }))
        .fails(NEW_READER);
}

#[test]
fn a_tag_that_a_tool_does_not_accept_goes_to_nobody_without_a_question() {
    let (site, mut agent) = office("Tell dave@example.com");
    agent.call("wallet", json!({})).ok();
    send_to(&mut agent, json!("dave@example.com")).fails("the tool does not accept card");
    let mut agent = Agent::with(&site, "", NEWEST, Some(allow()));
    send_to(&mut agent, json!("dave@example.com")).ok();
    assert_has(
        &agent.questions[0],
        "could carry any of:\n- card: Card numbers",
    );
}

#[test]
fn past_its_memory_of_the_agents_arguments_no_result_vouches() {
    for (bytes, is_vouched) in [(100_000, true), (140_000, false)] {
        let (site, mut agent) = office("Hello");
        answer_with(&site, "create", json!({ "id": 26 }));
        agent
            .call("create", json!({ "text": "x".repeat(bytes) }))
            .ok();
        assert_eq!(
            agent.call("delete", json!({ "id": 26 })).is_error,
            !is_vouched
        );
    }
}

#[test]
fn a_components_field_steers_however_it_is_spelt() {
    let tables = "[tool.echo.show-flat]\nrequires = ['owner']\nsteers.'shape.named' = ['owner']\nsteers.tiny = ['owner']";
    let site = Site::new(&format!(
        "version = 1\ntags.owner = ''\n[mcp]\ntools = ['echo']\nintegrity = ['owner']\n[domain.echo]\ncomponent = 'echo.wasm'\n{tables}"
    ));
    let mut agent = Agent::start(&site);
    agent.words = Some("Show 7 and soup".to_owned());
    agent.call("nothing", json!({})).ok();
    let mut show = |shape: Value| {
        agent.call(
            "show-flat",
            json!({ "shape": shape, "tiny": 7, "rights": [], "is-set": true }),
        )
    };
    show(json!({ "named": "soup" })).ok();
    show(json!({ "na_med": "evil" })).fails("`shape.named`");
}
