//! A component's exports as tools, and `run --invoke`.

use super::*;

const ECHO: &str = "version = 1\n[mcp]\ntools = ['echo']\n[domain.echo]\ncomponent = 'echo.wasm'\n";

fn tool(agent: &mut Agent, name: &str) -> Value {
    agent
        .tools()
        .into_iter()
        .find(|own| own["name"] == name)
        .unwrap()
}

#[test]
fn each_revision_lists_and_calls_a_components_exports() {
    let site = Site::new(ECHO);
    for version in ["2024-11-05", "2025-03-26", OLDER, "2025-11-25", NEWEST] {
        let mut agent = Agent::with(&site, "", version, None);
        assert_eq!(agent.names().len(), 9);
        assert_eq!(agent.call("negate", json!({ "tiny": 5 })).ok(), "-5");
        agent.stop();
    }
}

#[test]
fn a_schema_has_the_parameters_names_and_every_type_arrives_whole() {
    let site = Site::new(ECHO);
    let mut agent = Agent::start(&site);
    let schema = tool(&mut agent, "show-flat")["inputSchema"].take();
    assert_eq!(
        schema["required"],
        json!(["shape", "tiny", "rights", "is-set"])
    );
    assert_eq!(
        schema["properties"]["tiny"],
        json!({ "type": "integer", "minimum": -128, "maximum": 127 })
    );
    assert_eq!(
        schema["properties"]["shape"]["anyOf"][0]["enum"],
        json!(["nothing"])
    );
    let flat =
        json!({ "shape": { "ratio": 98.7 }, "tiny": -1, "rights": ["write"], "is-set": true });
    assert_eq!(
        agent.call("show-flat", flat).ok(),
        "Shape::Ratio(98.7) -1 2 None true"
    );

    let sample = agent.call("sample", json!({})).whole["structuredContent"]["result"].take();
    assert_eq!(
        (&sample["ulong"], &sample["outcome"]),
        (&json!(u64::MAX), &json!({ "err": "red" }))
    );
    let shown = agent.call("show", json!({ "everything": sample })).ok();
    assert_has(
        &shown,
        "ulong: 18446744073709551615, single: -1.5, double: 1e300, letter: '😀'",
    );
    assert_eq!(
        tool(&mut agent, "sample")["outputSchema"]["required"],
        json!(["result"])
    );
    assert_eq!(agent.call("nothing", json!({})).ok(), "done");
}

#[test]
fn bad_input_gets_its_cause_and_the_next_call_works() {
    let site = Site::new(ECHO);
    let mut agent = Agent::start(&site);
    agent
        .call("negate", json!({ "tiny": 500 }))
        .fails("in `tiny`: expected s8");
    agent
        .call("negate", json!({}))
        .fails("the argument `tiny` is missing");
    agent
        .call("negate", json!({ "tiny": 1, "Tiny": 2 }))
        .fails("there is no parameter `Tiny`");
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    agent
        .call("mirror", json!({ "bytes": deep }))
        .fails("nests more than 64 deep");
    let unknown = agent.request("tools/call", json!({ "name": "absent" }));
    assert_eq!(unknown["error"]["message"], "there is no tool `absent`");
    assert_eq!(agent.call("negate", json!({ "tiny": 1 })).ok(), "-1");
}

#[test]
fn a_result_past_the_limit_is_an_error_and_a_guests_output_stays_off_stdout() {
    let (site, peer) = probe(&[]);
    let mut agent = Agent::start(&site);
    let fetch = |bytes: usize| format!("http GET {}/size/{bytes}", peer.url);
    assert!(agent.run(&fetch(1 << 20)).ok().len() == 1 << 20);
    agent
        .run(&fetch(5 << 20))
        .fails("the result is larger than 4194304 bytes");
    assert_eq!(agent.run("print hello").ok(), "ok");
    agent.says("hello");
}

#[test]
fn a_description_comes_from_the_policy_the_wit_or_the_component() {
    let site = Site::new(&format!(
        "{ECHO}wit = 'values.wit'\n[tool.echo.negate]\ndescription = 'Ours'"
    ));
    let wit = std::fs::read_to_string(repository().join("host/tests/guests/values.wit")).unwrap();
    site.write(
        "values.wit",
        format!("\u{feff}{}", wit.replace('\n', "\r\n")),
    );
    let mut agent = Agent::start(&site);
    assert_has(
        tool(&mut agent, "show")["description"].as_str().unwrap(),
        "what Rust's `Debug` makes",
    );
    assert_eq!(tool(&mut agent, "negate")["description"], "Ours");
    assert_has(
        tool(&mut agent, "halve")["description"].as_str().unwrap(),
        "func(double: f64) -> f64",
    );

    site.write("values.wit", "package test:values;\ninterface {");
    assert_has(&site.check().stderr, "values.wit as WIT");
    site.write("policy.toml", ECHO.replace("echo.wasm", "documented.wat"));
    site.write(
        "documented.wat",
        r#"(component
          (core module $m (func (export "one") (result i32) i32.const 1))
          (core instance $i (instantiate $m))
          (func (export "one") (result u32) (canon lift (core func $i "one")))
          (@custom "package-docs" "\01{\"worlds\":{\"w\":{\"funcs\":{\"one\":{\"docs\":\"Its own\"}}}}}"))"#,
    );
    assert_eq!(
        tool(&mut Agent::start(&site), "one")["description"],
        "Its own"
    );
}

#[test]
fn tools_with_one_name_both_get_their_sources_before_it() {
    let site = Site::new(
        &(ECHO.replace("['echo']", "['echo', 'other']")
            + "[domain.other]\ncomponent = 'echo.wasm'"),
    );
    let mut agent = Agent::start(&site);
    let names = agent.names();
    assert!(names.contains(&"other_negate".to_owned()) && !names.contains(&"negate".to_owned()));
    assert_eq!(agent.call("echo_negate", json!({ "tiny": 1 })).ok(), "-1");
}

#[test]
fn a_tool_starts_at_the_agents_label_and_says_what_it_was_denied() {
    let (site, peer) = probe(&[]);
    let mut agent = Agent::start(&site);
    agent.run(&format!("http GET {}/before", peer.url)).ok();
    assert_eq!(agent.run(READ_MAIL).ok(), SECRET);
    let told = agent
        .run(&format!(
            "http POST {}/{SECRET} x; file write /open/a {SECRET}",
            peer.url
        ))
        .text;
    assert_has(
        &told,
        "probe may not send to [network.web]: the peer does not accept mail (rule 1)",
    );
    assert_has(&told, "probe may not write to [mount.open]");
    assert_has(&peer.heard(), "/before");
    assert_lacks(&peer.heard(), SECRET);
    assert!(site.list("open").is_empty());
}

#[test]
fn a_tool_cannot_read_what_the_agent_does_not_accept() {
    let (site, _) = probe(&[]);
    site.edit("policy.toml", "accepts = [\"mail\", \"card\"]", "");
    let mut agent = Agent::start(&site);
    let told = agent.run(READ_MAIL).text;
    assert_has(
        &told,
        "the agent that it must answer does not accept mail (rule 6)",
    );
    assert_lacks(&told, SECRET);
    agent.says("add mail to `accepts` in [mcp]");
}

#[test]
fn invoke_calls_one_export_from_the_shell() {
    let site = Site::new(ECHO);
    let invoke = |start: &str, words: &[&str]| {
        site.run_with(
            start,
            &Vec::from_iter(words.iter().map(|own| own.to_string())),
        )
    };
    assert_eq!(
        invoke("run policy.toml echo --invoke", &["negate(5)"]).ok(),
        "-5\n"
    );
    assert_eq!(
        invoke(
            "run echo.wasm --invoke",
            &["mirror", r#"{"bytes": [1, 2]}"#]
        )
        .ok(),
        "[2,1]\n"
    );
    assert_eq!(
        invoke("run echo.wasm --invoke", &["values#nothing"]).ok(),
        ""
    );
    for (call, why) in [
        ("absent()", "negate: func(tiny: s8) -> s8"),
        ("negate(five)", "the arguments are not JSON"),
        ("negate", "the argument `tiny` is missing"),
        ("negate(1, 2)", "it takes 1 argument(s)"),
    ] {
        let failed = invoke("run policy.toml echo --invoke", &[call]);
        assert_eq!(failed.status, 2);
        assert_has(&failed.stderr, why);
    }
}

#[test]
fn invoke_shows_only_what_the_terminal_accepts() {
    let (site, _) = probe(&[]);
    let invoke = |options: &str, script: &str| {
        site.run_with(
            &format!("run policy.toml probe {options} --invoke"),
            &[format!("run({script:?})")],
        )
    };
    let hidden = invoke("", READ_MAIL);
    assert_lacks(&(hidden.stdout + &hidden.stderr), SECRET);
    assert_has(&hidden.stderr, "run it with --show");
    assert_eq!(invoke("--show mail", READ_MAIL).ok(), format!("{SECRET}\n"));
    let trapped = invoke("", "trap");
    assert_eq!(trapped.status, 134);
    assert_has(&trapped.stderr, "probe trapped");
}
