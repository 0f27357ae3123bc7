//! `result_schema`, one request a row, and `fanout -o`.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::prelude::*;

const FANOUT: &str = "orchestrator fanout rows.csv --set 'description=Classify: {{text}}' --set \
                      tools=none --set result_schema=schema.json";
const TEXT: &str = "The update broke the export, and 12 files were lost.";

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "label": {"enum": ["bug", "praise"]},
            "score": {"type": "integer", "minimum": 1, "maximum": 5},
            "quote": {"type": "string", "x-quotes": "text"},
            "lost": {"type": "integer"},
        },
        "required": ["label", "score", "quote"],
        "additionalProperties": false,
    })
}

fn good() -> Value {
    json!({"label": "bug", "score": 4, "quote": "broke the export", "lost": 12})
}

fn good_but(field: &str, value: Value) -> String {
    let mut answer = good();
    answer[field] = value;
    answer.to_string()
}

/// Each with what the model is then told.
fn bad_answers() -> Vec<(String, &'static str)> {
    vec![
        (
            good_but("label", json!("bugs")),
            "label: \"bugs\" is not one of",
        ),
        (
            good_but("label", json!(null)),
            "\"label\" is a required property",
        ),
        (
            good_but("score", json!(6)),
            "score: 6 is greater than the maximum of 5",
        ),
        (
            good_but("score", json!("4")),
            "score: \"4\" is not of type \"integer\"",
        ),
        (
            good_but("quote", json!("broke the import")),
            "is not a word-for-word quote of `text`",
        ),
        (
            good_but("quote", json!("")),
            "is not a word-for-word quote of `text`",
        ),
        (good_but("lost", json!(13)), "no evidence for lost = 13"),
        (good_but("extra", json!("x")), "'extra' was unexpected"),
        ("{}".to_owned(), "is a required property"),
        ("It is a bug.".to_owned(), "is not one JSON object"),
    ]
}

fn with_rows(fake: &Fake, api: Api, count: usize) -> Project {
    let project = Project::with_model(fake, api);
    project.write(
        "schema.json",
        format!("\u{feff}{:#}", schema()).replace('\n', "\r\n"),
    );
    let rows: String = (0..count)
        .map(|nth| format!("r{nth},\"{TEXT} #{nth}#\"\n"))
        .collect();
    project.write("rows.csv", format!("id,text\n{rows}"));
    project
}

fn row_of(request: &Request) -> usize {
    request.said[0].split('#').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_typed_row_is_one_request_in_each_api_and_barely_longer_than_a_plain_call() {
    for api in Api::ALL {
        let fake = Fake::scripted([say(&good().to_string())]);
        let mut project = with_rows(&fake, api, 1);
        if api == Api::Chat {
            // An unknown server may not show the schema to its model, and so is sent it twice.
            project = project.env("DAWNBOARD_PROVIDER", "kimi");
        }
        project.write("AGENTS.md", "Rules for agents that have tools.");
        let task = &project.ok(&format!("{FANOUT} --json")).json()[0];
        assert_eq!(task["result"], good());
        assert_eq!(
            task["dawnboard"]["record"]["sources"]["score"],
            json!({"from": "model"})
        );

        let request = fake.last();
        assert_eq!(fake.count(), 1);
        assert_eq!(request.tools, [""; 0]);
        assert_eq!(request.said, [format!("Classify: {TEXT} #0#")]);
        assert_eq!(request.body.get("cache_control"), None);
        let sent = request.system.len()
            + request.said[0].len()
            + request.answer_schema().unwrap().to_string().len();
        let plain = request.said[0].len() + schema().to_string().len();
        assert!(
            sent * 100 <= plain * 125,
            "{api:?}: {sent} bytes against {plain}"
        );
    }
}

#[test]
fn a_bad_answer_is_sent_back_with_its_fault() {
    let bad = bad_answers();
    let fake = Fake::start(|request| match request.turn {
        0 => say(&bad_answers()[row_of(request)].0),
        _ => say(&format!("```json\n{}\n```", good())),
    });
    let tasks = with_rows(&fake, Api::Chat, bad.len())
        .ok(&format!("{FANOUT} --json"))
        .json();
    assert_eq!(column(&tasks, "result"), json!(vec![good(); bad.len()]));
    let second_requests: Vec<Request> = fake
        .requests()
        .into_iter()
        .filter(|request| request.turn == 1)
        .collect();
    assert_eq!(second_requests.len(), bad.len());
    for request in second_requests {
        assert!(
            request.said[1].contains(bad[row_of(&request)].1),
            "{}",
            request.said[1]
        );
    }
}

#[test]
fn no_planted_bad_answer_ends_done_with_tools_or_without() {
    let fake = Fake::start(|request| {
        let bad = bad_answers();
        let answer = &bad[row_of(request) % bad.len()].0;
        match serde_json::from_str(answer) {
            Ok(result) if !request.tools.is_empty() => finish(result),
            _ => say(answer),
        }
    });
    for (count, tools) in [(200, "none"), (10, "bash")] {
        let project = with_rows(&fake, Api::Messages, count);
        let command =
            format!("{FANOUT} --set tools={tools} --set max_attempts=1 --halt-after 0 --json");
        let tasks = project.sh(&command).exits(1).json();
        assert_eq!(column(&tasks, "blocked_kind"), json!(vec!["failed"; count]));
    }
}

#[test]
fn an_agent_needs_evidence_only_for_what_is_no_judgment_and_a_command_is_held_to_the_schema_too() {
    let theme = json!({"properties": {"weight": {"type": "integer", "minimum": 0, "maximum": 1}, "lines": {"type": "integer"}}});
    let schema = json!({"properties": {"themes": {"type": "array", "items": theme}}, "required": ["themes"]});
    let answer = |lines: u32| json!({"themes": [{"weight": 1, "lines": lines}]});
    let fake = Fake::scripted([
        bash("wc -l < data"),
        finish(answer(124)),
        finish(answer(123)),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("data", "x\n".repeat(123));
    project.add(json!([
        {"id": "agent", "title": "t", "result_schema": schema},
        {"id": "command", "run": r#"echo '{"themes": [{"weight": 2}]}'"#, "result_schema": schema.to_string()},
    ]));
    project
        .drain()
        .exits(1)
        .says("themes[0].weight: 2 is greater than the maximum of 1");
    assert!(
        fake.last()
            .last_result()
            .starts_with("Error: Not done yet: no evidence for themes[0].lines = 124")
    );
    assert_eq!(project.task("agent")["result"], answer(123));
    assert_eq!(
        project.task("agent")["dawnboard"]["record"]["sources"]["themes[0].weight"],
        json!({"from": "model"})
    );
    project.ok("orchestrator verify agent --rerun");
}

#[test]
fn a_server_with_no_structured_output_is_told_the_schema_in_words() {
    let fake = Fake::start(|request| match request.answer_schema() {
        Some(_) => error(
            400,
            "invalid_request_error",
            "This response_format type is unavailable now",
        ),
        None => say(&good().to_string()),
    });
    let project = with_rows(&fake, Api::Chat, 3);
    project.ok(&format!("{FANOUT} --jobs 1"));
    let is_told = |request: &Request| request.system.contains(r#""enum":["bug","praise"]"#);
    assert_eq!(
        fake.requests().iter().map(is_told).collect::<Vec<_>>(),
        [true; 4]
    );
    let is_asked = fake
        .requests()
        .into_iter()
        .map(|request| request.answer_schema().is_some());
    assert_eq!(Vec::from_iter(is_asked), [true, false, false, false]);

    project.ok(&format!("{FANOUT} --provider deepseek"));
    assert_eq!(fake.count(), 7);
    assert_eq!(
        fake.last().body["response_format"],
        json!({"type": "json_object"})
    );
    assert!(is_told(&fake.last()));
}

#[test]
fn a_teammate_sends_a_rows_input_file_and_runs_its_check() {
    let answers = ["the moon", "first line", "second line"]
        .map(|quote| say(&json!({"quote": quote}).to_string()));
    let fake = Fake::scripted(answers);
    let project = Project::with_model(&fake, Api::Responses);
    project.write("post/letter.txt", "The first line.\r\nThe second line.");
    project.write(
        "schema.json",
        r#"{"properties": {"quote": {"x-quotes": "file"}}}"#,
    );
    let task = "--id a --title 'Quote {{file}}' --set file=letter.txt --inputs '{{file}}' --tools \
                none --work-dir post";
    project.ok(&format!(
        "orchestrator task add {task} --result-schema schema.json --check 'grep second \
         $DAWNBOARD_RESULT'"
    ));
    project.drain().exits(0);
    assert_eq!(
        fake.last().said[0],
        "Quote letter.txt\n\nThe file post/letter.txt:\nThe first line.\nThe second line."
    );
    assert_eq!(project.task("a")["result"], json!({"quote": "second line"}));

    project.write(
        "schema.json",
        r#"{"properties": {"quote": {"x-quotes": "file", "maxLength": 5}}}"#,
    );
    assert_eq!(
        project.task("a")["dawnboard"]["stale"],
        json!(["the input schema.json changed"])
    );
}

#[test]
fn an_input_is_sent_with_keys_masked_and_a_hidden_one_not_at_all() {
    let fake = Fake::scripted([say(r#"{"label": "a"}"#)]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[sandbox]\nhidden = ['secret']");
    project.write("secret", "private words");
    project.write("open", format!("key={KEY}"));
    let typed = r#"--set tools=none --set 'result_schema={"properties": {"label": {"enum": ["a"]}}}' --set max_attempts=1"#;
    let command =
        format!("orchestrator fanout --each inputs=open,secret --set title=Label {typed}");
    project
        .sh(&command)
        .exits(1)
        .says("secret is hidden from agents");
    assert_eq!(fake.count(), 1);
    assert_eq!(
        fake.last().said,
        ["Label\n\nThe file open:\nkey=[key removed]"]
    );
}

#[test]
fn a_wrong_schema_or_output_file_is_refused_before_anything_is_spent() {
    let fake = Fake::scripted([say("{}")]);
    let project = with_rows(&fake, Api::Chat, 2);
    for (flags, cause) in [
        (
            "--set result_schema=shema.json",
            "r0: `result_schema` names shema.json, which is not in the project",
        ),
        (
            "--set outputs=a.txt",
            "with no tools it can write no `outputs`",
        ),
        ("-o rows.txt", "end its name in .csv, .jsonl or .xlsx"),
        ("-o ./rows.csv", "that is the list of tasks"),
        ("-o .runs/out.csv", "one of Dawnboard's own files"),
        ("-o rows.csv/out.csv", "cannot write in"),
        ("-o t.csv --set table=t.csv", "also the tasks' `table`"),
    ] {
        project
            .sh(&format!("{FANOUT} {flags}"))
            .exits(2)
            .says(cause);
    }
    project.sh(r#"orchestrator task add --title t --result-schema '{"properties": {"a": {"type": "text"}}}'"#).exits(2);
    assert_eq!(project.status()["counts"]["pending"], 0);
    assert_eq!(fake.count(), 0);
}

#[test]
fn the_rows_come_back_in_order_beside_their_results_and_text_stays_text() {
    let fake = Fake::start(|request| match request.said[0].contains("=1+1") {
        true => Reply::After(
            std::time::Duration::from_millis(50),
            Box::new(say(r#"{"label": "@x", "score": 2}"#)),
        ),
        false => Reply::Stopping("content_filter", Box::new(say(""))),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.write(
        "schema.json",
        r#"{"properties": {"score": {"enum": [2]}, "label": {"type": "string"}}}"#,
    );
    project.write(
        "rows.csv",
        "ID,Label,text\n007,old,=1+1\nb,,\"两行\n文字\"\n",
    );
    for name in ["out.csv", "out.jsonl", "new/out.xlsx"] {
        project
            .sh(&format!("{FANOUT} --set max_attempts=1 -o {name}"))
            .exits(1)
            .says(&format!("wrote 2 rows to {name}"));
    }
    let why = "the model stopped with content_filter";
    let expected = [
        [
            "ID",
            "Label",
            "text",
            "score",
            "result.label",
            "task_state",
            "task_note",
        ],
        ["007", "old", "'=1+1", "2", "'@x", "done", ""],
        ["b", "", "两行\n文字", "", "", "failed", why],
    ];
    assert_eq!(project.table("out.csv"), expected);
    let first = r#"{"ID":"007","Label":"old","text":"=1+1","score":2,"result.label":"@x","task_state":"done","task_note":null}"#;
    assert_eq!(project.read("out.jsonl").lines().next(), Some(first));
    let again = project
        .ok("orchestrator task add new/out.xlsx --title next --dry-run --json")
        .json();
    assert_eq!(column(&again, "id"), json!(["007", "b"]));
    assert_eq!(column(&again, "text"), json!(["=1+1", "两行\n文字"]));
    assert_eq!(column(&again, "score"), json!(["2", ""]));
}

#[test]
fn a_killed_run_pays_for_no_finished_row_again() {
    static UNANSWERED: Mutex<Option<HashSet<usize>>> = Mutex::new(None);
    *UNANSWERED.lock().unwrap() = Some((20..40).collect());
    let fake = Fake::start(|request| match UNANSWERED.lock().unwrap().as_ref() {
        Some(rows) if rows.contains(&row_of(request)) => {
            Reply::After(PATIENCE, Box::new(say("late")))
        }
        _ => say(&good().to_string()),
    });
    let project = with_rows(&fake, Api::Chat, 40);
    let mut run = project.spawn(&format!("{FANOUT} --jobs 4 -o out.csv"));
    wait_until("every seat waits for an answer", || fake.count() == 24);
    run.kill();
    *UNANSWERED.lock().unwrap() = None;
    project.ok(&format!("{FANOUT} --resume -o out.csv"));
    let mut again: Vec<usize> = fake.requests()[24..].iter().map(row_of).collect();
    again.sort_unstable();
    assert_eq!(again, Vec::from_iter(20..40));
    assert_eq!(
        project
            .table("out.csv")
            .iter()
            .filter(|row| row[2] == "bug")
            .count(),
        40
    );
}

#[test]
fn the_example_runs_as_its_page_says() {
    let fake = Fake::start(|request| {
        let review = request.said[0].split_once(": ").unwrap().1;
        say(&json!({"kind": "request", "urgency": 2, "quote": review}).to_string())
    });
    let (project, example) = (
        Project::with_model(&fake, Api::Messages),
        repository().join("examples/typed-rows"),
    );
    project.ok(&format!("cp '{}'/* .", example.display()));
    project.ok(project
        .read("README.md")
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("sh"));
    let rows = project.table("labelled.csv");
    assert_eq!(
        rows[0],
        [
            "id",
            "text",
            "kind",
            "urgency",
            "quote",
            "task_state",
            "task_note"
        ]
    );
    assert_eq!(
        rows.iter()
            .filter(|row| row[1] == row[4] && row[5] == "done")
            .count(),
        5
    );
    assert_eq!(fake.count(), 5);
}
