//! What a package tells the person who replicates it, under the headings of the social science data
//! editors' template.

use std::path::Path;

use paper::tables::markdown::escape;
use system::{Project, files, text};
use task_core::SCRIPTS;
use task_core::Task;

use super::job::Job;
use super::software;
use super::sources::{PACKAGE_LISTS, Sources};
use crate::screen;

const FILL_IN: &str = "**TO FILL IN**";
const EXHIBITS: [&str; 12] = [
    "tex", "rtf", "doc", "docx", "xls", "xlsx", "html", "md", "pdf", "png", "eps", "svg",
];

const INSTRUCTIONS: &str = "\
```sh
bash run.sh
```

This repeats each task in order, says whether it gave its numbers again, and exits with 0 if all did. It needs no AI model.

| Path | What it is |
|---|---|
| `run.sh` | Every command, in order |
| `project/` | The scripts and inputs. The commands run here, and write their files here. |
| `SHA256SUMS` | The hash of each of those, which `run.sh` checks first |
| `expected/tables/` | The tables and figures that were laid out from the results |
| `expected/files/` | The tables that the commands wrote, as the authors had them |
| `expected/tasks/` | Each task's result, and the numbers in it |
| `output/` | Each task's log and result, once `run.sh` has run |

A task is reproduced when its commands and its check succeed, its files come out the same but for their dates, and each
expected number comes again under its own name, to a relative 1e-6. Logs and archives only have to be there. A figure may
differ where the fonts do. A check, and a task that reads earlier results from `$DAWNBOARD_DEPENDENCIES`, is given the
expected results.";

const AGENTS: &str = "\
Where an AI agent did the work, `run.sh` has its recorded steps, failed ones included. They ran in a sandbox then, and do so here
if bubblewrap is installed. Without it, a step that was refused a write is left out.";

fn section(title: &str, words: String) -> Option<String> {
    (!words.is_empty()).then(|| format!("## {title}\n\n{words}"))
}

fn plain(words: &str) -> String {
    escape(&text::line(words))
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rows = text::join(rows.map(line), "\n");
    if rows.is_empty() {
        return "There are none.".to_owned();
    }
    format!(
        "| {} |\n|{}\n{rows}",
        headings.join(" | "),
        "---|".repeat(headings.len())
    )
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.contains(&results::ending_of(name).as_str())
}

fn is_package_list(name: &Path) -> bool {
    PACKAGE_LISTS.iter().any(|list| name.ends_with(list))
}

fn data(project: &Project, files: &Sources) -> String {
    let is_data = |name: &&std::path::PathBuf| {
        let written = name.to_string_lossy();
        !has_ending(&written, &SCRIPTS)
            && !has_ending(&written, &["rproj", ""])
            && !is_package_list(name)
    };
    let row = |name: &std::path::PathBuf| {
        let path = project.path(name);
        let provided = match files.withheld.contains(name) {
            true => format!(
                "No; its SHA-256 is `{}`",
                files::sha256(&path).unwrap_or_default()
            ),
            false => "Yes".to_owned(),
        };
        let size = path.metadata().map(|about| about.len()).unwrap_or_default();
        vec![
            plain(&name.to_string_lossy()),
            format!("{size} bytes"),
            provided,
            FILL_IN.to_owned(),
        ]
    };
    table(
        &["Data file", "Size", "Provided", "Source"],
        files
            .included
            .iter()
            .filter(is_data)
            .chain(&files.withheld)
            .map(row),
    )
}

fn requirements(jobs: &[Job], files: &Sources) -> String {
    let program = |(name, version): (String, Option<String>)| {
        format!(
            "- {}: {}",
            plain(&name),
            version.map_or(format!("{FILL_IN} with its version"), |version| plain(
                &version
            ))
        )
    };
    let lists = files
        .included
        .iter()
        .filter(|name| is_package_list(name))
        .map(|name| plain(&format!("project/{}", name.display())));
    let packages = match text::join(lists, ", ") {
        lists if lists.is_empty() => format!("- Packages and their versions: {FILL_IN}"),
        lists => format!("- The packages and their versions are in {lists}."),
    };
    let seconds = jobs
        .iter()
        .filter_map(|job| job.task.progress.seconds())
        .sum();
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    format!(
        "### Software Requirements\n\n{}\n{packages}\n- awk, sed and sha256sum, for `run.sh`\n\n\
         ### Controlled Randomness\n\n{FILL_IN}: say where seeds are set, or that no random numbers are used.\n\n\
         ### Memory, Runtime, Storage Requirements\n\nThe run time is {}, one task after another, on {} with {}. Memory: {FILL_IN}.",
        text::join(software::used(jobs).into_iter().map(program), "\n"),
        screen::duration(seconds),
        std::env::consts::OS,
        text::count(processors, "processor"),
    )
}

/// The scripts that a task read, or else its command.
fn program(job: &Job) -> String {
    let command = job.spec.run.as_deref().unwrap_or("an agent's steps");
    let scripts = Vec::from_iter(
        job.task
            .basis()
            .into_iter()
            .flat_map(|basis| {
                basis
                    .named_files()
                    .chain(basis.inputs.keys().map(String::as_str))
            })
            .filter(|name| has_ending(name, &SCRIPTS)),
    );
    let named = text::join(scripts.iter().filter(|name| command.contains(**name)), ", ");
    plain(if named.is_empty() { command } else { &named })
}

/// `saved` has each table that is laid out from results, with the tasks that it shows.
pub fn write(
    project: &Project,
    jobs: &[Job],
    decisions: &[&Task],
    files: &Sources,
    saved: &[(String, String)],
    gaps: &[String],
) -> String {
    let row = |job: &Job| {
        let time = job
            .task
            .progress
            .seconds()
            .map(screen::duration)
            .unwrap_or_default();
        let title = job.spec.title.as_deref().unwrap_or_default();
        vec![
            plain(job.task.id.as_str()),
            plain(title),
            program(job),
            time,
        ]
    };
    let written = jobs.iter().flat_map(|job| {
        job.outputs()
            .filter(|name| has_ending(name, &EXHIBITS))
            .map(move |name| (name.clone(), program(job)))
    });
    let laid_out = saved.iter().map(|(name, tasks)| {
        (
            format!("expected/tables/{name}"),
            plain(&format!("the results of {tasks}")),
        )
    });
    let exhibit =
        |(name, program): (String, String)| vec![FILL_IN.to_owned(), program, plain(&name)];
    let decided = decisions.iter().map(|task| {
        (
            &task.id,
            task.label(),
            task.progress.summary.clone().unwrap_or_default(),
        )
    });
    let asked = jobs.iter().flat_map(|Job { task, .. }| {
        task.progress
            .meta
            .answers
            .iter()
            .map(|answer| (&task.id, answer.question.clone(), answer.answer.clone()))
    });
    let answer = |(id, question, answer): (&system::TaskId, String, String)| {
        format!(
            "- {}: {} **{}**",
            plain(id.as_str()),
            plain(&question),
            plain(&answer)
        )
    };
    let availability = match files.withheld.is_empty() {
        true => format!("{FILL_IN}: say where each data file comes from, and under which licence."),
        false => format!(
            "Some data cannot be made public. Put each file that is not provided under `project/`, with the name below.\n\n\
             {FILL_IN}: say where each data file comes from, and how to get access to those that are not provided."
        ),
    };
    let parts = [
        Some("# Replication package".to_owned()),
        section(
            "Overview",
            format!(
                "{FILL_IN}: the paper's title and authors.\n\n`bash run.sh` runs {}. What only the authors can know is marked {FILL_IN}.",
                text::count(jobs.len(), "task")
            ),
        ),
        section(
            "Data Availability and Provenance Statements",
            format!(
                "{availability}\n\n### Statement about Rights\n\n{FILL_IN}: confirm that the authors may use the data, and publish what is provided."
            ),
        ),
        section("Dataset list", data(project, files)),
        section("Computational requirements", requirements(jobs, files)),
        section(
            "Description of programs/code",
            table(
                &["Task", "Title", "Program", "Run time"],
                jobs.iter().map(row),
            ),
        ),
        jobs.iter()
            .any(|job| job.by_agent)
            .then(|| AGENTS.to_owned()),
        section(
            "The authors' decisions",
            text::join(decided.chain(asked).map(answer), "\n"),
        ),
        section("Instructions to Replicators", INSTRUCTIONS.to_owned()),
        section(
            "What is missing",
            text::join(gaps.iter().map(|gap| format!("- {}", plain(gap))), "\n"),
        ),
        section(
            "List of tables and programs",
            table(
                &["Table or figure", "Program", "Output file"],
                written.chain(laid_out).map(exhibit),
            ),
        ),
        section("References", format!("{FILL_IN}: cite the data.")),
    ];
    text::join(parts.into_iter().flatten(), "\n\n") + "\n"
}
