//! The project's MCP servers, offered to a model as `mcp__<server>__<tool>`.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use task_core::{Result, files, invalid};

use super::{Subsets, Tool};
use crate::mcp;
use crate::mcp::{Entry, Host, PREFIX, Server, safe_name};
use crate::message::ToolSpec;
use crate::session::Session;

/// OpenAI's limit, the lowest among the vendors.
const MAX_NAME: usize = 64;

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
    }
}

#[derive(Default)]
pub(crate) struct Started {
    pub servers: Vec<Arc<Server>>,
    pub tools: Vec<Box<dyn Tool>>,
    pub warnings: Vec<String>,
}

/// Starts, all at once, the servers whose tools may be used. One that fails costs only its own tools.
pub(crate) async fn start(session: &Arc<Session>, subsets: &Subsets) -> Started {
    let mut started = Started::default();
    let entries = mcp::read_entries(&session.runtime.project).unwrap_or_else(|error| {
        started.warnings.push(error.to_string());
        Vec::new()
    });
    let open = async |(name, entry): (String, Result<Entry>)| {
        let listed = async {
            let server =
                session.runtime.warm.server(name.clone(), entry?, session.settings.mcp.keep_warm.contains(&name));
            server.list(&host(session)).await.map(|tools| (server, tools))
        };
        listed.await.map_err(|error| format!("the MCP server {name} is not available: {error}"))
    };
    let wanted = entries.into_iter().filter(|(name, _)| subsets.reaches(&format!("{PREFIX}{}", safe_name(name))));
    let mut names = std::collections::HashSet::new();
    for opened in join_all(wanted.map(open)).await {
        let Ok((server, mut tools)) = opened.map_err(|warning| started.warnings.push(warning)) else { continue };
        // A stable order keeps the provider's cache valid.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        for tool in tools {
            let mut name = format!("{PREFIX}{}__{}", safe_name(&server.name), safe_name(&tool.name));
            if name.len() > MAX_NAME || !names.insert(name.clone()) {
                name.truncate(MAX_NAME - 9);
                name += &format!("_{:.8}", files::digest(format!("{} {}", server.name, tool.name)));
            }
            let description = tool.description.as_deref().unwrap_or(&tool.name).trim().to_owned();
            let spec = ToolSpec { name, description, schema: plain_schema((*tool.input_schema).clone()) };
            started.tools.push(Box::new(Served {
                session: session.clone(),
                server: server.clone(),
                tool: tool.name.into(),
                spec,
            }));
        }
        started.servers.push(server);
    }
    started
}

/// Vendors refuse a schema that is not a plain object at the top. The server still checks its own arguments.
fn plain_schema(mut schema: task_core::Fields) -> Value {
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for choices in ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema.shift_remove(key)) {
        let each = choices.as_array().into_iter().flatten().filter_map(|choice| choice["properties"].as_object());
        properties.extend(each.flatten().map(|(name, value)| (name.clone(), value.clone())));
    }
    schema.shift_remove("$schema");
    schema.extend([("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]);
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
    fn succeeded(&self) -> bool {
        !self.failed
    }
}

fn text_of(result: &CallToolResult) -> String {
    let part = |block: &ContentBlock| match block {
        ContentBlock::Text(text) => text.text.clone(),
        other => {
            let other = json!(other);
            let embedded = other["resource"]["text"].as_str().or(other["uri"].as_str());
            embedded.map_or_else(|| format!("[{} content is not shown]", other["type"]), str::to_owned)
        }
    };
    match &result.structured_content {
        Some(structured) if result.content.is_empty() => structured.to_string(),
        _ => task_core::text::join(result.content.iter().map(part), "\n"),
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
                let result = self
                    .server
                    .call(&host(session), &self.tool, input.as_object().cloned().unwrap_or_default())
                    .await?;
                let text = text_of(&result);
                // Some servers, Stata's among them, report a failure as a successful answer that holds only an error.
                let only_error = |answer: task_core::Fields| answer.get("error").is_some_and(Value::is_string);
                let failed = result.is_error == Some(true) || serde_json::from_str(&text).is_ok_and(only_error);
                Ok(Answer { output: session.capture(text.as_bytes())?, failed })
            };
            let Answer { output, failed } = session.recording(&self.spec.name, input, call).await?;
            let shown = output.shown(max_bytes, &session.log_name());
            if failed { Err(invalid!("{shown}")) } else { Ok(shown) }
        })
    }
}
