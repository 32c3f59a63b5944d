//! Reading an archive in. Nothing is changed until all of it has been checked.

use std::fs::File;

use difc_error::Error;
use difc_label::{Label, TagSet};
use difc_policy::Policy;
use difc_runtime::migrations_of;
use difc_store::AdminRequestKind;
use difc_store::archive::{Reader, Record, damaged};
use difc_store::sql::{DatabaseFile, History, Migrations, ShareHead};

use super::progress::Progress;
use super::restore::{ItemDestination, RestoreState};
use super::{StoredData, database_error};

const ITEMS_PER_STEP: usize = 1000;
const BYTES_PER_STEP: u64 = 32 << 20;

pub(crate) struct Imported {
    pub(crate) written: u64,
    pub(crate) already_there: u64,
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
    /// None until a share is selected.
    migrations: Option<Migrations>,
    shares: Vec<ShareHead>,
    rows: Vec<(i64, u64)>,
}

pub(crate) fn import(
    policy: &Policy,
    tags: TagSet,
    archive: File,
    may_overwrite: bool,
) -> Result<Imported, Error> {
    let mut progress = Progress::new("Checking", None);
    let mut archive = Reader::verify(archive, || progress.advance(1))?;
    let stored = StoredData::open(policy, tags)?;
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
                Record::End { .. } => return Ok(plan),
                Record::Database { name, migrations } => {
                    plan.databases.push(DatabasePlan {
                        name,
                        archived: migrations,
                        migrations: None,
                        shares: Vec::new(),
                        rows: Vec::new(),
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
                } if label.is_under(&self.tags) => {
                    let share = ShareHead {
                        label,
                        slot,
                        last_ids,
                        rows: 0,
                        bytes: 0,
                    };
                    self.plan_share(plan.database()?, share)?;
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
        let (name, stored) = (&plan.name, self.databases.get(&plan.name));
        let unfit = |why: &str| {
            Error::invalid(format!(
                "cannot import into [database.{}]: {why}",
                name.escape_debug()
            ))
        };
        if plan.shares.is_empty() {
            let table = self
                .policy
                .databases
                .iter()
                .find(|table| table.name == *name)
                .ok_or_else(|| unfit("the policy has no such table"))?;
            let applied = stored
                .map(DatabaseFile::history)
                .transpose()
                .map_err(database_error(name))?
                .unwrap_or_default();
            let all = migrations_of(self.policy, table)?;
            all.fit(&plan.archived, &applied)
                .map_err(|why| unfit(&why.to_string()))?;
            plan.migrations = Some(all);
        }
        if stored
            .map_or(Ok(false), |database| database.has_rival(&share))
            .map_err(database_error(name))?
        {
            return Err(unfit(&format!(
                "another label there makes the same row ids as {}; import into a new database",
                share.label
            )));
        }
        plan.shares.push(share);
        Ok(())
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
            let file = self.policy.settings.database_file(&plan.name);
            let database = DatabaseFile::open(&file).map_err(&failed)?;
            (database.migrate(&migrations, &plan.archived)).map_err(&failed)?;
            database.enrol(&plan.shares).map_err(&failed)?;
            let restore = |rows: Vec<_>| database.restore(&rows).map_err(&failed);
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

    fn database(&mut self) -> Result<&mut DatabasePlan, Error> {
        self.databases
            .last_mut()
            .ok_or_else(|| damaged("a row lacks its database"))
    }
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
