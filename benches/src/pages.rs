//! Requests a second for a 10 KB page.

use crate::Result;
use crate::client::Client;
use crate::load::{Load, in_turn};
use crate::report::{Report, Target};
use crate::servers::{LABELLED, PAGE_BYTES, Server};

const GUESTS: &str = "Guest and instances";
// Unless it is told not to, `wasmtime serve` reuses an instance of WASI 0.3.
const CLEAN: Mode = Mode {
    name: "clean",
    domain: "",
    peers_reuse: "1",
};
const WARMED: Mode = Mode {
    name: "clean, with `init`",
    domain: "init = '/'",
    ..CLEAN
};
const REUSED: Mode = Mode {
    name: "reused",
    domain: "reuse = 'connection'",
    peers_reuse: "1000000",
};

/// How both servers treat instances.
#[derive(Clone, Copy)]
struct Mode {
    name: &'static str,
    domain: &'static str,
    peers_reuse: &'static str,
}

pub fn rust(report: &mut Report) -> Result<()> {
    let servers = [
        (
            "difc-host, a clean instance per request",
            Server::difc_host("page", LABELLED, "")?,
        ),
        (
            "the same on a public route",
            Server::difc_host("page", "", "")?,
        ),
        (
            "difc-host, an instance per connection",
            Server::difc_host("page", LABELLED, REUSED.domain)?,
        ),
        ("`wasmtime serve`", Server::wasmtime("page", &[])?),
        (
            "`wasmtime serve`, instances shared by all",
            Server::wasmtime("page", &["--max-instance-reuse-count", REUSED.peers_reuse])?,
        ),
        ("Apache prefork, a static file", Server::apache()?),
        ("hyper alone, with no guest", Server::bare_hyper()?),
    ];
    servers
        .iter()
        .try_for_each(|(_, server)| checked(server).map(drop))?;
    let loads = servers
        .each_ref()
        .map(|(_, server)| Load::get(server, "/page"));
    let kept_alive = in_turn(25, loads)?;
    let closed = in_turn(
        3,
        loads.map(|load| Load {
            header: Some("Connection: close"),
            ..load
        }),
    )?;

    let [clean, public, connection, wasmtime, reused, apache, _] = &kept_alive;
    report.targets.extend([
        Target::at_least(
            "Clean instance per request ÷ `wasmtime serve`",
            clean.over(wasmtime),
            4.0,
            5.0,
        ),
        Target::at_least(
            "Instance per connection ÷ `wasmtime serve`, instances shared",
            connection.over(reused),
            1.5,
            3.0,
        ),
        Target::at_least(
            "Instance per connection ÷ Apache prefork",
            connection.over(apache),
            2.0,
            5.0,
        ),
        Target::at_least(
            "Labelled route ÷ public route",
            clean.over(public),
            0.95,
            0.99,
        ),
    ]);
    let mut rows = Vec::new();
    for (((title, _), kept_alive), closed) in servers.iter().zip(&kept_alive).zip(&closed) {
        rows.push([kept_alive.row(title), closed.row("").split_off(1)].concat());
        report
            .bars
            .push((title.replace('`', ""), kept_alive.rate()));
    }
    let heads = [
        "Server",
        "Requests/s",
        "p50",
        "p99",
        "With `Connection: close`",
        "p50",
        "p99",
    ];
    report.table("A 10 KB page from Rust", &heads, rows);
    Ok(())
}

pub fn other_languages(report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for (language, guest, reach, goal) in [
        ("Python", "page-python", 4.0, 10.0),
        ("JavaScript", "page-js", 3.5, 6.0),
    ] {
        let (row, ratio) = beside_wasmtime(language, guest, CLEAN, 3)?;
        let work = format!("Clean instance per request ÷ `wasmtime serve`, {language}");
        report
            .targets
            .push(Target::at_least(&work, ratio, reach, goal));
        rows.push(row);
        for mode in [WARMED, REUSED] {
            rows.push(beside_wasmtime(language, guest, mode, 3)?.0);
        }
    }
    report.table_beside(
        "The same page from Python and JavaScript",
        GUESTS,
        "`wasmtime serve`",
        rows,
    );
    Ok(())
}

pub fn wasi_3(report: &mut Report) -> Result<()> {
    let rows = [CLEAN, REUSED].map(|mode| Ok(beside_wasmtime("Rust", "page_3", mode, 11)?.0));
    report.table_beside(
        "The same page on WASI 0.3",
        GUESTS,
        "`wasmtime serve`",
        rows.into_iter().collect::<Result<_>>()?,
    );
    Ok(())
}

pub fn beside_workerd(report: &mut Report) -> Result<()> {
    let peer = Server::workerd()?;
    let mut rows = Vec::new();
    for (language, guest) in [("Rust", "page"), ("JavaScript", "page-js")] {
        for mode in [CLEAN, REUSED] {
            let ours = Server::difc_host(guest, LABELLED, mode.domain)?;
            let [ours, theirs] = in_turn(5, [checked(&ours)?, checked(&peer)?])?;
            rows.push(ours.row_beside(&format!("{language}, {}", mode.name), &theirs));
        }
    }
    report.table_beside("The same page beside workerd", GUESTS, "`workerd`", rows);
    Ok(())
}

/// A row, and its ratio.
fn beside_wasmtime(
    language: &str,
    guest: &str,
    mode: Mode,
    rounds: usize,
) -> Result<(Vec<String>, f64)> {
    let ours = Server::difc_host(guest, LABELLED, mode.domain)?;
    let theirs = Server::wasmtime(guest, &["--max-instance-reuse-count", mode.peers_reuse])?;
    let [ours, theirs] = in_turn(rounds, [checked(&ours)?, checked(&theirs)?])?;
    let title = format!("{language}, {}", mode.name);
    Ok((ours.row_beside(&title, &theirs), ours.over(&theirs)))
}

fn checked(server: &Server) -> Result<Load<'_>> {
    Client::connect(server)?.expect("/page", &"x".repeat(PAGE_BYTES))?;
    Ok(Load::get(server, "/page"))
}
