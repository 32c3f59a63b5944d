//! What holds for every page: its policies are valid, its links lead somewhere, and nothing is left out.

use super::json_schema::{Extent, as_json, printed_schema, validate};
use super::markdown::Page;
use crate::support::*;

#[test]
fn every_whole_policy_passes_check_with_no_warning() {
    let mut checked = 0;
    for page in Page::all() {
        for block in (page.blocks_in("toml")).filter(|block| block.text.starts_with("version")) {
            let output = Site::new(&block.text).run("check policy.toml --policy-only");
            let verdict = (output.status, output.stderr.as_str());
            assert_eq!(verdict, (0, ""), "{}", page.path.display());
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn every_part_of_a_policy_has_known_keys_of_the_right_types() {
    let (schema, mut checked) = (printed_schema(), 0);
    let check = |text: &str| validate(&schema, &as_json(text), Extent::Fragment);
    for page in Page::all() {
        for block in page.blocks_in("toml") {
            assert_eq!(check(&block.text), Ok(()), "{}", page.path.display());
            checked += 1;
        }
    }
    assert!(checked >= 20);
    assert_eq!(check("[domain.app]\nstart = true"), Ok(()));
    assert!(check("[domain.app]\nstart = 'yes'").is_err());
    assert!(check("[domain.app]\nstarts = true").is_err());
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let (mut broken, mut checked) = (Vec::new(), 0);
    for page in Page::all() {
        for target in page.targets().filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = match file {
                "" => page.path.clone(),
                file => page.path.with_file_name(file),
            };
            let has_heading = || Page::read(&file).anchors().any(|own| own == anchor);
            if !(file.exists() && (anchor.is_empty() || has_heading())) {
                broken.push(format!("{}: {target}", page.path.display()));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 100, "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page_of_the_manual() {
    let readme = Page::read("README.md");
    let targets: Vec<_> = readme.targets().map(|to| repository().join(to)).collect();
    for page in Page::all() {
        let is_manual = page.path.starts_with(repository().join("docs"));
        assert!(
            !is_manual || targets.contains(&page.path),
            "{}",
            page.path.display()
        );
    }
}

#[test]
fn the_commands_page_has_every_command() {
    let help = Site::new("").run("--help").ok();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let mut commands: Vec<_> = names.filter(|name| *name != "help").collect();
    let page = Page::read("docs/reference/commands.md");
    let headings = (page.prose.iter()).filter_map(|line| line.strip_prefix("## `difc-host "));
    let mut listed: Vec<_> = (headings.filter_map(|rest| rest.split([' ', '`']).next())).collect();
    commands.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, commands);
    assert!(commands.contains(&"serve"));
}

#[test]
fn the_wit_page_has_every_function_in_order() {
    let wit = std::fs::read_to_string(repository().join("host/wit/host.wit")).unwrap();
    let (mut declared, mut interface, mut resource) = (Vec::new(), "", "");
    for line in wit.lines().filter(|line| !line.contains("///")) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["interface", name, "{"] => interface = name,
            ["resource", name, "{"] => resource = name,
            ["}"] => resource = "",
            [name, ..] if line.contains(" func(") => {
                let dot = if resource.is_empty() { "" } else { "." };
                let name = name.trim_end_matches(':');
                declared.push(format!("{interface}: {resource}{dot}{name}"));
            }
            _ => {}
        }
    }
    let page = Page::read("docs/reference/wit.md");
    let (mut listed, mut interface) = (Vec::new(), None);
    for line in &page.prose {
        let name = line.split(['`', '(']).nth(1);
        if line.starts_with("## ") {
            interface = name;
        } else if let Some(interface) = interface.filter(|_| line.starts_with("| `")) {
            listed.push(format!("{interface}: {}", name.unwrap()));
        }
    }
    assert_eq!(listed, declared);
    assert!(declared.len() > 40);
}
