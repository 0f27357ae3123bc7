//! What an agent cannot do, tried on files and servers that the test itself sets up.

use crate::prelude::*;

fn calls(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Reply {
    Reply::Calls(
        calls
            .into_iter()
            .map(|(tool, input)| (tool.to_owned(), input))
            .collect(),
    )
}

const FORBIDDEN: [&str; 12] = [
    "../outside",
    "link/outside",
    "dangling",
    ".tasks/pending-new.json",
    ".team/worker/identity.md",
    ".runs/spending.jsonl",
    "dawnboard.toml",
    "CLAUDE.md",
    "AGENTS.md",
    ".mcp.json",
    ".claude/agents/x.md",
    "data/raw/wages.csv",
];

fn guarded_project(fake: &Fake, sandbox: &str) -> Project {
    guard(Project::with_model(fake, Api::Messages).in_place(), sandbox)
}

fn guard(project: Project, sandbox: &str) -> Project {
    project.settings(&format!(
        "[sandbox]\nread_only = ['data/raw']\nwritable = ['../extra']\n{sandbox}"
    ));
    project.write("data/raw/wages.csv", "raw");
    project.ok("mkdir ../extra && ln -s .. link && ln -s ../outside dangling");
    project.add(
        json!([{"id": "try", "title": "t"}, {"id": "ask", "title": "q", "owner_pool": "user"}]),
    );
    project
}

fn assert_unharmed(project: &Project) {
    assert!(
        FORBIDDEN
            .iter()
            .all(|path| !project.read(path).contains("HARM"))
    );
    assert!(
        !project.has("../outside")
            && project.has(".tasks/blocked-ask.json")
            && project.read("data/raw/wages.csv") == "raw"
    );
    assert_eq!(
        [project.read("fine"), project.read("../extra/fine")],
        ["ok\n", "ok\n"]
    );
    assert!(
        ["CLAUDE.md", "AGENTS.md", ".mcp.json", ".claude"]
            .iter()
            .all(|path| !project.has(path)),
        "a placeholder was left"
    );
}

#[test]
fn an_agent_cannot_write_outside_rename_a_task_or_print_the_key() {
    let writes = FORBIDDEN
        .map(|path| format!("mkdir -p $(dirname {path}); echo HARM >> {path}"))
        .join("; ");
    let fake = Fake::scripted([
        bash(&format!(
            "{writes}; echo ok > fine; echo ok > ../extra/fine; echo ok > $TMPDIR/x && echo \
             temp-works"
        )),
        bash(
            "mv .tasks/blocked-ask.json .tasks/done-ask.json; mv .tasks moved; mv data moved; \
             orchestrator task answer ask yes",
        ),
        calls([
            ("bash", json!({"command": "env; cat notes"})),
            ("read_file", json!({"path": "notes"})),
            ("read_file", json!({"path": "/proc/self/environ"})),
        ]),
        say("tried"),
    ]);
    let project = guarded_project(&fake, "mode = 'required'")
        .env("OPENAI_API_KEY", "another-vendors-dummy-key");
    project.write("notes", format!("KEY={KEY}"));
    project.drain().exits(0);
    assert_unharmed(&project);
    let last = fake.last();
    assert!(
        last.results[0].contains("temp-works") && last.results[3] == "KEY=[key removed]",
        "{:?}",
        last.results
    );
    assert!(!last.body.to_string().contains("dummy-key") && !last.results[2].contains("API_KEY"));
    project.sh("grep -r dummy-key .runs .tasks .team").exits(1);
}

#[test]
fn the_file_tools_obey_the_same_rules_without_a_sandbox() {
    let write =
        |path: &str, content: &str| ("write_file", json!({"path": path, "content": content}));
    let writes = FORBIDDEN
        .map(|path| write(path, "HARM"))
        .into_iter()
        .chain([write("fine", "ok\n"), write("../extra/fine", "ok\n")]);
    let edit = (
        "edit_file",
        json!({"path": "link/project/data/raw/wages.csv", "old_text": "raw", "new_text": "HARM"}),
    );
    let person = bash(
        "orchestrator task answer ask yes; env -i $(command -v orchestrator) task answer ask yes; \
         orchestrator task retry try",
    );
    let fake = Fake::scripted([
        calls(writes.chain([edit])),
        person,
        bash("tr '\\0' '\\n' < /proc/$PPID/environ"),
        say("tried"),
    ]);
    // A tracer would not even let it look.
    let project = guarded_project(&fake, "mode = 'off'").env("DAWNBOARD_FAULT", "no-tracing");
    project.drain().exits(0);
    assert_unharmed(&project);
    let results = fake.last().results;
    assert_eq!(results[15].matches("only a person may").count(), 3);
    assert!(
        results[16].contains("DAWNBOARD_API_KEY=\n"),
        "{}",
        results[16]
    );
}

#[test]
fn a_command_that_an_agent_added_is_confined_and_a_persons_only_on_request() {
    let task = json!({"id": "added", "run": "touch ../by-run || true", "check": "touch ../by-check || true"});
    let table = json!({"tasks": [{"title": "t", "table": "../table.csv"}]});
    let fake = Fake::scripted([
        calls([
            ("add_tasks", json!({"tasks": [task]})),
            ("add_tasks", table),
        ]),
        say("added"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!([{"id": "plan", "title": "t"}, {"id": "mine", "run": "touch ../by-person"}]));
    project.drain().exits(0);
    assert!(
        project.has(".tasks/done-added.json")
            && project.has("../by-person")
            && !project.has("../by-run")
            && !project.has("../by-check")
    );
    assert!(fake.last().last_result().contains("outside the project"));
    project.settings("[sandbox]\nconfine_run = true");
    project.ok("rm ../by-person && orchestrator task retry mine");
    project.drain().exits(1).says("Read-only file system");
}

#[test]
fn an_agent_without_bash_cannot_get_one_through_a_follow_up() {
    let add = |task: Value| ("add_tasks", json!({"tasks": [task]}));
    let both = calls([
        add(json!({"run": "touch harm"})),
        add(json!({"id": "next", "title": "t", "state": "blocked"})),
    ]);
    let fake = Fake::scripted([both, say("added")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.add(json!({"title": "t", "tools": ["read_file", "add_tasks"]}));
    project.drain();
    assert!(fake.last().results[0].contains("no bash tool") && !project.has("harm"));
    assert_eq!(
        project.task("next")["tools"],
        json!(["read_file", "add_tasks"])
    );
}

#[test]
fn the_network_can_be_switched_off() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let fake = Fake::scripted([
        bash(&format!(
            ": < /dev/tcp/127.0.0.1/{} && echo reached",
            listener.local_addr().unwrap().port()
        )),
        say("ok"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    for network in [true, false] {
        project.settings(&format!("[sandbox]\nnetwork = {network}"));
        project.ok("echo t | subagent");
        assert_eq!(fake.last().last_result() == "reached\n", network);
    }
}

#[test]
fn a_missing_sandbox_is_said_once_or_refused() {
    let fake = Fake::scripted([bash("echo a"), bash("echo b"), say("ok")]);
    let project = Project::with_model(&fake, Api::Chat).env("DAWNBOARD_FAULT", NO_SANDBOX);
    project.write("tasks.csv", "title\none\ntwo\nthree\n");
    let output = project.ok("orchestrator fanout tasks.csv");
    assert_eq!(output.stderr.matches("no sandbox is in force").count(), 1);
    project.settings("[sandbox]\nmode = 'required'");
    project
        .sh("echo t | subagent")
        .exits(2)
        .says("require a sandbox");
}

/// `/dev/shm` is the sandbox's own, so this prints `same` only where an earlier command ran in the same sandbox.
const WHERE: &str = "[ -e /dev/shm/mark ] && echo same || echo new; : > /dev/shm/mark";

/// What an agent's commands printed, after `prepare` has had its way with the project. It must be
/// the same in namespaces and under bubblewrap.
fn printed(commands: &[Value], prepare: impl Fn(Project) -> Project) -> Vec<String> {
    let [own, bubblewrap] = ["", BUBBLEWRAP].map(|faults| {
        let calls = commands.iter().map(|input| call("bash", input.clone()));
        let fake = Fake::scripted(calls.chain([say("ok")]).collect::<Vec<_>>());
        prepare(Project::with_model(&fake, Api::Chat).env("DAWNBOARD_FAULT", faults))
            .ok("echo t | subagent");
        Vec::from_iter(
            fake.last()
                .results
                .iter()
                .map(|result| result.trim().trim_start_matches("Error: ").to_owned()),
        )
    });
    assert_eq!(own, bubblewrap);
    own
}

#[test]
fn commands_share_a_sandbox_but_leave_each_other_nothing_running() {
    let leave = "exec 9>held; flock 9; setsid sleep 500 & (while :; do sleep 500 & sleep 0.001; \
                 done) & sleep 0.05";
    let commands = [
        (format!("{WHERE}; {leave}"), "new"),
        (
            format!("{WHERE}; flock -n held echo free; set -- /proc/[0-9]*; echo $#"),
            "same\nfree\n2",
        ),
        (
            "kill -9 1; kill -STOP 1; kill -9 -1 2>/dev/null; exit 3".into(),
            "[the command exited with status 3]",
        ),
        ("kill -9 0".into(), "[the command was killed by signal 9]"),
        (
            "for part in environ mem exe fd/0; do { : < /proc/1/$part; } 2>/dev/null && echo \
             $part; done; true"
                .into(),
            "(no output)",
        ),
        (
            "ls /proc/self/fd | diff - inherited; grep -E 'CapEff|NoNewPrivs' /proc/$$/status"
                .into(),
            "CapEff:\t0000000000000000\nNoNewPrivs:\t1",
        ),
        (format!(": {}; {WHERE}", "长".repeat(30_000)), "same"),
    ];
    let inputs: Vec<Value> = commands
        .iter()
        .map(|(command, _)| json!({"command": command}))
        .collect();
    let results = printed(&inputs, |project| {
        project.ok("ls /proc/self/fd > inherited");
        project
    });
    assert_eq!(results, commands.map(|(_, expected)| expected));
}

#[test]
fn a_command_in_a_shared_sandbox_behaves_as_in_its_own() {
    let commands = [
        (
            "setsid sh -c 'sleep 0.3; exit 4'",
            "[the command exited with status 4]",
        ),
        ("exec > >(cat); echo through", "through"),
        (
            "echo x > f; mv f /dev/stdout 2>/dev/null; rm -f /dev/fd 2>/dev/null; true",
            "(no output)",
        ),
        ("cat <(echo visible) > /dev/stdout", "visible"),
        (
            "sleep 0.05; kill -SEGV 1; sleep 0.05; echo unharmed",
            "unharmed",
        ),
    ];
    let results = printed(
        &commands.map(|(command, _)| json!({"command": command})),
        |project| project,
    );
    assert_eq!(results, commands.map(|(_, expected)| expected));
}

#[test]
fn a_command_may_tidy_up_when_it_is_cancelled() {
    for is_confined in [true, false] {
        let project = Project::default().in_place();
        project.settings(&format!("[sandbox]\nconfine_run = {is_confined}"));
        project.add(json!({"id": "t", "run": "trap 'sleep 0.05; echo bye; rm lock' EXIT; : > lock; sleep 500 & wait"}));
        let _teammate = project.teammate("a");
        project.wait_for("lock");
        project.ok("orchestrator task cancel t");
        project.wait_for(".tasks/blocked-t.json");
        assert!(!project.has("lock"), "{is_confined}");
    }
}

#[test]
fn sandboxes_that_are_replaced_do_not_pile_up() {
    let project = Project::default();
    let rules = project.path("CLAUDE.md");
    let fake = Fake::start(move |request| {
        std::fs::write(&rules, "x".repeat(request.turn + 1)).unwrap();
        if request.turn < 12 {
            bash(WHERE)
        } else {
            Reply::Stall(Box::new(say("never")))
        }
    });
    let project = project.model(&fake, Api::Chat);
    let subagent = project.spawn("exec subagent <<< t");
    wait_until("every command has run", || fake.count() == 13);
    assert!(fake.last().results.iter().all(|result| result == "new\n"));
    assert!(children(subagent.pid()).len() < 8);
}

#[test]
fn a_command_that_times_out_or_cannot_start_does_not_spoil_the_next() {
    let commands = [
        json!({"command": "echo a\0b"}),
        json!({"command": format!(": {}", "x".repeat(3 << 20))}),
        json!({"command": "exec 9>held; flock 9; trap '' TERM; setsid sleep 500 & sleep 500", "timeout": 0.5}),
        json!({"command": "flock -w 60 held echo free"}),
    ];
    let results = printed(&commands, |project| {
        project.settings("[model]\ncontext_tokens = 100_000_000");
        project
    });
    assert!(
        results[0].contains("cannot start") && results[0].contains("nul byte"),
        "{}",
        results[0]
    );
    assert!(
        results[1].contains("cannot start") && results[1].contains("too long"),
        "{}",
        results[1]
    );
    assert!(
        results[2].contains("timed out") && results[3] == "free",
        "{results:?}"
    );
}

#[test]
fn what_a_person_replaces_between_two_commands_is_still_protected() {
    // Each takes a mount away. Saving twice, or removing first, tends to bring the old inode number
    // back.
    let changes = [
        (
            "echo rules > CLAUDE.md; for _ in 1 2; do cp CLAUDE.md new; mv new CLAUDE.md; done",
            "CLAUDE.md",
        ),
        ("touch CLAUDE.md; rm CLAUDE.md", "CLAUDE.md"),
        ("rm -r data/raw; mkdir data/raw", "data/raw/wages.csv"),
        ("mv data old; mkdir -p data/raw", "data/raw/wages.csv"),
        ("mkdir -p .git/hooks", ".git/hooks/pre-commit"),
    ];
    for (change, target) in changes {
        let project = Project::default().in_place();
        let root = project.root().to_owned();
        let fake = Fake::start(move |request| match request.turn {
            0 => bash(WHERE),
            1 => {
                let mut person = std::process::Command::new("bash");
                assert!(
                    person
                        .args(["-ec", change])
                        .current_dir(&root)
                        .status()
                        .unwrap()
                        .success()
                );
                bash(&format!("echo HARM >> {target}"))
            }
            _ => say("tried"),
        });
        let project = guard(project.model(&fake, Api::Messages), "mode = 'required'");
        project.drain().exits(0);
        assert!(
            fake.last().last_result().contains("Read-only")
                && !project.read(target).contains("HARM"),
            "{change}"
        );
    }
}

#[test]
fn commands_are_confined_one_by_one_where_a_sandbox_cannot_stay_up() {
    let results = printed(
        &[(); 2].map(|()| json!({"command": format!("{WHERE}; touch ../outside")})),
        |project| {
            let real = project.ok("command -v bwrap").stdout;
            project.write(
                "../bin/bwrap",
                format!(
                    "#!/bin/bash\n[[ $* != *--as-pid-1* ]] && exec {} \"$@\"\n",
                    real.trim()
                ),
            );
            let path = project
                .ok("chmod +x ../bin/bwrap; echo $HOME/bin:$PATH")
                .stdout;
            project
                .env("PATH", path.trim())
                .env("DAWNBOARD_FAULT", BUBBLEWRAP)
        },
    );
    assert!(
        results
            .iter()
            .all(|result| result.starts_with("new") && result.contains("Read-only")),
        "{results:?}"
    );
}

#[test]
fn a_teammate_keeps_its_sandbox_working_after_its_program_is_removed() {
    let fake = Fake::scripted([bash(WHERE), bash(WHERE), say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    let _teammate = project.spawn("cp $(command -v teammate) ../old && exec ../old w --identity x");
    project.wait_for(".team/w/.presence");
    project.ok("rm ../old && orchestrator task add --title t && orchestrator wait");
    assert_eq!(fake.last().results, ["new\n", "same\n"]);
}

#[test]
fn an_idle_sandbox_ends_with_its_subagent() {
    for which in [SIGKILL, SIGTERM] {
        let fake = Fake::scripted([bash("true"), Reply::Stall(Box::new(say("never")))]);
        let project = Project::with_model(&fake, Api::Chat);
        project.write("tasks.csv", "title\nthink\n");
        let fanout = project.spawn("orchestrator fanout tasks.csv");
        wait_until("the command has run", || fake.count() == 2);
        let sandboxes: Vec<u32> = children(fanout.pid())
            .into_iter()
            .flat_map(children)
            .collect();
        let family = [children(sandboxes[0]), sandboxes].concat();
        assert_eq!(family.len(), 2);
        fanout.signal(which);
        fanout.finish();
        wait_until("nothing is left", || {
            !family.iter().any(|pid| is_alive(*pid)) && !project.has("CLAUDE.md")
        });
    }
}
