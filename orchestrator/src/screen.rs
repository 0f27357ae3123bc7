//! Laying text out for a terminal, where a Chinese character is two columns wide.

use std::io::IsTerminal;

use system::{files, say, text};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn print_json(value: &impl serde::Serialize) {
    say!("{}", files::to_pretty_json(value));
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// The terminal's width, or `None` when stdout goes to a file or a pipe, where nothing is cut.
pub fn width() -> Option<usize> {
    let size = std::io::stdout()
        .is_terminal()
        .then(ratatui::crossterm::terminal::size)?;
    size.ok()
        .map(|(columns, _)| usize::from(columns))
        .filter(|columns| *columns >= 20)
}

/// One line of at most `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let line = text::line(text);
    if line.width() <= columns {
        return line;
    }
    let mut used = 1;
    let has_room = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    line.chars().take_while(has_room).chain(['…']).collect()
}

/// Rows with their columns aligned: the first `left` to the left, and the rest to the right.
pub fn align(rows: &[Vec<String>], left: usize) -> Vec<String> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..count)
        .map(|at| {
            rows.iter()
                .filter_map(|row| row.get(at))
                .map(|cell| cell.width())
                .max()
                .unwrap_or(0)
        })
        .collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .enumerate()
            .map(|(at, (cell, width))| {
                let gap = " ".repeat(width - cell.width());
                if at < left {
                    format!("{cell}{gap}")
                } else {
                    format!("{gap}{cell}")
                }
            });
        text::join(cells, "  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1}s"),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {}s", whole / 60, whole % 60),
        whole => format!("{}h {}m", whole / 3600, whole % 3600 / 60),
    }
}

pub fn local_time(time: jiff::Timestamp) -> String {
    jiff::tz::TimeZone::system()
        .to_datetime(time)
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_takes_two_columns() {
        assert_eq!(fit("基准回归结果", 7), "基准回…");
        let rows = [
            vec!["系数".to_owned(), "1".to_owned()],
            vec!["n".to_owned(), "100".to_owned()],
        ];
        assert_eq!(align(&rows, 1), ["系数    1", "n     100"]);
    }

    #[test]
    fn durations_use_two_units_at_most() {
        assert_eq!(
            [0.26, 59.6, 3725.0].map(duration),
            ["0.3s", "1m 0s", "1h 2m"]
        );
    }
}
