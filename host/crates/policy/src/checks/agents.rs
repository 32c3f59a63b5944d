//! What an agent's tables may not say, and what they probably do not mean.

use super::unlabelled::several_members;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::syntax::template::{Placeholder, TagTemplate, Tags};
use crate::tables::{Domain, Mcp, Tool};

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let Some(mcp) = &policy.mcp else {
        return Ok(());
    };
    let lists =
        (mcp.tools.iter().flat_map(|tool| tool.tag_lists())).chain([&mcp.accepts, &mcp.integrity]);
    let domains = mcp.domains.iter().flat_map(|domain| policy.reach(domain));
    let mut uses =
        (lists.flat_map(Tags::placeholders)).chain(domains.flat_map(Domain::placeholder_uses));
    match uses.find(|(own, _)| matches!(own, Placeholder::Path(_) | Placeholder::Connection)) {
        Some((placeholder, span)) => {
            let message = format!("an agent's call would leave `{placeholder}` with no value");
            Err(Problem::new(span.clone(), message).related(&mcp.location.span, "it has no route"))
        }
        None => Ok(()),
    }
}

pub(super) fn warnings(mcp: &Mcp) -> Vec<Problem> {
    let mut found: Vec<_> = mcp
        .tools
        .iter()
        .flat_map(|tool| of_tool(mcp, tool))
        .collect();
    for server in &mcp.servers {
        let location = &server.location;
        if mcp.tools_of(&server.name).next().is_none() {
            let problem = location.problem(format!("no tool of {location} is offered"));
            found.push(problem.help("`difc-host mcp POLICY --list` prints a table for each"));
        }
        let accepted = mcp.tools_of(&server.name).flat_map(|tool| &tool.accepts);
        let shared = accepted.filter_map(several_members).next();
        if let (Some((tag @ TagTemplate::Filled(..), span)), false) = (shared, server.is_stateless)
        {
            let message =
                format!("once one user has sent `{tag}` to {location}, no other can use it");
            found.push(Problem::new(span.clone(), message).help(
                "it could repeat to one user what another sent; if it cannot, set `stateless = true`",
            ));
        }
    }
    found
}

fn of_tool(mcp: &Mcp, tool: &Tool) -> Vec<Problem> {
    let location = &tool.location;
    let is_given = |tag: &TagTemplate| {
        let mut vouched = mcp.tools.iter().flat_map(|tool| &tool.vouches);
        mcp.integrity.may_cover(tag) || vouched.any(|own| own.tags.may_cover(tag))
    };
    let unshown = (tool.response_secrecy.iter()).filter(|(tag, _)| !mcp.accepts.may_cover(tag));
    let unshown = unshown.map(|(tag, span)| {
        let message = format!("the agent does not accept `{tag}`, so it can never call {location}");
        Problem::new(span.clone(), message).help("add it to `accepts` in [mcp]")
    });
    let unheld =
        (tool.requires.iter()).filter(|(tag, _)| !mcp.asks && !mcp.integrity.may_cover(tag));
    let unheld = unheld.map(|(tag, span)| {
        let message = format!(
            "{location} requires `{tag}`, which no conversation starts with, and nobody is asked"
        );
        Problem::new(span.clone(), message).help("add it to `integrity` in [mcp]")
    });
    let wanted = tool
        .to
        .iter()
        .chain(&tool.steers)
        .flat_map(|own| own.tags.iter());
    let ungiven = wanted.filter(|(tag, _)| !is_given(tag)).map(|(tag, span)| {
        Problem::new(
            span.clone(),
            format!("no value can have the integrity `{tag}`"),
        )
        .help("add it to `integrity` in [mcp] for the user's words, or to a tool's `vouches`")
    });
    unshown.chain(unheld).chain(ungiven).collect()
}
