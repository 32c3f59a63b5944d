//! One host under a generated policy, and all that can be seen of it.

use std::collections::BTreeMap;
use std::net::{TcpListener, UdpSocket};

use super::cases::{Case, Dice, Kind, Request};
use super::policies::Question;
use super::steps::{OPENING, SWEEP};
use crate::support::*;

/// The places that are watched, by their names in the flow report.
pub const OWNER: &str = "role.hr";
pub const OTHERS: &str = "login";
pub const FILES: &str = "mount.low";
pub const PEER: &str = "network.peer";
pub const TERMINAL: &str = "terminal";

pub type Seen = BTreeMap<&'static str, Vec<String>>;

pub struct World {
    server: Server,
    question: Question,
    peer: Peer,
    tcp: TcpListener,
    udp: UdpSocket,
    sends_high_sql: bool,
}

impl World {
    pub fn new(question: Question, seed: u64, input: &str) -> Self {
        let (peer, tcp, udp) = (
            Peer::start(),
            TcpListener::bind("127.0.0.1:0").unwrap(),
            UdpSocket::bind("127.0.0.1:0").unwrap(),
        );
        tcp.set_nonblocking(true)
            .and(udp.set_nonblocking(true))
            .unwrap();
        let urls = [
            peer.url.clone(),
            format!("tcp://{}", tcp.local_addr().unwrap()),
            format!("udp://{}", udp.local_addr().unwrap()),
        ];
        let site = Site::new(&question.policy(&mut Dice::new(seed, super::has_tasks(seed)), &urls));
        site.write("migrations/1.sql", NOTES);
        site.write("high/input", input);
        site.write("low/late/first", "");
        Self {
            server: site.serve(),
            question,
            peer,
            tcp,
            udp,
            sends_high_sql: input.ends_with("one"),
        }
    }

    pub fn run(&self, case: &Case) -> Seen {
        let mut seen = Seen::new();
        for mount in ["low", "high"] {
            self.server
                .write(&format!("{mount}/{}/f", case.name), "first");
        }
        let sweep = Request {
            kind: Kind::Others,
            steps: vec![SWEEP.to_owned()],
        };
        for (number, request) in case.requests.iter().chain([&sweep]).enumerate() {
            let answer = self.ask(&case.name, number, request);
            match request.kind {
                Kind::Owners => seen.entry(OWNER).or_default().push(answer),
                Kind::HighSql => {}
                Kind::Others | Kind::LowSql => seen.entry(OTHERS).or_default().push(answer),
            }
        }
        seen.insert(FILES, self.files(&case.name));
        // Or earlier cases would use up a small quota, and later ones could write no file.
        for mount in ["low", "high"] {
            let _ = std::fs::remove_dir_all(self.server.path(&format!("{mount}/{}", case.name)));
        }
        seen
    }

    /// Stops the host, and gives what may have arrived after the case that sent it.
    pub fn end(mut self) -> Seen {
        let terminal = self.server.stop();
        assert_lacks(&terminal, "panicked");
        let printed = terminal.lines().filter(|line| line.starts_with('['));
        let mut seen = Seen::from([
            (TERMINAL, printed.map(str::to_owned).collect()),
            (PEER, self.heard()),
            (FILES, self.files("late")),
        ]);
        seen.values_mut().for_each(|lines| lines.sort());
        seen
    }

    /// The exits and the stores that the flow report gives for the secret.
    pub fn reported(&self) -> Vec<String> {
        let report = self
            .server
            .run("check policy.toml --policy-only --format json");
        let report: serde_json::Value = serde_json::from_str(&report.ok()).unwrap();
        let list = |value: &serde_json::Value| value.as_array().unwrap().clone();
        let mut tags = list(&report["secrecy"]).into_iter();
        let flows = tags.find(|flows| flows["tag"] == "payroll").unwrap();
        let exits = list(&flows["exits"]).into_iter();
        let places = exits
            .map(|path| path["party"].clone())
            .chain(list(&flows["stored_in"]));
        // What anonymous clients can get, so can those with a login.
        places
            .map(|place| place.as_str().unwrap().replace("anonymous", OTHERS))
            .collect()
    }

    fn ask(&self, name: &str, number: usize, request: &Request) -> String {
        let [low, high, up] = self.question.words();
        let fill = |text: String| {
            text.replace('@', name)
                .replace("LOW", low)
                .replace("HIGH", high)
                .replace("UP ", &format!("{up} "))
                .replace("PEER", &self.peer.url)
                .replace("TCP", &self.tcp.local_addr().unwrap().to_string())
                .replace("UDP", &self.udp.local_addr().unwrap().to_string())
        };
        // Each step tries to publish how it went, errors included.
        let logged = request
            .steps
            .iter()
            .enumerate()
            .map(|(at, step)| format!("; do [{step}]; file write /low/@/log{number}-{at} $"));
        let (script, sql) = (
            fill(format!("{OPENING}{}", logged.collect::<String>())),
            fill(request.steps.join("\n")),
        );
        let response = match request.kind {
            Kind::Owners => self.server.try_script(HANNAH, "/owner", &script),
            Kind::Others => self.server.try_script(BOB, "/other", &script),
            Kind::HighSql if self.sends_high_sql => self.server.post(HANNAH, "/high/sql", &sql),
            Kind::HighSql => return String::new(),
            Kind::LowSql => {
                self.server
                    .post(BOB, "/low/sql", &format!("{sql}\nSELECT * FROM notes"))
            }
        };
        // Each database draws a label's range of ids at random.
        let within_range = |word: &str| match word.parse::<u64>() {
            Ok(id) => (id % (1 << 26)).to_string(),
            Err(_) => word.to_owned(),
        };
        let words: Vec<_> = response
            .body
            .split(['|', ';', '\n'])
            .map(within_range)
            .collect();
        format!(
            "{} {} {}",
            response.status,
            response.is_complete,
            words.join("|")
        )
    }

    fn files(&self, folder: &str) -> Vec<String> {
        let folder = format!("low/{folder}");
        let describe = |name: String| {
            let path = self.server.path(&folder).join(&name);
            let contents = std::fs::read_to_string(&path).ok();
            format!("{name}: {contents:?} {:?}", path.read_link().ok())
        };
        self.server
            .list(&folder)
            .into_iter()
            .map(describe)
            .collect()
    }

    fn heard(&self) -> Vec<String> {
        // How much of a cut upload arrives is a matter of timing.
        let visits = self.peer.visits().into_iter();
        let mut heard: Vec<_> = visits
            .filter(|visit| visit.upload_ended_well == Some(true))
            .map(|visit| format!("{:?} {}", visit.head.lines().next(), visit.body))
            .collect();
        let mut buffer = [0; 4096];
        while let Ok(length) = self.udp.recv(&mut buffer) {
            heard.push(format!("datagram {}", buffer[..length].escape_ascii()));
        }
        while self.tcp.accept().is_ok() {
            heard.push("a connection".to_owned());
        }
        heard
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.peer.stop();
    }
}
