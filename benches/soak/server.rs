//! A folder with a policy and guests, and the host that serves it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::sleep;

use crate::Result;

pub struct Site(pub TempDir);

/// Dropping it is `kill -9`.
pub struct Server {
    pub process: Child,
    pub address: String,
}

impl Site {
    /// The store is SQLite, unless `DIFC_STORE_URL` names an empty PostgreSQL database.
    pub fn new(policy: &str) -> Result<Self> {
        let site = Self(tempfile::tempdir_in(target())?);
        for guest in ["probe.wasm", "spin.wasm"] {
            fs::copy(target().join("guests").join(guest), site.path(guest))?;
        }
        fs::create_dir(site.path("migrations"))?;
        fs::write(
            site.path("migrations/1.sql"),
            "CREATE TABLE notes (number INTEGER);",
        )?;
        site.write_policy(policy).map(|()| site)
    }

    pub fn write_policy(&self, policy: &str) -> Result<()> {
        let store = std::env::var_os("DIFC_STORE_URL")
            .map(|_| "[store]\nurl = { env = 'DIFC_STORE_URL' }\nper_host = ['*']");
        Ok(fs::write(
            self.path("policy.toml"),
            format!("{policy}\n{}", store.unwrap_or_default()),
        )?)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.path("log"))?)
    }

    /// Returns what the command printed.
    pub fn run(&self, arguments: &str, input: &str) -> Result<String> {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        (child.stdin.take().ok_or("no stdin")?).write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout)?),
            false => Err(format!("`{arguments}` failed").into()),
        }
    }

    pub async fn serve(&self) -> Result<Server> {
        let mut command = self.command("serve policy.toml --addr 127.0.0.1:0");
        let process = command
            .stdout(Stdio::null())
            .stderr(File::create(self.path("log"))?)
            .spawn()?;
        let mut server = Server {
            process,
            address: String::new(),
        };
        loop {
            let log = self.log()?;
            match (log.split_once("Serving HTTP on http://"))
                .and_then(|(_, rest)| rest.split_once('/'))
            {
                Some((address, _)) => {
                    server.address = address.to_owned();
                    return Ok(server);
                }
                None if server.process.try_wait()?.is_some() => return Err(log.into()),
                None => sleep(Duration::from_millis(10)).await,
            }
        }
    }

    fn command(&self, arguments: &str) -> Command {
        let binary = std::env::var_os("DIFC_BINARY")
            .map_or_else(|| target().join("release/difc-host"), PathBuf::from);
        let mut command = Command::new(binary);
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path());
        command
    }
}

impl Server {
    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.id()))?.count())
    }

    pub fn resident_megabytes(&self) -> Result<f64> {
        let sizes = fs::read_to_string(format!("/proc/{}/statm", self.process.id()))?;
        let pages: f64 = sizes.split(' ').nth(1).ok_or("no statm")?.parse()?;
        Ok(pages * rustix::param::page_size() as f64 / 1e6)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn target() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target")
}
