//! Tables of plain text, whose columns show only by where their characters stand.

mod gutters;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use gutters::Text;

use crate::echo::is_stata_echo;
use crate::table::grid::Grid;
use crate::table::value::is_value;

/// A longer run of lines is a listing of data.
const TALLEST: usize = 600;

struct Line<'a> {
    text: Cow<'a, str>,
    number: u64,
}

impl Line<'_> {
    fn is_blank(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    fn is_rule(&self) -> bool {
        let text = self.text.trim_ascii();
        text.len() >= 8 && text.bytes().all(|byte| matches!(byte, b'-' | b'='))
    }

    /// Stata's `---+---`.
    fn is_cross(&self) -> bool {
        let text = self.text.trim_ascii();
        text.starts_with("--")
            && text.contains("-+-")
            && text.bytes().all(|byte| matches!(byte, b'-' | b'+'))
    }

    fn is_command(&self) -> bool {
        is_stata_echo(&self.text) || self.text.starts_with("> ") || self.text.starts_with(">>> ")
    }

    fn width(&self) -> usize {
        unicode_width::UnicodeWidthStr::width(self.text.trim_ascii_end())
    }

    fn numbers(&self) -> usize {
        self.text
            .split_ascii_whitespace()
            .filter(|word| is_value(word))
            .count()
    }
}

fn joined<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> String {
    Vec::from_iter(lines.map(|line| line.text.trim())).join("\n")
}

/// Between rules, as esttab, stargazer and texreg print. It returns how many lines that took.
fn ruled(lines: &[Line]) -> Option<(Grid, usize)> {
    let width = Some(&lines[0]).filter(|line| line.is_rule())?.width();
    let mut end = 0;
    for (at, line) in lines.iter().enumerate().take(TALLEST).skip(1) {
        let is_after_end = at == end + 1 && line.is_blank();
        if line.is_command()
            || line.width() > width + 1
            || line.text.contains(" | ")
            || is_after_end
        {
            break;
        }
        if line.is_rule() && line.width() == width && !line.text.starts_with(' ') {
            end = at;
        }
    }
    let mut grid = gutters::by_values(lines.get(1..end)?)?;
    let notes = lines[end + 1..]
        .iter()
        .take(5)
        .take_while(|line| !line.is_blank() && !line.is_command());
    grid.notes = joined(notes);
    Some((grid, end + 1))
}

fn stata_command(heading: &str, last: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().all(|word| heading.contains(word));
    if has(&["Obs", "Mean"]) {
        "summarize"
    } else if has(&["Freq."]) || heading.ends_with("Total") {
        "tabulate"
    } else if heading.trim_start().starts_with('|') && last.contains("1.0000") {
        "correlate"
    } else {
        "tabstat"
    }
}

/// With a bar after the labels, as Stata prints. The first line is the lowest of the header.
fn barred(lines: &[Line]) -> Option<(Grid, usize)> {
    if !lines.get(1)?.is_cross() || !lines[0].text.contains('|') {
        return None;
    }
    let is_part = |line: &&Line| (line.text.contains('|') || line.is_cross()) && !line.is_command();
    let height = lines.iter().take(TALLEST).take_while(is_part).count();
    let rows = Vec::from_iter(lines[..height].iter().filter(|line| !line.is_cross()));
    let mut grid = gutters::by_bar(&rows)?;
    let command = stata_command(rows[0].text.trim_end(), &rows.get(1)?.text);
    // `estimates table` has the same form.
    let has_stars = rows.iter().any(|row| row.text.contains("***"));
    grid.kind = (!has_stars).then(|| command.to_owned());
    Some((grid, height))
}

/// The second line of a tibble gives each column's type.
fn is_types(line: &Line) -> bool {
    let mut words = line.text.split_ascii_whitespace();
    !line.is_blank() && words.all(|word| word.starts_with('<') && word.ends_with('>'))
}

/// A data frame or a matrix of R or pandas, whose lines all end at one place.
fn bare(lines: &[Line]) -> Option<(Grid, usize)> {
    let heading = &lines[0];
    let is_tibble = is_types(lines.get(1)?);
    if !heading.text.starts_with(' ')
        || heading.is_blank()
        || heading.text.contains(['|', '='])
        || heading.is_command()
    {
        return None;
    }
    let width = heading.width();
    let is_row = |line: &&Line| match is_tibble {
        true => {
            is_types(line)
                || line
                    .text
                    .trim_start()
                    .starts_with(|c: char| c.is_ascii_digit())
        }
        false => {
            !line.is_command()
                && !line.text.is_empty()
                && !line.text.starts_with("---")
                && !line.text.contains('|')
        }
    };
    let mut rows = Vec::from_iter(lines[1..].iter().take(TALLEST).take_while(is_row));
    let is_etable = rows.iter().any(|row| row.text.starts_with("____"));
    if !is_tibble && !is_etable {
        // The heading of the next block, or of the next table, starts with a space.
        let fits = |(at, row): &(usize, &&Line)| {
            row.width().abs_diff(width) <= 1
                && row.numbers() > 0
                && (*at == 0 || !row.text.starts_with("  ") || rows[0].text.starts_with(' '))
        };
        let has_index_name = rows
            .first()
            .is_some_and(|row| row.width() < width && row.numbers() == 0);
        let skipped = usize::from(has_index_name);
        rows.truncate(skipped + rows[skipped..].iter().enumerate().take_while(fits).count());
    }
    let height = 1 + rows.len();
    rows.retain(|row| !is_types(row));
    if rows.iter().filter(|row| row.numbers() > 0).count() < 2 - usize::from(is_tibble) {
        return None;
    }
    rows.insert(0, heading);
    let mut grid = gutters::by_spaces(&rows)?;
    if is_etable {
        let legend = lines[height..]
            .iter()
            .take(2)
            .filter(|line| line.text.starts_with("Signif."));
        grid.notes = joined(legend);
    } else {
        grid.kind = Some("frame".to_owned());
    }
    Some((grid, height))
}

/// Each stretch of lines that is not `taken`, as Stata meant them.
fn stretches<'a>(text: &'a str, taken: &[RangeInclusive<u64>]) -> Vec<Vec<Line<'a>>> {
    let mut taken = taken.iter().peekable();
    let mut stretches = Vec::new();
    let mut lines: Vec<Line> = Vec::new();
    for (text, number) in text.lines().zip(1..) {
        while taken.next_if(|lines| *lines.end() < number).is_some() {}
        if taken.peek().is_some_and(|lines| lines.contains(&number)) {
            stretches.extend((!lines.is_empty()).then(|| std::mem::take(&mut lines)));
            continue;
        }
        let text = crate::smcl::as_shown(text);
        match (text.strip_prefix("> "), lines.last_mut()) {
            (Some(rest), Some(last)) if last.text.len() >= 79 && !rest.contains("<-") => {
                last.text.to_mut().push_str(rest)
            }
            _ => lines.push(Line { text, number }),
        }
    }
    stretches.push(lines);
    stretches
}

pub(super) fn grids(text: &str, taken: &[RangeInclusive<u64>]) -> Vec<Grid> {
    let mut grids = Vec::new();
    for lines in stretches(text, taken) {
        let mut rest = &lines[..];
        while !rest.is_empty() {
            let found = barred(rest).or_else(|| ruled(rest)).or_else(|| bare(rest));
            rest = &rest[found.as_ref().map_or(1, |(_, height)| *height)..];
            grids.extend(found.map(|(grid, _)| grid));
        }
    }
    grids
}

impl From<&Line<'_>> for Text {
    fn from(line: &Line) -> Self {
        // A tibble pads its exponents, as in `2.98e- 3`.
        Self::new(
            &line.text.replace("e- ", "e-0").replace("e+ ", "e+0"),
            line.number,
        )
    }
}
