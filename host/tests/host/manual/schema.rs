//! `difc-host schema` agrees with the parser on each key, type, choice and range.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::json_schema::{Extent, as_json, members, printed_schema, validate};
use crate::support::*;

const EVERY_KEY: &str = include_str!("../fixtures/every-key.toml");
const LOGINS: [&str; 4] = [
    "kind = 'accounts'\nsignup = true\nexpiry = '1h'",
    "kind = 'jwt'\nissuer = 'i'\naudience = 'a'\njwks = 'keys.json'\nalgorithms = ['ES256']\n\
     user = 'sub'\ngroups = 'groups'\nclaims.org = 'org'\ncookie = 'token'",
    "kind = 'header'\nproxies = ['127.0.0.1']\nuser = 'x-u'\ngroups = 'x-g'\nclaims.org = 'x-o'",
    "kind = 'embedded'\nclaims.org = 'Their firm'",
];
/// So unlike any key or choice that the parser lists them all.
const NONSENSE: &str = "zzzzzzzzzzzzzzzzzzzz";
/// The parser's words for the faults that a schema can see.
const FAULTS_OF_SHAPE: [&str; 5] = [
    "unknown key",
    "but this is of type",
    "needs the key",
    "must be from",
    "` cannot be `",
];

/// One value of a valid policy, and the part of the schema that describes it.
struct Place {
    policy: Value,
    pointer: String,
    schema: Value,
}

#[test]
fn the_schema_has_the_parsers_keys_and_choices() {
    let (mut described, mut tried) = (BTreeSet::new(), BTreeSet::new());
    for place in places(&printed_schema()) {
        let (schema, at) = (&place.schema, &place.pointer);
        if let Some(keys) = schema["properties"].as_object() {
            let mut table = place.value().clone();
            let name = |key: &String| format!("{key}: {}", keys[key]["description"]);
            described.extend(keys.keys().map(name));
            tried.extend(table.as_object().unwrap().keys().map(name));
            table[NONSENSE] = true.into();
            let keys = keys.keys().cloned().collect();
            assert_eq!(choices(&place.with(table)), keys, "{at}");
            assert_eq!(schema["additionalProperties"], false, "{at}");
        }
        // Each kind of login has a schema of its own.
        if schema["type"] == "string" && schema["enum"].is_array() && at != "/auth/kind" {
            let listed = serde_json::from_value(schema["enum"].clone()).unwrap();
            assert_eq!(choices(&place.with(NONSENSE.into())), listed, "{at}");
        }
        if at == "/auth/kind" {
            assert_eq!(choices(&place.with(NONSENSE.into())).len(), LOGINS.len());
        }
    }
    let untried: Vec<_> = described.difference(&tried).collect();
    assert!(untried.is_empty(), "every-key.toml lacks {untried:?}");
    assert!(described.iter().all(|key| !key.ends_with(": null")));
}

#[test]
fn the_schema_refuses_each_wrong_shape_and_nothing_that_the_parser_takes() {
    let (schema, mut verdicts) = (printed_schema(), BTreeSet::new());
    for place in places(&schema).iter().filter(|at| !at.pointer.is_empty()) {
        for policy in place.variations() {
            let (by_schema, by_parser) =
                (validate(&schema, &policy, Extent::Whole), parse(&policy));
            let change = format!("{} = {:?}", place.pointer, policy.pointer(&place.pointer));
            match &by_parser {
                Ok(()) => assert_eq!(by_schema, Ok(()), "{change}"),
                Err(why) if FAULTS_OF_SHAPE.iter().any(|fault| why.contains(fault)) => {
                    assert!(by_schema.is_err(), "the schema allows {change}\n{why}");
                }
                Err(_) => {}
            }
            verdicts.insert((by_schema.is_ok(), by_parser.is_ok()));
        }
    }
    assert!(verdicts.contains(&(true, true)) && verdicts.contains(&(false, false)));
}

#[test]
fn each_policy_of_the_repository_fits_the_schema_until_a_key_is_misspelt() {
    let schema = printed_schema();
    let files = repository().join("policies").read_dir().unwrap();
    let files = files.map(|file| file.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|kind| kind == "toml"));
    for path in files.chain([repository().join("host/templates/policy.toml")]) {
        let text = std::fs::read_to_string(&path).unwrap();
        let check = |text: &str| validate(&schema, &as_json(text), Extent::Whole);
        assert_eq!(check(&text), Ok(()), "{}", path.display());
        let misspelt = text.replace("\ncomponent =", "\nclearence = []\ncomponent =");
        assert_has(&check(&misspelt).unwrap_err(), "unknown key `clearence`");
    }
}

impl Place {
    fn value(&self) -> &Value {
        self.policy.pointer(&self.pointer).unwrap()
    }

    fn with(&self, value: Value) -> Value {
        let mut policy = self.policy.clone();
        *policy.pointer_mut(&self.pointer).unwrap() = value;
        policy
    }

    /// The policy with a value of each type here, with each end of the range, and with no value.
    fn variations(&self) -> Vec<Value> {
        let ends = ["minimum", "maximum"].map(|end| self.schema[end].as_i64());
        let near_ends = ends.into_iter().flatten().flat_map(|n| [n - 1, n, n + 1]);
        let numbers = near_ends.chain([-1, 1, i64::MAX]).map(Value::from);
        let others = json!([true, 1.5, NONSENSE, [], [1], {}, { NONSENSE: 1 }]);
        let values = numbers.chain(others.as_array().unwrap().clone());
        let mut policies: Vec<_> = values.map(|value| self.with(value)).collect();

        let (parent, key) = self.pointer.rsplit_once('/').unwrap();
        let mut without = self.policy.clone();
        if let Some(table) = without.pointer_mut(parent).unwrap().as_object_mut() {
            table.remove(key);
            policies.push(without);
        }
        policies
    }
}

fn places(schema: &Value) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, login) in LOGINS.iter().enumerate() {
        let shared = "accepts = ['secret']\nvouches = ['checked']\nstrip_cookies = ['id']\npass_cookies = ['theme']\npass_headers = ['x-token']";
        let policy = as_json(&format!("{EVERY_KEY}\n[auth]\n{login}\n{shared}"));
        assert_eq!(parse(&policy), Ok(()));
        assert_eq!(validate(schema, &policy, Extent::Whole), Ok(()));
        let mut waiting = vec![match index {
            0 => (String::new(), schema),
            _ => ("/auth".to_owned(), &schema["properties"]["auth"]),
        }];
        while let Some((pointer, mut schema)) = waiting.pop() {
            let value = policy.pointer(&pointer).unwrap();
            if schema.get("type").is_none() {
                let fits = |option: &&Value| validate(option, value, Extent::Whole).is_ok();
                let mut options = schema["anyOf"].as_array().unwrap().iter();
                schema = options.find(fits).unwrap();
            }
            let inner = members(schema, value).into_iter();
            waiting.extend(inner.map(|(key, _, schema)| (format!("{pointer}/{key}"), schema)));
            places.push(Place {
                policy: policy.clone(),
                pointer,
                schema: schema.clone(),
            });
        }
    }
    places
}

fn parse(policy: &Value) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy.toml");
    std::fs::write(&path, toml::to_string(policy).unwrap()).unwrap();
    let loaded = difc_host::Policy::load(path);
    loaded.map(drop).map_err(|error| error.to_string())
}

/// What the parser offers in place of the nonsense in `policy`.
fn choices(policy: &Value) -> BTreeSet<String> {
    let error = parse(policy).unwrap_err();
    assert_has(&error, "the choices are");
    let (_, list) = error.split_once("the choices are").unwrap();
    let names = list.split('`').skip(1).step_by(2);
    names.map(str::to_owned).collect()
}
