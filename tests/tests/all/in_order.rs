//! Nothing goes on over a stale result, a table that is behind, or an older run's numbers.

use crate::prelude::*;

fn fit(beta: f64) -> String {
    format!("echo '{}'", json!({"beta": beta, "se": 0.1}))
}

fn fitted() -> Project {
    let project = Project::default();
    project.write("fit.sh", fit(0.512));
    project.add(json!({"id": "a", "run": "bash fit.sh", "table": "r.csv"}));
    project.drain().exits(0);
    project.ok("orchestrator table r.csv -o t.tex --save");
    project
}

#[test]
fn wait_and_resume_fail_over_a_stale_result_which_the_csv_shows() {
    let project = fitted();
    project.ok("orchestrator fanout --each n=1 --run 'bash fit.sh' && orchestrator wait");
    project.write("fit.sh", fit(0.2));
    project.sh("orchestrator wait").exits(1);
    assert_eq!(project.table("r.csv")[2], ["state", "stale"]);
    project
        .sh("orchestrator wait a")
        .exits(1)
        .says("a is stale: the file fit.sh changed");
    project
        .sh("orchestrator fanout --resume")
        .exits(1)
        .says("stale");
}

#[test]
fn a_saved_table_keeps_its_last_numbers_marked_while_a_rerun_fails() {
    let project = fitted();
    project.ok("echo 'exit 1' > fit.sh; orchestrator task retry --stale");
    project.drain().exits(1);
    let table = project.read("t.tex");
    assert!(
        table.contains("0.512") && table.contains("Stale: a"),
        "{table}"
    );
}

#[test]
fn a_task_that_waits_for_a_tables_tasks_finds_it_and_its_saved_outputs_written() {
    let project = fitted();
    project.add(json!([
        {"id": "b", "run": fit(0.734), "table": "r.csv"},
        {"id": "paper", "run": "grep -q 0.734 r.csv && grep -q 0.734 t.tex", "blocked_by": ["a", "b"]},
    ]));
    project.drain().exits(0);
    project.ok("orchestrator wait");
}

#[test]
fn a_table_has_the_numbers_of_whichever_run_is_newer() {
    let project = fitted();
    project.write(
        "new.json",
        json!([{"id": "a", "run": fit(0.9), "table": "r.csv"}]).to_string(),
    );
    project.ok("orchestrator fanout new.json && orchestrator wait");
    let shows = |beta: &str| {
        project.ok("orchestrator table r.csv").says(beta);
        assert!(
            project.read("r.csv").contains(beta) && project.read("t.tex").contains(beta),
            "{beta}"
        );
    };
    shows("0.9");
    project.ok("orchestrator task retry a");
    project.drain().exits(0);
    shows("0.512");
}
