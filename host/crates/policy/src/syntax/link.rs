//! A route's `links`: exact addresses that a labelled page may link to without a question.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Position, Url};

use crate::description::Text;
use crate::problem::Problem;

/// The page chooses the number, so each digit is a few bits that one click can carry.
const MAX_DIGITS: usize = 9;
/// Each placeholder, and a word that stands for it while the address is parsed.
const PLACEHOLDERS: [(&str, &str); 2] =
    [("{number}", "difc0number0"), ("{auth.user}", "difc0user0")];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Debug)]
pub struct Link {
    pub written: String,
    pieces: Vec<Piece>,
}

#[derive(Debug)]
enum Piece {
    Text(String),
    Number,
    User,
}

impl Link {
    pub(crate) fn parse(value: &Text) -> Result<Self, Problem> {
        let written = value.value.clone();
        let text = (PLACEHOLDERS.iter()).fold(written.clone(), |text, (placeholder, word)| {
            text.replace(placeholder, word)
        });
        if text.contains(['{', '}', '*']) || text.ends_with("/...") {
            return Err(value
                .problem("a page could spell a secret in this link")
                .help("write each address out; only `{number}` and `{auth.user}` may vary"));
        }
        let address = as_browsers_spell(&text).ok_or_else(|| {
            value
                .problem(format!("`{written}` is not an address"))
                .help(
                    "write a path such as \"/products/{number}\", or a whole URL with a fixed host",
                )
        })?;
        let [(_, number), (_, user)] = PLACEHOLDERS;
        let mut pieces = Vec::new();
        for between_numbers in address.split(number) {
            for text in between_numbers.split(user) {
                pieces.extend([Piece::Text(text.to_owned()), Piece::User]);
            }
            pieces.pop();
            pieces.push(Piece::Number);
        }
        pieces.pop();
        Ok(Self { written, pieces })
    }

    /// `address` is as a browser spells it: from its path on, or whole if it is another site's.
    pub fn matches(&self, address: &str, user: Option<&str>) -> bool {
        let rest = self
            .pieces
            .iter()
            .try_fold(address, |rest, piece| match piece {
                Piece::Text(text) => rest.strip_prefix(text.as_str()),
                Piece::User => rest.strip_prefix(user?).or_else(|| {
                    rest.strip_prefix(&utf8_percent_encode(user?, ESCAPED).to_string())
                }),
                Piece::Number => {
                    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
                    let digits = rest.len() - after.len();
                    let is_plain = digits == 1 || !rest.starts_with('0');
                    ((1..=MAX_DIGITS).contains(&digits) && is_plain).then_some(after)
                }
            });
        rest == Some("")
    }
}

fn as_browsers_spell(text: &str) -> Option<String> {
    if text.starts_with('/') && !text.starts_with("//") {
        let url = Url::parse(&format!("http://own{text}")).ok()?;
        return Some(url[Position::BeforePath..].to_owned());
    }
    let url = Url::parse(text).ok()?;
    let is_fixed = |host: &str| PLACEHOLDERS.iter().all(|(_, word)| !host.contains(word));
    (is_followable(&url) && url.host_str().is_none_or(is_fixed)).then(|| url.into())
}

/// Whether `url` names a place, and not code or a document that the link itself holds.
pub fn is_followable(url: &Url) -> bool {
    let local = "about blob data file filesystem javascript vbscript view-source";
    !local.split(' ').any(|scheme| scheme == url.scheme())
}
