//! What keeps the project safe on this machine, and where that falls short, for a person to hear
//! before the night.

use landing::git::Repository;
use sandbox::{Backend, Found, View, Wants};
pub use sandbox::{abandoned_views, write_in_place_of_stub};
use system::{Project, Result, files};
use task_core::Spec;
use task_core::settings::{SandboxMode, Settings};

use crate::mcp;
use crate::tools::Subsets;

/// What confines agents' commands here, if anything can.
pub fn sandbox_name() -> Option<&'static str> {
    Found::here().backend.map(Backend::name)
}

/// How that falls short of the full sandbox, with the cure.
pub fn sandbox_weakness(settings: &Settings) -> Option<String> {
    if settings.sandbox.mode == SandboxMode::Off {
        let words = "no sandbox is in force, so agents' commands can write wherever you can";
        return Some(format!(
            "{words}. The cure: take `mode = \"off\"` out of {}",
            Project::SETTINGS
        ));
    }
    Found::here().weakness()
}

/// The kind of view that an attempt gets here, and each way in which that falls short.
pub fn describe_views(project: &Project, settings: &Settings) -> Result<(String, Vec<String>)> {
    files::make_folder(&project.runs())?;
    project.keep_out_of_git(&project.runs());
    let (kind, mut limits) = View::describe(
        project,
        &Wants {
            is_copy: settings.workspace.copy,
            ..Wants::default()
        },
    )?;
    if settings.workspace.commit && Repository::of(project).is_none() {
        limits.push("`commit` is set, but the project is in no git repository".to_owned());
    }
    Ok((kind, limits))
}

/// Whether the task asks for a private view, or the settings do for it.
pub fn wants_view(settings: &Settings, spec: &Spec) -> bool {
    spec.private_view
        .unwrap_or(settings.workspace.private || !spec.may_change.is_empty())
}

/// Each MCP server, and whether it works on this machine's files without starting with the task.
fn servers(
    project: &Project,
    settings: &Settings,
) -> impl Iterator<Item = (String, mcp::Entry, bool)> {
    mcp::read_entries(project)
        .unwrap_or_default()
        .into_iter()
        .filter_map(|(name, entry)| {
            let entry = entry.ok()?;
            let is_local = |url: &String| {
                ["://localhost", "://127.", "://[::1]"]
                    .iter()
                    .any(|host| url.contains(host))
            };
            let is_outside = entry
                .url
                .as_ref()
                .map_or(settings.mcp.keep_warm.contains(&name), is_local);
            Some((name, entry, is_outside))
        })
}

/// Whether an agent with these tools could call a server that would not see its files in a view.
pub(crate) fn reaches_outside(project: &Project, settings: &Settings, tools: &Subsets) -> bool {
    servers(project, settings).any(|(name, _, is_outside)| is_outside && tools.reaches(&name))
}

/// What views mean for each MCP server, and whether that costs agents theirs.
pub fn servers_and_views(project: &Project, settings: &Settings) -> Vec<(String, bool)> {
    let describe = |(name, entry, is_outside): (String, mcp::Entry, bool)| {
        let words = match entry.url {
            _ if is_outside => {
                "cannot go through a private view, so an agent that may call it writes straight \
                 into the project; give a task that does not need it `private_view: true`"
            }
            Some(_) => "is on another machine, so a private view does not hold back what it does",
            None => {
                "starts inside each private view; what it hands to a program that is already \
                 running is not held back"
            }
        };
        (format!("the MCP server {name} {words}"), is_outside)
    };
    servers(project, settings).map(describe).collect()
}
