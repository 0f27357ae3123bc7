use std::io::Read;
use std::path::{Path, PathBuf};

use estimates::{Estimation, Part, Printed, Reading};
use system::{Context, Result, exit, files, note, say, text};

use crate::app::App;
use crate::screen;

const MAX_BYTES: u64 = 2 << 30;

/// Show the regression tables that code reads in a log of Stata, R or Python
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator estimates A1.log\n\nA task gets the same with \
                  estimates_from=A1.log."
)]
pub struct Args {
    /// The log, as text or SMCL; - for stdin
    file: PathBuf,
    /// Print an array of estimations
    #[arg(long)]
    json: bool,
}

fn lines(number: usize, estimation: &Estimation) -> Vec<String> {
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
        "#{number} {}{of} ({})",
        command.as_deref().unwrap_or("an estimation"),
        text::of_value(&program)
    );
    let shown = |printed: &Option<Printed>| {
        printed
            .as_ref()
            .map(|printed| printed.text.clone())
            .unwrap_or_default()
    };
    let mut rows = vec![
        ["term", scale, "se", "p", "line"]
            .map(str::to_owned)
            .to_vec(),
    ];
    rows.extend(terms.iter().map(|term| {
        vec![
            term.term.clone(),
            term.beta.text.clone(),
            shown(&term.se),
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
    let facts = facts
        .iter()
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

fn print(reading: &Reading) {
    let unreadable: Vec<u64> = reading
        .left_out
        .iter()
        .filter(|part| part.part == Part::Table)
        .map(|part| part.line)
        .collect();
    for (at, estimation) in reading.estimations.iter().enumerate() {
        // A table that cannot be read keeps its number, as it does for `estimates_from`.
        let number = at + 1 + unreadable.partition_point(|line| line < estimation.lines.start());
        say!(
            "{}{}",
            if at == 0 { "" } else { "\n" },
            lines(number, estimation).join("\n")
        );
    }
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let mut bytes = Vec::new();
        if self.file == Path::new("-") {
            std::io::stdin()
                .take(MAX_BYTES)
                .read_to_end(&mut bytes)
                .at("read", "stdin".as_ref())?;
        } else {
            let in_project = Some(app.project.path(&self.file))
                .filter(|path| !self.file.exists() && path.exists());
            bytes = files::read(in_project.as_ref().unwrap_or(&self.file), MAX_BYTES)?;
        }
        let reading = estimates::read(&text::lossy(&bytes));
        if self.json {
            screen::print_json(&reading.estimations);
        } else {
            print(&reading);
        }
        for part in &reading.left_out {
            note!(
                "left out: the {} at line {}: {}",
                if part.part == Part::Table {
                    "table"
                } else {
                    "row"
                },
                part.line,
                part.why
            );
        }
        for failure in &reading.failures {
            note!(
                "warning: Stata stopped with r({}); at line {}: {}",
                failure.code,
                failure.line,
                text::line(&failure.lines_before)
            );
        }
        if reading.estimations.is_empty() {
            note!(
                "{} has no table that can be read; it takes one model's usual summary, not a \
                 side-by-side table",
                self.file.display()
            );
        }
        Ok(exit::OK)
    }
}
