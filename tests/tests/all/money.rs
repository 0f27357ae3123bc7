//! Budgets and outages: neither is a task's failure.

use std::sync::{Arc, Mutex};

use crate::prelude::*;

const CALL: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

fn agent_tasks(count: usize) -> Value {
    (0..count)
        .map(|id| json!({"id": id, "title": "work"}))
        .collect()
}

/// Runs one command and then answers, except while the switch holds a fault, which every second
/// turn then gets.
fn switchable(fault: Option<Reply>) -> (Fake, Arc<Mutex<Option<Reply>>>) {
    let switch = Arc::new(Mutex::new(fault));
    let shared = switch.clone();
    let script = move |request: &Request| match (request.turn, shared.lock().unwrap().clone()) {
        (0, _) => bash("echo $DAWNBOARD_TASK_ID >> ran"),
        (_, fault) => fault.unwrap_or(done("done")),
    };
    (Fake::start(script), switch)
}

fn attempts(project: &Project) -> Value {
    column(
        &project.ok("orchestrator task list --json").json(),
        "attempts",
    )
}

#[test]
fn eight_teammates_stop_within_one_call_each_of_a_shared_budget() {
    let (fake, _) = switchable(None);
    let project = Project::with_model(&fake, Api::Messages);
    project.settings("[budget]\ntokens = 3000");
    project.add(agent_tasks(60));
    let mut team: Vec<_> = (0..8)
        .map(|nth| project.teammate(&format!("w{nth}")))
        .collect();
    project
        .sh("orchestrator wait")
        .exits(1)
        .says("the budget is spent")
        .says("raise [budget]");
    let spent = fake.count() as u64 * CALL;
    assert!((3000..3000 + 8 * CALL).contains(&spent), "{spent}");
    assert_eq!(project.status()["counts"]["blocked"], 0);

    // It holds across a restart, and commands go on meanwhile.
    team[0].kill();
    team[0] = project.teammate("w0");
    project.add(json!({"id": "command", "run": "true", "owner_pool": "w0"}));
    project.wait_for(".tasks/done-command.json");
    assert_eq!(fake.count() as u64 * CALL, spent);

    project.settings("[budget]\ntokens = 1000000");
    wait_until("all is done", || project.status()["counts"]["done"] == 61);
    assert_eq!(attempts(&project), json!(vec![1; 61]));
}

#[test]
fn tokens_are_booked_to_task_teammate_and_project_and_cost_only_with_a_price() {
    let (fake, _) = switchable(None);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(agent_tasks(1));
    project.drain().exits(0);
    assert!(project.task("0")["usage"].get("cost").is_none());
    project.settings("[budget]\ncost = 1.0");
    project.drain().exits(2).says("has no price");

    project.settings(
        "[budget]\ncost = 0.1\n[prices.fake]\ninput = 1000\noutput = 2000\ncache_read = 500",
    );
    project.add(json!([{"id": "a", "title": "t"}, {"id": "b", "title": "t"}]));
    project.drain().exits(1).says("a cost of 0.1000 of 0.1");
    let (task, status) = (project.task("a"), project.status());
    assert_eq!(
        (&task["state"], &task["usage"]["cost"]),
        (&json!("pending"), &json!(0.1))
    );
    assert_eq!(
        [
            &status["spending"]["total"]["output_tokens"],
            &status["teammates"][0]["usage"]["output_tokens"]
        ],
        [30, 30]
    );

    project.settings("[budget]\ntokens = 1\nwindow = '1ms'\n[model]");
    let _resident = project.teammate("worker");
    project.wait_for(".tasks/done-b.json");
}

#[test]
fn an_outage_pauses_and_resumes_without_using_attempts_or_losing_progress() {
    let (fake, switch) = switchable(Some(error(503, "api_error", "down")));
    let project = Project::with_model(&fake, Api::Responses);
    project.settings("[model]\nretries = 1");
    project.add(agent_tasks(5));
    let teammate = project.teammate("worker");
    wait_until("it has tried many times", || fake.count() > 12);
    project.sh("orchestrator wait --timeout 1").exits(124);
    wait_until("it shows as paused", || {
        project.status()["teammates"][0]["state"] == "paused"
    });
    *switch.lock().unwrap() = None;
    project.ok("orchestrator wait");
    assert_eq!(
        (attempts(&project), project.read("ran").lines().count()),
        (json!(vec![1; 5]), 5)
    );
    let said = |word: &str| teammate.stderr().matches(word).count();
    wait_until("each pause has been said to be over", || {
        said("paused:") == said("resumed")
    });
    // Only a task's first turn gets an answer during the outage, so more would be one pause said
    // twice.
    assert!((1..=5).contains(&said("paused:")), "{}", teammate.stderr());
}

#[test]
fn an_empty_balance_waits_for_a_top_up() {
    let (fake, switch) = switchable(Some(error(429, "insufficient_quota", "no credit")));
    let project = Project::with_model(&fake, Api::Chat);
    project.add(agent_tasks(2));
    project.drain().exits(1).says("top up");
    let _teammate = project.teammate("worker");
    project.sh("orchestrator wait").exits(1).says("top up");
    *switch.lock().unwrap() = None;
    wait_until("all is done", || project.status()["counts"]["done"] == 2);
    assert_eq!(
        (attempts(&project), project.read("ran").lines().count()),
        (json!([1, 1]), 2)
    );
}

#[test]
fn a_bad_key_pauses_until_a_restart_with_another() {
    let (fake, _) = switchable(None);
    let project = Project::with_model(&fake, Api::Messages);
    project.add(agent_tasks(3));
    project.write(".team/w/identity.md", "Works.");
    project
        .sh("DAWNBOARD_API_KEY=wrong orchestrator team start && orchestrator wait")
        .exits(1)
        .says("check the key");
    assert_eq!(
        (project.events("0"), attempts(&project)),
        (
            vec!["added".to_owned(), "claimed".into(), "paused".into()],
            json!([0, 0, 0])
        )
    );
    project.ok("orchestrator team stop && orchestrator team start && orchestrator wait");
}

#[test]
fn a_fanout_gives_up_on_an_outage_and_leaves_its_tasks_pending() {
    let (fake, switch) = switchable(Some(error(529, "overloaded_error", "busy")));
    let project = Project::with_model(&fake, Api::Messages);
    project.settings("[model]\nretries = 1");
    project.write("tasks.json", agent_tasks(6).to_string());
    let tasks = project
        .sh("orchestrator fanout tasks.json -j 2 --json")
        .exits(1)
        .says("--resume")
        .json();
    assert_eq!(column(&tasks, "state"), json!(vec!["pending"; 6]));
    *switch.lock().unwrap() = None;
    project.ok("orchestrator fanout tasks.json --resume");
    assert_eq!(project.read("ran").lines().count(), 6);
}

#[test]
fn one_429_makes_every_process_back_off() {
    let fake = Fake::in_sequence([
        Reply::Status(429, vec![("retry-after", "2".into())], json!({})),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    let first = project.spawn("echo first | subagent");
    wait_until("the back-off is shared", || {
        project.sh("ls .runs/back-off/*").code == 0
    });
    project.ok("echo second | subagent");
    first.finish().exits(0);
    let requests = fake.requests();
    assert!(
        requests.len() == 3
            && requests[1..]
                .iter()
                .all(|later| (later.at - requests[0].at).as_secs() >= 2)
    );
}

#[test]
fn thinking_that_is_counted_only_in_the_total_meets_the_budget() {
    let fake = Fake::scripted([say("done")]);
    let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_MODEL", "gemini-thinking");
    project.settings("[budget]\ntokens = 5000");
    project.add(agent_tasks(3));
    project.drain().exits(1).says("the budget is spent");
    assert_eq!(
        project.status()["spending"]["total"]["output_tokens"],
        OUTPUT_TOKENS + THINKING_TOKENS
    );
}

#[test]
fn the_report_counts_a_killed_attempt_and_no_other_boards_task() {
    let fake = Fake::in_sequence([bash(HOLD), done("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(agent_tasks(1));
    let mut teammate = project.teammate("w");
    project.wait_for("started-0");
    teammate.kill();
    project.drain().exits(0);
    project.write("tasks.json", agent_tasks(1).to_string());
    project.ok("orchestrator fanout tasks.json");
    for (flags, calls) in [("", 2), ("--fanout last", 1)] {
        let report = project
            .ok(&format!("orchestrator report --json {flags}"))
            .json();
        assert_eq!(report["usage"]["output_tokens"], calls * OUTPUT_TOKENS);
    }
}
