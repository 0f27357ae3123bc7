//! What R prints above a matrix. A bare matrix has no header, and must not take that of an earlier
//! model.

use super::call;
use crate::estimation::Estimation;
use crate::parse::fields::fields;
use crate::parse::lines::{Cursor, Line, is_blank, starts_with_any};
use crate::printed::{Mark, Printed};

const TALLEST: usize = 60;

const FIXEST_STARTS: &[&str] = &[
    "Observations:",
    "Fixed-effects:",
    "Standard-errors:",
    "Dep. Var.:",
    "Dep. var.:",
    "Varying slopes:",
    "Weights:",
    "Offset:",
    "Sample",
    "Subset:",
    "|- ",
    "Endo.",
    "Instr.",
    "Second stage:",
    "First stage:",
];

/// How the title of a model with no call starts, and the function that fits it.
const TITLES: &[(&str, &str)] = &[
    ("OLS estimation", "feols"),
    ("TSLS estimation", "feols"),
    ("Poisson estimation", "fepois"),
    ("GLM estimation", "feglm"),
    ("ML estimation, family = Negative Binomial", "fenegbin"),
    ("ML estimation", "femlm"),
    ("Linear mixed model fit", "lmer"),
    ("Generalized linear mixed model fit", "glmer"),
    ("Linear mixed-effects model fit", "lme"),
    ("t test of coefficients", "coeftest"),
    ("z test of coefficients", "coeftest"),
];

pub(super) struct Header<'a> {
    /// In the order of the text.
    lines: Vec<Line<'a>>,
    /// The `m1` of an echoed `> summary(m1)`.
    name: Option<&'a str>,
    pub(super) first_line: u64,
}

impl<'a> Header<'a> {
    /// The header of the matrix whose `heading` follows `cursor`.
    pub(super) fn above(cursor: Cursor<'a>, heading: Line) -> Header<'a> {
        let mut lines: Vec<Line> = cursor
            .above()
            .take(TALLEST)
            .take_while(|line| !line.text.starts_with("> "))
            .collect();
        lines.truncate(height(&lines, heading.text));
        lines.reverse();
        let first_line = lines.first().map_or(heading.number, |line| line.number);
        let mut earlier = cursor.above().skip_while(|line| line.number >= first_line);
        Header {
            name: earlier
                .find(|line| !is_blank(line.text))
                .and_then(|line| call::shown_object(line.text)),
            first_line,
            lines,
        }
    }

    /// Whether statistics of the fit may follow the matrix.
    pub(super) fn is_summary(&self) -> bool {
        self.lines
            .first()
            .is_some_and(|line| titled(line.text) != Some("coeftest"))
    }

    pub(super) fn describe(&self, estimation: &mut Estimation, mark: Mark) {
        estimation.command = self
            .lines
            .first()
            .and_then(|line| titled(line.text))
            .map(str::to_owned);
        if let Some(call) = self.call() {
            estimation.command = call::function(&call).map(str::to_owned);
            estimation.depvar = call::depvar(&call).map(str::to_owned);
            estimation.call = call;
        }
        estimation.own_name = self.name.map(str::to_owned);
        for line in &self.lines {
            describe_line(*line, estimation, mark);
        }
        if let Some(df) = self.fixest_df(estimation) {
            estimation.set_df(df);
        }
    }

    /// What fixest tests with by default: one less than the clusters, where those are a fixed effect.
    fn fixest_df(&self, estimation: &Estimation) -> Option<f64> {
        let effects = self
            .lines
            .iter()
            .find_map(|line| line.text.strip_prefix("Fixed-effects:"))?;
        let size = |effect: &str| {
            let (_, size) = effect
                .trim()
                .rsplit_once(": ")
                .filter(|(name, _)| Some(*name) == estimation.cluster.as_deref())?;
            Printed::count(size, Mark::Point, 0)
        };
        Some(effects.split(", ").find_map(size)?.value - 1.0)
    }

    /// The call on one line.
    fn call(&self) -> Option<String> {
        let start = self
            .lines
            .iter()
            .position(|line| line.text.starts_with("Call:"))?;
        let parts: Vec<_> = self.lines[start..]
            .iter()
            .map(|line| line.text.trim_start_matches("Call:").trim_ascii())
            .skip_while(|part| part.is_empty())
            .take_while(|part| !part.is_empty())
            .collect();
        Some(parts.join(" "))
    }
}

fn titled(text: &str) -> Option<&'static str> {
    TITLES
        .iter()
        .find(|(start, _)| text.starts_with(start))
        .map(|(_, function)| *function)
}

/// How many of the lines above the heading, nearest first, are its header.
fn height(above: &[Line], heading: &str) -> usize {
    let fixest = above
        .iter()
        .take_while(|line| starts_with_any(line.text, FIXEST_STARTS))
        .count();
    if fixest > 0 {
        return fixest
            + usize::from(
                above
                    .get(fixest)
                    .is_some_and(|line| titled(line.text).is_some()),
            );
    }
    let Some(nearest) = above.iter().position(|line| !is_blank(line.text)) else {
        return 0;
    };
    let caption = above[nearest].text;
    if titled(caption) == Some("coeftest") {
        return nearest + 1;
    }
    let is_caption =
        |text: &str| text.contains("oefficients") || text.starts_with("Fixed effects:");
    // `coxph` and `survreg` print no caption.
    let has_caption = is_caption(caption) && caption.contains(':');
    if !has_caption && starts_with_any(heading, &["Estimate"]) {
        return 0;
    }
    let mut candidates = above
        .iter()
        .enumerate()
        .skip(nearest + usize::from(has_caption))
        .take_while(|(_, line)| !is_caption(line.text));
    let is_start = |text: &str| {
        text.starts_with("Call:") || titled(text).is_some_and(|name| name.contains("lme"))
    };
    let Some((start, _)) = candidates.find(|(_, line)| is_start(line.text)) else {
        return 0;
    };
    // `plm` names the model above the call.
    let names_model = |line: &Line| line.text.trim_ascii_end().ends_with(" Model");
    start
        + 1
        + above[start + 1..]
            .iter()
            .take(3)
            .position(names_model)
            .map_or(0, |at| at + 1)
}

fn describe_line(line: Line, estimation: &mut Estimation, mark: Mark) {
    let text = line.text.trim_ascii();
    let count = |word| Printed::count(word, mark, line.number);
    if let Some(effects) = text.strip_prefix("Fixed-effects:") {
        let name = |effect: &str| {
            effect
                .rsplit_once(": ")
                .map(|(name, _)| name.trim_ascii().to_owned())
        };
        estimation.absorbed = effects.split(", ").filter_map(name).collect();
    } else if let Some(slopes) = text.strip_prefix("Varying slopes:") {
        let name = |slope: &str| {
            let (variable, rest) = slope.split_once(" (")?;
            Some(format!(
                "{}[{}]",
                rest.split([')', ':']).next()?,
                variable.trim_ascii()
            ))
        };
        estimation
            .absorbed
            .extend(slopes.split(", ").filter_map(name));
    } else if starts_with_any(text, &["Sample", "Subset:", "Weights:"]) {
        estimation.call += text;
    } else if let Some(errors) = text.strip_prefix("Standard-errors: Clustered (") {
        estimation.cluster = errors.strip_suffix(')').map(str::to_owned);
    } else if let Some(formula) = text
        .strip_prefix("Formula:")
        .or_else(|| text.strip_prefix("Fixed effects:"))
    {
        estimation.depvar = estimation
            .depvar
            .take()
            .or_else(|| call::left_side(formula).map(str::to_owned));
    } else if starts_with_any(text, &["Observations:", "Number of obs:"]) {
        estimation.obs = fields(text, b':')
            .next()
            .and_then(|field| count(field.word()));
    } else if starts_with_any(text, &["Balanced Panel:", "Unbalanced Panel:"]) {
        estimation.obs = text.rsplit_once("N = ").and_then(|(_, obs)| count(obs));
    } else if text.starts_with("n=") {
        estimation.obs = fields(text, b'=')
            .next()
            .and_then(|field| count(field.word()));
    } else if let Some(used) = text.strip_prefix("Observations used in estimation: ") {
        // A model in first differences uses fewer than the panel holds.
        estimation.obs = count(used);
    } else if text.contains("Dep. ")
        && let Some((_, depvar)) = text
            .split_once("Dep. Var.:")
            .or_else(|| text.split_once("Dep. var.:"))
    {
        estimation.depvar = Some(depvar.trim_ascii().to_owned());
    }
}
