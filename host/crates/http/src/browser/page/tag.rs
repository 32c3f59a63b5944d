//! One start tag, read as HTML's tokenizer reads it.

use std::borrow::Cow;

const MAX_ATTRIBUTES: usize = 256;

pub(super) struct Tag<'a> {
    /// From its `<` to its `>`.
    written: &'a [u8],
    name: &'a [u8],
    /// A value is as it is written, with its character references.
    attributes: Vec<(&'a [u8], Cow<'a, [u8]>)>,
    is_self_closing: bool,
    is_changed: bool,
    /// Whether it had more attributes than are kept.
    pub(super) is_cut: bool,
}

impl<'a> Tag<'a> {
    /// `text` starts with `<` and a name of `name_length` bytes. None if the tag does not end in it.
    pub(super) fn read(text: &'a [u8], name_length: usize) -> Option<Self> {
        let (name, mut rest) = text.get(1..)?.split_at_checked(name_length)?;
        let (mut attributes, mut count) = (Vec::<(&[u8], _)>::new(), 0);
        // A browser takes the first of each name.
        let mut add = |name: &'a [u8], value: &'a [u8]| {
            count += 1;
            if count <= MAX_ATTRIBUTES
                && !attributes
                    .iter()
                    .any(|(own, _)| own.eq_ignore_ascii_case(name))
            {
                attributes.push((name, Cow::from(value)));
            }
        };
        loop {
            let gap;
            (gap, rest) = rest.split_at(until(rest, 0, |byte| {
                !byte.is_ascii_whitespace() && byte != b'/'
            })?);
            if let Some(after) = rest.strip_prefix(b">") {
                return Some(Self {
                    written: text.get(..text.len() - after.len())?,
                    name,
                    is_self_closing: gap.ends_with(b"/"),
                    is_changed: attributes.len() < count,
                    is_cut: count > MAX_ATTRIBUTES,
                    attributes,
                });
            }
            let name;
            (name, rest) = rest.split_at(until(rest, 1, |byte| ends_name(byte) || byte == b'=')?);
            let Some(start) = rest.trim_ascii_start().strip_prefix(b"=") else {
                add(name, &[]);
                continue;
            };
            let start = start.trim_ascii_start();
            let (from, to, next) = match *start.first()? {
                quote @ (b'"' | b'\'') => {
                    until(start, 1, |byte| byte == quote).map(|end| (1, end, end + 1))?
                }
                _ => until(start, 0, |byte| byte.is_ascii_whitespace() || byte == b'>')
                    .map(|end| (0, end, end))?,
            };
            add(name, start.get(from..to)?);
            rest = start.get(next..)?;
        }
    }

    pub(super) fn length(&self) -> usize {
        self.written.len()
    }

    pub(super) fn values<'b>(&'b self, name: &'b str) -> impl Iterator<Item = &'b [u8]> {
        let named =
            (self.attributes.iter()).filter(|(own, _)| own.eq_ignore_ascii_case(name.as_bytes()));
        named.map(|(_, value)| &**value)
    }

    /// Gives each attribute with one of `names` the value that `new` returns for it, if it does.
    pub(super) fn replace(&mut self, names: &[&str], mut new: impl FnMut(&[u8]) -> Option<String>) {
        for (name, value) in &mut self.attributes {
            if let Some(text) = is_among(name, names).then(|| new(value)).flatten() {
                *value = text.replace('&', "&amp;").into_bytes().into();
                self.is_changed = true;
            }
        }
    }

    pub(super) fn remove(&mut self, names: &[&str]) {
        let before = self.attributes.len();
        self.attributes.retain(|(name, _)| !is_among(name, names));
        self.is_changed |= self.attributes.len() < before;
    }

    pub(super) fn remove_all(&mut self) {
        self.attributes.clear();
        self.is_changed = true;
    }

    /// No other tag can start within what it writes, whatever the browser took the `<` for. If it
    /// `may_be_math`, no value can pass for the `href` of a tag around it either.
    pub(super) fn write(&self, may_be_math: bool, output: &mut Vec<u8>) {
        if !self.is_changed && !may_be_math && memchr::memrchr(b'<', self.written) == Some(0) {
            return output.extend_from_slice(self.written);
        }
        output.push(b'<');
        output.extend_from_slice(self.name);
        let is_plain = |name: &[u8]| !name.iter().any(|byte| b"<=\"'".contains(byte));
        for (name, value) in self.attributes.iter().filter(|(name, _)| is_plain(name)) {
            output.push(b' ');
            output.extend_from_slice(name);
            output.extend_from_slice(b"=\"");
            for (at, byte) in value.iter().enumerate() {
                match byte {
                    _ if may_be_math
                        && value
                            .get(at..at + 4)
                            .is_some_and(|word| is_among(word, &["href"])) =>
                    {
                        output.extend(format!("&#{byte};").as_bytes());
                    }
                    b'"' => output.extend_from_slice(b"&quot;"),
                    b'<' => output.extend_from_slice(b"&lt;"),
                    b'>' => output.extend_from_slice(b"&gt;"),
                    _ => output.push(*byte),
                }
            }
            output.push(b'"');
        }
        output.extend_from_slice(if self.is_self_closing { b"/>" } else { b">" });
    }
}

pub(super) fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'/' || byte == b'>'
}

pub(super) fn is_among(name: &[u8], names: &[&str]) -> bool {
    (names.iter()).any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

fn until(text: &[u8], from: usize, ends: impl Fn(u8) -> bool) -> Option<usize> {
    let at = text.get(from..)?.iter().position(|byte| ends(*byte))?;
    Some(from + at)
}
