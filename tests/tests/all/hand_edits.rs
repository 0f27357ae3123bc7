//! People edit the board with whatever they have.

use crate::prelude::*;

#[test]
fn a_bad_file_is_named_kept_and_stops_nothing_else() {
    let project = Project::default();
    project.add(json!({"id": "twice", "run": "echo x >> ran"}));
    project.drain().exits(0);
    let huge = json!({"run": "true", "data": "x".repeat(5 << 20)}).to_string();
    let bad = [
        ("pending-half.json", "{\"run\": \"tr"),
        ("pending-blank.json", ""),
        ("pending-list.json", "[1]"),
        ("pending-huge.json", &huge),
        ("pending-copy.json", r#"{"id": "other", "run": "true"}"#),
        (
            "pending-slip.json",
            r#"{"run": "touch harm", "owner_pol": "user"}"#,
        ),
        ("my task.json", "{}"),
    ];
    bad.iter()
        .for_each(|(name, content)| project.write(&format!(".tasks/{name}"), content));
    [
        ".pending-a.json.swp",
        "pending-a.json~",
        "#pending-a.json#",
        ".#pending-a.json",
        "4913",
    ]
    .iter()
    .for_each(|name| project.write(&format!(".tasks/{name}"), "swap"));
    project.ok(
        "mkfifo .tasks/pending-pipe.json && mkdir .tasks/pending-folder.json && ln -s nowhere \
         .tasks/pending-link.json",
    );
    project.write(
        ".tasks/pending-twice.json",
        r#"{"run": "echo again >> ran"}"#,
    );
    project.write(
        ".tasks/pending-TWICE.json",
        r#"{"run": "echo again >> ran"}"#,
    );
    project.write(
        ".tasks/pending-good.json",
        "\u{feff}{\"Run\": \"true\"}\r\n",
    );

    let (said, status) = (
        project.drain().exits(0).stderr,
        project.ok("orchestrator status").stdout,
    );
    for name in bad.iter().map(|(name, _)| *name).chain([
        "pending-pipe.json",
        "pending-folder.json",
        "pending-link.json",
        "pending-twice.json",
        "pending-TWICE.json",
    ]) {
        assert!(
            said.contains(name) && status.contains(name),
            "{name}\n{said}\n{status}"
        );
    }
    assert!(
        bad.iter()
            .all(|(name, content)| project.read(&format!(".tasks/{name}")) == *content)
    );
    assert!(
        project.has(".tasks/done-good.json")
            && project.read("ran") == "x\n"
            && !project.has("harm")
            && !status.contains("pending-a")
    );
    assert_eq!(
        project
            .ok("cat .tasks/.set-aside/*")
            .stdout
            .matches("again")
            .count(),
        2
    );
}

#[test]
fn an_edit_to_a_pending_task_takes_effect_and_a_mended_file_runs() {
    let project = Project::default();
    project.add(json!([{"id": "first", "run": HOLD}, {"id": "next", "run": "echo {{word}}", "word": "old"}]));
    let teammate = project.teammate("w");
    project.wait_for("started-first");
    project.ok(
        "sed -i s/old/new/ .tasks/pending-next.json && printf '{\"run\": ' > \
         .tasks/pending-slow.json",
    );
    wait_until("the half-written file is reported", || {
        teammate.stderr().contains("pending-slow.json")
    });
    project.ok("echo '\"true\"}' >> .tasks/pending-slow.json && touch go && orchestrator wait");
    assert_eq!(
        [
            &project.task("next")["summary"],
            &project.task("slow")["state"]
        ],
        ["new", "done"]
    );
}

#[test]
fn an_old_done_copy_or_a_spoilt_file_releases_nothing_while_the_task_runs() {
    let project = Project::default();
    project.add(json!([{"id": "A", "run": HOLD, "table": "t.csv"}, {"id": "b", "run": "touch ran", "blocked_by": ["a"], "table": project.path("x/../t.csv")}]));
    let _team = ["x", "y"].map(|name| project.teammate(name));
    project.wait_for("started-A");
    project.write(".tasks/done-A.json", r#"{"run": "true"}"#);
    project.write(".tasks/in_progress-A.json", "{ spoilt");
    project.sh("orchestrator wait --timeout 2").exits(124);
    assert!(!project.has("ran"));
    assert_eq!(
        project.table("t.csv")[1..],
        [["id", "A", "b"], ["state", "in_progress", "pending"]]
    );
    project.ok("touch go && orchestrator wait && test -e ran && orchestrator task remove A b");
    assert_eq!(project.table("t.csv"), [["title"], ["id"], ["state"]]);
}

#[test]
fn a_deeply_nested_result_is_stored() {
    let project = Project::default();
    project.write(
        "result",
        json!({"x": [[[[[[vec![0; 245_000]]]]]]]}).to_string(),
    );
    project.add(json!({"id": "a", "run": "cat result"}));
    project.drain().exits(0);
    assert_eq!(
        project.task("a")["result"].to_string(),
        project.read("result")
    );
}

#[test]
fn a_save_while_the_task_runs_neither_repeats_it_nor_is_lost() {
    let project = Project::default();
    project.add(json!({"id": "job", "run": format!("echo x >> ran; {HOLD}"), "note": "as added"}));
    let in_editor = project.read(".tasks/pending-job.json");
    let _team = ["a", "b"].map(|name| project.teammate(name));
    project.wait_for("started-job");
    project.write(
        ".tasks/pending-job.json",
        in_editor.replace("as added", "saved late"),
    );
    project.ok("sed -i 's/as added/edited while running/' .tasks/in_progress-job.json && touch go");
    project
        .sh("orchestrator wait")
        .exits(1)
        .says("its text changed");
    wait_until("the late save is set aside", || {
        project.sh("grep -q 'saved late' .tasks/.set-aside/*").code == 0
    });
    let task = project.task("job");
    assert_eq!(
        (
            project.read("ran"),
            &task["note"],
            &task["dawnboard"]["stale"]
        ),
        (
            "x\n".into(),
            &json!("edited while running"),
            &json!(["its text changed"])
        )
    );
}
