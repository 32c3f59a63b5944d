//! Who has one document, and its invitations.

use difc_owners::{Access, MAX_INVITATION_DAYS, MAX_NAME_CHARS, Member, OwnerError, Receiver};
use difc_policy::{OWNERS_PAGE, Right};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::forms::{BACK, Forms, button, choice_of_right, input, may, name, rows};
use super::{Answer, Me};
use crate::own_pages::layout::escaped;
use crate::response::Response;

pub(super) const WARNING: &str =
    "<p><small>All who have a document can read what you put in it.</small></p>\n";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'-').remove(b'_');

pub(super) fn address(tag: &str) -> String {
    format!(
        "{OWNERS_PAGE}/documents/{}",
        utf8_percent_encode(tag, ESCAPED)
    )
}

pub(super) async fn page(me: &Me<'_>, tag: &str) -> Answer {
    let access = access(me, tag).await?;
    let (document, given) = (&access.document, [("tag", tag)]);
    Ok(me.page(&document.name, &access, |forms| {
        let is_owner = document.right == Right::Owner;
        let open = (document.path.as_ref())
            .map(|path| format!(r#"<a class="button" href="{}">Open it</a>"#, escaped(path)));
        format!(
            "<p>You may {} this document.</p>{}\n<h2>Who has it</h2>\n{}{}{}{BACK}",
            may(document.right),
            open.unwrap_or_default(),
            rows(
                access
                    .members
                    .iter()
                    .map(|member| row(member, tag, is_owner.then_some(forms)))
            ),
            if is_owner {
                for_owner(&access, forms)
            } else {
                String::new()
            },
            forms.form("leave", &given, &button("quiet", "Give up your share")),
        )
    }))
}

pub(super) async fn deletion(me: &Me<'_>, tag: &str) -> Answer {
    let access = access(me, tag).await?;
    Ok(me.page("Delete this document?", &access, |forms| {
        format!(
            "<p>All that is stored in {} will be erased, for everyone and for good.</p>\n{}{BACK}",
            name(&access.document.name),
            forms.form("delete", &[("tag", tag)], &button("danger", "Delete it"))
        )
    }))
}

pub(super) async fn invitation(me: &Me<'_>, tag: &str, secret: &str) -> Answer {
    let asked = [tag, secret].map(str::to_owned);
    let offered = me
        .with_owner(move |owner| owner.invitation(&owner.document(&asked[0])?, &asked[1]))
        .await?;
    Ok(me.page("Join this document?", &offered, |forms| {
        format!(
            "<p>{} invites you, {}, to {} a document.</p>\n{WARNING}{}{BACK}",
            name(&offered.by),
            name(&me.user),
            may(offered.right),
            forms.form(
                "join",
                &[("tag", tag), ("secret", secret)],
                &button("", "Accept")
            )
        )
    }))
}

pub(super) fn new_invitation(me: &Me<'_>, tag: &str, link: &str) -> Response {
    me.page("The invitation", &(), |_| {
        format!(
            "<p>Any user who has this link can join, until it ends or somebody is removed. It is shown only now.</p>\n\
             <p class=\"address\">{}</p>\n<nav><a href=\"{}\">Back to the document's sharing</a></nav>",
            escaped(&(me.client.origin().unwrap_or_default() + link)),
            address(tag)
        )
    })
}

async fn access(me: &Me<'_>, tag: &str) -> Result<Access, OwnerError> {
    let tag = tag.to_owned();
    me.with_owner(move |owner| owner.access(&owner.document(&tag)?))
        .await
}

/// It has a button only if there are `forms`.
fn row(member: &Member, tag: &str, forms: Option<&Forms<'_>>) -> String {
    let (kind, who) = match &member.receiver {
        Receiver::User(user) => ("user", user),
        Receiver::Group(group) => ("group", group),
    };
    let waiting = if member.is_waiting {
        ", has not accepted"
    } else {
        ""
    };
    let remove = forms.map(|forms| {
        forms.form(
            "unshare",
            &[("tag", tag), (kind, who)],
            &button("quiet", "Remove"),
        )
    });
    format!(
        "<span>{} <small>{kind}, {}{waiting}</small></span>{}",
        name(who),
        member.right.name(),
        remove.unwrap_or_default()
    )
}

fn for_owner(
    Access {
        document,
        invitations,
        ..
    }: &Access,
    forms: &Forms<'_>,
) -> String {
    let (given, rights) = ([("tag", document.tag.as_str())], choice_of_right());
    let who = input("With the user", "user", "autocomplete=\"off\"")
        + &input("Or with the group", "group", "autocomplete=\"off\"");
    let days = input(
        "For how many days",
        "days",
        &format!(r#"type="number" value="7" min="1" max="{MAX_INVITATION_DAYS}" required"#),
    );
    let cancel = (*invitations > 0).then(|| {
        forms.form(
            "cancel-invitations",
            &given,
            &button(
                "quiet",
                &format!("Cancel the open invitations ({invitations})"),
            ),
        )
    });
    let title = input(
        "Its name",
        "name",
        &format!(
            r#"value="{}" required maxlength="{MAX_NAME_CHARS}""#,
            escaped(&document.name)
        ),
    );
    format!(
        "<h2>Share it</h2>\n{}<h2>Invite by a link</h2>\n{}{}<h2>Change it</h2>\n{}<a class=\"button danger\" href=\"{}/delete\">Delete it…</a>\n",
        forms.form(
            "share",
            &given,
            &format!("{who}{rights}{}", button("", "Share"))
        ),
        forms.form(
            "invite",
            &given,
            &format!("{rights}{days}{}", button("", "Make a link"))
        ),
        cancel.unwrap_or_default(),
        forms.form("rename", &given, &(title + &button("quiet", "Rename"))),
        address(&document.tag),
    )
}
