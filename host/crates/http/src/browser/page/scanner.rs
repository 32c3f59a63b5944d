//! Finding the tags of a labelled page that can lead somewhere.
//!
//! A hostile page is written so that a parser and the browser disagree on what is a tag. So this
//! does not parse. It checks whatever could be such a tag, wherever it stands.

use std::time::{Duration, Instant};

use difc_audit::Loss;

use super::rules::{AddressChecker, Element};
use super::tag::{Tag, ends_name};

const MAX_TAG_BYTES: usize = 8 << 20;
/// A longer tag is read again only when it has doubled, so that reading it takes linear time.
const SHORT_TAG_BYTES: usize = 4 << 10;
/// A few bytes of links can take much longer to check, and much more room, than to write.
const STEP_TIME: Duration = Duration::from_millis(2);
const STEP_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Scanner {
    input: Vec<u8>,
    /// How much of `input` has been checked.
    done: usize,
    /// How many bytes were left when they last turned out to hold no whole tag.
    tried: usize,
    /// Whether the last step ended with input that it could have checked.
    pub(super) has_more: bool,
    has_begun: bool,
    has_math: bool,
}

impl Scanner {
    /// One step. While it `has_more`, the next must have an empty `chunk`. None if a tag is too long.
    pub(super) fn scan(
        &mut self,
        chunk: &[u8],
        is_last: bool,
        checker: &mut impl AddressChecker,
    ) -> Option<Vec<u8>> {
        let mut output = Vec::with_capacity(chunk.len() + 64);
        // A byte-order mark of UTF-16 that came too late to be seen would override the header.
        if let Some(first) = chunk.first()
            && !std::mem::replace(&mut self.has_begun, true)
            && *first >= 0xFE
        {
            output.push(b' ');
        }
        if !chunk.is_empty() {
            self.input.drain(..std::mem::take(&mut self.done));
            self.input.extend_from_slice(chunk);
        }
        let left = self.input.len() - self.done;
        if self.tried > SHORT_TAG_BYTES && left < 2 * self.tried && !is_last {
            return Some(output);
        }
        let input = std::mem::take(&mut self.input);
        let left = self
            .pass(input.get(self.done..)?, is_last, checker, &mut output)
            .len();
        (self.done, self.input) = (input.len() - left, input);
        self.tried = if self.has_more { 0 } else { left };
        if self.tried > MAX_TAG_BYTES || (is_last && self.tried > 0) {
            // A browser, too, drops a tag that never ends.
            checker.report(Loss::Markup, b"");
            return (left <= MAX_TAG_BYTES).then_some(output);
        }
        Some(output)
    }

    /// Returns the end of `text` that it could not check.
    fn pass<'a>(
        &mut self,
        mut text: &'a [u8],
        is_last: bool,
        checker: &mut impl AddressChecker,
        output: &mut Vec<u8>,
    ) -> &'a [u8] {
        let started = Instant::now();
        self.has_more = false;
        loop {
            let Some(at) = memchr::memchr(b'<', text) else {
                return self.write_text(text, is_last, output);
            };
            let before;
            (before, text) = text.split_at(at);
            self.write_text(before, true, output);
            let used = self.write_tag(text, is_last, checker, output);
            match used.and_then(|used| text.get(used..)) {
                Some(after) => text = after,
                None => return text,
            }
            // Only a tag that was checked uses more than its `<`.
            if used > Some(1) && (output.len() > STEP_BYTES || started.elapsed() > STEP_TIME) {
                self.has_more = true;
                return text;
            }
        }
    }

    /// `text` starts with `<`. Returns how much of it was used, or None if it takes more.
    fn write_tag(
        &mut self,
        text: &[u8],
        is_last: bool,
        checker: &mut impl AddressChecker,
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
                checker.report(Loss::Frame, name.get(..length)?);
                output.extend_from_slice(b"<x-");
                return Some(1);
            }
            // A sandbox stops scripts with no report, so the host makes its own.
            Some(Element::Script) => checker.report(Loss::Script, b""),
            Some(Element::Math) => self.has_math = true,
            Some(element) => {
                let mut tag = Tag::read(text, length)?;
                element.check(&mut tag, self.has_math, checker);
                if tag.is_cut {
                    checker.report(Loss::Markup, b"");
                }
                tag.write(self.has_math, output);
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

/// Looks for a script in a page that is sent as it is. The browser stops any that this misses.
pub(super) fn has_script(chunk: &[u8]) -> bool {
    memchr::memmem::find(chunk, b"<script").is_some()
}
