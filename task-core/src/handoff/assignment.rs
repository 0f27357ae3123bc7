//! All that an attempt is told. It comes from a claim, and an outcome goes back.

use serde::{Deserialize, Serialize};

use super::background::Background;
use super::basis::Inherited;
use super::dependency::Dependency;
use crate::outcome::solve_once::Part;
use crate::task::Task;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub task: Task,
    pub role: Role,
    pub dependencies: Vec<Dependency>,
    pub background: Background,
    pub inherited: Inherited,
    /// What its `solve_once` group wants of it.
    pub part: Option<Part>,
    /// Mail that came before this task.
    pub mail: Option<String>,
}

/// Who does the work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Role {
    /// Whom the spending is booked to.
    pub who: String,
    /// An identity, or a definition's prompt.
    pub prompt: Option<String>,
    /// Its own subset of tools, which holds beside the task's.
    pub tools: Option<Vec<String>>,
    pub model: Option<String>,
}

impl Role {
    pub fn named(who: &str) -> Self {
        Self {
            who: who.to_owned(),
            ..Self::default()
        }
    }
}

impl Assignment {
    /// For a task that waits for no other.
    pub fn new(task: Task, role: Role) -> Self {
        Self {
            task,
            role,
            dependencies: Vec::new(),
            background: Background::default(),
            inherited: Inherited::default(),
            part: None,
            mail: None,
        }
    }
}
