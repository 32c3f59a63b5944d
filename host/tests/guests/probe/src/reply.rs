//! The request, and `reply ...`: every way to answer, well or badly.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use plumbing::{Result, Writer, describe, header, read_all, request_body};
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingRequest, OutgoingResponse, ResponseOutparam,
};

use crate::{Outcome, Probe, number, run_script, text, unknown};

thread_local! {
    /// One client's bodies, kept for use during another's request.
    static STASHED_REQUEST: RefCell<Option<IncomingBody>> = const { RefCell::new(None) };
    static STASHED_RESPONSE: RefCell<Option<Writer>> = const { RefCell::new(None) };
}

pub struct Reply {
    request: IncomingRequest,
    out: Option<ResponseOutparam>,
    status: u16,
    headers: Vec<(String, Vec<u8>)>,
    unsent: Option<OutgoingResponse>,
    body: Option<Writer>,
}

wasip2::http::proxy::export!(Probe);

impl wasip2::exports::http::incoming_handler::Guest for Probe {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let script = header(&request, "x-script").or_else(|| std::env::var("SCRIPT").ok());
        let script = script.unwrap_or_else(|| "path".to_owned());
        let mut reply = Reply::new(request, out);
        let lines = run_script(&script, Some(&mut reply));
        reply.finish(&lines.join("\n"));
    }
}

impl Reply {
    pub fn new(request: IncomingRequest, out: ResponseOutparam) -> Self {
        Self {
            request,
            out: Some(out),
            status: 200,
            headers: Vec::new(),
            unsent: None,
            body: None,
        }
    }

    pub fn read(&self, words: &[&str]) -> Outcome {
        match *words {
            ["body"] => request_body(&self.request).map(text),
            ["body-leaking", size] => self.read_leaking(number(size)),
            ["path"] => Ok(self.request.path_with_query()),
            ["header", name] => Ok(header(&self.request, name).or(Some("none".to_owned()))),
            ["headers"] => {
                let mut names: Vec<_> = self
                    .request
                    .headers()
                    .entries()
                    .into_iter()
                    .map(|(name, _)| name)
                    .collect();
                names.sort();
                Ok(Some(names.join(",")))
            }
            ["stash-body"] => {
                STASHED_REQUEST.set(self.request.consume().ok());
                Ok(None)
            }
            ["read-stash"] => read_all(STASHED_REQUEST.take().ok_or("no stash")?).map(text),
            _ => unknown(words),
        }
    }

    pub fn run(&mut self, words: &[&str]) -> Outcome {
        match *words {
            ["status", status] => self.status = number(status),
            ["header", name, value] => self.headers.push((name.to_owned(), value.into())),
            ["head"] => self.send_head()?,
            ["write", content] => self.body()?.write(content.as_bytes())?,
            ["write-sized", size] => self.body()?.write(&vec![b'x'; number(size)])?,
            ["finish"] => self.body.take().ok_or("no body")?.finish()?,
            ["echo"] => self.echo()?,
            ["never"] => self.out = None,
            ["unfinished"] => self.body = None,
            ["stash"] => STASHED_RESPONSE.set(self.body.take()),
            ["write-stash", content] => STASHED_RESPONSE
                .take()
                .ok_or("no stash")?
                .write(content.as_bytes())?,
            ["error", message] => {
                let error = ErrorCode::InternalError(Some(message.to_owned()));
                ResponseOutparam::set(self.out.take().ok_or("already answered")?, Err(error));
            }
            _ => unknown(words),
        }
        Ok(None)
    }

    /// Sends the commands' lines, unless the script has taken charge of the body.
    pub fn finish(mut self, lines: &str) {
        let has_own_body = self.body.is_some();
        if self.out.is_some() && self.send_head().is_ok() && !has_own_body {
            let _ = self.body().and_then(|body| body.write(lines.as_bytes()));
        }
        let _ = self.body.map(Writer::finish);
    }

    fn body(&mut self) -> Result<&mut Writer> {
        if self.body.is_none() && self.out.is_some() {
            let response =
                OutgoingResponse::new(Fields::from_list(&self.headers).map_err(describe)?);
            response.set_status_code(self.status).map_err(describe)?;
            self.body = Some(Writer::new(response.body().map_err(describe)?)?);
            self.unsent = Some(response);
        }
        self.body.as_mut().ok_or_else(|| "no body".to_owned())
    }

    fn send_head(&mut self) -> Result<()> {
        self.body()?;
        let (out, response) = self
            .out
            .take()
            .zip(self.unsent.take())
            .ok_or("already answered")?;
        ResponseOutparam::set(out, Ok(response));
        Ok(())
    }

    /// Reads the body as JavaScript's runtime does, with a pollable for each read that it never drops.
    fn read_leaking(&self, size: u64) -> Outcome {
        let body = ManuallyDrop::new(self.request.consume().map_err(describe)?);
        let (stream, mut length) = (ManuallyDrop::new(body.stream().map_err(describe)?), 0);
        loop {
            ManuallyDrop::new(stream.subscribe()).block();
            match stream.read(size) {
                Ok(chunk) => length += chunk.len(),
                Err(_) => return Ok(Some(length.to_string())),
            }
        }
    }

    fn echo(&mut self) -> Result<()> {
        let incoming = self.request.consume().map_err(describe)?;
        let stream = incoming.stream().map_err(describe)?;
        self.send_head()?;
        while let Ok(chunk) = stream.blocking_read(1 << 16) {
            self.body()?.write(&chunk)?;
        }
        Ok(())
    }
}
