//! A request for a command, as RFC 3875 has it: variables and stdin in, a head and a body on stdout.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::LabelTracker;
use http::header::{CONTENT_TYPE, COOKIE, HOST, LOCATION};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use wasmtime::{Result, format_err};
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error as HttpError, WasiBody};

use super::body::declared_length;
use super::client::{ReplyTo, ResponseBody, allow};
use crate::Guest;
use crate::process::{Process, Stdin};
use difc_resources::streams::{Pipe, Rejected, Sink, StreamError, WINDOW_BYTES};

const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;

/// A command's stdout.
#[derive(Clone)]
pub(crate) struct CgiReply {
    shared: Arc<Shared>,
}

struct Shared {
    tracker: LabelTracker,
    method: Method,
    progress: Mutex<Progress>,
}

enum Progress {
    Head(Vec<u8>, ReplyTo),
    Body(Arc<ResponseBody>),
    Broken,
}

impl Guest {
    pub async fn receive_as_command(
        &mut self,
        request: Request<Option<WasiBody>>,
        reply_to: ReplyTo,
    ) -> Result<()> {
        let (head, mut body) = request.into_parts();
        let domain = self.subject().domain().clone();
        let mut length = declared_length(&head.headers).ok().flatten();
        // A command is told the length first.
        if let Some(unmeasured) = body.take_if(|_| length.is_none()) {
            let whole = Limited::new(unmeasured, domain.limits.memory)
                .collect()
                .await;
            let whole = whole
                .map_err(|_| {
                    format_err!("a body with no length was cut short, or passed `limits.memory`")
                })?
                .to_bytes();
            length = Some(whole.len() as u64);
            body = Some(Full::new(whole).map_err(HttpError::from).boxed_unsync());
        }
        let reply = Shared {
            tracker: self.tracker.clone(),
            method: head.method.clone(),
            progress: Mutex::new(Progress::Head(Vec::new(), reply_to)),
        };
        self.process = Some(Box::new(Process {
            arguments: vec![domain.name.clone()],
            variables: variables(&head, length),
            stdin: Stdin::of_request(body, &self.tracker),
            reply: Some(CgiReply {
                shared: Arc::new(reply),
            }),
        }));
        Ok(())
    }

    /// The command has ended of its own accord. The error says what its reply lacks.
    pub fn finish_as_command(&self) -> Result<(), &'static str> {
        let Some(reply) = self
            .process
            .as_ref()
            .and_then(|process| process.reply.as_ref())
        else {
            return Ok(());
        };
        match &*reply.shared.progress.lock() {
            Progress::Head(..) => Err(
                "is a command, so it is run as CGI, but it ended without printing headers and an empty line",
            ),
            Progress::Body(body) => match body.0.finish(None) {
                Err(Rejected::Length { .. }) => Err("wrote a body shorter than its Content-Length"),
                _ => Ok(()),
            },
            Progress::Broken => Ok(()),
        }
    }
}

fn variables(head: &Parts, length: Option<u64>) -> Vec<(String, String)> {
    let text = |name: &HeaderName| {
        let values = head
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        let values: Vec<_> = values.collect();
        (!values.is_empty()).then(|| values.join(if name == COOKIE { "; " } else { ", " }))
    };
    let authority = text(&HOST).and_then(|host| host.parse::<Authority>().ok());
    let is_secure = head.uri.scheme() == Some(&http::uri::Scheme::HTTPS);
    let path = percent_decode_str(head.uri.path())
        .decode_utf8_lossy()
        .replace('\0', "%00");
    let fixed = [
        ("GATEWAY_INTERFACE", Some("CGI/1.1".to_owned())),
        ("SERVER_PROTOCOL", Some("HTTP/1.1".to_owned())),
        ("HTTPS", is_secure.then(|| "on".to_owned())),
        ("SERVER_SOFTWARE", Some("difc-host".to_owned())),
        (
            "SERVER_NAME",
            authority.as_ref().map(|own| own.host().to_owned()),
        ),
        (
            "SERVER_PORT",
            Some(
                authority
                    .and_then(|own| own.port_u16())
                    .unwrap_or(if is_secure { 443 } else { 80 })
                    .to_string(),
            ),
        ),
        ("REQUEST_METHOD", Some(head.method.to_string())),
        (
            "REQUEST_URI",
            head.uri.path_and_query().map(ToString::to_string),
        ),
        ("SCRIPT_NAME", Some(String::new())),
        ("PATH_INFO", Some(path)),
        (
            "QUERY_STRING",
            Some(head.uri.query().unwrap_or_default().to_owned()),
        ),
        ("CONTENT_LENGTH", length.map(|length| length.to_string())),
        ("CONTENT_TYPE", text(&CONTENT_TYPE)),
        ("REMOTE_USER", text(&HeaderName::from_static("difc-user"))),
    ];
    // `difc_user` would pass for `difc-user`, and libraries take HTTP_PROXY for a setting.
    let is_passed = |name: &&HeaderName| {
        name.as_str()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && ![
                "proxy",
                "content-length",
                "content-type",
                "transfer-encoding",
            ]
            .contains(&name.as_str())
    };
    let spell = |name: &HeaderName| {
        format!(
            "HTTP_{}",
            name.as_str().to_ascii_uppercase().replace('-', "_")
        )
    };
    let headers = head
        .headers
        .keys()
        .filter(is_passed)
        .map(|name| (spell(name), text(name)));
    let all = fixed
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(headers);
    all.filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The head and its length, or None if it goes on.
fn parse_head(text: &[u8]) -> Result<Option<(Response<()>, usize)>, &'static str> {
    let malformed = "is a command, so it is run as CGI, but its output does not start with headers";
    let mut room = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let (length, fields) = match httparse::parse_headers(text, &mut room) {
        Ok(httparse::Status::Complete(found @ (..=MAX_HEAD_BYTES, _))) => found,
        Ok(httparse::Status::Partial) if text.len() <= MAX_HEAD_BYTES => return Ok(None),
        Ok(_) | Err(httparse::Error::TooManyHeaders) => {
            return Err("printed more than 256 headers, or 128 KiB of them");
        }
        Err(_) => return Err(malformed),
    };
    let mut head = Response::new(());
    for field in fields {
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(|_| malformed)?;
        let value = HeaderValue::from_bytes(field.value).map_err(|_| malformed)?;
        if !DEFAULT_FORBIDDEN_HEADERS.contains(&name) {
            head.headers_mut().append(name, value);
        }
    }
    *head.status_mut() = match head.headers_mut().remove("status") {
        Some(status) => {
            let code = status
                .as_bytes()
                .split(|byte| *byte == b' ')
                .next()
                .unwrap_or_default();
            StatusCode::from_bytes(code)
                .map_err(|_| "printed a `Status` that does not start with three digits")?
        }
        None if head.headers().contains_key(LOCATION) => StatusCode::FOUND,
        None => StatusCode::OK,
    };
    Ok(Some((head, length)))
}

impl CgiReply {
    fn pipe(&self) -> Result<Option<Pipe>, StreamError> {
        match &*self.shared.progress.lock() {
            Progress::Head(..) => Ok(None),
            Progress::Body(body) => Ok(Some(body.0.clone())),
            Progress::Broken => Err(StreamError::Closed),
        }
    }

    /// Returns what follows the head, once that is whole and sent.
    fn continue_head(&self, bytes: &[u8]) -> Bytes {
        let Shared {
            tracker,
            method,
            progress,
        } = &*self.shared;
        let mut progress = progress.lock();
        let Progress::Head(mut text, reply_to) =
            std::mem::replace(&mut *progress, Progress::Broken)
        else {
            return Bytes::new();
        };
        text.extend_from_slice(bytes);
        // Only the end of a line can end the head, so a slow writer costs no more than a fast one.
        let parsed = match bytes.contains(&b'\n') || text.len() > MAX_HEAD_BYTES {
            true => parse_head(&text),
            false => Ok(None),
        };
        match parsed {
            Ok(None) => *progress = Progress::Head(text, reply_to),
            Ok(Some((head, length))) => {
                let declared = declared_length(head.headers()).ok().flatten();
                let head = head.map(|()| Some(Pipe::new(declared, WINDOW_BYTES)));
                let allowed = allow(tracker, head, method).map(|(permit, head, body)| {
                    *progress = Progress::Body(body);
                    (permit, head)
                });
                let _ = reply_to.send(allowed);
                return Bytes::from(text).split_off(length);
            }
            Err(fault) => {
                tracker.now().failed(fault, "");
                let _ = reply_to.send(None);
            }
        }
        Bytes::new()
    }
}

impl Sink for CgiReply {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        (self.pipe().ok().flatten()).map_or(Poll::Ready(()), |pipe| pipe.poll_room(context))
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        (self.pipe()?.map_or(Ok(true), |pipe| pipe.has_room())).map_err(|_| StreamError::Closed)
    }

    fn write(&mut self, mut bytes: Bytes) -> Result<(), StreamError> {
        if self.pipe()?.is_none() {
            bytes = self.continue_head(&bytes);
        }
        let written = self.pipe()?.map_or(Ok(()), |pipe| pipe.write(bytes));
        if let Err(Rejected::Length { .. }) = written {
            self.shared
                .tracker
                .now()
                .failed("wrote a body longer than its Content-Length", "");
        }
        written.map_err(|_| StreamError::Closed)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Progress::Body(body) = self.progress.get_mut() {
            body.0.abort(HttpError::HttpResponseIncomplete);
        }
    }
}
