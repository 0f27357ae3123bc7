//! The commands that the main conversation can call as tools.

use std::sync::Arc;

use board_core::Board;
use futures_util::future::BoxFuture;
use model::ToolSpec;
use serde_json::{Value, json};
use subagent::{Runtime, Tool};
use system::{Result, text};

use super::check;
use super::publish::tool::Publish;
use crate::lead::{Columns, FOR_THE_USER};

pub(super) fn all(runtime: &Arc<Runtime>, columns: &Arc<Columns>) -> Vec<Box<dyn Tool>> {
    vec![
        Box::new(Check(runtime.clone())),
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
