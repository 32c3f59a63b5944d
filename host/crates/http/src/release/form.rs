//! A request cut down to what its owner is shown. What is sent is written anew from that, so its
//! headers, its spelling and the order of its fields carry nothing.

use std::convert::Infallible;

use bytes::Bytes;
use http::{Method, StatusCode};
use mime::Mime;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

const FORMAT: u32 = 1;
const MAX_FIELDS: usize = 1000;
/// Nobody reads more, and each character may take a dozen bytes of HTML.
pub(super) const MAX_TEXT_BYTES: usize = 256 << 10;
const URLENCODED: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "application/octet-stream";

pub(super) struct Form {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) query: Vec<Field>,
    /// The body's type, with no parameters. Empty if there is no body.
    pub(super) kind: String,
    /// A body that is not a form is one field with no name.
    pub(super) fields: Vec<Field>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) value: Bytes,
    /// A file's name and type.
    pub(super) file: Option<(String, String)>,
}

/// A form as it is sent. In the store it is one line of JSON, and then the body.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Written {
    version: u32,
    pub(super) method: String,
    pub(super) address: String,
    pub(super) content_type: String,
    #[serde(skip)]
    pub(super) body: Bytes,
}

impl Form {
    pub(super) async fn read(
        method: Method,
        address: &str,
        content_type: &str,
        body: Bytes,
    ) -> Result<Self, StatusCode> {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let mut query = pairs(query.as_bytes());
        query.retain(|field| !field.name.starts_with("difc-"));
        let kind = if body.is_empty() {
            String::new()
        } else {
            essence(content_type)
        };
        let mut fields = match kind.as_str() {
            "" => Vec::new(),
            URLENCODED => pairs(&body),
            MULTIPART => parts(content_type, body)
                .await
                .or(Err(StatusCode::BAD_REQUEST))?,
            "application/json" => vec![Field::new("", in_order(body))],
            _ => vec![Field::new("", body)],
        };
        let text: usize = query.iter().chain(&fields).map(Field::text_bytes).sum();
        if query.len().max(fields.len()) > MAX_FIELDS || text > MAX_TEXT_BYTES {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        query.sort();
        fields.sort();
        Ok(Self {
            method,
            path: path.to_owned(),
            query,
            kind,
            fields,
        })
    }

    pub(super) fn write(&self) -> Written {
        let (content_type, body) = match self.kind.as_str() {
            URLENCODED => (self.kind.clone(), encode(&self.fields).into()),
            MULTIPART => {
                let boundary = hex::encode(rand::random::<[u8; 16]>());
                (
                    format!("{MULTIPART}; boundary={boundary}"),
                    multipart(&self.fields, &boundary),
                )
            }
            _ => (
                self.kind.clone(),
                self.fields
                    .first()
                    .map(|whole| whole.value.clone())
                    .unwrap_or_default(),
            ),
        };
        let joint = if self.query.is_empty() { "" } else { "?" };
        Written {
            version: FORMAT,
            method: self.method.to_string(),
            address: format!("{}{joint}{}", self.path, encode(&self.query)),
            content_type,
            body,
        }
    }
}

impl Field {
    fn new(name: &str, value: impl Into<Bytes>) -> Self {
        Self {
            name: name.to_owned(),
            value: value.into(),
            file: None,
        }
    }

    /// How much of it must be shown as text. A file's content need not be.
    fn text_bytes(&self) -> usize {
        self.name.len()
            + match &self.file {
                Some((name, kind)) => name.len() + kind.len(),
                None => str::from_utf8(&self.value).map_or(0, str::len),
            }
    }
}

impl Written {
    pub(super) fn to_stored(&self) -> Option<Vec<u8>> {
        Some(
            [
                &serde_json::to_vec(self).ok()?,
                b"\n".as_slice(),
                &self.body,
            ]
            .concat(),
        )
    }

    pub(super) fn from_stored(stored: Vec<u8>) -> Option<Self> {
        let (end, stored) = (memchr::memchr(b'\n', &stored)?, Bytes::from(stored));
        let head: Self = serde_json::from_slice(stored.get(..end)?).ok()?;
        let body = stored.slice(end + 1..);
        (head.version == FORMAT).then_some(Self { body, ..head })
    }

    pub(super) async fn into_form(self) -> Result<Form, StatusCode> {
        let method = self.method.parse().or(Err(StatusCode::BAD_REQUEST))?;
        Form::read(method, &self.address, &self.content_type, self.body).await
    }
}

fn essence(content_type: &str) -> String {
    (content_type.parse::<Mime>())
        .map_or_else(|_| BYTES.to_owned(), |kind| kind.essence_str().to_owned())
}

fn pairs(text: &[u8]) -> Vec<Field> {
    let pairs = form_urlencoded::parse(text).take(MAX_FIELDS + 1);
    pairs
        .map(|(name, value)| Field::new(&name, value.into_owned()))
        .collect()
}

async fn parts(content_type: &str, body: Bytes) -> multer::Result<Vec<Field>> {
    let body = futures_util::stream::iter([Ok::<_, Infallible>(body)]);
    let (mut parts, mut fields) = (
        multer::Multipart::new(body, multer::parse_boundary(content_type)?),
        Vec::new(),
    );
    while fields.len() <= MAX_FIELDS
        && let Some(part) = parts.next_field().await?
    {
        let kind = part.content_type().map_or(BYTES, Mime::essence_str);
        fields.push(Field {
            name: quotable(part.name().unwrap_or_default()),
            file: part
                .file_name()
                .map(|name| (quotable(name), kind.to_owned())),
            value: part.bytes().await?,
        });
    }
    Ok(fields)
}

/// Escapes as a browser does, and the backslash, which parsers disagree on.
fn quotable(name: &str) -> String {
    let escapes = [('"', "%22"), ('\r', "%0D"), ('\n', "%0A"), ('\\', "%5C")];
    (escapes.iter()).fold(name.to_owned(), |name, (character, escape)| {
        name.replace(*character, escape)
    })
}

fn in_order(json: Bytes) -> Bytes {
    serde_json::from_slice(&json).map_or(json, |mut value: serde_json::Value| {
        value.sort_all_objects();
        value.to_string().into()
    })
}

fn encode(fields: &[Field]) -> String {
    let pairs = fields
        .iter()
        .map(|field| (&field.name, String::from_utf8_lossy(&field.value)));
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

fn multipart(fields: &[Field], boundary: &str) -> Bytes {
    let mut body = Vec::new();
    for Field { name, value, file } in fields {
        let file = file
            .as_ref()
            .map(|(name, kind)| format!("; filename=\"{name}\"\r\nContent-Type: {kind}"));
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{}\r\n\r\n",
            file.unwrap_or_default()
        );
        body.extend([head.as_bytes(), value, b"\r\n"].concat());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    body.into()
}
