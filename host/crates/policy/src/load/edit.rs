//! Setting keys in a copy of a policy, to learn what an edit would do before anyone makes it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::check::check;
use crate::description::{self, Description, Map, Spanned, Text};
use crate::policy::{Policy, WrittenPolicy};
use crate::problem::{Location, Problem};

impl WrittenPolicy {
    /// Checks a copy in which each table has its line, `key = value`. A named table that is missing
    /// is added. The copy is for its flows, not to be run. The error is one line.
    pub fn edited<'a>(
        &self,
        edits: impl IntoIterator<Item = (&'a Location, &'a str)>,
    ) -> Result<Policy, String> {
        let mut description = self.description.clone();
        for (location, line) in edits {
            let keys = line.parse().map_err(|_| "not valid TOML")?;
            Edit { location, keys }.apply(&mut description)?;
        }
        check(description, self.source.clone()).map_err(Problem::into_message)
    }
}

struct Edit<'a> {
    location: &'a Location,
    keys: toml::Table,
}

impl Edit<'_> {
    fn apply(self, policy: &mut Description) -> Result<(), String> {
        let path = self.location.path();
        let missing = || format!("there is no {}", self.location);
        match path.split_once('.').unwrap_or((path, "")) {
            ("server", _) => self.set(&mut policy.server),
            ("terminal", _) => self.set(&mut policy.terminal),
            ("auth", _) => self.set(policy.auth.as_mut().ok_or_else(missing)?),
            ("route", _) => self.set(
                policy
                    .route
                    .get_mut(self.location.index)
                    .ok_or_else(missing)?,
            ),
            ("role", name) => self.set_named(&mut policy.role, name),
            ("origin", name) => self.set_named(&mut policy.origin, name),
            ("domain", name) => self.set_named(&mut policy.domain, name),
            ("mount", name) => self.set_named(&mut policy.mount, name),
            ("network", name) => self.set_named(&mut policy.network, name),
            ("bucket", name) => self.set_named(&mut policy.bucket, name),
            ("database", name) => self.set_named(&mut policy.database, name),
            ("mailbox", name) => self.set_named(&mut policy.mailbox, name),
            ("function", name) => self.set_named(&mut policy.function, name),
            _ => Err(missing()),
        }
    }

    fn set_named<T: Serialize + DeserializeOwned>(
        &self,
        tables: &mut Map<Spanned<T>>,
        name: &str,
    ) -> Result<(), String> {
        if let Some(table) = tables.get_mut(name) {
            return self.set(table);
        }
        let table: T = self.read_over(toml::Table::new())?;
        tables.insert(Text::new(name, name), Spanned::new(name, table));
        Ok(())
    }

    fn set<T: Serialize + DeserializeOwned>(&self, table: &mut Spanned<T>) -> Result<(), String> {
        let old = toml::Table::try_from(&table.value).map_err(|cause| cause.to_string())?;
        table.value = self.read_over(old)?;
        Ok(())
    }

    /// Reads `keys` with the edit's in place of theirs, so the edit meets the checks that a file does.
    fn read_over<T: DeserializeOwned>(&self, mut keys: toml::Table) -> Result<T, String> {
        keys.extend(self.keys.clone());
        description::from_table(self.location.path(), keys).map_err(Problem::into_message)
    }
}
