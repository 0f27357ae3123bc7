//! What a one-request task sends of its row.

use std::collections::HashSet;

use serde_json::Value;
use system::key::{canonical, is_empty, name};
use system::{Project, Result, invalid, text};

use crate::schema::ResultSchema;
use crate::task::Task;
use crate::template;

impl Task {
    /// The keys that its schema quotes and its instruction does not already hold. No other is sent
    /// beside that.
    pub fn quoted_details<'a>(
        &'a self,
        schema: &'a ResultSchema,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.details().filter(|(key, _)| {
            schema
                .quoted()
                .iter()
                .any(|quoted| canonical(quoted) == canonical(name(key)))
        })
    }

    /// The keys that its request would hold, in words, if all of those are empty.
    pub fn empty_row(&self, schema: &ResultSchema) -> Option<String> {
        let named = self.spec.keys.iter().filter(|(key, _)| self.says(key));
        let sent = Vec::from_iter(named.chain(self.quoted_details(schema)));
        let names = text::join(
            sent.iter().map(|(key, _)| format!("`{}`", name(key))),
            " and ",
        );
        (!sent.is_empty() && sent.iter().all(|(_, value)| is_empty(value))).then_some(names)
    }

    /// Refuses a one-request task whose request would be the same whatever its keys held, unless a
    /// person has said that they are not meant to be sent.
    pub fn require_row_is_sent(&self, project: &Project) -> Result<()> {
        let keys = || {
            self.spec
                .keys
                .iter()
                .filter(|(_, value)| !is_empty(value))
                .map(|(key, _)| name(key))
        };
        let Some(first) = keys()
            .next()
            .filter(|_| self.is_single_call() && !self.progress.meta.kept_columns)
        else {
            return Ok(());
        };
        let is_sent = |key: &String| {
            self.says(key)
                || self
                    .spec
                    .inputs
                    .iter()
                    .any(|input| template::uses(input, key))
        };
        if self.spec.keys.keys().any(is_sent)
            || ResultSchema::of(project, self)?
                .is_some_and(|schema| self.quoted_details(&schema).next().is_some())
        {
            return Ok(());
        }
        Err(invalid!(
            "its instruction names none of its keys ({}), so nothing of its row would be sent; \
             name what the model needs, as in {{{{{first}}}}}",
            text::clip(&text::join(keys(), ", "), 200)
        ))
    }

    /// The same for a list, in which rows that each have an instruction of their own need name no
    /// key.
    pub fn require_rows_are_sent(project: &Project, tasks: &mut [&mut Self]) -> Result<()> {
        let mut single_calls: Vec<_> = tasks
            .iter_mut()
            .filter(|task| task.is_single_call())
            .collect();
        let are_own = single_calls
            .iter()
            .map(|task| (&task.spec.title, &task.spec.description, &task.spec.inputs))
            .collect::<HashSet<_>>()
            .len()
            > 1.max(single_calls.len() / 2);
        for task in &mut single_calls {
            match task.require_row_is_sent(project) {
                Err(_) if are_own => task.progress.meta.kept_columns = true,
                checked => checked.map_err(|error| invalid!("the task {}: {error}", task.id))?,
            }
        }
        Ok(())
    }
}
