//! The two columns of statistics above a table of statsmodels or linearmodels.

use crate::estimation::{Estimation, Program, R2Kind};
use crate::parse::fields::fields;
use crate::parse::lines::{Cursor, Line, is_blank, is_rule_of};
use crate::printed::{Mark, Printed};

const TALLEST: usize = 30;

pub(super) struct Header<'a> {
    lines: Vec<Line<'a>>,
    pub(super) first_line: u64,
}

impl<'a> Header<'a> {
    /// The header of the table whose heading row follows `cursor`. A table may also be printed
    /// without one.
    pub(super) fn above(cursor: Cursor<'a>) -> Header<'a> {
        let mut above = cursor.above().take(TALLEST).peekable();
        let Some(rule) =
            above.next_if(|line| is_rule_of(b'=', line.text) || is_rule_of(b'-', line.text))
        else {
            return Header {
                lines: Vec::new(),
                first_line: cursor.last_line() + 1,
            };
        };
        let lines: Vec<_> =
            std::iter::from_fn(|| above.next_if(|line| !is_rule_of(b'=', line.text))).collect();
        let names_depvar = |line: &Line| {
            [
                "Dep. Variable:",
                "Dependent Variable:",
                "Dependent variable:",
            ]
            .iter()
            .any(|it| line.text.contains(it))
        };
        match above.next() {
            Some(top) if lines.iter().any(names_depvar) => {
                let title = above.next().filter(|line| !is_blank(line.text));
                Header {
                    lines,
                    first_line: title.unwrap_or(top).number,
                }
            }
            _ => Header {
                lines: Vec::new(),
                first_line: rule.number,
            },
        }
    }

    pub(super) fn describe(&self, notes: &[Line], estimation: &mut Estimation) {
        let mut residual_df = None;
        let mut is_nonrobust = false;
        for line in self.lines.iter().rev().chain(notes) {
            for field in fields(line.text, b':') {
                let count = || Printed::count(field.word(), Mark::Point, line.number);
                match (field.label, estimation.program) {
                    ("Dep. Variable" | "Dependent Variable" | "Dependent variable", _) => {
                        estimation.depvar = Some(field.value.to_owned())
                    }
                    ("No. Observations" | "Sample size", _) => estimation.obs = count(),
                    ("Model", _) if field.value == "PH Reg" => {
                        estimation.command = Some("phreg".to_owned())
                    }
                    ("Model", Program::Statsmodels) => {
                        estimation.command = field.word().split('(').next().map(str::to_lowercase);
                    }
                    ("Estimator", Program::Linearmodels) => {
                        estimation.command = Some(field.value.replace('-', ""))
                    }
                    ("Included effects", _) => {
                        estimation.absorbed = field.value.split(", ").map(str::to_owned).collect()
                    }
                    ("Num Clusters", _) => estimation.clusters = count(),
                    ("Df Residuals", _) => residual_df = count(),
                    ("Covariance Type", _) => is_nonrobust = field.value == "nonrobust",
                    (label, _) => {
                        if let Some(kind) = r2_kind(label)
                            && let Some(printed) =
                                Printed::parse(field.word(), Mark::Point, line.number)
                        {
                            estimation.add_r2(kind, printed);
                        }
                    }
                }
            }
        }
        // With clusters, the tests have fewer degrees of freedom than the header gives.
        if is_nonrobust && let Some(df) = residual_df {
            estimation.set_df(df.value);
        }
    }
}

fn r2_kind(label: &str) -> Option<R2Kind> {
    Some(match label {
        "R-squared" => R2Kind::Plain,
        "R-squared (uncentered)" => R2Kind::Uncentered,
        "Adj. R-squared" | "Adj. R-squared (uncentered)" => R2Kind::Adjusted,
        "R-squared (Within)" => R2Kind::Within,
        "Pseudo R-squ." | "Pseudo R-squ. (CS)" | "Pseudo R-squared" => R2Kind::Pseudo,
        _ => return None,
    })
}
