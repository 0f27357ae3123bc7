//! A teammate starts on its next task while a quick one's outcome is being synced. No promise may
//! bend for that.

use crate::prelude::*;

const NOTE: &str = "echo $DAWNBOARD_TASK_ID >> ran";

fn with_quick_tasks(count: usize, then: Value) -> Project {
    let project = Project::default();
    project.add(
        (0..count)
            .map(|id| json!({"id": id, "run": NOTE, "table": "t.csv"}))
            .chain([then])
            .collect(),
    );
    project
}

fn assert_each_ran_and_was_recorded_once(project: &Project, count: usize) {
    let ran = project.read("ran");
    for id in (0..count).map(|id| id.to_string()) {
        let outcomes = project
            .events(&id)
            .iter()
            .filter(|event| *event == "done")
            .count();
        let is_done = project.has(&format!(".tasks/done-{id}.json"));
        assert_eq!(
            (
                ran.lines().filter(|line| *line == id).count(),
                outcomes,
                is_done
            ),
            (1, 1, true),
            "{id}"
        );
    }
}

#[test]
fn nothing_is_shown_before_it_is_synced() {
    for is_killed in [false, true] {
        let project = with_quick_tasks(19, json!({"id": 19, "run": NOTE, "blocked_by": [18]}));
        let mut stalled =
            project.spawn("DAWNBOARD_FAULT=stalled-disk exec teammate a --identity x --drain");
        project.wait_for("ran");
        project.sh("orchestrator wait --timeout 1").exits(124);
        assert!(project.status()["counts"]["done"] == 0 && !stalled.stderr().contains("done"));
        assert!(
            project.read("ran").lines().count() <= 9 && !project.read("t.csv").contains("done")
        );
        let shown = project.ok("orchestrator task show 0 --json").json();
        assert_eq!(
            shown["dawnboard"]["history"]
                .as_array()
                .unwrap()
                .last()
                .unwrap()["event"],
            "claimed"
        );
        if is_killed {
            stalled.kill();
            project.drain().exits(0);
        } else {
            project.write("go", "");
            assert_eq!(
                stalled.finish().exits(0).stderr.matches(" done").count(),
                20
            );
        }
        assert_each_ran_and_was_recorded_once(&project, 20);
    }
}

#[test]
fn a_sync_that_fails_holds_the_teammate_up_and_is_tried_again() {
    let project = with_quick_tasks(29, json!({"id": 29, "run": NOTE}));
    project
        .sh("DAWNBOARD_FAULT=full-disk teammate a --identity x --drain")
        .exits(2)
        .says("cannot sync");
    let earlier = project.read("ran").lines().count();
    assert!(earlier <= 8 && project.status()["counts"]["done"] == 0);
    project.drain().exits(0);
    assert_each_ran_and_was_recorded_once(&project, 30);

    let project = with_quick_tasks(29, json!({"id": 29, "run": NOTE}));
    let resident = project.spawn("DAWNBOARD_FAULT=full-disk exec teammate a --identity x");
    wait_until("it meets the fault", || {
        resident.stderr().contains("cannot sync")
    });
    assert!(project.read("ran").lines().count() <= 8 && project.status()["counts"]["done"] == 0);
    project.write("go", "");
    wait_until("it has itself recorded them all", || {
        resident.stderr().matches(" done").count() == 30
    });
    assert_each_ran_and_was_recorded_once(&project, 30);
}

#[test]
fn a_task_that_kills_its_worker_repeats_none_before_it() {
    let project = with_quick_tasks(
        20,
        json!({"run": "[ $DAWNBOARD_ATTEMPT = 2 ] || kill -9 $PPID"}),
    );
    assert_eq!([(); 2].map(|()| project.drain().code), [-1, 0]);
    assert_each_ran_and_was_recorded_once(&project, 20);
}

#[test]
fn a_quick_task_shows_as_done_while_a_long_one_runs() {
    let project = with_quick_tasks(5, json!({"id": "long", "run": HOLD}));
    let teammate = project.teammate("a");
    wait_until("all five are reported", || {
        teammate.stderr().matches(" done").count() == 5
            && project.read("t.csv").matches("done").count() == 5
    });
    project.ok("orchestrator task retry 4");
    project.wait_for("started-long");
}

#[test]
fn an_urgent_dependant_still_comes_straight_after_its_dependency() {
    let project = with_quick_tasks(
        6,
        json!({"id": "urgent", "run": NOTE, "blocked_by": [2], "priority": 9}),
    );
    project.drain().exits(0);
    assert_eq!(project.read("ran"), "0\n1\n2\nurgent\n3\n4\n5\n");
}
