mod builder;
mod circle;
pub mod entries;
mod pass;

use serde_json::json;
use system::{Result, exit, note, say, text};

use crate::app::App;
use crate::lead::pool_width;
use crate::screen;
pub use builder::Build;

/// Run what is missing or stale, in the order that the files give, and write the saved tables
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator task add --save --each 'script=glob:code/*.R' --run 'Rscript {{script}}'
  orchestrator build
  orchestrator build paper/table1.tex --dry-run

The board first follows [[tasks]] in dawnboard.toml. The exit status is that of `wait`.")]
pub struct Args {
    /// Tasks' ids, or files that they write [default: all]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// How many tasks run at once [default: one for each processor]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Say what would run, and why
    #[arg(long)]
    dry_run: bool,
    /// Print that as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
}

/// How many tasks run at once.
pub fn width(jobs: Option<u16>) -> usize {
    let processors =
        std::thread::available_parallelism().map_or(1, |count| count.get().min(256) as u16);
    pool_width(jobs.unwrap_or(processors))
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let build = Build::new(app, &self.targets)?;
        if self.dry_run {
            let plan = build.plan()?;
            if self.json {
                screen::print_json(&Vec::from_iter(
                    plan.iter().map(|(id, why)| json!({"id": id, "why": why})),
                ));
            } else if plan.is_empty() {
                note!("nothing to do");
            } else {
                say!(
                    "{}",
                    text::join(
                        plan.iter()
                            .map(|(id, why)| format!("{id}\t{}", text::line(why))),
                        "\n"
                    )
                );
            }
            return Ok(exit::OK);
        }
        app.require_person("build")?;
        let built = subagent::block_on(build.run(width(self.jobs)))??;
        for trouble in &built.troubles {
            note!("{}", text::line(trouble));
        }
        match built.ran {
            0 if built.code == exit::OK => note!("nothing to do"),
            ran => note!("ran {ran} of {}", text::count(built.total, "task")),
        }
        Ok(built.code)
    }
}
