//! Spin's guest with a database.

use super::{ROOT, Server, Site, Who, town};

pub const NOTES: &str = "CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT UNIQUE, body);";
pub const COPY_NOTES: &str = "private_copies = ['notes']";
pub const ALL_USERS: &str = "[[route]]\npath = '/all/app'\ndomain = 'app'\nsecrecy = ['user:*']";
/// What a guest is told when the monitor refuses a statement.
pub const DENIED: &str = "!Error::AccessDenied";

/// The domain `app` of a [`town`], with `schema` as its one migration.
pub fn sql_site(schema: &str, lines: &str) -> Site {
    sql_site_with(schema, lines, "")
}

/// `database` is more lines for that table. `/all/app` has the label `user:*`.
pub fn sql_site_with(schema: &str, lines: &str, database: &str) -> Site {
    let lines = format!("databases = ['default']\n{}\n{lines}", super::CLEARED);
    let tables = format!("[database.default]\nmigrations = 'migrations'\n{database}\n{ALL_USERS}");
    let site = town(&[("app", "spin", &lines)], &tables);
    site.write("migrations/1_first.sql", schema);
    site
}

impl Server {
    /// Runs each line in one request, under the user's own label if there is a user. [`ROOT`] has
    /// every user's.
    #[track_caller]
    pub fn sql(&self, who: Who<'_>, lines: &str) -> Vec<String> {
        let path = match who.user {
            None => "/app",
            user if user == ROOT.user => "/all/app",
            _ => "/my/app",
        };
        self.post(who, path, lines.trim()).lines()
    }

    /// Checks that each line gives what is beside it, or starts so if that ends in `…`.
    #[track_caller]
    pub fn sql_steps(&self, who: Who<'_>, steps: &[(&str, &str)]) {
        let script: Vec<_> = steps.iter().map(|(line, _)| *line).collect();
        super::town::assert_steps(steps, &self.sql(who, &script.join("\n")));
    }
}
