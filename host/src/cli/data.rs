//! `difc-host data`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use difc_audit::terminal::say_now;
use difc_system::private_file;

use crate::{Error, Policy, Tag, TagSet};
use difc_data::{self as data, AtomicFile, Inventory, StoredData};

const EXAMPLES: &str = "\
Examples:
  difc-host data list policy.toml                    How much each label keeps
  difc-host data export policy.toml -o backup.jsonl  A full backup
  difc-host data erase policy.toml --tag user:alice  Erase one user's data";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub(super) enum Command {
    /// Show how much each label keeps, and where
    List {
        #[command(flatten)]
        selection: Selection,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write an archive, with labels
    Export {
        #[command(flatten)]
        selection: Selection,
        /// A new file to write, instead of stdout
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Read an archive back in
    Import {
        #[command(flatten)]
        selection: Selection,
        /// The archive, instead of stdin
        archive: Option<PathBuf>,
        /// Replace what differs from the archive
        #[arg(long)]
        overwrite: bool,
    },
    /// Erase all that is under a tag, for good. It needs `--tag`
    Erase {
        #[command(flatten)]
        selection: Selection,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Move this machine's SQL databases into the policy's PostgreSQL store
    Move {
        /// The policy file
        policy: PathBuf,
        /// Replace the rows in PostgreSQL that differ from this machine's
        #[arg(long)]
        overwrite: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Selection {
    /// The policy file, or the component, that was served
    #[arg(value_name = "POLICY|APP.wasm")]
    policy: PathBuf,
    /// Only labels that have this tag; `user:*` matches the whole family. It may be repeated
    #[arg(long)]
    tag: Vec<Tag>,
}

impl Selection {
    fn load(&self) -> Result<(Policy, TagSet), Error> {
        let policy = super::load(&self.policy)?;
        for tag in self.tag.iter().filter(|tag| !policy.tags.allows(tag)) {
            say_now(&format!("warning: [tags] does not declare `{tag}`"));
        }
        match self.tag.is_empty() {
            true => Ok((policy, TagSet::everything())),
            false => Ok((policy, self.tag.iter().cloned().collect())),
        }
    }
}

pub(super) fn run(command: &Command) -> Result<(), Error> {
    match command {
        Command::List { selection, json } => {
            let (policy, tags) = selection.load()?;
            let inventory = StoredData::open(&policy, tags)?.inventory()?;
            match json {
                true => super::print(
                    &(serde_json::to_string(&inventory).map_err(Error::failed)? + "\n"),
                ),
                false => super::print(&table(&inventory)),
            }
        }
        Command::Export { selection, output } => {
            let (policy, tags) = selection.load()?;
            export(&open_unless_mistyped(&policy, tags)?, output.as_deref())
        }
        Command::Import {
            selection,
            archive,
            overwrite,
        } => {
            let (policy, tags) = selection.load()?;
            let done = data::import(
                &policy,
                tags,
                open_archive(&policy, archive.as_deref())?,
                *overwrite,
            )?;
            super::print(&format!(
                "Imported {} item(s); {} were there already\n",
                done.written, done.already_there
            ))
        }
        Command::Erase { selection, .. } if selection.tag.is_empty() => {
            Err(Error::invalid("`erase` needs `--tag`"))
        }
        Command::Erase { selection, yes } => {
            let (policy, tags) = selection.load()?;
            erase(&open_unless_mistyped(&policy, tags)?, *yes)
        }
        Command::Move { policy, overwrite } => move_databases(&super::load(policy)?, *overwrite),
    }
}

fn move_databases(policy: &Policy, may_overwrite: bool) -> Result<(), Error> {
    let moved = |name: &str, rows| {
        super::print(&format!(
            "Moved the database `{}`, with {rows} new row(s)\n",
            name.escape_debug()
        ))
    };
    match data::move_databases(policy, may_overwrite, moved)? {
        0 => super::print("This machine has no database to move\n"),
        _ => Ok(()),
    }
}

/// Refuses a mistyped tag, since success would look as if the person's data had been dealt with.
fn open_unless_mistyped(policy: &Policy, tags: TagSet) -> Result<StoredData<'_>, Error> {
    let stored = StoredData::open(policy, tags)?;
    match &stored.resolved.likely_mistake {
        Some(likely_mistake) => Err(Error::invalid(format!(
            "{likely_mistake}. Nothing was done"
        ))),
        None => Ok(stored),
    }
}

fn export(stored: &StoredData<'_>, output: Option<&Path>) -> Result<(), Error> {
    let items = match output {
        None if io::stdout().is_terminal() => {
            return Err(Error::invalid(
                "an archive holds labelled data, so it is not shown here; give `--output FILE`",
            ));
        }
        None => stored.export(io::stdout().lock())?,
        Some(path) if path.exists() => {
            return Err(Error::invalid(format!(
                "{} exists; name a new file",
                path.display()
            )));
        }
        Some(path) => {
            let failed = |cause: io::Error| {
                Error::failed(format!("cannot write {}: {cause}", path.display()))
            };
            let whole = std::path::absolute(path).map_err(failed)?;
            let folder = File::open(whole.parent().unwrap_or(&whole)).map_err(failed)?;
            let new_file = AtomicFile::new(&folder, 0o600).map_err(failed)?;
            let items = stored.export(&new_file.file)?;
            new_file.file.sync_all().map_err(failed)?;
            new_file.create(&whole).map_err(failed)?;
            items
        }
    };
    say_now(&format!("Exported {items} item(s)"));
    Ok(())
}

/// An archive is read several times, so a pipe is first copied to a file that has no name.
fn open_archive(policy: &Policy, path: Option<&Path>) -> Result<File, Error> {
    let unreadable = |cause| {
        Error::invalid(format!(
            "cannot read {}: {cause}",
            path.unwrap_or(Path::new("stdin")).display()
        ))
    };
    let mut pipe: Box<dyn io::Read> = match path {
        None if io::stdin().is_terminal() => {
            return Err(Error::invalid("name the archive, or pipe it in"));
        }
        None => Box::new(io::stdin()),
        Some(path) if path.is_file() => return File::open(path).map_err(unreadable),
        Some(path) => Box::new(File::open(path).map_err(unreadable)?),
    };
    let folder = policy
        .settings
        .store_file
        .parent()
        .unwrap_or(policy.folder());
    let mut copy = private_file::create_folder(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .map_err(unreadable)?;
    io::copy(&mut pipe, &mut copy)
        .map(|_| copy)
        .map_err(unreadable)
}

fn erase(stored: &StoredData<'_>, is_confirmed: bool) -> Result<(), Error> {
    let inventory = stored.inventory()?;
    super::print(&table(&inventory))?;
    for name in &stored.resolved.accounts {
        super::print(&format!(
            "Not included: the account `{name}`, which `difc-host user remove` ends\n"
        ))?;
    }
    // Even with nothing stored, a guest that is running may be about to write.
    if !is_confirmed && !confirm() {
        return Err(Error::failed(
            "nothing was erased; answer `yes`, or give `--yes`",
        ));
    }
    super::print(&format!(
        "Erased {} item(s)\n",
        stored.erase(inventory.items())?
    ))
}

fn confirm() -> bool {
    say_now("Erase all of this for good? [yes/no]");
    let answer = io::stdin().lines().next().and_then(Result::ok);
    let answer = answer.unwrap_or_default();
    ["y", "yes"]
        .iter()
        .any(|yes| answer.trim().eq_ignore_ascii_case(yes))
}

fn table(inventory: &Inventory) -> String {
    let rows = inventory.usage.iter().map(|usage| {
        [
            usage.label.to_string(),
            format!("{} {}", usage.kind, usage.name.escape_debug()),
            usage.items.to_string(),
            usage.bytes.to_string(),
        ]
    });
    let rows: Vec<_> = [["LABEL", "PLACE", "ITEMS", "BYTES"].map(String::from)]
        .into_iter()
        .chain(rows)
        .collect();
    // One long label must not widen every line.
    let width = |of: fn(&[String; 4]) -> &String| {
        rows.iter()
            .map(|row| of(row).chars().count())
            .max()
            .unwrap_or(0)
            .min(60)
    };
    let (labels, places) = (width(|[label, ..]| label), width(|[_, place, ..]| place));
    let mut text = String::new();
    for [label, place, items, bytes] in &rows {
        text += &format!("{label:labels$}  {place:places$}  {items:>8}  {bytes:>12}\n");
    }
    if inventory.usage.is_empty() {
        "Nothing is stored\n".clone_into(&mut text);
    }
    if let count @ 1.. = inventory.audit_records {
        text += &format!("The audit log holds guests' text in {count} record(s)\n");
    }
    if let count @ 1.. = inventory.instances {
        text += &format!("Running hosts keep {count} live or parked instance(s)\n");
    }
    for tag in &inventory.similar {
        text += &format!("Not included: `{tag}`, which may be the same person\n");
    }
    for label in &inventory.wider {
        text += &format!("Not included: what is stored under {label}, which may hold copies\n");
    }
    text
}
