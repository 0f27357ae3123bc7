//! Tables to publish, the check before bed, and the report in the morning.

use std::io::Read;

use crate::prelude::*;

const HOSTILE: &str = r"=1+1 | <b>&_% \input{x}";

fn results() -> Project {
    let project = Project::default();
    let task = |id: &str, title: &str, result: Value| json!({"id": id, "title": title, "table": "t.csv", "run": "echo {{r}}", "r": result.to_string(), "report": ["obs"]});
    project.add(json!([
        task("a", "基准回归", json!({"beta": 0.08, "se": 0.0227, "p": 0.0005, "obs": 4360})),
        task("b", HOSTILE, json!({"beta": -0.0104, "se": 0.0079, "p": 0.07, "obs": 3815})),
        task("c", "no obs", json!({})),
        {"id": "it's", "title": "Switch?", "owner_pool": "user"},
    ]));
    project.drain().exits(1);
    project
}

fn unzip(project: &Project, archive: &str, name: &str) -> String {
    let (mut archive, mut text) = (
        zip::ZipArchive::new(std::fs::File::open(project.path(archive)).unwrap()).unwrap(),
        String::new(),
    );
    archive
        .by_name(name)
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    text
}

#[test]
fn a_regression_table_is_set_in_every_format_and_text_stays_text() {
    let project = results();
    let table = |flags: &str| {
        project
            .ok(&format!("orchestrator table t.csv {flags}"))
            .says("not done: c")
            .stdout
    };
    for (name, flags) in [
        ("text", ""),
        ("markdown", "--format md"),
        (
            "markdown-styled",
            "--format md --digits 2 --stars 0.05,0.0001 --label beta=Union",
        ),
        ("latex", "--format tex"),
        ("csv-transposed", "--format csv --transpose"),
    ] {
        insta::assert_snapshot!(format!("table-{name}"), table(flags));
    }

    table("-o t.xlsx");
    let sheet = unzip(&project, "t.xlsx", "xl/worksheets/sheet1.xml");
    assert!(sheet.contains("<v>-0.0104</v>"), "{sheet}");
    assert!(!sheet.contains("<f>"), "text became a formula: {sheet}");
    assert!(unzip(&project, "t.xlsx", "xl/sharedStrings.xml").contains("=1+1"));
    table("-o t.docx");
    insta::assert_snapshot!(
        "table-word",
        unzip(&project, "t.docx", "word/document.xml").replace("<w:tc>", "\n<w:tc>")
    );
}

#[test]
fn the_report_gives_decisions_failures_and_flags_in_both_languages() {
    let project = results();
    let report = project.ok("orchestrator report --html page.html").stdout;
    let page = project.read("page.html");
    let clocks = vec![
        (r"\b\d+(\.\d)?s\b", "[seconds]"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "[time]"),
        (r"\d{8}-\d{6}-\d{3}-\w{4}", "[attempt]"),
        (r#"<svg[^>]*"timeline".*</svg>"#, "[timeline]"),
        (r"(?s)<style>.*</style>", "[style]"),
    ];
    insta::with_settings!({filters => clocks}, {
        insta::assert_snapshot!("report", report);
        insta::assert_snapshot!("report-chinese", project.ok("orchestrator report --lang zh").stdout);
        insta::assert_snapshot!("report-page", page);
    });

    let links: Vec<&str> = page
        .split("href=\"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
        .collect();
    assert!(
        links.len() >= 8
            && links
                .iter()
                .all(|link| page.matches(&format!("id=\"{link}\"")).count() == 1),
        "{links:?}"
    );
    // The command that it suggests can be pasted as it is.
    project.ok(report
        .lines()
        .find(|line| line.contains("task answer"))
        .unwrap());
    assert!(project.has(".tasks/done-it's.json"));
}

#[test]
fn check_finds_what_would_waste_the_night_without_calling_the_model() {
    let fake = Fake::scripted([say("never")]);
    let project = Project::with_model(&fake, Api::Messages);
    project.write(".team/w/identity.md", "Works.");
    project.add(json!([{"id": "think", "title": "t", "outputs": ["made"]}, {"id": "next", "run": "true", "inputs": ["made"], "blocked_by": ["think"]}]));
    project
        .ok("orchestrator check")
        .says("does not refuse the key")
        .says("commands are confined");

    project.add(json!([{"id": "clash", "run": "true", "outputs": ["./made"], "inputs": ["absent.dta"], "table": "t.csv", "column": 1}, {"id": "lost", "run": "true", "needs": "R"}]));
    project.write(
        ".tasks/pending-loop.json",
        json!({"run": "true", "blocked_by": ["loop"], "table": "t.csv", "column": 1}).to_string(),
    );
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"stata": {"command": "no-such-server"}}}).to_string(),
    );
    let found = project
        .sh("DAWNBOARD_API_KEY=wrong orchestrator check --json --trial")
        .exits(1)
        .json()["findings"]
        .clone();
    let problems: Vec<_> = found
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["level"] == "problem")
        .map(|finding| text(&finding["topic"]))
        .collect();
    assert_eq!(
        (problems, fake.count()),
        (
            vec!["stuck", "stuck", "inputs", "clash", "clash", "model", "mcp"],
            0
        ),
        "{found:#}"
    );
}

#[test]
fn a_trial_does_one_task_and_projects_the_rest() {
    let fake = Fake::scripted([done("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[prices.fake]\ninput = 1000\noutput = 0");
    project.write(".team/w/identity.md", "The trial's identity.");
    project.add((0..5).map(|id| json!({"id": id, "title": "t"})).collect());
    let trial = project.ok("orchestrator check --trial --json").json()["trial"].clone();
    assert_eq!(
        [
            &trial["remaining"],
            &trial["projected_tokens"],
            &trial["projected_cost"]
        ],
        [4.0, 440.0, 0.4]
    );
    assert!(
        fake.count() == 1
            && fake.last().mentions("The trial's identity.")
            && project.status()["counts"]["done"] == 1
    );
}

#[test]
fn a_newcomers_slips_are_named_before_the_night() {
    let project = Project::default();
    project.ok("mkdir code; touch 'code/my fit.R'");
    project
        .ok("orchestrator task add --each y=u,v --run 'Rscript nothere.R $y' --table t.tex")
        .says("write it as {{y}}")
        .says("will hold CSV");
    project.add(json!({"id": "fine", "run": "cd code && Rscript 'my fit.R'"}));
    project
        .sh("orchestrator check")
        .says("u, v would run nothere.R, which the project does not have");
    project
        .sh("orchestrator clean --older-than 1")
        .exits(2)
        .says("give it a unit, as in 1d");
}

#[test]
fn a_command_typed_without_its_group_is_pointed_to() {
    let project = Project::default();
    project
        .sh("orchestrator start")
        .exits(2)
        .says("'team start'");
    project
        .sh("orchestrator add tasks.csv")
        .exits(2)
        .says("'task add'");
    project.sh("orchestrator stats").exits(2).says("'status'");
}

#[test]
fn the_report_shows_rs_own_error_and_whose_it_is() {
    let project = Project::default();
    let run = r#"printf 'Error: object %s not found\nCalls: lm -> eval\nExecution halted\n' {{y}}; false"#;
    project
        .add(json!([{"id": "a", "y": "wage", "run": run}, {"id": "b", "y": "hours", "run": run}]));
    project.drain().exits(1);
    project
        .ok("orchestrator report")
        .says("a, b, as in a: the command exited with status 1 … Error: object wage not found");
}

#[test]
fn the_report_shows_each_main_estimate_whatever_its_name_and_place() {
    for second in ["union", "ever"] {
        let project = Project::default().plain();
        for (id, main, beta) in [("a", "union", 0.181), ("b", second, 0.062)] {
            let terms = [("married", 0.047, 0.02), (main, beta, 0.023)];
            project.write(id, regression("", "lwage", 4360, &terms));
            project.add(json!({
                "id": id, "run": format!("cat {id}"), "main_term": main, "table": "t.csv",
            }));
        }
        project.drain().exits(0);
        project
            .ok("orchestrator report")
            .says("0.181")
            .says("0.062");
    }
}
