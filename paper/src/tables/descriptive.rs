//! A descriptive table, laid out with the rows and columns that it has.

use estimates::{Bracket, Frame, Value};
use system::{Result, invalid, text};

use super::layout::{Cell, Kind, Layout, Row};
use super::names::Name;
use super::style::Style;
use super::words::Words;
use super::{build, cells};

/// A program's own print gets the usual digits, and a table that a script wrote keeps its own.
fn cell(frame: &Frame, source: &estimates::Cell, digits: Option<usize>) -> Cell {
    let values = frame.values(source);
    let [
        Value {
            numbers,
            stars,
            bracket: bracket @ (None | Some(Bracket::Round)),
        },
    ] = &values[..]
    else {
        return Cell {
            continues: source.continues,
            ..Cell::text(&source.text)
        };
    };
    let ([number], false) = (&numbers[..], source.text.contains(['%', '$', '<'])) else {
        return Cell::text(&source.text);
    };
    let is_enough = |digits: &usize| {
        (number.value == 0.0 || number.value.abs() >= 10f64.powi(-(*digits as i32)))
            && !(cells::is_halfway(number.value, *digits)
                && number.decimals() == *digits as i32 + 1)
    };
    let usual = || {
        frame
            .kind
            .as_ref()
            .and((cells::USUAL_DIGITS..cells::ALL_DIGITS).find(is_enough))
    };
    let digits = digits.or_else(usual).unwrap_or(cells::ALL_DIGITS);
    Cell {
        stars: stars.clone(),
        in_parentheses: bracket.is_some(),
        ..cells::known_number(number.value, digits, Some(number.decimals()))
    }
}

/// Those of the labels, and those that `--fields` names.
fn columns(frame: &Frame, style: &Style) -> Result<Vec<usize>> {
    let labels = frame.label_columns();
    let mut columns = Vec::from_iter(
        0..if style.fields.is_empty() {
            frame.width()
        } else {
            labels
        },
    );
    for field in &style.fields {
        let before = columns.len();
        columns.extend(
            (labels..frame.width()).filter(|at| frame.heading(*at).eq_ignore_ascii_case(field)),
        );
        if columns.len() == before {
            let known = text::join((labels..frame.width()).map(|at| frame.heading(at)), ", ");
            return Err(invalid!(
                "the table has no column {field}; choose from {known}"
            ));
        }
    }
    Ok(columns)
}

fn header(frame: &Frame, columns: &[usize], style: &Style) -> Vec<Row> {
    let row = |row: &estimates::Row| {
        let cell = |(nth, at): (usize, &usize)| Cell {
            continues: row.cells[*at].continues && nth > 0 && columns[nth - 1] + 1 == *at,
            ..style.content.labels.or_name(&row.cells[*at].text).into()
        };
        let cells = Vec::from_iter(columns.iter().enumerate().map(cell));
        Row::new(
            if cells.iter().any(|cell| cell.continues) {
                Kind::Group
            } else {
                Kind::Heading
            },
            cells,
        )
    };
    frame.header.iter().map(row).collect()
}

fn body(frame: &Frame, columns: &[usize], style: &Style) -> Vec<Row> {
    let content = &style.content;
    let labels = frame.label_columns();
    let mut name = Name::new("");
    let mut rows = Vec::new();
    for row in &frame.body {
        if let Some(title) = row.title() {
            let mut cells = vec![Cell::default(); columns.len()];
            cells[0] = content.labels.or_name(title).into();
            rows.push((None, Row::new(Kind::Panel, cells)));
            continue;
        }
        if !row.cells[0].text.is_empty() {
            name = Name::new(&row.cells[0].text);
        }
        let cell = |at: &usize| match *at < labels {
            true => content.labels.or_name(&row.cells[*at].text).into(),
            false => {
                let of_column = style
                    .row_digits
                    .iter()
                    .rfind(|(pattern, _)| pattern.matches(&Name::new(frame.heading(*at))));
                cell(
                    frame,
                    &row.cells[*at],
                    of_column
                        .map(|(_, digits)| *digits)
                        .or(style.digits_of(&name)),
                )
            }
        };
        if content.shows(&name) {
            let place = content
                .keep
                .iter()
                .position(|pattern| pattern.matches(&name));
            rows.push((
                place,
                Row::new(Kind::Values, columns.iter().map(cell).collect()),
            ));
        }
    }
    for panel in rows.split_mut(|(_, row)| row.kind == Kind::Panel) {
        panel.sort_by_key(|(place, _)| *place);
    }
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Several stand one under another, so they must have the same headings.
pub fn lay_out(frames: &[Frame], is_stale: bool, style: &Style) -> Result<Layout> {
    let content = &style.content;
    let mut rows: Vec<Row> = Vec::new();
    let words = |rows: &[Row]| {
        Vec::from_iter(
            rows.iter()
                .take_while(|row| row.is_header())
                .flat_map(|row| &row.cells)
                .map(Cell::plain),
        )
    };
    for frame in frames {
        let columns = columns(frame, style)?;
        let header = header(frame, &columns, style);
        let mut body = body(frame, &columns, style);
        if rows.is_empty() {
            rows = header;
        } else if words(&rows) != words(&header) || rows[0].cells.len() != columns.len() {
            return Err(invalid!(
                "those descriptive tables have other columns; pick one with #NAME"
            ));
        } else if let Some(first) = body.first_mut() {
            first.has_rule_above = true;
        }
        rows.extend(body);
    }
    let labels = || {
        frames
            .iter()
            .flat_map(|frame| &frame.body)
            .map(|row| Name::new(&row.cells[0].text))
    };
    if let Some(pattern) = content
        .keep
        .iter()
        .find(|pattern| !labels().any(|name| pattern.matches(&name)))
    {
        let known = text::list_first(labels().map(|name| name.written), 20);
        return Err(invalid!(
            "--keep {} matches no row; the rows are {known}",
            pattern.name.written
        ));
    }
    let stale = is_stale.then(|| Words::new(content.language.pick("Stale.", "已过期。")));
    let layout = Layout {
        caption: content.caption.clone(),
        rows,
        label_columns: frames.first().map_or(1, Frame::label_columns),
        notes: content
            .notes
            .iter()
            .filter(|note| !note.is_empty())
            .cloned()
            .chain(stale)
            .collect(),
        continued: content.language.pick("(continued)", "（续）"),
        warnings: Vec::new(),
    };
    Ok(if style.transpose {
        build::transposed(layout)
    } else {
        layout
    })
}
