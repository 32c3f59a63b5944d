//! The policies that stand in where a command is given a `.wasm` file instead of a policy.

use std::path::Path;

use difc_error::Error;

use crate::description::{
    Description, Domain, Limits, Mount, Number, Route, Size, Spanned, Text, TextOr, VERSION,
};
use crate::policy::Policy;
use crate::source::Source;
use crate::syntax::host_path::HostPath;
use crate::syntax::is_name_char;

#[doc(hidden)]
impl Policy {
    /// For `serve APP.wasm`: public, with no files, no network, and a `default` bucket.
    pub fn for_component(path: &Path) -> Result<Self, Error> {
        let domain = Domain {
            buckets: Some(vec![Text::new("buckets", "default")]),
            ..Domain::default()
        };
        let (name, mut tables, source) = describe(path, domain)?;
        // A folder for each name keeps two components out of each other's bucket.
        let store = TextOr::Text(format!("sqlite:.difc/{name}/store.db"));
        tables.store.value.url = Some(Spanned::new("url", store));
        tables.audit.path = Some(Text::new("path", format!(".difc/{name}/audit.jsonl")));
        let route = Route {
            path: Text::new("path", "/..."),
            domain: Some(Text::new("domain", name)),
            ..Route::default()
        };
        tables.route.push(Spanned::new("route", route));
        Self::from_description(tables, source)
    }

    /// For `run APP.wasm`. Each of `mounts` is a folder of the host, and the guest's name for it.
    pub fn for_command(
        path: &Path,
        mounts: &[(String, String)],
        variables: &[(String, String)],
    ) -> Result<Self, Error> {
        let names = (1..=mounts.len()).map(|number| Text::new("mounts", number.to_string()));
        // The spans keep the variables in the order of the command line.
        let env = variables.iter().enumerate().map(|(at, (name, value))| {
            let mut name = Text::new("env", name);
            name.span = at..at;
            (name, value.clone())
        });
        let domain = Domain {
            mounts: Some(names.clone().collect()),
            env: Some(env.collect()),
            limits: Some(Limits {
                memory: Some(Size(4 << 30)),
                stack: Some(Size(8 << 20)),
                handles: Some(Number(1_000_000)),
                ..Limits::default()
            }),
            ..Domain::default()
        };
        let (_, mut tables, mut source) = describe(path, domain)?;
        for (name, (host, guest)) in names.zip(mounts) {
            let mount = Mount {
                host: Text::new("host", host),
                guest: Text::new("guest", guest),
                writable: Some(true),
                ..Mount::default()
            };
            tables.mount.insert(name, Spanned::new("mount", mount));
        }
        source.is_standalone = true;
        let mut policy = Self::from_description(tables, source)?;
        // The host runs what it finds in the cache, so it uses none that the guest can write.
        policy.settings.compile_cache.take_if(|cache| {
            let cache = HostPath::new(cache, 0..0);
            let mut folders = policy.mounts.iter().map(|mount| &mount.host);
            folders.any(|folder| {
                folder.may_hold(&cache) || folder.may_redirect(&cache) || cache.may_hold(folder)
            })
        });
        (policy.runs, policy.is_narrowed) = (policy.domains.first().cloned(), true);
        Ok(policy)
    }
}

/// A description with one domain, which runs `path`, and that domain's name.
fn describe(path: &Path, mut domain: Domain) -> Result<(String, Description, Source), Error> {
    let component = path
        .to_str()
        .ok_or_else(|| Error::invalid(format!("{} is not a UTF-8 path", path.display())))?;
    let folder = std::env::current_dir()
        .map_err(|cause| Error::failed(format!("no working directory: {cause}")))?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c| !is_name_char(c), "-");
    domain.component = Text::new("component", component);
    let description = Description {
        version: Some(Number(VERSION)),
        domain: [(Text::new(&name, &name), Spanned::new(&name, domain))].into(),
        ..Description::default()
    };
    let source = Source::new(component.to_owned(), String::new(), folder, None);
    Ok((name, description, source))
}
