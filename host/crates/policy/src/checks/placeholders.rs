//! Each placeholder has a value wherever it is used, and a client's path grants it nothing.

use std::sync::Arc;

use crate::description::Reuse;
use crate::policy::Policy;
use crate::problem::{Problem, Span};
use crate::syntax::host_path::Segment;
use crate::syntax::template::{Bindings, Placeholder, TagTemplate, Tags};
use crate::tables::{CallGraph, Domain, Route};

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let graph = CallGraph::of(&policy.domains);
    let has_no_client = |domain: &&Arc<Domain>| domain.reuse == Reuse::Singleton || domain.start;
    for domain in policy.domains.iter().filter(has_no_client) {
        let reached = graph.reach(domain).into_iter();
        for (placeholder, span) in reached.flat_map(Domain::placeholder_uses) {
            runs_for_everyone(policy, domain, placeholder, span)?;
        }
    }
    for schedule in &policy.schedules {
        let (filled, reached) = (policy.filled_by(schedule), graph.reach(&schedule.domain));
        let mut uses = reached.into_iter().flat_map(Domain::placeholder_uses);
        if let Some((placeholder, span)) =
            uses.find(|(own, _)| filled != Some(*own) && !has_default(policy, own))
        {
            let message = format!("a [[schedule]] would leave `{placeholder}` with no value");
            return Err(Problem::new(span.clone(), message)
                .related(&schedule.location.span, "it runs for no client")
                .help(
                    "`each = \"user:*\"` fills the placeholder that names that family's members",
                ));
        }
    }
    for route in &policy.routes {
        let domains = (route.domain()).map_or_else(Vec::new, |domain| graph.reach(domain));
        let own = [&route.secrecy, &route.integrity].map(Tags::placeholders);
        let uses = domains.iter().flat_map(|domain| domain.placeholder_uses());
        for (placeholder, span) in own.into_iter().flatten().chain(uses) {
            is_captured(placeholder, span, route)?;
            if matches!(placeholder, Placeholder::Var(_)) && !has_default(policy, placeholder) {
                let message = format!(
                    "{} would leave `{placeholder}` with no value",
                    route.title()
                );
                return Err(Problem::new(span.clone(), message).help("give it a default in [vars]"));
            }
        }
        for domain in domains {
            path_tags_are_checked(route, domain)?;
            path_folders_are_checked(route, domain)?;
        }
    }
    Ok(())
}

fn has_default(policy: &Policy, placeholder: &Placeholder) -> bool {
    let mut defaults = Bindings::default();
    policy.bind_defaults(&mut defaults);
    defaults.get(placeholder).is_some()
}

fn runs_for_everyone(
    policy: &Policy,
    domain: &Domain,
    placeholder: &Placeholder,
    span: &Span,
) -> Result<(), Problem> {
    let location = &domain.location;
    if domain.reuse == Reuse::Singleton {
        let message = format!("{location} is a singleton, so it cannot depend on `{placeholder}`");
        return Err(Problem::new(span.clone(), message)
            .related(&location.span, "one instance for every client")
            .help("`reuse = \"label\"` keeps an instance for each label"));
    }
    if has_default(policy, placeholder) {
        return Ok(());
    }
    let message =
        format!("{location} has `start = true`, so nothing gives `{placeholder}` a value");
    Err(Problem::new(span.clone(), message).related(&location.span, "it runs for no client"))
}

fn is_captured(placeholder: &Placeholder, span: &Span, route: &Route) -> Result<(), Problem> {
    match placeholder {
        Placeholder::Path(name) if !route.pattern.captures().any(|held| held == name) => {
            let message = format!("{} has no segment `{{{name}}}`", route.title());
            Err(Problem::new(span.clone(), message)
                .related(
                    &route.location.span,
                    "this route would leave it with no value",
                )
                .suggest(name, route.pattern.captures().map(|held| &**held)))
        }
        _ => Ok(()),
    }
}

fn path_tags_are_checked(route: &Route, domain: &Domain) -> Result<(), Problem> {
    let privileges = domain.privilege_lists();
    let lists = (privileges.into_iter().map(|tags| (&domain.location, tags)))
        .chain(domain.functions.iter().map(|f| (&f.location, &f.accepts)))
        .chain(domain.networks.iter().map(|n| (&n.location, &n.accepts)))
        .chain(domain.mounts.iter().map(|m| (&m.location, &m.secrecy)));
    let from_path = |tag: &TagTemplate| matches!(tag.placeholder(), Some(Placeholder::Path(_)));
    let is_vouched = |tag: &TagTemplate| route.integrity.iter().any(|(own, _)| own == tag);
    let mut endorsed = domain.endorsements().into_iter().flat_map(Tags::iter);
    if let Some((tag, span)) = endorsed.find(|(tag, _)| from_path(tag) && !is_vouched(tag)) {
        let message = format!(
            "{} may endorse `{tag}`, which any client of {} can choose",
            domain.location,
            route.title()
        );
        return Err(Problem::new(span.clone(), message)
            .help(format!("add \"{tag}\" to the route's `integrity`")));
    }
    for (location, tags) in lists {
        let checked = |tag: &TagTemplate| route.secrecy.iter().any(|(own, _)| own == tag);
        if let Some((tag, span)) = tags.iter().find(|(tag, _)| from_path(tag) && !checked(tag)) {
            let message = format!(
                "{location} is given `{tag}`, but {} does not check that the client may have it",
                route.title()
            );
            return Err(Problem::new(span.clone(), message)
                .related(&route.location.span, "any client can choose this path")
                .help(format!("add \"{tag}\" to the route's `secrecy`")));
        }
    }
    Ok(())
}

fn path_folders_are_checked(route: &Route, domain: &Domain) -> Result<(), Problem> {
    for mount in &domain.mounts {
        for segment in &mount.host.below {
            if let Segment::Filled(chosen @ Placeholder::Path(_)) = segment
                && !mount.secrecy.placeholders().any(|(own, _)| own == chosen)
            {
                let message = format!(
                    "{} lets any client of {} choose its folder",
                    mount.location,
                    route.title()
                );
                return Err(Problem::new(mount.host.span.clone(), message)
                    .related(&route.location.span, "any client can choose this path")
                    .help(format!(
                        "put a tag with `{chosen}` in the `secrecy` of both the mount and the route"
                    )));
            }
        }
    }
    Ok(())
}
