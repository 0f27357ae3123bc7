//! Teammates as the board sees them: an identity on disk, and a lock that is held while one is
//! alive.

pub(crate) mod mailbox;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use system::{Context, Lock, Name, Project, Result, files, invalid, os, text};
use task_core::{Document, Pause, Pool, ToolLimit};

const IDENTITY: &str = "identity.md";
/// The front matter's keys, beside those for tools. The last three are for people to read.
const KEYS: [&str; 6] = ["skills", "model", "command", "name", "description", "color"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub prose: String,
    pub skills: Vec<String>,
    pub tools: Option<Vec<String>>,
    pub model: Option<String>,
    /// Another agent's command line, which then does the thinking.
    pub command: Option<String>,
    /// Changes whenever the identity does.
    pub digest: String,
}

impl Identity {
    pub fn parse(text: &str) -> Result<Self> {
        let document = Document::parse(text)?;
        if document
            .front
            .get("command")
            .is_some_and(|command| command.is_array() || command.is_object())
        {
            return Err(invalid!("`command` must be one line of shell"));
        }
        // An unknown name is kept, for the teammate to refuse at its start.
        let ToolLimit { tools, unknown, .. } = ToolLimit::read(&document, &KEYS)?;
        Ok(Self {
            skills: document.list("skills")?.unwrap_or_default(),
            tools: tools.map(|tools| [tools, unknown].concat()),
            model: document.text("model"),
            command: document.text("command"),
            digest: files::digest(text.trim()),
            prose: document.body,
        })
    }
}

/// What a live teammate says about itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    pub pid: Option<u32>,
    pub has_model: bool,
    pub pause: Option<Pause>,
}

impl Presence {
    /// Whether it will get to an agent's task without a person's help.
    pub(crate) fn can_think(&self) -> bool {
        self.has_model && !self.pause.as_ref().is_some_and(Pause::needs_person)
    }
}

#[derive(Debug)]
pub struct Member {
    pub name: Name,
    /// Or why identity.md cannot be used. Such a teammate takes nothing until that is mended.
    pub identity: Result<Identity, String>,
    /// `None` while it is not running.
    pub presence: Option<Presence>,
    pub(crate) pools: Mutex<HashMap<Pool, bool>>,
}

impl Member {
    pub fn new(name: Name, identity: Result<Identity, String>, presence: Option<Presence>) -> Self {
        Self {
            name,
            identity,
            presence,
            pools: Mutex::default(),
        }
    }
}

/// The `.team/` folder.
#[derive(Clone, Debug)]
pub struct Team {
    pub(crate) root: PathBuf,
    pub(crate) project: Project,
}

impl Team {
    pub fn of(project: &Project) -> Self {
        Self {
            root: project.path(".team"),
            project: project.clone(),
        }
    }

    pub fn folder(&self, name: &Name) -> PathBuf {
        self.root.join(name.as_str())
    }

    pub fn identity_path(&self, name: &Name) -> PathBuf {
        self.folder(name).join(IDENTITY)
    }

    pub fn names(&self) -> Result<Vec<Name>> {
        let mut names: Vec<Name> = files::list(&self.root)?
            .filter_map(|name| name.parse().ok())
            .filter(|name| self.identity_path(name).exists() || self.is_alive(name))
            .collect();
        names.sort();
        Ok(names)
    }

    /// An error that lists the names there are, unless this is one of them.
    pub fn require(&self, name: &Name) -> Result<()> {
        let names = self.names()?;
        if names.contains(name) {
            return Ok(());
        }
        let known = if names.is_empty() {
            "there is none yet".to_owned()
        } else {
            format!("there are: {}", text::join(names, ", "))
        };
        Err(invalid!(
            "no teammate is called {name} ({known}); write .team/{name}/{IDENTITY}, or run \
             `teammate {name} --identity TEXT`"
        ))
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        Ok(self
            .names()?
            .into_iter()
            .map(|name| self.member(name))
            .collect())
    }

    pub fn member(&self, name: Name) -> Member {
        let identity = self.identity(&name).map_err(|error| error.to_string());
        let presence = self.presence(&name);
        Member::new(name, identity, presence)
    }

    pub fn identity(&self, name: &Name) -> Result<Identity> {
        let text = files::read_text(&self.identity_path(name))?
            .ok_or_else(|| invalid!(".team/{name}/{IDENTITY} is missing"))?;
        Identity::parse(&text).map_err(|error| invalid!(".team/{name}/{IDENTITY}: {error}"))
    }

    /// What in the identity's front matter is not obeyed as it is written.
    pub fn warnings(&self, name: &Name) -> Vec<String> {
        let Ok(Some(document)) = Document::read(&self.identity_path(name)) else {
            return Vec::new();
        };
        let ToolLimit {
            tools,
            mut warnings,
            ..
        } = ToolLimit::read(&document, &KEYS).unwrap_or_default();
        if tools.is_some() && document.text("command").is_some() {
            warnings.push("a limit on tools does not bind the program in `command`".to_owned());
        }
        warnings
            .iter()
            .map(|warning| format!(".team/{name}/{IDENTITY}: {warning}"))
            .collect()
    }

    /// Writes an identity, never over an existing one. False if there was one.
    pub fn create(&self, name: &Name, identity: &str) -> Result<bool> {
        Identity::parse(identity)
            .map_err(|error| invalid!("the identity cannot be used: {error}"))?;
        let path = self.identity_path(name);
        let draft = self.folder(name).join(format!(".{}", files::unique_name()));
        files::replace(&draft, format!("{}\n", identity.trim_end()).as_bytes())?;
        let placed = os::rename_new(&draft, &path);
        let _ = std::fs::remove_file(&draft);
        match placed {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
            placed => placed.at("write", &path).map(|()| true),
        }
    }

    pub fn is_alive(&self, name: &Name) -> bool {
        Lock::is_held(&self.folder(name).join(".lock"))
    }

    pub fn presence(&self, name: &Name) -> Option<Presence> {
        let starting = Presence {
            pid: None,
            has_model: true,
            pause: None,
        };
        self.is_alive(name)
            .then(|| files::read_json(&self.folder(name).join(".presence")).unwrap_or(starting))
    }

    /// Becomes the one live teammate of this name.
    pub fn sit(&self, name: &Name) -> Result<TeammateLock> {
        let folder = self.folder(name);
        let path = folder.join(".lock");
        // A child of a teammate that was just killed shares its lock until it has started its program.
        let patient = || Lock::take(&path, std::time::Duration::from_secs(1)).ok();
        let Some(lock) = Lock::try_take(&path)?.or_else(patient) else {
            let pid = self.presence(name).and_then(|presence| presence.pid);
            let pid = pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            return Err(invalid!(
                "{name} is already running{pid}; choose another name, or `orchestrator team stop \
                 {name}`"
            ));
        };
        self.project.keep_out_of_git(&folder);
        for leftover in [".presence", ".stop"] {
            let _ = std::fs::remove_file(folder.join(leftover));
        }
        Ok(TeammateLock { folder, lock })
    }

    /// Asks by a file, not by a signal: the asker did not start the teammate, and a pid can be
    /// reused.
    pub fn ask_to_stop(&self, name: &Name) -> Result<()> {
        files::write(&self.folder(name).join(".stop"), b"").map(drop)
    }
}

/// Held by a teammate for as long as it lives.
pub struct TeammateLock {
    folder: PathBuf,
    lock: Lock,
}

impl TeammateLock {
    pub fn announce(&self, presence: &Presence) -> Result<()> {
        files::replace_json(&self.folder.join(".presence"), presence)
    }

    /// A lock file that is deleted or replaced counts too: nobody could see this teammate then, or
    /// ask it to stop.
    pub fn is_asked_to_stop(&self) -> bool {
        let there = self
            .folder
            .join(".lock")
            .metadata()
            .ok()
            .map(|about| (about.dev(), about.ino()));
        self.folder.join(".stop").exists() || there != files::identity(self.lock.file())
    }
}
