//! The main conversation. It alone can spawn subagents and teammates.

mod options;
mod pool;
mod prompt;
mod team_tools;

use std::sync::Arc;

use board_core::{Address, Board, Mailbox};
pub use options::Options;
pub use pool::pool_width;
pub use prompt::prompt;
use subagent::{Agent, Conversation, Inbox, Model, Observer, Runtime, Session, Stop, Tool, Toolbox};
use task_core::{Lock, Result, Usage, files, invalid, note, text};
use teammate::tools::TeamTools;

use crate::app::App;

const SYSTEM: &str = "\
You lead Dawnboard, which does batches of tasks for the user in the current folder. Answer in the user's language.
Do small things yourself. Otherwise:
- For work that the user waits for, call spawn_subagent once for each independent piece, all in one turn.
- For work that should go on without you, such as overnight: spawn_agent for each kind of work (a narrow identity that \
says what is and is not its job), then add_tasks. Teammates claim tasks by themselves, so the user can quit. Use \
wait_for_tasks only if the user wants the results now. Never poll.
A good task:
- stands alone, since its reader sees nothing of this conversation: name the files, the method and the sample;
- lists in `report` the fields that you need back, such as beta, se, p and obs, and names a `table` to collect them;
- uses `run` where one command does it, which needs no model; look at the project first to find that command;
- is mechanical. A research judgment, or any choice that the user keeps, is its own task with owner_pool \"user\", and \
whatever depends on it is blocked_by it. Never decide it yourself.
Quote numbers only from results, and say what failed. Do not write result tables, .tasks or .team yourself.";

/// The tools that only the main conversation has. An MCP client gets the same.
pub fn tools(runtime: &Arc<Runtime>, options: Options) -> Result<Vec<Box<dyn Tool>>> {
    let board = Board::open(&runtime.project)?;
    let mut tools: Vec<Box<dyn Tool>> =
        vec![Box::new(pool::SpawnSubagent::new(runtime, options)), Box::new(team_tools::SpawnAgent(runtime.clone()))];
    tools.extend(TeamTools::of_orchestrator(runtime, &board).tools());
    tools.push(Box::new(team_tools::WaitForTasks(board)));
    Ok(tools)
}

pub struct LeadInbox(pub Mailbox);

impl Inbox for LeadInbox {
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mail = self.0.read_from(self.0.acknowledged(), 20)?;
        let Some((_, end)) = mail.last() else { return Ok(()) };
        let lines = mail.iter().map(|(mail, _)| format!("From {}: {}", mail.from, mail.text));
        save(&format!("Mail has come:\n{}", text::join(lines, "\n")))?;
        self.0.acknowledge(*end)
    }
}

pub struct Lead {
    runtime: Arc<Runtime>,
    model: Model,
    tools: Toolbox,
    conversation: Conversation,
    inbox: LeadInbox,
    /// Spent by this conversation since the program started, without its subagents.
    usage: Usage,
    _only_writer: Lock,
}

impl Lead {
    pub async fn open(app: &App, options: Options) -> Result<Self> {
        let runtime = app.runtime()?;
        let model = runtime.model(None)?;
        runtime.require_sandbox()?;
        let all = app.project.runs().join("main");
        let name = match options.resume {
            true => files::list(&all)?
                .filter_map(|name| Some((Conversation::last_used(&all.join(&name))?, name)))
                .max()
                .map(|(_, name)| name),
            false => Some(files::unique_name()),
        };
        let folder = all.join(name.ok_or_else(|| invalid!("there is no conversation to resume; leave out --resume"))?);
        let in_use = || invalid!("that conversation is open elsewhere; close it there, or leave out --resume");
        let only_writer = Lock::try_take(&folder.join("lock"))?.ok_or_else(in_use)?;

        let session = Arc::new(Session::new(&runtime, folder.clone(), "main")?);
        session.resume()?;
        let rules = Some(app.project.rules()?).filter(|rules| !rules.is_empty());
        let system =
            SYSTEM.to_owned() + &rules.map(|rules| format!("\n\n# The project's rules\n{rules}")).unwrap_or_default();
        let tools = Toolbox::open(&session, tools(&runtime, options)?).await;
        tools.warnings.iter().for_each(|warning| note!("warning: {warning}"));
        let conversation = Conversation::open(&folder, &model, system, tools.specs())?;
        let inbox = LeadInbox(app.team().mailbox(&Address::Orchestrator));
        Ok(Self { runtime, model, tools, conversation, inbox, usage: Usage::default(), _only_writer: only_writer })
    }

    /// The final answer to one request, or why there is none. If this is dropped, the caller must sweep.
    pub async fn ask(&mut self, request: &str, observer: Observer<'_>) -> Result<String, String> {
        self.conversation.say(request).map_err(|error| error.to_string())?;
        let mut agent = Agent::new(&self.model, &self.tools, "orchestrator", None, observer);
        agent.inbox = Some(&self.inbox);
        agent.unannounced = &[pool::NAME];
        let stop = agent.run(&mut self.conversation).await;
        self.usage += agent.usage;
        match stop {
            Stop::Said(answer) => Ok(self.runtime.keys.mask(&answer).into_owned()),
            Stop::Limit(why) | Stop::Failed(why) => Err(why),
            Stop::Paused(pause) => Err(pause.detail),
            Stop::Finish(_) => Err("the model called a tool that it does not have".to_owned()),
        }
    }

    pub async fn close(self) {
        self.tools.close().await;
        self.runtime.close().await;
    }
}
