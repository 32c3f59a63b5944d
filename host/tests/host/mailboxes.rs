//! Rules 4, 8 and 9.

use crate::support::*;

crate::also_on_postgres!(
    messages_wait_between_activations_and_come_in_order,
    a_mailbox_with_a_placeholder_is_one_for_each_value,
    a_sender_above_the_mailbox_is_refused_and_told_why,
    receiving_raises_the_receiver_message_or_no_message,
    a_receiver_above_the_mailbox_cannot_take_from_it,
    a_sender_below_the_mailbox_never_learns_that_it_is_full,
);

const MAILBOXES: &str = "[mailbox.open]\ncapacity = 2\n[mailbox.secret]\nsecrecy = ['payroll']\ncapacity = 2\n\
    [mailbox.mine]\nsecrecy = ['user:{auth.user}']\n[mailbox.closed]";

fn server_with_mailboxes(lines: &str) -> Server {
    let ends = "['open', 'secret', 'mine']";
    town(
        &[(
            "app",
            "aware",
            &format!("{CLEARED}\nsends = {ends}\nreceives = {ends}\n{lines}"),
        )],
        MAILBOXES,
    )
    .serve()
}

#[test]
fn messages_wait_between_activations_and_come_in_order() {
    let server = server_with_mailboxes("");
    server.script(
        ALICE,
        "/app",
        "difc sender open; difc send open one; difc send open two",
    );
    let receive = "difc receive open.in";
    server.steps(
        BOB,
        "/app",
        &[
            ("difc receiver open", "ok"),
            (receive, "one"),
            (receive, "two"),
            (receive, "none"),
        ],
    );
}

#[test]
fn a_mailbox_with_a_placeholder_is_one_for_each_value() {
    let server = server_with_mailboxes("");
    server.script(ALICE, "/my/app", "difc sender mine; difc send mine hers");
    let receive = |who| server.last(who, "/my/app", "difc receiver mine; difc receive mine.in");
    assert_eq!([BOB, ALICE].map(receive), ["none", "hers"]);
}

#[test]
fn only_granted_mailboxes_open() {
    let server = server_with_mailboxes("");
    server.steps(
        ALICE,
        "/app",
        &[
            ("difc sender closed", "!rule 2: "),
            ("difc receiver closed", "!rule 2: "),
        ],
    );
    assert_has(
        &server.says("may not send to a mailbox"),
        r#"set sends = ["open", "secret", "mine", "closed"]"#,
    );
}

#[test]
fn a_sender_above_the_mailbox_is_refused_and_told_why() {
    let server = server_with_mailboxes("");
    server.steps(
        HANNAH,
        "/app",
        &[
            ("difc sender open", "ok"),
            ("difc send open before", "ok"),
            (READ_SALARY, SALARY),
            ("difc send open $", "!rule 4: payroll"),
            ("difc send open $ label:-", "!rule 7: payroll"),
        ],
    );
    assert_has(
        &server.says("may not send to [mailbox.open]"),
        r#"set secrecy = ["payroll"]"#,
    );
}

#[test]
fn receiving_raises_the_receiver_message_or_no_message() {
    let server = server_with_mailboxes("");
    for look in ["difc receive secret.in", "difc wait secret.in 1"] {
        server.steps(
            HANNAH,
            "/app",
            &[
                ("difc receiver secret", "ok"),
                ("difc label", "public"),
                (look, "none"),
                ("difc label", "{payroll}"),
            ],
        );
        server.steps(
            BOB,
            "/app",
            &[("difc receiver secret", "ok"), (look, "!rule 6: payroll")],
        );
    }
}

#[test]
fn a_receiver_above_the_mailbox_cannot_take_from_it() {
    let server = server_with_mailboxes("");
    server.script(BOB, "/app", "difc sender open; difc send open kept");
    server.steps(
        HANNAH,
        "/app",
        &[
            ("difc receiver open", "ok"),
            (READ_SALARY, SALARY),
            ("difc receive open.in", "!rule 8: payroll"),
        ],
    );
    assert_eq!(
        server.last(BOB, "/app", "difc receiver open; difc receive open.in"),
        "kept"
    );
}

#[test]
fn a_sender_at_the_mailboxs_label_gets_errors_and_back_pressure() {
    server_with_mailboxes("").steps(
        ALICE,
        "/app",
        &[
            ("difc mailbox m - 1", "ok"),
            ("difc has-room m", "true"),
            ("difc send m one", "ok"),
            ("difc send m two", "!the mailbox is full"),
            ("difc has-room m", "false"),
            (
                "difc spawn reader - [sleep 50; difc wait m.in; difc wait m.in] with:m.in",
                "ok",
            ),
            ("difc send-waiting m three", "ok"),
            ("difc open reader", "ok|one|three"),
        ],
    );
}

#[test]
fn a_sender_below_the_mailbox_never_learns_that_it_is_full() {
    let seen = [0, 2].map(|filled| {
        let server = server_with_mailboxes("");
        server.script(HANNAH, "/app", &format!("{READ_SALARY}; difc sender secret; repeat {filled} [difc send secret high]"));
        let seen = server.script(BOB, "/app", "difc sender secret; difc send-waiting secret low; difc has-room secret; difc label");
        let first = server.last(HANNAH, "/app", "difc receiver secret; difc receive secret.in");
        assert_eq!(first, if filled == 0 { "low" } else { "high" });
        if filled > 0 {
            server.says("lost a message to [mailbox.secret]: it is full, and the sender may not be told (rule 9)");
        }
        seen
    });
    assert_eq!(seen, [["ok", "ok", "true", "public"]; 2]);
}

#[test]
fn letting_go_of_a_mailbox_shows_nothing_to_its_senders() {
    let server = server_with_mailboxes("");
    let seen = ["say keep", "difc drop m.in"].map(|choice| {
        let child = format!("difc spawn c payroll [{choice}; file write /salaries/chosen 1; sleep 200] with:m.in");
        server.script(HANNAH, "/app", &format!("difc mailbox m - 1; {child}; difc drop m.in; sleep 50; difc send m a; difc send m b")).split_off(4)
    });
    assert_eq!(seen, [["ok", "!the mailbox is full"]; 2]);
}

#[test]
fn a_sending_end_can_be_passed_on_and_a_receiving_end_cannot() {
    let server = server_with_mailboxes("");
    let mut asker = server.connect();
    asker.send_script(ALICE, "/app", "difc mailbox reply - 1; difc sender open; difc send open x with:reply.in; difc send open ping with:reply; difc wait reply.in");
    server.steps(
        BOB,
        "/app",
        &[
            ("difc receiver open", "ok"),
            ("difc wait open.in", "ping"),
            ("difc send reply pong", "ok"),
        ],
    );
    assert_eq!(
        asker.response().lines()[2..],
        ["!a receiver can be given only to a child", "ok", "pong"]
    );
}

#[test]
fn an_oversized_message_or_mailbox_gets_an_error_that_names_the_limit() {
    server_with_mailboxes("").steps(
        ALICE,
        "/app",
        &[
            ("difc mailbox m - 2", "ok"),
            ("difc send m x times:4000000", "ok"),
            (
                "difc send m x times:4200000",
                "!a message to this mailbox may have at most 4194304 bytes",
            ),
            (
                "difc send m x times:17000000",
                "!a parcel may have at most 16777216 bytes",
            ),
            (
                "difc mailbox n - 65537",
                "!a mailbox may have at most 65536 messages",
            ),
            (
                "difc mailbox n - 0",
                "!a mailbox needs room for at least one message",
            ),
        ],
    );
}

#[test]
fn a_parked_instance_keeps_its_mailbox_and_its_handles_follow_its_label() {
    let server = town(
        &[("app", "aware", &format!("{CLEARED}\nreuse = 'label'"))],
        PARK_AT_ONCE,
    )
    .serve();
    server.script(
        HANNAH,
        "/app",
        "difc mailbox m - 4; difc send m parked; file hold /open/f",
    );
    server.steps(
        HANNAH,
        "/app",
        &[
            ("difc receive m.in", "parked"),
            ("file held stream low", "ok"),
            (READ_SALARY, SALARY),
            ("difc send m $", "!rule 4: payroll"),
            ("file held stream $", "!…"),
        ],
    );
    assert_eq!(server.read("open/f"), "low");
}
