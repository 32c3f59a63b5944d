//! The Hono and Flask projects of `difc-host new`, beside the same sources with no isolation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::load::{Load, in_turn};
use crate::report::Report;
use crate::servers::{Server, free_address, on_first_core};
use crate::{Result, output, repository};

const ROUNDS: usize = 5;
const NOTES: usize = 10;
const CLEAN: (&str, &str) = ("clean", "");
const PER_USER: (&str, &str) = ("one for each user", "reuse = 'label'");

type Peer = fn() -> Result<Server>;

pub fn measure(report: &mut Report) -> Result<()> {
    // JavaScript's engine takes only one `fetch` event.
    let apps = [
        ("Hono", "js", under_node as Peer, &[CLEAN][..]),
        ("Flask", "python", under_gunicorn, &[CLEAN, PER_USER]),
    ];
    let mut rows = Vec::new();
    for (name, language, peer, modes) in apps {
        let peer = peer()?;
        let page = fill(&peer, "cookie: none")?;
        for (mode, domain) in modes {
            let ours = under_host(language, domain)?;
            let cookie = sign_up(&ours)?;
            if fill(&ours, &cookie)? != page {
                return Err(format!("the two {name} apps give different pages").into());
            }
            let load = |server| Load {
                header: Some(&cookie),
                ..Load::get(server, "/")
            };
            let [ours, theirs] = in_turn(ROUNDS, [load(&ours), load(&peer)])?;
            rows.push(ours.row_beside(&format!("{name}, {mode}"), &theirs));
        }
    }
    report.table_beside(
        "A login and a SQL query",
        "App and instances",
        "Node or gunicorn",
        rows,
    );
    Ok(())
}

fn under_host(language: &str, domain: &str) -> Result<Server> {
    let folder = project(language)?;
    let policy = folder.path().join("policy.toml");
    let table = "[domain.app]";
    fs::write(
        &policy,
        fs::read_to_string(&policy)?.replace(table, &format!("{table}\n{domain}")),
    )?;
    let path = format!(
        "{0}/python/bin:{0}/node/node_modules/.bin:{1}",
        tools().display(),
        std::env::var("PATH")?
    );
    output(
        Command::new("sh")
            .arg("build.sh")
            .env("PATH", path)
            .current_dir(&folder),
    )?;
    Server::of_project(folder)
}

fn under_node() -> Result<Server> {
    let (folder, address) = (with_plain_database("js")?, free_address()?);
    let peer = repository().join("benches/peers/hono");
    fs::copy(peer.join("sql.js"), folder.path().join("sdk/sql.js"))?;
    fs::copy(peer.join("serve.js"), folder.path().join("serve.js"))?;
    let mut command = on_first_core("node");
    command.args(["serve.js", &address.port().to_string()]);
    Server::start(command, folder, address)
}

fn under_gunicorn() -> Result<Server> {
    let (folder, address) = (with_plain_database("python")?, free_address()?);
    let mut command = on_first_core(tools().join("gunicorn/bin/gunicorn"));
    command.args([
        "--bind",
        &address.to_string(),
        "--pythonpath",
        "src",
        "app:app",
    ]);
    command.env("PYTHONPATH", repository().join("benches/peers/flask"));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    Server::start(command, folder, address)
}

/// It lies below the packages that `scripts/setup` installed, where Node finds them.
fn project(language: &str) -> Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("app")
        .tempdir_in(tools().join("node"))?;
    let mut new = Command::new(repository().join("target/release/difc-host"));
    output(new.arg("new").arg(folder.path()).args(["--lang", language]))?;
    symlink(tools().join("flask"), folder.path().join(".venv"))?;
    fs::create_dir(folder.path().join("node_modules"))?;
    symlink("../sdk", folder.path().join("node_modules/difc-guest"))?;
    Ok(folder)
}

fn with_plain_database(language: &str) -> Result<TempDir> {
    let folder = project(language)?;
    let schema = fs::read_to_string(folder.path().join("migrations/1_notes.sql"))?;
    rusqlite::Connection::open(folder.path().join("default.db"))?.execute_batch(&schema)?;
    Ok(folder)
}

/// Returns the header that carries the login.
fn sign_up(server: &Server) -> Result<String> {
    let form = server.curl("/_difc/signup", &["-i"])?;
    let token = form
        .split(r#"name="token" value=""#)
        .nth(1)
        .and_then(|rest| rest.split('"').next());
    let fields = format!(
        "name=user1&password=a+long+password&token={}",
        token.ok_or("no token")?
    );
    Ok(cookies_in(&server.curl(
        "/_difc/signup",
        &["-i", "-H", &cookies_in(&form), "-d", &fields],
    )?))
}

/// Adds the notes, and returns the page that lists them, less its ids.
fn fill(server: &Server, cookie: &str) -> Result<String> {
    for _ in 0..NOTES {
        server.curl("/notes", &["-H", cookie, "-d", "text=A+short+note"])?;
    }
    let page = server.curl("/", &["-H", cookie])?;
    Ok(page.replace(|own: char| own.is_ascii_digit(), ""))
}

fn cookies_in(response: &str) -> String {
    let pairs = response
        .lines()
        .filter_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
    format!("cookie: {}", Vec::from_iter(pairs).join("; "))
}

fn tools() -> PathBuf {
    repository().join("target/tools")
}
