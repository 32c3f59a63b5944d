//! The first page, and the page of a network that asks for consent.

use std::collections::HashMap;

use difc_owners::{ConsentView, Document, MAX_NAME_CHARS, Offered, Overview, OwnerError};
use difc_policy::{Auth, AuthKind, OWNERS_PAGE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::forms::{BACK, Forms, button, input, may, name, rows};
use super::{Answer, Me, documents};
use crate::own_pages::layout::{escaped, list};
use crate::own_pages::login::LOGOUT_PAGE;
use crate::own_pages::start_page;

pub(super) async fn page(me: &Me<'_>) -> Answer {
    let overview = me.with_owner(|owner| owner.overview()).await?;
    Ok(me.page("Your data", &overview, |forms| {
        let intro = format!("<p>You are logged in as {}.</p>\n", name(&overview.user));
        intro
            + &offers(&overview.offers, forms)
            + &documents(&overview, forms)
            + &consents(&overview.consents)
            + &ways_on(me)
    }))
}

pub(super) async fn consent(me: &Me<'_>, network: &str) -> Answer {
    let Overview {
        consents,
        documents,
        ..
    } = me.with_owner(|owner| owner.overview()).await?;
    let view = consents
        .iter()
        .find(|view| view.network == network)
        .ok_or(OwnerError::NotYours)?;
    let names: HashMap<_, _> = documents.iter().map(|own| (&own.tag, &own.name)).collect();
    Ok(
        me.page(&format!("Send your data to {network}?"), view, |forms| {
            let row = |tag: &String, has_agreed| {
                let (state, act, button) = match has_agreed {
                    true => ("May be sent", "withdraw", button("quiet", "Withdraw")),
                    false => ("Is not sent", "consent", button("", "Agree")),
                };
                let given = [("network", network), ("tag", tag), ("terms", &view.terms)];
                let title = name(names.get(tag).unwrap_or(&tag));
                format!(
                    "<span>{title}<br><small>{state}</small></span>{}",
                    forms.form(act, &given, &button)
                )
            };
            let agreed = view.agreed.iter().map(|tag| row(tag, true));
            format!(
                "<h2>Who gets it</h2>{}<h2>Why</h2><p>{}</p>\n<h2>Which data</h2>\n\
             <p>Once you agree, the app can send the peer any of that data, at any time. \
             If you withdraw, no more is sent, but the peer keeps what it has.</p>\n{}{BACK}",
                list(view.peers.iter().map(|peer| escaped(peer))),
                escaped(&view.purpose),
                rows(agreed.chain(view.not_agreed.iter().map(|tag| row(tag, false)))),
            )
        }),
    )
}

pub(super) fn consent_address(network: &str) -> String {
    format!(
        "{OWNERS_PAGE}/consent/{}",
        utf8_percent_encode(network, NON_ALPHANUMERIC)
    )
}

fn offers(offers: &[Offered], forms: &Forms<'_>) -> String {
    let row = |Offered { tag, by, right }: &Offered| {
        format!(
            "<span>{} offers you a document, to {}.</span>{}{}",
            name(by),
            may(*right),
            forms.form("accept", &[("tag", tag)], &button("", "Accept")),
            forms.form("decline", &[("tag", tag)], &button("quiet", "Decline"))
        )
    };
    match offers {
        [] => String::new(),
        _ => format!(
            "<h2>Offered to you</h2>\n{}{}",
            documents::WARNING,
            rows(offers.iter().map(row))
        ),
    }
}

fn documents(overview: &Overview, forms: &Forms<'_>) -> String {
    if overview.documents.is_empty() && overview.may_make.is_empty() {
        return String::new();
    }
    let row = |Document {
                   tag,
                   name: own,
                   right,
                   path,
               }: &Document| {
        let title = path.as_ref().map_or_else(
            || name(own),
            |path| format!(r#"<a href="{}">{}</a>"#, escaped(path), name(own)),
        );
        format!(
            r#"<span>{title} <small>{}</small></span><a href="{}">Sharing</a>"#,
            right.name(),
            documents::address(tag)
        )
    };
    let new = |family: &String| {
        let title = input(
            &format!("Name of a new {}", escaped(family)),
            "name",
            &format!("required maxlength=\"{MAX_NAME_CHARS}\""),
        );
        forms.form(
            "new",
            &[("family", family)],
            &(title + &button("", "Make it")),
        )
    };
    format!(
        "<h2>Documents</h2>\n{}{}",
        rows(overview.documents.iter().map(row)),
        overview.may_make.iter().map(new).collect::<String>()
    )
}

fn consents(consents: &[ConsentView]) -> String {
    let row = |view: &ConsentView| {
        let state = match view.agreed.len() {
            0 => "Nothing is sent".to_owned(),
            count => format!("{count} of {} may be sent", count + view.not_agreed.len()),
        };
        let (address, purpose) = (consent_address(&view.network), escaped(&view.purpose));
        format!(
            r#"<span><a href="{address}">{}</a><br>{purpose}</span><small>{state}</small>"#,
            name(&view.network)
        )
    };
    match consents {
        [] => String::new(),
        _ => format!(
            "<h2>Who asks for your consent</h2>\n{}",
            rows(consents.iter().map(row))
        ),
    }
}

fn ways_on(me: &Me<'_>) -> String {
    let (policy, own) = (&me.deployment.policy, |page| {
        format!("{OWNERS_PAGE}/{page}")
    });
    let has_accounts = matches!(
        policy.auth.as_ref().map(|auth| &auth.kind),
        Some(AuthKind::Accounts { .. })
    );
    let start = start_page::find(policy, me.client.authority.host(), "");
    let ways = [
        policy
            .has_ownable_tags()
            .then(|| (own("data"), "See what is stored, and export it")),
        (policy.mcp.as_ref()).map(|_| (own("agents"), "See your agents, and their questions")),
        has_accounts.then(|| (own("password"), "Change your password")),
        (!policy.personal_tags(&me.login).is_empty()).then(|| (own("erase"), "Erase your account")),
        start.map(|start| (start.to_owned(), "Go to the start page")),
        (policy.auth.as_ref().is_some_and(Auth::has_login_page))
            .then(|| (LOGOUT_PAGE.to_owned(), "Log out")),
    ];
    let link =
        |(address, text): (String, _)| format!("<a href=\"{}\">{text}</a>\n", escaped(&address));
    format!(
        "<h2>More</h2>\n<nav>{}</nav>",
        ways.into_iter().flatten().map(link).collect::<String>()
    )
}
