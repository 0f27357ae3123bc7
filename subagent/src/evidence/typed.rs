//! The numbers that a model typed. A program that prints one of them may merely be repeating it.

use estimates::{Number, scan};
use serde_json::Value;
use system::text;

use crate::log::Step;

/// A number that the model typed, and the steps whose output could be repeating it.
pub(super) struct Typed {
    pub size: f64,
    is_whole: bool,
    /// `None` for an earlier attempt.
    pub step: Option<usize>,
    /// A bare `echo` stores nothing, so it spoils only its own output.
    pub lasts: bool,
}

impl Typed {
    /// Signs are ignored, and single precision is allowed for: Stata gives back a typed 0.1 as
    /// 0.100000001.
    pub(crate) fn is_repeated_by(&self, value: f64, slack: f64) -> bool {
        // Nearly every script holds a 0 or a 1, and a p-value of 0.000 is not its echo.
        let is_commonplace = slack > 0.0 && self.is_whole && self.size <= 1.0;
        let slack = if slack == 0.0 {
            0.0
        } else {
            slack.max(1e-6 * self.size)
        };
        !is_commonplace && (value.abs() - self.size).abs() <= slack
    }
}

/// Those that could be behind what the step `at` printed. One that reads the product's records can
/// reach anything.
pub(super) fn reaching<'a>(typed: &'a [Typed], steps: &[Step], at: usize) -> Vec<&'a Typed> {
    let reads_records = steps[at].input.to_string().contains(".runs");
    let reaches = |typed: &&Typed| {
        typed.step == Some(at) || (typed.step < Some(at) && (typed.lasts || reads_records))
    };
    typed.iter().filter(reaches).collect()
}

/// The texts that the model wrote in a step.
pub(super) fn texts(Step { tool, input, .. }: &Step) -> Vec<String> {
    fn collect(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
            Value::Object(items) => items.values().for_each(|item| collect(item, found)),
            leaf => found.push(text::of_value(leaf).into_owned()),
        }
    }
    let mut found = Vec::new();
    match tool.as_str() {
        "read_file" => {}
        "bash" => collect(&input["command"], &mut found),
        "edit_file" => collect(&input["new_text"], &mut found),
        _ => collect(input, &mut found),
    }
    found
}

pub(super) fn typed_in(steps: &[Step], earlier: &[String]) -> Vec<Typed> {
    let earlier = earlier
        .iter()
        .filter_map(|text| text.parse::<f64>().ok())
        .map(|value| Typed {
            size: value.abs(),
            is_whole: value.fract() == 0.0,
            step: None,
            lasts: true,
        });
    let mut typed: Vec<_> = earlier.collect();
    for (at, step) in steps.iter().enumerate() {
        let command = step.input["command"]
            .as_str()
            .filter(|_| step.tool == "bash");
        let is_echo = |command: &str| {
            command.starts_with("echo ") && !command.contains(['>', '|', ';', '&', '$', '`', '\n'])
        };
        let lasts = !command.is_some_and(is_echo);
        let own = Vec::from_iter(
            texts(step)
                .iter()
                .flat_map(|text| values_in(text, command.is_some())),
        );
        for number in own
            .into_iter()
            .chain(step.hearsay.iter().flat_map(|text| scan(text)))
        {
            typed.push(Typed {
                size: number.value.abs(),
                is_whole: number.slack == 0.0,
                step: Some(at),
                lasts,
            });
        }
    }
    typed
}

/// The numbers that a command or file could repeat. A small one that is plainly syntax is left out:
/// otherwise no honest count of 1 or 2 could ever be reported.
fn values_in(source: &str, is_command: bool) -> Vec<Number> {
    let is_value = |number: &Number| {
        if number.slack > 0.0 || number.value.abs() >= 100.0 {
            return true;
        }
        let before = &source
            [source.ceil_char_boundary(number.span.start.saturating_sub(200))..number.span.start];
        let place = Place {
            line: before.rsplit(['\n', ';', '|']).next().unwrap_or_default(),
            after: &source[number.span.end..],
        };
        let is_commonplace = number.value == 0.0 || number.value == 1.0;
        !place.is_syntax(number.value) && (!is_commonplace || place.is_output(is_command))
    };
    scan(source).into_iter().filter(is_value).collect()
}

/// What stands around a typed number.
struct Place<'a> {
    line: &'a str,
    after: &'a str,
}

impl Place<'_> {
    fn prints(&self) -> bool {
        self.line
            .split_whitespace()
            .any(|word| matches!(word, "echo" | "printf" | "display" | "di"))
    }

    /// As in `2>&1`, `$1`, `row[3]`, `head -n 5`, `round(x, 4)` or `x == 0`.
    fn is_syntax(&self, value: f64) -> bool {
        let Self { line, after } = *self;
        let previous = line.split_whitespace().next_back().unwrap_or_default();
        let after_option = previous.starts_with('-') && previous.len() == 2;
        let is_option = !self.prints()
            && line.ends_with(' ')
            && (after_option || (value < 0.0 && !line.contains(['=', '(', ':'])));
        let is_index = line
            .strip_suffix('[')
            .is_some_and(|name| name.ends_with(|c: char| c.is_alphanumeric() || c == ']'));
        let is_digits =
            line.contains("round(") && previous.ends_with(',') && after.starts_with(')');
        let is_stream =
            (line.ends_with(' ') && after.starts_with('>') && value <= 2.0) || line.ends_with(">&");
        let is_compared = ["==", "!=", "<=", ">=", "-eq", "-ne", "-gt", "-lt"]
            .iter()
            .any(|test| previous.ends_with(test));
        is_option || is_index || is_digits || is_stream || is_compared || line.ends_with('$')
    }

    /// Whether it is itself printed, or is data. Code holds a 0 or a 1 for a great many other
    /// reasons.
    fn is_output(&self, is_command: bool) -> bool {
        let line = self.line.trim_end();
        let stands_alone = !self
            .after
            .trim_start_matches(' ')
            .starts_with(|c: char| c.is_alphabetic() || "+-*/".contains(c));
        let arguments = ["print(", "cat(", "write(", "log("]
            .iter()
            .find_map(|call| Some(line.rsplit_once(call)?.1));
        let is_argument =
            arguments.is_some_and(|before| !before.contains('(') && !before.ends_with(['<', '>']));
        let is_field = line.ends_with("\":") || line.ends_with("':");
        let is_data = !is_command
            && !line.contains(['=', '(', '<', '>'])
            && !line.ends_with(['+', '-', '*', '/']);
        (self.prints() && !line.contains("$("))
            || (stands_alone && (is_argument || is_field || is_data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(source: &str, is_command: bool) -> Vec<f64> {
        values_in(source, is_command)
            .iter()
            .map(|number| number.value)
            .collect()
    }

    #[test]
    fn syntax_is_not_a_typed_value() {
        for code in [
            "head -n 5 a 2>&1 | tail -1; awk '{print $2}'; f(row[3], round(x, 4))",
            "print('zeros', sum(1 for x in xs if x == 0 or x > 1))",
            "n = 0\nn += 1\nprint(n); exit 0",
            "echo $(grep -c '^0$' hours)",
        ] {
            assert_eq!(typed(code, true), [0.0; 0], "{code}");
        }
    }

    #[test]
    fn a_printed_or_stored_literal_is() {
        assert_eq!(
            typed("echo -n 7; echo -3; x = 5; print([4]); w --obs 48", true),
            [7.0, -3.0, 5.0, 4.0, 48.0]
        );
        assert_eq!(
            typed("echo n 0; print('n', 1); json.dump({\"n\": 0}, f)", true),
            [0.0, 1.0, 0.0]
        );
        assert_eq!(typed("zero hours: 0\n", false), [0.0]);
    }
}
