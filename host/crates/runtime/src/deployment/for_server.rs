//! What the HTTP server needs from a deployment apart from guests: accounts, cookies and metrics.

use difc_login::Accounts;
use difc_monitor::{Permit, Read, Reply};

use crate::deployment::Deployment;

pub use difc_store::{Cookie, StoreError, now};

/// How much is in use, for the metrics.
pub struct Load {
    pub instances: usize,
    pub parked_bytes: usize,
}

impl Deployment {
    pub fn accounts(&self) -> Option<&Accounts> {
        self.shared.accounts.as_ref()
    }

    pub async fn cookies(
        &self,
        permit: Permit<Read>,
        jar: String,
    ) -> Result<Vec<Cookie>, StoreError> {
        match self.shared.services.store.get() {
            Some(store) => store.cookies(permit, jar).await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn set_cookies(
        &self,
        reply: &Permit<Reply>,
        jar: String,
        cookies: Vec<Cookie>,
        quota: u64,
    ) -> Result<(), StoreError> {
        match self.shared.services.store.get() {
            Some(store) => store.set_cookies(reply, jar, cookies, quota).await,
            None => Ok(()),
        }
    }

    pub async fn can_reach_store(&self) -> bool {
        match self.shared.services.store.get() {
            Some(store) => store.is_reachable().await,
            None => true,
        }
    }

    pub fn load(&self) -> Load {
        Load {
            instances: self.policy.settings.max_instances as usize - self.shared.pool.free(),
            parked_bytes: self.shared.storage.used(),
        }
    }
}
