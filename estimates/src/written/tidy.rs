//! A data frame with a row for each term, as `broom::tidy` makes it.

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

/// `None` for any other table. Columns before the term's, such as a sample's, part the models.
pub(super) fn estimations(frame: &Frame) -> Option<Vec<Estimation>> {
    let keys = Vec::from_iter((0..frame.width()).map(|at| labels::key(frame.heading(at))));
    let find =
        |names: &[&str], from| (from..keys.len()).find(|at| names.contains(&keys[*at].as_str()));
    let mut errors = (1..keys.len()).filter(|at| labels::is_error(&keys[*at]));
    let se = errors.next().filter(|_| errors.next().is_none())?;
    let beta = (1..se).rfind(|at| BETA.contains(&keys[*at].as_str()))?;
    let name = find(NAME, 0).filter(|name| *name < beta).unwrap_or(0);
    let parting = Vec::from_iter((0..name).filter(|at| !keys[*at].is_empty()));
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
