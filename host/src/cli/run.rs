//! `difc-host run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use difc_runtime::CommandExit;

use crate::{Error, Host, Policy};

const HOST_FAILED: u8 = 125;
const HIDDEN: u8 = 126;
/// The status of a process that aborts.
const STOPPED: u8 = 134;

const EXAMPLES: &str = "\
Examples:
  difc-host run tool.wasm --mount . -- notes.txt   With this folder, and no labels
  difc-host run policy.toml report --show payroll  A domain, with its secret output shown
  difc-host run policy.toml math --invoke 'add(1, 2)'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(
    override_usage = "difc-host run POLICY DOMAIN [--var K=V] [--show TAG] [--build] [--invoke CALL] [-- ARGS]...
       difc-host run APP.wasm [--mount HOST::GUEST] [--env K=V] [--invoke CALL] [-- ARGS]..."
)]
pub(super) struct Arguments {
    /// A policy file, or a command component or WASI 0.1 module
    #[arg(value_name = "POLICY|APP.wasm")]
    file: PathBuf,
    /// With a policy, the domain to run; then the program's arguments
    #[arg(value_name = "DOMAIN|ARGS")]
    words: Vec<String>,
    /// Call this export in place of the command: 'NAME(JSON, ...)', or NAME with a JSON object as ARGS
    #[arg(long, value_name = "CALL")]
    invoke: Option<String>,
    /// The value of a `{var.K}` in the policy
    #[arg(long = "var", value_name = "K=V")]
    vars: Vec<String>,
    /// Let the terminal accept this tag too, or '*'
    #[arg(long, value_name = "TAG")]
    show: Vec<String>,
    /// First run the `build` command of each domain that is needed
    #[arg(long)]
    build: bool,
    /// With no policy: a folder that the program may read and write
    #[arg(long = "mount", visible_alias = "dir", value_name = "HOST[::GUEST]")]
    mounts: Vec<String>,
    /// With no policy: a variable, whose value is the host's own if none is given
    #[arg(long = "env", value_name = "K[=V]")]
    variables: Vec<String>,
}

pub(super) fn run(arguments: &Arguments) -> ExitCode {
    match arguments.run() {
        Ok(CommandExit::Exited(status)) => ExitCode::from(status as u8),
        Ok(CommandExit::Stopped) => ExitCode::from(STOPPED),
        Ok(CommandExit::Hidden) => ExitCode::from(HIDDEN),
        Err(error) => super::report(&error, HOST_FAILED),
    }
}

impl Arguments {
    fn run(&self) -> Result<CommandExit, Error> {
        let (policy, words) = match super::is_wasm(&self.file) {
            true => self.without_policy()?,
            false => self.with_policy()?,
        };
        let vars = super::vars(&self.vars)?;
        super::allow_many_files();
        // The command has this thread to itself, so it may block it. Signals keep their usual effect.
        super::block_on(async {
            if let Some(call) = &self.invoke {
                let arguments = words.get(1..).unwrap_or_default();
                return super::invoke::run(policy, call, arguments, &vars).await;
            }
            let host = Host::start(policy).await?;
            let ending = host.deployment().run(words, &vars).await;
            host.shut_down().await;
            ending
        })
    }

    /// The policy, and the program's name and arguments.
    fn with_policy(&self) -> Result<(Policy, Vec<String>), Error> {
        if !(self.mounts.is_empty() && self.variables.is_empty()) {
            return Err(Error::invalid(
                "`--mount` and `--env` are for a program with no policy; use the domain's `mounts` and `env`",
            ));
        }
        let load = || {
            let policy = Policy::load(&self.file)?;
            let Some(domain) = self.words.first() else {
                let names: Vec<_> = policy
                    .domains
                    .iter()
                    .map(|domain| domain.name.as_str())
                    .collect();
                return Err(Error::invalid(format!(
                    "name the domain to run; {} has `{}`",
                    policy.name(),
                    names.join("`, `")
                )));
            };
            policy.narrowed_to(domain, &self.show)
        };
        let build = super::build::Build::new(self.build, false);
        Ok((build.load(load)?, self.words.clone()))
    }

    fn without_policy(&self) -> Result<(Policy, Vec<String>), Error> {
        if self.build || !(self.vars.is_empty() && self.show.is_empty()) {
            return Err(Error::invalid(
                "`--var`, `--show` and `--build` need a policy",
            ));
        }
        let mounts: Vec<_> = self
            .mounts
            .iter()
            .map(|text| mount(text))
            .collect::<Result<_, _>>()?;
        let mut variables: Vec<(String, String)> = Vec::new();
        for text in &self.variables {
            let (name, value) = match text.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (text.as_str(), std::env::var(text).ok()),
            };
            variables.retain(|(earlier, _)| earlier != name);
            variables.extend(value.map(|value| (name.to_owned(), value)));
        }
        let name = self
            .file
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let words = [name]
            .into_iter()
            .chain(self.words.iter().cloned())
            .collect();
        Ok((Policy::for_command(&self.file, &mounts, &variables)?, words))
    }
}

fn mount(text: &str) -> Result<(String, String), Error> {
    let (host, guest) = text.split_once("::").unwrap_or((text, text));
    let fault = match Path::new(host).metadata() {
        Ok(found) if found.is_dir() => return Ok((host.to_owned(), guest.to_owned())),
        Ok(_) => "it is not a folder; mount the folder that holds it".to_owned(),
        Err(cause) if host.contains(':') => format!("{cause}; two colons part HOST from GUEST"),
        Err(cause) => format!("{cause}; make the folder first"),
    };
    Err(Error::invalid(format!("cannot mount {host}: {fault}")))
}
