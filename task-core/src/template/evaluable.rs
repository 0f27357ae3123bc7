//! Judges a placeholder by its value. The places in which bash evaluates text cannot all be listed,
//! so a value that would run a command there may only be handed to a program.

use std::ops::Range;

use system::{Result, invalid, text};

use super::misuse::{HERE_STRING, command_at, inline_scripts, runs_stdin};
use super::pieces::HOLE;

/// Bash's keywords and builtins that keep their arguments or evaluate them. Others are refused
/// whatever the value.
const KEEPERS: [&str; 24] = [
    "for", "select", "case", "[[", "function", "set", "shift", "declare", "typeset", "local",
    "export", "readonly", "getopts", "hash", "wait", "return", "exit", "compgen", "complete",
    "bind", "enable", "history", "fc", "jobs",
];
/// Commands by which text comes back into bash.
const READERS: [&str; 7] = [
    "read",
    "mapfile",
    "readarray",
    "select",
    "source",
    ".",
    "eval",
];

/// One simple command, in the order in which they end.
#[derive(Default)]
pub(super) struct Simple {
    pub words: Vec<String>,
    /// The place of each word that has a placeholder, and which placeholder it is.
    pub holes: Vec<(usize, usize)>,
    pub is_piped: bool,
    /// It stands in a substitution.
    pub is_captured: bool,
}

impl Simple {
    /// The items of an array.
    pub(super) fn assigning(holes: Range<usize>) -> Self {
        Self {
            words: vec![format!("={HOLE}")],
            holes: holes.map(|hole| (0, hole)).collect(),
            ..Self::default()
        }
    }

    /// Backticks or arithmetic, which may hold any command.
    pub(super) fn unread() -> Self {
        Self {
            is_captured: true,
            ..Self::default()
        }
    }

    fn name(&self) -> &str {
        self.words
            .get(command_at(&self.words))
            .map_or("", String::as_str)
    }

    fn is_sourced(&self) -> bool {
        self.words
            .iter()
            .take(command_at(&self.words))
            .any(|word| word == "source" || word == ".")
    }

    fn is_printer(&self) -> bool {
        matches!(self.name(), "echo" | "printf")
    }

    /// Whether the word is an argument of which this shell keeps nothing.
    fn is_plain_argument(&self, at: usize, template: &str) -> bool {
        let start = command_at(&self.words);
        let name = self.name();
        let may_be_v = |at: usize| {
            self.words
                .get(at)
                .is_some_and(|word| word.starts_with(['$', HOLE]) || word.starts_with("-v"))
        };
        let is_function = [
            format!("{name}("),
            format!("{name} ("),
            format!("function {name}"),
        ];
        let names_variable = match name {
            "printf" => may_be_v(start + 1),
            "test" | "[" => at > 0 && may_be_v(at - 1),
            _ => false,
        };
        let is_kept =
            KEEPERS.contains(&name) || self.is_sourced() || self.is_captured || names_variable;
        let is_argument = at > start && !self.words[at].starts_with(HERE_STRING);
        is_argument && !is_kept && !is_function.iter().any(|start| template.contains(start))
    }

    fn takes_text_back(&self) -> bool {
        self.is_captured
            || self.is_sourced()
            || READERS.contains(&self.name())
            || runs_stdin(&self.words)
    }

    /// Whether it runs what the variable holds.
    fn runs_variable(&self, variable: &str) -> bool {
        let after = |word: &str| {
            word.strip_prefix('$')?
                .strip_prefix(variable)
                .map(str::to_owned)
        };
        let is_it = |word: &str| {
            after(word)
                .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        let holds_it = |word: &String| word.match_indices('$').any(|(at, _)| is_it(&word[at..]));
        (matches!(self.name(), "eval" | "trap") && self.words.iter().any(holds_it))
            || inline_scripts(&self.words)
                .any(|at| self.words.get(at).is_some_and(|script| is_it(script)))
    }
}

/// Whether bash would run a command on evaluating it, as arithmetic, a subscript or a prompt.
fn has_substitution(value: &str) -> bool {
    let is_variable = |rest: &str| {
        rest.split_once('}')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    ["`", "$(", "<(", ">("].iter().any(|start| value.contains(start))
        || !value.split("${").skip(1).all(is_variable)
        || (value.contains('[') && value.contains(['$', '\\']))
        // The next placeholder may hold the bracket.
        || value.ends_with('$')
}

/// Whether a shell that reads it as code still finds one literal word.
fn is_one_word(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_alphanumeric() || "_-./:,+@%".contains(c))
}

/// Whether the value reaches a shell as code: down a pipe, or through a variable.
fn is_run_later(at: usize, command: &Simple, later: &[Simple]) -> bool {
    let pipeline = later
        .iter()
        .position(|next| !next.is_piped && !next.words.is_empty())
        .map_or(later, |end| &later[..=end]);
    let is_sourced_stdin = |next: &Simple| next.is_sourced() && next.name() == "/dev/stdin";
    let is_printed = command.is_printer() || command.words[at].starts_with(HERE_STRING);
    let variable = command.words[at]
        .split_once('=')
        .map(|(name, _)| name)
        .filter(|name| !name.is_empty());
    (is_printed
        && command.is_piped
        && pipeline
            .iter()
            .any(|next| runs_stdin(&next.words) || is_sourced_stdin(next)))
        || variable.is_some_and(|name| {
            later
                .iter()
                .chain([command])
                .any(|next| next.runs_variable(name))
        })
}

pub(super) fn check(
    template: &str,
    values: &[(String, String)],
    commands: &[Simple],
) -> Result<()> {
    let loops = commands.iter().any(|command| command.name() == "done");
    let last_reader = commands.iter().rposition(Simple::takes_text_back);
    let keeps_last_argument = template.contains("$_") || template.contains("${_");
    for (nth, command) in commands.iter().enumerate() {
        let is_passed_on = command.is_printer() || command.is_piped;
        let comes_back = keeps_last_argument
            || (is_passed_on && last_reader.is_some_and(|last| last > nth || loops));
        for &(at, hole) in &command.holes {
            let (key, value) = &values[hole];
            if (has_substitution(value) && (comes_back || !command.is_plain_argument(at, template)))
                || (!is_one_word(value) && is_run_later(at, command, &commands[nth + 1..]))
            {
                return Err(invalid!(
                    "has {{{{{key}}}}} where bash could run its value, {:?}; such a value may \
                     only be a program's argument, so move the rest of the command into a script",
                    text::clip(value, 60)
                ));
            }
        }
    }
    Ok(())
}
