use std::io::ErrorKind;
use std::path::Path;

use clap::ValueEnum;
use paper::tables;
use paper::tables::changes::Changes;
use paper::tables::entries::Entry;
use paper::tables::names::Pattern;
use paper::tables::style::{Below, Style};
use paper::tables::{Format, Target, Written, changes, descriptive};
use serde_json::{Value, json};
use system::{Error, Result, exit, invalid};
use task_core::Task;
use teammate::TableWriter;

use super::destination::{Grammar, Pinned};
use super::selection::{Files, Selection};
use super::source::Source;
use super::{content, destination};
use crate::app::{App, BoardChoice};
use crate::screen;
use estimates::Frame;

/// Print a table, or write it as Markdown, CSV, LaTeX, xlsx, Word or HTML
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator table results/table-A.csv --keep 'union*' --label married=Married -o table-A.docx
  orchestrator table main#base,controls iv#late -o t.tex --save
  orchestrator table t.csv --panel-by '{{y}}' --group-by '{{w}}' --indicate 'Controls=exper,region*' -o t.tex --save")]
pub struct Args {
    /// The `table` that tasks name, a task's id or a file; end it in #NAME,NAME to pick
    #[arg(value_name = "SOURCE", required = true)]
    pub(super) sources: Vec<String>,
    /// The format [default: by the output's extension, else text]
    #[arg(long)]
    format: Option<Format>,
    /// One row a task, in place of one column
    #[arg(long)]
    transpose: bool,
    #[command(flatten)]
    destination: destination::Args,
    #[command(flatten)]
    content: content::Args,
    /// The result fields to show, in order [default: all]
    #[arg(long, value_delimiter = ',')]
    fields: Vec<String>,
    /// What stands under each coefficient [default: se]
    #[arg(long)]
    below: Option<Below>,
    /// Digits after the point, for all rows or for some, as in 3,r2=2 [default: 3 for a regression,
    /// or more if needed; otherwise all]
    #[arg(long, value_name = "[NAME=]N", value_parser = digits)]
    digits: Vec<Digits>,
    /// The p-values below which stars are given, or `none`
    #[arg(long, value_delimiter = ',', default_value = "0.1,0.05,0.01", value_name = "LEVELS", value_parser = level)]
    stars: Vec<Level>,
    /// Show which estimates and stars moved since each task's result before
    #[arg(long, conflicts_with_all = ["transpose", "below"])]
    changes: bool,
    /// Print the columns, or the changes, as JSON
    #[arg(long, conflicts_with_all = ["format", "output"])]
    json: bool,
    #[command(flatten)]
    pub(super) choice: BoardChoice,
}

/// Numbers of digits, each for all rows or for those that match.
#[derive(Clone)]
struct Digits(Vec<(Option<Pattern>, usize)>);

fn digits(given: &str) -> Result<Digits> {
    let item = |item: Pattern| {
        let written = item.name.written;
        let (name, count) = content::pair(&written)
            .map_or((None, written.as_str()), |(name, count)| {
                (Some(name), count)
            });
        let count = count.trim().parse().ok().filter(|count| *count <= 15);
        Ok((
            name.map(str::trim).map(Pattern::new),
            count.ok_or_else(|| invalid!("write N or NAME=N, with N up to 15"))?,
        ))
    };
    Pattern::list(given)
        .into_iter()
        .map(item)
        .collect::<Result<_>>()
        .map(Digits)
}

#[derive(Clone)]
struct Level(Option<f64>);

fn level(given: &str) -> Result<Level> {
    match given.trim().parse() {
        Ok(level) if (0.0..=1.0).contains(&level) => Ok(Level(Some(level))),
        _ if given == "none" => Ok(Level(None)),
        _ => Err(invalid!(
            "--stars takes p-values between 0 and 1, such as 0.05,0.01,0.001, or none"
        )),
    }
}

fn column_json((at, entry): (usize, &Option<Entry>)) -> Option<Value> {
    let Entry {
        column,
        task,
        is_stale,
        ..
    } = entry.as_ref()?;
    Some(json!({
        "column": at + 1, "id": column.id, "title": column.title, "state": column.state, "result": *column.result,
        "keys": task.spec.keys, "stale": is_stale,
    }))
}

/// Brings the board's own files up to date, unless this user may only read them.
fn update(source: &Source) -> Result<()> {
    match TableWriter::new(&source.board).write() {
        Err(Error::Io { cause, .. })
            if matches!(
                cause.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            Ok(())
        }
        written => written.map(drop),
    }
}

impl Args {
    fn style(&self, selection: &Selection) -> Style {
        let mut content = self.content.content();
        selection.arrange(&mut content);
        let digits = || self.digits.iter().flat_map(|digits| &digits.0);
        Style {
            content,
            digits: digits()
                .rfind(|(name, _)| name.is_none())
                .map(|(_, count)| *count),
            row_digits: digits()
                .filter_map(|(name, count)| Some((name.clone()?, *count)))
                .collect(),
            star_levels: self.stars.iter().filter_map(|level| level.0).collect(),
            fields: self.fields.clone(),
            below: self.below,
            transpose: self.transpose,
            with_ids: false,
        }
    }

    fn format(&self, output: Option<&Path>) -> Result<Format> {
        let extension = destination::extension(output)
            .unwrap_or_default()
            .to_lowercase();
        let format = match (
            self.format.or(Format::from_str(&extension, true).ok()),
            extension.as_str(),
        ) {
            (Some(format), _) => format,
            (None, "png" | "svg" | "pdf" | "jpg" | "jpeg" | "eps" | "tif" | "tiff" | "gif") => {
                return Err(invalid!(
                    "a table cannot be written as {extension}; use .tex or .docx, or \
                     `orchestrator plot` for a figure"
                ));
            }
            (None, "doc" | "rtf" | "odt" | "xls" | "ods" | "json" | "tsv") => {
                return Err(invalid!(
                    "a table cannot be written as {extension}; use .docx, .xlsx, .tex, .md, .html \
                     or .csv"
                ));
            }
            (None, _) => Format::Text,
        };
        let is_styled = self.content.is_given()
            || !self.digits.is_empty()
            || !self.fields.is_empty()
            || self.below.is_some();
        if format == Format::Csv && is_styled && !self.changes {
            return Err(invalid!(
                "csv is the whole table at full precision; to choose, round or label its rows, \
                 use xlsx"
            ));
        }
        Ok(format)
    }

    fn changes(&self, source: &Source, selection: &Selection) -> Result<Changes> {
        if !selection.is_table {
            return Err(invalid!(
                "--changes is for a table that tasks name; see `orchestrator changes`"
            ));
        }
        let earlier = |task: &Task| {
            Ok(changes::earlier(
                task,
                source
                    .board
                    .history(&task.id)?
                    .into_iter()
                    .filter_map(|entry| entry.task),
            ))
        };
        Changes::find(&selection.results(), &self.style(selection), earlier)
    }

    /// What goes to `output`, or to stdout.
    pub(super) fn write(
        &self,
        source: &Source,
        selection: &Selection,
        output: Option<&Path>,
    ) -> Result<Written> {
        let first = selection.pinned[0].split('#').next().unwrap_or_default();
        let name = output
            .unwrap_or(Path::new(first))
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let target = Target {
            format: self.format(output)?,
            name: &name,
            width: screen::width().filter(|_| output.is_none()),
        };
        self.write_to(source, selection, &target)
    }

    pub(super) fn as_text(&self, source: &Source, selection: &Selection) -> Result<Written> {
        self.write_to(
            source,
            selection,
            &Target {
                format: Format::Text,
                name: "",
                width: None,
            },
        )
    }

    fn write_to(&self, source: &Source, selection: &Selection, target: &Target) -> Result<Written> {
        let results = selection.results();
        let mut style = self.style(selection);
        if self.changes {
            return tables::write_layout(
                &self.changes(source, selection)?.lay_out(&results, &style),
                target,
            );
        }
        if selection.frames.is_empty() {
            return tables::write(&results, &style, target);
        }
        if target.format == Format::Csv {
            style.digits = Some(15);
        }
        tables::write_layout(
            &descriptive::lay_out(&selection.frames, selection.has_stale_frames, &style)?,
            target,
        )
    }

    pub fn run(self, app: &App, grammar: Grammar) -> Result<u8> {
        let source = Source::chosen(app, &self.choice, &self.sources)?;
        let selection = Selection::of(&source, &self.sources, Files::FromHere)?;
        update(&source)?;
        selection.warn();
        if self.json && self.changes {
            screen::print_json(&self.changes(&source, &selection)?.list);
        } else if self.json {
            let results = selection.results();
            let columns = results.entries.iter().enumerate().filter_map(column_json);
            screen::print_json(&Vec::from_iter(
                columns.chain(selection.frames.iter().map(Frame::json)),
            ));
        } else {
            let written = self.write(&source, &selection, self.destination.output.as_deref())?;
            let pinned = Pinned {
                sources: &selection.pinned,
                against: None,
            };
            self.destination
                .deliver(app, &source, &pinned, &written, grammar)?;
        }
        Ok(exit::OK)
    }
}
