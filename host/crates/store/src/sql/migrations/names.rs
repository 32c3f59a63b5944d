//! What a file's name says of it, in the conventions of the common migration tools.

/// Languages in which tools let a migration be written.
const PROGRAMS: [&str; 12] = [
    "cjs", "cs", "exs", "go", "java", "js", "mjs", "php", "py", "rb", "rs", "ts",
];
const CHANGELOGS: [&str; 4] = ["json", "xml", "yaml", "yml"];
pub(super) const UNDO_WORDS: [&str; 3] = ["down", "rollback", "undo"];
/// A timestamp to the second. Diesel may put a counter after it.
const TIMESTAMP_DIGITS: usize = 14;
const DATE_DIGITS: usize = 8;

/// Its parts, without zeros at the end.
pub(super) type Version = Vec<u128>;

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    /// A file at the top, with its leading number.
    Plain(Option<u128>),
    /// A subfolder's `migration.sql` or `up.sql`, with the subfolder's number.
    Subfolder(u128),
    /// `V1.2__name.sql`.
    Versioned(Version),
    /// `U1__name.sql`, which goes back in Flyway and forward in refinery.
    UndoOrUnordered(Version),
    /// `B5__name.sql`, which stands for every version up to its own.
    Baseline(Version),
    /// `R__name.sql`, which runs again whenever it changes.
    Repeatable,
    Undo,
    /// With the reason.
    Unsure(&'static str),
}

/// Takes a path from the folder of migrations. None if the file is no migration of any tool's.
pub(super) fn kind(path: &str) -> Option<Kind> {
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    let file = file.to_ascii_lowercase();
    let (stem, extension) = file.rsplit_once('.')?;
    if extension != "sql" {
        let is_ordered = leading_number(stem).is_some()
            || prefixed(stem).is_some()
            || ["migration", "up"].contains(&stem) && leading_number(folder).is_some();
        return match extension {
            _ if PROGRAMS.contains(&extension) && is_ordered => {
                Some(Kind::Unsure("is a program, and the host runs only SQL"))
            }
            _ if CHANGELOGS.contains(&extension) && stem.contains("changelog") => Some(
                Kind::Unsure("is a changelog, and the host reads only SQL files"),
            ),
            _ => None,
        };
    }
    if is_undo(stem) {
        return Some(Kind::Undo);
    }
    let number = || leading_number(&subfolder_order(folder));
    Some(match (prefixed(stem), folder) {
        (Some(kind), _) => kind,
        (None, "") => Kind::Plain(leading_number(stem)),
        _ if folder.contains('/') || !["migration", "up"].contains(&stem) => Kind::Unsure(
            "is in a subfolder, but is not the `migration.sql` or `up.sql` of one just below the top",
        ),
        _ => number().map_or(
            Kind::Unsure("is in a subfolder whose name starts with no number"),
            Kind::Subfolder,
        ),
    })
}

/// Prisma and Diesel compare their subfolders' names as text, and Diesel leaves out the dashes.
pub(super) fn subfolder_order(path: &str) -> String {
    let (version, rest) = path.split_once('_').unwrap_or((path, ""));
    let mut version = version.replace('-', "");
    if version.len() > TIMESTAMP_DIGITS && version.is_char_boundary(TIMESTAMP_DIGITS) {
        version.insert(TIMESTAMP_DIGITS, '_');
    }
    // As text, a date alone sorts among the timestamps of its day.
    match version.len() >= DATE_DIGITS {
        true => format!("{version:0<TIMESTAMP_DIGITS$}_{rest}"),
        false => format!("{version}_{rest}"),
    }
}

/// The order that a person would read into a name, in which `step2` comes before `step10`.
pub(super) fn natural_order(name: &str) -> String {
    let characters: Vec<_> = name.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| match run.iter().all(char::is_ascii_digit) {
        true => format!("{:0>40}", String::from_iter(run)),
        false => String::from_iter(run),
    })
    .collect()
}

/// The words of a name, in lower case and without its extension.
pub(super) fn words(name: &str) -> Vec<String> {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// As in `down`, `1_name.down`, `1_name.rollback` and `1.undo.name`.
fn is_undo(stem: &str) -> bool {
    match stem.split('.').collect::<Vec<_>>().as_slice() {
        [_, "do", ..] => false,
        [number, "undo", ..] if number.parse::<u128>().is_ok() => true,
        parts => parts.last().is_some_and(|last| UNDO_WORDS.contains(last)),
    }
}

/// Flyway's and refinery's names.
fn prefixed(stem: &str) -> Option<Kind> {
    if stem.starts_with("r__") {
        return Some(Kind::Repeatable);
    }
    let (head, _) = stem.split_once("__").unwrap_or((stem, ""));
    let (prefix, version) = head.split_at_checked(1)?;
    let parts = version.split(['.', '_']).map(|part| part.parse().ok());
    let mut version: Version = parts.collect::<Option<_>>()?;
    while version.pop_if(|last| *last == 0).is_some() {}
    match prefix {
        "v" => Some(Kind::Versioned(version)),
        "u" if head != stem => Some(Kind::UndoOrUnordered(version)),
        "b" if head != stem => Some(Kind::Baseline(version)),
        _ => None,
    }
}

fn leading_number(name: &str) -> Option<u128> {
    name.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}
