//! A route's static folder. It comes with an app, so it is as untrusted as the app's guest.

use std::path::{Path, PathBuf};

use difc_monitor::{Permit, Reply};
use http::header::{LOCATION, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use tower_http::services::ServeDir;

use crate::response::{self, Response};

/// `head` has the path below the route's prefix. With `has_one_page`, the folder's `index.html`
/// stands in for a file that is missing.
pub(crate) async fn serve(
    permit: &Permit<Reply>,
    folder: &Path,
    mut head: Parts,
    has_one_page: bool,
) -> Result<Response, StatusCode> {
    let (root, path) = (folder.to_owned(), head.uri.path().to_owned());
    // Relative, so that it is right whatever prefix was stripped, and never names another site.
    let name = path.rsplit('/').next().unwrap_or_default();
    let as_folder = match head.uri.query() {
        Some(query) => format!("./{name}/?{query}"),
        None => format!("./{name}/"),
    };
    let look = move || (has_file(&root, &path), has_one_page && has_file(&root, "/"));
    match tokio::task::spawn_blocking(look).await.unwrap_or_default() {
        (true, _) => {}
        (false, true) => head.uri = Uri::from_static("/"),
        (false, false) => return Err(StatusCode::NOT_FOUND),
    }
    let found = ServeDir::new(folder)
        .try_call(Request::from_parts(head, ()))
        .await;
    let mut found = match found {
        Ok(found) if found.status() != StatusCode::NOT_FOUND => found,
        _ => return Err(StatusCode::NOT_FOUND),
    };
    let headers = found.headers_mut();
    if let (Some(location), Ok(as_folder)) = (headers.get_mut(LOCATION), as_folder.try_into()) {
        *location = as_folder;
    }
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response::allowed(permit, found))
}

/// Whether `path` leads to a plain file that lies within `folder`, whatever links are on the way.
/// `folder` has no link in it. Blocks.
fn has_file(folder: &Path, path: &str) -> bool {
    let real = file_at(folder, path).and_then(|file| file.canonicalize().ok());
    real.is_some_and(|real| real.starts_with(folder) && real.is_file())
}

/// With links, a folder could give one file endless addresses, and so let one carry any text. Blocks.
pub(crate) fn has_file_without_links(folder: &Path, path: &str) -> bool {
    file_at(folder, path)
        .is_some_and(|file| file.is_file() && file.canonicalize().is_ok_and(|real| real == file))
}

fn file_at(folder: &Path, path: &str) -> Option<PathBuf> {
    let mut file = PathBuf::from(folder);
    for segment in path.split('/') {
        match percent_decode_str(segment).decode_utf8() {
            // To the router that is one segment, so it could slip past a route for the folder inside it.
            Ok(name) if !name.contains('/') => file.extend((!name.is_empty()).then_some(&*name)),
            _ => return None,
        }
    }
    if file.is_dir() {
        file.push("index.html");
    }
    Some(file)
}
