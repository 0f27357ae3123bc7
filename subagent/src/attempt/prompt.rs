//! What an agent is told. The system prompt is short and the same for every task, so providers can
//! cache it; whatever belongs to one task goes in the first message.

use landing::git::Repository;
use model::schema_in_words;
use results::field::TERMS;
use system::{Result, text};
use task_core::{Background, Dependency, Rules, Task};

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
        let mut parts: Vec<String> = spec
            .title
            .iter()
            .chain(&spec.description)
            .cloned()
            .collect();
        parts.dedup();
        let mut add = |label: &str, content: String| {
            parts.extend((!content.is_empty()).then(|| format!("{label}{content}")))
        };
        let has_numbers = !spec.report.is_empty() || estimation::wanted(self.spec, false).is_some();
        let has_own_id =
            self.task.progress.owner.is_some() || (has_numbers && meta.folder.is_some());
        add(
            "Task id: ",
            if has_own_id {
                self.task.id.to_string()
            } else {
                String::new()
            },
        );
        add("", details(self.task.details()));
        if let Some(command) = &spec.run {
            let log = self.session.log_name();
            let failure = failure.unwrap_or("It failed.");
            add(
                "",
                format!(
                    "This command should have done the task:\n{command}\nBut {failure}\nIts log \
                     is {log}. Find the cause, and get the task done without changing what it \
                     means."
                ),
            );
        }
        let names = |names: &[String]| {
            text::join(
                names.iter().map(|name| self.session.name_for_agent(name)),
                ", ",
            )
        };
        add("", self.part_in_words(failure));
        add("Input files: ", names(&spec.inputs));
        add("Files that you must write: ", names(&spec.outputs));
        if let Some(from) = estimation::wanted(spec, false) {
            let place = from
                .file
                .map_or("print its usual table of estimates".to_owned(), |file| {
                    format!(
                        "write its usual table of estimates to {}",
                        self.session.name_for_agent(&file)
                    )
                });
            add(
                "",
                format!(
                    "Have the program {place}. Code reads the numbers from that table, so do not \
                     copy them."
                ),
            );
            add(
                "The coefficient that is wanted: ",
                spec.main_term.clone().unwrap_or_default(),
            );
        }
        add(
            "The result must have these fields: ",
            spec.report.join(", "),
        );
        add(
            "The result must follow ",
            self.start
                .schema
                .iter()
                .map(|schema| schema_in_words(schema.json()))
                .collect(),
        );
        add("", self.fellow_columns(background));
        add(
            "These fields are your own judgment: ",
            spec.unverified.join(", "),
        );
        add(
            "When you finish, this check must pass: ",
            spec.check.clone().unwrap_or_default(),
        );
        add("", dependencies(&self.assignment.dependencies, background));
        add("", answers(self.task));
        add(
            "The last attempt failed: ",
            text::clip(meta.last_failure.as_deref().unwrap_or_default(), 3000).into_owned(),
        );
        add(
            "You may change only these files, and the task's outputs: ",
            spec.may_change.join(", "),
        );
        add("", self.view_notes());
        add(
            "Mail that you got before this task, oldest first:\n",
            self.assignment.mail.clone().unwrap_or_default(),
        );
        add("Note: ", warnings.join("; "));
        parts.join("\n\n")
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
        let how = if estimation::wanted(self.spec, false).is_some() {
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

pub(super) fn details<'a>(
    keys: impl Iterator<Item = (&'a String, &'a serde_json::Value)>,
) -> String {
    let lines: String = keys
        .map(|(key, value)| format!("\n{}: {}", system::key::name(key), text::of_value(value)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("Details:{lines}")
    }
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
    if lines.is_empty() {
        lines
    } else {
        format!("This task was blocked, and the user answered:{lines}")
    }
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
    match all.is_empty() {
        true => String::new(),
        false => {
            format!(
                "Done before this task (in full in the file $DAWNBOARD_DEPENDENCIES):\n{}",
                text::join(lines, "\n")
            )
        }
    }
}
