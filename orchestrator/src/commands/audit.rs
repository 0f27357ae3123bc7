use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use board_core::Board;
use indexmap::IndexMap;
use paper::audit::sources::{Origin, Sources};
use paper::audit::{self, Evidence, Finding, Status, page};
use paper::manuscript::Manuscript;
use results::{Found, MAX_LOG_BYTES};
use system::{Project, Result, exit, files, invalid, note, say, text};
use task_core::{State, Task};

use super::publish::destination;
use crate::app::App;
use crate::{fanouts, screen};

/// In a folder, only these are taken for output. A table there may be the draft's own.
const LOGS: [&str; 5] = ["log", "smcl", "rout", "out", "txt"];
const MOST_EARLIER_RESULTS: usize = 10;
const MOST_FANOUTS: usize = 50;
const MOST_LISTED: usize = 60;

/// Trace each number of a draft to the output that gave it; it needs no model
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  orchestrator audit paper/main.tex
  orchestrator audit thesis.docx logs/ --html audit.html

Exit status: 1 if a number differs or is outdated, or a part of the draft cannot be read.")]
pub struct Args {
    /// LaTeX, Word or Markdown, or a lone table
    paper: PathBuf,
    /// Logs, or folders of them [default: the project's results]
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print an array with each number
    #[arg(long)]
    json: bool,
    /// Write the draft as a page, with its numbers coloured
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn from_logs(given: &[PathBuf], draft: &Manuscript) -> Result<Sources> {
    let own = HashSet::<PathBuf>::from_iter(
        draft
            .files
            .iter()
            .filter_map(|file| file.canonicalize().ok()),
    );
    let mut sources = Sources::default();
    for top in given {
        let is_log =
            |path: &PathBuf| LOGS.contains(&results::ending_of(&path.to_string_lossy()).as_str());
        let paths = if top.is_dir() {
            Vec::from_iter(
                results::Survey::files_under(top)?
                    .into_iter()
                    .filter(is_log),
            )
        } else {
            vec![top.clone()]
        };
        for path in paths
            .iter()
            .filter(|path| !path.canonicalize().is_ok_and(|real| own.contains(&real)))
        {
            let bytes = files::read(path, MAX_LOG_BYTES)?;
            let (name, text) = (path.to_string_lossy(), text::lossy(&bytes));
            // LaTeX's own log repeats the draft.
            if text.starts_with("This is ")
                && text.lines().next().is_some_and(|line| line.contains("TeX"))
            {
                continue;
            }
            let found = Found::in_text(&name, &text);
            if !(top.is_dir() && name.ends_with(".txt") && found.estimations.is_empty()) {
                sources.add_loose(&name, &text, &found);
                sources.add_found("", found);
            }
        }
    }
    Ok(sources)
}

fn add_task(project: &Project, task: &Task, is_latest: bool, sources: &mut Sources) {
    let found = task.found(project);
    let record = &task.progress.meta.record;
    if record.provenance.estimation.is_none() || found.estimations.is_empty() {
        sources.add_result(task.id.as_str(), &task.product());
    }
    // What an agent's commands print may be its own typing.
    if task.spec.run.is_some() && !record.agent_stepped_in && task.progress.meta.added_by.is_none()
    {
        let output = task
            .progress
            .meta
            .folder
            .iter()
            .map(|folder| format!("{folder}/{}", subagent::LOG_FILE));
        let mut survey = results::Survey::new(project, false);
        let is_own_log = |(name, then): &(&String, &results::Fingerprint)| {
            results::is_by_product(name) && survey.is_as_learned(name, then) == Some(true)
        };
        let logs = task
            .basis()
            .filter(|_| is_latest)
            .into_iter()
            .flat_map(|basis| basis.made())
            .filter(is_own_log);
        for name in output.chain(logs.map(|(name, _)| name.clone())) {
            let own = Found {
                estimations: found
                    .estimations
                    .iter()
                    .filter(|it| it.file == name)
                    .cloned()
                    .collect(),
                ..Found::default()
            };
            sources.add_loose(
                &name,
                &results::text_with_tables(&project.path(&name)).unwrap_or_default(),
                &own,
            );
        }
    }
    sources.add_found(&format!("{}#", task.id), found);
}

/// The results of the board, and of the fan-outs.
fn from_project(project: &Project) -> Result<Evidence> {
    let (mut current, mut outdated) = (Sources::default(), Sources::default());
    let private = fanouts::ids(project)?
        .into_iter()
        .take(MOST_FANOUTS)
        .map(|id| fanouts::board(project, &id));
    for board in [Board::open(project)].into_iter().chain(private) {
        let board = board?;
        let tasks = board.scan()?.tasks;
        let stale = board.stale(&tasks);
        for task in tasks.iter().filter(|task| !task.is_decision()) {
            let is_stale = stale.contains_key(&task.id);
            if task.progress.state == State::Done {
                add_task(
                    project,
                    task,
                    true,
                    if is_stale {
                        &mut outdated
                    } else {
                        &mut current
                    },
                );
            }
            let earlier = board
                .history(&task.id)?
                .into_iter()
                .rev()
                .filter(|entry| entry.event == "done")
                .filter_map(|entry| entry.task);
            for old in earlier
                .skip(usize::from(task.progress.state == State::Done))
                .take(MOST_EARLIER_RESULTS)
            {
                add_task(project, &old, false, &mut outdated);
            }
        }
    }
    Ok(Evidence { current, outdated })
}

/// The draft, and each of its numbers with its status.
pub fn examine(
    project: &Project,
    paper: &Path,
    logs: &[PathBuf],
) -> Result<(Manuscript, Vec<Finding>)> {
    let draft = Manuscript::read(paper)?;
    let Evidence { current, outdated } = match logs {
        [] => from_project(project)?,
        logs => Evidence {
            current: from_logs(logs, &draft)?,
            outdated: Sources::default(),
        },
    };
    if current.is_empty() && outdated.is_empty() {
        return Err(match logs {
            [] => invalid!(
                "this project has no results; run `orchestrator build`, or name the logs after the draft"
            ),
            _ => invalid!(
                "those logs have no numbers; in a folder, files that end in .{} are read",
                LOGS.join(", .")
            ),
        });
    }
    let findings = audit::audit(
        &draft,
        &Evidence {
            current: current.sorted(),
            outdated: outdated.sorted(),
        },
    );
    if findings.is_empty() && draft.missing.is_empty() {
        return Err(invalid!(
            "{} has no number that can be read",
            paper.display()
        ));
    }
    Ok((draft, findings))
}

fn is_wrong(finding: &Finding) -> bool {
    matches!(finding.verdict.status, Status::Differs | Status::Outdated)
}

/// A line for each wrong number. A column with many gets one for its first and its sample size.
fn attention(findings: &[Finding]) -> Vec<String> {
    let mut columns: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for (at, it) in findings.iter().enumerate().filter(|(_, it)| is_wrong(it)) {
        let model = it
            .verdict
            .origin
            .as_ref()
            .map(|origin| (&origin.file, &origin.model));
        columns
            .entry((
                if it.is_in_table() {
                    Ok(it.block)
                } else {
                    Err(at)
                },
                model,
            ))
            .or_default()
            .push(it);
    }
    let line = |it: &Finding| {
        format!(
            "{}: {}: {} ({}) {}",
            it.place,
            it.verdict.status,
            it.text,
            it.context,
            page::explanation(it)
        )
    };
    let is_count = |it: &&&Finding| {
        it.verdict
            .found
            .as_ref()
            .is_some_and(|found| found.slack == 0.0)
    };
    let of_column = |wrong: Vec<&Finding>| match &wrong[..] {
        [first, rest @ ..] if rest.len() > 2 => {
            let count = rest.iter().find(is_count);
            let mut lines = Vec::from_iter([first].into_iter().chain(count).map(|it| line(it)));
            lines.push(format!(
                "… and {} more in that column, as after another run",
                wrong.len() - lines.len()
            ));
            lines
        }
        all => all.iter().map(|it| line(it)).collect(),
    };
    columns.into_values().flat_map(of_column).collect()
}

/// The counts, and then what needs attention.
pub fn lines(findings: &[Finding]) -> Vec<String> {
    let statuses = [
        Status::Matches,
        Status::Differs,
        Status::Outdated,
        Status::Unfound,
    ];
    let counts = |name: &str, is_in_table: bool| {
        let count = |status| {
            findings
                .iter()
                .filter(|it| it.is_in_table() == is_in_table && it.verdict.status == status)
                .count()
                .to_string()
        };
        Vec::from_iter([name.to_owned()].into_iter().chain(statuses.map(count)))
    };
    let header = Vec::from_iter(
        [String::new()]
            .into_iter()
            .chain(statuses.map(|status| status.to_string())),
    );
    let mut lines = screen::align(
        &[
            header,
            counts("in tables", true),
            counts("in the text", false),
        ],
        1,
    );
    let wrong = attention(findings);
    lines.extend((!wrong.is_empty()).then(String::new));
    lines.extend(wrong.iter().take(MOST_LISTED).map(|line| text::line(line)));
    if wrong.len() > MOST_LISTED {
        lines.push(format!(
            "and {} more; --json and --html have all",
            wrong.len() - MOST_LISTED
        ));
    }
    let unfound = Vec::from_iter(
        findings
            .iter()
            .filter(|it| it.is_in_table() && it.verdict.status == Status::Unfound),
    );
    let places = text::list_first(
        unfound
            .chunk_by(|a, b| a.place == b.place)
            .map(|own| &own[0].place),
        8,
    );
    lines.extend((!unfound.is_empty()).then(|| format!("\nunfound in tables: {places}")));
    lines
}

impl Args {
    fn write_page(
        &self,
        project: &Project,
        path: &Path,
        draft: &Manuscript,
        findings: &[Finding],
    ) -> Result<()> {
        let real = destination::real_path(path)?;
        if draft
            .files
            .iter()
            .chain(&self.logs)
            .any(|file| file.canonicalize().is_ok_and(|file| file == real))
        {
            return Err(invalid!(
                "{} is what is being audited; name another file for --html",
                path.display()
            ));
        }
        let mut logs: HashMap<String, Vec<String>> = HashMap::new();
        let mut quote = |origin: &Origin, finding: &Finding| {
            let lines = logs.entry(origin.file.clone()).or_insert_with_key(|file| {
                let path = if self.logs.is_empty() {
                    project.path(file)
                } else {
                    file.into()
                };
                text::lossy(&files::read(&path, MAX_LOG_BYTES).unwrap_or_default())
                    .lines()
                    .map(str::to_owned)
                    .collect()
            });
            let found = finding
                .verdict
                .found
                .as_ref()
                .filter(|_| finding.verdict.status != Status::Outdated);
            let line = lines
                .get((origin.line as usize).checked_sub(1)?)
                .filter(|_| found.is_some() || origin.file.starts_with(".runs/"));
            line.map(|line| text::clip(&estimates::plain_line(line), 400).into_owned())
        };
        let page = page::write(
            &self.paper.to_string_lossy(),
            draft,
            findings,
            |origin, finding| {
                quote(origin, finding).or_else(|| {
                    finding
                        .verdict
                        .found_text()
                        .filter(|_| finding.verdict.status != Status::Outdated)
                })
            },
        );
        destination::write_as_told(project, &[], path, page.as_bytes())
    }

    pub fn run(self, app: &App) -> Result<u8> {
        let (draft, findings) = examine(&app.project, &self.paper, &self.logs)?;
        for warning in draft.missing.iter().chain(&draft.notes) {
            note!("warning: {warning}");
        }
        if let Some(path) = &self.html {
            self.write_page(&app.project, path, &draft, &findings)?;
        }
        if self.json {
            screen::print_json(&Vec::from_iter(findings.iter().map(Finding::json)));
        } else {
            say!("{}", lines(&findings).join("\n"));
        }
        Ok(
            if findings.iter().any(is_wrong) || !draft.missing.is_empty() {
                exit::FAILED
            } else {
                exit::OK
            },
        )
    }
}
