//! One agent's loop: tools, limits and long work.

use crate::prelude::*;

#[test]
fn the_tools_work_on_every_api_and_stdout_holds_only_the_summary() {
    for api in Api::ALL {
        let fake = Fake::scripted([
            Reply::Calls(vec![
                (
                    "write_file".into(),
                    json!({"path": "新/a.txt", "content": "one\ntwo\nthree\n"}),
                ),
                (
                    "edit_file".into(),
                    json!({"path": "新/a.txt", "old_text": "two", "new_text": "二"}),
                ),
                (
                    "read_file".into(),
                    json!({"path": "新/a.txt", "offset": 2, "limit": 1}),
                ),
                (
                    "bash".into(),
                    json!({"command": "wc -l < 新/a.txt; exit 3", "timeout": null}),
                ),
                ("bash".into(), json!("{not json")),
            ]),
            call("finish", json!({"summary": "三行"})),
        ]);
        let project = Project::with_model(&fake, api);
        assert_eq!(project.ok("echo '数 {{行}}' | subagent").stdout, "三行\n");
        let last = fake.last();
        assert_eq!(
            (last.said.clone(), last.tools.join(" ")),
            (
                vec!["数 {{行}}".to_owned()],
                "bash read_file write_file edit_file finish".to_owned()
            )
        );
        assert!(
            last.results[2].starts_with("二\n")
                && last.results[3].ends_with("3\n[the command exited with status 3]"),
            "{:?}",
            last.results
        );
        assert!(last.results[4].contains("not a JSON object"));
        project.ok("grep -q 三行 .runs/subagents/*/transcript.jsonl");
    }
}

#[test]
fn a_call_outside_the_subset_is_refused() {
    let fake = Fake::scripted([bash("touch ran"), say("read it")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok("echo task | subagent --tools read_file");
    assert_eq!(fake.last().tools, ["read_file", "finish"]);
    assert!(fake.last().last_result().contains("Refused") && !project.has("ran"));
}

#[test]
fn a_limit_is_never_success_and_still_yields_a_partial_summary() {
    for (limit, calls) in [
        (json!({"token_limit": 250}), 3),
        (json!({"max_turns": 2}), 2),
    ] {
        let fake = Fake::scripted([bash("echo WORKING$((1+1))")]);
        let mut task = limit;
        task["title"] = "endless".into();
        let line = Project::with_model(&fake, Api::Messages).subagent(task);
        assert_eq!(
            (text(&line["status"]), fake.count(), &line["protocol"]),
            ("limit", calls, &json!(1))
        );
        assert!(
            text(&line["summary"]).starts_with("[partial]")
                && !text(&line["summary"]).contains("WORKING2"),
            "{line}"
        );
        assert_eq!(line["usage"]["output_tokens"], calls as u64 * OUTPUT_TOKENS);
    }
}

#[test]
fn nothing_prompts() {
    let fake = Fake::scripted([
        bash("read answer; echo \"stdin gave $?\"; read answer < /dev/tty"),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[sandbox]\nmode = 'off'");
    assert_eq!(
        Terminal::open(&project, "echo t | subagent").exit_code(),
        Some(0)
    );
    assert!(
        fake.last().last_result().contains("stdin gave 1"),
        "{:?}",
        fake.last().results
    );
}

#[test]
fn a_command_past_its_deadline_is_killed_with_all_that_it_started() {
    let results = with_enough_time(|seconds| {
        let command = "exec 9>held; flock 9; setsid sleep 500 & echo begun; sleep 500";
        let hang = call("bash", json!({"command": command, "timeout": seconds}));
        let fake = Fake::scripted([hang, bash("flock -n held echo free"), say("done")]);
        let project = Project::with_model(&fake, Api::Chat);
        project.settings("[sandbox]\nmode = 'off'");
        project.ok("echo t | subagent");
        Some(fake.last().results).filter(|results| results[0].contains("begun"))
    });
    assert!(
        results[0].starts_with("Error: begun\n[the command timed out after"),
        "{results:?}"
    );
    assert_eq!(results[1], "free\n");
}

#[test]
fn an_agent_past_its_deadline_times_out() {
    let fake = Fake::scripted([bash("sleep 500")]);
    let line = Project::with_model(&fake, Api::Chat).subagent(json!({"title": "t", "timeout": 1}));
    assert_eq!(
        [&line["status"], &line["reason"]],
        ["timeout", "timed out after 1s"]
    );
}

#[test]
fn waiting_costs_no_model_call() {
    let fake = Fake::scripted([bash("sleep 2; echo slept"), say("done")]);
    let project = Project::with_model(&fake, Api::Messages);
    let _idle = project.spawn("teammate idle --identity x --poll 20ms");
    project.ok("echo task | subagent");
    assert_eq!((fake.count(), fake.last().last_result()), (2, "slept\n"));
}

#[test]
fn a_flood_of_output_takes_bounded_memory_and_disk() {
    let fake = Fake::scripted([
        bash("echo first; yes 很长的输出 | head -c 1000000000; echo; echo last"),
        bash(HOLD),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Messages);
    let subagent = project.spawn("exec subagent <<< task");
    project.wait_for("started-task");
    let peak = project
        .ok(&format!(
            "awk '/VmHWM/ {{ print $2 }}' /proc/{}/status",
            subagent.pid()
        ))
        .stdout;
    assert!(peak.trim().parse::<u32>().unwrap() < 100_000, "{peak} kB");
    project.write("go", "");
    subagent.finish().exits(0);
    let shown = &fake.last().results[0];
    assert!(
        shown.len() < 31_000
            && shown.starts_with("first\n")
            && shown.ends_with("last\n")
            && !shown.contains('\u{fffd}')
    );
    let log = shown
        .split(" in ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    assert!((16 << 20..18 << 20).contains(&project.path(log).metadata().unwrap().len()));
}

#[test]
fn an_agent_that_repeats_a_failing_call_is_stopped() {
    let fake = Fake::scripted([bash("false")]);
    let line = Project::with_model(&fake, Api::Responses).subagent(json!({"title": "t"}));
    assert!(
        text(&line["reason"]).contains("repeated one failing call") && fake.count() == 5,
        "{line}"
    );
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_overwritten() {
    let write = || call("write_file", json!({"path": "notes", "content": "stale"}));
    let read = || call("read_file", json!({"path": "notes"}));
    let fake = Fake::scripted([
        read(),
        bash("echo hours of work >> notes"),
        write(),
        read(),
        write(),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("notes", "start\n");
    project.ok("echo task | subagent");
    let results = fake.last().results;
    assert!(
        results[2].contains("has changed since you read it")
            && results[3] == "start\nhours of work\n",
        "{results:?}"
    );
    assert_eq!(project.read("notes"), "stale");
}

#[test]
fn chinese_names_and_text_break_nothing() {
    let fake = Fake::scripted([
        bash("printf '汉%.0s' $(seq 20001); printf '回归\\xff结果显著\\n' >stray"),
        bash("cat stray"),
        say(&"结".repeat(20_000)),
    ]);
    let project = Project::with_model(&fake, Api::Messages);
    project.add(json!({"id": "表一", "title": "标".repeat(3000)}));
    project.ok(
        "teammate 回归员 --identity 身份 --drain && orchestrator task show 表一 && orchestrator \
         report",
    );
    let results = fake.last().results;
    assert!(
        !results[0].contains('\u{fffd}')
            && results[0].contains("bytes cut")
            && results[1] == "回归\u{fffd}结果显著\n"
    );
}

#[test]
fn a_full_context_is_compacted_keeping_the_task_identity_and_rules() {
    for api in Api::ALL {
        let fake = Fake::start(|request| {
            match (
                request.mentions("MY NOTES"),
                request.mentions("nearly full"),
            ) {
                (true, _) => done("finished after compacting"),
                (_, true) => say("MY NOTES"),
                _ => bash("seq 1000"),
            }
        });
        let project = Project::with_model(&fake, api);
        project.settings("[model]\ncontext_tokens = 600");
        project.write("AGENTS.md", "The rules.");
        project.add(json!({"id": "long", "title": "The task, word for word."}));
        project.drain().exits(0);
        let (first, last) = (&fake.requests()[0], fake.last());
        assert_eq!(
            (last.turn, &last.system, &last.said[0]),
            (0, &first.system, &first.said[0])
        );
        assert_eq!(project.task("long")["summary"], "finished after compacting");
    }
}

#[test]
fn an_overflow_error_compacts_and_a_task_that_never_fits_stops() {
    let overflow = || {
        error(
            400,
            "invalid_request_error",
            "prompt is too long: 9 tokens > 8 maximum",
        )
    };
    let fake = Fake::in_sequence([
        bash("echo found-$((6*7))"),
        overflow(),
        say("done"),
        overflow(),
    ]);
    let project = Project::with_model(&fake, Api::Messages);
    assert_eq!(
        project.subagent(json!({"title": "the task"}))["status"],
        "done"
    );
    assert!(
        fake.last().turn == 0
            && fake.last().said[0] == "the task"
            && fake.last().mentions("found-42")
    );
    assert!(text(&project.subagent(json!({"title": "huge"}))["reason"]).contains("does not fit"));
}

#[test]
fn each_attempt_has_its_own_temporary_folder_and_tag() {
    const LOOK: &str = r#"ls "$TMPDIR" >> found; touch "$TMPDIR/fit.log"; echo "$TMPDIR" >> folders; echo "$DAWNBOARD_TAG" >> tags"#;
    let fake = Fake::scripted([bash(LOOK), say("done")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!([{"title": "one"}, {"title": "two"}, {"id": "a", "run": LOOK}, {"id": "b", "run": LOOK}]));
    let _teammate = project.teammate("w");
    project.ok("orchestrator wait");
    assert_eq!(project.read("found"), "");
    assert_eq!(project.ok("sort -u tags | wc -l").stdout.trim(), "4");
    let folders = project.read("folders");
    assert_eq!(
        Vec::from_iter(
            folders
                .lines()
                .map(|folder| std::path::Path::new(folder).exists())
        ),
        [false; 4]
    );
}

#[test]
fn a_call_written_as_text_or_mere_thinking_is_not_done() {
    for (reply, reason) in [
        (
            r#"{"name": "bash", "arguments": {"command": "touch ran"}}"#,
            "tool calls as text",
        ),
        (
            "<think>Run it.</think>\n<tool_call><function=bash>touch ran",
            "tool calls as text",
        ),
        ("```bash\ntouch ran\n```", "tool calls as text"),
        (
            "<think>\nFirst I should run the script.\n</think>",
            "only thinking",
        ),
    ] {
        let fake = Fake::scripted([say(reply)]);
        let project = Project::with_model(&fake, Api::Chat);
        let line = project.subagent(json!({"title": "t"}));
        assert_eq!(line["status"], "limit");
        assert!(text(&line["reason"]).contains(reason), "{line}");
        assert!(!project.has("ran"), "text was run as a command");
    }
}

#[test]
fn a_promise_after_a_call_written_as_text_is_not_done() {
    let as_text = r#"[{"arguments": {"command": "touch ran"}, "name": "bash"}]"#;
    let fake = Fake::scripted([
        say(as_text),
        say("Sorry. I will now run it with the bash tool."),
    ]);
    let line = Project::with_model(&fake, Api::Chat).subagent(json!({"title": "t"}));
    assert_eq!(line["status"], "limit");
    assert!(
        text(&line["reason"]).contains("tool calls as text"),
        "{line}"
    );
}

#[test]
fn a_model_that_is_told_of_its_slip_can_mend_it() {
    for api in Api::ALL {
        let fake = Fake::scripted([
            say("[bash(command='echo 3')]"),
            bash("echo 3"),
            say("<think>So.</think>It is 3."),
        ]);
        assert_eq!(
            Project::with_model(&fake, api).subagent(json!({"title": "t"}))["summary"],
            "It is 3."
        );
        assert!(
            fake.last().mentions("nothing was run"),
            "{:?}",
            fake.last().said
        );
    }
}

#[test]
fn editing_a_script_and_running_it_again_is_no_loop() {
    let fake = Fake::start(|request| {
        let write = json!({"path": "fit.sh", "content": format!("# try {}\nexit 1", request.turn)});
        let calls = vec![
            ("write_file".into(), write),
            ("bash".into(), json!({"command": "bash fit.sh"})),
        ];
        if request.turn < 7 {
            Reply::Calls(calls)
        } else {
            say("done")
        }
    });
    assert_eq!(
        Project::with_model(&fake, Api::Chat).subagent(json!({"title": "t"}))["status"],
        "done"
    );
}

#[test]
fn quoted_numbers_in_arguments_are_read() {
    let fake = Fake::scripted([
        call(
            "read_file",
            json!({"path": "a", "offset": "2", "limit": "1"}),
        ),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("a", "first\nsecond\nthird\n");
    project.ok("echo t | subagent");
    assert_eq!(fake.last().last_result().lines().next(), Some("second"));
}
