//! The gates' rules, as pure functions of what was handed in.

use estimates::result::is_missing;
use results::MAX_RESULT_BYTES;
use results::field::{BETA, P, SE, TERMS};
use system::{Fields, files};

use super::verdict::Shortfall;

/// The fields that the work itself gives. A file that it has `written` beats what it `reported`,
/// and what code has `copied` from a table beats both. Where either supersedes a report, only the
/// fields that were `asked` for stay.
pub(super) fn own_fields(
    written: Option<Fields>,
    mut reported: Option<Fields>,
    copied: Option<&Fields>,
    by_model: bool,
    asked: &[&String],
) -> Option<Fields> {
    if written.is_some() || (copied.is_some() && by_model) {
        reported
            .iter_mut()
            .for_each(|fields| fields.retain(|field, _| asked.contains(&field)));
        reported.take_if(|fields| fields.is_empty());
    }
    let mut result = written.or_else(|| reported.take())?;
    for (field, value) in reported.into_iter().flatten() {
        result.entry(field).or_insert(value);
    }
    // Nothing may stand in for a number that the row lacks, but some programs print no sample size.
    result.retain(|field, _| {
        copied
            .and_then(|copied| copied.get(field))
            .is_none_or(|read| read.is_null() && ![SE, P].contains(&field.as_str()))
    });
    Some(result)
}

pub(super) fn result_fault(report: &[String], result: Option<&Fields>) -> Option<Shortfall> {
    if result.is_some_and(|result| files::to_json(result).len() as u64 > MAX_RESULT_BYTES) {
        return Some(Shortfall::ResultTooLarge {
            limit: MAX_RESULT_BYTES,
        });
    }
    let is_lacking = |field: &&String| {
        result
            .and_then(|result| result.get(*field))
            .is_none_or(|value| is_missing(field, value))
    };
    let missing: Vec<String> = report.iter().filter(is_lacking).cloned().collect();
    let needs_main_term =
        result.is_some_and(|result| result.contains_key(TERMS) && !result.contains_key(BETA));
    if needs_main_term && missing.iter().any(|field| field == BETA) {
        return Some(Shortfall::NoMainTerm);
    }
    (!missing.is_empty()).then_some(Shortfall::MissingFields(missing))
}

/// `before` and `now` are the output's stamps, where it was there.
pub(super) fn output_fault(
    name: &str,
    before: Option<String>,
    now: Option<String>,
) -> Option<Shortfall> {
    match now {
        None => Some(Shortfall::MissingOutput(name.to_owned())),
        _ if now == before => Some(Shortfall::OldOutput(name.to_owned())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn fields(value: Value) -> Option<Fields> {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_file_beats_a_report_and_a_table_beats_both() {
        let reported = || fields(json!({"n": 1, "note": "x", "mean": 2}));
        let asked = ["n".to_owned(), "mean".to_owned()];
        let asked = Vec::from_iter(&asked);
        assert_eq!(own_fields(None, reported(), None, true, &asked), reported());
        assert_eq!(
            own_fields(fields(json!({"n": 5})), reported(), None, true, &asked),
            fields(json!({"n": 5, "mean": 2}))
        );
        let copied = fields(json!({"n": 7, "se": null, "obs": null}));
        let written = fields(json!({"n": 5, "se": 1, "obs": 9}));
        assert_eq!(
            own_fields(written, None, copied.as_ref(), false, &[]),
            fields(json!({"obs": 9}))
        );
    }

    #[test]
    fn a_field_that_is_empty_is_missing() {
        let fault = |result| {
            result_fault(&["n".to_owned()], fields(result).as_ref()).map(|fault| fault.to_string())
        };
        assert_eq!(fault(json!({"n": 0})), None);
        assert_eq!(fault(json!({"n": "NA"})).unwrap(), "the result lacks n");
    }

    #[test]
    fn an_output_must_be_there_and_new() {
        let stamp = |text: &str| Some(text.to_owned());
        assert!(output_fault("a", stamp("1"), stamp("2")).is_none());
        assert!(matches!(
            output_fault("a", stamp("1"), stamp("1")),
            Some(Shortfall::OldOutput(_))
        ));
        assert!(matches!(
            output_fault("a", stamp("1"), None),
            Some(Shortfall::MissingOutput(_))
        ));
    }
}
