//! Gathering a package, and writing it whole or not at all.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use board_core::{Analysis, Audit, Board};
use serde_json::json;
use system::path::{covers, fixed_part};
use system::{Context, Project, Result, files, invalid, text};
use task_core::secrets::MASK;
use task_core::settings::Settings;
use task_core::{State, Task};

use super::censor::{Censor, Verdict};
use super::job::Job;
use super::script::Script;
use super::sources::Sources;
use super::{numbers, outputs, readme};
use crate::status::overview::open_tasks;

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
    /// Why it would not be complete.
    pub faults: Vec<String>,
    /// Each of the `tables`, with the tasks that it shows.
    shown: Vec<(String, String)>,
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
    files
        .withheld
        .iter()
        .filter(|name| name.is_relative())
        .for_each(|name| script.require(name));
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

/// A task that should be done and is not, or whose result or files are not today's, is a fault. One
/// that was cancelled, or waits for a decision, is only left out.
fn note_states(board: &Board, tasks: &[Task], faults: &mut Vec<String>, gaps: &mut Vec<String>) {
    let open = open_tasks(tasks);
    let analysis = Analysis::of(open.iter().collect(), &[], None);
    let audit = Audit::of(board, tasks, false);
    let is_due = |task: &&Task| {
        task.awaits_review()
            || analysis.moving.contains(&task.id)
            || analysis.exit_code(|other| *other == task.id) != system::exit::OK
    };
    let open = tasks
        .iter()
        .filter(|task| task.progress.state != State::Done);
    let (due, excused): (Vec<&Task>, Vec<_>) = open.partition(is_due);
    let [due, excused] =
        [due, excused].map(|tasks| Vec::from_iter(tasks.into_iter().map(|task| &task.id)));
    let stale = Vec::from_iter(
        tasks
            .iter()
            .map(|task| &task.id)
            .filter(|id| audit.stale.contains_key(*id)),
    );
    for (ids, what) in [(due, "not done"), (stale, "stale")] {
        faults.extend((!ids.is_empty()).then(|| {
            format!(
                "{what}: {}; run `orchestrator build`",
                text::list_first(&ids, 20)
            )
        }));
    }
    for (id, changed) in &audit.changed_outputs {
        let changed = changed
            .iter()
            .filter(|what| !what.split(' ').any(results::is_by_product));
        faults.extend(changed.map(|what| format!("{what}; run `orchestrator task retry {id}`")));
    }
    gaps.extend((!excused.is_empty()).then(|| {
        format!(
            "{}: not done, so not included",
            text::list_first(excused, 20)
        )
    }));
}

impl<'a> Package<'a> {
    pub fn gather(
        board: &'a Board,
        tasks: &'a [Task],
        tables: Vec<(String, Vec<u8>)>,
        saved: &[(String, Vec<String>)],
        withhold: &[PathBuf],
    ) -> Result<Self> {
        let project = board.project();
        let flow = board.flow(tasks, saved);
        let ordered = flow
            .order
            .iter()
            .map(|at| &tasks[*at])
            .filter(|task| task.progress.state == State::Done);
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
        let mut files = Sources::find(project, &jobs, withhold)?;
        let script = run_script(project, &files, &decisions, &jobs)?;
        let censor = Censor::new(
            project,
            files.included.iter().map(PathBuf::as_path),
            &script,
        );
        let mut masked = HashMap::new();
        for name in files.included.clone() {
            if let Some(original) = files.originals.get(&name) {
                masked.extend(
                    Some(censor.mask(original))
                        .filter(|content| content != original)
                        .map(|content| (name, content.into_owned())),
                );
                continue;
            }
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

        let mut faults = Vec::from_iter(files.faults.iter().cloned());
        faults.extend(
            flow.circles
                .iter()
                .map(|(circle, _)| format!("these files form a circle: {circle}")),
        );
        let mut gaps = Vec::new();
        note_states(board, tasks, &mut faults, &mut gaps);
        let makers = |name: &String| {
            text::list_first(
                flow.writers_of(name).into_iter().map(|at| &tasks[at].id),
                30,
            )
        };
        let shown = tables
            .iter()
            .map(|(name, _)| (name.clone(), makers(name)))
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
            faults,
            shown,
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
        write(
            "expected/timeless.sh".as_ref(),
            outputs::TIMELESS.as_bytes(),
        )?;
        files::write(
            &folder.join("expected/compare.awk"),
            include_bytes!("compare.awk"),
        )?;
        for name in &self.files.folders {
            files::make_folder(&folder.join("project").join(name))?;
        }
        for name in self
            .files
            .written
            .values()
            .flatten()
            .filter(|it| it.hash.is_none())
            .map(|it| &it.name)
        {
            let content = files::read(&self.project.path(name), u64::MAX)?;
            write(&Path::new("expected/files").join(name), &content)?;
        }
        for job in &self.jobs {
            let own = Path::new("expected/tasks").join(job.task.id.as_str());
            let progress = &job.task.progress;
            let lines = numbers::expected(job.task)
                .into_iter()
                .map(|(path, number)| {
                    let names = numbers::names(job.task, &path)
                        .into_iter()
                        .map(|name| format!("\t{}", text::line(&name)));
                    format!(
                        "{}\t{}{}\n",
                        text::line(&path),
                        json!(number),
                        names.collect::<String>()
                    )
                });
            write(
                &own.join("rows.txt"),
                String::from_iter(job.rows.iter().map(|row| format!("{row}\n"))).as_bytes(),
            )?;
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
            readme::write(
                self.project,
                &self.jobs,
                &self.decisions,
                &self.files,
                &self.shown,
                &self.gaps,
            )
            .as_bytes(),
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
            match self.masked.get(name).or(self.files.originals.get(name)) {
                Some(content) => {
                    let copy = files::write(&to, content)?;
                    from.metadata()
                        .map_or(Ok(()), |about| copy.set_permissions(about.permissions()))
                }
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
