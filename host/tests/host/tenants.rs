//! One client, within every limit, cannot take the host from another.

use std::io::{BufReader, Read};
use std::net::{SocketAddr, TcpStream};

use rustix::net::{AddressFamily, SocketType};

use crate::support::*;

const WAIT: &str = "file await /open/go";
const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

fn with_server(lines: &str, server: &str) -> Server {
    town(
        &[("app", "probe", &format!("{CLEARED}\n{lines}"))],
        &format!("[server]\n{server}"),
    )
    .serve()
}

fn sent(server: &Server, who: Who<'_>, path: &str, script: &str) -> Connection {
    let mut connection = server.connect();
    connection.send_script(who, path, script);
    connection
}

/// In clock ticks.
fn time_used(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/stat", server.pid())).unwrap();
    let times = status
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2);
    times.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[test]
fn past_max_memory_the_heaviest_client_is_refused_and_a_lighter_one_is_served() {
    let server = with_server(
        "limits.memory = '64MiB'",
        "max_memory = '256MiB'\nqueue_timeout = '100ms'",
    );
    let mut held = Vec::new();
    let refused = (0..10).find_map(|number| {
        let script = format!("allocate 50; file write /open/{number} 1; {WAIT}");
        let mut connection = sent(&server, ALICE, "/app", &script);
        let has_allocated = || server.path(&format!("open/{number}")).exists();
        eventually("it ran or was refused", || {
            has_allocated() || server.terminal().contains("`max_memory`")
        });
        if !has_allocated() {
            return Some(connection.response().status);
        }
        held.push(connection);
        None
    });
    assert_eq!((held.len(), refused), (3, Some(503)));
    assert_eq!(server.last(BOB, "/app", "allocate 50; say hi"), "hi");
    server.write("open/go", "");
    held.iter_mut().for_each(|own| drop(own.response().ok()));
    assert_eq!(server.last(ALICE, "/app", "allocate 50; say hi"), "hi");
}

#[test]
fn idle_instances_give_their_memory_up() {
    let server = with_server("reuse = 'label'", "max_memory = '128MiB'");
    for name in ["a", "b", "c", "d", "e", "f"] {
        server.script(user(name), "/my/app", &format!("allocate 30; keep {name}"));
    }
    assert_eq!(server.last(user("a"), "/my/app", "kept"), "a");
}

#[test]
fn silent_connections_give_way_and_one_that_is_in_use_stays() {
    let server = with_server("", "max_connections = 4\nclient_timeout = '10m'");
    let mut used = server.connect();
    assert_eq!(used.script(ALICE, "/app", "say hi"), ["hi"]);
    let mut silent: Vec<_> = (0..3).map(|_| server.connect()).collect();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(server.last(BOB, "/app", "say hi"), "hi");
    assert_eq!(silent[0].0.read(&mut [0]).unwrap_or(0), 0);
    assert_eq!(used.script(ALICE, "/app", "say again"), ["again"]);
}

#[test]
fn an_address_whose_connections_are_all_busy_makes_room_for_another() {
    let server = with_server("", "max_connections = 3");
    let hold = |number| {
        let held = sent(
            &server,
            ALICE,
            "/app",
            &format!("file write /open/{number} 1; {WAIT}"),
        );
        server.await_file(&format!("open/{number}"));
        held
    };
    let (_held, _waiting) = ([0, 1, 2].map(hold), server.connect());
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &"127.0.0.2:0".parse::<SocketAddr>().unwrap()).unwrap();
    rustix::net::connect(&socket, &server.address.parse::<SocketAddr>().unwrap()).unwrap();
    let stream = TcpStream::from(socket);
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(20)))
        .unwrap();
    assert_eq!(
        Connection(BufReader::new(stream)).script(ANONYMOUS, "/app", "say hi"),
        ["hi"]
    );
}

#[test]
fn endless_queries_hold_up_no_other_user_and_stop_when_their_client_leaves() {
    let site = sql_site(
        NOTES,
        "limits.timeout = '10m'\nsecrecy = ['conn:{connection}']\n[server]\naccepts = ['conn:{connection}']",
    );
    let server = site.serve();
    let path = format!(
        "/my/app?{}",
        ENDLESS.replace(' ', "+").replace("i+++1", "i-(-1)")
    );
    let before = time_used(&server);
    let mut hers: Vec<_> = (0..80).map(|_| server.connect()).collect();
    hers.iter_mut()
        .for_each(|own| own.send(ALICE, "GET", &path, ""));
    eventually("they ran", || time_used(&server) > before + 100);
    assert_eq!(
        server.sql(
            BOB,
            "INSERT INTO notes (title) VALUES ('a') RETURNING title"
        ),
        ["a"]
    );
    drop(hers);
    eventually("they stopped", || {
        let before = time_used(&server);
        std::thread::sleep(std::time::Duration::from_millis(500));
        time_used(&server) <= before + 2
    });
    assert_eq!(server.sql(ALICE, "SELECT 1"), ["1"]);
}

#[test]
fn a_labels_files_count_against_its_quota_alone() {
    let server = town(
        &[("app", "probe", "mounts = ['home']\nlimits.storage = 10000")],
        HOME_MOUNT,
    );
    server.edit(
        "policy.toml",
        "path = '/app'\ndomain = 'app'\nsecrecy = []",
        "path = '/app'\ndomain = 'app'\nsecrecy = ['user:{auth.user}']",
    );
    let server = server.serve();
    let write = |name: &str| format!("file write /home/{name} {}", "x".repeat(3000));
    server.steps(
        ALICE,
        "/my/app",
        &[
            (&write("a"), "ok"),
            (&write("b"), "ok"),
            (&write("c"), "!insufficient-space"),
            (&write("a"), "ok"),
            ("file mkdir /home/d", "!insufficient-space"),
            ("file symlink a /home/e", "!insufficient-space"),
            ("file link /home/a /home/f", "!insufficient-space"),
        ],
    );
    server.says(
        "could not write to [mount.home]: its label has used up its quota (`limits.storage`)",
    );
    server.steps(BOB, "/my/app", &[(&write("a"), "ok")]);
    server.steps(
        ALICE,
        "/my/app",
        &[("file remove /home/b", "ok"), (&write("c"), "ok")],
    );
}

#[test]
fn a_stream_and_a_file_with_no_name_count_too() {
    let site = town(
        &[("app", "probe", "mounts = ['open']\nlimits.storage = 10000")],
        "",
    );
    site.write("open/earlier", "x".repeat(2000));
    let stream = format!("file held stream {}", "x".repeat(3000));
    let steps = [
        ("file hold /open/a", "ok"),
        (&stream, "ok"),
        ("file remove /open/a", "ok"),
        (&stream, "ok"),
        (&stream, "!…"),
    ];
    site.serve().steps(BOB, "/app", &steps);
    assert_eq!(site.list("open"), ["earlier"]);
}

#[test]
fn whether_a_guest_that_has_risen_keeps_a_file_open_does_not_show_in_the_quota() {
    let write = format!("file write /open/b {}", "x".repeat(3000));
    let hold = format!(
        "file hold /open/a; file held write {}; file remove /open/a",
        "x".repeat(7000)
    );
    for (then, mount, wanted) in [
        (format!("{READ_SALARY};"), "salaries", "ok"),
        (format!("{READ_SALARY}; file release;"), "salaries", "ok"),
        (String::new(), "open", "!insufficient-space"),
    ] {
        let server = with_server("limits.storage = 10000", "");
        let _held = sent(
            &server,
            HANNAH,
            "/app",
            &format!("{hold}; {then} file write /{mount}/ready 1; {WAIT}"),
        );
        server.await_file(&format!("{mount}/ready"));
        assert_eq!(server.last(BOB, "/app", &write), wanted);
    }
}

#[test]
fn the_size_of_a_secret_file_does_not_show_in_the_public_quota() {
    let lines = "clearance = ['payroll']\nmounts = ['shared']\nlimits.storage = 10000";
    let shared =
        "[mount.shared]\nhost = 'shared'\nguest = '/shared'\nfile_labels = true\nwritable = true";
    let server = town(&[("app", "aware", lines)], shared).serve();
    let write = |name: &str, size| format!("file write /shared/{name} {}", "x".repeat(size));
    let hers = [
        ("difc create /shared/pay payroll", "ok"),
        (&write("pay", 9000), "ok"),
        (&write("pay", 11000), "!insufficient-space"),
        (&write("pay", 9000), "ok"),
    ];
    server.steps(HANNAH, "/app", &hers);
    let his = [
        (&*write("plain", 9000), "!insufficient-space"),
        (&write("plain", 7000), "ok"),
    ];
    server.steps(BOB, "/app", &his);
}

#[test]
fn the_first_drafts_listing_goes_on_from_page_to_page() {
    let server = with_server("buckets = ['default']", "");
    let keys = server.last(
        BOB,
        "/app",
        "kv fill default 2500; kv1 keys default; kv1 keys default",
    );
    let wanted: Vec<_> = (0..2500).map(|number| format!("k{number:05}")).collect();
    assert_eq!(keys, wanted.join(","));
}
