//! `task accept`: a person vouches for scripts that agents wrote.

use system::{Project, Result, exit, invalid, say, text};
use task_core::model_scripts::{ModelScript, ModelScripts};

pub fn run(project: &Project, names: &[String]) -> Result<u8> {
    let all = ModelScripts::read(project)?;
    let present = all.present(project);
    let mut accepted = Vec::new();
    for name in names {
        let paths = [name.into(), project.path(name)]
            .map(|path: std::path::PathBuf| path.canonicalize().ok());
        let is_meant = |script: &&ModelScript| {
            script.task.to_lowercase() == name.to_lowercase()
                || paths
                    .iter()
                    .flatten()
                    .any(|path| project.path(&script.path).starts_with(path))
        };
        let mut meant: Vec<ModelScript> =
            present.iter().copied().filter(is_meant).cloned().collect();
        if meant.is_empty() {
            meant.extend(
                paths
                    .iter()
                    .flatten()
                    .find_map(|moved| all.find(&project.relative(moved), moved)),
            );
        }
        if meant.is_empty() {
            return Err(invalid!(
                "{name} is no task, file or folder with a script of an agent's that is still to \
                 be accepted"
            ));
        }
        accepted.extend(meant.into_iter().map(|script| ModelScript {
            is_accepted: true,
            ..script
        }));
    }
    ModelScripts::record(project, &accepted)?;
    for script in accepted {
        say!("accepted {}", text::line(&script.path));
    }
    Ok(exit::OK)
}
