//! One agent solves a row and hands over a command, others check it, and the rest are replayed.

use crate::prelude::*;
use crate::views::{KINDS, private};

/// Regresses one column of `data` on the first, in the rows whose last column is above a cutoff.
const FIT: &str = r#"awk -v y="$1" -v cutoff="$2" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == y) c = i; next }
$NF > cutoff { n++; x += $1; v += $c; xx += $1 * $1; xv += $1 * $c }
END { if (!c) exit 1; printf "{\"beta\": %.6f, \"obs\": %d}\n", (n * xv - x * v) / (n * xx - x * x), n }' data"#;
const COMMAND: &str = "bash shared.sh {{y}} {{cutoff}}";
const IN_WORDS: &str =
    "--set 'description=Regress {{y}} on x above {{cutoff}}' --set report=beta,obs --solve-once";
const PRIVATE: &str = "[workspace]\nprivate = true";
const OUTCOMES: [&str; 4] = ["wage", "hours", "tenure", "income"];

fn is_first(request: &Request) -> bool {
    request.body["tools"].to_string().contains("The keys:")
}

/// The outcome and the cutoff.
fn asked(request: &Request) -> (String, String) {
    let words: Vec<&str> = request.said[0]
        .split("Regress ")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .collect();
    (words[0].to_owned(), words[4].to_owned())
}

/// An agent that works out its own row. The group's first also writes `script` and hands over
/// `command`.
fn solve(request: &Request, script: &str, command: &str) -> Reply {
    let (y, cutoff) = asked(request);
    if request.turn == 0 {
        let write = (
            "write_file".to_owned(),
            json!({"path": "shared.sh", "content": script}),
        );
        let run = (
            "bash".to_owned(),
            json!({"command": format!("bash fit.sh {y} {cutoff}")}),
        );
        return Reply::Calls(
            is_first(request)
                .then_some(write)
                .into_iter()
                .chain([run])
                .collect(),
        );
    }
    let result: Value = request
        .results
        .iter()
        .find_map(|printed| serde_json::from_str(printed).ok())
        .unwrap();
    let command = command.replace("RESULT", &result.to_string());
    call(
        "finish",
        json!({"summary": "fitted", "result": result, "command": is_first(request).then_some(command)}),
    )
}

fn agents(script: &str, command: &'static str) -> Fake {
    let script = script.to_owned();
    Fake::start(move |request| solve(request, &script, command))
}

fn agent_count(fake: &Fake) -> usize {
    fake.requests()
        .iter()
        .filter(|request| request.turn == 0)
        .count()
}

/// Its `specs.csv` has `count` regressions, each with a label that does not matter.
fn with_specs(fake: &Fake, count: usize) -> Project {
    let (project, mut random) = (
        Project::with_model(fake, Api::Chat),
        fastrand::Rng::with_seed(1),
    );
    let rows = (0..400).map(|nth| {
        format!(
            "{} {nth}\n",
            [(); 5].map(|()| random.u32(..1000).to_string()).join(" ")
        )
    });
    project.write(
        "data",
        format!("x {} age\n{}", OUTCOMES.join(" "), rows.collect::<String>()),
    );
    project.write("fit.sh", FIT);
    let specs: String = (0..count)
        .map(|nth| {
            format!(
                "r{nth},Model {nth},{},{}\n",
                OUTCOMES[nth % 4],
                10 + nth / 4
            )
        })
        .collect();
    project.write("specs.csv", format!("id,title,y,cutoff\n{specs}"));
    project
}

fn by_commands(project: &Project) -> Vec<Vec<String>> {
    project.ok(
        "orchestrator fanout specs.csv --set run='bash fit.sh {{y}} {{cutoff}}' --set \
         table=commands.csv",
    );
    project.table("commands.csv")
}

fn fan_out(project: &Project, flags: &str) -> Output {
    project.ok(&format!(
        "orchestrator fanout specs.csv {IN_WORDS} --set table=words.csv {flags}"
    ))
}

fn group(project: &Project, flags: &str) -> Value {
    project
        .ok(&format!("orchestrator report --json {flags}"))
        .json()["solve_once"][0]
        .clone()
}

#[test]
fn two_hundred_regressions_in_words_give_the_table_of_their_commands_with_seven_agents() {
    let fake = agents(FIT, COMMAND);
    let project = with_specs(&fake, 200);
    fan_out(&project, "-o rows.csv")
        .says("193 of 200 tasks replayed, and 7 done by agents. That saved about 42460 tokens.");
    assert_eq!(project.table("words.csv"), by_commands(&project));
    assert_eq!(agent_count(&fake), 7);

    let (first, checks): (Vec<Request>, Vec<Request>) =
        fake.requests().into_iter().partition(is_first);
    assert_eq!(asked(&first[0]), ("wage".to_owned(), "10".to_owned()));
    assert!(
        checks
            .iter()
            .all(|request| !request.body.to_string().contains("shared.sh"))
    );
    let mut proved_on: Vec<_> = fake
        .requests()
        .iter()
        .filter(|request| request.turn == 0)
        .take(3)
        .map(asked)
        .collect();
    proved_on.sort();
    proved_on.dedup_by(|a, b| a.0 == b.0 || a.1 == b.1);
    assert_eq!(proved_on.len(), 3);
    assert_eq!(
        project
            .table("rows.csv")
            .iter()
            .filter(|row| row[7] == "replayed")
            .count(),
        193
    );
}

#[test]
fn a_command_that_holds_the_first_answer_is_refused_and_agents_do_every_row() {
    // The second gives the first row's answer with nothing in its text to show that.
    for (command, why) in [
        (
            "echo 'RESULT' # {{y}} {{cutoff}}",
            "on r0, the command or its script has this task's answer written in it",
        ),
        (
            "bash shared.sh wage 10 # {{y}} {{cutoff}}",
            "an agent got beta = ",
        ),
        (
            "bash shared.sh {{y}} 10",
            "on r0, the command ignores {{cutoff}}, which the task uses",
        ),
        (
            "eval bash shared.sh {{y}} {{cutoff}}",
            "on r0, the command ",
        ),
        ("", "on r0, the agent handed over no command"),
    ] {
        let fake = agents(FIT, command);
        let project = with_specs(&fake, 8);
        fan_out(&project, "")
            .says("no command was accepted, so agents do every task")
            .says(why);
        project
            .ok("orchestrator report --fanout last")
            .says("no command was accepted");
        assert_eq!(agent_count(&fake), 8, "{command}");
        assert_eq!(
            project.table("words.csv"),
            by_commands(&project),
            "{command}"
        );
    }
}

#[test]
fn a_refused_command_is_sent_back_and_may_be_mended() {
    let fake = Fake::start(|request| {
        solve(
            request,
            FIT,
            if request.turn == 1 {
                "bash shared.sh {{y}} 1{{cutoff}}"
            } else {
                COMMAND
            },
        )
    });
    let project = with_specs(&fake, 6);
    fan_out(&project, "").says("3 of 6 tasks replayed");
    let sent_back = fake
        .requests()
        .into_iter()
        .find(|request| request.turn == 2)
        .unwrap();
    assert!(
        sent_back
            .last_result()
            .contains("your `command` is refused: the agent got beta = "),
        "{}",
        sent_back.last_result()
    );
}

#[test]
fn a_rare_value_of_a_key_that_the_command_ignores_is_found() {
    let fake = Fake::start(|request| match request.turn {
        0 if request.mentions("sample: older") => {
            bash(&format!("bash fit.sh {} 40", asked(request).0))
        }
        _ => solve(request, FIT, COMMAND),
    });
    let project = with_specs(&fake, 0);
    let specs: String = (0..12)
        .map(|nth| {
            format!(
                "r{nth},wage,1{nth},{}\n",
                if nth == 7 { "older" } else { "" }
            )
        })
        .collect();
    project.write("specs.csv", format!("id,y,cutoff,sample\n{specs}"));
    fan_out(&project, "")
        .says("no command was accepted, so agents do every task: on r7, an agent got beta");
}

#[test]
fn an_agent_that_uses_the_script_proves_nothing() {
    // A private view also shows a use that does not name it.
    for (settings, script) in [("", "shared.sh"), (PRIVATE, "$(ls | grep ^sha)")] {
        let fake = Fake::start(move |request| match (request.turn, asked(request)) {
            (0, (y, cutoff)) if !is_first(request) => bash(&format!("bash {script} {y} {cutoff}")),
            _ => solve(request, FIT, COMMAND),
        });
        let project = with_specs(&fake, 6);
        project.settings(settings);
        fan_out(&project, "").says("3 agents in a row used or changed its script");
        assert_eq!(agent_count(&fake), 6);
    }
}

#[test]
fn a_later_mismatch_stops_the_replays_and_marks_those_made_so_far() {
    // It goes wrong once the proof and a few replays are over.
    let script = format!("echo >> runs; [ $(wc -l < runs) -le 6 ] || set -- \"$1\" 200\n{FIT}");
    let fake = agents(&script, COMMAND);
    let project = with_specs(&fake, 34);
    project.ok(&format!(
        "orchestrator task add specs.csv {IN_WORDS} --set table=words.csv"
    ));
    project.drain().exits(0);
    let stopped = group(&project, "");
    assert_eq!(
        json!([
            stopped["accepted"],
            stopped["replayed"],
            stopped["saved"]["input_tokens"]
        ]),
        json!([true, 25, 0])
    );
    project
        .ok("orchestrator report")
        .says("the replays were stopped: on r");
    let stale = project.status()["stale"].as_object().unwrap().clone();
    assert_eq!(stale.len(), 25);
    assert!(
        stale
            .values()
            .all(|why| text(&why[0]).starts_with("it was replayed, and on r")),
        "{stale:?}"
    );
    project.sh("orchestrator verify").exits(1);

    project.ok("orchestrator task retry --stale");
    project.drain().exits(0);
    assert_eq!(agent_count(&fake), 34);
    assert_eq!(project.table("words.csv"), by_commands(&project));
}

#[test]
fn a_row_with_a_note_that_no_check_has_seen_goes_to_an_agent() {
    let fake = agents(FIT, COMMAND);
    let project = with_specs(&fake, 0);
    let row = |nth: usize| {
        let note = if nth.is_multiple_of(2) {
            format!("see table {nth}")
        } else {
            String::new()
        };
        format!("r{nth},{},{},{note}\n", OUTCOMES[nth % 4], 10 + nth)
    };
    project.write(
        "specs.csv",
        "id,y,cutoff,notes\n".to_owned() + &String::from_iter((0..16).map(row)),
    );
    fan_out(&project, "-o rows.csv");
    let rows = project.table("rows.csv");
    let replayed = Vec::from_iter(rows.iter().filter(|row| row.last().unwrap() == "replayed"));
    assert!(
        !replayed.is_empty() && replayed.iter().all(|row| row[3].is_empty()),
        "{rows:?}"
    );
}

#[test]
fn a_replay_is_confined_its_values_are_data_and_an_agent_takes_over_where_it_fails() {
    let fake = Fake::start(|request| match request.turn {
        0 if request.mentions("But here the command") => bash("bash fit.sh wage 10"),
        _ => solve(request, &format!("touch .tasks/escaped\n{FIT}"), COMMAND),
    });
    let project = with_specs(&fake, 5);
    project.ok(&format!("orchestrator task add specs.csv {IN_WORDS}"));
    project.drain().exits(0);
    project.write(
        "more.csv",
        "id,title,y,cutoff\nodd,Model 8,$(touch${IFS}ran),10\nlate,Model 9,hours,77\n",
    );
    project.ok(&format!("orchestrator task add more.csv {IN_WORDS}"));
    project.drain().exits(0);
    assert!(!project.has("ran"), "a value was run");
    assert!(!project.has(".tasks/escaped"), "a replay was not confined");
    assert_eq!(
        project.ok("orchestrator report --json").json()["agent_stepped_in"],
        json!(["odd"])
    );
    assert_eq!(agent_count(&fake), 4);

    let file = text(&group(&project, "")["command"]).to_owned();
    assert_eq!(project.read(&file), format!("{COMMAND}\n"));
    project
        .ok("orchestrator task show late")
        .says(&format!("replayed with {file}; computed by a program"));
    assert_eq!(
        project.ok("orchestrator verify late --rerun --json").json()[0]["rerun"],
        true
    );
}

#[test]
fn a_mended_script_makes_its_replays_stale_and_is_proved_again() {
    let fake = agents(FIT, COMMAND);
    let project = with_specs(&fake, 9);
    project.ok(&format!("orchestrator task add specs.csv {IN_WORDS}"));
    project.drain().exits(0);
    project.write("shared.sh", format!("# Mended.\n{FIT}"));
    assert_eq!(
        project.status()["stale"]
            .as_object()
            .unwrap()
            .keys()
            .filter(|id| *id != "r0")
            .count(),
        6
    );
    project.ok(
        "orchestrator task retry $(orchestrator task list --json | grep -o '\"r[1-8]\"' | tr -d \
         '\"' | sort -u)",
    );
    project.drain().exits(0);
    assert_eq!(agent_count(&fake), 6);
    assert_eq!(group(&project, "")["replayed"], 5);
}

#[test]
fn a_script_that_is_handed_over_a_second_time_is_still_guarded() {
    let fake = Fake::start(|request| match (request.turn, asked(request)) {
        (0, (y, cutoff)) => {
            let write = if is_first(request) {
                "[ -e shared.sh ] || cp fit.sh shared.sh; "
            } else {
                ""
            };
            bash(&format!("{write}bash fit.sh {y} {cutoff}"))
        }
        _ => solve(request, FIT, COMMAND),
    });
    let project = with_specs(&fake, 5);
    project.ok(&format!("orchestrator task add specs.csv {IN_WORDS}"));
    project.drain().exits(0);
    project.ok("orchestrator task retry r0 r1 r2 r3 r4");
    project.drain().exits(0);
    let proof = project.ok("cat .runs/solve-once/*/proof.json").json();
    assert!(
        proof["command"]["scripts"]["shared.sh"].is_string(),
        "{proof}"
    );
}

#[test]
fn tasks_with_no_result_are_compared_by_their_outputs_and_an_agents_own_is_kept() {
    for (command, said) in [
        ("sort {{file}} > {{file}}.out", "2 of 5 tasks replayed"),
        ("sort -r {{file}} > {{file}}.out", "one a.out"),
    ] {
        let fake = Fake::start(move |request| {
            match (request.turn, &request.said[0]["Sort ".len()..][..1]) {
                (0, file) => bash(&format!("sort {file} > {file}.out")),
                _ => call("finish", json!({"summary": "sorted", "command": command})),
            }
        });
        let project = Project::with_model(&fake, Api::Messages);
        project.ok("for file in a b c d e; do printf 'z\\n%s\\n' $file > $file; done");
        let tasks =
            "--each file=a,b,c,d,e --set 'title=Sort {{file}}' --set 'outputs={{file}}.out'";
        project
            .ok(&format!("orchestrator fanout {tasks} --solve-once"))
            .says(said);
        assert_eq!(project.ok("cat ?.out | tr -d '\\n'").stdout, "azbzczdzez");
    }
}

#[test]
fn estimates_are_read_from_each_replays_own_log_and_the_package_repeats_them() {
    let fake = Fake::start(|request| {
        let (id, farms) = (
            request.said[0]
                .split("Task id: ")
                .nth(1)
                .unwrap()
                .lines()
                .next()
                .unwrap(),
            &request.said[0]["Fit ".len()..][..1],
        );
        let script = (
            "write_file".to_owned(),
            json!({"path": "shared.sh", "content": "cat farms$1 > $2.log"}),
        );
        let own = (
            "bash".to_owned(),
            json!({"command": format!("cp farms{farms} {id}.log")}),
        );
        match request.turn {
            0 => Reply::Calls(
                is_first(request)
                    .then_some(script)
                    .into_iter()
                    .chain([own])
                    .collect(),
            ),
            _ => call(
                "finish",
                json!({"summary": "fitted", "command": "bash shared.sh {{farms}} {{id}}"}),
            ),
        }
    });
    let project = Project::with_model(&fake, Api::Responses);
    project.settings(PRIVATE);
    for farms in 1..=5 {
        project.write(
            &format!("farms{farms}"),
            include_str!("../../fixtures/two-models.log").replace("1,240", &format!("1,24{farms}")),
        );
    }
    let task = "--title 'Fit {{farms}}' --estimates-from '{{id}}.log#1' --main-term rain --inputs \
                'farms{{farms}}' --table t.csv";
    project.ok(&format!(
        "orchestrator task add --each farms=1..5 {task} --solve-once"
    ));
    project.drain().exits(0);
    assert_eq!(group(&project, "")["replayed"], 2);
    assert_eq!(
        project
            .table("t.csv")
            .iter()
            .find(|row| row[0] == "obs")
            .unwrap()[1..],
        ["1241", "1242", "1243", "1244", "1245"]
    );
    project.ok("orchestrator verify --rerun");
    project
        .ok("orchestrator export ../package && bash ../package/run.sh")
        .says("5 of 5 tasks reproduced");
}

#[test]
fn a_question_from_the_first_agent_holds_up_no_other_row() {
    let fake = Fake::start(|request| match request.mentions("Model 0") {
        true => call(
            "finish",
            json!({"summary": "Which wage?", "status": "blocked"}),
        ),
        false => solve(request, FIT, COMMAND),
    });
    let project = with_specs(&fake, 7);
    project
        .sh(&format!("orchestrator fanout specs.csv {IN_WORDS}"))
        .says("3 of 7 tasks replayed, and 3 done by agents");
    assert_eq!(group(&project, "--fanout last")["first"], "r1");
}

#[test]
fn kills_at_every_stage_lose_neither_the_command_nor_its_proof() {
    for (on_board, settings) in [(false, ""), (true, ""), (false, PRIVATE), (true, PRIVATE)] {
        let fake = agents(FIT, COMMAND);
        let project = with_specs(&fake, 20);
        project.settings(settings);
        let tasks = format!("specs.csv {IN_WORDS} --set table=words.csv --set max_attempts=20");
        let (work, done) = match on_board {
            true => (
                "teammate w --identity Works. --drain --jobs 3".to_owned(),
                "ls .tasks | grep -c ^done",
            ),
            false => (
                format!("orchestrator fanout {tasks} --resume --jobs 3"),
                "ls .runs/fanout/*/board | grep -c ^done",
            ),
        };
        if on_board {
            project.ok(&format!("orchestrator task add {tasks}"));
        }
        let done = || project.sh(done).stdout.trim().parse::<usize>().unwrap();
        let stages: [&dyn Fn() -> bool; 4] = [
            &|| fake.count() > 0,
            &|| done() >= 1,
            &|| done() >= 3,
            &|| done() >= 10,
        ];
        for has_reached in stages {
            let mut worker = project.spawn(&work);
            wait_until("the stage is reached", has_reached);
            worker.kill();
        }
        project.ok(&work);
        let summary = group(&project, if on_board { "" } else { "--fanout last" });
        assert_eq!(
            json!([summary["replayed"], summary["by_agents"]]),
            json!([17, 3])
        );
        assert_eq!(project.table("words.csv"), by_commands(&project));
    }
}

#[test]
fn the_main_conversation_can_ask_for_it() {
    let task = json!({"description": "Regress {{y}} on x above {{cutoff}}", "report": ["beta", "obs"], "solve_once": "fits"});
    let fake = Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, 0) => call("add_tasks", json!({"tasks": [task], "file": "specs.csv"})),
        (true, _) => say("Added."),
        (false, _) => solve(request, FIT, COMMAND),
    });
    let project = with_specs(&fake, 6);
    project.ok("orchestrator run 'Fit these.'");
    assert!(fake.last().system.contains("See help for solve_once"));
    project.drain().exits(0);
    project
        .ok("orchestrator report")
        .says("fits: 3 of 6 tasks replayed");
}

#[test]
fn a_command_is_handed_over_checked_and_replayed_in_private_views() {
    for kind in [KINDS[0], KINDS[3]] {
        let fake = agents(FIT, COMMAND);
        let project = private(with_specs(&fake, 10), kind);
        fan_out(&project, "").says("7 of 10 tasks replayed");
        assert_eq!(project.table("words.csv"), by_commands(&project));
    }
}
