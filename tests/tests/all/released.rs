//! What scripts rely on. The snapshots show any change; `fixtures/released` holds what may never go
//! away.

use std::collections::BTreeSet;

use crate::prelude::*;

/// Every program and command, each with its `--help`.
fn helps() -> Vec<(String, String)> {
    let project = Project::default();
    let mut unread = vec![
        "teammate".to_owned(),
        "subagent".to_owned(),
        "orchestrator".to_owned(),
    ];
    let mut helps = Vec::new();
    while let Some(command) = unread.pop() {
        let help = project.ok(&format!("{command} --help")).stdout;
        let listed = help
            .lines()
            .skip_while(|line| !line.starts_with("Usage:"))
            .skip(1);
        let listed = listed.take_while(|line| !["Arguments:", "Options:"].contains(line));
        let names: Vec<_> = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .collect();
        let names = names
            .iter()
            .rev()
            .filter(|name| !["", "help"].contains(name));
        unread.extend(names.map(|name| format!("{command} {name}")));
        helps.push((command, help));
    }
    helps
}

fn flags(helps: &[(String, String)]) -> BTreeSet<String> {
    let mut flags = BTreeSet::new();
    for (command, help) in helps {
        for line in help
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('-') && !line.starts_with("- "))
        {
            let names = line
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .take_while(|word| word.starts_with('-'));
            flags.extend(names.map(|name| format!("{command} {name}")));
        }
    }
    flags
}

fn add_shape(path: &str, value: &Value, shape: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_shape(&format!("{path}[]"), item, shape);
            }
            "array"
        }
        Value::Object(fields) => {
            for (key, item) in fields {
                add_shape(&format!("{path}.{key}"), item, shape);
            }
            "object"
        }
    };
    shape.insert(format!("{path}: {kind}"));
}

/// Each field of each `--json`, with its type, over a board that has a task in every condition.
fn json_shapes() -> BTreeSet<String> {
    let fake = Fake::start(|request| {
        if request.turn == 0 {
            bash("cat data")
        } else {
            finish(json!({"obs": 4360}))
        }
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[prices.fake]\ninput = 1\noutput = 1");
    project.write("data", "4360\n");
    project.write("old", "1");
    project.write("one.json", r#"{"id": "one", "run": "echo '{\"obs\": 1}'"}"#);
    project.add(json!([
        {"id": "agent", "title": "t", "report": ["obs"], "table": "t.csv", "inputs": ["data"], "check": "true"},
        {"id": "stale", "run": "echo '{\"obs\": 1}'", "table": "t.csv", "inputs": ["old"], "own": "x"},
        {"id": "failed", "run": "echo no; false"},
        {"id": "decision", "title": "t", "owner_pool": "user"},
        {"id": "behind", "run": "true", "blocked_by": ["decision"]},
    ]));
    project.drain().exits(1);
    project.write("old", "22");
    project.write(".tasks/misnamed.json", "{}");
    project.write(
        ".team/.user/mailbox.jsonl",
        "{\"at\":\"2026-01-01T00:00:00Z\",\"from\":\"worker\",\"to\":\"user\",\"text\":\"t\"}\n",
    );
    let mut shapes = BTreeSet::new();
    for command in [
        "status",
        "wait",
        "report",
        "verify",
        "check",
        "inbox",
        "team list",
        "table t.csv",
        "task list",
        "task show agent",
        "task show stale",
        "task logs failed",
        "task add one.json",
        "fanout one.json",
    ] {
        add_shape(
            &format!("{command} "),
            &project.sh(&format!("orchestrator {command} --json")).json(),
            &mut shapes,
        );
    }
    project.ok("rm .tasks/misnamed.json && orchestrator task remove failed");
    add_shape(
        "check --trial ",
        &project.ok("orchestrator check --trial --json").json(),
        &mut shapes,
    );
    add_shape(
        "subagent ",
        &project.subagent(json!({"title": "t"})),
        &mut shapes,
    );
    shapes
}

fn assert_nothing_is_gone(fixture: &str, now: &BTreeSet<String>) {
    let released =
        std::fs::read_to_string(repository().join("tests/fixtures/released").join(fixture))
            .unwrap();
    let gone: Vec<_> = released
        .lines()
        .filter(|line| !now.contains(*line))
        .collect();
    assert_eq!(gone, [""; 0]);
}

#[test]
fn every_released_flag_remains() {
    let helps = helps();
    assert!(helps.len() >= 29);
    for (command, help) in &helps {
        assert!(help.contains("Example"), "{command}");
        insta::assert_snapshot!(format!("help-{}", command.replace(' ', "-")), help);
    }
    assert_nothing_is_gone("flags.txt", &flags(&helps));
}

#[test]
fn every_released_json_field_remains() {
    let shapes = json_shapes();
    assert_nothing_is_gone("json-shapes.txt", &shapes);
    insta::assert_snapshot!("json-shapes", Vec::from_iter(shapes).join("\n"));
}

#[test]
fn models_are_offered_these_tools() {
    let fake = Fake::in_sequence([done("done"), say("done")]);
    let project = Project::with_model(&fake, Api::Messages);
    project.add(json!({"title": "t"}));
    project.drain().exits(0);
    project.ok("orchestrator run hello");
    for (who, request) in ["teammate", "main"].into_iter().zip(fake.requests()) {
        let mut tools = request.body["tools"].clone();
        tools.sort_all_objects();
        insta::assert_snapshot!(format!("tools-{who}"), format!("{tools:#}"));
    }
}
