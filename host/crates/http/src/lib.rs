//! Serves a host's routes over HTTP, and confines each reply in the browser. It reaches guests only
//! through `difc-runtime`, and leaves every decision about a flow to the monitor.
//!
//! Each module uses only those below it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `server`, `service` | Take requests from the host's own listeners, or from an embedding program |
//! | `handler`, `admitted` | Take one request through the modules below, to a guest or a static folder |
//! | `confined` | The shell and the frame in which a page's scripts run |
//! | `agents` | Takes an agent's request to its tools, by its own token |
//! | `release` | Holds a form from a higher page, asks its owner, and sends it on |
//! | `live`, `cors` | Server-sent events, and requests from other sites |
//! | `kept_forms` | Keeps a form that was sent after its login had ended, until its user is back |
//! | `virtual_connections` | Keeps apart the users that a proxy sends down one connection |
//! | `telemetry` | The access log and the metrics |
//! | `browser` | Keeps a labelled reply from making the browser send its data elsewhere |
//! | `own_pages` | The host's own pages under `/_difc/` |
//! | `identity` | Reads the login, and hides credentials from the guest |
//! | `static_files` | Serves a route's folder |
//! | `request`, `response` | What the host reads of a request, and the responses that it writes itself |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod admitted;
mod agents;
mod browser;
mod confined;
mod cors;
mod handler;
mod identity;
mod kept_forms;
mod live;
mod own_pages;
mod release;
mod request;
mod response;
mod server;
mod service;
mod static_files;
mod telemetry;
mod virtual_connections;

pub use identity::Login;
pub use response::Body;
pub use server::{Ports, Server};
pub use service::Service;
#[cfg(feature = "internals")]
pub use {
    browser::{cookies, pages},
    release::forms,
};
