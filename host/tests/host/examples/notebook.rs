use serde_json::json;

use super::example;
use crate::support::*;

struct Notebook {
    alice: Browser,
    server: Server,
    translator: Peer,
}

impl Notebook {
    /// Alice has two private notes, and a window as wide as a phone's.
    fn open() -> Self {
        let translator = Peer::start();
        let server = example("notebook", &translator.url, |policy| policy).serve();
        let alice = server.browse_as("alice", &[], "/mine");
        let phone = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false });
        alice.command("Emulation.setDeviceMetricsOverride", phone);
        for note in ["a poem", "a secret"] {
            add(&alice, note);
        }
        Self {
            alice,
            server,
            translator,
        }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }
}

fn add(browser: &Browser, note: &str) {
    browser.fill("textarea", note);
    browser.click("#new button");
    eventually(note, || {
        let notes = browser.evaluate("document.querySelector('.notes')?.innerText");
        notes.as_str().is_some_and(|notes| notes.contains(note))
    });
}

/// Waits for a page of the host's that has `text`, and checks that it fits its window.
#[track_caller]
fn fits(browser: &Browser, text: &str) -> String {
    let shown = browser.shows(text);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true
    );
    shown
}

#[test]
fn a_note_is_published_only_as_its_owner_saw_it() {
    let site = Notebook::open();
    let (alice, board) = (&site.alice, || site.server.get(ANONYMOUS, "/").ok());
    alice.visit(&site.url("/twin/mine"));
    alice.click(".publish");
    let question = fits(alice, "Send it");
    assert_has(&question, "Anyone. It will be public.");
    assert_has(&question, "style\nU+200Ba poem a secret");
    assert_lacks(&board(), "a poem");

    alice.visit(&site.url("/mine"));
    alice.click(".publish");
    assert_lacks(&fits(alice, "Send it"), "a secret");
    alice.type_keys("\u{e004}\u{e007}");
    alice.shows("The public board");
    assert_has(&board(), "a poem");
    assert_lacks(&board(), "a secret");

    alice.visit(&site.url("/_difc/me/data"));
    let data = fits(alice, "Export all of it");
    assert_has(&data, "alice sent a form from it to /");
    assert_has(&data, "the user alice");
    alice.click("[data-act=export] button");
    assert_has(&alice.saved("my-data.jsonl"), "a secret");
}

#[test]
fn a_notebook_is_shared_and_taken_back() {
    let site = Notebook::open();
    let (alice, bob) = (&site.alice, site.server.browse_as("bob", &[], "/mine"));
    bob.shows("A notebook");
    alice.click("[href='/_difc/me']");
    fits(alice, "Make it");
    alice.fill("[name=name]", "Trip <plans>\u{e007}");
    fits(alice, "Make a link");
    let sharing = alice.url();
    let path = format!("/docs/{}", sharing.rsplit(':').next().unwrap());
    alice.fill("[data-act=share] [name=user]", "Bob\u{e007}");
    fits(alice, "bob user, reader, has not accepted");
    alice.click("a.button");
    add(alice, "see the fjords");

    bob.visit(&site.url(&path));
    assert_lacks(&bob.shows("You are logged in as bob"), "fjords");
    bob.visit(&site.url("/_difc/me"));
    assert_has(
        &bob.shows("Decline"),
        "alice offers you a document, to read.",
    );
    bob.click("[data-act=accept] button");
    bob.shows("Trip <plans>");
    bob.visit(&site.url(&format!("/twin{path}")));
    assert_has(&bob.shows("see the fjords"), "You can read this notebook");
    site.server
        .says("its user may only read a document in its label (rule 17)");
    bob.visit(&site.url("/all"));
    assert_lacks(&bob.shows("see the fjords"), "a secret");
    bob.click("h2 a");
    assert_lacks(&bob.shows("You can read this notebook"), "Defaced");

    alice.visit(&sharing);
    alice.shows("Make a link");
    alice.click("[data-act=unshare]:has([value=bob]) button");
    eventually("Bob is gone", || !alice.shows("Who has it").contains("bob"));
    bob.reload();
    assert_lacks(&bob.shows("You are logged in as bob"), "fjords");

    alice.shows("Make a link");
    alice.click("[data-act=invite] button");
    fits(alice, "shown only now");
    bob.visit(
        alice
            .evaluate("document.querySelector('.address').innerText")
            .as_str()
            .unwrap(),
    );
    assert_has(&bob.shows("Accept"), "alice invites you, bob, to read");
    bob.click("button");
    bob.shows("Trip <plans>");
}

#[test]
fn the_translator_gets_notes_only_between_consent_and_its_withdrawal() {
    let site = Notebook::open();
    let alice = &site.alice;
    alice.visit(&site.url("/twin/mine"));
    alice.click(".translate");
    alice.shows("It was not sent");
    alice.click("[role=status] a");
    let question = fits(alice, "Agree");
    assert_has(&question, "To translate the notes that you pick");
    assert_has(&question, &site.translator.url);
    assert_eq!(site.translator.connections(), 0);

    alice.click("[data-act=consent] button");
    alice.shows("Withdraw");
    let consent = alice.url();
    alice.visit(&site.url("/mine"));
    alice.click(".translate");
    alice.shows("The translator has it");
    assert_has(&site.translator.heard(), "a poem");

    alice.visit(&consent);
    alice.shows("Withdraw");
    alice.click("[data-act=withdraw] button");
    alice.shows("Is not sent");
    alice.visit(&site.url("/twin/mine"));
    alice.shows("a secret");
    assert_lacks(&site.translator.heard(), "a secret");
}
