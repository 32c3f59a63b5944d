//! A path to values in a tool's arguments or result, such as `attachments.file_id`.

use std::collections::{BTreeMap, BTreeSet};

use linkify::{LinkFinder, LinkKind};
use serde_json::Value;

use crate::description::Text;
use crate::problem::{Problem, Span};

const LINKS: &str = "@links";
const MAX_STEPS: usize = 16;

/// Its steps name keys. A list on the way stands for each of its items.
#[derive(Debug)]
pub struct Field {
    pub written: String,
    pub span: Span,
    steps: Vec<String>,
    /// Whether it means the links in the values, and not the values.
    wants_links: bool,
}

impl Field {
    /// All that `arguments` has there. A server may read keys in any case, or a string as JSON, so
    /// those count too.
    pub fn given_in(&self, arguments: &Value) -> Vec<String> {
        let mut reached = Vec::new();
        reach(arguments, &self.steps, true, &mut reached);
        let read = if self.wants_links { links_in } else { texts_in };
        reached.into_iter().flat_map(read).collect()
    }

    /// The whole values that `result` has there. A table stands for its keys.
    pub fn found_in(&self, result: &Value) -> Vec<String> {
        let mut reached = Vec::new();
        reach(result, &self.steps, false, &mut reached);
        let read = if self.wants_links { links_in } else { members };
        reached.into_iter().flat_map(read).collect()
    }

    /// The values that every item of `result` has in one of `fields`.
    pub fn common_to_items(fields: &[Self], result: &Value) -> BTreeSet<String> {
        let paths: Vec<_> = fields.iter().map(|field| field.steps.as_slice()).collect();
        common(result, &paths)
    }

    /// False if the JSON Schema rules the field out.
    pub fn fits(&self, schema: &Value) -> bool {
        fits(schema, &self.steps)
    }

    pub(crate) fn parse(text: &Text) -> Result<Self, Problem> {
        let mut steps: Vec<_> = match text.as_str() {
            "." => Vec::new(),
            path => path.split('.').map(str::to_owned).collect(),
        };
        let wants_links = steps.pop_if(|last| last == LINKS).is_some();
        let is_odd = |step: &String| step.is_empty() || step.contains(['[', '*']) || step == LINKS;
        if steps.iter().any(is_odd) || steps.len() > MAX_STEPS {
            return Err((text.problem(format!("`{}` is not a field", text.value))).help(
                "write up to 16 names with dots between them, and no index: a list stands for its items",
            ));
        }
        Ok(Self {
            written: text.value.clone(),
            span: text.span.clone(),
            steps,
            wants_links,
        })
    }

    pub(crate) fn wants_links(&self) -> bool {
        self.wants_links
    }
}

/// Each key, string, number and boolean below `value`.
pub fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(table) => (table.keys().cloned())
            .chain(table.values().flat_map(texts_in))
            .collect(),
        plain => members(plain),
    }
}

/// Whatever a reader's program could make a link of, with a scheme or without.
pub fn links_in(value: &Value) -> Vec<String> {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(false).kinds(&[LinkKind::Url]);
    let mut links = Vec::new();
    for text in texts_in(value) {
        links.extend(finder.links(&text).map(|own| own.as_str().to_owned()));
        links.extend(
            text.split_whitespace()
                .filter_map(as_written_link)
                .map(str::to_owned),
        );
    }
    links
}

/// A browser follows addresses that have no plain host name, such as `//8.8.8.8` or `https:134744072`.
fn as_written_link(word: &str) -> Option<&str> {
    let target = word.split_once("](").map(|(_, target)| target);
    let bare = target
        .unwrap_or(word)
        .trim_start_matches(|own| "\"'`([<*".contains(own));
    let bare = bare.trim_end_matches(|own| "\"'`)]>*.,;:!?".contains(own));
    let lower = bare.to_ascii_lowercase();
    let is_link = target.is_some()
        || ["//", "http:", "https:"]
            .iter()
            .any(|own| lower.contains(own));
    Some(bare).filter(|own| is_link && own.contains(char::is_alphanumeric))
}

fn members(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(members).collect(),
        Value::Object(table) => table.keys().cloned().collect(),
        Value::String(text) => vec![text.clone()],
        // So that 4.0 is 4.
        Value::Number(number) if number.is_f64() => {
            Vec::from_iter(number.as_f64().map(|n| n.to_string()))
        }
        other => vec![other.to_string()],
    }
}

fn reach<'a>(value: &'a Value, steps: &[String], is_wary: bool, reached: &mut Vec<&'a Value>) {
    match (value, steps.split_first()) {
        (_, None) => reached.push(value),
        (Value::Array(items), _) => {
            (items.iter()).for_each(|own| reach(own, steps, is_wary, reached))
        }
        (Value::Object(table), Some((step, rest))) => {
            let is_it = |key: &String| {
                key == step || (is_wary && key.to_uppercase() == step.to_uppercase())
            };
            for (_, inner) in table.iter().filter(|(key, _)| is_it(key)) {
                reach(inner, rest, is_wary, reached);
            }
        }
        _ => reached.extend(is_wary.then_some(value)),
    }
}

fn common(value: &Value, paths: &[&[String]]) -> BTreeSet<String> {
    let (mut found, mut below) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for path in paths {
        match path.split_first() {
            Some((step, rest)) => below.entry(step).or_default().push(rest),
            None => found.extend(members(value)),
        }
    }
    if let (Value::Array(items), false) = (value, below.is_empty()) {
        let deeper: Vec<_> = paths
            .iter()
            .copied()
            .filter(|own| !own.is_empty())
            .collect();
        let of_items = items.iter().map(|item| common(item, &deeper));
        found.extend(of_items.reduce(|a, b| &a & &b).unwrap_or_default());
    }
    for (step, rests) in below {
        found.extend(
            value
                .get(step)
                .into_iter()
                .flat_map(|inner| common(inner, &rests)),
        );
    }
    found
}

fn fits(schema: &Value, steps: &[String]) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        return true;
    };
    let lists = ["anyOf", "oneOf", "allOf", "prefixItems"].map(|key| schema.get(key)?.as_array());
    let mut options = (lists
        .into_iter()
        .flatten()
        .flatten()
        .chain(schema.get("items")))
    .peekable();
    match schema.get("properties") {
        Some(properties) => properties.get(step).is_some_and(|inner| fits(inner, rest)),
        None if options.peek().is_some() => options.any(|option| fits(option, steps)),
        None => (schema.get("type")).is_none_or(|kind| kind == "object" || kind.is_array()),
    }
}
