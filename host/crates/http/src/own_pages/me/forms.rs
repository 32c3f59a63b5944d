//! The parts that these pages share.

use difc_policy::{OWNERS_PAGE, Right};

use crate::own_pages::layout::escaped;

pub(super) const BACK: &str = r#"<nav><a href="/_difc/me">Back to your data</a></nav>"#;

pub(super) struct Forms<'a> {
    pub(super) token: &'a str,
    /// A page that one user has left open must not act for the next.
    pub(super) user: &'a str,
}

impl Forms<'_> {
    /// `controls` is HTML, and ends with a [`button`].
    pub(super) fn form(&self, act: &str, given: &[(&str, &str)], controls: &str) -> String {
        let own = [("token", self.token), ("as", self.user), ("act", act)];
        let hidden = |(name, value): &(&str, &str)| {
            format!(
                r#"<input type="hidden" name="{name}" value="{}">"#,
                escaped(value)
            )
        };
        let hidden: String = own.iter().chain(given).map(hidden).collect();
        format!(
            "<form method=\"post\" action=\"{OWNERS_PAGE}\" data-act=\"{act}\">{hidden}\n{controls}</form>\n"
        )
    }
}

/// A guest's page can lead here, so no button takes the second half of a double click.
pub(super) fn button(class: &str, text: &str) -> String {
    format!(r#"<button class="late once {class}">{text}</button>"#)
}

/// `attributes` is HTML.
pub(super) fn input(title: &str, name: &str, attributes: &str) -> String {
    format!("<label>{title}<input name=\"{name}\" {attributes}></label>\n")
}

pub(super) fn choice_of_right() -> String {
    let option = |right: Right| {
        format!(
            r#"<option value="{}">{}</option>"#,
            right.name(),
            may(right)
        )
    };
    format!(
        r#"<label>They may<select name="right">{}</select></label>"#,
        Right::ALL.map(option).concat()
    )
}

pub(super) fn may(right: Right) -> &'static str {
    match right {
        Right::Reader => "read",
        Right::Writer => "read and change",
        Right::Owner => "read, change, share and delete",
    }
}

/// Each row is HTML, and starts with the element that takes the spare room.
pub(super) fn rows(rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.map(|row| format!("<li>{row}</li>\n")).collect();
    format!("<ul class=\"rows\">\n{rows}</ul>\n")
}

/// A name that a user chose.
pub(super) fn name(text: &str) -> String {
    format!("<b><bdi>{}</bdi></b>", escaped(text))
}
