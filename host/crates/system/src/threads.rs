//! The threads that the host starts itself, outside Tokio's pools.

use difc_error::Error;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let thread = std::thread::Builder::new().name(format!("difc-{name}"));
    match thread.spawn(work) {
        Ok(_detached) => Ok(()),
        Err(cause) => Err(Error::failed(format!("cannot start a thread: {cause}"))),
    }
}

/// Waits for `work` in a task that cannot await, and lets the runtime's other tasks go on where it
/// can. None if no thread could be started for it.
pub fn block<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    // Tokio refuses a blocking call on a thread that drives tasks.
    let on_own_thread = || {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, work);
            thread.ok()?.join().ok()
        })
    };
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(on_own_thread),
        _ => on_own_thread(),
    }
}

/// Runs the loading of a policy or of components, on a thread that then ends.
///
/// Loading frees megabytes, which an allocator keeps for the thread that freed them. Tokio's
/// blocking threads take turns and never end under load, so each would come to hold that much.
pub async fn load<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let (runtime, (finish, finished)) = (Handle::current(), oneshot::channel());
    spawn("load", move || {
        let _entered = runtime.enter();
        let _ = finish.send(work());
    })?;
    finished
        .await
        .map_err(|_| Error::failed("the thread that loads the policy panicked"))
}
