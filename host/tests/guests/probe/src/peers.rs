//! `http ...`: requests to peers, whole or a step at a time.

use std::cell::RefCell;

use plumbing::{Writer, await_answer, describe, fetch, start_request};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, FutureIncomingResponse, Method, OutgoingRequest, Scheme};

use crate::{Outcome, number, text, unknown};

thread_local! {
    static UPLOAD: RefCell<Option<Writer>> = const { RefCell::new(None) };
    static ANSWERS: RefCell<Vec<FutureIncomingResponse>> = const { RefCell::new(Vec::new()) };
}

pub fn run(words: &[&str]) -> Outcome {
    let send = |bytes: &[u8]| {
        UPLOAD.with_borrow_mut(|body| body.as_mut().ok_or("no upload")?.write(bytes))
    };
    match *words {
        ["start", method, url] => start(method, url, Fields::new()),
        ["send", content] => send(content.as_bytes()).map(|()| None),
        ["send-sized", size] => send(&vec![b'x'; number(size)]).map(|()| None),
        ["finish"] => UPLOAD.take().ok_or("no upload")?.finish().map(|()| None),
        ["poll"] => ANSWERS
            .with_borrow(|answers| answers.last().map(|answer| drop(answer.get())))
            .map_or(Err("no request".to_owned()), |()| Ok(None)),
        ["await" | "await-size"] => {
            let (_, body) = await_answer(&ANSWERS.with_borrow_mut(Vec::pop).ok_or("no request")?)?;
            Ok(if words == ["await"] {
                text(body)
            } else {
                Some(body.len().to_string())
            })
        }
        ["abandon"] => {
            UPLOAD.take();
            ANSWERS.take();
            Ok(None)
        }
        ["bodiless", method, authority, path] => {
            let request = OutgoingRequest::new(Fields::new());
            (request.set_method(&Method::Other(method.to_owned())))
                .and(request.set_scheme(Some(&Scheme::Http)))
                .and(request.set_authority(Some(authority)))
                .and(request.set_path_with_query(Some(path)))
                .map_err(describe)?;
            let answer = outgoing_handler::handle(request, None).map_err(describe)?;
            Ok(text(await_answer(&answer)?.1))
        }
        ["with", name, value, method, url] => {
            let headers =
                Fields::from_list(&[(name.to_owned(), value.into())]).map_err(describe)?;
            Ok(text(fetch(method, url, headers, b"")?.1))
        }
        [method, url, ref body @ ..] => Ok(text(
            fetch(method, url, Fields::new(), body.concat().as_bytes())?.1,
        )),
        _ => unknown(words),
    }
}

pub fn start(method: &str, url: &str, headers: Fields) -> Outcome {
    let (body, answer) = start_request(method, url, headers)?;
    UPLOAD.set(Some(body));
    ANSWERS.with_borrow_mut(|answers| answers.push(answer));
    Ok(None)
}
