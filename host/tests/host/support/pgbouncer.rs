//! A real PgBouncer in front of a test's PostgreSQL.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};

use super::{PASSWORD, Postgres, eventually, free_address};

pub struct PgBouncer {
    address: SocketAddr,
    process: Child,
}

impl PgBouncer {
    pub fn start(postgres: &Postgres, settings: &str) -> Self {
        Self::start_at(free_address(), postgres, settings)
    }

    /// At the same address, with other settings.
    pub fn restart(self, postgres: &Postgres, settings: &str) -> Self {
        let address = self.address;
        drop(self);
        Self::start_at(address, postgres, settings)
    }

    pub fn url(&self) -> String {
        format!("postgres://difc:{PASSWORD}@{}/postgres", self.address)
    }

    fn start_at(address: SocketAddr, postgres: &Postgres, settings: &str) -> Self {
        let (ip, port) = (postgres.address.ip(), postgres.address.port());
        let config = format!(
            "[databases]\npostgres = host={ip} port={port}\n\
             [pgbouncer]\nlisten_addr = {}\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = users.txt\n{settings}\n",
            address.ip(),
            address.port()
        );
        postgres.write("pgbouncer.ini", &config);
        postgres.write("users.txt", &format!("\"difc\" \"{PASSWORD}\"\n"));
        let debians = Some("/usr/sbin/pgbouncer").filter(|file| Path::new(file).exists());
        let mut command = postgres.as_owner(debians.unwrap_or("pgbouncer"));
        let process = command.arg("pgbouncer.ini").stderr(Stdio::null()).spawn();
        let process = process.expect("PgBouncer is missing; run `scripts/setup test`");
        let pooler = Self { address, process };
        eventually("PgBouncer starts", || TcpStream::connect(address).is_ok());
        pooler
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
