//! From each of the monitor's values to the function that words it.

use difc_label::Tag;
use difc_monitor::{Attempt, Event, MailboxEnd, Release, Report, TurnedAway, Unfit};

use super::*;

/// The record of what happened to a guest, with every tag spelt out.
pub(crate) fn of_report(Report { state, event, text }: &Report) -> Record {
    let (guest, domain) = (&**state, &*state.domain);
    let unfinished =
        |kind, summary| Record::new(kind, &domain.name, summary).labelled(&guest.label);
    let record = match &**event {
        Event::NoBucket => no_bucket(guest, text),
        Event::NoDatabase => no_database(guest, text),
        Event::NoMailbox(MailboxEnd::Sending) => no_mailbox(guest, "sends", &domain.sends, text),
        Event::NoMailbox(MailboxEnd::Receiving) => {
            no_mailbox(guest, "receives", &domain.receives, text)
        }
        Event::NoCallee => no_domain(guest, "calls", &domain.calls, text),
        Event::NoChildDomain => no_domain(guest, "spawns", &domain.spawns, text),
        Event::NoNetwork(origin) => no_network(guest, origin.as_ref()),
        Event::NoSocket(url) => no_socket(guest, url, "urls"),
        Event::NoListener(url) => no_socket(guest, url, "listen"),
        Event::NoName => no_name(guest, text),
        Event::NotOffered => not_offered(guest),
        Event::Withheld(location) => withheld(guest, location),
        Event::ReadOnly(object) => read_only(guest, object),
        Event::OnlyReads(place) => only_reads(guest, place),
        Event::WriteDown(object, from, to) => write_down(guest, object, from, to),
        Event::SendDown(mailbox, message) => send_down(guest, mailbox, message),
        Event::AboveCeiling(what, label) => above_ceiling(guest, may_not(what), label),
        Event::LabelTooLarge(what) => label_too_large(guest, may_not(what)),
        Event::ReplyKept(shown) => reply_kept(guest, shown),
        Event::FixedLabel(wanted) => fixed_label(guest, wanted),
        Event::Unprivileged(what, lacking) => unprivileged(guest, &attempt(what), lacking),
        Event::TooManyPrivileges => too_many_privileges(guest),
        Event::TooDeep(what) => too_deep(guest, &attempt(what)),
        Event::DuringInit(what) => during_init(guest, &attempt(what)),
        Event::UnfitCallee(callee, Unfit::NoValue(_)) => withheld(guest, &callee.location),
        Event::UnfitCallee(callee, Unfit::AboveSingleton(tags)) => {
            call_above_singleton(guest, callee, tags.clone())
        }
        Event::UnfitCallee(callee, Unfit::Unanswerable(label)) => {
            unanswerable_call(guest, callee, label)
        }
        Event::UnfitForProgram(unfit, accepts) => {
            program_refused(&guest.policy, domain, unfit, accepts)
        }
        Event::BelowOwnLabel(child, own, label) => below_own_label(guest, child, own, label),
        Event::FunctionRefuses(function) => function_refuses(guest, function),
        Event::PeerRefuses(peer) => peer_refuses(guest, peer),
        Event::RequestNotListed(network, method, uri) => not_allowed(guest, network, method, uri),
        Event::ForbiddenAddress(network, why) => forbidden_address(guest, network, *why),
        Event::NotACommand(network) => not_a_command(guest, network),
        Event::AcrossLabels(from, to) => across_labels(guest, from, to),
        Event::LostLabel(mount) => lost_label(guest, mount),
        Event::BelowMount(mount, label) => below_mount(guest, mount, label),
        Event::RowRefused(database, why) => row_refused(guest, database, *why, text),
        Event::CutUpload(peer) => cut_upload(guest, peer),
        Event::CutSocket(peer) => cut_socket(guest, peer),
        Event::CutCall => cut_call(guest),
        Event::CutTransaction => cut_transaction(guest),
        Event::HiddenOutput => hidden_output(guest),
        Event::Dropped(Some(mailbox)) => dropped(guest, &mailbox.table),
        Event::Dropped(None) => dropped(guest, "its queue of one-way requests"),
        Event::LateCheckpoint => late_checkpoint(guest),
        Event::RepeatedRandom(state) => repeated_random(guest, state),
        Event::Erased => erased(guest),
        Event::Unrecorded(cause) => unrecorded_release(guest, cause),
        Event::Failed(summary) => unfinished(Kind::Failure, summary),
        Event::Warned(summary) => unfinished(Kind::Warning, summary),
    };
    record.with_text(text)
}

pub(crate) fn of_release(used: Release<'_>) -> Record {
    let (guest, record) = match used {
        Release::Link(tags) => return followed_link(tags),
        Release::Form(route, user, tags) => return released_form(route, user, tags),
        Release::ByOwner(user, tag, act) => return by_owner(user, tag, act),
        Release::Steered(tool, tags) => return steered(tool, tags),
        Release::ByAgentsUser(user, name, tool, tags) => {
            return by_agents_user(user, name, tool, tags);
        }
        Release::ToReceiver(guest, tags) => (guest, release(guest, tags)),
        Release::Asked(guest, what, held) => (guest, exercised(guest, &attempt(what), held)),
        Release::EndorsedInput(guest, source, tags) => {
            let source = source.map_or("what it is called with", |location| &location.table);
            (guest, endorsed_input(guest, source, tags))
        }
    };
    fit_to_show(guest, record)
}

pub(crate) fn of_refusal(policy: &Policy, why: TurnedAway<'_>) -> Record {
    let by_browser = |route, why| browser_refused(policy, route, why);
    match why {
        TurnedAway::NotAProxy(auth, login, peer) => stranger(policy, auth, login, peer),
        TurnedAway::NoLogin(route) => no_login(policy, route),
        TurnedAway::NotInRole(route, client) => not_in_role(policy, route, client),
        TurnedAway::MissingClaim(route) => missing_claim(route),
        TurnedAway::NotVouched(route, tags, client) => not_vouched(route, tags, client),
        TurnedAway::NotAccepted(route, tags, client) => not_accepted(policy, route, tags, client),
        TurnedAway::NotShared(route, share) => not_shared(route, share),
        TurnedAway::OnlyReads(route) => reader_turned_away(route),
        TurnedAway::NotOwned(tags) => not_owned(tags),
        TurnedAway::MayNotMake(share) => may_not_make(share),
        TurnedAway::AboveSingleton(route, domain, tags) => {
            above_singleton(policy, route, domain, tags)
        }
        TurnedAway::CrossSitePost(route) => by_browser(route, "another site posted to it"),
        TurnedAway::CrossSiteEmbed(route) => by_browser(route, "another site embedded it"),
        TurnedAway::ServiceWorker(route) => {
            by_browser(route, "a service worker would see every later page")
        }
        TurnedAway::OtherLogin(route) => other_login(route),
        TurnedAway::TokenFromPage => token_from_page(),
        TurnedAway::OutsideFrame => outside_frame(),
        TurnedAway::StalePage(tags) => stale_page(tags),
        TurnedAway::AbovePage(route, tags) => above_page(route, tags),
        TurnedAway::UnlistedOrigin(route) => unlisted_origin(route),
        TurnedAway::OriginRefuses(route, origin, tags, client) => {
            origin_refuses(policy, route, origin, tags, client)
        }
        TurnedAway::OriginVouches(route, origin, tags) => {
            origin_vouches_for_nothing(route, origin, tags)
        }
        TurnedAway::Agent(tool, obstacle, label, user, arguments) => {
            stopped_agent(policy, tool, obstacle, label, user).with_text(arguments)
        }
        TurnedAway::Redirect(route, page, target, address) => {
            redirect_refused(policy, route, page, target).with_text(address)
        }
    }
}

/// Gives only the family of each member that the guest may have named.
pub(crate) fn fit_to_show(guest: &LabelState, record: Record) -> Record {
    record.widening(|tag: &Tag| !guest.is_named_by_host(tag))
}

fn may_not(what: &Attempt) -> String {
    format!("may not {}", attempt(what))
}

fn attempt(what: &Attempt) -> String {
    match what {
        Attempt::Read(location) => return format!("read {location}"),
        Attempt::PassPrivileges(whither) => return format!("pass privileges {whither}"),
        Attempt::LabelHandle(handle) => return format!("label {handle}"),
        Attempt::Lower(data) => return format!("lower the label of {data}"),
        Attempt::ChangeLabel => "change its label",
        Attempt::Call => "make a call",
        Attempt::StartChild => "start a child",
        Attempt::LabelChild => "start a child with that label",
        Attempt::ReachStore => "reach the store at that label",
        Attempt::OpenMailbox => "open a mailbox",
        Attempt::GainPrivileges => "gain privileges",
        Attempt::ProvePrivileges => "prove that it holds privileges",
        Attempt::PassToChild => "pass privileges to a child",
        Attempt::LowerInstance => "lower the label of its instance",
        Attempt::LowerChild => "lower the label of a child",
        Attempt::LowerMessage => "lower the label of a message",
    }
    .to_owned()
}
