//! Landing: conflicts between tasks and with a person, crashes on the way, and taking a landing
//! back.

use dawnboard_tests::landing_storm::LandingStorm;

use crate::prelude::*;
use crate::views::{KINDS, private};

/// Shows that the command has got this far, and waits for the test. A second run finds the way
/// open.
pub const MEET: &str = "echo >>~/sync/$DAWNBOARD_TASK_ID; until [ -e ~/sync/go ]; do sleep 0.02; done; [ -e ~/sync/go ]";

pub fn runs(project: &Project, id: &str) -> usize {
    project.read(&format!("../sync/{id}")).len()
}

/// Runs the tasks at once, so that all have done their work before any lands.
pub fn race(project: &Project, tasks: &[Value]) -> Output {
    project.write("../tasks.json", json!(tasks).to_string());
    let fanout = project.spawn(&format!(
        "orchestrator fanout ../tasks.json --json --jobs {}",
        tasks.len()
    ));
    wait_until("all have worked", || {
        tasks
            .iter()
            .all(|task| runs(project, text(&task["id"])) > 0)
    });
    project.write("../sync/go", "");
    fanout.finish()
}

#[test]
fn a_migration_fails_only_the_task_that_is_wrong_and_deleted_notes_come_back() {
    let fake = Fake::start(|request| {
        let name = request.said[0].split_whitespace().nth(1).unwrap();
        let slip = match name {
            "m7" => "echo 'import missing' >>pkg/m7.py;",
            "m12" => "rm notes.txt pkg/legacy.txt;",
            _ => "",
        };
        match request.turn {
            0 => bash(&format!(
                "grep -rl old_api pkg; sed -i s/old_api/new_api/ pkg/{name}.py; {slip} {MEET}"
            )),
            _ => say("migrated"),
        }
    });
    let project = private(Project::with_model(&fake, Api::Chat), KINDS[0]);
    project.ok("mkdir pkg; touch old_api.py new_api.py pkg/legacy.txt; echo 'my notes' >notes.txt");
    project.ok(
        "for n in {1..30}; do echo 'import old_api' >pkg/m$n.py; echo import pkg.m$n >>test.py; \
         done",
    );
    let task = |n| json!({"id": format!("m{n}"), "title": format!("Migrate m{n}"), "check": "python3 -S test.py", "max_attempts": 1});
    let tasks = race(&project, &Vec::from_iter((1..=30).map(task)))
        .exits(1)
        .json();
    let failed = tasks
        .as_array()
        .unwrap()
        .iter()
        .filter(|task| task["state"] != "done");
    assert_eq!(Vec::from_iter(failed.map(|task| text(&task["id"]))), ["m7"]);
    assert_eq!(
        project
            .ok("python3 -S test.py; grep -l old_api pkg/*.py")
            .stdout,
        "pkg/m7.py\n"
    );
    assert!(
        (1..=30).all(|n| runs(&project, &format!("m{n}")) == 1),
        "an agent was paid for twice"
    );

    let report = project.ok("orchestrator report --fanout last").stdout;
    assert!(
        report.contains(
            "Files changed:\n  m12: deleted notes.txt, pkg/legacy.txt; changed pkg/m12.py\n"
        ),
        "{report}"
    );
    assert!(!report.contains("Stale"), "{report}");
    project
        .ok("orchestrator task --fanout last show m12")
        .says("files: deleted notes.txt");
    let stat = project
        .ok("orchestrator task --fanout last diff m12 --stat")
        .stdout;
    assert_eq!(
        stat,
        "deleted  notes.txt       +0 -1\ndeleted  pkg/legacy.txt  +0 -0\nchanged  pkg/m12.py      \
         +1 -1\n"
    );
    let mut watch = Terminal::open(&project, "orchestrator watch --fanout last");
    watch.expect("m7");
    watch.expect("landed");
    project.ok("orchestrator task --fanout last undo m12");
    assert_eq!(
        [project.read("notes.txt"), project.read("pkg/m12.py")],
        ["my notes\n", "import old_api\n"]
    );
}

#[test]
fn eight_tasks_that_append_to_one_file_at_once_lose_no_line() {
    let cases = [
        (KINDS[0], Some("head\n")),
        (KINDS[0], None),
        (KINDS[1], Some("head\n")),
        (KINDS[3], Some("")),
    ];
    for ((kind, start), line) in cases
        .into_iter()
        .flat_map(|case| [(case, "{{id}}"), (case, "same")])
    {
        let project = private(Project::default(), kind);
        if let Some(start) = start {
            project.write("log", start);
        }
        let task = |n| json!({"id": format!("t{n}"), "run": format!("echo {line} >>log; {MEET}")});
        let tasks = race(&project, &Vec::from_iter((0..8).map(task)))
            .exits(0)
            .json();
        assert_eq!(column(&tasks, "attempts"), json!(vec![1; 8]));
        let lines = (0..8).map(|n| line.replace("{{id}}", &format!("t{n}")) + "\n");
        let expected = start.unwrap_or_default().to_owned() + &lines.collect::<String>();
        assert_eq!(
            project.ok("sort log").stdout,
            expected,
            "{kind:?} from {start:?}"
        );
        if start == Some("head\n") && line != "same" {
            assert!(
                (0..8).all(|n| runs(&project, &format!("t{n}")) == 1),
                "{kind:?}: these can be merged"
            );
        }
    }
}

#[test]
fn tasks_that_cannot_be_merged_take_turns_and_use_no_attempt() {
    for kind in &KINDS[..2] {
        let project = private(Project::default(), *kind);
        project.write("count", "0\n");
        let task = |n| json!({"id": format!("t{n}"), "run": format!("n=$(cat count); echo $((n + 1)) >count; {MEET}")});
        let tasks = race(&project, &Vec::from_iter((0..12).map(task)))
            .exits(0)
            .json();
        assert_eq!(project.read("count"), "12\n");
        assert_eq!(column(&tasks, "attempts"), json!(vec![1; 12]));
        assert_eq!(
            (0..12)
                .map(|n| runs(&project, &format!("t{n}")))
                .sum::<usize>(),
            23
        );
    }
}

#[test]
fn a_merge_that_fails_the_check_does_not_land() {
    let project = private(Project::default(), KINDS[0]);
    project.ok("seq 9 >list");
    let task = |n| json!({"id": format!("t{n}"), "run": format!("sed -i s/{n}/x/ list; {MEET}"), "check": "[ $(grep -c x list) = 1 ]"});
    let mut states =
        column(&race(&project, &[1, 9].map(task)).exits(1).json(), "state").to_string();
    states = states.replace(r#"["done","blocked"]"#, r#"["blocked","done"]"#);
    assert_eq!(states, r#"["blocked","done"]"#);
    assert_eq!(project.read("list").matches('x').count(), 1);
}

#[test]
fn what_a_person_does_meanwhile_is_never_lost() {
    // The command, the person's, the files afterwards, and how often the command ran.
    let cases = [
        ("echo task >f", "echo person >f", "f:task", 1),
        (
            "echo task >>f",
            "echo person >new; mv new f",
            "f:person f:task",
            1,
        ),
        ("echo task >>f", "rm f", "f:task", 2),
        (
            "grep -q 1 f && rm f || true",
            "echo person >f",
            "f:person",
            2,
        ),
        (
            "[ -e g ] || echo task >g",
            "echo person >g; rm f",
            "g:person",
            2,
        ),
        ("cat f >g", "echo person >f", "f:person g:person", 2),
        ("cat d/x >g; rm f", "mv d ../gone; mv e d", "g:e", 2),
        ("cp d/x f", "touch d/unread e/x", "f:d", 1),
        (
            "[ -e d/new ] || rm -r d; rm f",
            "echo person >d/new",
            "d/new:person",
            2,
        ),
    ];
    for (kind, (command, person, files, times)) in [KINDS[0], KINDS[3]]
        .into_iter()
        .flat_map(|kind| cases.map(|case| (kind, case)))
    {
        let project = private(Project::default(), kind);
        project.ok("echo 1 >f; mkdir d e; echo d >d/x; echo e >e/x");
        project.add(json!({"id": "t", "run": format!("{command}; {MEET}")}));
        let teammate = project.spawn("teammate w --identity Works. --drain");
        project.wait_for("../sync/t");
        project.ok(&format!("{person}; touch ~/sync/go"));
        teammate.finish().exits(0);
        let found = project
            .sh("grep -sH . f g d/new")
            .stdout
            .trim()
            .replace('\n', " ");
        assert_eq!(
            (found.as_str(), runs(&project, "t")),
            (files, times),
            "{kind:?}: {command}, against {person}"
        );
        assert_eq!(project.task("t")["attempts"], 1);
        let is_written_over =
            text(&project.task("t")["summary"]).contains("which somebody had just changed");
        assert_eq!(
            is_written_over,
            command == "echo task >f",
            "{kind:?}: {command}"
        );
        if is_written_over {
            assert_eq!(
                project
                    .ok("orchestrator task undo t >/dev/null; cat f")
                    .stdout,
                "person\n"
            );
        }
    }
}

#[test]
fn an_agents_edit_is_merged_with_a_persons() {
    let project = private(Project::default(), KINDS[0]);
    let file = project.path("paper");
    let fake = Fake::start(move |request| match request.turn {
        0 => call(
            "edit_file",
            json!({"path": "paper", "old_text": "1\n", "new_text": "agent\n"}),
        ),
        1 => bash("sleep 0.3"),
        _ => {
            std::fs::write(&file, "1\n2\n3\n4\nperson\n").unwrap();
            say("done")
        }
    });
    let project = project.model(&fake, Api::Chat);
    project.ok("seq 5 >paper");
    project.add(json!({"title": "t", "check": "cat paper >>~/sync/checked"}));
    project.drain().exits(0);
    assert_eq!(project.read("paper"), "agent\n2\n3\n4\nperson\n");
    assert!(
        project.read("../sync/checked").ends_with("person\n"),
        "the merged text was not checked"
    );
}

#[test]
fn running_again_has_a_bound() {
    for (command, state) in [("sed -i s/^/task/ f", "blocked"), ("cat f >g", "done")] {
        let project = private(Project::default(), KINDS[0]);
        project.write("f", "0");
        let meet =
            "echo >>~/sync/t; n=$(wc -l <~/sync/t); until [ -e ~/sync/go$n ]; do sleep 0.02; done";
        project.add(json!({"id": "t", "run": format!("{command}; {meet}")}));
        let teammate = project.spawn("teammate w --identity Works. --drain");
        for nth in 1..=4 {
            wait_until("it runs again", || runs(&project, "t") == nth);
            project.ok(&format!("echo person {nth} >f; touch ~/sync/go{nth}"));
        }
        teammate.finish();
        assert_eq!(
            (
                text(&project.task("t")["state"]),
                project.read("f").as_str()
            ),
            (state, "person 4\n")
        );
        let words = if state == "done" {
            "stale: the file f changed"
        } else {
            "f changed meanwhile, as in each of 4 runs"
        };
        project.ok("orchestrator task show t").says(words);
    }
}

#[test]
fn a_crash_at_any_step_of_a_landing_or_an_undo_leaves_all_or_nothing() {
    for step in ["drafted", "committed", "stepped", "landed"] {
        let project = private(Project::default(), KINDS[0]);
        project.ok("echo 0 | tee a b c");
        project
            .add(json!({"id": "t", "run": "echo 1 >>a; rm b; echo 1 | tee -a c d; echo >>~/sync/t", "outputs": ["d"]}));
        let files = || ["a", "b", "c", "d"].map(|name| project.read(name));
        project
            .sh(&format!(
                "DAWNBOARD_FAULT=landing:{step} teammate w --identity Works. --drain"
            ))
            .exits(137);
        project.drain().exits(0);
        assert_eq!(files(), ["0\n1\n", "", "0\n1\n", "1\n"], "{step}");
        assert_eq!(
            runs(&project, "t"),
            if step == "drafted" { 2 } else { 1 },
            "{step}"
        );
        project.ok("orchestrator verify");
        project
            .sh(&format!(
                "DAWNBOARD_FAULT=landing:{step} orchestrator task undo t"
            ))
            .exits(137);
        let is_undone = project.task("t")["state"] == "blocked";
        assert_eq!(is_undone, step != "drafted");
        assert_eq!(
            files()[0],
            if is_undone { "0\n" } else { "0\n1\n" },
            "{step}"
        );
        project
            .sh("orchestrator task undo t")
            .exits(if is_undone { 2 } else { 0 });
        assert_eq!(files(), ["0\n", "0\n", "0\n", ""], "{step}");
    }
}

#[test]
fn a_short_storm_leaves_no_partial_landing() {
    for is_copy in [false, true] {
        let verdict = LandingStorm {
            seed: 1,
            teammates: 3,
            kills: 20,
            is_copy,
        }
        .run();
        assert_eq!(verdict.damage, [""; 0]);
    }
}

#[test]
fn a_file_that_is_saved_during_a_landing_takes_all_of_it_back() {
    for command in [
        "echo 1 >a; echo task >z",
        "echo 1 >>a; rm z",
        "mkdir new; mv a new; echo task >y",
    ] {
        let project = private(Project::default(), KINDS[0]);
        project.ok("echo 0 | tee a z");
        project.add(json!({"id": "t", "run": format!("[ $DAWNBOARD_ATTEMPT = 1 ]; {command}")}));
        project
            .sh("DAWNBOARD_FAULT=landing:stepped teammate w --identity Works. --drain")
            .exits(137);
        project.ok("echo person | tee y z");
        project.drain().exits(1);
        assert_eq!(
            project.ok("grep -r . [a-cn-z]*").stdout,
            "a:0\ny:person\nz:person\n",
            "{command}"
        );
        assert!(!project.has("new"));
    }
}

#[test]
fn a_crash_while_a_file_is_written_in_place_loses_neither_version() {
    let project = private(Project::default(), KINDS[0]);
    project.ok("echo old >a; ln a twin");
    project.add(json!({"id": "t", "run": "echo new >a"}));
    project
        .sh("DAWNBOARD_FAULT=landing:emptied teammate w --identity Works. --drain")
        .exits(137);
    project.drain().exits(0);
    assert_eq!(project.read("twin"), "new\n");
    project
        .sh("DAWNBOARD_FAULT=landing:emptied orchestrator task undo t")
        .exits(137);
    assert_eq!(
        (&project.task("t")["reason"], project.read("twin").as_str()),
        (&json!("undone by the user"), "old\n")
    );
}
