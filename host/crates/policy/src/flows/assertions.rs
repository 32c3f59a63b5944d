//! `[[assert]]`: flows that the policy must not allow.

use std::fmt::Write;

use difc_error::{Error, ErrorKind};
use difc_label::Tag;

use super::map::Map;
use super::search::Search;
use super::{Step, mixing};
use crate::document::{Table, Value};
use crate::tags::Vocabulary;
use crate::{Policy, Problem, Site};

const FIXED_EXITS: [&str; 8] = [
    "terminal",
    "anonymous",
    "login",
    "browser",
    "program",
    "network.*",
    "function.*",
    "role.*",
];

#[derive(Debug)]
pub(crate) struct Assertion {
    site: Site,
    claim: Claim,
}

#[derive(Debug)]
enum Claim {
    Never {
        tag: Tag,
        exits: Vec<String>,
        except_via: Vec<String>,
    },
    NeverMix(Vec<Tag>),
}

impl Assertion {
    pub(crate) fn parse(
        table: &Table<'_>,
        root: &Table<'_>,
        words: &Vocabulary,
    ) -> Result<Self, Problem> {
        table.only(&["tag", "never", "except_via", "never_mix"])?;
        let names = |kind: &'static str| {
            Ok(root
                .table(kind)?
                .values()
                .map(|table| table.key.to_owned())
                .collect::<Vec<_>>())
        };
        let one_of = |value: &Value<'_>, known: &[String], what: &str| {
            let name = value.string()?;
            let unknown = || {
                value
                    .problem(format!("`{name}` is not {what} of this policy"))
                    .suggest(&name, known.iter().map(String::as_str))
            };
            known
                .contains(&name)
                .then(|| name.clone())
                .ok_or_else(unknown)
        };
        if table.get("never_mix").is_some() {
            table.only(&["never_mix"])?;
            let family = |value: &Value<'_>| {
                let tag = words.one_tag(value)?;
                tag.is_family().then_some(tag).ok_or_else(|| {
                    value.problem("`never_mix` takes families, such as \"tenant:*\"")
                })
            };
            return Ok(Self {
                site: table.site(),
                claim: Claim::NeverMix(table.each("never_mix", family)?),
            });
        }
        let mut known = Vec::from(FIXED_EXITS.map(String::from));
        for kind in ["network", "function", "role"] {
            known.extend(names(kind)?.iter().map(|name| format!("{kind}.{name}")));
        }
        let (never, domains) = (table.required("never")?, names("domain")?);
        let exits = if never.is_str() {
            vec![never]
        } else {
            never.list()?
        };
        let claim = Claim::Never {
            tag: words.one_tag(&table.required("tag")?)?,
            exits: exits
                .iter()
                .map(|exit| one_of(exit, &known, "an exit"))
                .collect::<Result<_, _>>()?,
            except_via: table.each("except_via", |name| one_of(name, &domains, "a domain"))?,
        };
        Ok(Self {
            site: table.site(),
            claim,
        })
    }

    /// What the policy allows against it, and the way there.
    fn breach(&self, map: &Map<'_>) -> Option<(String, Vec<Step>)> {
        match &self.claim {
            Claim::Never {
                tag,
                exits,
                except_via,
            } => {
                let search = Search::run(map, tag, except_via);
                let path = search
                    .paths()
                    .find(|path| exits.iter().any(|exit| is_within(&path.party, exit)))?;
                Some((format!("`{tag}` can reach {}", path.party), path.steps))
            }
            Claim::NeverMix(families) => families.iter().find_map(|family| {
                let (members, steps) = mixing::find(map, family)?;
                Some((
                    format!(
                        "one instance can hold two members of `{family}`, through `{}`",
                        members.join("` and `")
                    ),
                    steps,
                ))
            }),
        }
    }
}

impl Policy {
    /// In one line.
    pub fn first_failed_assertion(&self) -> Option<String> {
        let map = (!self.assertions.is_empty()).then(|| Map::of(self))?;
        let (what, _) = self.assertions.iter().find_map(|own| own.breach(&map))?;
        Some(format!("an assertion fails: {what}"))
    }

    /// The error shows each offending path.
    pub fn hold_assertions(&self) -> Result<(), Error> {
        if self.assertions.is_empty() {
            return Ok(());
        }
        let (map, mut failures) = (Map::of(self), Vec::new());
        for (assertion, (what, steps)) in self
            .assertions
            .iter()
            .filter_map(|assertion| Some((assertion, assertion.breach(&map)?)))
        {
            let mut text = self
                .refusal(
                    &assertion
                        .site
                        .problem(format!("an assertion fails: {what}")),
                )
                .to_string();
            for Step { at, line, action } in steps {
                let place = line
                    .map(|line| format!(" ({}:{line})", self.name()))
                    .unwrap_or_default();
                let _ = write!(text, "\n  {at}{place} {action}");
            }
            failures.push(text);
        }
        match failures.is_empty() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Assertion, failures.join("\n\n"))),
        }
    }
}

/// Whatever any client may be sent, a logged-in one may too, and so may one that has a role. A page
/// that is not confined can send to any network.
fn is_within(exit: &str, forbidden: &str) -> bool {
    let is_client = forbidden == "login" || forbidden.starts_with("role.");
    exit == forbidden
        || forbidden
            .strip_suffix('*')
            .is_some_and(|kind| exit.starts_with(kind))
        || (is_client && ["anonymous", "login"].contains(&exit))
        || (exit.starts_with("browser ")
            && !["terminal", "program"].contains(&forbidden)
            && !forbidden.starts_with("function."))
}
