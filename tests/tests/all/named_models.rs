//! One run gives many models, which are picked by name.

use crate::prelude::*;

fn models() -> [String; 3] {
    [
        regression("base", "lwage", 4360, &[("union", 0.180_021, 0.022_743)]),
        regression(
            "full",
            "lwage",
            4360,
            &[
                ("union", 0.080_112, 0.021_5),
                ("married", 0.046_68, 0.021_004),
            ],
        ),
        regression("", "hours", 3815, &[("union", -0.027_18, 0.015_138)]),
    ]
}

fn project_with(task: Value) -> Project {
    let project = Project::default().plain();
    project.write("printed", models().concat());
    project.add(task);
    project.drain().exits(0);
    project
}

fn names(project: &Project, source: &str) -> Value {
    column(
        &project
            .ok(&format!("orchestrator estimates {source} --json"))
            .json(),
        "name",
    )
}

#[test]
fn every_model_is_kept_under_a_name_that_others_do_not_change() {
    let project = project_with(json!({"id": "main", "run": "cat printed"}));
    let before = names(&project, "main");
    assert_eq!((&before[0], &before[1]), (&json!("base"), &json!("full")));
    assert!(text(&before[2]).starts_with("hours"), "{before}");
    project.ok("orchestrator task show main").says("full");

    let added = regression("", "hours", 900, &[("married", 0.5, 0.1)]);
    project.write("printed", added + &models().concat());
    project.ok("orchestrator task retry main");
    project.drain().exits(0);
    assert_eq!(names(&project, "main")[3], before[2]);
}

#[test]
fn a_saved_table_of_named_models_follows_them_and_outlasts_a_cleaning() {
    let project = project_with(json!({"id": "main", "run": "cat printed"}));
    project.write(
        "other.log",
        regression("iv", "lwage", 545, &[("union", 0.313_131, 0.1)]),
    );
    project.ok("orchestrator table 'main#full,b*' other.log#iv -o t.md --save");
    let cells = |project: &Project| {
        let row = project.ok("grep union t.md").stdout;
        Vec::from_iter(
            row.split('|')
                .skip(2)
                .take(3)
                .map(|cell| cell.trim()[..5].to_owned()),
        )
    };
    assert_eq!(cells(&project), ["0.080", "0.180", "0.313"]);

    project.write("printed", models().concat().replace("0.080112", "0.091112"));
    project.ok("orchestrator task retry main");
    project.drain().exits(0);
    assert_eq!(cells(&project), ["0.091", "0.180", "0.313"]);
    project.ok("orchestrator clean --older-than 0s");
    project.ok("orchestrator table main#full").says("0.091");
    project
        .sh("orchestrator table main#ful")
        .exits(2)
        .says("base, full");
}

#[test]
fn a_pick_by_position_stays_with_its_model_and_a_quiet_last_one_fails() {
    let project =
        project_with(json!({"id": "main", "run": "cp printed a.log", "estimates_from": "a.log#2"}));
    let added = regression("", "hours", 900, &[("married", 0.5, 0.1)]);
    project.write("printed", added + &models().concat());
    project.ok("orchestrator task retry main");
    project.drain().exits(0);
    assert_eq!(
        project.task("main")["result"]["terms"][0]["beta"],
        0.080_112
    );

    project.write(
        "quiet",
        models().concat() + ". quietly regress lwage union\n",
    );
    project.add(json!({"id": "last", "run": "cp quiet b.log", "estimates_from": "b.log#last"}));
    project.drain();
    assert!(text(&project.task("last")["reason"]).contains("quiet"));
}

#[test]
fn a_summary_is_laid_out_with_its_own_digits() {
    let project = Project::default().plain();
    project.write(
        "a.log",
        ". summarize lwage union\n\n    Variable |        Obs        Mean    Std. dev.       Min        Max\n\
         -------------+---------------------------------------------------------\n       \
         lwage |      4,360    1.649147    .5326094  -3.579079    4.05186\n       \
         union |      4,360    .2440367    .4295639          0          1\n\n",
    );
    insta::assert_snapshot!(
        project
            .ok("orchestrator table a.log --format markdown")
            .stdout
    );
}

#[test]
fn a_placebo_plot_gives_the_share_of_more_extreme_estimates() {
    let project = Project::default().plain();
    let placebo = |nth: i32| {
        regression(
            &format!("p{nth}"),
            "y",
            500,
            &[("treated", f64::from(nth - 20) / 100.0, 0.1)],
        )
    };
    project.write("placebo.log", String::from_iter((1..=40).map(placebo)));
    project.write(
        "real.log",
        regression("real", "y", 500, &[("treated", 0.185, 0.1)]),
    );
    project.ok("orchestrator plot placebo.log --kind placebo --against real.log -o p.svg");
    assert!(
        project
            .read("p.svg")
            .contains("Of 40 placebo estimates, 3 (7.5%)"),
        "{}",
        project.read("p.svg")
    );
}

#[test]
fn a_quiet_command_of_any_name_lends_no_name_to_the_model_before_it() {
    let project = Project::default().plain();
    let printed = regression("", "lwage", 4360, &[("union", 0.18, 0.02)]);
    for quiet in [
        "qui xtnbreg patents subsidy, fe",
        "qui did_imputation suicides id year first",
        "quietly {",
        "estpost summarize lwage",
        "estimates restore first",
    ] {
        project.write("a.log", format!("{printed}. {quiet}\n\n. est store next\n"));
        assert_ne!(names(&project, "a.log"), json!(["next"]), "{quiet}");
    }
    project.write("a.log", format!("{printed}. qui ivpoisson gmm y (x = z)\n"));
    project
        .sh("orchestrator table a.log#last")
        .exits(2)
        .says("quietly");
    let after =
        ". qui su lwage\n\n. qui bysort id: gen n = _N\n\n. est store own\n\n. qui log close\n";
    project.write("a.log", printed + after);
    project.ok("orchestrator table a.log#last").says("own");
}
