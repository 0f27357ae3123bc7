//! The programs' output, and short ways to say what was read from it.

use estimates::{Estimation, Printed, read};
use proptest::test_runner::{Config, RngSeed};

pub(crate) const STATA: &str = include_str!("stata.txt");
pub(crate) const SMCL: &str = include_str!("stata.smcl");
pub(crate) const R: &str = include_str!("r.txt");
pub(crate) const PYTHON: &str = include_str!("python.txt");

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The first estimation by this command.
pub(crate) fn by(command: &str, text: &str) -> Estimation {
    read(text)
        .estimations
        .into_iter()
        .find(|estimation| estimation.command.as_deref() == Some(command))
        .unwrap()
}

pub(crate) fn names(estimation: &Estimation) -> Vec<&str> {
    estimation
        .terms
        .iter()
        .map(|term| term.term.as_str())
        .collect()
}

pub(crate) fn text(printed: &Option<Printed>) -> &str {
    printed.as_ref().map_or("-", |printed| &printed.text)
}

/// For each estimation: its lines, command, dependent variable, N, R² and terms.
pub(crate) fn outline(output: &str) -> Vec<String> {
    let outline = |estimation: &Estimation| {
        let command = estimation.command.as_deref().unwrap_or("-");
        let depvar = estimation.depvar.as_deref().unwrap_or("-");
        let kind = estimation
            .r2_kind
            .map_or(String::new(), |kind| format!("{kind:?} "));
        let fit = format!("{} {kind}{}", text(&estimation.obs), text(&estimation.r2));
        format!(
            "{:?} {command} {depvar} {fit}: {}",
            estimation.lines,
            names(estimation).join(", ")
        )
    };
    read(output).estimations.iter().map(outline).collect()
}

/// A Stata table of these rows, with no header.
pub(crate) fn stata_table(statistic: char, rows: &str) -> String {
    let rule = "-".repeat(78);
    let columns = format!(
        "Coefficient  Std. err.      {statistic}    P>|{statistic}|     [95% conf. interval]"
    );
    format!(
        "{rule}\n           y | {columns}\n-------------+{}\n{rows}\n{rule}\n",
        &rule[14..]
    )
}
