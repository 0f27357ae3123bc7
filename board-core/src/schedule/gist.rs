//! Whether two tasks failed, or asked, for the same cause. Pure.
//!
//! Programs word a failure the same way each time, so failures must agree word for word, once
//! numbers and the task's own values are left out. A model words its question anew each time, so
//! questions need only share most of their words.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use system::{files, text};
use task_core::{BlockedKind, Task};

const BLANK: &str = "#";
/// A longer value is a document, which no message repeats whole.
const MOST_VALUE_BYTES: usize = 300;
const MOST_WORDS: usize = 40;
/// A last line such as R's "Execution halted" names no cause, so the ending is read back until it
/// has this many words.
const FEWEST_WORDS: usize = 4;
const SHARED_PERCENT: usize = 60;
/// Keeps the grouping of many unlike questions from taking a square's time.
const MOST_COMPARED: usize = 200;
const FILLERS: &str = "a an and any are as at be but by can cannot could did do does for from \
                       have how i if in is it like me my not of on or please s shall should so t \
                       that the there this to use used want was we what where which will with \
                       would you your 我 你 您 请 问 是 否 要 应 该 使 用 哪 个 的 了 吗 呢 还 什 \
                       么";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gist {
    /// Digests of its words with the task's values and without, since a value such as `a` may also
    /// be a plain word.
    Failure(BTreeSet<String>),
    Question(BTreeSet<String>),
}

impl Gist {
    pub(crate) fn of_failure(task: &Task, reason: &str) -> Self {
        let (opening, output) = reason.split_once('\n').unwrap_or((reason, ""));
        let status = opening
            .rsplit(' ')
            .next()
            .filter(|word| word.parse::<u8>().is_ok());
        let digest = |opening: &str, ending: Vec<String>| {
            files::digest(files::to_json(&(
                words(opening).take(MOST_WORDS / 2).collect::<Vec<_>>(),
                status,
                ending,
            )))
        };
        let mut digests = BTreeSet::from([digest(opening, ending(output))]);
        let spec = task.shown().spec;
        let bare = ending(&without_values(output, task));
        // Where the values are all that was printed, they are the cause.
        if output.is_empty() || bare.iter().filter(|word| *word != BLANK).count() >= 2 {
            let opening = spec
                .check
                .iter()
                .chain(&spec.inputs)
                .chain(&spec.outputs)
                .fold(opening.to_owned(), |opening, value| {
                    without(&opening, value)
                });
            digests.insert(digest(&without_values(&opening, task), bare));
        }
        Self::Failure(digests)
    }

    pub(crate) fn of_question(task: &Task, question: &str) -> Self {
        let question = text::clip(question, 2000);
        let telling = |text: &str| -> BTreeSet<String> {
            words(text)
                .filter(|word| word != BLANK && !FILLERS.split(' ').any(|filler| filler == word))
                .collect()
        };
        let choices = [
            telling(&without_values(&question, task)),
            telling(&question),
        ];
        Self::Question(
            choices
                .into_iter()
                .find(|words| !words.is_empty())
                .unwrap_or_else(|| [question.into()].into()),
        )
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Failure(one), Self::Failure(other)) => !one.is_disjoint(other),
            (Self::Question(one), Self::Question(other)) => {
                200 * one.intersection(other).count() >= SHARED_PERCENT * (one.len() + other.len())
            }
            _ => false,
        }
    }
}

/// In lower case, with a blank for each run of numbers and random names. Each Chinese character is
/// a word.
fn words(text: &str) -> impl Iterator<Item = String> + use<> {
    let mut spaced = String::new();
    for c in text.chars() {
        match c {
            _ if !c.is_alphanumeric() => spaced.push(' '),
            '\u{2e80}'.. => spaced.extend([' ', c, ' ']),
            _ => spaced.extend(c.to_lowercase()),
        }
    }
    let is_number = |word: &str| {
        let digits = word.matches(|c: char| c.is_ascii_digit()).count();
        word.starts_with(|c: char| c.is_ascii_digit()) || (word.len() >= 8 && digits >= 2)
    };
    let mut words: Vec<String> = spaced
        .split_whitespace()
        .map(|word| if is_number(word) { BLANK } else { word }.to_owned())
        .collect();
    words.dedup_by(|one, other| one == BLANK && other == BLANK);
    words.into_iter()
}

/// The words of the last lines, where programs say what went wrong.
fn ending(output: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in output.lines().rev() {
        if found.iter().filter(|word| *word != BLANK).count() < FEWEST_WORDS {
            found.extend(words(line).take(MOST_WORDS));
        }
    }
    found
}

fn without_values(text: &str, task: &Task) -> String {
    let mut values: Vec<_> = task
        .spec
        .keys
        .iter()
        .map(|(_, value)| text::of_value(value))
        .collect();
    values.push(task.id.as_str().into());
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
        .iter()
        .fold(text.to_owned(), |text, value| without(&text, value))
}

/// Puts a number in place of the value, wherever that is not part of a longer word.
fn without(text: &str, value: &str) -> String {
    let value = value.trim();
    if value.is_empty() || value.len() > MOST_VALUE_BYTES {
        return text.to_owned();
    }
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let mut rest = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        if !text[..start].ends_with(is_letter) && !text[end..].starts_with(is_letter) {
            rest.extend([&text[copied..start], " 0 "]);
            copied = end;
        }
    }
    rest + &text[copied..]
}

/// The tasks that failed or ask a question, gathered by cause. The largest group comes first.
pub fn by_cause<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<Vec<&'a Task>> {
    let mut groups: Vec<Vec<&Task>> = Vec::new();
    let mut failures = HashMap::<String, usize>::new();
    let mut questions = Vec::<(Gist, usize)>::new();
    for task in tasks {
        let reason = task.progress.reason.as_deref().unwrap_or_default();
        let gist = match task.progress.blocked_kind {
            Some(BlockedKind::Failed) => Gist::of_failure(task, reason),
            // One that has made no attempt was held by a person, and has asked nothing.
            Some(BlockedKind::Question) if task.progress.attempts == 0 => {
                groups.push(vec![task]);
                continue;
            }
            Some(BlockedKind::Question) => Gist::of_question(task, reason),
            _ => continue,
        };
        let known = match &gist {
            Gist::Failure(digests) => digests
                .iter()
                .filter_map(|digest| failures.get(digest))
                .min(),
            Gist::Question(_) => questions
                .iter()
                .find(|(other, _)| gist.is_like(other))
                .map(|(_, at)| at),
        };
        let at = known.copied().unwrap_or(groups.len());
        let is_new = at == groups.len();
        if is_new {
            groups.push(Vec::new());
        }
        groups[at].push(task);
        match gist {
            Gist::Failure(digests) => {
                for digest in digests {
                    failures.entry(digest).or_insert(at);
                }
            }
            Gist::Question(_) if is_new && questions.len() < MOST_COMPARED => {
                questions.push((gist, at))
            }
            Gist::Question(_) => {}
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each task has a key with the given value. Returns the groups, as the tasks' places.
    fn groups(kind: &str, ended: &[(&str, &str)]) -> Vec<Vec<usize>> {
        let task = |(at, (value, reason)): (usize, &(&str, &str))| {
            let task = json!({"id": at, "title": "t", "state_name": value, "state": "blocked", "blocked_kind": kind,
                "reason": reason, "attempts": 1});
            serde_json::from_value(task).unwrap()
        };
        let tasks: Vec<Task> = ended.iter().enumerate().map(task).collect();
        let places = |group: Vec<&Task>| {
            group
                .iter()
                .map(|task| task.id.as_str().parse().unwrap())
                .collect()
        };
        by_cause(&tasks).into_iter().map(places).collect()
    }

    #[test]
    fn failures_are_alike_whatever_their_values_and_numbers() {
        let ended = [
            (
                "Ohio",
                "the command exited with 1\nread 4360 rows in 1.5s\nno such file: data/Ohio.csv",
            ),
            (
                "New York",
                "the command exited with 1\nloading\nno such file: data/New York.csv",
            ),
            (
                "北京",
                "the command exited with 1\nno such file: data/北京.csv",
            ),
            (
                "a",
                "sent back 3 times, and still a number lacks evidence: beta = -0.12 (not printed)",
            ),
            (
                "b",
                "sent back 3 times, and still a number lacks evidence: beta = 7 (not printed)",
            ),
        ];
        assert_eq!(groups("failed", &ended), [vec![0, 1, 2], vec![3, 4]]);
    }

    #[test]
    fn failures_differ_by_their_status_and_by_what_they_name() {
        let ended = [
            ("x", "the command exited with 1"),
            ("y", "the command exited with 2"),
            (
                "x",
                "the command exited with 1\nError: there is no package called ‘fixest’\nExecution \
                 halted",
            ),
            (
                "y",
                "the command exited with 1\nError: there is no package called ‘plm’\nExecution \
                 halted",
            ),
            ("disk on fire", "the command exited with 1\ndisk on fire"),
            ("no licence", "the command exited with 1\nno licence"),
        ];
        assert_eq!(groups("failed", &ended).len(), ended.len());
    }

    #[test]
    fn questions_are_alike_when_they_share_most_of_what_they_are_about() {
        let ended = [
            (
                "Ohio",
                "data/raw.csv does not exist. Where can I find it for Ohio?",
            ),
            (
                "Iowa",
                "I could not find data/raw.csv in the project; please provide it.",
            ),
            ("x", "Should I cluster by state?"),
            ("x", "Should I cluster by county?"),
            ("x", "应该用哪个样本？"),
            ("x", "应该用哪个模型？"),
            ("x", "请问我要使用什么样本呢"),
        ];
        assert_eq!(
            groups("question", &ended),
            [vec![0, 1], vec![4, 6], vec![2], vec![3], vec![5]]
        );
    }
}
