//! Tools, and the box that decides which of them an agent may call.

mod bash;
mod files;
mod mcp;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::Value;
use task_core::{Result, invalid, text};

use crate::mcp::{PREFIX, Server};
use crate::message::{Call, ToolSpec};
use crate::session::Session;

pub(crate) const FINISH: &str = "finish";
const BUILT_IN: [&str; 8] =
    ["bash", "read_file", "write_file", "edit_file", FINISH, "send_message", "add_tasks", "list_tasks"];

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether several calls in one turn may run at once.
    fn is_concurrent(&self) -> bool {
        false
    }

    /// Whether it changes nothing, so that nobody need approve a call.
    fn is_read_only(&self) -> bool {
        false
    }

    /// The answer should take at most about `max_bytes`. An error goes back to the model, to mend.
    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>>;
}

/// A call's arguments as a type. Null counts as absent, since models often fill in every optional field.
pub fn arguments<T: DeserializeOwned>(input: &Value) -> Result<T> {
    let given = input.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let given = given.map(|(key, value)| (key.clone(), value.clone())).collect();
    serde_json::from_value(Value::Object(given)).map_err(|error| invalid!("bad arguments: {error}"))
}

/// Refuses a misspelt name, which would otherwise leave an agent without the tool all night.
pub fn check_tool_names(names: &[String]) -> Result<()> {
    match names.iter().find(|name| !BUILT_IN.contains(&name.as_str()) && !name.starts_with(PREFIX)) {
        Some(name) => {
            Err(invalid!("there is no tool {name:?}; choose from {} and mcp__<server>__<tool>", BUILT_IN.join(", ")))
        }
        None => Ok(()),
    }
}

/// Lists of names, all of which must admit a tool: the task's, and the identity's or definition's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subsets(pub Vec<Vec<String>>);

impl Subsets {
    /// `mcp__server` and `mcp__server__*` stand for all of a server's tools.
    pub(crate) fn admits(&self, tool: &str) -> bool {
        let covers = |name: &String| {
            let server = name.strip_suffix("__*").unwrap_or(name);
            name == tool
                || (name.starts_with(PREFIX) && tool.strip_prefix(server).is_some_and(|rest| rest.starts_with("__")))
        };
        self.0.iter().all(|names| names.iter().any(covers))
    }

    /// Whether any tool under this prefix could be admitted, and so whether its server is worth starting.
    pub(crate) fn reaches(&self, prefix: &str) -> bool {
        self.0.iter().all(|names| names.iter().any(|name| name.starts_with(prefix)))
    }
}

pub struct Toolbox {
    tools: Vec<(ToolSpec, Box<dyn Tool>)>,
    finish: Option<ToolSpec>,
    servers: Vec<Arc<Server>>,
    /// MCP servers that could not be started, and why.
    pub warnings: Vec<String>,
}

impl Toolbox {
    /// Every agent's tools, the project's MCP servers' and `extra`.
    pub async fn open(session: &Arc<Session>, extra: Vec<Box<dyn Tool>>) -> Self {
        Self::limited(session, extra, &Subsets::default(), None).await
    }

    pub(crate) async fn limited(
        session: &Arc<Session>,
        extra: Vec<Box<dyn Tool>>,
        subsets: &Subsets,
        finish: Option<ToolSpec>,
    ) -> Self {
        let mut tools: Vec<Box<dyn Tool>> = vec![
            Box::new(bash::Bash(session.clone())),
            Box::new(files::ReadFile(session.clone())),
            Box::new(files::WriteFile(session.clone())),
            Box::new(files::EditFile(session.clone())),
        ];
        let mcp::Started { servers, tools: served, warnings } = mcp::start(session, subsets).await;
        tools.extend(served.into_iter().chain(extra));
        let tools =
            tools.into_iter().map(|tool| (tool.spec(), tool)).filter(|(spec, _)| subsets.admits(&spec.name)).collect();
        Self { tools, finish, servers, warnings }
    }

    /// Puts each tool inside another, which stands in for it.
    pub fn wrap(&mut self, wrap: impl Fn(Box<dyn Tool>) -> Box<dyn Tool>) {
        self.tools = std::mem::take(&mut self.tools).into_iter().map(|(spec, tool)| (spec, wrap(tool))).collect();
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|(spec, _)| spec).chain(&self.finish).cloned().collect()
    }

    pub(crate) fn offers_finish(&self) -> bool {
        self.finish.is_some()
    }

    fn find(&self, name: &str) -> Option<&dyn Tool> {
        self.tools.iter().find(|(spec, _)| spec.name == name).map(|(_, tool)| &**tool)
    }

    pub(crate) fn is_concurrent(&self, name: &str) -> bool {
        self.find(name).is_some_and(Tool::is_concurrent)
    }

    /// A tool that is not in the box is refused, whatever the model has heard of it.
    pub(crate) async fn call(&self, call: &Call, max_bytes: usize) -> Result<String, String> {
        let Some(tool) = self.find(&call.name) else {
            let names = text::join(self.specs().into_iter().map(|spec| spec.name), ", ");
            return Err(format!("Refused: {} is not available here. You may call: {names}.", call.name));
        };
        if call.input.is_null() {
            return Err("The arguments were not a JSON object, so nothing was run. Call it again.".to_owned());
        }
        // Tools bound their own output and say where the rest is; this is the net under them.
        let bound = |answer: &str| text::ends(answer, max_bytes + 1000).into_owned();
        tool.call(&call.input, max_bytes).await.map(|answer| bound(&answer)).map_err(|error| bound(&error.to_string()))
    }

    /// Stops the MCP servers that are not kept warm.
    pub async fn close(self) {
        futures_util::future::join_all(self.servers.iter().map(|server| server.close_unless_warm())).await;
    }
}
