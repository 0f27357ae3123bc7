//! Whole figures, from results to SVG.

use results::field::BETA;
use serde_json::{Value, json};
use system::Result;
use task_core::Task;

use super::{Kind, Options, draw};
use crate::tables::names::Pattern;
use crate::tables::style::Content;
use crate::tables::tests::{grid, task, term, with_results};

fn svg(tasks: &[Task], options: Options) -> Result<String> {
    with_results(tasks, |results| draw(results, &options, &|_| None)).map(|figure| figure.svg)
}

fn of_kind(kind: Kind) -> Options {
    Options {
        kind,
        ..Options::default()
    }
}

fn study(names: &[&str]) -> Vec<Task> {
    let terms = (0u8..)
        .zip(names)
        .map(|(nth, name)| {
            let beta = 0.1 * f64::from(nth) - 0.15;
            json!({"term": name, "beta": beta, "se": 0.05, "p": 0.5, "ci_low": beta - 0.1, "ci_high": beta + 0.1})
        });
    vec![task(
        "a",
        json!({}),
        json!({"terms": terms.collect::<Vec<_>>()}),
    )]
}

#[test]
fn a_coefficient_plot_has_a_series_for_each_task() {
    let ratios = |id, title, beta| {
        let terms = [
            term("x", beta, 0.3, 0.1),
            term("<z>", 0.5, 0.1, 0.0),
            term("_cons", 9.0, 1.0, 0.0),
        ];
        task(
            id,
            json!({"title": title}),
            json!({"df": 200, "terms": terms, "scale": "Odds Ratio"}),
        )
    };
    insta::assert_snapshot!(
        "coef",
        svg(
            &[ratios("a", "基准", 2.0), ratios("stale", "B", 1.5)],
            of_kind(Kind::Coef)
        )
        .unwrap()
    );
}

#[test]
fn an_event_study_is_in_order_of_time_and_leaves_out_the_controls() {
    let tasks = study(&["lag1", "lag0", "lead2", "2001.year", "2002.year", "age"]);
    insta::assert_snapshot!("event", svg(&tasks, of_kind(Kind::Event)).unwrap());
}

#[test]
fn tasks_can_be_the_periods() {
    let period = |k: i8| task(&format!("k{k}"), json!({"k": k}), json!({BETA: k, "se": 1}));
    let options = Options {
        time: Some("{{k}}".to_owned()),
        reference: Some(0.0),
        ..of_kind(Kind::Event)
    };
    let figure = svg(&[2, -1, 1].map(period), options).unwrap();
    assert_eq!(figure.matches("<title>").count(), 3);
    assert!(figure.contains("the reference period, 0."), "{figure}");
}

#[test]
fn a_curve_is_sorted_above_the_keys_that_vary() {
    let content = Content {
        keep: Pattern::list("x"),
        ..Content::default()
    };
    insta::assert_snapshot!(
        "curve",
        svg(
            &grid(),
            Options {
                content,
                ..of_kind(Kind::Curve)
            }
        )
        .unwrap()
    );
}

#[test]
fn what_cannot_be_drawn_truthfully_is_refused() {
    let flat = |id, scale| task(id, json!({}), json!({BETA: 1, "se": 1, "scale": scale}));
    for (tasks, options, cause) in [
        (
            grid(),
            of_kind(Kind::Curve),
            "choose with --keep from x, age2",
        ),
        (grid(), of_kind(Kind::Event), "no terms have event times"),
        (
            study(&["1.a", "2.a", "1.b", "2.b"]),
            of_kind(Kind::Event),
            "several sets of terms",
        ),
        (
            study(&["lead1", "lag0"]),
            Options {
                reference: Some(-1.0),
                ..of_kind(Kind::Event)
            },
            "has an estimate, lead1",
        ),
        (
            vec![flat("a", "coef"), flat("b", "IRR")],
            of_kind(Kind::Coef),
            "only one gives ratios",
        ),
        (
            vec![task("a", json!({}), json!({"n": 1}))],
            of_kind(Kind::Coef),
            "no estimate to plot",
        ),
    ] {
        let error = svg(&tasks, options).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn extreme_or_absent_values_give_finite_positions() {
    let results = [
        json!({BETA: 0, "se": 0}),
        json!({BETA: 1e308, "se": 1e308}),
        json!({BETA: 1e-300}),
        Value::Null,
    ];
    for (result, kind) in results
        .iter()
        .flat_map(|result| [(result, Kind::Coef), (result, Kind::Curve)])
    {
        let figure = svg(&[task("a", json!({}), result.clone())], of_kind(kind)).unwrap();
        assert!(!figure.contains("NaN"), "{figure}");
        assert!(!figure.contains("inf"), "{figure}");
    }
}
