//! Gathering a package, and writing it whole or not at all.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use board_core::Board;
use serde_json::json;
use system::path::{covers, fixed_part};
use system::{Context, Project, Result, TaskId, files, invalid, text};
use task_core::secrets::MASK;
use task_core::settings::Settings;
use task_core::{State, Task};

use super::censor::{Censor, Verdict};
use super::job::Job;
use super::script::Script;
use super::sources::Sources;
use super::{numbers, readme};

pub struct Package<'a> {
    project: &'a Project,
    pub jobs: Vec<Job<'a>>,
    decisions: Vec<&'a Task>,
    pub files: Sources,
    /// By their paths in the project.
    tables: Vec<(String, Vec<u8>)>,
    script: String,
    censor: Censor,
    /// The files that go in with their secrets masked.
    masked: HashMap<PathBuf, Vec<u8>>,
    /// What it lacks, in words.
    pub gaps: Vec<String>,
}

fn run_script(
    project: &Project,
    files: &Sources,
    decisions: &[&Task],
    jobs: &[Job],
) -> Result<String> {
    let settings = Settings::load(project)?;
    let mut script = Script::new(project.root(), &files.folders);
    for entry in settings
        .sandbox
        .read_only
        .iter()
        .filter(|entry| entry.is_relative())
    {
        let present = || files.folders.iter().chain(&files.included);
        match fixed_part(entry) == *entry {
            true => script.protect(&entry.to_string_lossy()),
            false => present()
                .filter(|name| covers(entry, name))
                .for_each(|name| script.protect(&name.to_string_lossy())),
        }
    }
    for decision in decisions {
        script.add_decision(decision);
    }
    for job in jobs {
        let written = files
            .written
            .get(&job.task.id)
            .map_or(&[][..], Vec::as_slice);
        script.add(job, settings.is_strict(job.spec.strict_shell), written);
    }
    Ok(script.finish())
}

impl<'a> Package<'a> {
    pub fn gather(
        board: &'a Board,
        tasks: &'a [Task],
        stale: &HashMap<TaskId, Vec<String>>,
        tables: Vec<(String, Vec<u8>)>,
    ) -> Result<Self> {
        let (done, undone): (Vec<&Task>, Vec<_>) = tasks
            .iter()
            .partition(|task| task.progress.state == State::Done);
        let by_id: HashMap<&TaskId, &Task> = done.iter().map(|task| (&task.id, *task)).collect();
        let ids: HashSet<TaskId> = done.iter().map(|task| task.id.clone()).collect();
        let ordered = board_core::with_dependants(tasks, &ids)
            .into_iter()
            .filter_map(|id| by_id.get(&id).copied());
        let (decisions, work): (Vec<&Task>, Vec<_>) = ordered.partition(|task| task.is_decision());
        if work.is_empty() {
            return Err(invalid!(
                "no task is done, so there is nothing to export; for a fan-out, add --fanout last"
            ));
        }
        let by_products = board_core::by_products(tasks);
        let jobs: Vec<Job> = work
            .into_iter()
            .map(|task| Job::of(board, task, &by_products))
            .collect::<Result<_>>()?;
        let project = board.project();
        let mut files = Sources::find(project, &jobs)?;
        let script = run_script(project, &files, &decisions, &jobs)?;
        let censor = Censor::new(
            project,
            files.included.iter().map(PathBuf::as_path),
            &script,
        );
        let mut masked = HashMap::new();
        for name in files.included.clone() {
            match censor.judge(&project.path(&name))? {
                Verdict::Clean => {}
                Verdict::Masked(content) => drop(masked.insert(name, content)),
                Verdict::Unfit => {
                    files.included.remove(&name);
                    files
                        .left_out
                        .insert(name.display().to_string(), "it holds a secret".to_owned());
                }
            }
        }

        let stale = text::list_first(
            jobs.iter()
                .map(|job| &job.task.id)
                .filter(|id| stale.contains_key(id)),
            20,
        );
        let undone = text::list_first(undone.iter().map(|task| &task.id), 20);
        let lists = [
            (undone, "not done, so not included"),
            (stale, "stale, so today's files may give other numbers"),
        ];
        let mut gaps: Vec<String> = lists
            .iter()
            .filter(|(ids, _)| !ids.is_empty())
            .map(|(ids, what)| format!("{ids}: {what}"))
            .collect();
        gaps.extend(jobs.iter().filter_map(Job::gap));
        gaps.extend(
            files
                .left_out
                .iter()
                .map(|(name, why)| format!("{name} is not included: {why}")),
        );
        let names = files
            .included
            .iter()
            .filter(|name| masked.contains_key(*name))
            .map(|name| name.display().to_string());
        let has_secret =
            matches!(censor.mask(script.as_bytes()), Cow::Owned(_)) || script.contains(MASK);
        let names = names.chain(has_secret.then(|| "run.sh".to_owned()));
        gaps.extend(names.map(|name| format!("{name} has {MASK} in place of a secret")));
        Ok(Self {
            project,
            jobs,
            decisions,
            files,
            tables,
            script,
            censor,
            masked,
            gaps,
        })
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let folder = folder
            .canonicalize()
            .or_else(|_| std::path::absolute(folder))
            .at("find", folder)?;
        if folder.exists() && (!folder.is_dir() || files::list(&folder)?.next().is_some()) {
            return Err(invalid!(
                "{} is not empty; name a new folder",
                folder.display()
            ));
        }
        let parent = folder.parent().unwrap_or(&folder);
        files::make_folder(parent)?;
        let mut builder = tempfile::Builder::new();
        let draft = builder
            .prefix(".export-")
            .permissions(fs::Permissions::from_mode(0o777))
            .tempdir_in(parent)
            .at("write in", parent)?;
        self.fill(draft.path())?;
        fs::rename(draft.path(), &folder).at("write", &folder)
    }

    fn fill(&self, folder: &Path) -> Result<()> {
        let write = |name: &Path, content: &[u8]| {
            files::write(&folder.join(name), &self.censor.mask(content)).map(drop)
        };
        write(
            "SHA256SUMS".as_ref(),
            self.copy_files(&folder.join("project"))?.as_bytes(),
        )?;
        for (path, content) in &self.tables {
            let inside: PathBuf = Path::new(path)
                .components()
                .filter(|part| matches!(part, Component::Normal(_)))
                .collect();
            write(&Path::new("expected/tables").join(inside), content)?;
        }
        for name in self.files.written.values().flatten() {
            let content = files::read(&self.project.path(name), u64::MAX)?;
            write(&Path::new("expected/files").join(name), &content)?;
        }
        for job in &self.jobs {
            let own = Path::new("expected/tasks").join(job.task.id.as_str());
            let progress = &job.task.progress;
            let lines = numbers::expected(job.task)
                .into_iter()
                .map(|(path, number)| format!("{}\t{}\n", text::line(&path), json!(number)));
            write(
                &own.join("numbers.tsv"),
                lines.collect::<String>().as_bytes(),
            )?;
            write(
                &own.join("result.json"),
                files::to_json(&progress.result.clone().unwrap_or_default()).as_bytes(),
            )?;
            if job.by_agent {
                let words = format!(
                    "{}\n\n{}\n",
                    job.spec.instruction(),
                    progress.summary.as_deref().unwrap_or_default()
                );
                write(&own.join("instruction-and-summary.txt"), words.as_bytes())?;
            }
            if !job.dependencies.is_empty() {
                write(
                    &own.join("dependencies.json"),
                    files::to_json(&job.dependencies).as_bytes(),
                )?;
            }
        }
        write(
            "README.md".as_ref(),
            readme::write(&self.jobs, &self.decisions, &self.gaps).as_bytes(),
        )?;
        let path = folder.join("run.sh");
        files::write(&path, &self.censor.mask(self.script.as_bytes()))?
            .set_permissions(fs::Permissions::from_mode(0o755))
            .at("write", &path)
    }

    /// Returns the copies' hashes, as `sha256sum` lists them.
    fn copy_files(&self, folder: &Path) -> Result<String> {
        files::make_folder(folder)?;
        let mut sums = String::new();
        for name in &self.files.included {
            let from = self.project.path(name);
            let to = folder.join(name);
            files::make_folder(to.parent().unwrap_or(folder))?;
            match self.masked.get(name) {
                Some(content) => files::write(&to, content)?
                    .set_permissions(from.metadata().at("copy", &from)?.permissions()),
                None => fs::copy(&from, &to).map(drop),
            }
            .at("copy", &from)?;
            let name = name.to_string_lossy();
            let escaped = name.replace('\\', r"\\").replace('\n', r"\n");
            sums += &format!(
                "{}{}  project/{escaped}\n",
                if escaped == name { "" } else { "\\" },
                files::sha256(&to)?
            );
        }
        Ok(sums)
    }
}
