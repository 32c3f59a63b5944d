//! Rules 10 and 11: which requests share an instance.

use crate::support::*;

fn count(client: &mut Connection, who: Who<'_>, path: &str) -> u32 {
    client.script(who, path, "count")[0].parse().unwrap()
}

#[test]
fn each_mode_shares_an_instance_as_widely_as_it_says() {
    for (mode, expected) in [
        ("request", [1, 1, 1, 1, 1]),
        ("connection", [1, 2, 1, 1, 1]),
        ("label", [1, 2, 1, 3, 1]),
    ] {
        let (server, _) = reusing(mode);
        let (mut first, mut second) = (server.connect(), server.connect());
        let counts = [
            count(&mut first, ALICE, "/private"),
            count(&mut first, ALICE, "/private"),
            count(&mut first, BOB, "/private"),
            count(&mut second, ALICE, "/private"),
            count(&mut second, ALICE, "/public"),
        ];
        assert_eq!(counts, expected, "{mode}");
    }
}

#[test]
fn an_instance_that_rose_or_trapped_serves_nobody_again() {
    let (server, _) = reusing("label");
    for ending in [READ_SALARY, "trap", "exit"] {
        server.try_script(HANNAH, "/public", &format!("count; {ending}"));
        assert_eq!(
            [1, 2].map(|_| count(&mut server.connect(), BOB, "/public")),
            [1, 2],
            "{ending}"
        );
    }
}

#[test]
fn equal_labels_with_different_grants_do_not_share() {
    let lines = "reuse = \"label\"";
    let (server, _) = standard(&[("clearance = [\"user:*\", \"payroll\"]", lines)]);
    let counts = [ALICE, BOB, ALICE].map(|who| count(&mut server.connect(), who, "/home"));
    assert_eq!(counts, [1, 1, 2]);
}

#[test]
fn a_kept_instance_gets_each_clients_own_ceiling() {
    let (server, _) = reusing("label");
    assert_eq!(server.script(HANNAH, "/public", "count"), ["1"]);
    assert_eq!(
        server.script(BOB, "/public", &format!("count; {READ_SALARY}")),
        ["2", "!access"]
    );
    assert_eq!(
        server.script(HANNAH, "/public", &format!("count; {READ_SALARY}")),
        ["3", SALARY]
    );
}

#[test]
fn rising_frees_the_place_so_nothing_queues_behind_a_secret() {
    let (server, _) = standard(&[("#app", "reuse = \"label\"\nlimits.timeout = \"1h\"")]);
    let mut risen = server.connect();
    risen.send_script(
        HANNAH,
        "/public",
        &format!("count; {READ_SALARY}; reply head; sleep 1000000"),
    );
    risen.head();
    assert_eq!(count(&mut server.connect(), BOB, "/public"), 1);
}

#[test]
fn concurrent_requests_take_turns_in_one_instance() {
    let (server, _) = reusing("label");
    let mut clients: Vec<_> = (0..20).map(|_| server.connect()).collect();
    clients
        .iter_mut()
        .for_each(|client| client.send_script(ALICE, "/private", "sleep 2; count"));
    let mut counts: Vec<u32> = clients
        .iter_mut()
        .map(|client| client.response().lines()[1].parse().unwrap())
        .collect();
    counts.sort_unstable();
    assert_eq!(counts, (1..=20).collect::<Vec<_>>());
}

#[test]
fn a_singleton_has_one_instance_and_refuses_what_its_label_cannot_take_or_answer() {
    let (server, _) = standard(&[("#app", "reuse = \"singleton\"\nsecrecy = [\"payroll\"]")]);
    let colleague = Who {
        user: Some("ian"),
        groups: "hr",
    };
    assert_eq!(
        [HANNAH, colleague].map(|who| count(&mut server.connect(), who, "/public")),
        [1, 2]
    );
    assert_eq!(server.get(BOB, "/public").status, 403);
    assert_eq!(server.get(HANNAH, "/private").status, 403);
    server.says("a singleton's label is fixed, and the request carries user:hannah (rule 10)");
}

#[test]
fn a_singleton_never_rises() {
    let (server, _) = reusing("singleton");
    assert_eq!(
        server.script(HANNAH, "/public", &format!("{READ_SALARY}; count")),
        ["!access", "1"]
    );
    assert_eq!(count(&mut server.connect(), BOB, "/public"), 2);
}

#[test]
fn an_idle_instance_is_ended() {
    let server = lone("reuse = \"label\"\nidle = \"100ms\"");
    assert_eq!(count(&mut server.connect(), ANONYMOUS, "/"), 1);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(count(&mut server.connect(), ANONYMOUS, "/"), 1);
}

#[test]
fn a_closed_connection_frees_its_instance() {
    let server =
        lone("reuse = \"connection\"\n[server]\nmax_instances = 2\nqueue_timeout = \"1m\"");
    for _ in 0..10 {
        assert_eq!(count(&mut server.connect(), ANONYMOUS, "/"), 1);
    }
}

#[test]
fn a_connection_forgets_its_lower_instances_before_a_higher_request_runs() {
    let (server, _) = reusing("connection");
    let mut client = server.connect();
    // A private guest could break the connection or not, and a kept public one could tell.
    let counts = ["/public", "/public", "/private", "/public", "/private"]
        .map(|path| count(&mut client, ALICE, path));
    assert_eq!(counts, [1, 2, 1, 1, 2]);
}
