//! What a flow report holds, in one line.

use std::collections::BTreeSet;

use difc_policy::{FlowPath, Flows};

/// It names this many of each kind of thing, and counts the rest.
const MAX_LISTED: usize = 4;

/// None if there are no flows.
pub(super) fn summary(flows: &Flows) -> Option<String> {
    let secrecy = flows.secrecy.iter().map(|own| {
        let is_alike = |a: &FlowPath, b: &FlowPath| {
            (&a.party, a.is_declassified) == (&b.party, b.is_declassified)
        };
        let exits: Vec<_> = own.exits.chunk_by(is_alike).filter_map(exit).collect();
        abilities(
            &own.tag,
            &[
                ("reach", &exits),
                ("be declassified by", &own.declassified_by),
                ("be held by", &own.held_by),
                ("be stored in", &own.stored_in),
                ("enter at", &own.enters_at),
                ("be on a page that links to", &own.links),
            ],
        )
    });
    let integrity = flows.integrity.iter().map(|own| {
        let sources: Vec<_> = own
            .influenced_by
            .iter()
            .map(|path| path.party.clone())
            .collect();
        abilities(
            &own.tag,
            &[
                ("be influenced by", &sources),
                ("be endorsed by", &own.endorsed_by),
                ("be held by", &own.held_by),
                ("come from", &own.trusted),
            ],
        )
    });
    let tags: Vec<_> = secrecy.chain(integrity).flatten().collect();
    (!tags.is_empty()).then(|| join_briefly(&tags, "; "))
}

pub(super) fn list_briefly(names: &[String]) -> String {
    join_briefly(names, ", ")
}

/// `paths` lead to one exit.
fn exit(paths: &[FlowPath]) -> Option<String> {
    let first = paths.first()?;
    let how = if first.is_declassified {
        " declassified"
    } else {
        ""
    };
    let sender = |path: &FlowPath| {
        let step = path
            .steps
            .iter()
            .rfind(|step| step.at.starts_with("domain."))?;
        Some(step.at.clone())
    };
    let senders = Vec::from_iter(paths.iter().filter_map(sender).collect::<BTreeSet<_>>());
    Some(match senders.is_empty() {
        true => format!("{}{how}", first.party),
        false => format!("{}{how} (from {})", first.party, list_briefly(&senders)),
    })
}

/// As in `payroll can reach a, b, and be held by c`.
fn abilities(tag: &str, lists: &[(&str, &[String])]) -> Option<String> {
    let phrases: Vec<_> = (lists.iter().filter(|(_, names)| !names.is_empty()))
        .map(|(verb, names)| format!("{verb} {}", list_briefly(names)))
        .collect();
    (!phrases.is_empty()).then(|| format!("{tag} can {}", phrases.join(", and ")))
}

fn join_briefly(items: &[String], separator: &str) -> String {
    match items.split_at_checked(MAX_LISTED) {
        Some((first, rest @ [_, ..])) => {
            format!("{} and {} more", first.join(separator), rest.len())
        }
        _ => items.join(separator),
    }
}
