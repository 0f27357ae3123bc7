//! Whatever dies, nothing is lost, done by two at once, or left running.

use dawnboard_tests::storm::{Damage, Storm};

use crate::prelude::*;

/// Holds the lock `held` through a process that has left its session and its environment behind.
const STUBBORN: &str =
    "exec 9>>../held; flock -n 9 || touch ../overlap; env -i /usr/bin/setsid /bin/sleep 500 & ";

fn short_storm(purge: bool) -> Storm {
    Storm {
        seed: 1,
        teammates: 6,
        jobs: 1,
        tasks: 300,
        blows: [80, 15, 15],
        purge,
    }
}

#[test]
fn a_short_storm_does_no_damage_to_teammates_with_several_jobs() {
    let verdict = Storm {
        teammates: 3,
        jobs: 4,
        ..short_storm(true)
    }
    .run();
    assert_eq!(verdict.damage, Damage::default());
    assert!(verdict.recovered > 0, "{verdict:?}");
}

#[test]
fn a_short_storm_does_no_damage() {
    let verdict = short_storm(true).run();
    assert_eq!(verdict.damage, Damage::default());
    assert!(verdict.recovered > 0, "{verdict:?}");
    assert!(verdict.blows[0] >= 80, "{verdict:?}");
}

#[test]
fn the_storm_fails_without_the_purge() {
    // Whether one storm's blows fall at the right moments is up to the scheduler.
    let mut seeds = 1..;
    wait_until("a storm shows an overlap", || {
        Storm {
            seed: seeds.next().unwrap(),
            ..short_storm(false)
        }
        .run()
        .damage
        .overlapping
            > 0
    });
}

#[test]
fn a_dead_owners_task_is_recovered_only_after_its_commands_are_gone() {
    let project = Project::default();
    project.add(json!([{"id": "job", "run": format!("{STUBBORN} [ $DAWNBOARD_ATTEMPT = 2 ] || {{ {HOLD}; }}")}, {"id": "busy", "run": HOLD, "owner_pool": "b"}]));
    let mut owner = project.teammate("a");
    project.wait_for("started-job");
    // Even a teammate that is at work recovers.
    let _busy = project.teammate("b");
    project.wait_for("started-busy");
    owner.kill_with_guard();
    project.wait_for(".tasks/pending-job.json");
    assert!(!project.is_locked("../held"));
    project.ok("touch go && orchestrator wait");
    assert_eq!(
        project.events("job"),
        ["added", "claimed", "recovered", "claimed", "done"]
    );
    assert!(!project.has("../overlap") && !project.is_locked("../held"));
}

#[test]
fn a_stopped_owner_keeps_its_claim() {
    let project = Project::default();
    project.add(json!({"id": "job", "run": HOLD}));
    let owner = project.teammate("a");
    project.wait_for("started-job");
    owner.signal(SIGSTOP);
    let _other = project.teammate("b");
    project
        .sh("touch go; orchestrator wait --timeout 2")
        .exits(124);
    owner.signal(SIGCONT);
    project.ok("orchestrator wait");
    assert_eq!(project.events("job"), ["added", "claimed", "done"]);
}

#[test]
fn sigkill_of_any_program_leaves_no_command_alive() {
    let command = format!("{STUBBORN} touch started; sleep 500");
    for sandbox in ["off", "auto"] {
        for line in [
            "teammate w --identity x",
            "exec subagent <<< task",
            "orchestrator fanout tasks.json",
            "orchestrator run direct",
            "orchestrator run delegate",
        ] {
            let script = command.clone();
            let fake = Fake::start(move |request| {
                if request.mentions("delegate") {
                    call("spawn_subagent", json!({"description": "t"}))
                } else {
                    bash(&script)
                }
            });
            let project = Project::with_model(&fake, Api::Chat);
            project.settings(&format!(
                "[sandbox]\nmode = '{sandbox}'\nwritable = ['../held']"
            ));
            project.write("../held", "");
            project.write("tasks.json", json!({"run": command}).to_string());
            project.add(json!({"title": "t"}));
            let mut process = project.spawn(line);
            project.wait_for("started");
            assert!(project.is_locked("../held"));
            let family = children(process.pid());
            process.kill();
            wait_until(&format!("`{line}` has left nothing"), || {
                !project.is_locked("../held") && !family.iter().any(|pid| is_alive(*pid))
            });
        }
    }
}

#[test]
fn ctrl_c_and_sigterm_hand_the_task_back_without_using_an_attempt() {
    for which in [SIGINT, SIGTERM] {
        for (line, flag) in [
            ("teammate w --identity x", ""),
            ("orchestrator fanout tasks.json", "--fanout last"),
        ] {
            let (project, task) = (
                Project::default(),
                json!({"id": "job", "run": format!("trap '' TERM; {STUBBORN} {HOLD}")}),
            );
            project.write("tasks.json", task.to_string());
            project.add(task);
            let process = project.spawn(line);
            project.wait_for("started-job");
            process.signal(which);
            process.finish();
            let task = project
                .ok(&format!("orchestrator task show job --json {flag}"))
                .json();
            assert!(
                task["state"] == "pending"
                    && task["attempts"] == 0
                    && !project.is_locked("../held"),
                "{line}: {task}"
            );
        }
    }
}

#[test]
fn a_task_that_kills_its_worker_ends_blocked() {
    let (project, task) = (
        Project::default(),
        json!({"id": "bomb", "run": "echo x >> ../ran; kill -9 $PPID; sleep 500"}),
    );
    project.write("tasks.json", task.to_string());
    project.add(task);
    assert_eq!([(); 5].map(|()| project.drain().code), [-1, -1, -1, -1, 1]);
    assert!(text(&project.task("bomb")["reason"]).contains("died during attempt 4"));
    project
        .sh("orchestrator fanout tasks.json")
        .exits(1)
        .says("bomb\tblocked\tthe subagent was killed");
    assert_eq!(project.read("../ran").lines().count(), 8);
}

#[test]
fn a_killed_fanout_resumes_with_only_what_is_not_done() {
    let project = Project::default();
    project.write("tasks.json", json!([{"id": "a", "run": "echo a >> ran"}, {"id": "b", "run": format!("{STUBBORN} {HOLD}"), "blocked_by": ["a"]}]).to_string());
    let mut first = project.spawn("orchestrator fanout tasks.json");
    project.wait_for("started-b");
    project
        .sh("orchestrator fanout tasks.json --resume")
        .exits(2)
        .says("still running");
    first.kill_with_guard();
    project.ok("touch go && orchestrator fanout tasks.json --resume");
    assert!(
        project.read("ran") == "a\n" && !project.has("../overlap") && !project.is_locked("../held")
    );
}

#[test]
fn a_crash_at_each_step_of_a_transition_is_repaired() {
    for event in ["claimed", "done", "failed", "recovered"] {
        for step in ["drafted", "recorded", "rewritten", "renamed", "purged"]
            .into_iter()
            .filter(|step| *step != "purged" || event == "recovered")
        {
            let (project, ends) = (
                Project::default(),
                if event == "failed" { "failed" } else { "done" },
            );
            project.add(json!([{"id": "a", "run": format!("echo x >> ../ran; [ {ends} = done ]")}, {"id": "b", "run": "true", "blocked_by": ["a"]}]));
            let crash = |fault: &str| {
                project
                    .sh(&format!(
                        "DAWNBOARD_FAULT={fault} teammate w --identity x --drain"
                    ))
                    .exits(137)
            };
            if event == "recovered" {
                crash("claimed:renamed");
            }
            crash(&format!("{event}:{step}"));
            let status = project.status();
            assert!(
                status["problems"] == json!([]) && status["deadlock"] == false,
                "{event}:{step} {status}"
            );
            project.drain().exits(i32::from(ends == "failed"));
            // Only a crash between the work and its record repeats the work.
            let runs = 1 + usize::from(event == ends && step == "drafted");
            let outcomes = project
                .events("a")
                .iter()
                .filter(|name| *name == ends)
                .count();
            assert_eq!(
                (
                    project.read("../ran").lines().count(),
                    outcomes,
                    project.has(".tasks/done-b.json")
                ),
                (runs, 1, ends == "done"),
                "{event}:{step}"
            );
        }
    }
}

#[test]
fn a_crash_at_each_step_of_adding_or_answering_leaves_all_or_nothing() {
    for (step, added) in [
        ("drafted", 0),
        ("committed", 3),
        ("recorded", 3),
        ("renamed", 3),
    ] {
        let project = Project::default();
        project.write("tasks.csv", "id,run\na,true\nb,true\nc,true\n");
        project
            .sh(&format!(
                "DAWNBOARD_FAULT=added:{step} orchestrator task add tasks.csv"
            ))
            .exits(137);
        project.drain().exits(0);
        assert_eq!(
            project.ok("ls .tasks").stdout.lines().count(),
            added,
            "{step}"
        );
        project.ok("orchestrator task add tasks.csv && teammate worker --drain");
        assert_eq!(
            project.ok("ls .tasks").stdout,
            "done-a.json\ndone-b.json\ndone-c.json\n"
        );
    }
    for step in ["drafted", "recorded", "rewritten", "renamed"] {
        let project = Project::default();
        project.add(json!({"id": "q", "title": "q", "owner_pool": "user"}));
        project
            .sh(&format!(
                "DAWNBOARD_FAULT=answered:{step} orchestrator task answer q yes"
            ))
            .exits(137);
        project.sh("orchestrator task answer q yes");
        assert_eq!(
            [&project.task("q")["state"], &project.task("q")["summary"]],
            ["done", "yes"],
            "{step}"
        );
    }
}

/// What a power cut can do to files that were not synced: leave one blank, or undo a rename.
#[test]
fn an_outcome_is_restored_from_the_history_after_a_power_cut() {
    let project = Project::default();
    project.add(json!(
        (["blank", "undone"]
            .map(|id| json!({"id": id, "run": "echo x >> ran; echo '{\"n\": 1}'"})))
    ));
    let before = project.read(".tasks/pending-undone.json");
    project.drain().exits(0);
    project.ok(r#"sed -i 's/"boot":"[^"]*"/"boot":"earlier"/' .tasks/.log/*; : > .tasks/done-blank.json; rm .tasks/done-undone.json"#);
    project.write(".tasks/pending-undone.json", before);
    project.drain().exits(0);
    assert_eq!(
        column(
            &project.ok("orchestrator task list --json").json(),
            "result"
        ),
        json!([{"n": 1}, {"n": 1}])
    );
    assert_eq!(project.read("ran"), "x\nx\n");
}

#[test]
fn a_full_or_read_only_disk_gives_a_clear_error_and_a_consistent_board() {
    let project = Project::default().in_place();
    project.write(
        "night.sh",
        r#"cd disk
        orchestrator task add --id a --run 'echo x >> ../ran; cat /dev/zero > filler 2>/dev/null || true'
        teammate w --identity x 2> ../log &
        until grep -q 'No space left' ../log; do sleep 0.02; done
        orchestrator task add --id b --run true; echo "add: $?"
        rm filler; orchestrator wait; orchestrator team stop"#,
    );
    let output = project.ok("mkdir disk && bwrap --dev-bind / / --size 2000000 --tmpfs \
                             \"$PWD/disk\" bash -c 'cp dawnboard.toml disk; . night.sh'");
    output
        .says("free some disk space")
        .says("add: 2")
        .says("Tasks: 1 done, 0 in progress, 0 pending");
    assert_eq!(project.read("ran"), "x\n");

    project.add(json!({"id": "c", "run": "true"}));
    let read_only = |line: &str| {
        project.sh(&format!(
            "bwrap --dev-bind / / --ro-bind \"$PWD/.tasks\" \"$PWD/.tasks\" {line}"
        ))
    };
    read_only("teammate w --identity x --drain")
        .exits(2)
        .says("check its permissions");
    read_only("orchestrator status").exits(0).says("1 pending");
}

#[test]
fn a_synced_folder_gets_a_warning() {
    Project::named("Dropbox/paper")
        .ok("orchestrator task add --run true")
        .says("network or synced file system");
}
