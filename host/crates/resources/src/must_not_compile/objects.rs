//! What buckets, cells, sealed values and SQL sessions refuse to build. Each refusal follows the
//! same code written properly, so that it cannot pass through a mistake of its own.
//!
//! # Reading a cell
//!
//! ```
//! use difc_monitor::{LabelTracker, Read};
//! use difc_resources::objects::{Cell, Error};
//! fn read(cell: &Cell, tracker: &LabelTracker) -> Result<Vec<u8>, Error> {
//!     cell.unlock::<Read>(tracker)?.read(0, 1)
//! }
//! ```
//!
//! A cell that has not been unlocked cannot be read, and its buffer is out of reach.
//!
//! ```compile_fail,E0599
//! use difc_resources::objects::{Cell, Error};
//! fn read(cell: &Cell) -> Result<Vec<u8>, Error> {
//!     cell.read(0, 1)
//! }
//! ```
//!
//! ```compile_fail,E0616
//! fn read(cell: &difc_resources::objects::Cell) {
//!     let _ = &cell.contents;
//! }
//! ```
//!
//! # Writing a cell
//!
//! ```
//! use difc_monitor::{LabelTracker, Write};
//! use difc_resources::objects::{Cell, Error};
//! fn write(cell: &Cell, tracker: &LabelTracker) -> Result<(), Error> {
//!     cell.unlock::<Write>(tracker)?.write(0, b"x")
//! }
//! ```
//!
//! A read's view cannot write.
//!
//! ```compile_fail,E0599
//! use difc_monitor::{LabelTracker, Read};
//! use difc_resources::objects::{Cell, Error};
//! fn write(cell: &Cell, tracker: &LabelTracker) -> Result<(), Error> {
//!     cell.unlock::<Read>(tracker)?.write(0, b"x")
//! }
//! ```
//!
//! # One cell's decision
//!
//! ```
//! use difc_monitor::Read;
//! use difc_resources::objects::{Buffer, Error, UnlockedCell};
//! fn read(allowed: UnlockedCell<'_, Read>, _other: &Buffer) -> Result<Vec<u8>, Error> {
//!     allowed.read(0, 1)
//! }
//! ```
//!
//! The decision cannot be moved to another cell's buffer, and cannot be used twice.
//!
//! ```compile_fail,E0451
//! use difc_monitor::Read;
//! use difc_resources::objects::{Buffer, Error, UnlockedCell};
//! fn read(allowed: UnlockedCell<'_, Read>, other: &Buffer) -> Result<Vec<u8>, Error> {
//!     UnlockedCell { buffer: other, ..allowed }.read(0, 1)
//! }
//! ```
//!
//! ```compile_fail,E0382
//! use difc_monitor::Read;
//! use difc_resources::objects::{Error, UnlockedCell};
//! fn read(allowed: UnlockedCell<'_, Read>) -> Result<Vec<u8>, Error> {
//!     allowed.read(0, 1)?;
//!     allowed.read(0, 1)
//! }
//! ```
//!
//! # A bucket
//!
//! ```
//! use difc_monitor::{Denied, LabelTracker, Read, Write};
//! fn both(bucket: &difc_store::GuardedBucket, tracker: &LabelTracker) -> Result<(), Denied> {
//!     let _read = bucket.unlock::<Read>(tracker, "")?.get(Vec::new());
//!     let _write = bucket.unlock::<Write>(tracker, "")?.set(Vec::new(), 0);
//!     Ok(())
//! }
//! ```
//!
//! A bucket that has not been unlocked cannot be read, and a read's view cannot write.
//!
//! ```compile_fail,E0599
//! fn read(bucket: &difc_store::GuardedBucket) {
//!     let _read = bucket.get(Vec::new());
//! }
//! ```
//!
//! ```compile_fail,E0599
//! use difc_monitor::{Denied, LabelTracker, Read};
//! fn write(bucket: &difc_store::GuardedBucket, tracker: &LabelTracker) -> Result<(), Denied> {
//!     let _write = bucket.unlock::<Read>(tracker, "")?.set(Vec::new(), 0);
//!     Ok(())
//! }
//! ```
//!
//! # Relabelling
//!
//! ```
//! use difc_label::Label;
//! use difc_monitor::{Guarded, Immutable, Subject};
//! use difc_resources::objects::Sealed;
//! fn publish(sealed: &Sealed, holder: &Subject) {
//!     let _ = sealed.relabel(holder, &Label::default());
//! }
//! fn publish_any(value: &Guarded<impl Immutable>, holder: &Subject) {
//!     let _ = value.relabel(holder, &Label::default(), "a value");
//! }
//! ```
//!
//! A sealed value cannot be relabelled without the monitor.
//!
//! ```compile_fail,E0061
//! fn publish(sealed: &difc_resources::objects::Sealed) {
//!     let _ = sealed.relabel(&difc_label::Label::default());
//! }
//! ```
//!
//! ```compile_fail,E0616
//! use difc_monitor::{Guarded, Immutable, Object};
//! fn publish_any(value: &mut Guarded<impl Immutable>) {
//!     value.object = Object::made("a value", &difc_label::Label::default());
//! }
//! ```
//!
//! A cell's buffer cannot be relabelled at all, since a write at one label would show at the other.
//!
//! ```compile_fail,E0277
//! use difc_monitor::{Guarded, Subject};
//! fn publish_any(value: &Guarded<difc_resources::objects::Buffer>, holder: &Subject) {
//!     let _ = value.relabel(holder, &difc_label::Label::default(), "a value");
//! }
//! ```
//!
//! # A SQL session
//!
//! ```
//! use difc_monitor::{Denied, LabelTracker};
//! use difc_store::sql::{GuardedSession, Limits};
//! fn run(session: &GuardedSession, tracker: &LabelTracker, limits: Limits) -> Result<(), Denied> {
//!     let _answer = session.unlock(tracker)?.execute(String::new(), Vec::new(), limits);
//!     Ok(())
//! }
//! ```
//!
//! A session that has not been unlocked runs no statement.
//!
//! ```compile_fail,E0599
//! use difc_store::sql::{GuardedSession, Limits};
//! fn run(session: &GuardedSession, limits: Limits) {
//!     let _answer = session.execute(String::new(), Vec::new(), limits);
//! }
//! ```
