//! Which hosts are alive. Each holds a lock that ends with its process. Every call blocks.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use difc_system::private_file;

use crate::sqlite::SqliteFile;
use crate::{Backend, Result, Store, StoreError};

/// The other hosts that serve from the store, or that died without PostgreSQL noticing yet.
#[derive(Clone, Copy)]
pub struct OtherHosts {
    pub(crate) last_heartbeat: i64,
}

impl OtherHosts {
    pub fn have_run_since(self, earlier: Self) -> bool {
        self.last_heartbeat > earlier.last_heartbeat
    }
}

impl Store {
    /// The id of the host that opened the store.
    pub fn host(&self) -> i64 {
        self.host
    }

    /// Call this repeatedly, since a connection to PostgreSQL can be lost with its lock. True if
    /// the host did not have the lock until now.
    pub fn hold_host_lock(&self) -> Result<bool> {
        match &self.backend {
            Backend::Postgres(server) => server.hold_host_lock(self.host),
            Backend::Sqlite(file) => {
                let mut own = self.lock_file.lock();
                let is_new = own.is_none();
                if is_new {
                    *own = Some(lock(&folder(file), self.host).map_err(unavailable(file))?);
                }
                Ok(is_new)
            }
        }
    }

    /// From now on, other hosts count this one among those that serve. With `only_alone`, if there
    /// are such hosts, it returns them and changes nothing.
    pub fn begin_serving(&self, only_alone: bool) -> Result<Option<OtherHosts>> {
        match &self.backend {
            Backend::Postgres(server) => server.begin_serving(self.host, only_alone),
            Backend::Sqlite(_) => Ok(None),
        }
    }

    /// With SQLite there are none, since all of its users are on one machine.
    pub fn other_hosts(&self) -> Result<Option<OtherHosts>> {
        match &self.backend {
            Backend::Postgres(server) => server.other_hosts(self.host),
            Backend::Sqlite(_) => Ok(None),
        }
    }

    /// From now on, other hosts take over what this one has left.
    pub fn release_host_lock(&self) {
        match &self.backend {
            Backend::Postgres(server) => server.release_host_lock(),
            Backend::Sqlite(file) => {
                let _ = std::fs::remove_file(folder(file).join(self.host.to_string()));
                self.lock_file.lock().take();
            }
        }
    }

    pub fn live_hosts(&self) -> Result<HashSet<i64>> {
        match &self.backend {
            Backend::Postgres(server) => server.locked_hosts(),
            Backend::Sqlite(file) => locked(&folder(file)).map_err(unavailable(file)),
        }
    }
}

/// The folder with a lock file for each host, named by its id.
fn folder(store: &SqliteFile) -> PathBuf {
    store.path().with_extension("hosts")
}

/// The file is locked before it has its name, or another host could take it for a dead one's.
fn lock(folder: &Path, host: i64) -> io::Result<File> {
    private_file::create_folder(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().lock()?;
    Ok(file.persist(folder.join(host.to_string()))?)
}

/// The hosts whose files are locked. The other files are removed.
fn locked(folder: &Path) -> io::Result<HashSet<i64>> {
    let mut live = HashSet::new();
    let entries = match folder.read_dir() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(live),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let Some(host) = entry.file_name().to_str().and_then(|id| id.parse().ok()) else {
            continue;
        };
        match File::open(entry.path()).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => drop(live.insert(host)),
            Ok(Ok(())) => drop(std::fs::remove_file(entry.path())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Ok(Err(TryLockError::Error(cause))) | Err(cause) => return Err(cause),
        }
    }
    Ok(live)
}

fn unavailable(store: &SqliteFile) -> impl Fn(io::Error) -> StoreError {
    |cause| StoreError::Unavailable(format!("cannot use {}: {cause}", folder(store).display()))
}
