//! The main conversation can do what the command line can, except settle the user's decisions.

use crate::prelude::*;

const LOG: &str = include_str!("../../fixtures/two-models.log");

/// The main conversation gives these replies in turn. A worker prints the log, and finishes.
fn led_by(replies: Vec<Reply>) -> (Fake, Project) {
    let fake = Fake::start(move |request| match (request.is_main(), request.turn) {
        (true, turn) => replies.get(turn).cloned().unwrap_or_else(|| say("over")),
        (false, 0) => bash("cat fit.log"),
        (false, _) => say("fitted"),
    });
    let project = Project::with_model(&fake, Api::Chat);
    project.write("fit.log", LOG);
    (fake, project)
}

fn calls<const N: usize>(calls: [(&str, Value); N]) -> Reply {
    Reply::Calls(
        calls
            .into_iter()
            .map(|(tool, input)| (tool.to_owned(), input))
            .collect(),
    )
}

fn results(fake: &Fake) -> Vec<String> {
    fake.requests()
        .into_iter()
        .rfind(Request::is_main)
        .unwrap()
        .results
}

#[track_caller]
fn assert_each_has(results: &[String], expected: &[&str]) {
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(
            result.contains(expected),
            "{expected:?} is not in {result:?}"
        );
    }
}

#[test]
fn one_turn_of_subagents_fills_a_table_and_the_next_lays_it_out() {
    let column = |title: &str, way: &str, what: &str, pick: &str| {
        (
            "spawn_subagent",
            json!({"title": title, way: what, "table": "表.csv", "estimates_from": pick, "main_term": "rain"}),
        )
    };
    let mut again = column("子样本", "run", "cat fit.log", "output#2");
    again.1["column"] = json!(2);
    let (fake, project) = led_by(vec![
        calls([
            column("基准", "run", "cat fit.log", "output#1"),
            column("坏的", "run", "cat fit.log", "output"),
            column("智能体", "description", "Fit it.", "output#2"),
        ]),
        calls([again]),
        calls([
            (
                "make_table",
                json!({"table": "表.csv", "output": "论文/表1.docx", "lang": "zh", "keep": "rain", "label": {"rain": "降雨"}, "caption": ""}),
            ),
            (
                "make_plot",
                json!({"table": "表.csv", "output": "图.svg", "keep": ["rain"]}),
            ),
        ]),
    ]);
    project.ok("orchestrator run 并行跑三个设定");
    let results = results(&fake);
    let expected = [
        "column 1 of 表.csv",
        "ending `estimates_from` in #NAME",
        "column 3",
        "column 2",
        "Wrote 论文/表1.docx",
        "Wrote 图.svg",
    ];
    assert_each_has(&results, &expected);
    insta::assert_snapshot!(format!("{}\n\n{}", results[0], results[4]));
    assert!(project.read("图.svg").contains("子样本") && project.has("论文/表1.docx"));
    assert_eq!(
        project.table("表.csv")[0],
        ["title", "基准", "子样本", "智能体"]
    );
    project.ok("orchestrator table 表.csv").says("0.313***");
    project
        .ok("orchestrator verify --fanout last --rerun")
        .says("3 of 3");
    assert_eq!(project.status()["counts"]["done"], 0);
}

#[test]
fn a_models_command_and_its_outputs_get_no_more_rights_than_its_own_tools() {
    let table = |output: &str| ("make_table", json!({"table": "t.csv", "output": output}));
    let (fake, project) = led_by(vec![
        calls([(
            "spawn_subagent",
            json!({"run": "cat result.json", "table": "t.csv"}),
        )]),
        calls([
            (
                "spawn_subagent",
                json!({"run": "touch ../escaped; echo x >> dawnboard.toml"}),
            ),
            (
                "spawn_subagent",
                json!({"run": "echo '{\"beta\": 0.77}'", "table": "u.csv"}),
            ),
            (
                "spawn_subagent",
                json!({"run": "true", "table": "../t.csv"}),
            ),
            table("../t.md"),
            table("link/t.md"),
            table("AGENTS.md"),
            table("t.csv"),
            (
                "make_table",
                json!({"table": "t.csv", "output": "t.md", "save": true}),
            ),
            ("make_table", json!({"table": "t.csv", "keep": ["nothing"]})),
            ("make_table", json!({"table": "t.csv", "row": "N=4,360"})),
        ]),
    ]);
    project.write("result.json", r#"{"beta": 0.5, "se": 0.25}"#);
    project.ok("mkdir ../elsewhere && ln -s ../elsewhere link && orchestrator run go");
    let outside = "outside the project";
    let expected = [
        "column 1",
        "Not done",
        "no evidence",
        outside,
        outside,
        outside,
        "protected",
        "Dawnboard keeps",
        "no parameter `save`",
        "`keep` nothing",
        "a number that you typed",
    ];
    assert_each_has(&results(&fake), &expected);
    assert!(
        ["../escaped", "../t.md", "../elsewhere/t.md", "AGENTS.md"]
            .iter()
            .all(|path| !project.has(path))
    );
}

#[test]
fn setting_up_the_night_says_what_to_type_and_what_nobody_can_claim() {
    let night = json!({"each": ["n=1..2"], "tasks": [
        {"id": "口径", "title": "Which?", "owner_pool": "user", "answer_choices": ["log wage", "wage"]},
        {"id": "fit", "run": "cat fit.log # {{answer:口径}} {{n}}", "inputs": ["absent.dta"]},
    ]});
    let (fake, project) = led_by(vec![calls([
        ("add_tasks", night),
        ("check_board", json!({})),
    ])]);
    let printed = project.ok("orchestrator run tonight");
    let results = results(&fake);
    insta::assert_snapshot!(results[0]);
    assert!(
        results[1].contains("absent.dta does not exist"),
        "{results:?}"
    );
    printed.says("orchestrator task answer 口径 'log wage'");
    project.ok("orchestrator run again");
    assert!(
        fake.last()
            .system
            .contains("2 pending, 1 blocked; waiting for the user: 口径")
    );
    project
        .ok("orchestrator task add --id d --title '?' --pool user")
        .says("orchestrator task answer d \"...\"");
    project.write(".team/w/identity.md", "Works.");
    project
        .ok("orchestrator task add --id s --run true --needs stata")
        .says("no teammate has the pool and skills for s");
}

#[test]
fn it_mends_its_own_tasks_but_moves_nothing_that_is_the_users() {
    let add = |task: Value, update: bool| ("add_tasks", json!({"tasks": [task], "update": update}));
    let retry = |id: &str| ("retry_tasks", json!({"ids": [id]}));
    let wait = || ("wait_for_tasks", json!({}));
    let mended =
        json!({"id": "fit", "run": "cat fit.log", "estimates_from": "output#1", "table": "t.csv"});
    let (fake, project) = led_by(vec![
        calls([
            add(json!({"id": "fit", "run": "false"}), false),
            add(
                json!({"id": "ask", "title": "?", "owner_pool": "user"}),
                false,
            ),
            add(
                json!({"id": "after", "run": "true", "blocked_by": ["ask"]}),
                false,
            ),
            wait(),
        ]),
        calls([
            add(mended.clone(), false),
            add(mended, true),
            retry("fit"),
            wait(),
        ]),
        calls([
            add(json!({"id": "ask", "run": "true"}), true),
            add(json!({"id": "after", "run": "true"}), true),
            add(json!({"id": "theirs", "run": "false"}), true),
            retry("ask"),
            retry("theirs"),
            (
                "add_tasks",
                json!({"tasks": [{"run": "true"}], "each": ["k=@-"]}),
            ),
        ]),
    ]);
    project.add(json!({"id": "theirs", "run": "true"}));
    let _teammate = project.teammate("w");
    project.ok("orchestrator run go");
    let results = results(&fake);
    let (user, other) = ("only the user may move it", "you did not add theirs");
    let expected = [
        "Added 1",
        "answer ask",
        "Waiting for it: after",
        "retry_tasks",
        "set `update`",
        "Updated: fit",
        "Pending again",
        "make_plot: t.csv",
    ];
    assert_each_has(
        &results,
        &[
            &expected[..],
            &[
                user,
                "keep that in `blocked_by`",
                other,
                user,
                other,
                "reads no file",
            ],
        ]
        .concat(),
    );
    assert!(results[7].contains("0.3127401"), "{}", results[7]);
    assert_eq!(project.task("ask")["state"], "blocked");
}

#[test]
fn every_parameter_of_every_tool_is_described() {
    fn undescribed(path: String, schema: &Value) -> Vec<String> {
        let properties = schema.get("items").unwrap_or(schema)["properties"]
            .as_object()
            .into_iter()
            .flatten();
        let each = |(name, inner): (&String, &Value)| {
            let path = format!("{path}.{name}");
            let own = inner["description"]
                .as_str()
                .is_none_or(str::is_empty)
                .then(|| path.clone());
            own.into_iter().chain(undescribed(path, inner))
        };
        properties.flat_map(each).collect()
    }
    let (fake, project) = led_by(Vec::new());
    project.add(
        json!({"id": "a", "title": "t", "main_term": "rain", "report": "own", "max_attempts": 1}),
    );
    project.drain();
    project.ok("orchestrator run hello");
    let tools = fake
        .requests()
        .into_iter()
        .flat_map(|request| request.body["tools"].as_array().unwrap().clone());
    let lacking = tools.flat_map(|tool| {
        undescribed(
            tool["function"]["name"].to_string(),
            &tool["function"]["parameters"],
        )
    });
    assert_eq!(lacking.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_worker_hears_of_its_fellow_columns_the_baseline_and_the_decision() {
    let fake = Fake::scripted([call(
        "finish",
        json!({"summary": "which?", "status": "blocked"}),
    )]);
    let project = Project::with_model(&fake, Api::Chat);
    project.write("fit.log", LOG);
    project.add(json!([
        {"id": "base", "run": "cat {{log}}", "log": "fit.log", "estimates_from": "output#1", "main_term": "rain", "table": "t.csv"},
        {"id": "cut", "title": "Trim?", "description": "At 1%, or at 5% as the referee asks?", "owner_pool": "user"},
        {"id": "next", "title": "As the baseline, but trimmed", "blocked_by": "base,cut", "table": "t.csv", "report": "beta,note"},
    ]));
    project.ok("orchestrator task answer cut 'The second'");
    project.drain().exits(1);
    let request = fake.last();
    insta::assert_snapshot!(format!("{}\n\n{}", request.system, request.said[0]));
    let finish = request.body["tools"].as_array().unwrap().last().unwrap();
    let declared = finish["function"]["parameters"]["properties"]["result"]["properties"]
        .as_object()
        .unwrap();
    assert_eq!(
        declared.keys().take(2).collect::<Vec<_>>(),
        ["beta", "note"]
    );
}
