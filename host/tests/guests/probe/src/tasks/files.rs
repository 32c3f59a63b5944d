//! `file ...`. `file pipe FROM TO` has the host copy a file, and `file piped` waits for that.

use std::cell::RefCell;

use plumbing::Result;
use wasip3::filesystem::preopens::get_directories;
use wasip3::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};
use wasip3::wit_bindgen::{FutureReader, StreamWriter};
use wasip3::wit_stream;

use super::{name, take, write};
use crate::{Outcome, number, text};

type Ending = FutureReader<std::result::Result<(), ErrorCode>>;

const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

thread_local! {
    static HELD: RefCell<Option<StreamWriter<u8>>> = const { RefCell::new(None) };
    static PIPED: RefCell<Option<Ending>> = const { RefCell::new(None) };
}

pub async fn run(words: &[&str]) -> Outcome {
    match *words {
        ["read", path] => {
            let (data, ending) = open(path).await?.read_via_stream(0);
            let bytes = data.collect().await;
            ending.await.map(|()| text(bytes)).map_err(name)
        }
        ["write", path, content] => {
            let (mut writer, reader) = wit_stream::new();
            let ending = create(path).await?.write_via_stream(reader, 0);
            let _told_by_the_ending = write(&mut writer, content).await;
            drop(writer);
            done(ending.await)
        }
        ["hold", path] => {
            let (writer, reader) = wit_stream::new();
            drop(create(path).await?.append_via_stream(reader));
            HELD.set(Some(writer));
            Ok(None)
        }
        ["held", "stream", content] => {
            let mut writer = take(&HELD)?;
            let written = write(&mut writer, content).await;
            HELD.set(Some(writer));
            written
        }
        ["pipe", from, to] => {
            let (to, from) = (create(to).await?, open(from).await?);
            PIPED.set(Some(to.write_via_stream(from.read_via_stream(0).0, 0)));
            Ok(None)
        }
        ["hoard-calls", count] => {
            hoard_calls(number(count));
            Ok(None)
        }
        ["piped"] => done(take(&PIPED)?.await),
        ["list", path] => {
            let (entries, ending) = open(path).await?.read_directory();
            let mut names: Vec<_> =
                (entries.collect().await.into_iter().map(|own| own.name)).collect();
            names.sort();
            ending.await.map(|()| Some(names.join(","))).map_err(name)
        }
        ["rename" | "link", from, to] => {
            let ((source, old), (target, new)) = (locate(from)?, locate(to)?);
            done(match words[0] {
                "rename" => source.rename_at(old, &target, new).await,
                _ => source.link_at(PathFlags::empty(), old, &target, new).await,
            })
        }
        ["symlink", target, path] => {
            let (root, path) = locate(path)?;
            done(root.symlink_at(target.into(), path).await)
        }
        [verb @ ("mkdir" | "remove" | "stat"), path] => {
            let (root, path) = locate(path)?;
            match verb {
                "mkdir" => done(root.create_directory_at(path).await),
                "remove" => done(root.unlink_file_at(path).await),
                _ => {
                    let stat = root.stat_at(FOLLOW, path).await.map_err(name)?;
                    let accessed = stat.data_access_timestamp.map(|time| time.seconds);
                    Ok(Some(format!(
                        "{} {} {accessed:?}",
                        stat.size, stat.link_count
                    )))
                }
            }
        }
        _ => crate::files::run(words),
    }
}

/// Starts calls that each pass the same path of 1 MiB. The bindings would want a copy for each.
fn hoard_calls(count: u32) {
    #[link(wasm_import_module = "wasi:filesystem/types@0.3.0")]
    unsafe extern "C" {
        #[link_name = "[async-lower][method]descriptor.create-directory-at"]
        fn create_directory_at(
            folder: u32,
            path: *const u8,
            length: usize,
            result: *mut u64,
        ) -> u32;
    }
    let (folder, path) = (
        get_directories().remove(0).0.take_handle(),
        "x".repeat(1 << 20).leak(),
    );
    let result = vec![0_u64; 8].leak().as_mut_ptr();
    for _ in 0..count {
        // SAFETY: the path and the room for the result are never freed.
        unsafe { create_directory_at(folder, path.as_ptr(), path.len(), result) };
    }
}

async fn open(path: &str) -> Result<Descriptor> {
    let (root, path) = locate(path)?;
    let opened = root.open_at(FOLLOW, path, OpenFlags::empty(), DescriptorFlags::READ);
    opened.await.map_err(name)
}

async fn create(path: &str) -> Result<Descriptor> {
    let ((root, path), how) = (locate(path)?, OpenFlags::CREATE | OpenFlags::TRUNCATE);
    (root
        .open_at(FOLLOW, path, how, DescriptorFlags::WRITE)
        .await)
        .map_err(name)
}

fn locate(path: &str) -> Result<(Descriptor, String)> {
    let mut mounts = get_directories().into_iter();
    let found = mounts.find_map(|(root, at)| Some((root, format!(".{}", path.strip_prefix(&at)?))));
    found.ok_or("no-mount".into())
}

fn done(outcome: std::result::Result<(), ErrorCode>) -> Outcome {
    outcome.map(|()| None).map_err(name)
}
