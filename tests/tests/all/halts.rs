//! A mistake that every task shares is paid for a few times, told once, and mended with one
//! command.

use crate::prelude::*;

/// Each attempt is one request and three more after being sent back.
const REQUESTS_AN_ATTEMPT: usize = 4;

fn with_bad_check(count: usize) -> (Fake, Project) {
    let fake = Fake::scripted([say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("notify = 'cat >> events'");
    let task = |id| json!({"id": format!("d{id}"), "title": "t", "check": "cat missing {{id}}.txt", "max_attempts": 1});
    project.write(
        "tasks.json",
        Value::from_iter((0..count).map(task)).to_string(),
    );
    (fake, project)
}

fn mend(project: &Project, count: usize) {
    project.ok(&format!("touch missing d{{0..{count}}}.txt"));
}

fn events(project: &Project) -> Value {
    project
        .read("events")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone())
        .collect()
}

fn ask(question: &str) -> Reply {
    call("finish", json!({"summary": question, "status": "blocked"}))
}

#[test]
fn five_like_failures_halt_the_agents_through_a_restart_until_one_command_retries_them() {
    let (fake, project) = with_bad_check(12);
    project.ok("orchestrator task add tasks.json; orchestrator task add --id command --run true");
    project
        .drain()
        .exits(1)
        .says("leaving 7 tasks, such as d5: halted, since 5 tasks in a row failed alike");
    project.drain().exits(1);
    assert_eq!(fake.count(), 5 * REQUESTS_AN_ATTEMPT);
    let told = events(&project);
    // The first failure may have been told before there was a second.
    assert!(
        told == json!(["halted"]) || told == json!(["needs_person", "halted"]),
        "{told}"
    );

    let status = project.status();
    assert_eq!(
        status["counts"],
        json!({"pending": 7, "in_progress": 0, "done": 1, "blocked": 5})
    );
    assert_eq!(status["halt"]["waiting"], 7);
    assert_eq!(
        column(&status["causes"], "tasks"),
        json!([["d0", "d1", "d2", "d3", "d4"]])
    );
    let report = project
        .ok("orchestrator report")
        .says("d0, d1, d2 (+2), as in d0: ")
        .stdout;
    assert_eq!(
        report.matches("    orchestrator task retry").count(),
        1,
        "{report}"
    );
    project.sh("orchestrator wait").exits(1);

    mend(&project, 12);
    assert_eq!(
        project.ok(text(&status["causes"][0]["command"])).stdout,
        "d0\nd1\nd2\nd3\nd4\n"
    );
    project.drain().exits(0);
    assert_eq!(project.status()["counts"]["done"], 13);
}

#[test]
fn the_count_is_shared_by_the_team_and_team_resume_starts_it_again() {
    let (_fake, project) = with_bad_check(20);
    project.ok("for name in a b; do mkdir -p .team/$name; echo x > .team/$name/identity.md; done");
    project
        .sh(
            "orchestrator task add tasks.json; orchestrator team start --halt-after 3; \
             orchestrator wait",
        )
        .exits(1);
    let failed = || project.status()["counts"]["blocked"].as_u64().unwrap();
    // The other teammate may have been at work on a fourth.
    assert!((3..=4).contains(&failed()), "{}", failed());
    project
        .sh("orchestrator team resume; orchestrator wait")
        .exits(1);
    assert!((6..=8).contains(&failed()), "{}", failed());
}

#[test]
fn with_zero_every_task_is_tried() {
    let (fake, project) = with_bad_check(7);
    project
        .sh("orchestrator fanout tasks.json --jobs 1 --halt-after 0")
        .exits(1);
    assert_eq!(fake.count(), 7 * REQUESTS_AN_ATTEMPT);
}

#[test]
fn a_fan_out_halts_and_is_resumed() {
    let (fake, project) = with_bad_check(12);
    project
        .sh("orchestrator fanout tasks.json --jobs 1")
        .exits(1)
        .says("5 tasks in a row failed alike")
        .says("--resume");
    assert_eq!(fake.count(), 5 * REQUESTS_AN_ATTEMPT);
    mend(&project, 12);
    assert_eq!(
        project
            .ok("orchestrator fanout --resume")
            .stdout
            .matches("\tdone\t")
            .count(),
        12
    );
}

#[test]
fn a_later_attempt_that_succeeds_lifts_the_halt_by_itself() {
    let fake = Fake::scripted([say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("notify = 'cat >> events'");
    project.add(
        (0..4)
            .map(|id| json!({"id": id, "title": "t", "check": "[ $DAWNBOARD_ATTEMPT = 2 ]"}))
            .collect(),
    );
    project.ok("teammate w --identity x --drain --halt-after 2");
    assert_eq!(events(&project), json!(["finished"]));
}

#[test]
fn unlike_failures_a_success_between_and_commands_halt_nothing() {
    let fake = Fake::scripted([say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    let agent = |check| json!({"title": "t", "check": check, "max_attempts": 1});
    let agents = [
        "no_tool",
        "other_tool",
        "no_tool",
        "true",
        "no_tool",
        "true",
    ]
    .map(agent);
    project.add(
        (0..3)
            .map(|_| json!({"run": "no_tool"}))
            .chain(agents)
            .collect(),
    );
    project
        .sh("teammate w --identity x --drain --halt-after 2")
        .exits(1);
    assert_eq!(
        project.status()["counts"],
        json!({"pending": 0, "in_progress": 0, "done": 2, "blocked": 7})
    );
}

#[test]
fn a_halt_that_held_nothing_back_does_not_catch_later_tasks() {
    let (_fake, project) = with_bad_check(5);
    project.ok(
        "orchestrator task add tasks.json; orchestrator task add --title behind --blocked-by d0",
    );
    project.drain().exits(1);
    project.add(json!({"id": "later", "title": "another day's"}));
    project.drain().exits(1);
    assert_eq!(project.task("later")["state"], "done");
}

#[test]
fn one_answer_reaches_those_that_asked_and_those_that_were_about_to() {
    let fake =
        Fake::start(
            |request| match request.said[0].lines().next().unwrap().strip_prefix("Fit ") {
                Some(_) if request.mentions("A: the 2020 wave") => done("fitted"),
                Some(state) => ask(&format!("Which survey wave should I use for {state}?")),
                None => done(if request.mentions("2020") {
                    "was told"
                } else {
                    "was not told"
                }),
            },
        );
    let project = Project::with_model(&fake, Api::Chat);
    project.ok(
        "orchestrator task add --each place=Ohio,Iowa,Utah,Maine,Texas,Idaho,Nevada --title 'Fit \
         {{place}}'",
    );
    project.add(json!({"id": "other", "title": "Something else"}));
    project.drain().exits(1);
    project
        .ok("orchestrator status")
        .says("Ohio, Iowa, Utah (+2) (question)")
        .says("task answer --alike Ohio");
    project
        .ok("orchestrator task answer --alike Iowa 'the 2020 wave'")
        .says("2 tasks that had not asked yet");
    project.drain().exits(0);
    assert_eq!(fake.count(), 5 + 8);
    assert_eq!(project.task("other")["summary"], "was not told");
}

#[test]
fn the_main_conversation_is_told_of_a_halt_and_retries_the_group() {
    let add = json!({"tasks": [{"id": "d", "title": "t", "check": "cat missing", "max_attempts": 1}], "each": ["n=1..7"]});
    let fake = Fake::start(move |request| match request.turn {
        _ if !request.is_main() => say("ok"),
        0 if request.mentions("halted by: d-n1") => {
            call("retry_tasks", json!({"ids": ["d-n1"], "alike": true}))
        }
        0 => call("add_tasks", add.clone()),
        _ => say(request.last_result()),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.ok("orchestrator run 'Add them'");
    project.drain().exits(1);
    project
        .ok("touch missing; orchestrator run 'Mended'")
        .says("Pending again: d-n1, d-n2, d-n3, d-n4, d-n5");
    project.drain().exits(0);
}
