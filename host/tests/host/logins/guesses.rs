//! Wrong passwords slow their sender down, and keep nobody else out.

use super::*;

crate::also_on_postgres!(a_browser_that_has_logged_in_is_not_kept_out_by_its_neighbours);

fn served() -> Server {
    let site = accounts_site();
    append(&site, "[server]\nproxies = ['127.0.0.1/32']");
    site.serve()
}

fn at(server: &Server, address: u8) -> Tab<'_> {
    Tab::new(server).with(&format!("x-forwarded-for: 192.0.2.{address}"))
}

/// How many wrong passwords are checked before the first 429.
fn guess_until_stopped(tab: &mut Tab<'_>, name: &str) -> usize {
    let statuses = (0..40).map(|_| tab.log_in(name, "wrong").status);
    statuses.take_while(|status| *status == 422).count()
}

#[test]
fn guesses_from_any_number_of_addresses_leave_the_user_a_way_in() {
    let server = served();
    assert!((10..=11).contains(&guess_until_stopped(&mut at(&server, 1), "alice")));
    for spelling in ["alice", "ALICE", "ali%E2%80%8Bce"] {
        assert_eq!(at(&server, 1).log_in(spelling, PASSWORD).status, 429);
    }
    assert_eq!(at(&server, 1).log_in("bob", PASSWORD).status, 303);
    let tries = [2, 3, 4, 5].map(|address| guess_until_stopped(&mut at(&server, address), "alice"));
    assert!(tries[0] >= 10 && tries[3] < 6, "{tries:?}");

    let mut hers = at(&server, 100);
    assert_eq!(hers.log_in("alice", "a-slip").status, 422);
    assert_eq!(hers.log_in("alice", PASSWORD).status, 303);
}

#[test]
fn odd_bytes_before_a_clients_address_do_not_hide_it() {
    let server = served();
    guess_until_stopped(&mut at(&server, 1), "alice");
    let statuses = [1, 2].map(|address| {
        let mut tab = Tab::new(&server).with(&format!("x-forwarded-for: é, 192.0.2.{address}"));
        tab.log_in("alice", PASSWORD).status
    });
    assert_eq!(statuses, [429, 303]);
}

#[test]
fn a_browser_that_has_logged_in_is_not_kept_out_by_its_neighbours() {
    let server = served();
    let [mut hers, mut his] = [at(&server, 1), at(&server, 1)];
    for (tab, name) in [(&mut hers, "alice"), (&mut his, "bob")] {
        location(&tab.log_in(name, PASSWORD));
        location(&tab.submit("logout", ""));
    }
    // To be known as Bob gives no more tries at Alice's password.
    assert!(guess_until_stopped(&mut his, "alice") < 12);
    let stopped = his.log_in("alice", PASSWORD);
    assert_eq!(stopped.status, 429);
    assert_has(
        &stopped.body,
        "a browser that you have logged in with before",
    );
    assert_eq!(hers.log_in("alice", PASSWORD).status, 303);

    // Whoever knew the old password is a stranger again.
    Finished::of(server.feed("user passwd policy.toml alice", b"another-one")).ok();
    assert_eq!(hers.log_in("alice", "another-one").status, 429);
}

#[test]
fn a_known_browser_and_the_sign_up_form_cannot_guess_without_end() {
    let server = served();
    let mut hers = at(&server, 1);
    location(&hers.log_in("alice", PASSWORD));
    assert!((20..24).contains(&guess_until_stopped(&mut hers, "alice")));
    let sign_up = format!("name=alice&password={PASSWORD}");
    assert_has(
        &at(&server, 1).submit("signup", &sign_up).body,
        "that name is taken",
    );
    assert_eq!(at(&server, 2).submit("signup", &sign_up).status, 303);
}
