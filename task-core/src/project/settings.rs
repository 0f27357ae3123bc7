//! `dawnboard.toml`. An unknown key is refused, since a misspelt budget would otherwise be no budget.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use system::{Fields, Project, Result, Span, files, invalid, text};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Put before every task command, such as `["srun", "--quiet"]`.
    pub launcher: Vec<String>,
    pub notify: Option<String>,
    strict_shell: Option<bool>,
    pub model: Model,
    pub prices: BTreeMap<String, Price>,
    pub budget: Budget,
    pub slots: BTreeMap<String, NonZeroU32>,
    pub sandbox: Sandbox,
    pub workspace: Workspace,
    pub mcp: Mcp,
    /// Files that are kept current, each with the arguments of the `orchestrator` command that
    /// writes it.
    pub saved: BTreeMap<String, Vec<String>>,
    /// What `build` keeps on the board: each a task, a grid or a file of tasks.
    pub tasks: Vec<Fields>,
    /// The answer to each decision, by its id.
    pub answers: BTreeMap<String, serde_json::Value>,
    /// What the file says that is probably not what was meant.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub provider: Option<String>,
    #[serde(alias = "name", alias = "id")]
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub max_tokens: Option<NonZeroU32>,
    pub context_tokens: Option<NonZeroU32>,
    pub effort: Option<String>,
    pub retries: u32,
    pub retry_delay: Span,
    pub stall_timeout: Span,
    pub max_tokens_field: Option<String>,
    pub anthropic_version: Option<String>,
    /// Whether Anthropic's API gets the key as `Authorization: Bearer`, and not as `x-api-key`.
    pub anthropic_bearer: Option<bool>,
    /// Merged into every request, for options such as Qwen's `enable_thinking`.
    pub extra: Fields,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            provider: None,
            model: None,
            base_url: None,
            max_tokens: None,
            context_tokens: None,
            effort: None,
            retries: 8,
            retry_delay: Span(Duration::from_millis(500)),
            stall_timeout: Span::seconds(300),
            max_tokens_field: None,
            anthropic_version: None,
            anthropic_bearer: None,
            extra: Fields::new(),
        }
    }
}

/// For a million tokens, in the currency of the user's choice.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub window: Span,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            tokens: None,
            cost: None,
            window: Span::seconds(24 * 3600),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    #[default]
    Auto,
    Required,
    Off,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub mode: SandboxMode,
    pub network: bool,
    pub writable: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// What a model may not read.
    pub hidden: Vec<PathBuf>,
    /// The paths and variables that a model may use, although they are secret or hidden.
    pub reveal: Vec<String>,
    /// Confine a person's own commands too.
    pub confine_run: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            mode: SandboxMode::Auto,
            network: true,
            writable: vec![],
            read_only: vec![],
            hidden: vec![],
            reveal: vec![],
            confine_run: false,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    pub keep_warm: Vec<String>,
    pub start_timeout: Span,
    /// Without it, a call may take the task's remaining time.
    pub call_timeout: Option<Span>,
}

impl Default for Mcp {
    fn default() -> Self {
        Self {
            keep_warm: vec![],
            start_timeout: Span::seconds(60),
            call_timeout: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    /// Whether each attempt works in a private view, unless its task says otherwise.
    pub private: bool,
    /// Whether a view is a copy even where it could be an overlay.
    pub copy: bool,
    /// Whether each task's changes become a git commit as they land.
    pub commit: bool,
    /// Whether a person's commands are traced where they have no view.
    pub trace: bool,
    /// Whether agents' changes wait for a person, unless their task says otherwise.
    pub review: bool,
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            private: true,
            copy: false,
            commit: false,
            trace: true,
            review: false,
        }
    }
}

impl Settings {
    pub fn load(project: &Project) -> Result<Self> {
        let source = files::read_text(&project.path(Project::SETTINGS))?.unwrap_or_default();
        Self::parse(&source)
    }

    pub fn parse(source: &str) -> Result<Self> {
        let mut settings: Self = toml::from_str(source).map_err(|error| {
            let line = source[..error.span().map_or(0, |span| span.start)]
                .matches('\n')
                .count()
                + 1;
            let message = if error.message().contains("api_key") {
                "keys are never stored; remove it and export DAWNBOARD_API_KEY".to_owned()
            } else {
                text::line(error.message())
            };
            invalid!("{}, line {line}: {message}", Project::SETTINGS)
        })?;
        let prices = settings
            .prices
            .values()
            .flat_map(|p| [Some(p.input), Some(p.output), p.cache_read, p.cache_write]);
        if prices
            .chain([settings.budget.cost])
            .flatten()
            .any(|amount| !amount.is_finite() || amount < 0.0)
        {
            return Err(invalid!(
                "{}: prices and the budget's cost must be zero or more",
                Project::SETTINGS
            ));
        }
        settings.warnings.extend(bare_window(source));
        Ok(settings)
    }

    /// Whether a task's commands fail when any line or any part of a pipe does. `own` is what the
    /// task says.
    pub fn is_strict(&self, own: Option<bool>) -> bool {
        own.or(self.strict_shell).unwrap_or(true)
    }

    /// Whether a task's changes wait for a person. `own` is what the task says.
    pub fn needs_review(&self, own: Option<bool>, is_models_work: bool) -> bool {
        own.unwrap_or(self.workspace.review && is_models_work)
    }

    /// A slot with no size has one seat, which is the safe guess for a licence.
    pub fn slot_size(&self, name: &str) -> u32 {
        self.slots
            .iter()
            .find(|(key, _)| key.to_lowercase() == name.to_lowercase())
            .map_or(1, |(_, size)| size.get())
    }
}

/// A bare number is seconds everywhere, but whoever writes `window = 24` means hours, and has
/// hardly any budget.
fn bare_window(source: &str) -> Option<String> {
    let all: serde_json::Value =
        toml::from_str(Some(source).filter(|it| it.contains("window"))?).ok()?;
    let number: f64 = text::of_value(&all["budget"]["window"])
        .trim()
        .parse()
        .ok()?;
    Some(format!(
        "{}: the budget's `window` has no unit, so it is {number} seconds; write \"{number}h\" or \
         \"{number}s\"",
        Project::SETTINGS
    ))
}
