//! One change to a policy, as a value that can be worded and applied.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use difc_policy::{Policy, Site};

const ROUTE: &str = "[[route]]";

/// Sets one key of one table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edit {
    pub(super) original: Original,
    table: Target,
    key: String,
    /// As TOML.
    value: String,
}

/// The policy that an edit is for. A reload may replace that before the edit is tried.
#[derive(Clone)]
pub(super) struct Original {
    identity: usize,
    rewrite: Arc<Rewrite>,
}

type Rewrite =
    dyn Fn(&dyn Fn(&mut toml::Table) -> Option<()>) -> Result<Policy, String> + Send + Sync;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Target {
    /// As it is written: `[domain.notes]`.
    header: String,
    /// The words that send a reader there.
    directions: String,
    /// For a route, how many the file has before it.
    route: Option<usize>,
}

impl Edit {
    /// `line` is `key = value`.
    pub(crate) fn of_table(policy: &Policy, table: &Site, line: &str) -> Self {
        let earlier = policy
            .routes
            .iter()
            .filter(|route| route.site.span.start < table.span.start);
        let table = Target {
            header: table.table.clone(),
            directions: format!("in {} set", locate(policy, table)),
            route: (table.table == ROUTE).then(|| earlier.count()),
        };
        Self::new(policy, table, line)
    }

    /// For a table that the policy lacks.
    pub(crate) fn of_new_table(policy: &Policy, header: &str, line: &str) -> Self {
        let table = Target {
            header: header.to_owned(),
            directions: format!("add {header} with"),
            route: None,
        };
        Self::new(policy, table, line)
    }

    /// As in `in [a] set b = 1 and c = 2, and add [d] with e = 3`.
    pub(super) fn describe(edits: &[Self]) -> String {
        let of_table = |edits: &[Self]| {
            let lines: Vec<_> = (edits.iter())
                .map(|edit| format!("{} = {}", edit.key, edit.value))
                .collect();
            let directions = &edits.first()?.table.directions;
            Some(format!("{directions} {}", lines.join(" and ")))
        };
        let tables = edits.chunk_by(|a, b| a.table == b.table);
        tables
            .filter_map(of_table)
            .collect::<Vec<_>>()
            .join(", and ")
    }

    /// As the flow report names its table.
    pub(super) fn table_name(&self) -> &str {
        self.table.header.trim_matches(['[', ']'])
    }

    fn new(policy: &Policy, table: Target, line: &str) -> Self {
        let (key, value) = line.split_once(" = ").unwrap_or((line, ""));
        Self {
            original: Original {
                identity: policy.text_identity(),
                rewrite: Arc::new(policy.rewriter()),
            },
            table,
            key: key.to_owned(),
            value: value.to_owned(),
        }
    }

    /// None if the edit does not fit.
    fn apply(&self, root: &mut toml::Table) -> Option<()> {
        let table = if let Some(number) = self.table.route {
            root.get_mut("route")?.get_mut(number)?.as_table_mut()?
        } else {
            self.table_name()
                .splitn(2, '.')
                .try_fold(root, |outer, name| {
                    let inner = outer.entry(name).or_insert(toml::Table::new().into());
                    inner.as_table_mut()
                })?
        };
        table.insert(self.key.clone(), self.value.parse().ok()?);
        Some(())
    }
}

impl Original {
    /// Loads a copy with `edits` made. The error is the loader's message.
    pub(super) fn edited(&self, edits: &[Edit]) -> Result<Policy, String> {
        (self.rewrite)(&|root| edits.iter().try_for_each(|edit| edit.apply(root)))
    }
}

impl PartialEq for Original {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Original {}

impl Hash for Original {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

impl fmt::Debug for Original {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Original").finish_non_exhaustive()
    }
}

/// A table's header, with its file and line if it has them.
pub(crate) fn locate(policy: &Policy, table: &Site) -> String {
    match policy.line_of(table) {
        Some(number) => format!("{table} ({}:{number})", policy.name()),
        None => table.to_string(),
    }
}
