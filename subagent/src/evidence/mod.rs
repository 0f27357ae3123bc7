//! No number rests on a model's word: each that it reports must stand in what its tools printed.
//!
//! A printed number is evidence unless the model had typed it by then, since a program may merely have repeated it.

mod numbers;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use numbers::Number;
use serde_json::Value;
use task_core::{Context, Fields, Project, Result, Source, Spec, Task, files, text};

use crate::LOG_FILE;
use crate::desk::Step;

/// Marks of the product's own records. They quote the model, so reading them back proves nothing.
const OWN_RECORDS: [&str; 3] = ["\"raw\":", "\"is_error\":", "\"last_failure\":"];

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
    let mut typed: Vec<_> = earlier.map(|value| Typed { size: value.abs(), step: 0, lasts: true }).collect();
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
        typed.extend(numbers.map(|number| Typed { size: number.value.abs(), step, lasts }));
    }
    typed
}

/// Signs are ignored, and single precision is allowed for: Stata gives back a typed 0.1 as 0.100000001.
fn repeats(printed: &Number, typed: &Typed) -> bool {
    let slack = if printed.slack == 0.0 { 0.0 } else { printed.slack.max(1e-6 * typed.size) };
    (printed.value.abs() - typed.size).abs() <= slack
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
    /// Those of them that the model had typed.
    pub echoed: Vec<String>,
}

pub(crate) struct Evidence<'a> {
    pub log: &'a Path,
    pub steps: &'a [Step],
    /// Numbers refused as typed in earlier attempts, whose files may still be there.
    pub typed_earlier: &'a [String],
}

impl Evidence<'_> {
    /// `written` is what came from the result file; the rest of `result` is the model's own report.
    pub fn examine(&self, spec: &Spec, result: &Fields, written: &Fields) -> Result<Findings> {
        let (typed, mut findings) = (typed_in(self.steps, self.typed_earlier), Findings::default());
        let was_typed = |number: &Number| typed.iter().any(|typed| typed.lasts && repeats(number, typed));
        // The task's own words, such as a sample's condition, may be quoted back.
        let is_exempt = |field: &str| {
            spec.unverified.iter().any(|name| name == field)
                || (result[field].is_string() && spec.extra.get(field) == Some(&result[field]))
        };
        let mut open = claims(result);
        open.retain(|claim| !written.contains_key(claim.field) || was_typed(&claim.number));
        for field in result.keys() {
            let has_claims = open.iter().any(|claim| claim.field == field);
            if if has_claims { is_exempt(field) } else { !written.contains_key(field) } {
                findings.sources.insert(field.clone(), Source::Model);
            }
        }
        open.retain(|claim| !is_exempt(claim.field));
        for (claim, found) in open.iter().zip(self.search(&open, &typed)?) {
            if let Some(source) = found {
                findings.sources.insert(claim.path.clone(), source);
                continue;
            }
            findings.unsupported.push(format!("{} = {}", claim.path, claim.number.text));
            findings.echoed.extend(was_typed(&claim.number).then(|| claim.number.text.clone()));
        }
        Ok(findings)
    }

    /// For each claim, its best line: one that names the field, then the nearest in value, then the latest.
    fn search(&self, claims: &[Claim], typed: &[Typed]) -> Result<Vec<Option<Source>>> {
        let mut best: Vec<Option<((bool, f64), Source)>> = vec![None; claims.len()];
        if claims.is_empty() {
            return Ok(Vec::new());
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
            for printed in numbers::scan(text) {
                for (claim, best) in
                    claims.iter().zip(&mut best).filter(|(claim, _)| claim.number.is_rounding_of(printed.value))
                {
                    let names_field = text
                        .split(|c: char| !c.is_alphanumeric() && c != '_')
                        .any(|word| word.eq_ignore_ascii_case(claim.field));
                    let rank = (names_field, -(printed.value - claim.number.value).abs());
                    if best.as_ref().is_none_or(|(known, _)| rank >= *known)
                        && !typed.iter().filter(reaches).any(|typed| repeats(&printed, typed))
                    {
                        *best = Some((rank, Source::Log { line, text: printed.text.clone() }));
                    }
                }
            }
        })?;
        Ok(best.into_iter().map(|found| found.map(|(_, source)| source)).collect())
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
