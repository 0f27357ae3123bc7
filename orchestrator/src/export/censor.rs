//! Keeping the user's secrets out of a package.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use system::{Context, Project, Result, files, text};
use task_core::model_scripts::is_code;
use task_core::secrets::Secrets;

/// A larger file is data, which is only searched for the secrets that are known.
const MAX_TEXT_BYTES: u64 = 4 << 20;
/// No secret that spans two pieces of a large file is longer.
const OVERLAP: usize = 4096;

pub enum Verdict {
    Clean,
    /// The text without its secrets.
    Masked(Vec<u8>),
    /// It has one, and masking that would spoil the file.
    Unfit,
}

pub struct Censor(Secrets);

impl Censor {
    /// `commands` and the scripts among `names` may give away secrets that stand bare elsewhere.
    pub fn new<'a>(
        project: &Project,
        names: impl Iterator<Item = &'a Path>,
        commands: &str,
    ) -> Self {
        let mut secrets = Secrets::find(project, |_| false);
        secrets.learn_from(commands);
        for script in names
            .map(|name| project.path(name))
            .filter(|path| is_code(path))
        {
            secrets.learn_from(&text::lossy(
                &files::read(&script, MAX_TEXT_BYTES).unwrap_or_default(),
            ));
        }
        Self(secrets)
    }

    /// For what Dawnboard writes into the package.
    pub fn mask<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        if content.contains(&0) {
            content.into()
        } else {
            self.0.redact(content)
        }
    }

    pub fn judge(&self, path: &Path) -> Result<Verdict> {
        if let Some(text) = files::read(path, MAX_TEXT_BYTES)
            .ok()
            .filter(|content| !content.contains(&0))
        {
            return Ok(match self.0.redact(&text) {
                Cow::Borrowed(_) => Verdict::Clean,
                Cow::Owned(masked) => Verdict::Masked(masked),
            });
        }
        let mut file = File::open(path).at("read", path)?;
        let mut piece = Vec::new();
        while (&mut file)
            .take(MAX_TEXT_BYTES)
            .read_to_end(&mut piece)
            .at("read", path)?
            > 0
        {
            if self.0.is_in(&piece) {
                return Ok(Verdict::Unfit);
            }
            piece.drain(..piece.len().saturating_sub(OVERLAP));
        }
        Ok(Verdict::Clean)
    }
}
