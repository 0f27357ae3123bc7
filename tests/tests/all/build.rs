//! A project builds from its saved tasks, in the order that their files give.

use crate::prelude::*;

/// The steps are saved in the wrong order, and each notes its runs outside the project.
fn paper() -> Project {
    let project = Project::default().plain();
    project.write("dawnboard.toml", "# Our paper.\n");
    project.write("raw.txt", "1\n2\nx\n");
    project.write(
        "clean.sh",
        "echo clean >> /dev/stderr; grep -v x raw.txt > clean.txt\n",
    );
    project.write("fit.sh", r#"awk '{ s += $1 } END { print "{\"beta\": " s / NR ", \"se\": 0.1, \"obs\": " NR "}" }' clean.txt > "$DAWNBOARD_RESULT""#);
    project.ok("orchestrator task add --save --set id=fit --set 'run=sh fit.sh' --set table=t.csv");
    project.ok("orchestrator task add --save --set id=clean --set 'run=sh clean.sh'");
    project
}

fn runs(project: &Project) -> [usize; 2] {
    ["clean", "fit"].map(|id| {
        project
            .events(id)
            .iter()
            .filter(|event| *event == "done")
            .count()
    })
}

#[test]
fn a_clone_builds_in_the_learned_order_and_a_second_build_does_nothing() {
    let project = paper();
    assert!(project.read("dawnboard.toml").starts_with("# Our paper.\n"));
    project
        .ok("rm -rf .tasks .runs && orchestrator build --dry-run")
        .says("fit");
    assert!(!project.has("clean.txt"));
    project.ok("orchestrator build --jobs 1");
    assert_eq!(project.task("fit")["result"]["beta"], 1.5);
    project.ok("orchestrator build");
    assert_eq!(runs(&project), [1, 1]);
}

#[test]
fn a_comment_reruns_one_step_and_new_data_reruns_all_and_is_named() {
    let project = paper();
    project.ok("orchestrator build && orchestrator snapshot sent");
    project
        .ok("echo '# A remark.' >> clean.sh && orchestrator build --dry-run")
        .says("clean.sh");
    project.ok("orchestrator build");
    assert_eq!(runs(&project), [2, 1]);
    project
        .ok("orchestrator changes --since sent")
        .says("nothing moved");

    project.ok("echo 6 >> raw.txt && orchestrator build clean.txt");
    assert_eq!(runs(&project), [3, 1]);
    project.ok("rm -rf .tasks .runs clean.txt && orchestrator build");
    let changes = project
        .ok("orchestrator changes --since sent --json")
        .json();
    let of_fit = changes
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["task"] == "fit")
        .unwrap();
    assert_eq!(
        (&of_fit["before"], &of_fit["now"]),
        (&json!("1.5 (0.1)"), &json!("3 (0.1)"))
    );
    assert!(
        of_fit["causes"].to_string().contains("raw.txt changed"),
        "{of_fit}"
    );
}

#[test]
fn the_board_follows_an_edited_entry_and_a_saved_answer() {
    let project = Project::default().plain();
    let entries = |word: &str| {
        format!(
            "[[tasks]]\nid = 'all'\nrun = 'echo {{{{answer:which}}}} > all.txt'\nblocked_by = 'part-*'\n\
             [[tasks]]\nid = 'part-{{{{n}}}}'\nrun = 'echo {word} > {{{{n}}}}.txt'\neach = {{ n = '1..2' }}\n\
             [[tasks]]\nid = 'which'\ntitle = 'Which?'\nowner_pool = 'user'\n"
        )
    };
    project.write("dawnboard.toml", entries("old"));
    project.ok("orchestrator build").says("Which?");
    project.ok("orchestrator task answer which mine --save");
    project.write(
        "dawnboard.toml",
        project
            .read("dawnboard.toml")
            .replace("echo old", "echo new"),
    );
    project.ok("rm -rf .tasks && orchestrator build");
    assert_eq!(
        project.ok("cat 1.txt 2.txt all.txt").stdout,
        "new\nnew\nmine\n"
    );
}

#[test]
fn a_circle_is_named_with_its_files_and_a_failure_with_its_error() {
    let project = Project::default().plain();
    project.write(
        "dawnboard.toml",
        "[[tasks]]\nid = 'a'\nrun = '(cat b.txt; echo a) > a.txt'\n[[tasks]]\nid = 'b'\nrun = '(cat a.txt; echo b) > b.txt'\n",
    );
    let circle = project
        .sh("orchestrator build --jobs 1")
        .says("a.txt")
        .says("b.txt")
        .says("circle");
    assert_ne!(circle.code, 0);

    project.write(
        "r.sh",
        "echo 'Error in `f()`: no such file'; echo Backtrace:; seq 40; exit 1",
    );
    project.write("dawnboard.toml", "[[tasks]]\nid = 'r'\nrun = 'sh r.sh'\n");
    project
        .sh("orchestrator build")
        .exits(1)
        .says("no such file");
}

#[test]
fn a_build_that_is_killed_goes_on_where_it_was() {
    let project = paper();
    project.ok(
        r#"echo 'touch "$HOME/started"; until [ -e "$HOME/go" ]; do sleep 0.02; done' >> clean.sh"#,
    );
    let mut build = project.spawn("orchestrator build");
    project.wait_for("../started");
    build.kill();
    project.ok("touch ../go && orchestrator build");
    assert_eq!(runs(&project), [1, 1]);
}

/// Each step is a script of its own, saved in this order.
fn steps(scripts: &[(&str, &str)]) -> Project {
    let project = Project::default().plain();
    project.write("raw", "1\n");
    for (id, script) in scripts {
        project.write(&format!("{id}.sh"), format!("{script}\n"));
        project.ok(&format!(
            "orchestrator task add --save --id {id} --run 'bash {id}.sh'"
        ));
    }
    project
}

const SUM: &str = r#"awk '{ s += $1 } END { print "{\"n\": " s "}" }' m"#;

#[test]
fn a_file_that_steps_amend_in_turn_is_always_as_from_scratch() {
    for amend in [
        "echo 10 >> m",
        "old=$(cat m); echo $((old + 10)) > m",
        "sed -i 's/^/1/' m",
    ] {
        let project = steps(&[("make", "cp raw m"), ("amend", amend), ("sum", SUM)]);
        for edit in [
            "true",
            "echo '#' >> amend.sh",
            "echo '#' >> make.sh",
            "rm -rf .tasks .runs",
        ] {
            project.ok(&format!(
                "{edit} && orchestrator build -j1 && orchestrator verify"
            ));
            assert_eq!(
                project.task("sum")["result"]["n"],
                11,
                "{amend}, after {edit}"
            );
        }
        project.ok("orchestrator build").says("nothing to do");
        project
            .ok("echo '#' >> amend.sh && orchestrator build --dry-run")
            .says("amend must start again from its m");
        project.ok("echo 2 > raw && orchestrator build");
        assert_eq!(project.task("sum")["result"]["n"], 12, "{amend}");
    }
}

#[test]
fn a_result_from_a_file_that_two_steps_make_holds_only_once_they_have_an_order() {
    let project = steps(&[("a", "echo 1 > m"), ("b", "echo 2 > m"), ("sum", SUM)]);
    for command in ["build -j1", "verify", "export ../package"] {
        let output = project.sh(&format!("orchestrator {command}")).exits(1);
        output.says(if command.starts_with("export") {
            "stale: sum"
        } else {
            "which both a and b write"
        });
    }
    project.ok("orchestrator task add --save --update --id b --blocked-by a && orchestrator build");
    project.ok("echo '#' >> a.sh && orchestrator build && orchestrator verify");
    assert_eq!(project.task("sum")["result"]["n"], 2);
}

#[test]
fn a_result_is_no_better_than_the_step_whose_file_it_read() {
    let project = steps(&[("make", "cp raw m"), ("sum", SUM)]);
    project
        .ok("orchestrator task add --save --update --id sum --table t.csv && orchestrator build");
    project
        .sh("echo 2 > raw && orchestrator verify sum")
        .exits(1)
        .says("rests on make, which is stale");
    project
        .sh("echo 'exit 4' > make.sh && orchestrator build")
        .exits(1);
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("make, which is no longer done");
    assert!(project.read("t.csv").contains("stale"));

    project.ok("echo 'cp raw m' > make.sh && orchestrator build make && orchestrator build");
    project.ok("orchestrator changes").says("m changed");
}

#[test]
fn nothing_passes_for_current_while_the_saved_tasks_are_ahead_of_the_board() {
    let project = steps(&[("make", "cp raw m"), ("sum", SUM)]);
    project.ok("orchestrator build");
    project
        .sh("orchestrator task add --update --id make --run true")
        .exits(2)
        .says("add --save");
    project
        .ok("sed -i 's/bash make.sh/sh make.sh/' dawnboard.toml && orchestrator status")
        .says("has changed for make");
    project
        .sh("orchestrator verify")
        .exits(1)
        .says("its entry in dawnboard.toml changed");
    project
        .sh("orchestrator export package")
        .exits(1)
        .says("has changed for make");

    project.write(
        "dawnboard.toml",
        "[[tasks]]\nid = 'sum'\nrun = 'bash sum.sh'\n",
    );
    project
        .ok("orchestrator build")
        .says("removed make, so nothing makes m any more");
}

#[test]
fn a_package_has_no_withheld_file_under_a_links_name_and_waits_for_a_review() {
    let project = steps(&[("count", "wc -l < current > m")]);
    project.ok(
        "mkdir closed && echo SECRET > closed/x && ln -s closed/x current && orchestrator build",
    );
    for (glob, folder) in [("closed/*", "one"), ("current", "two")] {
        project.ok(&format!("orchestrator export {folder} --withhold '{glob}'"));
        project.sh(&format!("grep -r SECRET {folder}")).exits(1);
    }
    project.sh("orchestrator task add --save --id more --run 'echo 1 > n' --needs-review && orchestrator build").says("more waits for your review");
    project
        .sh("orchestrator export three")
        .exits(1)
        .says("not done: more");
}

#[test]
fn a_second_build_waits_for_the_first_and_an_edit_meanwhile_outlasts_clean() {
    let project = steps(&[(
        "make",
        "touch \"$GATE.here\"; until [ -e \"$GATE\" ]; do sleep 0.02; done; cp raw m",
    )]);
    let gate = tempfile::tempdir().unwrap();
    let project = project.env("GATE", gate.path().join("go").to_str().unwrap());
    project.ok(
        r#"orchestrator build & until [ -e "$GATE.here" ]; do sleep 0.02; done
        orchestrator build 2> "$GATE.log" & until grep -qs 'another build' "$GATE.log"; do sleep 0.02; done
        echo MINE > m; touch "$GATE"; wait -n && wait -n"#,
    );
    assert_eq!(project.read("m"), "1\n");
    project.ok("orchestrator clean --older-than 0s && grep -r MINE .runs/edited");
}

#[test]
fn a_list_that_the_first_step_to_come_begins_has_each_row_once() {
    let row = |n: u8| format!("[ -e m ] || echo 0 > m; echo {n} >> m");
    let project = steps(&[("a", &row(1)), ("b", &row(2)), ("c", &row(3))]);
    for edit in [
        "true",
        "echo '#' >> a.sh",
        "echo '#' >> b.sh",
        "echo '#' >> c.sh",
    ] {
        let rows = project
            .ok(&format!("{edit} && orchestrator build && sort m"))
            .stdout;
        assert_eq!(rows, "0\n1\n2\n3\n", "after {edit}");
    }
}

#[test]
fn a_field_beside_an_estimation_is_seen_to_move() {
    let project = Project::default().plain();
    project.write(
        "printed",
        regression("base", "lwage", 90, &[("x", 0.5, 0.1)]),
    );
    project.write("own.json", r#"{"first_stage_f": 12.5}"#);
    let run = r#"cat printed > a.log; cat own.json > "$DAWNBOARD_RESULT""#;
    project.add(json!({"id": "a", "run": run, "estimates_from": "a.log"}));
    project.ok("orchestrator build");
    project.write("own.json", r#"{"first_stage_f": 3.5}"#);
    project.ok("orchestrator build");
    let changes = project.ok("orchestrator changes --json").json();
    assert_eq!(column(&changes, "name"), json!(["first_stage_f"]));
    assert_eq!(column(&changes, "before"), json!(["12.5"]));
}

#[test]
fn an_output_that_was_also_written_by_hand_is_seen_to_move() {
    let project = Project::default().plain();
    project.write("raw.txt", "1\n");
    project.add(json!({"id": "a", "run": "cat raw.txt > table.tex"}));
    project.ok("orchestrator build");
    project.ok("echo 2 > raw.txt && cat raw.txt > table.tex && orchestrator build");
    let changes = project.ok("orchestrator changes --json").json();
    assert_eq!(column(&changes, "name"), json!(["table.tex"]));
}

#[test]
fn raw_data_beside_a_declared_output_makes_its_task_stale() {
    for outputs in ["data", "data/*.csv"] {
        let project = Project::default().plain();
        project.write("data/raw1.csv", "2\n");
        let run = "sort data/raw*.csv > data/clean.csv";
        project.add(json!({"id": "a", "run": run, "outputs": outputs}));
        project.ok("orchestrator build");
        project.ok("echo 1 >> data/raw1.csv && orchestrator build");
        assert_eq!(project.read("data/clean.csv"), "1\n2\n", "{outputs}");
        project.ok("echo 3 > data/raw2.csv && orchestrator build");
        assert_eq!(project.read("data/clean.csv"), "1\n2\n3\n", "{outputs}");
        project.ok("orchestrator verify");
    }
}
