//! What a package tells the person who replicates it.

use paper::tables::markdown::escape;
use system::text;
use task_core::Task;

use super::job::Job;

const OPENING: &str = "\
# Replication package

```sh
bash run.sh
```

This repeats each task in order, says whether it gave its numbers again, and exits with 0 if all did. It needs bash, awk and the
programs that the commands in `run.sh` call. It needs no AI model.

| Path | What it is |
|---|---|
| `run.sh` | Every command, in order |
| `project/` | The scripts and inputs. The commands run here, and write their files here. |
| `SHA256SUMS` | The hash of each of those, which `run.sh` checks first |
| `expected/tables/` | The tables and figures, as the authors had them |
| `expected/files/` | The tables and other texts that the commands wrote |
| `expected/tasks/` | Each task's result, and the numbers in it |
| `output/` | Each task's log and result, once `run.sh` has run |

A task is reproduced when its commands and its check succeed, its files are written, those in `expected/files/` come out the
same, and each of its expected numbers is among those that it prints or writes as its result, to a relative 1e-6. The tables are not laid out again. A check, and a task that reads
earlier results from `$DAWNBOARD_DEPENDENCIES`, is given the expected results.";

const AGENTS: &str = "\
Where an AI agent did the work, `run.sh` has its recorded steps, failed ones included. They ran in a sandbox then, and do so here
if bubblewrap is installed. Without it, a step that was refused a write is left out.";

fn section(title: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines = text::join(lines, "\n");
    (!lines.is_empty()).then(|| format!("## {title}\n\n{lines}"))
}

fn plain(words: &str) -> String {
    escape(&text::line(words))
}

pub fn write(jobs: &[Job], decisions: &[&Task], gaps: &[String]) -> String {
    let row = |job: &Job| {
        let by = if job.by_agent {
            "an agent"
        } else {
            "a command"
        };
        format!(
            "| {} | {} | {by} | {} |",
            plain(job.task.id.as_str()),
            plain(&job.task.label()),
            plain(&job.task.tables().join(", "))
        )
    };
    let header = ["| Task | Title | Done by | Table |", "|---|---|---|---|"].map(str::to_owned);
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
    let parts = [
        Some(OPENING.to_owned()),
        jobs.iter()
            .any(|job| job.by_agent)
            .then(|| AGENTS.to_owned()),
        section(
            "What is missing",
            gaps.iter().map(|gap| format!("- {}", plain(gap))),
        ),
        section("The authors' decisions", decided.chain(asked).map(answer)),
        section("Tasks", header.into_iter().chain(jobs.iter().map(row))),
    ];
    text::join(parts.into_iter().flatten(), "\n\n") + "\n"
}
