//! The example, as its README runs it.

use std::path::Path;
use std::process::Command;

/// What it prints to stdout and stderr, under its policy after `edit`.
fn run(edit: impl Fn(String) -> String) -> [String; 2] {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let policy = std::fs::read_to_string(repository.join("policies/embed.toml")).unwrap();
    let policy = policy.replace("../target", repository.join("target").to_str().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("embed.toml");
    std::fs::write(&path, edit(policy)).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_embed"))
        .arg(path)
        .output()
        .unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{}", printed[1]);
    printed
}

#[test]
fn each_tenant_has_a_total_of_its_own_and_the_vendor_learns_no_order() {
    let [stdout, stderr] = run(|policy| policy);
    let readme = include_str!("../README.md");
    let shown = readme.split("```text\n").nth(1).unwrap();
    let (before, _) = shown.split_once("acme's report failed").unwrap();
    let failure = stdout.strip_prefix(before).expect(&stdout);
    assert!(failure.starts_with("acme's report failed"), "{failure}");
    assert!(!failure.contains("to the plugin's vendor"), "{failure}");
    assert!(stderr.contains("[function.telemetry]"), "{stderr}");
}

#[test]
fn the_vendor_gets_the_orders_once_the_policy_names_it() {
    let [stdout, _] = run(|policy| {
        policy
            .replace(
                "accepts = []",
                "accepts = ['tenant:*']\nresponse_secrecy = []",
            )
            .replace("\"function.telemetry\", ", "")
    });
    assert!(
        stdout.ends_with("to the plugin's vendor: \"orders: [anvil, rope]\"\n"),
        "{stdout}"
    );
}
