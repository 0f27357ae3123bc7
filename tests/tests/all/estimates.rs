//! The task or its agent points at an estimation, and code copies its numbers.

use crate::prelude::*;

const LOG: &str = include_str!("../../fixtures/two-models.log");

fn merged(mut task: Value, more: Value) -> Value {
    task.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    task
}

/// `stata` stands in for the program, which writes a log and exits 0 whatever happens.
fn batch(id: &str, more: Value) -> Value {
    merged(
        json!({"id": id, "run": "cp stata {{id}}.log", "table": "t.csv"}),
        more,
    )
}

fn agent(replies: impl Into<Vec<Reply>>, more: Value) -> (Fake, Project) {
    let fake = Fake::scripted(replies);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("stata", LOG);
    project.add(merged(
        json!({"id": "a", "title": "t", "table": "t.csv", "max_attempts": 1}),
        more,
    ));
    (fake, project)
}

fn main_row(project: &Project, id: &str) -> Value {
    let result = &project.task(id)["result"];
    ["term", "beta", "se", "p", "obs"]
        .iter()
        .map(|field| result[field].clone())
        .collect()
}

#[test]
fn the_command_shows_what_it_reads() {
    let project = Project::default();
    project.write("a.log", LOG.replace('\n', "\r\n"));
    insta::assert_snapshot!(project.ok("orchestrator estimates a.log").stdout);
    let read = project.ok("orchestrator estimates - --json < a.log").json();
    assert_eq!(column(&read, "obs"), json!([1240, 1118]));
    assert_eq!(column(&read[1]["terms"], "line"), json!([19, 20, 21]));
    assert_eq!(
        project
            .ok("orchestrator estimates dawnboard.toml --json")
            .says("no table")
            .json(),
        json!([])
    );
    project
        .sh("orchestrator estimates absent.log")
        .exits(2)
        .says("absent.log");
}

#[test]
fn a_batch_log_fills_the_table_and_each_cell_has_its_line() {
    let project = Project::default();
    project.write("stata", LOG);
    project.add(json!([
        batch(
            "first",
            json!({"estimates_from": "{{id}}.log#1", "main_term": "rain"})
        ),
        batch(
            "last",
            json!({"estimates_from": "output#last", "run": "cat stata", "main_term": "rain"})
        ),
    ]));
    project.drain().exits(0);
    assert_eq!(
        main_row(&project, "first"),
        json!(["rain", 0.3127401, 0.0952113, 0.001, 1240])
    );
    // The p of 0.050 is 0.0501, which earns one star.
    insta::assert_snapshot!(project.ok("orchestrator table t.csv").stdout);
    project
        .ok("orchestrator task show first")
        .says("read by code from first.log:8");
    project.ok("orchestrator verify --rerun");
    project.ok("rm first.log && orchestrator report --html page.html");
    assert!(project.read("page.html").contains("<pre>rain |   .3127401"));
    project
        .sh("sed -i s/4410952/4410953/ stata; orchestrator verify --rerun last")
        .exits(1)
        .says("0.4410953");
}

#[test]
fn what_cannot_be_read_for_certain_fails_with_its_cause() {
    let project = Project::default();
    project.write("stata", LOG);
    project.write("old.log", LOG);
    project.write(
        "broken",
        [
            LOG.as_bytes(),
            b"\n. use \xb9\xa4\xd7\xca\nfile not found\nr(601);\n",
        ]
        .concat(),
    );
    let cases = [
        (
            "several",
            json!({"estimates_from": "{{id}}.log"}),
            "regress of yield on rain, heat, _cons, N = 1118",
        ),
        (
            "third",
            json!({"estimates_from": "{{id}}.log#3"}),
            "there is no estimation #3",
        ),
        (
            "term",
            json!({"estimates_from": "{{id}}.log#1", "main_term": "heat"}),
            "`rain`, `_cons`",
        ),
        (
            "beta",
            json!({"estimates_from": "{{id}}.log#1", "report": "beta"}),
            "`main_term`",
        ),
        (
            "old",
            json!({"estimates_from": "old.log#1", "run": "true"}),
            "left over",
        ),
        (
            "none",
            json!({"estimates_from": "output", "run": "echo 0.5"}),
            "no estimation table",
        ),
        (
            "error",
            json!({"estimates_from": "e.log#1", "run": "cp broken e.log"}),
            "\u{fffd}\nfile not found",
        ),
    ];
    project.add(
        cases
            .iter()
            .map(|(id, more, _)| batch(id, more.clone()))
            .collect(),
    );
    project.drain().exits(1);
    for (id, _, cause) in cases {
        let reason = &project.task(id)["reason"];
        assert!(text(reason).contains(cause), "{id}: {reason}");
    }
}

#[test]
fn with_a_main_term_what_code_reads_beats_the_model() {
    let wrong = json!({"beta": 0.4410952, "se": 2.25, "obs": 1240});
    let named = call(
        "finish",
        json!({"summary": "s", "estimation": 2, "result": wrong}),
    );
    let (fake, project) = agent(
        [bash("cat stata"), finish(json!({})), named],
        json!({"main_term": "rain"}),
    );
    project.drain().exits(0);
    assert!(
        fake.last()
            .last_result()
            .contains("as `estimation` in finish")
    );
    assert_eq!(
        main_row(&project, "a"),
        json!(["rain", -0.1961873, 0.1000142, 0.05, 1118])
    );
    project.ok("orchestrator verify --rerun");
}

#[test]
fn a_table_that_the_model_typed_is_not_read() {
    let forged = call("write_file", json!({"path": "a.log", "content": LOG}));
    let (_fake, project) = agent([forged, say("done")], json!({"estimates_from": "a.log#1"}));
    project.drain().exits(1).says("numbers that you typed");
}

#[test]
fn without_one_a_coefficient_must_come_with_the_rest_of_its_row() {
    for (case, result, cause) in [
        (
            "swapped",
            json!({"beta": 0.0952113, "se": 0.3127401}),
            "not as a coefficient",
        ),
        (
            "t",
            json!({"beta": 3.28, "se": 0.0952113}),
            "not as a coefficient",
        ),
        (
            "no sign, as the next row's error",
            json!({"beta": 0.196, "se": 0.1}),
            "rain is -.1961873",
        ),
        (
            "another row's error",
            json!({"beta": 0.4410952, "se": 0.1000142}),
            "whose se is .1961877",
        ),
        (
            "another model's sample",
            json!({"beta": 0.3127401, "obs": 1118}),
            "whose obs is",
        ),
    ] {
        let (fake, project) = agent([bash("cat stata"), finish(result)], json!({}));
        project.drain().exits(1);
        assert!(
            fake.last().mentions(cause),
            "{case}: {:?}",
            fake.last().results
        );
    }
    let rounded = json!({"beta": 0.441, "se": 0.196, "p": 0.025, "obs": 1118, "term": "rain"});
    let (_fake, project) = agent([bash("cat stata"), finish(rounded)], json!({}));
    project.drain().exits(0);
    project
        .ok("orchestrator table t.csv --digits 5")
        .says("heat")
        .says("0.44110**")
        .says("(0.19619)");
    project.ok("orchestrator verify --rerun");
}

#[test]
fn a_typed_number_stays_known_across_a_kill_and_a_retry() {
    let fake =
        Fake::start(
            |request| match (request.turn, request.mentions("last attempt failed")) {
                (0, false) => bash(&format!("echo 0.0912 > saved; {HOLD}")),
                (0, true) => bash("cat saved"),
                _ => finish(json!({"beta": 0.0912})),
            },
        );
    let project = Project::with_model(&fake, Api::Chat).in_place();
    project.add(json!({"id": "a", "title": "t", "max_attempts": 2}));
    let mut teammate = project.teammate("w");
    project.wait_for("started-a");
    teammate.kill();
    for _ in 0..2 {
        project
            .drain()
            .exits(1)
            .says("you had typed it in an earlier attempt");
        project.ok("orchestrator task retry a");
    }
}

#[test]
fn results_are_read_as_programs_write_them() {
    let project = Project::default();
    let cases = [
        ("jsonlite", r#"{"beta": [0.0123], "se": [0.004]}"#),
        ("frame", r#"[{"beta": 0.0123, "se": 0.004}]"#),
        ("stata", r#"{"beta": .0123, "se": .004, "r2": .}"#),
        (
            "indented",
            "fitting {a}\n{\n  \"beta\": 0.0123,\n  \"se\": 0.004,\n  \"r2\": NaN\n}",
        ),
        (
            "broom",
            r#"[{"term": "(Intercept)", "estimate": 1}, {"term": "x", "estimate": 0.0123, "std.error": 0.004}]"#,
        ),
    ];
    for (id, printed) in cases {
        project.write(id, printed);
        let term = if id == "broom" { "x" } else { "" };
        project.add(json!({"id": id, "run": "cat {{id}}", "report": "beta,se", "main_term": term}));
    }
    project.drain().exits(0);
    for (id, _) in cases {
        assert_eq!(
            main_row(&project, id).as_array().unwrap()[1..3],
            [0.0123, 0.004],
            "{id}"
        );
    }
}

#[test]
fn a_blank_column_is_never_passed_over_in_silence() {
    let project = Project::default();
    project.add(json!({"id": "quiet", "run": "echo fitted", "table": "t.csv"}));
    project.drain().exits(0);
    for command in ["status", "report", "table t.csv"] {
        project
            .ok(&format!("orchestrator {command}"))
            .says("quiet: no result, so its column is blank");
    }
}
