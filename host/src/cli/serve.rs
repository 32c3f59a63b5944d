//! `difc-host serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::SystemTime;

use difc_audit::terminal::say_now;
use difc_policy::Settings;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::build::Build;
use super::reload::{self, Reloader};
use crate::{Error, Host, Server};

/// Ready connections take each step of a request together, and a poll for I/O in the midst of them
/// mixes the steps. A worker also polls whenever it runs out of tasks, and a guest that computes
/// leaves the queue after its time slice.
const TASKS_BETWEEN_POLLS: u32 = 1024;

const EXAMPLES: &str = "\
Examples:
  difc-host serve app.wasm                         Publicly, with no files and no network
  difc-host serve policy.toml --build --watch      Rebuild and reload as you edit
  difc-host serve policy.toml --addr 0.0.0.0:8000  To other machines too";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A policy file, or a wasi:http component to serve publicly
    #[arg(value_name = "POLICY|APP.wasm")]
    policy: PathBuf,
    /// Where to listen instead of the policy's `addr`; port 0 picks a free one
    #[arg(long, value_parser = Settings::parse_addr)]
    addr: Option<SocketAddr>,
    /// First run each domain's `build` command
    #[arg(long)]
    build: bool,
    /// Reload when the policy, a component or a certificate changes; with --build, when a source does
    #[arg(long)]
    watch: bool,
}

struct StopSignals([Signal; 2]);

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let cannot_start = |cause| Error::failed(format!("cannot start: {cause}"));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .event_interval(TASKS_BETWEEN_POLLS)
        .enable_all()
        .build()
        .map_err(cannot_start)?;
    // An unhandled SIGHUP ends the process, so listen first. One sent during start-up waits.
    let hangups = runtime.block_on(async { signal(SignalKind::hangup()) });
    let hangups = hangups.map_err(cannot_start)?;
    let build_start = arguments.build.then(SystemTime::now);
    let build = Build::new(arguments.build, arguments.watch);
    let policy = reload::prepare(&arguments.policy, build)?;
    super::allow_many_files();
    let outcome = runtime.block_on(async {
        // Past a limit on file size, a write should fail as on a full disk, not end the process.
        let too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        let _ignored = signal(too_large).map_err(cannot_start)?;
        let scheme = if policy.settings.tls.is_some() {
            "https"
        } else {
            "http"
        };
        let ports = difc_http::Ports::take(&policy, arguments.addr)?;
        let host = Host::builder(policy).start_each_domain_alone().await?;
        let server = Server::on(host.clone(), ports)?;
        let mut signals = StopSignals::listen().map_err(cannot_start)?;
        let reloader = Reloader::new(
            host.clone(),
            arguments.policy.clone(),
            build_start,
            arguments.watch,
        );
        tokio::spawn(reloader.run(hangups));
        server
            .admin_addr()
            .into_iter()
            .for_each(|admin| say_now(&format!("Serving health and metrics on http://{admin}/")));
        say_now(&format!(
            "Serving HTTP on {scheme}://{}/",
            server.local_addr()
        ));
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let stopping = host.clone();
        let second_signal = async {
            signals.next().await;
            stopping.close_backlog();
            drop(stop);
            signals.next().await;
        };
        // The server runs on a worker, so that a new connection does not have to wake another thread.
        let serving = tokio::spawn(async move {
            server.run(async { drop(stopped.await) }).await;
            // A request that waited for its turn may still be running.
            host.shut_down().await;
        });
        tokio::select! {
            served = serving => served.map_err(Error::failed),
            () = second_signal => Err(Error::failed("stopped before all requests had finished")),
        }
    });
    // A thread may be stuck in a file system that does not answer.
    runtime.shutdown_background();
    outcome
}

impl StopSignals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
