//! Which words of a simple command bash, or a common wrapper, would run or evaluate.

use super::pieces::HOLE;

/// Leads the word that a command is given on its stdin.
pub(super) const HERE_STRING: &str = "<<<";
const KEYWORDS: [&str; 12] = [
    "if", "then", "else", "elif", "while", "until", "do", "!", "{", "coproc", "source", ".",
];
/// Commands that run another: each with its short options that take a value, and how many operands
/// come first.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("time", "fo", 0),
    ("exec", "a", 0),
    ("command", "", 0),
    ("builtin", "", 0),
    ("env", "uC", 0),
    ("nohup", "", 0),
    ("nice", "n", 0),
    ("setsid", "", 0),
    ("sudo", "ugCDhp", 0),
    ("timeout", "sk", 1),
    ("xargs", "adEILnPs", 0),
    ("stdbuf", "ioe", 0),
    ("srun", "ABCcDdeGiJLMmNnopqrStTwx", 0),
];
/// Commands that run their arguments, or read them as variables' names, whose subscripts bash
/// evaluates.
const EVALUATORS: [&str; 9] = [
    "eval",
    "let",
    "trap",
    "alias",
    "unset",
    "read",
    "mapfile",
    "readarray",
    "ssh",
];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];
const ARITHMETIC_TESTS: [&str; 7] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v"];

/// The place of the first word after `from` that is neither an option nor an option's value.
fn after_options(words: &[String], mut from: usize, with_value: &str) -> usize {
    while let Some(option) = words.get(from).and_then(|word| word.strip_prefix('-')) {
        from += 1 + usize::from(
            !option.starts_with('-')
                && option
                    .find(|c| with_value.contains(c))
                    .is_some_and(|at| at + 1 == option.len()),
        );
    }
    from
}

/// The place of the word that names the program, after any keywords, assignments and wrappers.
pub(crate) fn command_at(words: &[String]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        at = match WRAPPERS.iter().find(|(name, ..)| name == word) {
            Some((_, with_value, operands)) => after_options(words, at + 1, with_value) + operands,
            None if KEYWORDS.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(HERE_STRING) =>
            {
                at + 1
            }
            None => break,
        };
    }
    at
}

/// Each shell among the words: the place of its first operand, and whether that is a script given
/// with `-c`.
fn shells(words: &[String]) -> impl Iterator<Item = (usize, bool)> {
    words
        .iter()
        .enumerate()
        .filter(|(_, word)| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default()))
        .map(|(shell, _)| {
            let operand = after_options(words, shell + 1, "oO").min(words.len());
            let is_c = |word: &String| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('c')
            };
            (operand, words[shell + 1..operand].iter().any(is_c))
        })
}

/// Whether a shell among the words has no script, and so runs its stdin.
pub(super) fn runs_stdin(words: &[String]) -> bool {
    let is_stdin = |word: &String| word.starts_with(HERE_STRING) || word == "/dev/stdin";
    shells(words).any(|(operand, _)| words.get(operand).is_none_or(is_stdin))
}

/// The scripts that shells among the words are given with `-c`, by their places.
pub(super) fn inline_scripts(words: &[String]) -> impl Iterator<Item = usize> {
    shells(words)
        .filter(|(_, has_c)| *has_c)
        .map(|(operand, _)| operand)
}

/// Whether the word at `at` is code for a shell among the words.
fn is_shell_code(words: &[String], at: usize) -> bool {
    inline_scripts(words).any(|script| script == at)
        || (words[at].starts_with(HERE_STRING) && runs_stdin(words))
}

/// The first word whose placeholder would not stay data, and why.
pub(super) fn misuse(words: &[String]) -> Option<(usize, &'static str)> {
    let start = command_at(words);
    let command = words.get(start).map_or("", String::as_str);
    let has_option = |letter: char| {
        words
            .iter()
            .any(|word| word.starts_with('-') && word.contains(letter))
    };
    let declares = matches!(
        command,
        "declare" | "typeset" | "local" | "export" | "readonly"
    );
    words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.contains(HOLE))
        .find_map(|(at, word)| {
            let previous = at
                .checked_sub(1)
                .map_or("", |before| words[before].as_str());
            let is_tested = |word: &str| ARITHMETIC_TESTS.contains(&word);
            let is_in_name = word.split_once('=').map_or(declares, |(name, _)| {
                name.contains(HOLE) && (declares || at < start)
            });
            let place = if at == start && word.starts_with(HOLE) {
                "as the command's name"
            } else if is_shell_code(words, at) {
                "in a script for another shell"
            } else if word.starts_with(HERE_STRING) {
                return None;
            } else if is_in_name {
                "as a variable's name"
            } else if EVALUATORS.contains(&command)
                || (declares && ['i', 'n', 'a', 'A'].into_iter().any(has_option))
            {
                "as an argument of a command that evaluates it"
            } else if (command == "[["
                && (is_tested(previous) || words.get(at + 1).is_some_and(|next| is_tested(next))))
                || (previous == "-v" && matches!(command, "printf" | "test" | "["))
            {
                "where bash evaluates arithmetic"
            } else {
                return None;
            };
            Some((at, place))
        })
}
