use std::sync::Arc;

use futures_util::future::BoxFuture;
use model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use system::{Result, Span, invalid};

use super::{Tool, arguments};
use crate::session::{Author, Session, Shell};

pub(super) struct Bash(pub Arc<Session>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// for bash
    command: String,
    /// seconds; default none
    #[serde(default)]
    #[schemars(with = "f64")]
    timeout: Value,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(
            "bash",
            "Run a command in a new shell. It waits however long that takes, so never poll.",
        )
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let (session, Arguments { command, timeout }) = (&self.0, arguments(input)?);
            let timeout = if timeout.is_null() || timeout.as_f64() == Some(0.0) {
                None
            } else {
                Some(system::text::of_value(&timeout).parse::<Span>()?.0)
            };
            session.remark(&format!("$ {command}"))?;
            let ran = session
                .recording(
                    "bash",
                    input,
                    Shell {
                        timeout,
                        ..session.shell(&command, Author::Model)
                    }
                    .run(session),
                )
                .await?;
            let shown = ran.output.shown(max_bytes, &session.log_name());
            if ran.succeeded() {
                return Ok(shown);
            }
            let verdict = format!("[{}]", ran.verdict("the command"));
            session.remark(&verdict)?;
            Err(invalid!(
                "{}",
                format!("{}\n{verdict}", shown.trim_end()).trim_start()
            ))
        })
    }
}
