//! What labels cost three of the examples: each under its own policy, and under one that labels nothing.

use std::net::SocketAddr;
use std::process::Command;

use crate::load::{Load, in_turn};
use crate::report::{Report, Target, count};
use crate::servers::{Server, free_address};
use crate::{Result, median, median_ratio, repository};

const PAGE: &str = "a `profiles` page";
const ROUNDS: usize = 15;
const USERS: usize = 50;
const LABELLING_KEYS: [&str; 4] = ["secrecy", "response_secrecy", "accepts", "declassify"];
const BY_HEADER: &str = "kind = 'header'\nproxies = ['127.0.0.1']\ngroups = 'x-groups'";

/// Requests a second with labels and without, and the ratio of their times.
struct Cost(&'static str, [f64; 2], f64);

pub fn measure(report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for Cost(work, rates, ratio) in profiles()?.into_iter().chain([cache()?, gradesheet()?]) {
        let title = format!("Time of {work} ÷ with no labels");
        report.targets.push(match work {
            PAGE => Target::at_most(&title, ratio, 1.1, 1.01),
            _ => Target::within(&title, ratio, 1.05),
        });
        rows.push(
            [work.trim_end_matches(',').to_owned()]
                .into_iter()
                .chain(rates.map(count))
                .collect(),
        );
    }
    let heads = ["Each second", "With labels", "With none"];
    report.table("Applications", &heads, rows);
    Ok(())
}

fn profiles() -> Result<[Cost; 3]> {
    let labelled = policy("policies/profiles.toml")?;
    // A folder for each user keeps an instance for each.
    let public = (unlabelled(&labelled).replace("[[route]]", "[[route]]\nsecrecy = []"))
        .replace("[domain.site]", "[domain.site]\nmounts = ['own']")
        + "[mount.own]\nhost = 'own/{auth.user}'\nguest = '/own'\nwritable = true";
    // A policy with no labels confines no page unless it is asked to.
    let confined = public.replace("domain = \"site\"", "domain = 'site'\nbrowser = 'strict'");
    let servers = [
        Server::under(&labelled)?,
        Server::under(&public)?,
        Server::under(&confined)?,
    ];
    for server in &servers {
        for user in 1..=USERS {
            post(server, user, "/me/profile", "about=Hello&phone=555")?;
            post(server, user, "/me/notes", "text=next")?;
        }
    }
    let [labelled, public, confined] = &servers;
    Ok([
        compare(PAGE, [labelled, public], "/me/", USERS)?,
        compare(
            "that page, `strict` in both,",
            [labelled, confined],
            "/me/",
            USERS,
        )?,
        compare(
            "a `profiles` search",
            [labelled, public],
            "/me/notes?q=x",
            USERS,
        )?,
    ])
}

fn gradesheet() -> Result<Cost> {
    let servers = [
        Server::under(&policy("policies/gradesheet.toml")?)?,
        Server::under(&policy("examples/gradesheet/unlabelled.toml")?)?,
    ];
    for server in &servers {
        post(server, 1, "/grade/parser/user1", "mark=91")?;
    }
    compare(
        "a `gradesheet` answer",
        servers.each_ref(),
        "/students/user1",
        1,
    )
}

fn cache() -> Result<Cost> {
    let labelled = policy("policies/cache.toml")?;
    let serve = |policy: &str| -> Result<_> {
        let (first, second) = (free_address()?, free_address()?);
        let policy = policy
            .replace("11211", &first.port().to_string())
            .replace("11212", &second.port().to_string());
        Ok((Server::under(&policy)?, first))
    };
    let servers = [serve(&labelled)?, serve(&unlabelled(&labelled))?];
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((_, address), rates) in servers.iter().zip(&mut rates) {
            rates.push(memcaslap(*address)?);
        }
    }
    let ratio = median_ratio(&rates[1], &rates[0]);
    Ok(Cost("a `cache` command", rates.map(median), ratio))
}

fn compare(work: &'static str, servers: [&Server; 2], path: &str, users: usize) -> Result<Cost> {
    let loads = servers.map(|server| Load {
        users,
        ..Load::get(server, path)
    });
    let [labelled, public] = in_turn(ROUNDS, loads)?;
    Ok(Cost(
        work,
        [labelled.rate(), public.rate()],
        public.over(&labelled),
    ))
}

/// The example's own, with a login that `wrk` can give.
fn policy(file: &str) -> Result<String> {
    let path = repository().join(file);
    Ok(std::fs::read_to_string(&path)?
        .replace(
            "\"../",
            &format!("\"{}/", path.with_file_name("..").display()),
        )
        .replace("kind = \"accounts\"", BY_HEADER)
        .replace("signup = true", ""))
}

fn unlabelled(policy: &str) -> String {
    let lines = policy.lines().take_while(|line| *line != "[[assert]]");
    lines
        .filter(|line| !LABELLING_KEYS.iter().any(|key| line.starts_with(key)))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn post(server: &Server, user: usize, path: &str, form: &str) -> Result<()> {
    let login = format!("x-forwarded-user: user{user}");
    server
        .curl(
            path,
            &["-d", form, "-H", "x-groups: professors", "-H", &login],
        )
        .map(drop)
}

/// Commands a second, nine in ten of them gets.
fn memcaslap(address: SocketAddr) -> Result<f64> {
    let mut load = Command::new("taskset");
    load.args("-c 1 memcaslap -T 1 -c 16 -t 1s -X 100 -s".split(' '));
    let text = String::from_utf8(load.arg(address.to_string()).output()?.stdout)?;
    let rate = text
        .rsplit_once("TPS: ")
        .and_then(|(_, rest)| rest.split(' ').next());
    Ok(rate
        .ok_or(format!("memcaslap gave no rate:\n{text}"))?
        .parse()?)
}
