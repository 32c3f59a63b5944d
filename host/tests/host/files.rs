//! Mounts: rules 3, 8 and 14 on every kind of file-system call.

use crate::support::*;

const WRITES: [&str; 8] = [
    "file write /open/new x",
    "file mkdir /open/dir2",
    "file rmdir /open/dir",
    "file touch /open/a",
    "file symlink a /open/soft",
    "file link /open/a /open/hard",
    "file rename /open/a /open/b",
    "file remove /open/b",
];

fn with_files() -> Server {
    let (server, _) = standard(&[]);
    server.write("open/a", "public");
    std::fs::create_dir(server.path("open/dir")).unwrap();
    server
}

#[test]
fn every_kind_of_write_to_a_lower_mount_is_refused() {
    let server = with_files();
    let answer = server.script(
        HANNAH,
        "/public",
        &format!("{READ_SALARY}; {}", WRITES.join(";")),
    );
    assert_eq!(answer[1..], ["!access"; 8]);
    assert_eq!(server.list("open"), ["a", "dir"]);
}

#[test]
fn every_kind_of_write_works_at_the_mounts_own_label() {
    let server = with_files();
    assert_eq!(
        server.script(HANNAH, "/public", &WRITES.join(";")),
        ["ok"; 8]
    );
    assert_eq!(server.list("open"), ["dir2", "hard", "new", "soft"]);
}

#[test]
fn a_risen_guest_still_reads_lower_files() {
    let server = with_files();
    let answer = server.script(
        HANNAH,
        "/public",
        &format!("{READ_SALARY}; file std-read /open/a; file list /open"),
    );
    assert_eq!(answer, [SALARY, "public", "a,dir"]);
}

#[test]
fn any_look_inside_raises_even_if_it_fails() {
    let server = with_files();
    for look in ["read", "stat", "id", "readlink", "list", "remove", "touch"] {
        let answer = server.script(
            HANNAH,
            "/public",
            &format!("file {look} /salaries/absent; file touch /open/a"),
        );
        assert_eq!(answer, ["!no-entry", "!access"], "{look}");
    }
}

#[test]
fn being_handed_a_mount_does_not_raise() {
    let server = with_files();
    let answer = server.script(
        HANNAH,
        "/public",
        "file mounts; file std-read /open/a; file touch /open/a",
    );
    assert_eq!(answer, ["/open,/salaries", "public", "ok"]);
}

#[test]
fn a_refusal_is_the_same_whether_or_not_the_file_exists() {
    let server = with_files();
    assert_eq!(
        server.script(
            BOB,
            "/public",
            "file stat /salaries/ceo; file stat /salaries/absent"
        ),
        ["!access"; 2]
    );
}

#[test]
fn writing_up_is_reading_too() {
    let server = with_files();
    assert_eq!(
        server.script(
            HANNAH,
            "/public",
            "file write /salaries/new x; file touch /open/a"
        ),
        ["ok", "!access"]
    );
    assert_eq!(
        server.script(
            BOB,
            "/public",
            "file write /salaries/other x; file touch /open/a"
        ),
        ["!access", "ok"]
    );
}

#[test]
fn a_link_or_rename_never_crosses_labels() {
    let server = with_files();
    for verb in ["rename", "link"] {
        for (from, to) in [
            ("/salaries/ceo", "/open/moved"),
            ("/open/a", "/salaries/moved"),
        ] {
            assert_eq!(
                server.script(HANNAH, "/public", &format!("file {verb} {from} {to}")),
                ["!access"]
            );
        }
    }
    assert_eq!(
        (server.list("open"), server.list("salaries")),
        (vec!["a".into(), "dir".into()], vec!["ceo".into()])
    );
    server.says("may not link or rename from [mount.salaries] to [mount.open]");
}

#[test]
fn a_rename_crosses_mounts_of_one_label() {
    let mount =
        |name| format!("[mount.{name}]\nhost = \"{name}\"\nguest = \"/{name}\"\nwritable = true\n");
    let server = lone(&format!(
        "mounts = [\"a\", \"b\"]\n{}{}",
        mount("a"),
        mount("b")
    ));
    let answer = server.script(
        ANONYMOUS,
        "/",
        "file write /a/f x; file rename /a/f /b/g; file read /b/g",
    );
    assert_eq!(answer, ["ok", "ok", "x"]);
}

#[test]
fn only_a_folder_is_renamed_to_a_name_that_ends_in_a_slash() {
    let server = with_files();
    let script = "file rename /open/a /open/b/; file rename /open/dir /open/moved/";
    assert_eq!(
        server.script(ANONYMOUS, "/public", script),
        ["!not-directory", "ok"]
    );
    assert_eq!(server.list("open"), ["a", "moved"]);
}

#[test]
fn a_symlink_does_not_lead_out_of_its_mount() {
    let server = with_files();
    let script = "file symlink ../salaries/ceo /open/out; file read /open/out; file id /open/out; \
                  file symlink a /open/in; file read /open/in";
    assert_eq!(
        server.script(ANONYMOUS, "/public", script),
        ["ok", "!not-permitted", "!not-permitted", "ok", "public"]
    );
}

#[test]
fn a_users_folder_that_is_a_link_is_not_followed() {
    let server = with_files();
    server.write("users/alice/diary", "hers");
    std::os::unix::fs::symlink("alice", server.path("users/bob")).unwrap();
    assert!(server.script(BOB, "/home", "file read /home/diary")[0].starts_with('!'));
    assert_eq!(
        server.script(ALICE, "/home", "file read /home/diary"),
        ["hers"]
    );
    server.says("could not open the folder of [mount.home]");
}

#[test]
fn a_guest_above_a_mount_does_not_make_its_folder() {
    let server = with_files();
    assert_eq!(
        server.script(HANNAH, "/home", &format!("{READ_SALARY}; file list /home"))[1],
        "!no-entry"
    );
    assert!(server.list("users").is_empty());
    assert_eq!(server.script(HANNAH, "/home", "file list /home"), [""]);
    assert_eq!(server.list("users"), ["hannah"]);
}

#[test]
fn metadata_shows_no_trace_of_readers_or_of_other_names() {
    let server = with_files();
    let answer = server.script(
        ANONYMOUS,
        "/public",
        "file link /open/a /open/b; file read /open/a; file stat /open/a",
    );
    assert_eq!(answer[2], "size=6 links=1 accessed=0");
    let ids = server.script(
        ANONYMOUS,
        "/public",
        "file id /open/a; file id /open/b; file id /open/dir",
    );
    assert!(ids[0] == ids[1] && ids[0] != ids[2]);
    let under_another_key = server
        .serve()
        .script(ANONYMOUS, "/public", "file id /open/a");
    assert_ne!(under_another_key[0], ids[0]);
}

#[test]
fn a_read_only_mount_refuses_writes_and_says_how_to_allow_them() {
    let site = lone_site(
        "probe.wasm",
        "mounts = [\"data\"]\n[mount.data]\nhost = \"data\"\nguest = \"/data\"",
    );
    site.write("data/a", "x");
    let server = site.serve();
    assert_eq!(
        server.script(ANONYMOUS, "/", "file write /data/a y; file read /data/a"),
        ["!access", "x"]
    );
    assert_has(
        &server.says("it is read-only"),
        "in [mount.data] (policy.toml:8) set writable = true",
    );
}

#[test]
fn an_outer_mount_shows_every_users_folder_to_a_client_that_accepts_them_all() {
    let admin = r#"
        [role.admin]
        users = ["root"]
        accepts = ["user:*"]
        [[route]]
        path = "/admin"
        domain = "admin"
        [domain.admin]
        component = "probe.wasm"
        clearance = ["*"]
        mounts = ["everyone"]
        [mount.everyone]
        host = "users"
        guest = "/users"
        secrecy = ["user:*"]"#;
    let (server, _) = standard(&[("#end", admin)]);
    server.script(ALICE, "/home", "file write /home/diary hers");
    assert_eq!(
        server.script(user("root"), "/admin", "file read /users/alice/diary"),
        ["hers"]
    );
    assert_eq!(
        server.script(ALICE, "/admin", "file read /users/alice/diary"),
        ["!access"]
    );
}

#[test]
fn a_named_pipe_is_refused_unopened() {
    let server = with_files();
    let made = std::process::Command::new("mkfifo")
        .arg(server.path("open/pipe"))
        .status();
    assert!(made.unwrap().success());
    let script =
        "file read /open/pipe; file write /open/pipe x; file touch /open/pipe; file read /open/a";
    assert_eq!(
        server.script(ANONYMOUS, "/public", script),
        ["!unsupported", "!unsupported", "!unsupported", "public"]
    );
}

#[test]
fn open_listings_count_against_the_memory_limit() {
    let (server, _) = standard(&[("#app", "limits.memory = \"4MiB\"")]);
    for number in 0..500 {
        server.write(&format!("open/{number:0200}"), "");
    }
    let hoard = |count| {
        server.script(
            ANONYMOUS,
            "/public",
            &format!("file hoard-listings /open {count}"),
        )
    };
    assert_eq!(hoard(100), ["!insufficient-memory"]);
    assert_eq!(hoard(10), ["ok"]);
}
