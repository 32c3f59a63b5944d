//! libpq's connection service file, which has a `[NAME]` section of parameters for each service.

use std::path::PathBuf;

use super::parameters::in_home;

/// Debian's and Ubuntu's folder for the system's file.
const SYSTEM_FOLDER: &str = "/etc/postgresql-common";

type Pairs = Vec<(String, String)>;

/// The first file that has the service, and the service's parameters.
pub(super) fn find(service: &str, named: Option<PathBuf>) -> Result<(PathBuf, Pairs), String> {
    let system = PathBuf::from(std::env::var_os("PGSYSCONFDIR").unwrap_or(SYSTEM_FOLDER.into()));
    let system = Some(system.join("pg_service.conf")).filter(|file| file.exists());
    let own = named.or_else(|| in_home(".pg_service.conf"));
    for file in own.into_iter().chain(system) {
        let text = std::fs::read_to_string(&file).map_err(|cause| cause.to_string());
        match text.and_then(|text| section(&text, service)) {
            Ok(Some(pairs)) => return Ok((file, pairs)),
            Ok(None) => {}
            Err(cause) => {
                let file = file.display();
                return Err(format!("cannot read the service file {file}: {cause}"));
            }
        }
    }
    Err(format!("no service file has the service `{service}`"))
}

fn section(text: &str, service: &str) -> Result<Option<Pairs>, String> {
    let header = format!("[{service}]");
    let mut lines = text.lines().map(str::trim).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(&header)) {
        return Ok(None);
    }
    let pair = |(line, number): (&str, usize)| match line.split_once('=') {
        _ if line.starts_with("ldap") => Err(format!("line {number} needs LDAP")),
        Some(("service", _)) => Err(format!("line {number} names another service")),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Err(format!("line {number} has no `=`")),
    };
    lines
        .take_while(|(line, _)| !line.starts_with('['))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(pair)
        .collect::<Result<_, _>>()
        .map(Some)
}
