//! Runs the script in the `x-script` header and answers with one line for each command.
//!
//! Commands are separated by `;` and their words by spaces. `$` stands for what was last read.
//! A failed command's line starts with `!`. `set x` makes `<x>` stand for what was last read.
//! A script in `[brackets]` is one word, in which `^` stands for the outer script's `$`.
#![cfg(target_arch = "wasm32")]

#[cfg(feature = "aware")]
mod aware;
mod buckets;
mod calls;
mod files;
mod peers;
mod process;
#[cfg(not(feature = "tasks"))]
mod reply;
mod sockets;
#[cfg(feature = "tasks")]
mod tasks;
mod words;

use plumbing::Result;
#[cfg(not(feature = "tasks"))]
use reply::Reply;
#[cfg(feature = "tasks")]
use tasks::Reply;

mod bindings {
    wit_bindgen::generate!({
        path: [
            "../../../wit/deps/keyvalue-draft.wit",
            "../../../wit/deps/config-draft.wit",
            "../../../wit/deps/config-rc.1.wit",
        ],
        inline: "package test:probe; world probe {
            include wasi:keyvalue/imports@0.2.0-draft;
            import wasi:config/store@0.2.0-draft;
            import wasi:config/store@0.2.0-rc.1;
        }",
        world: "test:probe/probe",
        generate_all,
    });
}

/// What a command gives: something that it read, or nothing.
type Outcome = Result<Option<String>>;

struct Probe;

/// For a script with no request.
fn run_nested(script: &str) -> String {
    run_script(script, None).join("|")
}

fn run_script(script: &str, mut reply: Option<&mut Reply>) -> Vec<String> {
    let (mut last, mut lines) = (String::new(), Vec::new());
    for command in words::commands(script) {
        let words: Vec<_> = command
            .iter()
            .map(|word| words::expand(word, &last))
            .collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        lines.push(match run(&words, &last, reply.as_deref_mut()) {
            Ok(Some(read)) => {
                last.clone_from(&read);
                read
            }
            Ok(None) => "ok".to_owned(),
            Err(error) => format!("!{error}"),
        });
    }
    lines
}

fn run(words: &[&str], last: &str, reply: Option<&mut Reply>) -> Outcome {
    match words {
        ["if", wanted, rest @ ..] if last.contains(wanted) => run(rest, last, reply),
        ["if", ..] => Ok(None),
        ["set", name] => words::set(name, last),
        ["do", script] => Ok(Some(run_nested(script))),
        ["ignore", rest @ ..] => run(rest, last, reply).and(Ok(None)).or(Ok(None)),
        ["repeat", times, script] => Ok((0..number::<u64>(times))
            .map(|_| run_nested(script))
            .reduce(|_, last| last)),
        ["file", rest @ ..] => files::run(rest),
        ["tcp", rest @ ..] => sockets::tcp(rest),
        ["udp", rest @ ..] => sockets::udp(rest),
        ["look-up", name] => sockets::look_up(name),
        ["kv", rest @ ..] => buckets::run(rest),
        ["kv1", rest @ ..] => buckets::run_first_draft(rest),
        ["http", rest @ ..] => peers::run(rest),
        ["call" | "ask" | "visit" | "visit-as" | "visit-later", ..] => calls::run(words),
        #[cfg(feature = "aware")]
        ["difc", rest @ ..] => aware::run(rest),
        ["reply", rest @ ..] => reply.ok_or("no request")?.run(rest),
        [
            "body" | "body-leaking" | "header" | "headers" | "path" | "stash-body" | "read-stash",
            ..,
        ] => reply.ok_or("no request")?.read(words),
        _ => process::run(words),
    }
}

fn text(bytes: impl AsRef<[u8]>) -> Option<String> {
    Some(String::from_utf8_lossy(bytes.as_ref()).into_owned())
}

fn number<N: std::str::FromStr>(word: &str) -> N {
    word.parse()
        .unwrap_or_else(|_| panic!("`{word}` is not a number"))
}

fn unknown(words: &[&str]) -> ! {
    panic!("unknown command {words:?}")
}
