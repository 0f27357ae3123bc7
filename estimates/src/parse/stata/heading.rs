//! The row that names the dependent variable and the columns.

use crate::echo::is_stata_echo;
use crate::estimation::COEFFICIENT;
use crate::parse::columns::{Column, Layout, unknown_column};
use crate::term::{Rounding, Tested};

const STANDARD_ERRORS: &[&str] = &["Std. err.", "Std. Err.", "std. err.", "Std.Err."];

const COLUMNS: &[(&str, Column)] = &[
    ("t", Column::T),
    ("z", Column::Z),
    ("P>|t|", Column::P),
    ("P>|z|", Column::P),
    ("Beta", Column::Other),
    ("x-bar", Column::Other),
    ("X", Column::Other),
    ("DF", Column::Other),
    ("df", Column::Other),
];

pub(super) struct Heading {
    pub(super) depvar: Option<String>,
    pub(super) scale: String,
    pub(super) layout: Layout,
}

impl Heading {
    /// `None` for any other line, among them the headings of means and variances, which have errors but no tests.
    pub(super) fn of(text: &str) -> Option<Result<Heading, String>> {
        let (left, right) = text.split_once('|').filter(|_| !is_stata_echo(text))?;
        let left = left.trim_ascii();
        let right = right.trim_ascii();
        let Some((scale, rest)) = STANDARD_ERRORS
            .iter()
            .find_map(|error| split_at_words(right, error))
        else {
            let has_legend = right.starts_with("Coef") && right.ends_with("Legend");
            return has_legend
                .then(|| Err("the table has a legend in place of standard errors".to_owned()));
        };
        let is_coefficient = matches!(scale, "Coef." | "Coefficient" | "coefficient" | "Coeff.");
        let has_test = rest.contains("P>|")
            || rest
                .split_ascii_whitespace()
                .any(|word| matches!(word, "t" | "z"));
        // A second bar makes it a row of Markdown.
        if !(is_coefficient || has_test) || scale.contains('|') {
            return None;
        }
        let heading = layout(scale, rest).map(|layout| Heading {
            // `mfx` and `rdrobust` head the column of names instead.
            depvar: (!matches!(left, "" | "variable" | "Method")).then(|| left.to_owned()),
            scale: if is_coefficient { COEFFICIENT } else { scale }.to_owned(),
            layout,
        });
        Some(heading)
    }
}

fn split_at_words<'a>(text: &'a str, words: &str) -> Option<(&'a str, &'a str)> {
    let at = text
        .as_bytes()
        .windows(words.len())
        .position(|window| window == words.as_bytes())?;
    Some((text[..at].trim_ascii_end(), &text[at + words.len()..]))
}

fn layout(scale: &str, after_error: &str) -> Result<Layout, String> {
    if scale.is_empty() || scale.contains("  ") {
        return Err(unknown_column(scale));
    }
    let mut layout = Layout::new(&[Column::Beta, Column::Se], Rounding::Once);
    layout.test.tested = tested(scale);
    let mut rest = layout.push_known(after_error, COLUMNS);
    if let Some((level, after)) = interval(rest) {
        layout.push_interval(1.0 - level / 100.0);
        rest = layout.push_known(after, COLUMNS);
    }
    if rest.is_empty() {
        Ok(layout)
    } else {
        Err(unknown_column(rest))
    }
}

/// The level in `[95% conf. interval]` or `[ 95% C.I. ]`, and what follows.
fn interval(text: &str) -> Option<(f64, &str)> {
    let (inside, after) = text.strip_prefix('[')?.split_once(']')?;
    let (level, _) = inside.split_once('%')?;
    Some((level.trim_ascii().replace(',', ".").parse().ok()?, after))
}

fn tested(scale: &str) -> Tested {
    match scale.to_ascii_lowercase().as_str() {
        "coef." | "coefficient" | "coeff." | "margin" | "contrast" | "dy/dx" | "ey/ex"
        | "ey/dx" | "dy/ex" => Tested::Estimate,
        "irr" | "rrr" | "shr" | "exp(b)" => Tested::Logarithm,
        other if other.ends_with(" ratio") => Tested::Logarithm,
        // Among these is `dF/dx`, whose z tests a coefficient that is not printed.
        _ => Tested::Unknown,
    }
}
