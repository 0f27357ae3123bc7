//! What an agent is told. The system prompt is short and the same for every task, so providers can
//! cache it; whatever belongs to one task goes in the first message.

use itertools::Itertools;
use landing::git::Repository;
use model::schema_in_words;
use results::field::TERMS;
use system::{Result, text};
use task_core::{Background, Dependency, Rules, Spec, Task};

use super::Work;
use crate::estimation;
use crate::session::Session;

pub(super) const WORKER: &str = "\
You do one task, unattended, in the current folder. Use the tools, then call finish.
- Your summary is all that the reader sees. Keep it short and concrete, in the task's language.
- Save an analysis as a script in this folder, named after the task's id. Let it report the numbers: print its usual regression table, or write a JSON object to the path in $DAWNBOARD_RESULT.
- Report only numbers that a program printed, copied exactly. Never type a result into a command or file.
- If the task needs a choice that is not yours to make, finish with status blocked and ask.
- Leave result tables, .tasks, .team and .runs alone. Use $TMPDIR for scratch files.";

pub(super) const TEAMMATE: &str = "\n- If the task is not the kind of work that your role \
                                   describes, finish with status declined.";

pub(super) const EXTERNAL: &str = "\
You do one task, unattended, in the current folder. What you print on stdout is the summary, so keep it short, in the task's language.
- If a result is asked for, have a program write it as a JSON object to the path in $DAWNBOARD_RESULT.
- Leave result tables, .tasks, .team and .runs alone.";

pub(super) const TALK: &str = "\
You are a resident teammate, between tasks, and mail has come. Your final words are sent back as the reply.
- Answer from your memory below; list_tasks gives any task in full. Do not invent results.
- An instruction is kept, and shown to you with each later task. Just confirm it.
- Put any real work on the board with add_tasks. Leave choices that are not yours to the user.";

/// The bytes that all of a task's dependencies may take; the whole is in `$DAWNBOARD_DEPENDENCIES`.
const DEPENDENCIES_BYTES: usize = 24_000;

pub(super) fn system(session: &Session, role: &task_core::Role, opening: &str) -> Result<String> {
    let rules = Rules::read(&session.runtime.project)?.text();
    let parts = [
        ("Your role", role.prompt.as_deref().unwrap_or_default()),
        ("The project's rules", &rules),
    ];
    let parts = parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| format!("\n\n# {title}\n{text}"));
    Ok(opening.to_owned() + &parts.collect::<String>())
}

impl Work<'_> {
    /// A task with nothing but its text gives just that text.
    pub(super) fn first_message(&self, failure: Option<&str>, warnings: &[String]) -> String {
        let background = &self.assignment.background;
        let spec = self.spec;
        let meta = &self.task.progress.meta;
        let has_numbers = !spec.report.is_empty() || self.has_estimation();
        let has_own_id =
            self.task.progress.owner.is_some() || (has_numbers && meta.folder.is_some());
        let id = if has_own_id {
            self.task.id.as_str()
        } else {
            ""
        };
        let names = |names: &[String]| {
            text::join(
                names.iter().map(|name| self.session.name_for_agent(name)),
                ", ",
            )
        };
        let schema = self
            .start
            .schema
            .as_ref()
            .map(|schema| schema_in_words(schema.json()));
        let last_failure = text::clip(meta.last_failure.as_deref().unwrap_or_default(), 3000);
        let more = [
            labelled("Task id: ", id),
            details(self.task.details()),
            self.failed_command(failure),
            self.part_in_words(failure),
            labelled("Input files: ", &names(&spec.inputs)),
            labelled("Files that you must write: ", &names(&spec.outputs)),
            self.table_wanted(),
            labelled(
                "The coefficient that is wanted: ",
                spec.main_term.as_deref().unwrap_or_default(),
            ),
            labelled(
                "The result must have these fields: ",
                &spec.report.join(", "),
            ),
            labelled("The result must follow ", &schema.unwrap_or_default()),
            self.fellow_columns(background),
            labelled(
                "These fields are your own judgment: ",
                &spec.unverified.join(", "),
            ),
            labelled(
                "When you finish, this check must pass: ",
                spec.check.as_deref().unwrap_or_default(),
            ),
            dependencies(&self.assignment.dependencies, background),
            answers(self.task),
            labelled("The last attempt failed: ", &last_failure),
            labelled(
                "You may change only these files, and the task's outputs: ",
                &spec.may_change.join(", "),
            ),
            self.view_notes(),
            labelled(
                "Mail that you got before this task, oldest first:\n",
                self.assignment.mail.as_deref().unwrap_or_default(),
            ),
            labelled("Note: ", &warnings.join("; ")),
        ];
        let more = more.into_iter().filter(|part| !part.is_empty());
        text::join(own_words(spec).into_iter().chain(more), "\n\n")
    }

    fn failed_command(&self, failure: Option<&str>) -> String {
        let Some(command) = &self.spec.run else {
            return String::new();
        };
        let log = self.session.log_name();
        let failure = failure.unwrap_or("It failed.");
        format!(
            "This command should have done the task:\n{command}\nBut {failure}\nIts log is {log}. \
             Find the cause, and get the task done without changing what it means."
        )
    }

    fn table_wanted(&self) -> String {
        let Some(from) = estimation::wanted(self.spec, false) else {
            return String::new();
        };
        let place = match from.file {
            Some(file) => format!(
                "write its usual table of estimates to {}",
                self.session.name_for_agent(&file)
            ),
            None => "print its usual table of estimates".to_owned(),
        };
        format!(
            "Have the program {place}. Code reads the numbers from that table, so do not copy them."
        )
    }

    /// Only what an agent would otherwise get wrong.
    fn view_notes(&self) -> String {
        let has_view = self.session.view().is_some();
        let is_later = self.task.progress.meta.last_failure.is_some()
            || !self.task.progress.meta.answers.is_empty();
        let in_git = || Repository::of(&self.session.runtime.project).is_some();
        let notes = [
            (has_view && is_later && self.news.is_none())
                .then_some("No change of an earlier attempt is in these files."),
            (has_view && in_git()).then_some(
                "Make no git commit unless the task asks for one: other tasks share the \
                 repository.",
            ),
        ];
        text::join(notes.into_iter().flatten(), " ")
    }

    fn fellow_columns(&self, background: &Background) -> String {
        let fields = &background.table_fields;
        if fields.iter().all(|field| self.spec.report.contains(field)) {
            return String::new();
        }
        let terms = if fields.iter().any(|field| field == TERMS) {
            " `terms` lists each coefficient as {term, beta, se, p}."
        } else {
            ""
        };
        let how = if self.has_estimation() {
            "Have the program print them too"
        } else {
            "Have your script write the same to $DAWNBOARD_RESULT"
        };
        format!(
            "The result is one column of a table, whose other columns have these fields: {}. \
             {how}, where they apply.{terms}",
            fields.join(", ")
        )
    }
}

/// Nothing, where there is no content.
fn labelled(label: &str, content: &str) -> String {
    if content.is_empty() {
        String::new()
    } else {
        format!("{label}{content}")
    }
}

/// The task's title and description, once if they are the same.
pub(super) fn own_words(spec: &Spec) -> Vec<String> {
    spec.title
        .iter()
        .chain(&spec.description)
        .dedup()
        .cloned()
        .collect()
}

pub(super) fn details<'a>(
    keys: impl Iterator<Item = (&'a String, &'a serde_json::Value)>,
) -> String {
    let lines: String = keys
        .map(|(key, value)| format!("\n{}: {}", system::key::name(key), text::of_value(value)))
        .collect();
    labelled("Details:", &lines)
}

pub(super) fn answers(task: &Task) -> String {
    let lines: String = task
        .progress
        .meta
        .answers
        .iter()
        .map(|answer| {
            format!(
                "\nQ: {}\nA: {}",
                text::clip(&answer.question, 2000),
                answer.answer
            )
        })
        .collect();
    labelled("This task was blocked, and the user answered:", &lines)
}

pub(super) fn dependencies(all: &[Dependency], background: &Background) -> String {
    let share = (DEPENDENCIES_BYTES / all.len().max(1)).max(200);
    let lines = all.iter().take(DEPENDENCIES_BYTES / share).map(|done| {
        let result = done
            .result
            .as_ref()
            .map(|result| format!(" Result: {}.", results::abridged(result)))
            .unwrap_or_default();
        let said = if done.decision {
            "The user decided"
        } else {
            "Summary"
        };
        let method = background
            .methods
            .get(&done.id)
            .map(|method| format!("\n{}", text::clip(method, share / 2)))
            .unwrap_or_default();
        // A command's summary is its result again.
        let repeats = done.result.is_some() && done.summary.starts_with('{');
        let summary = if repeats {
            String::new()
        } else {
            format!(" {said}: {}", done.summary)
        };
        text::clip(
            &format!("- {} ({}).{result}{summary}", done.id, done.title),
            share - method.len().min(share / 2),
        )
        .into_owned()
            + &method
    });
    labelled(
        "Done before this task (in full in the file $DAWNBOARD_DEPENDENCIES):\n",
        &text::join(lines, "\n"),
    )
}
