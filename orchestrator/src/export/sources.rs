//! Which of the project's files a package needs: those that the tasks declare, and those that their
//! programs read. Where that was not traced, it is those that their scripts name. What the tasks
//! write is left out, so that it has to be made again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use landing::{Changes, Way};
use results::{Basis, Look, Survey, Written};
use system::path::{covers, fixed_part};
use system::{Project, Result, TaskId, files, text};
use task_core::SCRIPTS;
use task_core::secrets::{is_named_like_one, is_secret_file};
use task_core::settings::Settings;

use super::job::{Action, Job};
use super::mentions::words;
use super::outputs::{self, Compared};
use super::withhold::{Withhold, name_in};

/// What `import fit`, `use panel` and `do clean` leave off.
const IMPLIED_ENDINGS: [&str; 6] = ["", ".py", "/__init__.py", ".dta", ".do", ".ado"];
const MAX_SCRIPT_BYTES: u64 = 4 << 20;
/// What tells a replicator which packages to install.
pub const PACKAGE_LISTS: [&str; 12] = [
    "renv.lock",
    "requirements.txt",
    "environment.yml",
    "environment.yaml",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "Pipfile",
    "Pipfile.lock",
    "DESCRIPTION",
    "Project.toml",
    "Manifest.toml",
];

#[derive(Default)]
pub struct Sources {
    /// From the project's root.
    pub included: BTreeSet<PathBuf>,
    /// Those that a script writes into, and may expect to find.
    pub folders: BTreeSet<PathBuf>,
    pub written: BTreeMap<TaskId, Vec<Compared>>,
    /// The included files that a task has since written over, as they were before.
    pub originals: BTreeMap<PathBuf, Vec<u8>>,
    pub withheld: BTreeSet<PathBuf>,
    /// Why the package would not run.
    pub faults: BTreeSet<String>,
    /// What is needed and not included, with the reason.
    pub left_out: BTreeMap<String, String>,
}

/// Settings and hidden files may hold keys, and a package gets published.
fn is_private(name: &Path) -> bool {
    let is_own = Project::protected_names().any(|own| name.starts_with(own));
    is_own
        || name
            .iter()
            .any(|part| part.to_string_lossy().starts_with('.'))
}

/// Why a file is thought to be needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    /// All that its command read is known, so a file that it only names is not needed.
    ByTrace,
    ByText,
}

struct Search<'a> {
    /// What the settings hide from agents.
    hidden: Vec<PathBuf>,
    withhold: Withhold<'a>,
    project: &'a Project,
    survey: Survey,
    /// The outputs of all the jobs.
    made: BTreeSet<PathBuf>,
    made_by_glob: Vec<PathBuf>,
    /// The files among those outputs that no job wrote, such as raw data beside the clean.
    bystanders: BTreeSet<PathBuf>,
    read: BTreeSet<(PathBuf, Known)>,
    found: Sources,
}

impl Search<'_> {
    fn name(&self, path: &Path) -> PathBuf {
        name_in(self.project, path)
    }

    fn is_made(&self, name: &Path) -> bool {
        let is_output = name.ancestors().any(|folder| self.made.contains(folder))
            || self.made_by_glob.iter().any(|glob| covers(glob, name));
        is_output && !self.bystanders.contains(name)
    }

    fn leave_out(&mut self, name: &Path, why: impl Into<String>) {
        self.found
            .left_out
            .insert(name.display().to_string(), why.into());
    }

    /// Why a file may not go into a package, if it may not.
    fn objection(&self, name: &Path) -> Option<String> {
        let path = self.project.path(name);
        let real = path.canonicalize().unwrap_or(path);
        if name.is_absolute() {
            let hash = files::sha256(name).map(|hash| format!("; its SHA-256 is {hash}"));
            Some(format!(
                "it is outside the project{}",
                hash.unwrap_or_default()
            ))
        } else if is_private(name) {
            Some("it is hidden or holds settings, and so may hold a key".to_owned())
        } else if is_secret_file(self.project.root(), &real) || is_named_like_one(&real) {
            Some("it holds credentials".to_owned())
        } else {
            let is_hidden = self.hidden.iter().any(|hidden| covers(hidden, &real));
            is_hidden.then(|| "the settings list it under `hidden`".to_owned())
        }
    }

    fn note_outputs(&mut self, job: &Job, jobs: &[Job]) -> Result<()> {
        let mut compared = BTreeSet::new();
        for output in job
            .outputs()
            .filter(|output| job.log.as_ref() != Some(output))
        {
            for top in self.survey.expand(output)? {
                compared.extend(
                    Survey::files_under(&top)?
                        .iter()
                        .map(|path| self.name(path)),
                );
            }
        }
        let mut all = Vec::new();
        for name in compared
            .into_iter()
            .filter(|name| self.objection(name).is_none())
        {
            let is_read = |job: &Job| {
                job.task
                    .basis()
                    .is_some_and(|basis| basis.read.contains_key(&*name.to_string_lossy()))
            };
            let may_be_rows = name.extension().is_some_and(|it| it == "txt")
                && (!self.withhold.is_empty() || jobs.iter().any(is_read));
            let is_data = may_be_rows || self.withhold.covers(&name);
            all.extend(outputs::compared(self.project, name, is_data)?);
        }
        self.found.written.insert(job.task.id.clone(), all);
        Ok(())
    }

    /// Notes the files in a declared output's folder or glob that its task was seen not to write.
    fn note_bystanders(&mut self, job: &Job) -> Result<()> {
        let is_traced = |basis: &&Basis| {
            basis.read_by_check.is_some() && basis.unknown_reads.is_none() && !job.by_agent
        };
        let traced = job.task.basis().filter(is_traced);
        for output in job.outputs() {
            for top in self.survey.expand(output)? {
                for path in Survey::files_under(&top)? {
                    let name = self.name(&path);
                    let is_unwritten = traced.is_some_and(|basis| {
                        name != self.name(output.as_ref())
                            && !basis.written.contains_key(&*name.to_string_lossy())
                    });
                    if !is_unwritten {
                        self.bystanders.remove(&name);
                    } else if !self.is_made(&name) {
                        self.bystanders.insert(name);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the files that it edited, or read and then replaced, unless an earlier task makes them.
    fn add_originals(&mut self, job: &Job) -> Result<()> {
        let changes = Changes::of(self.project, job.task)?;
        for (name, written) in job
            .task
            .basis()
            .filter(|_| !job.by_agent)
            .into_iter()
            .flat_map(|basis| &basis.written)
        {
            let path = self.name(name.as_ref());
            let is_needed = match written {
                Written::Made(_) | Written::Name => false,
                Written::Rewritten(_) => !job.task.only_writes(self.project, name),
                Written::Changed | Written::Consumed => !results::is_by_product(name),
            };
            if !is_needed
                || self.is_made(&path)
                || self.found.included.contains(&path)
                || self.objection(&path).is_some()
            {
                continue;
            }
            let change = changes
                .iter()
                .flat_map(|changes| &changes.list)
                .find(|change| change.path == path && !change.is_touch);
            if change.is_some_and(|change| {
                change.old.is_none() || change.is_whole || change.way == Way::Append
            }) || (change.is_none() && *written == Written::Changed)
            {
                continue;
            }
            let original = changes
                .as_ref()
                .and_then(|changes| changes.old_content(self.project, &path));
            if original.is_none() && change.is_some() && !self.withhold.covers(&path) {
                self.found.faults.insert(format!(
                    "{} wrote over its own input {name}, whose first version is no longer kept",
                    job.task.id
                ));
                continue;
            }
            self.found
                .originals
                .extend(original.map(|original| (path.clone(), original)));
            self.include(path, job, Known::ByTrace);
        }
        Ok(())
    }

    fn include(&mut self, name: PathBuf, job: &Job, known: Known) {
        if self.withhold.covers(&name) {
            self.found.withheld.insert(name);
            return;
        }
        if let Some(why) = self.objection(&name) {
            return self.leave_out(&name, why);
        }
        let extension = results::ending_of(&name.to_string_lossy());
        if SCRIPTS.contains(&extension.as_str()) && self.read.insert((name.clone(), known)) {
            let script =
                files::read(&self.project.path(&name), MAX_SCRIPT_BYTES).unwrap_or_default();
            let script = text::lossy(&script);
            if script.contains(&*self.project.root().to_string_lossy()) {
                self.leave_out(
                    Path::new(&format!("the folder that {} names", name.display())),
                    "it is the project's full path; make that relative",
                );
            }
            self.follow(&script, name.parent().unwrap_or(Path::new("")), job, known);
        }
        self.found.included.insert(name);
    }

    /// Whether it is a file that was there before the work.
    fn is_source(&self, name: &Path, job: &Job) -> bool {
        let Some(about) = self
            .project
            .path(name)
            .metadata()
            .ok()
            .filter(|about| about.is_file())
        else {
            return false;
        };
        let during = job
            .task
            .progress
            .started_at
            .zip(job.task.progress.finished_at);
        let changed = about
            .modified()
            .ok()
            .and_then(|time| jiff::Timestamp::try_from(time).ok());
        let is_product = during
            .zip(changed)
            .is_some_and(|((start, end), time)| start <= time && time <= end);
        let is_system = ["/bin", "/usr", "/dev", "/proc", "/sys", "/etc", "/opt"]
            .iter()
            .any(|top| name.starts_with(top));
        !is_product && !is_system && !self.is_made(name)
    }

    fn add_read<'a>(&mut self, names: impl IntoIterator<Item = &'a String>, job: &Job) {
        for name in names
            .into_iter()
            .map(PathBuf::from)
            .filter(|name| !name.starts_with(".runs"))
        {
            if self.is_source(&name, job) {
                self.include(name, job, Known::ByTrace);
            }
        }
    }

    /// Goes through the paths that a script names, from the folder that its task works in or from
    /// its own.
    fn follow(&mut self, script: &str, folder: &Path, job: &Job, known: Known) {
        let work_dir = job.task.work_dir();
        for word in words(script) {
            let module = word.replace('.', "/");
            let spellings = IMPLIED_ENDINGS
                .iter()
                .map(|ending| format!("{word}{ending}"))
                .chain([module + ".py"]);
            for spelling in spellings.filter(|spelling| !spelling.contains('\0')) {
                for name in BTreeSet::from([
                    self.name(work_dir.join(&spelling).as_ref()),
                    self.name(&folder.join(&spelling)),
                ]) {
                    if name.is_relative() && !is_private(&name) {
                        self.note_folder(&name);
                    }
                    // Of what cannot be included, the reader should hear either way.
                    let is_wanted =
                        known == Known::ByText || name.is_absolute() || is_private(&name);
                    if is_wanted && self.is_source(&name, job) {
                        self.include(name, job, known);
                    }
                }
            }
        }
    }

    fn note_folder(&mut self, name: &Path) {
        let is_there = |folder: &&Path| {
            !folder.as_os_str().is_empty()
                && !self.is_made(folder)
                && self.project.path(folder).is_dir()
        };
        let folder = name.ancestors().take(2).find(is_there).map(Path::to_owned);
        self.found
            .folders
            .extend(folder.filter(|folder| folder.is_relative()));
    }

    fn add_declared(&mut self, input: &str, job: &Job, known: Known) -> Result<()> {
        let paths = self.survey.expand(input)?;
        if paths.is_empty() && !self.is_made(&self.name(input.as_ref())) {
            self.leave_out(input.as_ref(), "it is gone");
        }
        for top in paths {
            let name = self.name(&top);
            let is_program =
                |folders| std::env::split_paths(&folders).any(|it| name.parent() == Some(&it));
            if name.is_absolute() && std::env::var_os("PATH").is_some_and(is_program) {
                // A wrapper on the path, such as Stata's, is software, which the README lists.
                continue;
            }
            if name.is_absolute() {
                // A person's own settings lie outside too, and no replicator needs those.
                let is_hidden = input
                    .split('/')
                    .any(|part| part.starts_with('.') && part != "..");
                if !self.withhold.covers(&name) && !is_hidden && !self.is_made(&name) {
                    let fault = format!(
                        "{} reads {input}, which is outside the project; move it in, or add --withhold {}",
                        job.task.id,
                        text::shell_word(input)
                    );
                    self.found.faults.insert(fault);
                }
                self.include(name, job, known);
                continue;
            }
            for path in Survey::files_under(&top)? {
                let name = self.name(&path);
                if !self.is_made(&name) {
                    self.include(name, job, known);
                }
            }
        }
        Ok(())
    }

    /// A package has no links, so what was read through one goes in under the link's name.
    fn add_looks(&mut self, basis: &Basis, job: &Job, known: Known) {
        for (name, look) in basis
            .looks
            .iter()
            .filter(|(name, _)| !name.starts_with("../") && !name.starts_with('/'))
        {
            let path = self.project.path(name);
            match look {
                Look::Link(_) => {
                    let Ok(target) = path.canonicalize() else {
                        continue;
                    };
                    let real = basis
                        .read
                        .keys()
                        .filter_map(|read| self.project.path(read).canonicalize().ok());
                    let inner = Vec::from_iter(
                        real.filter_map(|real| Some(real.strip_prefix(&target).ok()?.to_owned())),
                    );
                    for inside in inner {
                        self.include(
                            PathBuf::from_iter(Path::new(name).iter().chain(&inside)),
                            job,
                            known,
                        );
                    }
                }
                Look::Listing(_) | Look::Present if path.is_dir() => {
                    self.note_folder(name.as_ref())
                }
                // Such a file tells R's `here` where the project is.
                Look::Present if name == ".here" => drop(self.found.included.insert(name.into())),
                Look::Present
                    if self.is_source(name.as_ref(), job) && !is_private(name.as_ref()) =>
                {
                    self.include(name.into(), job, known)
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, job: &Job) -> Result<()> {
        let basis = job.task.basis().cloned().unwrap_or_default();
        let own = if basis.read_by_check.is_some() {
            Known::ByTrace
        } else {
            Known::ByText
        };
        // An agent's own steps tell which of all that it read were needed.
        let read: BTreeSet<&str> = basis.read.keys().map(String::as_str).collect();
        let named = basis
            .named_files()
            .filter(|name| !job.by_agent || !read.contains(name));
        for input in job.spec.inputs.iter().map(String::as_str).chain(named) {
            self.add_declared(input, job, own)?;
        }
        self.add_read(basis.read_by_check.iter().flatten(), job);
        self.add_looks(&basis, job, own);
        let root = Path::new("");
        for action in &job.actions {
            match action {
                // What an agent had read before the check did is not told apart.
                Action::Command { script, .. } => self.follow(
                    script,
                    root,
                    job,
                    if job.by_agent { Known::ByText } else { own },
                ),
                Action::Tried {
                    script,
                    needs: Some(needs),
                    ..
                } => {
                    self.add_read(needs, job);
                    self.follow(script, root, job, Known::ByTrace);
                }
                Action::Tried { script, .. } | Action::Show(script) => {
                    self.follow(script, root, job, Known::ByText)
                }
                Action::Write { path, content } => {
                    self.follow(content, Path::new(path).parent().unwrap_or(root), job, own)
                }
                Action::Edit { path, new, .. } => {
                    self.follow(new, root, job, own);
                    let name = self.name(path.as_ref());
                    if !self.is_made(&name) && self.project.path(&name).is_file() {
                        self.include(name, job, own);
                    }
                }
                Action::Other(_) => {}
            }
        }
        self.note_folder(&self.name(job.task.work_dir().path()));
        for output in job.outputs().chain(basis.written.keys()) {
            self.note_folder(&self.name(output.as_ref()));
        }
        for list in PACKAGE_LISTS
            .iter()
            .flat_map(|list| [list.to_string(), job.task.work_dir().join(list)])
        {
            if self.project.path(&list).is_file() {
                self.include(self.name(list.as_ref()), job, Known::ByTrace);
            }
        }
        Ok(())
    }
}

impl Sources {
    pub fn find(project: &Project, jobs: &[Job], withhold: &[PathBuf]) -> Result<Self> {
        let survey = Survey::new(project, false);
        let hidden = Settings::load(project)?.sandbox.hidden;
        let hidden = hidden
            .iter()
            .map(|entry| project.path(files::expand_home(entry)))
            .collect();
        let mut search = Search {
            hidden,
            withhold: Withhold::new(project, withhold, jobs)?,
            project,
            survey,
            made: BTreeSet::new(),
            made_by_glob: Vec::new(),
            bystanders: BTreeSet::new(),
            read: BTreeSet::new(),
            found: Self::default(),
        };
        for job in jobs {
            search.add_originals(job)?;
            search.note_bystanders(job)?;
            let learned = job
                .task
                .basis()
                .into_iter()
                .flat_map(Basis::made)
                .map(|(name, _)| name)
                .filter(|_| !job.by_agent);
            // A task that rewrites its own input needs it to start from.
            let outputs = job
                .outputs()
                .chain(learned)
                .filter(|output| !job.spec.inputs.contains(output));
            let edited = |path: &String| {
                job.actions.iter().any(
                    |action| matches!(action, Action::Edit { path: other, .. } if other == path),
                )
            };
            let written = job.actions.iter().filter_map(|action| match action {
                Action::Write { path, .. } => Some(path),
                _ => None,
            });
            let made: Vec<PathBuf> = outputs
                .filter(|path| !edited(path))
                .chain(written)
                .map(|path| search.name(path.as_ref()))
                .collect();
            search.made_by_glob.extend(
                made.iter()
                    .filter(|name| fixed_part(name) != **name)
                    .cloned(),
            );
            search.made.extend(made);
            search.add(job)?;
            search.note_outputs(job, jobs)?;
        }
        let mut found = search.found;
        let outputs = found.written.values().flatten().map(|output| &output.name);
        let names = Vec::from_iter(found.withheld.iter().chain(outputs));
        // A mistyped glob would publish the data that it was meant to keep back.
        for glob in search.withhold.idle(&names) {
            found.faults.insert(format!(
                "--withhold {} matches no file that the tasks read",
                text::shell_word(&glob.to_string_lossy())
            ));
        }
        Ok(found)
    }
}
