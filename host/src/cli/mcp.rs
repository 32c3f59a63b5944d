//! `difc-host mcp`.

use std::fmt::Write;
use std::io::stderr;

use difc_audit::terminal::printable;
use difc_mcp::{Gateway, Listing, Toolbox};
use difc_store::Store;

use super::agent::Whose;
use super::build::Build;
use crate::{Error, Host, Policy};

const EXAMPLES: &str = "\
Examples:
  difc-host mcp policy.toml                 As the command of a server, in an MCP client's configuration
  difc-host mcp policy.toml --agent editor  With a label apart from other agents'
  difc-host mcp policy.toml --list          Which tools are offered, and which are not?";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    whose: Whose,
    /// Print the tools, and a table for each that a server has and the policy does not offer
    #[arg(long)]
    list: bool,
    /// Let the terminal accept this tag too, or '*'
    #[arg(long, value_name = "TAG")]
    show: Vec<String>,
    /// First run the `build` command of each domain that is needed
    #[arg(long)]
    build: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let Arguments { whose, list, .. } = arguments;
    let shown = if *list {
        &["*".to_owned()][..]
    } else {
        &arguments.show
    };
    let load = || Policy::load(&whose.policy)?.narrowed_to_tools(shown);
    let policy = Build::new(arguments.build, false).load(load)?;
    super::warn(&policy.warnings_about_tools());
    let user = (!list)
        .then(|| whose.user(&policy, &*Store::open(&policy)?))
        .transpose()?;
    super::allow_many_files();
    super::block_on(async {
        // Stdout is the protocol's.
        let host = Host::builder(policy)
            .terminal(stderr(), stderr())
            .start()
            .await?;
        let deployment = host.deployment();
        let served = match user {
            None => super::print(&words(&Toolbox::of(&deployment).listing(&deployment).await)),
            Some(user) => {
                Gateway::new(deployment.clone(), user, &whose.agent)
                    .serve_stdio()
                    .await
            }
        };
        host.shut_down().await;
        Toolbox::of(&deployment).stop_servers().await;
        served
    })
}

fn words(Listing { offered, withheld }: &Listing) -> String {
    let mut words = String::new();
    for (name, description) in offered {
        let _ = writeln!(words, "{}", printable(name));
        for line in description.trim().lines() {
            let _ = writeln!(words, "    {}", printable(line));
        }
    }
    for (why, table) in withheld {
        let why = why.lines().next().unwrap_or_default();
        let _ = write!(words, "\n# Not offered: {}\n{table}", printable(why));
    }
    words
}
