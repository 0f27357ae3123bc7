//! An attempt that has passed, as it is kept with its changes until the board has recorded it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use system::Project;
use task_core::{Outcome, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    /// Its basis is not yet sealed, since that needs the files to be in place.
    pub outcome: Outcome,
    /// If an agent did the work: when it began, and the commands that it ran.
    agent: Option<(SystemTime, Vec<String>)>,
}

impl Finished {
    pub fn new(outcome: Outcome, agent: Option<(SystemTime, Vec<String>)>) -> Self {
        Self { outcome, agent }
    }

    /// The outcome to record, once the changes are in the project.
    pub fn seal(mut self, project: &Project, task: &Task) -> Outcome {
        if let Some(basis) = &mut self.outcome.record.basis {
            let agent = self
                .agent
                .as_ref()
                .map(|(began, commands)| (*began, &**commands));
            // The view has already told others' changes from its own.
            task.seal(basis, project, &Default::default(), agent);
        }
        self.outcome
    }
}
