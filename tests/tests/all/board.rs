//! Who takes what, attempts, the user's boundary, and why nothing moves.

use crate::prelude::*;

#[test]
fn tasks_run_by_dependency_then_priority_then_order() {
    let project = Project::default();
    let task = |id: &str, priority: i32, after: &[&str]| json!({"id": id, "priority": priority, "blocked_by": after, "run": "echo {{id}} >> ran"});
    project.add(json!([
        task("z", 0, &[]),
        task("urgent", 9, &["a"]),
        task("a", 0, &[]),
        task("m", 0, &[]),
        task("first", 5, &[]),
        task("low", -1, &[])
    ]));
    project.drain().exits(0);
    assert_eq!(project.read("ran"), "first\nz\na\nurgent\nm\nlow\n");
}

#[test]
fn a_second_teammate_of_one_name_is_refused_and_status_shows_real_liveness() {
    let project = Project::default();
    let state = || project.status()["teammates"][0].clone();
    let mut first = project.teammate("twin");
    project.sh("teammate twin").exits(2).says("already running");
    assert_eq!(
        (&state()["state"], &state()["pid"]),
        (&json!("idle"), &json!(first.pid()))
    );
    project.add(json!({"id": "long", "run": HOLD}));
    project.wait_for("started-long");
    assert_eq!([&state()["state"], &state()["task"]], ["working", "long"]);
    first.kill();
    assert_eq!(
        (
            &state()["state"],
            &state()["pid"],
            &project.status()["orphaned"]
        ),
        (&json!("stopped"), &Value::Null, &json!(["long"]))
    );
}

#[test]
fn attempts_are_bounded_and_each_is_told_how_the_last_failed() {
    let fake = Fake::start(|request| match request.mentions("the odd one") {
        true => error(400, "invalid_request_error", "a poisoned request"),
        false => say("ok"),
    });
    let project = Project::with_model(&fake, Api::Chat);
    let run = "echo \"$DAWNBOARD_ATTEMPT ${DAWNBOARD_LAST_FAILURE##*$'\\n'}\" >> ../{{id}}; echo \
               oops; exit 7";
    project.add(json!([{"id": "once", "run": run}, {"id": "twice", "run": run, "max_attempts": 2}, {"id": "agent", "title": "the odd one"}, {"id": "slow", "run": "sleep 500", "timeout": 0.2}]));
    project.drain().exits(1);
    assert_eq!(
        [project.read("../once"), project.read("../twice")],
        ["1 \n", "1 \n2 oops\n"]
    );
    let tasks = project.ok("orchestrator task list --json").json();
    assert_eq!(
        (column(&tasks, "attempts"), column(&tasks, "blocked_kind")),
        (json!([1, 2, 3, 1]), json!(vec!["failed"; 4]))
    );
    assert_eq!(
        [&tasks[0]["reason"], &tasks[3]["reason"]],
        [
            "the command exited with status 7\noops",
            "timed out after 200ms"
        ]
    );
    // The first refusal might be the account's, and is not charged.
    let requests: Vec<_> = fake
        .requests()
        .into_iter()
        .filter(|request| request.mentions("the odd one"))
        .skip(1)
        .collect();
    assert!(
        !requests[0].mentions("poisoned")
            && requests[1].mentions("poisoned")
            && (requests[2].at - requests[1].at).as_secs() >= 2
    );
    assert_eq!(
        project.ok("orchestrator task retry --failed").stdout,
        "once\ntwice\nagent\nslow\n"
    );
}

#[test]
fn a_running_task_can_be_followed_cancelled_retried_and_removed() {
    let project = Project::default();
    project.add(
        json!({"id": "job", "run": format!("exec 9>held; flock 9; echo line $DAWNBOARD_ATTEMPT; {HOLD}; echo end")}),
    );
    let follower = project.spawn("orchestrator task logs job --follow");
    let _teammate = project.teammate("w");
    wait_until("the log is followed", || follower.stdout() == "line 1\n");
    project
        .sh("orchestrator task remove job")
        .exits(2)
        .says("is running");
    project.ok("orchestrator task cancel JOB");
    assert!(!project.is_locked("held") && project.task("job")["blocked_kind"] == "cancelled");
    follower.finish().exits(0);
    project.ok("orchestrator wait && touch go && orchestrator task retry job && orchestrator wait");
    assert_eq!(
        project.ok("orchestrator task logs job").stdout,
        "line 1\nline 1\nend\n"
    );
    assert_eq!(
        project.events("job"),
        [
            "added",
            "claimed",
            "cancel_requested",
            "cancelled",
            "retried",
            "claimed",
            "done"
        ]
    );
    project
        .ok("orchestrator task show job")
        .says("cancelled by the user");
    project
        .sh("orchestrator task remove job && orchestrator task show job")
        .exits(2)
        .says("no task has the id");
    project.ok("orchestrator task add --id job --run 'echo anew' && orchestrator wait");
    assert_eq!(project.task("job")["summary"], "anew");
}

#[test]
fn only_a_person_clears_blocked_and_the_answer_reaches_those_who_wait() {
    let fake =
        Fake::start(
            |request| match request.mentions("use 2010") || request.mentions("keep A1") {
                true => say("went on"),
                false => call(
                    "finish",
                    json!({"summary": "Which year?", "status": "blocked"}),
                ),
            },
        );
    let project = Project::with_model(&fake, Api::Messages);
    project.add(json!([
        {"id": "first", "run": "true"},
        {"id": "decide", "title": "Which?", "owner_pool": "USER", "run": "touch harm"},
        {"id": "held", "run": "touch harm", "state": "blocked", "blocked_by": ["first"]},
        {"id": "asks", "title": "needs a year"},
        {"id": "after", "title": "t", "blocked_by": ["decide"]},
        {"id": "command", "run": "echo $DAWNBOARD_ANSWER; grep -q '\"decision\":true' \"$DAWNBOARD_DEPENDENCIES\"", "blocked_by": ["decide"]},
    ]));
    project.write(
        ".tasks/pending-dropped.json",
        r#"{"owner_pool": "user", "run": "touch harm"}"#,
    );
    let _teammate = project.teammate("w");
    project
        .sh("orchestrator wait")
        .exits(1)
        .says("asks (question): Which year?");
    project.wait_for(".tasks/blocked-dropped.json");
    project
        .sh("orchestrator task retry decide")
        .exits(2)
        .says("is a decision");
    project.sh("orchestrator task answer first yes").exits(2);
    project
        .sh(
            "orchestrator task answer decide 'keep A1' && orchestrator task answer asks 'use \
             2010' && orchestrator wait",
        )
        .exits(1);
    let tasks = project.ok("orchestrator task list --json").json();
    assert_eq!(
        column(&tasks, "summary"),
        json!(["", "keep A1", null, "went on", "went on", "keep A1", null])
    );
    assert!(!project.has("harm"));
}

#[test]
fn status_explains_each_stuck_task_and_work_resumes_when_it_is_mended() {
    let project = Project::default();
    let after = |id: &str, other: &str| json!({"id": id, "run": "true", "blocked_by": [other]});
    project.add(json!([
        {"id": "fails", "run": "[ -e go ]"}, {"id": "ask", "title": "q", "owner_pool": "user"}, {"id": "fine", "run": "true"},
        after("a", "ghost"), after("b", "fails"), after("c", "ask"), {"id": "d", "run": "true", "needs": ["Stata"]}, after("e", "x"),
    ]));
    project.write(".tasks/pending-x.json", after("x", "y").to_string());
    project.write(".tasks/pending-y.json", after("y", "x").to_string());
    let teammate = project.teammate("w");
    let status = project.sh("orchestrator wait --json").exits(3).json();
    let causes = [
        "missing_dependency",
        "blocked_dependency",
        "waiting_for_user",
        "no_teammate",
        "cycle",
        "cycle",
        "cycle",
    ];
    assert_eq!(
        (
            column(&status["stuck"], "cause"),
            &status["deadlock"],
            &status["counts"]["done"]
        ),
        (json!(causes), &json!(true), &json!(1))
    );
    for (stuck, named) in status["stuck"].as_array().unwrap().iter().zip([
        "ghost",
        "fails",
        "ask",
        "Stata",
        "x -> y -> x",
    ]) {
        assert!(text(&stuck["detail"]).contains(named), "{stuck}");
    }
    project.sh("teammate other --identity x --drain").exits(3);

    project.add(json!({"id": "ghost", "run": "true"}));
    project.wait_for(".tasks/done-a.json");
    project.write(".tasks/pending-y.json", json!({"run": "true"}).to_string());
    project.write(
        ".team/w/identity.md",
        "---\nskills: stata\n---\nNow with Stata.",
    );
    project.ok(
        "touch go && orchestrator task retry fails && orchestrator task answer ask yes && \
         orchestrator wait",
    );
    assert_eq!(
        (
            teammate.stderr().matches("x -> y -> x").count(),
            &project.status()["counts"]["done"]
        ),
        (1, &json!(11))
    );
}

#[test]
fn there_is_no_false_deadlock_while_others_add_and_rename() {
    let project = Project::default();
    // Each file lists its tasks before what they wait for.
    let batch = |from: usize| {
        (from..from + 500)
            .rev()
            .map(|id| json!({"id": id, "run": "true", "blocked_by": Vec::from_iter(id.checked_sub(7))}))
            .collect::<Value>()
    };
    project.add(batch(0));
    (1..3).for_each(|nth| project.write(&format!("{nth}.json"), batch(500 * nth).to_string()));
    let team: Vec<_> = (0..3)
        .map(|nth| project.teammate(&format!("w{nth}")))
        .collect();
    let mut adder = project
        .spawn("orchestrator task add 1.json && orchestrator task add 2.json && orchestrator wait");
    let mut most = 500;
    while !adder.has_ended() {
        let status = project.status();
        let total: u64 = status["counts"]
            .as_object()
            .unwrap()
            .values()
            .map(|count| count.as_u64().unwrap())
            .sum();
        assert!(
            status["deadlock"] == false
                && status["problems"] == json!([])
                && (most..=1500).contains(&total),
            "{status}"
        );
        most = total;
    }
    adder.finish().exits(0).says("1500 done");
    assert!(
        team.iter()
            .all(|teammate| !teammate.stderr().contains("deadlock"))
    );
}

#[test]
fn a_file_is_added_whole_or_not_at_all_and_a_cycle_is_refused() {
    let project = Project::default();
    project.add(json!({"id": "old", "run": "true", "blocked_by": ["new"]}));
    for (second, cause) in [
        (
            json!({"id": "new", "run": "true", "blocked_by": ["old"]}),
            "new -> old -> new",
        ),
        (json!({"id": "OLD", "run": "true"}), "ids ignore case"),
        (json!({"id": "GOOD", "run": "true"}), "ids ignore case"),
        (
            json!({"id": "../escape", "run": "true"}),
            "starts with a dot",
        ),
        (json!({"id": "x", "run": "echo {{nope}}"}), "{{nope}}"),
        (
            json!({"id": "x", "run": "true", "table": ".tasks/done-x.json"}),
            "own files",
        ),
    ] {
        project.write(
            "two.json",
            json!([{"id": "good", "run": "true"}, second]).to_string(),
        );
        project
            .sh("orchestrator task add two.json")
            .exits(2)
            .says(cause);
        assert_eq!(project.status()["counts"]["pending"], 1);
    }
    project.sh("teammate ../escape --identity x").exits(2);
    assert!(!project.has("escape"));
}

#[test]
fn a_needed_teammate_gets_time_to_appear_and_drain_waits_for_the_others() {
    let project = Project::default();
    project.add(json!([{"id": "a", "run": "sleep 0.3", "owner_pool": "late"}, {"id": "b", "run": "true", "owner_pool": "early", "blocked_by": ["a"]}]));
    let (waiter, early) = (
        project.spawn("orchestrator wait"),
        project.spawn("teammate early --identity x --drain"),
    );
    project.wait_for(".team/early/.presence");
    project.ok("teammate late --identity x --drain");
    early.finish().exits(0);
    waiter.finish().exits(0).says("2 done");
    project.add(json!({"id": "c", "run": "true"}));
    project
        .sh("orchestrator wait")
        .exits(1)
        .says("fits but is not running");
}

#[test]
fn slots_hold_across_teammates_and_fanouts_and_a_dead_holder_frees_its_own() {
    let project = Project::default().in_place();
    project.settings("[slots]\nstata = 2");
    let run = "flock -n seat1 sleep 0.05 || flock -n seat2 sleep 0.05 || flock -n seat1 sleep 0.05";
    let tasks: Value = (0..12)
        .map(|id| json!({"id": id, "run": run, "uses": ["stata"]}))
        .collect();
    project.add(json!((["x", "y"].map(|id| json!({"id": id, "uses": "stata", "owner_pool": id, "run": format!("exec 9>seat{}; flock 9; {HOLD}", 1 + usize::from(id == "y"))})))));
    let holders = ["x", "y"].map(|name| project.teammate(name));
    ["started-x", "started-y"]
        .iter()
        .for_each(|path| project.wait_for(path));
    project.write("tasks.json", tasks.to_string());
    project.add(tasks);
    let others = [
        "orchestrator fanout tasks.json",
        "teammate a --identity x --drain",
        "teammate b --identity x --drain",
    ]
    .map(|line| project.spawn(line));
    project.wait_for(".team/b/.presence");
    assert_eq!(project.status()["counts"]["pending"], 12);
    holders
        .into_iter()
        .for_each(|mut holder| holder.kill_with_guard());
    others
        .into_iter()
        .for_each(|other| drop(other.finish().exits(0)));
}

#[test]
fn text_from_tasks_and_models_cannot_drive_the_terminal() {
    let evil = "\u{1b}]0;owned\u{7}\u{1b}[2J\u{9b}1m\r";
    let fake = Fake::scripted([say(&format!("said {evil}."))]);
    let project = Project::with_model(&fake, Api::Chat);
    let tasks = json!([{"id": "a", "title": evil, "table": "t.csv"}, {"id": "b", "run": "printf %s {{x}}; false", "x": evil, evil: 1}]);
    project.write("tasks.json", tasks.to_string());
    let commands = [
        "task add tasks.json --dry-run",
        "task list",
        "task show a",
        "task show b --json",
        "task logs b",
        "status",
        "table t.csv",
        "report",
        "fanout tasks.json",
        "run hi",
    ];
    project.add(tasks);
    let outputs = [project.drain(), project.sh("echo t | subagent")]
        .into_iter()
        .chain(commands.map(|command| project.sh(&format!("orchestrator {command}"))));
    for output in outputs {
        let all = output.stdout + &output.stderr;
        assert!(
            all.contains("owned") && !all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r']),
            "{all:?}"
        );
    }
}
