//! What a task writes is its output, and a new run of it starts without that.

use crate::prelude::*;

const SHARDS: &str =
    "mkdir -p parts; for r in $(cat regions); do mkdir parts/$r; echo 1 > parts/$r/n; done";

fn retried(project: &Project) {
    project.ok("orchestrator task retry a");
    project.drain().exits(0);
}

#[test]
fn a_file_that_a_task_made_fails_verify_once_it_is_edited_or_deleted_unless_it_is_a_by_product() {
    let project = Project::default();
    let run = "echo 1 | tee {{id}}.tex ../{{id}}.tex Rplots.pdf fit.log; echo 1 >> ledger";
    project.add(json!([{"id": "a", "run": run}, {"id": "b", "run": run}]));
    project.drain().exits(0);
    project.ok("rm Rplots.pdf fit.log ledger; orchestrator verify; echo 9 > a.tex; rm ../b.tex");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("a\tthe output a.tex changed\nb\tthe output ../b.tex is gone");
    project
        .sh("orchestrator verify a")
        .exits(1)
        .says("a\tthe output a.tex changed\n");
    assert_eq!(project.status()["stale"], json!({}));
}

#[test]
fn a_file_that_is_opened_for_reading_and_then_written_anew_is_an_output_that_a_rerun_still_sees() {
    let project = Project::default();
    project.write("t.tex", "1\n");
    project.add(json!({"id": "a", "run": "head -c 6 t.tex; echo 1 > t.tex"}));
    project.drain().exits(0);
    project.write("t.tex", "9\n");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("a\tthe output t.tex changed\n");
    retried(&project);
    project.ok("orchestrator verify && grep -rq 9 .runs/edited");
}

#[test]
fn outputs_take_globs() {
    let project = Project::default();
    project.write("t9.tex", "older");
    project.add(json!([
        {"id": "a", "run": "mkdir out; touch out/t2.tex out/t3.tex", "outputs": ["out/t[2-7].tex"]},
        {"id": "old", "run": "true", "outputs": ["t*.tex"]},
    ]));
    project.drain().exits(1);
    assert_eq!(project.task("old")["state"], "blocked");
    project.ok("orchestrator verify a --rerun; rm out/t3.tex");
    project
        .sh("orchestrator verify a")
        .exits(1)
        .says("out/t[2-7].tex changed");
}

#[test]
fn a_rerun_sees_no_leftover_which_stays_until_it_lands_and_comes_back_by_undo() {
    for workspace in ["", "[workspace]\ncopy = true"] {
        let project = Project::default();
        project.settings(workspace);
        project.write("regions", "north west");
        project
            .add(json!({"id": "a", "run": format!("{SHARDS}; [ ! -e fail ]; ls parts | wc -l")}));
        project.drain().exits(0);
        project.ok("echo north > regions; touch fail; orchestrator task retry --stale");
        project.drain().exits(1);
        assert!(project.has("parts/west/n"));
        project.ok("rm fail");
        retried(&project);
        assert_eq!(project.task("a")["summary"], "1");
        assert_eq!(
            project.ok("orchestrator verify >&2; ls parts").stdout,
            "north\n"
        );
        project.ok("orchestrator task undo a");
        assert_eq!(project.read("parts/west/n"), "1\n");
    }
}

#[test]
fn a_cache_is_out_of_sight_unless_it_is_an_input_and_is_named_where_it_cannot_be_hidden() {
    let run = "[ -e cache ] || cp data cache; cat cache";
    let again = |project: Project, inputs: &[&str]| {
        project.write("data", "1");
        project.add(json!({"id": "a", "run": run}));
        project.drain().exits(0);
        project.write("data", "2");
        project.write(
            "a.json",
            json!({"id": "a", "run": run, "inputs": inputs}).to_string(),
        );
        project.ok("orchestrator task add a.json --update && orchestrator task retry a");
        project.drain().exits(0);
        project
    };
    assert_eq!(again(Project::default(), &[]).task("a")["summary"], "2");
    assert_eq!(
        again(Project::default(), &["cache"]).task("a")["summary"],
        "1"
    );
    again(Project::default().in_place(), &[])
        .ok("orchestrator verify")
        .says("it read cache, which its earlier run made");
}

#[test]
fn a_checkpoint_that_is_an_input_grows_from_run_to_run_and_holds() {
    let project = Project::default();
    project.write("checkpoint", "0");
    project.add(json!({"id": "a", "run": "n=$(cat checkpoint); echo $((n + 1)) > checkpoint", "inputs": ["checkpoint"]}));
    project.drain().exits(0);
    retried(&project);
    assert_eq!(
        project.ok("orchestrator verify >&2; cat checkpoint").stdout,
        "2\n"
    );
}

#[test]
fn an_edited_product_is_never_lost() {
    let project = Project::default();
    project.write("regions", "north west");
    project.add(json!({"id": "a", "run": "for r in $(cat regions); do echo 1 > $r; done"}));
    project.drain().exits(0);
    project.ok("echo mine | tee north west; echo north > regions");
    retried(&project);
    project.ok("orchestrator clean --older-than 0");
    let summary = project.task("a")["summary"].clone();
    let (_, copy) = text(&summary)
        .split_once("north had been edited; that version is kept as ")
        .unwrap();
    assert_eq!(
        ["north", "west", copy].map(|name| project.read(name)),
        ["1\n", "mine\n", "mine\n"]
    );
}

#[test]
fn what_was_made_by_using_up_a_file_is_not_taken_away() {
    let project = Project::default();
    project.ok("echo 1 | tee raw.csv > data.csv; gzip data.csv");
    project.add(json!({"id": "a", "run": "[ ! -e raw.csv ] || { mv raw.csv kept.csv; gunzip data.csv.gz; }"}));
    project.drain().exits(0);
    retried(&project);
    retried(&project);
    assert_eq!(
        project.read("kept.csv") + &project.read("data.csv"),
        "1\n1\n"
    );
}

#[test]
fn a_backup_of_a_file_that_the_task_then_changes_stays_in_sight() {
    for edit in ["sed -i /NA/d d.csv", "grep -v NA d.orig > d.csv"] {
        let project = Project::default();
        project.write("d.csv", "1\nNA\n");
        project.add(json!({"id": "a", "run": format!("[ -e d.orig ] || cp d.csv d.orig; {edit}")}));
        project.drain().exits(0);
        retried(&project);
        retried(&project);
        assert_eq!(project.read("d.orig"), "1\nNA\n", "{edit}");
    }
}

#[test]
fn a_task_is_stale_once_the_file_that_it_appended_to_is_made_anew() {
    let project = Project::default();
    project.add(json!([{"id": "a", "run": "echo h > r.csv"}, {"id": "b", "run": "echo 1 >> r.csv", "blocked_by": "a"}]));
    project.drain().exits(0);
    retried(&project);
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("b\tstale: a has since made r.csv anew");
    project.ok("orchestrator task retry --stale");
    project.drain().exits(0);
    assert_eq!(
        project.ok("orchestrator verify >&2; cat r.csv").stdout,
        "h\n1\n"
    );
}

#[test]
fn clearing_a_shared_folder_of_its_own_files_does_not_make_a_task_rest_on_the_others() {
    let project = Project::default();
    project.ok("mkdir out");
    let run = "rm -f out/{{id}}_*.csv; echo 1 > out/{{id}}_1.csv";
    project.add(json!([{"id": "a", "run": run}, {"id": "b", "run": run}]));
    project.drain().exits(0);
    project.ok("orchestrator verify");
}

#[test]
fn a_rerun_and_a_package_name_the_output_that_differs_and_pass_over_dates() {
    let project = Project::default();
    project.add(json!([
        {"id": "dated", "run": "date '+% %a %b %d %T.%N %Y' > t1.tex; echo 1 > x; touch -d @$RANDOM x; tar czf x.tgz x"},
        {"id": "random", "run": "echo \"x & $RANDOM$RANDOM\" > t2.tex"},
    ]));
    project.drain().exits(0);
    project
        .sh("orchestrator verify --rerun")
        .exits(1)
        .says("dated\tok\nrandom\trun again, the output t2.tex has `x & ");
    project.ok("orchestrator export ../package");
    project
        .sh("bash ../package/run.sh")
        .exits(1)
        .says("t2.tex differs")
        .says("1 of 2 tasks reproduced");
}
