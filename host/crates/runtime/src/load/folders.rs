//! The folders that a policy names: which must exist, and which the host makes.

use difc_error::Error;
use difc_policy::{Mount, Policy, Problem, Target};
use difc_system::private_file;

/// Checks that each folder exists or will be made, and makes none.
pub(crate) fn check(policy: &Policy) -> Result<(), Error> {
    let will_exist =
        |root: &std::path::Path| to_create(policy).any(|mount| mount.host.root.starts_with(root));
    let mounts = (policy.mounts.iter()).map(|mount| (mount.location.to_string(), &mount.host));
    let statics = policy
        .routes
        .iter()
        .filter_map(|route| match &route.target {
            Target::Folder(folder) => Some((route.title(), folder)),
            Target::Domain(_) => None,
        });
    for (title, folder) in mounts.chain(statics) {
        let fault = match folder.root.metadata() {
            Ok(metadata) if metadata.is_dir() => continue,
            Ok(_) => "it is a file".to_owned(),
            Err(cause)
                if cause.kind() == std::io::ErrorKind::NotFound && will_exist(&folder.root) =>
            {
                continue;
            }
            Err(cause) => cause.to_string(),
        };
        let message = format!(
            "{title} needs the folder {}: {fault}",
            folder.root.display()
        );
        return Err(policy.refusal(&Problem::new(folder.span.clone(), message)));
    }
    Ok(())
}

pub(crate) fn create(policy: &Policy) -> Result<(), Error> {
    to_create(policy).try_for_each(|mount| {
        private_file::create_folder(&mount.host.root).map_err(|cause| {
            let folder = mount.host.root.display();
            Error::failed(format!(
                "cannot make {folder} for {}: {cause}",
                mount.location
            ))
        })
    })
}

/// A missing folder that could only ever be empty is a mistake, so it is not made.
fn to_create(policy: &Policy) -> impl Iterator<Item = &Mount> {
    let mounts = policy.mounts.iter().map(|mount| &**mount);
    mounts.filter(|mount| mount.writable || !mount.host.below.is_empty())
}
