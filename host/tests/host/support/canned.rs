//! A server that gives the answer which the test has set for each path, and records its requests.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::client::{read_body, read_head};

#[derive(Clone)]
pub struct Canned {
    pub url: String,
    answers: Arc<Mutex<HashMap<String, String>>>,
    heard: Arc<Mutex<String>>,
}

impl Canned {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self {
            url,
            answers: Arc::default(),
            heard: Arc::default(),
        };
        let shared = server.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head = read_head(&mut stream).unwrap_or_default();
                let mut heard = shared.heard.lock().unwrap();
                heard.push_str(&head);
                read_body(&mut stream, &head, |chunk| {
                    heard.push_str(&String::from_utf8_lossy(chunk))
                });
                let path = head.split(' ').nth(1).unwrap_or_default();
                let answer = shared.answers.lock().unwrap().get(path).cloned();
                let answer = answer.unwrap_or_else(|| "404 X\r\n\r\n".to_owned());
                let _ = write!(stream.get_mut(), "HTTP/1.1 {answer}");
            }
        });
        server
    }

    pub fn json(&self, path: &str, body: &str) {
        self.set(
            path,
            format!("200 OK\r\ncontent-type: application/json\r\n\r\n{body}"),
        );
    }

    pub fn redirect(&self, path: &str, to: &str) {
        self.set(path, format!("302 Found\r\nlocation: {to}\r\n\r\n"));
    }

    /// The head and the body of each request so far.
    pub fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }

    fn set(&self, path: &str, answer: String) {
        self.answers.lock().unwrap().insert(path.to_owned(), answer);
    }
}
