//! Typed rows: the harness's own cost around a model that answers at once.

use std::collections::HashSet;
use std::process::Stdio;

use dawnboard_tests::fake::{Api, Fake, Request, say};
use dawnboard_tests::{Project, wait_until};
use serde_json::json;

use crate::{median, range, timed};

const ROWS: usize = 10_000;
const FANOUT: &str = "orchestrator fanout rows.csv --set 'description=Classify this review: \
                      {{text}}' --set tools=none --set result_schema=schema.json --jobs 32 -o \
                      out.csv";

fn with_rows() -> (Fake, Project) {
    let fake = Fake::scripted([say(
        r#"{"label": "bug", "severity": 4, "quote": "the export stopped working"}"#,
    )]);
    let project = Project::with_model(&fake, Api::Chat);
    let properties = json!({
        "label": {"enum": ["bug", "praise", "request"]},
        "severity": {"type": "integer", "minimum": 1, "maximum": 5},
        "quote": {"type": "string", "x-quotes": "text"},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["label", "severity", "quote"]});
    project.write("schema.json", schema.to_string());
    let text = "After the update the export stopped working. ".repeat(20);
    project.write(
        "rows.csv",
        (0..ROWS).fold("id,text\n".to_owned(), |rows, nth| {
            rows + &format!("r{nth},{text}#r{nth}\n")
        }),
    );
    (fake, project)
}

fn row_of(request: &Request) -> String {
    request.said[0].rsplit('#').next().unwrap().to_owned()
}

fn assert_all_done(project: &Project) {
    assert_eq!(
        project
            .table("out.csv")
            .iter()
            .filter(|row| row[2] == "bug")
            .count(),
        ROWS
    );
}

pub(crate) fn typed() {
    let (mut rates, mut kept) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (fake, project) = with_rows();
        // A direct child would inherit this process's peak of memory.
        rates.push(
            ROWS as f64
                / timed(
                    &project,
                    &format!("command time -f %M -o peak {FANOUT} &>log"),
                ),
        );
        assert_all_done(&project);
        assert_eq!(fake.count(), ROWS);
        kept.push(project);
    }
    let peak =
        |project: &Project| project.read("peak").trim().parse::<f64>().unwrap() * 1024.0 / 1e6;
    let megabytes = kept.iter().map(peak).fold(0.0, f64::max);
    println!(
        "{ROWS} rows of 900 bytes: {:.0} a second ({}), {megabytes:.0} MB at most",
        median(&rates),
        range(&rates)
    );

    let (fake, project) = with_rows();
    let mut run = project
        .command("bash")
        .args(["-c", FANOUT])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("half of the rows are asked", || fake.count() >= ROWS / 2);
    run.kill().and_then(|()| run.wait()).unwrap();
    let listed = project
        .ok("orchestrator task list --fanout last --state done --json")
        .json();
    let done: HashSet<&str> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["id"].as_str().unwrap())
        .collect();
    let before = fake.count();
    timed(&project, &format!("{FANOUT} --resume &>log"));
    assert_all_done(&project);
    let again = fake.requests()[before..]
        .iter()
        .filter(|request| done.contains(row_of(request).as_str()))
        .count();
    println!(
        "killed with {} done: {again} of those were asked again, and {} that were under way",
        done.len(),
        fake.count() - ROWS
    );
    assert_eq!(again, 0);
}
