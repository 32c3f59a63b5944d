//! A fuzz target for the scanner.

use difc_audit::Loss;

use super::rules::{AddressChecker, Element, Use};
use super::scanner::Scanner;
use super::tag::{Tag, ends_name};

const CHECKED: &str = "/checked";

struct ReplaceAll;

impl AddressChecker for ReplaceAll {
    fn replace(&mut self, _: Use, _: &[u8]) -> Option<String> {
        Some(CHECKED.to_owned())
    }

    fn report(&mut self, _: Loss, _: &[u8]) {}
}

/// However a page is cut into chunks, it comes out the same. Whichever `<` a browser then takes for
/// the start of a tag, that is no frame, and no link or form that was not checked.
pub fn pages(input: &[u8]) -> bool {
    let in_chunks = |size: usize| {
        let (mut scanner, mut output) = (Scanner::default(), Vec::new());
        let chunks = input.chunks(size).map(|chunk| (chunk, false));
        for (mut chunk, is_last) in chunks.chain([(&[][..], true)]) {
            loop {
                output.extend(
                    scanner
                        .scan(chunk, is_last, &mut ReplaceAll)
                        .unwrap_or_default(),
                );
                chunk = &[];
                if !scanner.has_more {
                    break;
                }
            }
        }
        output
    };
    let whole = in_chunks(usize::MAX);
    assert_eq!(whole, in_chunks(1 + input.len() % 7));
    let lower = whole.to_ascii_lowercase();
    for text in memchr::memchr_iter(b'<', &lower).filter_map(|at| lower.get(at..)) {
        let Some(end) = text.iter().position(|byte| ends_name(*byte)) else {
            continue;
        };
        let names: &[&str] = match text.get(1..end).and_then(Element::named) {
            Some(Element::Anchor) => &["href", "xlink:href"],
            Some(Element::Control) => &["action", "formaction"],
            element => {
                assert!(element != Some(Element::Frame));
                continue;
            }
        };
        if let Some(tag) = Tag::read(text, end - 1) {
            let mut values = names.iter().flat_map(|name| tag.values(name));
            assert!(values.all(|value| value == CHECKED.as_bytes()));
        }
    }
    whole != input
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(difc_label::testing::seeded())]

        #[test]
        fn no_link_or_frame_survives_however_the_page_is_cut(page in "(<a|<A/|<form |<math>|<iframe|<ar|ea| href=|hr|ef|action=|x|[<>\"' =/]|<!--){0,24}>") {
            super::pages(page.as_bytes());
        }
    }
}
