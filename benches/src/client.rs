//! A client that checks what it is sent, which `wrk` does not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::Result;
use crate::servers::Server;

/// Few enough that the requests and their answers fit in the sockets' buffers.
const PIPELINED: usize = 128;

pub struct Client(BufReader<TcpStream>);

/// A `GET` from `userNUMBER`, and the body that must come back.
pub struct Expected {
    pub user: usize,
    pub path: String,
    pub body: String,
}

impl Client {
    pub fn connect(server: &Server) -> Result<Self> {
        let stream = TcpStream::connect(server.address)?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// The body of a `GET` from `userNUMBER`.
    pub fn get(&mut self, user: usize, path: &str) -> Result<String> {
        self.ask(user, path).and_then(|()| self.body())
    }

    pub fn post(&mut self, user: usize, path: &str, body: &str) -> Result<String> {
        let head = request(user, path).replacen("GET", "POST", 1);
        let request = format!(
            "{}\r\ncontent-length: {}\r\n\r\n{body}",
            head.trim_end(),
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes())?;
        self.body()
    }

    pub fn ask(&mut self, user: usize, path: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(request(user, path).as_bytes())?)
    }

    pub fn expect(&mut self, path: &str, body: &str) -> Result<()> {
        let (user, path, body) = (1, path.to_owned(), body.to_owned());
        self.expect_all([Expected { user, path, body }].into_iter())
    }

    pub fn expect_all(&mut self, mut all: impl Iterator<Item = Expected>) -> Result<()> {
        loop {
            let batch: Vec<_> = all.by_ref().take(PIPELINED).collect();
            if batch.is_empty() {
                return Ok(());
            }
            let requests = batch.iter().map(|one| request(one.user, &one.path));
            let requests: String = requests.collect();
            self.0.get_mut().write_all(requests.as_bytes())?;
            for Expected { user, path, body } in batch {
                let sent = self.body()?;
                if sent != body {
                    return Err(format!("user{user} asked for {path} and got {sent:?}").into());
                }
            }
        }
    }

    pub fn body(&mut self) -> Result<String> {
        let mut length = None;
        for line in self.0.by_ref().lines() {
            match line?.to_ascii_lowercase().as_str() {
                "" => break,
                line => {
                    length = line
                        .strip_prefix("content-length: ")
                        .map(str::parse)
                        .or(length)
                }
            }
        }
        let body = match length {
            Some(length) => self.bytes(length?)?,
            None => self.chunks()?,
        };
        Ok(String::from_utf8(body)?)
    }

    /// A guest that pauses in its answer has it sent so.
    fn chunks(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            let length = usize::from_str_radix(line.trim_end(), 16)?;
            body.extend(self.bytes(length)?);
            self.bytes("\r\n".len())?;
            if length == 0 {
                return Ok(body);
            }
        }
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

fn request(user: usize, path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nhost: bench\r\nx-forwarded-user: user{user}\r\n\r\n")
}
