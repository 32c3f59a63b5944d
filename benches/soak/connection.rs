//! HTTP/1.1 by hand, so that a client can leave at any point.

use std::net::Ipv4Addr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

use crate::Result;

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub async fn open(address: &str) -> Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(address).await?)))
    }

    pub async fn open_from(own: Ipv4Addr, address: &str) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((own, 0).into())?;
        Ok(Self(BufReader::new(
            socket.connect(address.parse()?).await?,
        )))
    }

    /// `request` is a method and a path, and `headers` are whole lines.
    pub async fn send(&mut self, request: &str, headers: &str, body: &str) -> Result<()> {
        let text = format!(
            "{request} HTTP/1.1\r\nhost: soak\r\ncontent-length: {}\r\n{headers}\r\n{body}",
            body.len()
        );
        Ok(self.0.write_all(text.as_bytes()).await?)
    }

    pub async fn ask(&mut self, request: &str, headers: &str, body: &str) -> Result<(u16, String)> {
        self.send(request, headers, body).await?;
        self.response().await
    }

    pub async fn response(&mut self) -> Result<(u16, String)> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line().await?;
        }
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "));
        let mut body = self.bytes(length.unwrap_or("0").parse()?).await?;
        while head.contains("chunked") {
            let length = usize::from_str_radix(self.line().await?.trim(), 16)?;
            body.extend(self.bytes(length).await?);
            self.line().await?;
            if length == 0 {
                break;
            }
        }
        Ok((
            head.get(9..12).ok_or("no status")?.parse()?,
            String::from_utf8(body)?,
        ))
    }

    async fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line).await? {
            0 => Err("the server closed the connection".into()),
            _ => Ok(line),
        }
    }

    async fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
}
