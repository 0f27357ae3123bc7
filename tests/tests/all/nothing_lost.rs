//! Verifying, copying, moving, stopping or filling the disk loses none of the user's files or
//! finished work.

use crate::prelude::*;

/// Where commands get an overlay, and where they run in place, as they do under a launcher.
const BOTH_WAYS: [&str; 2] = ["", "launcher = ['env']"];

/// A task whose rerun spoils its outputs, and then waits while the file `.hold` is beside the
/// project.
fn with_done_task(settings: &str) -> Project {
    let project = Project::default();
    project.settings(settings);
    project.ok("mkdir -p out/empty");
    let run = "echo half > out/empty/t && mv out/empty/t out/table; touch ../started; while [ -e \
               ../.hold ]; do sleep 0.02; done; date +%T.%N > out/table";
    project.add(json!({"id": "a", "run": run, "outputs": "out", "check": "test ! -e broken"}));
    project.drain().exits(0);
    project.ok("rm ../started; touch ../.hold");
    project
}

#[test]
fn two_reruns_at_once_leave_the_outputs_as_they_were() {
    for settings in BOTH_WAYS {
        let project = with_done_task(settings);
        let listing = || {
            project
                .ok("stat -c '%n %y' out/table; ls out; cat out/table")
                .stdout
        };
        let before = listing();
        let reruns = [(); 2].map(|()| project.spawn("orchestrator verify --rerun"));
        project.wait_for("../started");
        project.ok("rm ../.hold");
        let codes = reruns.map(|rerun| rerun.finish().code);
        assert!(codes.contains(&0), "{settings}: {codes:?}");
        assert_eq!(listing(), before, "{settings}");
        project.ok("orchestrator verify --rerun");
    }
}

#[test]
fn a_rerun_under_an_overlay_touches_nothing_even_if_it_is_killed() {
    let project = with_done_task("");
    let original = project.read("out/table");
    let mut rerun = project.spawn("orchestrator verify --rerun");
    project.wait_for("../started");
    assert_eq!(project.read("out/table"), original);
    rerun.kill();
    project.ok("orchestrator verify && rm ../started");

    let rerun = project.spawn("orchestrator verify --rerun");
    project.wait_for("../started");
    project.ok("echo mine > out/notes; echo edited > out/table; rm ../.hold");
    rerun.finish();
    assert_eq!(
        [project.read("out/notes"), project.read("out/table")],
        ["mine\n", "edited\n"]
    );
}

#[test]
fn a_killed_rerun_in_place_keeps_the_original_and_never_puts_it_over_newer_work() {
    let project = with_done_task(BOTH_WAYS[1]);
    let original = project.read("out/table");
    let mut rerun = project.spawn("flock ../alive orchestrator verify --rerun");
    project.wait_for("../started");
    signal(children(rerun.pid())[0], SIGKILL);
    wait_until("its commands are gone", || {
        rerun.has_ended() && !project.is_locked("../alive")
    });
    project.ok("echo newer > out/table; rm ../.hold");
    project
        .sh("orchestrator verify --rerun")
        .exits(1)
        .says("an earlier rerun was killed")
        .says("the output out changed");
    assert_eq!(project.read("out/table"), "newer\n");
    assert_eq!(
        project.ok("cat .runs/verify/*/originals/out/table").stdout,
        original
    );
}

#[test]
fn an_output_behind_a_link_out_of_the_project_is_put_back() {
    let project = Project::default();
    project.ok("mkdir ../disk; ln -s ../disk results");
    project.add(json!({"run": "date +%N > results/t", "outputs": "results/t"}));
    project.drain().exits(0);
    let original = project.read("results/t");
    project
        .sh("orchestrator verify --rerun")
        .exits(1)
        .says("is put back as it was");
    assert_eq!(project.read("results/t"), original);
}

#[test]
fn checks_run_again_on_todays_files() {
    for settings in BOTH_WAYS {
        let project = with_done_task(settings);
        assert_eq!(
            project.ok("orchestrator verify --checks --json").json()[0]["checked"],
            true
        );
        project.ok("touch broken; orchestrator verify");
        project
            .sh("orchestrator verify --checks")
            .exits(1)
            .says("the check `test ! -e broken` exited with status 1");
    }
}

#[test]
fn a_copy_of_a_project_leaves_the_originals_commands_alone() {
    let project = Project::default();
    project.add(json!({"id": "a", "run": HOLD, "uses": "stata"}));
    let teammate = project.spawn("teammate w --identity x --drain");
    project.wait_for("started-a");
    project.ok("cp -a . ../copy && cd ../copy && touch go && teammate w --drain");
    project.write("go", "");
    teammate.finish().exits(0);
    assert_eq!(project.events("a"), ["added", "claimed", "done"]);
}

#[test]
fn a_project_that_is_moved_under_a_teammate_leaves_nothing_behind() {
    let project = Project::default();
    project
        .add(json!({"id": "a", "run": format!("{HOLD}; echo printed"), "table": "results/t.csv"}));
    let teammate = project.teammate("w");
    project.wait_for("started-a");
    let moved = project.root().with_file_name("moved");
    std::fs::rename(project.root(), &moved).unwrap();
    std::fs::write(moved.join("go"), "").unwrap();
    teammate.finish().says("the project has left");
    assert!(!project.root().exists());
    std::fs::rename(moved, project.root()).unwrap();
    project.drain().exits(0);
}

#[test]
fn a_command_that_ends_while_its_teammate_is_stopped_has_not_timed_out() {
    let project = with_enough_time(|seconds| {
        let project = Project::default().in_place();
        project
            .add(json!({"id": "a", "run": format!("{HOLD}; seq 100000"), "timeout": 2 * seconds}));
        let mut teammate = project.spawn("teammate w --identity x --drain");
        wait_until("it has started", || {
            project.has("started-a") || teammate.has_ended()
        });
        teammate.signal(SIGSTOP);
        project.ok(&format!("touch go; sleep {}", 2 * seconds + 1));
        teammate.signal(SIGCONT);
        (teammate.finish().code == 0).then_some(project)
    });
    assert_eq!(project.task("a")["summary"], "100000");
}

#[test]
fn a_disk_that_is_full_for_a_moment_fails_nothing() {
    let project = Project::default();
    project.write(
        "inside.sh",
        format!(
            r#"cd small; touch dawnboard.toml
            orchestrator task add --id a --run '{}; echo "{{\"beta\": 1}}"; touch ../printed' >/dev/null
            teammate w --identity x --drain & until [ -e .runs/views/*/layer/started-a ]; do sleep 0.02; done
            cat /dev/zero > filler; touch go; until [ -e ../printed ]; do sleep 0.02; done; sleep 1; rm filler
            wait $! && orchestrator task logs a"#,
            HOLD
        ),
    );
    project
        .ok("mkdir small; bwrap --dev-bind / / --size 4000000 --tmpfs $PWD/small bash inside.sh")
        .says(r#"{"beta": 1}"#);
}

fn rows(version: &str) -> String {
    Value::from_iter((0..3).map(|id| json!({"id": id, "run": format!("echo {version}")})))
        .to_string()
}

#[test]
fn an_update_that_is_killed_applies_all_rows_or_none_before_any_runs() {
    for (fault, expected) in [
        ("added:drafted", "old"),
        ("added:committed", "new"),
        ("updated:recorded", "new"),
        ("updated:renamed", "new"),
    ] {
        let project = Project::default();
        project.write("old.json", rows("old"));
        project.write("new.json", rows("new"));
        project.ok("orchestrator task add old.json");
        project
            .sh(&format!(
                "DAWNBOARD_FAULT={fault} orchestrator task add new.json --update"
            ))
            .exits(137);
        project.drain().exits(0);
        assert_eq!(
            column(
                &project.ok("orchestrator task list --json").json(),
                "summary"
            ),
            json!(vec![expected; 3]),
            "{fault}"
        );
    }
}

#[test]
fn a_row_is_still_known_after_its_adder_was_killed() {
    let project = Project::default();
    project.write("t.csv", "title,run\none,echo 1\ntwo,echo 2\n");
    project
        .sh("DAWNBOARD_FAULT=added:committed orchestrator task add t.csv")
        .exits(137);
    project.ok("sed -i 's/echo 2/echo two/' t.csv; orchestrator task add t.csv --update");
    assert_eq!(
        column(&project.ok("orchestrator task list --json").json(), "run"),
        json!(["echo 1", "echo two"])
    );
}

#[test]
fn the_last_fanout_is_the_one_last_run_and_says_how_to_resume() {
    let project = Project::default();
    project.write("a.csv", "id,run\na,test -e go\n");
    project.write("b.csv", "id,run\nb,true\n");
    project.ok(
        "orchestrator fanout a.csv; orchestrator fanout b.csv; touch go; orchestrator fanout \
         a.csv --resume",
    );
    project
        .ok("orchestrator task retry --fanout last a")
        .says("`orchestrator fanout a.csv --resume`");
    project
        .ok("orchestrator status --fanout last")
        .says("`orchestrator fanout a.csv --resume`");
}

#[test]
fn check_proves_that_a_launcher_runs_a_command_exactly_once() {
    let project = Project::default();
    for (script, code, said) in [
        ("exec \"$@\"", 0, "runs a command exactly once"),
        ("\"$@\" & \"$@\"; wait", 1, "runs each command 2 times"),
        (
            "\"$@\"; true",
            1,
            "does not pass on a command's exit status",
        ),
        ("echo Submitted batch job", 1, "did not run a command"),
    ] {
        project.write("launch.sh", script);
        project.settings("launcher = ['sh', 'launch.sh']");
        project.sh("orchestrator check").exits(code).says(said);
    }
}
