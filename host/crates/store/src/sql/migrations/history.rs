//! Matching a folder's files against those that a database has had.

use std::collections::{HashMap, HashSet};

use super::folder::{File, Folder};
use super::markers;
use super::names::Kind;
use super::order::Order;
use super::script::{Migration, digest_of};

/// The name and digest of each migration that has been applied.
pub type History = Vec<(String, String)>;

impl Folder {
    /// Each of `history` as it ran. `fault` words what is wrong with one, given its name.
    pub(super) fn recorded(
        &self,
        history: &History,
        fault: impl Fn(&str, &str) -> String,
    ) -> Result<Vec<Migration>, String> {
        let find = |(name, digest): &(String, String)| {
            let file = self.files.get(name);
            let file = file.ok_or_else(|| fault(name, "is gone; put it back"))?;
            as_it_ran(name, file, digest)?
                .ok_or_else(|| fault(name, "has changed since; put the change in a new file"))
        };
        history.iter().map(find).collect()
    }

    /// Those that a database with `history` has yet to have, in order.
    pub(super) fn pending(
        &self,
        history: &History,
        passed_over: &[String],
    ) -> Result<Vec<Migration>, String> {
        let fault = |name: &str, what: &str| format!("{name} has been applied, and {what}");
        self.recorded(history, fault)?;
        let latest: HashMap<_, _> = history
            .iter()
            .map(|(name, digest)| (name.as_str(), digest))
            .collect();
        let order = Order::of(self, &latest.keys().copied().collect(), passed_over)?;
        if let Some((name, why)) = order.unsure.first() {
            return Err(format!(
                "{name} {why}. If it is no migration, move it out of the folder"
            ));
        }
        let places: HashMap<_, _> = order.once.iter().copied().zip(0_usize..).collect();
        let last = order.once.iter().rfind(|name| latest.contains_key(*name));
        let mut pending = Vec::new();
        for name in order.once.iter().filter(|name| !latest.contains_key(*name)) {
            let is_later = |other: &str| places.get(other) > places.get(name);
            // Prisma and Diesel apply a subfolder that a merge has put among the older ones.
            if let Some(last) = last.filter(|last| is_later(last) && !name.contains('/')) {
                let what = format!("now comes after {name}; give that a later name");
                return Err(fault(last, &what));
            }
            let migration = self.forward(name)?;
            let needed = markers::dependencies(migration.text()).map(|id| format!("{id}.sql"));
            if let Some(later) = needed
                .max_by_key(|other| places.get(other.as_str()))
                .filter(|other| is_later(other))
            {
                return Err(format!(
                    "{name} depends on {later}, which comes after it; give it a later name"
                ));
            }
            pending.push(migration);
        }
        // Format 1 recorded the digest of the whole text, whatever marks it has.
        let ran_whole = |name: &str| {
            let text = self.files.get(name).and_then(|file| file.text().ok());
            text.is_some_and(|text| latest.get(name) == Some(&&digest_of(&text)))
        };
        for name in order.repeated.into_iter().filter(|name| !ran_whole(name)) {
            let migration = self.forward(name)?;
            if latest.get(name) != Some(&&migration.digest) {
                pending.push(migration);
            }
        }
        Ok(pending)
    }

    /// Format 1 read only the SQL files at the top. Of the rest, gives all that could now run or be
    /// refused, and those among them that should not run: they are unsure, or were copied to the top.
    pub(super) fn unread_by_format_1(
        &self,
        history: &History,
    ) -> Result<(Vec<String>, Vec<String>), String> {
        let applied: HashSet<_> = history.iter().map(|(name, _)| name.as_str()).collect();
        let content = |name: &str| Some(digest_of(self.files.get(name)?.text().ok()?.trim()));
        let copied: HashSet<_> = applied.iter().filter_map(|name| content(name)).collect();
        let order = Order::of(self, &applied, &[])?;
        let unsure: HashSet<_> = order.unsure.iter().map(|(name, _)| *name).collect();
        let unread = self.files.iter().filter(|(name, file)| {
            file.kind != Kind::Undo
                && (name.contains('/') || !name.to_ascii_lowercase().ends_with(".sql"))
        });
        let unread: Vec<_> = unread.map(|(name, _)| name.clone()).collect();
        let is_doubtful = |name: &&String| {
            unsure.contains(name.as_str()) || content(name).is_some_and(|own| copied.contains(&own))
        };
        let doubtful = unread.iter().filter(is_doubtful).cloned().collect();
        Ok((unread, doubtful))
    }

    fn forward(&self, name: &str) -> Result<Migration, String> {
        let file = self.files.get(name).ok_or(format!("{name} is gone"))?;
        let migration = Migration::forward(name, file.text()?)?;
        let is_flyways = matches!(
            file.kind,
            Kind::Versioned(_) | Kind::Baseline(_) | Kind::Repeatable
        );
        let placeholder = migration
            .statements()
            .find_map(|(at, sql)| Some(at + sql.find("${")?));
        match placeholder.filter(|_| is_flyways) {
            Some(at) => Err(format!(
                "{}: the host does not fill in Flyway's placeholders; write the value",
                migration.place(at)
            )),
            None => Ok(migration),
        }
    }
}

/// None if the file has changed.
fn as_it_ran(name: &str, file: &File, digest: &str) -> Result<Option<Migration>, String> {
    let text = file.text()?;
    Ok(match Migration::forward(name, text.clone()) {
        Ok(forward) if forward.digest == digest => Some(forward),
        _ if digest_of(&text) == digest => Some(Migration::whole(name, text)),
        // Its text of that time is gone, and its new text takes its place.
        _ if file.kind == Kind::Repeatable => {
            let mut replaced = Migration::whole(name, String::new());
            digest.clone_into(&mut replaced.digest);
            Some(replaced)
        }
        _ => None,
    })
}
