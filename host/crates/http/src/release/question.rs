//! What an owner is shown of a form: whose data it may hold, who will read it, and all that it carries.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use difc_label::{Tag, TagSet};
use difc_owners::Owner;
use percent_encoding::percent_decode_str;

use super::form::{Field, Form, MAX_TEXT_BYTES};
use crate::own_pages::layout::{escaped, list, tag_with_meaning};
use crate::own_pages::visible::visible;

pub(super) const TITLE: &str = "Send this?";
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Blocks. The page held `held`, and the form would have `secrecy`.
pub(super) fn words(owner: &Owner, held: &TagSet, secrecy: &TagSet, form: &Form) -> String {
    let dropped = list(held.without(secrecy).iter().map(|tag| describe(owner, tag)));
    let of_tag = |tag| {
        let readers = escaped(&owner.readers_of(tag).join(", "));
        format!("{}<br>Read by {readers}", describe(owner, tag))
    };
    let readers = match secrecy.len() {
        0 => "<p><b>Anyone.</b> It will be public.</p>".to_owned(),
        1 => list(secrecy.iter().map(of_tag)),
        _ => format!(
            "<p>Those who may read all of these:</p>{}",
            list(secrecy.iter().map(of_tag))
        ),
    };
    let decoded = percent_decode_str(&form.path).decode_utf8_lossy();
    let decoded =
        (decoded != form.path).then(|| format!("<p class=\"address\">{}</p>", visible(&decoded)));
    let kind = (!form.kind.is_empty()).then(|| {
        format!(
            "<p><small>It is sent as {}.</small></p>",
            escaped(&form.kind)
        )
    });
    let mut room = MAX_TEXT_BYTES;
    let query = form.query.iter().map(|field| (field, "In the address: "));
    let fields = query.chain(form.fields.iter().map(|field| (field, "")));
    let fields: String = fields
        .map(|(field, place)| show(field, place, &mut room))
        .collect();
    format!(
        r#"<p>The page that you were on wrote this form, and could have put in it any of:</p>
{dropped}
<h2>Who will be able to read it</h2>
{readers}
<h2>All that it carries</h2>
<p class="address">{} {}</p>{}
<dl class="whole">{fields}</dl>
{}
<p>Agree only if you recognise all of it. It cannot be taken back.</p>"#,
        escaped(form.method.as_str()),
        visible(&form.path),
        decoded.unwrap_or_default(),
        kind.unwrap_or_default(),
    )
}

fn describe(owner: &Owner, tag: &Tag) -> String {
    match owner
        .policy()
        .share_of(tag)
        .and_then(|_| owner.access(tag).ok())
    {
        Some(access) => format!(
            "<b><bdi>{}</bdi></b>, a document",
            visible(&access.document.name)
        ),
        None => tag_with_meaning(owner.policy(), tag),
    }
}

/// `room` is how much more of the files' text the page has room for.
fn show(Field { name, value, file }: &Field, place: &str, room: &mut usize) -> String {
    let name = if name.is_empty() {
        "(no name)".to_owned()
    } else {
        visible(name)
    };
    let title = match file {
        Some((own, kind)) => format!(
            "{name}: the file <bdi>{}</bdi>, {}, {} bytes",
            visible(own),
            escaped(kind),
            value.len()
        ),
        None => name,
    };
    let text = std::str::from_utf8(value)
        .ok()
        .filter(|text| file.is_none() || text.len() <= *room);
    *room -= text.filter(|_| file.is_some()).map_or(0, str::len);
    let picture = file
        .as_ref()
        .filter(|(_, kind)| PICTURES.contains(&kind.as_str()));
    let picture = picture.map(|(_, kind)| {
        format!(
            r#"<img alt="" src="data:{kind};base64,{}">"#,
            BASE64_STANDARD.encode(value)
        )
    });
    let content = text.map_or_else(
        || {
            format!(
                "<mark>These {} bytes cannot be shown as text, and could hide anything.</mark>{}",
                value.len(),
                picture.unwrap_or_default()
            )
        },
        visible,
    );
    format!("<dt>{place}<bdi>{title}</bdi></dt><dd dir=\"auto\">{content}</dd>\n")
}
