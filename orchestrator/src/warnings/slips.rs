//! Warnings about tasks that are valid, but probably not what was meant.

use task_core::Task;

const PAPER_FORMATS: [&str; 5] = [".tex", ".docx", ".xlsx", ".md", ".html"];

/// An unused key that the command spells as other tools would.
fn misspelt_placeholder(task: &Task) -> Option<String> {
    let command = task.spec.run.as_ref()?;
    let is_variable = |key: &str| {
        command
            .split(&format!("${key}"))
            .skip(1)
            .any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    let mut keys = task.spec.keys.iter().map(|(key, _)| key);
    let key = keys.find(|key| {
        (is_variable(key) || command.contains(&format!("{{{key}}}"))) && !task.mentions(key)
    })?;
    Some(format!(
        "the command of {} is not given the key `{key}`; write it as {{{{{key}}}}}",
        task.id
    ))
}

fn table_for_paper(task: &Task) -> Option<String> {
    task.spec.table.as_ref()?;
    let is_for_paper = |table: &String| {
        PAPER_FORMATS
            .iter()
            .any(|ending| table.to_lowercase().ends_with(ending))
    };
    let table = task.tables().into_iter().find(is_for_paper)?;
    Some(format!(
        "the table {table} will hold CSV; name it .csv, and lay it out with `orchestrator table \
         NAME.csv -o {table}`"
    ))
}

/// At most one of each kind, with a word for the kind.
pub fn warnings<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<(&'static str, String)> {
    let tasks: Vec<&Task> = tasks.into_iter().collect();
    let all = [
        (
            "shell",
            tasks.iter().find_map(|task| misspelt_placeholder(task)),
        ),
        ("table", tasks.iter().find_map(|task| table_for_paper(task))),
    ];
    all.into_iter()
        .filter_map(|(kind, warning)| Some((kind, warning?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_pointed_out_only_if_it_is_spelt_wrongly_and_used_nowhere() {
        let is_slip = |run: &str| {
            misspelt_placeholder(
                &serde_json::from_value(json!({"id": "a", "y": "wage", "run": run})).unwrap(),
            )
            .is_some()
        };
        assert_eq!(["fit $y", "fit {y}", "fit ${y}"].map(is_slip), [true; 3]);
        assert_eq!(
            ["fit {{y}}", "fit $year", "y={{y}}; fit $y", "fit"].map(is_slip),
            [false; 4]
        );
    }
}
