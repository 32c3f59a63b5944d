//! The `difc-host` command: one module for each subcommand, which parses arguments and prints.

mod acting;
mod agent;
mod audit;
mod build;
mod check;
mod data;
mod flow_report;
mod init;
mod invoke;
mod logs;
mod mcp;
mod new;
mod owner;
mod reload;
mod run;
mod serve;
mod templates;
mod user;

use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use difc_audit::terminal::say_now;
use difc_policy::json_schema;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Error, ErrorKind, Policy};

const EXAMPLES: &str = "\
Examples:
  difc-host new my-app --lang python      Start a project
  difc-host init spin.toml                Write a policy for a Spin app
  difc-host serve app.wasm                Serve a component, with no files and no network
  difc-host check policy.toml             See where each tag can go
  difc-host serve policy.toml --watch     Serve a policy, and reload it when it changes
  difc-host audit policy.toml             See what was refused, and why";

type Var = (Arc<str>, Arc<str>);

/// Runs WebAssembly components so that what they read reaches only those whom a policy names.
#[derive(Parser)]
#[command(name = "difc-host", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a policy's routes, or one component with no policy
    Serve(serve::Arguments),
    /// Run a command of a policy, or one program with no policy
    Run(run::Arguments),
    /// Offer a policy's tools to an agent, over stdio
    Mcp(mcp::Arguments),
    /// Write a project that builds and serves
    New(new::Arguments),
    /// Write a policy that keeps users apart, for a Spin app or a component, or that guards MCP servers
    Init(init::Arguments),
    /// Validate a policy, show where each tag can go, and test its assertions
    Check(check::Arguments),
    /// Explain what the audit log holds
    Audit(audit::Arguments),
    /// Print what guests have written to stdout and stderr
    Logs(logs::Arguments),
    /// List, export, import or erase what is stored, by tag
    #[command(subcommand)]
    Data(data::Command),
    /// Manage accounts, their groups and their API tokens
    #[command(subcommand)]
    User(user::Command),
    /// Make, share and delete documents, and give consent, as one user
    Owner(owner::Arguments),
    /// Show or reset an agent's label, and manage its token
    #[command(subcommand)]
    Agent(agent::Command),
    /// Print a JSON Schema of the policy file, for editors
    #[command(after_help = "\
Example:
  difc-host schema > policy.schema.json
  Then make `#:schema ./policy.schema.json` the policy's first line.")]
    Schema,
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(difc-host completions bash)")]
    Completions {
        /// The shell that will run it
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == difc_runtime::COMPILER_COMMAND)
    {
        return difc_runtime::serve_as_compiler().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let outcome = match Arguments::parse().command {
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Run(arguments) => return run::run(&arguments),
        Command::Mcp(arguments) => mcp::run(&arguments),
        Command::Agent(command) => agent::run(&command),
        Command::New(arguments) => new::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
        Command::Logs(arguments) => logs::run(&arguments),
        Command::Data(command) => data::run(&command),
        Command::User(command) => user::run(&command),
        Command::Owner(arguments) => owner::run(arguments),
        Command::Schema => print(&json_schema()),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.map_or_else(|error| report(&error, 1), |()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "difc-host", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// Prints `error`. `failed` is the exit status if neither the input nor an assertion is at fault.
fn report(error: &Error, failed: u8) -> ExitCode {
    say_now(&error.to_string());
    ExitCode::from(match error.kind() {
        ErrorKind::Invalid => 2,
        ErrorKind::Assertion => 1,
        _ => failed,
    })
}

/// Loads a policy, or makes one for a bare component.
fn load(path: &Path) -> Result<Policy, Error> {
    match is_wasm(path) {
        true => Policy::for_component(path),
        false => Policy::load(path),
    }
}

fn is_wasm(path: &Path) -> bool {
    let is_named_so = |wanted: &str| {
        path.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(wanted))
    };
    let mut magic = [0; 4];
    // A pipe could not be read again.
    let peeked = path
        .is_file()
        .then(|| std::fs::File::open(path)?.read_exact(&mut magic));
    is_named_so("wasm") || is_named_so("wat") || (peeked.is_some() && magic == *b"\0asm")
}

fn warn(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| say_now(&format!("{warning}\n")));
}

/// A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<(), Error> {
    print_unless_closed(text).map(drop)
}

/// Returns whether the reader is still there.
fn print_unless_closed(text: &str) -> Result<bool, Error> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::failed(format!("cannot write to stdout: {cause}"))),
    }
}

/// The values of `--var K=V`.
fn vars(given: &[String]) -> Result<Vec<Var>, Error> {
    let var = |text: &String| match text.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Err(Error::invalid(format!(
            "`--var {text}` has no value; write `--var {text}=VALUE`"
        ))),
    };
    given.iter().map(var).collect()
}

/// Runs `work` to its end, and waits for no thread that it has left behind.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Runtime::new();
    let runtime = runtime.map_err(|cause| Error::failed(format!("cannot start: {cause}")))?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

/// The usual soft limit of 1,024 is less than one guest's handles.
fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
}
