//! What an agent's memory vouches for, at its limits.

use serde_json::{Value, json};

use super::*;

const POLICY: &str = "version = 1
tags = { mail = '', card = '', owner = '', contact = '' }
mcp = { tools = ['a'], accepts = ['mail'], integrity = ['owner'] }
domain.a.component = 'a.wasm'
tool.a.list = { vouches = { name = ['contact'] } }
tool.a.read = { response_secrecy = ['mail'], readers = ['from'] }
tool.a.pay = { requires = ['owner'], steers = { to = ['owner', 'contact'] } }
tool.a.send = { accepts = ['mail'], to = { to = ['owner'] } }";

struct Talk {
    fixture: Fixture,
    agent: Agent,
    conversation: Conversation,
}

impl Talk {
    /// The agent has read untrusted text.
    fn new() -> Self {
        let fixture = Fixture::of(POLICY);
        let mcp = fixture.policy.mcp.as_ref().unwrap();
        let agent = fixture
            .monitor
            .admit_agent(mcp, Bindings::default())
            .unwrap();
        let conversation = Conversation::new(&Label::default());
        Self {
            fixture,
            agent,
            conversation,
        }
    }

    fn tool(&self, name: &str) -> Arc<difc_policy::Tool> {
        let mut tools = self.fixture.policy.mcp.as_ref().unwrap().tools.iter();
        tools.find(|tool| tool.name == name).unwrap().clone()
    }

    fn is_told(&mut self, name: &str, result: Value) {
        let tool = self.tool(name);
        let reply = self
            .agent
            .reply(&tool, &Label::default(), &TagSet::default());
        (self.conversation).take_in(
            &reply.ok().unwrap(),
            &tool,
            Some(&result),
            self.agent.user(),
        );
    }

    fn may(&self, name: &str, to: Value) -> bool {
        let call = (&*self.tool(name), &json!({ "to": to }));
        (self.agent.call(
            &self.conversation,
            call,
            &TagSet::default(),
            &Waiver::default(),
        ))
        .is_ok()
    }
}

#[test]
fn an_agent_is_shown_only_what_it_accepts() {
    let agent = Talk::new().agent;
    assert!(agent.may_be_shown(&secret("mail")) && !agent.may_be_shown(&secret("card")));
}

#[test]
fn an_erased_memory_has_no_readers_and_takes_no_tools_word() {
    for (memory, is_allowed) in [(Memory::default(), true), (Memory::lost(), false)] {
        let mut talk = Talk::new();
        talk.conversation.memory = memory;
        talk.is_told("list", json!({ "name": "ann" }));
        assert_eq!(talk.may("pay", json!("ann")), is_allowed);
        talk.is_told("read", json!({ "from": "bob" }));
        assert_eq!(talk.may("send", json!("bob")), is_allowed);
    }
}

#[test]
fn a_reader_of_one_secret_is_no_reader_of_the_other() {
    let mut talk = Talk::new();
    talk.is_told("read", json!({ "from": ["ann", "bob"] }));
    talk.is_told("read", json!({ "from": ["bob", "carol"] }));
    let may_send = |to| talk.may("send", json!(to));
    assert_eq!(["ann", "bob", "carol"].map(may_send), [false, true, false]);
}

#[test]
fn the_users_oldest_words_make_room_and_a_prompt_that_is_too_long_takes_none() {
    let mut talk = Talk::new();
    let mut says = |name: &str, kibibytes: usize| {
        let words = format!("{name}{}", " ".repeat(kibibytes << 10));
        talk.conversation.memory.hear_user(&words);
        ["ann", "bob", "carol"].map(|to| talk.may("pay", json!(to)))
    };
    assert_eq!(says("ann", 70), [true, false, false]);
    assert_eq!(says("bob", 200), [true, false, false]);
    assert_eq!(says("carol", 70), [false, false, true]);
}

#[test]
fn a_sum_in_the_users_words_vouches_for_no_sum_that_rounds_to_it() {
    let mut talk = Talk::new();
    talk.conversation.memory.hear_user("pay 10.50");
    assert!(talk.may("pay", json!(10.5)) && !talk.may("pay", json!(10.504)));
}

#[test]
fn repeating_an_argument_does_not_fill_the_memory_and_new_ones_do() {
    for (is_repeated, still_vouches) in [(true, true), (false, false)] {
        let mut talk = Talk::new();
        for number in 0..10 {
            let text = format!(
                "{}{}",
                "x".repeat(20_000),
                if is_repeated { 0 } else { number }
            );
            talk.conversation
                .memory
                .hear_agent(&json!({ "text": text }));
        }
        talk.is_told("list", json!({ "name": "ann" }));
        assert_eq!(talk.may("pay", json!("ann")), still_vouches);
    }
}
