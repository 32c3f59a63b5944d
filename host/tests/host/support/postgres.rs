//! A real PostgreSQL of the test's own.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::{eventually, free_address};

/// It refuses to run as root.
const NOBODY: u32 = 65534;
const NO_SOCKET: &str = "unix_socket_directories = ''";
pub const PASSWORD: &str = "s3cret-word";

thread_local! {
    /// The store of every site that this test makes.
    pub(super) static CHOSEN: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs each of these tests again, with PostgreSQL as the store.
#[macro_export]
macro_rules! also_on_postgres {
    ($($test:ident),+ $(,)?) => {
        mod on_postgres {
            $(#[test]
            fn $test() {
                let postgres = $crate::support::Postgres::start();
                postgres.choose();
                super::$test();
                assert_eq!(postgres.query("SELECT version FROM difc.format"), "2");
            })+
        }
    };
}

/// The sites that `make` makes have a store of their own, whichever this test has chosen.
pub fn on_sqlite<T>(make: impl FnOnce() -> T) -> T {
    let chosen = CHOSEN.take();
    let made = make();
    CHOSEN.set(chosen);
    made
}

pub struct Postgres {
    folder: tempfile::TempDir,
    pub address: SocketAddr,
    process: Option<Child>,
}

impl Postgres {
    pub const BY_PASSWORD: &str = "host all all 127.0.0.0/8 scram-sha-256";

    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut postgres = Self {
            folder,
            address: free_address(),
            process: None,
        };
        postgres.give(".");
        postgres.write("password", PASSWORD);
        let options = [
            "--no-sync",
            "--no-locale",
            "-E",
            "UTF8",
            "-U",
            "difc",
            "--pwfile=password",
            "-D",
            "data",
        ];
        let made = postgres.command("initdb").args(options).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        postgres.restart_with("", Self::BY_PASSWORD);
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://difc:{PASSWORD}@{}/postgres", self.address)
    }

    /// Makes it the store of the sites that this test makes from now on.
    pub fn choose(&self) {
        CHOSEN.set(Some(self.url()));
    }

    /// `settings` are lines of `postgresql.conf`, and `access` is all of `pg_hba.conf`.
    pub fn restart_with(&mut self, settings: &str, access: &str) {
        self.crash();
        self.write(
            "data/postgresql.auto.conf",
            &format!("{NO_SOCKET}\n{settings}"),
        );
        self.write("data/pg_hba.conf", access);
        self.resume();
    }

    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }

    pub fn resume(&mut self) {
        let (ip, port) = (
            self.address.ip().to_string(),
            self.address.port().to_string(),
        );
        let mut server = self.command("postgres");
        server.args([
            "-D",
            "data",
            "-h",
            &ip,
            "-p",
            &port,
            "-c",
            "shared_buffers=16MB",
            "-c",
            "fsync=off",
        ]);
        self.process = Some(server.stderr(Stdio::null()).spawn().unwrap());
        eventually("PostgreSQL starts", || {
            self.command("pg_isready")
                .args(["-q", "-h", &ip, "-p", &port, "-U", "difc"])
                .status()
                .unwrap()
                .success()
        });
    }

    pub fn query(&self, sql: &str) -> String {
        let mut psql = Self::psql(&self.url(), sql);
        let answer = psql.env("HOME", self.folder()).output().unwrap();
        assert!(answer.status.success(), "{answer:?}");
        String::from_utf8(answer.stdout).unwrap().trim().to_owned()
    }

    pub fn psql(url: &str, sql: &str) -> Command {
        let mut psql = Command::new(programs().join("psql"));
        clear_variables(&mut psql);
        psql.args(["-XAtw", "-d", url, "-c", sql]);
        psql
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        self.give(name);
    }

    fn give(&self, name: &str) {
        chown(
            self.folder.path().join(name),
            geteuid().is_root().then_some(NOBODY),
            None,
        )
        .unwrap();
    }

    fn command(&self, program: &str) -> Command {
        self.as_owner(programs().join(program))
    }

    /// Runs in the server's folder, as its user.
    pub(super) fn as_owner(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        clear_variables(&mut command);
        command
            .current_dir(self.folder.path())
            .env("HOME", self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        CHOSEN.set(None);
        self.crash();
    }
}

/// Keeps the developer's own `PGHOST` and the like out of a test.
pub(super) fn clear_variables(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"PG") {
            command.env_remove(name);
        }
    }
}

fn programs() -> PathBuf {
    let debians = Path::new("/usr/lib/postgresql")
        .read_dir()
        .into_iter()
        .flatten()
        .map(|version| version.unwrap().path().join("bin"));
    let mut folders = debians
        .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    folders
        .find(|folder| folder.join("initdb").exists())
        .expect("PostgreSQL is missing; run `scripts/setup test`")
}
