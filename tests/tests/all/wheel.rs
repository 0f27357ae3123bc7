//! The wheel installs with pip alone.

use crate::prelude::*;

#[test]
fn the_wheel_runs_the_example_with_nothing_else_of_ours_on_the_path() {
    let project = Project::default().plain();
    let (script, programs) = (repository().join("scripts/wheel.py"), programs().display());
    let wheel = project
        .ok(&format!(
            "python3 '{}' '{programs}' ~/dist",
            script.display()
        ))
        .stdout;
    let pip = tool("venv/bin/pip");
    project.ok(&format!("python3 -m venv --without-pip ~/env && '{}' --python ~/env/bin/python install --no-index '{}'", pip.display(), wheel.trim()));
    project
        .ok("PATH=~/env/bin:/usr/bin:/bin; orchestrator init --example && orchestrator build && orchestrator audit paper/draft.tex")
        .says("ran 18 of 19 tasks");
}
