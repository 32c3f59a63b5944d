//! A proxy that records each request, and opens every tunnel to one peer, whatever it is asked for.

use std::io::{BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::client::{header, read_head};

pub struct Proxy {
    /// Its host and port.
    pub address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `to` is a URL on loopback. A request must have `login` as its `Proxy-Authorization`.
    pub fn start(to: &str, login: Option<&'static str>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port: u16 = to.rsplit(':').next().unwrap().parse().unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            heads: Arc::default(),
        };
        let heads = proxy.heads.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = read_head(&mut BufReader::new(&client)).unwrap_or_default();
                heads.lock().unwrap().push(head.clone());
                if header(&head, "proxy-authorization") != login {
                    let _ = client.write_all(b"HTTP/1.1 407 Who is it\r\n\r\n");
                    continue;
                }
                let peer = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                relay(&client, &peer);
                relay(&peer, &client);
            }
        });
        proxy
    }

    /// The method and the target of each request so far.
    pub fn requests(&self) -> Vec<String> {
        let heads = self.heads.lock().unwrap();
        let request = |head: &String| head.split(" HTTP/").next().unwrap().to_owned();
        heads.iter().map(request).collect()
    }
}

fn relay(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    });
}
