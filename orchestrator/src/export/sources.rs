//! Which of the project's files a package needs: those that the tasks declare or name, and those that their scripts
//! name in turn. What the tasks write is left out, so that it has to be made again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use task_core::{Project, Result, Survey, Task, files, text};

use super::job::{Action, Job};

const SCRIPTS: [&str; 13] = ["py", "r", "do", "ado", "sh", "jl", "m", "sas", "rmd", "qmd", "js", "pl", "sql"];
/// What `import fit`, `use panel` and `do clean` leave off.
const IMPLIED_ENDINGS: [&str; 6] = ["", ".py", "/__init__.py", ".dta", ".do", ".ado"];
const MAX_SCRIPT_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Sources {
    /// From the project's root.
    pub included: BTreeSet<PathBuf>,
    /// Those that a script writes into, and may expect to find.
    pub folders: BTreeSet<PathBuf>,
    /// What is needed and not included, with the reason.
    pub left_out: BTreeMap<String, String>,
}

/// The words of a script that could be paths: what stands between quotes, and each bare word.
fn words(script: &str) -> BTreeSet<&str> {
    let quoted = script.lines().flat_map(|line| line.split(['"', '\'']));
    let bare = script.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
    quoted.chain(bare).map(str::trim).filter(|word| word.len() < 1000 && word.contains(char::is_alphanumeric)).collect()
}

/// Settings and hidden files may hold keys, and a package gets published.
fn is_private(name: &Path) -> bool {
    let is_own =
        Project::PROTECTED_FOLDERS.into_iter().chain(Project::PROTECTED_FILES).any(|own| name.starts_with(own));
    is_own || name.iter().any(|part| part.to_string_lossy().starts_with('.'))
}

struct Search<'a> {
    project: &'a Project,
    survey: Survey,
    /// The outputs of all the jobs.
    made: BTreeSet<PathBuf>,
    read: BTreeSet<PathBuf>,
    found: Sources,
}

impl Search<'_> {
    fn name(&self, path: &Path) -> PathBuf {
        self.project.relative(Task::table_key(&self.project.path(path).to_string_lossy()).as_ref()).into()
    }

    fn is_made(&self, name: &Path) -> bool {
        name.ancestors().any(|folder| self.made.contains(folder))
    }

    fn leave_out(&mut self, name: &Path, why: impl Into<String>) {
        self.found.left_out.insert(name.display().to_string(), why.into());
    }

    fn include(&mut self, name: PathBuf, job: &Job) {
        if name.is_absolute() {
            let hash = files::sha256(&name).map(|hash| format!("; its SHA-256 is {hash}")).unwrap_or_default();
            return self.leave_out(&name, format!("it is outside the project{hash}"));
        }
        if is_private(&name) {
            return self.leave_out(&name, "it is hidden or holds settings, and so may hold a key");
        }
        let extension = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if SCRIPTS.contains(&extension.as_str()) && self.read.insert(name.clone()) {
            let script = files::read(&self.project.path(&name), MAX_SCRIPT_BYTES).unwrap_or_default();
            let script = text::lossy(&script);
            if script.contains(&*self.project.root().to_string_lossy()) {
                self.leave_out(
                    Path::new(&format!("the folder that {} names", name.display())),
                    "it is the project's full path; make that relative",
                );
            }
            self.follow(&script, name.parent().unwrap_or(Path::new("")), job);
        }
        self.found.included.insert(name);
    }

    /// Includes the files that a script names, from the folder that its task works in or from its own.
    fn follow(&mut self, script: &str, folder: &Path, job: &Job) {
        let during = job.task.progress.started_at.zip(job.task.progress.finished_at);
        let work_dir = job.task.work_dir();
        for word in words(script) {
            let module = word.replace('.', "/");
            let spellings = IMPLIED_ENDINGS.iter().map(|ending| format!("{word}{ending}")).chain([module + ".py"]);
            for spelling in spellings.filter(|spelling| !spelling.contains('\0')) {
                for name in
                    BTreeSet::from([self.name(work_dir.join(&spelling).as_ref()), self.name(&folder.join(&spelling))])
                {
                    let about = self.project.path(&name).metadata().ok();
                    // A script's own products are named in it too.
                    let changed =
                        about.as_ref().and_then(|about| jiff::Timestamp::try_from(about.modified().ok()?).ok());
                    let is_product =
                        during.zip(changed).is_some_and(|((start, end), time)| start <= time && time <= end);
                    let is_system = ["/bin", "/usr", "/dev", "/proc", "/sys", "/etc", "/opt"]
                        .iter()
                        .any(|top| name.starts_with(top));
                    if name.is_relative() && !is_private(&name) {
                        self.note_folder(&name);
                    }
                    if about.is_some_and(|about| about.is_file()) && !is_product && !is_system && !self.is_made(&name) {
                        self.include(name, job);
                    }
                }
            }
        }
    }

    fn note_folder(&mut self, name: &Path) {
        let is_there = |folder: &&Path| {
            !folder.as_os_str().is_empty() && !self.is_made(folder) && self.project.path(folder).is_dir()
        };
        let folder = name.ancestors().take(2).find(is_there).map(Path::to_owned);
        self.found.folders.extend(folder.filter(|folder| folder.is_relative()));
    }

    fn add_declared(&mut self, input: &str, job: &Job) -> Result<()> {
        let paths = self.survey.expand(input)?;
        if paths.is_empty() && !self.is_made(&self.name(input.as_ref())) {
            self.leave_out(input.as_ref(), "it is gone");
        }
        for top in paths {
            let name = self.name(&top);
            if name.is_absolute() {
                self.include(name, job);
                continue;
            }
            for path in Survey::files_under(&top)? {
                let name = self.name(&path);
                if !self.is_made(&name) {
                    self.include(name, job);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, job: &Job) -> Result<()> {
        let named = job.task.progress.meta.record.basis.iter().flat_map(|basis| basis.named_files());
        for input in job.spec.inputs.iter().map(String::as_str).chain(named) {
            self.add_declared(input, job)?;
        }
        for action in &job.actions {
            match action {
                Action::Command { script, .. } | Action::Tried { script, .. } => {
                    self.follow(script, Path::new(""), job)
                }
                Action::Show(path) => self.follow(path, Path::new(""), job),
                Action::Write { path, content } => {
                    self.follow(content, Path::new(path).parent().unwrap_or(Path::new("")), job)
                }
                Action::Edit { path, new, .. } => {
                    self.follow(new, Path::new(""), job);
                    let name = self.name(path.as_ref());
                    if !self.is_made(&name) && self.project.path(&name).is_file() {
                        self.include(name, job);
                    }
                }
                Action::Other(_) => {}
            }
        }
        self.note_folder(&self.name(job.task.work_dir().path()));
        for output in job.outputs() {
            self.note_folder(&self.name(output.as_ref()));
        }
        Ok(())
    }
}

impl Sources {
    pub fn find(project: &Project, jobs: &[Job]) -> Result<Self> {
        let survey = Survey::new(project, false);
        let mut search =
            Search { project, survey, made: BTreeSet::new(), read: BTreeSet::new(), found: Self::default() };
        for job in jobs {
            // A task that rewrites its own input needs it to start from.
            let outputs = job.outputs().filter(|output| !job.spec.inputs.contains(output));
            let edited = |path: &String| {
                job.actions.iter().any(|action| matches!(action, Action::Edit { path: other, .. } if other == path))
            };
            let written = job
                .actions
                .iter()
                .filter_map(|action| if let Action::Write { path, .. } = action { Some(path) } else { None });
            let made: Vec<PathBuf> =
                outputs.filter(|path| !edited(path)).chain(written).map(|path| search.name(path.as_ref())).collect();
            search.made.extend(made);
            search.add(job)?;
        }
        Ok(search.found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_bare_or_in_quotes() {
        let found = words("use 数据/面板, clear\nread.csv('raw data/a b.csv')\nopen(\"x.json\")");
        for path in ["数据/面板", "raw data/a b.csv", "x.json"] {
            assert!(found.contains(path), "{path}");
        }
    }
}
