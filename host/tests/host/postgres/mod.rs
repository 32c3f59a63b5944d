//! Reaching PostgreSQL. Most cases also go through the real `psql`, to show that the two agree.

mod certificates;
mod parameters;
mod per_host;
mod poolers;

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// A folder that is the policy's, the home and the working folder of both programs.
#[derive(Clone)]
struct Client {
    site: Site,
    variables: Vec<(String, String)>,
}

impl Client {
    fn new() -> Self {
        let site = lone_site(
            "probe.wasm",
            "buckets = ['default']\n[store]\nurl = { env = 'URL' }",
        );
        let home = site.path("").display().to_string();
        let client = Self {
            site,
            variables: Vec::new(),
        };
        client.with("HOME", &home).with("PGSYSCONFDIR", &home)
    }

    fn with(&self, variable: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.variables.push((variable.into(), value.into()));
        client
    }

    fn write(&self, name: &str, text: &str, mode: u32) {
        self.site.write(name, text);
        self.chmod(name, mode);
    }

    fn chmod(&self, name: &str, mode: u32) {
        std::fs::set_permissions(self.site.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    fn site(&self, url: &str) -> Site {
        let site = self.site.clone().env("URL", url);
        (self.variables.iter()).fold(site, |site, (name, value)| site.env(name, value))
    }

    #[track_caller]
    fn both_connect(&self, url: &str) {
        self.assert_psql(url, true);
        self.host_connects(url);
    }

    #[track_caller]
    fn both_refuse(&self, url: &str, cause: &str) {
        self.assert_psql(url, false);
        self.host_refuses(url, cause);
    }

    /// Where the host is stricter on purpose.
    #[track_caller]
    fn only_psql_connects(&self, url: &str, cause: &str) {
        self.assert_psql(url, true);
        self.host_refuses(url, cause);
    }

    #[track_caller]
    fn host_connects(&self, url: &str) {
        let listed = self.site(url).run("data list policy.toml");
        assert_eq!(listed.status, 0, "{url}: {}", listed.stderr);
    }

    #[track_caller]
    fn host_refuses(&self, url: &str, cause: &str) {
        let listed = self.site(url).run("data list policy.toml");
        assert_ne!(listed.status, 0, "{url}");
        assert_has(&listed.stderr, cause);
        assert_lacks(&listed.stderr, PASSWORD);
    }

    #[track_caller]
    fn assert_psql(&self, url: &str, connects: bool) {
        let mut psql = Postgres::psql(url, "SELECT 1");
        psql.envs(self.variables.clone());
        let answer = psql.current_dir(self.site.path("")).output().unwrap();
        assert_eq!(answer.status.success(), connects, "{url}: {answer:?}");
    }
}
