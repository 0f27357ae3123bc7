//! The commands that the main conversation can call as tools.

use std::sync::Arc;

use board_core::Board;
use futures_util::future::BoxFuture;
use model::ToolSpec;
use serde_json::{Value, json};
use subagent::{Runtime, Tool};
use system::{Result, invalid, text};

use super::build::{self, Build};
use super::check;
use super::publish::tool::Publish;
use crate::app::App;
use crate::lead::{Columns, FOR_THE_USER};

pub(super) fn all(app: &App, runtime: &Arc<Runtime>, columns: &Arc<Columns>) -> Vec<Box<dyn Tool>> {
    vec![
        Box::new(Check(runtime.clone())),
        Box::new(BuildProject(app.clone())),
        Box::new(Publish::table(runtime, columns)),
        Box::new(Publish::plot(runtime, columns)),
    ]
}

struct Check(Arc<Runtime>);

impl Tool for Check {
    fn spec(&self) -> ToolSpec {
        let about = "Before the user leaves: find what would waste the night, such as a missing \
                     file or work that nobody can claim.";
        ToolSpec::new("check_board", about, json!({}), &[])
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, _: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let findings = check::in_words(&self.0, &Board::open(&self.0.project)?).await?;
            let whose = if findings.contains("`orchestrator ") || findings.contains("`teammate ") {
                FOR_THE_USER
            } else {
                ""
            };
            Ok(format!("{}\n{whose}", text::clip(&findings, max_bytes))
                .trim_end()
                .to_owned())
        })
    }
}

struct BuildProject(App);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct BuildArguments {
    /// ids or files; default all
    #[serde(default)]
    targets: Vec<String>,
}

impl Tool for BuildProject {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<BuildArguments>(
            "build",
            "Run the project's missing and stale tasks now, with no teammate, and write its saved tables.",
        )
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            self.0.require_person("build")?;
            if Board::open(&self.0.project)?.holds().is_paused() {
                return Err(invalid!(
                    "the board is paused, and only the user can resume it"
                ));
            }
            let BuildArguments { targets } = subagent::arguments(input)?;
            let app = self.0.clone();
            // A build's work stays on one thread.
            let run =
                move || subagent::block_on(Build::new(&app, &targets)?.run(build::width(None)))?;
            let built = tokio::task::spawn_blocking(run)
                .await
                .map_err(|error| invalid!("the build stopped: {error}"))??;
            let lines = format!(
                "Ran {} of {}.\n{}",
                built.ran,
                text::count(built.total, "task"),
                built.troubles.join("\n")
            );
            Ok(text::clip(lines.trim_end(), max_bytes).into_owned())
        })
    }
}
