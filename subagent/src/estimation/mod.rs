//! Filling a result from an estimation table. The task or its agent points, and code copies.

mod choose;
pub(crate) mod keep;

use std::ops::Range;

pub(crate) use choose::Lack;
use choose::{Chosen, choose};
use estimates::Term;
use results::{Copied, Log, MAX_LOG_BYTES, Pin, copy_estimation};
use system::{Fields, Result, files, text};
use task_core::{EstimatesFrom, Pick, Plan};

use crate::evidence::{Evidence, Printout, row_pointed_at};
use crate::log::{LOG_FILE, Step};
use crate::session::Session;

/// Who printed what there is to read.
pub(crate) enum Printer<'a> {
    /// A person's command, with its lines in the log unless they were too many to keep.
    Command(Option<Range<u64>>),
    /// With what it reported, and the estimation that it named as its answer.
    Agent {
        evidence: &'a Evidence<'a>,
        reported: &'a Fields,
        pick: Option<Pick>,
    },
}

/// Where the task's estimation is. A `main_term` alone means the output, unless a program has given
/// the terms itself.
pub(crate) fn wanted(plan: &Plan, has_terms: bool) -> Option<EstimatesFrom> {
    plan.estimation
        .clone()
        .or_else(|| (plan.main_term.is_some() && !has_terms).then(EstimatesFrom::default))
}

pub(crate) fn read(
    session: &Session,
    spec: &task_core::Spec,
    from: &EstimatesFrom,
    main_term: Option<&str>,
    printer: &Printer,
    pin: Option<&Pin>,
) -> Result<Result<Copied, Lack>> {
    let printouts = match (&from.file, printer) {
        (Some(file), _) => {
            let bytes = files::read(&session.path(file)?, MAX_LOG_BYTES)
                .map_err(|error| session.paths().reword(error))?;
            let mut printout = Printout::of(&text::lossy(&bytes), 0, 0);
            if let Printer::Agent { evidence, .. } = printer {
                evidence.note_typing_in_file(&mut printout)?;
            }
            vec![printout]
        }
        (None, Printer::Agent { evidence, .. }) => evidence.printouts()?,
        (None, Printer::Command(Some(lines))) => {
            let step = Step {
                tool: "run".to_owned(),
                lines: lines.clone(),
                succeeded: true,
                ..Step::default()
            };
            Printout::of_steps(&session.folder.join(LOG_FILE), &[step])?
        }
        (None, Printer::Command(None)) => {
            return Ok(Err(Lack::Other(
                "the output is too long to be kept whole; write it to a file, and name that in \
                 `estimates_from`"
                    .to_owned(),
            )));
        }
    };
    let (reported, named) = match printer {
        // A command that a model wrote has no `finish` in which to choose.
        Printer::Agent { reported, pick, .. } if spec.may_have_agent() => {
            (Some(*reported), pick.as_ref())
        }
        _ => (None, None),
    };
    let log = from.file.clone().unwrap_or_else(|| session.log_name());
    let chosen = choose(
        &printouts,
        from.file.as_deref().unwrap_or("the output"),
        from.pick.as_ref().or(named),
        pin.filter(|pin| {
            matches!(from.pick, Some(Pick::Nth(_)))
                && Some(&pin.from) == spec.estimates_from.as_ref()
        }),
        reported,
    );
    Ok(chosen.and_then(|chosen| {
        let main = match main_term {
            Some(name) => Some(
                chosen
                    .table
                    .estimation
                    .find(name)
                    .map_err(|error| format!("`main_term` is wrong: {error}")),
            ),
            None => reported
                .and_then(|reported| row_pointed_at(chosen.table, reported))
                .map(|row| row.map_err(|why| format!("no evidence for {why}"))),
        };
        Ok(copy(
            &chosen,
            main.transpose().map_err(Lack::Other)?,
            spec,
            &log,
        ))
    }))
}

fn copy(chosen: &Chosen, main: Option<&Term>, spec: &task_core::Spec, name: &str) -> Copied {
    let table = chosen.table;
    let log = Log {
        name,
        offset: table.offset,
        line: &|line| table.line(line).to_owned(),
    };
    let mut copied = copy_estimation(&table.estimation, main, &spec.report, &log);
    copied.provenance.pin = spec.estimates_from.clone().map(|from| Pin {
        from,
        ..chosen.pin.clone()
    });
    copied.provenance.estimation = Some(chosen.number);
    if !chosen.left_out.is_empty() {
        let parts = chosen
            .left_out
            .iter()
            .map(|part| format!("line {} ({})", part.line, part.why));
        copied.remark = Some(format!(
            "Left out of {name}: {}",
            text::clip(&text::join(parts, ", "), 500)
        ));
    }
    copied
}
