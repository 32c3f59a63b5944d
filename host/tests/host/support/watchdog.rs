//! Ends the run when a test hangs, and names that test. The test runner would wait for ever.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(600);

thread_local! {
    /// It is dropped as the test's thread ends.
    static WATCH: Option<Sender<()>> = start();
}

/// The time counts from a test's first call.
pub(super) fn watch_this_test() {
    WATCH.with(|_| ());
}

fn start() -> Option<Sender<()>> {
    let thread = std::thread::current();
    let test = thread.name().filter(|name| name.contains("::"))?.to_owned();
    // A long run of pairs takes as long as it is asked to.
    std::env::var_os("DIFC_PAIRS").is_none().then_some(())?;
    let (running, ended) = channel();
    std::thread::spawn(move || {
        if ended.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured with the test's output, and never shown.
            let _ = writeln!(std::io::stderr(), "\n{test} has hung for {LIMIT:?}");
            std::process::exit(101);
        }
    });
    Some(running)
}
