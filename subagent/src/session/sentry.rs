//! Watching what a session's commands open. A model's are refused what is hidden, and a person's
//! are held up before they can run a script that a model wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::libc;
use sandbox::{Listener, Paths, Rights, Trace, is_cache, is_data, source_of};
use system::files::Stamp;
use system::os::{Answer, Call, Caller, Mount, Named, Observer};
use system::{locked, text};
use task_core::scripts_run_by;
use tokio::sync::Notify;

use super::authorship::Suspects;
use super::stata::StataRun;

/// These do nothing that a file tells them to, and pass none on whole.
const INSPECTORS: [&str; 9] = [
    "git",
    "grep",
    "rg",
    "wc",
    "cmp",
    "diff",
    "md5sum",
    "sha1sum",
    "sha256sum",
];
/// These open files that nobody has named to them.
const SEARCHERS: [&str; 8] = ["grep", "egrep", "fgrep", "rg", "ag", "ack", "git", "find"];
/// These only show a file.
const VIEWERS: [&str; 12] = [
    "cat", "head", "tail", "wc", "file", "sed", "nl", "od", "xxd", "strings", "diff", "stat",
];

pub(super) enum Duty {
    Person(Suspects),
    Model(Box<Rights>),
}

/// What is known of one command.
#[derive(Default)]
pub(crate) struct Heard {
    /// The hidden files that it tried to use.
    pub denied: BTreeSet<PathBuf>,
    /// Whether its sandbox refused it a write.
    pub was_refused: bool,
    /// What a model's command opened to write, as it was before.
    pub written: BTreeMap<PathBuf, Option<Stamp>>,
    /// The project's files that a model's command gave to a program, and those that it only had
    /// shown.
    pub used: BTreeSet<String>,
    pub shown: BTreeSet<String>,
    /// The model's script that a person's command was about to run.
    pub(super) script: Option<String>,
    pub(super) stata: StataRun,
}

#[derive(Default)]
pub(super) struct Sentry {
    state: Mutex<(Option<Duty>, Heard)>,
    /// Told once [`Heard::script`] is set. No call is answered from then on.
    pub alarm: Notify,
}

/// The tracer's end of a sentry. What that lets pass goes on to the view, if there is one, and into the trace.
pub(super) struct Post {
    pub sentry: Arc<Sentry>,
    pub view: Option<Listener>,
    pub trace: Arc<Mutex<Trace>>,
    pub paths: Arc<Paths>,
}

impl Observer for Post {
    fn hear(&mut self, call: &Call, caller: Caller) -> Answer {
        let answer = match (self.sentry.hear(call, caller), &mut self.view) {
            (Answer::Proceed, Some(view)) => view.hear(call, caller),
            (answer, _) => answer,
        };
        if matches!(answer, Answer::Proceed | Answer::Done) {
            locked(&self.trace).hear(&self.paths, call, Some(caller));
        }
        answer
    }

    fn tend(&mut self) -> bool {
        self.view.as_mut().is_some_and(Observer::tend)
    }
}

fn is_among(words: &[String], programs: &[&str]) -> bool {
    words.first().is_some_and(|program| {
        programs
            .iter()
            .any(|name| Path::new(program).ends_with(name))
    })
}

fn writes(flags: i32) -> bool {
    flags & (libc::O_ACCMODE | libc::O_CREAT) != 0
}

impl Sentry {
    pub(super) fn begin(&self, duty: Duty) {
        let (current, heard) = &mut *locked(&self.state);
        *current = Some(duty);
        *heard = Heard {
            written: std::mem::take(&mut heard.written),
            ..Heard::default()
        };
    }

    /// The files that a model's commands have changed since the last [`Self::take`].
    pub(super) fn written(&self) -> Vec<PathBuf> {
        let opened = locked(&self.state).1.written.clone();
        opened
            .into_iter()
            .filter(|(path, before)| Stamp::of(path) != *before)
            .map(|(path, _)| path)
            .collect()
    }

    /// All since the command began. An alarm stays on.
    pub(super) fn take(&self) -> Heard {
        let (_, heard) = &mut *locked(&self.state);
        let next = Heard {
            script: heard.script.clone(),
            ..Heard::default()
        };
        std::mem::replace(heard, next)
    }

    fn hear(&self, call: &Call, caller: Caller) -> Answer {
        let (duty, heard) = &mut *locked(&self.state);
        match call {
            Call::Open(named, flags) => heard.stata.note_open(&named.path, writes(*flags), caller),
            Call::Remove(named) | Call::Rename { from: named, .. } => {
                heard.stata.note_loss(&named.path, caller)
            }
            _ => {}
        }
        match (duty, call) {
            _ if heard.script.is_some() => Answer::Later,
            (Some(Duty::Model(rights)), call) => Hearing {
                rights,
                heard,
                caller,
            }
            .hear(call),
            (Some(Duty::Person(suspects)), Call::Open(named, flags))
                if flags & libc::O_WRONLY == 0 =>
            {
                heard.script = script_at(suspects, named, caller);
                if heard.script.is_none() {
                    return Answer::Proceed;
                }
                self.alarm.notify_one();
                Answer::Later
            }
            _ => Answer::Proceed,
        }
    }
}

fn script_at(suspects: &mut Suspects, named: &Named, caller: Caller) -> Option<String> {
    if suspects.is_empty() {
        return None;
    }
    let real = suspects.paths.resolve_call(named)?;
    let real = source_of(&real).unwrap_or(real);
    suspects.note_script(&real);
    let (name, is_code) = suspects.find(&real)?;
    let words = caller.words();
    let line = text::join(words.iter().map(|word| text::shell_word(word)), " ");
    let is_run = || {
        scripts_run_by(&line)
            .iter()
            .any(|script| script.file_name() == named.path.file_name())
    };
    (!is_among(&words, &INSPECTORS) && (is_code || suspects.runs_text || is_run())).then_some(name)
}

/// One call of a model's command.
struct Hearing<'a> {
    rights: &'a Rights,
    heard: &'a mut Heard,
    caller: Caller,
}

impl Hearing<'_> {
    fn hear(&mut self, call: &Call) -> Answer {
        let is_allowed = match call {
            // Other processes have the variables that this one was not given.
            Call::Open(Named { path, .. }, _)
                if path.starts_with("/proc") && path.ends_with("environ") =>
            {
                self.caller.is_confined || path.starts_with("/proc/self")
            }
            Call::Open(named, flags) if writes(*flags) => self.write(named),
            Call::Open(named, _) => self.read(named),
            Call::Rename { from, to, .. } => self.change(from).is_some() && self.write(to),
            Call::Link { from, to } => self.read(from) && self.write(to),
            Call::Make(named) if named.path.exists() => true,
            Call::Make(named)
            | Call::Remove(named)
            | Call::SetModeOrTime(named)
            | Call::SetOwner(named) => self.change(named).is_some(),
            _ => true,
        };
        if is_allowed {
            Answer::Proceed
        } else {
            Answer::Fail(Errno::EACCES)
        }
    }

    fn read(&mut self, named: &Named) -> bool {
        let paths = &self.rights.paths;
        let Some(real) = paths.resolve_call(named) else {
            return true;
        };
        if self.is_hidden(&real) {
            let is_there = real.exists();
            self.heard.denied.extend(is_there.then_some(real));
            return !is_there;
        }
        let real = source_of(&real).unwrap_or(real);
        let name = real
            .strip_prefix(&paths.root)
            .ok()
            .filter(|inside| is_data(inside))
            .and_then(Path::to_str);
        if let Some(name) = name.filter(|name| !self.heard.used.contains(*name) && real.is_file()) {
            let words = self.caller.words();
            let is_named = || {
                words
                    .iter()
                    .any(|word| Path::new(word).file_name() == real.file_name())
            };
            match (is_among(&words, &SEARCHERS), is_among(&words, &VIEWERS)) {
                (true, _) if !is_named() => false,
                (false, false) => self.heard.used.insert(name.to_owned()),
                _ => self.heard.shown.insert(name.to_owned()),
            };
        }
        true
    }

    fn is_hidden(&self, real: &Path) -> bool {
        self.rights.at(real) == Mount::Hidden && !self.heard.written.contains_key(real)
    }

    /// `None` refuses it. Otherwise it gives the path, if a model may change that.
    fn change(&mut self, named: &Named) -> Option<Option<PathBuf>> {
        let real = self
            .rights
            .paths
            .resolve_call(named)
            .unwrap_or_else(|| named.path.clone());
        if self.is_hidden(&real) && real.exists() {
            self.heard.was_refused = true;
            self.heard.denied.insert(real);
            return None;
        }
        if self.rights.at(&real) == Mount::Writable || !self.caller.is_confined {
            return Some(Some(real));
        }
        // Programs try to keep caches, and go on without. The last of these is where bubblewrap
        // sets up.
        let is_no_loss = is_cache(&real)
            || real
                .iter()
                .any(|part| part == ".cache" || part == "fontconfig" || part == "matplotlib")
            || ["/dev", "/proc", "/newroot"]
                .iter()
                .any(|top| real.starts_with(top))
            || is_among(&self.caller.words(), &["bwrap"]);
        self.heard.was_refused |= !is_no_loss;
        Some(None)
    }

    fn write(&mut self, named: &Named) -> bool {
        let Some(real) = self.change(named) else {
            return false;
        };
        if let Some(real) = real.filter(|real| !real.starts_with("/dev") && !is_cache(real)) {
            let before = Stamp::of(&self.rights.paths.locate(&real));
            self.heard.written.entry(real).or_insert(before);
        }
        true
    }
}
