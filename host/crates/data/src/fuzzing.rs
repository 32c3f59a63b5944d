//! A fuzz target for archives.
#![allow(clippy::unwrap_used, reason = "a fuzz target fails by panicking")]

use std::fs;
use std::io::Write;

use difc_label::TagSet;
use difc_policy::Policy;
use sha2::{Digest, Sha256};

const POLICY: &str = "version = 1
tags = { 'user:*' = '' }
vars.user = {}
store.url = 'sqlite:state/store.db'
audit.path = 'state/audit.jsonl'
domain.app = { component = 'app.wasm', mounts = ['home'], databases = ['default'] }
database.default.migrations = 'migrations'
mount.home = { host = 'users/{var.user}', guest = '/home', secrecy = ['user:{var.user}'], writable = true }";
const MIGRATION: &str = "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT UNIQUE, body ANY)";

/// The records of an archive, which is given a right checksum. Importing it writes nowhere but in
/// the store and the mount, and never ends in a panic.
pub fn archives(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("migrations")).unwrap();
    fs::write(path("migrations/1.sql"), MIGRATION).unwrap();
    fs::write(path("policy.toml"), POLICY).unwrap();

    let (mut archive, mut digest) = (tempfile::tempfile().unwrap(), Sha256::new());
    for line in input.trim_ascii_end().split(|byte| *byte == b'\n') {
        digest.update(line.trim_ascii_end());
        archive.write_all(&[line, b"\n"].concat()).unwrap();
    }
    let sum = hex::encode(digest.finalize());
    writeln!(archive, r#"{{"end":{{"sha256":"{sum}"}}}}"#).unwrap();

    let policy = Policy::load(path("policy.toml")).unwrap();
    let imported = crate::import(&policy, TagSet::everything(), archive, true);
    for entry in folder.path().read_dir().unwrap() {
        let name = entry.unwrap().file_name();
        let known = ["migrations", "policy.toml", "state", "users"];
        assert!(known.iter().any(|known| name == *known), "{name:?}");
    }
    assert_eq!(fs::read_to_string(path("policy.toml")).unwrap(), POLICY);
    imported.is_ok()
}
