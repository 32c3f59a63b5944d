//! Finding the tags of a labelled page that can lead somewhere.
//!
//! A hostile page is written so that a parser and the browser disagree on what is a tag. So this
//! does not parse. It checks whatever could be such a tag, wherever it stands.

use super::rules::{Element, Judge};
use super::tag::{Tag, ends_name};
use crate::monitor::Loss;

const MAX_TAG_BYTES: usize = 8 << 20;
/// A longer tag is read again only when it has doubled, so that reading it takes linear time.
const SHORT_TAG_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Scanner {
    /// What cannot be judged until more has come.
    pending: Vec<u8>,
    /// How much was pending when that last proved too little.
    tried: usize,
    has_begun: bool,
    has_math: bool,
}

impl Scanner {
    /// None if a tag is too long.
    pub(super) fn scan(
        &mut self,
        chunk: &[u8],
        is_last: bool,
        judge: &mut impl Judge,
    ) -> Option<Vec<u8>> {
        let mut output = Vec::with_capacity(chunk.len() + 64);
        // A byte-order mark of UTF-16 that came too late to be seen would override the header.
        if let Some(first) = chunk.first()
            && !std::mem::replace(&mut self.has_begun, true)
            && *first >= 0xFE
        {
            output.push(b' ');
        }
        let mut input = std::mem::take(&mut self.pending);
        if !input.is_empty() {
            input.extend_from_slice(chunk);
        }
        if self.tried > SHORT_TAG_BYTES && input.len() < 2 * self.tried && !is_last {
            self.pending = input;
            return Some(output);
        }
        let text = if input.is_empty() { chunk } else { &input };
        let rest = self.pass(text, is_last, judge, &mut output);
        if rest.len() > MAX_TAG_BYTES || (is_last && !rest.is_empty()) {
            // A browser, too, drops a tag that never ends.
            judge.report(Loss::Markup, b"");
            return (rest.len() <= MAX_TAG_BYTES).then_some(output);
        }
        (self.pending, self.tried) = (rest.to_vec(), rest.len());
        Some(output)
    }

    /// Returns the end of `text` that it could not judge.
    fn pass<'a>(
        &mut self,
        mut text: &'a [u8],
        is_last: bool,
        judge: &mut impl Judge,
        output: &mut Vec<u8>,
    ) -> &'a [u8] {
        loop {
            let Some(at) = memchr::memchr(b'<', text) else {
                return self.write_text(text, is_last, output);
            };
            let before;
            (before, text) = text.split_at(at);
            self.write_text(before, true, output);
            let used = self.write_tag(text, is_last, judge, output);
            match used.and_then(|used| text.get(used..)) {
                Some(after) => text = after,
                None => return text,
            }
        }
    }

    /// `text` starts with `<`. Returns how much of it was used, or None if it takes more.
    fn write_tag(
        &mut self,
        text: &[u8],
        is_last: bool,
        judge: &mut impl Judge,
        output: &mut Vec<u8>,
    ) -> Option<usize> {
        let (mut name, mut length) = ([0; Element::LONGEST_NAME + 1], 0);
        let letters = text
            .iter()
            .skip(1)
            .take_while(|byte| byte.is_ascii_alphabetic());
        for (lower, letter) in name.iter_mut().zip(letters) {
            *lower = letter.to_ascii_lowercase();
            length += 1;
        }
        let element = match text.get(1 + length) {
            Some(next) => Element::named(name.get(..length)?).filter(|_| ends_name(*next)),
            None if is_last => None,
            None => return None,
        };
        match element {
            Some(Element::Frame) => {
                judge.report(Loss::Frame, name.get(..length)?);
                output.extend_from_slice(b"<x-");
                return Some(1);
            }
            // A sandbox stops scripts with no report, so the host makes its own.
            Some(Element::Script) => judge.report(Loss::Script, b""),
            Some(Element::Math) => self.has_math = true,
            Some(element) => {
                let mut tag = Tag::read(text, length)?;
                element.check(&mut tag, self.has_math, judge);
                tag.write(output);
                return Some(tag.length());
            }
            None => {}
        }
        output.push(b'<');
        Some(1)
    }

    /// After `<math`, any element could be a link. With a character reference in it, `href` reads
    /// the same in text and in a value, and is no longer an attribute's name.
    ///
    /// Unless `is_whole`, it returns an end that may turn out to start that word.
    fn write_text<'a>(&self, mut text: &'a [u8], is_whole: bool, output: &mut Vec<u8>) -> &'a [u8] {
        while let Some(at) = (self.has_math.then(|| memchr::memchr2(b'h', b'H', text))).flatten() {
            let before;
            (before, text) = text.split_at(at);
            output.extend_from_slice(before);
            let is_start =
                (text.iter().zip(b"href")).all(|(own, letter)| own.eq_ignore_ascii_case(letter));
            let Some((first, after)) = text.split_first() else {
                break;
            };
            match is_start {
                true if text.len() >= 4 => output.extend(format!("&#{first};").as_bytes()),
                true if !is_whole => return text,
                _ => output.push(*first),
            }
            text = after;
        }
        output.extend_from_slice(text);
        &[]
    }
}

/// For a page that is sent as it is. It may miss one, which the browser stops all the same.
pub(super) fn has_script(chunk: &[u8]) -> bool {
    memchr::memmem::find(chunk, b"<script").is_some()
}
