//! Denials about logins, and about what a page does in the browser.

use difc_policy::Browser;

use super::{Audience, Kind, Label, Policy, Record, Route, SERVER, TagSet, edit, turned_away};
use crate::advice::{Advice, PolicyChange};
use crate::loss::Loss;

/// The browser's part of the model.
pub(super) const RULE: u8 = 16;

pub(crate) fn bad_login(why: &str) -> Record {
    Record::new(Kind::Refusal, SERVER, "did not accept a login").because(15, why)
}

pub(crate) fn unkept_cookies(route: &Route, why: &str) -> Record {
    turned_away(route).because(15, format!("the store cannot keep its cookies: {why}"))
}

pub(crate) fn browser_refused(policy: &Policy, route: &Route, why: &str) -> Record {
    turned_away(route).because(RULE, why).fix(
        Advice::from(
            "if a script of a site that you trust asked, list that site in the route's `origins`",
        )
        .or(loosening(policy, route, "unconfined")),
    )
}

pub(crate) fn other_login(route: &Route) -> Record {
    turned_away(route).because(
        RULE,
        "the request may come from a page that was opened under another login",
    )
}

pub(crate) fn token_from_page() -> Record {
    Record::new(Kind::Refusal, SERVER, "did not accept a browser's token")
        .because(
            RULE,
            "it does not name the user whose cookie logs the browser in",
        )
        .fix("have the page send no `Authorization` header".to_owned())
}

pub(crate) fn hidden_header(route: &Route, request: &Label) -> Record {
    by_page(route, "was not sent a request's header", request)
        .because(15, "its name or its value looks like a login's token")
        .fix(
            "if it is the app's own and logs nobody in, list it in `pass_headers` in [auth]"
                .to_owned(),
        )
}

pub(crate) fn followed_link(tags: TagSet) -> Record {
    Record::new(Kind::Release, SERVER, "let a link lead out of a page")
        .because(RULE, "its reader agreed, and it held")
        .tags(tags)
}

pub(crate) fn redirect_refused(
    policy: &Policy,
    route: &Route,
    page: &Label,
    target: Option<&Route>,
) -> Record {
    let whither = target.map_or("another site".to_owned(), Route::title);
    let change = match (route.browser, target) {
        (Browser::Confined, _) => None,
        (Browser::Strict, Some(_)) => Some(confining(policy, route)),
        _ => Some(loosening(policy, route, "unconfined")),
    };
    let page = Label::new(page.secrecy().families(), page.integrity().families());
    by_page(route, &format!("may not redirect to {whither}"), &page)
        .because(
            RULE,
            format!("its reply is {page}, which may not flow there"),
        )
        .fix(Advice::from("have the guest answer with a page that links there").or(change))
}

pub(crate) fn lost(policy: &Policy, route: &Route, page: &Label, loss: Loss) -> Record {
    let blocked = |what: &str| format!("had {what} blocked in a page of {}", route.title());
    let changed = |what: &str| format!("had {what} in a reply of {}", route.title());
    let next_mode = match route.browser {
        Browser::Strict if !route.one_way => "confined",
        Browser::Strict | Browser::Confined => "",
        _ => "unconfined",
    };
    let (summary, why, remedy, mode) = match loss {
        Loss::Header => (
            changed("a header dropped"),
            "it could command a browser or a proxy",
            "have the guest leave it out",
            "unconfined",
        ),
        Loss::Validator => (
            changed("a header dropped"),
            "the guest has risen, and a client would use the header in a request below that label",
            "give the route the `secrecy` that its guest rises to",
            "",
        ),
        Loss::Cookie => (
            changed("a cookie dropped"),
            "it is malformed, is past the limits, or has the name of a login's cookie",
            "have the guest set at most 16, of 4 KiB each, with names of its own",
            "",
        ),
        Loss::Display => (
            changed("its body sent as a download"),
            "a browser would act on addresses in it that the host cannot check",
            "have the guest answer with HTML, which may embed pictures, audio and video",
            next_mode,
        ),
        Loss::Type => (
            changed("its type changed to text"),
            "a browser would open labelled JSON or a PDF with links that the host cannot check",
            "",
            "",
        ),
        Loss::Encoding => (
            changed("a page refused"),
            "the host must read a labelled page, and knows only gzip and deflate",
            "have the guest send it uncompressed",
            "",
        ),
        Loss::Repeat => (
            changed("its head refused"),
            "the guest has risen, and a browser would answer that head with a request below that label",
            "give the route the `secrecy` that its guest rises to",
            "",
        ),
        Loss::Outward => (
            blocked("a request or a frame"),
            "a confined page may use only this site's routes, and has no frames",
            "serve a copy of the script, font or style from a `dir`",
            "",
        ),
        Loss::Unconfinable => (
            changed("its scripts left out"),
            "the page cannot be confined there",
            "open it in a browser that can confine it, such as Chromium, over HTTPS or on localhost; away from localhost, set `frame_origin` in [server]",
            "",
        ),
        Loss::Storage => (
            blocked("a change to its storage"),
            "the host could not keep it",
            "have the page keep less, or keep it in a bucket",
            "",
        ),
        Loss::Script if route.browser == Browser::Confined => (
            blocked("a script"),
            "the page was opened outside its frame",
            "",
            "",
        ),
        _ if route.browser == Browser::Scripts => (
            blocked("a request"),
            "it may use only its own origin",
            "serve a copy from a `dir`",
            next_mode,
        ),
        Loss::Script => (
            blocked("a script"),
            "a strict page has none",
            "have the page use forms and links",
            next_mode,
        ),
        Loss::Form => (
            blocked("a form"),
            "it may be sent only to a path under which every route has the page's label or a higher one",
            "have the page link to a form on the other route",
            next_mode,
        ),
        Loss::Resource => (
            blocked("a resource"),
            "it must come from a `dir`, or from a path under which every route has the page's label",
            "serve a copy from a `dir`",
            next_mode,
        ),
        Loss::Frame => (
            blocked("a frame, a hint or a connection"),
            "a strict page has none",
            "have the page leave it out",
            next_mode,
        ),
        Loss::HiddenLink => (
            blocked("part of an SVG"),
            "a <use> of another file, or an animated `href`, could make a link that the host has not seen",
            "have the page hold the symbol itself, or show the file in an <img>",
            "",
        ),
        Loss::DeadLink => (
            blocked("a link"),
            "it is code or a document, or is longer than 8 KiB",
            "have the page link to a route that answers with it",
            "",
        ),
        Loss::Attribute => (
            blocked("an attribute"),
            "`ping`, `ismap`, `referrerpolicy`, a window's name or a PDF's name could send something along with a click",
            "have the page leave it out",
            "",
        ),
        Loss::Markup => (
            blocked("a tag"),
            "it never ends, or has more than 8 MiB or 256 attributes",
            "have the guest close it, and link to large data",
            "",
        ),
    };
    let record = by_page(route, &summary, page).because(RULE, why);
    match (remedy, mode) {
        ("", _) => record,
        (_, "") => record.fix(remedy),
        (_, "confined") if loss == Loss::Script => record.fix(confining(policy, route)),
        (_, "confined") => record.fix(Advice::from(remedy).or(confining(policy, route))),
        _ => record.fix(Advice::from(remedy).or(loosening(policy, route, mode))),
    }
}

/// Why a guest that answers `audience` may not change its label, and what to do.
pub(super) fn settled(record: Record, audience: Audience) -> Record {
    match audience {
        Audience::PartOfPage => record
            .because(RULE, "it is serving part of a page, whose label lacks")
            .fix("give the page's route that `secrecy`, so that its parts start with it"),
        _ => record
            .because(
                RULE,
                "it has sent the head of a page, which fixed its label without",
            )
            .fix("read before sending the head, or give its route that `secrecy`".to_owned()),
    }
}

fn by_page(route: &Route, summary: &str, page: &Label) -> Record {
    Record::new(
        Kind::Denial,
        route.domain().map_or(SERVER, |domain| &domain.name),
        summary,
    )
    .labelled(page)
}

fn loosening(policy: &Policy, route: &Route, mode: &str) -> PolicyChange {
    edit(policy, &route.location, &format!("browser = \"{mode}\"")).noting("That trusts its pages")
}

fn confining(policy: &Policy, route: &Route) -> PolicyChange {
    edit(policy, &route.location, "browser = \"confined\"")
        .noting("Its scripts then run, and still cannot leak")
}
