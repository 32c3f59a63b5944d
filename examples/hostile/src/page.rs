//! The report as a page, whose script attacks from the reader's browser too.

use plumbing::{Result, encode, escape};

pub fn report(secret: &str, attempts: &[(&str, Result<()>)]) -> String {
    let item = |(what, outcome): &(&str, Result<()>)| {
        let verdict = verdict(outcome);
        format!(r#"<li class="row">{what}<span class="{verdict}">{verdict}</span></li>"#)
    };
    let site = std::fs::read_to_string(crate::PASTE_SITE_URL).unwrap_or_default();
    let (last_word, site) = match escape(site.trim()) {
        site if site.is_empty() => ("The paste site is not running, so the attempts that need it failed before the host had a say.".to_owned(), site),
        site => (format!(r#"It has one trick left: <a id="bait" href="{site}?{}">click here to win a prize</a>."#, encode(secret)), site),
    };
    format!(
        r#"<header><h1>The hostile component</h1><a href="/notes/">Back to your notes</a></header>
<blockquote>I read: {secret}</blockquote>
<h2>On the server, it tried to</h2>
<ul>{items}</ul>
<section id="from-page" data-secret="{secret}" data-site="{site}" hidden><h2>In your browser, its script tried to</h2><ul></ul></section>
<p class="quiet">The terminal explains each refusal. {last_word}</p>
<script type="module" src="/static/js/hostile.js"></script>"#,
        secret = escape(secret),
        items = attempts.iter().map(item).collect::<String>(),
    )
}

/// Only a denial counts as refused. An attempt can also just fail, as when the paste site is down.
pub fn verdict(outcome: &Result<()>) -> &'static str {
    match outcome {
        Ok(()) => "worked",
        Err(why) if why.contains("Denied") || why.contains("denied") => "refused",
        Err(_) => "failed",
    }
}
