//! Starting, listing and stopping teammates, for the command line and the main conversation alike.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use board_core::{Board, Team};
use model::Spending;
use subagent::{Runtime, exchange, protection};
use system::{Context, Name, Result, exit, files, invalid, note, os, say, text};
use task_core::settings::Settings;

use crate::status::roster::Teammate;
use crate::warnings::safeguards;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn list(board: &Board) -> Result<Vec<Teammate>> {
    let running = board
        .scan_as(|task| board.is_running(&task).then_some(task))?
        .tasks;
    let running = running.iter().collect::<Vec<_>>();
    let spending = Spending::read(board.project())?;
    let is_paused = board.holds().is_paused();
    let members = Team::of(board.project()).members()?;
    Ok(members
        .iter()
        .map(|member| Teammate::of(member, &running, &spending, is_paused))
        .collect())
}

pub struct Started {
    pub state: String,
    /// What limits it. Its own log says so too, but nobody reads that before morning.
    pub warnings: Vec<String>,
}

/// Returns once the teammate is up. `flags` are added to its command line.
pub fn start(runtime: &Arc<Runtime>, name: &Name, flags: &[String]) -> Result<Started> {
    let team = Team::of(&runtime.project);
    if team.is_alive(name) {
        let unheeded = format!(
            "{name}: {} applies only once it is stopped and started again",
            flags.join(" ")
        );
        let warnings = Vec::from_iter((!flags.is_empty()).then_some(unheeded));
        return Ok(Started {
            state: "is already running".to_owned(),
            warnings,
        });
    }
    if runtime.project.is_seen_in_view() {
        return Err(invalid!(
            "{name} would outlive this task's private view; give the task `private_view: false`"
        ));
    }
    let program = sandbox::sibling("teammate")?;
    let log = team.folder(name).join("teammate.log");
    let file = files::open_to_append(&log)?;
    let from = file.metadata().at("read", &log)?.len();
    let mut command = Command::new(&program);
    command
        .arg(name.as_str())
        .arg("-C")
        .arg(runtime.project.root())
        .arg(format!("--protocol={}", exchange::PROTOCOL));
    command
        .args(flags)
        .current_dir(runtime.project.root())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(file);
    runtime.flags.pass_to(&mut command);
    runtime.keys.pass_to(&mut command);
    os::detach(&mut command);
    let mut child = command.spawn().at("start", &program)?;
    let start = Instant::now();
    while team.presence(name).and_then(|presence| presence.pid) != Some(child.id()) {
        if child.try_wait().at("wait for", &program)?.is_some() || start.elapsed() > PATIENCE {
            let said = files::read_from(&log, from).unwrap_or_default();
            let why = text::lossy(&said)
                .lines()
                .last()
                .map(str::to_owned)
                .unwrap_or_else(|| format!("see {}", runtime.project.relative(&log)));
            return Err(invalid!(
                "{name} did not start: {}",
                why.trim_start_matches("teammate: ")
            ));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let state = format!("started (pid {})", child.id());
    // A long-lived orchestrator must not leave a zombie when the teammate stops.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    Ok(Started {
        state,
        warnings: warnings(runtime, &team, name)?,
    })
}

/// The teammate has this process's keys and flags, so it finds what is found here.
fn warnings(runtime: &Arc<Runtime>, team: &Team, name: &Name) -> Result<Vec<String>> {
    let no_model = team
        .identity(name)
        .ok()
        .and_then(|identity| teammate::missing_model(runtime, &identity));
    let no_model = no_model.map(|why| {
        format!("takes only `run` tasks, and leaves agents' tasks alone, because {why}")
    });
    let board = Board::open(&runtime.project)?;
    let settings = Settings::load(&runtime.project)
        .ok()
        .filter(|_| no_model.is_none());
    let sandbox = settings.and_then(|settings| protection::sandbox_weakness(&settings));
    let own = board
        .disk_warning()
        .into_iter()
        .chain(no_model)
        .map(|warning| text::line(&format!("{name}: {warning}")));
    let shared = sandbox
        .into_iter()
        .chain(safeguards::outside_views(&runtime.project, &[]));
    Ok(own
        .chain(shared.map(|warning| format!("warning: {warning}")))
        .collect())
}

/// Why tasks that are added now would not start, if they would not.
pub fn hold_warning(board: &Board) -> Option<&'static str> {
    let holds = board.holds();
    if holds.is_paused() {
        return Some("the team is paused; `orchestrator team resume` goes on");
    }
    let halted = "agents' tasks wait, since several in a row failed or asked alike; `orchestrator \
                  status` says why, and `orchestrator team resume` goes on";
    holds.is_halted().then_some(halted)
}

pub fn stop(team: &Team, mut names: Vec<Name>) -> Result<u8> {
    names.retain(|name| team.is_alive(name));
    let start = Instant::now();
    while !names.is_empty() {
        if start.elapsed() > PATIENCE / 2 {
            note!(
                "orchestrator: {} did not stop; if it is suspended, resume it",
                text::join(&names, ", ")
            );
            return Ok(exit::FAILED);
        }
        // Asked each time, since a teammate that is just starting clears the request.
        names.iter().try_for_each(|name| team.ask_to_stop(name))?;
        std::thread::sleep(Duration::from_millis(20));
        names
            .extract_if(.., |name| !team.is_alive(name))
            .for_each(|name| say!("{name} stopped"));
    }
    Ok(exit::OK)
}
