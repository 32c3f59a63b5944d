//! Starting difc-host and its peers, each on the first core and in a folder of its own.

use std::fs::{self, File, Permissions};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

use crate::{Result, guest, output, repository};

pub const PAGE_BYTES: usize = 10_240;
pub const LABELLED: &str = r#"secrecy = ["user:{auth.user}"]"#;

pub struct Server {
    pub address: SocketAddr,
    process: Child,
    folder: TempDir,
}

impl Server {
    /// `route` and `domain` are more lines for those tables. `domain` may go on to other tables.
    pub fn difc_host(component: &str, route: &str, domain: &str) -> Result<Self> {
        let component = guest(component);
        Self::under(&format!(
            r#"version = 1
            tags = {{ "user:*" = "" }}
            auth = {{ kind = "header", proxies = ["127.0.0.1"], accepts = ["user:{{auth.user}}"] }}
            [[route]]
            path = "/..."
            domain = "app"
            {route}
            [domain.app]
            component = {component:?}
            {domain}"#
        ))
    }

    pub fn under(policy: &str) -> Result<Self> {
        let (folder, _) = prepare()?;
        fs::write(folder.path().join("policy.toml"), policy)?;
        Self::of_project(folder)
    }

    /// Serves the folder's `policy.toml`.
    pub fn of_project(folder: TempDir) -> Result<Self> {
        let address = free_address()?;
        let program = repository().join("target/release/difc-host");
        let mut command = on_first_core(program);
        command.args(["serve", "policy.toml", "--addr", &address.to_string()]);
        Self::start(command, folder, address)
    }

    pub fn wasmtime(component: &str, flags: &[&str]) -> Result<Self> {
        let (folder, address) = prepare()?;
        let mut command = on_first_core(repository().join("target/tools/bin/wasmtime"));
        command.args(["serve", "-Scli", "--addr", &address.to_string()]);
        command.args(flags).arg(guest(component));
        Self::start(command, folder, address)
    }

    /// One worker serves every request.
    pub fn workerd() -> Result<Self> {
        let (folder, address) = prepare()?;
        let mut command =
            on_first_core(repository().join("target/tools/node/node_modules/.bin/workerd"));
        command
            .arg("serve")
            .arg(repository().join("benches/peers/workerd/config.capnp"));
        command.arg(format!("--socket-addr=http={address}"));
        Self::start(command, folder, address)
    }

    pub fn bare_hyper() -> Result<Self> {
        let (folder, address) = prepare()?;
        let mut command = on_first_core(repository().join("target/release/bare"));
        command.args([&address.to_string(), "files/page"]);
        Self::start(command, folder, address)
    }

    /// Serves the page as a static file, with a process for each connection and no access log.
    pub fn apache() -> Result<Self> {
        let (folder, address) = prepare()?;
        let root = folder.path().display();
        let configuration = format!(
            "LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
            LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
            ServerName localhost
            Listen {address}
            User www-data
            Group www-data
            PidFile apache.pid
            ErrorLog log
            DocumentRoot {root}/files
            MaxKeepAliveRequests 0
            StartServers 48
            MinSpareServers 8
            MaxSpareServers 64
            "
        );
        fs::write(folder.path().join("apache.conf"), configuration)?;
        let mut command = on_first_core("/usr/sbin/apache2");
        command.args(["-DFOREGROUND", "-f", "apache.conf", "-d"]);
        // It signals its whole process group when it stops.
        command.arg(folder.path()).process_group(0);
        Self::start(command, folder, address)
    }

    /// Returns once the new policy serves.
    pub fn reload(&self) -> Result<()> {
        let log = || fs::read_to_string(self.folder.path().join("log"));
        let seen = log()?.len();
        kill_process(Pid::from_child(&self.process), Signal::HUP)?;
        loop {
            match log()?.get(seen..).unwrap_or_default() {
                new if new.contains("Not reloaded") => return Err(new.into()),
                new if new.contains("Reloaded ") => return Ok(()),
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Runs another `difc-host` command in the server's folder.
    pub fn run(&self, arguments: &str) -> Result<()> {
        let mut command = Command::new(repository().join("target/release/difc-host"));
        output(command.args(arguments.split(' ')).current_dir(&self.folder)).map(drop)
    }

    /// Fails if the status is an error.
    pub fn curl(&self, path: &str, options: &[&str]) -> Result<String> {
        let url = format!("http://{}{path}", self.address);
        output(Command::new("curl").arg("-fsS").args(options).arg(url))
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kibibytes = line.ok_or("no VmRSS")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<f64>()? * 1024.0)
    }

    pub fn start(mut command: Command, folder: TempDir, address: SocketAddr) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        command.current_dir(folder.path());
        let mut server = Self {
            process: command.stdout(log.try_clone()?).stderr(log).spawn()?,
            address,
            folder,
        };
        while TcpStream::connect(address).is_err() {
            if server.process.try_wait()?.is_some() {
                let log = fs::read_to_string(server.folder.path().join("log"))?;
                return Err(format!("{command:?} did not start:\n{log}").into());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
    }
}

/// A folder on the repository's own disk, since a temporary one may be memory, where syncing is free.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(repository().join("target"))?)
}

/// A folder that holds `files/page`, and a free port.
fn prepare() -> Result<(TempDir, SocketAddr)> {
    let folder = tempfile::tempdir()?;
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755))?;
    fs::create_dir(folder.path().join("files"))?;
    fs::write(folder.path().join("files/page"), [b'x'; PAGE_BYTES])?;
    Ok((folder, free_address()?))
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// Runs `work`, and the threads and processes that it starts, where the servers run.
pub fn held_to_first_core<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (usual, mut first) = (sched_getaffinity(None)?, CpuSet::new());
    first.set(0);
    sched_setaffinity(None, &first)?;
    let outcome = work();
    sched_setaffinity(None, &usual)?;
    outcome
}

pub fn on_first_core(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", "0"]).arg(program);
    command
}
