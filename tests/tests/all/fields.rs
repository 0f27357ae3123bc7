//! A field is always the field, and no entrance drops one in silence.

use crate::prelude::*;

#[test]
fn a_guard_holds_when_it_is_mentioned_and_a_slip_for_one_is_refused() {
    let project = Project::default();
    project.write("data.csv", "keep");
    project.add(json!({"id": "a", "title": "Only in {{may_change}}", "run": "rm data.csv", "may_change": "out"}));
    project.drain().exits(1);
    assert_eq!(project.read("data.csv"), "keep");
    assert_eq!(project.task("a")["title"], "Only in out");
    project
        .sh("orchestrator task add --run true --set may_chnage=out")
        .exits(2)
        .says("`may_change`");
}

#[test]
fn an_update_keeps_or_names_every_field() {
    let project = Project::default();
    project.add(
        json!({"id": "a", "description": "Old", "check": "true", "may_change": "src", "y": 1}),
    );
    project.ok("orchestrator task add --update --id a --description New");
    let task = project.task("a");
    assert_eq!(
        json!([
            task["description"],
            task["check"],
            task["may_change"],
            task["y"]
        ]),
        json!(["New", "true", ["src"], 1])
    );
    project
        .ok("orchestrator task add --update --id a --check ''")
        .says("drops fields from a (check)");
    project.write("t.csv", "id,description,check\na,New,-\n");
    project
        .ok("orchestrator task add --update t.csv")
        .says("drops fields from a (may_change)");
}

#[test]
fn a_repeated_flag_keeps_its_commas_where_an_item_may_have_one() {
    let project = Project::default();
    project.ok(
        "orchestrator task add --id d --title '?' --answer-choices 'Yes, keep' --answer-choices No \
        --outputs a,b --outputs 'c, d.csv'",
    );
    let task = project.task("d");
    assert_eq!(task["answer_choices"], json!(["Yes, keep", "No"]));
    assert_eq!(task["outputs"], json!(["a", "b", "c, d.csv"]));
}

#[test]
fn a_subagent_obeys_a_check_and_refuses_what_it_cannot_obey() {
    let fake = Fake::scripted([
        call(
            "spawn_subagent",
            json!({"run": "touch f", "check": "false"}),
        ),
        call(
            "spawn_subagent",
            json!({"run": "touch f", "blocked_by": ["a"]}),
        ),
        say("done"),
    ]);
    let project = Project::with_model(&fake, Api::Chat);
    project.ok("orchestrator run go");
    assert!(!project.has("f"));
    assert!(fake.requests()[2].mentions("`blocked_by` is for a task on the board"));
}

#[test]
fn a_basis_of_any_size_is_kept_whole() {
    let project = Project::default();
    let names = Vec::from_iter((0..900).map(|nth| format!("{nth:0200}")));
    project.add(json!([
        {"id": "a", "run": "for n in {0..899}; do touch $(printf %0200d $n); done", "outputs": names},
        {"id": "b", "run": "true", "blocked_by": "a"},
    ]));
    project.drain().exits(0);
    assert!(project.read(".tasks/done-b.json").len() < 2000);
    project.write(&names[899], "changed");
    project
        .sh("orchestrator verify b")
        .exits(1)
        .says("0899 changed");
}

#[test]
fn an_odds_ratio_on_the_other_side_of_one_is_flagged() {
    let project = Project::default();
    for (id, ratio) in [("a", 1.4), ("b", 0.6)] {
        project.write(
            id,
            json!({"beta": ratio, "se": 0.1, "scale": "Odds Ratio"}).to_string(),
        );
        project.add(json!({"id": id, "run": format!("cat {id}"), "table": "t.csv"}));
    }
    project.drain().exits(0);
    project
        .ok("orchestrator report")
        .says("b has the opposite sign to a");
}

#[test]
fn a_derived_id_never_changes() {
    let project = Project::default();
    project.write(
        "t.csv",
        "run,Private View,may_change,y\ntrue,yes,\"a,b\",1\n",
    );
    assert_eq!(
        project.ok("orchestrator task add t.csv").stdout.trim(),
        "t-04896c09526b"
    );
}
