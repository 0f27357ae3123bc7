//! What the main conversation is told before the first request.

use std::collections::BTreeSet;
use std::path::Path;

use board_core::Board;
use system::{Result, files, text};
use task_core::{BlockedKind, Rules, Table};

use crate::app::BoardChoice;
use crate::status::overview::Overview;

const SYSTEM: &str = "\
You lead Dawnboard, which does batches of tasks for the user in the current folder. Answer in the user's language.
The calls of one turn run in order, but subagents side by side. Look at the project first, in one turn, and do small things yourself. Otherwise:
- For work that the user waits for, call spawn_subagent for each independent piece, all in one turn.
- For work that goes on without you, such as overnight, in one turn: propose_settings for any budget, review or protected files that the user wants; spawn_agent for each kind of work; add_tasks; check_board. Teammates claim tasks by themselves, so the user can quit, and run `orchestrator report` in the morning. Use wait_for_tasks only if they want the results now. Never poll.
- For a table or a figure, give the tasks one `table` and each a short `title`, then call make_table or make_plot. Code copies every number, so never write one into a file yourself.
- For many like tasks, give add_tasks one task with {{KEY}} in it, and `each` or `file`. See help for solve_once (one agent works out a command for all) and result_schema (one request labels each text).
A good task:
- stands alone, since its reader sees nothing of this conversation: name the files, the method and the sample;
- uses `run` where one command does it, which needs no model;
- has a `check`, and `may_change`, if it edits files;
- gets its numbers by code: `estimates_from` for a printed regression table, nothing for a program that ends by printing JSON ({\"terms\": [{\"term\", \"beta\", \"se\", \"p\"}], \"obs\"}), and `report` for an agent's fields;
- is mechanical. A choice that the user keeps is its own task with owner_pool \"user\", and what depends on it is blocked_by it. You can never settle one or pass an answer on: give them the command that add_tasks returns.
Quote numbers only from results, and say what failed. Leave .tasks, .team and the tasks' tables to the tools.";

/// The board in one line.
pub fn board_line(board: &Board) -> Result<String> {
    let overview = Overview::take(board, &BoardChoice::default())?;
    let decisions = overview.blocked(&BlockedKind::WAITING);
    let lists = [
        (
            "waiting for the user",
            text::list_first(decisions.iter().map(|task| &task.id), 5),
        ),
        (
            "failed",
            text::list_first(
                overview
                    .blocked(&[BlockedKind::Failed])
                    .iter()
                    .map(|task| &task.id),
                5,
            ),
        ),
        (
            "halted by",
            text::list_first(overview.halt.iter().flat_map(|halt| &halt.tasks), 5),
        ),
        (
            "paused by",
            if overview.holds.is_paused() {
                "the user"
            } else {
                ""
            }
            .to_owned(),
        ),
        ("stale", text::list_first(overview.stale.keys(), 5)),
        (
            "tables",
            text::list_first(
                Table::all(&overview.tasks).iter().map(|table| &table.path),
                5,
            ),
        ),
        (
            "teammates",
            text::list_first(
                overview
                    .teammates
                    .iter()
                    .map(|teammate| format!("{} ({})", teammate.name, teammate.state)),
                8,
            ),
        ),
    ];
    let counts = if overview.tasks.is_empty() {
        "empty".to_owned()
    } else {
        overview.counts.to_string()
    };
    let lists = lists
        .iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(name, items)| format!("{name}: {items}"));
    Ok(format!(
        "The board: {}.",
        text::join([counts].into_iter().chain(lists), "; ")
    ))
}

/// A conversation only grows, so a resumed one is given the state that it began with, from its
/// `folder`.
pub(super) fn system(board: &Board, folder: &Path) -> Result<String> {
    let project = board.project();
    let rules = Some(Rules::read(project)?.text()).filter(|rules| !rules.is_empty());
    let rules = rules
        .map(|rules| format!("\n\n# The project's rules\n{rules}"))
        .unwrap_or_default();
    let saved = folder.join("opening.json");
    let state: String = match files::read_json(&saved) {
        Some(state) => state,
        None => {
            let name = |name: String| {
                text::line(&name)
                    + if project.path(&name).is_dir() {
                        "/"
                    } else {
                        ""
                    }
            };
            let names: BTreeSet<String> = files::list(project.root())?
                .filter(|name| !name.starts_with('.'))
                .take(1000)
                .map(name)
                .collect();
            let state = format!(
                "{}\nIn the folder: {}",
                board_line(board)?,
                text::clip(&text::list_first(names, 40), 1500)
            );
            files::replace_json(&saved, &state)?;
            state
        }
    };
    Ok(format!(
        "{SYSTEM}{rules}\n\n# When this conversation began\n{state}"
    ))
}
