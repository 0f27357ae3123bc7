//! Both ways of working, end to end.

use crate::prelude::*;

/// Checks the tables of the example against its right values.
pub fn assert_example_tables(project: &Project, tables: &[(&str, &str)]) {
    let mut expected =
        csv::Reader::from_path(repository().join("examples/wage-panel/expected.csv")).unwrap();
    let (names, mut compared) = (expected.headers().unwrap().clone(), 0);
    for right in expected.records().map(Result::unwrap) {
        for (_, path) in tables.iter().filter(|(table, _)| *table == &right[1]) {
            let (rows, place) = (project.table(path), right[2].parse::<usize>().unwrap());
            let cell = |name: &str| &rows.iter().find(|row| row[0] == name).unwrap()[place];
            assert_eq!(
                (cell("id").as_str(), cell("state").as_str()),
                (&right[0], "done")
            );
            for (name, value) in names.iter().zip(&right).skip(8) {
                let (found, value) = (
                    cell(name).parse::<f64>().unwrap(),
                    value.parse::<f64>().unwrap(),
                );
                let tolerance = if ["obs", "clusters"].contains(&name) {
                    0.0
                } else {
                    1e-6 * value.abs()
                };
                assert!(
                    (found - value).abs() <= tolerance,
                    "{} {name}: {found}, not {value}",
                    &right[0]
                );
                compared += 1;
            }
        }
    }
    let columns: usize = tables
        .iter()
        .map(|(_, path)| project.table(path)[0].len() - 1)
        .sum();
    assert_eq!(
        compared,
        columns * (names.len() - 8),
        "every value of every column is compared"
    );
}

pub const EXAMPLE_TABLES: [(&str, &str); 3] = [
    ("A", "results/table-A.csv"),
    ("B", "results/table-B.csv"),
    ("C", "results/table-C.csv"),
];

fn script(project: &Project, line: &str) -> Output {
    project.ok(&format!(
        "rm dawnboard.toml; DAWNBOARD_BIN='{}' '{}'/scripts/{line}",
        programs().display(),
        repository().display()
    ))
}

#[test]
fn the_demo_gives_the_right_tables_and_leaves_the_decision() {
    let project = Project::default();
    script(&project, "demo.sh .")
        .says("No model is used")
        .says("A4, A7 have 545 fewer observations than A1");
    assert_example_tables(
        &project,
        &[&EXAMPLE_TABLES[..], &[("A", "results/fanout-A.csv")]].concat(),
    );
    insta::assert_snapshot!("example-latex", project.read("paper/subsamples.tex"));
    assert!(project.has("paper/subsamples.docx"));
    assert!(
        project
            .read("paper/curve.svg")
            .contains(">36 specifications")
    );
    let tasks = project
        .ok("orchestrator task list --state done --json")
        .json();
    assert_eq!(tasks.as_array().unwrap().len(), 18);
    for task in tasks.as_array().unwrap() {
        assert_eq!(
            project.events(text(&task["id"])),
            ["added", "claimed", "done"]
        );
        assert!(
            text(&task["owner"]).starts_with(text(&task["owner_pool"]).trim_end_matches('*')),
            "{task}"
        );
    }
    assert_eq!(project.events("main-measure"), ["added"]);
    project
        .ok("orchestrator export ../package && PATH=${PATH#*:} ../package/run.sh")
        .says("18 of 18 tasks reproduced");
    assert_eq!(
        column(&project.status()["teammates"], "state"),
        json!(["stopped", "stopped"])
    );
}

#[test]
fn the_demo_with_agents_gives_the_work_in_words() {
    let fake = Fake::start(|request| {
        let detail = |key: &str| {
            request.said[0]
                .lines()
                .find_map(|line| line.strip_prefix(key))
                .unwrap()
                .trim()
        };
        let [controls, keep] = ["controls:", "subset:"].map(detail);
        let words: Vec<&str> = detail("Regress ").split(' ').collect();
        let (y, x) = (words[0], words[2]);
        if request.turn == 0 {
            bash(&format!(
                "python3 estimate.py {y} {x} --controls '{controls}' --keep '{keep}'"
            ))
        } else {
            done("ran it")
        }
    });
    let project = Project::with_model(&fake, Api::Messages);
    script(&project, "demo.sh --agents .");
    assert_example_tables(&project, &EXAMPLE_TABLES);
    assert_eq!(fake.count(), 2 * (7 + 18));
}

#[test]
fn the_overnight_script_retries_a_failure_and_waits_for_the_decision() {
    let project = Project::default();
    script(&project, "overnight.sh .").says("cutoff: How many rows should be kept?");
    assert_eq!(
        project.events("fetch"),
        ["added", "claimed", "failed", "claimed", "done"]
    );
    assert_eq!(project.table("results.csv")[3], ["rows", "100"]);
    assert_eq!(project.task("trim")["summary"], "40");
}

#[test]
fn the_deadlock_script_names_the_cycle_and_goes_on_once_it_is_mended() {
    let project = Project::default();
    script(&project, "deadlock.sh .")
        .says("clean -> merge -> clean")
        .says("wait exited with 3");
    let finished = |id: &str| {
        text(&project.task(id)["finished_at"])
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(["unrelated", "clean", "merge"].map(finished).is_sorted());
}

#[test]
fn the_fanout_script_measures_every_file() {
    let project = Project::default();
    script(&project, "fanout.sh .");
    let table = project.table("reviews.csv");
    assert_eq!(
        table[0].len() - 1,
        std::fs::read_dir(project.path("src")).unwrap().count()
    );
    assert_eq!(table[3][0], "lines");
    for (file, lines) in table[0].iter().zip(&table[3]).skip(1) {
        assert_eq!(
            *lines,
            project.read(file).lines().count().to_string(),
            "{file}"
        );
    }
}

#[test]
fn eight_teammates_race_over_a_thousand_tasks_and_each_runs_once() {
    let project = Project::default();
    project.add(
        (0..1000)
            .map(|id| json!({"id": id, "run": "echo {{id}} >> ran"}))
            .collect(),
    );
    let team: Vec<_> = (0..8)
        .map(|nth| project.spawn(&format!("teammate w{nth} --identity x --drain")))
        .collect();
    team.into_iter()
        .for_each(|teammate| drop(teammate.finish().exits(0)));
    let mut ran: Vec<u32> = project
        .read("ran")
        .lines()
        .map(|id| id.parse().unwrap())
        .collect();
    ran.sort_unstable();
    assert_eq!(ran, Vec::from_iter(0..1000));
    assert_eq!(
        project.status()["counts"],
        json!({"pending": 0, "in_progress": 0, "done": 1000, "blocked": 0})
    );
}

#[test]
fn the_two_smallest_tasks_are_complete() {
    let fake = Fake::scripted([say("做完了")]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("CLAUDE.md", "Rule one.");
    project.write("AGENTS.md", "Rule two.");
    project.write(
        ".tasks/pending-tk-01.json",
        r#"{"id":"tk-01","title":"表 1 第 1 列","owner_pool":"runner-*","state":"pending"}"#,
    );
    let decision = r#"{"id":"tk-ask","title":"换主测度吗？","owner_pool":"user","state":"blocked","blocked_by":[]}"#;
    project.write(".tasks/blocked-tk-ask.json", decision);
    project.ok("teammate runner-1 --identity 回归专员 --drain");

    let stored: Value = serde_json::from_str(&project.read(".tasks/done-tk-01.json")).unwrap();
    assert_eq!(
        [&stored["state"], &stored["owner"], &stored["summary"]],
        ["done", "runner-1", "做完了"]
    );
    assert!(
        ["表 1 第 1 列", "回归专员", "Rule one.", "Rule two."]
            .iter()
            .all(|part| fake.last().mentions(part))
    );
    assert_eq!(project.read(".tasks/blocked-tk-ask.json"), decision);
    assert_eq!(project.task("tk-ask")["blocked_kind"], "decision");
    project.ok("orchestrator wait");
}

#[test]
fn bad_setup_and_bad_input_each_give_one_clear_line() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let fake = Fake::scripted([say("never")]);
    let (bare, project) = (Project::default(), Project::with_model(&fake, Api::Chat));
    project.write("bad.json", "{\"title\": ");
    project.write("one.json", "{\"title\": \"t\"}");
    for (project, line, code, cause) in [
        (&bare, "echo hi | subagent", 2, "no model is set"),
        (&bare, "orchestrator run hi", 2, "no model is set"),
        (
            &project,
            "echo hi | DAWNBOARD_API_KEY= subagent --provider anthropic",
            2,
            "no key is set",
        ),
        (
            &project,
            "DAWNBOARD_API_KEY= orchestrator fanout one.json --provider openai",
            2,
            "no key is set",
        ),
        (
            &project,
            "echo hi | DAWNBOARD_API_KEY=wrong subagent",
            1,
            "check the key",
        ),
        (
            &project,
            &format!("echo hi | subagent --base-url http://{closed}/v1"),
            1,
            "cannot reach",
        ),
        (
            &project,
            &format!(
                "orchestrator run hi --base-url {}/nope",
                fake.url(Api::Chat)
            ),
            1,
            "base URL",
        ),
        (
            &project,
            "echo hi | subagent --base-url localhost",
            2,
            "is not a URL",
        ),
        (&project, "echo '  ' | subagent", 2, "the task is empty"),
        (
            &project,
            "echo '{}' | subagent --json",
            2,
            "the task is empty",
        ),
        (&project, "orchestrator run ''", 2, "is empty"),
        (&project, "subagent --json < bad.json", 2, "JSON"),
        (
            &project,
            "orchestrator task add bad.json",
            2,
            "bad.json: it is not valid JSON",
        ),
        (
            &project,
            "orchestrator fanout bad.json",
            2,
            "not valid JSON",
        ),
        (&project, "teammate nobody", 2, "--identity"),
        (
            &project,
            "echo hi | subagent --tools bsh",
            2,
            "no tool \"bsh\"",
        ),
    ] {
        let output = project.sh(line).exits(code).says(cause);
        assert_eq!(output.stderr.lines().count(), 1, "{line}: {output:#?}");
    }
    assert_eq!(fake.count(), 0);
}

#[test]
fn a_fanout_prints_in_input_order_and_leaves_decisions_alone() {
    let project = Project::default();
    project.write(
        "tasks.csv",
        "id,run,blocked_by,owner_pool\nlast,cat made,first,nobody\nfirst,echo a b > \
         made,,\nask,echo no,,user\nheld,touch ran,ask,\n",
    );
    let output = project
        .ok("orchestrator fanout tasks.csv --set table=out.csv")
        .says("fan-out 2");
    assert_eq!(
        output.stdout,
        "last\tdone\ta b\nfirst\tdone\t\nask\tblocked\tonly a person can decide \
         this\nheld\tpending\t\n"
    );
    assert_eq!(
        project.table("out.csv")[2],
        ["state", "done", "done", "pending"]
    );
    assert!(!project.has("ran") && !project.has(".tasks"));

    project.ok("orchestrator task answer ask yes --fanout last");
    let tasks = project
        .ok("orchestrator fanout tasks.csv --set table=out.csv --resume --json")
        .json();
    assert_eq!(
        column(&tasks, "state"),
        json!(["done", "done", "done", "done"])
    );
    project
        .sh(r#"echo '[{"id":"a","run":":","blocked_by":["a"]},{"id":"b","run":":"}]' | orchestrator fanout -"#)
        .exits(3)
        .says("b\tdone");
}

#[test]
fn resuming_a_fanout_keeps_what_succeeded() {
    let project = Project::default();
    project.write(
        "tasks.json",
        Value::from_iter(
            (0..6)
                .map(|n| json!({"n": n, "run": "echo {{n}} >> ran; [ {{n}} -lt 4 ] || [ -e go ]"})),
        )
        .to_string(),
    );
    project.sh("orchestrator fanout tasks.json").exits(1);
    project.ok("touch go && rm ran && orchestrator fanout tasks.json --resume --jobs 1");
    assert_eq!(project.read("ran"), "4\n5\n");
}

#[test]
fn started_teammates_outlive_the_terminal() {
    let project = Project::default();
    project.write(".team/night/identity.md", "Works at night.");
    let mut terminal = Terminal::open(&project, "orchestrator team start; read");
    terminal.expect("night started");
    signal(terminal.pid(), nix::sys::signal::Signal::SIGHUP);
    drop(terminal);
    project.ok("orchestrator task add --id later --run true && orchestrator wait");
    assert_eq!(project.task("later")["owner"], "night");
    project.ok("orchestrator team stop").says("night stopped");
    assert_eq!(
        project.ok("orchestrator team list --json").json()[0]["state"],
        "stopped"
    );
}

#[test]
fn a_table_keeps_places_and_backs_up_a_stranger() {
    let project = Project::default();
    project.write("out/t.csv", "my own numbers");
    project.add(json!([
        {"id": "b", "title": "=SUM(A1)", "table": "out/t.csv", "column": 2, "run": "echo '{\"beta\": -0.123456789012, \"p\": 0.03}'"},
        {"id": "a", "title": "甲", "table": "./out/t.csv", "run": "echo '{\"beta\": 1}'; false"},
    ]));
    project.drain().exits(1);
    let rows = [
        ["title", "甲", "'=SUM(A1)"],
        ["id", "a", "b"],
        ["state", "blocked", "done"],
        ["beta", "", "-0.123456789012"],
        ["p", "", "0.03"],
        ["stars", "", "**"],
    ];
    assert_eq!(project.table("out/t.csv"), rows);
    project.ok("orchestrator task retry a");
    assert_eq!(project.ok("cat out/t.csv.*.bak").stdout, "my own numbers");
    project
        .sh("orchestrator task add --run : --table out/t.csv --column 2")
        .exits(2)
        .says("both take column 2");
}
