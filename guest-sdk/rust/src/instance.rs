//! This instance's own label.

use crate::{Error, Label, Result, Tag, wit};

/// Something that an instance could try.
///
/// ```no_run
/// # use difc_guest::*;
/// let may_write = check(Action::Write(&Label::public())).is_ok();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    /// Read an object with this label, rising if need be.
    Read(&'a Label),
    /// Write to a file or a cell with this label, rising if need be.
    Write(&'a Label),
    /// Send to a mailbox with this label.
    Send(&'a Label),
    /// Change its own label to this one.
    Become(&'a Label),
    /// Call this domain.
    Call(&'a str),
    /// Send a GET request to this URL.
    Request(&'a str),
    /// Have its output shown on the terminal.
    Print,
    /// Answer its client or its caller.
    Reply,
}

/// Adds secrecy tags to this instance's label, within its ceiling.
///
/// ```no_run
/// # use difc_guest::*;
/// raise([Tag::new("payroll")?])?;
/// # Ok::<(), Error>(())
/// ```
pub fn raise(tags: impl IntoIterator<Item = Tag>) -> Result<()> {
    Ok(wit::labels::raise(&texts(tags))?)
}

/// Drops secrecy tags from this instance's label. All that it knows then counts as free of them.
///
/// ```no_run
/// # use difc_guest::*;
/// declassify([Tag::new("payroll")?])?;
/// # Ok::<(), Error>(())
/// ```
pub fn declassify(tags: impl IntoIterator<Item = Tag>) -> Result<()> {
    Ok(wit::labels::declassify(&texts(tags))?)
}

/// Adds integrity tags to this instance's label. All that it knows then counts as vouched for.
///
/// ```no_run
/// # use difc_guest::*;
/// endorse([Tag::new("checked")?])?;
/// # Ok::<(), Error>(())
/// ```
pub fn endorse(tags: impl IntoIterator<Item = Tag>) -> Result<()> {
    Ok(wit::labels::endorse(&texts(tags))?)
}

/// Drops integrity tags from this instance's label.
///
/// ```no_run
/// # use difc_guest::*;
/// demote([Tag::new("checked")?])?;
/// # Ok::<(), Error>(())
/// ```
pub fn demote(tags: impl IntoIterator<Item = Tag>) -> Result<()> {
    Ok(wit::labels::demote(&texts(tags))?)
}

/// Gives the error that `action` would. Changes nothing, and is not audited.
///
/// ```no_run
/// # use difc_guest::*;
/// if check(Action::Print).is_ok() {
///     println!("the operator can read this");
/// }
/// # Ok::<(), Error>(())
/// ```
pub fn check(action: Action<'_>) -> Result<()> {
    use wit::labels::Action as Wit;
    Ok(wit::labels::check(&match action {
        Action::Read(label) => Wit::Read(label.to_host()),
        Action::Write(label) => Wit::Write(label.to_host()),
        Action::Send(label) => Wit::Send(label.to_host()),
        Action::Become(label) => Wit::Become(label.to_host()),
        Action::Call(domain) => Wit::Call(domain.to_owned()),
        Action::Request(url) => Wit::Request(url.to_owned()),
        Action::Print => Wit::Print,
        Action::Reply => Wit::Reply,
    })?)
}

/// Asks that later instances, and regions, start from this one's state when this activation ends.
///
/// ```no_run
/// # use difc_guest::*;
/// checkpoint()?;
/// # Ok::<(), Error>(())
/// ```
pub fn checkpoint() -> Result<()> {
    wit::checkpoint::request().map_err(|error| match error {
        wit::checkpoint::Error::LabelChanged => Error::Denied(crate::Denial {
            rule: 11,
            tags: Label::current().secrecy().cloned().collect(),
            message: "the instance has left its starting label".to_owned(),
        }),
        wit::checkpoint::Error::Unsupported => Error::Failed(
            "the host cannot capture this component, or it has drawn random numbers".to_owned(),
        ),
    })
}

fn texts(tags: impl IntoIterator<Item = Tag>) -> Vec<String> {
    tags.into_iter().map(|tag| tag.to_string()).collect()
}
