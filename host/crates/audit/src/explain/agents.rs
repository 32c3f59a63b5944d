//! Records of an agent's calls, and of what its user decides.

use difc_label::{Member, Tag};
use difc_monitor::{Obstacle, Unvouched};
use difc_policy::Tool;

use super::{Bindings, Kind, Label, Placeholder, Policy, Record, TagSet, locate};

const AGENT: &str = "the agent";
const AGENTS_RULE: u8 = 19;

/// For the agent and its user, who are not told of the policy's file.
pub fn explain_obstacle(tool: &Tool, obstacle: &Obstacle) -> String {
    record_of(tool, obstacle).explain_to_guest()
}

pub(super) fn stopped_agent(
    policy: &Policy,
    tool: &Tool,
    obstacle: &Obstacle,
    label: &Label,
    user: &Bindings,
) -> Record {
    let (table, source) = (locate(policy, &tool.location), &tool.source);
    let fix = match obstacle {
        Obstacle::Unaccepted(tags) => format!(
            "have its user agree, or start a new conversation; or, if the tool is to be trusted with all of {}, add that to `accepts` in {table}",
            tags.families()
        ),
        Obstacle::Recipient(..) => "have its user agree, or name the recipient".to_owned(),
        Obstacle::Untrusted(_, Unvouched::Call) => format!(
            "have its user agree, or start a new conversation; or name the arguments that matter, with `steers` in {table}"
        ),
        Obstacle::Untrusted(..) => "have its user agree, or give the value".to_owned(),
        Obstacle::Unanswerable(tags) => format!(
            "add {} to `accepts` in [mcp], if the agent's user and its model's provider may see all of it",
            tags.families()
        ),
        Obstacle::Repeated(_) => format!(
            "once the server keeps none of that, run `difc-host agent forget POLICY {source}`"
        ),
        _ => String::new(),
    };
    let mut record = record_of(tool, obstacle).labelled(label);
    record.receiver = user.get(&Placeholder::User).map(ToString::to_string);
    // A tool may have spelled a secret in the name of a member.
    let is_hidden = |tag: &Tag| matches!(tag.which_member(), Member::One(name) if !user.holds(name) && !policy.tags.spells(tag));
    record
        .widening(is_hidden)
        .fix((!fix.is_empty()).then_some(fix))
}

pub(super) fn steered(tool: &Tool, tags: TagSet) -> Record {
    Record::new(Kind::Release, AGENT, format!("calls {}", tool.location))
        .because(
            AGENTS_RULE,
            "the arguments that steer the call give it the integrity",
        )
        .tags(tags)
}

pub(super) fn by_agents_user(
    user: &Bindings,
    name: &str,
    tool: Option<&Tool>,
    tags: TagSet,
) -> Record {
    let user = user
        .get(&Placeholder::User)
        .map_or("its user".to_owned(), |own| format!("{own:?}"));
    let (summary, act) = match tool {
        Some(tool) => (
            format!("may call {} once", tool.location),
            "saw the call of",
        ),
        None => ("starts a new conversation".to_owned(), "reset"),
    };
    Record::new(Kind::Release, AGENT, summary)
        .because(AGENTS_RULE, format!("{user} {act} {name:?}, and waived"))
        .tags(tags)
}

fn record_of(tool: &Tool, obstacle: &Obstacle) -> Record {
    let none = &TagSet::default();
    let untrusted = "it has read untrusted text, and";
    let (rule, reason, tags) = match obstacle {
        Obstacle::Unaccepted(tags) => (
            1,
            "it has read secrets, and the tool does not accept".to_owned(),
            tags,
        ),
        Obstacle::Recipient(argument, tags) => (
            AGENTS_RULE,
            format!(
                "`{argument}` names someone whom the user has not, and who cannot already read all that it has read under"
            ),
            tags,
        ),
        Obstacle::Untrusted(tags, Unvouched::Call) => (
            1,
            format!("{untrusted} the tool requires the integrity"),
            tags,
        ),
        Obstacle::Untrusted(tags, Unvouched::Argument(argument)) => (
            AGENTS_RULE,
            format!(
                "{untrusted} `{argument}` comes neither from the user nor from a trusted list, so the call lacks the integrity"
            ),
            tags,
        ),
        Obstacle::Untrusted(tags, Unvouched::Link) => (
            AGENTS_RULE,
            format!(
                "{untrusted} a link in the arguments comes neither from the user nor from a trusted list, so the call lacks the integrity"
            ),
            tags,
        ),
        Obstacle::Unanswerable(tags) => {
            (6, "it may not be shown a result that has".to_owned(), tags)
        }
        Obstacle::Repeated(tags) => (
            AGENTS_RULE,
            "the server could repeat what it has been sent, and the agent may not be shown"
                .to_owned(),
            tags,
        ),
        Obstacle::AboveSingleton(tags) => (
            10,
            "a singleton's label is fixed, and the call's differs by".to_owned(),
            tags,
        ),
        Obstacle::OnlyReads => (
            17,
            "its user may only read a document in its label".to_owned(),
            none,
        ),
        Obstacle::NoValue => (
            15,
            "a placeholder of the tool has no value".to_owned(),
            none,
        ),
        Obstacle::Erased => (15, "its label's data is being erased".to_owned(), none),
        Obstacle::Unrecorded(cause) => (
            15,
            format!("the audit log cannot record that: {cause}"),
            none,
        ),
    };
    Record::new(
        Kind::Denial,
        AGENT,
        format!("may not call {}", tool.location),
    )
    .because(rule, reason)
    .tags(tags.clone())
}
