//! Guests' cookies. In the browser, one label's could replace or push out another's, so the host
//! keeps them, per label (rule 12).

use std::collections::BTreeMap;
use std::sync::Arc;

use difc_label::TagSet;
use difc_monitor::{Permit, Read, Reply};

use crate::entries::View;
use crate::expiry::{self, COOKIES};
use crate::transaction::{Transaction, WriteLock};
use crate::visibility::{Ranked, latest_unshadowed};
use crate::{Partition, Result, Store, StoreError, admin_requests, changes};

const MAX_PER_BROWSER: usize = 64;
/// One of these comes before each stored value.
const HTTP_ONLY: u8 = b'=';
const FOR_SCRIPTS: u8 = b'+';

pub struct Cookie {
    pub name: String,
    pub path: String,
    /// None once the cookie has been deleted.
    pub value: Option<String>,
    /// In seconds since 1970. A deletion ignores it.
    pub until: i64,
    /// Whether a confined page's scripts may read it.
    pub is_for_scripts: bool,
}

/// One label's entry for a cookie.
struct Stored<'a> {
    secrecy: &'a TagSet,
    sequence: i64,
    /// None for a deletion.
    value: Option<Vec<u8>>,
}

impl Store {
    pub async fn cookies(
        self: &Arc<Self>,
        permit: Permit<Read>,
        cookie_id: String,
    ) -> Result<Vec<Cookie>> {
        self.read(move |tx| {
            let view = View::new(tx, COOKIES, &permit)?;
            let cookie = |(key, visible): (Vec<u8>, _)| {
                let key = String::from_utf8_lossy(&key);
                let (name, path) = key.strip_prefix(&cookie_id)?.split_once(';')?;
                let marked = current(visible)?;
                let (mark, value) = marked.split_first()?;
                Some(Cookie {
                    is_for_scripts: *mark == FOR_SCRIPTS,
                    name: name.to_owned(),
                    path: path.to_owned(),
                    value: Some(String::from_utf8_lossy(value).into_owned()),
                    until: 0,
                })
            };
            let jar = jar(tx, &view, cookie_id.as_bytes())?;
            Ok(jar.into_iter().filter_map(cookie).collect())
        })
        .await
    }

    /// Stores the cookies at the reply's label.
    pub async fn set_cookies(
        self: &Arc<Self>,
        reply: &Permit<Reply>,
        cookie_id: String,
        cookies: Vec<Cookie>,
        quota: u64,
    ) -> Result<()> {
        let (label, since) = (reply.label().clone(), reply.since());
        self.write(WriteLock::of(COOKIES, &label), move |tx| {
            admin_requests::require_unerased(tx, since, &label)?;
            let mut partition = Partition::find_or_make(tx, COOKIES, &label)?;
            let before = partition.bytes;
            let change = |cookie: Cookie| {
                let mark = char::from(if cookie.is_for_scripts {
                    FOR_SCRIPTS
                } else {
                    HTTP_ONLY
                });
                let stored =
                    |value| expiry::with_expiry(cookie.until, format!("{mark}{value}").as_bytes());
                let key = format!("{cookie_id}{};{}", cookie.name, cookie.path);
                (key, cookie.value.map(stored))
            };
            let changes: Vec<_> = cookies.into_iter().map(change).collect();
            // The permit's own view is the receiver's, which lacks what the reply declassifies.
            changes::apply(tx, &mut partition, &changes, || {
                View::at(tx, COOKIES, &label)
            })?;
            match partition.bytes > before && partition.bytes.unsigned_abs() > quota {
                true => Err(StoreError::Refused(format!(
                    "this label may keep {quota} bytes of cookies (`limits.storage`)"
                ))),
                false => partition.save(tx),
            }
        })
        .await
    }
}

impl Ranked for Stored<'_> {
    fn secrecy(&self) -> &TagSet {
        self.secrecy
    }

    fn sequence(&self) -> i64 {
        self.sequence
    }
}

/// The visible entries of one browser's first cookies. Deleted and expired ones take no place.
fn jar<'a>(
    tx: &dyn Transaction,
    view: &'a View<'_>,
    id: &[u8],
) -> Result<BTreeMap<Vec<u8>, Vec<Stored<'a>>>> {
    let mut jar = BTreeMap::<_, Vec<_>>::new();
    let (end, unexpired) = (
        [id, &[0xff]].concat(),
        expiry::with_expiry(expiry::now() + 1, &[]),
    );
    for partition in view.partitions() {
        let select = "SELECT key, sequence, value FROM entries
            WHERE share = ?1 AND key >= ?2 AND key < ?3 AND value >= ?4 ORDER BY key LIMIT ?5";
        let most = MAX_PER_BROWSER as i64;
        let rows: Vec<(Vec<u8>, _, Vec<u8>)> =
            tx.all(select, &[&partition.id, &id, &end, &unexpired, &most])?;
        for (key, sequence, stored) in rows {
            // An older archive holds a deletion as an expiry time alone.
            let value = expiry::unless_expired(&stored).filter(|marked| !marked.is_empty());
            jar.entry(key).or_default().push(Stored {
                secrecy: partition.label.secrecy(),
                sequence,
                value: value.map(<[u8]>::to_vec),
            });
            if jar.len() > MAX_PER_BROWSER {
                jar.pop_last();
            }
        }
    }
    // A label's deletion matters only beside another label's value.
    if jar.is_empty() || view.partitions().len() == 1 {
        return Ok(jar);
    }
    for partition in view.partitions() {
        let select = "SELECT key, sequence FROM entries WHERE share = ?1 AND key >= ?2 AND key < ?3 AND value IS NULL";
        for (key, sequence) in tx.all::<(Vec<u8>, _)>(select, &[&partition.id, &id, &end])? {
            if let Some(visible) = jar.get_mut(&key) {
                visible.push(Stored {
                    secrecy: partition.label.secrecy(),
                    sequence,
                    value: None,
                });
            }
        }
    }
    Ok(jar)
}

/// As in a browser, a deletion removes only the values that were set before it. So it needs no
/// expiry, and dropping it when it hides nothing changes nothing.
fn current(visible: Vec<Stored<'_>>) -> Option<Vec<u8>> {
    let (mut values, deletions): (Vec<_>, Vec<_>) =
        visible.into_iter().partition(|entry| entry.value.is_some());
    values.retain(|value| {
        let removes = |deletion: &Stored<'_>| {
            deletion.sequence > value.sequence && value.secrecy.is_subset(deletion.secrecy)
        };
        !deletions.iter().any(removes)
    });
    latest_unshadowed(values)?.value
}
