//! What a result rests on is learned from what its commands do, with nothing declared.

use crate::prelude::*;

fn done(project: Project, run: &str) -> Project {
    project.add(json!({"id": "a", "run": run}));
    project.drain().exits(0);
    project.ok("orchestrator verify");
    project
}

#[test]
fn each_way_of_coming_to_rest_on_a_file_is_learned_in_a_view_and_in_place() {
    let mapped =
        "python3 -c 'import mmap; f = open(\"data/a.csv\", \"r+b\"); mmap.mmap(f.fileno(), 0)'";
    for (run, change, cause) in [
        (
            "cat ../beside.csv",
            "echo 2 > ../beside.csv",
            "the file ../beside.csv changed",
        ),
        (
            "[ ! -e local.R ]",
            "touch local.R",
            "it found no local.R, which is there now",
        ),
        (
            "[ -e data/a.csv ]",
            "rm data/a.csv",
            "the file data/a.csv is gone",
        ),
        (
            "ls data | wc -l",
            "touch data/c.dta",
            "the folder data, which it listed, has other files",
        ),
        (
            "cat *.txt",
            "touch new.txt",
            "the project's folder, which it listed",
        ),
        (
            "cd link; cat a.csv",
            "ln -sfn . link",
            "the link link leads elsewhere",
        ),
        (
            "stat -c %s one.txt",
            "echo 22 > one.txt",
            "the file one.txt changed",
        ),
        (mapped, "echo 2 > data/a.csv", "the file data/a.csv changed"),
        (
            "chmod +x fit.sh; ./fit.sh",
            "echo : >> fit.sh",
            "the file fit.sh changed",
        ),
        (
            "cat gbk-*",
            "echo 2 > $'gbk-\\xb9\\xa4.dta'",
            "the file gbk-\u{fffd}b9\u{fffd}a4.dta changed",
        ),
    ] {
        for project in [Project::default(), Project::default().in_place()] {
            project.ok("mkdir data; ln -s data link; echo : > fit.sh; echo 1 | tee data/a.csv ../beside.csv one.txt $'gbk-\\xb9\\xa4.dta'");
            let project = done(project, run);
            project.ok(&format!(
                "touch other.md ../other.md; orchestrator verify && {change}"
            ));
            project.sh("orchestrator verify").exits(1).says(cause);
        }
    }
}

#[test]
fn python_that_looks_for_modules_rests_on_those_it_imports_and_not_on_their_neighbours() {
    let project = Project::default();
    project.write(
        "fit.py",
        "import json, helper\nprint(json.dumps({'n': len(open('data.csv').read())}))",
    );
    project.ok("touch helper.py; echo 1 > data.csv");
    let project = done(project, "python3 fit.py");
    project.ok("touch other.py other.csv; mkdir out; orchestrator verify");
    project.write("helper.py", "x = 1");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("the file helper.py changed");
}

#[test]
fn a_glob_of_pythons_beside_its_script_counts_for_the_kind_of_file_that_it_took() {
    let project = Project::default();
    project.write("fit.py", "import json, pathlib\nfor path in pathlib.Path(__file__).parent.glob('*.csv'): path.read_text()");
    project.write("a.csv", "1");
    let project = done(project, "python3 fit.py");
    project.ok("touch notes.md; orchestrator verify; touch b.csv");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("which it listed");
}

#[test]
fn no_number_of_reads_is_cut() {
    let project = Project::default();
    project.ok("mkdir data; for n in $(seq 1500); do echo 1 > data/$n; done");
    let project = done(project, "cat data/* | wc -l");
    project.write("data/999", "2");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("the file data/999 changed");
}

#[test]
fn a_file_outside_the_project_that_changes_under_a_task_makes_it_stale() {
    let project = Project::default();
    project.write("../data", "1");
    project.add(json!({"id": "a", "run": "cat ../data; touch ../.read; until [ -e ../.go ]; do sleep 0.02; done"}));
    let teammate = project.spawn("teammate w --identity x --drain");
    project.wait_for("../.read");
    project.ok("echo 2 > ../data; touch ../.go");
    teammate.finish();
    assert_eq!(
        project.status()["stale"],
        json!({"a": ["the file ../data changed"]})
    );
}

#[test]
fn a_result_whose_reads_are_unknown_gets_no_bare_ok_and_rests_on_what_its_command_names() {
    let untraced = Project::default().env("DAWNBOARD_FAULT", "no-tracing");
    let switched_off = Project::default();
    switched_off.settings("[workspace]\nprivate = false\ntrace = false");
    for (project, script) in [
        (untraced, ":"),
        (switched_off, ":"),
        (Project::default().in_place(), "false && sudo true; :"),
    ] {
        project.write("fit.sh", script);
        let project = done(project, "bash fit.sh");
        project
            .ok("orchestrator verify")
            .says("a\tok (reads not all known: ");
        assert!(project.ok("orchestrator verify --json").json()[0]["unknown_reads"].is_string());
        project.write("fit.sh", "true");
        project
            .sh("orchestrator verify")
            .exits(1)
            .says("the file fit.sh changed");
    }
}

#[test]
fn what_an_agent_only_browsed_is_no_part_of_its_result() {
    let fake = Fake::scripted([
        bash("ls -l . data; find . -name '*.md'; wc -l data/a.csv"),
        say("It has one line."),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("data/a.csv", "1\n");
    project.add(json!({"id": "a", "title": "Count"}));
    project.drain().exits(0);
    project.ok("touch new.md data/b.csv; orchestrator verify; echo 2 >> data/a.csv");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("the file data/a.csv changed");
}

#[test]
fn a_number_in_another_agents_summary_or_behind_bounds_is_no_evidence() {
    let report = |result| call("finish", json!({"summary": "Done.", "result": result}));
    let fake = Fake::scripted([
        call("finish", json!({"summary": "The mean is 41.7."})),
        bash("cat $DAWNBOARD_DEPENDENCIES fit.txt"),
        report(json!({"mean": 41.7, "r2": 0.21, "rating": 4})),
        report(json!({"mean": 14.7, "r2": 0.87, "rating": 4})),
        report(json!({"mean": 14.7, "r2": 0.21, "rating": 4})),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("fit.txt", "\nmean 14.7 r2 0.21\n");
    let bounded = |kind, most| json!({"type": kind, "minimum": 0, "maximum": most});
    let schema = json!({"properties": {"mean": {"type": "number"}, "r2": bounded("number", 1), "rating": bounded("integer", 5)}});
    project.add(json!([{"id": "a", "title": "Find it"}, {"id": "b", "title": "Copy it", "blocked_by": "a", "result_schema": schema}]));
    project.drain().exits(0);
    assert_eq!(
        project.task("b")["result"],
        json!({"mean": 14.7, "r2": 0.21, "rating": 4})
    );
}

#[test]
fn a_failed_commands_reason_is_its_error() {
    let project = Project::default();
    project.add(json!({"id": "a", "run": "echo 'Error: no zips.csv' >&2; seq 4000; exit 1"}));
    project.drain().exits(1);
    assert_eq!(
        project.task("a")["reason"],
        "the command exited with status 1\nError: no zips.csv"
    );
}

#[test]
fn a_link_that_is_changed_under_a_task_never_vouches_for_its_old_target() {
    for settings in ["", "[workspace]\ncopy = true\n"] {
        for change in ["ln -sfn two current", "rm current"] {
            let project = Project::default().plain();
            project.write("dawnboard.toml", settings);
            project.ok("echo 1 > one; echo 2 > two; ln -s one current");
            let run = "cat current > seen; : > ../held; until [ -e ../go ]; do sleep 0.01; done";
            project.add(json!({"id": "a", "run": run}));
            let teammate = project.spawn("teammate worker --identity x --drain");
            wait_until("it has read through the link", || project.has("../held"));
            project.ok(&format!("{change}; touch ../go"));
            teammate.finish();
            let holds = project.sh("orchestrator verify").code == 0;
            let is_done = project.has(".tasks/done-a.json");
            assert!(
                !(holds && is_done && project.read("seen") == "1\n"),
                "{settings} {change}"
            );
        }
    }
}
