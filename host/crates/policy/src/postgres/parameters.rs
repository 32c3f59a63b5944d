//! Gathers a connection's parameters as libpq does: from the URL, then from the service file, and
//! then from the environment.

use std::collections::HashMap;
use std::env::VarError;
use std::path::{Path, PathBuf};

use super::known::{KNOWN, Known};
use super::{service_file, url};
use crate::problem::closest;

/// Each has a value that the host takes. An empty one asks for the default.
#[derive(Default)]
pub(crate) struct Parameters {
    values: HashMap<&'static str, String>,
    /// The service file that gave some of them.
    pub(super) service_file: Option<PathBuf>,
}

impl Parameters {
    /// The URL's files are relative to `folder`.
    pub(crate) fn of_url(url: &str, folder: &Path) -> Result<Self, String> {
        let mut parameters = Self::default();
        for (name, mut value) in url::split(url)?.into_iter().rev() {
            let known = find(&name)?;
            if known.is_file() && !matches!(&*value, "" | "system") {
                value = folder.join(value).to_string_lossy().into_owned();
            }
            parameters.fill(known, value, &format!("`{name}`"))?;
        }
        Ok(parameters)
    }

    /// Fills in what the URL leaves out.
    pub(super) fn complete(mut self) -> Result<Self, String> {
        self.fill_from_variable(find("service")?)?;
        self.fill_from_variable(find("servicefile")?)?;
        if let Some(service) = self.get("service") {
            let (file, pairs) = service_file::find(service, self.path("servicefile"))?;
            for (name, value) in pairs {
                let known = find(&name).map_err(|why| format!("in {}, {why}", file.display()))?;
                self.fill(known, value, &format!("`{name}` in {}", file.display()))?;
            }
            self.service_file = Some(file);
        }
        (KNOWN.iter()).try_for_each(|known| self.fill_from_variable(known))?;
        if std::env::var("PGREQUIRESSL").is_ok_and(|value| value.starts_with('1')) {
            self.fill(find("sslmode")?, "require".to_owned(), "PGREQUIRESSL")?;
        }
        Ok(self)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let value = self.values.get(name).map(String::as_str);
        value.filter(|value| !value.is_empty())
    }

    pub(super) fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == Some(value)
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        let path = self.get(name)?;
        Some(std::path::absolute(path).unwrap_or_else(|_| path.into()))
    }

    /// None unless it is above zero.
    pub(super) fn positive(&self, name: &str) -> Option<u32> {
        let number = self.get(name)?.trim().parse().ok();
        number.filter(|number| *number > 0)
    }

    /// The items between its commas.
    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        let items = self.get(name).map(|list| list.split(',').collect());
        items.unwrap_or_default()
    }

    fn fill_from_variable(&mut self, known: &Known) -> Result<(), String> {
        let Some(variable) = known.variable else {
            return Ok(());
        };
        match std::env::var(variable) {
            Ok(value) => self.fill(known, value, variable),
            Err(VarError::NotPresent) => Ok(()),
            Err(VarError::NotUnicode(_)) => Err(format!("{variable} is not UTF-8")),
        }
    }

    /// The first value wins. `origin` names it in an error.
    fn fill(&mut self, known: &Known, value: String, origin: &str) -> Result<(), String> {
        if !self.values.contains_key(known.name) {
            (known.check(&value)).map_err(|why| format!("{origin} {why}"))?;
            self.values.insert(known.name, value);
        }
        Ok(())
    }
}

/// One of libpq's default files, if it exists.
pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name)).filter(|file| file.exists())
}

fn find(name: &str) -> Result<&'static Known, String> {
    let known = KNOWN.iter().find(|known| known.name == name);
    known.ok_or_else(
        || match closest(name, KNOWN.iter().map(|known| known.name)) {
            Some(meant) => format!("there is no parameter `{name}`; did you mean `{meant}`?"),
            None => format!("there is no parameter `{name}`"),
        },
    )
}
