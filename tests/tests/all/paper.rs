//! Tables and figures as files for a paper, and keeping the saved ones current.

use crate::prelude::*;

/// A task in `t.csv` whose coefficient on `x` is the number in the file `beta`.
fn regression(id: &str) -> Value {
    let result = r#"{"terms": [{"term": "x", "beta": %s, "se": 0.1, "p": 0.03}], "obs": 50}"#;
    json!({"id": id, "table": "t.csv", "inputs": ["beta"], "run": format!("printf '{result}' $(cat beta)"), "w": id})
}

fn finished() -> Project {
    let project = Project::default();
    project.write("beta", "0.25");
    project.add(json!([regression("a"), regression("b")]));
    project.drain().exits(0);
    project
}

#[test]
fn a_saved_output_follows_its_results_with_only_a_teammate_running() {
    let project = finished();
    project.settings("# My own note.");
    project.ok(
        "mkdir paper && cd paper && orchestrator table t.csv --label 'x=-Δ, \"x\"' --stars \
         0.1,0.01 -o t.md --save",
    );
    project.ok("orchestrator plot t.csv --kind curve -o paper/c.svg --save");
    insta::assert_snapshot!("saved-settings", project.read("dawnboard.toml"));
    let first = project.read("paper/t.md");
    project.ok("rm paper/t.md && orchestrator wait");
    assert_eq!(project.read("paper/t.md"), first);

    project.write("beta", "-0.5");
    project.sh("orchestrator wait").exits(1);
    for file in ["paper/t.md", "paper/c.svg"] {
        assert!(project.read(file).contains("Stale: a, b."), "{file}");
    }
    project.ok("orchestrator task retry --stale");
    assert!(project.read("paper/t.md").contains("Stale: a, b."));
    let _teammate = project.teammate("w");
    wait_until("the table is current", || {
        project.read("paper/t.md").contains("| -0.500* | -0.500* |")
    });
    wait_until("the figure is current", || {
        project
            .read("paper/c.svg")
            .contains("median estimate is −0.500")
    });

    project
        .ok("orchestrator table t.csv --changes")
        .says("0.250** (0.100)");
    let changes = project
        .ok("orchestrator table t.csv --changes --json")
        .json();
    assert_eq!(
        column(&changes, "moved"),
        json!([["value", "sign"], ["value", "sign"]])
    );
}

#[test]
fn unchanged_results_rewrite_no_saved_file() {
    let project = finished();
    for (command, formats) in [("table", "tex docx xlsx html csv"), ("plot", "svg pdf png")] {
        project.ok(&format!(
            "for f in {formats}; do orchestrator {command} t.csv -o out/t.$f --save || exit; done"
        ));
    }
    project
        .ok("head -c 4 out/t.pdf out/t.png")
        .says("%PDF")
        .says("PNG");
    let stamps = || project.ok("stat -c '%n %i %y' out/*").stdout;
    let before = stamps();
    // A time of writing would differ by now.
    assert_eq!(project.ok("sleep 1 && orchestrator table t.csv").stderr, "");
    assert_eq!(stamps(), before);
}

#[test]
fn a_fanout_writes_saved_outputs_and_a_bad_entry_stops_nothing() {
    let project = Project::default();
    project.write("beta", "0.25");
    project.write("tasks.json", regression("a").to_string());
    project.settings(
        r#"[saved]
        "good.md" = ["table", "t.csv"]
        "other.md" = ["task", "add", "--run", "true"]
        "typo.md" = ["table", "t.csv", "--kep", "x"]
        "link/t.md" = ["table", "t.csv"]
        "AGENTS.md" = ["table", "t.csv"]"#,
    );
    let output = project
        .ok("mkdir ../elsewhere && ln -s ../elsewhere link && orchestrator fanout tasks.json");
    output
        .says("must start with \"table\" or \"plot\"")
        .says("'--kep'")
        .says("through a link")
        .says("Dawnboard keeps");
    assert!(project.read("good.md").contains("0.250**"));
    for path in [".tasks", "../elsewhere/t.md", "AGENTS.md"] {
        assert!(!project.has(path), "{path}");
    }
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let project = finished();
    for (line, cause) in [
        ("table t.csv -o t.png", "`orchestrator plot`"),
        ("table t.csv --save", "--output"),
        ("table t.csv --save -o t.csv", "Dawnboard keeps"),
        ("table t.csv --digits x=16", "NAME=N"),
        ("table t.csv --stars 5", "between 0 and 1"),
        ("table t.csv --fields x", "--keep chooses terms"),
        ("table t.csv --indicate Controls", "LABEL=NAME"),
        ("table t.csv --label 'x=tex:$x'", "open $"),
        ("table t.csv --keep x --format csv", "use xlsx"),
        ("plot t.csv -o t.jpg", ".svg, .pdf or .png"),
        ("plot t.csv --reference -1", "--kind event"),
    ] {
        project
            .sh(&format!("orchestrator {line}"))
            .exits(2)
            .says(cause);
    }
    project.add(json!({"id": "saves", "run": "orchestrator table t.csv -o t.md --save"}));
    project.drain().exits(1);
    assert!(text(&project.task("saves")["reason"]).contains("only a person may save"));
}

#[test]
fn a_table_is_shown_in_a_read_only_project() {
    finished()
        .ok(
            "bwrap --dev-bind / / --ro-bind \"$PWD\" \"$PWD\" --chdir \"$PWD\" orchestrator table \
             t.csv",
        )
        .says("0.250**");
}

#[test]
fn latex_compiles_and_keeps_within_the_page() {
    let project = Project::default();
    project.write("beta", "-0.25");
    let titled = |nth: usize| {
        let mut task = regression(&format!("t{nth}"));
        task["title"] = json!(r"[Δβ] ≥ 5% of x_1² & t−1 \input{x} #~^ ΑΩ∞✓ with many more words");
        task["w"] = json!(nth / 10);
        task
    };
    project.add((0..20).map(titled).collect());
    project.drain().exits(0);
    project.ok(
        "orchestrator table t.csv --group-by 'Group {{w}}' --caption 'α & ω' --label \
         'obs=tex:$N_{it}$' -o wide.tex",
    );
    project.ok("orchestrator table t.csv --transpose --below ci -o long.tex");
    let document = r"\begin{document}\input{wide}\clearpage\input{long}\end{document}";
    project.write(
        "main.tex",
        format!(r"\documentclass{{article}}\usepackage{{booktabs,graphicx}}{document}"),
    );
    let log = project
        .ok("pdflatex -interaction=nonstopmode -halt-on-error main.tex")
        .stdout;
    assert!(!log.contains("Overfull"), "{log}");
    assert!(!log.contains("too large"), "{log}");
}

#[test]
fn the_page_for_many_specifications_has_a_curve_that_links_to_each() {
    let project = Project::default();
    project.write("beta", "0.25");
    project.add((0..30).map(|nth| regression(&format!("t{nth}"))).collect());
    project.drain().exits(0);
    project.ok("orchestrator report --html page.html");
    let page = project.read("page.html");
    assert!(page.contains(">30 specifications"), "{page}");
    assert_eq!(page.matches("fill-opacity=\"0\"").count(), 30);
    assert!(page.contains("<div class=\"wide long\">"), "{page}");
}

#[test]
fn an_output_never_replaces_its_own_data_and_says_when_it_will_be_replaced() {
    let project = finished();
    project
        .sh("orchestrator table t.csv -o beta")
        .exits(2)
        .says("beta is read by the task a");
    assert_eq!(project.read("beta"), "0.25");
    project
        .ok("orchestrator table t.csv -o t.md --save; orchestrator table t.csv -o t.md --digits 1")
        .says("--save keeps these");
}

#[test]
fn digits_that_were_never_printed_are_not_shown() {
    let project = Project::default();
    let log = "Coefficients:\n            Estimate Std. Error t value Pr(>|t|)\n(Intercept)  \
               2108.22      12.06 174.880  < 2e-16\nunion         -77.56      19.55  -3.968 \
               7.37e-05\n";
    project.write("fit.log", log);
    project.add(
        json!({"id": "a", "run": "cat fit.log", "estimates_from": "output", "table": "t.csv"}),
    );
    project.drain().exits(0);
    let table = project.ok("orchestrator table t.csv").stdout;
    assert!(
        table.contains("77.56***") && table.contains("(19.55)"),
        "{table}"
    );
}
