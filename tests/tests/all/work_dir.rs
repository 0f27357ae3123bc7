//! A task that works in a folder of its own keeps every promise of one that works in the root.

use crate::prelude::*;

#[test]
fn a_command_and_its_check_start_there_and_its_files_are_followed() {
    let project = Project::default();
    project.write("data", "4360\n");
    project.write(
        "it's -a/fit.sh",
        "cp ../data out; echo \"{\\\"obs\\\": $(cat out)}\"\n",
    );
    project.add(
        json!({"id": "a", "place": "it's -a", "work_dir": "{{place}}", "run": "bash fit.sh", "check": "test -s out",
        "inputs": ["../data"], "outputs": ["out"], "table": "t.csv"}),
    );
    project.drain().exits(0);
    assert_eq!(project.read("it's -a/out"), "4360\n");
    assert!(project.read("t.csv").contains("4360"));
    project.ok("orchestrator verify --checks --rerun");
    project
        .ok("orchestrator export ../package && bash ../package/run.sh")
        .says("1 of 1 tasks reproduced");
    project.write("it's -a/fit.sh", "true\n");
    assert_eq!(
        project.status()["stale"],
        json!({"a": ["the file it's -a/fit.sh changed"]})
    );
}

#[test]
fn an_agents_shell_and_file_tools_agree_on_the_folder() {
    let fake = Fake::scripted([
        call(
            "write_file",
            json!({"path": "fit.sh", "content": "wc -c < data | tee out"}),
        ),
        bash("bash fit.sh"),
        finish(json!({"bytes": 12})),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("sub/data", "twelve bytes");
    project.add(json!({"id": "a", "title": "t", "work_dir": "sub", "outputs": ["out"], "report": ["bytes"]}));
    project.drain().exits(0);
    assert!(
        fake.last().mentions("Files that you must write: out"),
        "{:?}",
        fake.last().said
    );
    assert_eq!(
        [project.has("sub/fit.sh"), project.has("fit.sh")],
        [true, false]
    );
    project.ok("orchestrator verify --rerun");
    project
        .ok("orchestrator export ../package && bash ../package/run.sh")
        .says("1 of 1 tasks reproduced");
}

#[test]
fn a_missing_folder_is_named_before_anything_is_spent() {
    let fake = Fake::scripted([say("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!({"id": "a", "title": "t", "work_dir": "typo", "max_attempts": 1}));
    project
        .sh("orchestrator check")
        .says("typo is not a folder, and is the `work_dir` of a");
    project
        .drain()
        .exits(1)
        .says("its `work_dir`, typo, is not a folder");
    assert_eq!(fake.count(), 0);
}
