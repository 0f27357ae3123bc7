//! Filling a result from an estimation table, with the line of each value.

use estimates::{Estimation, Printed, Program, Term};
use serde_json::{Value, json};
use system::{Fields, text};

use super::provenance::{Citation, Provenance};
use super::term::decimals_of;
use crate::field::{BETA, P, P_MAX, SE, STATISTIC, TERM, TERMS};

/// The log that holds a table.
pub struct Log<'a> {
    pub name: &'a str,
    /// How many of its lines stand before the text that was read.
    pub offset: u64,
    /// Gives a line of that text.
    pub line: &'a dyn Fn(u64) -> String,
}

/// What code has read.
#[derive(Default)]
pub struct Copied {
    pub fields: Fields,
    pub provenance: Provenance,
    /// Says which rows could not be read, if any could not.
    pub remark: Option<String>,
}

impl Copied {
    fn cite(&mut self, path: &str, line: u64, log: &Log) {
        let quote = text::clip(estimates::plain_line(&(log.line)(line)).trim(), 400).into_owned();
        let citation = Citation {
            log: log.name.to_owned(),
            line: line + log.offset,
            quote,
        };
        self.provenance.citations.insert(path.to_owned(), citation);
    }

    /// Stata drops the zeros at a number's end, unless it `is_fixed` to some digits.
    fn keep_digits(&mut self, path: String, printed: Option<&Printed>, is_fixed: bool) {
        let Some(printed) = printed.filter(|it| !it.is_bound && it.slack > 0.0) else {
            return;
        };
        let is_scientific = printed.text.contains(['e', 'E']);
        if is_fixed || is_scientific || printed.decimals() != decimals_of(printed.value) {
            let text = match printed.text.parse() == Ok(printed.value) {
                true => printed.text.clone(),
                false => format!("{:.*}", printed.decimals().max(0) as usize, printed.value),
            };
            self.provenance.printed.insert(path, text);
        }
    }
}

/// Whether Stata was told how many digits to print, as by `cformat`.
fn has_fixed_digits(estimation: &Estimation) -> bool {
    let numbers = || {
        estimation
            .terms
            .iter()
            .flat_map(|term| [Some(&term.beta), term.se.as_ref()])
            .flatten()
    };
    let is_general =
        |it: &Printed| it.text.trim_start_matches('-').starts_with('.') || it.text.len() >= 8;
    estimation.program == Program::Stata && !numbers().any(is_general)
}

fn term_fields(estimation: &Estimation, term: &Term, log: &Log) -> Value {
    let mut fields = term.json();
    fields["line"] = json!(term.line + log.offset);
    if let Some(statistic) = &term.statistic {
        fields[STATISTIC] = statistic.json();
    }
    if let Some((_, most)) = term.p_range() {
        fields[P_MAX] = json!(most);
    }
    // An interval at another level would pass for the usual one.
    if estimation.ci_level.is_some_and(|level| level != 95.0)
        && let Some(fields) = fields.as_object_mut()
    {
        fields.retain(|key, _| !key.starts_with("ci_"));
    }
    fields
}

/// `main` fills the result's own coefficient, with those of its other numbers that are `asked` for.
pub fn copy_estimation(
    estimation: &Estimation,
    main: Option<&Term>,
    asked: &[String],
    log: &Log,
) -> Copied {
    let mut copied = Copied::default();
    let is_fixed = has_fixed_digits(estimation);
    copied.provenance.df = estimation
        .terms
        .first()
        .and_then(Term::stated_df)
        .map(|df| df.min(1e9));
    copied.provenance.ci_level = estimation.ci_level;
    copied
        .provenance
        .star_levels
        .clone_from(&estimation.star_levels);
    let mut numbers: Vec<(&str, Option<&Printed>)> = Vec::new();
    if let Some(term) = main {
        copied.fields.insert(TERM.to_owned(), json!(term.term));
        copied.cite(TERM, term.line, log);
        numbers.extend([
            (BETA, Some(&term.beta)),
            (SE, term.se.as_ref()),
            (P, term.p.as_ref()),
        ]);
        let rest = [
            ("t", &term.statistic),
            ("z", &term.statistic),
            ("ci_low", &term.ci_low),
            ("ci_high", &term.ci_high),
            ("n", &estimation.obs),
            ("N", &estimation.obs),
        ];
        let rest = rest
            .into_iter()
            .filter(|(field, _)| asked.iter().any(|asked| asked == field));
        numbers.extend(rest.map(|(field, printed)| (field, printed.as_ref())));
        copied.fields.extend(
            numbers
                .iter()
                .map(|(field, printed)| (field.to_string(), json!(printed.map(Printed::json)))),
        );
        copied.fields.extend(
            term.p_range()
                .map(|(_, most)| (P_MAX.to_owned(), json!(most))),
        );
    }
    let statistics = [
        ("obs", &estimation.obs),
        ("r2", &estimation.r2),
        ("adj_r2", &estimation.adj_r2),
        ("within_r2", &estimation.within_r2),
        ("clusters", &estimation.clusters),
    ];
    for (field, printed) in numbers
        .into_iter()
        .chain(statistics.map(|(field, printed)| (field, printed.as_ref())))
    {
        copied.keep_digits(field.to_owned(), printed, is_fixed || field.ends_with("r2"));
        if let Some(printed) = printed {
            copied.cite(field, printed.line, log);
        }
    }
    for (nth, term) in estimation.terms.iter().enumerate() {
        copied.cite(&format!("{TERMS}[{nth}]"), term.line, log);
        let is_stata = estimation.program == Program::Stata;
        let numbers = [
            (BETA, Some(&term.beta), is_fixed),
            (SE, term.se.as_ref(), is_fixed),
            ("ci_low", term.ci_low.as_ref(), is_fixed),
            ("ci_high", term.ci_high.as_ref(), is_fixed),
            (STATISTIC, term.statistic.as_ref(), is_stata),
            (P, term.p.as_ref(), is_stata),
            ("below[0]", term.below.first(), false),
            ("below[1]", term.below.get(1), false),
        ];
        for (field, printed, is_fixed) in numbers {
            copied.keep_digits(format!("{TERMS}[{nth}].{field}"), printed, is_fixed);
        }
    }
    if let Value::Object(whole) = estimation.json() {
        copied
            .fields
            .extend(whole.into_iter().filter(|(field, _)| field != "statistics"));
    }
    for fact in &estimation.facts {
        copied
            .fields
            .entry(&fact.label)
            .or_insert_with(|| json!(fact.text));
    }
    copied.fields[TERMS] = estimation
        .terms
        .iter()
        .map(|term| term_fields(estimation, term, log))
        .collect();
    copied
}

/// Copies the main term's numbers from a program's own list of terms. The error says why that
/// cannot be done.
pub fn fill_main_term(result: &mut Fields, name: &str) -> Result<(), String> {
    let terms = result
        .get(TERMS)
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(term) = terms.iter().find(|term| term[TERM] == name) else {
        let names = text::join(terms.iter().map(|term| text::of_value(&term[TERM])), ", ");
        return Err(format!(
            "`main_term` is {name}, but the result's terms are: {}",
            text::clip(&names, 500)
        ));
    };
    for field in [TERM, BETA, SE, P, P_MAX] {
        result.extend(
            term.get(field)
                .map(|value| (field.to_owned(), value.clone())),
        );
    }
    Ok(())
}
