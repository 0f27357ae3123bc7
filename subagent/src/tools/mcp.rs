//! The project's MCP servers, offered to a model as `mcp__<server>__<tool>`.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use model::ToolSpec;
use serde_json::{Value, json};
use system::{Result, files, invalid, text};

use super::{Subsets, Tool, lenient};
use crate::mcp;
use crate::mcp::{Entry, Host, Listing, PREFIX, Server, safe_name};
use crate::session::Session;

/// OpenAI's limit, the lowest among the vendors.
const MAX_NAME: usize = 64;
const MAX_INSTRUCTION_BYTES: usize = 4000;
const OUTLIVES_TASKS: &str = "This server outlives tasks, so it may hold another task's data or \
                              settings. Reset it, and load your own.";

fn host(session: &Session) -> Host<'_> {
    let runtime = &session.runtime;
    Host {
        project: &runtime.project,
        scope: &session.scope,
        scopes: &runtime.scopes,
        http: &runtime.http,
        keys: &runtime.keys,
        settings: &session.settings.mcp,
        log_folder: &session.folder,
        result_path: &session.result_path,
        view: session.view(),
    }
}

#[derive(Default)]
pub(crate) struct Started {
    pub servers: Vec<Arc<Server>>,
    pub tools: Vec<Box<dyn Tool>>,
    pub instructions: String,
    pub warnings: Vec<String>,
}

/// Starts, all at once, the servers whose tools may be used. One that fails costs only its own
/// tools.
pub(crate) async fn start(session: &Arc<Session>, subsets: &Subsets) -> Started {
    let mut started = Started::default();
    let entries = mcp::read_entries(&session.runtime.project).unwrap_or_else(|error| {
        started.warnings.push(error.to_string());
        Vec::new()
    });
    let open = async |(name, entry): (String, Result<Entry>)| {
        let listed = async {
            let server = session.runtime.warm.server(
                name.clone(),
                entry?,
                session.settings.mcp.keep_warm.contains(&name),
            );
            server
                .list(&host(session))
                .await
                .map(|tools| (server, tools))
        };
        listed
            .await
            .map_err(|error| format!("the MCP server {name} is not available: {error}"))
    };
    let wanted = entries
        .into_iter()
        .filter(|(name, _)| subsets.reaches(name));
    let mut names = std::collections::HashSet::new();
    for opened in join_all(wanted.map(open)).await {
        let Ok((server, listing)) = opened.map_err(|warning| started.warnings.push(warning)) else {
            continue;
        };
        let Listing {
            mut tools,
            instructions,
        } = listing;
        let before = started.tools.len();
        // A stable order keeps the provider's cache valid.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        for tool in tools {
            let mut name = format!(
                "{PREFIX}{}__{}",
                safe_name(&server.name),
                safe_name(&tool.name)
            );
            let whole = name.clone();
            if name.len() > MAX_NAME || !names.insert(name.clone()) {
                name.truncate(MAX_NAME - 9);
                name += &format!(
                    "_{:.8}",
                    files::digest(format!("{} {}", server.name, tool.name))
                );
            }
            if !subsets.admits_any(&[&whole, &name]) {
                continue;
            }
            let description = tool
                .description
                .as_deref()
                .unwrap_or(&tool.name)
                .trim()
                .to_owned();
            let spec = ToolSpec {
                name,
                description,
                schema: plain_schema((*tool.input_schema).clone()),
            };
            started.tools.push(Box::new(Served {
                session: session.clone(),
                server: server.clone(),
                tool: tool.name.into(),
                spec,
            }));
        }
        let own = text::clip(instructions.trim(), MAX_INSTRUCTION_BYTES);
        let words = format!(
            "{own}\n{}",
            if server.outlives_tasks() {
                OUTLIVES_TASKS
            } else {
                ""
            }
        );
        if started.tools.len() > before && !words.trim().is_empty() {
            started.instructions +=
                &format!("\n\n# The MCP server {}\n{}", server.name, words.trim());
        }
        started.servers.push(server);
    }
    started
}

/// Vendors refuse a schema that is not a plain object at the top. The server still checks its own
/// arguments.
fn plain_schema(mut schema: system::Fields) -> Value {
    let mut properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    for choices in ["oneOf", "anyOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema.shift_remove(key))
    {
        let each = choices
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|choice| choice["properties"].as_object());
        properties.extend(
            each.flatten()
                .map(|(name, value)| (name.clone(), value.clone())),
        );
    }
    schema.shift_remove("$schema");
    schema.extend([
        ("type".to_owned(), json!("object")),
        ("properties".to_owned(), properties.into()),
    ]);
    schema.into()
}

struct Served {
    session: Arc<Session>,
    server: Arc<Server>,
    /// The server's own name for it.
    tool: String,
    spec: ToolSpec,
}

struct Answer {
    output: crate::log::Output,
    failed: bool,
}

impl crate::log::StepOutput for Answer {
    fn describe(&self, step: &mut crate::log::Step) {
        step.succeeded = !self.failed;
    }
}

impl Tool for Served {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let session = &self.session;
            session.remark(&format!("$ {} {input}", self.spec.name))?;
            let call = async {
                let arguments = lenient::by_schema(input.clone(), &self.spec.schema)
                    .as_object()
                    .cloned();
                let result = self
                    .server
                    .call(&host(session), &self.tool, arguments.unwrap_or_default())
                    .await?;
                let mcp::Answer { text, failed } = result.into();
                Ok(Answer {
                    output: session.capture(text.as_bytes())?,
                    failed,
                })
            };
            let Answer { output, failed } = session.recording(&self.spec.name, input, call).await?;
            let shown = output.shown(max_bytes, &session.log_name());
            if failed {
                Err(invalid!("{shown}"))
            } else {
                Ok(shown)
            }
        })
    }
}
