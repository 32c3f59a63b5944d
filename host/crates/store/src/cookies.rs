//! Guests' cookies. In the browser, one label's could replace or push out another's, so the host
//! keeps them, per label (rule 12).

use std::sync::Arc;

use difc_monitor::{Permit, Read, Reply};

use crate::entries::View;
use crate::expiry::{self, COOKIES};
use crate::transaction::WriteLock;
use crate::{Partition, Result, Store, StoreError, admin_requests};

const MAX_PER_BROWSER: usize = 64;

pub struct Cookie {
    pub name: String,
    pub path: String,
    /// None once the cookie has been deleted.
    pub value: Option<String>,
    /// In seconds since 1970.
    pub until: i64,
}

impl Store {
    pub async fn cookies(
        self: &Arc<Self>,
        permit: Permit<Read>,
        cookie_id: String,
    ) -> Result<Vec<Cookie>> {
        self.read(move |tx| {
            let (view, mut cookies) = (View::new(tx, COOKIES, &permit)?, Vec::new());
            for (key, entry) in view.scan(Some(&cookie_id), MAX_PER_BROWSER)? {
                let Some((name, path)) = key
                    .strip_prefix(&cookie_id)
                    .and_then(|rest| rest.split_once(';'))
                else {
                    break;
                };
                let stored = view.value(&key, Some(&entry))?.unwrap_or_default();
                let value =
                    expiry::unless_expired(&stored).and_then(|value| value.strip_prefix(b"="));
                let value = value.map(|value| String::from_utf8_lossy(value).into_owned());
                cookies.push(Cookie {
                    name: name.to_owned(),
                    path: path.to_owned(),
                    value,
                    until: 0,
                });
            }
            Ok(cookies)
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
            for cookie in cookies {
                let key = format!("{cookie_id}{};{}", cookie.name, cookie.path);
                let value = cookie.value.map(|value| format!("={value}"));
                let value = expiry::with_expiry(cookie.until, value.unwrap_or_default().as_bytes());
                partition.put(tx, key.as_bytes(), Some(&value))?;
            }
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
