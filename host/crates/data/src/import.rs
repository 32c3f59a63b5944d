//! Reading an archive in. Nothing is changed until all of it has been checked.

use std::fs::File;

use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_policy::Policy;
use difc_runtime::migrations_of;
use difc_store::AdminRequestKind;
use difc_store::archive::{Reader, Record, damaged};
use difc_store::sql::{History, Migrations, ShareHead, StoredDatabase, StoredRow};

use crate::progress::Progress;
use crate::restore::{ItemDestination, RestoreState};
use crate::{StoredData, database_error, open_database};

const ITEMS_PER_STEP: usize = 1000;
const BYTES_PER_STEP: u64 = 32 << 20;

pub struct Imported {
    pub written: u64,
    pub already_there: u64,
}

/// What has to be written. A record is known by its offset, and some by their order too.
#[derive(Default)]
struct Plan {
    entries: Vec<(i64, u64)>,
    databases: Vec<DatabasePlan>,
    items: Vec<u64>,
    already_there: u64,
    /// How many records would overwrite different data.
    conflicts: u64,
    first_conflict: Option<String>,
}

struct DatabasePlan {
    name: String,
    archived: History,
    passed_over: Option<Vec<String>>,
    /// None until a share is selected.
    migrations: Option<Migrations>,
    shares: Vec<ShareHead>,
    rows: Vec<(i64, u64)>,
    /// The rows that migrations inserted, if they are to replace the database's own.
    seeds: Option<(ShareHead, Vec<StoredRow>)>,
}

pub fn import(
    policy: &Policy,
    tags: TagSet,
    archive: File,
    may_overwrite: bool,
) -> Result<Imported, Error> {
    let mut progress = Progress::new("Checking", None);
    let mut archive = Reader::verify(archive, || progress.advance(1))?;
    let stored = StoredData::open_for_import(policy, tags)?;
    let mut progress = Progress::new("Comparing", Some(progress.done));
    let plan = stored
        .store
        .with_snapshot(|store| stored.plan(store, &mut archive, &mut progress))?;
    match (plan.conflicts, &plan.first_conflict) {
        (count, Some(first)) if !may_overwrite => Err(Error::failed(format!(
            "{count} item(s) differ from what is stored, such as one {first}; nothing was changed. `--overwrite` replaces them"
        ))),
        _ => stored.apply(plan, &mut archive),
    }
}

impl StoredData<'_> {
    fn plan(
        &self,
        store: &difc_store::Snapshot<'_>,
        archive: &mut Reader,
        progress: &mut Progress,
    ) -> Result<Plan, Error> {
        let mut plan = Plan::default();
        archive.go_to(0)?;
        loop {
            progress.advance(1);
            let (offset, record) = (archive.offset, archive.next_record()?);
            match record {
                Record::End { .. } => return self.plan_seeds(plan),
                Record::Database {
                    name,
                    migrations,
                    passed_over,
                } => {
                    plan.databases.push(DatabasePlan {
                        name,
                        archived: migrations,
                        passed_over,
                        migrations: None,
                        shares: Vec::new(),
                        rows: Vec::new(),
                        seeds: None,
                    });
                }
                Record::Entry {
                    ref label, order, ..
                } if label.is_under(&self.tags) => {
                    let entry = record.into_entry()?;
                    if plan.needs(store.holds(&entry)?, &entry.label, &entry.bucket) {
                        plan.entries.push((order, offset));
                    }
                }
                Record::Share {
                    label,
                    slot,
                    last_ids,
                } => {
                    let share = ShareHead {
                        label,
                        slot,
                        last_ids,
                        rows: 0,
                        bytes: 0,
                    };
                    if share.is_seeds() {
                        plan.database()?.seeds = Some((share, Vec::new()));
                    } else if share.label.is_under(&self.tags) {
                        self.plan_share(plan.database()?, share)?;
                    }
                }
                Record::Row { ref label, .. } if plan.seeds_under(label).is_some() => {
                    let row = record.into_row()?;
                    plan.seeds_under(&row.label)
                        .into_iter()
                        .for_each(|seeds| seeds.push(row.clone()));
                }
                Record::Row {
                    ref label, order, ..
                } if label.is_under(&self.tags) => {
                    let (row, DatabasePlan { name, shares, .. }) =
                        (record.into_row()?, plan.database()?);
                    shares
                        .last()
                        .filter(|share| share.label == row.label)
                        .ok_or_else(|| damaged("a row lacks its share"))?;
                    let name = name.clone();
                    let held = self
                        .databases
                        .get(&name)
                        .map_or(Ok(None), |database| database.holds(&row))
                        .map_err(database_error(&name))?;
                    if plan.needs(held, &row.label, &name) {
                        plan.database()?.rows.push((order, offset));
                    }
                }
                Record::Item(item) if item.label.is_under(&self.tags) => {
                    let is_there = ItemDestination::of(self.policy, &item)?.is_there(archive)?;
                    if plan.needs(is_there, &item.label, &item.mount) {
                        plan.items.push(offset);
                    }
                }
                _ => {}
            }
        }
    }

    fn plan_share(&self, plan: &mut DatabasePlan, share: ShareHead) -> Result<(), Error> {
        self.plan_migrations(plan)?;
        let (name, stored) = (&plan.name, self.databases.get(&plan.name));
        if stored
            .map_or(Ok(false), |database| database.has_rival(&share))
            .map_err(database_error(name))?
        {
            let why = format!(
                "another label there makes the same row ids as {}; import into a new database",
                share.label
            );
            return Err(unfit(name, &why));
        }
        plan.shares.push(share);
        Ok(())
    }

    fn plan_migrations(&self, plan: &mut DatabasePlan) -> Result<(), Error> {
        let name = &plan.name;
        if plan.migrations.is_none() {
            let table = (self
                .policy
                .databases
                .iter()
                .find(|table| table.name == *name))
            .ok_or_else(|| unfit(name, "the policy has no such table"))?;
            let applied = self.databases.get(name).map(StoredDatabase::history);
            let applied = applied.transpose().map_err(database_error(name))?;
            let all = migrations_of(self.policy, table)?;
            (all.fit(&plan.archived, &applied.unwrap_or_default()))
                .map_err(|why| unfit(name, &why.to_string()))?;
            plan.migrations = Some(all);
        }
        Ok(())
    }

    /// A migration may insert a random key, to which guests' rows then point. So the archive's seeds
    /// replace the database's own, unless that has guests' rows too.
    fn plan_seeds(&self, mut plan: Plan) -> Result<Plan, Error> {
        for mut own in std::mem::take(&mut plan.databases) {
            if own.seeds.is_some() && self.tags.is_everything() {
                self.plan_migrations(&mut own)?;
            }
            let (stored, failed) = (self.databases.get(&own.name), database_error(&own.name));
            if let Some((stored, (_, rows))) =
                stored.zip(own.seeds.as_ref().filter(|_| own.migrations.is_some()))
                && !stored.shares().map_err(&failed)?.is_empty()
            {
                let is_behind = stored.history().map_err(&failed)?.len() < own.archived.len();
                if is_behind || stored.has_seeds(rows).map_err(&failed)? {
                    own.seeds = None;
                } else {
                    plan.conflicts += 1;
                    let place = format!(
                        "that a migration inserted into `{}`",
                        own.name.escape_debug()
                    );
                    plan.first_conflict.get_or_insert(place);
                }
            }
            drop(failed);
            plan.databases.push(own);
        }
        Ok(plan)
    }

    fn apply(&self, plan: Plan, archive: &mut Reader) -> Result<Imported, Error> {
        let rows: usize = plan.databases.iter().map(|each| each.rows.len()).sum();
        let total = plan.entries.len() + rows + plan.items.len();
        let mut progress = Progress::new("Importing", Some(total as u64));
        for plan in plan.databases {
            let Some(migrations) = plan.migrations else {
                continue;
            };
            let failed = database_error(&plan.name);
            let database = open_database(self.policy, &self.store, &plan.name)?;
            (database.migrate(&migrations, &plan.archived, plan.passed_over.as_deref()))
                .map_err(&failed)?;
            if let Some((head, rows)) = plan.seeds {
                database.replace_seeds(&head, rows).map_err(&failed)?;
            }
            database.enrol(&plan.shares).map_err(&failed)?;
            let restore = |rows: Vec<_>| database.restore(rows).map_err(&failed);
            in_order(archive, plan.rows, &mut progress, Record::into_row, restore)?;
        }
        let (read, restore) = (Record::into_entry, |all| Ok(self.store.restore(all)?));
        in_order(archive, plan.entries, &mut progress, read, restore)?;
        let mut state = RestoreState::begin(self.policy)?;
        for offset in plan.items {
            archive.go_to(offset)?;
            if let Record::Item(item) = archive.next_record()? {
                ItemDestination::of(self.policy, &item)?.restore(archive, &mut state)?;
            }
            progress.advance(1);
        }
        // Running hosts then look for one-way requests that the archive brought in.
        self.store
            .post_admin_request(AdminRequestKind::Count, &TagSet::default())?;
        Ok(Imported {
            written: progress.done,
            already_there: plan.already_there,
        })
    }
}

impl Plan {
    /// Whether a record must be written. `held` says whether the stored one equals it, if one is stored.
    fn needs(&mut self, held: Option<bool>, label: &Label, place: &str) -> bool {
        if held == Some(false) {
            self.conflicts += 1;
            self.first_conflict
                .get_or_insert_with(|| format!("of {label} in `{}`", place.escape_debug()));
        }
        self.already_there += u64::from(held == Some(true));
        held != Some(true)
    }

    fn seeds_under(&mut self, label: &Label) -> Option<&mut Vec<StoredRow>> {
        let (head, rows) = self.databases.last_mut()?.seeds.as_mut()?;
        (head.label == *label).then_some(rows)
    }

    fn database(&mut self) -> Result<&mut DatabasePlan, Error> {
        self.databases
            .last_mut()
            .ok_or_else(|| damaged("a row lacks its database"))
    }
}

fn unfit(name: &str, why: &str) -> Error {
    Error::invalid(format!(
        "cannot import into [database.{}]: {why}",
        name.escape_debug()
    ))
}

/// Which of two labels' entries a reader gets can depend on which was written later.
fn in_order<T>(
    archive: &mut Reader,
    mut records: Vec<(i64, u64)>,
    progress: &mut Progress,
    read: fn(Record) -> Result<T, Error>,
    mut write: impl FnMut(Vec<T>) -> Result<(), Error>,
) -> Result<(), Error> {
    records.sort_unstable();
    let mut offsets = records.into_iter().map(|(_, offset)| offset).peekable();
    while offsets.peek().is_some() {
        let (mut step, mut bytes) = (Vec::new(), 0);
        while let Some(offset) =
            offsets.next_if(|_| step.len() < ITEMS_PER_STEP && bytes < BYTES_PER_STEP)
        {
            archive.go_to(offset)?;
            step.push(read(archive.next_record()?)?);
            bytes += archive.offset - offset;
        }
        progress.advance(step.len() as u64);
        write(step)?;
    }
    Ok(())
}
