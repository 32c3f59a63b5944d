//! The cache of functions that `--build` keeps, for components that differ only in their data.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::support::*;

#[test]
fn only_components_with_the_same_code_share_functions_and_damage_costs_only_time() {
    let policy = "version = 1\n[domain.app]\ncomponent = 'app.wasm'\nbuild = 'true'\n";
    let site = Site::new(policy).env("DIFC_HOST_CACHE", "cache");
    site.write("app.wasm", compares("not built", b'n'));
    site.run("run policy.toml app").ok();
    assert!(!site.path("cache/functions").exists());

    let succeeds = |data: &str, expected: u8| {
        site.write("app.wasm", compares(data, expected));
        site.run("run --build policy.toml app").status == 0
    };
    let files = || -> Vec<PathBuf> {
        let folders = site.path("cache/functions").read_dir().unwrap();
        let files = folders.flat_map(|folder| folder.unwrap().path().read_dir().unwrap());
        files.map(|file| file.unwrap().path()).collect()
    };
    assert!(succeeds("a", b'a'));
    let [file] = &files()[..] else {
        panic!("{:?}", files());
    };
    let identity = || file.metadata().unwrap().ino();
    let first = identity();
    assert!(!succeeds("b", b'a'));
    assert_eq!(
        (files().len(), identity()),
        (1, first),
        "nothing was compiled"
    );

    let whole = std::fs::read(file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (data, damaged) in [("ax", &flipped[..]), ("ay", &whole[..40]), ("az", &[])] {
        std::fs::write(file, damaged).unwrap();
        let before = identity();
        assert!(succeeds(data, b'a'));
        assert_ne!(identity(), before, "it was written anew");
    }

    assert!(succeeds("b", b'b'));
    assert_eq!(files().len(), 2);
}

/// A command that succeeds if its data starts with `expected`.
fn compares(data: &str, expected: u8) -> String {
    // Wasmtime's own few functions vary between runs, so they must be a small part of the whole.
    let bulk = "(br_if 0 (i32.load (local.get 0)))".repeat(2000);
    format!(
        r#"(component
          (core module $app (memory 1) (data (i32.const 0) "{data}")
            (func (export "bulk") (param i32) {bulk})
            (func (export "run") (result i32) (i32.ne (i32.load8_u (i32.const 0)) (i32.const {expected}))))
          (core instance $app (instantiate $app))
          (func $run (result (result)) (canon lift (core func $app "run")))
          (instance $command (export "run" (func $run)))
          (export "wasi:cli/run@0.2.0" (instance $command)))"#
    )
}
