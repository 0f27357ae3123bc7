//! A refusal is the account's or one task's, and what happens next tells which.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::prelude::*;

/// One attempt each, so that any attempt that is lost shows as a blocked task.
fn tasks(titles: &[&str]) -> Value {
    titles
        .iter()
        .enumerate()
        .map(|(id, title)| json!({"id": id, "title": title, "max_attempts": 1}))
        .collect()
}

/// The tasks as a teammate leaves them, and as a fan-out does, each with what was printed.
fn by_teammate_and_fanout(fake: &Fake, api: Api, tasks: &Value) -> [(Value, Output); 2] {
    let (team, fanout) = (
        Project::with_model(fake, api),
        Project::with_model(fake, api),
    );
    team.add(tasks.clone());
    fanout.write("tasks.json", tasks.to_string());
    let (drained, fanned) = (
        team.drain(),
        fanout.sh("orchestrator fanout tasks.json -j 3 --json"),
    );
    [
        (team.ok("orchestrator task list --json").json(), drained),
        (fanned.json(), fanned),
    ]
}

#[test]
fn the_same_refusal_for_three_tasks_pauses_the_work_and_costs_no_attempt() {
    for kind in 0..5 {
        let nth = AtomicUsize::new(0);
        let fake = Fake::start(move |_| {
            vendor_errors::account_wide(nth.fetch_add(1, Ordering::SeqCst))[kind].clone()
        });
        for (left, output) in by_teammate_and_fanout(&fake, Api::Chat, &tasks(&["work"; 12])) {
            output.exits(1).says("3 tasks in a row were refused alike");
            assert_eq!(column(&left, "state"), json!(vec!["pending"; 12]));
            assert_eq!(column(&left, "attempts"), json!(vec![0; 12]));
        }
        assert!(fake.count() <= 3 + 5, "{} requests", fake.count());
    }
}

#[test]
fn with_fewer_than_three_tasks_a_harmless_request_decides() {
    let fake = Fake::scripted([error(400, "invalid_request_error", "No.")]);
    for (left, output) in by_teammate_and_fanout(&fake, Api::Messages, &tasks(&["work"; 2])) {
        output.exits(1).says("even a harmless request is refused");
        assert_eq!(column(&left, "attempts"), json!([0, 0]));
    }
}

#[test]
fn a_refusal_of_one_conversation_fails_that_task_alone_whatever_its_words() {
    for status in [400, 403, 404] {
        let fake = Fake::start(move |request| {
            if request.mentions("ODD") {
                error(status, "x", "No.")
            } else {
                say("ok")
            }
        });
        for (left, _) in by_teammate_and_fanout(&fake, Api::Chat, &tasks(&["ODD", "a", "b", "ODD"]))
        {
            assert_eq!(
                column(&left, "state"),
                json!(["blocked", "done", "done", "blocked"]),
                "{status}"
            );
            assert!(
                text(&left[0]["reason"]).starts_with("only this conversation is refused"),
                "{left}"
            );
        }
    }
}

#[test]
fn a_conversation_that_a_policy_stops_is_never_sent_again() {
    for (api, stop) in [
        (Api::Responses, vendor_errors::misalignment()),
        (Api::Responses, Reply::StoppedByPolicy("bio_policy")),
        (
            Api::Chat,
            Reply::StoppedByPolicy("misalignment_policy_violation"),
        ),
    ] {
        let fake = Fake::start(move |request| {
            if request.mentions("ODD") {
                stop.clone()
            } else {
                done("ok")
            }
        });
        for (left, _) in
            by_teammate_and_fanout(&fake, api, &json!([{"title": "ODD"}, {"title": "plain"}]))
        {
            assert_eq!(column(&left, "state"), json!(["blocked", "done"]));
        }
        assert_eq!(fake.count(), 4);
    }
}

#[test]
fn a_resident_goes_on_where_it_was_once_a_cap_is_lifted() {
    let is_capped = Arc::new(AtomicBool::new(true));
    let cap = is_capped.clone();
    let fake = Fake::start(move |request| match request.turn {
        0 => bash("echo $DAWNBOARD_TASK_ID >> ran"),
        _ if cap.load(Ordering::SeqCst) => error(400, "invalid_request_error", "Capped."),
        _ => say("done"),
    });
    let project = Project::with_model(&fake, Api::Messages);
    project.add(tasks(&["work"; 4]));
    let _teammate = project.teammate("w");
    wait_until("it has tried many times", || fake.count() > 12);
    is_capped.store(false, Ordering::SeqCst);
    wait_until("all is done", || project.status()["counts"]["done"] == 4);
    assert_eq!(project.read("ran").lines().count(), 4);
}

#[test]
fn three_odd_tasks_in_a_row_do_not_cost_a_resident_the_others() {
    let fake = Fake::start(|request| {
        if request.mentions("ODD") {
            error(400, "x", "No.")
        } else {
            say("ok")
        }
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.add(tasks(&["ODD", "ODD", "ODD", "a", "b"]));
    let _teammate = project.teammate("w");
    wait_until("all is settled", || {
        project.status()["counts"]
            == json!({"pending": 0, "in_progress": 0, "done": 2, "blocked": 3})
    });
}

#[test]
fn a_403_or_404_is_tried_again_only_after_good_replies() {
    for status in [403, 404] {
        let no = || error(status, "permission_error", "No.");
        let fake = Fake::in_sequence([no(), say("first"), no(), no(), say("second")]);
        let project = Project::with_model(&fake, Api::Messages);
        assert_eq!(
            project.subagent(json!({"title": "t"}))["pause"]["kind"],
            "setup"
        );
        assert_eq!(project.subagent(json!({"title": "t"}))["summary"], "first");
        assert_eq!(project.subagent(json!({"title": "t"}))["summary"], "second");
    }
}

#[test]
fn a_spent_key_or_prepayment_asks_for_a_top_up_at_once() {
    for reply in vendor_errors::no_money() {
        let fake = Fake::scripted([reply]);
        let line = Project::with_model(&fake, Api::Chat).subagent(json!({"title": "t"}));
        assert_eq!((text(&line["pause"]["kind"]), fake.count()), ("balance", 1));
    }
}
