//! Follows `docs/guide/tutorial.md` as a reader would. Only the address is changed.

use std::io::{BufRead, BufReader, PipeReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use rustix::process::{Pid, Signal, kill_process};

use super::markdown::Page;
use crate::support::*;

const ADDRESS: &str = "127.0.0.1:8000";
const PROMPT: &str = "(done)";

/// A shell, and the lines that it has shown.
struct Terminal {
    shell: Child,
    lines: Receiver<String>,
}

#[test]
fn each_command_of_the_tutorial_shows_what_the_page_does() {
    // The page's one `sh` block builds these, and the command.
    guests();
    let (home, address) = (tempfile::tempdir().unwrap(), free_address().to_string());
    let mut own = Terminal::open(home.path(), repository());
    let (mut server, mut folder, mut commands) = (None::<Terminal>, PathBuf::new(), 0);
    for block in &Page::read("docs/guide/tutorial.md").blocks {
        let (text, policy) = (
            block.text.replace(ADDRESS, &address),
            folder.join("policy.toml"),
        );
        match block.language.as_str() {
            "console" => {
                for step in format!("\n{text}").split("\n$ ").skip(1) {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    if command.starts_with("difc-host serve") {
                        server.take().into_iter().for_each(Terminal::interrupt);
                        let server = server.insert(Terminal::open(home.path(), &folder));
                        server.enter(&format!("exec {command}"));
                        server.shows(shown);
                    } else {
                        assert_eq!(own.run(command), shown.trim_end(), "{command}");
                        folder = own.run("pwd").into();
                    }
                    commands += 1;
                }
            }
            "text" => server.as_ref().unwrap().shows(&text),
            "toml" => {
                let old = std::fs::read_to_string(&policy).map(|old| old + "\n");
                save(&policy, &(old.unwrap_or_default() + &text));
            }
            "diff" => {
                let side = |other: char| -> String {
                    let lines = text.lines().filter(|line| !line.starts_with(other));
                    lines.map(|line| format!("{}\n", &line[1..])).collect()
                };
                let old = std::fs::read_to_string(&policy).unwrap();
                assert_eq!(old.matches(&side('+')).count(), 1, "{text}");
                save(&policy, &old.replace(&side('+'), &side('-')));
            }
            language => assert_eq!((language, commands), ("sh", 0)),
        }
    }
    server.unwrap().interrupt();
    assert!(commands > 15);
}

/// In one step, as editors do, so that `--watch` never sees half of it.
fn save(path: &Path, text: &str) {
    let draft = path.with_extension("draft");
    std::fs::write(&draft, text).unwrap();
    std::fs::rename(draft, path).unwrap();
}

impl Terminal {
    fn open(home: &Path, folder: &Path) -> Self {
        let binaries = Path::new(env!("CARGO_BIN_EXE_difc-host")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let (screen, output) = std::io::pipe().unwrap();
        // A job in the background inherits signals that are ignored.
        let shell = Command::new("env")
            .args(["--default-signal=INT", "bash"])
            .env_clear()
            .env("HOME", home)
            .env("PATH", path)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        Self {
            shell,
            lines: lines_of(screen),
        }
    }

    fn enter(&mut self, command: &str) {
        writeln!(self.shell.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    fn run(&mut self, command: &str) -> String {
        self.enter(&format!("{command}\necho '{PROMPT}'"));
        let mut shown = String::new();
        while !shown.ends_with(PROMPT) {
            shown = shown + "\n" + &self.next_line(command);
        }
        shown[1..].trim_end_matches(PROMPT).trim_end().to_owned()
    }

    /// These are its next lines. `...` stands for any number of others.
    #[track_caller]
    fn shows(&self, text: &str) {
        let mut skips = false;
        for wanted in text.lines() {
            if wanted != "..." {
                let mut lines = std::iter::repeat_with(|| self.next_line(wanted));
                assert_eq!(lines.find(|line| !skips || line == wanted).unwrap(), wanted);
            }
            skips = wanted == "...";
        }
    }

    fn next_line(&self, awaited: &str) -> String {
        let line = self.lines.recv_timeout(PATIENCE);
        line.unwrap_or_else(|_| panic!("the terminal fell silent: {awaited}"))
    }

    fn interrupt(mut self) {
        kill_process(Pid::from_child(&self.shell), Signal::INT).unwrap();
        assert!(self.shell.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

fn lines_of(screen: PipeReader) -> Receiver<String> {
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(screen).lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    lines
}
