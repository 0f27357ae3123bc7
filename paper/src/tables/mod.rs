//! A table laid out for reading or publishing. Each format only writes the one layout, and escapes
//! its own way.
//!
//! [`Results`] and a [`Style`] make a [`Layout`], by way of `grid` (which task stands where),
//! `lines` (which rows there are) and `cells`. Nothing here prints, reads a file or knows the
//! command line.

mod build;
mod cells;
pub mod changes;
pub mod descriptive;
mod docx;
pub mod entries;
mod fit;
mod grid;
pub mod html;
mod latex;
pub mod layout;
mod lines;
mod macros;
pub mod markdown;
pub mod names;
pub mod notes;
pub mod style;
pub mod terminal;
#[cfg(test)]
pub mod tests;
mod tex_text;
pub mod words;
pub mod xlsx;

pub use build::lay_out;
pub(crate) use cells::estimate_as_shown;
use entries::Results;
use layout::Layout;
use style::Style;
use system::Result;
use task_core::Table;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Aligned for a terminal
    #[value(alias = "txt")]
    Text,
    #[value(alias = "markdown")]
    Md,
    /// As the product keeps it, at full precision
    Csv,
    /// A booktabs table
    #[value(alias = "latex")]
    Tex,
    Xlsx,
    /// A three-line Word table
    Docx,
    /// One page, with no outside file
    #[value(alias = "htm")]
    Html,
    /// A LaTeX macro for each number
    Macros,
}

/// A table or a figure as a file's bytes.
pub struct Written {
    pub bytes: Vec<u8>,
    /// What its author should know before publishing it.
    pub warnings: Vec<String>,
}

/// Where a table goes.
pub struct Target<'a> {
    pub format: Format,
    /// What LaTeX refers to it by, after `tab:`.
    pub name: &'a str,
    /// The columns that text may take.
    pub width: Option<usize>,
}

pub fn write(results: &Results, style: &Style, target: &Target) -> Result<Written> {
    if target.format != Format::Csv {
        return write_layout(&lay_out(results, style)?, target);
    }
    let mut rows = results.table.rows();
    if results.present().any(|entry| entry.is_stale) {
        let marks = results
            .entries
            .iter()
            .map(|entry| entry.as_ref().is_some_and(|entry| entry.is_stale));
        rows.push(
            ["stale".to_owned()]
                .into_iter()
                .chain(marks.map(|mark| mark.to_string()))
                .collect(),
        );
    }
    let rows = if style.transpose {
        layout::transposed(&rows)
    } else {
        rows
    };
    Ok(Written {
        bytes: Table::csv(&rows),
        warnings: Vec::new(),
    })
}

pub fn write_layout(layout: &Layout, target: &Target) -> Result<Written> {
    let mut warnings = layout.warnings.clone();
    let bytes = match target.format {
        Format::Text => terminal::write(layout, target.width).into_bytes(),
        Format::Md => markdown::write(layout).into_bytes(),
        Format::Html => html::page(layout, target.name).into_bytes(),
        Format::Macros => macros::write(layout, target.name).into_bytes(),
        Format::Xlsx => xlsx::write(layout)?,
        Format::Docx => docx::write(layout)?,
        Format::Csv => {
            let row = |row: &layout::Row| row.cells.iter().map(layout::Cell::plain).collect();
            Table::csv(&layout.rows.iter().map(row).collect::<Vec<_>>())
        }
        Format::Tex => {
            let source = latex::write(layout, target.name);
            warnings.extend(tex_text::warning(&source));
            source.into_bytes()
        }
    };
    Ok(Written { bytes, warnings })
}
