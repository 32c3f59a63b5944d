//! Making the edit that a denial prints, as a person would.

use toml::{Table, Value};

#[derive(Debug, PartialEq)]
pub struct Offer {
    /// Each is a table's dotted name, a key and its new value.
    edits: Vec<(String, String, Value)>,
    pub comment: String,
}

impl Offer {
    pub fn find(denial: &str) -> Option<Self> {
        let (_, advice) = denial.split_once("To allow it: ")?;
        let (advice, comment) = advice.split_once(" # ").unwrap_or((advice, ""));
        let (before, _) = advice
            .split_once(" = [")
            .or_else(|| advice.rsplit_once(" = "))?;
        let start = ["in [", "add ["]
            .map(|words| before.rfind(words))
            .into_iter()
            .max()??;
        let mut edits = Vec::new();
        for clause in advice[start..].split(", and ") {
            let (directions, lines) =
                (clause.split_once(" set ")).or(clause.split_once(" with "))?;
            let table = directions.split(['[', ']']).nth(1).unwrap();
            for line in lines.split(" and ") {
                let line: Table = line.parse().unwrap_or_else(|_| panic!("{denial}"));
                edits.extend(
                    line.into_iter()
                        .map(|(key, value)| (table.to_owned(), key, value)),
                );
            }
        }
        let comment = comment.to_owned();
        Some(Self { edits, comment })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.edits.iter().map(|(_, key, _)| key.as_str())
    }

    pub fn applied_to(&self, policy: &str) -> String {
        let mut root: Table = policy.parse().unwrap();
        for (table, key, value) in &self.edits {
            let table = table.split('.').fold(&mut root, |outer, name| {
                let inner = outer.entry(name).or_insert(Table::new().into());
                inner.as_table_mut().unwrap()
            });
            table.insert(key.clone(), value.clone());
        }
        root.to_string()
    }
}
