//! The same notes for a browser: one page and its forms, which `notes.js` makes quicker.

use std::hash::{DefaultHasher, Hash, Hasher};

use plumbing::keyvalue::atomics;
use plumbing::keyvalue::store::{self, Bucket};
use plumbing::{
    Result, describe, escape, field, header, request_body, respond, respond_with, respond_with_page,
};
use wasip2::http::types::{IncomingRequest, Method, ResponseOutparam};
use wasip2::random::random::get_random_u64;

pub fn answer(request: &IncomingRequest, out: ResponseOutparam) {
    let page = store::open("default")
        .map_err(describe)
        .and_then(|bucket| match request.method() {
            Method::Post => submit(&bucket, &request_body(request)?).map(|()| None),
            _ => show(&bucket, &header(request, "difc-user").unwrap_or_default()).map(Some),
        });
    let _ = match page {
        Ok(Some(page)) => respond_with_page(out, "Notes", &page),
        Ok(None) => respond_with(out, 303, ("location", "/notes/"), ""),
        Err(error) => respond(out, 500, &error),
    };
}

fn submit(bucket: &Bucket, form: &[u8]) -> Result<()> {
    if let Some(number) = field(form, "delete").and_then(|number| number.parse().ok()) {
        return bucket.delete(&crate::key(number)).map_err(describe);
    }
    // Each page has a random field, so the same form twice is a double click.
    let mut digest = DefaultHasher::new();
    form.hash(&mut digest);
    if atomics::increment(bucket, &format!("sent/{:x}", digest.finish()), 1).map_err(describe)? > 1
    {
        return Ok(());
    }
    let note = field(form, "note")
        .unwrap_or_default()
        .replace("\r\n", "\n");
    crate::add(bucket, note.as_bytes()).map(drop)
}

/// `name` is only for the greeting.
fn show(bucket: &Bucket, name: &str) -> Result<String> {
    let item = |(number, note): &(String, String)| {
        format!(
            r#"<li id="note-{number}"><p>{}</p><button class="quiet" name="delete" value="{number}" aria-label="Delete note {number}">Delete</button></li>"#,
            escape(note)
        )
    };
    let items: String = crate::all_notes(bucket)?.iter().rev().map(item).collect();
    let empty = if items.is_empty() { "" } else { " hidden" };
    Ok(format!(
        r#"<header><h1>Notes</h1><span class="quiet">{} · <a href="/_difc/logout">Log out</a></span></header>
<form id="new" method="post"><input type="hidden" name="page" value="{:x}">
<textarea name="note" rows="2" aria-label="A new note" placeholder="Something that only you should read" required></textarea>
<button id="add">Add</button></form>
<input id="search" type="search" aria-label="Search your notes" placeholder="Search" hidden>
<form id="list" method="post"><ul class="notes">{items}</ul><p id="empty" class="quiet"{empty}>No notes yet.</p></form>
<p id="status" class="quiet" role="status"></p>
<footer class="row"><span class="quiet">Another component shares this bucket, and wants your notes.</span>
<a class="button danger" href="/hostile">Run it</a></footer>
<script type="module" src="/static/js/notes.js"></script>"#,
        escape(name),
        get_random_u64(),
    ))
}
