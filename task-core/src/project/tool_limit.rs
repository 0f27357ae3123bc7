//! Which tools an identity or a subagent's definition allows, in our names or in Claude Code's.

use system::Result;

use crate::project::front_matter::Document;

const MCP: &str = "mcp__";
/// Claude Code's tools that have no counterpart here, so that allowing or denying them changes
/// nothing.
const ABSENT: [&str; 13] = [
    "webfetch",
    "websearch",
    "task",
    "agent",
    "todowrite",
    "todoread",
    "notebookedit",
    "notebookread",
    "bashoutput",
    "killshell",
    "skill",
    "askuserquestion",
    "exitplanmode",
];
const SEARCHES: [&str; 3] = ["grep", "glob", "ls"];
const ALLOWING: [&str; 2] = ["tools", "allowedtools"];
const DENYING: [&str; 4] = [
    "disallowedtools",
    "deniedtools",
    "disabledtools",
    "excludetools",
];

#[derive(Debug, Default, PartialEq)]
pub struct ToolLimit {
    /// `None` allows all. `mcp__*` is every server's tools, and a name after `!` is taken out again.
    pub tools: Option<Vec<String>>,
    /// Names among the allowed that are no tool here.
    pub unknown: Vec<String>,
    /// Whatever else in the front matter is not obeyed as it is written.
    pub warnings: Vec<String>,
}

impl ToolLimit {
    pub const BUILT_IN: [&str; 8] = [
        "bash",
        "read_file",
        "write_file",
        "edit_file",
        "finish",
        "send_message",
        "add_tasks",
        "list_tasks",
    ];

    /// `others` are the remaining keys that the caller reads, or that need no reading.
    pub fn read(document: &Document, others: &[&str]) -> Result<Self> {
        let mut limit = Self::default();
        let mut denied = Vec::new();
        for (key, value) in document
            .front
            .iter()
            .filter(|(key, _)| !others.contains(&key.as_str()))
        {
            let letters = key.replace(['_', '-', ' '], "");
            let is_near = |known: &&&str| {
                strsim::osa_distance(&letters, known) <= 1 + usize::from(known.len() >= 9)
            };
            let meant = ALLOWING
                .iter()
                .chain(&DENYING)
                .chain(others)
                .filter(is_near)
                .min_by_key(|known| strsim::osa_distance(&letters, known))
                .copied();
            let is_exact = meant == Some(&letters);
            // `tool: stata` is somebody's own key, and no slip.
            let lists_tools = || {
                names(document, key)
                    .is_ok_and(|names| names.iter().any(|name| ours(name).is_some()))
            };
            match meant.filter(|meant| !others.contains(meant) && (is_exact || lists_tools())) {
                Some(_) if value.is_null() => {}
                Some(meant) => {
                    limit
                        .warnings
                        .extend((!is_exact).then(|| format!("`{key}` is read as `{meant}`")));
                    if ALLOWING.contains(&meant) {
                        limit.allow(&names(document, key)?);
                    } else {
                        denied.extend(names(document, key)?);
                    }
                }
                // Claude Code's other modes only say when to ask, and an agent here has nobody to
                // ask.
                None if letters == "permissionmode" => {
                    let changing = ["bash", "write_file", "edit_file"].map(str::to_owned);
                    denied.extend(changing.into_iter().filter(|_| *value == "plan"));
                }
                None => {
                    let hint = meant
                        .map(|meant| format!("; did you mean `{meant}`?"))
                        .unwrap_or_default();
                    limit
                        .warnings
                        .push(format!("`{key}` has no effect here{hint}"));
                }
            }
        }
        for name in denied {
            limit.deny(&name);
        }
        Ok(limit)
    }

    /// A narrowed tool such as `Bash(git:*)` is unknown: no file gets more than it asked for.
    fn allow(&mut self, names: &[String]) {
        if names == ["*"] {
            return;
        }
        let tools = self.tools.get_or_insert_default();
        for name in names
            .iter()
            .filter(|name| !ABSENT.contains(&name.to_lowercase().as_str()))
        {
            match ours(name).or(SEARCHES
                .contains(&name.to_lowercase().as_str())
                .then_some("read_file"))
            {
                Some(tool) if tools.iter().any(|known| known == tool) => {}
                Some(tool) => tools.push(tool.to_owned()),
                None => self.unknown.push(name.clone()),
            }
        }
    }

    fn deny(&mut self, name: &str) {
        let whole = name.split('(').next().unwrap_or(name).trim();
        let Some(tool) = ours(whole) else {
            if !ABSENT
                .iter()
                .chain(&SEARCHES)
                .any(|known| whole.eq_ignore_ascii_case(known))
            {
                self.warnings
                    .push(format!("there is no tool {name} to disallow"));
            }
            return;
        };
        if whole != name {
            self.warnings.push(format!(
                "a tool cannot be narrowed here, so {name} disallows all of {tool}"
            ));
        }
        let all = || {
            Self::BUILT_IN
                .into_iter()
                .chain(["mcp__*"])
                .map(str::to_owned)
                .collect()
        };
        let tools = self.tools.get_or_insert_with(all);
        tools.retain(|allowed| allowed != tool);
        tools.extend(tool.starts_with(MCP).then(|| format!("!{tool}")));
    }
}

fn names(document: &Document, key: &str) -> Result<Vec<String>> {
    let items = document.list(key)?.unwrap_or_default();
    let words = items
        .iter()
        .flat_map(|item| item.split(move |c: char| c == ' ' && !item.contains(['(', ')'])));
    Ok(words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect())
}

fn ours(name: &str) -> Option<&str> {
    match name.to_lowercase().as_str() {
        "read" => Some("read_file"),
        "write" => Some("write_file"),
        "edit" | "multiedit" => Some("edit_file"),
        _ if name.starts_with(MCP) => Some(name),
        other => ToolLimit::BUILT_IN.into_iter().find(|tool| *tool == other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(front: &str) -> (String, String) {
        let limit = ToolLimit::read(
            &Document::parse(&format!("---\n{front}\n---")).unwrap(),
            &["model"],
        )
        .unwrap();
        (
            limit
                .tools
                .map_or("all".to_owned(), |tools| tools.join(" ")),
            limit.warnings.join("; "),
        )
    }

    #[test]
    fn a_limit_is_obeyed_however_it_is_spelt() {
        let harmless = "read_file finish send_message add_tasks list_tasks mcp__*";
        for (front, tools) in [
            ("model: m\ntools: '*'", "all"),
            ("tools:", "all"),
            ("tools: Read, Grep, WebFetch", "read_file"),
            ("allowed-tools: Read Bash", "read_file bash"),
            ("disallowedTools: Write, Edit, Bash, Grep", harmless),
            ("permissionMode: plan", harmless),
            (
                "disallowed_tools: [bash, mcp__db__drop]\ntools: [Bash, mcp__db]",
                "mcp__db !mcp__db__drop",
            ),
        ] {
            assert_eq!(read(front), (tools.to_owned(), String::new()), "{front}");
        }
    }

    #[test]
    fn what_is_not_obeyed_as_written_is_named() {
        for (front, tools, warning) in [
            (
                "tool: [read_file]",
                "read_file",
                "`tool` is read as `tools`",
            ),
            (
                "tools: Bash, Read\ndisalowedTools: Bash",
                "read_file",
                "`disalowedtools` is read as `disallowedtools`",
            ),
            (
                "tool: stata",
                "all",
                "`tool` has no effect here; did you mean `tools`?",
            ),
            (
                "modle: m",
                "all",
                "`modle` has no effect here; did you mean `model`?",
            ),
            ("hooks: {a: b}", "all", "`hooks` has no effect here"),
            (
                "disallowedTools: Bsh",
                "all",
                "there is no tool Bsh to disallow",
            ),
            (
                "tools: Bash\ndisallowedTools: Bash(rm *)",
                "",
                "a tool cannot be narrowed here, so Bash(rm *) disallows all of bash",
            ),
        ] {
            assert_eq!(
                read(front),
                (tools.to_owned(), warning.to_owned()),
                "{front}"
            );
        }
    }
}
