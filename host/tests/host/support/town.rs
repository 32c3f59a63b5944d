//! Several probes, each behind a route of its own name.

use super::{ANONYMOUS, Connection, PREAMBLE, Response, SALARY, Server, Site, Who};

/// Accepts every tag, so that only the domains' own privileges count.
pub const ROOT: Who<'_> = Who {
    user: Some("root"),
    groups: "",
};

const COMMON: &str = r#"
[role.root]
users = ["root"]
accepts = ["*"]
[mount.open]
host = "open"
guest = "/open"
writable = true
[mount.salaries]
host = "salaries"
guest = "/salaries"
secrecy = ["payroll"]
writable = true
"#;

/// A folder for each user.
pub const HOME_MOUNT: &str = "[mount.home]\nhost = 'users/{auth.user}'\nguest = '/home'\nsecrecy = ['user:{auth.user}']\nwritable = true";

/// Both mounts, and leave to read the secret one.
pub const CLEARED: &str = "clearance = [\"payroll\"]\nmounts = [\"open\", \"salaries\"]";

/// Each domain is its name, its component's, and more lines. `/NAME` is public, and `/my/NAME` has
/// the user's label.
pub fn town(domains: &[(&str, &str, &str)], tables: &str) -> Site {
    let more_tags = "t = ''\nu = ''\nv = ''\nchecked = ''\npayroll =";
    let mut policy = format!(
        "{}{COMMON}{tables}\n",
        PREAMBLE.replacen("payroll =", more_tags, 1)
    );
    for (name, component, lines) in domains {
        policy += &format!(
            "[[route]]\npath = '/{name}'\ndomain = '{name}'\nsecrecy = []\n\
             [[route]]\npath = '/my/{name}'\ndomain = '{name}'\nsecrecy = ['user:{{auth.user}}']\n\
             [domain.{name}]\ncomponent = '{component}.wasm'\n{lines}\n"
        );
    }
    let site = Site::new(&policy);
    site.write("salaries/ceo", SALARY);
    site
}

impl Server {
    /// Runs each command of `steps` in one request, and checks that it gives the line beside it.
    #[track_caller]
    pub fn steps(&self, who: Who<'_>, path: &str, steps: &[(&str, &str)]) {
        let script: Vec<_> = steps.iter().map(|(command, _)| *command).collect();
        assert_steps(steps, &self.script(who, path, &script.join("; ")));
    }

    /// A GET at `admin_addr`.
    pub fn admin(&self, path: &str) -> Response {
        let line = self.says("Serving health and metrics on");
        Connection::open(line.split("//").nth(1).unwrap().trim_end_matches('/'))
            .ask(ANONYMOUS, "GET", path, "", "")
    }

    /// The last line of a script.
    #[track_caller]
    pub fn last(&self, who: Who<'_>, path: &str, script: &str) -> String {
        self.script(who, path, script).pop().unwrap()
    }

    #[track_caller]
    pub fn await_file(&self, name: &str) {
        super::eventually(name, || {
            self.path(name).metadata().is_ok_and(|file| file.len() > 0)
        });
    }

    /// Stops the server, and gives its audit log as `difc-host audit` explains it.
    pub fn audit(&mut self) -> String {
        self.stop();
        self.run("audit policy.toml").stdout
    }
}

#[track_caller]
pub(super) fn assert_steps(steps: &[(&str, &str)], lines: &[String]) {
    assert_eq!(lines.len(), steps.len(), "{lines:?}");
    for ((command, wanted), line) in steps.iter().zip(lines) {
        let matches = wanted
            .strip_suffix('…')
            .map_or(line == wanted, |start| line.starts_with(start));
        assert!(
            matches,
            "`{command}` gave `{line}`, not `{wanted}`; all gave {lines:#?}"
        );
    }
}
