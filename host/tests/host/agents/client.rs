//! An MCP client over stdio that sends exactly what it is told.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

pub const NEWEST: &str = "2026-07-28";
pub const OLDER: &str = "2025-06-18";

pub struct Agent {
    child: Child,
    stdout: BufReader<ChildStdout>,
    terminal: Arc<Mutex<String>>,
    version: &'static str,
    next_id: u64,
    /// The result of each elicitation. With none, the client cannot ask.
    answer: Option<Value>,
    /// The user's words, for the next call.
    pub words: Option<String>,
    pub questions: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Told {
    pub text: String,
    pub is_error: bool,
    pub whole: Value,
}

pub fn allow() -> Value {
    json!({ "action": "accept", "content": { "allow": true } })
}

impl Agent {
    /// Its client cannot ask the user.
    pub fn start(site: &Site) -> Self {
        Self::with(site, "", NEWEST, None)
    }

    pub fn with(site: &Site, options: &str, version: &'static str, answer: Option<Value>) -> Self {
        let mut child = site.start(&format!("mcp policy.toml {options}"));
        let terminal = Arc::<Mutex<String>>::default();
        collect(child.stderr.take().unwrap(), terminal.clone());
        let mut agent = Self {
            stdout: BufReader::new(child.stdout.take().unwrap()),
            next_id: 0,
            words: None,
            questions: Vec::new(),
            child,
            terminal,
            version,
            answer,
        };
        if version != NEWEST {
            let client = json!({ "name": "test", "version": "1" });
            let hello = json!({ "protocolVersion": version, "capabilities": agent.capabilities(), "clientInfo": client });
            assert_eq!(
                agent.request("initialize", hello)["result"]["protocolVersion"],
                version
            );
            agent.send_line(
                &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string(),
            );
        }
        agent
    }

    pub fn answer_with(&mut self, answer: Value) {
        self.answer = Some(answer);
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn names(&mut self) -> Vec<String> {
        self.tools()
            .iter()
            .map(|own| own["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Has the probe run `script`.
    pub fn run(&mut self, script: &str) -> Told {
        self.call("run", json!({ "script": script }))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Told {
        let mut call = json!({ "name": tool, "arguments": arguments });
        loop {
            let response = self.request("tools/call", call.clone());
            let result = &response["result"];
            if result["resultType"] != "input_required" {
                return Told::of(response);
            }
            call["inputResponses"] =
                json!({ "question": self.ask(&result["inputRequests"]["question"]) });
            call["requestState"] = result["requestState"].clone();
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.response()
    }

    /// Returns the request's id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.version == NEWEST {
            params["_meta"] = meta(self.capabilities());
        }
        if let Some(words) = self.words.take() {
            params["_meta"]["difc-host/words"] = words.into();
        }
        self.next_id += 1;
        self.send_line(
            &json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params })
                .to_string(),
        );
        self.next_id
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// The next response, once each question before it is answered.
    pub fn response(&mut self) -> Value {
        loop {
            let mut line = String::new();
            self.stdout.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line)
                .unwrap_or_else(|_| panic!("`{line}`\n{}", self.terminal()));
            if message["method"].is_null() {
                return message;
            }
            assert_eq!(message["method"], "elicitation/create");
            let answer =
                json!({ "jsonrpc": "2.0", "id": message["id"], "result": self.ask(&message) });
            self.send_line(&answer.to_string());
        }
    }

    pub fn terminal(&self) -> String {
        self.terminal.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        eventually(text, || self.terminal().contains(text));
    }

    /// Closes stdin, as a client does, so that the audit log is complete.
    pub fn stop(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success(), "{}", self.terminal());
    }

    fn capabilities(&self) -> Value {
        self.answer
            .as_ref()
            .map_or(json!({}), |_| json!({ "elicitation": {} }))
    }

    fn ask(&mut self, request: &Value) -> Value {
        self.questions
            .push(request["params"]["message"].as_str().unwrap().to_owned());
        self.answer.clone().unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Told {
    pub fn of(mut response: Value) -> Self {
        let whole = response["result"].take();
        let content = whole["content"]
            .as_array()
            .unwrap_or_else(|| panic!("{response} {whole}"));
        let texts: Vec<_> = content
            .iter()
            .filter_map(|own| own["text"].as_str())
            .collect();
        Self {
            text: texts.join("\n"),
            is_error: whole["isError"] == true,
            whole,
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.is_error, "{}", self.text);
        self.text
    }

    #[track_caller]
    pub fn fails(self, why: &str) -> String {
        assert!(self.is_error, "{}", self.text);
        assert_has(&self.text, why);
        self.text
    }
}

/// What each request of the newest revision carries.
pub fn meta(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": NEWEST,
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}
