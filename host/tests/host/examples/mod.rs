//! Each example under its own policy: the honest use, and the attack.

mod agent;
mod battleship;
mod cache;
mod calendar;
mod chat;
mod grader;
mod gradesheet;
mod hosting;
mod notebook;
mod passwords;
mod profiles;
mod timesheet;
mod wget;

use crate::support::*;

/// The example's own policy, with `url` for its server and after `edit`.
fn example(name: &str, url: &str, edit: impl Fn(String) -> String) -> Site {
    let policy =
        std::fs::read_to_string(repository().join(format!("policies/{name}.toml"))).unwrap();
    let policy = edit(
        policy
            .replace("../target/guests/", "")
            .replace("http://127.0.0.1:18082", url),
    );
    let sources = format!("\"{}/examples/", repository().display());
    let site = Site::new(&policy.replace("\"../examples/", &sources));
    assert_lacks(&site.check().stderr, "error");
    site
}

/// With a proxy's login in the place of accounts, for clients that are not browsers.
fn behind_proxy(policy: String) -> String {
    policy
        .replace("signup = true\n", "")
        .replace("kind = \"accounts\"", HEADER_LOGIN)
}

/// The same grants with no labels, under which an attack must work. A route that had its user's
/// label still needs a login.
fn unlabelled(policy: String) -> String {
    let (mut edited, mut table) = (String::new(), "");
    for line in policy.lines().take_while(|line| *line != "[[assert]]") {
        table = if line.starts_with('[') { line } else { table };
        edited += match line.split(' ').next() {
            Some("secrecy") if table == "[[route]]" && line.contains("{auth.user}") => {
                "roles = ['known']\nsecrecy = []"
            }
            Some("secrecy") if table == "[[route]]" => "secrecy = []",
            Some("secrecy" | "response_secrecy" | "accepts" | "declassify") => "",
            _ => line,
        };
        edited += "\n";
    }
    match edited.contains("'known'") {
        true => edited + "[role.known]\nusers = ['alice', 'bob', 'mallory']\n",
        false => edited,
    }
}

#[track_caller]
fn replace(policy: String, old: &str, new: &str) -> String {
    assert_has(&policy, old);
    policy.replace(old, new)
}
