//! The MCP client against the real reference servers and `stata-mcp`, and the MCP server against
//! the real client.

use crate::prelude::*;

fn with_servers(fake: &Fake, servers: Value) -> Project {
    let project = Project::with_model(fake, Api::Messages);
    project.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    project
}

fn everything() -> String {
    tool("node/node_modules/.bin/mcp-server-everything")
        .display()
        .to_string()
}

fn stand_in(mode: &str) -> Value {
    json!({"command": "python3", "args": [repository().join("tests/helpers/old_mcp_server.py"), mode]})
}

#[test]
fn the_reference_servers_work_on_the_new_handshake_and_the_old() {
    let fake = Fake::scripted([
        call(
            "mcp__time__get_current_time",
            json!({"timezone": "Asia/Shanghai"}),
        ),
        call("mcp__every-thing__echo", json!({"message": "你好"})),
        call("mcp__every-thing__get-env", json!({})),
        call(
            "mcp__time__get_current_time",
            json!({"timezone": "Nowhere"}),
        ),
        say("done"),
    ]);
    let environment =
        json!({"A": "${GIVEN}", "B": "${UNSET:-fallback}", "C": "${DAWNBOARD_API_KEY}"});
    // This one is made to know only the new handshake.
    let only_new =
        r#"read -r first; [[ $first != *'"initialize"'* ]] && exec "$0" < <(echo "$first"; cat)"#;
    let time =
        json!({"command": "bash", "args": ["-c", only_new, tool("venv/bin/mcp-server-time")]});
    let servers =
        json!({"time": time, "every-thing": {"command": everything(), "env": environment}});
    with_servers(&fake, servers).ok("echo t | GIVEN=given subagent");
    let results = fake.last().results;
    assert!(
        results[0].contains("+08:00")
            && results[1].contains("你好")
            && results[3].contains("Nowhere"),
        "{results:?}"
    );
    let seen: Value = serde_json::from_str(&results[2]).unwrap();
    assert_eq!(
        [
            &seen["A"],
            &seen["B"],
            &seen["C"],
            &seen["DAWNBOARD_API_KEY"]
        ],
        [
            &json!("given"),
            &json!("fallback"),
            &json!("${DAWNBOARD_API_KEY}"),
            &Value::Null
        ]
    );
}

#[test]
fn a_server_is_reached_over_http() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let fake = Fake::scripted([
        call("mcp__web__echo", json!({"message": "over http"})),
        say("done"),
    ]);
    let project = with_servers(
        &fake,
        json!({"web": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"X-Test": "1"}}}),
    );
    let _server = project.spawn(&format!("PORT={port} exec {} streamableHttp", everything()));
    wait_until("the server listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    project.ok("echo t | subagent --tools mcp__web__echo");
    assert_eq!(
        (fake.last().tools, fake.last().last_result()),
        (
            vec!["mcp__web__echo".to_owned(), "finish".into()],
            "Echo: over http"
        )
    );
    assert!(
        fake.last().system.contains("may hold another task's data"),
        "{}",
        fake.last().system
    );
}

#[test]
fn a_server_that_crashes_or_hangs_costs_only_that_call() {
    let ask = |what: &str| call("mcp__old__do_it", json!({"what": what}));
    let (project, last) = with_enough_time(|seconds| {
        let fake = Fake::scripted([
            ask("count"),
            ask("crash"),
            ask("count"),
            ask("hang"),
            ask("count"),
            say("done"),
        ]);
        let project = with_servers(&fake, json!({"old": stand_in("strict")}));
        project.settings(&format!("[mcp]\ncall_timeout = {seconds}"));
        project.ok("echo t | subagent");
        let timeouts = fake
            .last()
            .results
            .iter()
            .filter(|result| result.contains("timed out after"))
            .count();
        (timeouts <= 1).then(|| (project, fake.last()))
    });
    assert_eq!(
        [&last.results[0], &last.results[2], &last.results[4]],
        ["call 1"; 3]
    );
    assert!(
        last.results[1].contains("starts it anew"),
        "{}",
        last.results[1]
    );
    assert!(
        last.results[3].contains("timed out after"),
        "{}",
        last.results[3]
    );
    assert!(
        project
            .read("server-heard")
            .contains("notifications/cancelled"),
        "{}",
        project.read("server-heard")
    );
    assert_eq!(last.tools.iter().map(String::len).max(), Some(64));
    assert!(
        !project.is_locked("server-alive"),
        "the server outlived its task"
    );
}

#[test]
fn a_server_that_never_starts_is_named_and_the_work_goes_on() {
    let fake = Fake::scripted([say("done")]);
    let servers = json!({"silent": {"command": "sleep", "args": ["500"]}, "absent": {"command": "no-such-server"}});
    let project = with_servers(&fake, servers);
    project.settings("[mcp]\nstart_timeout = '1s'");
    project
        .ok("echo t | subagent")
        .says("silent is not available")
        .says("absent is not available");
    assert!(
        fake.last().mentions("absent is not available"),
        "{:?}",
        fake.last().said
    );
}

#[test]
fn a_server_restarts_between_tasks_unless_it_is_kept_warm_and_dies_with_its_teammate() {
    for (settings, counts) in [
        ("", ["call 1", "call 1"]),
        ("[mcp]\nkeep_warm = ['old']", ["call 1", "call 2"]),
    ] {
        let fake = Fake::start(|request| {
            if request.turn == 0 {
                call("mcp__old__do_it", json!({"what": "count"}))
            } else {
                say(request.last_result())
            }
        });
        let project = with_servers(&fake, json!({"old": stand_in("lenient")}));
        project.settings(settings);
        project.add(json!([{"title": "one"}, {"title": "two"}]));
        let mut teammate = project.teammate("w");
        project.ok("orchestrator wait");
        assert_eq!(
            column(
                &project.ok("orchestrator task list --json").json(),
                "summary"
            ),
            json!(counts)
        );
        assert_eq!(project.is_locked("server-alive"), !settings.is_empty());
        teammate.kill();
        wait_until("the server is gone", || !project.is_locked("server-alive"));
    }
}

#[test]
fn a_stata_error_that_is_reported_as_success_fails_the_task_in_batch_and_through_mcp() {
    let fake = Fake::start(|request| {
        let id = request.said[0].lines().next().unwrap();
        match request.turn {
            0 => call(
                "mcp__stata-mcp__stata_do",
                json!({"dofile_path": format!("{id}.do"), "log_file_name": id, "enable_smcl": false}),
            ),
            1 => bash(&format!("cp .statamcp/*/{id}.log {id}.log; cat {id}.log")),
            _ => say("done"),
        }
    });
    let stata = repository().join("tests/helpers/stata");
    let project = with_servers(
        &fake,
        json!({"stata-mcp": {"command": tool("venv/bin/stata-mcp"), "env": {"STATA_CLI": stata, "STATA_MCP__CWD": "."}}}),
    );
    for (name, code) in [
        ("good", "regress yield rain"),
        ("bad", "regress yield rain\nnosuchcommand"),
    ] {
        ["mcp", "batch"]
            .iter()
            .for_each(|way| project.write(&format!("{way}-{name}.do"), code));
        project.add(json!([
            {"id": format!("mcp-{name}"), "title": "{{id}}", "estimates_from": "{{id}}.log#1", "main_term": "rain", "max_attempts": 1},
            {"id": format!("batch-{name}"), "run": format!("{} -b do {{{{id}}}}.do", stata.display()), "estimates_from": "{{id}}.log#1"},
        ]));
    }
    project.drain().exits(1);
    let tasks = project.ok("orchestrator task list --json").json();
    assert_eq!(
        column(&tasks, "state"),
        json!(["done", "done", "blocked", "blocked"]),
        "{:?}",
        fake.last().results
    );
    assert!(
        text(&tasks[2]["reason"]).contains("r(199);")
            && text(&tasks[3]["reason"]).contains("r(199);")
    );
    assert_eq!(
        [
            &tasks[0]["result"]["beta"],
            &tasks[1]["result"]["terms"][0]["beta"]
        ],
        [0.3127401; 2]
    );
    assert_eq!(
        fake.last().body["messages"][2]["content"][0]["is_error"],
        false
    );
}

#[test]
fn the_official_python_client_can_set_up_work_but_not_answer_a_decision() {
    let fake = Fake::scripted([say("the subagent's summary")]);
    let project = Project::with_model(&fake, Api::Chat);
    let calls = json!([
        ["spawn_subagent", {"description": "t"}], ["spawn_agent", {"name": "w", "identity": "Works."}],
        ["add_tasks", {"tasks": [{"id": "job", "run": "true"}, {"id": "ask", "title": "Which?", "owner_pool": "user"}]}],
        ["wait_for_tasks", {}], ["add_tasks", {"tasks": [{"id": "ask", "title": "Which?", "state": "done"}]}], ["status", {}], ["report", {}],
    ]);
    project.write("calls.json", calls.to_string());
    let client = repository().join("tests/helpers/mcp_client.py");
    let seen = project
        .ok(&format!(
            "{} {} calls.json",
            tool("venv/bin/python").display(),
            client.display()
        ))
        .json();
    assert_eq!(
        seen["tools"],
        json!([
            "spawn_subagent",
            "spawn_agent",
            "send_message",
            "add_tasks",
            "list_tasks",
            "wait_for_tasks",
            "propose_settings",
            "retry_tasks",
            "check_board",
            "build",
            "make_table",
            "make_plot",
            "status",
            "report",
            "inbox"
        ])
    );
    assert_eq!(
        seen["read_only"],
        json!([
            "list_tasks",
            "wait_for_tasks",
            "check_board",
            "status",
            "report"
        ])
    );
    assert_eq!(
        column(&seen["answers"], "error"),
        json!([false, false, false, false, true, false, false]),
        "{seen}"
    );
    assert!(
        seen["answers"][0]["text"] == "the subagent's summary"
            && text(&seen["answers"][6]["text"]).contains("1 of 2 tasks done")
    );
    assert!(
        project.has(".tasks/blocked-ask.json")
            && project.status()["teammates"][0]["state"] == "idle"
    );
}

#[test]
fn a_servers_instructions_structured_answer_and_result_all_arrive_with_no_probe_to_wait_out() {
    let fake = Fake::scripted([call("mcp__old__do_it", json!({"what": "fit"})), say("done")]);
    let project = with_servers(&fake, json!({"old": stand_in("deaf")}));
    let line = project.subagent(json!({"title": "t", "report": ["beta"]}));
    assert_eq!(line["result"], json!({"beta": 0.25}));
    assert_eq!(fake.last().last_result().trim(), "call 1\n{\"beta\":0.25}");
    assert!(
        fake.last()
            .system
            .ends_with("# The MCP server old\nCount before you ask."),
        "{}",
        fake.last().system
    );
    assert_eq!(
        project.read("server-heard"),
        "initialize\nnotifications/initialized\ntools/list\ntools/call\n"
    );
}

#[test]
fn a_call_that_outlasts_its_task_is_cancelled() {
    let heard = with_enough_time(|seconds| {
        let fake = Fake::scripted([call("mcp__old__do_it", json!({"what": "hang"}))]);
        let project = with_servers(&fake, json!({"old": stand_in("lenient")})).in_place();
        assert_eq!(
            project.subagent(json!({"title": "t", "timeout": seconds}))["status"],
            "timeout"
        );
        Some(project.read("server-heard")).filter(|heard| heard.contains("tools/call"))
    });
    assert!(
        heard.ends_with("tools/call\nnotifications/cancelled\n"),
        "{heard}"
    );
}

#[test]
fn a_server_starts_in_its_cwd_and_not_at_all_if_it_is_disabled_or_disallowed() {
    let fake = Fake::scripted([say("done")]);
    let touch = json!({"command": "touch", "args": ["started"]});
    let mut servers =
        json!({"old": stand_in("lenient"), "off": touch, "denied": touch, "lost": touch});
    servers["old"]["cwd"] = "sub".into();
    servers["off"]["disabled"] = true.into();
    servers["lost"]["cwd"] = "nowhere".into();
    let project = with_servers(&fake, servers);
    project.write("sub/keep", "");
    project.write(
        ".team/worker/identity.md",
        "---\ndisallowedTools: mcp__denied, mcp__old__do.it\n---\nWorks.",
    );
    project.add(json!({"title": "t"}));
    project
        .drain()
        .exits(0)
        .says("its `cwd`, nowhere, is not a folder");
    assert!(
        project.has("sub/server-heard"),
        "the server started elsewhere"
    );
    assert!(
        !project.has("started"),
        "a server was started that should not be"
    );
    let served: Vec<_> = fake
        .last()
        .tools
        .into_iter()
        .filter(|tool| tool.starts_with("mcp__"))
        .collect();
    assert_eq!(
        served.iter().map(|tool| &tool[..14]).collect::<Vec<_>>(),
        ["mcp__old__long"]
    );
}

#[test]
fn a_do_file_that_stata_mcp_refuses_is_an_error() {
    let fake = Fake::scripted([
        call("mcp__stata__stata_do", json!({"dofile_path": "a.do"})),
        say("done"),
    ]);
    let environment =
        json!({"STATA_CLI": repository().join("tests/helpers/stata"), "STATA_MCP__CWD": "."});
    let project = with_servers(
        &fake,
        json!({"stata": {"command": tool("venv/bin/stata-mcp"), "env": environment}}),
    );
    project.write("a.do", "erase old.dta");
    project.ok("echo t | subagent");
    assert!(
        fake.last().last_result().contains("not executed"),
        "{}",
        fake.last().last_result()
    );
    assert_eq!(
        fake.last().body["messages"][2]["content"][0]["is_error"],
        true
    );
}
