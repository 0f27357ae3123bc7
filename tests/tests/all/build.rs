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
