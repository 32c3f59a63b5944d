//! The figures as Markdown, and their place in the docs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, plot, repository};

const START: &str = "<!-- scripts/bench writes from here -->\n";
const END: &str = "<!-- to here -->";

#[derive(Default)]
pub struct Report {
    pub targets: Vec<Target>,
    /// Requests a second, for the plot.
    pub bars: Vec<(String, f64)>,
    tables: String,
}

pub struct Target {
    pub work: String,
    pub measured: String,
    /// Each with whether it was met.
    pub reach: (String, bool),
    pub goal: Option<(String, bool)>,
}

impl Target {
    pub fn at_least(work: &str, ratio: f64, reach: f64, goal: f64) -> Self {
        Self::of_ratio(work, ratio, (reach, ratio >= reach), (goal, ratio >= goal))
    }

    pub fn at_most(work: &str, ratio: f64, reach: f64, goal: f64) -> Self {
        Self::of_ratio(work, ratio, (reach, ratio <= reach), (goal, ratio <= goal))
    }

    /// As `at_most`, with no goal beyond the reach.
    pub fn within(work: &str, ratio: f64, reach: f64) -> Self {
        Self {
            goal: None,
            ..Self::at_most(work, ratio, reach, reach)
        }
    }

    fn of_ratio(work: &str, ratio: f64, reach: (f64, bool), goal: (f64, bool)) -> Self {
        Self {
            work: work.to_owned(),
            measured: format!("{ratio:.2}×"),
            reach: (format!("{}×", reach.0), reach.1),
            goal: Some((format!("{}×", goal.0), goal.1)),
        }
    }

    fn row(&self) -> Vec<String> {
        let verdict = |(bar, is_met): &(String, bool)| match is_met {
            true => format!("{bar}: met"),
            false => format!("{bar}: **missed**"),
        };
        vec![
            self.work.clone(),
            self.measured.clone(),
            verdict(&self.reach),
            self.goal.as_ref().map(verdict).unwrap_or_default(),
        ]
    }
}

impl Report {
    pub fn table(&mut self, title: &str, heads: &[&str], rows: Vec<Vec<String>>) {
        self.tables += &table(title, heads, rows);
    }

    /// For rows from `Figures::row_beside`.
    pub fn table_beside(&mut self, title: &str, ours: &str, peer: &str, rows: Vec<Vec<String>>) {
        self.table(
            title,
            &[ours, "Requests/s", "p50", "p99", peer, "Ratio"],
            rows,
        );
    }

    pub fn markdown(&self) -> String {
        let rows = self.targets.iter().map(Target::row).collect();
        let targets = table("Targets", &["Work", "Measured", "Reach", "Goal"], rows);
        let plot = "![Requests a second for each server](performance.svg)";
        format!("{targets}\n{plot}\n{}\n", self.tables)
    }

    pub fn publish(&self, docs: &Path) -> Result<()> {
        let page = docs.join("performance.md");
        let text = fs::read_to_string(&page)?;
        let parts = text.split_once(START).zip(text.split_once(END));
        let ((before, _), (_, after)) =
            parts.ok_or("docs/reference/performance.md has lost its markers")?;
        fs::write(
            &page,
            [
                before,
                START,
                "\n",
                &machine()?,
                "\n",
                &self.markdown(),
                END,
                after,
            ]
            .concat(),
        )?;
        plot::draw(&docs.join("performance.svg"), &self.bars)
    }
}

/// A whole number, with commas.
pub fn count(number: f64) -> String {
    match number.round() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", count((large / 1000) as f64), large % 1000),
    }
}

pub fn time(seconds: f64) -> String {
    let (number, unit) = match seconds {
        ..1e-6 => (seconds * 1e9, "ns"),
        ..1e-3 => (seconds * 1e6, "µs"),
        ..10.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    format!("{number:.*} {unit}", usize::from(number < 10.0))
}

fn table(title: &str, heads: &[&str], rows: Vec<Vec<String>>) -> String {
    let rows: String = rows
        .iter()
        .map(|row| format!("| {} |\n", row.join(" | ")))
        .collect();
    let rule = "---|".repeat(heads.len());
    format!("\n## {title}\n\n| {} |\n|{rule}\n{rows}", heads.join(" | "))
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name"));
    let model = model
        .unwrap_or("an unknown processor")
        .trim_start_matches([' ', '\t', ':']);
    let cores = std::thread::available_parallelism()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let kernel = kernel.trim().split('-').next().unwrap_or_default();
    let wasmtime = version(&repository().join("target/tools/bin/wasmtime"), "--version")?;
    let apache = version(Path::new("/usr/sbin/apache2"), "-v")?;
    Ok(format!(
        "Measured on {cores} cores of {model} under Linux {kernel}, beside Wasmtime {wasmtime} and Apache {apache}."
    ))
}

fn version(program: &Path, flag: &str) -> Result<String> {
    let text = String::from_utf8(Command::new(program).arg(flag).output()?.stdout)?;
    let mut words = text.split([' ', '/', '\n']);
    let number = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(number.unwrap_or_default().to_owned())
}
