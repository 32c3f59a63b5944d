//! Signals that reach a command while it starts or imports.

use std::io::Write;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn a_hangup_during_start_up_is_a_reload_after_it() {
    let site = lone_site("probe.wasm", "");
    // The host waits in the midst of reading this policy.
    mknodat(CWD, site.path("slow.toml"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let mut host = site.start("serve slow.toml --addr 127.0.0.1:0");
    let mut pipe = std::fs::File::create(site.path("slow.toml")).unwrap();
    kill_process(Pid::from_child(&host), Signal::HUP).unwrap();
    site.write("slow.toml", site.read("policy.toml"));
    pipe.write_all(site.read("policy.toml").as_bytes()).unwrap();
    drop(pipe);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(host.stderr.take().unwrap()));
    let has_reloaded = lines.any(|line| line.unwrap().starts_with("Reloaded"));
    host.kill().unwrap();
    host.wait().unwrap();
    assert!(has_reloaded);
}

#[test]
fn an_import_that_is_killed_leaves_each_file_whole_and_no_other() {
    let site = personal_site("probe.wasm", "");
    let contents = "text ".repeat(1 << 20);
    site.write("users/alice/large", &contents);
    site.run("data export policy.toml -o all").ok();
    for (signal, before) in [
        (Signal::INT, None),
        (Signal::TERM, None),
        (Signal::KILL, Some("old")),
    ] {
        let _ = std::fs::remove_file(site.path("users/alice/large"));
        before.inspect(|old| site.write("users/alice/large", old));
        let mut import = site.start("data import policy.toml all --overwrite");
        let open_files = format!("/proc/{}/fd", import.id());
        let is_writing = || {
            let open = std::fs::read_dir(&open_files).unwrap().flatten();
            open.filter_map(|file| file.path().read_link().ok())
                .any(|path| {
                    path.parent()
                        .is_some_and(|folder| folder.ends_with("users/alice"))
                        && !path.ends_with("large")
                })
        };
        eventually("the import writes", is_writing);
        kill_process(Pid::from_child(&import), signal).unwrap();
        assert!(!import.wait().unwrap().success());
        let left = site
            .list("users/alice")
            .into_iter()
            .map(|name| site.read(&format!("users/alice/{name}")));
        assert!(left.eq(before));
    }

    site.write(
        "users/alice/.difc-import-0123456789abcdef",
        "an earlier release left this",
    );
    site.write("users/alice/.difc-import-notes", "hers");
    site.run("data import policy.toml all --overwrite").ok();
    assert_eq!(site.list("users/alice"), [".difc-import-notes", "large"]);
    assert!(site.read("users/alice/large") == contents);
}
