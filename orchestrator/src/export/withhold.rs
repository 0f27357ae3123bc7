//! The files that `--withhold` keeps out of a package, under any of their names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use results::{Look, Survey};
use system::path::{covers, normalised};
use system::{Project, Result};

use super::job::Job;

/// A path from the project's root, or whole if it is outside.
pub fn name_in(project: &Project, path: &Path) -> PathBuf {
    let whole = normalised(&project.path(path).to_string_lossy());
    project.relative(whole.as_ref()).into()
}

struct Rule<'a> {
    project: &'a Project,
    glob: &'a Path,
    /// Where its files really are, since a link gives a file another name.
    files: BTreeSet<PathBuf>,
}

impl<'a> Rule<'a> {
    /// Notes where the glob's names lead: those on the disk, and the links that tasks followed.
    fn new(project: &'a Project, glob: &'a Path, jobs: &[Job]) -> Result<Self> {
        let mut rule = Self {
            project,
            glob,
            files: BTreeSet::new(),
        };
        let looks = jobs
            .iter()
            .filter_map(|job| job.task.basis())
            .flat_map(|basis| &basis.looks);
        let links = looks
            .filter(|(name, look)| matches!(look, Look::Link(_)) && rule.matches(name.as_ref()));
        let mut tops = Vec::from_iter(links.map(|(name, _)| project.path(name)));
        tops.extend(Survey::new(project, false).expand(&glob.to_string_lossy())?);
        for top in tops {
            let under = Survey::files_under(&top)?;
            let real = under.iter().filter_map(|path| path.canonicalize().ok());
            rule.files.extend(real);
        }
        Ok(rule)
    }

    /// A glob with no folder in it matches at any depth.
    fn matches(&self, name: &Path) -> bool {
        let own = Path::new(name.file_name().unwrap_or_default());
        covers(&name_in(self.project, self.glob), name)
            || (self.glob.iter().count() == 1 && covers(self.glob, own))
    }

    fn covers(&self, name: &Path) -> bool {
        let is_same = |real: PathBuf| {
            self.matches(&name_in(self.project, &real)) || self.files.contains(&real)
        };
        self.matches(name) || self.project.path(name).canonicalize().is_ok_and(is_same)
    }
}

pub struct Withhold<'a>(Vec<Rule<'a>>);

impl<'a> Withhold<'a> {
    pub fn new(project: &'a Project, globs: &'a [PathBuf], jobs: &[Job]) -> Result<Self> {
        let rules = globs.iter().map(|glob| Rule::new(project, glob, jobs));
        rules.collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, name: &Path) -> bool {
        self.0.iter().any(|rule| rule.covers(name))
    }

    /// The globs that cover none of `names`.
    pub fn idle(&self, names: &[&PathBuf]) -> impl Iterator<Item = &Path> {
        let is_idle = |rule: &&Rule| !names.iter().any(|name| rule.covers(name));
        self.0.iter().filter(is_idle).map(|rule| rule.glob)
    }
}
