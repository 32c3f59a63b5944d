//! Commands on the instance itself: its memory, its output, and its ways to misbehave.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::io::Write;

use plumbing::describe;
use wasip2::http::types::Fields;
use wasip2::io::poll::Pollable;
use wasip2::io::streams::InputStream;

use crate::bindings::wasi::{config0_2_0_draft as config_draft, config0_2_0_rc_1 as config};
use crate::{Outcome, number, unknown};

thread_local! {
    static COUNT: Cell<u32> = const { Cell::new(0) };
    static KEPT: RefCell<String> = const { RefCell::new(String::new()) };
    static POLLABLES: RefCell<Vec<Pollable>> = const { RefCell::new(Vec::new()) };
    static STDIN: InputStream = wasip2::cli::stdin::get_stdin();
    static MEMORY: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn run(words: &[&str]) -> Outcome {
    match *words {
        ["say", word] => return Ok(Some(word.to_owned())),
        ["count"] => {
            COUNT.set(COUNT.get() + 1);
            return Ok(Some(COUNT.get().to_string()));
        }
        ["kept"] => return Ok(Some(KEPT.with_borrow(String::clone))),
        ["recall"] => return Ok(Some(MEMORY.with_borrow(String::clone))),
        ["scan-for-reversed", word] => {
            return Ok(Some(is_in_memory_reversed(word.as_bytes()).to_string()));
        }
        ["env", name] => return std::env::var(name).map(Some).map_err(describe),
        ["env"] => {
            return Ok(Some(
                std::env::vars()
                    .map(|(name, _)| name)
                    .collect::<Vec<_>>()
                    .join(","),
            ));
        }
        ["config", key] => {
            return config::store::get(key)
                .map(|value| value.or(Some("none".into())))
                .map_err(describe);
        }
        ["config"] => {
            return config_draft::store::get_all()
                .map(|all| Some(describe(all)))
                .map_err(describe);
        }
        ["random"] => return Ok(Some(wasip2::random::random::get_random_u64().to_string())),
        ["clock"] => return Ok(Some(wasip2::clocks::monotonic_clock::now().to_string())),
        ["date"] => {
            return Ok(Some(
                wasip2::clocks::wall_clock::now().nanoseconds.to_string(),
            ));
        }
        ["stdin"] => {
            return std::io::read_to_string(std::io::stdin())
                .map(Some)
                .map_err(describe);
        }
        ["keep", word] => KEPT.set(word.to_owned()),
        ["remember", word] => MEMORY.set(word.to_owned()),
        ["print", word] => println!("{}", word.replace("\\n", "\n").replace("\\e", "\x1b")),
        ["eprint", word] => eprintln!("{word}"),
        ["print-partial", word] => write!(std::io::stdout(), "{word}")
            .and(std::io::stdout().flush())
            .map_err(describe)?,
        ["panic", word] => panic!("{word}"),
        ["trap"] => std::arch::wasm32::unreachable(),
        ["exit"] => std::process::exit(0),
        ["spin"] => loop {
            black_box(());
        },
        ["sleep", milliseconds] => {
            std::thread::sleep(std::time::Duration::from_millis(number(milliseconds)))
        }
        ["allocate", mebibytes] => {
            std::mem::forget(black_box(vec![1_u8; number::<usize>(mebibytes) << 20]))
        }
        ["hoard", count] => (0..number::<u32>(count)).for_each(|_| std::mem::forget(Fields::new())),
        ["hold-pollables", count] => {
            POLLABLES.with_borrow_mut(|held| {
                held.resize_with(number(count), || STDIN.with(InputStream::subscribe))
            });
            return Ok(Some(
                POLLABLES
                    .with_borrow(|held| held.iter().filter(|own| own.ready()).count())
                    .to_string(),
            ));
        }
        ["open-buckets", count] => {
            (0..number::<u32>(count))
                .for_each(|n| drop(plumbing::keyvalue::store::open(&format!("{n:0500}"))));
        }
        _ => unknown(words),
    }
    Ok(None)
}

/// The needle is given backwards, so that asking does not put it in memory.
fn is_in_memory_reversed(needle: &[u8]) -> bool {
    let end = std::arch::wasm32::memory_size(0) * 65536 - needle.len();
    // SAFETY: every address below the memory's size can be read.
    let byte = |address: usize| unsafe {
        std::ptr::with_exposed_provenance::<u8>(address).read_volatile()
    };
    (1..end).any(|start| {
        needle
            .iter()
            .rev()
            .enumerate()
            .all(|(offset, wanted)| byte(start + offset) == *wanted)
    })
}
