//! Nothing of the user's is overwritten without a copy.

use crate::prelude::*;

fn with_table() -> Project {
    let project = Project::default().plain();
    project.write("data.csv", "1");
    project.add(json!([
        {"id": "a", "run": r#"echo '{"beta": 1, "se": 0.1, "p": 0.01}'"#, "table": "t.csv"},
        {"id": "other", "run": "cat data.csv"},
    ]));
    project.drain().exits(0);
    project
}

#[test]
fn every_output_keeps_a_copy_of_a_persons_file_and_none_of_its_own() {
    let project = with_table();
    for (command, file) in [
        ("table t.csv -o", "paper.docx"),
        ("plot t.csv -o", "f.svg"),
        ("report --html", "r.html"),
    ] {
        project.write(file, "mine");
        project
            .ok(&format!("orchestrator {command} {file}"))
            .says(&format!("it is kept as {file}."));
        project.ok(&format!("orchestrator {command} {file}"));
        assert_eq!(project.ok(&format!("cat {file}.*.bak")).stdout, "mine");
    }
    project.ok(
        "orchestrator table t.csv -o t.tex --save; echo %mine >>t.tex; orchestrator wait; grep \
         %mine t.tex.*.bak",
    );
    project
        .sh("orchestrator report --html data.csv")
        .exits(2)
        .says("is read by the task other");
    project.add(json!({"id": "slip", "run": "echo {}", "table": "data.csv"}));
    project.drain();
    assert_eq!(project.read("data.csv"), "1");
}

#[test]
fn parallel_saves_all_stay() {
    let project = with_table();
    project.ok("seq 12 | xargs -P12 -I{} orchestrator table t.csv -o s{}.tex --save");
    assert_eq!(project.read("dawnboard.toml").matches(".tex").count(), 12);
}

#[test]
fn a_rerun_that_fails_blanks_no_finished_row() {
    let project = Project::default().plain();
    project.write("rows.csv", "x\n1\n2\n");
    let command = r#"orchestrator fanout rows.csv -o out.csv --set run='test -e ~/up && echo {\"y\": {{x}}0}'"#;
    project.ok(&format!("touch ~/up; {command}"));
    project.sh(&format!("rm ~/up; {command}")).exits(1);
    assert_eq!(project.table("out.csv")[2][..3], ["2", "20", "stale"]);
    project.ok(&format!(
        "touch ~/up; {command} --first 1; grep 2,20 out.csv out.csv.*"
    ));
}

#[test]
fn a_request_is_undone_with_its_subagents_by_the_printed_command_or_at_the_prompt() {
    let fake = Fake::start(|request| match request.results.len() % 3 {
        _ if request.mentions("The user ran /undo") => say("noted"),
        0 if request.results.is_empty() => bash("sort -u raw.csv >raw.csv"),
        1 => call("write_file", json!({"path": "new.txt", "content": "new"})),
        2 => call(
            "spawn_subagent",
            json!({"run": "rm notes; echo more >>new.txt"}),
        ),
        _ => say("finished"),
    });
    let project = Project::with_model(&fake, Api::Chat).plain();
    project.ok("echo only >raw.csv; echo notes >notes");
    let state = || {
        [
            project.read("raw.csv"),
            project.read("notes"),
            project.read("new.txt"),
        ]
    };
    let ran = project
        .ok("orchestrator run tidy")
        .says("changed new.txt, notes, raw.csv");
    assert_eq!(state(), ["", "", "newmore\n"]);
    let command = ran
        .stderr
        .split('`')
        .find(|part| part.starts_with("orchestrator undo"))
        .unwrap();
    project.ok(command).says("restored raw.csv");
    assert_eq!(state(), ["only\n", "notes\n", ""]);
    project.sh(command).exits(2).says("no change to take back");

    let mut terminal = Terminal::open(&project, "orchestrator");
    terminal.at_prompt("tidy\r");
    terminal.expect("/undo takes that back");
    terminal.at_prompt("/undo\r");
    terminal.expect("restored raw.csv");
    assert_eq!(state(), ["only\n", "notes\n", ""]);
    terminal.at_prompt("and now?\r");
    terminal.expect("noted");
}

#[test]
fn a_table_that_the_conversation_made_is_undone() {
    let column = call(
        "spawn_subagent",
        json!({"run": "echo '{\"n\": 1}'", "table": "t.csv"}),
    );
    let table = call(
        "make_table",
        json!({"table": "t.csv", "output": "paper.tex"}),
    );
    let fake = Fake::scripted([column, table, say("done")]);
    let project = Project::with_model(&fake, Api::Chat).plain();
    project.write("paper.tex", "mine");
    let ran = project.ok("orchestrator run go").says("changed paper.tex");
    project.ok(ran
        .stderr
        .split('`')
        .find(|part| part.starts_with("orchestrator undo"))
        .unwrap());
    assert_eq!(project.read("paper.tex"), "mine");
}

#[test]
fn a_file_that_a_task_reads_is_no_table_and_no_output() {
    let project = Project::default().plain();
    project.write("d.csv", "x\n1\n");
    project.add(json!({"id": "a", "run": "cat d.csv", "table": "d.csv"}));
    project.drain().says("d.csv is read by the task a");
    project
        .sh("orchestrator fanout --each n=1 --run true -o d.csv")
        .exits(2)
        .says("read by the task a");
    assert_eq!(project.read("d.csv"), "x\n1\n");
}
