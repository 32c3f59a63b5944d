//! Which of a folder's files go forward, and in what order.

use std::collections::{HashMap, HashSet};

use super::folder::{Folder, JOURNAL};
use super::names::{self, Kind, UNDO_WORDS, Version};

pub(super) struct Order<'a> {
    /// Those that run once.
    pub(super) once: Vec<&'a str>,
    /// Those that run after them, and again whenever they change.
    pub(super) repeated: Vec<&'a str>,
    /// Each file that may or may not be a migration, and why.
    pub(super) unsure: Vec<(&'a str, String)>,
}

type Named<'a> = (&'a str, &'a Kind);

impl<'a> Order<'a> {
    /// Files that are `applied` have had their place, so nothing is unsure about them.
    pub(super) fn of(
        folder: &'a Folder,
        applied: &HashSet<&str>,
        passed_over: &[String],
    ) -> Result<Self, String> {
        let passed_over: HashSet<_> = passed_over.iter().map(String::as_str).collect();
        let all = folder.files.iter();
        let all: Vec<Named<'_>> = all
            .map(|(name, file)| (name.as_str(), &file.kind))
            .filter(|(name, _)| !passed_over.contains(name))
            .collect();
        let mut order = Self {
            once: Vec::new(),
            repeated: Vec::new(),
            unsure: Vec::new(),
        };
        match &folder.journal {
            Some(journal) => order.follow_journal(journal, &all)?,
            None => order.follow_names(&all, applied),
        }
        order.unsure.retain(|(name, _)| !applied.contains(name));
        Ok(order)
    }

    fn follow_journal(&mut self, journal: &[String], all: &[Named<'a>]) -> Result<(), String> {
        let mut unlisted: HashMap<_, _> = all.iter().copied().collect();
        for listed in journal {
            match unlisted.remove_entry(listed.as_str()) {
                Some((name, Kind::Unsure(why))) => self.doubt(name, why),
                Some((name, _)) => self.once.push(name),
                None => return Err(format!("{JOURNAL} lists {listed} twice, or it is gone")),
            }
        }
        for (name, kind) in all.iter().filter(|(name, _)| unlisted.contains_key(name)) {
            match kind {
                Kind::Undo => {}
                Kind::Unsure(why) => self.doubt(name, why),
                _ => self.doubt(name, &format!("is not listed in {JOURNAL}")),
            }
        }
        Ok(())
    }

    fn follow_names(&mut self, all: &[Named<'a>], applied: &HashSet<&str>) {
        let (mut versions, mut numbered) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
        for (name, kind) in all {
            match kind {
                Kind::Versioned(version) => drop(versions.insert(version)),
                Kind::Plain(number) => numbered.entry(*number).or_default().push(*name),
                _ => {}
            }
        }
        let forward: HashSet<_> = numbered
            .values()
            .flatten()
            .filter(|name| !speaks_of_undoing(name))
            .map(|name| without_direction(name))
            .collect();
        let baseline = baseline(all, applied);
        let is_covered = |version| baseline.is_some_and(|(_, covered)| version <= covered);
        let mut once: Vec<(Option<Version>, Named<'_>)> = Vec::new();
        for &(name, kind) in all {
            let version = match kind {
                Kind::Plain(number) if speaks_of_undoing(name) => {
                    if forward.contains(&without_direction(name)) {
                        continue;
                    }
                    if numbered.get(number).is_some_and(|alike| alike.len() > 1) {
                        self.doubt(name, "may undo another file; end its name with `.down.sql` if it does, and with `.up.sql` if not");
                        continue;
                    }
                    number.map(|number| vec![number])
                }
                Kind::Plain(number) => number.map(|number| vec![number]),
                Kind::Subfolder(number) => Some(vec![*number]),
                Kind::Versioned(version) if !is_covered(version) => Some(version.clone()),
                Kind::Baseline(version) if baseline.is_some_and(|(own, _)| own == name) => {
                    Some(version.clone())
                }
                Kind::UndoOrUnordered(version) if versions.is_empty() => Some(version.clone()),
                Kind::UndoOrUnordered(version) if !versions.contains(version) => {
                    self.doubt(name, "goes back in Flyway and forward in refinery, and no `V` file has its version; if it goes forward, start its name with `V`");
                    continue;
                }
                Kind::Repeatable => {
                    self.repeated.push(name);
                    continue;
                }
                Kind::Unsure(why) => {
                    self.doubt(name, why);
                    continue;
                }
                _ => continue,
            };
            once.push((version, (name, kind)));
        }
        once.sort_by_cached_key(|(version, (name, kind))| match kind {
            Kind::Subfolder(_) => (version.clone(), names::subfolder_order(name)),
            _ => (version.clone(), (*name).to_owned()),
        });
        self.doubt_the_order(&once, applied);
        self.once = once.into_iter().map(|(_, (name, _))| name).collect();
        (self.repeated).sort_by_key(|name| name.rsplit('/').next());
    }

    fn doubt_the_order(&mut self, once: &[(Option<Version>, Named<'a>)], applied: &HashSet<&str>) {
        if once.iter().any(|(version, _)| version.is_some()) {
            for (_, (name, _)) in once.iter().filter(|(version, _)| version.is_none()) {
                self.doubt(name, "has no number, though other files have, so the host cannot tell when it should run");
            }
        }
        for ((version, (first, kind)), (next_version, (next, next_kind))) in
            once.iter().zip(once.iter().skip(1))
        {
            let is_unclear = match (kind, next_kind) {
                (Kind::Plain(_), Kind::Plain(_)) => {
                    version == next_version
                        && names::natural_order(first) > names::natural_order(next)
                }
                (Kind::Subfolder(_), Kind::Subfolder(_)) => {
                    names::subfolder_order(first) > names::subfolder_order(next)
                }
                (Kind::Versioned(_), _) | (_, Kind::Versioned(_)) => version == next_version,
                _ => false,
            };
            let (new, other) = match applied.contains(next) {
                true => (first, next),
                false => (next, first),
            };
            if is_unclear {
                let why = format!(
                    "may come before or after {other}; give the two different numbers of one length"
                );
                self.doubt(new, &why);
            }
        }
    }

    fn doubt(&mut self, name: &'a str, why: &str) {
        self.unsure.push((name, why.to_owned()));
    }
}

/// A new database starts from the latest, and any other keeps the one that it started from.
fn baseline<'a>(all: &[Named<'a>], applied: &HashSet<&str>) -> Option<(&'a str, &'a Version)> {
    let baselines = all.iter().filter_map(|&(name, kind)| match kind {
        Kind::Baseline(version) if applied.is_empty() || applied.contains(name) => {
            Some((name, version))
        }
        _ => None,
    });
    baselines.max_by_key(|(_, version)| *version)
}

/// As `2_name_down.sql` does, and `3_scale_down.sql` too.
fn speaks_of_undoing(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    !lower.ends_with(".up.sql")
        && lower.split('.').nth(1) != Some("do")
        && (names::words(name).iter()).any(|word| UNDO_WORDS.contains(&word.as_str()))
}

fn without_direction(name: &str) -> Vec<String> {
    let mut words = names::words(name);
    words.retain(|word| !UNDO_WORDS.contains(&word.as_str()) && word != "up" && word != "do");
    words
}
