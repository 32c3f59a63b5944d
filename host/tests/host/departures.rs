//! A client or a caller that leaves before its guest has finished.

use std::time::Duration;

use bytes::Bytes;
use difc_host::{Service, Table};
use http_body_util::Full;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::Signal;
use tower_service::Service as _;

use crate::support::embedded::*;
use crate::support::*;

/// Empties a file, and fills it only once the test says so.
const REWRITE: &str =
    "file hold /open/f; file write /open/began 1; file await /open/go; file held stream whole";
/// Long enough for the host to notice a client that has left.
const NOTICE: Duration = Duration::from_millis(150);
/// A kept instance gets a second more.
const NOTICE_IF_KEPT: Duration = Duration::from_millis(1200);

fn serve(lines: &str) -> Server {
    let app = format!("{CLEARED}\ncalls = ['callee']\n{lines}");
    let domains = [("app", "caller", &*app), ("callee", "probe", CLEARED)];
    town(&domains, "").serve()
}

fn begin(server: &Server, method: &str, script: &str) -> Connection {
    let mut client = server.connect();
    let headers = format!("x-script: {script}\r\ncontent-length: 0\r\n");
    client.send(ANONYMOUS, method, "/app", &headers);
    server.await_file("open/began");
    client
}

#[track_caller]
fn assert_finishes(server: &Server, after: Duration) {
    std::thread::sleep(after);
    server.write("open/go", "");
    server.await_file("open/f");
    assert_eq!(server.read("open/f"), "whole");
    for name in ["open/f", "open/go", "open/began"] {
        std::fs::remove_file(server.path(name)).unwrap();
    }
}

#[test]
fn a_request_that_writes_runs_to_its_end_under_every_kind_of_reuse() {
    std::thread::scope(|scope| {
        for reuse in ["request", "connection", "label", "singleton"] {
            scope.spawn(move || {
                let lines = format!("mounts = ['open']\nreuse = '{reuse}'");
                let server = town(&[("app", "probe", &lines)], "").serve();
                for method in ["POST", "GET"] {
                    drop(begin(&server, method, REWRITE));
                    assert_finishes(&server, NOTICE_IF_KEPT);
                }
            });
        }
    });
}

#[test]
fn a_post_that_has_yet_to_write_runs_on_and_its_reply_goes_nowhere() {
    let server = serve("");
    let script = "reply head; file await /open/go; file write /open/began 1; \
                  reply write-sized 1000000; file write /open/f whole";
    let mut client = server.connect();
    client.send(
        ANONYMOUS,
        "POST",
        "/app",
        &format!("x-script: {script}\r\n"),
    );
    client.head();
    drop(client);
    assert_finishes(&server, NOTICE);
}

#[test]
fn a_command_behind_a_route_outlasts_the_client_of_a_post_only() {
    let server = lone_site(
        "shell.wasm",
        "mounts = ['open']\n[mount.open]\nhost = 'open'\nguest = '/open'\nwritable = true",
    )
    .serve();
    let leave = |method| {
        let mut client = server.connect();
        let steps = "/say=Content-Language:%20shell,say,sleep=200,say=late,append=%2Fopen%2Ff";
        client.send(ANONYMOUS, method, steps, "");
        client.head();
        drop(client);
        std::thread::sleep(Duration::from_millis(400));
    };
    leave("GET");
    assert!(!server.path("open/f").exists());
    leave("POST");
    eventually("the command goes on", || server.path("open/f").exists());
}

#[test]
fn an_endless_get_that_changes_nothing_is_stopped() {
    let tables = "[server]\nmax_instances = 1\nqueue_timeout = '1m'\n[mailbox.news]";
    let lines = "limits.timeout = '1h'\nsends = ['news']\nreceives = ['news']";
    let server = town(&[("app", "aware", lines)], tables).serve();
    server.script(ANONYMOUS, "/app", "difc sender news; difc send news first");
    for endless in ["sleep 3000000", "difc wait news.in; difc wait news.in"] {
        let mut client = server.connect();
        let script = format!("difc receiver news; reply head; {endless}");
        client.send_script(ANONYMOUS, "/app", &script);
        client.head();
        std::thread::sleep(NOTICE);
        drop(client);
        assert_eq!(server.last(ANONYMOUS, "/app", "say free"), "free");
    }
}

#[test]
fn a_get_finishes_with_a_message_that_it_has_taken() {
    let lines = "mounts = ['open']\nsends = ['jobs']\nreceives = ['jobs']";
    let server = town(&[("app", "aware", lines)], "[mailbox.jobs]").serve();
    server.script(ANONYMOUS, "/app", "difc sender jobs; difc send jobs whole");
    let script = "difc receiver jobs; difc receive jobs.in; reply head; file await /open/go; \
                  file write /open/began 1; file write /open/f $";
    let mut client = server.connect();
    client.send_script(ANONYMOUS, "/app", script);
    client.head();
    drop(client);
    assert_finishes(&server, NOTICE);
}

#[test]
fn a_callees_write_keeps_it_and_its_caller_running() {
    let server = serve("");
    let first_half = "file write /open/began 1";
    for script in [
        format!("call [{REWRITE}]"),
        format!("visit callee [{REWRITE}]"),
        format!("call [{first_half}]; file await /open/go; call [file write /open/f whole]"),
        format!("visit-as x callee [{first_half}]; file await /open/go; file write /open/f whole"),
    ] {
        drop(begin(&server, "GET", &script));
        assert_finishes(&server, NOTICE);
    }
}

#[test]
fn an_internal_post_outlasts_a_caller_that_lets_go_returns_or_traps() {
    let server = serve("");
    for leaving in ["http abandon", "say done", "trap"] {
        let script = format!("visit-later callee [{REWRITE}]; http finish; {leaving}");
        server.try_script(ANONYMOUS, "/app", &script);
        assert_finishes(&server, NOTICE);
    }
}

#[test]
fn a_body_that_is_cut_off_reads_as_an_error_and_a_whole_one_as_it_was_sent() {
    let server = serve("");
    let script =
        "file write /open/began 1; file await /open/go; say failed; body; file write /open/f $";
    for (framing, body, read) in [
        ("content-length: 5", "whole", "whole"),
        ("content-length: 9", "short", "failed"),
        (
            "transfer-encoding: chunked",
            "5\r\nwhole\r\n0\r\n\r\n",
            "whole",
        ),
        ("transfer-encoding: chunked", "5\r\nshort\r\n", "failed"),
    ] {
        let mut client = server.connect();
        let headers = format!("x-script: {script}\r\n{framing}\r\n");
        client.send(ANONYMOUS, "POST", "/app", &headers);
        client.send_raw(body);
        server.await_file("open/began");
        drop(client);
        std::thread::sleep(NOTICE);
        server.write("open/go", "");
        server.await_file("open/f");
        assert_eq!(server.read("open/f"), read, "{framing}");
        for name in ["open/f", "open/go", "open/began"] {
            std::fs::remove_file(server.path(name)).unwrap();
        }
    }
}

#[test]
fn a_reset_stream_of_http2_stops_no_post_and_shortens_no_body() {
    let server = serve("");
    let script =
        "file write /open/began 1; file await /open/go; say failed; body; file write /open/f $";
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut sender = runtime.block_on(async {
        let stream = tokio::net::TcpStream::connect(&server.address).await;
        let stream = TokioIo::new(stream.unwrap());
        let shaken = hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await;
        let (sender, connection) = shaken.unwrap();
        tokio::spawn(connection);
        sender
    });
    let request = http::Request::post("http://test/app").header("x-script", script);
    let answer = sender.send_request(request.body(Full::new(Bytes::from("whole"))).unwrap());
    server.await_file("open/began");
    drop(answer);
    assert_finishes(&server, NOTICE);

    // HEADERS for `POST /app`, DATA with no END_STREAM, and then RST_STREAM.
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [
            &[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream],
            payload,
        ]
        .concat()
    };
    let field = |name: &str, value: &str| {
        [
            &[0, name.len() as u8],
            name.as_bytes(),
            &[value.len() as u8],
            value.as_bytes(),
        ]
        .concat()
    };
    let fields = [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "test"),
        (":path", "/app"),
        ("x-script", script),
    ];
    let head = fields.map(|(name, value)| field(name, value)).concat();
    for reason in [0, 8] {
        let mut client = server.connect();
        client.send_raw("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        client.send_raw(
            [
                frame(4, 0, 0, &[]),
                frame(1, 4, 1, &head),
                frame(0, 0, 1, b"short"),
            ]
            .concat(),
        );
        server.await_file("open/began");
        client.send_raw(frame(3, 0, 1, &[0, 0, 0, reason]));
        std::thread::sleep(NOTICE);
        server.write("open/go", "");
        server.await_file("open/f");
        assert_eq!(server.read("open/f"), "failed");
        for name in ["open/f", "open/go", "open/began"] {
            std::fs::remove_file(server.path(name)).unwrap();
        }
    }
}

#[test]
fn a_clean_stop_waits_for_a_request_whose_client_has_left() {
    let mut server = serve("");
    drop(begin(&server, "POST", REWRITE));
    server.signal(Signal::TERM);
    assert_finishes(&server, NOTICE);
    assert!(server.wait().success());
}

#[test]
fn a_dropped_call_or_service_future_finishes_its_write() {
    let (policy, folder) = policy();
    let open = Table::new().set("host", "open").set("guest", "/open");
    let policy = policy
        .named("mount", "open", open.set("writable", true))
        .route(Table::new().set("path", "/").set("domain", "app"))
        .named("domain", "app", domain("probe").set("mounts", ["open"]));
    let path = |name: &str| folder.path().join("open").join(name);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let host = runtime.block_on(quietly(policy).start()).unwrap();
    let call = host.call("app", "test:script/script#run");
    let request = http::Request::post("http://test/").header("x-script", REWRITE);
    let answer = Service::new(host.clone()).call(request.body(String::new()).unwrap());
    let ways: [std::pin::Pin<Box<dyn Future<Output = ()> + Send>>; 2] = [
        Box::pin(async { drop(call.typed::<String>((REWRITE,)).await) }),
        Box::pin(async { drop(answer.await) }),
    ];
    for way in ways {
        let task = runtime.spawn(way);
        eventually("it begins", || path("began").exists());
        task.abort();
        assert!(runtime.block_on(task).is_err());
        std::fs::write(path("go"), "").unwrap();
        eventually("it ends", || std::fs::read(path("f")).unwrap() == b"whole");
        for name in ["f", "go", "began"] {
            std::fs::remove_file(path(name)).unwrap();
        }
    }
}

#[test]
fn a_get_that_has_changed_a_row_runs_on() {
    let server = sql_site(NOTES, "").serve();
    let mut client = server.connect();
    let lines = "INSERT INTO notes (id) VALUES (1)\n.await /open/go\n.write /open/f whole";
    let headers = format!("content-length: {}\r\n", lines.len());
    client.send(ANONYMOUS, "GET", "/app", &headers);
    client.send_raw(lines);
    eventually("the row", || {
        server.sql(ANONYMOUS, "SELECT count(*) FROM notes") == ["1"]
    });
    drop(client);
    server.write("open/began", "");
    assert_finishes(&server, NOTICE);
}

#[test]
fn a_reply_that_nobody_reads_fails_at_once_for_a_get_and_past_a_limit_for_a_post() {
    // `yes` writes until a write fails, and then exits.
    for (method, drain, times_out) in [
        ("GET", "4GiB", false),
        ("POST", "64KiB", false),
        ("POST", "4GiB", true),
    ] {
        let limits = format!("limits = {{ timeout = '1500ms', drain = '{drain}' }}");
        let mut server = lone_site("shell.wasm", &limits).serve();
        let mut client = server.connect();
        client.send(
            ANONYMOUS,
            method,
            "/say=Content-Language:%20shell,say,yes",
            "",
        );
        client.head();
        drop(client);
        assert_eq!(server.stop().contains("time limit"), times_out);
    }
}
