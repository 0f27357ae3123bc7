//! Installing, watching, being told, and working through other programs.

use crate::prelude::*;

#[test]
fn the_archive_works_away_from_the_checkout() {
    let project = Project::default();
    project.ok(&format!(
        "rm dawnboard.toml; tar -xf \"$(DAWNBOARD_BIN='{}' '{}'/scripts/package.sh .)\" \
         --strip-components 1",
        programs().display(),
        repository().display()
    ));
    let parts = [
        "share/man/man1/orchestrator-task-add.1",
        "share/man/man1/teammate.1",
        "share/zsh/site-functions/_subagent",
        "LICENSE",
    ];
    assert!(parts.iter().all(|path| project.has(path)));
    let start = "orchestrator -C new init && cd new && orchestrator task add tasks.csv && \
                 orchestrator team start && orchestrator wait";
    project
        .ok(&format!(
            "PATH=$PWD/bin:/usr/bin:/bin; {start}; orchestrator team stop"
        ))
        .says("1 done")
        .says("go-on (decision)");
    project
        .ok("echo mine > new/AGENTS.md && orchestrator -C new init")
        .says("kept AGENTS.md");
    assert_eq!(project.read("new/AGENTS.md"), "mine\n");
}

#[test]
fn the_wheel_installs_with_pip_and_runs_the_example() {
    let project = Project::default().plain();
    project.ok(&format!(
        "python3 '{}'/scripts/wheel.py '{}' . && python3 -m venv --without-pip venv && \
         '{}' -m pip --python venv/bin/python install --no-index dawnboard-*.whl",
        repository().display(),
        programs().display(),
        tool("venv/bin/python").display()
    ));
    project
        .ok(
            "PATH=$PWD/venv/bin:/usr/bin:/bin; orchestrator -C new init --example && cd new && \
             orchestrator build && orchestrator audit paper/draft.tex",
        )
        .says("in tables         60        0         0        0");
}

#[test]
fn a_closed_pipe_is_no_error_and_bars_are_only_for_terminals() {
    let project = Project::default();
    project.add(
        (0..2000)
            .map(|id| json!({"id": id, "title": "x".repeat(70), "state": "blocked"}))
            .collect(),
    );
    assert_eq!(
        project
            .ok("set -o pipefail; orchestrator task list --json | head -n 1")
            .stderr,
        ""
    );
    project.write("tasks.json", json!({"id": "a", "run": HOLD}).to_string());
    let mut terminal = Terminal::open(&project, "NO_COLOR=1 orchestrator fanout tasks.json");
    terminal.expect("0/1");
    project.write("go", "");
    assert!(terminal.exit_code() == Some(0) && !terminal.output().contains("\x1b[32m"));
    assert!(
        !project
            .ok("orchestrator fanout tasks.json")
            .says("a done")
            .stderr
            .contains(['\x1b', '\r'])
    );
}

#[test]
fn watch_shows_the_board_and_its_keys_answer_cancel_and_retry() {
    let project = Project::default();
    project.add(json!([{"id": "job", "title": "回归", "run": format!("echo from-the-log; {HOLD}")}, {"id": "ask", "title": "换吗", "owner_pool": "user"}]));
    let _teammate = project.teammate("w");
    project.wait_for("started-job");
    project
        .sh("orchestrator watch")
        .exits(2)
        .says("needs a terminal");
    let mut terminal = Terminal::open(&project, "orchestrator watch");
    ["working", "from-the-log"]
        .iter()
        .for_each(|shown| terminal.expect(shown));
    terminal.press("ja保留错\x7f\r");
    project.wait_for(".tasks/done-ask.json");
    terminal.press("gcy");
    project.wait_for(".tasks/blocked-job.json");
    terminal.expect("cancelled");
    project.write("go", "");
    terminal.press("gry");
    project.wait_for(".tasks/done-job.json");
    terminal.press("q");
    assert_eq!(
        (terminal.exit_code(), &project.task("ask")["summary"]),
        (Some(0), &json!("保留"))
    );
}

#[test]
fn watch_ends_when_its_terminal_is_closed() {
    let project = Project::default();
    let tmux = |line: &str| project.ok(&format!("tmux -S ../socket {line}")).stdout;
    let pid: u32 = tmux("new -d -P -F '#{pane_pid}' 'exec orchestrator watch'")
        .trim()
        .parse()
        .unwrap();
    wait_until("it has drawn", || {
        tmux("capture-pane -p").contains("q quit")
    });
    tmux("kill-server");
    wait_until("it has ended", || !is_alive(pid));
}

#[test]
fn notify_runs_once_for_each_event_however_many_teammates_live() {
    let fake = Fake::scripted([error(402, "billing_error", "no credit")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("notify = 'cat >> notices'");
    let notices = || {
        project
            .read("notices")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .collect::<Value>()
    };
    let expect = |count: usize| {
        wait_until(&format!("{count} notices have come"), || {
            notices().as_array().unwrap().len() >= count
        })
    };
    let _team = ["a", "b", "c", "d"].map(|name| project.teammate(name));
    project.add(
        json!([{"id": "fails", "run": "false"}, {"id": "slow", "run": HOLD, "table": "t.csv"}]),
    );
    expect(1);
    project.write("go", "");
    expect(2);
    assert_eq!(project.table("t.csv")[2], ["state", "done"]);
    project.write(
        ".tasks/pending-loop.json",
        r#"{"run": "true", "blocked_by": ["loop"]}"#,
    );
    expect(3);
    project.add((0..8).map(|id| json!({"id": id, "title": "t"})).collect());
    expect(4);
    wait_until("all have paused", || {
        project.status()["teammates"]
            .as_array()
            .unwrap()
            .iter()
            .all(|teammate| teammate["pause"].is_object())
    });
    project.ok("orchestrator team stop");
    assert_eq!(
        column(&notices(), "event"),
        json!(["needs_person", "finished", "deadlock", "paused"])
    );
    assert_eq!(
        (&notices()[0]["task"], &notices()[1]["counts"]["done"]),
        (&json!("fails"), &json!(1))
    );
}

#[test]
fn another_agents_command_does_the_thinking_under_the_same_gates() {
    let project = Project::default();
    project.write("AGENTS.md", "The rules.");
    project.write(
        ".team/coder/identity.md",
        "---\ncommand: bash stand-in.sh\n---\nThe identity.",
    );
    project.write(
        "stand-in.sh",
        r#"cat > "prompt-$DAWNBOARD_TASK_ID"
        [ "$DAWNBOARD_TASK_ID" != hangs ] || sleep 500
        ! grep -q 'lacks n' "prompt-$DAWNBOARD_TASK_ID" || echo '{"n": 3}' > "$DAWNBOARD_RESULT"
        echo noise >&2; echo its summary"#,
    );
    project.add(json!([{"id": "job", "title": "The task.", "report": ["n"]}, {"id": "hangs", "title": "t", "timeout": 0.5, "max_attempts": 1}]));
    project
        .sh("orchestrator send coder hello && teammate coder --drain")
        .exits(1)
        .says("timed out");
    let task = project.task("job");
    assert_eq!(
        (&task["summary"], &task["result"]),
        (&json!("its summary"), &json!({"n": 3}))
    );
    assert!(
        ["The rules.", "The identity.", "The task.", "hello"]
            .iter()
            .all(|part| project.read("prompt-job").contains(part))
    );
    project
        .ok("orchestrator inbox && orchestrator report")
        .says("coder (new): its summary")
        .says("unverified:\n  job");
}

/// Results, logs, timeouts and cancelling, through whatever launcher is set. `proof` is a variable
/// that it sets.
fn assert_launcher_works(project: &Project, proof: &str) {
    let sleeper = "exec 9>held-{{id}}; flock 9; touch started-{{id}}; sleep 500";
    project.add(json!([
        {"id": "result", "run": format!("echo in-the-log; [ -n \"${proof}\" ] && echo '{{\"n\": 1}}' > \"$DAWNBOARD_RESULT\""), "check": "test -s \"$DAWNBOARD_RESULT\""},
        {"id": "slow", "run": sleeper, "timeout": 4}, {"id": "unwanted", "run": sleeper},
    ]));
    let _teammate = project.teammate("w");
    project.wait_for("started-unwanted");
    project
        .ok("orchestrator task cancel unwanted && orchestrator task logs result")
        .says("in-the-log");
    let tasks = project.ok("orchestrator task list --json").json();
    assert_eq!(
        (&tasks[0]["result"], column(&tasks, "reason")),
        (
            &json!({"n": 1}),
            json!([null, "timed out after 4s", "cancelled by the user"])
        )
    );
    wait_until("the commands are gone", || {
        !project.is_locked("held-slow") && !project.is_locked("held-unwanted")
    });
}

#[test]
fn a_launcher_prefixes_task_commands() {
    let project = Project::default();
    project.settings("launcher = ['env', 'LAUNCHED=1', 'setsid', '--fork', '--wait']");
    assert_launcher_works(&project, "LAUNCHED");
}

#[test]
#[ignore = "needs Slurm; scripts/slurm-test.sh runs it"]
fn a_real_slurm_runs_times_out_and_cancels_tasks() {
    let project = Project::default().env(
        "SLURM_CONF",
        &std::env::var("SLURM_CONF").expect("run scripts/slurm-test.sh"),
    );
    project.settings(SLURM_LAUNCHER);
    assert_launcher_works(&project, "SLURM_JOB_ID");
    wait_until("no job is left", || {
        project.ok("squeue --noheader").stdout.is_empty()
    });
}

/// As docs/integrations.md gives it.
const SLURM_LAUNCHER: &str =
    r#"launcher = ["srun", "--quiet", "--ntasks=1", "--nodes=1", "--exact"]"#;

#[test]
#[ignore = "needs scripts/slurm-test.sh"]
fn a_real_slurm_runs_each_command_once_inside_an_allocation() {
    assert!(
        std::fs::read_to_string(repository().join("docs/integrations.md"))
            .unwrap()
            .contains(SLURM_LAUNCHER)
    );
    let project = Project::default().env(
        "SLURM_CONF",
        &std::env::var("SLURM_CONF").expect("run scripts/slurm-test.sh"),
    );
    project.settings("launcher = ['srun', '--quiet']");
    project
        .sh("salloc -n4 orchestrator check")
        .exits(1)
        .says("runs each command 4 times");

    project.settings(SLURM_LAUNCHER);
    project
        .ok("salloc -n4 orchestrator check")
        .says("runs a command exactly once");
    // Each waits for all the others, so they must be running side by side.
    let run = "echo {{id}} >> ran; until [ $(wc -l < ran) -ge 4 ]; do sleep 0.1; done";
    project.write(
        "tasks.json",
        Value::from_iter((0..4).map(|id| json!({"id": id, "run": run}))).to_string(),
    );
    project.ok("salloc -n4 orchestrator fanout tasks.json");
    assert_eq!(project.ok("sort ran").stdout, "0\n1\n2\n3\n");
}

#[test]
fn on_wsl_a_windows_program_is_given_the_tasks_variables() {
    let project = Project::default();
    project.add(json!([{"id": "a", "run": "echo $WSLENV"}]));
    project.ok("WSL_DISTRO_NAME=Ubuntu WSLENV=OWN/u teammate w --identity x --drain");
    let shared = project.task("a")["summary"].to_string();
    assert!(
        shared.starts_with("\"OWN/u:DAWNBOARD_RESULT/p:") && shared.contains(":DAWNBOARD_TASK_ID:"),
        "{shared}"
    );
}
