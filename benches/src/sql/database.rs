//! A database that outlasts its servers, and the requests that Spin's guest takes.

use std::ops::Range;

use tempfile::TempDir;

use crate::client::{Client, Expected};
use crate::servers::{LABELLED, Server, folder_on_disk};
use crate::{Result, guest};

pub const SCHEMA: &str = "CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT NOT NULL)";
pub const INSERT: &str = "INSERT INTO notes (body) VALUES (hex(randomblob(50)) || ?)";
/// `/tags/N` has the user's tag and so many in all.
pub const TAG_COUNTS: [usize; 2] = [6, 1000];
const CLIENTS: usize = 16;

pub struct Database(TempDir);

impl Database {
    pub fn new() -> Result<Self> {
        let database = Self(folder_on_disk()?);
        std::fs::create_dir(database.0.path().join("migrations"))?;
        database.add_migration(1, SCHEMA).map(|()| database)
    }

    pub fn add_migration(&self, number: u32, sql: &str) -> Result<()> {
        let file = self.0.path().join(format!("migrations/{number}.sql"));
        Ok(std::fs::write(file, sql)?)
    }

    /// `/public` has no label, and `/` has the user's.
    pub fn serve(&self) -> Result<Server> {
        let (folder, component) = (self.0.path(), guest("spin"));
        let url = format!("sqlite:{}", folder.join("store.db").display());
        let migrations = folder.join("migrations");
        let tagged = TAG_COUNTS.map(|count| {
            let tags: String = (1..count).map(|tag| format!(", 'team:{tag}'")).collect();
            format!("[[route]]\npath = '/tags/{count}'\ndomain = 'app'\nsecrecy = ['user:{{auth.user}}'{tags}]\n")
        });
        Server::under(&format!(
            r#"version = 1
            tags = {{ "user:*" = "", "team:*" = "" }}
            auth = {{ kind = "header", proxies = ["127.0.0.1"], accepts = ["user:{{auth.user}}", "team:*"] }}
            store = {{ url = {url:?} }}
            database.default = {{ migrations = {migrations:?} }}
            [domain.app]
            component = {component:?}
            databases = ["default"]
            limits = {{ storage = "1GiB" }}
            [[route]]
            path = "/"
            domain = "app"
            {LABELLED}
            [[route]]
            path = "/public"
            domain = "app"
            secrecy = []
            {}"#,
            tagged.concat()
        ))
    }
}

/// Runs `sql` so many times, with `?` counting from 0. The answer is the count of all rows.
pub fn path(route: &str, sql: &str, times: u32) -> String {
    format!("{route}?.repeat {times} {sql}").replace(' ', "+")
}

/// As user 1.
pub fn repeat(server: &Server, sql: &str, times: u32, rows_each: u32) -> Result<()> {
    Client::connect(server)?.expect(&path("/", sql, times), &(times * rows_each).to_string())
}

pub fn each_user(server: &Server, users: Range<usize>, path: &str, body: &str) -> Result<()> {
    let ask = |first: usize| {
        let expected = |user| Expected {
            user,
            path: path.to_owned(),
            body: body.to_owned(),
        };
        let users = users.clone().skip(first).step_by(CLIENTS);
        Client::connect(server)
            .and_then(|mut client| client.expect_all(users.map(expected)))
            .map_err(|error| error.to_string())
    };
    std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS)
            .map(|first| scope.spawn(move || ask(first)))
            .collect();
        (clients.into_iter())
            .try_for_each(|client| client.join().map_err(|_| "a client panicked")?)
    })?;
    Ok(())
}
