//! A file is read through the view that the monitor unlocks:
//!
//! ```
//! # use {difc_monitor::Read, difc_resources::files::Descriptor};
//! async fn read(file: &Descriptor) -> std::io::Result<Vec<u8>> {
//!     file.unlock::<Read>()?.read(16, 0).await
//! }
//! ```
//!
//! Without a decision there is nothing to read:
//!
//! ```compile_fail,E0599
//! # use difc_resources::files::Descriptor;
//! async fn read(file: &Descriptor) -> std::io::Result<Vec<u8>> {
//!     file.read(16, 0).await
//! }
//! ```
//!
//! A write's view writes:
//!
//! ```
//! # use {difc_monitor::Write, difc_resources::files::Descriptor};
//! async fn write(file: &Descriptor) -> std::io::Result<usize> {
//!     file.unlock::<Write>()?.write(vec![1], 0).await
//! }
//! ```
//!
//! A read's view does not:
//!
//! ```compile_fail,E0599
//! # use {difc_monitor::Read, difc_resources::files::Descriptor};
//! async fn write(file: &Descriptor) -> std::io::Result<usize> {
//!     file.unlock::<Read>()?.write(vec![1], 0).await
//! }
//! ```
//!
//! Two writes to two files take two decisions:
//!
//! ```
//! # use {difc_monitor::Write, difc_resources::files::Descriptor};
//! async fn empty(diary: &Descriptor, poster: &Descriptor) -> std::io::Result<()> {
//!     diary.unlock::<Write>()?.set_size(0).await?;
//!     poster.unlock::<Write>()?.set_size(0).await
//! }
//! ```
//!
//! The decision about one file cannot be pointed at another:
//!
//! ```compile_fail,E0616
//! # use {difc_monitor::Write, difc_resources::files::Descriptor};
//! async fn empty(diary: &Descriptor, poster: &Descriptor) -> std::io::Result<()> {
//!     let mut allowed = diary.unlock::<Write>()?;
//!     allowed.descriptor = poster;
//!     allowed.set_size(0).await
//! }
//! ```
//!
//! Nor can it be kept for a second write, by when the guest may have risen:
//!
//! ```compile_fail,E0382
//! # use {difc_monitor::Write, difc_resources::files::Descriptor};
//! async fn empty(diary: &Descriptor) -> std::io::Result<()> {
//!     let allowed = diary.unlock::<Write>()?;
//!     allowed.set_size(1).await?;
//!     allowed.set_size(0).await
//! }
//! ```
