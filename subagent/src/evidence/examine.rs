//! Judging a model's result: where each number came from, or why it cannot be accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use estimates::result::ESTIMATE_FIELDS;
use estimates::{Term, scan};
use results::Source;
use results::field::BETA;
use serde_json::Value;
use system::{Fields, Result, files, text};
use task_core::Spec;

use super::claims::{Claim, claims};
use super::judge::{Findings, Judge};
use super::rows::{Reported, Row};
use super::search::search;
use super::tables::{Printout, Table};
use super::typed::{reaching, typed_in};
use crate::log::Step;

/// The most numbers that a model may report in one result.
const MAX_CLAIMS: usize = 1000;

pub(crate) struct Evidence<'a> {
    pub log: &'a Path,
    pub steps: &'a [Step],
    /// Numbers invented in earlier attempts, whose files may still be there.
    pub typed_earlier: &'a [String],
}

/// The row that a model's `beta`, `se`, `p` and `obs` point at in one table, or why they point at
/// none.
pub(crate) fn row_pointed_at<'a>(
    table: &'a Table,
    reported: &Fields,
) -> Option<Result<&'a Term, String>> {
    let claims = claims(reported);
    let beta = claims.iter().find(|claim| claim.path == BETA)?;
    Some(
        match Reported::of(beta, &claims, reported.get("term").and_then(Value::as_str))?
            .row_in(&[table], |_| true)
        {
            Row::Found(_, found) => table
                .estimation
                .terms
                .iter()
                .find(|term| *term == found)
                .ok_or_else(String::new),
            Row::Refused(why) => Err(why),
            Row::Absent => Err(format!(
                "{beta} (it is not in that estimation's coefficient column)"
            )),
        },
    )
}

/// Takes out the claims that need no evidence, and marks the fields that are then the model's own
/// word.
fn set_aside(
    spec: &Spec,
    result: &Fields,
    written: &Fields,
    open: &mut Vec<Claim>,
    sources: &mut BTreeMap<String, Source>,
) {
    let own = spec.keys.values().map(|value| text::of_value(value));
    let given = text::line(&text::join(
        spec.title
            .iter()
            .chain(&spec.description)
            .map(Into::into)
            .chain(own),
        "\n",
    ));
    let numbers = scan(&format!(
        "{} {}",
        spec.instruction(),
        files::to_json(&spec.keys)
    ));
    let is_exempt = |claim: &Claim| {
        let field = claim.field.to_owned();
        let is_quote = claim.within.is_some_and(|words| {
            words.contains(char::is_alphabetic) && given.contains(&text::line(words))
        });
        // The task's own words, such as a year or a sample's condition, may be given back beside
        // what was asked for.
        let is_own_key = spec
            .keys
            .get(&field)
            .is_some_and(|own| text::of_value(own) == text::of_value(&result[&field]));
        let is_given = written.contains_key(&field)
            && numbers
                .iter()
                .any(|number| number.value == claim.number.value);
        let is_aside = (is_own_key || is_given) && !spec.report.contains(&field);
        // A name such as `1.union` is no number, and is replaced by the name of its row.
        let is_name = claim.within.is_some()
            && claim
                .path
                .split('#')
                .next()
                .is_some_and(|path| path == "term" || path.ends_with(".term"));
        claim.is_among(&spec.unverified)
            || is_name
            || ((is_quote || is_aside) && !ESTIMATE_FIELDS.contains(&claim.field))
    };
    let had_claims: BTreeSet<&str> = open.iter().map(|claim| claim.field).collect();
    open.retain(|claim| !is_exempt(claim));
    for field in result
        .keys()
        .filter(|field| had_claims.contains(field.as_str()) || !written.contains_key(*field))
    {
        if !open.iter().any(|claim| claim.field == field) {
            sources.insert(field.clone(), Source::Model);
        }
    }
}

impl Evidence<'_> {
    /// The tables that the steps printed, each marked if the model typed it.
    pub(crate) fn printouts(&self) -> Result<Vec<Printout>> {
        let typed = typed_in(self.steps, self.typed_earlier);
        let mut printouts = Printout::of_steps(self.log, self.steps)?;
        for table in printouts
            .iter_mut()
            .flat_map(|printout| &mut printout.tables)
        {
            let reaching = reaching(&typed, self.steps, table.step);
            table.note_typing(&reaching, &self.steps[..=table.step]);
        }
        Ok(printouts)
    }

    /// The same for a file. When it was written is unknown, so only what no program had printed
    /// first counts as typed.
    pub(crate) fn note_typing_in_file(&self, printout: &mut Printout) -> Result<()> {
        let invented = typed_in(&[], &self.invented()?);
        let printed = Printout::of_steps(self.log, self.steps)?;
        for table in &mut printout.tables {
            // Once a table has been shown, copying its rows into notes is no forgery.
            let shown = printed
                .iter()
                .flat_map(|printout| &printout.tables)
                .find(|shown| shown.estimation.repeats(&table.estimation));
            let steps = shown.map_or(self.steps, |shown| &self.steps[..=shown.step]);
            table.note_typing(&invented.iter().collect::<Vec<_>>(), steps);
        }
        Ok(())
    }

    /// `written` is what came from the result file; the rest of `result` is the model's own report.
    pub(crate) fn examine(
        &self,
        spec: &Spec,
        result: &Fields,
        written: &Fields,
    ) -> Result<Findings> {
        let typed = typed_in(self.steps, self.typed_earlier);
        let mut findings = Findings::default();
        let mut open = claims(result);
        let is_typed = |claim: &Claim| {
            typed.iter().any(|typed| {
                typed.lasts && typed.is_repeated_by(claim.number.value, claim.number.slack)
            })
        };
        open.retain(|claim| !written.contains_key(claim.field) || is_typed(claim));
        set_aside(spec, result, written, &mut open, &mut findings.sources);
        if open.len() > MAX_CLAIMS {
            findings.unsupported.push(format!(
                "more than {MAX_CLAIMS} numbers at once (have a program write $DAWNBOARD_RESULT)"
            ));
            return Ok(findings);
        }
        let has_beta = open.iter().any(|claim| claim.path.ends_with(BETA));
        let printouts = if has_beta {
            self.printouts()?
        } else {
            Vec::new()
        };
        let tables: Vec<&Table> = printouts
            .iter()
            .flat_map(|printout| &printout.tables)
            .filter(|table| !table.is_typed && !table.estimation.is_written())
            .collect();
        let found = search(
            self.log,
            self.steps,
            &open,
            &typed,
            &tables.iter().map(|table| table.lines()).collect::<Vec<_>>(),
        )?;
        Ok(Judge::new(self.steps, &open, &found, &tables, findings)
            .settle_all(&Value::Object(result.clone())))
    }

    /// The numbers that the model typed, where they may have been stored, before any program had
    /// printed them.
    pub(crate) fn invented(&self) -> Result<Vec<String>> {
        let typed = typed_in(self.steps, self.typed_earlier);
        let sizes: BTreeSet<String> = typed
            .iter()
            .filter(|typed| typed.lasts)
            .map(|typed| typed.size.to_string())
            .collect();
        let both_signs = sizes
            .iter()
            .take(MAX_CLAIMS)
            .flat_map(|size| scan(&format!("{size} -{size}")));
        let claims: Vec<_> = both_signs
            .map(|number| Claim {
                field: "",
                path: String::new(),
                number,
                within: None,
            })
            .collect();
        let found = search(self.log, self.steps, &claims, &typed, &[])?;
        let is_unfounded = |at: usize| {
            found
                .iter()
                .skip(2 * at)
                .take(2)
                .all(|found| found.matches.is_empty())
        };
        Ok(sizes
            .into_iter()
            .enumerate()
            .filter(|(at, _)| is_unfounded(*at))
            .map(|(_, size)| size)
            .collect())
    }
}
