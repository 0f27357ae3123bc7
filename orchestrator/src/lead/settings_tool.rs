//! `propose_settings`: no model writes the settings, so a change waits for the user's yes.

use std::sync::Arc;

use board_core::Board;
use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use subagent::{Runtime, Tool, arguments};
use system::{Project, Result, invalid, note, text};
use task_core::settings::Settings;

use super::approval;
use crate::settings_file;

/// Work may go ahead before these are set, since they guard nothing.
const HARMLESS: [&str; 3] = ["saved", "tasks", "answers"];

pub(super) struct ProposeSettings {
    pub runtime: Arc<Runtime>,
    pub board: Board,
    /// Whether the user is there to be asked.
    pub can_ask: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// lines of TOML, such as `budget.cost = 5` (US dollars), `workspace.review = true` and `sandbox.read_only = ["tests"]`
    lines: Vec<String>,
}

impl ProposeSettings {
    async fn ask(&self, lines: &[String], diff: &str) -> Result<String> {
        approval::ask(
            &format!(
                "The model proposes this change to {}:\n{diff}",
                Project::SETTINGS
            ),
            "Apply it?",
        )
        .await?;
        settings_file::edit(&self.runtime.project, |document| {
            settings_file::set(document, lines)
        })?;
        let warnings = self
            .runtime
            .new_warnings()
            .into_iter()
            .map(|it| format!("\nTell the user: {it}"));
        Ok(format!(
            "The user said yes, and it is in force.{}",
            String::from_iter(warnings)
        ))
    }

    /// The night must not begin without its guards, so the team is paused until they are set.
    fn leave_to_user(&self, lines: &[String], diff: &str) -> Result<String> {
        let is_guard = |line: &String| {
            !HARMLESS
                .iter()
                .any(|table| line.trim_start_matches(['[', ' ']).starts_with(table))
        };
        let mut command = format!(
            "orchestrator configure {}",
            text::join(lines.iter().map(|line| text::shell_word(line)), " ")
        );
        let mut state = "It is not in force until the user runs";
        if lines.iter().any(is_guard) {
            self.board.pause()?;
            command += " && orchestrator team resume";
            state = "The team is paused, and takes no task until the user runs";
        }
        note!(
            "The model proposes this change to {}:\n{diff}{state}:\n  {command}",
            Project::SETTINGS
        );
        Ok(format!(
            "{state}:\n{command}\nGo on with the rest, and take any word of a pause as expected. End by giving them that whole command, never `team resume` alone."
        ))
    }

    async fn propose(&self, lines: &[String]) -> Result<String> {
        if lines.is_empty() {
            return Err(invalid!("give `lines`"));
        }
        let mut document = settings_file::read(&self.runtime.project)?;
        let before = document.to_string();
        settings_file::set(&mut document, lines)?;
        let after = document.to_string();
        let settings = Settings::parse(&after)?;
        let model = self.runtime.model(None).ok();
        if let Some(model) = model.filter(|it| {
            settings.budget.cost.is_some()
                && !it.has_price()
                && !settings.prices.contains_key(it.id())
        }) {
            return Err(invalid!(
                "{0} has no known price; ask the user for it and add prices.\"{0}\", or cap budget.tokens",
                model.id()
            ));
        }
        if after == before {
            return Ok("That is in force already.".to_owned());
        }
        let diff = similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .to_string();
        if self.can_ask {
            self.ask(lines, &diff).await
        } else {
            self.leave_to_user(lines, &diff)
        }
    }
}

impl Tool for ProposeSettings {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(
            "propose_settings",
            "Propose a change to dawnboard.toml. Only the user can apply it.",
        )
    }

    /// It asks for itself.
    fn is_read_only(&self) -> bool {
        self.can_ask
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.propose(&arguments::<Arguments>(input)?.lines).await })
    }
}
