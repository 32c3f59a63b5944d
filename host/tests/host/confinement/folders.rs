//! A `dir` is as untrusted as a guest.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// `/outer/...` serves `site`, and `/inner/...` serves `inner_folder`.
fn folders(outer: &str, inner_folder: &str, inner: &str) -> Site {
    let site = Site::new(&format!(
        "{PREAMBLE}vouches = ['payroll']\n[[route]]\npath = '/outer/...'\ndir = 'site'\n{outer}\n\
         [[route]]\npath = '/inner/...'\ndir = '{inner_folder}'\n{inner}\n[domain.app]\ncomponent = 'probe.wasm'\n"
    ));
    site.write("site/index.html", "<script></script>");
    site.write(&format!("{inner_folder}/index.html"), "inner");
    site
}

#[test]
fn a_folder_is_confined_and_counted_like_any_route() {
    let never = "[[assert]]\ntag = 'payroll'\nnever = ['browser']";
    let site = |mode: &str| folders(mode, "reports", &format!("secrecy = ['payroll']\n{never}"));
    let server = site("").serve();
    assert_has(
        server
            .get(ANONYMOUS, "/outer/")
            .header("content-security-policy")
            .unwrap(),
        "sandbox",
    );
    server.says("had a script blocked in a page of [[route]] /outer/...");
    for mode in ["scripts", "unconfined"] {
        assert_has(
            &site(&format!("browser = '{mode}'")).check().stderr,
            "can reach browser /outer/...",
        );
    }
}

#[test]
fn no_cache_keeps_a_file_that_needs_a_login() {
    for guard in ["roles = ['hr']", "login = true", "secrecy = ['payroll']"] {
        let server = folders("", "reports", guard).serve();
        let kept = ["/inner/", "/outer/"].map(|path| {
            server
                .get(HANNAH, path)
                .header("cache-control")
                .map(str::to_owned)
        });
        assert_eq!(
            kept,
            [Some("private, no-store".to_owned()), None],
            "{guard}"
        );
    }
}

#[test]
fn a_folder_may_not_hold_one_that_admits_fewer() {
    for (guard, others) in [
        ("login = true", "that are not logged in"),
        ("roles = ['hr']", "outside its `roles`"),
        ("integrity = ['payroll']", "that are not logged in"),
    ] {
        assert_has(&folders("", "site/inner", guard).check().stderr, others);
        folders(guard, "site/inner", guard).check().ok();
    }
    let vouched = folders("login = true", "site/inner", "integrity = ['payroll']");
    assert_has(&vouched.check().stderr, "that do not vouch");
}

/// Generated folders with links in them, on two hosts that differ in the files outside.
#[test]
fn no_link_in_a_folder_leads_out_of_it() {
    let targets = [
        "..",
        "../reports",
        "../reports/index.html",
        "../policy.toml",
        "../.difc",
        "index.html",
        "a",
        "b",
        ".",
    ];
    let names = ["a", "b", "c", "d/index.html", "d/e"];
    let steps = [
        "a",
        "b",
        "c",
        "d",
        "e",
        "",
        "index.html",
        "reports",
        "policy.toml",
        "audit.jsonl",
        "..%2freports",
        "%2e%2e",
    ];
    let mut served = 0;
    for seed in 0..4 {
        let [zero, one] = ["zero", "one"].map(|secret| {
            let (site, mut random) = (
                folders("", "reports", "secrecy = ['payroll']"),
                StdRng::seed_from_u64(seed),
            );
            site.write("reports/index.html", secret);
            site.write(
                "policy.toml",
                format!("{}# {secret}", site.read("policy.toml")),
            );
            std::fs::create_dir(site.path("site/d")).unwrap();
            for name in names {
                let up = if name.contains('/') { "../" } else { "" };
                let target = format!("{up}{}", targets.choose(&mut random).unwrap());
                std::os::unix::fs::symlink(target, site.path(&format!("site/{name}"))).unwrap();
            }
            let server = site.serve();
            let ask = |_| {
                let path: Vec<_> = (0..random.random_range(1..4))
                    .map(|_| *steps.choose(&mut random).unwrap())
                    .collect();
                let response = server.get(ANONYMOUS, &format!("/outer/{}", path.join("/")));
                (path, response.status, response.body)
            };
            (0..150).map(ask).collect::<Vec<_>>()
        });
        assert_eq!(zero.iter().zip(&one).find(|(zero, one)| zero != one), None);
        served += zero
            .iter()
            .filter(|(path, status, _)| *status == 200 && names.contains(&path[0]))
            .count();
    }
    assert!(served > 0, "no link within a folder was followed");
}
