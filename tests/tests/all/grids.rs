//! Many tasks from one line, a board that follows its file, and decisions that later tasks use.

use crate::prelude::*;

fn ids(project: &Project) -> String {
    let tasks = project.ok("orchestrator task list --json").json();
    tasks
        .as_array()
        .unwrap()
        .iter()
        .map(|task| text(&task["id"]))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_kind_of_axis_gives_readable_ids() {
    let project = Project::default();
    project.write("data/甲.csv", "");
    project.write("data/b 1.csv", "");
    project.write("ys.txt", "\u{feff}wage \r\n\r\nhours\r\n");
    for (flags, expected) in [
        ("--each y=a,b --each k=-1..0", "a-k-1 a-k0 b-k-1 b-k0"),
        ("--each 'f=glob:data/*.csv'", "b_1 甲"),
        ("--each y=@ys.txt --id fit", "fit-wage fit-hours"),
        ("--each y=@- --set 'id=g-{{y}}' < ys.txt", "g-wage g-hours"),
    ] {
        let added = project
            .ok(&format!("orchestrator task add --run true {flags}"))
            .stdout;
        assert_eq!(added.trim().replace('\n', " "), expected);
    }
    assert_eq!(project.task("b_1")["f"], "data/b 1.csv");
    project
        .ok("orchestrator task add --run true --each y=c,b --each k=0")
        .says("added 1 task; 1 already");
    project
        .ok("cd data && orchestrator fanout --each 'f=glob:b*' --set 'run=ls {{f}}'")
        .says("done\tdata/b 1.csv");
}

#[test]
fn a_files_rows_repeat_in_each_cell_and_wait_within_it() {
    let project = Project::default();
    project.write(
        "t.csv",
        "id,run,blocked_by,owner_pool,title\ngo,,,user,Go?\nprep,true,go,,\nfit,true,prep,,\n",
    );
    project.ok("orchestrator task add t.csv --each y=a,b");
    assert_eq!(ids(&project), "go prep-a prep-b fit-a fit-b");
    assert_eq!(
        [
            &project.task("fit-b")["blocked_by"][0],
            &project.task("prep-b")["blocked_by"][0]
        ],
        ["prep-b", "go"]
    );
    project.ok(
        "orchestrator task add --each y=a --set 'id=plot-{{y}}' --blocked-by 'fit-{{y}}' --run \
         true",
    );
    assert_eq!(project.task("plot-a")["blocked_by"], json!(["fit-a"]));
}

#[test]
fn a_bad_grid_is_refused_with_its_cause_and_adds_nothing() {
    let project = Project::default();
    project.write("t.csv", "id,y\nr,1\n");
    for (flags, cause) in [
        (
            "--each a=1..100000 --each b=1..100000",
            "100000 × 100000 = 10000000000 tasks",
        ),
        ("--each a=1..99999999999", "limit"),
        ("--each 'f=glob:*.dta'", "matches no file"),
        ("--each y=@absent", "absent"),
        ("--each y=a --each Y=b", "given twice"),
        ("--each y=a,b --set 'id=g-{{z}}'", "the task's keys are"),
        (
            "--each y=a,b --each w=c,d --set 'id=g-{{y}}'",
            "the id g-a is also in",
        ),
        ("t.csv --each y=a", "given by --each too"),
        ("- --each y=@-", "only once"),
        ("- --sync < t.csv", "save the tasks in a file"),
    ] {
        project
            .sh(&format!("orchestrator task add --run true {flags}"))
            .exits(2)
            .says(cause);
    }
    assert_eq!(ids(&project), "");
}

#[test]
fn sync_follows_order_new_rows_and_removed_ones_and_leaves_other_tasks() {
    let project = Project::default();
    let add =
        r#"orchestrator task add specs.csv --set table=t.csv --run 'printf "{\"n\": %s}" {{n}}'"#;
    project.write("specs.csv", "id,n\na,1\nb,2\nc,3\n");
    project.ok(add);
    project.add(json!({"id": "other", "run": "true", "blocked_by": "b"}));
    project.drain().exits(0);
    project.write("specs.csv", "id,n\nc,3\nnew,4\na,1\n");
    project
        .sh(&format!("{add} --sync"))
        .exits(2)
        .says("b would be removed, but other waits for it");
    project.ok("orchestrator task add --id other --blocked-by '' --update");
    project
        .ok(&format!("{add} --sync --dry-run"))
        .says("remove b");
    assert_eq!(ids(&project), "a b c other");
    project.ok(&format!("{add} --sync")).says("removed b");
    assert_eq!(ids(&project), "c new a other");
    assert_eq!(project.table("t.csv")[3], ["n", "3", "", "1"]);
    project.ok("orchestrator verify a c");
    project
        .ok(&format!("{add} --sync"))
        .says("added 0 tasks; 3 already on the board");
}

#[test]
fn sync_changes_nothing_while_a_task_that_it_would_remove_runs() {
    let project = Project::default();
    let add =
        |values: &str| format!("orchestrator task add --each y={values} --sync --run '{HOLD}'");
    project.ok(&add("a"));
    let _teammate = project.teammate("w");
    project.wait_for("started-a");
    project
        .sh(&add("b"))
        .exits(2)
        .says("a would change, but it is running");
    project.ok(&add("c,a,b"));
    assert_eq!(ids(&project), "c a b");
}

#[test]
fn a_task_can_be_updated_once_the_teammate_that_ran_it_has_died() {
    let project = Project::default();
    project.add(json!({"id": "a", "run": HOLD}));
    let mut teammate = project.teammate("w");
    project.wait_for("started-a");
    let update = "orchestrator task add --id a --run 'touch mended' --update";
    project
        .sh(update)
        .exits(2)
        .says("a has changed, but it is running");
    teammate.kill();
    project.ok(update);
    project.drain().exits(0);
    assert!(project.has("mended"));
}

#[test]
fn a_decision_takes_only_its_choices_and_a_later_task_uses_the_answer_as_data() {
    let project = Project::default();
    project.write("log wage.csv", "7");
    project.write("$(hours).csv", "8");
    project.add(json!([
        {"id": "y", "title": "Which?", "owner_pool": "user", "answer_choices": ["log wage", "$(hours)"]},
        {"id": "fit", "title": "Fit {{answer:y}}", "run": "cat {{answer:y}}.csv", "inputs": "{{answer:y}}.csv"},
    ]));
    assert!(
        !project
            .sh("orchestrator check")
            .stdout
            .contains("does not exist")
    );
    project
        .ok("orchestrator status")
        .says("task answer y 'log wage'  # or: orchestrator task answer y '$(hours)'");
    project
        .sh("orchestrator task answer y wage")
        .exits(2)
        .says("choose one of: log wage, $(hours)");
    project.ok("orchestrator task answer y 'Log Wage'");
    project.drain().exits(0);
    assert_eq!(
        [
            &project.task("fit")["title"],
            &project.task("fit")["summary"]
        ],
        ["Fit log wage", "7"]
    );
    project.ok("orchestrator verify --rerun");
    project.ok(
        "orchestrator task retry y && orchestrator task answer y '$(hours)' && orchestrator task \
         retry --stale",
    );
    project.drain().exits(0);
    assert_eq!(project.task("fit")["summary"], "8");
    project
        .sh("orchestrator task add --run 'echo {{answer:fit}}'")
        .exits(2)
        .says("fit is no decision");
}

#[test]
fn a_fanout_passes_an_answer_on_too() {
    let project = Project::default();
    project.write(
        "t.csv",
        "id,title,owner_pool,run\ny,Which?,user,\nfit,,,echo {{answer:y}}\n",
    );
    project.ok("orchestrator fanout t.csv && orchestrator task answer --fanout last y wage");
    project
        .ok("orchestrator fanout t.csv --resume")
        .says("fit\tdone\twage");
}
