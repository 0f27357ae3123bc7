mod board;
mod checks;
mod paths;
mod trial;
mod workspace;

use std::sync::Arc;

use board_core::{Board, Member, Team};
use serde::Serialize;
use serde_json::json;
use subagent::{Definition, Launches, Runtime, Session, Toolbox};
use system::{Result, files, say, text};
use task_core::{State, Task};

use crate::app::{App, exit_status};
use crate::screen;

/// Before bed: find what would waste the night. It calls no model, unless you add --trial
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator check --trial && orchestrator team start\n\nExit \
                  status: 0 if nothing is wrong, 1 if something is."
)]
pub struct Args {
    /// Also do one task, for real, and project the time and cost of the rest
    #[arg(long)]
    trial: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    topic: &'static str,
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, level: Level, topic: &'static str, detail: impl ToString) {
        self.0.push(Finding {
            level,
            topic,
            detail: text::line(&detail.to_string()),
        });
    }

    fn add_each(
        &mut self,
        level: Level,
        topic: &'static str,
        details: impl IntoIterator<Item: ToString>,
    ) {
        for detail in details {
            self.add(level, topic, detail);
        }
    }

    fn text(&self) -> String {
        let row = |finding: &Finding| {
            vec![
                text::of_value(&json!(finding.level)).into_owned(),
                finding.topic.to_owned(),
                finding.detail.clone(),
            ]
        };
        screen::align(&self.0.iter().map(row).collect::<Vec<_>>(), 3).join("\n")
    }

    fn is_clear(&self) -> bool {
        self.0.iter().all(|finding| finding.level != Level::Problem)
    }
}

/// What `check` prints, with no trial.
pub(super) async fn in_words(runtime: &Arc<Runtime>, board: &Board) -> Result<String> {
    let scan = board.scan()?;
    let team = Team::of(board.project());
    let mut findings = Findings::default();
    board::examine(board, &scan, team.members()?, &mut findings);
    examine_setup(runtime, &scan.tasks, &team.members()?, &mut findings).await;
    Ok(findings.text())
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = Board::open(&app.project)?;
        let runtime = app.runtime()?;
        let mut findings = Findings::default();
        let scan = board.scan()?;
        let members = app.team().members()?;
        board::examine(&board, &scan, app.team().members()?, &mut findings);
        let trial = subagent::block_on(async {
            examine_setup(&runtime, &scan.tasks, &members, &mut findings).await;
            let trial = if self.trial {
                trial::run(&runtime, &board, &scan.tasks, &members, &mut findings).await
            } else {
                Ok(None)
            };
            runtime.close().await;
            trial
        })??;
        if self.json {
            screen::print_json(
                &json!({"ok": findings.is_clear(), "findings": findings.0, "trial": trial}),
            );
        } else {
            say!("{}", findings.text());
        }
        Ok(exit_status(findings.is_clear()))
    }
}

/// The model, the budget, the sandbox, the MCP servers and the programs. What only agents need is a
/// problem only if a task needs an agent.
async fn examine_setup(
    runtime: &Arc<Runtime>,
    tasks: &[Task],
    members: &[Member],
    findings: &mut Findings,
) {
    let is_for_model = |task: &Task| {
        let card = board_core::OpenTask::from(task);
        let has_command = |member: &Member| {
            member.fits(&card)
                && member
                    .identity
                    .as_ref()
                    .is_ok_and(|identity| identity.command.is_some())
        };
        task.progress.state == State::Pending
            && (task.needs_agent() || task.spec.on_failure.is_some())
            && !members.iter().any(has_command)
    };
    let needs_model = tasks.iter().any(is_for_model);
    let level = if needs_model {
        Level::Problem
    } else {
        Level::Warning
    };
    let own_model = members
        .iter()
        .find_map(|member| member.identity.as_ref().ok()?.model.as_deref());
    match runtime
        .find_model(None)
        .map(|model| model.or_else(|why| runtime.model(own_model).or(Err(why))))
    {
        Err(error) => findings.add(Level::Problem, "model", error),
        Ok(Err(_)) if !needs_model => {
            findings.add(Level::Ok, "model", "none is set, and no task needs one")
        }
        Ok(Err(why)) => findings.add(level, "model", why),
        Ok(Ok(model)) => match model.probe().await {
            Ok(false) => findings.add(
                Level::Warning,
                "model",
                "the server has no list of models, so the base URL may be wrong; `orchestrator \
                 check --trial` would tell",
            ),
            Ok(true) => findings.add(
                Level::Ok,
                "model",
                format!(
                    "{} on {}; the server answers, and does not refuse the key",
                    model.id(),
                    model.provider()
                ),
            ),
            Err(why) => findings.add(level, "model", why),
        },
    }
    runtime
        .budget_pause()
        .into_iter()
        .for_each(|pause| findings.add(level, "budget", pause.detail));
    workspace::examine(runtime, tasks, needs_model, findings);
    checks::examine(runtime, tasks, findings).await;
    findings.add_each(Level::Warning, "ignored", runtime.new_warnings());
    for warning in members
        .iter()
        .flat_map(|member| Team::of(&runtime.project).warnings(&member.name))
    {
        findings.add(Level::Warning, "team", warning);
    }
    if let Ok(session) = Session::new(
        runtime,
        runtime
            .project
            .runs()
            .join(format!("check/{}", files::unique_name())),
        "check",
    ) {
        let tools = Toolbox::open(&Arc::new(session), Vec::new()).await;
        findings.add_each(Level::Problem, "mcp", &tools.warnings);
        let served = tools
            .specs()
            .iter()
            .filter(|spec| spec.name.starts_with("mcp__"))
            .count();
        if served > 0 {
            findings.add(
                Level::Ok,
                "mcp",
                format!("{} served", text::count(served, "tool")),
            );
        }
        tools.close().await;
    }
    findings.add_each(
        Level::Warning,
        "agents",
        Definition::all(&runtime.project).1,
    );
    findings.add_each(
        level,
        "rules",
        task_core::Rules::read(&runtime.project).err(),
    );
    findings.add_each(
        Level::Problem,
        "programs",
        sandbox::sibling("teammate").err(),
    );
    if let Some(launcher) = runtime.settings().launcher.first() {
        let (level, detail) = examine_launcher(runtime, launcher).await;
        findings.add(level, "launcher", detail);
    }
}

async fn examine_launcher(runtime: &Arc<Runtime>, launcher: &str) -> (Level, String) {
    if sandbox::sibling(launcher).is_err() && !runtime.project.path(launcher).exists() {
        return (
            Level::Problem,
            format!("{launcher} is not on PATH; install it, or mend `launcher`"),
        );
    }
    let has_memory = runtime
        .settings()
        .launcher
        .iter()
        .any(|word| word.starts_with("--mem"));
    if launcher.ends_with("srun") && !has_memory && std::env::var_os("SLURM_MEM_PER_NODE").is_some()
    {
        let why = "each srun would take all of the job's memory, so tasks would wait for one another; add --mem=0 to `launcher`";
        return (Level::Problem, why.to_owned());
    }
    match subagent::try_launcher(runtime).await {
        Ok(Launches::Once) => (Level::Ok, format!("{launcher} runs a command exactly once")),
        Ok(Launches::Several(times)) => (
            Level::Problem,
            format!(
                "{launcher} runs each command {times} times; for srun, add --ntasks=1 --nodes=1 \
                 --exact"
            ),
        ),
        Ok(Launches::Never(said)) => (
            Level::Problem,
            format!(
                "{launcher} did not run a command, or not where this project is; it must wait for \
                 the command. {said}"
            ),
        ),
        Ok(Launches::StatusLost) => (
            Level::Problem,
            format!(
                "{launcher} does not pass on a command's exit status, so a failure would end as \
                 done"
            ),
        ),
        Ok(_) => (
            Level::Warning,
            format!("{launcher} has not run a command within a minute, so it is not proved"),
        ),
        Err(error) => (Level::Problem, error.to_string()),
    }
}
