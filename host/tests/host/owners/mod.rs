//! What owners decide: sharing, consent, releases, and their own data.

mod consent;
mod overview;
mod policies;
mod releases;
mod sharing;
mod stored;
mod under_way;

use serde_json::{Value, json};

use crate::support::*;

const MALLORY: Who<'_> = user("mallory");
const OWNS: &str = "owns = ['user:{auth.user}']\n[share.doc]\n[role.hr]";
const ROUTES: [(&str, &str); 5] = [
    ("/docs/{id}", "'doc:{path.id}'"),
    ("/both/{id}", "'doc:{path.id}', 'user:{auth.user}'"),
    ("/teams/{team}", "'team:{path.team}'"),
    ("/mine", "'user:{auth.user}'"),
    (
        "/all",
        "'user:{auth.user}', 'doc:{auth.readable}', 'team:{auth.readable}'",
    ),
];

/// `policy` with documents, and with each user owning their own tag.
fn with_owners(policy: &str) -> String {
    policy
        .replacen("payroll =", "'doc:*' = 'One document'\npayroll =", 1)
        .replacen("[role.hr]", OWNS, 1)
}

/// Each of [`ROUTES`] leads to the probe, and with `/sql` after it to Spin's guest. `lines` go into
/// the probe's table, and after it.
fn site(lines: &str) -> Site {
    let route = |(path, tags): &(&str, &str)| {
        format!(
            "[[route]]\npath = '{path}'\ndomain = 'app'\nsecrecy = [{tags}]\n\
             [[route]]\npath = '{path}/sql'\ndomain = 'sql'\nsecrecy = [{tags}]\n"
        )
    };
    let site = Site::new(&format!(
        "{}{}[[route]]\npath = '/'\ndomain = 'app'\nsecrecy = []\n[database.default]\nmigrations = 'migrations'\n\
         [domain.sql]\ncomponent = 'spin.wasm'\ndatabases = ['default']\n\
         [domain.app]\ncomponent = 'aware.wasm'\nbuckets = ['default']\n{lines}\n",
        with_owners(PREAMBLE),
        ROUTES.iter().map(route).collect::<String>()
    ));
    site.write("migrations/1.sql", NOTES);
    site
}

struct Document {
    tag: String,
    path: String,
}

impl Document {
    fn with_tag(tag: &str) -> Self {
        let path = tag.replace("doc:", "/docs/");
        Self {
            tag: tag.to_owned(),
            path,
        }
    }

    fn sql(&self) -> String {
        format!("{}/sql", self.path)
    }
}

impl Server {
    fn try_act(&self, who: Who<'_>, act: Value) -> Response {
        self.post(who, "/_difc/me", &act.to_string())
    }

    #[track_caller]
    fn act(&self, who: Who<'_>, act: Value) -> Value {
        self.try_act(who, act).ok().parse().unwrap()
    }

    #[track_caller]
    fn view(&self, who: Who<'_>, page: &str) -> Value {
        self.get(who, &format!("/_difc/me{page}"))
            .ok()
            .parse()
            .unwrap()
    }

    #[track_caller]
    fn make(&self, who: Who<'_>, name: &str) -> Document {
        let made = self.act(who, json!({ "act": "new", "family": "doc", "name": name }));
        Document::with_tag(made["tag"].as_str().unwrap())
    }

    /// `owner` offers it, and `receiver` accepts.
    #[track_caller]
    fn share(&self, owner: Who<'_>, document: &Document, receiver: Who<'_>, right: &str) {
        self.act(
            owner,
            json!({ "act": "share", "tag": document.tag, "user": receiver.user, "right": right }),
        );
        self.act(receiver, json!({ "act": "accept", "tag": document.tag }));
    }

    fn unshare(&self, owner: Who<'_>, document: &Document, receiver: Who<'_>) -> Response {
        self.try_act(
            owner,
            json!({ "act": "unshare", "tag": document.tag, "user": receiver.user }),
        )
    }

    fn status(&self, who: Who<'_>, document: &Document) -> u16 {
        self.try_script(who, &document.path, "say hello").status
    }
}
