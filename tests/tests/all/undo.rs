//! Taking a landing back, and what is kept for that.

use crate::prelude::*;
use crate::views::{KINDS, private};

#[test]
fn undo_refuses_whole_if_a_later_change_is_in_the_way() {
    let project = private(Project::default(), KINDS[0]);
    project.ok("echo 0 | tee a b");
    project.add(json!([{"id": "first", "run": "echo 1 | tee a b"}, {"id": "second", "run": "echo 2 >b", "blocked_by": "first"}]));
    project.drain().exits(0);
    project
        .sh("orchestrator task undo first")
        .exits(1)
        .says("b changed after first landed; undo second first");
    assert_eq!([project.read("a"), project.read("b")], ["1\n", "2\n"]);
    project.ok("orchestrator task undo second; echo person >a");
    project
        .sh("orchestrator task undo first")
        .exits(1)
        .says("since a changed");
    project.ok("echo 1 >a; orchestrator task undo first");
    assert_eq!([project.read("a"), project.read("b")], ["0\n", "0\n"]);
}

/// Runs the commands as tasks `t0`, `t1` and so on, one after the other.
fn land(project: &Project, commands: &[&str]) {
    project.add(
        commands
            .iter()
            .enumerate()
            .map(|(nth, run)| json!({"id": format!("t{nth}"), "run": run}))
            .collect(),
    );
    project.drain().exits(0);
}

fn stored_bytes(project: &Project) -> u64 {
    project
        .ok("find .runs -type f -printf '%s\n'")
        .stdout
        .lines()
        .map(|bytes| bytes.parse::<u64>().unwrap())
        .sum()
}

#[test]
fn a_later_line_elsewhere_in_a_file_stays_when_an_earlier_task_is_undone() {
    for lines in [9, 5000] {
        let project = Project::default();
        project.ok(&format!("seq {lines} >edited; echo head >log"));
        land(
            &project,
            &[
                "sed -i 2s/2/two/ edited; echo t0 >>log; echo t0 >>new",
                "echo t1 | tee -a edited log new",
                "echo t2 | tee -a edited log new",
            ],
        );
        project.ok("orchestrator task undo t0 && orchestrator task undo t1");
        project.ok(&format!("{{ seq {lines}; echo t2; }} | cmp - edited"));
        assert_eq!(
            [project.read("log"), project.read("new")],
            ["head\nt2\n", "t2\n"]
        );
    }
}

#[test]
fn a_by_product_that_a_later_task_replaced_does_not_block_an_undo() {
    let project = Project::default();
    land(
        &project,
        &[
            "echo 0 | tee Rplots.pdf out0",
            "echo 1 | tee Rplots.pdf out1",
            "echo 2 | tee Rplots.pdf out2",
        ],
    );
    project.ok("orchestrator task undo t1 && orchestrator task undo t0");
    assert_eq!(
        project.ok("grep . Rplots.pdf out*").stdout,
        "Rplots.pdf:2\nout2:2\n"
    );
}

#[test]
fn an_undo_reaches_hard_links_and_a_program_that_has_the_file_open() {
    let project = Project::default();
    project.ok("echo old | tee linked open; ln linked twin");
    land(&project, &["echo new | tee linked open"]);
    project.ok("exec 3>>open; orchestrator task undo t0; echo later >&3");
    assert_eq!(
        [project.read("twin"), project.read("open")],
        ["old\n", "old\nlater\n"]
    );
}

#[test]
fn the_store_grows_with_the_changes_and_every_version_comes_back() {
    let project = Project::default();
    project.ok("seq 100000 | tee text >log; seq 500000 >large; head -c 3M /dev/urandom >binary");
    let sums = || project.ok("sha256sum text log large binary").stdout;
    let mut versions = Vec::new();
    for nth in 1..=5 {
        versions.push(sums());
        let poke = format!("printf changed | dd of=binary bs=1 seek={nth}00000 conv=notrunc");
        let run = format!("sed -i '{nth}000s/$/ more/' text large; echo {nth} >>log; {poke}");
        project.add(json!([{"id": nth, "run": run}, {"id": format!("fails{nth}"), "run": "echo x >>large; false"}]));
        project.drain();
    }
    assert!(
        stored_bytes(&project) < 600_000,
        "{}",
        project.ok("du -ab .runs | sort -n | tail -20").stdout
    );
    project
        .ok("orchestrator task diff 2")
        .says("-2000\n+2000 more\n");
    for (nth, before) in versions.iter().enumerate().rev() {
        project.ok(&format!("orchestrator task undo {}", nth + 1));
        assert_eq!(sums(), *before);
    }
    assert!(stored_bytes(&project) < 600_000);
}

#[test]
fn clean_removes_every_copy_of_a_file() {
    let project = Project::default();
    land(&project, &["seq 100000 >out", "seq 200000 300000 >out"]);
    assert!(stored_bytes(&project) > 1_000_000);
    project.ok("orchestrator clean --older-than 0");
    assert!(stored_bytes(&project) < 20_000);
}

#[test]
fn a_failed_tasks_runaway_file_leaves_room_for_the_next() {
    let project = Project::default();
    let night = "cd disk; touch dawnboard.toml
        orchestrator task add --id runaway --run 'echo small >kept; cat /dev/zero >big 2>&-; exit \
                 1'
        orchestrator task add --id next --run 'head -c 8M /dev/zero >result'
        teammate w --identity x --drain; ls; orchestrator task diff runaway; ls \
                 .runs/tasks/runaway/*/changes/files";
    project.write("night.sh", night);
    let output = project
        .ok("mkdir disk; bwrap --dev-bind / / --size 16000000 --tmpfs $PWD/disk bash night.sh");
    let output = output
        .says("next done")
        .says("too large to keep on this disk: big");
    assert!(output.stdout.ends_with("\nkept\n"), "{output:?}");
}
