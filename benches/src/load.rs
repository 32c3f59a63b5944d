//! Load from `wrk` on the second core, in short rounds that the servers take in turn.

use std::process::Command;

use crate::report::count;
use crate::servers::Server;
use crate::{Result, median, median_ratio, repository};

const CONNECTIONS: &str = "32";
const SECONDS_PER_ROUND: &str = "1";

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub server: &'a Server,
    pub path: &'a str,
    /// They are called `user1` and so on, and take turns.
    pub users: usize,
    /// With a body the method is POST.
    pub body: Option<&'a str>,
    /// One more line of each request's head.
    pub header: Option<&'a str>,
}

/// One entry for each round.
#[derive(Default)]
pub struct Figures {
    rates: Vec<f64>,
    p50_seconds: Vec<f64>,
    p99_seconds: Vec<f64>,
    requests: usize,
}

/// Runs each load once to warm up, and then `rounds` times.
pub fn in_turn<const N: usize>(rounds: usize, loads: [Load<'_>; N]) -> Result<[Figures; N]> {
    let mut all = [(); N].map(|()| Figures::default());
    for load in &loads {
        load.run(&mut Figures::default())?;
    }
    for _ in 0..rounds {
        for (load, figures) in loads.iter().zip(&mut all) {
            load.run(figures)?;
        }
    }
    Ok(all)
}

impl<'a> Load<'a> {
    pub fn get(server: &'a Server, path: &'a str) -> Self {
        Self {
            server,
            path,
            users: 1,
            body: None,
            header: None,
        }
    }

    /// Runs until each user has had a turn.
    pub fn reach_everyone(&self) -> Result<()> {
        let mut figures = Figures::default();
        while figures.requests < self.users {
            self.run(&mut figures)?;
        }
        Ok(())
    }

    fn run(&self, figures: &mut Figures) -> Result<()> {
        let mut wrk = Command::new("taskset");
        wrk.args(["-c", "1", "wrk", "-t1", "-c", CONNECTIONS]);
        wrk.args(["-d", SECONDS_PER_ROUND, "-s"]);
        wrk.arg(repository().join("benches/src/load.lua"));
        if let Some(header) = self.header {
            wrk.args(["-H", header]);
        }
        wrk.arg(format!("http://{}{}", self.server.address, self.path));
        // Each round goes on where the last one stopped, so that every user is reached.
        wrk.args([self.users, figures.requests].map(|number| number.to_string()));
        wrk.args(self.body.map_or(vec!["GET"], |body| vec!["POST", body]));

        let output = wrk.output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let line = text.lines().find_map(|line| line.strip_prefix("figures "));
        let numbers = line.unwrap_or_default().split(' ').map(str::parse);
        let numbers: Vec<f64> = numbers.map_while(|number| number.ok()).collect();
        let [requests @ (1.0..), microseconds, 0.0, p50, p99] = numbers[..] else {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(format!("not every request succeeded: {wrk:?}\n{text}{complaint}").into());
        };
        figures.requests += requests as usize;
        figures.rates.push(requests / microseconds * 1e6);
        figures.p50_seconds.push(p50 / 1e6);
        figures.p99_seconds.push(p99 / 1e6);
        Ok(())
    }
}

impl Figures {
    /// Requests a second.
    pub fn rate(&self) -> f64 {
        median(self.rates.iter().copied())
    }

    pub fn over(&self, peer: &Self) -> f64 {
        median_ratio(&self.rates, &peer.rates)
    }

    /// As `row`, and then the peer's rate and the ratio.
    pub fn row_beside(&self, title: &str, peer: &Self) -> Vec<String> {
        let beside = vec![count(peer.rate()), format!("{:.2}×", self.over(peer))];
        [self.row(title), beside].concat()
    }

    /// The cells of a row under `title`, requests a second, p50 and p99.
    pub fn row(&self, title: &str) -> Vec<String> {
        let time = |rounds: &[f64]| crate::report::time(median(rounds.iter().copied()));
        vec![
            title.to_owned(),
            count(self.rate()),
            time(&self.p50_seconds),
            time(&self.p99_seconds),
        ]
    }
}
