//! The `site` guest behind a public root and a few labelled routes.

use super::{PREAMBLE, SALARY, Site};

pub const HEADER_LOGIN: &str =
    "kind = \"header\"\ngroups = \"x-forwarded-groups\"\nproxies = [\"127.0.0.1/32\"]";

/// `auth` takes the place of [`HEADER_LOGIN`].
pub fn pages_site(auth: &str, mode: &str) -> Site {
    let routes = [
        ("/...", "[]"),
        ("/open/...", "[]"),
        ("/private/...", "['user:{auth.user}']"),
        ("/teams/{team}/...", "['team:{path.team}']"),
    ];
    let routes: String = routes.map(|(path, tags)| format!("[[route]]\npath = '{path}'\ndomain = 'site'\nsecrecy = {tags}\nbrowser = '{mode}'\n")).concat();
    let of_folder = (mode != "strict").then(|| format!("browser = '{mode}'"));
    let of_folder = of_folder.unwrap_or_default();
    let site = Site::new(&format!(
        "{}{routes}[[route]]\npath = '/static/...'\ndir = 'static'\n{of_folder}\n\
         [domain.site]\ncomponent = 'site.wasm'\nclearance = ['payroll']\nmounts = ['pages', 'open', 'salaries']\n\
         [mount.pages]\nhost = 'pages'\nguest = '/pages'\n[mount.open]\nhost = 'open'\nguest = '/open'\nwritable = true\n\
         [mount.salaries]\nhost = 'salaries'\nguest = '/salaries'\nsecrecy = ['payroll']\n",
        PREAMBLE.replace(HEADER_LOGIN, auth)
    ));
    site.write("salaries/ceo", SALARY);
    site.write("open/seen", "");
    site.write("static/style.css", "h1 { color: rgb(1, 2, 3) }");
    site.page("echo", "", "{request}");
    site
}

impl Site {
    /// `head` is more lines, each with its end.
    pub fn page(&self, name: &str, head: &str, html: &str) {
        self.write(
            &format!("pages/{name}"),
            format!("200\ncontent-type: text/html\n{head}\n<!doctype html>{html}"),
        );
    }
}
