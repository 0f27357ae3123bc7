//! Filling a result from an estimation table. The task or its agent points, and code copies.

mod choose;

use std::ops::Range;

pub(crate) use choose::Lack;
use choose::{Chosen, choose};
use estimates::{Printed, Term};
use serde_json::{Value, json};
use task_core::{EstimatesFrom, Fields, Pick, Result, Spec, TaskOptions, files, text};

use crate::citation::{Citation, Citations};
use crate::evidence::{Evidence, Printout, Table, row_pointed_at};
use crate::log::{LOG_FILE, Step};
use crate::session::Session;

const MAX_LOG_BYTES: u64 = 2 << 30;

/// Who printed what there is to read.
pub(crate) enum Printer<'a> {
    /// A person's command, with its lines in the log unless they were too many to keep.
    Command(Option<Range<u64>>),
    /// With what it reported, and the estimation that it named as its answer.
    Agent { evidence: &'a Evidence<'a>, reported: &'a Fields, pick: Option<Pick> },
}

/// What code has read.
pub(crate) struct Copied {
    pub fields: Fields,
    pub citations: Citations,
    /// Says which rows could not be read, if any could not.
    pub remark: Option<String>,
}

/// Where the task's estimation is. A `main_term` alone means the output, unless a program has given the terms itself.
pub(crate) fn wanted(options: &TaskOptions, has_terms: bool) -> Option<EstimatesFrom> {
    options.estimates_from.clone().or_else(|| (options.main_term.is_some() && !has_terms).then(EstimatesFrom::default))
}

/// Copies the main term's numbers from a program's own list of terms.
pub(crate) fn fill_main_term(result: &mut Fields, name: &str) -> Result<(), Lack> {
    let terms = result.get("terms").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(term) = terms.iter().find(|term| term["term"] == name) else {
        let names = text::join(terms.iter().map(|term| text::of_value(&term["term"])), ", ");
        return Err(Lack::Other(format!(
            "`main_term` is {name}, but the result's terms are: {}",
            text::clip(&names, 500)
        )));
    };
    for field in ["term", "beta", "se", "p", "p_max"] {
        result.extend(term.get(field).map(|value| (field.to_owned(), value.clone())));
    }
    Ok(())
}

pub(crate) fn read(
    session: &Session,
    spec: &Spec,
    from: &EstimatesFrom,
    main_term: Option<&str>,
    printer: &Printer,
) -> Result<Result<Copied, Lack>> {
    let printouts = match (&from.file, printer) {
        (Some(file), _) => {
            let bytes =
                files::read(&session.path(file)?, MAX_LOG_BYTES).map_err(|error| session.paths().reword(error))?;
            let mut printout = Printout::of(&text::lossy(&bytes), 0, 0);
            if let Printer::Agent { evidence, .. } = printer {
                evidence.note_typing_in_file(&mut printout)?;
            }
            vec![printout]
        }
        (None, Printer::Agent { evidence, .. }) => evidence.printouts()?,
        (None, Printer::Command(Some(lines))) => {
            let step = Step { tool: "run".to_owned(), lines: lines.clone(), succeeded: true, ..Step::default() };
            Printout::of_steps(&session.folder.join(LOG_FILE), &[step])?
        }
        (None, Printer::Command(None)) => {
            return Ok(Err(Lack::Other(
                "the output is too long to be kept whole; write it to a file, and name that in `estimates_from`"
                    .to_owned(),
            )));
        }
    };
    let (reported, named) = match printer {
        // A command that a model wrote has no `finish` in which to choose.
        Printer::Agent { reported, pick, .. } if spec.run.is_none() || spec.agent_on_failure => {
            (Some(*reported), *pick)
        }
        _ => (None, None),
    };
    let log = from.file.clone().unwrap_or_else(|| session.log_name());
    let chosen = choose(&printouts, from.file.as_deref().unwrap_or("the output"), from.pick.or(named), reported);
    Ok(chosen.and_then(|chosen| {
        let main = match main_term {
            Some(name) => {
                Some(chosen.table.estimation.find(name).map_err(|error| format!("`main_term` is wrong: {error}")))
            }
            None => reported
                .and_then(|reported| row_pointed_at(chosen.table, reported))
                .map(|row| row.map_err(|why| format!("no evidence for {why}"))),
        };
        Ok(copy(&chosen, main.transpose().map_err(Lack::Other)?, spec, &log))
    }))
}

fn term_fields(table: &Table, term: &Term) -> Value {
    let mut fields = json!(term);
    fields["line"] = json!(term.line + table.offset);
    if let Some((_, most)) = term.p_range() {
        fields["p_max"] = json!(most);
    }
    // An interval at another level would pass for the usual one.
    if let Some(fields) =
        fields.as_object_mut().filter(|_| table.estimation.ci_level.is_some_and(|level| level != 95.0))
    {
        fields.retain(|key, _| !key.starts_with("ci_"));
    }
    fields
}

fn copy(chosen: &Chosen, main: Option<&Term>, spec: &Spec, log: &str) -> Copied {
    let table = chosen.table;
    let estimation = &table.estimation;
    let mut fields = Fields::new();
    let mut lines = Vec::new();
    let mut cite = |path: &str, line: u64| {
        let quote = text::clip(estimates::plain_line(table.line(line)).trim(), 400).into_owned();
        lines.push(Citation { path: path.to_owned(), log: log.to_owned(), line: line + table.offset, quote });
    };
    let mut numbers: Vec<(&str, Option<&Printed>)> = Vec::new();
    if let Some(term) = main {
        fields.insert("term".to_owned(), json!(term.term));
        cite("term", term.line);
        numbers.extend([("beta", Some(&term.beta)), ("se", term.se.as_ref()), ("p", term.p.as_ref())]);
        let rest = [
            ("t", &term.statistic),
            ("z", &term.statistic),
            ("ci_low", &term.ci_low),
            ("ci_high", &term.ci_high),
            ("n", &estimation.obs),
            ("N", &estimation.obs),
        ];
        let asked = rest.into_iter().filter(|(field, _)| spec.report.iter().any(|asked| asked == field));
        numbers.extend(asked.map(|(field, printed)| (field, printed.as_ref())));
        fields.extend(numbers.iter().map(|(field, printed)| (field.to_string(), json!(printed))));
        fields.extend(term.p_range().map(|(_, most)| ("p_max".to_owned(), json!(most))));
    }
    let statistics = [
        ("obs", &estimation.obs),
        ("r2", &estimation.r2),
        ("adj_r2", &estimation.adj_r2),
        ("within_r2", &estimation.within_r2),
        ("clusters", &estimation.clusters),
    ];
    for (field, printed) in numbers.into_iter().chain(statistics.map(|(field, printed)| (field, printed.as_ref()))) {
        if let Some(printed) = printed {
            cite(field, printed.line);
        }
    }
    for (nth, term) in estimation.terms.iter().enumerate() {
        cite(&format!("terms[{nth}]"), term.line);
    }
    if let Value::Object(whole) = json!(estimation) {
        fields.extend(whole);
    }
    fields["terms"] = estimation.terms.iter().map(|term| term_fields(table, term)).collect();
    let left_out = text::join(chosen.left_out.iter().map(|part| format!("line {} ({})", part.line, part.why)), ", ");
    let remark = (!left_out.is_empty()).then(|| format!("Left out of {log}: {}", text::clip(&left_out, 500)));
    Copied { fields, citations: Citations { estimation: Some(chosen.number), lines }, remark }
}
