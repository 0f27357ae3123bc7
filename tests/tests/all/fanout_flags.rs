//! Trying a list on a small scale, capping its cost, resuming it, and reading its outputs.

use crate::prelude::*;

#[test]
fn a_dry_run_shows_the_tasks_and_leaves_nothing() {
    let project = Project::default();
    let shown = project
        .ok("orchestrator fanout --each n=1..3 --run 'touch {{n}}' --dry-run --first 2 --json");
    assert_eq!(
        column(&shown.json(), "run"),
        json!(["touch '1'", "touch '2'"])
    );
    project
        .ok("orchestrator fanout --each n=1..3 --set title=t --dry-run")
        .says("would run 3 tasks, 3 of them by a model");
    assert_eq!(project.ok("ls -A").stdout, "dawnboard.toml\n");
}

#[test]
fn the_first_tasks_run_with_what_they_wait_for_and_a_bare_resume_runs_the_rest() {
    let project = Project::default();
    project.write("sub/list.csv", "id,blocked_by\na,d\nb,\nc,\nd,\n");
    project.ok(
        "cd sub; orchestrator fanout list.csv --first 1 -j1 --run 'echo {{id}}{{mark}} >> ran' \
         --set mark=! --json",
    );
    assert_eq!(project.read("ran"), "d!\na!\n");
    project
        .ok("orchestrator fanout --resume --dry-run")
        .says("would run 2 tasks");
    let resumed = project
        .sh("orchestrator fanout --resume --set mark=?")
        .exits(1)
        .says("stale: ")
        .says("--jobs=1");
    assert_eq!(project.read("ran"), "d!\na!\nb?\nc?\n");
    assert_eq!(resumed.stdout.matches("\tdone\t").count(), 4);
}

#[test]
fn first_holds_on_a_board_that_has_more() {
    let project = Project::default();
    project
        .sh("orchestrator fanout --each n=1..3 --run 'echo {{n}} >> ../ran; [ -e mended ]' -j1")
        .exits(1);
    project.ok(
        "touch mended; orchestrator task retry --failed --fanout last; orchestrator fanout \
         --resume --first 1",
    );
    assert_eq!(project.read("../ran"), "1\n2\n3\n1\n");
}

#[test]
fn a_list_gets_its_own_flags_back_and_no_other_lists() {
    let project = Project::default();
    let run = |ids: &str, flags: &str| {
        project.sh(&format!(
            "printf 'id\\n{ids}\\n' | orchestrator fanout - {flags}"
        ))
    };
    run("a", "--run 'echo one; [ -e mended ]'").exits(1);
    run("b", "--run 'echo two'").exits(0);
    project.write("mended", "");
    assert_eq!(run("a", "--resume").stdout, "a\tdone\tone\n");
    project
        .sh("orchestrator fanout --resume")
        .exits(2)
        .says("from a pipe");
    Project::default()
        .sh("orchestrator fanout --resume")
        .exits(2)
        .says("give its file");
}

#[test]
fn the_model_is_remembered_but_not_a_url_with_a_password() {
    let fake = Fake::scripted([done("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok(
        "orchestrator --model other fanout --each n=1,2 --set title=t --first 1; orchestrator \
         fanout --resume",
    );
    assert_eq!(fake.count(), 2);
    assert_eq!(fake.last().body["model"], "other");
    project
        .ok("orchestrator fanout --each n=1 --run true --base-url http://me:secret@127.0.0.1:9/v1");
    project.sh("grep -r secret .runs").exits(1);
}

#[test]
fn the_cost_is_capped_across_resumes_and_in_the_middle_of_a_task() {
    let fake = Fake::scripted([bash("true"), done("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    let start = "orchestrator fanout --each n=1..4 --set title=t -j1 --max-cost 3";
    project
        .sh(start)
        .exits(2)
        .says("--max-cost needs the price of fake");
    // Each request costs 1.
    project.settings(&format!(
        "[prices.fake]\ninput = {}\noutput = 0",
        1_000_000 / INPUT_TOKENS
    ));
    project.ok("echo 'no part of the run' | subagent");
    project
        .sh(start)
        .exits(1)
        .says("this run has cost 3.0000")
        .says("3 tasks left pending");
    project.sh("orchestrator fanout --resume").exits(1);
    assert_eq!(fake.count(), 2 + 3);
    project.ok("orchestrator fanout --resume --max-cost 8");
    assert_eq!(fake.count(), 2 + 8);
}

#[test]
fn whole_outputs_come_in_order_as_soon_as_they_can() {
    let fake = Fake::scripted([say("two\nlines")]);
    let project = Project::with_model(&fake, Api::Chat);
    let tasks = json!([
        {"id": "slow", "run": "until [ -e quick ]; do sleep 0.02; done; printf 'a\\r\\n\\033'; echo noise >&2", "check": "echo noise"},
        {"id": "quick", "run": "seq 300000; touch quick"},
        {"id": "failed", "run": "echo partial; false"},
        {"id": "agent", "title": "t"},
        {"id": "held", "run": format!("{HOLD}; echo last")},
    ]);
    project.write("tasks.json", tasks.to_string());
    let fanout = project.spawn("orchestrator fanout tasks.json --output full");
    wait_until("all but the last are printed", || {
        fanout.stdout().ends_with("lines\n")
    });
    project.write("go", "");
    let numbers: String = (1..=300_000).map(|number| format!("{number}\n")).collect();
    let expected = format!("a\r\n\u{1b}{numbers}partial\ntwo\nlines\nlast\n");
    assert!(
        fanout.finish().exits(1).stdout == expected,
        "the outputs differ"
    );
    assert!(
        project.sh("orchestrator fanout --resume").stdout == expected,
        "a resumed run prints others"
    );
}

#[test]
fn a_list_that_is_refused_leaves_the_earlier_run_as_it_was() {
    let project = Project::default();
    project.write("list.csv", "id,run\na,true\nb,true\n");
    project.ok("orchestrator fanout list.csv");
    project.write(
        "list.csv",
        "id,run,table,column\na,true,t.csv,1\nc,true,t.csv,1\n",
    );
    project
        .sh("orchestrator fanout --resume")
        .exits(2)
        .says("column");
    assert_eq!(
        column(
            &project
                .ok("orchestrator task list --fanout last --json")
                .json(),
            "id"
        ),
        json!(["a", "b"])
    );
}
