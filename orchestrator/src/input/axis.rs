//! One `--each`: a key, its values, and what each value is called in an id.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use paper::split_outside_brackets;
use results::Survey;
use serde_json::Value;
use system::path::{fixed_part, normalised};
use system::{Project, Result, files, invalid, text};

use super::file;
use super::record::MAX_TASKS;

const LONGEST_NAME: usize = 40;

pub(super) struct Choice {
    pub value: String,
    /// Its part of an id. It follows from the value alone, so that other values may come and go.
    pub name: String,
}

pub(super) struct Axis {
    pub key: String,
    pub choices: Vec<Choice>,
}

impl Axis {
    pub fn read(key: &str, given: &str, project: &Project, encoding: Option<&str>) -> Result<Self> {
        let plain = |values: Vec<String>| {
            values
                .into_iter()
                .map(|value| (value.clone(), value))
                .collect()
        };
        let values = match (given.strip_prefix("glob:"), given.strip_prefix('@')) {
            (Some(pattern), _) => matches(pattern, project),
            (_, Some(path)) => lines(path.as_ref(), project, encoding).map(plain),
            _ => items(given).map(plain),
        };
        Ok(Self::new(
            key,
            values.map_err(|error| invalid!("--each {key}: {error}"))?,
        ))
    }

    /// Each value comes with the words by which it is known.
    fn new(key: &str, values: Vec<(String, String)>) -> Self {
        let distinct = values.into_iter().unique_by(|(value, _)| value.clone());
        let mut taken = HashSet::new();
        let choice = |(value, words): (String, String)| {
            let mut name = name(key, &words);
            // Ids ignore case, and variables do not.
            if !taken.insert(name.to_lowercase()) {
                name = format!("{name}_{:.4}", files::digest(&value));
            }
            Choice { value, name }
        };
        Self {
            key: key.to_owned(),
            choices: distinct.map(choice).collect(),
        }
    }
}

/// A number or an empty value says nothing alone, so it gets the key. What is lost of a value is
/// made up by a hash.
fn name(key: &str, value: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let joined = |text: &str| {
        text::join(
            text.split(|c| !is_kept(c)).filter(|word| !word.is_empty()),
            "_",
        )
    };
    let words = joined(value);
    let name = match words.chars().next() {
        Some(first) if first.is_alphabetic() => words,
        None if value.is_empty() => format!("no_{}", joined(key)),
        _ => joined(key) + &words,
    };
    let name = name.trim_start_matches('.');
    if name.len() <= LONGEST_NAME && value.chars().all(|c| is_kept(c) || matches!(c, ' ' | '/')) {
        return name.to_owned();
    }
    format!(
        "{}_{:.4}",
        &name[..name.floor_char_boundary(LONGEST_NAME - 5)],
        files::digest(value)
    )
}

fn items(given: &str) -> Result<Vec<String>> {
    if let Ok(values) = serde_json::from_str::<Vec<Value>>(given) {
        let values: Vec<String> = values
            .iter()
            .map(|value| text::of_value(value).into_owned())
            .collect();
        return if values.is_empty() {
            Err(invalid!("it has no values"))
        } else {
            Ok(values)
        };
    }
    let given = given.trim();
    if given.is_empty() {
        return Err(invalid!("it has no values; write KEY=a,b or KEY=1..6"));
    }
    if given.ends_with([',', '，', '、']) {
        return Err(invalid!(
            "it ends in a comma; take that out, or put an empty value first, as in ,a,b"
        ));
    }
    let mut values = Vec::new();
    for item in split_outside_brackets(given, |_, from| from.starts_with([',', '，', '、'])) {
        let item = item.trim();
        values.extend(
            range(item, MAX_TASKS.saturating_sub(values.len()))?
                .unwrap_or_else(|| vec![item.to_owned()]),
        );
    }
    Ok(values)
}

/// `1..6`, `3..-3` or `01..12`, with both ends.
fn range(item: &str, room: usize) -> Result<Option<Vec<String>>> {
    let is_numeric = |end: &str| {
        end.contains(|c: char| c.is_ascii_digit())
            && end.chars().all(|c| "0123456789.-= ".contains(c))
    };
    let Some((from, to)) = item
        .split_once("..")
        .filter(|(from, to)| is_numeric(from) && is_numeric(to))
    else {
        return Ok(None);
    };
    let from = from.trim();
    let to = to.trim();
    let (Ok(first), Ok(last)) = (from.parse::<i64>(), to.parse::<i64>()) else {
        return Err(invalid!(
            "{item} is no range of whole numbers, such as 1..6; list other values between commas"
        ));
    };
    if first.abs_diff(last) >= room as u64 {
        return Err(invalid!(
            "{item} makes more than the limit of {MAX_TASKS} tasks"
        ));
    }
    let width = if from.starts_with('0') && from.len() > 1 {
        from.len()
    } else {
        0
    };
    let mut values: Vec<String> = (first.min(last)..=first.max(last))
        .map(|number| format!("{number:0width$}"))
        .collect();
    if first > last {
        values.reverse();
    }
    Ok(Some(values))
}

fn lines(path: &Path, project: &Project, encoding: Option<&str>) -> Result<Vec<String>> {
    let bytes = file::read(path, project.root())?.bytes;
    let text = file::decode(&bytes, encoding)?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r', '\u{1a}'])
        .map(str::trim);
    let values: Vec<String> = lines
        .filter(|line| !line.is_empty())
        .take(MAX_TASKS + 1)
        .map(str::to_owned)
        .collect();
    if values.is_empty() {
        Err(invalid!("{} has no lines", file::name(path)))
    } else {
        Ok(values)
    }
}

/// Paths from the project's root, where commands run, each with the part of it that the pattern
/// leaves open.
fn matches(pattern: &str, project: &Project) -> Result<Vec<(String, String)>> {
    let here = std::env::current_dir()
        .map(|here| project.relative(&here))
        .unwrap_or_default();
    let mut survey = Survey::new(project, false);
    for start in [here.as_str(), ""] {
        let pattern = PathBuf::from(normalised(
            &Path::new(start)
                .join(files::expand_home(pattern))
                .to_string_lossy(),
        ));
        let fixed = project.path(fixed_part(&pattern));
        let extension = pattern.extension().filter(|extension| {
            extension
                .to_string_lossy()
                .chars()
                .all(char::is_alphanumeric)
        });
        let value = |path: PathBuf| {
            let open = path
                .strip_prefix(&fixed)
                .ok()
                .filter(|open| open.components().any(|part| part != Component::CurDir))
                .or(path.file_name().map(Path::new))
                .unwrap_or(&path);
            let words = if extension.is_some() {
                open.with_extension("")
            } else {
                open.to_owned()
            };
            (
                project.relative(&path),
                words.to_string_lossy().into_owned(),
            )
        };
        let found: Vec<_> = survey
            .expand(&pattern.to_string_lossy())?
            .into_iter()
            .map(value)
            .collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Err(invalid!("{pattern} matches no file"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_are_read_as_people_type_them() {
        for (given, expected) in [
            ("a, b，c、d", &["a", "b", "c", "d"][..]),
            (",lag(x, 1),../y,007", &["", "lag(x, 1)", "../y", "007"]),
            ("1..3,9", &["1", "2", "3", "9"]),
            ("1 .. -1", &["1", "0", "-1"]),
            ("09..10", &["09", "10"]),
            (r#"["a,b", "", 2]"#, &["a,b", "", "2"]),
        ] {
            assert_eq!(items(given).unwrap(), expected, "{given}");
        }
        for (given, cause) in [
            (" ", "no values"),
            ("a,", "ends in a comma"),
            ("0.1..0.5", "whole numbers"),
            ("1..9..2", "whole numbers"),
            ("1..=3", "whole numbers"),
            ("-9000000000000000000..9000000000000000000", "limit"),
        ] {
            assert!(
                items(given).unwrap_err().to_string().contains(cause),
                "{given}"
            );
        }
    }

    #[test]
    fn names_are_readable_and_tell_values_apart() {
        let values = [
            "lwage", "工资", "a b", "-3", "", "x", "X", "x", "age > 30", "age < 30",
        ];
        let axis = Axis::new(
            "k",
            values
                .map(|value| (value.to_owned(), value.to_owned()))
                .into(),
        );
        let names: Vec<&str> = axis
            .choices
            .iter()
            .map(|choice| choice.name.as_str())
            .collect();
        assert_eq!(names[..6], ["lwage", "工资", "a_b", "k-3", "no_k", "x"]);
        assert!(
            names[6].starts_with("X_") && names[7].starts_with("age_30_") && names[7] != names[8],
            "{names:?}"
        );
    }
}
