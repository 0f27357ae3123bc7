//! What a private view adds to an attempt, in a project of 10,000 files and 1 GB.

use dawnboard_tests::Project;
use serde_json::json;

use crate::{median, timed};

const FILES: usize = 10_000;

fn large_project(folders: usize) -> Project {
    let project = Project::default();
    for nth in 0..FILES {
        project.write(
            &format!("code/{}/{}/{nth}.txt", nth % folders % 10, nth % folders),
            [b'x'; 2000],
        );
    }
    project.ok("mkdir out; head -c 1G /dev/zero >data.bin");
    project
}

/// Milliseconds for each of `count` attempts, one after another.
fn each(project: &Project, workspace: &str, command: &str, count: usize) -> f64 {
    project.ok("rm -rf .tasks out/*");
    project.settings(&format!("[workspace]\n{workspace}"));
    project.add(
        (0..count)
            .map(|id| json!({"id": id, "run": command}))
            .collect(),
    );
    timed(project, "teammate w --identity Works. --drain &>../log") * 1000.0 / count as f64
}

pub(crate) fn views() {
    let (reads, writes) = (": <dawnboard.toml", "echo 1 >out/{{id}}");
    for folders in [100, 1000] {
        let project = large_project(folders);
        for (what, command) in [("changes nothing", reads), ("writes a file", writes)] {
            let rounds = [(); 5].map(|()| {
                ["private = false", ""].map(|workspace| each(&project, workspace, command, 100))
            });
            let [plain, overlay] = [0, 1].map(|nth| median(&rounds.map(|round| round[nth])));
            println!(
                "{folders} folders, {what}: {plain:.1} ms with no view, and an overlay adds {:.1} \
                 ms",
                overlay - plain
            );
        }
        println!(
            "{folders} folders, a copy: {:.0} ms",
            each(&project, "copy = true", writes, 5)
        );
    }
}
