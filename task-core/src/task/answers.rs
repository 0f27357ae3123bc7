//! A decision's choices, and the tasks that use its answer as `{{answer:ID}}`.

use itertools::Itertools;
use system::{Result, TaskId, invalid, text};

use super::{Task, placeholders};
use crate::template;

pub(super) fn check(task: &Task) -> Result<()> {
    if task
        .spec
        .table
        .iter()
        .flat_map(|table| template::keys(table))
        .any(|key| placeholders::decision(key, task).is_some())
    {
        return Err(invalid!(
            "`table` cannot hold an answer, since the table is written before there is one"
        ));
    }
    match task.answers_used().iter().find(|id| !task.waits_for(id)) {
        Some(id) => Err(invalid!(
            "it has {{{{answer:{id}}}}}, so put {id} in its `blocked_by`"
        )),
        None => Ok(()),
    }
}

impl Task {
    /// The decisions whose answers it uses as `{{answer:ID}}`.
    pub fn answers_used(&self) -> Vec<TaskId> {
        self.spec
            .templates()
            .flat_map(|text| template::keys(text))
            .filter_map(|key| placeholders::decision(key, self))
            .sorted()
            .dedup()
            .collect()
    }

    /// Whether its `blocked_by` has this id, in any case.
    pub(super) fn waits_for(&self, id: &TaskId) -> bool {
        self.spec
            .blocked_by
            .iter()
            .any(|other| other.key() == id.key())
    }

    /// Takes the answers that it uses from the tasks that it has waited for.
    pub fn note_decisions(&mut self, dependencies: &[Self]) {
        let used: Vec<String> = self.answers_used().iter().map(TaskId::key).collect();
        let decisions = dependencies
            .iter()
            .filter(|other| other.is_decision() && used.contains(&other.id.key()));
        self.progress.meta.decisions = decisions
            .filter_map(|other| Some((other.id.key(), other.progress.summary.clone()?)))
            .collect();
    }

    /// Refuses to go on while one of those answers is unknown.
    pub fn require_answers(&self) -> Result<()> {
        match self
            .answers_used()
            .iter()
            .find(|id| placeholders::answer(id, self).is_none())
        {
            Some(id) => Err(invalid!(
                "it has {{{{answer:{id}}}}}, but {id} is no decision that has been settled"
            )),
            None => Ok(()),
        }
    }

    /// What a typed answer means: the one of its `answer_choices` that it spells, in any case, or
    /// itself if it has none.
    pub fn choice_meant(&self, typed: &str) -> Result<String> {
        let choices = self.plan()?.into_spec().answer_choices;
        let loose = |text: &str| text::line(text).trim().to_lowercase();
        let mut meant: Vec<&String> = choices
            .iter()
            .filter(|choice| *choice == typed.trim())
            .collect();
        if meant.is_empty() {
            meant.extend(
                choices
                    .iter()
                    .filter(|choice| loose(choice) == loose(typed)),
            );
        }
        match meant[..] {
            [choice] => Ok(choice.clone()),
            _ if choices.is_empty() => Ok(typed.to_owned()),
            _ => Err(invalid!(
                "{typed:?} is no answer to {}; choose one of: {}",
                self.id,
                choices.join(", ")
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::task::fields;

    fn task(fields: Value) -> Result<Task> {
        fields::new_task(serde_json::from_value(fields).unwrap(), None)
    }

    #[test]
    fn an_answer_is_one_of_the_choices_in_any_case() {
        let decision =
            task(json!({"id": "d", "title": "?", "Answer Choices": "Log wage；x, X"})).unwrap();
        let meant = |typed| {
            decision
                .choice_meant(typed)
                .map_err(|error| error.to_string())
        };
        assert_eq!(
            [meant(" log  WAGE "), meant("X")],
            [Ok("Log wage".to_owned()), Ok("X".to_owned())]
        );
        assert_eq!(
            meant("log").unwrap_err(),
            "\"log\" is no answer to d; choose one of: Log wage, x, X"
        );
    }

    #[test]
    fn using_an_answer_means_waiting_for_it() {
        let given = json!({"id": "t", "run": "fit {{answer:D}}", "blocked_by": "d", "main_term": "{{Answer： 口径}}"});
        let task = task(given).unwrap();
        assert_eq!(json!(task.spec.blocked_by), json!(["d", "口径"]));
        assert_eq!(
            task.plan().unwrap().run.clone().unwrap(),
            "fit '{{answer:D}}'"
        );
        assert!(task.require_answers().is_err());
    }

    #[test]
    fn an_answer_is_data_and_a_key_of_that_name_stays_the_users_own() {
        assert!(task(json!({"id": "t", "run": "eval {{answer:d}}"})).is_err());
        assert!(task(json!({"id": "t", "run": ":", "table": "{{answer:d}}.csv"})).is_err());
        let own = task(json!({"id": "t", "run": "fit {{answer:d}}", "answer:d": "x"})).unwrap();
        assert_eq!(
            (
                own.spec.blocked_by.len(),
                own.plan().unwrap().run.clone().unwrap()
            ),
            (0, "fit 'x'".to_owned())
        );
    }
}
