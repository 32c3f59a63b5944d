//! Finds a pooler that shares sessions between its clients. The host keeps settings, prepared
//! statements and locks in its sessions, so there they would reach other applications.

use tokio_postgres::{Client, SimpleQueryMessage};

use super::failure::{ANSWER_WAIT, within};
use crate::StoreError;

/// Other clients' traffic could hide the sharing in one round.
const ROUNDS: usize = 4;
const WHICH_SESSION: &str =
    "SELECT pg_backend_pid(), extract(epoch FROM pg_postmaster_start_time())";

/// Two clients must each keep a session of their own. Asking leaves nothing in either.
pub(super) async fn require_own_sessions(one: &Client, other: &Client) -> Result<(), StoreError> {
    let (own, theirs) = (session(one).await?, session(other).await?);
    let mut is_shared = own == theirs;
    for _ in 0..ROUNDS {
        // Twice in a row, in case the pooler hands out its sessions in turn.
        for (client, first) in [(other, &theirs), (one, &own), (one, &own)] {
            is_shared = is_shared || session(client).await? != *first;
        }
    }
    match is_shared {
        false => Ok(()),
        true => Err(StoreError::unavailable(
            "a pooler shares its sessions between clients, as PgBouncer does in transaction mode, \
             and the host needs sessions of its own; connect to PostgreSQL directly, or set \
             `pool_mode = session`",
        )),
    }
}

async fn session(client: &Client) -> Result<Vec<Option<String>>, StoreError> {
    let messages = within(ANSWER_WAIT, client.simple_query(WHICH_SESSION)).await?;
    let values = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => (0..row.len())
            .map(|at| row.try_get(at).ok().flatten().map(str::to_owned))
            .collect(),
        _ => Vec::new(),
    };
    Ok(messages.iter().flat_map(values).collect())
}
