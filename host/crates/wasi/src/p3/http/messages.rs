//! `request` and `response`, each of which serves for both directions.

use http::uri::{Authority, PathAndQuery};
use http::{Method, StatusCode};
use wasmtime::component::{LinkerInstance, Resource, ResourceType, StreamReader};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi_http::p3::bindings::http::types::{self as wit, ErrorCode};
use wasmtime_wasi_http::{FieldMap, RequestOptions};

use super::Options;
use super::body::{Body, Trailers};
use crate::Guest;
use crate::link::function;
use crate::p2::http::MAX_TARGET_BYTES;
use crate::p3::streams::Outcome;

pub type Request = Message<RequestLine>;
pub type Response = Message<StatusCode>;

pub struct Message<L> {
    pub(super) line: L,
    pub(super) headers: FieldMap,
    pub(super) body: Body,
}

#[derive(Default)]
pub struct RequestLine {
    pub(super) method: Method,
    pub(super) scheme: Option<http::uri::Scheme>,
    pub(super) authority: Option<Authority>,
    pub(super) path: Option<String>,
    pub(super) options: Option<RequestOptions>,
}

type Store<'a> = StoreContextMut<'a, Guest>;
type Parts = (Resource<FieldMap>, Option<StreamReader<u8>>, Trailers);

#[rustfmt::skip]
pub(super) fn link(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    link_message::<RequestLine>(types, "request")?;
    link_message::<StatusCode>(types, "response")?;
    types.func_wrap("[static]request.new", |mut store, (headers, contents, trailers, options): (_, _, _, Option<Resource<Options>>)| {
        let options = options.map(|options| store.data_mut().table.delete(options)).transpose()?;
        let line = RequestLine { options: options.map(|own| own.timeouts), ..RequestLine::default() };
        Ok((new(store, line, (headers, contents, trailers))?,))
    })?;
    types.func_wrap("[static]response.new", |store, parts| Ok((new(store, StatusCode::OK, parts)?,)))?;

    function!(types, "[method]response.get-status-code", |guest, this: Resource<Response>| {
        guest.table.get(&this)?.line.as_u16()
    })?;
    function!(types, "[method]response.set-status-code", |guest, this: Resource<Response>, code: u16| {
        set(&mut guest.table.get_mut(&this)?.line, StatusCode::from_u16(code).ok().filter(|_| code < 600))
    })?;
    link_request_line(types)
}

#[rustfmt::skip]
fn link_request_line(types: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    type This = Resource<Request>;
    let name = |method| format!("[method]request.{method}");
    function!(types, &name("get-method"), |guest, this: This| {
        wit::Method::from(&guest.table.get(&this)?.line.method)
    })?;
    function!(types, &name("set-method"), |guest, this: This, method: wit::Method| {
        let method = Method::try_from(method).ok().filter(|own| own.as_str().len() <= MAX_TARGET_BYTES);
        set(&mut guest.table.get_mut(&this)?.line.method, method)
    })?;
    function!(types, &name("get-scheme"), |guest, this: This| {
        guest.table.get(&this)?.line.scheme.as_ref().map(wit::Scheme::from)
    })?;
    function!(types, &name("set-scheme"), |guest, this: This, scheme: Option<wit::Scheme>| {
        set(&mut guest.table.get_mut(&this)?.line.scheme, scheme.map(TryInto::try_into).transpose().ok())
    })?;
    function!(types, &name("get-authority"), |guest, this: This| {
        guest.table.get(&this)?.line.authority.as_ref().map(Authority::to_string)
    })?;
    function!(types, &name("set-authority"), |guest, this: This, text: Option<String>| {
        set(&mut guest.table.get_mut(&this)?.line.authority, parse(text, authority))
    })?;
    function!(types, &name("get-path-with-query"), |guest, this: This| {
        guest.table.get(&this)?.line.path.clone()
    })?;
    function!(types, &name("set-path-with-query"), |guest, this: This, text: Option<String>| {
        set(&mut guest.table.get_mut(&this)?.line.path, parse(text, path))
    })?;
    function!(types, &name("get-options"), |guest, this: This| {
        let options = guest.table.get(&this)?.line.options;
        options.map(|timeouts| guest.table.push(Options { timeouts, is_immutable: true })).transpose()?
    })
}

/// Defines what requests and responses have in common.
fn link_message<L: Send + 'static>(
    types: &mut LinkerInstance<'_, Guest>,
    name: &str,
) -> Result<()> {
    types.resource(
        name,
        ResourceType::host::<Message<L>>(),
        |mut store, index| {
            let this = Resource::<Message<L>>::new_own(index);
            store.data_mut().table.delete(this)?.body.close(store)
        },
    )?;
    let get_headers = format!("[method]{name}.get-headers");
    function!(types, &get_headers, |guest, this: Resource<Message<L>>| {
        let headers = guest.table.get(&this)?.headers.clone();
        guest.table.push(headers)?
    })?;
    types.func_wrap(
        &format!("[static]{name}.consume-body"),
        |mut store, (this, outcome): (Resource<Message<L>>, _)| {
            let body = store.data_mut().table.delete(this)?.body;
            Ok((body.consume(store, outcome)?,))
        },
    )
}

fn new<L: Send + 'static>(
    mut store: Store<'_>,
    line: L,
    (headers, contents, trailers): Parts,
) -> Result<(Resource<Message<L>>, Outcome<ErrorCode>)> {
    let (body, outcome) = Body::of_guest(&mut store, contents, trailers)?;
    let table = &mut store.data_mut().table;
    let mut headers = table.delete(headers)?;
    headers.set_immutable();
    let message = Message {
        line,
        headers,
        body,
    };
    Ok((table.push(message)?, outcome))
}

/// `value` is None if the guest's was not valid.
fn set<T>(place: &mut T, value: Option<T>) -> Result<(), ()> {
    value.map(|value| *place = value).ok_or(())
}

fn parse<T>(text: Option<String>, read: fn(&str) -> Option<T>) -> Option<Option<T>> {
    match text {
        None => Some(None),
        Some(text) if text.len() > MAX_TARGET_BYTES => None,
        Some(text) => read(&text).map(Some),
    }
}

/// The `http` crate also takes a port that is no number, and a lone `@`.
fn authority(text: &str) -> Option<Authority> {
    let authority: Authority = text.parse().ok()?;
    let ends_in_host = !authority.host().is_empty() && text.ends_with(authority.host());
    (ends_in_host || authority.port_u16().is_some()).then_some(authority)
}

/// It may lack its first slash, as in 0.2, and then gets one when it is sent.
fn path(text: &str) -> Option<String> {
    let is_relative = !text.is_empty() && !text.starts_with('/');
    let slash = if text.starts_with('/') { "" } else { "/" };
    let whole: PathAndQuery = format!("{slash}{text}").parse().ok()?;
    let kept = whole.as_str().get(usize::from(is_relative)..);
    kept.map(str::to_owned)
}
