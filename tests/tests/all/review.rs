//! Changes wait for a person, who lands them, sends them back or drops them.

use crate::prelude::*;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// An agent that runs the commands that its latest message has between backticks after "Do".
fn obedient() -> Fake {
    Fake::start(|request| {
        let asked = |said: &String| Some(said.split_once("Do `")?.1.split_once('`')?.0.to_owned());
        let is_told = request
            .results
            .last()
            .is_none_or(|last| last == "Handed in.");
        match request.said.iter().rev().find_map(asked) {
            Some(command) if is_told => bash(&command),
            _ => done("changed it"),
        }
    })
}

fn under_review(fake: &Fake) -> Project {
    let project = Project::with_model(fake, Api::Messages);
    project.settings("[workspace]\nreview = true");
    project.write("a.txt", LINES);
    project
}

fn edit(id: &str, command: &str) -> Value {
    json!({"id": id, "description": format!("Do `{command}`")})
}

fn word(project: &Project, id: &str) -> String {
    let task = project.task(id);
    text(task.get("blocked_kind").unwrap_or(&task["state"])).to_owned()
}

#[test]
fn nothing_lands_and_nothing_follows_until_a_person_accepts() {
    let fake = obedient();
    let project = under_review(&fake);
    project.add(json!([
        edit("edit", "sed -i s/1/one/ a.txt; echo new > b.txt"),
        edit("look", "cat a.txt"),
        {"id": "after", "run": "cp b.txt c.txt", "blocked_by": "edit"},
        {"id": "sly", "run": "orchestrator task accept edit", "private_view": false, "blocked_by": "look"},
    ]));
    project.drain();
    assert_eq!(
        ["edit", "look", "after", "sly"].map(|id| word(&project, id)),
        ["review", "done", "pending", "failed"]
    );
    assert_eq!(
        (project.read("a.txt"), project.has("b.txt")),
        (LINES.to_owned(), false)
    );
    for command in ["status", "report"] {
        project
            .sh(&format!("orchestrator {command}"))
            .says("orchestrator task accept edit");
    }
    project
        .ok("orchestrator clean --older-than 0 && orchestrator task diff")
        .says("-1\n+one")
        .says("+new");

    let (paid, usage) = (fake.count(), project.task("edit")["usage"].clone());
    project.ok("orchestrator task accept edit");
    project.drain();
    assert_eq!(
        (fake.count(), &project.task("edit")["usage"]),
        (paid, &usage)
    );
    assert_eq!(project.ok("head -qn 1 a.txt c.txt").stdout, "one\nnew\n");
    project.ok("orchestrator task remove after && orchestrator task undo edit");
    assert_eq!(project.read("a.txt"), LINES);
}

#[test]
fn accepted_edits_are_merged_and_checked_again_and_one_that_clashes_goes_back_to_its_agent() {
    let fake = obedient();
    let project = under_review(&fake);
    let checked = |id, command, check: &str| {
        let mut task = edit(id, command);
        task["check"] = json!(check);
        task
    };
    project.add(json!([
        edit("top", "sed -i s/1/one/ a.txt"),
        checked("end", "sed -i s/9/nine/ a.txt", "grep nine a.txt"),
        edit("clash", "sed -i 1s/$/!/ a.txt; echo mine > own.txt"),
        checked("breaks", "sed -i s/5/five/ a.txt", "grep -x 9 a.txt"),
    ]));
    project.drain().exits(0);
    project
        .sh("orchestrator task accept --all")
        .exits(1)
        .says("clash did not land")
        .says("breaks did not land");
    let merged = LINES.replace('1', "one").replace('9', "nine");
    assert_eq!(
        (project.read("a.txt"), project.has("own.txt")),
        (merged, false)
    );

    project.ok("orchestrator task cancel breaks");
    project.drain().exits(0);
    let told = fake.last().said.last().unwrap().clone();
    assert!(
        told.contains("+one") && told.contains("could not be merged"),
        "{told}"
    );
    assert_eq!(word(&project, "clash"), "review");
    project.ok("orchestrator task accept clash");
    assert_eq!(
        project.ok("head -qn 1 a.txt own.txt").stdout,
        "one!\nmine\n"
    );
}

#[test]
fn a_note_continues_the_conversation_on_top_of_its_changes() {
    let fake = obedient();
    let project = under_review(&fake);
    project.add(json!([
        edit("a", "sed -i s/1/one/ a.txt"),
        edit("b", "rm a.txt")
    ]));
    project.drain().exits(0);
    project.ok("sed -i s/9/nine/ a.txt && orchestrator task cancel b");
    project.ok("orchestrator task retry a --note 'Do `sed -i s/one/ONE/ a.txt`'");
    project.drain().exits(0);
    assert_eq!(
        (fake.last().turn, word(&project, "a")),
        (3, "review".to_owned())
    );
    let diff = project
        .ok("orchestrator task diff a")
        .says("-1\n+ONE")
        .stdout;
    assert!(!diff.contains("nine"), "{diff}");
    project.ok("orchestrator task accept a");
    assert_eq!(
        project.read("a.txt"),
        LINES.replace('1', "ONE").replace('9', "nine")
    );
    project
        .sh("orchestrator task accept b")
        .exits(2)
        .says("waits for no review");
}

#[test]
fn a_kill_at_any_step_loses_no_change_and_lands_none_twice() {
    let proposing = ["review:drafted", "review:shelved"];
    let accepting = [
        "review:reopened",
        "landing:drafted",
        "landing:committed",
        "landing:stepped",
        "landing:landed",
    ];
    for (first, second) in proposing.into_iter().cycle().zip(accepting) {
        let fake = obedient();
        let project = under_review(&fake);
        let killed = |fault: &str, command: &str| {
            project
                .sh(&format!("DAWNBOARD_FAULT={fault} {command}"))
                .exits(137)
        };
        let drain = "teammate worker --identity 'Does what it is given.' --drain";
        project.add(edit("a", "echo first >> a.txt"));
        killed(first, drain);
        project.drain().exits(0);
        assert_eq!(fake.count(), if first == "review:shelved" { 2 } else { 4 });

        project.ok("orchestrator task retry a --note 'Do `echo second >> a.txt; touch b.txt`'");
        killed(first, drain);
        project.drain().exits(0);
        assert_eq!(project.read("a.txt"), LINES);
        killed(second, "orchestrator task accept a");
        project.ok("orchestrator task accept --all");
        assert_eq!(
            project.read("a.txt"),
            format!("{LINES}first\nsecond\n"),
            "{first} {second}"
        );
        assert!(project.has("b.txt"));
        assert_eq!(
            project
                .events("a")
                .iter()
                .filter(|event| *event == "done")
                .count(),
            1
        );
    }
}

#[test]
fn a_commands_result_waits_too_and_is_never_accepted_over_other_data() {
    let project = Project::default().plain();
    project.write("n", "1");
    let run = r#"cp n out; echo "{\"beta\": $(cat n)}""#;
    project.add(json!({"id": "a", "run": run, "needs_review": true, "table": "t.csv"}));
    project.drain().exits(0);
    project
        .sh("echo 2 > n && orchestrator task accept a")
        .exits(1)
        .says("n changed");
    project.ok(
        "orchestrator build && test ! -e out && orchestrator task accept a && orchestrator verify",
    );
    assert!(project.read("t.csv").contains("beta,2"));
    project
        .ok("echo 3 > n && orchestrator status")
        .says("Stale");
}

#[test]
fn changes_that_cannot_be_kept_aside_are_never_made() {
    let fake = obedient();
    let project = under_review(&fake);
    let outcome = project.subagent(edit("a", "rm a.txt"));
    assert!(
        text(&outcome["reason"]).contains("on no board"),
        "{outcome}"
    );
    project.add(json!({"id": "b", "run": "rm a.txt", "needs_review": true, "private_view": false}));
    project.drain().exits(1);
    assert!(project.has("a.txt"));
}

#[test]
fn an_agent_that_meets_a_conflict_goes_on_and_its_old_numbers_are_no_evidence() {
    let project = Project::default();
    let data = project.path("data");
    let fake = Fake::start(move |request| match request.turn {
        0 => bash("echo 'echo mean $(cat data)' > fit.sh; sh fit.sh | tee cache.txt"),
        1 => {
            std::fs::write(&data, "2.5678").unwrap();
            finish(json!({"mean": 1.2345}))
        }
        2 => finish(json!({"mean": 1.2345})),
        3 => bash("test ! -e cache.txt && sh fit.sh"),
        _ => finish(json!({"mean": 2.5678})),
    });
    let project = project.model(&fake, Api::Messages);
    project.write("data", "1.2345");
    project.add(json!({"id": "a", "title": "Take the mean", "report": "mean"}));
    project.drain().exits(0);
    let requests = fake.requests();
    assert!(
        requests[2].mentions("changed data") && requests[3].last_result().contains("Not done yet")
    );
    assert_eq!(
        (requests.len(), &project.task("a")["result"]["mean"]),
        (5, &json!(2.5678))
    );
    project.ok("orchestrator verify && test -e fit.sh");
}

#[test]
fn watch_shows_the_diff_and_has_a_key_for_each_verdict() {
    let fake = obedient();
    let project = under_review(&fake);
    project.add(json!([
        edit("a", "echo kiwis > 1"),
        edit("b", "echo melon > 2"),
        edit("c", "echo grape > 3")
    ]));
    project.drain().exits(0);
    let mut terminal = Terminal::open(&project, "orchestrator watch");
    for (shown, keys, id, state) in [
        ("+kiwis", "ay", "a", "done"),
        ("melon", "rAgain\r", "b", "pending"),
        ("grape", "cy", "c", "cancelled"),
    ] {
        terminal.expect(shown);
        terminal.press(keys);
        wait_until(state, || word(&project, id) == state);
    }
    assert_eq!(
        [project.has("1"), project.has("2"), project.has("3")],
        [true, false, false]
    );
}
