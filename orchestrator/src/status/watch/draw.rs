//! One frame of the live board. Only the rows in sight are built, so a long board draws as fast as
//! a short one.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, LineGauge, Paragraph, Row, Table};
use system::text;
use task_core::{BlockedKind, State, Task};
use unicode_width::UnicodeWidthStr;

use super::{Mode, Screen, estimate};
use crate::screen;
use crate::status::file_diff::FileDiff;
use crate::status::overview::caption;
use crate::status::roster::Teammate;
use crate::status::{changed_files, provenance};

const KEYS: &str = "↑↓ select   ←→ scroll log   / filter   a answer   r retry   c cancel   q quit";
const REVIEW_KEYS: &str =
    "↑↓ select   ←→ scroll diff   / filter   a accept   r send back   c drop   q quit";
/// Time left is judged from this many of the latest tasks.
const SAMPLE: usize = 200;

fn tint(colour: Color) -> Style {
    if screen::wants_colour() {
        Style::new().fg(colour)
    } else {
        Style::new()
    }
}

fn elapsed(task: &Task) -> Option<f64> {
    let start = task
        .progress
        .started_at
        .filter(|_| task.progress.state == State::InProgress)?;
    Some(
        Timestamp::now()
            .duration_since(start)
            .as_secs_f64()
            .max(0.0),
    )
}

pub(super) fn draw(frame: &mut Frame, state: &Screen) {
    let team = Teammate::lines(&state.overview.teammates);
    let team_height = if team.is_empty() {
        0
    } else {
        (team.len() as u16 + 2).min(frame.area().height / 4)
    };
    let heights = [
        Constraint::Length(2),
        Constraint::Length(team_height),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [top, team_area, middle, bottom] = Layout::vertical(heights).areas(frame.area());
    let halves = [Constraint::Fill(1); 2];
    let [list, detail] = if middle.width >= 110 {
        Layout::horizontal(halves)
    } else {
        Layout::vertical(halves)
    }
    .areas(middle);

    draw_progress(frame, top, state);
    frame.render_widget(
        Paragraph::new(team.join("\n")).block(Block::bordered().title(" Teammates ")),
        team_area,
    );
    draw_list(frame, list, state);
    match state.task() {
        Some(task) if task.awaits_review() => draw_diff(frame, detail, state, task),
        Some(task) => draw_detail(frame, detail, state, task),
        None => {}
    }
    let words = match &state.mode {
        Mode::Browsing
            if state.message.is_empty() && state.task().is_some_and(Task::awaits_review) =>
        {
            REVIEW_KEYS.to_owned()
        }
        Mode::Browsing if state.message.is_empty() => KEYS.to_owned(),
        Mode::Browsing => text::line(&state.message),
        Mode::Answering(id, answer) => format!("Answer {id} (Enter sends, Esc drops): {answer}"),
        Mode::Filtering => format!("Filter (Enter keeps, Esc drops): {}", state.filter),
        Mode::Accepting(id) => format!("Land the changes of {id}? y/n"),
        Mode::Landing(id) => format!("Landing {id}…"),
        Mode::SendingBack(id, note) => {
            format!("Note for {id} (Enter sends it back, Esc drops): {note}")
        }
        Mode::Retrying(id) => format!("Run {id} again? y/n"),
        Mode::Cancelling(id) => format!("Cancel {id}? y/n"),
    };
    // A long answer scrolls, and the cursor shows an input method where to draw.
    let mut hidden = 0;
    if let Mode::Answering(..) | Mode::SendingBack(..) | Mode::Filtering = state.mode {
        let typed = u16::try_from(words.width()).unwrap_or(u16::MAX);
        hidden = typed.saturating_sub(bottom.width.saturating_sub(1));
        frame.set_cursor_position((typed - hidden, bottom.y));
    }
    frame.render_widget(Paragraph::new(words).scroll((0, hidden)), bottom);
}

fn draw_progress(frame: &mut Frame, area: Rect, state: &Screen) {
    let (overview, [gauge, words]) = (
        &state.overview,
        Layout::vertical([Constraint::Length(1); 2]).areas(area),
    );
    let counts = overview.counts;
    let done = overview
        .tasks
        .iter()
        .rev()
        .filter(|task| task.progress.state == State::Done);
    let took: Vec<f64> = done
        .filter_map(|task| task.progress.seconds())
        .take(SAMPLE)
        .collect();
    let running: Vec<f64> = overview.tasks.iter().filter_map(elapsed).collect();
    let waiting = overview.analysis.moving.len().saturating_sub(running.len());
    let time_left = estimate::time_left(&took, &running, waiting)
        .map(|left| format!(", about {} left", screen::duration(left)));
    let label = format!(
        "{}/{}{}",
        counts.done,
        overview.tasks.len(),
        time_left.unwrap_or_default()
    );
    let ratio = counts.done as f64 / overview.tasks.len().max(1) as f64;
    frame.render_widget(
        LineGauge::default()
            .label(label)
            .ratio(ratio)
            .filled_symbol("━")
            .filled_style(tint(Color::Green)),
        gauge,
    );
    let deadlock = if overview.analysis.is_deadlocked() {
        " · DEADLOCK"
    } else {
        ""
    };
    frame.render_widget(
        Line::from(format!("{counts} · {}{deadlock}", overview.spending.total)),
        words,
    );
}

fn draw_list(frame: &mut Frame, area: Rect, state: &Screen) {
    let height = usize::from(area.height.saturating_sub(2));
    let first = state
        .selected
        .saturating_sub(height / 2)
        .min(state.order.len().saturating_sub(height));
    let shown: Vec<_> = state
        .order
        .iter()
        .map(|at| &state.overview.tasks[*at])
        .enumerate()
        .skip(first)
        .take(height)
        .collect();
    let row = |(nth, task): &(usize, &Task)| {
        let progress = &task.progress;
        let colour = match (progress.state, progress.blocked_kind) {
            (_, Some(BlockedKind::Failed)) => Color::Red,
            (State::Blocked, _) => Color::Yellow,
            (State::InProgress, _) => Color::Cyan,
            (State::Done, _) => Color::Green,
            (State::Pending, _) => Color::Reset,
        };
        let seconds = elapsed(task).or(progress.seconds());
        let cells = [
            Line::styled(state.overview.word(task), tint(colour)),
            task.id.to_string().into(),
            seconds.map(screen::duration).unwrap_or_default().into(),
            text::line(&caption(task)).into(),
        ];
        if *nth == state.selected {
            Row::new(cells).reversed()
        } else {
            Row::new(cells)
        }
    };
    let id_width = shown
        .iter()
        .map(|(_, task)| task.id.as_str().width())
        .max()
        .unwrap_or(0)
        .min(24) as u16;
    let widths = [
        Constraint::Length(11),
        Constraint::Length(id_width),
        Constraint::Length(7),
        Constraint::Fill(1),
    ];
    let title = match state.filter.as_str() {
        "" => " Tasks ".to_owned(),
        filter => format!(" Tasks with \"{filter}\": {} ", state.order.len()),
    };
    frame.render_widget(
        Table::new(shown.iter().map(row), widths).block(Block::bordered().title(title)),
        area,
    );
}

fn draw_diff(frame: &mut Frame, area: Rect, state: &Screen, task: &Task) {
    let changes = changed_files::of(state.board.project(), task);
    let patch = String::from_iter(
        changes
            .iter()
            .flat_map(FileDiff::all)
            .map(|file| file.patch()),
    );
    let patch = text::printable(&patch.replace('\r', "").replace('\t', "    ")).into_owned();
    let summary = text::clip(task.progress.summary.as_deref().unwrap_or_default(), 600);
    let said = paper::wrap(&summary, usize::from(area.width.saturating_sub(2)).max(2));
    let coloured = |line: &str| match line.chars().next() {
        Some('+') => Line::styled(line.to_owned(), tint(Color::Green)),
        Some('-') => Line::styled(line.to_owned(), tint(Color::Red)),
        _ => Line::from(line.to_owned()),
    };
    let mut lines = Vec::from_iter(
        said.into_iter()
            .map(|line| Line::from(line).bold())
            .chain(patch.lines().map(coloured)),
    );
    let hidden = lines
        .len()
        .saturating_sub(usize::from(area.height.saturating_sub(2)));
    state.scrolled.update(|lines| lines.min(hidden));
    let shown = lines.split_off(state.scrolled.get());
    frame.render_widget(
        Paragraph::new(shown).block(Block::bordered().title(format!(" {} ", task.id))),
        area,
    );
}

fn draw_detail(frame: &mut Frame, area: Rect, state: &Screen, task: &Task) {
    let width = usize::from(area.width.saturating_sub(2)).max(2);
    let height = usize::from(area.height.saturating_sub(2));
    let stuck = state
        .overview
        .analysis
        .stuck
        .iter()
        .find(|stuck| stuck.id == task.id)
        .map(|stuck| stuck.detail.clone());
    let said = task
        .progress
        .reason
        .clone()
        .or(task.progress.summary.clone());
    let spec = task.shown().spec;
    let files = changed_files::of(state.board.project(), task)
        .map(|changes| changed_files::line(&changes, 5));
    let about = [
        spec.description
            .filter(|_| !task.spec.instruction().is_empty()),
        spec.run,
        stuck,
        files,
        said,
    ]
    .into_iter()
    .flatten()
    .filter(|words| !words.is_empty())
    .flat_map(|words| paper::wrap(&text::clip(&words, 2000), width));
    let log = provenance::log_end(
        state.board.project(),
        task,
        8000 + 400 * state.scrolled.get() as u64,
    )
    .unwrap_or_default();
    let mut lines: Vec<Line> = about
        .take(if log.is_empty() { height } else { height / 2 })
        .map(|line| Line::from(line).bold())
        .collect();
    let log = text::printable(
        &log.replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\t', "    "),
    )
    .into_owned();
    let room = height - lines.len();
    state
        .scrolled
        .update(|lines| lines.min(log.lines().count().saturating_sub(room)));
    let end: Vec<&str> = log
        .lines()
        .rev()
        .skip(state.scrolled.get())
        .take(room)
        .collect();
    lines.extend(end.into_iter().rev().map(Line::from));
    frame.render_widget(
        Paragraph::new(lines).block(Block::bordered().title(format!(" {} ", task.id))),
        area,
    );
}
