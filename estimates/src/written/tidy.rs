//! A data frame with a row for each term, as `broom::tidy` makes it.

use std::collections::HashSet;

use crate::estimation::{Estimation, Program};
use crate::table::frame::Frame;
use crate::table::grid::Row;
use crate::table::labels;
use crate::term::Term;

const NAME: &[&str] = &[
    "term",
    "variable",
    "var",
    "parm",
    "parameter",
    "predictors",
    "coefficient",
    "变量",
];
const BETA: &[&str] = &[
    "estimate",
    "estimates",
    "coef",
    "coeff",
    "coefficient",
    "beta",
    "b",
    "att",
    "系数",
];
const STATISTIC: &[&str] = &["statistic", "t", "z", "tvalue", "zvalue", "tstat"];
const P: &[&str] = &["p", "pvalue", "pval", "prt", "prz", "pt", "pz"];
const LOW: &[&str] = &["conflow", "cilow", "cilower"];
const HIGH: &[&str] = &["confhigh", "cihigh", "ciupper"];
const MODEL: &[&str] = &["model", "modelid", "spec", "specification", "column"];

/// Whether no two rows have the same cells in these columns.
fn tell_rows_apart(frame: &Frame, columns: &[usize]) -> bool {
    let mut seen = HashSet::new();
    let mut rows = frame.body.iter();
    rows.all(|row| {
        seen.insert(Vec::from_iter(
            columns.iter().map(|at| &row.cells[*at].text),
        ))
    })
}

/// The columns that part the models: those before the term's, such as a sample's, and later ones if
/// a term would otherwise stand twice.
fn parting(frame: &Frame, keys: &[String], name: usize) -> Vec<usize> {
    let before = Vec::from_iter((0..name).filter(|at| !keys[*at].is_empty()));
    let is_words = |at: usize| {
        let mut cells = frame.body.iter().map(|row| &row.cells[at]);
        cells.all(|cell| cell.text.contains(char::is_alphabetic) && frame.values(cell).is_empty())
    };
    let later = (name + 1..keys.len()).filter(|at| MODEL.contains(&&*keys[*at]) || is_words(*at));
    let later = Vec::from_iter(later);
    let mut tries = [&[][..]]
        .into_iter()
        .chain(later.chunks(1))
        .chain([&later[..]]);
    let more = tries.find(|more| tell_rows_apart(frame, &[&before[..], more, &[name]].concat()));
    [&before, more.unwrap_or_default()].concat()
}

/// `None` for any other table.
pub(super) fn estimations(frame: &Frame) -> Option<Vec<Estimation>> {
    let keys = Vec::from_iter((0..frame.width()).map(|at| labels::key(frame.heading(at))));
    let find =
        |names: &[&str], from| (from..keys.len()).find(|at| names.contains(&keys[*at].as_str()));
    let mut errors = (1..keys.len()).filter(|at| labels::is_error(&keys[*at]));
    let se = errors.next().filter(|_| errors.next().is_none())?;
    let beta = (1..se).rfind(|at| BETA.contains(&keys[*at].as_str()))?;
    let name = find(NAME, 0).filter(|name| *name < beta).unwrap_or(0);
    let parting = parting(frame, &keys, name);
    let part = |row: &Row| {
        let named = |at: &usize| format!("{}={}", frame.heading(*at), row.cells[*at].text);
        Vec::from_iter(parting.iter().map(named)).join(" ")
    };

    let mut estimations: Vec<Estimation> = Vec::new();
    for row in &frame.body {
        let number = |at: Option<usize>| frame.values(&row.cells[at?]).pop()?.numbers.pop();
        let Some(estimate) = number(Some(beta)) else {
            continue;
        };
        let own_name = Some(part(row)).filter(|part| !part.is_empty());
        let term = Term {
            se: number(Some(se)),
            statistic: number(find(STATISTIC, beta)),
            p: number(find(P, beta)).filter(|p| (0.0..=1.0).contains(&p.value)),
            ci_low: number(find(LOW, beta)),
            ci_high: number(find(HIGH, beta)),
            ..Term::new(row.cells[name].text.clone(), estimate)
        };
        match estimations
            .iter_mut()
            .find(|other| other.own_name == own_name)
        {
            Some(estimation) => estimation.terms.push(term),
            None => estimations.push(Estimation {
                own_name,
                command: Some("tidy".to_owned()),
                terms: vec![term],
                ..Estimation::new(Program::Table, frame.first_line()..=frame.last_line())
            }),
        }
    }
    Some(estimations)
}
