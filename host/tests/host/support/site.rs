//! A folder with a policy in it, and the binary run against it.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};

use super::client::Response;
use super::{Connection, Who, eventually, guests};

#[derive(Clone)]
pub struct Site {
    folder: Arc<tempfile::TempDir>,
    environment: Vec<(String, String)>,
    shell_setup: String,
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Server {
    site: Site,
    child: Child,
    pub address: String,
    terminal: Arc<Mutex<String>>,
    readers: Vec<JoinHandle<()>>,
}

impl Site {
    pub fn new(policy: &str) -> Self {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile-cache");
        let site = Self {
            folder: tempfile::tempdir().unwrap().into(),
            environment: vec![("DIFC_HOST_CACHE".into(), cache.display().to_string())],
            shell_setup: String::new(),
        };
        for guest in guests().read_dir().unwrap().map(Result::unwrap) {
            if guest.path().is_file() {
                std::os::unix::fs::symlink(
                    guest.path(),
                    site.folder.path().join(guest.file_name()),
                )
                .unwrap();
            }
        }
        let Some(url) = super::postgres::CHOSEN.with_borrow(Clone::clone) else {
            site.write("policy.toml", policy);
            return site;
        };
        site.write(
            "policy.toml",
            format!("{policy}\n[store]\nurl = {{ env = 'STORE' }}\nper_host = ['*']"),
        );
        site.env("STORE", &url)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs shell commands, such as `ulimit`, before the binary.
    pub fn under(mut self, commands: &str) -> Self {
        self.shell_setup = commands.into();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        // It may be a link to a built guest.
        let _ = std::fs::remove_file(self.path(name));
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// The number that `SELECT {query}` gives in the store, on either backend.
    pub fn count_in_store(&self, query: &str) -> u32 {
        let select = format!("SELECT {query}");
        if let Some(url) = super::postgres::CHOSEN.with_borrow(Clone::clone) {
            let sql = format!("SET search_path = difc; {select}");
            let answer = super::Postgres::psql(&url, &sql).output().unwrap();
            return Finished::of(answer)
                .ok()
                .lines()
                .last()
                .unwrap()
                .parse()
                .unwrap();
        }
        let store = rusqlite::Connection::open(self.path(".difc/store.db")).unwrap();
        store.query_row(&select, [], |row| row.get(0)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        super::assert_has(&self.read(name), old);
        self.write(name, self.read(name).replace(old, new));
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn run(&self, arguments: &str) -> Finished {
        Finished::of(self.command(arguments).output().unwrap())
    }

    /// As `run`, followed by arguments that may hold spaces.
    pub fn run_with(&self, arguments: &str, more: &[String]) -> Finished {
        Finished::of(self.command(arguments).args(more).output().unwrap())
    }

    /// `difc-host run policy.toml DOMAIN -- SCRIPT`, for a domain whose component is the probe.
    pub fn run_script(&self, domain: &str, script: &str) -> Finished {
        let mut command = self.command(&format!("run policy.toml {domain} --"));
        Finished::of(command.arg(script).output().unwrap())
    }

    /// As `run`, with `input` on stdin.
    pub fn feed(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self.start(arguments);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    /// With a pipe for each standard stream.
    pub fn start(&self, arguments: &str) -> Child {
        let mut command = self.command(arguments);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Runs another program in its folder, with its variables. BINARY stands for the host.
    pub fn run_program(
        &self,
        program: impl AsRef<Path>,
        arguments: &[&str],
        input: &str,
    ) -> Finished {
        let word = |own: &&str| {
            if *own == "BINARY" {
                binary()
            } else {
                own.into()
            }
        };
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments.iter().map(word))
            .envs(self.environment.clone());
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::piped());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        Finished::of(child.wait_with_output().unwrap())
    }

    /// With a terminal for its standard streams, whose output is the child's stdout.
    pub fn start_on_terminal(&self, arguments: &str) -> Child {
        let on_terminal = "exec script --quiet --return --command \"$0 $*\" /dev/null";
        self.clone().under(on_terminal).start(arguments)
    }

    pub fn check(&self) -> Finished {
        self.run("check policy.toml")
    }

    pub fn serve(&self) -> Server {
        self.serve_with("policy.toml")
    }

    pub fn serve_with(&self, arguments: &str) -> Server {
        let mut command = self.command(&format!("serve {arguments}"));
        let policy = std::fs::read(self.path("policy.toml")).unwrap();
        if !arguments.contains("--addr") && !policy.windows(7).any(|text| text == b"\naddr =") {
            command.args(["--addr", "127.0.0.1:0"]);
        }
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let terminal = Arc::<Mutex<String>>::default();
        let readers = vec![
            collect(child.stdout.take().unwrap(), terminal.clone()),
            collect(child.stderr.take().unwrap(), terminal.clone()),
        ];
        let mut server = Server {
            site: self.clone(),
            child,
            address: String::new(),
            terminal,
            readers,
        };
        eventually("the server starts or fails", || {
            server.terminal().contains("Serving HTTP on")
                || server.readers.iter().all(JoinHandle::is_finished)
        });
        let terminal = server.terminal();
        let line = terminal
            .lines()
            .find(|line| line.starts_with("Serving HTTP on"));
        let (_, url) = line
            .and_then(|line| line.split_once("://"))
            .unwrap_or_else(|| panic!("{terminal}"));
        server.address = url.trim_end_matches('/').to_owned();
        server
    }

    fn command(&self, arguments: &str) -> Command {
        // A job in the background inherits signals that are ignored.
        let mut command = Command::new("env");
        super::postgres::clear_variables(&mut command);
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command
            .args([
                "--default-signal=INT,HUP",
                "sh",
                "-c",
                &format!("{}\nexec \"$0\" \"$@\"", self.shell_setup),
            ])
            .arg(binary())
            .args(arguments.split_whitespace())
            .envs(self.environment.clone())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }
}

impl Finished {
    pub fn of(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Its stdout, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout
    }
}

impl Server {
    pub fn connect(&self) -> Connection {
        Connection::open(&self.address)
    }

    pub fn get(&self, who: Who<'_>, path: &str) -> Response {
        self.connect().ask(who, "GET", path, "", "")
    }

    pub fn post(&self, who: Who<'_>, path: &str, body: &str) -> Response {
        self.connect().ask(who, "POST", path, "", body)
    }

    pub fn try_script(&self, who: Who<'_>, path: &str, script: &str) -> Response {
        self.connect().try_script(who, path, script)
    }

    /// The probe's answer to each command.
    #[track_caller]
    pub fn script(&self, who: Who<'_>, path: &str, script: &str) -> Vec<String> {
        self.connect().script(who, path, script)
    }

    /// All that the server has written to stdout and stderr so far.
    pub fn terminal(&self) -> String {
        self.terminal.lock().unwrap().clone()
    }

    /// Waits for the first line that holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        let find = || {
            self.terminal()
                .lines()
                .find(|line| line.contains(text))
                .map(str::to_owned)
        };
        let deadline = std::time::Instant::now() + super::PATIENCE / 4;
        eventually(text, || {
            find().is_some() || std::time::Instant::now() > deadline
        });
        find().unwrap_or_else(|| panic!("`{text}` is not in:\n{}", self.terminal()))
    }

    /// Sends SIGHUP, and returns whether the new policy was taken.
    pub fn reload(&self) -> bool {
        self.reloads_after(|| self.signal(Signal::HUP))
    }

    pub fn reloads_after(&self, change: impl FnOnce()) -> bool {
        let counts =
            || ["\nReloaded ", "\nNot reloaded"].map(|line| self.terminal().matches(line).count());
        let before = counts();
        change();
        eventually("a reload", || counts() != before);
        counts()[0] > before[0]
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        let status = self.child.wait().unwrap();
        self.readers
            .drain(..)
            .for_each(|reader| reader.join().unwrap());
        status
    }

    /// Stops it cleanly, so that the terminal and the audit log are complete.
    pub fn stop(&mut self) -> String {
        self.signal(Signal::TERM);
        assert!(self.wait().success(), "{}", self.terminal());
        self.terminal()
    }
}

impl Deref for Server {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            show_on_failure(&self.terminal());
        }
    }
}

#[allow(
    clippy::print_stderr,
    reason = "the test runner shows it only for a test that fails"
)]
fn show_on_failure(terminal: &str) {
    eprintln!("The server's terminal:\n{terminal:.6000}");
}

/// A long run may name a release build.
fn binary() -> std::ffi::OsString {
    std::env::var_os("DIFC_BINARY").unwrap_or(env!("CARGO_BIN_EXE_difc-host").into())
}

pub fn collect(stream: impl Read + Send + 'static, terminal: Arc<Mutex<String>>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            terminal.lock().unwrap().push_str(&format!("{line}\n"));
        }
    })
}
