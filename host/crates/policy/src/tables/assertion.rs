//! `[[assert]]`: a flow that the policy must not allow.

use difc_label::Tag;

use super::context::Context;
use crate::description::{self, Description, Map, Text, TextOr, each, in_order};
use crate::problem::{Location, Problem};

/// In `except_via`, it stands for whatever a tag's owner agrees to.
pub(crate) const OWNER: &str = "owner";
const FIXED_EXITS: [&str; 11] = [
    "agent",
    "tool.*",
    "terminal",
    "anonymous",
    "login",
    "browser",
    "program",
    "network.*",
    "function.*",
    "origin.*",
    "role.*",
];

#[derive(Debug)]
pub(crate) struct Assertion {
    pub(crate) location: Location,
    pub(crate) forbids: Forbidden,
}

#[derive(Debug)]
pub(crate) enum Forbidden {
    /// `tag` reaches one of `exits`, by a path that avoids the domains in `except_via`.
    Flow {
        tag: Tag,
        exits: Vec<String>,
        except_via: Vec<String>,
    },
    /// One instance holds two members of one of these families.
    Mixing(Vec<Tag>),
}

impl Assertion {
    pub(crate) fn check(
        table: &description::Assertion,
        context: Context<'_>,
        policy: &Description,
    ) -> Result<Self, Problem> {
        let tag = |text: &Text| {
            let tag = text.parsed("a tag or a family, such as \"payroll\" or \"user:*\"")?;
            context.declared.tag(tag, text)
        };
        let family = |text: &Text| match tag(text)? {
            family if family.is_family() => Ok(family),
            _ => Err(text.problem("`never_mix` takes families, such as \"tenant:*\"")),
        };
        let forbids = if table.never_mix.is_some() {
            Forbidden::Mixing(each(&table.never_mix, family)?)
        } else {
            let never = context.required("never", &table.never)?;
            let never = Some(match &never.value {
                TextOr::Text(exit) => vec![never.with(exit.clone())],
                TextOr::Other(exits) => exits.clone(),
            });
            let mut exits = Vec::from(FIXED_EXITS.map(String::from));
            exits.extend(names("network.", &policy.network));
            exits.extend(names("function.", &policy.function));
            exits.extend(names("origin.", &policy.origin));
            exits.extend(names("role.", &policy.role));
            let servers = policy.mcp.iter().flat_map(|mcp| mcp.server.keys());
            for server in servers {
                let (prefix, tools) = (format!("tool.{}.", server.value), policy.tool.get(server));
                exits.extend(tools.into_iter().flat_map(|tools| names(&prefix, tools)));
                exits.push(prefix + "*");
            }
            let mut domains = names("", &policy.domain);
            domains.push(OWNER.to_owned());
            Forbidden::Flow {
                tag: tag(context.required("tag", &table.tag)?)?,
                exits: each(&never, |name| one_of(name, &exits, "an exit"))?,
                except_via: each(&table.except_via, |name| one_of(name, &domains, "a domain"))?,
            }
        };
        let location = context.location;
        Ok(Self { location, forbids })
    }
}

fn names<T>(prefix: &str, tables: &Map<T>) -> Vec<String> {
    (in_order(tables).map(|(name, _)| format!("{prefix}{}", name.value))).collect()
}

fn one_of(name: &Text, known: &[String], what: &str) -> Result<String, Problem> {
    if known.contains(name) {
        return Ok(name.value.clone());
    }
    let problem = name.problem(format!("`{}` is not {what} of this policy", name.value));
    Err(problem.suggest(name, known.iter().map(String::as_str)))
}
