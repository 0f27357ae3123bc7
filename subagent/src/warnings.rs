//! Limits and rules that a person wrote and that are not in force. None of them stops the work, so
//! each is named.

use sandbox::matches_of;
use serde_json::Value;
use system::{Project, files};
use task_core::Rules;
use task_core::settings::Settings;

use crate::mcp;

/// Claude Code's own limits, by their JSON pointers, and what takes their place here.
const CLAUDE_LIMITS: [(&str, &str); 3] = [
    (
        "/permissions/deny",
        "use a task's `tools`, or read_only under [sandbox]",
    ),
    ("/hooks", "use a task's `check`"),
    (
        "/disabledMcpjsonServers",
        "give the server \"disabled\": true in .mcp.json",
    ),
];

pub(crate) fn of_project(project: &Project) -> Vec<String> {
    let settings = Settings::load(project).unwrap_or_default();
    let mut warnings = settings.warnings.clone();
    for entry in &settings.sandbox.read_only {
        match matches_of(project, entry) {
            Ok(found) if found.is_empty() => {
                warnings.push(format!(
                    "`read_only`: {} matches nothing; mend it, or make it first",
                    entry.display()
                ));
            }
            Ok(_) => {}
            Err(error) => warnings.push(format!("`read_only`: {error}")),
        }
    }
    warnings.extend(
        Rules::read(project)
            .map(|rules| rules.warnings)
            .unwrap_or_default(),
    );
    warnings.extend(mcp::warnings(project));
    for name in [".claude/settings.json", ".claude/settings.local.json"] {
        let Some(settings) = files::read_json::<Value>(&project.path(name)) else {
            continue;
        };
        for (pointer, instead) in CLAUDE_LIMITS {
            if settings
                .pointer(pointer)
                .is_some_and(|limit| !["[]", "{}"].contains(&limit.to_string().as_str()))
            {
                warnings.push(format!(
                    "{name}: `{}` binds only Claude Code; {instead}",
                    pointer[1..].replace('/', ".")
                ));
            }
        }
    }
    warnings
}
