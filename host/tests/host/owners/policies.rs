//! What `check` says of owners.

use super::*;

const HELPER: &str = "networks = ['helper']\n[network.helper]\nurls = ['http://127.0.0.1:1']\n\
    accepts = ['user:*', 'team:*']\nresponse_secrecy = []\nconsent = true\npurpose = 'To help'";

fn holds(site: &Site, tag: &str, never: &str, except_via: &str) -> bool {
    let assertion =
        format!("\n[[assert]]\ntag = '{tag}'\nnever = '{never}'\nexcept_via = [{except_via}]");
    site.write("asserted.toml", site.read("policy.toml") + &assertion);
    let checked = site.run("check asserted.toml --policy-only");
    assert!(
        checked.status == 0 || checked.stderr.contains("an assertion fails"),
        "{}",
        checked.stderr
    );
    checked.status == 0
}

#[test]
fn an_assertion_counts_what_owners_can_allow_unless_it_excepts_them() {
    let site = site(HELPER);
    assert!(holds(&site, "user:*", "anonymous", ""));
    assert!(
        holds(&site, "team:*", "network.*", ""),
        "nobody owns a team"
    );
    for (tag, never) in [("user:*", "network.*"), ("doc:*", "login")] {
        assert_eq!(
            ["", "'owner'"].map(|via| holds(&site, tag, never, via)),
            [false, true],
            "{tag}"
        );
    }
    site.edit(
        "policy.toml",
        "secrecy = []\n[database",
        "secrecy = []\nreleases = true\n[database",
    );
    assert_eq!(
        ["", "'owner'"].map(|via| holds(&site, "user:*", "anonymous", via)),
        [false, true]
    );
    assert!(holds(&site, "team:*", "anonymous", ""));
    assert_has(
        &site.check().stdout,
        "(declassifies a form, if its owner agrees)",
    );

    site.edit("policy.toml", "consent = true\npurpose = 'To help'", "");
    assert!(!holds(&site, "user:*", "network.*", "'owner'"));
}

#[test]
fn a_policy_that_could_not_ask_or_would_mislead_is_refused() {
    let all = "secrecy = ['user:{auth.user}', 'doc:{auth.readable}'";
    for (old, new, fault) in [
        (
            "[share.doc]",
            "[share.page]",
            "the family `page:*` is not declared",
        ),
        (
            "owns = ['user:{auth.user}']\n[share.doc]",
            "",
            "would ask an owner, and nobody owns any tag",
        ),
        (
            "owns = ['user:{auth.user}']",
            "owns = ['conn:*']",
            "no client accepts `conn:*`",
        ),
        ("purpose = 'To help'", "", "has no `purpose`"),
        ("consent = true", "", "nobody is shown a `purpose`"),
        (
            all,
            "secrecy = ['doc:{auth.readable}'",
            "lacks that user's own tag",
        ),
        (
            "path = '/all'",
            "path = '/all'\nreleases = true",
            "so it writes nothing",
        ),
        (
            "path = '/all'",
            "path = '/all'\nbrowser = 'confined'",
            "cannot carry so large a label",
        ),
        (
            "accepts = ['user:*'",
            "accepts = ['doc:{auth.readable}'",
            "only a route's `secrecy` may have that",
        ),
    ] {
        let site = site(HELPER);
        assert_eq!(site.run("check policy.toml --policy-only").status, 0);
        site.edit("policy.toml", old, new);
        assert_has(&site.run("check policy.toml --policy-only").stderr, fault);
    }
}
