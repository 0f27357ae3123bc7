//! Named subagents in `.claude/agents/*.md`, in Claude Code's format.

use std::num::NonZeroU32;
use std::path::Path;

use system::{Project, Result, files, invalid, text};
use task_core::{Document, ToolLimit};

/// The front matter's keys, beside those for tools.
const KEYS: [&str; 5] = ["name", "description", "model", "maxturns", "color"];

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub tools: Option<Vec<String>>,
    pub max_turns: Option<u32>,
    model: Option<String>,
}

impl Definition {
    /// The usable definitions, and a line for each file that is not, or that is not obeyed in full.
    pub fn all(project: &Project) -> (Vec<Self>, Vec<String>) {
        let mut usable = Vec::<Self>::new();
        let mut problems = Vec::new();
        let paths = files::walk(&project.path(".claude/agents")).unwrap_or_default();
        for path in paths
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        {
            let file = project.relative(path);
            match Self::read(path) {
                Ok((new, _)) if usable.iter().any(|known| known.name == new.name) => {
                    problems.push(format!(
                        "{file} cannot be used: another file has the name {}",
                        new.name
                    ));
                }
                Ok((definition, warnings)) => {
                    usable.push(definition);
                    problems.extend(warnings.iter().map(|warning| format!("{file}: {warning}")));
                }
                Err(error) => problems.push(format!("{file} cannot be used: {error}")),
            }
        }
        (usable, problems)
    }

    fn read(path: &Path) -> Result<(Self, Vec<String>)> {
        let document = Document::parse(&files::read_text(path)?.unwrap_or_default())?;
        let field = |key: &str| {
            document
                .text(key)
                .ok_or_else(|| invalid!("its front matter has no `{key}`"))
        };
        let ToolLimit {
            tools,
            unknown,
            mut warnings,
            ..
        } = ToolLimit::read(&document, &KEYS)?;
        if tools.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid!(
                "none of its tools exists here; use Bash, Read, Write, Edit or an MCP tool"
            ));
        }
        warnings.extend(
            unknown
                .iter()
                .map(|name| format!("there is no tool {name} here, so it is left out")),
        );
        let max_turns = document
            .text("maxturns")
            .map(|turns| turns.parse::<NonZeroU32>().map(u32::from))
            .transpose();
        let max_turns =
            max_turns.map_err(|_| invalid!("`maxTurns` must be a whole number above zero"))?;
        let name = field("name")?;
        let description = text::line(&field("description")?);
        Ok((
            Self {
                name,
                description,
                tools,
                max_turns,
                model: document.text("model"),
                prompt: document.body,
            },
            warnings,
        ))
    }

    /// The model to use in place of the main one. Claude's short names mean nothing to other
    /// providers.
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
