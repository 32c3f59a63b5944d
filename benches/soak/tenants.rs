//! A hostile tenant who stays within every limit, beside a quiet one whose requests are timed.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::connection::Connection;
use crate::server::{Server, Site};
use crate::{Result, quantile};

const POLICY: &str = r#"version = 1
tags = { "user:*" = "", "conn:*" = "" }
auth = { kind = "accounts", accepts = ["user:{auth.user}"] }
route = [
  { path = "/app", domain = "app", secrecy = ["user:{auth.user}"] },
  { path = "/public", domain = "public" },
  { path = "/sql", domain = "sql", secrecy = ["user:{auth.user}"] },
  { path = "/labels", domain = "sql", secrecy = ["user:{auth.user}", "conn:{connection}"] },
]
domain.app = { component = "probe.wasm", buckets = ["default"], mounts = ["home"], limits.storage = "16MiB" }
domain.public = { component = "probe.wasm", buckets = ["default"] }
domain.sql = { component = "spin.wasm", databases = ["default"] }
database.default.migrations = "migrations"
mount.home = { host = "users/{auth.user}", guest = "/home", secrecy = ["user:{auth.user}"], writable = true }
[server]
accepts = ["conn:{connection}"]
max_connections = 1000
max_memory = "1GiB"
compile_memory = "400MiB"
"#;
const PASSWORD: &str = "correct-horse";
const HOSTILE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const ENDLESS: &str =
    "WITH+RECURSIVE+n(i)+AS(SELECT+1+UNION+ALL+SELECT+i-1+FROM+n)SELECT+max(i)FROM+n";
const PAUSE: Duration = Duration::from_millis(10);
const MOST_SLOWDOWN: f64 = 3.0;

/// What each of some connections does, again and again.
#[derive(Clone)]
struct Attack {
    name: &'static str,
    connections: usize,
    /// None to send nothing.
    request: Option<(String, String, String)>,
    /// It leaves if it has had no answer by then.
    patience: Duration,
}

pub async fn run(length: Duration) -> Result<()> {
    let site = Site::new(POLICY)?;
    let login = |name: &str| -> Result<String> {
        site.run(&format!("user add policy.toml {name}"), PASSWORD)?;
        let token = site.run(&format!("user token policy.toml {name} soak"), "")?;
        Ok(format!("authorization: Bearer {}\r\n", token.trim()))
    };
    let (quiet, hostile) = (login("quiet")?, login("hostile")?);
    let server = site.serve().await?;
    leave_deletions(&server, &hostile).await?;
    let alone = quantile(&be_quiet(&server, &quiet, length).await?, 0.99);
    println!("| The hostile tenant | Quiet p99 | ÷ alone | Peak memory |\n|---|---|---|---|");
    println!(
        "| Does nothing | {:.1} ms | | {:.0} MB |",
        alone * 1e3,
        server.resident_megabytes()?
    );

    let each = attacks(&hostile);
    let rounds = (each.iter().map(|one| (one.name, vec![one.clone()], false))).chain([
        ("Supplies a huge function", Vec::new(), true),
        ("Does all of these", each.clone(), true),
    ]);
    let mut worst: f64 = 0.0;
    for (name, attacks, compiles) in rounds {
        let mut running = JoinSet::new();
        for attack in attacks {
            for _ in 0..attack.connections {
                running.spawn(attack.clone().keep_on(server.address.clone()));
            }
        }
        if compiles {
            supply_huge_function(&site, &server)?;
        }
        let mut peak: f64 = 0.0;
        let watch = async {
            while let Ok(now) = server.resident_megabytes() {
                peak = peak.max(now);
                sleep(PAUSE).await;
            }
        };
        let times = tokio::select! {
            times = be_quiet(&server, &quiet, length) => times.map_err(|why| format!("{name}: {why}"))?,
            () = watch => return Err("the server has ended".into()),
        };
        running.shutdown().await;
        let p99 = quantile(&times, 0.99);
        println!(
            "| {name} | {:.1} ms | {:.1}× | {peak:.0} MB |",
            p99 * 1e3,
            p99 / alone
        );
        worst = worst.max(p99 / alone);
        sleep(Duration::from_secs(3)).await;
    }
    if !site.log()?.contains("`compile_memory`") {
        return Err("the huge function met no limit".into());
    }
    let verdict = if worst <= MOST_SLOWDOWN {
        "met"
    } else {
        "missed"
    };
    println!("No quiet request failed. The reach of {MOST_SLOWDOWN}× is {verdict}.");
    Ok(())
}

/// Returns each request's seconds, and fails if one does. A login is checked, and not timed.
async fn be_quiet(server: &Server, login: &str, length: Duration) -> Result<Vec<f64>> {
    let (end, mut times) = (Instant::now() + length, Vec::new());
    let script =
        format!("{login}x-script: kv set default k v; file write /home/f v; kv get default k\r\n");
    while Instant::now() < end {
        for (request, headers, body, wanted) in [
            ("POST /app", &*script, "", "ok\nok\nv"),
            (
                "POST /sql",
                login,
                "INSERT INTO notes VALUES (1) RETURNING number",
                "1",
            ),
        ] {
            let began = Instant::now();
            let (status, answer) = Connection::open(&server.address)
                .await?
                .ask(request, headers, body)
                .await?;
            times.push(began.elapsed().as_secs_f64());
            if (status, answer.trim()) != (200, wanted) {
                return Err(format!("a quiet request got {status}: {answer}").into());
            }
            sleep(PAUSE).await;
        }
    }
    let form = format!("name=quiet&password={PASSWORD}");
    match Connection::open(&server.address)
        .await?
        .ask("POST /_difc/login", "", &form)
        .await?
    {
        (303, _) => Ok(times),
        (status, _) => Err(format!("a quiet login got {status}").into()),
    }
}

fn attacks(login: &str) -> Vec<Attack> {
    let attack = |name, connections, request: &str, script: &str, body: &str| Attack {
        request: Some((
            request.to_owned(),
            format!("{login}x-script: {script}\r\n"),
            body.to_owned(),
        )),
        patience: Duration::from_secs(2),
        name,
        connections,
    };
    let fill = format!(
        "file hold /home/big; repeat 5000 [file held stream {}]",
        "x".repeat(4000)
    );
    vec![
        attack(
            "Allocates 120 MB, 20 at once",
            20,
            "GET /app",
            "allocate 120; sleep 1000",
            "",
        ),
        attack(
            "Runs endless SQL under 64 labels, and leaves",
            64,
            &format!("GET /labels?{ENDLESS}"),
            "",
            "",
        ),
        attack(
            "Lists deleted keys, 240 at once",
            240,
            "GET /app",
            "kv keys default",
            "",
        ),
        attack(
            "Floods the login form",
            64,
            "POST /_difc/login",
            "",
            "name=hostile&password=wrong",
        ),
        Attack {
            request: None,
            patience: Duration::from_mins(1),
            ..attack(
                "Opens `max_connections`, and sends nothing",
                1100,
                "",
                "",
                "",
            )
        },
        attack("Fills a mount", 8, "GET /app", &fill, ""),
    ]
}

/// A deletion is stored only where it hides another label's value.
async fn leave_deletions(server: &Server, login: &str) -> Result<()> {
    let mut connection = Connection::open(&server.address).await?;
    connection
        .ask("POST /public", "x-script: kv fill default 10000\r\n", "")
        .await?;
    for thousand in 0..10 {
        let keys = Vec::from_iter((0..1000).map(|n| format!("k{:05}", thousand * 1000 + n)));
        let script = format!(
            "{login}x-script: kv delete-many default {}\r\n",
            keys.join(" ")
        );
        connection.ask("POST /app", &script, "").await?;
    }
    Ok(())
}

fn supply_huge_function(site: &Site, server: &Server) -> Result<()> {
    // block, local.get 0, br_if 0, local.get 0, i32.load, local.set 0, end
    let step = b"\x02\x40\x20\0\x0d\0\x20\0\x28\x02\0\x21\0\x0b".repeat(400_000);
    let sized = |bytes: Vec<u8>| {
        let length = (0..4).map(|at| (bytes.len() >> (7 * at)) as u8 | 0x80);
        Vec::from_iter(length.chain([0]).chain(bytes.iter().copied()))
    };
    let code = sized(
        [
            vec![1],
            sized([b"\x01\x01\x7f", &step[..], b"\x0b"].concat()),
        ]
        .concat(),
    );
    // One type, one function and one memory.
    let head = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x05\x03\x01\0\x01\x0a";
    std::fs::write(site.path("huge.wasm"), [head, &code[..]].concat())?;
    site.write_policy(&format!("{POLICY}[domain.huge]\ncomponent = 'huge.wasm'"))?;
    Ok(kill_process(Pid::from_child(&server.process), Signal::HUP)?)
}

impl Attack {
    async fn keep_on(self, address: String) {
        loop {
            let once = async {
                let mut connection = Connection::open_from(HOSTILE_ADDRESS, &address).await?;
                if let Some((request, headers, body)) = &self.request {
                    connection.send(request, headers, body).await?;
                }
                connection.response().await
            };
            let _ = timeout(self.patience, once).await;
            // The generator shares the server's cores.
            sleep(Duration::from_millis(100)).await;
        }
    }
}
