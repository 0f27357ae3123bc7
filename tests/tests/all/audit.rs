//! Each number of a draft is held against what programs printed.

use crate::prelude::*;

const DRAFT: &str = r"\documentclass{article}
\begin{document}
As Card (1999) found, Table~\ref{t} in Section 2 has a premium of 18.0\% for 4,360 men.
% An older run gave 0.777.
Rents are 31.4159 <b>higher</b>.
\input{table}
\end{document}
";

const TABLE: &str = r"\begin{table}\caption{Wages}\label{t}
\begin{tabular}{lcc}
 & (1) & (2) \\ \hline
Member & 0.180*** & 0.094*** \\
 & (0.023) & (0.021) \\
Wed & -0.047** & 0.012 \\
 & (0.019) & (0.031) \\ \hline
N & 4,360 & 3,815 \\
\end{tabular}
Standard errors in parentheses. * p<0.1, ** p<0.05, *** p<0.01
\end{table}
";

fn project() -> Project {
    let project = Project::default().plain();
    let first = regression(
        "a",
        "lwage",
        4360,
        &[
            ("union", 0.180_021, 0.022_743),
            ("married", -0.046_68, 0.019_004),
        ],
    );
    let second = regression(
        "b",
        "lwage",
        3815,
        &[("union", 0.094_112, 0.021_3), ("married", 0.012_1, 0.031_2)],
    );
    project.write("logs/main.log", first + &second);
    project.write("draft.tex", DRAFT);
    project.write("table.tex", TABLE);
    project
}

/// Each number that does not match, as its text, its status and what was found.
fn unmatched(project: &Project, draft: &str) -> Vec<String> {
    let numbers = project
        .sh(&format!("orchestrator audit {draft} logs --json"))
        .json();
    let numbers = numbers
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["status"] != "matches");
    numbers
        .map(|it| {
            format!(
                "{} {} {}",
                text(&it["text"]),
                text(&it["status"]),
                it["found"].as_str().unwrap_or("-")
            )
        })
        .collect()
}

#[test]
fn a_true_draft_passes_and_each_number_has_its_line() {
    let project = project();
    let numbers = project
        .ok("orchestrator audit draft.tex logs --json --html page.html")
        .json();
    assert_eq!(numbers.as_array().unwrap().len(), 13);
    assert_eq!(unmatched(&project, "draft.tex"), ["31.4159 unfound -"]);
    let first = &numbers[0];
    assert_eq!(
        json!([
            first["text"],
            first["place"],
            first["in_table"],
            first["source"],
            first["found"]
        ]),
        json!(["18.0", "draft.tex:3", false, "logs/main.log:8", "0.180021"])
    );
    assert!(project.read("page.html").contains("&lt;b&gt;higher"));
    project
        .sh("orchestrator audit draft.tex logs --html table.tex")
        .exits(2);
    assert_eq!(project.read("table.tex"), TABLE);
}

#[test]
fn a_slip_of_each_kind_differs_and_shows_the_right_value() {
    let project = project();
    for (right, slip, said) in [
        ("0.094***", "0.095***", "0.095 differs 0.094112"),
        ("-0.047", "0.047", "0.047 differs -0.046680"),
        ("0.012 ", "0.012* ", "0.012 differs 0.012100 (no star)"),
        ("(0.021)", "(0.023)", "0.023 differs 0.021300"),
        ("3,815", "4,360", "4,360 differs 3815"),
    ] {
        project.write("table.tex", TABLE.replace(right, slip));
        assert_eq!(unmatched(&project, "table.tex"), [said]);
        project
            .sh("orchestrator audit draft.tex logs")
            .exits(1)
            .says("table.tex:");
    }
}

#[test]
fn a_column_that_was_copied_from_its_neighbour_matches_nothing() {
    let project = project();
    project.write("t.md", "| | (1) | (2) |\n|-|-|-|\n| Member | 0.180 | 0.180 |\n| | (0.023) | (0.023) |\n| N | 4360 | 4360 |\n");
    assert_eq!(unmatched(&project, "t.md").len(), 6);
}

#[test]
fn word_and_markdown_drafts_are_read_and_a_missing_part_fails() {
    let project = project();
    for draft in ["t.docx", "t.md"] {
        project.ok(&format!("orchestrator table logs/main.log -o {draft}"));
        let numbers = project
            .ok(&format!("orchestrator audit {draft} logs --json"))
            .json();
        assert_eq!(
            column(&numbers, "status"),
            json!(vec!["matches"; 10]),
            "{numbers}"
        );
    }
    project
        .sh("rm table.tex && orchestrator audit draft.tex logs")
        .exits(1)
        .says("includes table");
}

#[test]
fn the_examples_draft_passes_until_its_data_changes() {
    let project = Project::default().plain();
    let numbers = project.ok("orchestrator init --example >&2 && orchestrator build >&2 && orchestrator audit paper/draft.tex --json").json();
    assert_eq!(column(&numbers, "status"), json!(vec!["matches"; 65]));
    project.ok("sed -i 2,401d wage_panel.csv && orchestrator build");
    project
        .sh("orchestrator audit paper/draft.tex")
        .exits(1)
        .says("outdated: 4,360")
        .says("is now 3960");
}

#[test]
fn in_the_text_an_error_belongs_to_its_estimate_and_a_plus_is_no_minus() {
    let project = project();
    project.write("a.md", "Marriage lowers it by 0.047 (s.e. 0.019).\n\nIt is +0.0467.\n\nMembers gain 0.0941 (s.e. 0.0227).\n");
    assert_eq!(
        unmatched(&project, "a.md"),
        ["0.0467 unfound -", "0.0227 differs 0.021300"]
    );
}

#[test]
fn a_whole_or_round_number_is_not_vouched_for_by_a_clock_or_a_code() {
    let project = project();
    project.write(
        "logs/other.log",
        "opened on: 16 Feb 2026, 22:56:37\nlimit = -5000\n",
    );
    project.write("a.md", "The median is 22.00 for firms of 5,000 workers.\n");
    assert_eq!(
        unmatched(&project, "a.md"),
        ["22.00 unfound -", "5,000 unfound -"]
    );
}

#[test]
fn ratios_are_traced_to_their_coefficients_and_statas_dropped_zeros_count() {
    let project = project();
    let log = project
        .read("logs/main.log")
        .replace("regress lwage", "logit lwage");
    project.write(
        "logs/main.log",
        log.replace("Linear regression  ", "Logistic regression"),
    );
    project.write("a.md", "| | (1) |\n|--|--|\n| Member | 1.1972 |\n| | (0.0272) |\n| Wed | 0.9544 |\n| | (0.0181) |\n| N | 4360 |\n");
    assert_eq!(unmatched(&project, "a.md"), [""; 0]);

    let usual = regression("c", "y", 812, &[("x", 0.5, 0.1), ("z", 25.29, 13.707_74)]);
    let usual = usual
        .replace("0.500000", ".5123456")
        .replace("0.100000", ".1012345");
    project.write(
        "logs/main.log",
        usual
            .replace("25.290000", "    25.29")
            .replace("13.707740", " 13.70774"),
    );
    project.write("a.md", "| | (1) |\n|--|--|\n| x | 0.512 |\n| | (0.101) |\n| z | 25.292 |\n| | (13.708) |\n| N | 812 |\n");
    assert_eq!(unmatched(&project, "a.md"), ["25.292 differs 25.29"]);
}

#[test]
fn rows_that_have_each_others_numbers_do_not_match() {
    let project = project();
    let swapped = TABLE.replace("Member", "Married").replace("Wed", "Union");
    project.write("table.tex", swapped);
    assert_eq!(unmatched(&project, "table.tex").len(), 10);
    let right = TABLE.replace("Member", "Union").replace("Wed", "Married");
    project.write("table.tex", right);
    assert_eq!(unmatched(&project, "table.tex"), [""; 0]);
}

#[test]
fn an_interval_of_another_level_is_not_said_to_differ() {
    let project = project();
    let table = TABLE
        .replace("(0.023) & (0.021)", "[0.143, 0.217] & [0.059, 0.129]")
        .replace("(0.019) & (0.031)", "[-0.078, -0.015] & [-0.039, 0.063]")
        .replace(
            "Standard errors in parentheses",
            r"90\% confidence intervals in brackets",
        );
    project.write("table.tex", table);
    let open = unmatched(&project, "table.tex");
    assert_eq!(open.len(), 8);
    assert!(open.iter().all(|it| it.contains("unfound")), "{open:?}");
}

#[test]
fn another_estimates_error_is_no_match_however_the_text_puts_it() {
    let project = project();
    for (words, status) in [
        ("(robust s.e. 0.0227)", "differs 0.021300"),
        (", with a standard error of 0.0227", "differs 0.021300"),
        ("(0.0227)", "unfound -"),
    ] {
        project.write("a.md", format!("Members gain 0.0941 {words}.\n"));
        assert_eq!(unmatched(&project, "a.md"), [format!("0.0227 {status}")]);
    }
    project.write(
        "a.tex",
        "The premium--0.1800 in logs---0.0941 later--is large.\n",
    );
    assert_eq!(unmatched(&project, "a.tex"), [""; 0]);
}
