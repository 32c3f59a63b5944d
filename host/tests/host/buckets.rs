//! `wasi:keyvalue`: rule 12, both drafts, and durability.

use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::Signal;

use crate::support::*;

crate::also_on_postgres!(
    a_users_entry_shadows_a_public_one_for_that_user_alone,
    a_deletion_hides_a_lower_entry_from_its_own_label_alone,
    a_label_of_many_tags_reads_exactly_the_entries_below_it,
    counters_and_swaps_do_not_reflect_hidden_entries,
    a_swap_fails_if_the_key_was_written_meanwhile,
    reading_a_shared_bucket_raises_nobody,
    a_bucket_with_a_fixed_label_is_one_object,
    a_bucket_needs_a_grant_and_may_be_renamed_or_read_only,
    both_drafts_see_one_store_and_page_through_it,
    the_storage_limit_is_for_each_label_and_loses_nothing,
    oversized_keys_values_and_batches_are_refused_by_name,
    acknowledged_writes_survive_kill_9_under_load,
);

#[test]
fn a_users_entry_shadows_a_public_one_for_that_user_alone() {
    let (server, _) = standard(&[]);
    server.script(ANONYMOUS, "/public", "kv set default k public");
    assert_eq!(
        server.script(ALICE, "/private", "kv get default k; kv set default k hers"),
        ["public", "ok"]
    );
    server.script(ANONYMOUS, "/public", "kv set default k later");
    assert_eq!(
        server.script(ALICE, "/private", "kv get default k; kv keys default"),
        ["hers", "k"]
    );
    assert_eq!(
        server.script(BOB, "/private", "kv get default k"),
        ["later"]
    );
}

#[test]
fn a_deletion_hides_a_lower_entry_from_its_own_label_alone() {
    let (server, _) = standard(&[]);
    server.script(
        ANONYMOUS,
        "/public",
        "kv set default a 1; kv set default b 2; kv set default c 3",
    );
    let deleted = server.script(
        ALICE,
        "/private",
        "kv delete default a; kv delete-many default b; kv keys default; kv get default a",
    );
    assert_eq!(deleted, ["ok", "ok", "c", "none"]);
    assert_eq!(server.script(BOB, "/private", "kv keys default"), ["a,b,c"]);
}

#[test]
fn a_label_of_many_tags_reads_exactly_the_entries_below_it() {
    let lines =
        "buckets = ['b', 'other']\nclearance = ['t', 'u', 'v', 'user:*', 'team:*', 'conn:*']";
    let server = town(&[("app", "aware", lines)], "").serve();
    let many = |count| {
        (0..count)
            .map(|n| format!("user:{n}"))
            .collect::<Vec<_>>()
            .join(",")
    };
    let run = |tags: &str, script: &str| {
        server.last(ROOT, "/app", &format!("difc raise {tags}; {script}"))
    };
    let mut labels = ["t", "t,u,v", "team:3", "team:*", "user:Zo%C3%AB,u"]
        .map(String::from)
        .to_vec();
    labels.extend((0..20).flat_map(|n| [format!("t,user:{n}"), format!("team:{n},user:{n}")]));
    labels.extend([many(3), many(1000), many(1001)]);
    for (number, tags) in labels.iter().enumerate() {
        assert_eq!(
            run(
                tags,
                &format!("kv set b {number:02} v; kv set other hidden v")
            ),
            "ok"
        );
    }
    let set = |tags: &str| tags.parse::<difc_host::TagSet>().unwrap();
    for held in [
        "t,u,v,team:3,user:3,user:Zo%C3%AB",
        "team:*",
        "team:*,user:7",
        "team:7,user:*",
        "t,u,v,team:*,user:*",
        "conn:a,conn:b,conn:c",
        &format!("t,{}", many(1000)),
    ] {
        let within = (0..labels.len()).filter(|at| set(&labels[*at]).is_subset(&set(held)));
        let keys: Vec<_> = within.map(|number| format!("{number:02}")).collect();
        let listed = server.script(
            ROOT,
            "/app",
            &format!("difc raise {held}; kv keys b; kv get b 02"),
        );
        let value = if keys.contains(&"02".to_owned()) {
            "v"
        } else {
            "none"
        };
        assert_eq!(listed, ["ok", &keys.join(","), value], "{held}");
    }
}

#[test]
fn counters_and_swaps_do_not_reflect_hidden_entries() {
    let (server, _) = standard(&[]);
    server.script(
        ALICE,
        "/private",
        "kv add default n 40; kv set default text not-a-number; kv set default s hers",
    );
    let script =
        "kv add default n 1; kv add default text 2; kv swap default s mine; kv get default s";
    assert_eq!(
        server.script(BOB, "/private", script),
        ["1", "2", "ok", "mine"]
    );
    let hers = server.script(ALICE, "/private", script);
    assert_eq!(hers[0], "41");
    assert_has(&hers[1], "not a whole number");
}

#[test]
fn a_swap_fails_if_the_key_was_written_meanwhile() {
    let server = lone("buckets = [\"default\"]");
    let answer = server.script(
        ANONYMOUS,
        "/",
        "kv swap default k mine theirs; kv get default k; kv swap default k mine",
    );
    assert_eq!(answer, ["!now theirs", "theirs", "ok"]);
}

#[test]
fn reading_a_shared_bucket_raises_nobody() {
    let (server, _) = standard(&[]);
    server.script(
        HANNAH,
        "/public",
        &format!("{READ_SALARY}; kv set default k $"),
    );
    assert_eq!(
        server.script(HANNAH, "/public", "kv get default k; kv set board k clean"),
        ["none", "ok"]
    );
    assert_eq!(
        server.script(HANNAH, "/public", "kv keys vault; kv get default k"),
        ["", SALARY]
    );
}

#[test]
fn a_bucket_with_a_fixed_label_is_one_object() {
    let (server, _) = standard(&[]);
    assert_eq!(
        server.script(HANNAH, "/public", "kv set vault k v; kv set board k v"),
        ["ok", "!Error::AccessDenied"]
    );
    assert_eq!(
        server.script(BOB, "/public", "kv get vault k"),
        ["!Error::AccessDenied"]
    );
    // Hannah's own tag is on this request, and may not go where all of HR reads.
    let above = server.script(
        HANNAH,
        "/private",
        "kv get vault k; kv set vault k w; kv add vault n 1; kv swap vault k w; kv delete vault k",
    );
    assert_eq!(above[0], "v");
    assert_eq!(above[1..], ["!Error::AccessDenied"; 4]);
}

#[test]
fn a_bucket_needs_a_grant_and_may_be_renamed_or_read_only() {
    let server =
        lone("buckets = [\"prices\"]\n[bucket.prices]\nname = \"default\"\nwritable = false");
    let answer = server.script(
        ANONYMOUS,
        "/",
        "kv get default k; kv set default k v; kv get prices k",
    );
    assert_eq!(
        answer,
        ["none", "!Error::AccessDenied", "!Error::AccessDenied"]
    );
    server.says("may not write to [bucket.prices]");
}

#[test]
fn both_drafts_see_one_store_and_page_through_it() {
    let server = lone("buckets = [\"default\"]");
    let script = "kv fill default 2500; kv delete-many default k00000 k01000; kv keys default; kv1 keys default";
    let answer = server.script(ANONYMOUS, "/", script);
    assert_eq!(answer[2].split(',').count(), 2498);
    assert_eq!(answer[2], answer[3]);
    let script = "kv1 set default é 1; kv add default é -3; kv1 add default n 5; kv1 get default é; kv1 get-many default n absent";
    assert_eq!(
        server.script(ANONYMOUS, "/", script),
        ["ok", "-2", "5", "-2", "5,none"]
    );
}

#[test]
fn the_storage_limit_is_for_each_label_and_loses_nothing() {
    let (server, _) = standard(&[("#app", "limits.storage = \"10KB\"")]);
    let answer = server.script(
        ALICE,
        "/private",
        "kv set-sized default a 6000; kv set-sized default b 6000; kv keys default",
    );
    assert_has(&answer[1], "limits.storage");
    assert_eq!(answer[2], "a");
    assert_eq!(
        server.script(BOB, "/private", "kv set-sized default b 6000"),
        ["ok"]
    );
    assert_eq!(
        server.script(
            ALICE,
            "/private",
            "kv delete default a; kv set-sized default b 6000"
        ),
        ["ok", "ok"]
    );
}

#[test]
fn large_reads_and_small_ones_take_turns_on_one_connection() {
    let server = lone("buckets = [\"default\"]");
    server.script(
        ANONYMOUS,
        "/",
        "kv fill default 200; kv set-sized default large 20000; kv set default small v",
    );
    let keys = Vec::from_iter((0..200).map(|number| format!("k{number:05}"))).join(" ");
    let script = format!(
        "kv get default small; kv get default large; kv get-many default {keys}; kv get default small"
    );
    for _ in 0..2 {
        let answer = server.script(ANONYMOUS, "/", &script);
        assert_eq!(
            (&*answer[0], answer[1].len(), &*answer[3]),
            ("v", 20000, "v")
        );
        assert_eq!(answer[2].split(',').count(), 200);
    }
}

#[test]
fn oversized_keys_values_and_batches_are_refused_by_name() {
    let server = lone("buckets = [\"default\"]");
    let long_key = "k".repeat(2049);
    let script = format!(
        "kv set default {long_key} v; kv set-sized default k 8388609; kv fill default 10001; \
         kv add default n 9223372036854775807; kv add default n 1; kv set-sized default k 8388608"
    );
    let answer = server.script(ANONYMOUS, "/", &script);
    assert_has(&answer[0], "a key may have at most 2048 bytes");
    assert_has(&answer[1], "a value may have at most 8388608 bytes");
    assert_has(&answer[2], "a batch may have at most 10000 keys");
    assert_has(&answer[4], "overflow");
    assert_eq!(answer[5], "ok");
}

#[test]
fn acknowledged_writes_survive_kill_9_under_load() {
    let (mut server, _) = standard(&[]);
    let users = ["u0", "u1", "u2", "u3", "u4", "u5", "u6", "u7"];
    let acknowledged: [AtomicU32; 8] = Default::default();
    std::thread::scope(|scope| {
        for (name, count) in users.iter().zip(&acknowledged) {
            let mut connection = server.connect();
            scope.spawn(move || {
                for n in 1..100_000 {
                    let script = format!(
                        "file write /home/f{n} {n}; kv set default k{n} {n}; kv add default total 1"
                    );
                    let response = connection.try_script(user(name), "/home", &script);
                    if !response.is_complete {
                        break;
                    }
                    assert_eq!(response.lines(), ["ok", "ok", &n.to_string()]);
                    count.store(n, Ordering::SeqCst);
                }
            });
        }
        eventually("load", || {
            acknowledged
                .iter()
                .all(|count| count.load(Ordering::SeqCst) >= 40)
        });
        server.signal(Signal::KILL);
    });
    assert!(!server.wait().success());

    let restarted = server.serve();
    for (name, count) in users.iter().zip(acknowledged.map(AtomicU32::into_inner)) {
        let mut connection = restarted.connect();
        for n in 1..=count {
            let found = connection.script(
                user(name),
                "/home",
                &format!("file read /home/f{n}; kv get default k{n}"),
            );
            assert_eq!(found, [n.to_string(), n.to_string()]);
        }
        let total: u32 = connection.script(user(name), "/private", "kv get default total")[0]
            .parse()
            .unwrap();
        assert!(total == count || total == count + 1);
    }
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let (mut server, _) = standard(&[]);
    server.stop();
    std::fs::remove_dir_all(server.path(".difc")).unwrap();
    server.write(".difc/store.db", "");
    let store = rusqlite::Connection::open(server.path(".difc/store.db")).unwrap();
    store
        .execute_batch(include_str!("fixtures/store-1.sql"))
        .unwrap();
    drop(store);
    let server = server.serve();
    assert_eq!(
        server.script(
            user("Zoë"),
            "/private",
            "kv get default k; kv keys default; kv add default n 1"
        ),
        ["hers", "k,n", "8"]
    );
    assert_eq!(
        server.script(BOB, "/private", "kv get default k; kv keys default"),
        ["public", "gone,k"]
    );
}
