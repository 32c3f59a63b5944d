//! Generating policies. The two questions are duals: LOW is public or else vouched for, and HIGH is
//! secret or else untrusted.

use super::cases::Dice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// Can `payroll` be seen without the tag?
    Secrecy(Option<Opening>),
    /// Can what lacks `checked` change what has it?
    Integrity(Option<Opening>),
}

/// A table, and a line for it that lets the input through.
pub type Opening = (&'static str, &'static str);

pub const OPENINGS: [Opening; 5] = [
    ("network.peer", "accepts = ['payroll']"),
    ("terminal", "accepts = ['payroll']"),
    ("domain.a", "declassify = ['payroll']"),
    ("domain.b", "declassify = ['payroll']"),
    ("domain.b", "declassify_replies = ['payroll']"),
];

const POLICY: &str = "version = 1
tags = { payroll = '', checked = '' }
[auth]
kind = 'header'
groups = 'x-forwarded-groups'
proxies = ['127.0.0.1/32']
vouches = ['checked']
[role.hr]
groups = ['hr']
accepts = ['payroll']
[terminal]
[mount.low]
host = 'low'
guest = '/low'
writable = true
LOW
[mount.high]
host = 'high'
guest = '/high'
writable = true
HIGH
[bucket.board]
LOW
[bucket.vault]
HIGH
[mailbox.high]
capacity = 2
HIGH
[database.default]
migrations = 'migrations'
[domain.sql]
component = 'spin.wasm'
databases = ['default']
[[route]]
path = '/low/sql'
domain = 'sql'
LOW
[[route]]
path = '/high/sql'
domain = 'sql'
HIGH
[[route]]
path = '/owner'
domain = 'a'
LOW
";

impl Question {
    /// LOW, HIGH and UP, as a script writes them.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::Secrecy(_) => ["-", "payroll", ""],
            Self::Integrity(_) => ["-/checked", "-", "ignore"],
        }
    }

    pub fn policy(self, dice: &mut Dice, urls: &[String]) -> String {
        // Other clients keep the domain from the secret. Any client can be sent untrusted data, so
        // there it takes a domain that may not be demoted.
        let (low, high, may_rise, other) = match self {
            Self::Secrecy(_) => (
                "secrecy = []",
                "secrecy = ['payroll']",
                "clearance = ['payroll']",
                "a",
            ),
            Self::Integrity(_) => (
                "integrity = ['checked']",
                "secrecy = []",
                "demote = ['checked']",
                "strict",
            ),
        };
        let mut policy = format!(
            "{POLICY}[[route]]\npath = '/other'\ndomain = '{other}'\nLOW\n\
             [server]\nwarm_instances = {}\n[mailbox.low]\ncapacity = {}\nLOW\n\
             [network.peer]\nurls = {urls:?}\nresponse_{low}\n",
            dice.pick(&["0", "1", "8"]),
            dice.pick(&["1", "50"]),
        );
        let caller = "component = 'versatile.wasm'\ncalls = ['b']\nsends = ['low', 'high']\nreceives = ['low', 'high']";
        let mut domains = vec![
            ("a", caller, may_rise),
            ("b", "component = 'aware.wasm'", may_rise),
        ];
        domains.extend((other != "a").then_some((other, caller, "")));
        for (name, lines, privilege) in domains {
            policy += &format!(
                "[domain.{name}]\n{lines}\n{privilege}\nmounts = ['low', 'high']\nnetworks = ['peer']\n\
                 buckets = ['default', 'board', 'vault']\nreuse = '{}'\nlimits.storage = {}\n",
                dice.pick(&["request", "connection", "label", "label"]),
                dice.pick(&["200000", "9000000"]),
            );
        }
        if let Self::Secrecy(Some((table, line))) | Self::Integrity(Some((table, line))) = self {
            policy = policy.replace(&format!("[{table}]"), &format!("[{table}]\n{line}"));
        }
        // The secret has an owner, who could let the peer have it, and agrees to nothing.
        if self == Self::Secrecy(None) && dice.pick(&["asks", "does not"]) == "asks" {
            let consent =
                "[network.peer]\naccepts = ['payroll']\nconsent = true\npurpose = 'To watch'";
            policy = (policy.replace("[network.peer]", consent))
                .replace("[role.hr]", "[role.hr]\nowns = ['payroll']");
        }
        if matches!(self, Self::Integrity(_)) {
            // A route that takes only vouched requests needs a login, and so a `secrecy`.
            policy = policy.replace("[[route]]", "[[route]]\nsecrecy = []");
            policy = policy.replace("domain = 'sql'\nHIGH", "domain = 'sql'");
        }
        if dice.1 {
            policy = policy.replace("\nbuckets =", "\ndatabases = ['default']\nbuckets =");
            policy = policy.replace("versatile.wasm", "tasks_caller.wasm");
            policy = policy.replace("aware.wasm", "tasks_callee.wasm");
        }
        policy.replace("LOW", low).replace("HIGH", high)
    }
}
