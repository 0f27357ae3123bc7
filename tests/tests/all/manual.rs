//! The walk-throughs, run as they are printed.

use crate::prelude::*;

/// The fenced blocks of a page, each with its language.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("\n```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.split_once('\n'))
        .collect()
}

/// Runs a page's `sh` blocks in one shell. Each line of a `text` block must be in what the block
/// before it printed.
fn follow(page: &str, project: &Project) {
    const BETWEEN: &str = "=== next block ===";
    let page = std::fs::read_to_string(repository().join(page)).unwrap();
    let blocks = blocks(&page);
    let commands = blocks
        .iter()
        .filter(|(language, _)| *language == "sh")
        .map(|(_, commands)| *commands);
    let script: String = commands
        .map(|commands| format!("echo '{BETWEEN}'\n{commands}\n"))
        .collect();
    let stop = "trap 'orchestrator team stop' EXIT";
    let output = project
        .ok(&format!("set -e; exec 2>&1; {stop}\n{script}"))
        .stdout;
    let (mut outputs, mut last) = (output.split(BETWEEN).skip(1), "");
    for (language, content) in blocks {
        match language {
            "sh" => last = outputs.next().unwrap(),
            "text" => content
                .lines()
                .for_each(|line| assert!(last.contains(line), "{line:?} is not in:\n{last}")),
            _ => {}
        }
    }
}

#[test]
fn the_researchers_walk_through_ends_in_a_current_table_and_a_package() {
    let estimator = repository().join("examples/wage-panel/estimate.py");
    let project = Project::default().plain();
    project.write("bin/estimate.py", std::fs::read(estimator).unwrap());
    let copy = project.path("bin/estimate.py");
    let project = project.env("ESTIMATOR", copy.to_str().unwrap());
    project.write(
        "bin/stata-mp",
        std::fs::read(repository().join("tests/fixtures/stata-mp.py")).unwrap(),
    );
    let path = project
        .ok("chmod +x bin/stata-mp; printf %s \"$PWD/bin:$PATH\"")
        .stdout;
    let project = project.env("PATH", &path);
    follow("docs/researcher.md", &project);
    assert!(project.read("paper/table1.tex").contains("2180") && project.has("replication/run.sh"));
}

#[test]
fn the_engineers_walk_through_ends_with_every_module_migrated_and_the_notes_back() {
    let project = Project::default();
    project.ok(
        "git config --global user.name Tester; git config --global user.email tester@example.com",
    );
    follow("docs/engineer.md", &project);
    assert!(
        project
            .read("shop/app/menu.py")
            .contains(r#"store.prefetch("menu"); item = store.load("item")"#)
    );
    assert_eq!(project.ok("git -C shop status --short app").stdout, "");
}

#[test]
fn the_chinese_quick_start_ends_in_a_word_table() {
    let project = Project::default().plain();
    follow("docs/quickstart.zh.md", &project);
    assert!(project.has("论文/表1.docx") && project.has("复现包/run.sh"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().replace(' ', "-").to_lowercase()
    };
    let docs = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in docs
        .filter(|path| path.extension().unwrap() == "md")
        .chain([repository().join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains(':'))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let content = std::fs::read(&target).unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let has_heading = String::from_utf8_lossy(&content)
                .lines()
                .any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(heading.is_empty() || has_heading, "{page:?}: {link}");
        }
    }
}
