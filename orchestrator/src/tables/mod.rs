//! A table laid out for reading or publishing. Each format only writes this layout, and escapes its own way.

pub mod docx;
pub mod markup;
pub mod xlsx;

use board_core::{Column, Table, stars};
use serde_json::Value;
use task_core::{State, text};

use crate::language::Language;

/// The most that a regression gets unasked.
const MOST_DIGITS: usize = 6;

#[derive(Clone, Debug)]
pub struct Style {
    /// Without it, a regression gets three, or more where a coefficient or error would show as zero.
    pub digits: Option<usize>,
    pub star_levels: Vec<f64>,
    /// The fields to show, in order; empty means all.
    pub fields: Vec<String>,
    pub labels: Vec<(String, String)>,
    pub transpose: bool,
    /// Head a regression's columns with their ids, and not with (1), (2) and so on.
    pub with_ids: bool,
    pub language: Language,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            digits: None,
            star_levels: vec![0.1, 0.05, 0.01],
            fields: vec![],
            labels: vec![],
            transpose: false,
            with_ids: false,
            language: Language::En,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// On one line, with no stars or brackets.
    pub text: String,
    pub number: Option<f64>,
    pub stars: String,
    pub in_brackets: bool,
    /// The column and the field that it shows.
    pub shows: Option<(usize, String)>,
}

impl Cell {
    fn words(words: &str) -> Self {
        Self { text: text::line(words), ..Self::default() }
    }

    pub fn plain(&self) -> String {
        if self.in_brackets { format!("({})", self.text) } else { format!("{}{}", self.text, self.stars) }
    }
}

pub struct Layout {
    /// All of one length, each led by its label.
    pub rows: Vec<Vec<Cell>>,
    pub header_rows: usize,
    pub note: Option<String>,
}

pub fn is_regression(table: &Table) -> bool {
    let fields = table.fields();
    fields.contains(&"beta") && fields.contains(&"se")
}

pub fn transposed<T: Clone>(rows: &[Vec<T>]) -> Vec<Vec<T>> {
    (0..rows.first().map_or(0, Vec::len)).map(|at| rows.iter().map(|row| row[at].clone()).collect()).collect()
}

fn enough_digits(table: &Table) -> usize {
    let sizes = table.columns.iter().flatten().flat_map(|column| [column.number("beta"), column.number("se")]);
    let smallest = sizes.flatten().map(f64::abs).filter(|size| *size > 0.0).fold(1.0, f64::min);
    (3..MOST_DIGITS).find(|digits| smallest >= 0.5 * 10f64.powi(-(*digits as i32))).unwrap_or(MOST_DIGITS)
}

fn value_cell(column: &Column, field: &str, digits: Option<usize>) -> Cell {
    let value = column.result.get(field).unwrap_or(&Value::Null);
    let is_estimate = matches!(field, "beta" | "se");
    // Text stays text, however it looks: `007` is a code.
    let Some(number) = column.number(field).filter(|_| value.is_number() || is_estimate) else {
        return Cell::words(&text::of_value(value));
    };
    let is_count = !is_estimate && (!value.is_f64() || (number.fract() == 0.0 && number.abs() > 1.0 && field != "t"));
    let text = match digits {
        // An estimate too small for any sensible number of digits must not pass for zero.
        Some(MOST_DIGITS) if is_estimate && number != 0.0 && number.abs() < 0.5e-6 => format!("{number:.2e}"),
        Some(digits) if !is_count => format!("{number:.digits$}"),
        Some(_) if value.is_f64() => format!("{number:.0}"),
        _ => text::of_value(value).into_owned(),
    };
    let is_zero = text.parse() == Ok(0.0);
    Cell {
        text: if is_zero { text.trim_start_matches('-').to_owned() } else { text },
        number: Some(number),
        ..Cell::default()
    }
}

impl Layout {
    pub fn of(table: &Table, style: &Style) -> Self {
        let is_regression = is_regression(table);
        let digits = style.digits.or(is_regression.then(|| enough_digits(table)));
        let mut fields =
            if style.fields.is_empty() { table.fields() } else { style.fields.iter().map(String::as_str).collect() };
        if is_regression && style.fields.is_empty() {
            fields.sort_by_key(|field| ["beta", "se"].iter().position(|first| first == field).unwrap_or(2));
        }
        let row = |label: &str, cell: &dyn Fn(usize, &Column) -> Cell| -> Vec<Cell> {
            let cells = table
                .columns
                .iter()
                .enumerate()
                .map(|(at, column)| column.as_ref().map(|column| cell(at, column)).unwrap_or_default());
            [Cell::words(label)].into_iter().chain(cells).collect()
        };
        let heading = |at: usize, column: &Column| {
            if is_regression && !style.with_ids { format!("({})", at + 1) } else { column.id.to_string() }
        };
        let mut rows = vec![
            row("", &|at, column| Cell::words(&heading(at, column))),
            row("", &|_, column| Cell::words(&column.title)),
        ];
        for (nth, field) in fields.iter().copied().enumerate() {
            let is_error = is_regression && field == "se";
            let label = style.labels.iter().find(|(name, _)| name == field).map(|(_, label)| label.as_str());
            let is_below = is_error && nth > 0 && fields[nth - 1] == "beta" && !style.transpose;
            rows.push(row(label.unwrap_or(if is_below { "" } else { field }), &|at, column| {
                if column.state != State::Done {
                    return Cell::words(if nth == 0 { &column.word } else { "" });
                }
                let mut cell = value_cell(column, field, digits);
                cell.shows = (!cell.text.is_empty()).then(|| (at, field.to_owned()));
                cell.in_brackets = is_error && cell.number.is_some();
                if let Some(p) =
                    column.number("p").filter(|_| is_regression && field == "beta" && cell.number.is_some())
                {
                    cell.stars = stars(p, &style.star_levels);
                }
                cell
            }));
        }
        if fields.is_empty() {
            rows.push(row("state", &|_, column| Cell::words(&column.word)));
        }
        let note = is_regression.then(|| note(style, table.fields().contains(&"p")));
        if style.transpose {
            Self { rows: transposed(&rows), header_rows: 1, note }
        } else {
            Self { rows, header_rows: 2, note }
        }
    }
}

fn note(style: &Style, has_p: bool) -> String {
    let mut levels = style.star_levels.clone();
    levels.sort_by(|a, b| b.total_cmp(a));
    let legend =
        levels.iter().enumerate().filter(|_| has_p).map(|(at, level)| format!("{} p < {level}", "*".repeat(at + 1)));
    let opening = style.language.pick("Standard errors in brackets. ", "括号内为标准误。");
    format!("{opening}{}", text::join(legend, ", ")).trim_end().to_owned()
}
