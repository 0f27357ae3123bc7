//! No failure counts as done.

use crate::prelude::*;

/// Like the real one, it names its log after the do-file, writes that where it starts, and exits
/// with 0.
const STATA: &str = "#!/bin/bash\ncp \"$3\" \"$(basename \"$3\" .do).log\"\n";
const FATAL: &str =
    ". gen lw = ln(wge)\nvariable wge not found\nr(111);\n\nend of do-file\nr(111);\n";
const CAUGHT: &str = ". capture noisily do part\n\n. drop x\nvariable x not found\nr(111);\n\nend \
                      of do-file\n\n. di 1\n1\n\nend of do-file\n";

#[test]
fn an_error_that_ended_a_do_file_fails_its_task_and_one_that_was_caught_does_not() {
    for is_in_place in [false, true] {
        let project = if is_in_place {
            Project::default().in_place()
        } else {
            Project::default().plain()
        };
        project.write("../stata-mp", STATA);
        project.write("code/fatal.do", FATAL);
        project.write("code/caught.do", CAUGHT);
        project.write("old.txt", FATAL);
        project.write("all.sh", "cd code; ~/stata-mp -b do fatal.do");
        project.ok("chmod +x ../stata-mp");
        project.add(json!([
            {"id": "fatal", "run": "~/stata-mp -b do code/fatal.do"},
            {"id": "caught", "run": "~/stata-mp -b do code/caught.do"},
            {"id": "copied", "run": "cat old.txt | tee old.log"},
            {"id": "misnamed", "run": "~/stata-mp -b do code/caught.do", "estimates_from": "code/caught.log"},
            {"id": "wrapped", "run": "sh all.sh", "private_view": true},
            {"id": "moved", "run": "sh all.sh; mv code/fatal.log code/log.txt", "private_view": true},
        ]));
        project.drain().exits(1);
        for id in ["fatal", "wrapped", "moved"] {
            assert!(
                text(&project.task(id)["reason"]).contains("Stata stopped with r(111); at line 3"),
                "{}",
                project.task(id)
            );
        }
        assert_eq!(
            [
                &project.task("caught")["state"],
                &project.task("copied")["state"]
            ],
            ["done"; 2]
        );
        assert!(text(&project.task("misnamed")["reason"]).contains("but caught.log does"));
    }
}

#[test]
fn an_agent_that_stops_in_words_is_asked_once_and_giving_up_is_not_done() {
    let blocked = call(
        "finish",
        json!({"status": "blocked", "summary": "Where is the data?"}),
    );
    for (first, second, state) in [
        ("I could not do this.", blocked, "blocked"),
        ("I could not do this.", say("As I said."), "blocked"),
        ("There are 12 rows.", say("Done."), "done"),
    ] {
        let fake = Fake::scripted([say(first), second]);
        let project = Project::with_model(&fake, Api::Chat).plain();
        project.add(json!({"id": "a", "title": "t"}));
        project.drain();
        assert_eq!(
            (text(&project.task("a")["state"]), fake.count()),
            (state, 2),
            "{first}"
        );
        assert!(state != "done" || project.task("a")["summary"] == first);
    }
}

#[test]
fn a_task_at_its_limit_is_not_started_again() {
    let fake = Fake::start(|request| bash(&format!("echo {}", request.turn)));
    let project = Project::with_model(&fake, Api::Chat).plain();
    project.add(json!({"id": "a", "title": "t", "max_turns": 3, "max_attempts": 3}));
    project.drain().exits(1);
    assert_eq!(
        (project.task("a")["attempts"].clone(), fake.count()),
        (json!(1), 3)
    );
}

#[test]
fn a_column_that_plainly_means_a_field_is_refused() {
    let project = Project::default().plain();
    for (column, field) in [
        ("assignee", "owner_pool"),
        ("deps", "blocked_by"),
        ("command", "run"),
    ] {
        project.write("t.csv", format!("id,title,{column}\na,Which one?,user\n"));
        project
            .sh("orchestrator task add t.csv")
            .exits(2)
            .says(field);
    }
}
