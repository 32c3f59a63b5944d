//! A policy's flows as text, and as a graph.

use std::collections::BTreeSet;
use std::fmt::Write;

use difc_policy::{FlowPath, Flows};

pub(super) fn text(flows: &Flows) -> String {
    let mut text = String::new();
    let list = |text: &mut String, title: &str, names: &[String]| {
        if !names.is_empty() {
            let _ = writeln!(text, "  {title:16} {}", names.join(", "));
        }
    };
    for tag in &flows.secrecy {
        let _ = writeln!(text, "{}", tag.tag);
        list(&mut text, "enters at", &tag.enters_at);
        list(&mut text, "can be held by", &tag.held_by);
        list(&mut text, "is stored in", &tag.stored_in);
        list(&mut text, "declassified by", &tag.declassified_by);
        list(&mut text, "a click can pick", &tag.links);
        paths(&mut text, "can reach", &tag.exits, "no exit");
    }
    for tag in &flows.integrity {
        let _ = writeln!(text, "{} (integrity)", tag.tag);
        list(&mut text, "is trusted from", &tag.trusted);
        list(&mut text, "can be held by", &tag.held_by);
        list(&mut text, "endorsed by", &tag.endorsed_by);
        let sources = &tag.influenced_by;
        paths(&mut text, "influenced by", sources, "nothing else");
    }
    text
}

/// Graphviz. A dashed edge carries data that has been declassified.
pub(super) fn dot(flows: &Flows) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace(['\\', '"'], "_"));
    let secrecy = flows.secrecy.iter().map(|tag| (&tag.tag, &tag.exits));
    let integrity = (flows.integrity.iter()).map(|tag| (&tag.tag, &tag.influenced_by));
    let mut lines = BTreeSet::new();
    for (tag, paths) in secrecy.chain(integrity) {
        for path in paths {
            let mut style = "solid";
            for [from, to] in path.steps.array_windows() {
                if from.action.starts_with("declassifies") {
                    style = "dashed";
                }
                let [from, to, tag] = [&from.at, &to.at, tag].map(|name| quoted(name));
                lines.insert(format!("{from} -> {to} [label={tag}, style={style}];"));
            }
            for step in &path.steps {
                let shape = match step.action {
                    _ if step.at.starts_with("domain.") => "ellipse",
                    "is an exit" => "doubleoctagon",
                    _ => continue,
                };
                lines.insert(format!("{} [shape={shape}];", quoted(&step.at)));
            }
        }
    }
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!(
        "digraph flows {{\n  rankdir=LR;\n  node [shape=box, fontname=\"sans-serif\", fontsize=11];\n  edge [fontname=\"sans-serif\", fontsize=9];\n{lines}}}\n"
    )
}

fn paths(text: &mut String, title: &str, all: &[FlowPath], none: &str) {
    if all.is_empty() {
        let _ = writeln!(text, "  {title:16} {none}");
    }
    let mut last_heading = String::new();
    for path in all {
        let mut heading = path.party.clone();
        if !path.detail.is_empty() {
            let _ = write!(heading, " ({})", path.detail);
        }
        if path.is_declassified {
            heading.push_str(", declassified");
        }
        if heading != last_heading {
            let _ = writeln!(text, "  {title:16} {heading}");
            last_heading = heading;
        }
        let _ = writeln!(text, "      {}", path.summary());
    }
    text.push('\n');
}
