//! What sockets and HTTP refuse to build. Each refusal follows its twin, which builds.
//!
//! A connection takes the monitor's permit, and goes to the address in it.
//!
//! ```
//! # use {difc_monitor::*, difc_resources::sockets::*, std::net::SocketAddr};
//! fn open(context: &mut SocketContext<'_>, to: SocketAddr) -> Result<Connection, SocketError> {
//!     let permit = context.tracker.connect(to, context)?;
//!     Connection::open(context, permit)
//! }
//! ```
//!
//! An address is not a permit.
//!
//! ```compile_fail,E0308
//! # use {difc_monitor::*, difc_resources::sockets::*, std::net::SocketAddr};
//! fn open(context: &mut SocketContext<'_>, to: SocketAddr) -> Result<Connection, SocketError> {
//!     Connection::open(context, to)
//! }
//! ```
//!
//! A permit for a lookup opens no connection.
//!
//! ```compile_fail,E0308
//! # use {difc_monitor::*, difc_resources::sockets::*};
//! fn open(context: &mut SocketContext<'_>, name: &str) -> Result<Connection, SocketError> {
//!     let permit = context.tracker.look_up(name)?;
//!     Connection::open(context, permit)
//! }
//! ```
//!
//! Nor does a permit for datagrams to the same address, which has not raised the guest.
//!
//! ```compile_fail,E0308
//! # use {difc_monitor::*, difc_resources::sockets::*, std::net::SocketAddr};
//! fn open(context: &mut SocketContext<'_>, to: SocketAddr) -> Result<Connection, SocketError> {
//!     let permit = context.tracker.send_to(to, context)?;
//!     Connection::open(context, permit)
//! }
//! ```
//!
//! A permit's address can be read.
//!
//! ```
//! # use {difc_monitor::*, std::net::SocketAddr};
//! fn compare(permit: PeerPermit<Connect>, other: SocketAddr) -> bool {
//!     permit.target().at == other
//! }
//! ```
//!
//! It cannot be changed.
//!
//! ```compile_fail,E0594
//! # use {difc_monitor::*, std::net::SocketAddr};
//! fn redirect(mut permit: PeerPermit<Connect>, other: SocketAddr) {
//!     permit.target().at = other;
//! }
//! ```
//!
//! A handle that goes on by itself is put behind its peer's label once its cut is registered.
//!
//! ```
//! # use {difc_monitor::*, difc_policy::Network, std::sync::Arc};
//! struct Upload(tokio::task::AbortHandle);
//!
//! impl CutOnRelabel for Upload {
//!     fn on_relabel(&self, _: &Arc<Subject>) {
//!         self.0.abort();
//!     }
//! }
//!
//! fn hold(tracker: &LabelTracker, peer: Object<Network>, upload: Upload) {
//!     peer.guard(tracker.register(Arc::new(upload), &tracker.now()));
//! }
//! ```
//!
//! It is not enough that the handle knows how to be cut.
//!
//! ```compile_fail,E0277
//! # use {difc_monitor::*, difc_policy::Network, std::sync::Arc};
//! # struct Upload(tokio::task::AbortHandle);
//! # impl CutOnRelabel for Upload {
//! #     fn on_relabel(&self, _: &Arc<Subject>) {
//! #         self.0.abort();
//! #     }
//! # }
//! fn hold(peer: Object<Network>, upload: Upload) {
//!     peer.guard(upload);
//! }
//! ```
//!
//! A body that a guest writes leaves in a reply or a request, each of which asks the monitor.
//!
//! ```
//! # use {difc_monitor::LabelTracker, difc_resources::http::*};
//! fn send(responder: &mut Responder, tracker: &LabelTracker, body: UnsentBody) {
//!     responder.reply(tracker, http::Response::new(Some(body)));
//! }
//! ```
//!
//! A binding cannot read the body itself.
//!
//! ```compile_fail,E0616
//! # use difc_resources::{http::UnsentBody, streams::PipeReader};
//! fn send(body: UnsentBody) -> PipeReader {
//!     body.reader
//! }
//! ```
