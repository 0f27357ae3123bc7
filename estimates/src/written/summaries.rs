//! Summaries that are printed as a block for each variable: Stata's `summarize, detail`, and R's
//! `summary` of a data frame. Each becomes a grid with a row for each variable.

use crate::plain_line;
use crate::table::grid::{Grid, Row};

const DETAIL: [&str; 17] = [
    "Obs",
    "Mean",
    "Std. dev.",
    "Min",
    "Max",
    "1%",
    "5%",
    "10%",
    "25%",
    "50%",
    "75%",
    "90%",
    "95%",
    "99%",
    "Variance",
    "Skewness",
    "Kurtosis",
];
const DETAIL_LINES: usize = 11;
const SUMMARY: [&str; 7] = [
    "Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max.", "NA's",
];

/// A variable's name with its line, and each statistic with its value and line.
struct Variable {
    name: (String, u64),
    values: Vec<(String, String, u64)>,
}

/// `at` is the line that heads the percentiles.
fn detail(lines: &[&str], at: usize) -> Option<Variable> {
    let title = at.checked_sub(2)?;
    let mut values = Vec::new();
    for (line, number) in lines
        .get(at + 1..=at + DETAIL_LINES)?
        .iter()
        .zip(at as u64 + 2..)
    {
        let line = plain_line(line).replace("Std. Dev.", "Std. dev.");
        let words = Vec::from_iter(line.split_whitespace());
        let mut add =
            |name: &str, value: &str| values.push((name.to_owned(), value.to_owned(), number));
        match words[..] {
            ["1%", _, least, ..] => add("Min", least),
            ["99%", _, most, ..] => add("Max", most),
            _ => {}
        }
        if let [percentile, value, ..] = words[..]
            && percentile.ends_with('%')
        {
            add(percentile, value);
        }
        let (before, last) = line.trim_end().rsplit_once(' ').unwrap_or_default();
        DETAIL
            .iter()
            .filter(|name| !name.ends_with('%') && before.trim_end().ends_with(*name))
            .for_each(|name| add(name, last));
    }
    let name = (plain_line(lines[title]).trim().to_owned(), title as u64 + 1);
    values
        .iter()
        .any(|(name, ..)| name == "99%")
        .then_some(Variable { name, values })
}

/// `at` is the line with each variable's least value. Factors have counts there, and are passed over.
fn summary(lines: &[&str], at: usize) -> Option<Vec<Variable>> {
    let plain = |at: usize| {
        Some(
            plain_line(lines.get(at)?)
                .trim_start_matches(['#', '>'])
                .to_owned(),
        )
    };
    let (names, first) = (plain(at.checked_sub(1)?)?, plain(at)?);
    let names = Vec::from_iter(names.split_whitespace());
    let colons = Vec::from_iter(first.match_indices(':').map(|(colon, _)| colon));
    let rows = Vec::from_iter(
        (at..at + SUMMARY.len())
            .map_while(|at| Some((plain(at).filter(|row| row.contains(':'))?, at as u64 + 1))),
    );
    let variable = |(name, colon): (&&str, usize)| {
        let value = |(row, number): &(String, u64)| {
            let (before, after) = row.split_at_checked(colon)?;
            let label = SUMMARY
                .iter()
                .find(|label| before.trim_end().ends_with(*label))?;
            Some((
                (*label).to_owned(),
                after
                    .strip_prefix(':')?
                    .split_whitespace()
                    .next()?
                    .to_owned(),
                *number,
            ))
        };
        let values = Vec::from_iter(rows.iter().filter_map(value));
        (values.len() > 5).then(|| Variable {
            name: ((*name).to_owned(), at as u64),
            values,
        })
    };
    (names.len() == colons.len()).then(|| names.iter().zip(colons).filter_map(variable).collect())
}

fn grid(kind: &str, statistics: &[&str], variables: &[Variable]) -> Grid {
    let is_given = |name: &&&str| {
        variables
            .iter()
            .flat_map(|it| &it.values)
            .any(|(own, ..)| own == *name)
    };
    let statistics = Vec::from_iter(statistics.iter().filter(is_given));
    let mut header = Row::default();
    [&"Variable"]
        .iter()
        .chain(&statistics)
        .for_each(|name| header.push(name, variables[0].name.1, 1));
    let row = |(nth, Variable { name, values }): (usize, &Variable)| {
        let mut row = Row {
            has_rule_above: nth == 0,
            ..Row::default()
        };
        row.push(&name.0, name.1, 1);
        for statistic in &statistics {
            match values.iter().find(|(own, ..)| own == *statistic) {
                Some((_, value, line)) => row.push(value, *line, 1),
                None => row.push("", name.1, 1),
            }
        }
        row
    };
    Grid {
        rows: [header]
            .into_iter()
            .chain(variables.iter().enumerate().map(row))
            .collect(),
        kind: Some(kind.to_owned()),
        ..Grid::default()
    }
}

pub(super) fn grids(text: &str) -> Vec<Grid> {
    if !text.contains("Percentiles") && !text.contains("1st Qu.:") {
        return Vec::new();
    }
    let lines = Vec::from_iter(text.lines());
    let starts = |words: [&'static str; 2]| {
        let all = lines.iter().enumerate();
        all.filter(move |(_, line)| words.iter().all(|word| line.contains(word)))
            .map(|(at, _)| at)
    };
    let details =
        Vec::from_iter(starts(["Percentiles", "Smallest"]).filter_map(|at| detail(&lines, at)));
    let summaries = Vec::from_iter(
        starts(["Min.   :"; 2])
            .filter_map(|at| summary(&lines, at))
            .flatten(),
    );
    // The blocks of one command follow one another with at most an empty line between.
    let of_one_command =
        |height: u64| move |a: &Variable, b: &Variable| b.name.1 <= a.name.1 + height + 1;
    let details = details
        .chunk_by(of_one_command(DETAIL_LINES as u64 + 3))
        .map(|own| grid("summarize", &DETAIL, own));
    details
        .chain(
            summaries
                .chunk_by(of_one_command(SUMMARY.len() as u64))
                .map(|own| grid("summary", &SUMMARY, own)),
        )
        .collect()
}
