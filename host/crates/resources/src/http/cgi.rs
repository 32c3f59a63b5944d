//! A request for a command, as RFC 3875 has it: variables and stdin in, a head and a body on stdout.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_monitor::{LabelTracker, Registered};
use http::header::{CONTENT_TYPE, COOKIE, HOST, LOCATION};
use http::request::Parts;
use http::uri::{Authority, Scheme};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error as HttpError, WasiBody};

use super::body::{UnsentBody, declared_length};
use super::internal::DIFC_USER;
use super::responder::{ReplyPipe, ReplyTo, send_reply};
use crate::stdio::Stdin;
use crate::streams::{Rejected, Sink, StreamError, WINDOW_BYTES};

const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// Libraries take `HTTP_PROXY` for a setting, and the others have variables of their own.
const UNPASSED_HEADERS: [&str; 4] = [
    "proxy",
    "content-length",
    "content-type",
    "transfer-encoding",
];

/// What a command is given for one request.
pub struct CgiRequest {
    pub variables: Vec<(String, String)>,
    pub stdin: Stdin,
    pub stdout: CgiReply,
}

/// A command's stdout.
#[derive(Clone)]
pub struct CgiReply(Arc<Output>);

struct Output {
    tracker: LabelTracker,
    method: Method,
    progress: Mutex<Progress>,
}

enum Progress {
    Head(Vec<u8>, ReplyTo),
    Body(Registered<ReplyPipe>),
    Broken,
}

impl CgiRequest {
    /// A command is told the body's length first, so a body that declares none is read whole.
    pub async fn new(
        tracker: &LabelTracker,
        request: Request<Option<WasiBody>>,
        reply_to: ReplyTo,
    ) -> Result<Self, &'static str> {
        let (head, mut body) = request.into_parts();
        let mut length = declared_length(&head.headers).ok().flatten();
        if let Some(unmeasured) = body.take_if(|_| length.is_none()) {
            let limit = tracker.now().domain().limits.memory;
            let whole = (Limited::new(unmeasured, limit).collect().await)
                .map_err(|_| "a body with no length was cut short, or passed `limits.memory`")?
                .to_bytes();
            length = Some(whole.len() as u64);
            body = Some(Full::new(whole).map_err(HttpError::from).boxed_unsync());
        }
        Ok(Self {
            variables: variables(&head, length),
            stdin: Stdin::of_request(body, tracker),
            stdout: CgiReply(Arc::new(Output {
                tracker: tracker.clone(),
                method: head.method,
                progress: Mutex::new(Progress::Head(Vec::new(), reply_to)),
            })),
        })
    }
}

impl CgiReply {
    /// The command has ended of its own accord. The error says what its reply lacks.
    pub fn finish(&self) -> Result<(), &'static str> {
        match &*self.0.progress.lock() {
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

impl Sink for CgiReply {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        match &*self.0.progress.lock() {
            Progress::Body(body) => body.0.poll_room(context),
            Progress::Head(..) | Progress::Broken => Poll::Ready(()),
        }
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        match &*self.0.progress.lock() {
            Progress::Head(..) => Ok(true),
            Progress::Body(body) => body.0.has_room().map_err(|_| StreamError::Closed),
            Progress::Broken => Err(StreamError::Closed),
        }
    }

    fn write(&mut self, mut bytes: Bytes) -> Result<(), StreamError> {
        let mut progress = self.0.progress.lock();
        *progress = match std::mem::replace(&mut *progress, Progress::Broken) {
            Progress::Head(text, reply_to) => self.0.continue_head(text, reply_to, &mut bytes),
            later => later,
        };
        let written = match &*progress {
            Progress::Head(..) => Ok(()),
            Progress::Body(body) => body.0.write(bytes),
            Progress::Broken => Err(Rejected::Closed),
        };
        if let Err(Rejected::Length { .. }) = written {
            let summary = "wrote a body longer than its Content-Length";
            self.0.tracker.now().failed(summary, "");
        }
        written.map_err(|_| StreamError::Closed)
    }
}

impl Output {
    /// Adds `bytes` to the head. Once the head is whole it is sent, and `bytes` keeps what follows it.
    fn continue_head(&self, mut text: Vec<u8>, reply_to: ReplyTo, bytes: &mut Bytes) -> Progress {
        text.extend_from_slice(bytes);
        // Only the end of a line can end the head, so a slow writer costs no more than a fast one.
        let parsed = match bytes.contains(&b'\n') || text.len() > MAX_HEAD_BYTES {
            true => parse_head(&text),
            false => Ok(None),
        };
        match parsed {
            Ok(None) => Progress::Head(text, reply_to),
            Ok(Some((head, length))) => {
                *bytes = Bytes::from(text).split_off(length);
                let declared = declared_length(head.headers()).ok().flatten();
                let head = head.map(|()| Some(UnsentBody::new(declared, WINDOW_BYTES)));
                send_reply(&self.tracker, &self.method, head, reply_to)
                    .map_or(Progress::Broken, Progress::Body)
            }
            Err(fault) => {
                self.tracker.now().failed(fault, "");
                let _ = reply_to.send(None);
                Progress::Broken
            }
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Progress::Body(body) = self.progress.get_mut() {
            body.abandon();
        }
    }
}

fn variables(head: &Parts, length: Option<u64>) -> Vec<(String, String)> {
    let header = |name: &HeaderName| {
        let values = head.headers.get_all(name).iter();
        let values: Vec<_> = (values.map(|own| String::from_utf8_lossy(own.as_bytes()))).collect();
        (!values.is_empty()).then(|| values.join(if name == COOKIE { "; " } else { ", " }))
    };
    let (uri, text) = (&head.uri, |text: &str| Some(text.to_owned()));
    let is_secure = uri.scheme() == Some(&Scheme::HTTPS);
    let server = header(&HOST).and_then(|host| host.parse::<Authority>().ok());
    let port = server.as_ref().and_then(Authority::port_u16);
    let port = port.unwrap_or(if is_secure { 443 } else { 80 });
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    let fixed = [
        ("GATEWAY_INTERFACE", text("CGI/1.1")),
        ("SERVER_PROTOCOL", text("HTTP/1.1")),
        ("HTTPS", text("on").filter(|_| is_secure)),
        ("SERVER_SOFTWARE", text("difc-host")),
        ("SERVER_NAME", server.and_then(|own| text(own.host()))),
        ("SERVER_PORT", Some(port.to_string())),
        ("REQUEST_METHOD", text(head.method.as_str())),
        ("REQUEST_URI", uri.path_and_query().map(ToString::to_string)),
        ("SCRIPT_NAME", text("")),
        ("PATH_INFO", Some(path.replace('\0', "%00"))),
        ("QUERY_STRING", text(uri.query().unwrap_or_default())),
        ("CONTENT_LENGTH", length.map(|length| length.to_string())),
        ("CONTENT_TYPE", header(&CONTENT_TYPE)),
        ("REMOTE_USER", header(&DIFC_USER)),
    ];
    let fixed = fixed.map(|(name, value)| (name.to_owned(), value));
    let headers =
        (head.headers.keys()).filter_map(|name| Some((variable_for(name)?, header(name))));
    (fixed.into_iter().chain(headers))
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

fn variable_for(header: &HeaderName) -> Option<String> {
    let name = header.as_str();
    // `difc_user` would pass for `difc-user`.
    let is_plain = (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && !UNPASSED_HEADERS.contains(&name))
        .then(|| format!("HTTP_{}", name.to_ascii_uppercase().replace('-', "_")))
}

/// The head and its length, or None if it goes on.
pub(super) fn parse_head(text: &[u8]) -> Result<Option<(Response<()>, usize)>, &'static str> {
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
            let code = status.as_bytes().split(|byte| *byte == b' ').next();
            StatusCode::from_bytes(code.unwrap_or_default())
                .map_err(|_| "printed a `Status` that does not start with three digits")?
        }
        None if head.headers().contains_key(LOCATION) => StatusCode::FOUND,
        None => StatusCode::OK,
    };
    Ok(Some((head, length)))
}
