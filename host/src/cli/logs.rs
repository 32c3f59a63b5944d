//! `difc-host logs`.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use difc_audit::terminal::{printable, say_now};
use difc_store::{OutputLine, OutputLog};

use crate::{Error, TagSet};

const LOOK_EVERY: Duration = Duration::from_millis(200);

const EXAMPLES: &str = "\
Examples:
  difc-host logs policy.toml --domain app --follow  What it prints while it is public
  difc-host logs policy.toml --show user:alice      Also what guests printed for Alice";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The policy file, or the component, that was served
    #[arg(value_name = "POLICY|APP.wasm")]
    policy: PathBuf,
    /// Only this domain's lines
    #[arg(long)]
    domain: Option<String>,
    /// Also print what guests wrote while they held this tag; `*` prints all of it
    #[arg(long, value_name = "TAG")]
    show: Vec<TagSet>,
    /// Go on printing lines as they come
    #[arg(long, short)]
    follow: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let policy = super::load(&arguments.policy)?;
    let (path, domain) = (policy.settings.output_file(), arguments.domain.as_deref());
    let read = |after| {
        OutputLog::read(&path, domain, after)
            .map_err(|cause| Error::failed(format!("cannot read {}: {cause}", path.display())))
    };
    let mut lines = read(0)?;
    let is_known = |name: &&str| policy.domains.iter().any(|own| own.name == *name);
    if let Some(name) = domain.filter(|name| lines.is_empty() && !is_known(name)) {
        return Err(Error::invalid(format!(
            "{} has no [domain.{name}]",
            policy.name()
        )));
    }
    let in_use: HashSet<_> = lines
        .iter()
        .flat_map(|line| line.secrecy.iter())
        .cloned()
        .collect();
    let shown = super::audit::shown_with(&policy, &arguments.show, &in_use)?;
    let mut text = words(&lines, &shown);
    if text.is_empty() {
        say_now("No such lines. Those with a label are shown only with `--show TAG`.");
    }
    let mut last = 0;
    while super::print_unless_closed(&text)? && arguments.follow {
        std::thread::sleep(LOOK_EVERY);
        last = lines.last().map_or(last, |line| line.id);
        lines = read(last)?;
        text = words(&lines, &shown);
    }
    Ok(())
}

fn words(lines: &[OutputLine], shown: &TagSet) -> String {
    let mut words = String::new();
    for line in lines.iter().filter(|line| line.secrecy.is_subset(shown)) {
        let source = format!("{} {}", line.domain, line.secrecy);
        let text = line.text.strip_suffix('\r').unwrap_or(&line.text);
        let _ = writeln!(
            words,
            "{:.3} [{}] {}",
            line.at,
            printable(source.trim_end()),
            printable(text)
        );
    }
    words
}
