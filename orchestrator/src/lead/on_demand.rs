//! Keeping the conversation's first request short. Rarer parameters and commands are described only
//! when the model calls `help`.

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use model::ToolSpec;
use serde_json::{Value, json};
use subagent::Tool;
use system::{Fields, Result, invalid, text};

const MORE: &str = "more";
/// The parameters, and the fields of a task, that each tool shows from the start.
const EVERYDAY: [(&str, &str); 4] = [
    (
        "add_tasks",
        "tasks each file id title description owner_pool blocked_by run check may_change needs_review estimates_from report table",
    ),
    (
        "spawn_subagent",
        "description run title table estimates_from check",
    ),
    ("make_table", "table output"),
    ("make_plot", "table output kind"),
];

const SETTINGS: &str = "\
Lines for propose_settings:
budget.cost = 5  # in US dollars, or budget.tokens, within budget.window = \"24h\"; the team pauses there
prices.\"MODEL\" = { input = 3, output = 15 }  # for a million tokens; only for a model that has no built-in price
workspace.review = true  # agents' changes wait until the user accepts them
workspace.commit = true  # a git commit for each task
sandbox.read_only = [\"tests\", \"data/raw\"]  # what no agent may change. A list replaces the old one, so read that first
sandbox.hidden = [\"private\"]
sandbox.network = false
slots.stata = 2  # seats for tasks with `uses`
notify = \"COMMAND\"  # run when the user is needed
tasks = [{ run = \"Rscript {{script}}\", each = { script = \"glob:code/*.R\" } }]  # saved tasks, which `build` runs; any field of a task, or from_file
saved.\"paper/t1.tex\" = [\"table\", \"main#base,iv\"]  # a table or plot that is kept current: the arguments of that command";

const COMMANDS: &str = "\
These only read. Run them with bash; each has --help and --json.
PROGRAM estimates ID_OR_FILE  # every model that a task printed or wrote, with its name; make_table takes ID#NAME,NAME
PROGRAM changes [--since SNAPSHOT]  # each estimate that moved in the last build, and which edit caused it
PROGRAM audit DRAFT [LOG...]  # traces each number of a .tex, .docx or .md to the output that gave it
PROGRAM build --dry-run  # what is missing or stale, and why
PROGRAM task diff [ID...]  # changes that wait for review. Only the user can accept them, with `orchestrator task accept`
PROGRAM status, report, verify";

/// A tool, with only its everyday parameters on show.
struct Brief {
    tool: Box<dyn Tool>,
    spec: ToolSpec,
}

impl Tool for Brief {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn is_concurrent(&self) -> bool {
        self.tool.is_concurrent()
    }

    fn comes_last(&self) -> bool {
        self.tool.comes_last()
    }

    fn call<'a>(&'a self, input: &'a Value, max_bytes: usize) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let mut input = input.clone();
            unpack(&mut input)?;
            input
                .get_mut("tasks")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .try_for_each(unpack)?;
            self.tool.call(&input, max_bytes).await
        })
    }
}

/// Some servers let a model write only the parameters that are shown, so the rest may come as text.
fn unpack(input: &mut Value) -> Result<()> {
    let Some(fields) = input.as_object_mut() else {
        return Ok(());
    };
    if let Some(more) = fields
        .shift_remove(MORE)
        .filter(|more| !system::key::is_empty(more))
    {
        let more = serde_json::from_str::<Fields>(&text::of_value(&more));
        fields.extend(more.map_err(|error| invalid!("`{MORE}` must be a JSON object: {error}"))?);
    }
    Ok(())
}

/// Takes the rarer properties out of a schema, and returns a line for each.
fn shorten(schema: &mut Value, everyday: &str, has_agents: bool) -> Vec<String> {
    let Some(properties) = schema["properties"].as_object_mut() else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    properties.retain(|name, property| {
        let stays = everyday.split(' ').any(|it| it == name) || (name == "agent" && has_agents);
        let choices = property
            .get("enum")
            .map(|choices| format!(" {choices}"))
            .unwrap_or_default();
        lines.extend((!stays).then(|| {
            format!(
                "{name} ({}{choices}): {}",
                text::of_value(&property["type"]),
                text::of_value(&property["description"])
            )
        }));
        stays
    });
    if !lines.is_empty() {
        properties.insert(
            MORE.to_owned(),
            json!({"type": "string", "description": "a JSON object of rarer ones; see help"}),
        );
    }
    if let Some(task) = schema.pointer_mut("/properties/tasks/items") {
        lines.extend(shorten(task, everyday, false));
    }
    lines
}

struct Help(IndexMap<String, String>);

impl Tool for Help {
    fn spec(&self) -> ToolSpec {
        let topic = json!({"topic": {"type": "string", "description": "which", "enum": Vec::from_iter(self.0.keys())}});
        ToolSpec::new(
            "help",
            "Describe a tool's rarer parameters, the settings, or the commands audit, changes and estimates.",
            topic,
            &["topic"],
        )
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, input: &'a Value, _: usize) -> BoxFuture<'a, Result<String>> {
        let words = self
            .0
            .get(input["topic"].as_str().unwrap_or_default())
            .cloned();
        Box::pin(async move {
            words.ok_or_else(|| invalid!("the topics are {}", text::join(self.0.keys(), ", ")))
        })
    }
}

pub(super) fn with_help(tools: Vec<Box<dyn Tool>>, has_agents: bool) -> Vec<Box<dyn Tool>> {
    let mut topics = IndexMap::new();
    let brief = |tool: Box<dyn Tool>| -> Box<dyn Tool> {
        let mut spec = tool.spec();
        let Some((name, everyday)) = EVERYDAY.iter().find(|(name, _)| *name == spec.name) else {
            return tool;
        };
        topics.insert(
            (*name).to_owned(),
            shorten(&mut spec.schema, everyday, has_agents).join("\n"),
        );
        Box::new(Brief { tool, spec })
    };
    let mut tools = Vec::from_iter(tools.into_iter().map(brief));
    let program = std::env::current_exe().map_or("orchestrator".to_owned(), |path| {
        text::shell_word(&path.to_string_lossy())
    });
    topics.insert("settings".to_owned(), SETTINGS.to_owned());
    topics.insert("commands".to_owned(), COMMANDS.replace("PROGRAM", &program));
    tools.push(Box::new(Help(topics)));
    tools
}
