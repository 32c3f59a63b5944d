//! An app's variables, and the `{{ name }}` templates that use them.

use std::collections::BTreeMap;

use super::manifest::Manifest;
use crate::Error;

/// Keeps a manifest of a few lines from filling the memory.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// None for one that is declared and has no value.
pub(super) struct Variables(BTreeMap<String, Option<String>>);

impl Variables {
    pub(super) fn new(manifest: &Manifest, given: &[(String, String)]) -> Result<Self, Error> {
        let declared = manifest.variables.iter();
        let mut values: BTreeMap<_, _> =
            (declared.map(|(name, own)| (name.clone(), own.default.clone()))).collect();
        for (name, value) in given {
            let unknown = || Error::invalid(format!("the manifest has no variable `{name}`"));
            *values.get_mut(name).ok_or_else(unknown)? = Some(value.clone());
        }
        Ok(Self(values))
    }

    /// The error says why the template has no value.
    pub(super) fn fill(&self, template: &str) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("a `{{` is never closed")?;
            let name = name.trim();
            let value = self.0.get(name);
            let value = value.ok_or_else(|| format!("[variables] does not declare `{name}`"))?;
            let value = (value.as_ref()).ok_or_else(|| {
                format!("`{name}` has no value, which `--variable {name}=VALUE` gives")
            })?;
            filled.extend([before, value]);
            if filled.len() > MAX_VALUE_BYTES {
                return Err("it is larger than the limit of 1 MiB".to_owned());
            }
            rest = after;
        }
        Ok(filled + rest)
    }
}
