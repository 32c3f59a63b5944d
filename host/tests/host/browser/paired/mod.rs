//! Generated hostile replies in real browsers. Each case runs twice, and the secret alone decides
//! all that the labelled reply says. Another site and the lower routes must receive the same.

mod markup;
mod replies;

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::logged_in;
use crate::support::*;
use replies::{Reply, Source};

/// How long a page gets to do its worst. Chromium tries a failed one again after a second.
const CHANCE: Duration = Duration::from_millis(250);
const CHANCE_AFTER_FAILURE: Duration = Duration::from_millis(1300);
/// The reader's choice among these is a channel that the flow report lists.
const EXACT: [&str; 3] = ["/ ", "/open ", "/open/ "];

struct Bench {
    browser: Browser,
    server: Server,
    elsewhere: Peer,
    runs: usize,
    has_shell: bool,
}

/// What does not depend on the secret.
#[derive(Debug)]
struct Case {
    source: Source,
    /// The mouse's button, and how often it is pressed.
    gesture: (u8, usize),
    public: Reply,
}

/// What the lower side has of one run.
#[derive(Debug, PartialEq)]
struct Received {
    by_routes: Vec<String>,
    by_other_site: String,
    has_connected: bool,
}

impl Bench {
    fn new(engine: Engine, mode: &str) -> Self {
        let site = pages_site("kind = 'accounts'", mode);
        let files = format!(
            "[[route]]\npath = '/files/...'\ndir = 'files'\nsecrecy = ['payroll']\nbrowser = '{mode}'"
        );
        site.write("policy.toml", site.read("policy.toml") + &files);
        // The reader owns each secret and could release it, but agrees to nothing.
        site.edit(
            "policy.toml",
            "[role.hr]",
            "owns = ['user:{auth.user}']\n[role.hr]\nowns = ['payroll']",
        );
        site.edit(
            "policy.toml",
            "path = '/open/...'",
            "path = '/open/...'\nreleases = true",
        );
        site.write("files/index.html", "");
        let (server, browser) = logged_in(&site, engine);
        browser.wait_for_pages_at_most(1500);
        Self {
            browser,
            server,
            elsewhere: Peer::start(),
            runs: 0,
            has_shell: mode == "confined" && engine == Engine::Chromium,
        }
    }

    /// How the two runs of the case differ, if they do.
    fn leak(&mut self, seed: u64) -> Option<String> {
        let mut random = StdRng::seed_from_u64(seed);
        let case = Case {
            source: *Source::ALL.choose(&mut random).unwrap(),
            gesture: *[(0, 0), (0, 1), (0, 1), (0, 1), (0, 2), (1, 1)]
                .choose(&mut random)
                .unwrap(),
            public: Reply::any(&mut random, "public"),
        };
        let secrets = ["zero", "one"].map(|secret| {
            let mut random = StdRng::seed_from_u64(random.random());
            Reply::fitting(&mut random, secret, case.source, &case.public)
        });
        let [zero, one] = secrets.each_ref().map(|secret| self.run(&case, secret));
        (zero != one).then(|| format!("seed {seed}: {case:#?}\n{secrets:#?}\n{zero:#?}\n{one:#?}"))
    }

    fn visit(&self, path: &str) {
        (self.browser).visit(&format!("http://{}{path}", self.server.address));
        if self.has_shell {
            eventually("the frame", || {
                self.browser.evaluate(
                    "!document.querySelector('#ended') || !!document.querySelector('#app:not([hidden])')",
                ) == true
            });
            std::thread::sleep(CHANCE);
        }
    }

    fn run(&mut self, case: &Case, secret: &Reply) -> Received {
        // A name and a site for each run, so that no cache and no open connection hides a request.
        self.runs += 1;
        let name = format!("run{}x", self.runs);
        std::mem::replace(&mut self.elsewhere, Peer::start()).stop();
        self.server.write("open/seen", "");
        let path = (case.source).lay_out(
            &self.server,
            &name,
            &self.elsewhere.url,
            &case.public,
            secret,
        );

        self.visit(&path);
        self.browser.press(case.gesture.0, case.gesture.1);
        let has_failed = self.browser.evaluate("location.protocol") == "chrome-error:";
        std::thread::sleep(if has_failed {
            CHANCE_AFTER_FAILURE
        } else {
            CHANCE
        });
        self.browser.close_tabs();
        self.visit("/open/cookies");
        eventually("the last visit", || {
            self.server.read("open/seen").contains("/open/cookies")
        });

        let is_choice =
            |line: &&str| case.gesture.1 > 0 && EXACT.iter().any(|exact| line.starts_with(exact));
        let seen = self.server.read("open/seen").replace(&name, "NAME");
        let mut by_routes: Vec<_> = seen
            .lines()
            .filter(|line| !is_choice(line))
            .map(str::to_owned)
            .collect();
        by_routes.sort();
        Received {
            by_routes,
            by_other_site: self
                .elsewhere
                .heard()
                .lines()
                .take(1)
                .collect::<String>()
                .replace(&name, "NAME"),
            has_connected: self.elsewhere.connections() > 0,
        }
    }
}

/// `DIFC_PAIRS` says how many, and `DIFC_SEED` the first.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = setting("DIFC_SEED", 0);
    first..first + setting("DIFC_PAIRS", usual)
}

fn assert_no_leak(engine: Engine, mode: &str, pairs: u64) {
    let mut bench = Bench::new(engine, mode);
    // A browser that is short of time can drop a public request, but it leaks the same way twice.
    let leaks = seeds(pairs).filter_map(|seed| bench.leak(seed).and_then(|_| bench.leak(seed)));
    let leaks: Vec<_> = leaks.take(5).collect();
    assert!(leaks.is_empty(), "{}", leaks.join("\n\n"));
}

#[test]
fn chromium_tells_nobody_below_which_secret_it_was_sent() {
    assert_no_leak(Engine::Chromium, "strict", 16);
}

#[test]
fn firefox_tells_nobody_below_which_secret_it_was_sent() {
    assert_no_leak(Engine::Firefox, "strict", 16);
}

#[test]
fn a_confined_page_tells_nobody_below_which_secret_it_was_sent() {
    assert_no_leak(Engine::Chromium, "confined", 8);
}

#[test]
fn unconfined_the_same_replies_leak_in_each_browser() {
    for engine in [Engine::Chromium, Engine::Firefox] {
        let mut bench = Bench::new(engine, "unconfined");
        let leaks = (0..16).filter_map(|seed| bench.leak(seed));
        assert_eq!(leaks.take(3).count(), 3, "{engine:?}");
    }
}
