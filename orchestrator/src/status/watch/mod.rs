//! The live board. It reads again only after a file event, so it costs next to nothing while
//! nothing happens.

mod draw;
mod estimate;

use std::cell::Cell;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use board_core::Board;
use model::Spending;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use system::os::Watcher;
use system::{Context, Result, TaskId, exit, invalid};
use task_core::{BlockedKind, State, Task};
use teammate::TableWriter;
use tokio_util::sync::CancellationToken;

use crate::app::{App, BoardChoice};
use crate::review;
use crate::status::overview::{Overview, caption};
use crate::status::roster::Teammate;

const TICK: Duration = Duration::from_millis(250);
/// Teammates, spending and logs change with no event on the board.
const GLANCE_EVERY: Duration = Duration::from_secs(1);

const SCROLL_LINES: usize = 10;

enum Mode {
    Browsing,
    Filtering,
    Answering(TaskId, String),
    Accepting(TaskId),
    /// The user has said yes, and the next turn of the loop does it.
    Landing(TaskId),
    SendingBack(TaskId, String),
    Retrying(TaskId),
    Cancelling(TaskId),
}

struct Screen {
    board: Board,
    overview: Overview,
    /// Indexes of the tasks: running first, then blocked, pending and done.
    order: Vec<usize>,
    selected: usize,
    /// Only the tasks whose id, label or state holds this are listed.
    filter: String,
    /// How many lines the log is scrolled back from its end. Drawing finds how far it can go.
    scrolled: Cell<usize>,
    mode: Mode,
    message: String,
}

pub fn run(app: &App, choice: &BoardChoice) -> Result<u8> {
    if !std::io::stdout().is_terminal() {
        return Err(invalid!(
            "watch needs a terminal; in a script, use `orchestrator status` or `wait`"
        ));
    }
    let board = app.board(choice)?;
    // Opened before the first read, so that no change falls between the two.
    let watcher = Watcher::new(&[board.folder()]);
    let overview = Overview::take(&board, choice)?;
    let mut screen = Screen {
        board,
        overview,
        order: Vec::new(),
        selected: 0,
        filter: String::new(),
        scrolled: Cell::new(0),
        mode: Mode::Browsing,
        message: String::new(),
    };
    screen.arrange(None);
    subagent::block_on(async {
        let mut terminal = ratatui::try_init().at("set up", "the terminal".as_ref())?;
        let ended = screen.show(app, &mut terminal, watcher).await;
        // Neither can work on a terminal that has been closed, and both would then complain on it.
        let _ = (ratatui::try_restore(), terminal.show_cursor());
        std::mem::forget(terminal);
        ended.and(Ok(exit::OK))
    })?
}

fn edit(text: &mut String, key: KeyCode) {
    match key {
        KeyCode::Backspace => drop(text.pop()),
        key => text.extend(key.as_char()),
    }
}

impl Screen {
    fn task(&self) -> Option<&Task> {
        self.order
            .get(self.selected)
            .map(|at| &self.overview.tasks[*at])
    }

    /// Sorts the list, keeping the selection on `chosen`.
    fn arrange(&mut self, chosen: Option<TaskId>) {
        let tasks = &self.overview.tasks;
        let rank = |at: &usize| match tasks[*at].progress.state {
            State::InProgress => 0,
            State::Blocked => 1,
            State::Pending => 2,
            State::Done => 3,
        };
        let wanted = self.filter.to_lowercase();
        let is_wanted = |task: &Task| {
            format!("{} {} {}", task.id, self.overview.word(task), caption(task))
                .to_lowercase()
                .contains(&wanted)
        };
        self.order = (0..tasks.len())
            .filter(|at| wanted.is_empty() || is_wanted(&tasks[*at]))
            .collect();
        self.order.sort_by_key(rank);
        let kept = self
            .order
            .iter()
            .position(|at| Some(&tasks[*at].id) == chosen.as_ref());
        self.selected = kept
            .unwrap_or(self.selected)
            .min(self.order.len().saturating_sub(1));
    }

    /// Whether the team or the spending differs from what is shown.
    fn glance(&mut self, app: &App) -> Result<bool> {
        let before = Teammate::lines(&self.overview.teammates);
        let overview = &mut self.overview;
        Spending::update(&mut overview.spending, &app.project)?;
        let running: Vec<&Task> = overview
            .tasks
            .iter()
            .filter(|task| task.progress.state == State::InProgress)
            .collect();
        let members = if overview.choice.fanout.is_none() {
            app.team().members()?
        } else {
            Vec::new()
        };
        let shown = |member| {
            Teammate::of(
                member,
                &running,
                &overview.spending,
                overview.holds.is_paused(),
            )
        };
        overview.teammates = members.iter().map(shown).collect();
        Ok(before != Teammate::lines(&overview.teammates))
    }

    async fn show(
        &mut self,
        app: &App,
        terminal: &mut DefaultTerminal,
        mut watcher: Option<Watcher>,
    ) -> Result<()> {
        let stop = sandbox::Signals::token();
        let tty = "the terminal".as_ref();
        let mut next_read = Instant::now();
        let mut next_glance = Instant::now();
        let mut is_stale = false;
        let mut needs_drawing = true;
        // On a thread of its own, since the reader spins and never returns once the terminal is
        // closed.
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let read = move || while event::read().is_ok_and(|event| sender.send(event).is_ok()) {};
        std::thread::Builder::new()
            .spawn(read)
            .at("start a thread for", tty)?;
        while !stop.is_cancelled() && !events.is_closed() && !system::text::is_stdout_closed() {
            is_stale |= watcher
                .as_ref()
                .is_some_and(|watcher| !watcher.drain().is_empty());
            if Instant::now() >= next_glance {
                next_glance = Instant::now() + GLANCE_EVERY;
                is_stale |= self.glance(app)? || watcher.is_none();
                watcher = watcher.or_else(|| Watcher::new(&[self.board.folder()]));
                needs_drawing |= self.overview.counts.in_progress > 0;
            }
            if is_stale && Instant::now() >= next_read {
                let start = Instant::now();
                let chosen = self.task().map(|task| task.id.clone());
                self.overview = Overview::take(&self.board, &self.overview.choice)?;
                self.arrange(chosen.filter(|_| self.selected > 0));
                (next_read, is_stale, needs_drawing) = (start + start.elapsed() * 5, false, true);
            }
            if std::mem::take(&mut needs_drawing) {
                terminal
                    .draw(|frame| draw::draw(frame, self))
                    .at("draw on", tty)?;
            }
            if let Mode::Landing(id) = &self.mode {
                self.message = self
                    .land(app, id, &stop)
                    .await
                    .unwrap_or_else(|error| error.to_string());
                (self.mode, needs_drawing) = (Mode::Browsing, true);
                continue;
            }
            let first = stop
                .run_until_cancelled(tokio::time::timeout(TICK, events.recv()))
                .await
                .and_then(Result::ok)
                .flatten();
            for event in first
                .into_iter()
                .chain(std::iter::from_fn(|| events.try_recv().ok()))
            {
                needs_drawing = true;
                if let Event::Key(
                    key @ KeyEvent {
                        kind: KeyEventKind::Press,
                        ..
                    },
                ) = event
                    && !self.press(app, key)
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// False to leave.
    fn press(&mut self, app: &App, key: KeyEvent) -> bool {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return key.code != KeyCode::Char('c');
        }
        self.message.clear();
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::Browsing, KeyCode::Char('/')) => self.mode = Mode::Filtering,
            (Mode::Filtering, KeyCode::Enter) => {}
            (Mode::Browsing | Mode::Filtering, KeyCode::Esc) if !self.filter.is_empty() => {
                self.refilter(String::clear)
            }
            (Mode::Filtering, KeyCode::Esc) => {}
            (Mode::Filtering, code) => {
                self.refilter(|filter| edit(filter, code));
                self.mode = Mode::Filtering;
            }
            (Mode::Browsing, KeyCode::Char('q') | KeyCode::Esc) => return false,
            (Mode::Browsing, code) => self.browse(code),
            (Mode::Answering(id, text), KeyCode::Enter) => {
                self.change(app, "answered", |board| board.answer(&id, &text))
            }
            (Mode::SendingBack(id, note), KeyCode::Enter) => {
                self.change(app, "sent back", |board| board.retry_with(&id, Some(&note)))
            }
            (Mode::Answering(..) | Mode::SendingBack(..), KeyCode::Esc) => {}
            (Mode::SendingBack(id, mut note), code) => {
                edit(&mut note, code);
                self.mode = Mode::SendingBack(id, note);
            }
            (Mode::Accepting(id), KeyCode::Char('y')) | (Mode::Landing(id), _) => {
                self.mode = Mode::Landing(id)
            }
            (Mode::Answering(id, mut text), code) => {
                edit(&mut text, code);
                self.mode = Mode::Answering(id, text);
            }
            (Mode::Retrying(id), KeyCode::Char('y')) => {
                self.change(app, "retried", |board| board.retry(&id))
            }
            (Mode::Cancelling(id), KeyCode::Char('y')) => {
                self.change(app, "cancelled", |board| board.cancel(&id))
            }
            _ => {}
        }
        true
    }

    fn refilter(&mut self, change: impl FnOnce(&mut String)) {
        change(&mut self.filter);
        self.scrolled.set(0);
        self.arrange(self.task().map(|task| task.id.clone()));
    }

    fn browse(&mut self, code: KeyCode) {
        let Some((id, kind)) = self
            .task()
            .map(|task| (task.id.clone(), task.progress.blocked_kind))
        else {
            return;
        };
        let is_review = kind == Some(BlockedKind::Review);
        // A diff is read from its start, and a log from its end.
        let code = match code {
            KeyCode::Left | KeyCode::Char('[') if is_review => KeyCode::Right,
            KeyCode::Right | KeyCode::Char(']') if is_review => KeyCode::Left,
            code => code,
        };
        let mut step = |by: isize| {
            self.selected = self
                .selected
                .saturating_add_signed(by)
                .min(self.order.len() - 1);
            self.scrolled.set(0);
        };
        match code {
            KeyCode::Up | KeyCode::Char('k') => step(-1),
            KeyCode::Down | KeyCode::Char('j') => step(1),
            KeyCode::Left | KeyCode::Char('[') => {
                self.scrolled.update(|lines| lines + SCROLL_LINES)
            }
            KeyCode::Right | KeyCode::Char(']') => self
                .scrolled
                .update(|lines| lines.saturating_sub(SCROLL_LINES)),
            KeyCode::PageUp => step(-20),
            KeyCode::PageDown => step(20),
            KeyCode::Home | KeyCode::Char('g') => step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => step(isize::MAX),
            KeyCode::Char('a') if is_review => self.mode = Mode::Accepting(id),
            KeyCode::Char('r') if is_review => self.mode = Mode::SendingBack(id, String::new()),
            KeyCode::Char('a') if kind.is_some() => self.mode = Mode::Answering(id, String::new()),
            KeyCode::Char('a') => {
                self.message = format!("{id} is not blocked, so it waits for no answer")
            }
            KeyCode::Char('r') if kind == Some(BlockedKind::Decision) => {
                self.message = format!("{id} is a decision; press a to answer it")
            }
            KeyCode::Char('r') => self.mode = Mode::Retrying(id),
            KeyCode::Char('c') => self.mode = Mode::Cancelling(id),
            _ => {}
        }
    }

    async fn land(&self, app: &App, id: &TaskId, stop: &CancellationToken) -> Result<String> {
        app.require_person("accept an agent's work")?;
        let runtime = app.runtime()?;
        let landed = review::accept(&runtime, &self.board, id, stop).await;
        runtime.close().await;
        TableWriter::new(&self.board).write()?;
        Ok(landed?.map_or_else(|why| why, |task| format!("accepted {}", task.id)))
    }

    fn change(&mut self, app: &App, verb: &str, change: impl FnOnce(&Board) -> Result<Task>) {
        let changed = app
            .require_person("change a task")
            .and_then(|()| change(&self.board))
            .and_then(|task| {
                if task.spec.table.is_some() {
                    TableWriter::new(&self.board).write()?;
                }
                Ok(format!("{verb} {}", task.id))
            });
        self.message = changed.unwrap_or_else(|error| error.to_string());
    }
}
