//! `http ...` and `visit ...`.

use std::cell::RefCell;

use plumbing::{Result, describe};
use wasip3::http::client;
use wasip3::http::types::{ErrorCode, Fields, Method, Request, Response, Scheme};
use wasip3::wit_bindgen::{FutureReader, StreamReader, StreamWriter};
use wasip3::{wit_future, wit_stream};

use super::{Pending, begin, name, take, write};
use crate::{Outcome, number, text, unknown};

pub type Answer = Pending<std::result::Result<Response, ErrorCode>>;
type Sent = FutureReader<std::result::Result<(), ErrorCode>>;

thread_local! {
    static UPLOAD: RefCell<Option<(StreamWriter<u8>, Sent)>> = const { RefCell::new(None) };
    pub static ANSWER: RefCell<Option<Answer>> = const { RefCell::new(None) };
}

pub async fn run(words: &[&str]) -> Outcome {
    let internal = |domain| format!("http://{domain}.difc.internal/");
    match *words {
        ["http", "start", method, url] => start(method, url, None).await,
        ["http", "send", content] => send(content.into()).await,
        ["http", "send-sized", size] => send(vec![b'x'; number(size)]).await,
        ["http", "path", path] => {
            let trailers = wit_future::new(|| Ok(None)).1;
            let (request, _) = Request::new(Fields::new(), None, trailers, None);
            (request.set_path_with_query(Some(path))).map_err(|()| "invalid")?;
            Ok(request.get_path_with_query())
        }
        ["http", "finish"] => finish().await,
        ["http", "await"] => read(take(&ANSWER)?).await.map(text),
        ["http", "await-size"] => Ok(Some(read(take(&ANSWER)?).await?.len().to_string())),
        ["http", "abandon"] => Ok(ANSWER.take().and(UPLOAD.take()).and(None)),
        ["http", method, url] => read(request(method, url, None, None).await?.0)
            .await
            .map(text),
        ["http", method, url, body] => whole(method, url, None, body).await.map(text),
        ["visit", domain, script, ref body @ ..] => {
            let answer = whole("POST", &internal(domain), Some(script), &body.concat()).await?;
            Ok(Some(String::from_utf8_lossy(&answer).replace('\n', "|")))
        }
        ["visit-later", domain, script] => start("POST", &internal(domain), Some(script)).await,
        _ => unknown(words),
    }
}

pub async fn request(
    method: &str,
    url: &str,
    script: Option<&str>,
    body: Option<StreamReader<u8>>,
) -> Result<(Answer, Sent)> {
    let headers = Vec::from_iter(script.map(|script| ("x-script".to_owned(), script.into())));
    let headers = Fields::from_list(&headers).map_err(describe)?;
    let (no_trailers, trailers) = wit_future::new(|| Ok(None));
    let (request, sent) = Request::new(headers, body, trailers, None);
    drop(no_trailers);
    let rest = url.strip_prefix("http://").ok_or("not http")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (request.set_method(&Method::Other(method.into())))
        .and(request.set_scheme(Some(&Scheme::Http)))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(path)))
        .map_err(|()| "invalid")?;
    Ok((begin(client::send(request)).await, sent))
}

async fn start(method: &str, url: &str, script: Option<&str>) -> Outcome {
    let (writer, reader) = wit_stream::new();
    let (answer, sent) = request(method, url, script, Some(reader)).await?;
    UPLOAD.set(Some((writer, sent)));
    ANSWER.set(Some(answer));
    Ok(None)
}

async fn send(bytes: Vec<u8>) -> Outcome {
    let (mut writer, sent) = take(&UPLOAD)?;
    let written = write(&mut writer, bytes).await;
    UPLOAD.set(Some((writer, sent)));
    written
}

async fn finish() -> Outcome {
    let (writer, sent) = take(&UPLOAD)?;
    drop(writer);
    sent.await.map(|()| None).map_err(name)
}

async fn whole(method: &str, url: &str, script: Option<&str>, body: &str) -> Result<Vec<u8>> {
    let (mut writer, reader) = wit_stream::new();
    let (answer, _) = request(method, url, script, Some(reader)).await?;
    let _told_by_the_answer = write(&mut writer, body).await;
    drop(writer);
    read(answer).await
}

async fn read(answer: Answer) -> Result<Vec<u8>> {
    let response = answer.await.map_err(name)?;
    let (data, trailers) = Response::consume_body(response, wit_future::new(|| Ok(())).1);
    let body = data.collect().await;
    trailers.await.map(|_| body).map_err(name)
}

/// A request that is still open would keep the task alive.
pub fn close_all() {
    UPLOAD.take();
    ANSWER.take();
}
