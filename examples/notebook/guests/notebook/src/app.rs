//! The pages. A note's key is its notebook's path, and then the time at which it was written.

use std::collections::BTreeMap;

use plumbing::keyvalue::store::{self, Bucket};
use plumbing::{
    Reply, Result, all_keys, describe, escape, fetch, field, header, path_and_query, request_body,
};
use wasip2::clocks::wall_clock;
use wasip2::http::types::{Fields, IncomingRequest, Method};

/// `prefix` is where the app is served. `add_to_form` is given the page's notes, and returns more
/// HTML for each form that publishes one.
pub fn answer(
    request: &IncomingRequest,
    prefix: &str,
    add_to_form: fn(&[String]) -> String,
) -> Result<Reply> {
    let (path, bucket) = (
        path_and_query(request).0,
        store::open("default").map_err(describe)?,
    );
    let book = path
        .strip_prefix(prefix)
        .unwrap_or(&path)
        .trim_end_matches('/');
    let mut notice = String::new();
    if matches!(request.method(), Method::Post) {
        let form = request_body(request)?;
        notice = match (field(&form, "text"), field(&form, "translate")) {
            (Some(text), _) => match add(&bucket, book, &text) {
                Ok(()) => return Ok(Reply::Redirect(path)),
                Err(_) => "The note was not saved.".to_owned(),
            },
            (_, Some(text)) => match translate(&text) {
                Ok(()) => "The translator has it.".to_owned(),
                Err(_) => r#"It was not sent. <a href="/_difc/me/consent/translator">Allow translation</a>"#.to_owned(),
            },
            _ => return Reply::text(400, "the form has no text"),
        };
        notice = format!(r#"<p role="status">{notice}</p>"#);
    }
    let (title, content) = match book {
        "/all" => ("All that you may read", overview(&bucket, prefix)?),
        "" => (
            "The public board",
            list(&notes(&bucket, book)?, |_| String::new()),
        ),
        _ => (
            "A notebook",
            notebook(request, &path, &notes(&bucket, book)?, add_to_form),
        ),
    };
    let header = format!(
        r#"<header><h1>{title}</h1><nav><a href="/">Board</a> · <a href="{prefix}/mine">My notes</a> ·
<a href="/all">All notebooks</a> · <a href="/_difc/me">Sharing</a></nav></header>"#
    );
    Ok(Reply::Page(title.to_owned(), header + &notice + &content))
}

pub fn add(bucket: &Bucket, book: &str, text: &str) -> Result<()> {
    let now = wall_clock::now();
    let key = format!("{book}#{}.{:09}", now.seconds, now.nanoseconds);
    bucket.set(&key, text.as_bytes()).map_err(describe)
}

pub fn translate(text: &str) -> Result<()> {
    let url = std::env::var("TRANSLATOR").map_err(describe)?;
    fetch("POST", &url, Fields::new(), text.as_bytes()).map(drop)
}

fn notes(bucket: &Bucket, book: &str) -> Result<Vec<String>> {
    let keys = all_keys(bucket)?.into_iter();
    let keys = keys.filter(|key| key.split('#').next() == Some(book));
    keys.map(|key| text_at(bucket, &key)).collect()
}

fn text_at(bucket: &Bucket, key: &str) -> Result<String> {
    let bytes = bucket.get(key).map_err(describe)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn notebook(
    request: &IncomingRequest,
    path: &str,
    notes: &[String],
    add_to_form: fn(&[String]) -> String,
) -> String {
    let (path, more) = (escape(path), add_to_form(notes));
    let buttons = |note: &str| {
        let note = escape(note);
        format!(
            r#"<div class="row"><form method="post" action="/"><input type="hidden" name="text" value="{note}">{more}<button class="quiet publish">Publish</button></form>
<form method="post" action="{path}"><input type="hidden" name="translate" value="{note}"><button class="quiet translate">Translate</button></form></div>"#
        )
    };
    let new = match header(request, "difc-access") {
        Some(_) => {
            r#"<p class="quiet">You can read this notebook, and not change it.</p>"#.to_owned()
        }
        None => format!(
            r#"<form id="new" method="post" action="{path}"><textarea name="text" aria-label="A new note" required></textarea><button>Add</button></form>"#
        ),
    };
    new + &list(notes, buttons)
}

fn overview(bucket: &Bucket, prefix: &str) -> Result<String> {
    let mut books = BTreeMap::<_, Vec<_>>::new();
    for key in all_keys(bucket)? {
        let book = key.split('#').next().unwrap_or_default().to_owned();
        books.entry(book).or_default().push(text_at(bucket, &key)?);
    }
    books.remove("");
    let section = |(book, notes): (String, Vec<String>)| {
        let book = escape(&book);
        format!(
            r#"<h2><a href="{prefix}{book}">{book}</a></h2>{}"#,
            list(&notes, |_| String::new())
        )
    };
    Ok(books.into_iter().map(section).collect())
}

fn list(notes: &[String], buttons: impl Fn(&str) -> String) -> String {
    let item = |note: &String| format!("<li><p>{}</p>{}</li>", escape(note), buttons(note));
    format!(
        r#"<ul class="notes">{}</ul>"#,
        notes.iter().map(item).collect::<String>()
    )
}
