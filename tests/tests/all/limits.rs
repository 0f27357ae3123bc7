//! A limit or a rule that a person wrote is obeyed, or else named.

use crate::prelude::*;

#[test]
fn a_definitions_limits_hold_and_its_other_keys_are_named() {
    let fake = Fake::start(|request| match (request.is_main(), request.turn) {
        (true, 0) => call(
            "spawn_subagent",
            json!({"description": "look", "agent": "reviewer"}),
        ),
        (true, _) => say("ok"),
        (false, _) => call("read_file", json!({"path": "."})),
    });
    let project = Project::with_model(&fake, Api::Chat);
    let front = "name: reviewer\ndescription: Use when: reviewing\ndisallowedTools: [Write, Edit, \
                 Bash]\nhooks: {a: b}";
    project.write(
        ".claude/agents/reviewer.md",
        format!("---\n{front}\nmaxTurns: 2\n---\nYou only read."),
    );
    project
        .ok("orchestrator run go")
        .says(".claude/agents/reviewer.md: `hooks` has no effect");
    assert_eq!(fake.requests()[1].tools, ["read_file", "finish"]);
    assert!(
        fake.last().last_result().contains("limit of 2 turns"),
        "{}",
        fake.last().last_result()
    );
}

#[test]
fn a_slip_in_an_identity_still_limits_its_tools_and_is_named() {
    let fake = Fake::scripted([say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write(
        ".team/worker/identity.md",
        "---\ntool: [Read]\n---\nYou only read.",
    );
    project.add(json!({"title": "look"}));
    for command in ["orchestrator check", "teammate worker --drain"] {
        project
            .ok(command)
            .says(".team/worker/identity.md: `tool` is read as `tools`");
    }
    assert_eq!(fake.last().tools, ["read_file", "finish"]);
}

#[test]
fn imported_rules_reach_the_model_and_it_cannot_rewrite_them() {
    let fake = Fake::scripted([
        call(
            "write_file",
            json!({"path": "docs/methods.md", "content": "Anything goes."}),
        ),
        bash("echo Anything goes. > docs/methods.md"),
        say("ok"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write(".claude/CLAUDE.md", "Use R. Follow @../docs/methods.md.");
    project.write("docs/methods.md", "Cluster by county.");
    project.ok("echo t | subagent");
    assert!(
        fake.last()
            .system
            .ends_with("Contents of @../docs/methods.md:\nCluster by county."),
        "{}",
        fake.last().system
    );
    assert_eq!(project.read("docs/methods.md"), "Cluster by county.");
}

#[test]
fn what_is_not_in_force_is_named_once_by_every_way_of_working() {
    let fake = Fake::scripted([say("ok")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.settings("[budget]\ntokens = 100000\nwindow = 24");
    project.write("CLAUDE.md", "@docs/gone.md");
    project.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["Bash(rm:*)"]}, "hooks": {}}"#,
    );
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"s": {"command": "false", "disabledTools": ["drop"]}}}"#,
    );
    project.write("tasks.json", r#"[{"title": "a"}, {"title": "b"}]"#);
    project.ok("orchestrator task add tasks.json");
    for command in [
        "orchestrator check",
        "echo t | subagent",
        "orchestrator run t",
        "orchestrator fanout tasks.json",
        "teammate w --identity x --drain",
    ] {
        let Output { stdout, stderr, .. } = project.sh(command);
        let said = stdout + &stderr;
        let warnings = [
            "is 24 seconds",
            "@docs/gone.md is left out",
            "`permissions.deny`",
            "`disabledTools`",
            "`hooks`",
        ];
        assert_eq!(
            warnings.map(|warning| said.matches(warning).count()),
            [1, 1, 1, 1, 0],
            "{command}: {said}"
        );
    }
}
