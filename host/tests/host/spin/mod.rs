//! Apps written for Spin, which know nothing of this host.

mod headers;
mod init;
mod manifests;
mod sdks;
mod stores;
mod stubs;

use crate::support::*;

/// A folder with `manifest` as its `spin.toml`, and no policy.
fn app(manifest: &str) -> Site {
    let site = Site::new("");
    std::fs::remove_file(site.path("policy.toml")).unwrap();
    site.write("spin.toml", manifest);
    site
}

/// The component `app` behind `/app/...`. `lines` go into its table and after it.
fn manifest(guest: &str, lines: &str) -> String {
    format!(
        "spin_manifest_version = 2\n[application]\nname = 'test'\n\
         [[trigger.http]]\nroute = '/app/...'\ncomponent = 'app'\n\
         [component.app]\nsource = '{guest}.wasm'\n{lines}\n"
    )
}

/// A user of the accounts that `init` sets up.
struct Account(String);

impl Account {
    fn add(site: &Site, name: &str) -> Self {
        let added = site.feed(&format!("user add policy.toml {name}"), b"long enough\n");
        Finished::of(added).ok();
        let token = site
            .run(&format!("user token policy.toml {name} test"))
            .ok();
        Self(format!("authorization: Bearer {}\r\n", token.trim()))
    }

    fn ask(&self, server: &Server, method: &str, path: &str, body: &str) -> Response {
        server.connect().ask(ANONYMOUS, method, path, &self.0, body)
    }

    /// The app's answer to each line.
    #[track_caller]
    fn run(&self, server: &Server, script: &str) -> Vec<String> {
        self.ask(server, "POST", "/app/run", script).lines()
    }
}
