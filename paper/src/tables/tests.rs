//! Whole tables, from results to text.

use results::field::BETA;
use serde_json::{Value, json};
use system::Result;
use task_core::{Table, Task};

use super::changes::Changes;
use super::entries::Results;
use super::names::{Labels, Name, Pattern};
use super::style::{Below, Content, Indicator, Style};
use super::words::Words;
use super::{Format, Target, changes, write};
use crate::language::Language;

pub fn term(name: &str, beta: f64, se: f64, p: f64) -> Value {
    json!({"term": name, BETA: beta, "se": se, "p": p})
}

/// A task with these keys, which is done unless its result is null.
pub fn task(id: &str, mut keys: Value, result: Value) -> Task {
    let state = if result.is_null() { "pending" } else { "done" };
    let fields = json!({"id": id, "run": ":", "table": "t.csv", "state": state, "result": result});
    keys.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    serde_json::from_value(keys).unwrap()
}

/// The task `stale` is stale.
pub fn with_results<T>(tasks: &[Task], use_them: impl FnOnce(&Results) -> T) -> T {
    use_them(&Results::new(&Table::all(tasks)[0], tasks, |id| {
        id.as_str() == "stale"
    }))
}

fn shown(tasks: &[Task], style: &Style, format: Format) -> Result<String> {
    let written = with_results(tasks, |results| {
        write(
            results,
            style,
            &Target {
                format,
                name: "t",
                width: Some(80),
            },
        )
    })?;
    Ok(String::from_utf8(written.bytes).unwrap() + &written.warnings.join("\n"))
}

/// Two outcomes, two weights and two sets of controls. The groups alternate, as in a grid.
pub fn grid() -> Vec<Task> {
    let one = |nth: u8| {
        let y = ["wage", "hours"][usize::from(nth / 4)];
        let w = ["pop", ""][usize::from(nth % 2)];
        let has_controls = nth % 4 > 1;
        let mut terms = vec![term(
            "x",
            0.09 - 0.02 * f64::from(nth),
            0.02,
            0.004 + 0.015 * f64::from(nth),
        )];
        terms.extend(has_controls.then(|| term("age2", 0.5, 0.1, 0.0)));
        let result = json!({"terms": terms, "obs": 500, "r2": 0.1 * f64::from(nth), "absorbed": ["firm"], "cluster": "firm"});
        task(&format!("t{nth}"), json!({"y": y, "w": w}), result)
    };
    (0..8).map(one).collect()
}

fn paper_style() -> Style {
    let labels = [
        ("x", "Treated for a year or more before the survey"),
        ("pop", "Weighted"),
        ("", "Unweighted"),
        ("r2", "tex:$R^2$"),
    ];
    let content = Content {
        labels: Labels(
            labels
                .map(|(name, label)| (Name::new(name), label.parse().unwrap()))
                .into(),
        ),
        indicators: vec![Indicator {
            label: Words::new("Controls"),
            patterns: Pattern::list("age*"),
        }],
        rows: vec![(Words::new("Weights"), "{{w}}".to_owned())],
        group_by: vec!["{{w}}".to_owned()],
        panel_by: Some("{{y}}".to_owned()),
        caption: Some(Words::new("Δ pay & hours")),
        notes: vec![Words::new("Age ≥ 30.")],
        ..Content::default()
    };
    Style {
        content,
        row_digits: vec![(Pattern::new("r2"), 2)],
        ..Style::default()
    }
}

#[test]
fn one_layout_with_panels_and_groups_feeds_every_format() {
    for (name, format) in [
        ("text", Format::Text),
        ("latex", Format::Tex),
        ("markdown", Format::Md),
        ("html", Format::Html),
    ] {
        let table = shown(&grid(), &paper_style(), format)
            .unwrap()
            .replace(super::html::STYLE, "");
        insta::assert_snapshot!(format!("panels-{name}"), table);
    }
    let transposed = Style {
        transpose: true,
        ..paper_style()
    };
    insta::assert_snapshot!(
        "panels-transposed",
        shown(&grid(), &transposed, Format::Md).unwrap()
    );
}

fn mixed() -> Vec<Task> {
    let stata = [
        term("x", 0.08, 0.02, 0.0001),
        term("c.x#c.z", -0.00007, 0.00001, 0.0),
        term("_cons", 1.5, 0.2, 0.0),
    ];
    let r = [
        term("(Intercept)", 1.2, 0.7, 0.09),
        term("z", 0.0001, 0.3, 0.99),
        term("z:x", 0.002, 0.004, 0.6),
    ];
    vec![
        task(
            "stata",
            json!({}),
            json!({"terms": stata, "term": "x", BETA: 0.08, "obs": 90, "depvar": "y", "program": "stata"}),
        ),
        task(
            "stale",
            json!({"title": "In R"}),
            json!({"terms": r, "obs": 80, "depvar": "v", "adj_r2": null}),
        ),
        task(
            "odds",
            json!({}),
            json!({"term": "z", BETA: 2.0, "se": 0.5, "p": "< 0.01", "p_max": 0.01, "scale": "Odds Ratio"}),
        ),
        task("later", json!({}), Value::Null),
    ]
}

#[test]
fn terms_of_different_programs_share_rows_with_any_second_line() {
    let table = |below, language| {
        let style = Style {
            below: Some(below),
            content: Content {
                language,
                ..Content::default()
            },
            ..Style::default()
        };
        shown(&mixed(), &style, Format::Text).unwrap()
    };
    let all = [
        (Below::Se, Language::En),
        (Below::T, Language::Zh),
        (Below::P, Language::En),
        (Below::Ci, Language::En),
    ];
    insta::assert_snapshot!(
        "second-lines",
        all.map(|(below, language)| table(below, language))
            .join("\n")
    );
}

#[test]
fn keep_gives_the_order_and_too_few_digits_a_warning() {
    let content = Content {
        keep: Pattern::list("_cons,*x*"),
        drop: Pattern::list("x"),
        ..Content::default()
    };
    let style = Style {
        content,
        digits: Some(3),
        star_levels: vec![],
        fields: vec!["obs".to_owned()],
        ..Style::default()
    };
    insta::assert_snapshot!("kept", shown(&mixed(), &style, Format::Md).unwrap());
}

#[test]
fn a_wide_or_long_table_is_split_and_loses_no_column() {
    let one = |nth: u32| {
        task(
            &format!("t{nth}"),
            json!({}),
            json!({BETA: 1000 + nth, "se": 0.5}),
        )
    };
    let tasks: Vec<Task> = (0..60).map(one).collect();
    for (transpose, format, start, parts) in [
        (false, Format::Tex, "\\toprule", 6),
        (true, Format::Tex, "\\toprule", 2),
        (false, Format::Text, BETA, 12),
    ] {
        let table = shown(
            &tasks,
            &Style {
                transpose,
                ..Style::default()
            },
            format,
        )
        .unwrap();
        assert_eq!(table.matches(start).count(), parts, "{table}");
        for nth in 1000..1060 {
            assert_eq!(
                table.matches(&format!("{nth}.000")).count(),
                1,
                "{nth} in {table}"
            );
        }
    }
}

#[test]
fn a_slip_in_an_option_is_named() {
    let error = |content| {
        shown(
            &grid(),
            &Style {
                content,
                ..Style::default()
            },
            Format::Text,
        )
        .unwrap_err()
        .to_string()
    };
    let keep = error(Content {
        keep: Pattern::list("x,agee"),
        ..Content::default()
    });
    assert_eq!(keep, "--keep agee matches no term; the terms are x, age2");
    let bare = error(Content {
        group_by: vec!["w".to_owned()],
        ..Content::default()
    });
    assert_eq!(
        bare,
        "--group-by takes a template; for a key, write '{{w}}'"
    );
    let unknown = error(Content {
        panel_by: Some("{{z}}".to_owned()),
        ..Content::default()
    });
    assert!(
        unknown.starts_with("--panel-by has {{z}}, but the task's keys are: id, y, w"),
        "{unknown}"
    );
}

#[test]
fn changes_are_against_the_last_other_result() {
    let version = |day: u8, terms: Value, obs: u32| {
        task(
            "a",
            json!({"finished_at": format!("2020-01-0{day}T00:00:00Z")}),
            json!({"terms": terms, "obs": obs}),
        )
    };
    let same = term("same", 1.0, 1.0, 0.3);
    let history = [
        version(1, json!([]), 1),
        version(
            2,
            json!([
                term("x", 0.05, 0.02, 0.02),
                term("z", 0.50001, 0.1, 0.0),
                same,
                term("old", 1.0, 1.0, 0.3)
            ]),
            90,
        ),
        task("a", json!({}), Value::Null),
        version(
            3,
            json!([
                term("x", -0.01, 0.02, 0.6),
                term("z", 0.50002, 0.1, 0.0),
                same
            ]),
            80,
        ),
    ];
    let table = with_results(&history[3..], |results| {
        let earlier = |task: &Task| Ok(changes::earlier(task, history.iter().cloned()));
        let changes = Changes::find(results, &Style::default(), earlier).unwrap();
        super::terminal::write(&changes.lay_out(results, &Style::default()), None)
    });
    insta::assert_snapshot!("changes", table);
}

#[test]
fn a_printed_value_that_lies_halfway_keeps_its_last_digit_or_is_named() {
    let result = json!({"terms": [term("x", 0.1685, 0.02, 0.01)], "program": "r"});
    let tasks = [task("a", json!({}), result)];
    let usual = shown(&tasks, &Style::default(), Format::Md).unwrap();
    assert!(
        usual.contains("| 0.1685** |") && !usual.contains("halfway"),
        "{usual}"
    );
    let three = Style {
        digits: Some(3),
        ..Style::default()
    };
    let rounded = shown(&tasks, &three, Format::Md).unwrap();
    assert!(rounded.contains("lies halfway"), "{rounded}");
}

#[test]
fn an_r2_goes_by_its_kind() {
    let table = |kinds: [&str; 2]| {
        let one = |kind| json!({"terms": [term("x", 0.1685, 0.02, 0.01)], "program": "r", "r2": 0.25, "r2_kind": kind, "adj_r2": 0.25});
        shown(
            &[
                task("a", json!({}), one(kinds[0])),
                task("b", json!({}), one(kinds[1])),
            ],
            &Style::default(),
            Format::Md,
        )
        .unwrap()
    };
    let [pseudo, adjusted, mixed] = [["pseudo"; 2], ["adjusted"; 2], ["r2", "pseudo"]].map(table);
    assert!(pseudo.contains("| Pseudo R²"), "{pseudo}");
    assert_eq!(adjusted.matches("R²").count(), 1, "{adjusted}");
    assert!(
        mixed.contains("| R²") && mixed.contains("R² in (2): Pseudo R²."),
        "{mixed}"
    );
}
