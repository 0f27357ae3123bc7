//! Tools, and the box that decides which of them an agent may call.

mod bash;
mod files;
mod lenient;
mod mcp;
mod undoable;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use model::{Call, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::Value;
use system::{Result, invalid, text};
use task_core::{Role, Spec, ToolLimit};

use crate::mcp::{PREFIX, Server, safe_name};
use crate::session::Session;

pub(crate) const FINISH: &str = "finish";

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether several calls in one turn may run at once.
    fn is_concurrent(&self) -> bool {
        false
    }

    /// Whether it uses what the other calls of its turn give, and so waits until all have ended.
    fn comes_last(&self) -> bool {
        false
    }

    /// Whether it changes nothing, so that nobody need approve a call.
    fn is_read_only(&self) -> bool {
        false
    }

    /// The answer should take at most about `max_bytes`. An error goes back to the model, to mend.
    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>>;
}

/// A call's arguments as a type. Null counts as absent, since models often fill in every optional
/// field. A number, boolean, list or object that comes in quotes is read as what the field wants.
pub fn arguments<T: DeserializeOwned>(input: &Value) -> Result<T> {
    let given = input
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    T::deserialize(lenient::Lenient::new(Value::Object(given)))
        .map_err(|error| invalid!("bad arguments: {error}"))
}

/// Refuses a misspelt name, which would otherwise leave an agent without the tool all night.
pub fn check_tool_names<'a>(lists: impl IntoIterator<Item = &'a Vec<String>>) -> Result<()> {
    let known = ToolLimit::BUILT_IN;
    match lists.into_iter().flatten().find(|name| {
        !known.contains(&name.as_str()) && !name.trim_start_matches('!').starts_with(PREFIX)
    }) {
        Some(name) => Err(invalid!(
            "there is no tool {name:?}; choose from {} and mcp__<server>__<tool>",
            known.join(", ")
        )),
        None => Ok(()),
    }
}

/// `mcp__server` and `mcp__server__*` stand for all of a server's tools.
fn covers(name: &str, tool: &str) -> bool {
    match name.strip_suffix('*') {
        _ if !name.starts_with(PREFIX) => name == tool,
        Some(start) => tool.starts_with(&safe_name(start)),
        None => tool
            .strip_prefix(&safe_name(name))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with("__")),
    }
}

/// Lists of names, all of which must admit a tool: the task's, and the identity's or definition's.
/// A name after `!` keeps its tools out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subsets(pub Vec<Vec<String>>);

impl Subsets {
    pub(crate) fn of(spec: &Spec, role: &Role) -> Self {
        Self(spec.tools.iter().chain(&role.tools).cloned().collect())
    }

    /// Whether a tool is admitted under any of its names, and kept out under none. A long name also
    /// has a short form.
    fn admits_any(&self, spellings: &[&str]) -> bool {
        let is_named = |name: &str| spellings.iter().any(|tool| covers(name, tool));
        let is_denied = self
            .0
            .iter()
            .flatten()
            .filter_map(|name| name.strip_prefix('!'))
            .any(is_named);
        !is_denied
            && self
                .0
                .iter()
                .all(|names| names.iter().any(|name| is_named(name)))
    }

    /// Whether any tool of this MCP server could be admitted, and so whether it is worth starting.
    pub(crate) fn reaches(&self, server: &str) -> bool {
        let prefix = format!("{PREFIX}{}", safe_name(server));
        let is_denied = |name: &String| {
            name.strip_prefix('!')
                .is_some_and(|name| name.trim_end_matches("__*") == prefix)
        };
        let leads_there = |name: &String| safe_name(name).starts_with(&prefix) || name == "mcp__*";
        self.0
            .iter()
            .all(|names| names.iter().any(leads_there) && !names.iter().any(is_denied))
    }
}

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<(ToolSpec, Box<dyn Tool>)>,
    finish: Option<ToolSpec>,
    servers: Vec<Arc<Server>>,
    instructions: String,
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
        session.runtime.warn();
        let mcp::Started {
            servers,
            tools: served,
            instructions,
            warnings,
        } = mcp::start(session, subsets).await;
        tools.extend(served.into_iter().chain(extra));
        let mut tools: Vec<_> = tools.into_iter().map(|tool| (tool.spec(), tool)).collect();
        // The servers' tools are chosen already, by their whole names.
        tools
            .retain(|(spec, _)| spec.name.starts_with(PREFIX) || subsets.admits_any(&[&spec.name]));
        Self {
            tools,
            finish,
            servers,
            instructions,
            warnings,
        }
    }

    /// What the MCP servers say of their own use, to be put at the end of the system prompt.
    pub fn instructions(&self) -> &str {
        &self.instructions
    }

    /// Puts each tool inside another, which stands in for it.
    pub fn wrap(&mut self, wrap: impl Fn(Box<dyn Tool>) -> Box<dyn Tool>) {
        self.tools = std::mem::take(&mut self.tools)
            .into_iter()
            .map(|(spec, tool)| (spec, wrap(tool)))
            .collect();
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools
            .iter()
            .map(|(spec, _)| spec)
            .chain(&self.finish)
            .cloned()
            .collect()
    }

    pub(crate) fn offers_finish(&self) -> bool {
        self.finish.is_some()
    }

    fn find(&self, name: &str) -> Option<&dyn Tool> {
        self.tools
            .iter()
            .find(|(spec, _)| spec.name == name)
            .map(|(_, tool)| &**tool)
    }

    pub(crate) fn is_concurrent(&self, name: &str) -> bool {
        self.find(name).is_some_and(Tool::is_concurrent)
    }

    pub(crate) fn comes_last(&self, name: &str) -> bool {
        self.find(name).is_some_and(Tool::comes_last)
    }

    /// A tool that is not in the box is refused, whatever the model has heard of it.
    pub(crate) async fn call(&self, call: &Call, max_bytes: usize) -> Result<String, String> {
        let Some(tool) = self.find(&call.name) else {
            let names = text::join(self.specs().into_iter().map(|spec| spec.name), ", ");
            return Err(format!(
                "Refused: {} is not available here. You may call: {names}.",
                call.name
            ));
        };
        if call.input.is_null() {
            return Err(
                "The arguments were not a JSON object, so nothing was run. Call it again."
                    .to_owned(),
            );
        }
        // Tools bound their own output and say where the rest is; this is the net under them.
        let bound = |answer: &str| text::ends(answer, max_bytes + 1000).into_owned();
        tool.call(&call.input, max_bytes)
            .await
            .map(|answer| bound(&answer))
            .map_err(|error| bound(&error.to_string()))
    }

    /// Stops the MCP servers that are not kept warm.
    pub async fn close(self) {
        futures_util::future::join_all(
            self.servers.iter().map(|server| server.close_unless_warm()),
        )
        .await;
    }
}
