//! The main conversation. It alone can spawn subagents and teammates.

mod approval;
mod board_tools;
mod columns;
mod completion;
mod markdown;
mod on_demand;
mod opening;
mod options;
mod pool;
mod prompt;
mod reply_view;
mod settings_tool;
mod slash;
mod team_tools;
mod turns;

use std::sync::Arc;

use board_core::{Address, Board, Mailbox};
pub use columns::Columns;
use model::{Inbox, Model, Observer};
pub use options::Options;
pub use pool::pool_width;
pub use prompt::prompt;
use subagent::{Agent, Conversation, Runtime, Session, Stop, Tool, Toolbox};
use system::{Lock, Result, files, invalid, text};
use task_core::Usage;
pub use team_tools::FOR_THE_USER;
use teammate::tools::TeamTools;
pub use turns::{Journal, undone_lines};

use crate::app::App;
use crate::warnings;

/// Gives the tools that do what commands do. Those commands use this module, so it cannot name them
/// itself.
pub type CommandTools = fn(&App, &Arc<Runtime>, &Arc<Columns>) -> Vec<Box<dyn Tool>>;

/// The tools that only the main conversation has. An MCP client gets the same. `id` names the
/// conversation.
pub fn tools(
    app: &App,
    runtime: &Arc<Runtime>,
    options: Options,
    id: &str,
    more: CommandTools,
) -> Result<Vec<Box<dyn Tool>>> {
    let board = Board::open(&runtime.project)?;
    let team = TeamTools::of_orchestrator(runtime, &board);
    let columns = Arc::new(Columns::new(&runtime.project, id));
    let mut tools: Vec<Box<dyn Tool>> = vec![
        Box::new(pool::SpawnSubagent::new(runtime, options, columns.clone())),
        Box::new(team_tools::SpawnAgent(runtime.clone())),
    ];
    tools.extend(team.tools().into_iter().map(|tool| match tool.spec() {
        basic if basic.name == board_tools::ADD => Box::new(board_tools::AddTasks {
            team: team.clone(),
            board: board.clone(),
            basic,
        }),
        _ => tool,
    }));
    tools.push(Box::new(team_tools::WaitForTasks {
        team: team.clone(),
        board: board.clone(),
    }));
    tools.push(Box::new(settings_tool::ProposeSettings {
        runtime: runtime.clone(),
        board: board.clone(),
        can_ask: options.ask || options.is_at_prompt,
    }));
    tools.push(Box::new(board_tools::RetryTasks { team, board }));
    tools.extend(more(app, runtime, &columns));
    Ok(tools)
}

pub struct LeadInbox(pub Mailbox);

impl Inbox for LeadInbox {
    fn deliver(&self, save: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mail = self.0.read_from(self.0.acknowledged(), 20)?;
        let Some((_, end)) = mail.last() else {
            return Ok(());
        };
        let lines = mail
            .iter()
            .map(|(mail, _)| format!("From {}: {}", mail.from, mail.text));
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
    pub journal: Journal,
    /// Spent by this conversation since the program started, without its subagents.
    usage: Usage,
    _only_writer: Lock,
}

impl Lead {
    pub async fn open(app: &App, options: Options, more: CommandTools) -> Result<Self> {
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
        let name =
            name.ok_or_else(|| invalid!("there is no conversation to resume; leave out --resume"))?;
        let folder = all.join(&name);
        let in_use = || {
            invalid!("that conversation is open elsewhere; close it there, or leave out --resume")
        };
        let only_writer = Lock::try_take(&folder.join("lock"))?.ok_or_else(in_use)?;

        let session = Arc::new(Session::new(&runtime, folder.clone(), "main")?);
        session.resume()?;
        let system = opening::system(&Board::open(&app.project)?, &folder)?;
        let has_agents = !subagent::Definition::all(&app.project).0.is_empty();
        let own = on_demand::with_help(tools(app, &runtime, options, &name, more)?, has_agents);
        let mut tools = Toolbox::open(&session, own).await;
        warnings::print(&tools.warnings);
        tools.make_undoable(&session);
        if options.ask {
            approval::require(&mut tools);
        }
        let conversation = Conversation::open(
            &folder,
            &model,
            system + tools.instructions(),
            tools.specs(),
        )?;
        let inbox = LeadInbox(app.team().mailbox(&Address::Orchestrator));
        let journal = Journal::new(&app.project, &name);
        Ok(Self {
            runtime,
            model,
            tools,
            conversation,
            inbox,
            journal,
            usage: Usage::default(),
            _only_writer: only_writer,
        })
    }

    /// The final answer to one request, or why there is none. If this is dropped, the caller must
    /// sweep.
    pub async fn ask(&mut self, request: &str, observer: Observer<'_>) -> Result<String, String> {
        self.runtime.search_for_secrets();
        self.journal
            .note_request()
            .and_then(|()| self.conversation.say(request))
            .map_err(|error| error.to_string())?;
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

    /// Takes back the latest request that changed any file, and tells the model.
    fn undo(&mut self) -> Result<String> {
        let lines = self
            .journal
            .undo(None)?
            .map_or_else(|why| why, |lines| lines.join("\n"));
        self.conversation.nudge(&format!(
            "The user ran /undo:\n{}",
            text::clip(&lines, 2000)
        ))?;
        Ok(lines)
    }

    pub async fn close(self) {
        self.tools.close().await;
        self.runtime.close().await;
    }
}
