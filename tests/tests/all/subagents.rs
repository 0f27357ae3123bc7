//! The pool: isolation, width, and what the main conversation is told.

use crate::prelude::*;

fn spawn_all(descriptions: impl IntoIterator<Item = Value>) -> Reply {
    Reply::Calls(
        descriptions
            .into_iter()
            .map(|input| ("spawn_subagent".to_owned(), input))
            .collect(),
    )
}

fn subagents_of(pid: u32) -> Vec<u32> {
    children(pid)
        .into_iter()
        .filter(|child| is_alive(*child) && program_name(*child) == "subagent")
        .collect()
}

fn started(project: &Project) -> usize {
    project
        .sh("ls started-* .runs/views/*/layer/started-*")
        .stdout
        .lines()
        .count()
}

/// The main conversation spawns `count` subagents, each of which runs `command` and says "summary
/// N".
fn fan_out(count: usize, command: String) -> Fake {
    Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, 0) => spawn_all((0..count).map(|nth| json!({"description": format!("job {nth}")}))),
        (true, _) => say("all back"),
        (false, 0) => bash(&command),
        (false, _) => say(&request.said[0].replace("job", "summary")),
    })
}

#[test]
fn seven_subagents_live_at_once_and_one_death_costs_only_its_own_result() {
    let fake = fan_out(
        7,
        format!("printf 'WORKING%.0sDATA' $(seq 1364) | head -c 15000; {HOLD}"),
    );
    let project = Project::with_model(&fake, Api::Messages);
    let orchestrator = project.spawn("orchestrator run 'the private request'");
    wait_until("all seven are at work", || started(&project) == 7);
    let pids = subagents_of(orchestrator.pid());
    assert_eq!(pids.len(), 7);
    signal(pids[3], SIGKILL);
    project.write("go", "");
    assert_eq!(
        orchestrator
            .finish()
            .exits(0)
            .says("[subagent-7] started")
            .stdout,
        "all back\n"
    );

    let (main, subagents): (Vec<_>, Vec<_>) =
        fake.requests().into_iter().partition(Request::is_main);
    assert!(
        main.iter()
            .all(|request| !request.body.to_string().contains("WORKINGDATA"))
    );
    let (arrived, lost): (Vec<_>, Vec<_>) = main[1]
        .results
        .iter()
        .enumerate()
        .partition(|(nth, result)| **result == format!("summary {nth}"));
    assert_eq!((arrived.len(), lost.len()), (6, 1));
    assert!(lost[0].1.contains("was killed"), "{lost:?}");
    assert_eq!(
        subagents
            .iter()
            .filter(|request| request.last_result().len() == 15_000)
            .count(),
        6
    );
    assert!(subagents.iter().all(|request| request.said.len() == 1
        && request.said[0].len() == 5
        && !request.mentions("private")));
}

#[test]
fn eight_run_at_once_and_the_rest_queue() {
    let fake = fan_out(11, HOLD.to_owned());
    let project = Project::with_model(&fake, Api::Chat);
    let orchestrator = project.spawn("orchestrator run go");
    wait_until("eight are at work", || started(&project) == 8);
    assert_eq!(subagents_of(orchestrator.pid()).len(), 8);
    project.write("go", "");
    orchestrator.finish().exits(0);
    assert_eq!(
        fake.last().results,
        Vec::from_iter((0..11).map(|nth| format!("summary {nth}")))
    );
}

#[test]
fn a_hung_subagent_is_killed_and_the_model_is_told() {
    let (project, told) = with_enough_time(|seconds| {
        let fake = fan_out(1, format!("exec 9>held; flock 9; {HOLD}"));
        let project = Project::with_model(&fake, Api::Responses).in_place();
        let mut orchestrator = project.spawn(&format!("orchestrator run go --timeout {seconds}"));
        wait_until("it is at work, or out of time", || {
            started(&project) == 1 || orchestrator.has_ended()
        });
        signal(*subagents_of(orchestrator.pid()).first()?, SIGSTOP);
        orchestrator.finish().exits(0);
        let told = fake.last().last_result().to_owned();
        told.contains("the subagent hung, and was killed")
            .then_some((project, told))
    });
    assert!(
        told.starts_with("Error: Not done (timeout). timed out after"),
        "{told}"
    );
    assert!(!project.is_locked("held"), "its command outlived it");
}

#[test]
fn many_long_summaries_cannot_overflow_the_parent() {
    let long = "长".repeat(9000);
    let summary = long.clone();
    let fake = Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, 0) => spawn_all((0..40).map(|_| json!({"description": "job"}))),
        (true, _) => say("ok"),
        _ => say(&summary),
    });
    let project = Project::with_model(&fake, Api::Messages);
    project.ok("orchestrator run go");
    let results = fake.last().results;
    assert!(
        results.len() == 40 && results.concat().len() <= 61_000,
        "{}",
        results.concat().len()
    );
    let path = results[39]
        .rsplit("the whole is in ")
        .next()
        .unwrap()
        .trim_end_matches(']');
    assert_eq!(project.read(path), long);
}

#[test]
fn a_subagent_cannot_spawn_by_tool_or_by_shell() {
    let nested = bash("echo x | subagent; orchestrator run x; teammate t --identity x --drain");
    let fake = Fake::scripted([
        call("spawn_subagent", json!({"description": "x"})),
        nested,
        say("did it myself"),
    ]);
    Project::with_model(&fake, Api::Chat).ok("echo task | subagent");
    let last = fake.last();
    assert!(!last.is_main() && last.results[0].contains("Refused"));
    assert_eq!(
        (
            last.results[1].matches("cannot start agents").count(),
            fake.count()
        ),
        (3, 3),
        "{:?}",
        last.results
    );
}

#[test]
fn a_definition_sets_prompt_tools_and_model_and_a_bad_one_is_named() {
    let fake = Fake::start(|request| match (request.is_main(), request.turn) {
        (true, 0) => spawn_all([
            json!({"description": "look", "agent": "reviewer"}),
            json!({"description": "x", "agent": "nobody"}),
        ]),
        _ => say("ok"),
    });
    let project = Project::with_model(&fake, Api::Messages);
    let front = "name: reviewer\r\ndescription: Use when: code is new\r\ntools: Read, Grep, \
                 WebFetch\r\nmodel: haiku";
    project.write(
        ".claude/agents/reviewer.md",
        format!("\u{feff}---\r\n{front}\r\n---\r\nYou review.\r\n"),
    );
    project.write(".claude/agents/broken.md", "no front matter");
    project
        .ok("orchestrator run go")
        .says(".claude/agents/broken.md cannot be used");
    let requests = fake.requests();
    assert!(
        requests[0]
            .body
            .to_string()
            .contains("reviewer: Use when: code is new")
    );
    assert_eq!(requests[1].tools, ["read_file", "finish"]);
    assert!(
        requests[1].system.contains("You review.")
            && requests[1].body["model"] == "claude-haiku-5-5"
    );
    assert!(requests[2].results[1].contains("choose from: reviewer"));
}
