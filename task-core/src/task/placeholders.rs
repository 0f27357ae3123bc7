//! What a task's placeholders stand for, and which of its fields may hold them.

use std::borrow::Cow;

use serde_json::Value;
use system::key::canonical;
use system::{Result, TaskId, invalid, text};

use super::Task;
use crate::template;
use crate::template::uses;

const MOST_NESTED: u32 = 3;

/// The decision that a key such as `answer:ID` names, unless the task has that very key.
pub(super) fn decision(key: &str, task: &Task) -> Option<TaskId> {
    let (word, id) = key.split_once([':', '：'])?;
    let is_own = task
        .spec
        .keys
        .keys()
        .any(|name| canonical(name) == canonical(key));
    id.trim()
        .parse()
        .ok()
        .filter(|_| canonical(word) == "answer" && !is_own)
}

pub(super) fn answer<'a>(decision: &TaskId, task: &'a Task) -> Option<&'a str> {
    task.progress
        .meta
        .decisions
        .get(&decision.key())
        .map(String::as_str)
}

pub(super) fn value<'a>(key: &str, task: &'a Task) -> Result<Cow<'a, str>> {
    value_within(key, task, MOST_NESTED)
}

/// A field may hold placeholders itself, down to this `depth`.
fn value_within<'a>(key: &str, task: &'a Task, depth: u32) -> Result<Cow<'a, str>> {
    let spec = &task.spec;
    let wanted = canonical(key);
    let loosely = || {
        spec.keys
            .iter()
            .find(|(name, _)| canonical(system::key::name(name)) == wanted)
            .map(|(_, value)| value)
    };
    if let Some(value) = spec.keys.get(key).or_else(loosely) {
        return Ok(text::of_value(value));
    }
    if let Some(id) = decision(key, task) {
        // Until an attempt is given the answer, the placeholder shows as it was written.
        return Ok(
            answer(&id, task).map_or_else(|| format!("{{{{answer:{id}}}}}").into(), Cow::from)
        );
    }
    if wanted == "id" {
        return Ok(task.id.as_str().into());
    }
    let written = match spec.values().find(|(field, _)| field.name == wanted) {
        Some(_) if depth == 0 => {
            return Err(invalid!("has {{{{{key}}}}}, which stands for itself"));
        }
        Some((_, Value::Array(items))) => text::join(items.iter().map(text::of_value), ", "),
        Some((_, value)) => text::of_value(&value).into_owned(),
        None => {
            let keys = text::join(
                ["id"]
                    .into_iter()
                    .chain(spec.keys.keys().map(|key| system::key::name(key))),
                ", ",
            );
            return Err(invalid!(
                "has {{{{{key}}}}}, but the task's keys are: {keys}; write \\{{{{ for literal \
                 braces"
            ));
        }
    };
    Ok(template::fill(&written, |key| value_within(key, task, depth - 1))?.into())
}

impl Task {
    /// Whether one of its fields has this key as a placeholder.
    pub fn mentions(&self, key: &str) -> bool {
        self.spec.templates().any(|template| uses(template, key))
    }

    /// The text with each `{{key}}` filled in from this task. An error reads on from the name of
    /// what held the text.
    pub fn fill(&self, text: &str) -> Result<String> {
        template::fill(text, |key| value(key, self))
    }

    /// A command that is about to run, with its values quoted as data.
    pub(crate) fn fill_command(&self, text: &str) -> Result<String> {
        template::fill_command_to_run(text, |key| value(key, self))
    }
}

/// Refuses a value that bash could run from where its placeholder stands.
pub(super) fn check_values(task: &Task) -> Result<()> {
    for (field, command) in [("run", &task.spec.run), ("check", &task.spec.check)] {
        if let Some(command) = command
            .as_ref()
            .filter(|command| !template::is_plain(command))
        {
            task.fill_command(command)
                .map_err(|error| invalid!("`{field}` {error}"))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn command(template: &str, value: &str) -> Result<String> {
        let task: Task =
            serde_json::from_value(json!({"id": "t", "run": template, "x": value})).unwrap();
        task.plan_to_run().map(|plan| plan.run.clone().unwrap())
    }

    #[test]
    fn positions_where_a_value_could_run_are_refused() {
        for template in [
            "{{x}}",
            "true; \"{{x}}\" a",
            "A=1 {{x}}",
            "if {{x}}; then :; fi",
            "env A=1 {{x}}",
            "timeout 5 {{x}}",
            "> out {{x}}",
            "echo $({{x}})",
            "echo `echo {{x}}`",
            "echo $(( {{x}} + 1 ))",
            "echo $(( $(echo {{x}}) ))",
            "(( {{x}} ))",
            "echo $[ {{x}} ]",
            "echo ${y:-{{x}}}",
            "echo $'{{x}}'",
            "echo ${{x}}",
            "cat <<E\n{{x}}\nE",
            "cat <<'E'\n{{x}}\nE",
            "cat <<{{x}}",
            "eval echo {{x}}",
            "let y={{x}}",
            "bash -c 'echo {{x}}'",
            "nice /bin/sh -ec {{x}}",
            "[[ {{x}} -eq 1 ]]",
            "[[ a && 1 -lt {{x}} ]]",
            "a[{{x}}]=1",
            "declare -i n={{x}}",
            "printf -v {{x}} a",
            "echo \"$(case a in a) echo {{x}};; esac)\"",
            "echo {{y}}",
            "bash -c -- 'echo {{x}}'",
            "bash -o pipefail -c {{x}}",
            "bash <<< {{x}}",
            "timeout -s KILL 5 {{x}}",
            "srun -p gpu {{x}}",
        ] {
            assert!(command(template, "v").is_err(), "{template}");
        }
    }

    #[test]
    fn an_argument_of_a_wrapper_or_a_script_is_data() {
        for template in [
            "timeout {{x}} sleep 1",
            "nice -n {{x}} true",
            "srun -c {{x}} --time={{x}} true",
            "bash run.sh -c {{x}}",
            "read -r y <<< {{x}}",
        ] {
            assert_eq!(
                command(template, "v").unwrap(),
                template.replace("{{x}}", "'v'")
            );
        }
    }

    #[test]
    fn a_value_that_bash_could_evaluate_is_only_ever_a_plain_argument() {
        let evaluable = [
            "a[$(touch m)]",
            "a[`touch m`]",
            r"a[\x24(touch m)]",
            "${y@P}",
            "a[$",
        ];
        for template in [
            "n={{x}}; echo $((n+1))",
            "n={{x}}; [[ $n -gt 0 ]]",
            "RANDOM={{x}}",
            "declare -i n; n={{x}}",
            "export N={{x}}",
            "BASH_ENV={{x}} bash fit.sh",
            "a=(1 {{x}}); echo $((a[1]))",
            "for n in {{x}}; do echo ${a[n]}; done",
            "set -- {{x}}; echo $(($1))",
            "f() { echo $(($1)); }; f {{x}}",
            "read n 0<<< {{x}}",
            "n=$(echo {{x}})",
            "echo {{x}} > f; n=$(<f)",
            "echo {{x}} > f; echo $(( $(cat f) ))",
            "echo {{x}} | while read n; do :; done",
            "true {{x}}; n=$_",
            "printf -v n %s {{x}}",
            "[[ {{x}} =~ .* ]]",
            ". ./fit.sh {{x}}",
        ] {
            for value in evaluable {
                assert!(
                    command(template, value)
                        .unwrap_err()
                        .to_string()
                        .contains("{{x}} where bash could"),
                    "{template}"
                );
            }
            for value in ["7", "log(wage) ~ df$x", "${controls} age", "工资"] {
                assert!(command(template, value).is_ok(), "{template} with {value}");
            }
        }
        for template in [
            "python3 fit.py --y={{x}} \"$(date)\" $((1+1)) | tee {{x}}.log",
            "eval \"$(conda shell.bash hook)\"; srun $STATA -b do fit {{x}} 2>&1",
            "(cd {{x}} && echo {{x}} > out) && test -n {{x}}",
        ] {
            assert!(
                evaluable
                    .iter()
                    .all(|value| command(template, value).is_ok()),
                "{template}"
            );
        }
    }

    #[test]
    fn only_a_single_word_may_reach_a_shell_as_code() {
        for template in [
            "echo fit {{x}} | bash",
            "echo {{x}} | tr a b |\n sh -s",
            "cat <<< {{x}} | . /dev/stdin",
            "y={{x}}; eval \"fit $y\"",
            "y={{x}}; bash -c \"$y\"",
        ] {
            assert!(
                command(template, "a; touch m").is_err() && command(template, "lwage").is_ok(),
                "{template}"
            );
        }
        for template in [
            "Y={{x}} sh -c 'fit \"$Y\"'",
            "y={{x}}; eval \"$(conda shell.bash hook)\"; fit \"$y\"",
        ] {
            assert!(command(template, "a; touch m").is_ok(), "{template}");
        }
    }

    #[test]
    fn escaped_braces_are_literal() {
        assert_eq!(
            command(r"echo \{{x}} {{{x}}}", "v").unwrap(),
            "echo {{x}} {'v'}"
        );
    }

    proptest! {
        #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn bash_receives_the_literal_value(value in r#"([ a'"`$\\;&|*(){}#!~\n中-]|\$\(echo run\)|\{\{x\}\}){0,8}"#) {
            for (template, before, after) in [
                ("printf '%s|' {{x}}", "", ""),
                ("printf '%s|' a{{x}}b", "a", "b"),
                ("printf '%s|' \"a {{x}} b\"", "a ", " b"),
                ("printf '%s|' 'a {{x}} b'", "a ", " b"),
                ("e=; printf '%s|' \"$e{{x}}\" # {{x}}", "", ""),
                ("V={{x}}; printf '%s|' \"$V\"", "", ""),
                ("printf '%s|' \"$(printf '%s.' {{x}})\"", "", "."),
                ("cat >/dev/null <<-E\n\tit's\n\tE\nprintf '%s|' {{x}} 2>&1", "", ""),
                ("for v in {{x}}; do [[ $v == {{x}} ]] && printf '%s|' \"$v\"; done", "", ""),
                ("sh -c 'printf \"%s|\" \"$1\"' _ {{x}}", "", ""),
            ] {
                let is_kept = ["V=", "for v", "\"$(printf"].iter().any(|part| template.contains(part));
                let script = match command(template, &value) {
                    Err(_) if is_kept && value.contains(['$', '`']) => continue,
                    script => script.unwrap(),
                };
                let printed = std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
                prop_assert_eq!(String::from_utf8(printed).unwrap(), format!("{before}{value}{after}|"), "{}", script);
            }
        }

        #[test]
        fn escaped_text_is_taken_literally(text in r"([a{}\\]|\{\{id\}\}){0,10}") {
            let task = Task::from_text("t".parse().unwrap(), &text);
            prop_assert_eq!(task.plan().unwrap().description.clone().unwrap(), text);
        }
    }
}
