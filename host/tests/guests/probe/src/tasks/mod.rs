//! The probe on WASI 0.3. A command that is not here runs on 0.2, in the same component.
//!
//! `start [script]` runs a script until it first waits. `join` runs the last such script to its end,
//! and `cancel` drops it. `after [script]` runs one in a task that outlives the reply.

mod files;
mod peers;
mod relay;
mod reply;
mod sockets;
mod stores;

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use plumbing::{Result, describe};
use wasip3::wit_bindgen::{StreamReader, StreamWriter};
use wasip3::{cli, clocks, wit_stream};

pub use reply::Reply;

use crate::{Outcome, number, text, words};

type Pending<T> = Pin<Box<dyn Future<Output = T>>>;

thread_local!(static STARTED: RefCell<Vec<Pending<String>>> = const { RefCell::new(Vec::new()) });

#[cfg(not(feature = "aware"))]
mod command {
    use crate::Probe;

    wasip3::cli::command::export!(Probe);

    impl wasip3::exports::cli::run::Guest for Probe {
        async fn run() -> Result<(), ()> {
            let script = wasip3::cli::environment::get_arguments().into_iter().nth(1);
            let script = script.or(std::env::var("SCRIPT").ok()).ok_or(())?;
            let lines = super::run_nested(script).await;
            super::print(&lines).await.map(drop).map_err(drop)
        }
    }
}

fn run_nested(script: String) -> Pending<String> {
    Box::pin(async move { run_script(&script, None).await.join("|") })
}

async fn run_script(script: &str, mut reply: Option<&mut Reply>) -> Vec<String> {
    let (mut last, mut lines) = (String::new(), Vec::new());
    for command in words::commands(script) {
        let expanded: Vec<_> = (command.iter().map(|word| words::expand(word, &last))).collect();
        let words: Vec<_> = expanded.iter().map(String::as_str).collect();
        let outcome = run(&words, &last, reply.as_deref_mut()).await;
        outcome
            .iter()
            .flatten()
            .for_each(|read| last.clone_from(read));
        lines.push(outcome.map_or_else(
            |error| format!("!{error}"),
            |read| read.unwrap_or("ok".into()),
        ));
    }
    lines
}

async fn run(words: &[&str], last: &str, reply: Option<&mut Reply>) -> Outcome {
    match *words {
        ["if", wanted, ref rest @ ..] if last.contains(wanted) => {
            Box::pin(run(rest, last, reply)).await
        }
        ["ignore", ref rest @ ..] => Box::pin(run(rest, last, reply))
            .await
            .and(Ok(None))
            .or(Ok(None)),
        ["do", script] => Ok(Some(run_nested(script.into()).await)),
        ["start", script] => {
            let started = begin(run_nested(script.into())).await;
            STARTED.with_borrow_mut(|all| all.push(started));
            Ok(None)
        }
        ["join"] => Ok(Some(
            STARTED
                .with_borrow_mut(Vec::pop)
                .ok_or("nothing started")?
                .await,
        )),
        ["cancel"] => Ok(STARTED.with_borrow_mut(Vec::pop).and(None)),
        ["after", script] => {
            let script = run_nested(script.into());
            wasip3::spawn(async { drop(script.await) });
            Ok(None)
        }
        ["sleep", milliseconds] => {
            clocks::monotonic_clock::wait_for(number::<u64>(milliseconds) * 1_000_000).await;
            Ok(None)
        }
        ["await", path] => {
            while std::fs::metadata(path).is_err() {
                clocks::monotonic_clock::wait_for(5_000_000).await;
            }
            Ok(None)
        }
        ["print", word] => print(word).await,
        ["stdin"] => {
            let (data, outcome) = cli::stdin::read_via_stream();
            let read = data.collect().await;
            outcome.await.map(|()| text(read)).map_err(describe)
        }
        ["random"] => Ok(Some(wasip3::random::random::get_random_u64().to_string())),
        ["seed"] => Ok(Some(format!(
            "{:?}",
            wasip3::random::insecure_seed::get_insecure_seed()
        ))),
        ["is-past", time] => {
            let mut wait = Box::pin(clocks::monotonic_clock::wait_until(number(time)));
            let first = poll_fn(|context| Poll::Ready(wait.as_mut().poll(context))).await;
            Ok(Some(first.is_ready().to_string()))
        }
        ["clock"] => Ok(Some(clocks::monotonic_clock::now().to_string())),
        ["date"] => Ok(Some(clocks::system_clock::now().nanoseconds.to_string())),
        ["file", ref rest @ ..] => files::run(rest).await,
        ["store", ref rest @ ..] => stores::run(rest).await,
        ["http" | "visit" | "visit-later", ..] => peers::run(words).await,
        ["tcp" | "udp" | "look-up", ..] => sockets::run(words).await,
        #[cfg(feature = "caller")]
        ["relay", ref rest @ ..] => relay::run(rest).await,
        ["body" | "reply", ..] => reply.ok_or("no request")?.run_async(words).await,
        _ => crate::run(words, last, reply),
    }
}

/// Polls `work` once, so that it has made its first call.
async fn begin<T: 'static>(work: impl Future<Output = T> + 'static) -> Pending<T> {
    let mut work: Pending<T> = Box::pin(work);
    match poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        Poll::Ready(output) => Box::pin(async { output }),
        Poll::Pending => work,
    }
}

async fn print(line: &str) -> Outcome {
    let (mut writer, reader) = wit_stream::new();
    let outcome = cli::stdout::write_via_stream(reader);
    write(&mut writer, format!("{line}\n")).await?;
    drop(writer);
    outcome.await.map(|()| None).map_err(describe)
}

async fn write(stream: &mut StreamWriter<u8>, bytes: impl Into<Vec<u8>>) -> Outcome {
    let left = stream.write_all(bytes.into()).await;
    left.is_empty().then_some(None).ok_or("closed".into())
}

/// None at the end of the stream.
async fn read_chunk(stream: &mut StreamReader<u8>) -> Option<Vec<u8>> {
    let (_, chunk) = stream.read(Vec::with_capacity(1 << 16)).await;
    (!chunk.is_empty()).then_some(chunk)
}

/// The name of an error, as 0.2's bindings spell it.
fn name(error: impl std::fmt::Debug) -> String {
    let debug = describe(error);
    let words = debug.rsplit("::").next().unwrap_or_default().chars();
    let dashed = words.flat_map(|c| {
        c.is_uppercase()
            .then_some('-')
            .into_iter()
            .chain(c.to_lowercase())
    });
    dashed.skip(1).collect()
}

/// Takes what a thread-local holds, for the length of an await.
fn take<T>(place: &'static std::thread::LocalKey<RefCell<Option<T>>>) -> Result<T> {
    place.take().ok_or("nothing is open".into())
}
