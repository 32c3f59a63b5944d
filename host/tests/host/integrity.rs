//! Integrity for guests that know no labels, and Tables I and III of µMIP.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const HIGH: &str = "integrity = ['checked']\ndemote = ['checked']";
const MOUNTS: &str = "mounts = ['open', 'etc']";
const ETC: &str =
    "[mount.etc]\nhost = 'etc'\nguest = '/etc'\nintegrity = ['checked']\nwritable = true";
const WRITTEN: &str = "written\n";
const REFUSED: &str = "!Permission denied\n";

/// The domains `high`, `low`, `strict` and `terminator`, and files named for their modes.
fn system(etc: &str) -> Site {
    let domains = [
        ("high", HIGH),
        ("low", ""),
        ("strict", "integrity = ['checked']"),
        (
            "terminator",
            "integrity = ['checked']\nendorse_inputs = ['checked']",
        ),
    ];
    let domains = domains.map(|(name, lines)| (name, format!("{lines}\n{MOUNTS}")));
    let site = town(
        &domains
            .each_ref()
            .map(|(name, lines)| (*name, "shell", lines.as_str())),
        &format!("{ETC}\n{etc}"),
    );
    site.write("open/f", "");
    for mode in [0o600, 0o640, 0o660, 0o644, 0o602, 0o666] {
        site.write(&format!("etc/{mode:o}"), "");
        std::fs::set_permissions(
            site.path(&format!("etc/{mode:o}")),
            Permissions::from_mode(mode),
        )
        .unwrap();
    }
    site
}

/// Whether the step was allowed, and whether the process is high afterwards.
fn attempt(site: &Site, domain: &str, step: &str) -> (bool, bool) {
    let printed = site
        .run(&format!(
            "run policy.toml {domain} {step} say=| append=/etc/600"
        ))
        .ok();
    let (step, after) = printed.split_once("|\n").unwrap();
    assert!([WRITTEN, REFUSED].contains(&after), "{printed}");
    (step != REFUSED, after == WRITTEN)
}

#[test]
fn table_i_a_file_is_high_unless_the_world_may_read_or_write_it() {
    let site = system("integrity_from = 'mode'");
    let is_high = |mode| attempt(&site, "high", &format!("read=/etc/{mode}")).1;
    assert_eq!(
        ["600", "640", "660", "602", "644", "666"].map(is_high),
        [true, true, true, false, false, false]
    );
    // Permission bits still count: that the world may read a file does not let it write.
    let low_may_write = |mode| attempt(&site, "low", &format!("append=/etc/{mode}")).0;
    assert_eq!(
        ["600", "644", "666"].map(low_may_write),
        [false, false, true]
    );
}

#[test]
fn table_iii_holds_for_modes_and_for_whole_mounts() {
    for (etc, [high, low]) in [
        ("integrity_from = 'mode'", ["/etc/640", "/etc/666"]),
        ("", ["/etc/666", "/open/f"]),
    ] {
        let site = system(etc);
        for (process, file, operation, is_allowed, ends_high) in [
            ("high", high, "read", true, true),
            ("high", high, "append", true, true),
            ("high", low, "read", true, false),
            ("high", low, "append", true, true),
            ("low", high, "read", true, false),
            ("low", high, "append", false, false),
            ("low", low, "read", true, false),
            ("low", low, "append", true, false),
        ] {
            let step = format!("{operation}={file}");
            assert_eq!(
                attempt(&site, process, &step),
                (is_allowed, ends_high),
                "{process} {step}"
            );
        }
    }
}

#[test]
fn a_tag_terminator_refuses_its_input_or_vouches_for_it() {
    let site = system("");
    assert_eq!(attempt(&site, "strict", "read=/open/f"), (false, true));
    assert_lacks(&site.run("audit policy.toml").stdout, "released");
    assert_eq!(attempt(&site, "terminator", "read=/open/f"), (true, true));
    let audit = site.run("audit policy.toml").stdout;
    assert_has(&audit, "strict may not read [mount.open]");
    assert_has(
        &audit,
        "terminator keeps its integrity on taking in [mount.open]: `endorse_inputs` vouches for checked",
    );
}

#[test]
fn a_new_file_is_as_high_as_its_maker_and_only_the_high_make_one() {
    let site = system("integrity_from = 'mode'");
    assert_eq!(attempt(&site, "low", "append=/etc/new"), (false, false));
    assert_eq!(attempt(&site, "high", "append=/etc/new"), (true, true));
    assert_eq!(attempt(&site, "high", "read=/etc/new"), (true, true));
}

#[test]
fn a_route_gives_its_integrity_only_to_a_client_that_vouches_for_it() {
    let tables = format!(
        "{ETC}\n[role.admin]\nusers = ['alice']\nvouches = ['checked']\n[[route]]\npath = '/admin'\ndomain = 'app'\nintegrity = ['checked']\nsecrecy = []"
    );
    let server = town(&[("app", "probe", MOUNTS)], &tables).serve();
    let write = "file write /etc/f x";
    assert_eq!(server.script(ALICE, "/admin", write), ["ok"]);
    assert_eq!(server.script(ALICE, "/app", write), ["!access"]);
    assert_eq!(
        [BOB, ANONYMOUS].map(|who| server.try_script(who, "/admin", write).status),
        [403, 401]
    );
    assert_has(
        &server.says("does not vouch for checked"),
        "whose role has it in `vouches`",
    );
}

#[test]
fn a_peers_answer_lowers_the_guest_unless_it_has_the_integrity() {
    for (lines, after) in [("", "!access"), ("response_integrity = ['checked']", "ok")] {
        let peer = Peer::start();
        let network = format!(
            "{ETC}\n[network.n]\nurls = ['{}', '{}']\n{lines}",
            peer.url,
            peer.url.replace("http", "tcp")
        );
        let site = town(
            &[(
                "app",
                "aware",
                &format!("{HIGH}\n{MOUNTS}\nnetworks = ['n']"),
            )],
            &network,
        );
        let run = |script: &str| {
            site.run_script("app", &format!("{script}; file write /etc/f x"))
                .ok()
        };
        assert_eq!(
            run(&format!("http get {}/", peer.url)),
            format!("from-peer|{after}\n")
        );
        let connect = format!("tcp connect {}; tcp finish", &peer.url[7..]);
        assert_eq!(run(&connect), "ok|ok|ok\n");
        assert_eq!(
            run(&format!("{connect}; tcp count")),
            format!("ok|ok|0|{after}\n")
        );
    }
}

#[test]
fn endorse_inputs_covers_calls_replies_and_buckets_and_no_output() {
    let trusting = "endorse_inputs = ['checked']";
    for (lines, as_callee, after_reply, entry) in [
        ("", "!access", "!access", "none"),
        (trusting, "ok", "ok", "low"),
    ] {
        let app = format!("{HIGH}\n{MOUNTS}\nbuckets = ['b']\ncalls = ['low']\n{lines}");
        let site = town(
            &[
                ("app", "aware", &app),
                ("low", "aware", "integrity = []\nbuckets = ['b']"),
            ],
            ETC,
        );
        let server = site.serve();
        server.steps(ANONYMOUS, "/low", &[("kv set b k low", "ok")]);
        assert_eq!(
            server.last(ANONYMOUS, "/app", "file write /etc/f x"),
            as_callee
        );
        let run = |script| site.run_script("app", script).ok();
        assert_eq!(
            run("visit low [say hi]; file write /etc/f x"),
            format!("hi|{after_reply}\n")
        );
        assert_eq!(
            run("kv get b k; difc endorse t"),
            format!("{entry}|!rule 7: t\n")
        );
        assert_eq!(
            run("difc demote checked; file write /etc/f x; difc endorse checked"),
            "ok|!access|!rule 7: checked\n"
        );
    }
}
