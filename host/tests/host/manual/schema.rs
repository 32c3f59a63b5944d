//! `difc-host schema` describes each key, accepts real policies and refuses wrong shapes.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::json_schema::{Extent, as_json, printed_schema, validate};
use crate::support::*;

#[test]
fn each_key_has_a_description() {
    let schema = printed_schema();
    let (mut waiting, mut described) = (vec![&schema], 0);
    while let Some(part) = waiting.pop() {
        if part["type"] == "object" {
            for (key, rule) in part["properties"].as_object().into_iter().flatten() {
                assert!(rule["description"].is_string(), "`{key}` has none");
                described += 1;
            }
        }
        match part {
            Value::Object(entries) => waiting.extend(entries.values()),
            Value::Array(items) => waiting.extend(items),
            _ => {}
        }
    }
    assert!(described > 100, "{described}");
}

#[test]
fn each_policy_of_the_repository_fits_the_schema_until_a_key_is_misspelt() {
    let (schema, mut checked) = (printed_schema(), 0);
    let check = |text: &str| validate(&schema, &as_json(text), Extent::Whole);
    let folders = ["policies", "examples", "benches", "host/templates"];
    for path in folders
        .iter()
        .flat_map(|name| toml_files(&repository().join(name)))
    {
        let text = std::fs::read_to_string(&path).unwrap();
        if text.lines().any(|line| line == "version = 1") {
            assert_eq!(check(&text), Ok(()), "{}", path.display());
            let misspelt = text.replace("\ncomponent =", "\nclearence = []\ncomponent =");
            assert_has(&check(&misspelt).unwrap_err(), "unknown key `clearence`");
            checked += 1;
        }
    }
    assert!(checked >= 5, "{checked}");
}

#[test]
fn the_schema_refuses_a_wrong_shape_and_accepts_its_mended_twin() {
    let schema = printed_schema();
    let check = |lines: &str| {
        let text = format!("version = 1\n[domain.app]\ncomponent = 'app.wasm'\n{lines}");
        validate(&schema, &as_json(&text), Extent::Whole)
    };
    let jwt = "[auth]\nkind = 'jwt'\nissuer = 'i'\naudience = 'a'\njwks = 'keys.json'";
    for (wrong, mended) in [
        ("reuse = 'lable'", "reuse = 'label'"),
        ("limits.handles = 15", "limits.handles = 16"),
        ("limits.memory = true", "limits.memory = '1MiB'"),
        (
            "[mount.m]\nhost = 'a'",
            "[mount.m]\nhost = 'a'\nguest = '.'",
        ),
        (
            "[[route]]\npath = '/'",
            "[[route]]\npath = '/'\ndomain = 'app'",
        ),
        ("[network.n]", "[network.n]\nlisten = ['tcp://127.0.0.1:1']"),
        (
            "[store]\nurl = { name = 'A' }",
            "[store]\nurl = { env = 'A' }",
        ),
        ("[auth]\nkind = 'jwt'", jwt),
        (
            "[auth]\nkind = 'embedded'\nsignup = true",
            "[auth]\nkind = 'accounts'\nsignup = true",
        ),
        (
            &format!("{jwt}\nalgorithms = ['HS256']"),
            &format!("{jwt}\nalgorithms = ['ES256']"),
        ),
    ] {
        assert!(check(wrong).is_err(), "{wrong}");
        assert_eq!(check(mended), Ok(()), "{mended}");
    }
}

/// Those in `folder` and in the folders directly under it.
fn toml_files(folder: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten();
        entries
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    let mut paths = list(folder);
    paths.extend(list(folder).iter().flat_map(|inner| list(inner)));
    paths.retain(|path| path.extension().is_some_and(|kind| kind == "toml"));
    paths
}
