//! What R prints below a matrix.

use crate::estimation::{Estimation, R2Kind};
use crate::parse::fields::fields;
use crate::parse::lines::{Cursor, Line, starts_with_any};
use crate::printed::{Mark, Printed};

const LEGEND_STARTS: &[&str] = &["Signif. codes", "0 ‘***’", "0 '***'"];

const STARTS: &[&str] = &[
    "Residual standard error:",
    "Multiple R-",
    "F-statistic",
    "(Dispersion parameter",
    "Null deviance:",
    "Residual deviance:",
    "AIC:",
    "Number of Fisher Scoring",
    "Total Sum of Squares:",
    "Residual Sum of Squares:",
    "R-Squared:",
    "Adj. R-Squared:",
    "Chisq:",
    "RMSE:",
    "Within R2:",
    "Log-Likelihood:",
    "BIC:",
    "Over-dispersion parameter:",
    "F-test (1st stage)",
    "Wu-Hausman",
    "Sargan",
    "Wald test:",
    "Diagnostic tests:",
    "df1 ",
    "Weak instruments",
    "... ",
];

/// Moves `end` past the footer, and returns its lines. Only a summary has more than the legend.
pub(super) fn read<'a>(end: &mut Cursor<'a>, is_summary: bool) -> Vec<Line<'a>> {
    let is_statistic =
        |text: &str| starts_with_any(text, STARTS) || text.ends_with("deleted due to missingness)");
    end.footer(|text| {
        text == "---" || starts_with_any(text, LEGEND_STARTS) || (is_summary && is_statistic(text))
    })
}

pub(super) fn describe(footer: &[Line], estimation: &mut Estimation, mark: Mark) {
    for line in footer
        .iter()
        .filter(|line| !starts_with_any(line.text, LEGEND_STARTS))
    {
        for field in fields(line.text, b':') {
            if let Some(kind) = r2_kind(field.label)
                && let Some(printed) = Printed::parse(field.word(), mark, line.number)
            {
                estimation.add_r2(kind, printed);
            }
        }
    }
    // Other functions may test with other degrees of freedom than they print.
    if matches!(estimation.command.as_deref(), Some("lm" | "glm"))
        && let Some(df) = footer.iter().find_map(|line| residual_df(line.text))
    {
        estimation.set_df(df);
    }
}

fn r2_kind(label: &str) -> Option<R2Kind> {
    Some(match label {
        "Multiple R-squared"
        | "Multiple R-Squared"
        | "R-Squared"
        | "Multiple R-squared(full model)" => R2Kind::Plain,
        "Adjusted R-squared" | "Adj. R-Squared" | "Adj. R2" => R2Kind::Adjusted,
        "Within R2" | "Multiple R-squared(proj model)" => R2Kind::Within,
        "Adj. Pseudo R2" => R2Kind::AdjustedPseudo,
        _ => return None,
    })
}

fn residual_df(text: &str) -> Option<f64> {
    let (_, rest) = text.strip_prefix("Residual ")?.split_once(" on ")?;
    rest.split_ascii_whitespace()
        .next()?
        .parse::<u32>()
        .ok()
        .map(f64::from)
}

/// `survreg`, and `coxph` outside its summary, give their sample size some lines under the matrix.
pub(super) fn describe_survival(end: Cursor, estimation: &mut Estimation, mark: Mark) {
    if matches!(estimation.command.as_deref(), Some("survreg" | "coxph"))
        && estimation.obs.is_none()
        && let Some(line) = end.take(10).find(|line| line.text.starts_with("n="))
    {
        let count = fields(line.text, b'=').next().map(|field| field.word());
        estimation.obs = count.and_then(|count| Printed::count(count, mark, line.number));
    }
}
