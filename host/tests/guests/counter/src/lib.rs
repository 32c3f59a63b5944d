//! The guest that `counter.wit` describes, in Rust. It alone also takes several verbs joined by
//! `+`, exports `setup`, and knows `peek` (looks into its last mount), `fill/KIB`, `sum` and `trap`.
#![cfg(target_arch = "wasm32")]

use std::cell::RefCell;

use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::types::{Fields, IncomingRequest, ResponseOutparam};
use wasip2::io::streams::OutputStream;

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "package test:counter; world counter { import difc:host/checkpoint@0.1.0; export setup: func(); }",
    world: "test:counter/counter",
    generate_all,
});

#[derive(Default)]
struct State {
    count: u32,
    words: Vec<String>,
    log: Option<(OutputStream, Descriptor)>,
    kept: Vec<Fields>,
    filling: Vec<u8>,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

struct Counter;

wasip2::http::proxy::export!(Counter);
export!(Counter);

impl Guest for Counter {
    fn setup() {
        STATE.with_borrow_mut(|state| state.count += 100);
    }
}

impl wasip2::exports::http::incoming_handler::Guest for Counter {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let path = request.path_with_query().unwrap();
        drop(request);
        let answer = |step: &str| {
            let (verb, word) = step.split_once('/').unwrap_or((step, ""));
            STATE.with_borrow_mut(|state| state.answer(verb, word))
        };
        let answers: Vec<_> = path[1..].split('+').map(answer).collect();
        let text = answers.join(" ");
        plumbing::respond(out, 200, &text).unwrap();
    }
}

impl State {
    fn answer(&mut self, verb: &str, word: &str) -> String {
        match verb {
            "count" => {
                self.count += 1;
                return self.count.to_string();
            }
            "push" => {
                self.words.push(word.to_owned());
                return self.words.join(",");
            }
            "churn" => return self.churn(word.parse().unwrap()),
            "random" => return wasip2::random::random::get_random_u64().to_string(),
            "draw" => self
                .words
                .push(wasip2::random::random::get_random_u64().to_string()),
            "insecure" => return wasip2::random::insecure::get_insecure_random_u64().to_string(),
            "seed" => return wasip2::random::insecure_seed::insecure_seed().0.to_string(),
            "page" => return "x".repeat(10_240),
            "hold" => {
                let (home, _) = wasip2::filesystem::preopens::get_directories().remove(0);
                let file = home
                    .open_at(
                        PathFlags::empty(),
                        "log",
                        OpenFlags::CREATE,
                        DescriptorFlags::WRITE,
                    )
                    .unwrap();
                self.log = Some((file.append_via_stream().unwrap(), file));
            }
            "append" => self
                .log
                .as_ref()
                .unwrap()
                .0
                .blocking_write_and_flush(word.as_bytes())
                .unwrap(),
            "peek" => {
                let (last, _) = wasip2::filesystem::preopens::get_directories()
                    .pop()
                    .unwrap();
                if last.stat().is_err() {
                    return "refused".to_owned();
                }
            }
            "fill" => {
                let length = word.parse::<usize>().unwrap() << 10;
                self.filling = (0..length).map(|at| (at % 251) as u8).collect();
            }
            "sum" => {
                return self
                    .filling
                    .iter()
                    .map(|byte| u64::from(*byte))
                    .sum::<u64>()
                    .to_string();
            }
            "trap" => std::arch::wasm32::unreachable(),
            "print" => println!("{word}"),
            "checkpoint" if difc::host::checkpoint::request().is_ok() => {}
            _ => return "refused".to_owned(),
        }
        "ok".to_owned()
    }

    fn churn(&mut self, count: usize) -> String {
        let opened: Vec<_> = (0..count).map(|_| Fields::new()).collect();
        let numbers: Vec<_> = opened
            .iter()
            .map(|fields| fields.handle().to_string())
            .collect();
        self.kept = opened.into_iter().step_by(3).collect();
        numbers.join(",")
    }
}
