//! What a command needs to act for a user, with no server.

use std::sync::Arc;

use difc_audit::Audit;
use difc_audit::terminal::Terminal;
use difc_login::Account;
use difc_monitor::Monitor;
use difc_policy::{AuthKind, Bindings, Placeholder, Policy};
use difc_store::Store;

use crate::Error;

/// Flush the log before the command ends.
pub(super) fn monitor(policy: &Arc<Policy>) -> Result<(Arc<Monitor>, Arc<Audit>), Error> {
    let terminal = Terminal::start(std::io::sink(), std::io::sink())?;
    let audit = Arc::new(Audit::start(policy.clone(), terminal)?);
    let monitor = Monitor::new(policy.clone(), audit.clone(), Arc::default());
    Ok((Arc::new(monitor), audit))
}

pub(super) fn login(
    policy: &Policy,
    store: &Store,
    mut name: String,
    mut groups: Vec<String>,
) -> Result<Bindings, Error> {
    if let Some(AuthKind::Accounts { .. }) = policy.auth.as_ref().map(|auth| &auth.kind) {
        let account = Account::named(store, &name)?.filter(|account| !account.is_removed());
        let account = account.ok_or_else(|| {
            Error::invalid("there is no such user; `difc-host user list` shows them")
        })?;
        if !groups.is_empty() {
            return Err(Error::invalid(
                "an account has its own groups; `difc-host user groups` sets them",
            ));
        }
        (name, groups) = (account.name, account.groups);
    }
    let mut login = Bindings::default();
    login.bind(Placeholder::User, name.into());
    (groups.into_iter()).for_each(|group| login.bind(Placeholder::Groups, group.into()));
    Ok(login)
}
