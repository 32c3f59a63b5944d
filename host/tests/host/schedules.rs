//! `[[schedule]]`.

use crate::support::*;

const EACH_SECOND: &str = "[[schedule]]\ncron = '* * * * * *'\ndomain = 'job'";

fn site(schedule: &str, script: &str, job: &str) -> Site {
    let tables = format!(
        "{EACH_SECOND}\n{schedule}\n[domain.job]\ncomponent = 'aware.wasm'\nbuckets = ['default']\nenv.SCRIPT = '{script}'\n{job}"
    );
    town(
        &[("app", "probe", &format!("buckets = ['default']\n{CLEARED}"))],
        &tables,
    )
}

fn runs(server: &Server, who: Who<'_>) -> u32 {
    server
        .last(who, "/my/app", "kv get default runs")
        .parse()
        .unwrap_or(0)
}

#[test]
fn it_runs_for_each_member_whose_exact_label_has_data_and_at_that_label() {
    let script = "kv add default runs 1; kv get default note; file write /open/leak $; file write /home/copy $";
    for schedule in ["each = 'user:*'", "each = 'user:*'\npath = '/nightly'"] {
        let site = site(
            schedule,
            script,
            &format!("mounts = ['home', 'open']\n{HOME_MOUNT}"),
        );
        site.write("users/carol%20c/file", "");
        let server = site.serve();
        server.script(
            HANNAH,
            "/my/app",
            &format!("{READ_SALARY}; kv set default note $"),
        );
        server.script(ALICE, "/my/app", "kv set default note hers");
        eventually("three runs", || runs(&server, ALICE) >= 3);
        // Each run empties the file first.
        eventually("her copy", || site.read("users/alice/copy") == "hers");
        eventually("a run for a folder", || runs(&server, user("carol c")) >= 2);
        assert_eq!([HANNAH, BOB].map(|who| runs(&server, who)), [0, 0]);
        assert_eq!(site.list("open"), [""; 0]);
    }
}

#[test]
fn a_member_with_only_rows_counts() {
    let tables = "[[schedule]]\ncron = '* * * * * *'\ndomain = 'app'\neach = 'user:*'\npath = '/?INSERT+INTO+notes(body)+VALUES(1)'";
    let server = sql_site_with(NOTES, "", tables).serve();
    server.sql(ALICE, "INSERT INTO notes (title) VALUES ('a')");
    eventually("a run", || {
        server.sql(ALICE, "SELECT count(*) > 1 FROM notes") == ["1"]
    });
    assert_eq!(server.sql(BOB, "SELECT count(*) FROM notes"), ["0"]);
}

#[test]
fn of_two_hosts_one_runs_it_each_time() {
    let postgres = Postgres::start();
    postgres.choose();
    let began = std::time::Instant::now();
    let hosts = [(); 2].map(|()| site("", "kv add default runs 1", "").serve());
    eventually("eight runs", || runs(&hosts[0], BOB) >= 8);
    assert!(u64::from(runs(&hosts[1], BOB)) <= began.elapsed().as_secs() + 1);
}

#[test]
fn a_run_has_a_time_limit_and_a_reload_can_end_the_schedule() {
    let site = site(
        "",
        "kv add default runs 1; spin",
        "limits.timeout = '300ms'",
    );
    let server = site.serve();
    server.says("job ran past its time limit");
    eventually("more runs", || runs(&server, BOB) >= 2);
    site.edit("policy.toml", "* * * * * *", "0 0 29 2 *");
    assert!(server.reload());
    eventually("no more runs", || {
        let before = runs(&server, BOB);
        std::thread::sleep(std::time::Duration::from_secs(3));
        runs(&server, BOB) == before
    });
}

#[test]
fn the_flow_report_follows_a_members_data_through_a_schedule() {
    let job = "networks = ['out']\n[network.out]\nurls = ['https://example.com']\naccepts = ['user:*']\nresponse_secrecy = []\n\
               [[assert]]\ntag = 'user:*'\nnever = 'network.out'";
    assert_eq!(site("", "", job).check().status, 0);
    let checked = site("each = 'user:*'", "", job).check();
    assert_eq!(checked.status, 1);
    assert_has(&checked.stderr, "schedule of domain.job for user:*");
    let mixes = |job: &str| {
        site(
            "each = 'user:*'",
            "",
            &format!("{job}\n[[assert]]\nnever_mix = ['user:*']"),
        )
        .check()
        .status
    };
    assert_eq!(
        [
            mixes("clearance = ['user:{auth.user}']"),
            mixes("clearance = ['user:root']")
        ],
        [0, 1]
    );
}

#[test]
fn a_schedule_that_cannot_work_is_refused() {
    for (old, new, why) in [
        ("* * * * * *", "61 * * * *", "is not a cron expression"),
        ("* * * * * *", "0 0 30 2 *", "names no time"),
        ("domain = 'job'", "domain = 'jbo'", "job"),
        (
            "domain = 'job'",
            "domain = 'app'",
            "give the schedule a `path`",
        ),
        ("#more", "each = 'payroll'", "`each` needs a family"),
        ("#more", "path = 'nightly'", "`path` needs a path"),
        (
            "#job",
            &format!("mounts = ['home']\n{HOME_MOUNT}"),
            "would leave `{auth.user}` with no value",
        ),
    ] {
        let site = site("#more", "", "#job");
        site.edit("policy.toml", old, new);
        let checked = site.check();
        assert_eq!(checked.status, 2, "{new}");
        assert_has(&checked.stderr, why);
    }
}

#[test]
fn a_run_that_goes_on_does_not_hold_the_next_back() {
    let site = site(
        "",
        "kv add default runs 1; file await /open/go",
        "mounts = ['open']\nlimits.timeout = '10m'",
    );
    let server = site.serve();
    eventually("three runs at once", || runs(&server, BOB) >= 3);
    server.write("open/go", "");
}

#[test]
fn members_that_wait_their_turn_run_under_the_newest_policy() {
    let site = site(
        "each = 'user:*'",
        "file write /home/ran old; file await /open/go",
        &format!("mounts = ['home', 'open']\nlimits.timeout = '10m'\n{HOME_MOUNT}"),
    );
    // A round that begins in two seconds, and is the only one for a minute.
    let second = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 2) % 60;
    site.edit("policy.toml", "* * * * * *", &format!("{second} * * * * *"));
    let members = 0..6;
    (members.clone()).for_each(|member| site.write(&format!("users/{member}/ran"), ""));
    let count = |text: &str| {
        (members.clone())
            .filter(|member| site.read(&format!("users/{member}/ran")) == text)
            .count()
    };
    let server = site.serve();
    eventually("four runs at once", || count("old") == 4);
    site.edit("policy.toml", "ran old", "ran new");
    assert!(server.reload());
    site.write("open/go", "");
    eventually("the other two", || count("") == 0);
    assert_eq!([count("old"), count("new")], [4, 2]);
}

#[test]
fn a_member_does_not_stand_in_for_a_vars_default() {
    for (accepted, arrives) in [("var.owner", false), ("auth.user", true)] {
        let peer = Peer::start();
        let job = format!(
            "networks = ['out']\n[vars]\nowner = 'root'\n[network.out]\nurls = ['{}']\n\
             accepts = ['user:{{{accepted}}}']\nresponse_secrecy = []",
            peer.url
        );
        let script = format!("http POST {}/ hers; kv add default runs 1", peer.url);
        let server = site("each = 'user:*'", &script, &job).serve();
        server.script(ALICE, "/my/app", "kv set default note hers");
        eventually("a run", || runs(&server, ALICE) >= 1);
        assert_eq!(peer.heard().contains("hers"), arrives);
    }
}
