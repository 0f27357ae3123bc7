//! What a result rests on, and what shows when any of it changes.

use crate::prelude::*;

fn done(before: &str, tasks: Value) -> Project {
    let project = Project::default();
    project.ok(before);
    project.add(tasks);
    project.drain().exits(0);
    project.ok("orchestrator verify");
    project
}

#[test]
fn each_thing_that_a_result_rests_on_makes_it_stale() {
    for (before, task, change, why) in [
        (
            "echo : > fit.sh",
            json!({"run": "bash fit.sh"}),
            "echo true > fit.sh",
            "the file fit.sh changed",
        ),
        (
            "mkdir c; echo : > c/t.sh",
            json!({"run": ":", "check": "cd c && sh t.sh"}),
            "rm c/t.sh",
            "the file c/t.sh is gone or unreadable",
        ),
        (
            "touch a.csv",
            json!({"run": "cat *.csv"}),
            "touch b.csv",
            "the project's folder, which it listed, has other files",
        ),
        (
            "mkdir -p c/d; touch c/a.py",
            json!({"run": ":", "inputs": "c/**/*.py"}),
            "touch c/d/b.py",
            "the input c/**/*.py changed",
        ),
        (
            "mkdir d ../far; touch ../far/x; ln -s ../../far d/raw",
            json!({"run": ":", "inputs": "d"}),
            "echo 1 > ../far/x",
            "the input d changed",
        ),
        (
            "touch a; echo 1 > b; ln -s a d",
            json!({"run": ":", "inputs": "d"}),
            "ln -sf b d",
            "the input d changed",
        ),
        (
            ":",
            json!({"title": "lwage", "run": "echo {{title}}"}),
            "sed -i s/lwage/hours/ .tasks/done-a.json",
            "its text changed",
        ),
    ] {
        let mut task = task;
        task["id"] = json!("a");
        let project = done(before, task);
        project.ok(change);
        assert_eq!(project.status()["stale"], json!({"a": [why]}), "{change}");
        project.sh("orchestrator verify").exits(1).says(why);
    }
}

#[test]
fn what_a_task_writes_itself_never_makes_it_stale() {
    let project = done(
        "mkdir data; echo 1 > data/raw; touch shared.log old.log notes",
        json!([
            {"id": "a", "title": "shown only", "run": "cp data/raw data/clean", "inputs": "data", "outputs": "data/clean", "table": "data/t.csv"},
            {"id": "b", "run": "date +%N >> shared.log; sed -i '$ a x' old.log && cat old.log; grep -c '*' /dev/null || :"},
            {"id": "c", "run": "echo c | tee -a shared.log"},
        ]),
    );
    project.ok(
        "echo more >> notes; echo edited > data/clean; sed -i 's/shown only/renamed/' \
         .tasks/done-a.json",
    );
    let status = project.status();
    assert_eq!(status["stale"], json!({}));
    assert_eq!(
        status["changed_outputs"],
        json!({"a": ["the output data/clean changed"]})
    );
    project
        .ok("orchestrator report")
        .says("a: the output data/clean changed");
    project
        .sh("rm data/clean; orchestrator verify")
        .exits(1)
        .says("the output data/clean is gone");
}

#[test]
fn an_agent_rests_on_its_title_and_the_scripts_that_it_ran_but_not_those_that_it_wrote() {
    let fake = Fake::scripted([
        bash("sh fit.sh; echo : > mine.sh; sh mine.sh; echo true > test.sh"),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok("echo : > fit.sh; echo false > test.sh");
    project
        .add(json!({"id": "a", "title": "lwage", "description": "Fit it.", "check": "sh test.sh"}));
    project.drain().exits(0);
    project.ok("echo true > mine.sh");
    assert_eq!(project.status()["stale"], json!({}));
    project.ok("echo true > fit.sh; sed -i s/lwage/hours/ .tasks/done-a.json");
    assert_eq!(
        project.status()["stale"],
        json!({"a": ["its text changed", "the file fit.sh changed"]})
    );
}

#[test]
fn an_interrupted_retry_leaves_the_rest_of_the_chain_stale_and_one_more_finishes_it() {
    // Whether or not the cleaning step declares what it writes.
    for outputs in [json!(["clean"]), json!([])] {
        let project = done(
            "echo 1 > raw; echo 'cp raw clean' > clean.sh; echo 'cat clean' > fit.sh",
            json!([
                {"id": "clean", "run": "sh clean.sh", "inputs": "raw", "outputs": outputs},
                {"id": "between", "run": ":", "blocked_by": "clean"},
                {"id": "fit", "run": "sh fit.sh", "blocked_by": "between"},
            ]),
        );
        let stale = || {
            Vec::from_iter(
                project.status()["stale"]
                    .as_object()
                    .unwrap()
                    .keys()
                    .cloned(),
            )
        };
        project.write("raw", "2\n");
        assert_eq!(stale(), ["between", "clean", "fit"]);
        project
            .sh("DAWNBOARD_FAULT=retried:renamed orchestrator task retry --stale")
            .exits(137);
        assert_eq!(stale(), ["between", "fit"]);
        project.drain().exits(0);
        assert_eq!(stale(), ["between", "fit"]);
        project.ok("orchestrator task retry --stale");
        project.drain().exits(0);
        project.ok("orchestrator verify");
        assert_eq!(project.task("fit")["summary"], "2");
    }
}

#[test]
fn a_retry_that_is_killed_before_its_rename_leaves_the_old_result_stale() {
    for step in ["drafted", "recorded", "rewritten"] {
        let project = done(
            "echo '{\"v\": 1}' > raw",
            json!({"id": "a", "run": "cat raw"}),
        );
        project.write("raw", r#"{"v": 2}"#);
        project
            .sh(&format!(
                "DAWNBOARD_FAULT=retried:{step} orchestrator task retry --stale"
            ))
            .exits(137);
        assert_eq!(
            project.status()["stale"],
            json!({"a": ["the file raw changed"]}),
            "{step}"
        );
        project.ok("orchestrator task retry --stale");
        project.drain().exits(0);
        project.ok("orchestrator verify");
        assert_eq!(project.task("a")["result"], json!({"v": 2}));
    }
}

#[test]
fn a_file_that_matched_a_glob_only_while_the_task_ran_leaves_it_stale() {
    let project = Project::default().in_place();
    project.write("a.csv", "");
    project.add(json!({"id": "a", "run": HOLD, "inputs": "*.csv"}));
    let teammate = project.spawn("teammate w --identity x --drain");
    project.wait_for("started-a");
    project.ok("touch b.csv go");
    teammate.finish().exits(0);
    project.ok("rm b.csv");
    assert_eq!(
        project.status()["stale"],
        json!({"a": ["the input *.csv changed"]})
    );
}

#[test]
fn a_dependency_that_comes_out_the_same_makes_nothing_stale() {
    let tasks = json!([
        {"id": "clean", "run": "head -n 1 raw > clean", "outputs": "clean"},
        {"id": "fit", "run": "cat clean", "blocked_by": "clean"},
    ]);
    let project = done("echo 1 > raw", tasks);
    project.ok("echo 2 >> raw; orchestrator task retry clean");
    project.drain().exits(0);
    project.ok("orchestrator verify");
}

#[test]
fn a_script_that_is_edited_while_it_runs_leaves_a_stale_result() {
    let project = Project::default()
        .in_place()
        .env("DAWNBOARD_FAULT", "no-tracing");
    project.write("fit.sh", HOLD);
    project.add(json!({"id": "a", "run": "bash fit.sh"}));
    let teammate = project.spawn("teammate w --identity x --drain");
    project.wait_for("started-a");
    project.write("fit.sh", "true");
    project.write("go", "");
    teammate.finish().exits(0);
    let why = "the file fit.sh changed while it ran (if it writes that file, list it in outputs)";
    assert_eq!(project.status()["stale"], json!({"a": [why]}));
}

#[test]
fn a_named_file_that_an_earlier_run_left_alone_is_not_taken_for_the_tasks_own_writing() {
    let project = Project::default()
        .in_place()
        .env("DAWNBOARD_FAULT", "no-tracing");
    project.write("fit.sh", format!("cat $1 > $2; {HOLD}"));
    project.ok("echo 0 > data; touch copy go");
    project.add(json!({"id": "a", "run": "bash fit.sh data copy"}));
    project.drain().exits(0);
    for value in ["1", "2"] {
        project.ok("rm go started-a; orchestrator task retry a");
        let teammate = project.spawn("teammate w --identity x --drain");
        project.wait_for("started-a");
        project.write("data", value);
        project.write("go", "");
        teammate.finish().exits(0);
        let why = "the file data changed while it ran (if it writes that file, list it in outputs)";
        assert_eq!(project.status()["stale"], json!({"a": [why]}));
    }
    project.ok("orchestrator task retry --stale");
    project.drain().exits(0);
    project.ok("orchestrator verify");
}

#[test]
fn a_link_made_anew_counts_as_written() {
    let project = done(
        "mkdir run; touch run/x",
        json!({"id": "a", "run": "ln -sfn run latest", "outputs": "latest"}),
    );
    project.ok("orchestrator task retry a");
    project.drain().exits(0);
}

#[test]
fn check_names_a_task_that_reads_anothers_output_without_waiting_for_it() {
    let project = Project::default();
    project.write(".team/w/identity.md", "Works.");
    project.add(json!([
        {"id": "clean", "run": ":", "outputs": "built/clean.csv"},
        {"id": "next", "run": ":", "blocked_by": "clean"},
        {"id": "waits", "run": ":", "inputs": "built/*.csv", "blocked_by": "next"},
    ]));
    project.ok("orchestrator check");
    project.add(json!({"id": "named", "run": "fit ./built/clean.csv"}));
    project
        .ok("orchestrator check")
        .says("clean writes built/clean.csv, which is read by named; add clean to `blocked_by`");
    project.add(
        json!([{"id": "folder", "run": ":", "inputs": "built"}, {"id": "glob", "run": ":", "inputs": "**/*.csv"}]),
    );
    project
        .sh("orchestrator check")
        .exits(1)
        .says("read by named, folder, glob;");
}

#[test]
fn a_failure_inside_a_command_fails_it_unless_strict_shell_is_off() {
    let tasks = json!([
        {"id": "pipe", "run": "false | tee log"},
        {"id": "lines", "run": "false\necho finished"},
        {"id": "checked", "run": ":", "check": "false; true"},
        {"id": "meant", "run": "false | true", "Strict Shell": "no"},
        {"id": "own", "run": "false; echo {{strict_shell}}", "strict_shell": false},
    ]);
    let states =
        |project: &Project| column(&project.ok("orchestrator task list --json").json(), "state");
    let lax = Project::default();
    lax.write("tasks.json", tasks.to_string());
    lax.settings("strict_shell = false");
    lax.ok("orchestrator task add tasks.json");
    lax.ok("orchestrator task add --run 'false; true' --strict-shell");
    lax.drain().exits(1);
    assert_eq!(
        states(&lax),
        json!(["done", "done", "done", "done", "done", "blocked"])
    );

    let strict = Project::default();
    strict.write("tasks.json", tasks.to_string());
    let added = strict.ok("rm dawnboard.toml; orchestrator task add tasks.json");
    assert!(!added.stderr.contains("warning"), "{added:#?}");
    strict.drain().exits(1);
    assert_eq!(
        states(&strict),
        json!(["blocked", "blocked", "blocked", "done", "done"])
    );
    strict
        .sh("orchestrator task add --run : --strict-shell=maybe")
        .exits(2)
        .says("`strict_shell` must be true or false");
}

#[test]
fn a_dependency_is_found_in_any_case_even_if_it_comes_later() {
    let project = Project::default();
    let teammate = project.teammate("w");
    project.add(json!({"id": "b", "run": "cat $DAWNBOARD_DEPENDENCIES", "blocked_by": "a1"}));
    wait_until("it has seen the gap", || {
        teammate.stderr().contains("deadlock")
    });
    project.add(json!({"id": "A1", "run": "echo found"}));
    project.ok("orchestrator wait");
    assert!(text(&project.task("b")["summary"]).contains("found"));
}
