//! Denials about buckets and databases.

use difc_monitor::RowRefusal;
use difc_policy::Database;

use super::remedies::naming_it;
use super::{LabelState, Record, denial, edit, toml_list};

pub(crate) fn no_bucket(subject: &LabelState, name: &str) -> Record {
    let granted = subject
        .domain
        .buckets
        .iter()
        .map(|bucket| bucket.name.as_str());
    let table = subject
        .policy
        .buckets
        .iter()
        .find(|bucket| bucket.guest_name == name);
    ungranted(
        subject,
        "bucket",
        granted.collect(),
        name,
        table.map(|bucket| &bucket.name),
    )
}

pub(crate) fn no_database(subject: &LabelState, name: &str) -> Record {
    let granted = subject
        .domain
        .databases
        .iter()
        .map(|database| database.name.as_str());
    let table = subject
        .policy
        .databases
        .iter()
        .find(|database| database.guest_name == name);
    ungranted(
        subject,
        "database",
        granted.collect(),
        name,
        table.map(|database| &database.name),
    )
}

pub(crate) fn row_refused(
    subject: &LabelState,
    database: &Database,
    why: RowRefusal,
    table: &str,
) -> Record {
    let location = &database.location;
    let change = |key: &str, tables: Vec<&str>| {
        edit(
            &subject.policy,
            location,
            &format!("{key} = {}", toml_list(tables)),
        )
    };
    match why {
        RowRefusal::Lower => {
            let copied = database.private_copies.iter().map(String::as_str);
            let record = denial(subject, format!("may not change a row of {location}"))
                .because(12, "the row has a lower label, where the change could not show")
                .fix("change it from a route at the row's own label, or keep the statement to the guest's own rows".to_owned());
            match copied.clone().any(|own| own.eq_ignore_ascii_case(table)) {
                true => record,
                false => {
                    record.fix_from_text(change("private_copies", copied.chain([table]).collect()))
                }
            }
        }
        RowRefusal::OnlyReads => super::only_reads(subject, location),
        RowRefusal::ClosedToPublic => {
            let closed = database.closed_to_public.iter().map(String::as_str);
            let others = closed.filter(|own| !own.eq_ignore_ascii_case(table));
            denial(subject, format!("may not write a table of {location}"))
                .because(
                    12,
                    "its label is public, and `closed_to_public` names the table",
                )
                .fix("write it from a route that has a `secrecy`".to_owned())
                .fix_from_text(change("closed_to_public", others.collect()))
        }
    }
}

pub(crate) fn cut_transaction(subject: &LabelState) -> Record {
    denial(subject, "had its transaction rolled back")
        .because(5, "its label changed before COMMIT")
        .fix("read what raises it before BEGIN, or start the domain with that `secrecy`".to_owned())
}

pub(crate) fn erased(subject: &LabelState) -> Record {
    denial(subject, "may not write").because(
        15,
        "the data of that label has been erased since it started",
    )
}

/// `table` is the one that guests open as `asked`.
fn ungranted(
    subject: &LabelState,
    kind: &str,
    granted: Vec<&str>,
    asked: &str,
    table: Option<&String>,
) -> Record {
    let (policy, location, key) = (
        &subject.policy,
        &subject.domain.location,
        format!("{kind}s"),
    );
    let line = format!(
        "{key} = {}",
        toml_list(
            granted
                .into_iter()
                .chain([table.map_or(asked, String::as_str)])
        )
    );
    let record = denial(subject, format!("may not open a {kind}"))
        .because(2, "no grant names it")
        .fix(naming_it(subject, &key, location))
        .with_text(asked);
    let buckets = policy
        .buckets
        .iter()
        .map(|own| ("bucket", &own.name, &own.guest_name));
    let databases = policy
        .databases
        .iter()
        .map(|own| ("database", &own.name, &own.guest_name));
    match buckets
        .chain(databases)
        .find(|(own, name, _)| *own == kind && *name == asked)
    {
        Some((.., opened_as)) if table.is_none() => {
            record.fix_from_text(format!("have the guest open it as `{opened_as}`"))
        }
        _ => record.fix_from_text(edit(policy, location, &line)),
    }
}
