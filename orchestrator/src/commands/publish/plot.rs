use std::path::Path;

use clap::ValueEnum;
use paper::plot;
use paper::plot::{Format, Kind, Options};
use paper::tables::Written;
use paper::tables::entries::Results;
use system::{Result, exit, invalid};

use super::destination::Grammar;
use super::source::Source;
use super::{content, destination, source};
use crate::app::{App, BoardChoice};

/// Draw a table's estimates as SVG, PDF or PNG: coefficients, an event study or a specification
/// curve
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator plot results/table-C.csv --keep union --label 'estimate=Union premium' -o subsamples.pdf
  orchestrator plot event.csv --kind event --reference -1 -o event.png
  orchestrator plot grid.csv --kind curve -o curve.svg --save")]
pub struct Args {
    /// The `table` that the tasks name
    #[arg(value_name = "TABLE")]
    pub(super) path: String,
    /// What to draw
    #[arg(long, default_value = "coef")]
    kind: Kind,
    #[command(flatten)]
    destination: destination::Args,
    #[command(flatten)]
    content: content::Args,
    /// Each task's event time, such as '{{k}}' [default: from the terms' names]
    #[arg(long, value_name = "TEMPLATE")]
    time: Option<String>,
    /// The period that the event study leaves out [default: the one that is missing]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    reference: Option<i32>,
    #[command(flatten)]
    pub(super) choice: BoardChoice,
}

impl Args {
    /// What goes to `output`, or to stdout as SVG.
    pub(super) fn write(&self, results: &Results, output: Option<&Path>) -> Result<Written> {
        let format = Format::from_str(
            output.map_or("svg", |_| {
                destination::extension(output).unwrap_or_default()
            }),
            true,
        );
        let format =
            format.map_err(|_| invalid!("a figure's file must end in .svg, .pdf or .png"))?;
        let content = self.content.content();
        let unused = [
            (
                "--time and --reference are for --kind event",
                self.kind != Kind::Event && (self.time.is_some() || self.reference.is_some()),
            ),
            (
                "--row is for --kind curve",
                self.kind != Kind::Curve && !content.rows.is_empty(),
            ),
            (
                "a curve shows its choices with --row, and has no groups or panels",
                self.kind == Kind::Curve
                    && (content.panel_by.is_some() || !content.group_by.is_empty()),
            ),
        ];
        if let Some((fault, _)) = unused.iter().find(|(_, applies)| *applies) {
            return Err(invalid!("{fault}"));
        }
        let reference = self.reference.map(f64::from);
        plot::write(
            results,
            &Options {
                kind: self.kind,
                content,
                only_main: false,
                time: self.time.clone(),
                reference,
            },
            format,
        )
    }

    pub fn run(self, app: &App, grammar: Grammar) -> Result<u8> {
        let source = Source::chosen(app, &self.choice, &self.path)?;
        let results = source.find(&self.path)?;
        source::warn_of_gaps(&results);
        let written = self.write(&results, self.destination.output.as_deref())?;
        self.destination
            .deliver(app, &source, &results.table.path, &written, grammar)?;
        Ok(exit::OK)
    }
}
