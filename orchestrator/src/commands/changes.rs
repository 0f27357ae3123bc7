use board_core::Board;
use system::{Project, Result, exit, files, invalid, note, say, text};
use task_core::{State, Task};

use crate::app::App;
use crate::screen;
use crate::snapshot::compare::{self, Change};
use crate::snapshot::{self, Baseline, Kind};

/// Record today's results in .snapshots/NAME.tsv, for git and for `changes --since`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator snapshot submitted && git add .snapshots")]
pub struct Snapshot {
    name: String,
}

/// Show each estimate, star, sample size and output that moved, and which edit caused it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  orchestrator build && orchestrator changes --since submitted")]
pub struct Changes {
    /// A snapshot's name [default: the results before the last build]
    #[arg(long, value_name = "NAME")]
    since: Option<String>,
    /// Print an array of changes
    #[arg(long)]
    json: bool,
}

/// The board's tasks, with a warning for those whose results are not today's.
fn current(board: &Board) -> Result<(Vec<Task>, Option<String>)> {
    let tasks = board.scan()?.tasks;
    if !tasks.iter().any(|task| task.progress.state == State::Done) {
        return Err(invalid!(
            "no task is done here; run `orchestrator build` first"
        ));
    }
    let stale = board.stale(&tasks);
    let is_behind = |task: &&Task| {
        stale.contains_key(&task.id) || (task.progress.state != State::Done && !task.is_decision())
    };
    let behind = text::list_first(tasks.iter().filter(is_behind).map(|task| &task.id), 10);
    let warning = (!behind.is_empty())
        .then(|| format!("stale or not done: {behind}; `orchestrator build` runs those"));
    Ok((tasks, warning))
}

impl Snapshot {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = Board::open(&app.project)?;
        let path = snapshot::path(&app.project, &self.name)?;
        let name = app.project.relative(&path);
        let (tasks, warning) = current(&board)?;
        let facts = snapshot::take(&board, &tasks);
        if snapshot::read(&path)?.is_some_and(|earlier| earlier != facts) {
            return Err(invalid!(
                "{name} has other results; choose another name, or delete that file"
            ));
        }
        files::replace(&path, &snapshot::to_text(&facts)?)?;
        warning
            .iter()
            .for_each(|warning| note!("warning: {warning}"));
        say!("{name}");
        Ok(exit::OK)
    }
}

/// What moved since a snapshot, or since before the last build, and a warning if that is not all.
pub fn since(project: &Project, name: Option<&str>) -> Result<(Vec<Change>, Option<String>)> {
    let board = Board::open(project)?;
    let before = snapshot::read(&name.map_or(Ok(Baseline::path(project)), |name| {
        snapshot::path(project, name)
    })?)?;
    let known = text::list_first(snapshot::names(project), 10);
    let known = if known.is_empty() {
        "`orchestrator snapshot NAME` makes one".to_owned()
    } else {
        format!("--since takes {known}")
    };
    let before = match name {
        Some(name) => before.ok_or_else(|| invalid!("there is no snapshot {name}; {known}"))?,
        None => before.ok_or_else(|| invalid!("no build has run here; {known}"))?,
    };
    let (tasks, warning) = current(&board)?;
    Ok((
        compare::changes(&before, &snapshot::take(&board, &tasks)),
        warning,
    ))
}

/// Both values with the fewest digits, from five on, that still tell them apart.
fn shortened(change: &Change) -> [String; 2] {
    let with_digits = |value: &Option<String>, digits: usize| {
        let mut value = value.clone().unwrap_or_else(|| "-".to_owned());
        for number in estimates::scan(&value.clone())
            .iter()
            .rev()
            .filter(|it| it.slack > 0.0 && it.text.len() > digits + 4)
        {
            let rounded = format!("{:.*e}", digits - 1, number.value)
                .parse()
                .unwrap_or(number.value);
            value.replace_range(number.span.clone(), &rounded.to_string());
        }
        screen::fit(&value, 50)
    };
    let both = |digits| [&change.before, &change.now].map(|value| with_digits(value, digits));
    (5..17)
        .map(both)
        .find(|[before, now]| before != now)
        .unwrap_or_else(|| both(5))
}

pub fn lines(changes: &[Change]) -> Vec<String> {
    let mut lines = Vec::new();
    for own in changes.chunk_by(|a, b| a.task == b.task) {
        let causes = match &own[0].causes[..] {
            [] => "no edit is known; it may be random, or software may have changed".to_owned(),
            causes => text::list_first(causes, 6),
        };
        lines.push(text::line(&format!("{}: {causes}", own[0].task)));
        let row = |change: &Change| {
            let notable = text::join(change.moved.iter().filter(|it| **it != "value"), ", ");
            let [before, now] = shortened(change);
            let name = screen::fit(format!("{} {}", change.model, change.name).trim(), 70);
            match change.kind {
                Kind::Output => vec![
                    name,
                    if notable.is_empty() {
                        "changed".to_owned()
                    } else {
                        notable
                    },
                ],
                _ => vec![name, before, "→".to_owned(), now, notable],
            }
        };
        lines.extend(
            screen::align(&Vec::from_iter(own.iter().map(row)), 5)
                .iter()
                .map(|row| format!("  {}", row.trim_end())),
        );
    }
    lines
}

impl Changes {
    pub fn run(self, app: &App) -> Result<u8> {
        let (changes, warning) = since(&app.project, self.since.as_deref())?;
        warning
            .iter()
            .for_each(|warning| note!("warning: {warning}"));
        if self.json {
            screen::print_json(&changes);
        } else if changes.is_empty() {
            say!("nothing moved");
        } else {
            say!("{}", lines(&changes).join("\n"));
        }
        Ok(exit::OK)
    }
}
