//! Tells whoever waits at the terminal that a long compile is under way.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use difc_audit::terminal::Terminal;

/// A shorter wait needs no explanation.
const FIRST_AFTER: Duration = Duration::from_millis(500);
const THEN_EVERY: Duration = Duration::from_secs(5);

/// Runs `compile`. Also returns whether that took long enough to be announced.
pub(super) fn showing<T>(
    terminal: &Terminal,
    name: &str,
    compile: impl FnOnce() -> T,
) -> (T, bool) {
    let (started, (done, ended)) = (Instant::now(), mpsc::channel::<()>());
    let announce = move || {
        let goes_on = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        let is_long = goes_on(FIRST_AFTER);
        if is_long {
            terminal.say(&format!("Compiling {name}..."));
        }
        while goes_on(THEN_EVERY) {
            let seconds = started.elapsed().as_secs();
            terminal.say(&format!("Still compiling {name}, after {seconds} s"));
        }
        is_long
    };
    std::thread::scope(|scope| {
        let announcer = std::thread::Builder::new().spawn_scoped(scope, announce);
        let compiled = compile();
        drop(done);
        let was_announced = announcer.is_ok_and(|own| own.join().unwrap_or(false));
        (compiled, was_announced)
    })
}
