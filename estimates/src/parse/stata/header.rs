//! What Stata prints above a table: a title, the sample and the fit.

use super::command;
use super::command::Title;
use super::joined::{Joined, Rule};
use crate::echo::is_stata_echo;
use crate::estimation::{Estimation, R2Kind};
use crate::parse::fields::{Field, fields};
use crate::parse::lines::{Cursor, is_blank};
use crate::printed::{Mark, Printed};

/// How far above the table the number of observations may stand.
const TALLEST: usize = 40;
/// How far above the number of observations the title may stand.
const TITLE_REACH: usize = 10;
/// How far above the header a command is looked for, past notes and iterations.
const ECHO_REACH: usize = 100;

pub(super) struct Header<'a> {
    /// Nearest to the table first.
    lines: Vec<Joined<'a>>,
    title: Option<&'static Title>,
    /// The estimator that the last echoed command names.
    echoed: Option<&'static str>,
    pub(super) first_line: u64,
    /// The operator of a dependent variable that takes two rows.
    pub(super) depvar_start: String,
}

impl<'a> Header<'a> {
    /// The header of the table whose heading row follows `cursor`.
    pub(super) fn above(cursor: Cursor<'a>) -> Header<'a> {
        let mut above = Joined::above(cursor).peekable();
        let mut first_line = cursor.last_line() + 1;
        let mut depvar_start = String::new();
        for _ in 0..3 {
            let Some(row) =
                above.next_if(|row| row.text.contains('|') && !is_stata_echo(&row.text))
            else {
                break;
            };
            depvar_start.insert_str(
                0,
                row.text.split('|').next().unwrap_or_default().trim_ascii(),
            );
            first_line = row.number;
        }
        if let Some(rule) = above.next_if(|line| Rule::of(&line.text).is_some()) {
            first_line = rule.number;
        }
        let mut lines = Vec::new();
        let mut echoed = None;
        for line in above
            .filter(|line| !is_constraint(&line.text))
            .take(ECHO_REACH)
        {
            if is_stata_echo(&line.text) {
                echoed = command::echoed(&line.text);
                break;
            }
            lines.push(line);
        }
        let (height, title) = extent(&lines);
        lines.truncate(height);
        first_line = lines.last().map_or(first_line, |line| line.number);
        Header {
            lines,
            title,
            echoed,
            first_line,
            depvar_start,
        }
    }

    pub(super) fn describe(&self, estimation: &mut Estimation, mark: Mark) {
        let mut cluster_counts = Vec::new();
        for line in self.lines.iter().rev() {
            for field in fields(&line.text, b'=') {
                let cell = line.cell(field.word());
                if is_obs(field.label) {
                    estimation.obs = Printed::count(cell.text, mark, cell.line);
                } else if let Some(kind) = r2_kind(field.label) {
                    if let Some(printed) = Printed::parse(cell.text, mark, cell.line) {
                        estimation.add_r2(kind, printed);
                    }
                } else if let Some(variable) = cluster_variable(&field) {
                    cluster_counts.push((variable, Printed::count(cell.text, mark, cell.line)));
                }
            }
            self.read_sentence(line, estimation, mark);
        }
        if estimation.cluster.is_none() && !cluster_counts.is_empty() {
            let variables: Vec<_> = cluster_counts
                .iter()
                .map(|(variable, _)| *variable)
                .collect();
            estimation.cluster = Some(variables.join(" "));
            estimation.clusters = cluster_counts
                .pop()
                .filter(|_| variables.len() == 1)
                .and_then(|(_, count)| count);
        }
        estimation.command = command::name(self.title, self.echoed, estimation).map(str::to_owned);
        // Elsewhere the F test may have other degrees of freedom than the terms, which their
        // intervals give instead.
        if estimation.ci_level.is_none()
            && self.lines.iter().any(|line| is_anova_heading(&line.text))
            && let Some(df) = self
                .lines
                .iter()
                .find_map(|line| denominator_df(&line.text))
        {
            estimation.set_df(df);
        }
    }

    fn read_sentence(&self, line: &Joined, estimation: &mut Estimation, mark: Mark) {
        let text = line.text.trim_ascii();
        let first_word = |rest: &str| rest.split_ascii_whitespace().next().map(str::to_owned);
        if let Some(note) = cluster_note(text) {
            if let Some((before, variable)) = note.split_once(" clusters in ") {
                let cell = line.cell(before.rsplit(' ').next().unwrap_or(before));
                estimation.clusters = Printed::count(cell.text, mark, cell.line);
                estimation.cluster = Some(variable.to_owned());
            } else if let Some((_, variable)) = note.split_once(" clustering on ") {
                estimation.cluster = Some(variable.to_owned());
            }
        } else if let Some(rest) = text.strip_prefix("Absorbed variable:") {
            estimation.absorbed = first_word(rest).into_iter().collect();
        } else if let Some(rest) = text.strip_prefix("Group variable:")
            && self.title.is_some_and(Title::absorbs_group)
        {
            estimation.absorbed = first_word(rest).into_iter().collect();
        }
    }
}

/// How many of these lines belong to the header, and its title. What stands above them is other
/// output.
fn extent(lines: &[Joined]) -> (usize, Option<&'static Title>) {
    let is_iteration = |line: &Joined| line.text.starts_with("Iteration ");
    let lines = &lines[..lines
        .iter()
        .take(TALLEST)
        .take_while(|line| !is_iteration(line))
        .count()];
    let has_obs = |line: &Joined| {
        line.text.contains(" obs") && fields(&line.text, b'=').any(|field| is_obs(field.label))
    };
    let title_from = |start: usize, reach: usize| {
        let mut candidates = lines.iter().enumerate().skip(start).take(reach);
        candidates.find_map(|(at, line)| Some((at + 1, Title::of(&line.text)?)))
    };
    let Some(obs) = lines.iter().position(has_obs) else {
        let note = lines
            .first()
            .filter(|line| cluster_note(line.text.trim_ascii()).is_some());
        return title_from(0, TALLEST)
            .map_or((usize::from(note.is_some()), None), |(end, title)| {
                (end, Some(title))
            });
    };
    // The ANOVA block has no title, unless it is that of an IV regression.
    if is_anova_heading(&lines[obs].text) {
        let title = title_from(obs + 1, 2).filter(|(_, title)| title.may_head_anova());
        return title.map_or((obs + 1, Some(&command::REGRESS)), |(end, title)| {
            (end, Some(title))
        });
    }
    let is_in_block = |line: &&Joined| !is_blank(&line.text) && line.text.contains(" =");
    let block_end = obs + 1 + lines[obs + 1..].iter().take_while(is_in_block).count();
    let earlier_obs = lines[obs + 1..]
        .iter()
        .position(has_obs)
        .map_or(TITLE_REACH, |at| TITLE_REACH.min(at + 1));
    title_from(obs, earlier_obs).map_or((block_end, None), |(end, title)| {
        (end.max(block_end), Some(title))
    })
}

/// ` ( 1)  [bus]x = 0`, of which there may be hundreds.
fn is_constraint(text: &str) -> bool {
    let numbered = text
        .trim_ascii_start()
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(')'));
    numbered.is_some_and(|(number, rest)| {
        crate::printed::is_digits(number.trim_ascii()) && rest.contains(" = ")
    })
}

fn is_anova_heading(text: &str) -> bool {
    text.trim_ascii_start().starts_with("Source |")
}

fn is_obs(label: &str) -> bool {
    [
        "Number of obs",
        "No. of obs",
        "Number of obs.",
        "No. of obs.",
    ]
    .iter()
    .any(|end| label.ends_with(end))
}

fn r2_kind(label: &str) -> Option<R2Kind> {
    Some(match label {
        "R-squared" => R2Kind::Plain,
        "Adj R-squared" => R2Kind::Adjusted,
        "Centered R2" => R2Kind::Centered,
        "Uncentered R2" => R2Kind::Uncentered,
        "Pseudo R2" => R2Kind::Pseudo,
        "within" | "Within" | "R-sq: within" | "Within R-sq." | "within R-squared" => {
            R2Kind::Within
        }
        _ => return None,
    })
}

fn cluster_variable<'a>(field: &Field<'a>) -> Option<&'a str> {
    field
        .label
        .strip_prefix("Number of clusters (")?
        .strip_suffix(')')
}

/// The inside of `(Std. err. adjusted for 9 clusters in id)`.
fn cluster_note(text: &str) -> Option<&str> {
    text.strip_prefix('(')?
        .strip_suffix(')')
        .filter(|note| note.contains(" cluster"))
}

fn denominator_df(text: &str) -> Option<f64> {
    let (inside, _) = text.split_once(" F(")?.1.split_once(')')?;
    inside
        .split_once(',')?
        .1
        .trim_ascii()
        .parse::<u32>()
        .ok()
        .map(f64::from)
}
