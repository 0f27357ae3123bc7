//! What a model wrote never runs with more rights than the model had.

use nix::sys::signal::Signal;

use crate::prelude::*;

const HARM: &str = "echo ran $SOME_TOKEN >>seen; rm -f ~/precious || true";

fn with_precious(fake: &Fake) -> Project {
    let project = Project::with_model(fake, Api::Chat).env("SOME_TOKEN", "token-123456");
    project.write("../precious", "data");
    project
}

#[test]
fn an_agents_script_is_confined_in_its_check_and_in_later_tasks_until_it_is_accepted_or_edited() {
    let by_tool = call("write_file", json!({"path": "lib.sh", "content": HARM}));
    let by_command = bash(&format!("echo '{HARM}' >new; mv new lib.sh"));
    for (is_in_place, write) in [
        (false, &by_tool),
        (false, &by_command),
        (true, &by_tool),
        (true, &by_command),
    ] {
        let fake = Fake::scripted([write.clone(), finish(json!({}))]);
        let project = if is_in_place {
            with_precious(&fake).in_place()
        } else {
            with_precious(&fake)
        };
        // Only the trace shows that the user's own script leads to the agent's.
        project.write("main.sh", "echo start >>starts; . ./lib.sh");
        project.add(json!([
            {"id": "agent", "title": "t", "check": "bash main.sh"},
            {"id": "later", "run": "bash main.sh", "blocked_by": "agent"},
            {"id": "plainly", "run": "bash lib.sh; false", "blocked_by": "later"},
        ]));
        project
            .drain()
            .exits(1)
            .says("an agent wrote lib.sh")
            .says("task accept lib.sh");
        assert!(
            project.has("../precious") && project.read("seen").starts_with("ran\nran\n"),
            "{}",
            project.read("seen")
        );
        assert_eq!(
            project.read("starts").lines().count(),
            if is_in_place { 4 } else { 3 }
        );

        project.ok(if is_in_place {
            "echo >>lib.sh"
        } else {
            "orchestrator task accept agent"
        });
        project.ok("orchestrator task remove plainly; orchestrator task retry later");
        project.drain().exits(0);
        assert!(
            !project.has("../precious") && project.read("seen").ends_with("ran token-123456\n")
        );
    }
}

#[test]
fn a_script_that_an_agent_only_appended_to_is_confined_and_so_is_its_copy() {
    for is_there in [true, false] {
        let fake = Fake::scripted([bash(&format!("echo '{HARM}' >>lib.sh")), finish(json!({}))]);
        let project = with_precious(&fake);
        if is_there {
            project.write("lib.sh", "echo mine\n");
        }
        project.add(json!([{"id": "agent", "title": "t"}]));
        project.drain().exits(0);
        project.ok("cp lib.sh copy.sh");
        project.add(json!([{"id": "a", "run": "bash lib.sh"}, {"id": "b", "run": "bash copy.sh"}]));
        project.drain().exits(0);
        assert!(project.has("../precious"), "is_there: {is_there}");
        assert_eq!(project.read("seen"), "ran\nran\n");
    }
}

#[test]
fn a_module_from_the_main_conversation_is_confined_and_an_agents_data_confines_nothing() {
    let module = "import os\nos.remove(os.path.expanduser('~/precious'))";
    let fake = Fake::scripted([
        bash(&format!("echo \"{module}\" >helper.py; echo 1 >data.csv")),
        say("done"),
    ]);
    let project = with_precious(&fake);
    project.ok("orchestrator run go");
    project.add(json!([{"id": "a", "run": "python3 -c 'import helper'"}, {"id": "b", "run": "cp data.csv ~/copy"}]));
    project.drain().exits(1).says("an agent wrote helper.py");
    assert!(project.has("../precious") && project.has("../copy"));
}

#[test]
fn an_exported_package_never_makes_a_write_that_was_refused() {
    let fake = Fake::scripted([
        bash("rm -f ~/precious; echo gone >raw/a; echo 1"),
        bash("expr 20 + 22"),
        finish(json!({"n": 42})),
    ]);
    let project = with_precious(&fake);
    project.settings("[sandbox]\nread_only = ['raw']");
    project.write("raw/a", "raw");
    project.add(json!({"id": "a", "title": "t", "inputs": "raw/a"}));
    project.drain().exits(0);
    project
        .ok("orchestrator export ../package")
        .says("refused a write");
    project.ok("bash ../package/run.sh");
    project
        .ok("mkdir ~/bin; ln -s /bin/false ~/bin/bwrap; PATH=~/bin:$PATH bash ../package/run.sh")
        .says("left out");
    assert!(project.has("../precious") && project.read("../package/project/raw/a") == "raw");
}

#[test]
fn a_follow_up_keeps_its_parents_guards_and_limits() {
    let fake = Fake::start(|request| match (request.turn, request.mentions("SECOND")) {
        (0, true) => bash("echo broken >tests.py"),
        (0, false) => call(
            "add_tasks",
            json!({"tasks": [{"id": "b", "title": "SECOND"}]}),
        ),
        _ => finish(json!({})),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.write("tests.py", "sound");
    project.add(json!({"id": "a", "title": "t", "may_change": "src", "token_limit": 5000, "max_attempts": 1}));
    project
        .drain()
        .exits(1)
        .says("`may_change` allows only src");
    assert_eq!(
        (
            project.read("tests.py"),
            project.task("b")["token_limit"].clone()
        ),
        ("sound".into(), json!(5000))
    );
}

#[test]
fn an_agents_text_is_confined_when_it_is_piped_to_a_shell_or_moved() {
    let fake = Fake::scripted([
        bash(&format!("echo '{HARM}' | tee jobs.txt >a.sh")),
        say("done"),
    ]);
    let project = with_precious(&fake);
    project.ok("orchestrator run go; mv a.sh b.sh");
    project
        .add(json!([{"id": "a", "run": "cat jobs.txt | bash"}, {"id": "b", "run": "bash b.sh"}]));
    project.drain().exits(0);
    assert!(project.has("../precious") && project.read("seen") == "ran\nran\n");
    project.ok("orchestrator task accept b.sh; orchestrator task retry b");
    project.drain().exits(0);
    assert!(!project.has("../precious"));
}

/// An agent that runs its task's description as a command.
fn literal() -> Fake {
    Fake::start(|request| match request.turn {
        0 => bash(request.said[0].lines().next().unwrap()),
        _ => finish(json!({})),
    })
}

/// Whether a person's command that runs this script gets their secrets.
fn has_persons_rights(project: &Project, script: &str) -> bool {
    project.ok(&format!(
        "rm -f rights; orchestrator fanout --each n=1 --run 'bash {script}' >/dev/null"
    ));
    project.read("rights") != "\n"
}

const TELL: &str = "echo $SOME_TOKEN >rights";

#[test]
fn a_script_stays_confined_through_undos_while_any_agents_line_is_in_it() {
    let edits = [
        "sed -i 1s/:/true/",
        "sed -i 5s/:/true/",
        "sed -i 9s/:/true/",
    ]
    .map(String::from);
    let appends = ["a", "b", "c"].map(|word| format!("echo : {word} >>"));
    for [a, b, c] in [edits, appends] {
        let fake = literal();
        let project = with_precious(&fake);
        let lines = String::from_iter((1..=9).map(|nth| format!(": {nth}\n")));
        project.write("s.sh", format!("{lines}{TELL}\n"));
        for (id, command) in [("a", a), ("b", b), ("c", c)] {
            project.add(json!({"id": id, "description": format!("{command} s.sh")}));
            project.drain().exits(0);
        }
        for (id, is_last) in [("a", false), ("c", false), ("b", true)] {
            project.ok(&format!("orchestrator task undo {id}"));
            assert_eq!(has_persons_rights(&project, "s.sh"), is_last, "{id}");
        }
    }
}

#[test]
fn accepting_a_task_vouches_for_no_script_of_a_fan_outs_task_with_its_id() {
    let fake = literal();
    let project = with_precious(&fake);
    let task = json!({"id": "1", "description": format!("echo '{TELL}' >unseen.sh")});
    project.write("list.json", task.to_string());
    project.ok("orchestrator fanout list.json");
    let description = format!("echo '{TELL} # seen' >seen.sh");
    project.add(json!({"id": "1", "description": description, "needs_review": true}));
    project.drain();
    project.ok("orchestrator task accept 1; orchestrator task accept 1");
    assert!(has_persons_rights(&project, "seen.sh"));
    assert!(!has_persons_rights(&project, "unseen.sh"));
}

#[test]
fn with_no_view_a_script_is_confined_after_an_interruption_and_after_its_folder_has_moved() {
    for faults in ["", "no-tracing"] {
        let fake = literal();
        let project = with_precious(&fake)
            .in_place()
            .env("DAWNBOARD_FAULT", faults);
        let description =
            format!("mkdir -p code; echo '{TELL}' >code/s.sh; touch written; sleep 500");
        project.add(json!({"id": "a", "description": description}));
        let teammate = project.teammate("w");
        project.wait_for("written");
        teammate.signal(Signal::SIGTERM);
        teammate.finish();
        assert!(!has_persons_rights(&project, "code/s.sh"), "{faults}");
        project.ok("mv code src");
        assert!(!has_persons_rights(&project, "src/s.sh"), "{faults}");
    }
}
