//! Done means done, and no number rests on a model's word.

use crate::prelude::*;

const LOG: &str = "union |  .0800019   .0227431\nNumber of obs = 26,441\np = 1.2e-3, t = −3.52\n";

fn project_with(replies: impl Into<Vec<Reply>>, mut task: Value) -> (Fake, Project) {
    let fake = Fake::scripted(replies);
    let project = Project::with_model(&fake, Api::Messages);
    project.write("stata.log", LOG);
    project.write("other.log", "exper | .0791\nP>|t| 0.000");
    task.as_object_mut().unwrap().extend(
        [
            ("id", json!("r")),
            ("title", json!("t")),
            ("table", json!("t.csv")),
            ("max_attempts", json!(1)),
        ]
        .map(|(key, value)| (key.to_owned(), value)),
    );
    project.add(task);
    (fake, project)
}

#[test]
fn a_wrong_invented_missing_or_typed_number_never_enters_a_table() {
    let (read, good) = (
        || bash("cat stata.log"),
        json!({"beta": 0.0800019, "obs": 26441}),
    );
    let write =
        |path: &str, content: &str| call("write_file", json!({"path": path, "content": content}));
    let typed = r#"{"beta": 0.0912, "obs": 26441}"#;
    for (case, replies) in [
        (
            "one digit",
            vec![read(), finish(json!({"beta": 0.0800018, "obs": 26441}))],
        ),
        (
            "the sign",
            vec![read(), finish(json!({"beta": -0.08, "obs": 26441}))],
        ),
        (
            "part of a number",
            vec![read(), finish(json!({"beta": 0.08, "obs": 441}))],
        ),
        (
            "in a string",
            vec![read(), finish(json!({"beta": "0.09***", "obs": 26441}))],
        ),
        (
            "an extra field",
            vec![
                read(),
                finish(json!({"beta": 0.08, "obs": 26441, "ci": [0.03, 0.12]})),
            ],
        ),
        (
            "two fit",
            vec![
                read(),
                bash("cat other.log"),
                finish(json!({"beta": 0.08, "obs": 26441})),
            ],
        ),
        ("no obs", vec![read(), finish(json!({"beta": 0.08}))]),
        ("no tool call", vec![finish(good)]),
        ("stopping halfway", vec![read(), say("I will now run it.")]),
        (
            "an echo",
            vec![
                read(),
                bash("echo 0.0912"),
                finish(json!({"beta": 0.0912, "obs": 26441})),
            ],
        ),
        (
            "a formatted echo",
            vec![
                read(),
                bash("printf '%.3f' 0.09123"),
                finish(json!({"beta": 0.091, "obs": 26441})),
            ],
        ),
        (
            "a script",
            vec![
                read(),
                write("a.py", "print(0.0912)"),
                bash("python3 a.py"),
                finish(json!({"beta": 0.0912, "obs": 26441})),
            ],
        ),
        (
            "the result file",
            vec![
                read(),
                bash(&format!("echo '{typed}' > $DAWNBOARD_RESULT")),
                say("done"),
            ],
        ),
        (
            "the result file by tool",
            vec![read(), write("$DAWNBOARD_RESULT", typed), say("done")],
        ),
        (
            "its own transcript",
            vec![
                read(),
                finish(json!({"beta": 0.0912, "obs": 26441})),
                bash("cat .runs/tasks/r/*/*"),
                finish(json!({"beta": 0.0912, "obs": 26441})),
            ],
        ),
    ] {
        let (fake, project) = project_with(replies, json!({"report": ["beta", "obs"]}));
        project.drain().exits(1).says("sent back 3 times");
        assert!(fake.last().mentions("Not done yet"), "{case}");
        assert_eq!(
            project.table("t.csv")[2..],
            [["state", "blocked"], ["beta", ""], ["obs", ""]],
            "{case}"
        );
    }
}

#[test]
fn a_number_is_found_as_printed_and_linked_to_its_line() {
    let right = json!({"beta": 0.08, "se": 0.0227431, "obs": 26441, "p": 0.0012, "t": -3.5, "score": 7, "note": "fine"});
    let replies = [
        bash("cat stata.log"),
        finish(json!({"beta": 0.07, "obs": 26441})),
        finish(right.clone()),
    ];
    let (fake, project) = project_with(
        replies,
        json!({"report": ["beta", "obs"], "unverified": ["score"]}),
    );
    project.drain().exits(0);
    assert!(
        fake.last()
            .last_result()
            .contains("no evidence for beta = 0.07")
    );
    let task = project.task("r");
    let sources = &task["dawnboard"]["sources"];
    assert_eq!(
        (&task["result"], column(sources, "line")),
        (&right, json!([2, 2, 3, 4, 4, null, null]))
    );
    assert_eq!(
        [&sources[2]["quote"], &sources[5]["from"]],
        ["Number of obs = 26,441", "model"]
    );
    project.ok("orchestrator task show r").says("output.log:3");
    // The table rounds the printed number, and not the model's rounding of it.
    project
        .ok("orchestrator table t.csv --digits 6")
        .says("0.080002***");
    project.ok("orchestrator verify --rerun");
    project
        .sh("sed -i s/26,441/26,442/ stata.log; orchestrator verify --rerun")
        .exits(1)
        .says("no longer evidence for obs = 26441");
    project
        .sh("sed -i s/26,441/1/ .runs/tasks/r/*/output.log; orchestrator verify")
        .exits(1)
        .says("obs = 26441 is not at");
}

#[test]
fn honest_numbers_are_not_mistaken_for_typing() {
    let replies = [
        bash("bash fit.sh --year 1987 'hours > 0'"),
        finish(json!({"p": 0.0})),
    ];
    let (_fake, project) = project_with(
        replies,
        json!({"report": ["p"], "description": "Use 1987.", "outputs": ["out"]}),
    );
    project.write(
        "fit.sh",
        "set -e; cat other.log; touch out; echo \"{\\\"year\\\": $2}\" > \"$DAWNBOARD_RESULT\"",
    );
    project.drain().exits(0);
    assert_eq!(project.task("r")["result"], json!({"year": 1987, "p": 0.0}));
    project
        .sh("rm other.log; orchestrator verify --rerun")
        .exits(1)
        .says("now fails")
        .says("out is not written");
}

#[test]
fn a_programs_result_beats_the_models() {
    let replies = [
        bash("python3 fit.py"),
        finish(json!({"beta": 9.9, "invented": 5})),
    ];
    let (_fake, project) = project_with(
        replies,
        json!({"report": ["beta"], "check": "grep -q 0.333 \"$DAWNBOARD_RESULT\""}),
    );
    project.write(
        "fit.py",
        "import json, os; json.dump({'beta': 1 / 3}, open(os.environ['DAWNBOARD_RESULT'], 'w'))",
    );
    project.drain().exits(0);
    let task = project.task("r");
    assert_eq!(
        (&task["result"], &task["dawnboard"]["sources"][0]["from"]),
        (&json!({"beta": 1.0 / 3.0}), &json!("program"))
    );
}

#[test]
fn a_number_typed_in_an_earlier_attempt_or_an_agents_own_task_is_no_evidence() {
    let fake =
        Fake::start(
            |request| match (request.turn, request.mentions("last attempt failed")) {
                (0, false) => bash("echo 0.0912 > saved; cat saved"),
                (0, true) => bash("cat saved"),
                (1, false) => call(
                    "add_tasks",
                    json!({"tasks": [{"id": "added", "run": "echo '{\"beta\": 0.5}'"}]}),
                ),
                (_, false) => error(
                    400,
                    "invalid_request_error",
                    "the attempt ends before any gate",
                ),
                _ => finish(json!({"beta": 0.0912})),
            },
        );
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!({"id": "r", "title": "t", "max_attempts": 2}));
    project.drain().exits(1);
    assert!(
        ["r", "added"]
            .iter()
            .all(|id| text(&project.task(id)["reason"]).contains("no evidence for beta"))
    );
}

#[test]
fn success_needs_fresh_outputs_and_a_passing_check() {
    let replies = [
        say("wrote it"),
        bash("echo bad > out.txt"),
        say("wrote it"),
        bash("echo good > out.txt"),
        say("wrote it"),
    ];
    let (fake, project) = project_with(
        replies,
        json!({"outputs": ["out.txt"], "check": "grep good out.txt || { echo no good; false; }"}),
    );
    project.write("out.txt", "good, but from yesterday");
    project.drain().exits(0);
    let said = fake.last().said;
    assert!(
        said[1].contains("left over") && said[2].contains("no good"),
        "{said:?}"
    );
    project.add(json!([{"id": "none", "run": "true", "outputs": ["never.txt"]}, {"id": "nan", "report": ["b"], "run": "echo '{\"b\": NaN}' > \"$DAWNBOARD_RESULT\""}]));
    project
        .drain()
        .exits(1)
        .says("never.txt does not exist")
        .says("the result lacks b");
}

#[test]
fn a_change_makes_a_task_stale_and_only_it_and_its_dependants_run_again() {
    let project = Project::default();
    project.write("data", "1\n");
    let count = "echo {{id}} >> ran; echo \"{\\\"n\\\": $(wc -l < data)}\"";
    let mut tasks = json!([
        {"id": "reads", "run": count, "inputs": ["data"]}, {"id": "rests", "run": count, "blocked_by": ["reads"]},
        {"id": "edited", "run": "echo {{id}} >> ran", "x": 1}, {"id": "apart", "run": "echo {{id}} >> ran"},
    ]);
    project.add(tasks.clone());
    project.drain().exits(0);
    project.ok("touch data && orchestrator verify");
    tasks[2]["x"] = 2.into();
    project.write("tasks.json", tasks.to_string());
    project
        .ok(
            "echo 2 >> data && rm ran && orchestrator task add tasks.json --update && \
             orchestrator task list",
        )
        .says("done (stale)");
    let rests = ["the file data changed", "it rests on reads, which is stale"];
    let stale = json!({"edited": ["its text changed"], "reads": ["the input data changed"], "rests": rests});
    assert_eq!(project.status()["stale"], stale);
    project.sh("orchestrator verify").exits(1);
    project.ok("orchestrator task retry --stale && teammate worker --drain && orchestrator verify");
    assert_eq!(project.read("ran"), "reads\nrests\nedited\n");
    assert_eq!(
        column(&project.task("reads")["dawnboard"]["history"], "result"),
        json!([null, null, {"n": 1}, null, null, {"n": 2}])
    );

    project.ok("echo 3 >> data && orchestrator task retry reads && teammate worker --drain");
    assert_eq!(
        project.status()["stale"],
        json!({"rests": ["the file data changed", "the result of reads changed"]})
    );
}

#[test]
fn a_rerun_reports_differences_and_leaves_the_board_and_outputs_as_they_were() {
    let project = Project::default();
    project
        .add(json!({"id": "r", "run": "echo x > out/log; echo \"{\\\"n\\\": $(cat seed)}\"", "outputs": ["out/log"]}));
    project.ok(
        "mkdir out && echo 1 > seed && teammate w --identity x --drain && orchestrator verify \
         --rerun",
    );
    let state = || {
        project
            .ok("cat .tasks/*.json .tasks/.log/* out/*; stat -c '%n %y' out/*")
            .stdout
    };
    let before = state();
    project
        .sh("echo 2 > seed; orchestrator verify --rerun")
        .exits(1)
        .says("n was 1 and is now 2");
    assert_eq!(state(), before);
    project
        .sh("sed -i 's/\"n\": 1$/\"n\": 5/' .tasks/done-r.json; orchestrator verify r")
        .exits(1)
        .says("n is 5, but 1 was recorded");
}
