use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use task_core::{Result, Span, invalid};

use super::{Tool, arguments};
use crate::desk::{Author, Desk, Shell};
use crate::log::Product;
use crate::message::ToolSpec;

pub(super) struct Bash(pub Arc<Desk>);

#[derive(Deserialize)]
struct Arguments {
    command: String,
    #[serde(default)]
    timeout: Value,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"command": {"type": "string"}, "timeout": {"type": "number", "description": "seconds; default none"}});
        ToolSpec::new(
            "bash",
            "Run a command in a new shell. It waits however long that takes, so never poll.",
            properties,
            &["command"],
        )
    }

    fn call<'a>(&'a self, input: &'a Value, room: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let (desk, Arguments { command, timeout }) = (&self.0, arguments(input)?);
            let timeout = match timeout.is_null() || timeout.as_f64() == Some(0.0) {
                true => None,
                false => Some(task_core::text::of_value(&timeout).parse::<Span>()?.0),
            };
            desk.remark(&format!("$ {command}"))?;
            let ran = desk
                .recording("bash", input, Shell { timeout, ..desk.shell(&command, Author::Model) }.run(desk))
                .await?;
            let shown = ran.output.shown(room, &desk.log_name());
            if ran.succeeded() {
                return Ok(shown);
            }
            desk.remark(&format!("[the command {}]", ran.exit))?;
            Err(invalid!("{}", format!("{}\n[the command {}]", shown.trim_end(), ran.exit).trim_start()))
        })
    }
}
