//! Requests a second for a 10 KB page.

use crate::Result;
use crate::client::Client;
use crate::load::{Load, in_turn};
use crate::report::{Report, Target, count};
use crate::servers::{LABELLED, PAGE_BYTES, Server};

/// `wasmtime serve` would reuse an instance of WASI 0.3.
const CLEAN: &[&str] = &["--max-instance-reuse-count", "1"];
const REUSED: &[&str] = &["--max-instance-reuse-count", "1000000"];
const PER_CONNECTION: &str = r#"reuse = "connection""#;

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
            Server::difc_host("page", LABELLED, PER_CONNECTION)?,
        ),
        ("`wasmtime serve`", Server::wasmtime("page", &[])?),
        (
            "`wasmtime serve`, instances shared by all",
            Server::wasmtime("page", REUSED)?,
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
            closes: true,
            ..load
        }),
    )?;

    let [clean, public, connection, wasmtime, reused, apache, _] = &kept_alive;
    report.targets.extend([
        Target::at_least(
            "Clean instance per request ÷ `wasmtime serve`",
            clean.over(wasmtime),
            2.5,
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
    let guests = [("Python", "page-python"), ("JavaScript", "page-js")];
    beside_wasmtime(
        report,
        "The same page from Python and JavaScript",
        &guests,
        3,
    )
}

pub fn wasi_3(report: &mut Report) -> Result<()> {
    beside_wasmtime(
        report,
        "The same page on WASI 0.3",
        &[("Rust", "page_3")],
        11,
    )
}

fn beside_wasmtime(
    report: &mut Report,
    title: &str,
    guests: &[(&str, &str)],
    rounds: usize,
) -> Result<()> {
    let mut rows = Vec::new();
    for (language, guest) in guests {
        for (reuse, domain, flags) in [("clean", "", CLEAN), ("reused", PER_CONNECTION, REUSED)] {
            let ours = Server::difc_host(guest, LABELLED, domain)?;
            let theirs = Server::wasmtime(guest, flags)?;
            let [ours, theirs] = in_turn(rounds, [checked(&ours)?, checked(&theirs)?])?;
            let peer = vec![count(theirs.rate()), format!("{:.2}×", ours.over(&theirs))];
            rows.push([ours.row(&format!("{language}, {reuse}")), peer].concat());
        }
    }
    let heads = [
        "Guest and instances",
        "Requests/s",
        "p50",
        "p99",
        "`wasmtime serve`",
        "Ratio",
    ];
    report.table(title, &heads, rows);
    Ok(())
}

fn checked(server: &Server) -> Result<Load<'_>> {
    Client::connect(server)?.expect("/page", &"x".repeat(PAGE_BYTES))?;
    Ok(Load::get(server, "/page"))
}
