//! One request sets up a night with its guards, and `check` tries what will judge the work.

use crate::prelude::*;

const LINES: [&str; 3] = [
    "budget.cost = 5",
    "workspace.review = true",
    "sandbox.read_only = [\"tests\"]",
];

fn priced(fake: &Fake) -> Project {
    Project::with_model(fake, Api::Messages).env("DAWNBOARD_MODEL", "claude-sonnet-5-6")
}

fn lead() -> Fake {
    Fake::start(|request| match (request.is_main(), request.turn) {
        (true, 0) => Reply::Calls(vec![
            ("propose_settings".into(), json!({"lines": LINES})),
            (
                "add_tasks".into(),
                json!({"tasks": [{"id": "m", "title": "Migrate", "more": r#"{"priority": 3}"#}]}),
            ),
        ]),
        (true, _) => say("All set."),
        (false, 0) => bash("echo new > a.py"),
        (false, _) => done("migrated"),
    })
}

#[test]
fn run_prints_the_command_and_nothing_starts_before_the_user_has_run_it() {
    let fake = lead();
    let project = priced(&fake);
    project.settings("# Ours.\n[budget]\ncost = 50 # A night.");
    let before = project.read("dawnboard.toml");
    let said = project
        .ok("orchestrator run 'Migrate it tonight'")
        .says("+cost = 5 # A night.")
        .stderr;
    assert_eq!(
        (project.read("dawnboard.toml"), &project.status()["paused"]),
        (before, &json!(true))
    );

    let command = said
        .lines()
        .find(|line| line.contains("orchestrator configure"))
        .unwrap();
    project.ok(command);
    insta::assert_snapshot!(project.read("dawnboard.toml"));
    project.drain().exits(0);
    let task = project.task("m");
    assert_eq!(
        json!([task["blocked_kind"], task["priority"]]),
        json!(["review", 3])
    );
    project
        .sh("orchestrator configure 'budget.cots = 1'")
        .exits(2)
        .says("cots");
}

#[test]
fn tasks_that_are_written_inline_are_never_replaced_by_one_that_is_added() {
    let project = Project::default();
    let settings = "tasks = [{ id = 'a', run = 'true' }]\n";
    project.write("dawnboard.toml", settings);
    project
        .sh(r#"orchestrator configure 'tasks = [{ id = "b", run = "true" }]'"#)
        .exits(2)
        .says("as [[tasks]]");
    assert_eq!(project.read("dawnboard.toml"), settings);
}

#[test]
fn at_the_prompt_a_change_is_applied_only_on_a_yes() {
    for (answer, is_applied) in [("n", false), ("是", true)] {
        let fake = lead();
        let project = priced(&fake);
        let mut terminal = Terminal::open(&project, "orchestrator");
        terminal.at_prompt("Migrate it tonight\r");
        terminal.expect("Apply it?");
        terminal.press(&format!("{answer}\r"));
        terminal.expect("All set.");
        assert_eq!(
            project.read("dawnboard.toml").contains("review = true"),
            is_applied
        );
    }
}

#[test]
fn a_subagents_changes_wait_for_review_too_and_no_model_switches_that_off() {
    let fake = Fake::start(|request| match request.turn {
        0 => call(
            "spawn_subagent",
            json!({"run": "touch a", "needs_review": false}),
        ),
        1 => call("spawn_subagent", json!({"run": "touch a"})),
        _ => say("It waits."),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[workspace]\nreview = true");
    project.ok("orchestrator run Go && test ! -e a && orchestrator task accept --all && test -e a");
    assert!(fake.requests()[1].last_result().contains("only the user"));
}

#[test]
fn the_first_request_is_short_and_the_rarer_things_are_told_on_demand() {
    let fake = Fake::start(|request| match request.turn {
        0 => call("help", json!({"topic": "make_table"})),
        1 => call("build", json!({})),
        2 => call("help", json!({"topic": "commands"})),
        3 => {
            let line = request
                .last_result()
                .lines()
                .find(|line| line.contains(" audit "))
                .unwrap();
            bash(&format!(
                "{} paper/draft.tex",
                line.split(" DRAFT").next().unwrap()
            ))
        }
        _ => say("Done."),
    });
    let project = Project::with_model(&fake, Api::Messages).plain();
    project.ok("orchestrator init --example && orchestrator run Go");
    let requests = fake.requests();
    for (request, words) in
        requests[1..]
            .iter()
            .zip(["caption (string)", "Ran 18 of 19", "changes", "in tables"])
    {
        assert!(
            request.last_result().contains(words),
            "{}",
            request.last_result()
        );
    }

    let project = Project::with_model(&fake, Api::Messages);
    project.ok("orchestrator run Go");
    // A token is about four bytes of such text.
    let bytes = fake.requests()[requests.len()].body.to_string().len();
    assert!(bytes < 11_500, "{bytes}");
}

#[test]
fn a_table_waits_for_the_subagents_of_its_own_turn() {
    let spawn = |nth: u32| {
        (
            "spawn_subagent".to_owned(),
            json!({"run": format!("sh fit.sh {nth}"), "table": "t.csv"}),
        )
    };
    let table = (
        "make_table".to_owned(),
        json!({"table": "t.csv", "output": "t.md"}),
    );
    let fake = Fake::scripted([Reply::Calls(vec![spawn(1), table, spawn(2)]), say("Done.")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write(
        "fit.sh",
        r#"echo "{\"beta\": $((700 + $1 * 11)).5, \"se\": 0.125}""#,
    );
    project
        .ok("orchestrator run Go && cat t.md")
        .says("711.5")
        .says("722.5");
}

#[test]
fn check_names_a_check_that_cannot_run_and_one_that_passes_already() {
    let project = Project::default();
    project.add(json!([
        {"id": "typo", "run": "true", "check": "pytets -q"},
        {"id": "idle", "run": "true", "check": "touch litter"},
        {"id": "good", "run": "touch out", "check": "test -e out"},
        {"id": "later", "run": "cp /bin/true t", "outputs": "t", "check": "./t"},
    ]));
    project
        .sh("orchestrator check")
        .exits(1)
        .says("`pytets -q` (typo) cannot run")
        .says("`touch litter` (idle) passes before any work")
        .says("`test -e out` (good) runs, and fails")
        .says("`./t` (later) runs, and fails");
    assert!(!project.has("litter"));
}

#[test]
fn a_list_of_tasks_that_an_agent_wrote_is_built_only_once_it_is_accepted() {
    let fake = Fake::scripted([
        bash("printf 'id,run\\na,touch made\\n' > list.csv"),
        say("Done."),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[[tasks]]\nfrom_file = 'list.csv'");
    project
        .sh("orchestrator run Go && orchestrator build")
        .exits(2)
        .says("an agent wrote list.csv");
    project.ok("orchestrator task accept list.csv && orchestrator build && test -e made");
}
