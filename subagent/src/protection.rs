//! What keeps the project safe on this machine, and where that falls short, for a person to hear before the night.

use std::os::unix::fs::MetadataExt;

use task_core::settings::SandboxMode;
use task_core::{Project, ProjectSettings, Repository, Result, Task, TaskOptions, files};

use crate::mcp::{self, PREFIX, safe_name};
pub use crate::sandbox::write_in_place_of_stub;
use crate::sandbox::{Backend, Found};
use crate::tools::Subsets;
pub use crate::workspace::abandoned_views;
use crate::workspace::{View, Wants};

/// What confines agents' commands here, if anything can.
pub fn sandbox_name() -> Option<&'static str> {
    Found::here().backend.map(Backend::name)
}

/// How that falls short of the full sandbox, with the cure.
pub fn sandbox_weakness(settings: &ProjectSettings) -> Option<String> {
    if settings.base.sandbox.mode == SandboxMode::Off {
        let words = "no sandbox is in force, so agents' commands can write wherever you can";
        return Some(format!("{words}. The cure: take `mode = \"off\"` out of {}", Project::SETTINGS));
    }
    Found::here().weakness()
}

/// The kind of view that an attempt gets here, and each way in which that falls short.
pub fn describe_views(project: &Project, settings: &ProjectSettings) -> Result<(String, Vec<String>)> {
    files::make_folder(&project.runs())?;
    project.keep_out_of_git(&project.runs());
    let (kind, mut limits) = View::describe(project, &Wants { is_copy: settings.workspace.copy, ..Wants::default() })?;
    if settings.workspace.commit && Repository::of(project).is_none() {
        limits.push("`commit` is set, but the project is in no git repository".to_owned());
    }
    Ok((kind, limits))
}

/// Whether the task asks for a private view, or the settings do for it.
pub fn wants_view(settings: &ProjectSettings, task: &Task) -> bool {
    task.options().is_ok_and(|options| is_private(settings, &options))
}

pub(crate) fn is_private(settings: &ProjectSettings, options: &TaskOptions) -> bool {
    options.private_view.unwrap_or(settings.workspace.private || !options.may_change.is_empty())
}

/// Why no task can have a view, if none can.
pub fn view_obstacle(project: &Project, settings: &ProjectSettings) -> Option<String> {
    let disk = |path: &std::path::Path| path.metadata().ok().map(|about| about.dev());
    if !settings.base.launcher.is_empty() {
        Some("a `launcher` may run commands on another machine".to_owned())
    } else if project.is_seen_in_view() {
        Some("this command is itself running in one".to_owned())
    } else if disk(&project.runs()).is_some_and(|own| Some(own) != disk(project.root())) {
        Some(".runs is on another disk than the project".to_owned())
    } else {
        None
    }
}

/// Each MCP server, and whether it works on this machine's files without starting with the task.
fn servers(project: &Project, settings: &ProjectSettings) -> impl Iterator<Item = (String, mcp::Entry, bool)> {
    let entries = mcp::read_entries(project).unwrap_or_default().into_iter();
    entries.filter_map(|(name, entry)| {
        let entry = entry.ok()?;
        let is_local = |url: &String| ["://localhost", "://127.", "://[::1]"].iter().any(|host| url.contains(host));
        let is_outside = entry.url.as_ref().map_or(settings.base.mcp.keep_warm.contains(&name), is_local);
        Some((name, entry, is_outside))
    })
}

/// Whether an agent with these tools could call a server that would not see its files in a view.
pub(crate) fn reaches_outside(project: &Project, settings: &ProjectSettings, tools: &Subsets) -> bool {
    let is_reached = |name: &str| tools.reaches(&format!("{PREFIX}{}", safe_name(name)));
    servers(project, settings).any(|(name, _, is_outside)| is_outside && is_reached(&name))
}

/// What views mean for each MCP server, and whether that costs agents theirs.
pub fn servers_and_views(project: &Project, settings: &ProjectSettings) -> Vec<(String, bool)> {
    let describe = |(name, entry, is_outside): (String, mcp::Entry, bool)| {
        let words = match entry.url {
            _ if is_outside => {
                "cannot go through a private view, so an agent that may call it writes straight into the project; \
                 give a task that does not need it `private_view: true`"
            }
            Some(_) => "is on another machine, so a private view does not hold back what it does",
            None => {
                "starts inside each private view; what it hands to a program that is already running is not held back"
            }
        };
        (format!("the MCP server {name} {words}"), is_outside)
    };
    servers(project, settings).map(describe).collect()
}
