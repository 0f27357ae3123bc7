//! Who a teammate is, and whether it has a model. Edits to its identity and the settings apply from
//! its next task.

use std::sync::Arc;

use board_core::{Address, Identity, Member, Team};
use subagent::Runtime;
use system::files::Stamp;
use system::{Name, Project};
use task_core::Role;

use crate::resident::console::Console;

/// What an agent is told, and allowed, as this teammate.
pub fn role(name: &Name, identity: &Identity) -> Role {
    Role {
        who: name.to_string(),
        prompt: Some(format!("Your name is {name}.\n{}", identity.prose)),
        tools: identity.tools.clone(),
        model: identity.model.clone(),
    }
}

/// Why a teammate of this identity can take no agent's task, if it cannot.
pub fn missing_model(runtime: &Arc<Runtime>, identity: &Identity) -> Option<String> {
    runtime
        .model(identity.model.as_deref())
        .err()
        .filter(|_| identity.command.is_none())
        .map(|why| why.to_string())
}

#[derive(Clone)]
pub(crate) struct Profile {
    name: Name,
    /// `None` while identity.md cannot be used.
    identity: Option<Arc<Identity>>,
    /// Why agents' tasks are left alone, if they are.
    no_model: Option<String>,
    /// The identity's and the settings' files as last read.
    stamps: Option<[Option<Stamp>; 2]>,
}

impl Profile {
    pub(crate) fn new(name: &Name) -> Self {
        Self {
            name: name.clone(),
            identity: None,
            no_model: None,
            stamps: None,
        }
    }

    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    pub(crate) fn address(&self) -> Address {
        Address::Teammate(self.name.clone())
    }

    pub(crate) fn identity(&self) -> Option<&Arc<Identity>> {
        self.identity.as_ref()
    }

    pub(crate) fn no_model(&self) -> Option<&str> {
        self.no_model.as_deref()
    }

    /// Takes in any edits. Returns the teammate as the board should now see it, if its identity has
    /// changed.
    pub(crate) fn reread(
        &mut self,
        team: &Team,
        runtime: &Arc<Runtime>,
        console: &Console,
    ) -> Option<Member> {
        let now = [
            team.identity_path(&self.name),
            runtime.project.path(Project::SETTINGS),
        ]
        .map(|path| Stamp::of(&path));
        let before = self.stamps.replace(now);
        if before == Some(now) {
            return None;
        }
        runtime.warn();
        let mut member = None;
        if before.is_none_or(|before| before[0] != now[0]) {
            let identity = team.identity(&self.name).map_err(|error| error.to_string());
            if let Err(why) = &identity {
                console.say(&format!("taking no task until this is mended: {why}"));
            }
            for warning in team.warnings(&self.name) {
                console.say(&format!("warning: {warning}"));
            }
            self.identity = identity.clone().ok().map(Arc::new);
            member = Some(Member::new(self.name.clone(), identity, None));
        }
        let no_model = missing_model(runtime, &self.identity.clone().unwrap_or_default());
        if let Some(why) = no_model.as_ref()
            && no_model != self.no_model
        {
            console.say(&format!(
                "takes only `run` tasks, and leaves agents' tasks alone, because {why}"
            ));
        }
        self.no_model = no_model;
        member
    }

    /// The bytes of memory that this teammate's model has room for.
    pub(crate) fn memory_bytes(&self, runtime: &Arc<Runtime>) -> usize {
        let model = self
            .identity
            .as_ref()
            .and_then(|identity| identity.model.as_deref());
        runtime.model(model).map_or(30_000, |model| model.room())
    }
}
