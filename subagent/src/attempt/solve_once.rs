//! An attempt's part in solving once: handing over a command, checking one, or replaying one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use model::ToolSpec;
use results::field::{BETA, SE};
use sandbox::Reader;
use serde_json::json;
use system::path::normalised;
use system::{Context, Result, files, locked, text};
use task_core::solve_once::{Finding, Part, SharedCommand};
use task_core::{Outcome, Status};

use super::Work;
use super::trial::Trial;
use crate::evidence::spelt_out;

/// Written as the agent begins. Its time comes from the disk's clock, as those of the agent's files
/// do.
const PART_FILE: &str = "part.json";

const SOLVE: &str = "Many more tasks differ from this one only in their keys. Do this one so that \
                     a program can do the rest, and give finish that `command`.";
const CHECK: &str = "Work this out with your own code. Do not open, run or change a script that \
                     another task has written.";
const COMMAND: &str = "One bash command that does any task of this kind, in a new shell and with no model. Put \
     {{KEY}} where a key's value goes; it is filled in as one quoted word, so pass it as an \
     argument. Keep its script in the project. It must work out the result, print it as one JSON \
     object on its last line unless code reads its table, and write the task's files. On a value \
     that it cannot handle it must exit with an error. It is run now, and compared with other \
     agents' results. Leave it empty if no program could do these tasks. The keys:";

impl Work<'_> {
    /// A worker with no shell can neither write a command nor replay one.
    pub(super) fn part(&self) -> Option<&Part> {
        let has_shell = self
            .assignment
            .role
            .tools
            .as_ref()
            .is_none_or(|tools| tools.iter().any(|tool| tool == "bash"));
        self.assignment
            .part
            .as_ref()
            .filter(|part| has_shell || matches!(part, Part::Check(_)))
    }

    fn note(&self, finding: Finding) {
        *locked(&self.finding) = Some(finding);
    }

    pub(super) fn begin_part(&self) -> Result<()> {
        let path = self.session.folder.join(PART_FILE);
        // After a pause, what the agent wrote before it still counts.
        match self
            .assignment
            .part
            .as_ref()
            .filter(|part| !matches!(part, Part::Replay(_)) && !path.exists())
        {
            Some(part) => files::retry_if_disk_full(|| {
                files::write(&path, files::to_json(part).as_bytes()).map(drop)
            }),
            None => Ok(()),
        }
    }

    /// Where the agent's file of this name is. A loop of links leads nowhere.
    fn locate(&self, name: &str) -> PathBuf {
        self.session.path(name).unwrap_or_default()
    }

    fn written_at(&self, name: &str) -> Option<SystemTime> {
        files::modified(&self.locate(name)).ok()
    }

    fn began(&self) -> Result<SystemTime> {
        let path = self.session.folder.join(PART_FILE);
        files::modified(&path).at("read", &path)
    }

    /// What the agent is told of its part. `failure` is that of a replay.
    pub(super) fn part_in_words(&self, failure: Option<&str>) -> String {
        match (self.part(), failure) {
            (Some(Part::Check(_)), _) => CHECK.to_owned(),
            (Some(Part::Replay(command)), Some(failure)) => format!(
                "This command does the other tasks of this kind:\n{}\nBut here {failure}\nDo this \
                 task yourself, and leave that command's script as it is.",
                command
                    .filled(self.task)
                    .unwrap_or_else(|_| command.text().to_owned())
            ),
            _ => String::new(),
        }
    }

    /// Has the `finish` of the group's first agent ask for the command. Returns what that agent is
    /// to be told.
    pub(super) fn ask_for_command(&self, finish: &mut ToolSpec) -> Option<&'static str> {
        let Part::Solve { keys, .. } = self.part()? else {
            return None;
        };
        let line = |(key, values): (&String, &Vec<String>)| {
            let own = self
                .task
                .fill(&format!("{{{{{key}}}}}"))
                .unwrap_or_default();
            format!(
                "\n{{{{{key}}}}} is {} here; examples: {}",
                json!(text::clip(&own, 100)),
                json!(values)
            )
        };
        let description = COMMAND.to_owned() + &keys.iter().map(line).collect::<String>();
        finish.schema["properties"]["command"] =
            json!({"type": "string", "description": description});
        finish.schema["required"] = json!(["summary", "command"]);
        Some(SOLVE)
    }

    /// Takes the command of the group's first agent, whose own result has passed. Returns why it is
    /// refused, if it is and the agent could mend it.
    pub(super) async fn hand_over(
        &self,
        command: Option<&str>,
        agent: &Outcome,
    ) -> Result<Option<String>> {
        let Some(Part::Solve {
            folder,
            keys,
            earlier_scripts,
        }) = self.part()
        else {
            return Ok(None);
        };
        let Some(command) = command.filter(|command| !command.trim().is_empty()) else {
            return Ok(None);
        };
        let fault = match self.examine_command(command, folder, keys, earlier_scripts, agent) {
            Ok(command) => match self.try_command(&command, agent, self.began()?).await? {
                Trial::Agreed => {
                    command.save(&self.session.runtime.project)?;
                    self.note(Finding::HandedOver(command));
                    return Ok(None);
                }
                Trial::Disagreed(how) => format!("the agent got {how}"),
                Trial::Failed(why) => why,
            },
            Err(error) => format!("the command {error}"),
        };
        self.note(Finding::NoCommand(fault.clone()));
        Ok(Some(format!(
            "your result is accepted, but your `command` is refused: {fault}"
        )))
    }

    /// What can be told without running it. An error reads on from "the command".
    fn examine_command(
        &self,
        text: &str,
        folder: &str,
        keys: &BTreeMap<String, Vec<String>>,
        earlier_scripts: &BTreeSet<String>,
        agent: &Outcome,
    ) -> Result<SharedCommand> {
        let project = &self.session.runtime.project;
        let text = self.session.runtime.keys.mask(text);
        let began = self.began()?;
        let command = SharedCommand::new(
            project,
            self.task,
            &text,
            folder,
            &self.paths_given_to(&["write_file", "edit_file"]),
            |name| {
                earlier_scripts.contains(name)
                    || self.written_at(name).is_some_and(|time| time >= began)
            },
            |name| self.locate(name),
        )?;
        if let Some(key) = keys
            .keys()
            .find(|key| keys[*key].len() > 1 && self.task.rests_on_key(key) && !command.uses(key))
        {
            return Err(system::invalid!(
                "ignores {{{{{key}}}}}, which the task uses and which differs from task to task"
            ));
        }
        let mut result = agent.result.clone().unwrap_or_default();
        result.retain(|field, _| {
            self.gates.asked_for().any(|asked| asked == field)
                || [BETA, SE].contains(&field.as_str())
        });
        let given = format!(
            "{} {}",
            self.spec.instruction(),
            files::to_json(&self.spec.keys)
        );
        let scripts = command
            .scripts_named_by(project, self.task, &text)
            .into_iter()
            .filter_map(|name| files::read_text(&self.locate(&name)).ok().flatten());
        match spelt_out(
            &result,
            &text::join([text.to_string()].into_iter().chain(scripts), "\n"),
            &given,
        ) {
            Some(claim) => Err(system::invalid!(
                "or its script has this task's answer written in it: {claim}"
            )),
            None => Ok(command),
        }
    }

    /// The files that the agent named to these tools, from the project's root.
    fn paths_given_to(&self, tools: &[&str]) -> Vec<String> {
        let project = &self.session.runtime.project;
        let steps = locked(&self.session.steps);
        let names = steps
            .iter()
            .filter(|step| tools.contains(&step.tool.as_str()))
            .filter_map(|step| step.input["path"].as_str())
            .filter(|path| !path.starts_with('$'))
            .map(|path| self.session.work_dir.join(path))
            .map(|path| project.relative(normalised(&path).as_ref()));
        names
            .filter(|name| !name.starts_with('/') && !name.starts_with(".runs/"))
            .collect()
    }

    /// Whether the agent changed the command's script, or used it as the first agent had left it.
    fn has_seen(&self, command: &SharedCommand, since: SystemTime) -> bool {
        let project = &self.session.runtime.project;
        let mut named = self.paths_given_to(&["read_file"]);
        named.extend(
            self.session
                .commands()
                .iter()
                .flat_map(|own| command.scripts_named_by(project, self.task, own)),
        );
        let seen = self
            .session
            .view()
            .map(|view| view.seen())
            .unwrap_or_default();
        let read = seen.reads().filter(|(_, reader)| *reader == Reader::Work);
        named.extend(read.map(|(path, _)| path.to_string_lossy().into_owned()));
        let is_as_left = |name: &&String| self.written_at(name).is_some_and(|time| time < since);
        command
            .changed_script_at(|name| self.locate(name))
            .is_some()
            || command
                .scripts()
                .filter(is_as_left)
                .any(|script| named.contains(script))
    }

    /// Compares the command with an agent that has done the task, if that is this attempt's part.
    pub(super) async fn check_command(&self, agent: &Outcome) -> Result<()> {
        let Some(Part::Check(command)) = self.part() else {
            return Ok(());
        };
        let since = self.began()?;
        if self.has_seen(command, since) {
            self.note(Finding::SawScript);
            return Ok(());
        }
        self.note(match self.try_command(command, agent, since).await? {
            Trial::Agreed => Finding::Agreed,
            Trial::Failed(why) => Finding::Failed(why),
            Trial::Disagreed(how) => {
                command.note_mismatch(
                    &self.session.runtime.project,
                    &format!("on {}, an agent got {how}", self.task.id),
                )?;
                Finding::Disagreed
            }
        });
        Ok(())
    }

    /// It gets half of the time that is left, so that an agent can still step in.
    pub(super) async fn replay(&self, command: &SharedCommand) -> Result<Outcome> {
        let failed = |why: String| Ok(Outcome::not_done(Status::Failed, why));
        let outcome = match command.filled(self.task) {
            Ok(filled) => self.run_shared(&filled, self.time_limit.left() / 2).await?,
            Err(error) => return failed(format!("the command {error}")),
        };
        if let Some(script) = command.changed_script_at(|name| self.locate(name)) {
            return failed(format!(
                "the command's script {script} has changed since it was proved"
            ));
        }
        if outcome.status == Status::Done {
            self.note(Finding::Replayed(command.clone()));
        }
        Ok(outcome)
    }

    /// What a done attempt tells its group.
    pub(super) fn finding(&self) -> Option<Finding> {
        let is_first = matches!(self.assignment.part.as_ref(), Some(Part::Solve { .. }));
        let none =
            || is_first.then(|| Finding::NoCommand("the agent handed over no command".to_owned()));
        locked(&self.finding).take().or_else(none)
    }
}
