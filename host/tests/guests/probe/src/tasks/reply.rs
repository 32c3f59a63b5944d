//! The request, and `reply ...`.

use plumbing::{Result, describe};
use wasip3::http::types::{ErrorCode, Fields, Request, Response};
use wasip3::wit_bindgen::StreamReader;
use wasip3::{wit_future, wit_stream};

use super::{STARTED, name, peers, run_script, take, write};
use crate::{Outcome, Probe, number, text, unknown};

pub struct Reply {
    headers: Fields,
    path: Option<String>,
    /// None once its body has been taken.
    request: Option<Request>,
    /// What to answer in place of the script's lines.
    response: Option<std::result::Result<Response, ErrorCode>>,
    status: u16,
    has_broken_body: bool,
}

wasip3::http::service::export!(Probe);

impl wasip3::exports::http::handler::Guest for Probe {
    async fn handle(request: Request) -> std::result::Result<Response, ErrorCode> {
        let mut reply = Reply {
            headers: request.get_headers(),
            path: request.get_path_with_query(),
            request: Some(request),
            response: None,
            status: 200,
            has_broken_body: false,
        };
        let script = reply.header("x-script").unwrap_or("path".into());
        let lines = run_script(&script, Some(&mut reply)).await.join("\n");
        STARTED.take();
        peers::close_all();
        reply.response.take().unwrap_or_else(|| {
            let (mut writer, reader) = wit_stream::new();
            wasip3::spawn(async move { drop(write(&mut writer, lines).await) });
            Ok(reply.respond(reader))
        })
    }
}

impl Reply {
    pub fn read(&self, words: &[&str]) -> Outcome {
        match *words {
            ["path"] => Ok(self.path.clone()),
            ["header", name] => Ok(self.header(name).or(Some("none".into()))),
            _ => unknown(words),
        }
    }

    pub fn run(&mut self, words: &[&str]) -> Outcome {
        match *words {
            ["status", status] => self.status = number(status),
            ["unfinished"] => self.has_broken_body = true,
            ["error", message] => {
                self.response = Some(Err(ErrorCode::InternalError(Some(message.into()))));
            }
            ["echo"] => {
                let body = self.body()?;
                self.response = Some(Ok(self.respond(body)));
            }
            _ => unknown(words),
        }
        Ok(None)
    }

    pub async fn run_async(&mut self, words: &[&str]) -> Outcome {
        match *words {
            ["body"] => return Ok(text(self.body()?.collect().await)),
            // The host moves these bodies, and the guest sees none of them.
            ["reply", "forward", url] => {
                let (answer, _) = peers::request("POST", url, None, Some(self.body()?)).await?;
                peers::ANSWER.set(Some(answer));
            }
            ["reply", "answer"] => {
                self.response = Some(Ok(take(&peers::ANSWER)?.await.map_err(name)?))
            }
            _ => return self.run(&words[1..]),
        }
        Ok(None)
    }

    fn header(&self, name: &str) -> Option<String> {
        text(self.headers.get(name).pop()?)
    }

    fn body(&mut self) -> Result<StreamReader<u8>> {
        let request = self.request.take().ok_or_else(|| describe("taken"))?;
        Ok(Request::consume_body(request, wit_future::new(|| Ok(())).1).0)
    }

    fn respond(&self, body: StreamReader<u8>) -> Response {
        let (unwritten, trailers) = match self.has_broken_body {
            true => wit_future::new(|| Err(ErrorCode::HttpResponseIncomplete)),
            false => wit_future::new(|| Ok(None)),
        };
        let (response, _) = Response::new(Fields::new(), Some(body), trailers);
        drop(unwritten);
        response.set_status_code(self.status).expect("a status");
        response
    }
}
