//! `difc-host check`.

use std::fmt::Write;
use std::path::PathBuf;

use difc_runtime::{Review, review};

use super::flow_report;
use crate::{Error, Policy};

const EXAMPLES: &str = "\
Examples:
  difc-host check policy.toml                           Also list the imports that have no grant
  difc-host check policy.toml --against old.toml        What does an edit open?
  difc-host check policy.toml --format dot | dot -Tsvg  Draw the flows";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A policy file, or a component
    #[arg(value_name = "POLICY|APP.wasm")]
    policy: PathBuf,
    /// How to print the flows
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Print only the flows that this earlier policy does not allow, and fail if there are any
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// Do not load the components, which need not exist
    #[arg(long)]
    policy_only: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Dot,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let mut policy = super::load(&arguments.policy)?;
    policy.settings.compiles_apart = true;
    let review = if arguments.policy_only {
        Review::default()
    } else {
        review(&policy)?
    };
    let warnings = [policy.warnings(), review.warnings.clone()].concat();
    super::warn(&warnings);

    let mut flows = policy.flows();
    let old = arguments.against.as_deref().map(super::load).transpose()?;
    let has_new = old.as_ref().is_some_and(|old| flows.keep_new(&old.flows()));
    super::print(&match arguments.format {
        Format::Text => flow_report::text(&flows),
        Format::Json => serde_json::to_string(&flows).map_err(Error::failed)? + "\n",
        Format::Dot => flow_report::dot(&flows),
    })?;
    policy.hold_assertions()?;
    match old {
        Some(old) if has_new => Err(Error::failed(format!(
            "{} allows flows that {} does not",
            policy.name(),
            old.name()
        ))),
        None if arguments.format == Format::Text => {
            super::print(&verdict(&policy, &review, warnings.len()))
        }
        _ => Ok(()),
    }
}

fn verdict(policy: &Policy, review: &Review, warnings: usize) -> String {
    let mut report = String::new();
    for domain in &review.domains {
        let name = &domain.name;
        let _ = match domain.ungranted.is_empty() {
            true => writeln!(report, "{name}: loads, and every import has a grant"),
            false => writeln!(report, "{name}: loads, but these imports have no grant:"),
        };
        for (import, lack) in &domain.ungranted {
            let _ = writeln!(report, "  {import}: {lack}");
        }
    }
    // For any other machine it is a warning.
    if let (Some((_, lack)), true) = (policy.lacks_frame_origin(), policy.is_for_this_machine()) {
        let _ = writeln!(report, "{lack}");
    }
    let _ = match warnings {
        0 => writeln!(report, "{} is valid", policy.name()),
        1 => writeln!(report, "{} is valid, with 1 warning", policy.name()),
        count => writeln!(report, "{} is valid, with {count} warnings", policy.name()),
    };
    report
}
