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
        paths(
            &mut text,
            "influenced by",
            &tag.influenced_by,
            "nothing else",
        );
    }
    text
}

/// Graphviz. A dashed edge carries data that has been declassified.
pub(super) fn dot(flows: &Flows) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace(['\\', '"'], "_"));
    let secrecy = flows.secrecy.iter().map(|tag| (&tag.tag, &tag.exits));
    let mut lines = BTreeSet::new();
    for (tag, path) in secrecy
        .chain(
            flows
                .integrity
                .iter()
                .map(|tag| (&tag.tag, &tag.influenced_by)),
        )
        .flat_map(|(tag, paths)| paths.iter().map(move |path| (tag, path)))
    {
        let mut style = "solid";
        for [from, to] in path.steps.array_windows() {
            style = if from.action.starts_with("declassifies") {
                "dashed"
            } else {
                style
            };
            lines.insert(format!(
                "{} -> {} [label={}, style={style}];",
                quoted(&from.at),
                quoted(&to.at),
                quoted(tag)
            ));
        }
        let shapes = path.steps.iter().filter_map(|step| {
            Some((
                step,
                if step.at.starts_with("domain.") {
                    "ellipse"
                } else {
                    (step.action == "is an exit").then_some("doubleoctagon")?
                },
            ))
        });
        lines.extend(shapes.map(|(step, shape)| format!("{} [shape={shape}];", quoted(&step.at))));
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
    for alike in all.chunk_by(|a, b| {
        (&a.party, &a.detail, a.is_declassified) == (&b.party, &b.detail, b.is_declassified)
    }) {
        for (at, path) in alike.iter().enumerate() {
            if at == 0 {
                let detail = if path.detail.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", path.detail)
                };
                let _ = writeln!(
                    text,
                    "  {title:16} {}{detail}{}",
                    path.party,
                    if path.is_declassified {
                        ", declassified"
                    } else {
                        ""
                    }
                );
            }
            let _ = writeln!(text, "      {}", path.summary());
        }
    }
    text.push('\n');
}
