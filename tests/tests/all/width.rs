//! One teammate at several tasks, pausing the team, slots by placeholder, and waiting for some
//! tasks.

use crate::prelude::*;

/// Shows that it has started, and ends once the test has let this one task go.
const HOLD_EACH: &str = "touch started-{{id}}; until [ -e go-{{id}} ]; do sleep 0.02; done";

fn held(project: &Project, ids: &[&str]) {
    project.add(
        ids.iter()
            .map(|id| json!({"id": id, "run": HOLD_EACH}))
            .collect(),
    );
}

fn wide(project: &Project, jobs: u32) -> Process {
    let process = project.spawn(&format!("teammate w --identity x --jobs {jobs}"));
    project.wait_for(".team/w/.presence");
    process
}

fn at_work(project: &Project) -> Value {
    project.status()["teammates"][0]["tasks"].clone()
}

#[test]
fn a_teammate_keeps_its_seats_full_and_takes_no_more() {
    let project = Project::default();
    project.write(".team/w/identity.md", "Runs tasks.");
    held(&project, &["a", "b", "c", "d", "e"]);
    project.ok("orchestrator team start --jobs 3");
    project.wait_for("started-c");
    assert_eq!(at_work(&project), json!(["a", "b", "c"]));
    project.write("go-b", "");
    project.wait_for("started-d");
    project.ok("orchestrator wait b");
    assert_eq!(at_work(&project), json!(["a", "c", "d"]));
    assert_eq!(project.status()["teammates"][0]["task"], "d");
    project
        .ok("orchestrator team start --jobs 5")
        .says("--jobs=5 applies only once it is stopped");

    project.ok("orchestrator team stop");
    let tasks = project.ok("orchestrator task list --json").json();
    assert_eq!(
        column(&tasks, "state"),
        json!(["pending", "done", "pending", "pending", "pending"])
    );
    assert_eq!(column(&tasks, "attempts"), json!([0, 1, 0, 0, 0]));
}

#[test]
fn the_end_of_one_job_kills_what_it_left_and_nothing_of_its_neighbours() {
    let project = Project::default().in_place();
    let run = format!(
        "exec 9>>held-{{{{id}}}}; flock 9; env -i /usr/bin/setsid /bin/sleep 500 & echo $TMPDIR > \
         tmp-{{{{id}}}}; {HOLD_EACH}"
    );
    let task = |id| json!({"id": id, "run": run});
    project.add(json!([task("ends"), task("cancelled"), task("stays")]));
    let _teammate = wide(&project, 3);
    for id in ["ends", "cancelled", "stays"] {
        project.wait_for(&format!("started-{id}"));
    }
    project.ok("touch go-ends; orchestrator task cancel cancelled; orchestrator wait ends");
    let is_alive = |id: &str| project.is_locked(&format!("held-{id}"));
    assert_eq!(
        ["ends", "cancelled", "stays"].map(is_alive),
        [false, false, true]
    );
    let has_folder = |id: &str| project.has(project.read(&format!("tmp-{id}")).trim());
    assert_eq!(
        ["ends", "cancelled", "stays"].map(has_folder),
        [false, false, true]
    );
    project
        .ok("touch go-stays; orchestrator wait stays")
        .says("stays\tdone");
}

#[test]
fn each_task_starts_with_an_empty_private_folder_and_an_idle_teammate_keeps_none() {
    let project = Project::default();
    project.write("../tmp/.keep", "");
    let look = r#"echo "$(ls -A $TMPDIR)$(stat -c %a $TMPDIR)" >> seen; echo $TMPDIR >> names; "#;
    let tasks = [
        "true",
        "true",
        "chmod 777 $TMPDIR",
        "touch $TMPDIR/.left",
        "true",
    ];
    project.add(
        tasks
            .map(|then| json!({"run": format!("{look}{then}")}))
            .into(),
    );
    let _teammate = project.spawn("TMPDIR=$PWD/../tmp exec teammate w --identity x");
    project.ok("orchestrator wait");
    assert_eq!(project.read("seen"), "700\n".repeat(5));
    assert_eq!(project.ok("sort -u names | wc -l").stdout, "5\n");
    wait_until("no folder is left", || {
        project
            .ok("find ../tmp .runs/scratch -mindepth 1 -type d")
            .stdout
            .is_empty()
    });
}

#[test]
fn every_agent_at_work_hears_the_users_mail_and_one_reply_is_sent() {
    let fake = Fake::start(|request| match request.turn {
        _ if request.mentions("New mail") => say("noted"),
        0 => bash(HOLD),
        _ => say(if request.mentions("cluster by county") {
            "heard"
        } else {
            "missed"
        }),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!([{"id": "a", "title": "t"}, {"id": "b", "title": "t"}]));
    let _teammate = wide(&project, 3);
    project.wait_for("started-a");
    project.wait_for("started-b");
    project.ok("orchestrator send w 'cluster by county'");
    wait_until("the free seat has replied", || {
        project.read(".team/w/conversation.jsonl").contains("noted")
    });
    project.ok("touch go; orchestrator wait");
    assert_eq!(
        column(
            &project.ok("orchestrator task list --json").json(),
            "summary"
        ),
        json!(["heard", "heard"])
    );
    assert_eq!(
        column(&project.ok("orchestrator inbox --json").json(), "text"),
        json!(["noted"])
    );
}

#[test]
fn jobs_that_run_at_once_never_share_a_warm_server() {
    let fake = Fake::start(|request| match request.turn {
        0 => call("mcp__old__do_it", json!({"what": "count"})),
        1 => bash(HOLD),
        _ => say(&request.results[0]),
    });
    let project = Project::with_model(&fake, Api::Messages);
    // The stand-in takes a lock in its folder, so each gets its own.
    let script = repository().join("tests/helpers/old_mcp_server.py");
    let start = r#"mkdir server-$$ && cd server-$$ && exec python3 "$0" lenient"#;
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"old": {"command": "sh", "args": ["-c", start, script]}}})
            .to_string(),
    );
    project.settings("[mcp]\nkeep_warm = ['old']");
    project.add(
        ["a", "b", "c"]
            .map(|id| json!({"id": id, "title": "t"}))
            .into(),
    );
    let _teammate = wide(&project, 2);
    project.wait_for("started-a");
    project.wait_for("started-b");
    project.ok("touch go; orchestrator wait");
    let summaries = column(
        &project.ok("orchestrator task list --json").json(),
        "summary",
    );
    assert_eq!(summaries, json!(["call 1", "call 1", "call 2"]));
}

#[test]
fn in_an_outage_one_job_at_a_time_tries_the_model() {
    let fake = Fake::in_sequence(
        [
            vec![error(503, "api_error", "down"); 3],
            vec![Reply::Stall(Box::new(say("x")))],
        ]
        .concat(),
    );
    let project = Project::with_model(&fake, Api::Messages);
    project.settings("[model]\nretries = 0");
    project.add((0..6).map(|id| json!({"id": id, "title": "t"})).collect());
    let _teammate = wide(&project, 3);
    wait_until("a trial is under way", || fake.count() >= 4);
    // A command is claimed only after the agents' tasks that come before it have been passed over.
    project.add(json!({"id": "command", "run": "true"}));
    project.ok("orchestrator wait command");
    assert_eq!(fake.count(), 4);
}

#[test]
fn a_pause_lets_running_tasks_finish_and_outlasts_a_restart() {
    let project = Project::default();
    held(&project, &["a", "b", "c"]);
    let mut teammate = project.spawn("teammate w --identity x --jobs 2 --drain");
    project.wait_for("started-b");
    project
        .ok("orchestrator team pause")
        .says("paused, with 2 tasks still running");
    project
        .sh("touch go-a go-b go-c; orchestrator wait")
        .exits(1)
        .says("c: the team is paused");
    let status = project.status();
    assert_eq!(
        status["counts"],
        json!({"pending": 1, "in_progress": 0, "done": 2, "blocked": 0})
    );
    assert_eq!(status["teammates"][0]["state"], "paused");
    assert!(
        !teammate.has_ended(),
        "a draining teammate must keep its allocation"
    );

    teammate.kill();
    let teammate = project.spawn("teammate w --drain");
    wait_until("it says why it waits", || {
        teammate.stderr().contains("team resume")
    });
    project
        .ok("orchestrator task add --id d --run true")
        .says("the team is paused");
    assert!(!project.has("started-c"));
    project.ok("orchestrator team resume").says("resumed");
    teammate.finish().exits(0);
    assert_eq!(project.status()["counts"]["done"], 4);
}

#[test]
fn a_task_cannot_pause_or_resume_the_team() {
    let project = Project::default();
    project.add(json!({"id": "a", "run": "orchestrator team pause || orchestrator team resume"}));
    project.drain().exits(1);
    let reason = project.task("a")["reason"].clone();
    assert_eq!(
        text(&reason).matches("only a person may").count(),
        2,
        "{reason}"
    );
}

#[test]
fn a_slot_is_named_by_its_placeholder() {
    let project = Project::default();
    let task = |(id, file)| json!({"id": id, "file": file, "run": HOLD_EACH, "uses": "{{file}}"});
    project.add(
        [
            ("a", "x.py"),
            ("b", "x.py"),
            ("c", "y.py"),
            ("d", ""),
            ("e", ""),
        ]
        .map(task)
        .into(),
    );
    let _teammate = wide(&project, 5);
    project.wait_for("started-e");
    assert_eq!(at_work(&project), json!(["a", "c", "d", "e"]));
    project.write("go-a", "");
    project.wait_for("started-b");
    project
        .sh("orchestrator task add --run true --uses '{{none}}'")
        .exits(2)
        .says("`uses` has {{none}}");
}

#[test]
fn waiting_for_some_tasks_minds_no_other() {
    let project = Project::default();
    project.add(json!([
        {"id": "long", "run": HOLD},
        {"id": "Good", "run": "echo 42"},
        {"id": "bad", "run": "false"},
        {"id": "behind", "run": "true", "blocked_by": ["bad"]},
        {"id": "lost", "run": "true", "blocked_by": ["nowhere"]},
    ]));
    let _teammate = wide(&project, 2);
    assert_eq!(
        project.ok("orchestrator wait good").stdout,
        "Good\tdone\t42\n"
    );
    project
        .sh("orchestrator wait good bad")
        .exits(1)
        .says("bad\tblocked");
    project
        .sh("orchestrator wait behind")
        .exits(1)
        .says("behind\tpending\twaits for bad");
    project.sh("orchestrator wait lost").exits(3);
    project
        .sh("orchestrator wait long --timeout 0.2")
        .exits(124);
    project
        .sh("orchestrator wait typo")
        .exits(2)
        .says("no task has the id typo");
}
