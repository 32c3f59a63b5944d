//! `difc-host owner`.

use std::path::PathBuf;
use std::sync::Arc;

use difc_owners::{Act, Owner, OwnerError};
use difc_policy::Right;
use difc_store::Store;
use serde::Serialize;

use super::acting;
use crate::Error;

const EXAMPLES: &str = "\
Examples:
  difc-host owner policy.toml alice new doc Plans           Prints the new document's tag
  difc-host owner policy.toml alice share TAG writer --user bob
  difc-host owner policy.toml bob accept TAG";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The policy file
    policy: PathBuf,
    /// The user to act as
    name: String,
    /// A group of that user, if the host does not keep the accounts
    #[arg(long, value_name = "GROUP")]
    member_of: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the user's documents, offers and consent, or who has one document, as JSON
    Show {
        /// The document's tag
        tag: Option<String>,
    },
    /// Print what has been released or shared of the user's tags, as JSON
    History,
    /// Make a document, and print its tag
    New {
        /// The family that the policy shares, such as doc
        family: String,
        /// What to call it
        name: String,
    },
    /// Rename a document
    Rename {
        #[command(flatten)]
        document: Document,
        /// What to call it
        name: String,
    },
    /// Offer a document, or change somebody's right to it
    Share {
        #[command(flatten)]
        document: Document,
        /// reader, writer or owner
        #[arg(value_parser = right)]
        right: Right,
        #[command(flatten)]
        with: Receiver,
    },
    /// Take a share back
    Unshare {
        #[command(flatten)]
        document: Document,
        #[command(flatten)]
        with: Receiver,
    },
    /// Make an invitation, and print its path
    Invite {
        #[command(flatten)]
        document: Document,
        /// reader, writer or owner
        #[arg(value_parser = right)]
        right: Right,
        /// How long it lasts
        #[arg(long, default_value = "7")]
        days: String,
    },
    /// End a document's invitations
    CancelInvitations(Document),
    /// Accept an invitation
    Join {
        /// Its link
        link: String,
    },
    /// Accept a share
    Accept(Document),
    /// Decline a share that is offered
    Decline(Document),
    /// Give up a share
    Leave(Document),
    /// Erase a document for everyone
    Delete {
        #[command(flatten)]
        document: Document,
        /// Confirm that it cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
    /// Let a network be sent a tag
    Consent(Consent),
    /// Take that back
    Withdraw(Consent),
}

#[derive(clap::Args)]
struct Document {
    /// The document's tag
    tag: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Receiver {
    /// With this user
    #[arg(long)]
    user: Option<String>,
    /// With this group
    #[arg(long)]
    group: Option<String>,
}

#[derive(clap::Args)]
struct Consent {
    /// The network's name
    network: String,
    /// A tag that the user owns
    tag: String,
}

pub(super) fn run(arguments: Arguments) -> Result<(), Error> {
    let policy = Arc::new(super::load(&arguments.policy)?);
    if !policy.has_ownable_tags() {
        return Err(Error::invalid(format!(
            "nobody owns a tag under {}; add `owns` to [auth], or a [share.NAME]",
            policy.name()
        )));
    }
    let store = Store::open(&policy)?;
    let login = acting::login(&policy, &store, arguments.name, arguments.member_of)?;
    let (monitor, audit) = acting::monitor(&policy)?;
    let said = Owner::new(store, monitor, policy, login)
        .and_then(|owner| carry_out(&owner, arguments.command));
    audit.flush();
    super::print(&said.map_err(|error| match error {
        OwnerError::Unavailable(why) => Error::failed(why),
        error => Error::invalid(error.to_string()),
    })?)
}

/// Returns what to print.
fn carry_out(owner: &Owner, command: Command) -> Result<String, OwnerError> {
    let done = owner.act(match command {
        Command::Show { tag: None } => return owner.overview().map(as_json),
        Command::Show { tag: Some(tag) } => {
            return owner.access(&owner.document(&tag)?).map(as_json);
        }
        Command::History => return owner.history().map(as_json),
        Command::Delete { document, .. } => {
            return difc_data::delete_document(owner, &document.tag).map(|()| String::new());
        }
        Command::New { family, name } => Act::New { family, name },
        Command::Rename {
            document: Document { tag },
            name,
        } => Act::Rename { tag, name },
        Command::Share {
            document: Document { tag },
            right,
            with: Receiver { user, group },
        } => Act::Share {
            tag,
            user,
            group,
            right,
        },
        Command::Unshare {
            document: Document { tag },
            with: Receiver { user, group },
        } => Act::Unshare { tag, user, group },
        Command::Invite {
            document: Document { tag },
            right,
            days,
        } => Act::Invite { tag, right, days },
        Command::CancelInvitations(Document { tag }) => Act::CancelInvitations { tag },
        Command::Join { link } => {
            let mut parts = link.trim().rsplit('/').map(str::to_owned);
            let (secret, tag) = parts
                .next()
                .zip(parts.next())
                .ok_or(OwnerError::Mistake("give the whole link".to_owned()))?;
            Act::Join { tag, secret }
        }
        Command::Accept(Document { tag }) => Act::Accept { tag },
        Command::Decline(Document { tag }) => Act::Decline { tag },
        Command::Leave(Document { tag }) => Act::Leave { tag },
        Command::Consent(Consent { network, tag }) => Act::Consent {
            network,
            tag,
            terms: None,
        },
        Command::Withdraw(Consent { network, tag }) => Act::Withdraw { network, tag },
    })?;
    Ok(done
        .tag
        .or(done.link)
        .map(|line| line + "\n")
        .unwrap_or_default())
}

fn right(text: &str) -> Result<Right, &'static str> {
    (Right::ALL.into_iter().find(|right| right.name() == text))
        .ok_or("it is reader, writer or owner")
}

fn as_json(value: impl Serialize) -> String {
    format!("{:#}\n", serde_json::json!(value))
}
