//! The morning report: what needs a person, what failed, the tables, and what deserves a second
//! look.

mod glance;
mod html;
mod plots;
mod sentences;

use std::collections::BTreeMap;

use board_core::Board;
pub use html::page;
use indexmap::IndexMap;
use landing::Changes;
use paper::Language;
use results::Source;
use sentences::Sentences;
use serde::Serialize;
use serde_json::{Value, json};
use system::{TaskId, text};
use task_core::{BlockedKind, Column, State, Table, Task, Usage};

use crate::pilot::agreement::Agreement;
use crate::pilot::gold::Gold;
use crate::pilot::methods;
use crate::screen;
use crate::status::causes::{Group, remedy};
use crate::status::overview::{Overview, change_lines};
use crate::status::{changed_files, solved_once};

/// To fit one screen: items of one kind, tables, and flags on a table.
const MOST_ITEMS: usize = 4;
const MOST_TABLES: usize = 3;
const MOST_FLAGS: usize = 4;

/// Columns that differ in one way from their table's first.
#[derive(Serialize)]
pub struct Flag {
    table: String,
    columns: Vec<TaskId>,
    first: TaskId,
    /// How many more observations they have; none where it is the sign that differs.
    observations: Option<i64>,
}

fn flags(table: &Table) -> Vec<Flag> {
    let mut done = table
        .columns
        .iter()
        .flatten()
        .filter(|column| column.state == State::Done);
    let Some(first) = done.next() else {
        return Vec::new();
    };
    let sample = |column: &Column| {
        results::field::SAMPLE_SIZES
            .iter()
            .find_map(|field| column.result.number(field))
    };
    let mut differing = IndexMap::<Option<i64>, Vec<TaskId>>::new();
    for column in done {
        let more = sample(column)
            .zip(sample(first))
            .map_or(0, |(own, base)| (own - base).round() as i64);
        let mut differs = |how| differing.entry(how).or_default().push(column.id.clone());
        if more != 0 {
            differs(Some(more));
        }
        if column
            .result
            .flat_term()
            .is_reverse_of(&first.result.flat_term())
        {
            differs(None);
        }
    }
    let flag = |(observations, columns)| Flag {
        table: table.path.clone(),
        columns,
        first: first.id.clone(),
        observations,
    };
    differing.into_iter().map(flag).collect()
}

/// A titled list, whose items may each carry a command to paste.
pub struct Section {
    title: &'static str,
    items: Vec<(String, Option<String>)>,
}

pub struct Report {
    pub overview: Overview,
    language: Language,
    tables: Vec<(Table, Vec<Flag>)>,
    /// Of a fan-out that has a gold column.
    agreement: Option<Agreement>,
    methods: Option<Value>,
}

impl Report {
    pub fn new(board: &Board, overview: Overview, language: Language) -> Self {
        let folder = board
            .folder()
            .parent()
            .filter(|_| overview.choice.fanout.is_some());
        let agreement = folder.and_then(|folder| Gold::load(folder)?.agreement(&overview.tasks));
        let with_flags = |table: Table| {
            let flags = flags(&table);
            (table, flags)
        };
        Self {
            tables: Table::all(&overview.tasks)
                .into_iter()
                .map(with_flags)
                .collect(),
            methods: folder
                .and_then(|folder| methods::of(&overview.project, folder, &overview.tasks, None)),
            agreement,
            overview,
            language,
        }
    }

    fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for task in &self.overview.tasks {
            total += self.overview.spending.of_task(task);
        }
        total
    }

    /// From the first start to the last finish, and the sum of the tasks' own times.
    fn seconds(&self) -> (f64, f64) {
        let timed = || {
            self.overview
                .tasks
                .iter()
                .map(|task| &task.progress)
                .filter(|progress| progress.seconds().is_some())
        };
        let ends = timed()
            .filter_map(|progress| progress.started_at)
            .min()
            .zip(timed().filter_map(|progress| progress.finished_at).max());
        let work = timed()
            .filter_map(|progress| progress.seconds())
            .fold(0.0, |sum, seconds| sum + seconds);
        (
            ends.map_or(0.0, |(start, end)| end.duration_since(start).as_secs_f64()),
            work,
        )
    }

    fn ids(&self, is_chosen: impl Fn(&Task) -> bool) -> Vec<&TaskId> {
        self.overview
            .tasks
            .iter()
            .filter(|task| is_chosen(task))
            .map(|task| &task.id)
            .collect()
    }

    fn stepped_in(&self) -> Vec<&TaskId> {
        self.ids(|task| task.progress.meta.record.agent_stepped_in)
    }

    fn unchecked(&self) -> Vec<&TaskId> {
        self.ids(|task| {
            task.progress
                .meta
                .record
                .provenance
                .sources
                .values()
                .any(|source| *source == Source::External)
        })
    }

    fn headline(&self) -> String {
        let (counts, (elapsed, work)) = (self.overview.counts, self.seconds());
        Sentences(self.language).headline(
            counts.done,
            self.overview.tasks.len(),
            counts.pending + counts.in_progress,
            elapsed,
            work,
            self.usage(),
        )
    }

    fn sections(&self) -> Vec<Section> {
        let overview = &self.overview;
        let language = self.language;
        let blocked = |kinds: &[BlockedKind]| {
            let item = |group: &Group| {
                let task = group.first();
                let said = if task.is_decision() {
                    task.shown().spec.description
                } else {
                    task.progress.reason.clone()
                };
                let others = Sentences(language).other_wordings(group.other_wordings().len());
                let example = group
                    .example()
                    .map(|id| language.pick(format!(", as in {id}"), format!("，以 {id} 为例")));
                let others = example.unwrap_or(others);
                (
                    format!("{}{others}: {}", group.ids(), said.unwrap_or_default()),
                    Some(group.remedy()),
                )
            };
            overview.groups(kinds).iter().map(item).collect()
        };
        let plain = |lines: Vec<String>| lines.into_iter().map(|line| (line, None)).collect();
        let listed = |ids: Vec<&TaskId>, command: Option<String>| {
            Vec::from_iter((!ids.is_empty()).then(|| (text::list_first(ids, 12), command)))
        };
        let troubles = overview
            .problems
            .iter()
            .map(|problem| problem.detail.clone())
            .chain(overview.warnings.iter().cloned());
        let solved = |group| {
            (
                solved_once::describe(group, language),
                solved_once::command_to_read(group),
            )
        };
        let retry_stale = format!("orchestrator task retry{} --stale", overview.choice.flag());
        let landed = changed_files::landed(&overview.project, &overview.tasks);
        let files = |(task, changes): &(&Task, Changes)| {
            let has_deleted = changes
                .files()
                .iter()
                .any(|(_, change)| change.new.is_none());
            let undo = format!(
                "orchestrator task undo{} {}",
                overview.choice.flag(),
                text::shell_word(task.id.as_str())
            );
            (
                format!("{}: {}", task.id, changes.summary(5)),
                has_deleted.then_some(undo),
            )
        };
        let sections = [
            (
                ("Waiting for you", "等你决定"),
                blocked(&BlockedKind::WAITING),
            ),
            (("Failed", "失败"), blocked(&[BlockedKind::Failed])),
            (
                ("Cancelled", "已取消"),
                listed(
                    self.ids(|task| task.progress.blocked_kind == Some(BlockedKind::Cancelled)),
                    None,
                ),
            ),
            (("Stuck", "无法开始"), plain(overview.stuck_lines())),
            (
                ("Stale", "已过期"),
                listed(overview.stale.keys().collect(), Some(retry_stale)),
            ),
            (
                ("Outputs changed since", "输出文件此后被改动"),
                plain(change_lines(&overview.changed_outputs)),
            ),
            (
                ("Solved once", "只解一次，其余重放"),
                overview.groups.iter().map(solved).collect(),
            ),
            (
                ("Not committed", "未提交"),
                plain(
                    landed
                        .iter()
                        .flat_map(changed_files::warning_lines)
                        .collect(),
                ),
            ),
            (
                ("Files changed", "改动的文件"),
                landed.iter().map(files).collect(),
            ),
            (
                ("An agent stepped in", "命令失败后由智能体接手"),
                listed(self.stepped_in(), None),
            ),
            (
                (
                    "Written by another agent's command, unverified",
                    "由外部智能体写出，未经核对",
                ),
                listed(self.unchecked(), None),
            ),
            (("Warnings", "警告"), plain(troubles.collect())),
        ];
        let sections = sections.into_iter().map(|((en, zh), items)| Section {
            title: language.pick(en, zh),
            items,
        });
        sections
            .filter(|section| !section.items.is_empty())
            .collect()
    }

    pub fn text(&self) -> String {
        let width = screen::width().unwrap_or(120);
        let language = self.language;
        let mut lines = vec![self.headline()];
        for Section { title, items } in self.sections() {
            lines.push(format!("{title}{}", language.pick(":", "：")));
            for (words, command) in items.iter().take(MOST_ITEMS) {
                lines.extend(
                    paper::wrap(&text::cause(words), width - 2)
                        .iter()
                        .take(2)
                        .map(|line| format!("  {line}")),
                );
                lines.extend(command.iter().map(|command| format!("    {command}")));
            }
            lines.extend(
                (items.len() > MOST_ITEMS)
                    .then(|| format!("  {}", Sentences(language).more(items.len() - MOST_ITEMS))),
            );
        }
        lines.extend(
            self.agreement
                .iter()
                .map(|it| format!("\n{}", it.lines().join("\n"))),
        );
        for (table, flags) in self.tables.iter().take(MOST_TABLES) {
            lines.push(String::new());
            lines.extend(glance::glance(table, &self.overview.tasks, width, language));
            lines.extend(
                flags
                    .iter()
                    .take(MOST_FLAGS)
                    .map(|flag| format!("! {}", Sentences(language).flag(flag))),
            );
            lines.extend(
                (flags.len() > MOST_FLAGS)
                    .then(|| format!("! {}", Sentences(language).more(flags.len() - MOST_FLAGS))),
            );
        }
        let others = self.tables.iter().skip(MOST_TABLES).map(|(table, flags)| {
            format!(
                "{}{}",
                table.path,
                if flags.is_empty() { "" } else { " (!)" }
            )
        });
        lines.extend((self.tables.len() > MOST_TABLES).then(|| {
            format!(
                "\n{} {}",
                language.pick("Other tables:", "其他表格："),
                text::list_first(others, 6)
            )
        }));
        lines.join("\n")
    }

    pub fn json(&self) -> Value {
        let (overview, (elapsed, work)) = (&self.overview, self.seconds());
        let blocked = |kinds: &[BlockedKind]| {
            let item = |task: &Task| json!({"id": task.id, "title": task.label(), "reason": task.progress.reason, "command": remedy(task, &overview.choice)});
            overview
                .blocked(kinds)
                .into_iter()
                .map(item)
                .collect::<Vec<_>>()
        };
        let files = changed_files::landed(&overview.project, &overview.tasks);
        json!({
            "counts": overview.counts, "elapsed_seconds": elapsed, "work_seconds": work, "usage": self.usage(),
            "waiting": blocked(&BlockedKind::WAITING), "failed": blocked(&[BlockedKind::Failed]),
            "causes": overview.causes_json(), "halt": overview.halt,
            "stuck": overview.analysis.stuck, "stale": overview.stale, "changed_outputs": overview.changed_outputs,
            "agent_stepped_in": self.stepped_in(), "unchecked": self.unchecked(), "solve_once": overview.groups,
            "files": files.iter().map(|(task, changes)| (&task.id, changed_files::json(changes))).collect::<BTreeMap<_, _>>(),
            "warnings": overview.warnings, "agreement": self.agreement, "methods": self.methods,
            "tables": self.tables.iter().map(|(table, _)| (&table.path, table.rows())).collect::<BTreeMap<_, _>>(),
            "flags": self.tables.iter().flat_map(|(_, flags)| flags).collect::<Vec<_>>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use results::field::BETA;

    #[test]
    fn columns_are_flagged_against_the_first_that_is_done() {
        let column = |(id, state, beta, obs): (&str, &str, f64, u32)| {
            let task = json!({"id": id, "run": ":", "table": "t", "state": state, "result": {BETA: beta, "obs": obs}});
            serde_json::from_value(task).unwrap()
        };
        let columns = [
            ("a", "pending", -1.0, 1),
            ("b", "done", 1.0, 90),
            ("c", "done", 2.0, 80),
            ("d", "done", -1.0, 80),
        ];
        let expected = json!([
            {"table": "t", "columns": ["c", "d"], "first": "b", "observations": -10},
            {"table": "t", "columns": ["d"], "first": "b", "observations": null},
        ]);
        assert_eq!(json!(flags(&Table::all(&columns.map(column))[0])), expected);
    }
}
