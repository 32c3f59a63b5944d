//! What is stored under a user's tags, who can read it, where it may go, and what has been released.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Seek};

use bytes::Bytes;
use difc_data::{StoredData, Usage};
use difc_label::Tag;
use difc_owners::{Event, Owner, OwnerError};
use difc_policy::{FlowPath, Policy};
use difc_system::private_file;
use futures_util::stream;
use http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH};
use http::{HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::StreamBody;
use serde::Serialize;
use tokio::io::AsyncReadExt;

use super::forms::{BACK, button, name};
use super::{Answer, Me};
use crate::own_pages::layout::{escaped, list};
use crate::response::{self, Body};

const CHUNK_BYTES: usize = 64 << 10;
const AS_FILE: HeaderValue = HeaderValue::from_static("attachment; filename=\"my-data.jsonl\"");

#[derive(Serialize)]
struct Report {
    stored: Vec<Usage>,
    /// By tag. A document's own page lists its readers.
    readers: BTreeMap<String, BTreeSet<String>>,
    /// By tag or family.
    may_go_to: BTreeMap<String, BTreeSet<String>>,
    history: Vec<Event>,
    /// By the document's tag.
    names: BTreeMap<String, String>,
}

pub(super) async fn page(me: &Me<'_>) -> Answer {
    let report = me.at_length(Report::of).await?;
    Ok(me.page("What is stored", &report, |forms| {
        let exported = forms.form("export", &[], &button("", "Export all of it"));
        let events = report.history.iter().map(|Event { at, by, what, tags }| {
            let at = jiff::Timestamp::from_second(*at).unwrap_or_default().strftime("%F %R UTC");
            format!("{}: {} {} <small>{at}</small>", report.named(tags), name(by), escaped(what))
        });
        format!(
            "{}{exported}<h2>Who can read it</h2>\n{}<h2>Where the policy lets it go</h2>\n{}<h2>What has been released or shared</h2>\n{}{BACK}",
            report.table(),
            by_tag(&report.readers),
            by_tag(&report.may_go_to),
            if report.history.is_empty() { "<p>Nothing.</p>".to_owned() } else { list(events) },
        )
    }))
}

pub(super) async fn export(me: &Me<'_>) -> Answer {
    let write = |owner: &Owner| {
        let policy = owner.policy();
        let folder = policy
            .settings
            .store_file
            .parent()
            .unwrap_or(policy.folder());
        let mut file = private_file::create_folder(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .map_err(unavailable)?;
        (StoredData::owned_by(owner).and_then(|stored| stored.export(BufWriter::new(&file))))
            .map_err(unavailable)?;
        let bytes = file.stream_position().map_err(unavailable)?;
        file.rewind().map(|()| (file, bytes)).map_err(unavailable)
    };
    let (file, bytes) = me.at_length(write).await?;
    let next = async |mut file: tokio::fs::File| {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = file.read_buf(&mut chunk).await?;
        Ok::<_, std::io::Error>((count > 0).then(|| (Frame::data(Bytes::from(chunk)), file)))
    };
    let mut response = response::typed(StatusCode::OK, "application/jsonl", "");
    response.headers_mut().extend([
        (CONTENT_DISPOSITION, AS_FILE),
        (CONTENT_LENGTH, bytes.into()),
    ]);
    Ok(response.map(|_| Body::new(StreamBody::new(stream::try_unfold(file.into(), next)))))
}

impl Report {
    fn of(owner: &Owner) -> Result<Self, OwnerError> {
        let (policy, owned) = (owner.policy(), owner.owned());
        let general = |tag: &Tag| {
            policy
                .share_of(tag)
                .and(tag.family())
                .unwrap_or_else(|| tag.clone())
        };
        let tags: BTreeSet<_> = owned.iter().map(general).collect();
        let readers = |tag: &Tag| {
            let shared = policy
                .shares
                .iter()
                .filter(|share| *share.name == **tag.name());
            let shared = shared.map(|_| "those whom each document's page lists".to_owned());
            (
                tag.to_string(),
                shared.chain(policy.readers_of(tag)).collect(),
            )
        };
        let documents = owner.overview()?.documents.into_iter();
        Ok(Self {
            stored: StoredData::owned_by(owner)
                .and_then(|stored| stored.usage())
                .map_err(unavailable)?,
            readers: tags.iter().map(readers).collect(),
            may_go_to: exits(policy, &tags),
            history: owner.history()?,
            names: documents
                .map(|document| (document.tag, document.name))
                .collect(),
        })
    }

    fn table(&self) -> String {
        let row = |usage: &Usage| {
            let (tags, place) = (
                self.named(&usage.label.secrecy().to_string()),
                escaped(&usage.name),
            );
            let Usage {
                kind, items, bytes, ..
            } = usage;
            format!("<tr><td>{tags}<td>{kind} {place}<td>{items}<td>{bytes}\n")
        };
        match self.stored.iter().map(row).collect::<String>() {
            rows if rows.is_empty() => "<p>Nothing is stored under your tags.</p>\n".to_owned(),
            rows => format!("<table><tr><th>Whose<th>Where<th>Items<th>Bytes\n{rows}</table>\n"),
        }
    }

    /// `tags` with each document's name in the place of its tag.
    fn named(&self, tags: &str) -> String {
        let each = tags
            .split(',')
            .map(str::trim)
            .map(|tag| name(self.names.get(tag).map_or(tag, String::as_str)));
        each.collect::<Vec<_>>().join(" and ")
    }
}

/// The readers are listed apart, so this leaves out the flows to them.
fn exits(policy: &Policy, tags: &BTreeSet<Tag>) -> BTreeMap<String, BTreeSet<String>> {
    let flows = policy.flows().secrecy;
    let words = |path: &FlowPath| {
        let is_client = path.party == "login"
            || ["role.", "share."]
                .iter()
                .any(|kind| path.party.starts_with(kind));
        let peer = path
            .detail
            .split("accepts ")
            .next()
            .unwrap_or_default()
            .trim_end_matches("; ");
        let peer = if peer.is_empty() {
            String::new()
        } else {
            format!(" ({peer})")
        };
        match (path.needs_owner(), path.is_declassified) {
            (true, true) => Some("wherever a form goes that you agree to send".to_owned()),
            (false, true) => Some(format!(
                "{}{peer}, through code that the operator trusts",
                path.party
            )),
            _ if is_client => None,
            (true, false) => Some(format!("{}{peer}, if an owner agrees", path.party)),
            (false, false) => Some(format!("{}{peer}", path.party)),
        }
    };
    let of_tag = |tag: &Tag| {
        let names = [Some(tag.clone()), tag.family()].map(|own| own.map(|own| own.to_string()));
        let own = flows
            .iter()
            .filter(|flows| names.contains(&Some(flows.tag.clone())));
        (
            tag.to_string(),
            own.flat_map(|flows| &flows.exits)
                .filter_map(words)
                .collect(),
        )
    };
    tags.iter().map(of_tag).collect()
}

fn by_tag(all: &BTreeMap<String, BTreeSet<String>>) -> String {
    list(all.iter().map(|(tag, items)| {
        let items: Vec<_> = items.iter().map(|item| escaped(item)).collect();
        format!(
            "{}: {}",
            name(tag),
            if items.is_empty() {
                "nobody else".to_owned()
            } else {
                items.join("; ")
            }
        )
    }))
}

fn unavailable(cause: impl ToString) -> OwnerError {
    OwnerError::Unavailable(cause.to_string())
}
