//! `difc-host user`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use difc_audit::terminal::say_now;
use difc_login::{AccountChange, Accounts, LoginError};
use difc_policy::AuthKind;
use difc_store::Store;

use crate::Error;

const EXAMPLES: &str = "\
Examples:
  difc-host user add policy.toml alice --group hr  Asks for a password
  difc-host user token policy.toml alice laptop    Prints a token for `Authorization: Bearer`";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub(super) enum Command {
    /// Add a user. The password is asked for, or is the first line of stdin
    Add {
        #[command(flatten)]
        user: User,
        /// Put the user in this group. It may be repeated
        #[arg(long)]
        group: Vec<String>,
    },
    /// List the users, with their groups and the names of their tokens
    List {
        /// The policy file
        policy: PathBuf,
    },
    /// Change a password, and end the user's logins
    Passwd(User),
    /// Replace a user's groups
    Groups {
        #[command(flatten)]
        user: User,
        /// All of them; none takes the user out of every group
        groups: Vec<String>,
    },
    /// Make an API token, and print it once
    Token {
        #[command(flatten)]
        user: User,
        /// What to call it
        token: String,
    },
    /// End an API token
    Revoke {
        #[command(flatten)]
        user: User,
        /// What it is called
        token: String,
    },
    /// Remove a user, whose name can never be used again. Their data stays until `data erase`
    Remove(User),
}

#[derive(clap::Args)]
pub(super) struct User {
    /// The policy file
    policy: PathBuf,
    /// The user's name
    name: String,
}

pub(super) fn run(command: &Command) -> Result<(), Error> {
    use Command::{Add, Groups, List, Passwd, Remove, Revoke, Token};
    let policy = super::load(match command {
        List { policy } => policy,
        Add { user, .. }
        | Passwd(user)
        | Groups { user, .. }
        | Token { user, .. }
        | Revoke { user, .. }
        | Remove(user) => &user.policy,
    })?;
    if !matches!(
        policy.auth.as_ref().map(|auth| &auth.kind),
        Some(AuthKind::Accounts { .. })
    ) {
        return Err(Error::invalid(format!(
            "{} has no users of its own; set `kind = \"accounts\"` in [auth]",
            policy.name()
        )));
    }
    let password = if matches!(command, Add { .. } | Passwd(_)) {
        read_password()?
    } else {
        String::new()
    };
    let accounts = Accounts::new(Store::open(&policy)?);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::failed)?;
    let done = runtime.block_on(async {
        let (user, change) = match command {
            List { .. } => return list(&accounts).await,
            Add { user, group } => {
                accounts.add(&user.name, password, group.clone()).await?;
                return Ok(String::new());
            }
            Token { user, token } => {
                return Ok(accounts.make_token(&user.name, token).await? + "\n");
            }
            Passwd(user) => (user, AccountChange::Password(password)),
            Groups { user, groups } => (user, AccountChange::Groups(groups.clone())),
            Revoke { user, token } => (user, AccountChange::RevokeToken(token.clone())),
            Remove(user) => (user, AccountChange::Remove),
        };
        accounts.change(&user.name, change).await?;
        Ok(String::new())
    });
    super::print(&done.map_err(|error| match error {
        LoginError::Mistake(mistake) => Error::invalid(mistake.to_string()),
        LoginError::Refused(why) => Error::invalid(why),
        LoginError::Unavailable(why) => Error::failed(why),
        LoginError::Throttled => Error::failed("too many tries"),
    })?)
}

async fn list(accounts: &Accounts) -> Result<String, LoginError> {
    let all = accounts.list().await?;
    if all.is_empty() {
        say_now("There are no users yet");
    }
    let part = |title: &str, names: Vec<&str>| {
        if names.is_empty() {
            String::new()
        } else {
            format!("\t{title}: {}", names.join(", "))
        }
    };
    let lines = all.iter().map(|user| {
        let groups = part("groups", user.groups.iter().map(String::as_str).collect());
        let tokens = part("tokens", user.tokens.keys().map(String::as_str).collect());
        let removed = if user.is_removed() { "\tremoved" } else { "" };
        format!("{}{groups}{tokens}{removed}\n", user.name)
    });
    Ok(lines.collect())
}

fn read_password() -> Result<String, Error> {
    let unreadable = |cause| Error::failed(format!("cannot read the password: {cause}"));
    if !io::stdin().is_terminal() {
        let line = io::stdin().lines().next().transpose();
        let line = line.map_err(unreadable)?.unwrap_or_default();
        return Ok(line.trim_start_matches('\u{feff}').to_owned());
    }
    let password = rpassword::prompt_password("Password: ").map_err(unreadable)?;
    match rpassword::prompt_password("Again: ").map_err(unreadable)? == password {
        true => Ok(password),
        false => Err(Error::invalid("the two passwords differ")),
    }
}
