//! No number rests on a model's word: each that it reports must stand in what its tools printed.
//!
//! A printed number is evidence unless the model had typed it by then, since a program may merely have repeated it.

mod numbers;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::Path;

use numbers::Number;
use serde_json::Value;
use task_core::{Context, Fields, Project, Result, Source, Spec, Task, files, text};

use crate::log::{LOG_FILE, Step};

/// Marks of the product's own records. They quote the model, so reading them back proves nothing.
const OWN_RECORDS: [&str; 3] = ["\"raw\":", "\"is_error\":", "\"last_failure\":"];

/// The most numbers that a model may report in one result.
const MAX_CLAIMS: usize = 1000;

/// One number in a result.
struct Claim<'a> {
    field: &'a str,
    /// `beta`, `ci[0]`, or `ci#2` for the second number in a string.
    path: String,
    number: Number,
}

fn claims(result: &Fields) -> Vec<Claim<'_>> {
    fn collect<'a>(field: &'a str, path: String, value: &Value, found: &mut Vec<Claim<'a>>) {
        match value {
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(nth, item)| collect(field, format!("{path}[{nth}]"), item, found))
            }
            Value::Object(items) => {
                items.iter().for_each(|(key, item)| collect(field, format!("{path}.{key}"), item, found))
            }
            leaf => found.extend(numbers::scan(&text::of_value(leaf)).into_iter().enumerate().map(|(nth, number)| {
                Claim { field, path: if nth == 0 { path.clone() } else { format!("{path}#{}", nth + 1) }, number }
            })),
        }
    }
    let mut found = Vec::new();
    result.iter().for_each(|(field, value)| collect(field, field.clone(), value, &mut found));
    found
}

/// A number that the model typed, and the steps whose output could be repeating it.
struct Typed {
    size: f64,
    is_whole: bool,
    step: usize,
    /// A bare `echo` stores nothing, so it spoils only its own output.
    lasts: bool,
}

fn typed_in(steps: &[Step], earlier: &[String]) -> Vec<Typed> {
    fn texts(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
            Value::Object(items) => items.values().for_each(|item| texts(item, found)),
            leaf => found.push(text::of_value(leaf).into_owned()),
        }
    }
    let earlier = earlier.iter().filter_map(|text| text.parse::<f64>().ok());
    let mut typed: Vec<_> = earlier
        .map(|value| Typed { size: value.abs(), is_whole: value.fract() == 0.0, step: 0, lasts: true })
        .collect();
    for (step, Step { tool, input, .. }) in steps.iter().enumerate() {
        let mut found = Vec::new();
        match tool.as_str() {
            "read_file" => {}
            "bash" => texts(&input["command"], &mut found),
            "edit_file" => texts(&input["new_text"], &mut found),
            _ => texts(input, &mut found),
        }
        let command = input["command"].as_str().unwrap_or_default();
        let lasts = !(tool == "bash"
            && command.starts_with("echo ")
            && !command.contains(['>', '|', ';', '&', '$', '`', '\n']));
        let numbers = found.iter().flat_map(|text| numbers::typed(text));
        typed.extend(numbers.map(|number| Typed {
            size: number.value.abs(),
            is_whole: number.slack == 0.0,
            step,
            lasts,
        }));
    }
    typed
}

/// Signs are ignored, and single precision is allowed for: Stata gives back a typed 0.1 as 0.100000001.
fn repeats(printed: &Number, typed: &Typed) -> bool {
    let slack = if printed.slack == 0.0 { 0.0 } else { printed.slack.max(1e-6 * typed.size) };
    // Nearly every script holds a 0 or a 1, and a p-value of 0.000 is not its echo.
    let is_commonplace = printed.slack > 0.0 && typed.is_whole && typed.size <= 1.0;
    !is_commonplace && (printed.value.abs() - typed.size).abs() <= slack
}

fn for_each_line(log: &Path, mut each: impl FnMut(u64, &str)) -> Result<()> {
    let Some(file) = files::optional(std::fs::File::open(log).at("read", log))? else { return Ok(()) };
    for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
        each(number, &text::lossy(&line.at("read", log)?));
    }
    Ok(())
}

#[derive(Default)]
pub(crate) struct Findings {
    /// A number that a program wrote in the result file has no entry.
    pub sources: BTreeMap<String, Source>,
    /// As `path = value`.
    pub unsupported: Vec<String>,
}

pub(crate) struct Evidence<'a> {
    pub log: &'a Path,
    pub steps: &'a [Step],
    /// Numbers invented in earlier attempts, whose files may still be there.
    pub typed_earlier: &'a [String],
}

impl Evidence<'_> {
    /// `written` is what came from the result file; the rest of `result` is the model's own report.
    pub(crate) fn examine(&self, spec: &Spec, result: &Fields, written: &Fields) -> Result<Findings> {
        let (typed, mut findings) = (typed_in(self.steps, self.typed_earlier), Findings::default());
        let mut open = claims(result);
        open.retain(|claim| {
            !written.contains_key(claim.field) || typed.iter().any(|typed| typed.lasts && repeats(&claim.number, typed))
        });
        // The task's own words, such as a year or a sample's condition, may be quoted back.
        let given = numbers::scan(&format!("{} {}", spec.instruction(), files::to_json(&spec.extra)));
        let is_exempt = |field: &String| {
            let is_given = |claim: &Claim| given.iter().any(|number| number.value == claim.number.value);
            let is_quoted =
                spec.extra.get(field).is_some_and(|own| text::of_value(own) == text::of_value(&result[field]));
            let is_aside = written.contains_key(field)
                && !spec.report.contains(field)
                && open.iter().filter(|claim| claim.field == field).all(is_given);
            spec.unverified.contains(field) || is_quoted || is_aside
        };
        for field in result.keys() {
            let has_claims = open.iter().any(|claim| claim.field == field);
            if if has_claims { is_exempt(field) } else { !written.contains_key(field) } {
                findings.sources.insert(field.clone(), Source::Model);
            }
        }
        open.retain(|claim| !findings.sources.contains_key(claim.field));
        if open.len() > MAX_CLAIMS {
            findings
                .unsupported
                .push(format!("more than {MAX_CLAIMS} numbers at once (have a program write $DAWNBOARD_RESULT)"));
            return Ok(findings);
        }
        for (claim, found) in open.iter().zip(self.search(&open, &typed)?) {
            let said = format!("{} = {}", claim.path, claim.number.text);
            match found {
                Some(Match { line, printed, is_contested: false, .. }) => {
                    findings.sources.insert(claim.path.clone(), Source::Log { line, text: printed.text });
                }
                Some(_) => {
                    findings.unsupported.push(format!("{said} (several numbers round to that; copy all its digits)"))
                }
                None => findings.unsupported.push(said),
            }
        }
        Ok(findings)
    }

    /// The numbers that the model typed, where they may have been stored, before any program had printed them.
    pub(crate) fn invented(&self) -> Result<Vec<String>> {
        let typed = typed_in(self.steps, self.typed_earlier);
        let sizes: BTreeSet<String> =
            typed.iter().filter(|typed| typed.lasts).map(|typed| typed.size.to_string()).collect();
        let both_signs = sizes.iter().take(MAX_CLAIMS).flat_map(|size| numbers::scan(&format!("{size} -{size}")));
        let claims: Vec<_> = both_signs.map(|number| Claim { field: "", path: String::new(), number }).collect();
        let found = self.search(&claims, &typed)?;
        let unfounded = sizes.into_iter().zip(found.chunks(2)).filter(|(_, found)| found.iter().all(Option::is_none));
        Ok(unfounded.map(|(size, _)| size).collect())
    }

    fn search(&self, claims: &[Claim], typed: &[Typed]) -> Result<Vec<Option<Match>>> {
        let mut best: Vec<Option<Match>> = claims.iter().map(|_| None).collect();
        if claims.is_empty() {
            return Ok(best);
        }
        let reads_records: Vec<bool> = self.steps.iter().map(|step| step.input.to_string().contains(".runs")).collect();
        for_each_line(self.log, |line, text| {
            let step = self.steps.partition_point(|step| step.lines.end <= line);
            if !self.steps.get(step).is_some_and(|step| step.lines.contains(&line))
                || OWN_RECORDS.iter().any(|mark| text.contains(mark))
            {
                return;
            }
            let reaches =
                |typed: &&Typed| typed.step == step || (typed.step < step && (typed.lasts || reads_records[step]));
            let on_line = numbers::scan(text);
            for (claim, best) in claims.iter().zip(&mut best) {
                let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_');
                let names_field = LazyCell::new(|| words().any(|word| word.eq_ignore_ascii_case(claim.field)));
                let fitting = on_line.iter().filter(|printed| claim.number.is_rounding_of(printed.value));
                for printed in
                    fitting.filter(|printed| !typed.iter().filter(reaches).any(|typed| repeats(printed, typed)))
                {
                    let rank = (printed.value == claim.number.value, *names_field);
                    let new = Match { line, printed: printed.clone(), rank, is_contested: false };
                    *best = Some(best.take().map_or(new.clone(), |known| known.or_better(new)));
                }
            }
        })?;
        Ok(best)
    }
}

/// A printed number that a claim could stand for.
#[derive(Clone)]
struct Match {
    line: u64,
    printed: Number,
    /// Whether it is the claim exactly, and whether its line names the field.
    rank: (bool, bool),
    /// A different number fits as well. TableWriter show the printed number, so guessing could publish the wrong one.
    is_contested: bool,
}

impl Match {
    fn or_better(self, later: Self) -> Self {
        if self.rank != later.rank {
            return if self.rank > later.rank { self } else { later };
        }
        let (fine, coarse) = if self.printed.slack < later.printed.slack { (&self, &later) } else { (&later, &self) };
        Self { is_contested: self.is_contested || !coarse.printed.is_rounding_of(fine.printed.value), ..fine.clone() }
    }
}

/// Checks that each number which a model reported still stands at its recorded line. Returns what does not.
pub fn recheck(project: &Project, task: &Task) -> Result<Vec<String>> {
    let (meta, Some(result)) = (&task.progress.meta, &task.progress.result) else { return Ok(Vec::new()) };
    let mut open: Vec<(Claim, u64)> = (claims(result).into_iter())
        .filter_map(|claim| match meta.record.sources.get(&claim.path)? {
            Source::Log { line, .. } => Some((claim, *line)),
            _ => None,
        })
        .collect();
    let log = format!("{}/{LOG_FILE}", meta.folder.as_deref().unwrap_or_default());
    if !open.is_empty() {
        for_each_line(&project.path(&log), |number, text| {
            let is_there =
                |claim: &Claim| numbers::scan(text).iter().any(|printed| claim.number.is_rounding_of(printed.value));
            open.retain(|(claim, line)| *line != number || !is_there(claim));
        })?;
    }
    Ok(open
        .iter()
        .map(|(claim, line)| format!("{} = {} is not at {log}:{line}", claim.path, claim.number.text))
        .collect())
}
