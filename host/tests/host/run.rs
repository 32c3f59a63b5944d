//! `difc-host run`, with a policy and without.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use sha2::{Digest, Sha256};

use crate::support::*;

fn bare() -> Site {
    let site = Site::new("");
    std::fs::create_dir(site.path("d")).unwrap();
    site
}

fn shell(lines: &str) -> Site {
    town(&[("shell", "shell", &format!("{CLEARED}\n{lines}"))], "")
}

fn natively(program: &str, arguments: &[&str]) -> String {
    let (site, mut command) = (bare(), Command::new(guests().join("native").join(program)));
    command.args(arguments).current_dir(site.path("."));
    Finished::of(
        command
            .stdin(std::process::Stdio::piped())
            .output()
            .unwrap(),
    )
    .ok()
}

#[test]
fn a_program_gets_its_arguments_environment_and_stdin_and_nothing_else() {
    let site = bare().env("INHERITED", "yes").env("HIDDEN", "no");
    let before = site.list(".");
    let arguments =
        "run shell.wasm --env A=1=2 --env INHERITED --env UNSET say=é -- env cat warn=--oops";
    let output = site.feed(arguments, b"\x1b\xff\r\n");
    assert_eq!(
        output.stdout,
        b"\xc3\xa9\nA=1=2\nINHERITED=yes\n\x1b\xff\r\n"
    );
    assert_eq!(output.stderr, b"--oops\n");
    assert_eq!(site.list("."), before);
}

#[test]
fn a_module_ends_with_its_own_status_and_a_trap_with_134() {
    let site = bare();
    for status in [0, 1, 42, 255] {
        assert_eq!(
            site.run(&format!("run shell.wasm exit={status}")).status,
            status
        );
    }
    for (step, cause) in [
        ("abort", "unreachable"),
        ("stray", "a pointer outside its memory"),
    ] {
        let trapped = site.run(&format!("run shell.wasm say=before {step}"));
        assert_eq!((trapped.status, &*trapped.stdout), (134, "before\n"));
        assert_has(&trapped.stderr, cause);
    }
}

#[test]
fn a_command_component_runs_too() {
    let site = bare();
    assert_eq!(
        site.feed("run aware.wasm stdin", b"hello").stdout,
        b"hello\n"
    );
    assert_eq!(site.run("run aware.wasm").status, 1);
    assert_eq!(site.run("run aware.wasm trap").status, 134);
}

#[test]
fn a_call_that_the_host_lacks_gets_an_error_code() {
    assert_eq!(bare().run("run shell.wasm lacking").ok(), "57 8 70 58 0\n");
}

#[test]
fn polling_stdin_times_out_or_finds_input() {
    let site = bare();
    let mut child = site.start("run shell.wasm poll=20 poll=60000 cat");
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "0");
    child.stdin.take().unwrap().write_all(b"late").unwrap();
    assert_eq!(lines.collect::<Vec<_>>(), ["1", "late"]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_stdout_is_an_error_for_the_guest() {
    let site = bare();
    let mut child = site.start("run shell.wasm yes");
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
    assert_eq!(
        site.under("exec >&-")
            .run("run shell.wasm say=x exit=3")
            .status,
        3
    );
}

#[test]
fn ctrl_c_ends_a_program_whatever_it_is_doing() {
    for (site, program) in [(bare(), "shell.wasm"), (shell(""), "policy.toml shell")] {
        for step in ["spin", "cat", "sleep=600000"] {
            let mut child = site.start(&format!("run {program} say=ready {step}"));
            let _kept_open = child.stdin.take();
            child
                .stdout
                .as_mut()
                .unwrap()
                .read_exact(&mut [0; 6])
                .unwrap();
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
            assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
        }
    }
}

#[test]
fn mounts_are_named_as_wasmtime_names_them_and_lead_nowhere_else() {
    let site = bare();
    site.write("d/f", "inside\n");
    site.write("{odd}-é/f", "odd\n");
    std::os::unix::fs::symlink("../policy.toml", site.path("d/out")).unwrap();
    for (options, path, found) in [
        ("--dir .", "d/f", "inside\n"),
        ("--dir d", "d/f", "inside\n"),
        ("--mount d::/data --dir .", "/data/f", "inside\n"),
        ("--mount d::/", "/f", "inside\n"),
        ("--mount {odd}-é::/odd", "/odd/f", "odd\n"),
        (
            "--mount d::/data",
            "/data/../policy.toml",
            "!Operation not permitted\n",
        ),
        (
            "--mount d::/data",
            "/data/out",
            "!Operation not permitted\n",
        ),
    ] {
        assert_eq!(
            site.run(&format!("run {options} shell.wasm read={path}"))
                .ok(),
            found,
            "{options}"
        );
    }
}

#[test]
fn no_compile_cache_is_used_that_a_mount_reaches() {
    let site = bare();
    let site = site
        .clone()
        .env("DIFC_HOST_CACHE", site.path("d/cache").to_str().unwrap());
    site.run("run --dir d shell.wasm").ok();
    assert!(!site.path("d/cache").exists());
    site.run("run shell.wasm").ok();
    assert!(site.path("d/cache").exists());
}

#[test]
fn file_system_calls_go_as_they_do_natively() {
    let (native, ours) = (
        natively("posix", &[]),
        bare().feed("run --dir . posix.wasm", b""),
    );
    let ours = Finished::of(ours).ok();
    assert!(native.lines().count() > 80);
    let differing: Vec<_> = native
        .lines()
        .zip(ours.lines())
        .filter(|(native, ours)| native != ours)
        .collect();
    assert!(differing.is_empty() && native == ours, "{differing:#?}");
}

#[test]
fn a_tree_of_10_000_files_prints_the_same_as_natively_in_each_language() {
    for program in ["tree-c", "tree-go", "tree"] {
        let ours = bare()
            .run(&format!("run --dir d::/d {program}.wasm /d 10000"))
            .ok();
        assert_eq!(ours.lines().count(), 100);
        assert_eq!(ours, natively(program, &["d", "10000"]), "{program}");
    }
}

#[test]
fn a_go_program_holds_100_mb_of_input() {
    let input: Vec<_> = (0..=250).collect::<Vec<u8>>().repeat(400_000);
    let printed = Finished::of(bare().feed("run tree-go.wasm", &input)).ok();
    assert_eq!(
        printed,
        format!("{} {}\n", input.len(), hex::encode(Sha256::digest(&input)))
    );
}

#[test]
fn a_text_module_runs() {
    let site = bare();
    let exit = r#"(import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))"#;
    site.write(
        "a.wat",
        format!("\u{feff};; text\r\n(module {exit} (func (export \"_start\") i32.const 9 call 0))"),
    );
    assert_eq!(site.run("run a.wat").status, 9);
}

#[test]
fn a_modules_descriptors_count_against_the_handle_limit_until_they_are_closed() {
    let lines = "limits.handles = 16\nmounts = ['d']\n[mount.d]\nhost = 'd'\nguest = '/d'";
    let site = lone_site("opener.wasm", lines);
    site.write("d/a", "");
    // The module opens `a` that many times, and ends with the last error number.
    let open = |times: u32, then: &str| {
        let module = format!(
            r#"(module
              (import "wasi_snapshot_preview1" "path_open"
                (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
              (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
              (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
              (memory (export "memory") 1)
              (data (i32.const 0) "a")
              (func (export "_start") (local $count i32) (local $errno i32)
                (loop
                  (local.set $errno (call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 1)
                    (i32.const 0) (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 8)))
                  {then}
                  (local.set $count (i32.add (local.get $count) (i32.const 1)))
                  (br_if 0 (i32.lt_u (local.get $count) (i32.const {times}))))
                (call $exit (local.get $errno))))"#
        );
        site.write("opener.wasm", wat::parse_str(module).unwrap());
        site.run("run policy.toml app").status
    };
    // The standard streams and the mount take four. 33 is `EMFILE`.
    assert_eq!(open(12, ""), 0);
    assert_eq!(open(13, ""), 33);
    assert_eq!(
        open(100, "(drop (call $close (i32.load (i32.const 8))))"),
        0
    );
}

#[test]
fn what_cannot_run_gets_its_cause_and_a_way_forward() {
    let site = shell("");
    site.write(
        "js.wat",
        r#"(module (import "env" "emscripten_get_now" (func)))"#,
    );
    site.write(
        "wit.wat",
        r#"(module (import "wasi:io/poll@0.2.0" "poll" (func)))"#,
    );
    site.write(
        "new.wat",
        r#"(module (import "wasi_snapshot_preview1" "fork" (func)) (func (export "_start")))"#,
    );
    for (arguments, cause, way) in [
        (
            "js.wat",
            "imports `emscripten_get_now` from `env`",
            "build it for WASI",
        ),
        (
            "wit.wat",
            "from `wasi:io/poll@0.2.0`",
            "wasm-tools component new",
        ),
        ("new.wat", "fork", "WASI 0.1 does not"),
        (
            "notes.wasm",
            "does not export `wasi:cli/run",
            "use `difc-host serve`",
        ),
        (
            "--dir nowhere shell.wasm",
            "cannot mount nowhere",
            "make the folder first",
        ),
        (
            "--dir salaries:/s shell.wasm",
            "cannot mount salaries:/s",
            "two colons",
        ),
        ("--show t shell.wasm", "--show", "need a policy"),
        ("policy.toml", "name the domain", "`shell`"),
        (
            "policy.toml shel",
            "no [domain.shel]",
            "did you mean `shell`?",
        ),
        (
            "policy.toml shell --dir .",
            "--mount",
            "the domain's `mounts`",
        ),
        (
            "policy.toml shell --show payrol",
            "`payrol`",
            "not declared",
        ),
        ("policy.toml shell --var x=1", "[vars]", "has no `x`"),
    ] {
        let refused = site.run(&format!("run {arguments}"));
        assert_has(&refused.stderr, cause);
        assert_has(&refused.stderr, way);
        assert_eq!(refused.status, 2, "{arguments}");
    }
}

#[test]
fn past_what_the_terminal_accepts_output_is_cut_and_the_status_is_126() {
    let site = shell("");
    for ending in ["exit=0", "exit=3", "abort"] {
        let steps = format!("say=low read=/salaries/ceo warn={SALARY} {ending}");
        let hidden = site.run(&format!("run policy.toml shell {steps}"));
        assert_eq!((hidden.status, &*hidden.stdout), (126, "low\n"));
        assert_has(&hidden.stderr, "the terminal does not accept payroll");
        assert_lacks(&hidden.stderr, SALARY);
    }
    let shown = site
        .run("run policy.toml shell --show payroll -- read=/salaries/ceo append=/open/f exit=3");
    assert_eq!(
        (shown.status, shown.stdout),
        (3, format!("{SALARY}!Permission denied\n"))
    );
    assert_eq!(
        site.run("run policy.toml shell append=/open/f").ok(),
        "written\n"
    );
    assert_has(
        &site.run("audit policy.toml").stdout,
        "may not write to [mount.open]",
    );
}

#[test]
fn after_a_rise_the_host_reads_stdin_whether_or_not_the_guest_does() {
    let site = shell("");
    let mut child = site.start("run policy.toml shell read=/salaries/ceo sleep=600000");
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(&vec![0; 4 << 20])
        .unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    let script = "file read /salaries/ceo; stdin; file write /salaries/copy $";
    let site = town(
        &[(
            "app",
            "aware",
            &format!("{CLEARED}\nlimits.drain = 1024\nenv.SCRIPT = '{script}'"),
        )],
        "",
    );
    assert_eq!(
        site.feed("run policy.toml app", b"typed").status.code(),
        Some(126)
    );
    assert_eq!(site.read("salaries/copy"), "typed");
    let overflowed = Finished::of(site.feed("run policy.toml app", &[b'x'; 4096]));
    assert_has(&overflowed.stderr, "more than `limits.drain` of stdin");
}

#[test]
fn vars_choose_the_label_and_the_folder() {
    let home = "[vars]\nwho = {}\n[mount.home]\nhost = 'users/{var.who}'\nguest = '/home'\nsecrecy = ['user:{var.who}']\nwritable = true";
    let site = Site::new(&format!(
        "{PREAMBLE}{home}\n[domain.app]\ncomponent = 'shell.wasm'\nsecrecy = ['user:{{var.who}}']\nmounts = ['home']"
    ));
    let run = |options: &str| site.run(&format!("run policy.toml app {options} append=/home/f"));
    assert_eq!(run("--var who=alice --show user:alice").ok(), "written\n");
    assert_eq!(run("--var who=bob --show user:alice").status, 126);
    assert_eq!(
        [site.read("users/alice/f"), site.read("users/bob/f")],
        ["x", "x"]
    );
    assert_has(&run("").stderr, "give it with `--var who=VALUE`");
}

#[test]
fn a_time_limit_stops_it_and_a_failing_host_has_its_own_status() {
    let site = shell("limits.timeout = '100ms'");
    for step in ["spin", "sleep=600000"] {
        let stopped = site.run(&format!("run policy.toml shell {step}"));
        assert_eq!(stopped.status, 134);
        assert_has(&stopped.stderr, "ran past its time limit");
    }
    let site = shell("");
    site.write(".difc", "a file where the audit log's folder should be");
    assert_eq!(site.run("run policy.toml shell").status, 125);
}

#[test]
fn only_the_domains_that_the_command_reaches_are_loaded_and_built() {
    let domains = [
        (
            "shell",
            "built",
            "build = 'cp shell.wasm built.wasm; echo noise'",
        ),
        ("other", "missing", "build = 'false'"),
    ];
    assert_eq!(
        town(&domains, "")
            .run("run policy.toml shell --build say=hello")
            .ok(),
        "hello\n"
    );
}
