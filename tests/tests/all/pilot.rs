//! Labelling a data file: a pilot says how good and how dear that is, and the data stays as it was.

use crate::prelude::*;

const LABEL: &str = "-o out.csv --set 'description=Classify: {{text}}' --set result_schema=kind.json --set tools=none";

/// It calls every text with a 7 in it praise.
fn labeller() -> (Fake, Project) {
    let fake = Fake::start(|request| {
        say(if request.said[0].contains('7') {
            r#"{"kind": "Praise"}"#
        } else {
            r#"{"kind": "bug"}"#
        })
    });
    let project = Project::with_model(&fake, Api::Messages)
        .plain()
        .env("DAWNBOARD_MODEL", "claude-sonnet-5-6");
    project.write(
        "kind.json",
        json!({"properties": {"kind": {"enum": ["bug", "praise"]}}}).to_string(),
    );
    (fake, project)
}

#[test]
fn a_sample_is_scored_and_projected_and_the_rest_is_paid_for_once() {
    let (fake, project) = labeller();
    let coded = |n: u32| ["", "BUG", "bug", "praise", "NA"][n as usize % 5];
    let rows = (0..100).map(|n| format!("r{n},review {n},{}\n", coded(n)));
    project.write(
        "in.csv",
        format!("id,text,Coded\n{}", String::from_iter(rows)),
    );
    let pilot = format!("orchestrator fanout in.csv --sample 30 --gold kind=coded {LABEL}");
    let drawn = column(
        &project.ok(&format!("{pilot} --dry-run --json")).json(),
        "id",
    );
    assert_ne!(
        column(
            &project
                .ok(&format!("{pilot} --seed 2 --dry-run --json"))
                .json(),
            "id"
        ),
        drawn
    );
    let ran = project
        .ok(&format!("{pilot} --json --max-cost 1"))
        .says("the other 70 tasks, with 95% intervals: cost")
        .says("Cohen's kappa");
    assert_eq!((column(&ran.json(), "id"), fake.count()), (drawn, 30));

    project
        .ok("orchestrator fanout --resume")
        .says("in 29 of 60 rows");
    assert_eq!(fake.count(), 100);
    assert!(
        fake.requests()
            .iter()
            .all(|request| !request.mentions("BUG"))
    );
    let report = project
        .ok("orchestrator report --fanout last --json")
        .json();
    assert_eq!(report["agreement"]["confusion"], json!([[27, 13], [18, 2]]));
    project
        .ok("orchestrator report --fanout last")
        .says("r7: gold bug, result praise");
    let methods = project.ok("cat out.methods.json").json();
    assert_eq!(
        json!([
            methods["model"],
            methods["instructions"],
            methods["runs"][0]["sample_seed"]
        ]),
        json!(["claude-sonnet-5-6", ["Classify: {{text}}"], 1])
    );
    assert!(methods["schema"]["properties"].is_object() && methods["date"].is_string());
}

#[test]
fn a_gold_column_that_is_missing_or_would_be_sent_is_refused_before_any_request() {
    let (fake, project) = labeller();
    project.write("in.csv", "text,coded\na,bug\n");
    for (gold, cause) in [
        ("kind=code", "no column `code`"),
        ("kinds=coded", "no field `kinds`"),
        ("kind=text", "would see the right answers"),
    ] {
        project
            .sh(&format!("orchestrator fanout in.csv --gold {gold} {LABEL}"))
            .exits(2)
            .says(cause);
    }
    assert_eq!(fake.count(), 0);
}

#[test]
fn an_exports_columns_come_back_unchanged_and_none_beats_the_instruction() {
    let (fake, project) = labeller();
    let header = "text,state,summary,created_at,Description,Title,priority,run";
    project.write("in.csv", format!("{header}\n- it crashed,blocked,NA,2024-01-31,{{{{x}}}},Crash,High,touch made\n'@you,CA,,,,,1,-\n"));
    project.ok(&format!("orchestrator fanout in.csv {LABEL}"));
    let mut sent = Vec::from_iter(
        fake.requests()
            .into_iter()
            .map(|request| request.said[0].clone()),
    );
    sent.sort();
    assert_eq!(sent, ["Classify: '@you", "Classify: - it crashed"]);
    assert_eq!(
        project.table("out.csv")[1][1..9],
        [
            "blocked",
            "NA",
            "2024-01-31",
            "{{x}}",
            "Crash",
            "High",
            "touch made",
            "bug"
        ]
    );

    let again = "orchestrator fanout out.csv --set 'description=Read {{description}} {{state}} {{text}}' --set result_schema=kind.json --set tools=none -j 1";
    project.ok(again);
    assert_eq!(
        [&fake.requests()[2].said[0], &fake.last().said[0]],
        ["Read {{x}} blocked - it crashed", "Read  CA '@you"]
    );

    project.write("tasks.csv", "text,description\na,Mine\n");
    project
        .sh("orchestrator fanout tasks.csv --set 'description=Read {{text}}'")
        .exits(2)
        .says("in every row");
}

#[test]
fn a_row_that_the_model_cannot_have_read_gets_no_label() {
    let (fake, project) = labeller();
    let project = project
        .model(&fake, Api::Chat)
        .env("DAWNBOARD_PROVIDER", "ollama");
    project.write(
        "in.csv",
        format!(
            "id,text\nshort,fine\nempty, \nlong,{}\n",
            "so it is agreed ".repeat(2000)
        ),
    );
    project
        .sh(&format!("orchestrator fanout in.csv {LABEL}"))
        .exits(1)
        .says("its `text` is empty")
        .says("longer than the model's context");
    let labels = Vec::from_iter(
        project
            .table("out.csv")
            .into_iter()
            .map(|row| row[2].clone()),
    );
    assert_eq!(
        (labels, fake.count()),
        (["kind", "bug", "", ""].map(str::to_owned).into(), 1)
    );
}
