use std::path::Path;

use clap::ValueEnum;
use paper::plot;
use paper::plot::{Format, Kind, Options};
use paper::tables::Written;
use system::{Result, exit, invalid};

use super::destination::{Grammar, Pinned};
use super::selection::{Files, Selection};
use super::source::Source;
use super::{content, destination};
use crate::app::{App, BoardChoice};
use board_core::Board;

/// Draw a table's estimates as SVG, PDF or PNG: coefficients, an event study, a specification curve or placebos
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator plot results/table-C.csv --keep union --label 'estimate=Union premium' -o subsamples.pdf
  orchestrator plot event.csv --kind event --reference -1 -o event.png
  orchestrator plot grid.csv --kind curve -o curve.svg --save")]
pub struct Args {
    /// The `table` that tasks name, a task's id or a file; end it in #NAME,NAME to pick
    #[arg(value_name = "SOURCE", required = true)]
    pub(super) sources: Vec<String>,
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
    /// The real estimate, for a placebo plot
    #[arg(long, value_name = "SOURCE")]
    against: Option<String>,
    #[command(flatten)]
    pub(super) choice: BoardChoice,
}

impl Args {
    /// What goes to `output`, or to stdout as SVG.
    pub(super) fn write(
        &self,
        source: &Source,
        selection: &Selection,
        output: Option<&Path>,
    ) -> Result<Written> {
        let format = Format::from_str(
            output.map_or("svg", |_| {
                destination::extension(output).unwrap_or_default()
            }),
            true,
        );
        let format =
            format.map_err(|_| invalid!("a figure's file must end in .svg, .pdf or .png"))?;
        let mut content = self.content.content();
        let unused = [
            (
                "--kind placebo and --against go together",
                (self.kind == Kind::Placebo) != self.against.is_some(),
            ),
            (
                "a descriptive table has no estimates to plot",
                self.kind != Kind::Placebo && !selection.frames.is_empty(),
            ),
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
        let results = &selection.results();
        if let Some(against) = self.against(source, selection.files)? {
            return plot::placebo::write(
                results,
                selection.frames.first(),
                &against.results(),
                &content,
                format,
            );
        }
        if self.kind != Kind::Curve {
            selection.arrange(&mut content);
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

    /// The placebos may be a fan-out's, and the real estimate the board's.
    fn against(&self, source: &Source, files: Files) -> Result<Option<Selection>> {
        let of = |against: &String| {
            let on = |source| Selection::of(source, std::slice::from_ref(against), files);
            let main = Source::read(Board::open(source.board.project())?)?;
            on(source).or_else(|_| on(&main))
        };
        self.against.as_ref().map(of).transpose()
    }

    pub fn run(self, app: &App, grammar: Grammar) -> Result<u8> {
        let source = Source::chosen(app, &self.choice, &self.sources)?;
        let selection = Selection::of(&source, &self.sources, Files::FromHere)?;
        selection.warn();
        let written = self.write(&source, &selection, self.destination.output.as_deref())?;
        let against = self.against(&source, Files::FromHere)?;
        let pinned = Pinned {
            sources: &selection.pinned,
            against: against.as_ref().and_then(|it| it.pinned.first()),
        };
        self.destination
            .deliver(app, &source, &pinned, &written, grammar)?;
        Ok(exit::OK)
    }
}
