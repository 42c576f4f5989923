//! Checks the examples and links of the README and `docs/`. `docs/testing.md` specifies which code blocks run.

use std::fs;
use std::path::PathBuf;

use ptoas_lite::Emit;

use crate::{Shell, get_project_root};

/// The programs are built already, so `cargo run -q -p NAME -- ARGUMENTS` only runs one.
const CARGO_RUN: &str = r#"cargo() { [ "$1 $2 $3 $5" = "run -q -p --" ] && "$4" "${@:6}"; }"#;

fn read_pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(get_project_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        docs.filter(|path| path.extension() == Some("md".as_ref())).chain([get_project_root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The label and the content of each fenced block.
fn iter_code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn invokes_program(script: &str) -> bool {
    let prefixes = ["ptobc ", "ptoas-lite ", "ptosim ", "cargo run -q -p ", "$ ptobc ", "$ ptoas-lite ", "$ ptosim "];
    script.split(['\n', '|', ';']).any(|command| prefixes.iter().any(|prefix| command.trim_start().starts_with(prefix)))
}

/// A line of `...` in `expected` matches any number of lines of `actual`.
fn match_lines(expected: &[&str], actual: &[&str]) -> bool {
    match expected {
        [] => actual.is_empty(),
        [first, rest @ ..] if first.trim() == "..." => {
            (0..=actual.len()).any(|skipped| match_lines(rest, &actual[skipped..]))
        }
        [first, rest @ ..] => actual.first() == Some(first) && match_lines(rest, &actual[1..]),
    }
}

#[test]
fn documented_commands_print_the_documented_output() {
    let mut checked_count = 0;
    for (path, page) in read_pages() {
        let shell = Shell::new();
        for (label, block) in iter_code_blocks(&page).filter(|(_, block)| invokes_program(block)) {
            match label {
                "sh" => shell.run_example(&format!("{CARGO_RUN}\n{block}")),
                "console" => {
                    for step in format!("\n{block}").split("\n$ ").skip(1) {
                        let lines: Vec<_> = step.lines().collect();
                        let actual = shell.run_script(&format!("exec 2>&1; {}", lines[0])).stdout;
                        let is_match = match_lines(&lines[1..], &actual.lines().collect::<Vec<_>>());
                        assert!(is_match, "{} shows\n{step}\nbut the output is\n{actual}", path.display());
                    }
                }
                _ => continue,
            }
            checked_count += 1;
        }
    }
    assert!(checked_count >= 10, "only {checked_count} blocks were found");
}

#[test]
fn every_link_resolves_to_a_page_and_a_heading() {
    let make_anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for (path, page) in read_pages() {
        let prose: String = page.split("\n```").step_by(2).collect();
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && make_anchor(line) == heading);
            let is_resolved =
                target.exists() && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading));
            assert!(is_resolved || link.contains("://"), "{} links to {link}", path.display());
        }
    }
}

#[test]
fn every_expected_failure_has_a_documented_cause() {
    let page = fs::read_to_string(get_project_root().join("docs/tiles.md")).unwrap();
    let cases = fs::read_to_string(get_project_root().join(".ci/xfail.tsv")).unwrap();
    assert!(!cases.is_empty());
    for line in cases.lines() {
        let (_, cause) = line.split_once('\t').expect(line);
        assert!(page.contains(&format!("\n| `{cause}` |")), "docs/tiles.md does not explain the cause in: {line}");
    }
}

#[test]
fn the_architecture_page_lists_every_pass() {
    let page = fs::read_to_string(get_project_root().join("docs/architecture.md")).unwrap();
    for name in [Emit::PtoIr, Emit::Hivm].into_iter().flat_map(Emit::get_pass_names) {
        assert!(page.contains(&format!("\n| `{name}` |")), "docs/architecture.md does not list the pass `{name}`");
    }
}
