//! Named subagents in `.claude/agents/*.md`, in Claude Code's format.

use std::path::Path;

use task_core::{Document, Project, Result, files, invalid, text};

use crate::mcp;

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub tools: Option<Vec<String>>,
    model: Option<String>,
}

impl Definition {
    /// The usable definitions, and a line naming each file that is not.
    pub fn all(project: &Project) -> (Vec<Self>, Vec<String>) {
        let (mut usable, mut problems) = (Vec::<Self>::new(), Vec::new());
        let paths = files::walk(&project.path(".claude/agents")).unwrap_or_default();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
            let unique = |new: Self| match usable.iter().any(|known| known.name == new.name) {
                true => Err(invalid!("another file has the name {}", new.name)),
                false => Ok(new),
            };
            match Self::read(path).and_then(unique) {
                Ok(definition) => usable.push(definition),
                Err(error) => problems.push(format!("{} cannot be used: {error}", project.relative(path))),
            }
        }
        (usable, problems)
    }

    fn read(path: &Path) -> Result<Self> {
        let document = Document::parse(&files::read_text(path)?.unwrap_or_default())?;
        let field = |key: &str| document.text(key).ok_or_else(|| invalid!("its front matter has no `{key}`"));
        let tools = document.list("tools")?.filter(|names| names != &["*"]).map(|names| Self::map_tools(&names));
        if tools.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid!("none of its tools exists here; use Bash, Read, Write, Edit or an MCP tool"));
        }
        let (name, description) = (field("name")?, text::line(&field("description")?));
        Ok(Self { name, description, tools, model: document.text("model"), prompt: document.body })
    }

    /// Claude Code's names as ours. One with no counterpart is dropped, and so is a narrowed one such as
    /// `Bash(git:*)`: no file gets more than it asked for.
    fn map_tools(names: &[String]) -> Vec<String> {
        let map = |name: &String| match name.as_str() {
            "Bash" | "bash" => Some("bash".to_owned()),
            "Read" | "Grep" | "Glob" | "LS" | "read_file" => Some("read_file".to_owned()),
            "Write" | "write_file" => Some("write_file".to_owned()),
            "Edit" | "MultiEdit" | "edit_file" => Some("edit_file".to_owned()),
            other => other.starts_with(mcp::PREFIX).then(|| other.to_owned()),
        };
        names.iter().filter_map(map).collect()
    }

    /// The model to use in place of the main one. Claude's short names mean nothing to other providers.
    pub fn model(&self, provider: &str) -> Option<String> {
        let claude = match self.model.as_deref()? {
            "inherit" => return None,
            "opus" => "claude-opus-5-6",
            "sonnet" => "claude-sonnet-5-6",
            "haiku" => "claude-haiku-5-5",
            "fable" => "claude-fable-5-2",
            id => return Some(id.to_owned()),
        };
        (provider == "anthropic").then(|| claude.to_owned())
    }
}
