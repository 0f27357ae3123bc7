use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use board_core::Table;
use clap::ValueEnum;
use serde_json::json;
use task_core::{Context, Result, State, Task, exit, files, invalid, note, text};
use teammate::TableWriter;

use crate::app::{App, BoardChoice};
use crate::tables::{self, Layout, Style, docx, markup, xlsx};
use crate::{input, screen};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Aligned for a terminal
    #[value(alias = "txt")]
    Text,
    #[value(alias = "markdown")]
    Md,
    /// As the product keeps it, at full precision
    Csv,
    /// A booktabs tabular
    #[value(alias = "latex")]
    Tex,
    Xlsx,
    /// A three-line Word table
    Docx,
}

/// Print a table, or write it as Markdown, CSV, LaTeX, xlsx or Word
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator table results/table-A.csv --fields beta,se,obs --label beta=Union -o table-A.docx"
)]
pub struct Args {
    /// The `table` that the tasks name
    path: String,
    /// [default: by the extension of -o, else text]
    #[arg(long)]
    format: Option<Format>,
    /// One row a task, in place of one column
    #[arg(long)]
    transpose: bool,
    /// Write to this file, in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Digits after the point [default: 3 for a regression, or more if needed; otherwise all]
    #[arg(long, value_parser = clap::value_parser!(u8).range(..=15))]
    digits: Option<u8>,
    /// The p-values below which stars are given
    #[arg(long, value_delimiter = ',', default_value = "0.1,0.05,0.01", value_name = "LEVELS")]
    stars: Vec<f64>,
    /// The result fields to show, in order [default: all]
    #[arg(long, value_delimiter = ',')]
    fields: Vec<String>,
    /// A row's label; may be repeated
    #[arg(long, value_name = "FIELD=TEXT", value_parser = input::key_value)]
    label: Vec<(String, String)>,
    /// Print the columns as JSON
    #[arg(long, conflicts_with_all = ["format", "output"])]
    json: bool,
    #[command(flatten)]
    choice: BoardChoice,
}

impl Args {
    /// The table at a path from the project's root or from here, or else the only one with that file name.
    fn find(&self, app: &App, mut all: Vec<Table>) -> Result<Table> {
        let (key, here) = (Task::table_key(&self.path), std::path::absolute(&self.path).unwrap_or_default());
        let named: Vec<usize> =
            (0..all.len()).filter(|&at| std::path::Path::new(&all[at].path).ends_with(&key)).collect();
        let exact = all.iter().position(|table| table.path == key || app.project.path(&table.path) == here);
        match exact.or(named.first().copied().filter(|_| named.len() == 1)) {
            Some(at) => Ok(all.swap_remove(at)),
            None => {
                let known = if all.is_empty() {
                    "none".to_owned()
                } else {
                    screen::list_first(all.iter().map(|table| &table.path), 10)
                };
                Err(invalid!(
                    "no task has the table {key} (tables here: {known}); for a fan-out's table, add --fanout last"
                ))
            }
        }
    }

    pub fn run(self, app: &App) -> Result<u8> {
        if self.stars.iter().any(|level| !(0.0..=1.0).contains(level)) {
            return Err(invalid!("--stars takes p-values between 0 and 1, such as 0.05,0.01,0.001"));
        }
        let board = app.board(&self.choice)?;
        let board_core::Scan { mut tasks, problems } = board.scan()?;
        tasks.extend(board.last_known(&problems));
        let table = self.find(app, Table::all(&tasks))?;
        if let Some(field) = self.fields.iter().find(|field| !table.fields().contains(&field.as_str())) {
            return Err(invalid!("the table has no field {field}; choose from {}", table.fields().join(", ")));
        }
        TableWriter::new(&board).write()?;
        let (columns, stale) = (|| table.columns.iter().flatten(), board_core::stale(&app.project, &tasks, false));
        let unfinished =
            screen::list_first(columns().filter(|column| column.state != State::Done).map(|column| &column.id), 10);
        let stale = screen::list_first(columns().map(|column| &column.id).filter(|id| stale.contains_key(id)), 10);
        [("not done", unfinished), ("stale", stale)]
            .iter()
            .filter(|(_, ids)| !ids.is_empty())
            .for_each(|(what, ids)| note!("warning: {what}: {ids}"));
        if self.json {
            let column = |(at, column): (usize, &Option<board_core::Column>)| {
                column.as_ref().map(
                    |c| json!({"column": at + 1, "id": c.id, "title": c.title, "state": c.state, "result": c.result}),
                )
            };
            screen::print_json(&table.columns.iter().enumerate().filter_map(column).collect::<Vec<_>>());
            return Ok(exit::OK);
        }

        let by_extension = || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_extension).unwrap_or(Format::Text);
        if format == Format::Csv && (self.digits.is_some() || !self.fields.is_empty() || !self.label.is_empty()) {
            return Err(invalid!(
                "csv is the whole table at full precision; for --digits, --fields or --label, use xlsx"
            ));
        }
        let digits = self.digits.map(usize::from);
        let style = Style {
            digits,
            star_levels: self.stars,
            fields: self.fields,
            labels: self.label,
            transpose: self.transpose,
            ..Style::default()
        };
        let layout = Layout::of(&table, &style);
        let bytes = match format {
            Format::Text => markup::terminal(&layout).into_bytes(),
            Format::Md => markup::markdown(&layout).into_bytes(),
            Format::Tex => markup::latex(&layout).into_bytes(),
            Format::Csv if style.transpose => Table::csv(&tables::transposed(&table.rows())),
            Format::Csv => Table::csv(&table.rows()),
            Format::Xlsx => xlsx::write(&layout)?,
            Format::Docx => docx::write(&layout)?,
        };
        match (&self.output, format) {
            (Some(path), _) if path.exists() && !path.is_file() => std::fs::write(path, bytes).at("write", path)?,
            (Some(path), _) => files::replace(path, &bytes)?,
            (None, Format::Xlsx | Format::Docx) if std::io::stdout().is_terminal() => {
                return Err(invalid!("that format is not text; add -o FILE"));
            }
            (None, Format::Xlsx | Format::Docx) => {
                std::io::stdout().write_all(&bytes).at("write", "stdout".as_ref())?
            }
            (None, _) => text::print(&String::from_utf8_lossy(&bytes)),
        }
        Ok(exit::OK)
    }
}
