use std::io::Read;
use std::path::{Path, PathBuf};

use board_core::Board;
use estimates::{Estimation, Frame, Part, Printed};
use paper::tables::style::Style;
use paper::tables::{descriptive, terminal};
use results::{Found, MAX_LOG_BYTES};
use serde_json::Value;
use system::{Context, Fields, Result, exit, files, note, say, text};
use task_core::Task;

use crate::app::App;
use crate::screen;

/// Show the estimations and descriptive tables in a log, a written table or a task, with their names
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator estimates A1.log\n\nA task gets the same with \
                  estimates_from=A1.log."
)]
pub struct Args {
    /// A log of Stata, R or Python, a table that a script wrote, or a task's id; - for stdin
    file: PathBuf,
    /// Print an array of estimations
    #[arg(long)]
    json: bool,
}

fn lines(number: usize, name: &str, estimation: &Estimation) -> Vec<String> {
    let Estimation {
        command,
        depvar,
        scale,
        terms,
        ..
    } = estimation;
    let of = depvar
        .as_ref()
        .map(|depvar| format!(" of {depvar}"))
        .unwrap_or_default();
    let program = serde_json::json!(estimation.program);
    let title = format!(
        "#{number} {name}: {}{of} ({})",
        command.as_deref().unwrap_or(if estimation.is_written() {
            "a column"
        } else {
            "an estimation"
        }),
        text::of_value(&program)
    );
    let shown = |printed: &Option<Printed>| {
        printed
            .as_ref()
            .map(|printed| printed.text.clone())
            .unwrap_or_default()
    };
    let has_below = terms.iter().any(|term| !term.below.is_empty());
    let mut rows = vec![
        [
            "term",
            scale,
            if has_below { "below" } else { "se" },
            "p",
            "line",
        ]
        .map(str::to_owned)
        .to_vec(),
    ];
    rows.extend(terms.iter().map(|term| {
        vec![
            term.term.clone(),
            format!("{}{}", term.beta.text, term.stars),
            text::join(term.se.iter().chain(&term.below).map(|it| &it.text), ", "),
            shown(&term.p),
            term.line.to_string(),
        ]
    }));
    let is_plain_r2 = estimation.r2_kind == Some(estimates::R2Kind::Plain);
    let kind = serde_json::json!(estimation.r2_kind);
    let facts = [
        ("obs".to_owned(), shown(&estimation.obs)),
        (
            if is_plain_r2 {
                "r2".to_owned()
            } else {
                format!("r2 ({})", text::of_value(&kind))
            },
            shown(&estimation.r2),
        ),
        ("adj_r2".to_owned(), shown(&estimation.adj_r2)),
        ("within_r2".to_owned(), shown(&estimation.within_r2)),
        ("clusters".to_owned(), shown(&estimation.clusters)),
        (
            "cluster".to_owned(),
            estimation.cluster.clone().unwrap_or_default(),
        ),
        ("absorbed".to_owned(), estimation.absorbed.join(" ")),
    ];
    let own = estimation
        .facts
        .iter()
        .map(|fact| (fact.label.clone(), fact.text.clone()));
    let facts = facts
        .into_iter()
        .chain(own)
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name} {value}"));
    let body = screen::align(&rows, 1)
        .into_iter()
        .chain([text::join(facts, "; ")])
        .filter(|line| !line.is_empty());
    [title]
        .into_iter()
        .chain(body.map(|line| format!("  {line}")))
        .collect()
}

/// A line for each, with the name by which it is picked.
pub fn outline(found: &Found) -> Vec<Vec<String>> {
    let estimations = found
        .estimations
        .iter()
        .map(|it| (it.describe(), &it.file, *it.lines.start()));
    let frames = found.frames.iter().map(|it| {
        (
            format!(
                "a descriptive table of {}",
                text::count(it.body.len(), "row")
            ),
            &it.file,
            it.first_line(),
        )
    });
    let row = |(name, (what, file, line)): (String, (String, &String, u64))| {
        vec![name, screen::fit(&what, 70), format!("{file}:{line}")]
    };
    found
        .names()
        .names
        .into_iter()
        .zip(estimations.chain(frames))
        .map(row)
        .collect()
}

/// A file that is only a descriptive table gives its columns, so that scripts can read those too.
pub fn as_json(found: &Found) -> Vec<Value> {
    let is_log =
        |file: &str| ["log", "smcl", "rout", "out"].contains(&results::ending_of(file).as_str());
    let written = found
        .frames
        .iter()
        .filter(|frame| frame.kind.is_none() && !is_log(&frame.file));
    let columns = Found {
        estimations: written.flat_map(Frame::columns).collect(),
        ..Found::default()
    };
    let shown = if found.estimations.is_empty() {
        &columns
    } else {
        found
    };
    let named = |(estimation, name): (&Estimation, String)| {
        let mut fields = Fields::from_iter([("name".to_owned(), name.into())]);
        fields.extend(estimation.json().as_object().cloned().unwrap_or_default());
        Value::Object(fields)
    };
    shown
        .estimations
        .iter()
        .zip(shown.names().names)
        .map(named)
        .collect()
}

fn print(found: &Found) -> Result<()> {
    let mut names = found.names().names.into_iter();
    let mut parts = Vec::new();
    for ((at, estimation), name) in found.estimations.iter().enumerate().zip(&mut names) {
        parts.push(lines(found.position(at), &name, estimation).join("\n"));
    }
    for (frame, name) in found.frames.iter().zip(names) {
        let style = Style {
            digits: Some(15),
            ..Style::default()
        };
        let layout = descriptive::lay_out(std::slice::from_ref(frame), false, &style)?;
        let table = terminal::write(&layout, screen::width());
        parts.push(format!(
            "{name}: a descriptive table (line {})\n{}",
            frame.first_line(),
            table.trim_end()
        ));
    }
    if !parts.is_empty() {
        say!("{}", parts.join("\n\n"));
    }
    Ok(())
}

impl Args {
    fn bytes(&self, app: &App) -> Result<Vec<u8>> {
        if self.file == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(MAX_LOG_BYTES)
                .read_to_end(&mut bytes)
                .at("read", "stdin".as_ref())?;
            return Ok(bytes);
        }
        let in_project =
            Some(app.project.path(&self.file)).filter(|path| !self.file.exists() && path.exists());
        files::read(in_project.as_ref().unwrap_or(&self.file), MAX_LOG_BYTES)
    }

    fn task(&self, app: &App) -> Option<Task> {
        let id = self
            .file
            .to_str()
            .filter(|_| !self.file.is_file())?
            .parse()
            .ok()?;
        Board::open(&app.project).ok()?.require(&id).ok()
    }

    fn read(&self, app: &App) -> Result<Found> {
        if let Some(task) = self.task(app) {
            return Ok(task.found(&app.project));
        }
        let reading = estimates::read_all(&text::lossy(&self.bytes(app)?));
        for part in &reading.left_out {
            let what = if part.part == Part::Table {
                "table"
            } else {
                "row"
            };
            note!("left out: the {what} at line {}: {}", part.line, part.why);
        }
        for failure in &reading.failures {
            note!(
                "warning: Stata stopped with r({}); at line {}: {}",
                failure.code,
                failure.line,
                text::line(&failure.lines_before)
            );
        }
        let mut found = Found::default();
        found.add(&self.file.to_string_lossy(), reading);
        Ok(found)
    }

    pub fn run(self, app: &App) -> Result<u8> {
        let found = self.read(app)?;
        if self.json {
            screen::print_json(&as_json(&found));
        } else {
            print(&found)?;
        }
        if found.is_empty() {
            note!("{} has no table that can be read", self.file.display());
        }
        Ok(exit::OK)
    }
}
