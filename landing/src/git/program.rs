//! Running git, with no hook and no prompt, and reading how it ended.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use system::{Context, Result, files, invalid, os, text};

/// Every landing waits meanwhile, and a signing key may be asking a sleeping person for its
/// passphrase.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Git {
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            variables: Vec::new(),
        }
    }

    pub(super) fn with(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    pub(super) fn run(&self, words: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(words, &[])
    }

    pub(super) fn feed(&self, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        self.start(words, input, &[0])
    }

    /// For a question to which the status 1 means "none".
    pub(super) fn ask(&self, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        self.start(words, input, &[0, 1])
    }

    fn start(&self, words: &[impl AsRef<OsStr>], input: &[u8], answers: &[i32]) -> Result<Vec<u8>> {
        let (status, output, errors) = self.exchange(words, input).at("run", "git".as_ref())?;
        if status.is_some_and(|status| answers.contains(&status)) {
            return Ok(output);
        }
        let name = words
            .first()
            .map(|word| word.as_ref().to_string_lossy())
            .unwrap_or_default();
        let said = if status.is_some() {
            text::line(&text::lossy(&errors))
        } else {
            "it did not end".to_owned()
        };
        Err(invalid!("git {name} failed: {}", text::clip(&said, 300)))
    }

    /// Through files, so that neither side can block the other.
    fn exchange(
        &self,
        words: &[impl AsRef<OsStr>],
        input: &[u8],
    ) -> io::Result<(Option<i32>, Vec<u8>, Vec<u8>)> {
        let [mut stdin, stdout, stderr] = [
            tempfile::tempfile()?,
            tempfile::tempfile()?,
            tempfile::tempfile()?,
        ];
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let mut command = Command::new("git");
        command
            .args([
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
            ])
            .args(words);
        // A worker that was started from a hook has these of another repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        command
            .envs(self.variables.iter().cloned())
            .current_dir(&self.folder);
        command
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        // A git that was killed with its worker would leave its lock in the user's repository.
        os::detach(&mut command);
        let mut child = command.spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() {
            if start.elapsed() > PATIENCE {
                os::Family::of(child.id()).ask_to_end(0);
                std::thread::sleep(Duration::from_millis(100));
                child.kill()?;
            }
            std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(20)));
        }
        let read = |mut file: File| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .and(Ok(bytes))
        };
        Ok((child.wait()?.code(), read(stdout)?, read(stderr)?))
    }
}

/// The variables that give every git which has them these settings, after any that this process was
/// given so.
pub fn settings(settings: &[(&str, &OsStr)]) -> Vec<(String, OsString)> {
    let given: usize = std::env::var("GIT_CONFIG_COUNT")
        .ok()
        .and_then(|count| count.parse().ok())
        .unwrap_or(0);
    let pair = |(nth, (key, value)): (usize, &(&str, &OsStr))| {
        [
            (format!("GIT_CONFIG_KEY_{nth}"), key.into()),
            (format!("GIT_CONFIG_VALUE_{nth}"), value.into()),
        ]
    };
    let count = (
        "GIT_CONFIG_COUNT".to_owned(),
        (given + settings.len()).to_string().into(),
    );
    (given..)
        .zip(settings)
        .flat_map(pair)
        .chain([count])
        .collect()
}

/// The patterns that this user has git ignore in every repository.
pub fn users_own_ignores() -> Vec<u8> {
    let home = std::env::var_os("XDG_CONFIG_HOME")
        .map_or_else(|| files::expand_home("~/.config"), PathBuf::from);
    let usual = home.join("git/ignore").into_os_string();
    let git = Git::in_folder("/".as_ref());
    let words = [
        "config".as_ref(),
        "--type=path".as_ref(),
        "--default".as_ref(),
        &*usual,
        "core.excludesFile".as_ref(),
    ];
    git.run(&words)
        .ok()
        .and_then(|path| std::fs::read(text::lossy(&path).trim_end()).ok())
        .unwrap_or_default()
}
